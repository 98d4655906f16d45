"""[mqtt] against the real Mosquitto, with its clients at the far end."""

import json
import re
import signal
from contextlib import closing

import pytest

from harness.api import Api
from harness.bridges import QUICK, bridges, dead_letters, wait_for_bridge
from harness.cluster import Cluster
from harness.envelopes import event, qos
from harness.history import QUICK_RETRIES, Load, first_copies
from harness.metrics import metric
from harness.mosquitto import Mosquitto
from harness.pki import Authority
from harness.tools import BUILD, SOURCE, Port, require, run, wait_until

VERSIONS = pytest.mark.parametrize("version", ["5", "3.1.1"])


@pytest.fixture
def mosquitto(tmp_path):
    with closing(Mosquitto(tmp_path / "mosquitto")) as server:
        yield server


@pytest.fixture
def bridged(new_daemon):
    def make(server, settings=None, state="up", **keys):
        daemon = new_daemon(settings=QUICK | (settings or {}), config=server.section(**keys))
        wait_for_bridge(daemon, state=state)
        return daemon

    return make


def numbered(number):
    return f'<Event n="{number}"/>'


def unique(numbers):
    return list(dict.fromkeys(numbers))


def numbers_of(messages):
    return [int(re.search(rb'n"?[=:]"(\d+)', each.payload)[1]) for each in messages]


@VERSIONS
def test_messages_go_out_as_json_and_the_status_follows_the_broker(mosquitto, bridged, version):
    heard = mosquitto.listen()
    daemon = bridged(mosquitto, version=version, send="t:Quotes//.", retain="yes")
    daemon.publish("t:Other", 1)
    daemon.publish("t:Quotes/ACME", '<Order id="7"><symbol>Å</symbol></Order>', delivery=qos(Timeout="PT1H"))
    (order,) = heard.wait_for(1, "wsnd/t/Quotes/ACME")
    assert order.json == {"@id": "7", "symbol": "Å"}
    if version == "5":
        assert order.content_type == "application/json" and 3500 < int(order.expiry) <= 3600
        assert set(order.properties) == {"wsn_id", "wsn_path"}
    large = "x" * 300_000
    daemon.publish("t:Quotes/Large", f"<a><b>{large}</b></a>", "<a><b>small</b></a>")
    assert [each.json["b"] for each in heard.wait_for(2, "wsnd/t/Quotes/Large")] == [large, "small"]
    assert set(mosquitto.retained()) == {"wsnd/status", "wsnd/t/Quotes/ACME", "wsnd/t/Quotes/Large"}
    wait_for_bridge(daemon, name="home", protocol="mqtt", sent=3, unsent=0, url=mosquitto.url)
    assert metric(daemon, "wsnd_bridge_messages_total", outcome="sent") == 3
    assert re.search(r"home +mqtt +up +3", daemon.wsnctl("bridge", "list").stdout)

    for end in daemon.kill, daemon.stop:
        heard.wait_for_last("wsnd/status", b"online")
        end()
        heard.wait_for_last("wsnd/status", b"offline")
        daemon.start()


@VERSIONS
def test_any_payload_on_any_topic_comes_in(mosquitto, bridged, consumer, version):
    daemon = bridged(mosquitto, version=version, receive="sensors/# /+", into="t:In")
    daemon.subscribe(consumer, "t:In//.")
    cases = [
        ("sensors/hall/temp", b'{"celsius": 21.5}', "sensors/hall/temp", None, None),
        ("sensors/xml", b"<Event n='1'/>", "sensors/xml", "Event", None),
        (
            "sensors/1st floor//°C:*",
            b"21.5",
            "sensors/_x0031_st_x0020_floor/_/_x00B0_C_x003A__x002A_",
            "Content",
            "21.5",
        ),
        ("sensors/küche", b"\xff\x00", "sensors/küche", "Content", "/wA="),
        ("sensors", b"", "sensors", "Content", None),
        ("/root", b"<broken", "_/root", "Content", "<broken"),
        ("sensors/large", b"y" * 200_000, "sensors/large", "Content", "y" * 200_000),
    ]
    for topic, payload, *_ in cases:
        mosquitto.publish(topic, payload)
    for (_, _, topic, root, text), message in zip(cases, consumer.wait_for(len(cases)), strict=True):
        assert message.topic == f"t:In/{topic}"
        assert not root or (message.payload.tag.rpartition("}")[2], message.payload.text) == (root, text)
    wait_for_bridge(daemon, received=len(cases), refused=0)


