"""No user, host or address can take all the connections, in or out."""

import http.client

import pytest

from harness.bayeux import WebSocket
from harness.envelopes import FULL, expression, qos, reference
from harness.metrics import metric
from harness.tools import DEADLINE, wait_until
from harness.users import write_users


@pytest.fixture
def with_256_files(new_daemon, tmp_path):
    """Of those, deliveries get 32 and calls to publishers 4."""
    users = write_users(tmp_path, {"ann": "all", "bob": "all"})
    daemon = new_daemon(
        config=f"[auth]\nusers = {users}\n[role all]\nadmin = yes\n",
        settings={"server.threads": 2, "delivery.timeout": "10m", "server.shutdown_timeout": "0s"},
        start=False,
    )
    daemon.command[:0] = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"]
    daemon.start()
    return daemon, daemon.client(login=("ann", "ann")), daemon.client(login=("bob", "bob"))


def outbound(client, to):
    return tuple(metric(client, f"wsnd_outbound_{name}", to=to) for name in ("requests", "waiting"))


def test_a_host_that_hangs_leaves_connections_for_everything_else(with_256_files, new_consumer):
    daemon, ann, bob = with_256_files
    hanging, anns, bobs = new_consumer(), new_consumer(), new_consumer()
    hanging.hang()
    for _ in range(40):
        ann.subscribe(hanging, "t:A", policy=qos(OrderPolicy="AnyOrder", MaximumBatchSize=1))
    ann.subscribe(anns, "t:B")
    bob.subscribe(bobs, "t:B")
    ann.publish("t:A", *range(8))
    wait_until(lambda: outbound(ann, "consumers") == (11, 40), "a third in flight, and all waiting for more")
    daemon.wait_for_log("egress.max_connections")

    assert daemon.get("/healthz").status == 200
    bob.publish("t:B", 1)
    assert anns.wait_for_number(1) == bobs.wait_for_number(1) == [1]
    hanging.wait_for_attempts(11)
    assert hanging.open_connections == 11

    hanging.come_back()
    hanging.wait_for(40 * 8)
    wait_until(lambda: outbound(ann, "consumers") == (0, 0), "the permits to be given back")


def test_a_user_with_many_hosts_that_hang_gets_half(with_256_files, new_consumer, consumer):
    _, ann, bob = with_256_files
    hosts = [new_consumer() for _ in range(20)]
    for host in hosts:
        host.hang()
        ann.subscribe(host, "t:A")
    bob.subscribe(consumer, "t:B")
    ann.publish("t:A", 1)
    wait_until(lambda: sum(outbound(ann, "consumers")) == 20, "every delivery to be in flight or waiting")
    assert outbound(ann, "consumers")[0] in (16, 17)  # a loop on which she has nothing starts one
    bob.publish("t:B", 2)
    assert consumer.wait_for_number(2) == [2]
    for host in hosts:
        host.come_back()
    assert all(host.wait_for_number(1) == [1] for host in hosts)


def test_calls_to_a_publisher_that_hangs_are_bounded(with_256_files, new_consumer):
    _, ann, bob = with_256_files
    hanging, other = new_consumer(), new_consumer()

    def register(client, publisher):
        body = reference("br:PublisherReference", publisher.url) + expression("br:Topic", "t:A", FULL)
        client.call(f"<br:RegisterPublisher>{body}<br:Demand>true</br:Demand></br:RegisterPublisher>")

    hanging.hang()
    for _ in range(10):
        register(ann, hanging)
    wait_until(lambda: outbound(ann, "publishers") == (2, 8), "two calls, and the rest waiting")
    register(bob, other)
    other.wait_for_attempts(1)
    hanging.come_back()
    wait_until(
        lambda: len({each.text("//wsnt:ConsumerReference/wsa:Address") for each in hanging.attempts}) >= 10,
        "a Subscribe for each registration",
    )


@pytest.fixture
def visit(own):
    """visit(daemon, source) asks for /healthz from that loopback address, and keeps the connection."""

    def make(daemon, source):
        connection = own(http.client.HTTPConnection("127.0.0.1", daemon.port.number, DEADLINE, (source, 0)))
        connection.request("GET", "/healthz")
        reply = connection.getresponse()
        return reply.status, reply.read().decode(), connection

    return make


@pytest.mark.parametrize(("limit", "share"), [(0, 18), (3, 3)])
def test_one_address_gets_only_its_share_unless_it_is_a_proxy(new_daemon, visit, limit, share):
    limits = {"max_connections": 20, "max_connections_per_address": limit, "proxies": "127.0.0.3"}
    daemon = new_daemon(settings={f"limits.{key}": value for key, value in limits.items()})
    held = [visit(daemon, "127.0.0.2") for _ in range(share)]
    assert {status for status, _, _ in held} == {200}
    status, text, _ = visit(daemon, "127.0.0.2")
    assert status == 503 and "max_connections_per_address" in text
    assert {visit(daemon, "127.0.0.3")[0] for _ in range(20 - share)} == {200}
    held[0][2].close()
    held[1][2].close()
    wait_until(lambda: visit(daemon, "127.0.0.2")[0] == 200, "a closed connection to make room")


def test_a_websocket_counts_for_its_address_until_it_closes(new_daemon, visit):
    daemon = new_daemon(settings={"limits.max_connections_per_address": 1, "limits.proxies": "127.0.0.3"})
    websocket = WebSocket(daemon)
    assert visit(daemon, "127.0.0.1")[0] == 503
    websocket.close()
    wait_until(lambda: visit(daemon, "127.0.0.1")[0] == 200, "the WebSocket's place")
