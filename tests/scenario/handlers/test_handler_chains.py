"""Who gets what when handlers stand in front of a topic or beside it, and when they change."""

import sqlite3
from contextlib import closing, suppress

import pytest

from harness import camera_replies
from harness.api import Api, ApiError, api_refused, id_of
from harness.bayeux import LongPolling, Session
from harness.camera import Camera
from harness.client import refused
from harness.envelopes import qos
from harness.federation import link, new_broker, wait_for_links
from harness.handlers import (
    NAMESPACES,
    command,
    configure,
    dead_letters,
    handler,
    signatures,
    signing,
    status,
    stylesheet,
    xslt_handler,
)
from harness.metrics import metric
from harness.onvif import INPUT, MOTION, Event
from harness.proxy import Proxy
from harness.replay import EARLIEST, kept, numbers_of
from harness.tools import wait_until

HISTORY = "[history all]\ntopics = t:Orders//.\nkeep = 1h\n"


def topic_document(folder, topics):
    folder.mkdir()
    (folder / "test.xml").write_text(
        '<TopicNamespace xmlns="http://docs.oasis-open.org/wsn/t-1" xmlns:t="urn:test" '
        f'targetNamespace="urn:test">{topics}</TopicNamespace>'
    )
    return folder


def alias(name, target):
    return f'<Topic name="{name}"><AliasRef>{target}</AliasRef></Topic>'


@pytest.mark.threads
def test_no_reader_gets_past_a_handler(broker, new_daemon, new_consumer):
    configure(broker, xslt_handler(broker, "a"), HISTORY)
    api = Api(broker)
    pushed, anything, linked, late = (new_consumer() for _ in range(4))
    downstream = new_broker(new_daemon, link("up", broker))
    wait_for_links(downstream)
    downstream.subscribe(linked, "t:Orders//.")
    broker.subscribe(pushed, "t:Orders//.")
    broker.subscribe(anything)
    pull_point = broker.create_pull_point()
    broker.subscribe(pull_point, "t:Orders//.")
    tail = api.post("tails", topics="t:Orders//.")["id"]
    browser = Session(LongPolling(broker))
    browser.handshake()
    browser.subscribe("/t/Orders/New")

    command(broker, "a", "pause")
    broker.publish("t:Orders/New", 1)
    broker.publish("t:Orders/New", 2, delivery=qos(EventReliability="BestEffort"))
    broker.publish("t:Other", 3)
    assert anything.wait_for_number(3) == [3]
    assert status(broker, "a")["delivery"]["backlog"] == 2
    assert not kept(broker)
    with refused("NoCurrentMessageOnTopicFault"):
        broker.current("t:Orders/New")

    command(broker, "a", "resume")
    both = [(1, "a"), (2, "a")]
    assert signatures(pushed.wait_for(2)) == signatures(linked.wait_for(2)) == both
    assert signatures(anything.wait_for(3)[1:]) == signatures(broker.pull(pull_point)) == both
    tailed = api.post(f"tails/{tail}/pull")["messages"]
    assert ['seen="a"' in each["payload"] for each in tailed + kept(broker)] == [True] * 3
    browser.wait_for_count(2)
    assert all("seen" in str(each) for each in browser.data)
    browser.close()
    assert broker.current("t:Orders/New").get("seen") == "a"
    broker.subscribe(late, "t:Orders//.", policy=EARLIEST)
    assert signatures(late.wait_for(1)) == [(1, "a")]
    assert metric(broker, "wsnd_messages_published_total") == 3


def test_an_alias_leads_to_the_handler_from_either_side(new_daemon, consumer, tmp_path):
    topics = '<Topic name="A"/><Topic name="B"/>' + alias("ForA", "t:A") + alias("ForB", "t:B")
    broker = new_daemon(start=False, topics=topic_document(tmp_path / "topics", topics))
    configure(broker, xslt_handler(broker, "a", topics="t:A"), xslt_handler(broker, "b", topics="t:ForB"))
    broker.subscribe(consumer, "t:ForA | t:B")
    broker.publish("t:ForA", 1)
    broker.publish("t:B", 2)
    assert sorted(signatures(consumer.wait_for(2))) == [(1, "a"), (2, "b")]


def test_a_cameras_kept_state_goes_through_the_handler_to_the_new_client_alone(broker, own):
    hide = stylesheet(
        """<xsl:template match="@*|node()"><xsl:copy><xsl:apply-templates select="@*|node()"/></xsl:copy>
        </xsl:template>
        <xsl:template match="*[local-name() = 'Data']/*/@Value">
        <xsl:attribute name="Value">hidden</xsl:attribute>
        </xsl:template>"""
    )
    names = "[namespaces]\ntns1 = http://www.onvif.org/ver10/topics\n"
    broker.configure(names + xslt_handler(broker, "hide", hide, topics="tns1:RuleEngine//. | tns1:Device//."))
    proxy = own(Proxy(broker, own(Camera())))
    broker.start()
    initialized = Event(MOTION, "Initialized", "hidden")
    mark = Event(INPUT, None, "hidden", "mark")
    first = proxy.client.create_pull_point()
    first.until(initialized)
    proxy.camera.emit(camera_replies.event(INPUT, "mark", None, True))
    first.until(mark)
    second = proxy.client.create_pull_point()
    assert {each.value for each in second.until(initialized)} == {"hidden"}
    proxy.camera.emit(camera_replies.event(INPUT, "mark", None, True))
    assert first.until(mark) == [mark]