def test_bytes_and_properties_cross_from_one_mosquitto_to_another(mosquitto, own, new_daemon, tmp_path):
    other = own(Mosquitto(tmp_path / "other"))
    heard = other.listen("wsnd/in/#")
    config = mosquitto.section("a", receive="in/#") + other.section("b", send="in//.", where="$unit == 'lux'")
    daemon = new_daemon(settings=QUICK, config=config)
    daemon.wait_for_log("is up", 2)
    for unit in "volt", "lux":
        properties = (
            "-D",
            "publish",
            "user-property",
            "unit",
            unit,
            "-D",
            "publish",
            "content-type",
            "image/png",
        )
        mosquitto.publish("in/picture", b"\x89PNG\x00", *properties)
    (picture,) = heard.wait_for(1)
    assert (picture.payload, picture.content_type) == (b"\x89PNG\x00", "image/png")
    assert picture.properties["unit"] == "lux"
    daemon.stop()


@VERSIONS
def test_what_cannot_be_taken_is_set_aside_and_blocks_nothing(mosquitto, bridged, consumer, version):
    settings = {"limits.max_body_size": "4KiB", "limits.max_topics": 45}
    daemon = bridged(mosquitto, settings, version=version, receive="in/#")
    daemon.subscribe(consumer)
    mosquitto.publish("in/good", numbered(1))
    mosquitto.publish("in/large", b"x" * 5000)
    mosquitto.publish("in/huge", b"x" * 2_000_000)
    mosquitto.publish("in" + "/deep" * 60, "{}")
    mosquitto.publish("in" + "/many" * 46, "{}")
    causes = ["max_body_size", "max_body_size", "deep", "max_topics"]
    if version == "5":
        mosquitto.publish(
            "in/nested", "[" * 900 + "]" * 900, "-D", "publish", "content-type", "application/json"
        )
        causes.append("in/nested")
    mosquitto.publish("in/good", numbered(2))
    assert consumer.wait_for_number(2) == [1, 2]
    wait_for_bridge(daemon, state="up", received=2, refused=len(causes))

    daemon.crash_and_restart()
    letters = dead_letters(daemon, len(causes))
    for cause in set(causes):
        assert sum(cause in letter["cause"] for letter in letters) >= causes.count(cause), letters
    assert all(letter["cause"].startswith("bridge mqtt home: a message from in/") for letter in letters)
    assert Api(daemon).post("dead-letters/purge", all=True)


@VERSIONS
def test_what_cannot_be_sent_becomes_a_dead_letter_and_blocks_nothing(own, bridged, tmp_path, version):
    (tmp_path / "acl").write_text("topic readwrite wsnd/status\ntopic readwrite wsnd/t/Open\n")
    server = own(Mosquitto(tmp_path / "strict", "max_packet_size 2000", f"acl_file {tmp_path / 'acl'}"))
    heard = server.listen("wsnd/t/Open")
    daemon = bridged(server, version=version, send="t:*", format="xml")
    daemon.publish("t:Open", 1, event(2, "x" * 3000), 3)
    daemon.publish("t:Closed", 4)
    daemon.publish("t:Open", 5)
    wait_until(lambda: 5 in numbers_of(heard.messages))
    assert unique(numbers_of(heard.messages)) == [1, 3, 5]
    causes = [letter["cause"] for letter in dead_letters(daemon, 2 if version == "5" else 1)]
    if version == "5":
        assert "takes 2000" in causes[0] and "wsnd/t/Closed" in causes[1] and "not authorised" in causes[1]
        assert numbers_of(heard.messages) == [1, 3, 5]
    else:  # which has no way to say that a topic is refused
        assert len(causes) == 1 and "ends the connection each time" in causes[0]
    wait_for_bridge(daemon, state="up", unsent=len(causes))
    daemon.stop()


