"""Each limit refuses clearly and the broker goes on, in a process that may not grow by more than HEADROOM."""

import gzip
import json
import re
import resource
import select
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness.api import Api, api_refused
from harness.bayeux import LongPolling, Session, bayeux_refused
from harness.client import Fault, refused
from harness.envelopes import CONCRETE, envelope, event, expression, message, notify, qos
from harness.metrics import metric
from harness.tools import BUILD, DEADLINE, wait_until
from harness.users import write_users

MIB = 1 << 20
HEADROOM = 256 * MIB
SETTINGS = {"limits.max_buffered_bytes": "40MiB", "server.threads": 2}
SANITIZED = bool(re.search(rb"__[at]san_init", (BUILD / "wsnd").read_bytes()))


@pytest.fixture
def capped(new_daemon):
    """capped(**limits) is a daemon with those settings of [limits]. An allocation beyond the cap ends it."""

    def make(config="", files=None, **limits):
        settings = SETTINGS | {f"limits.{key}": value for key, value in limits.items()}
        daemon = new_daemon(settings=settings, config=config, start=False)
        if files:
            daemon.command[:0] = ["sh", "-c", f'ulimit -n {files} && exec "$@"', "sh"]
        status = Path(f"/proc/{daemon.start().pid}/status").read_text()
        if not SANITIZED:
            cap = int(re.search(r"VmData:\s+(\d+)", status)[1]) * 1024 + HEADROOM
            resource.prlimit(daemon.pid, resource.RLIMIT_DATA, (cap, cap))
        return daemon

    return make


@pytest.fixture
def dial(own):
    """dial(daemon, data) is a socket with a small window, on which `data` has been sent."""

    def make(daemon, data=b""):
        connection = own(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.settimeout(DEADLINE)
        connection.connect(("127.0.0.1", daemon.port.number))
        connection.sendall(data)
        return connection

    return make


@pytest.fixture
def users(tmp_path):
    path = write_users(tmp_path, {"ann": "all", "bob": "all"})
    return f"[auth]\nusers = {path}\n[role all]\nadmin = yes\n"


def head(size, path="/wsn"):
    lines = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: text/xml\r\nContent-Length: {size}"
    return f"{lines}\r\n\r\n".encode()


def request(body, **options):
    return head(len(body), **options) + body.encode()


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b"")).decode()


def status_line(connection):
    return connection.recv(12, socket.MSG_WAITALL).decode()


def notify_of(payload, **options):
    return envelope(notify(message("t:A", payload)), **options)


def assert_serves(daemon):
    wait_until(lambda: daemon.post(notify_of(7)).status == 202, "a publication to be accepted")
    assert daemon.current("t:A").get("n") == "7"


def wait_for_room(daemon):
    wait_until(lambda: metric(daemon, "wsnd_http_buffered_bytes") == 0, "the budget to be given back")


@pytest.mark.skipif(
    SANITIZED, reason="sanitizers cannot run under a memory cap: the limits are tried without"
)
def test_the_cap_ends_a_broker_whose_budget_is_larger(capped, dial):
    daemon = capped(max_buffered_bytes="1GiB")
    resource.prlimit(daemon.pid, resource.RLIMIT_CORE, (0, 0))
    with pytest.raises(OSError):
        for _ in range(30):
            dial(daemon, head(16 * MIB) + bytes(15 * MIB))
    assert daemon.wait() != 0 and "memory" in daemon.log


@pytest.mark.skipif(SANITIZED, reason="sanitizers cannot run under a memory cap")
def test_a_selector_without_memory_ends_the_broker_and_is_never_false(capped, consumer):
    daemon = capped(max_payload_nodes=8_000_000)
    resource.prlimit(daemon.pid, resource.RLIMIT_CORE, (0, 0))
    daemon.subscribe(consumer, "t:A", selector="not(@n = 0)")
    with suppress(OSError):
        daemon.post(notify_of(event(1, "<a/>x" * 3_000_000)))
    daemon.wait_for_log("out of memory")
    assert daemon.wait() != 0


