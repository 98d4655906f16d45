"""The bridge to JMS, with ActiveMQ Classic and Artemis, and Qpid's JMS client at the far end.

The tests of one broker share it and one client, and each has a destination of its own.
"""

import base64
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime

import pytest

from harness import amqp, jms
from harness.amqp import event, number_in
from harness.api import Api
from harness.bridges import QUICK, bridges, dead_letters, wait_for_bridge
from harness.client import Fault
from harness.cluster import Cluster
from harness.envelopes import qos
from harness.history import CUT, NUMBER, STABLE_ID
from harness.metrics import metric
from harness.pki import Authority
from harness.server import free_port
from harness.tools import BUILD, DEADLINE, SOURCE, Port, require, run, wait_until

pytestmark = pytest.mark.xdist_group("jms")
PASSWORD_FILE = SOURCE / "samples/jms/demo.password"
destinations = itertools.count()


@pytest.fixture(scope="module")
def common_client():
    require("java"), require("mvn")
    with closing(jms.JmsClient()) as client:
        yield client


@pytest.fixture(scope="module")
def classic(common_client, tmp_path_factory):
    with closing(jms.JmsBroker("classic", tmp_path_factory.mktemp("classic"))) as broker:
        yield broker


@pytest.fixture(scope="module")
def artemis(common_client, tmp_path_factory):
    """It has a second port, for TLS with a client certificate."""
    folder = tmp_path_factory.mktemp("artemis")
    authority, address = Authority(folder, "jms"), f"127.0.0.1:{free_port()}"
    stores = f"keyStoreType=PEM;keyStorePath={authority.issue('server')}"
    stores += f";trustStoreType=PEM;trustStorePath={authority.path}"
    acceptor = f"tcp://{address}?protocols=AMQP;sslEnabled=true;needClientAuth=true;{stores}"
    with closing(jms.JmsBroker("artemis", folder, acceptor)) as broker:
        broker.authority, broker.secure_url = authority, f"amqps://{address}"
        yield broker