@VERSIONS
def test_a_wrong_password_shows_in_the_status_until_a_reload_brings_the_right_one(
    own, bridged, tmp_path, version
):
    run(require("mosquitto_passwd"), "-b", "-c", tmp_path / "passwords", "anna", "sesame")
    server = own(Mosquitto(tmp_path / "locked", f"password_file {tmp_path / 'passwords'}", anonymous=False))
    url = f"mqtt://anna:hunter2@{server.port.address}"
    daemon = bridged(server, state="down", url=url, version=version, send="t:Out")
    wait_for_bridge(daemon, error='refused the login of "anna"')
    assert metric(daemon, "wsnd_bridges_down") == 1
    assert "hunter2" not in json.dumps([bridges(daemon), Api(daemon).get("subscriptions")]) + daemon.log

    (daemon.folder / "secret").write_bytes(b"\xef\xbb\xbfsesame\r\n")
    daemon.configure(server.section(user="anna", password_file="secret", version=version, send="t:Out"))
    assert daemon.reload()
    wait_for_bridge(daemon, state="up")
    assert metric(daemon, "wsnd_bridges_down") == 0
    daemon.stop()


def test_tls_with_a_client_certificate(own, bridged, tmp_path):
    authority, stranger = Authority(tmp_path, "home"), Authority(tmp_path, "stranger")
    port, certificate = own(Port()), authority.issue("server")
    lines = f"cafile {authority.path}", f"certfile {certificate}", f"keyfile {certificate}"
    server = own(
        Mosquitto(tmp_path / "tls", f"listener {port.number} 127.0.0.1", *lines, "require_certificate true")
    )
    heard = server.listen("wsnd/t/#")
    keys = {"url": f"mqtts://{port.address}", "send": "t:Out", "certificate": authority.issue("wsnd")}
    daemon = bridged(server, state="down", ca=stranger.path, **keys)
    wait_for_bridge(daemon, error="certificate is not accepted")
    daemon.publish("t:Out", 1)
    daemon.configure(server.section(ca=authority.path, **keys))
    assert daemon.reload()
    assert numbers_of(heard.wait_for(1)) == [1]
    daemon.stop()


@VERSIONS
def test_a_reload_changes_the_filters_and_repeats_no_retained_message(mosquitto, bridged, consumer, version):
    mosquitto.publish("b/kept", numbered(1), "-r")
    daemon = bridged(mosquitto, version=version, receive="a/#")
    daemon.subscribe(consumer)
    assert daemon.reload() and daemon.log.count("is up") == 1
    daemon.configure(mosquitto.section(version=version, receive="b/#"))
    assert daemon.reload()
    consumer.wait_for_number(1)
    daemon.wait_for_log("is up", 2)
    daemon.stop()
    mosquitto.publish("a/gone", numbered(2))
    mosquitto.publish("b/meanwhile", numbered(3))
    daemon.start()
    wait_for_bridge(daemon, state="up")
    mosquitto.publish("b/last", numbered(4))
    assert consumer.wait_for_number(4) == [1, 3, 4]

    daemon.configure("")
    assert daemon.reload()
    wait_until(lambda: not bridges(daemon))
    mosquitto.publish("b/unheard", numbered(5))
    daemon.configure(mosquitto.section(version=version, receive="b/new"))
    assert daemon.reload()
    wait_for_bridge(daemon, state="up")
    mosquitto.publish("b/new", numbered(6))
    assert consumer.wait_for_number(6) == [1, 3, 4, 6]