def test_the_nodes_of_each_payload_are_limited_however_it_comes(capped, own):
    daemon = capped(max_payload_nodes=4)
    full = '<a b="1"/>text<!--c--><?d?>'
    daemon.publish("t:A", event(1, full), event(2, full))
    for extra in "<a/>", "<!---->", "<?e?>":
        with refused("Sender", "max_payload_nodes"):
            daemon.publish("t:A", event(3, full + extra))
    assert b"max_payload_nodes" in daemon.post(f"<e>{full}<a/></e>", "/wsn/topics/A").body
    with api_refused(413, "max_payload_nodes"):
        Api(daemon).post("messages", payload=f"<e>{full}<a/></e>")
    browser = own(Session(LongPolling(daemon)))
    browser.handshake()
    browser.publish("/A", {"a": [1, 2]})
    with bayeux_refused(413, "max_payload_nodes"):
        browser.publish("/A", {"a": [1, 2, 3]})
    assert metric(daemon, "wsnd_messages_published_total") == 3


def test_the_largest_requests_are_refused_by_name(capped):
    daemon = capped()
    attributes = " ".join(f'a{i}=""' for i in range(200_000))
    bomb = gzip.compress(bytes(300 * MIB), 1)
    cases = [
        ("max_body_size", bytes(16 * MIB + 1), {}),
        ("max_body_size", bomb, {"Content-Encoding": "gzip"}),
        ("max_header_size", notify_of(1), {"X-Padding": "x" * MIB}),
        ("max_depth", notify_of("<a>" * 2_000_000 + "</a>" * 2_000_000), {}),
        ("max_attributes", notify_of(f"<a {attributes}/>"), {}),
        ("max_payload_nodes", notify_of("<a>" + "<a/>" * 3_000_000 + "</a>"), {}),
        ("max_messages_per_notify", envelope(notify(*[message(None, "<a/>")] * 10_001)), {}),
        ("max_expression_length", envelope(notify(message("t:" + "A/" * MIB + "A", 1))), {}),
        ("elements and attributes", notify_of(1, headers="<a/>" * 3_000_000), {}),
    ]
    for words, body, headers in cases:
        reply = daemon.post(body, headers=headers)
        assert reply.status >= 400 and words in reply.body.decode(), (words, reply.body[:600])
    with api_refused(413, "JSON values"):
        Api(daemon).post("topics", topic=[{}] * 3_000_000)
    daemon.publish("t:A", event(1, "x" * 15 * MIB))
    assert_serves(daemon)


def test_unfinished_uploads_share_a_budget_and_leave_room_for_small_requests(capped, dial):
    daemon = capped()
    uploads = [dial(daemon, head(16 * MIB) + bytes(15 * MIB)) for _ in range(30)]
    assert_serves(daemon)
    assert "max_buffered_bytes" in read_all(uploads[-1])
    for each in uploads:
        each.close()
    wait_for_room(daemon)


def test_the_parsed_form_of_a_waiting_request_counts_in_the_budget(capped, dial):
    daemon = capped()
    path = daemon.create_pull_point().removeprefix(daemon.url)
    body = envelope(f"<wsnt:GetMessages>{qos(Wait='PT5M')}</wsnt:GetMessages>", headers="<a/>" * 100_000)
    waiting = [dial(daemon, request(body, path=path)) for _ in range(40)]
    wait_until(lambda: len(select.select(waiting, [], [], 0)[0]) >= 35, "most of them to be refused")
    assert {status_line(each) for each in select.select(waiting, [], [], 0)[0]} == {"HTTP/1.1 503"}
    assert_serves(daemon)


def test_readers_that_do_not_read_are_bounded_and_then_closed(capped, dial):
    daemon = capped(transfer_timeout="1s", min_transfer_size="1MiB")
    daemon.publish("t:Large", event(1, "x" * 10 * MIB))
    topic = expression("wsnt:Topic", "t:Large", CONCRETE)
    asking = request(envelope(f"<wsnt:GetCurrentMessage>{topic}</wsnt:GetCurrentMessage>"))
    readers = [dial(daemon) for _ in range(60)]
    for each in readers:
        each.sendall(asking)
    assert {status_line(each) for each in readers} == {"HTTP/1.1 200", "HTTP/1.1 503"}
    wait_for_room(daemon)
    assert_serves(daemon)