@pytest.fixture(params=["classic", "artemis"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def client(common_client):
    yield common_client
    common_client.disconnect()


@pytest.fixture
def topic():
    return f"topic://news{next(destinations)}"


def config(url, address, **keys):
    return amqp.section(url, **{"address": address, "user": jms.USER, "password_file": PASSWORD_FILE} | keys)


@pytest.fixture
def bridged(new_daemon):
    def start(broker, address, settings=None, **keys):
        daemon = new_daemon(config=config(broker.url, address, **keys), settings=QUICK | (settings or {}))
        wait_for_bridge(daemon, state="up")
        return daemon

    return start


def wait_for(received, count):
    wait_until(lambda: len(received) >= count, lambda: f"{count} JMS messages; got {received}")
    return received


def numbers(received):
    return [number_in(each["text"]) for each in list(received)]


def wait_for_number(received, number):
    wait_until(lambda: number in numbers(received), lambda: f"{number} in JMS; got {numbers(received)[-20:]}")
    return numbers(received)


def milliseconds(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def test_soap_and_bayeux_publishers_reach_jms_with_their_qualities(broker, client, topic, bridged, join):
    everything = client.subscriber(broker, topic)
    chosen = client.subscriber(broker, topic, selector="wsn_topic LIKE 't/News/Sport%'")
    daemon = bridged(broker, topic)
    stop = "2099-01-01T00:00:00Z"
    daemon.publish("t:News/Weather", event(1, "Zürich 🌦"), delivery=qos(Priority=3, StopTime=stop))
    daemon.publish("t:Elsewhere", 0)
    daemon.publish("t:News/Sport", event(2, "x" * 300_000), delivery=qos(Priority=-100))
    join(daemon).publish("/t/News/Sport/Golf", {"par": 72})
    wait_for(everything, 3)
    daemon.publish("t:News", 4, delivery=qos(Priority=100, EventReliability="BestEffort"))

    first, second, third, fourth = wait_for(everything, 4)
    assert "Zürich 🌦" in first["text"] and "x" * 300_000 in second["text"]
    assert third["text"] == '{"par": 72}'
    assert [each["properties"]["wsn_topic"] for each in everything] == [
        "t/News/Weather",
        "t/News/Sport",
        "t/News/Sport/Golf",
        "t/News",
    ]
    assert [each["priority"] for each in everything] == [7, 0, 4, 9]
    assert [each["persistent"] for each in everything] == [True, True, True, False]
    assert (first["expiration"], second["expiration"]) == (milliseconds(stop), 0)
    assert fourth["id"].startswith("ID:wsnd-") and fourth["id"].endswith(fourth["properties"]["wsn_id"])
    assert abs(fourth["timestamp"] / 1000 - time.time()) < DEADLINE
    assert [each["id"] for each in wait_for(chosen, 2)] == [second["id"], third["id"]]


def test_an_added_bridge_carries_both_ways_and_outlasts_a_crash(broker, client, topic, new_daemon, consumer):
    received, publisher = client.subscriber(broker, topic), client.publisher(broker, topic)
    daemon = new_daemon(settings=QUICK)
    keys = (f"address={topic}", "send=t:News", "receive=yes", "into=t:Other")
    login = ("--far-user", jms.USER, "--far-password-file", PASSWORD_FILE)
    daemon.wsnctl("bridge", "add", "office", broker.url, *keys, *login)
    daemon.subscribe(consumer, "t:Other")
    daemon.publish("t:News", 1)
    wait_for_number(received, 1)
    wait_for_bridge(daemon, state="up", protocol="amqp", configured=False)

    daemon.stop()
    client.send(publisher, event(2))
    daemon.start()
    assert consumer.wait_for_number(2) == [2]
    daemon.crash_and_restart()
    daemon.publish("t:News", 3)
    wait_for_number(received, 3)

    daemon.wsnctl("bridge", "remove", "office")
    wait_until(lambda: bridges(daemon) == [], "the bridge's end")
    assert Api(daemon).get("subscriptions", section="amqp")["total"] == 0


def test_a_jms_publisher_reaches_soap_and_bayeux_subscribers(
    broker, client, topic, bridged, new_consumer, join
):
    daemon = bridged(broker, topic, accept="t:Accepted", jms_selector="private IS NULL")
    consumer, chooser = new_consumer(), new_consumer()
    daemon.subscribe(consumer, "t:*//.")
    daemon.subscribe(chooser, "t:*//.", where="$region == 'east' and $size > 5")
    session = join(daemon, "/t/Other")
    publisher = client.publisher(broker, topic)
    client.send(publisher, event(0), properties={"private": True})
    client.send(
        publisher, event(1, "Zürich"), properties={"wsn_topic": "t/News/Sport"}, priority=9, ttl=3_600_000
    )
    client.send(publisher, event(2), properties={"wsn_topic": "t/Accepted", "region": "east", "size": 7})
    consumer.wait_for(2)
    client.send(publisher, '{"par": 72}', properties={"wsn_topic": "t/Secret"})
    client.send(publisher, {"price": 1.25, "open": True})
    client.send(publisher, [1, "two"])
    client.send(publisher, "plain words")
    client.send(publisher, b"\0\xff")
    client.send(publisher, None)
    consumer.wait_for(8)
    client.send(publisher, event(9), persistent=False)

    messages = consumer.wait_for(9)
    assert [each.topic for each in messages] == ["t:News/Sport", "t:Accepted", *["t:Other"] * 7]
    assert [each.payload.text for each in (messages[0], *messages[5:8])] == [
        "Zürich",
        "plain words",
        "AP8=",
        None,
    ]
    stamps = [stamp for request in consumer.requests for stamp in request.all("//fed:Info")]
    assert [stamp.get("priority") for stamp in stamps[:2]] == ["5", None]
    assert abs(milliseconds(stamps[0].get("stopTime")) / 1000 - time.time() - 3600) < 2 * DEADLINE
    assert [stamp.get("reliability") for stamp in stamps[-2:]] == [None, "BestEffort"]
    assert chooser.wait_for_number(2) == [2]
    session.wait_for_count(3)
    assert session.data[:3] == [{"par": 72}, {"price": 1.25, "open": True}, [1, "two"]]


def test_the_brokers_own_client_library_takes_part(broker, client, topic, bridged, consumer):
    received = client.subscriber(broker, topic, native=True, selector="wsn_topic = 't/News/Out'")
    daemon = bridged(broker, topic)
    daemon.subscribe(consumer, "t:News/In")
    daemon.publish("t:News/Out", event(1, "Zürich"), delivery=qos(Priority=3))
    publisher = client.publisher(broker, topic, native=True)
    client.send(publisher, event(2, "Genève"), properties={"wsn_topic": "t/News/In"})
    assert consumer.wait_for(1)[0].payload.text == "Genève"
    [message] = wait_for(received, 1)
    assert "Zürich" in message["text"] and message["priority"] == 7


def test_properties_and_bytes_survive_from_one_queue_to_another(broker, client, topic, bridged):
    inward, outward = (topic.replace("topic://", f"queue://{name}-") for name in ("in", "out"))
    daemon = bridged(broker, inward, send=None)
    keys = {
        "address": outward,
        "user": jms.USER,
        "password_file": PASSWORD_FILE,
        "receive": None,
        "into": None,
    }
    daemon.configure(
        config(broker.url, inward, send=None) + amqp.section(broker.url, "out", send="t:Other", **keys)
    )
    assert daemon.reload()
    received = client.subscriber(broker, outward)
    properties = {"text": "ü", "small": 7, "large": 2**40, "real": 0.1, "flag": True, "JMSXGroupID": "group"}
    publisher = client.publisher(broker, inward)
    client.send(publisher, b"\0\xff", properties=properties, type="Order", correlation="order-7", priority=2)

    [message] = wait_for(received, 1)
    assert base64.b64decode(message["bytes"]) == b"\0\xff"
    assert properties.items() <= message["properties"].items()
    assert [message["classes"][name] for name in ("small", "large", "real")] == ["Integer", "Long", "Double"]
    assert (message["type"], message["correlation"], message["priority"]) == ("Order", "order-7", 2)


def test_a_message_that_is_too_large_goes_to_both_dead_letter_queues(
    broker, client, topic, bridged, consumer
):
    daemon = bridged(broker, topic, {"limits.max_body_size": "64KiB"})
    daemon.subscribe(consumer, "t:Other")
    dead = client.subscriber(broker, "queue://ActiveMQ.DLQ")
    publisher = client.publisher(broker, topic)
    client.send(publisher, event(1, "x" * 1_000_000))
    client.send(publisher, event(2))
    assert consumer.wait_for_number(2) == [2]
    assert wait_for_number(dead, 1) == [1]
    [letter] = dead_letters(daemon, 1)
    assert "limits.max_body_size" in letter["cause"]


def test_two_brokers_on_one_topic_get_each_message_once(broker, client, topic, bridged, new_consumer):
    received = client.subscriber(broker, topic)
    east, west = daemons = bridged(broker, topic), bridged(broker, topic)
    consumers = new_consumer(), new_consumer()
    for daemon, consumer in zip(daemons, consumers, strict=True):
        daemon.subscribe(consumer, "t:News//.")
    publisher = client.publisher(broker, topic)

    def from_jms(_, number):
        client.send(publisher, event(number), properties={"wsn_topic": "t/News"})

    for number, publish in enumerate([east.publish, west.publish, from_jms, east.publish, west.publish], 1):
        publish("t:News", number)
        for consumer in consumers:
            assert consumer.wait_for_number(number) == list(range(1, number + 1))
    assert wait_for_number(received, 5) == [1, 2, 3, 4, 5]
    wait_for_bridge(east, sent=2, received=3)  # the JMS broker has held back its own


def test_a_wrong_password_or_port_shows_in_the_status(broker, topic, new_daemon, own, tmp_path):
    (tmp_path / "wrong").write_text("not-the-password\n")
    daemon = new_daemon(config=config(broker.url, topic, password_file=tmp_path / "wrong"), settings=QUICK)
    wait_for_bridge(daemon, "refused the login of demo", state="down")
    shown = daemon.wsnctl("bridge", "list").stdout
    assert "refused the login" in shown
    assert "not-the-password" not in shown + str(bridges(daemon)) + daemon.whole_log

    for url, keys, words in [
        (broker.url, {"user": None, "password_file": None}, "the broker refused the login; give"),
        (f"amqp://{own(Port()).address}", {}, "cannot connect"),
        (broker.url, {"jms_selector": "not a ) selector"}, f"refused receiving from {topic}"),
    ]:
        daemon.configure(config(url, topic, **keys))
        assert daemon.reload()
        daemon.wait_for_log(words)
    daemon.configure(config(broker.url, topic))
    assert daemon.reload()
    wait_for_bridge(daemon, state="up")


def test_an_address_that_the_broker_lacks_shows_in_the_status(artemis, new_daemon):
    daemon = new_daemon(
        config=config(artemis.url, "topic://fixed.missing", receive=None, into=None), settings=QUICK
    )
    error = wait_for_bridge(daemon, state="down")["last_error"]
    assert "refused sending to topic://fixed.missing" in error and "amqp:not-found" in error


def test_tls_checks_both_sides(artemis, client, topic, new_daemon):
    received = client.subscriber(artemis, topic)
    certificate = artemis.authority.issue("wsnd")
    daemon = new_daemon(config=config(artemis.secure_url, topic, certificate=certificate), settings=QUICK)
    daemon.publish("t:News", 1)
    wait_for_bridge(daemon, "certificate", state="down")
    daemon.configure(config(artemis.secure_url, topic, certificate=certificate, ca=artemis.authority.path))
    assert daemon.reload()
    assert wait_for_number(received, 1) == [1]


class Traffic:
    """Odd numbers are published here and even ones in JMS, while brokers die. Both sides listen to both."""

    def __init__(self, daemons, consumer, client, broker, topic):
        self.daemons, self.consumer, self.client = daemons, consumer, client
        self.outward, self.inward = [], []  # the numbers that were acknowledged
        daemons[0].subscribe(consumer, "t:News//.")
        self.in_jms = client.subscriber(broker, topic)
        self._publisher = client.publisher(broker, topic)
        self._stopping = threading.Event()

    def _publish_here(self):
        for number, daemon in zip(itertools.count(1, 2), itertools.cycle(self.daemons)):
            if self._stopping.wait(0.005):
                return
            with suppress(*CUT, Fault):
                daemon.publish("t:News/Out", number)
                self.outward.append(number)

    def _publish_in_jms(self):
        for number in itertools.count(0, 2):
            if self._stopping.wait(0.005):
                return
            self.client.send(self._publisher, event(number), properties={"wsn_topic": "t/News/In"})
            self.inward.append(number)

    @contextmanager
    def running(self):
        with ThreadPoolExecutor() as pool:
            publishers = pool.submit(self._publish_here), pool.submit(self._publish_in_jms)
            try:
                yield
            finally:
                self._stopping.set()
            for each in publishers:
                each.result()

    def wait_for_more(self, *lists):
        wanted = [len(each) + 20 for each in lists]
        wait_until(lambda: all(map(lambda each, least: len(each) >= least, lists, wanted)), "publishing")

    def wait_for_progress(self):
        self.wait_for_more(self.outward, self.inward)
        self._wait_for_the_last()

    def _wait_for_the_last(self):
        outward, inward = self.outward[-1], self.inward[-1]
        wait_for_number(self.in_jms, outward)
        self.consumer.wait_for_number(inward)

    def check(self):
        """Nothing acknowledged is lost, order holds, and nothing is published twice or comes back."""
        self._wait_for_the_last()
        self.consumer.wait_for_number(self.outward[-1])
        here = [
            (int(number), id.decode())
            for request in list(self.consumer.requests)
            for number, id in zip(NUMBER.findall(request.body), STABLE_ID.findall(request.body), strict=True)
        ]
        from_here = [each for each in list(self.in_jms) if "wsn_id" in each["properties"]]
        there = [(number_in(each["text"]), each["properties"]["wsn_id"]) for each in from_here]
        assert all(number % 2 for number, _ in there), "a JMS message went back to JMS"
        assert len(set(here + there)) == len(dict(here + there)), "a message has two ids"
        for copies, parity, acknowledged in (there, 1, self.outward), (here, 0, self.inward):
            first_copies = [number for number in dict(copies) if number % 2 == parity]
            assert not set(acknowledged) - set(first_copies), "messages were lost"
            known = set(acknowledged)
            assert [number for number in first_copies if number in known] == acknowledged


def test_nothing_is_lost_through_kills_of_either_side(broker, client, topic, bridged, consumer):
    daemon = bridged(broker, topic)
    traffic = Traffic([daemon], consumer, client, broker, topic)
    with traffic.running():
        for away in False, True, False:
            traffic.wait_for_progress()
            daemon.kill()
            if away:
                traffic.wait_for_more(traffic.inward)
            daemon.start()
        traffic.wait_for_progress()
        broker.kill()
        try:
            traffic.wait_for_more(traffic.outward)
            daemon.crash_and_restart()
            traffic.wait_for_more(traffic.outward)
        finally:
            broker.start()
        traffic.wait_for_progress()
    traffic.check()
    assert not Api(daemon).get("dead-letters")["dead_letters"]


def test_one_node_of_a_cluster_drives_the_bridge(database, broker, client, topic, new_daemon, consumer):
    cluster = Cluster(new_daemon, database, size=2, config=config(broker.url, topic), settings=QUICK)

    [subscription] = Api(cluster.nodes[0]).get("subscriptions")["subscriptions"]
    driver = cluster.owner(subscription["id"])
    [other] = cluster.others(driver)
    wait_until(lambda: driver.log.count("office is up") and wait_for_bridge(other, state="up"), "the bridge")
    traffic = Traffic(cluster.nodes, consumer, client, broker, topic)
    with traffic.running():
        traffic.wait_for_progress()
        for outcome in "sent", "received":
            counts = [metric(node, "wsnd_bridge_messages_total", outcome=outcome) for node in (driver, other)]
            assert counts[0] > 0 and counts[1] == 0
        driver.kill()
        traffic.wait_for_progress()
        driver.start()
        cluster.settle()
        traffic.wait_for_progress()
    traffic.check()


def test_the_sample_carries_a_quote_each_way(common_client, own, background):
    ports = [own(Port()).number for _ in range(2)]
    sample = background(
        SOURCE / "samples/jms/run", "classic", *ports, env={"WSND_BUILD": str(BUILD.resolve())}
    )
    wait_until(
        lambda: "is listening" in sample.output, lambda: f"the JMS client:\n{sample.log}", 2 * DEADLINE
    )
    [publish] = (line.split() for line in sample.output.splitlines() if " publish m:" in line)
    run(BUILD / publish[0], *publish[1:])
    wait_until(lambda: "The JMS client got m/Quotes/ACME" in sample.output, "the quote in JMS")
    wait_until(lambda: ">42<" in sample.output, "the JMS client's quote")