@VERSIONS
def test_two_brokers_on_one_mosquitto_neither_echo_nor_loop(mosquitto, bridged, new_consumer, version):
    heard = mosquitto.listen()
    keys = {"version": version, "send": "*//.", "receive": '"#"', "format": "xml", "retain": "yes"}
    east, west = (bridged(mosquitto, prefix=prefix, **keys) for prefix in ("east", "west"))
    consumers = {east: new_consumer(), west: new_consumer()}
    for broker, consumer in consumers.items():
        broker.subscribe(consumer, selector="@n")

    def settle(number):
        mosquitto.publish("outside", numbered(number))
        return [consumer.wait_for_number(number) for consumer in consumers.values()]

    east.publish("t:Quotes", 1)
    consumers[west].wait_for_number(1)
    west.publish("t:Quotes", 2)
    consumers[east].wait_for_number(2)
    settle(3)
    east.configure(mosquitto.section(prefix="east", **(keys | {"receive": "+/#"})))  # brings what is retained
    assert east.reload()
    east.wait_for_log("is up", 2)
    at_east, at_west = settle(4)
    assert at_west == [1, 2, 3, 4]
    assert at_east == at_west if version == "5" else unique(at_east) == at_west and at_east.count(1) == 1
    heard.wait_for(2, "outside")
    topics = [each.topic for each in heard.messages if not each.topic.endswith("/status")]
    assert topics == ["east/t/Quotes", "west/t/Quotes", "outside", "outside"]


def test_a_ring_through_two_mosquittos_ends_where_it_began(mosquitto, own, new_daemon, consumer, tmp_path):
    other = own(Mosquitto(tmp_path / "other"))
    keys = {"send": "*//.", "format": "xml"}
    east, west = (
        new_daemon(
            settings=QUICK,
            config=outward.section("out", prefix=name, **keys)
            + inward.section("in", prefix="idle", receive=f"{far}/#"),
        )
        for name, far, outward, inward in (
            ("east", "west", mosquitto, other),
            ("west", "east", other, mosquitto),
        )
    )
    for broker in east, west:
        broker.wait_for_log("is up", 2)
    heard = other.listen("west/east/t/#")
    east.subscribe(consumer, selector="@n")
    east.publish("t:Ring", 1)
    heard.wait_for(1)
    other.publish("west/end", numbered(2))
    assert consumer.wait_for_number(2) == [1, 2]
    assert metric(east, "wsnd_messages_ignored_total", reason="loop") >= 1
    east.stop()
    west.stop()


class BothWays:
    """The history check's load goes out to mosquitto_sub, and mosquitto_pub's messages come in."""

    def __init__(self, mosquitto, broker, consumer):
        self.mosquitto = mosquitto
        self.consumer = consumer
        self.heard = mosquitto.listen("wsnd/+/#")
        self.fed = 0
        broker.subscribe(consumer, "in")

    @staticmethod
    def section(mosquitto, version="5"):
        return mosquitto.section(version=version, send="t:Load//. | in", receive="in", format="xml")

    def feed(self, count=300):
        self.mosquitto.publish_lines("in", map(numbered, range(self.fed + 1, self.fed + count + 1)))
        self.fed += count

    def check(self, load):
        load.check()
        assert unique(self.consumer.wait_for_number(self.fed)) == list(range(1, self.fed + 1))
        published = first_copies(load.subscribers[0])
        ids = {number: stable_id.decode() for number, stable_id, _ in load.subscribers[0].copies}

        def sent():
            return [each for each in self.heard.messages if each.topic != "wsnd/status"]

        wait_until(lambda: published[-1] in numbers_of(sent()), "the last message at mosquitto_sub")
        assert all(each.topic.startswith("wsnd/t/Load/") for each in sent()), "an echo"
        assert unique(numbers_of(sent())) == published
        for number, message in zip(numbers_of(sent()), sent(), strict=False):
            assert message.properties.get("wsn_id", ids[number]) == ids[number]