def fill_the_large_share(daemon, dial):
    """Of a budget of 1 MiB. Returns the unfinished uploads that hold it."""
    uploads = [dial(daemon, head(60_000) + bytes(50_000)) for _ in range(19)]
    wait_until(lambda: metric(daemon, "wsnd_http_buffered_bytes") == 19 * 50_000, "the uploads to be counted")
    return uploads


def test_a_pull_takes_no_more_than_the_budget_has_room_for(capped, dial, own):
    daemon = capped(max_buffered_bytes="1MiB")
    point = daemon.create_pull_point()
    daemon.subscribe(point, "A", dialect=CONCRETE)
    browser = own(Session(LongPolling(daemon)))
    browser.handshake()
    browser.subscribe("/A")
    daemon.publish("A", *(event(n, "x" * size) for n, size in enumerate([40_000, 40_000, 200_000])))

    uploads = fill_the_large_share(daemon, dial)
    for number in range(2):
        assert [each.number for each in daemon.pull(point)] == [number]
        assert browser.connect() and len(browser.data) == number + 1
    with refused("Receiver", "max_buffered_bytes"):
        daemon.pull(point)
    with bayeux_refused(503, "max_buffered_bytes"):
        browser.connect()
    for each in uploads:
        each.close()
    wait_for_room(daemon)
    assert [each.number for each in daemon.pull(point)] == [2]
    assert browser.connect() and len(browser.data) == 3


def test_messages_that_were_taken_are_sent_though_they_overdraw_the_budget(capped):
    daemon = capped(max_buffered_bytes="1MiB")
    point = daemon.create_pull_point()
    daemon.subscribe(point, "t:A")
    for number in range(4):
        daemon.publish("t:A", event(number, "x" * 500_000))
    assert [each.number for each in daemon.pull(point)] == [0, 1, 2, 3]
    wait_for_room(daemon)


def test_a_bayeux_batch_with_no_room_for_its_answer_is_not_published(capped, dial, own):
    daemon = capped(max_buffered_bytes="1MiB")
    browser = own(Session(LongPolling(daemon)))
    browser.handshake()
    fill_the_large_share(daemon, dial)
    browser.send(*(browser.message("/A", data=n) for n in range(300)))
    [refusal] = json.loads(browser.transport.receive())
    assert "max_buffered_bytes" in refusal["ext"]["detail"]
    assert metric(daemon, "wsnd_messages_published_total") == 0


def test_slow_and_silent_senders_are_ended(capped, dial):
    daemon = capped(header_timeout="1s", transfer_timeout="1s", idle_timeout="2s")
    silent, slow_head, slow_body = (dial(daemon, data) for data in (b"", b"POST /wsn HT", head(MIB) + b"<a"))
    assert re.search("408.*header_timeout", read_all(slow_head), re.S)
    assert re.search("408.*transfer_timeout", read_all(slow_body), re.S)
    assert read_all(silent) == ""


def test_connections_beyond_the_limit_are_told_so(capped, dial):
    daemon = capped(max_connections=20)
    held = [dial(daemon, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n") for _ in range(20)]
    assert {status_line(each) for each in held} == {"HTTP/1.1 200"}
    with refused("Receiver", "max_connections"):
        daemon.publish("t:A", 1)
    for each in held:
        each.close()
    assert_serves(daemon)


def test_running_out_of_descriptors_loses_nothing(capped, dial, consumer, own):
    daemon = capped(files=200)
    daemon.subscribe(consumer, "t:A")
    publisher = own(daemon.connect())
    publisher.request("GET", "/healthz")
    publisher.getresponse().read()

    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, 200))
    newcomer = dial(daemon, request(notify_of(2)))
    daemon.wait_for_log("open files")
    publisher.request("POST", "/wsn", notify_of(1), {"Content-Type": "text/xml"})
    assert publisher.getresponse().status == 202
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (200, 200))
    assert status_line(newcomer) == "HTTP/1.1 202"
    assert consumer.wait_for_number(2) == [1, 2]