@pytest.mark.threads
def test_handlers_run_in_the_order_of_the_file(broker, service, new_consumer):
    configure(
        broker,
        xslt_handler(broker, "early", publish_to="t:Early"),
        xslt_handler(broker, "z"),
        handler("http", url=service.url),
        xslt_handler(broker, "late", publish_to="t:Late"),
        xslt_handler(broker, "a"),
        xslt_handler(broker, "guard", topics="t:Late"),
    )
    consumers = {topic: new_consumer() for topic in ("t:Orders", "t:Early", "t:Late")}
    for topic, each in consumers.items():
        broker.subscribe(each, topic)
    broker.publish("t:Orders", *range(30))
    for topic, seen in ("t:Orders", "z http a"), ("t:Early", "early"), ("t:Late", "z http late guard"):
        assert signatures(consumers[topic].wait_for(30)) == [(number, seen) for number in range(30)]


def test_a_result_keeps_its_qualities_and_on_its_own_topic_its_id(broker, consumer):
    history = "[history all]\ntopics = t:Orders | t:Audit\nkeep = 1h\n"
    configure(broker, xslt_handler(broker, "audit", publish_to="t:Audit"), xslt_handler(broker, "a"), history)
    command(broker, "a", "pause")
    delivery = qos(Priority=7, StopTime="2090-01-01T00:00:00Z")
    broker.publish("t:Orders", 1, delivery=delivery, producer="urn:test:shop")
    original = command(broker, "a", "skip")["message_id"]
    dead_letters(broker, 1)
    Api(broker).post("dead-letters/retry", all=True)
    command(broker, "a", "resume")
    (result,), (audit,) = (wait_until(lambda t=topic: kept(broker, t)) for topic in ("t:Orders", "t:Audit"))
    assert result["id"] == original != audit["id"] and 'seen="a"' in result["payload"]
    for each in result, audit:
        assert (each["priority"], each["expires"][:10], each["producer"]) == (
            7,
            "2090-01-01",
            "urn:test:shop",
        )


def test_a_full_queue_downstream_holds_the_handler_and_not_the_publisher(broker, consumer):
    configure(broker, xslt_handler(broker, "a"))
    policy = qos(DiscardPolicy="RejectNewEvents", MaxEventsPerConsumer=3)
    subscription = broker.subscribe(consumer, "t:Orders", policy=policy)
    broker.pause(subscription)
    broker.publish("t:Orders", *range(10))
    wait_until(lambda: "RejectNewEvents" in (status(broker, "a")["delivery"]["last_error"] or ""))
    verdict = Api(broker).post(
        f"subscriptions/{id_of(subscription)}/explain", topic="t:Orders", payload="<a/>"
    )
    assert verdict["stopped_by"] == "handler" and "[handler a]" in str(verdict["checks"])
    broker.resume(subscription)
    assert consumer.wait_for_number(9) == list(range(10))


def test_a_result_that_its_topic_refuses_is_a_dead_letter_among_good_ones(new_daemon, consumer, tmp_path):
    topics = topic_document(tmp_path / "topics", '<Topic name="Orders" messageTypes="t:Event"/>')
    broker = new_daemon(start=False, topics=topics)
    spoil = '<xsl:template match="/*[@n = 3 or @n = 4]"><t:Other/></xsl:template>'
    configure(broker, xslt_handler(broker, "a", signing("a", spoil)))
    broker.subscribe(consumer, "t:Orders")
    broker.publish("t:Orders", *range(8))
    assert consumer.wait_for_number(7) == [0, 1, 2, 5, 6, 7]
    assert all("its result was refused" in each["cause"] for each in dead_letters(broker, 2))


@pytest.fixture(params=["reload", "restart"])
def change(request, broker):
    def apply(*sections):
        if request.param == "restart":
            broker.kill()
        configure(broker, *sections)

    return apply


def test_waiting_messages_meet_each_handler_once_when_the_chain_changes(broker, consumer, change):
    a, b, c = (xslt_handler(broker, name) for name in "abc")
    configure(broker, a, b)
    broker.subscribe(consumer, "t:Orders")
    command(broker, "b", "pause")
    broker.publish("t:Orders", 1)
    wait_until(lambda: status(broker, "b")["delivery"]["backlog"])
    command(broker, "a", "pause")
    broker.publish("t:Orders", 2)
    change(c, b, xslt_handler(broker, "a", signing("new")))
    command(broker, "b", "resume")
    command(broker, "a", "resume")
    broker.publish("t:Orders", 3)
    assert sorted(signatures(consumer.wait_for(3))) == [(1, "a b c"), (2, "new c b"), (3, "c b new")]