@VERSIONS
def test_nothing_is_lost_either_way_through_kills_of_each_side(mosquitto, new_daemon, new_consumer, version):
    daemon = new_daemon(settings=QUICK | QUICK_RETRIES, config=BothWays.section(mosquitto, version))
    wait_for_bridge(daemon, state="up")
    both = BothWays(mosquitto, daemon, new_consumer(validate=False))
    with Load(new_consumer, [daemon], seed=20) as load:
        for _ in range(2):
            load.wait_for_progress(20)
            both.feed()
            with load.disturbance():
                daemon.kill()
                load.wait_for_consumers_to_notice()
            both.feed()
            daemon.start()
            wait_for_bridge(daemon, state="up")

            # Mosquitto acknowledges before it saves, so it is killed with nothing acknowledged since a save,
            # and with messages in flight both ways.
            daemon.signal(signal.SIGSTOP)
            both.feed()
            mosquitto.save()
            mosquitto.signal(signal.SIGSTOP)
            daemon.signal(signal.SIGCONT)
            load.wait_for_progress(20)
            mosquitto.kill()
            wait_for_bridge(daemon, state="down")
            load.wait_for_progress(20)
            mosquitto.start()
            wait_for_bridge(daemon, state="up")
        both.feed()
    both.check(load)


def test_one_node_of_a_cluster_drives_it_and_another_carries_on(
    database, mosquitto, new_daemon, new_consumer
):
    settings = QUICK | QUICK_RETRIES | {"store.lease": "2s"}
    cluster = Cluster(new_daemon, database, size=2, settings=settings, config=BothWays.section(mosquitto))

    def driver():
        def connected():
            up = [
                node
                for node in cluster.nodes
                if metric(node, "wsnd_bridge_messages_total", outcome="sent") > before[node]
            ]
            return up if len(up) == 1 else None

        before = {node: metric(node, "wsnd_bridge_messages_total", outcome="sent") for node in cluster.nodes}
        return wait_until(connected, "one node that sends")[0]

    for node in cluster.nodes:
        wait_for_bridge(node, state="up")
    both = BothWays(mosquitto, cluster.nodes[0], new_consumer(validate=False))
    with Load(new_consumer, cluster.nodes, seed=21) as load:
        for end in "kill", "stop":
            first = driver()
            (second,) = cluster.others(first)
            both.feed()
            with load.disturbance():
                getattr(first, end)()
                both.feed()
                cluster.settle([second])
                both.consumer.wait_for_number(both.fed)
                first.start()
                both.feed()
                cluster.settle()
            both.consumer.wait_for_number(both.fed)
    both.check(load)
    both.heard.wait_for_last("wsnd/status", b"online")


def test_the_sample_carries_a_message_each_way(own, background, consumer):
    for tool in "mosquitto", "mosquitto_pub", "mosquitto_sub":
        require(tool)
    ports = own(Port()), own(Port())
    sample = background(
        SOURCE / "samples/mqtt/run", *(port.number for port in ports), env={"WSND_BUILD": str(BUILD)}
    )
    sample.wait_for_log("bridge mqtt home is up")
    commands = [line.strip() for line in sample.output.splitlines() if line.startswith("  ")]
    listen, to_wsnd, to_mqtt, subscribe = (
        ["sh", "-c", f'PATH="{BUILD}:$PATH" exec {each}'] for each in commands
    )
    listener = background(*listen)
    wait_until(lambda: run(*to_wsnd) and "21.5" in listener.output, lambda: listener.log)
    run(*to_mqtt)
    subscribe[-1] += " -C 2"
    assert '"price":"126"' in run(*subscribe).stdout