def test_a_crowd_leaves_descriptors_for_deliveries(capped, dial, consumer, own):
    daemon = capped(files=200)
    daemon.subscribe(consumer, "t:A")
    publisher = own(daemon.connect())
    publisher.request("GET", "/healthz")
    publisher.getresponse().read()
    crowd = [dial(daemon) for _ in range(300)]
    wait_until(lambda: len(select.select(crowd, [], [], 0)[0]) >= 100, "the surplus to be closed")
    publisher.request("POST", "/wsn", notify_of(1), {"Content-Type": "text/xml"})
    assert consumer.wait_for_number(1) == [1]


def test_the_topic_set_stops_growing(capped):
    daemon = capped(max_topics=100)
    with refused("Sender", "max_topics"):
        daemon.call(notify(message("t:A", 1), *(message(f"t:A/T{n}", n) for n in range(5000))))
    assert_serves(daemon)
    with refused("Sender", "max_topics"):
        for n in range(100):
            daemon.publish(f"t:B{n}", n)
    with api_refused(413, "max_topics"):
        Api(daemon).post("topics", topic="{urn:test}C")
    assert_serves(daemon)


def test_a_user_who_asks_at_once_for_exactly_the_quota_gets_all_of_it(capped):
    daemon = capped(max_subscriptions_per_user=300)
    for _ in range(10):
        command = [BUILD / "wsnd-load", f"port={daemon.port.number}", "groups=300"]
        load = subprocess.run(
            command, input="subscribe\nunsubscribe\n", capture_output=True, text=True, timeout=DEADLINE
        )
        assert load.stdout.startswith('{"subscriptions": 300}'), load.stderr


def test_a_user_has_so_many_subscriptions_even_when_asking_at_once(capped, users, consumer):
    daemon = capped(users, max_subscriptions_per_user=5)
    ann, bob = (daemon.client(login=(name, name)) for name in ("ann", "bob"))

    def attempt(_):
        try:
            return ann.subscribe(consumer)
        except Fault as fault:
            assert "max_subscriptions_per_user" in fault.reason

    ann.create_pull_point()
    with ThreadPoolExecutor(12) as pool:
        made = [each for each in pool.map(attempt, range(24)) if each]
    assert len(made) == 4
    bob.subscribe(consumer)
    daemon.crash_and_restart()
    assert not attempt(0)
    ann.unsubscribe(made[0])
    assert attempt(0)


def test_a_user_over_the_stored_bytes_loses_only_their_own_oldest(capped, users):
    daemon = capped(users, max_stored_bytes_per_user="100KiB")
    ann, bob = (daemon.client(login=(name, name)) for name in ("ann", "bob"))
    anns, bobs = [ann.create_pull_point() for _ in range(2)], bob.create_pull_point()
    for each in anns:
        ann.subscribe(each, "t:A")
    bob.subscribe(bobs, "t:A")
    for n in range(9):
        bob.publish("t:A", event(n, "x" * 10_000))
    assert [each.number for each in bob.pull(bobs)] == list(range(9))
    kept = [[each.number for each in ann.pull(point)] for point in anns]
    assert 8 <= sum(map(len, kept)) <= 10 and all(each[-1] == 8 for each in kept), kept
    dropped = 18 - sum(map(len, kept))
    assert metric(ann, "wsnd_messages_dropped_total", reason="queue_full") == dropped


def test_a_user_who_publishes_too_fast_is_slowed_alone(capped, users, consumer):
    daemon = capped(users, max_publish_rate=20)
    ann, bob = (daemon.client(login=(name, name)) for name in ("ann", "bob"))
    ann.subscribe(consumer)
    accepted = []
    with refused("Receiver", "max_publish_rate") as raised:
        for first in range(0, 2000, 20):
            ann.publish("t:A", *range(first, first + 20))
            accepted += range(first, first + 20)
    assert (raised.value.reply.status, raised.value.reply.headers["Retry-After"]) == (429, "1")
    bob.publish("t:A", -1)
    assert consumer.wait_for_number(-1) == [*accepted, -1]
    assert_serves(ann)
