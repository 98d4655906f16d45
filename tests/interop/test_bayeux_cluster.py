"""Bayeux sessions on nodes that share a PostgreSQL."""

import http.client
import itertools
import threading
from contextlib import closing, suppress

import pytest

from harness.api import Api
from harness.bayeux import BayeuxError, LongPolling, WebSocket, bayeux_refused
from harness.bayeux_libraries import NodeClient
from harness.cluster import Cluster
from harness.metrics import metric
from harness.server import accepts
from harness.tools import Port, require, wait_until
from harness.users import write_users

STORED = {"bayeux.sessions": "stored"}
ROUND_ROBIN = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    upstream nodes {{ {servers} }}
    map $http_upgrade $connection_upgrade {{ default upgrade; "" ""; }}
    server {{
        listen {address};
        location / {{
            proxy_pass http://nodes;
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $connection_upgrade;
        }}
    }}
}}
"""


@pytest.fixture
def balance(own, background, tmp_path):
    """balance(nodes) is the URL of an nginx that gives each request to the next node."""

    def start(nodes):
        port, prefix, configuration = own(Port()), tmp_path / "nginx", tmp_path / "nginx.conf"
        prefix.mkdir()
        servers = " ".join(f"server {node.port.address} max_fails=0;" for node in nodes)
        configuration.write_text(ROUND_ROBIN.format(servers=servers, address=port.address))
        background(require("nginx"), "-p", prefix, "-e", "stderr", "-c", configuration)
        wait_until(lambda: accepts(port.number), "nginx")
        return f"http://{port.address}"

    return start


class Counter(threading.Thread):
    """Publishes 1, 2, 3 and so on at the nodes in turn, each until some node has confirmed it."""

    def __init__(self, session, nodes, channel):
        super().__init__(daemon=True)
        self.session, self.nodes, self.channel = session, nodes, channel
        self.confirmed = 0
        self.stopping = threading.Event()
        self.start()

    def run(self):
        for node in itertools.cycle(self.nodes):
            if self.stopping.wait(0.01):
                return
            with suppress(OSError, http.client.HTTPException, BayeuxError):
                self.session.move_to(LongPolling(node))
                self.session.publish(self.channel, {"n": self.confirmed + 1})
                self.confirmed += 1

    def close(self):
        self.stopping.set()
        self.join()


def test_a_session_on_one_node_hears_what_happens_on_another(database, new_daemon, join):
    near, far = Cluster(new_daemon, database, size=2).nodes
    session = join(near, "/room", constraint="$.n > 1")
    join(far).publish("/room", {"n": 1}, {"n": 2})
    session.publish("/room", {"n": 3})
    assert session.wait_for({"n": 3}) == [{"n": 2}, {"n": 3}]

    Api(far).delete("topics", topic="room")
    assert session.wait_for_count(3)[-1]["ext"] == {"reason": "topic_deleted"}

    session.transport = LongPolling(far)
    with bayeux_refused(402):
        session.connect()


@pytest.mark.parametrize("handshake", [{"ack": True}, {}], ids=["acknowledging", "plain"])
def test_a_stored_session_is_the_same_on_every_node(database, new_daemon, join, handshake):
    nodes = Cluster(new_daemon, database, settings=STORED).nodes
    session, turns = join(nodes[0], handshake=handshake), itertools.cycle(nodes)

    def anywhere():
        session.move_to(LongPolling(next(turns)))
        return session

    for channel in "/chat/room", "/chat/*", "/chat/room", "/left", "/doomed":
        anywhere().subscribe(channel)
    anywhere().unsubscribe("/left")
    anywhere().publish("/left", "unheard")
    for number in range(9):
        anywhere().publish("/chat/room", number)
        anywhere().wait_for(number)
    anywhere().publish("/doomed", "last")
    assert anywhere().wait_for("last") == [*range(9), "last"]
    Api(nodes[1]).delete("topics", topic="doomed")
    assert anywhere().wait_for_count(11)[-1]["ext"] == {"reason": "topic_deleted"}

    # A connect that one node holds gets what is subscribed to on another, under the client's own spelling.
    for holder, other in itertools.permutations(nodes, 2):
        name = f"/n{holder.port.number}~2E{other.port.number}"
        session.move_to(WebSocket(holder))
        held = session.hold()
        with closing(join(other)) as twin:
            twin.identity = session.identity
            twin.subscribe(name)
            twin.publish(name, name)
        while name not in session.data and held["id"] not in session.replies:
            session.receive()
        session.wait_for(name)
        assert session.inbox[-1]["channel"] == name

    anywhere().call("/meta/disconnect")
    for _ in nodes:
        with bayeux_refused(402):
            anywhere().subscribe("/more")


def test_a_stored_session_that_is_abandoned_ends_though_its_node_died(database, new_daemon, join):
    cluster = Cluster(new_daemon, database, size=2, settings=STORED | {"bayeux.session_timeout": "3s"})
    session = join(cluster.nodes[0], transport=WebSocket)
    session.hold()
    session.subscribe("/room")
    doomed = cluster.owner(session.identity["clientId"][:32])
    [survivor] = cluster.others(doomed)
    session.move_to(WebSocket(doomed))
    session.hold()
    session.subscribe("/other")
    wait_until(lambda: metric(survivor, "wsnd_bayeux_stored_sessions") == 1)
    doomed.kill()
    gauges = ("wsnd_subscriptions", "wsnd_pull_points", "wsnd_bayeux_stored_sessions")
    wait_until(lambda: not any(metric(survivor, name) for name in gauges), "nothing to be left")


def test_cometd_behind_nginx_loses_nothing_as_each_node_is_killed(
    database, new_daemon, join, own, background, balance, tmp_path
):
    settings = STORED | {"auth.users": write_users(tmp_path, {"ann": "admin"})}
    cluster = Cluster(new_daemon, database, settings=settings, config="[role admin]\nadmin = yes\n")
    url, login = balance(cluster.nodes), {"authentication": {"user": "ann", "password": "ann"}}
    clients = [
        NodeClient(background, "cometd", transport, url, "/count", login)
        for transport in ("long-polling", "websocket")
    ]
    for client in clients:
        assert client.wait_for("subscribed")[0]["successful"]
    counter = own(Counter(join(cluster.nodes[0], handshake=login), cluster.nodes, "/count"))

    def numbers(client):
        return [event["data"]["n"] for event in client.events("message")]

    def wait_for_all(number):
        for client in clients:
            wait_until(lambda c=client: number in numbers(c), lambda c=client: f"{number}: {numbers(c)[-9:]}")

    for node in cluster.nodes:
        wait_for_all(counter.confirmed + 20)
        node.kill()
        wait_for_all(counter.confirmed + 20)
        node.start()
        cluster.settle()
    counter.close()
    wait_for_all(counter.confirmed)
    for client in clients:
        got = numbers(client)
        firsts = list(dict.fromkeys(got))
        print(f"{len(firsts)} messages, and {len(got) - len(firsts)} repeats")
        assert firsts[: counter.confirmed] == list(range(1, counter.confirmed + 1))
        assert len(client.events("subscribed")) == 1  # it subscribes at each handshake
        assert not client.events("refused")