def test_a_removed_handler_keeps_what_waits_until_its_section_is_back(broker, service, consumer, change):
    configure(broker, handler("a", url=service.url), xslt_handler(broker, "idle", topics="t:Other"))
    broker.subscribe(consumer, "t:Orders")
    service.go_down()
    broker.publish("t:Orders", 1)
    change()
    broker.wait_for_log("[handler a] is no longer configured, and 1 message(s) wait")
    wait_until(lambda: not status(broker, "idle"), "the empty one to end")
    broker.publish("t:Orders", 2)
    assert consumer.wait_for_number(2) == [2]
    assert "section has been removed" in status(broker, "a")["delivery"]["last_error"]
    change(xslt_handler(broker, "a"))
    wait_until(lambda: (1, "a") in signatures(consumer.messages))
    assert set(signatures(consumer.messages)) == {(2, None), (1, "a")}


def test_only_a_removed_handler_can_be_ended_by_hand(broker):
    configure(broker, xslt_handler(broker, "a"), HISTORY)
    command(broker, "a", "pause")
    broker.publish("t:Orders", 1)
    address = f"subscriptions/{status(broker, 'a')['id']}"
    with api_refused(409, "[handler a]"):
        Api(broker).delete(address)
    with api_refused(400, "cannot be rewound"):
        command(broker, "a", "rewind", since="1h")
    configure(broker, HISTORY)
    Api(broker).delete(address)
    wait_until(lambda: metric(broker, "wsnd_messages_dropped_total", reason="subscription_ended") == 1)
    assert not status(broker, "a") and not kept(broker)


def test_messages_that_wait_while_publish_to_comes_or_goes(broker, consumer):
    front, beside = xslt_handler(broker, "a"), xslt_handler(broker, "a", publish_to="t:Audit")
    configure(broker, front)
    broker.subscribe(consumer, "t:Orders | t:Audit")
    command(broker, "a", "pause")
    broker.publish("t:Orders", 1)
    configure(broker, beside)
    command(broker, "a", "resume")
    assert [(each.topic, each.payload.get("seen")) for each in consumer.wait_for(2)] == [
        ("t:Orders", None),
        ("t:Audit", "a"),
    ]
    command(broker, "a", "pause")
    broker.publish("t:Orders", 2)
    configure(broker, front)
    command(broker, "a", "resume")
    broker.publish("t:Orders", 3)
    assert consumer.wait_for_number(3) == [1, 1, 2, 3]
    assert "have had the original" in dead_letters(broker, 1)[0]["cause"]


def test_a_skipped_message_has_no_result(broker):
    configure(broker, xslt_handler(broker, "a", policy="MaximumBatchSize=1"), HISTORY)
    command(broker, "a", "pause")
    broker.publish("t:Orders", *range(100))
    api, path = Api(broker), f"subscriptions/{status(broker, 'a')['id']}"
    api.post(f"{path}/resume")
    skipped = set()
    with suppress(ApiError):  # once the queue is empty
        while len(skipped) < 20:
            skipped.add(api.post(f"{path}/skip")["message_id"])
    broker.publish("t:Orders", 100)
    wait_until(lambda: 100 in numbers_of(kept(broker, "t:Orders", limit=1000)), "the last result")
    published = {each["id"] for each in kept(broker, "t:Orders", limit=1000)}
    assert not skipped & published
    assert len(skipped | published) == 101


def test_receipts_do_not_pile_up(broker, service, consumer):
    configure(broker, handler("a", url=service.url))
    broker.subscribe(consumer, "t:Orders")
    broker.publish("t:Orders", *range(150))
    consumer.wait_for(150)
    broker.stop()
    with closing(sqlite3.connect(broker.data / "wsnd.db")) as store:
        ((receipts,),) = store.execute("SELECT value FROM catalog WHERE kind = 'handler_receipts'")
    assert 0 < len(receipts.split()) < 75


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        (
            [("a", "t:A", "t:B/C"), ("b", "t:B//.", "t:C"), ("c", "t:C | t:D", "t:A")],
            "wsnd.ini:14: publish_to in [handler c]: its results would go round in a cycle: a -> b -> c -> a",
        ),
        ([("a", "t:A//.", "t:A/Done")], "wsnd.ini:6: publish_to in [handler a]: its results would go round"),
        ([("a", "t:A", "t:B/*")], "wsnd.ini:6: publish_to in [handler a]: it must name one topic"),
    ],
)
def test_a_cycle_is_refused_at_the_start(broker, sections, words):
    written = (
        handler(name, topics, url="http://127.0.0.1:9/", publish_to=to) for name, topics, to in sections
    )
    broker.configure(NAMESPACES + "".join(written))
    assert broker.spawn().wait() == 1
    assert words in broker.log
