"""The bridge to JMS, against a scripted broker. interop/test_jms.py has the real ones."""

import json
import os
import threading

import pytest

from harness import amqp
from harness.amqp import ACCEPTED, APPLICATION_PROPERTIES, REJECTED, VALUE, Described, ScriptedBroker, event
from harness.bridges import QUICK, bridges, dead_letters, wait_for_bridge
from harness.envelopes import qos
from harness.tools import BUILD, run, wait_until

TAKES_ONE = qos(MaxEventsPerConsumer=1, DiscardPolicy="RejectNewEvents")


@pytest.fixture
def broker(own):
    return own(ScriptedBroker())


@pytest.fixture
def bridged(new_daemon):
    def start(broker, settings=None, **keys):
        daemon = new_daemon(
            config=amqp.section(broker.url, **keys),
            settings=QUICK | {"federation.longest_retry": "20ms"} | (settings or {}),
        )
        wait_for_bridge(daemon, state="up")
        return daemon

    return start


def numbers(messages):
    return [amqp.number_in(each[VALUE]) for each in messages]


def causes(daemon, count):
    return " ".join(each["cause"] for each in dead_letters(daemon, count))


@pytest.mark.threads
def test_a_message_that_cannot_be_taken_is_rejected_and_blocks_nothing(broker, bridged, consumer):
    daemon = bridged(broker, {"limits.max_body_size": "1MiB"}, into=None)
    daemon.subscribe(consumer, "t:News//.")
    endless = amqp.Encoded(b"\xf0\0\0\0\5\xff\xff\xff\xff\x40")
    bad = {
        "nested more than 32 deep": amqp.message(amqp.nested(60_000), wsn_topic="t/News"),
        "more than 16384 AMQP values": amqp.message(endless, wsn_topic="t/News"),
        "over limits.max_body_size": amqp.message("x" * 3_000_000, wsn_topic="t/News"),
        "cut short": amqp.message(event(0), wsn_topic="t/News")[:-3],
        "more than one body": amqp.message("one", "two", wsn_topic="t/News"),
        "property odd has": amqp.message(event(0), wsn_topic="t/News", odd=[1]),
        "deep": amqp.message("<a>" * 300 + "</a>" * 300, content_type="text/xml", wsn_topic="t/News"),
        "t/Secret is in neither send nor accept": amqp.message(event(0), wsn_topic="t/Secret"),
        "no property wsn_topic": amqp.message(event(0)),
    }
    sent = {words: broker.send(data) for words, data in bad.items()}
    good = broker.send(amqp.message(event(1, "x" * 100_000), wsn_topic="t/News"))

    assert broker.outcome(good).code == ACCEPTED
    assert consumer.wait_for_number(1) == [1]
    for words, number in sent.items():
        outcome = broker.outcome(number)
        assert outcome.code == REJECTED and words in outcome.value[0].value[1]
        assert words in causes(daemon, len(bad))
    wait_for_bridge(daemon, refused=len(bad), received=1)
    assert broker.connections == 1


@pytest.mark.parametrize(
    "data, words",
    [
        (amqp.frame(amqp.FLOW, [0, 1, 0, 1, *[None] * 6, amqp.nested(3000)]), "nested more than 32 deep"),
        (b"\x7f\0\0\0\2\0\0\0", "a frame of 2130706432 bytes"),
        (amqp.frame(amqp.ATTACH, ["unasked", 9, False]), "was not asked for"),
        (amqp.frame(amqp.TRANSFER, [1, 0, b"", 0]), "on the link that goes to it"),
        (amqp.frame(amqp.TRANSFER, [0, None, b"", 0, False, True]), "without a handle or a delivery id"),
    ],
    ids=["deep", "large", "link", "backwards", "nameless"],
)
def test_a_bad_frame_ends_only_the_connection(broker, bridged, data, words):
    daemon = bridged(broker)
    broker.write(data)
    daemon.wait_for_log(words)
    daemon.publish("t:News", 1)
    assert numbers(broker.wait_for(1)) == [1]


def test_a_broker_may_not_exceed_its_credit(broker, bridged):
    daemon = bridged(broker, {"qos.allow_reject": "yes"})
    daemon.subscribe(daemon.create_pull_point(), "t:Other", policy=TAKES_ONE)
    broker.wait_for_credit()
    broker.write(b"".join(broker.transfer(amqp.message("x")) for _ in range(1100)))
    daemon.wait_for_log("more messages than it had credit for")


def test_a_message_is_accepted_only_once_it_is_stored(broker, bridged):
    daemon = bridged(broker, {"qos.allow_reject": "yes"})
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, "t:Other", policy=TAKES_ONE)
    broker.outcome(broker.send(amqp.message(event(1))))
    second = broker.send(amqp.message(event(2)))
    daemon.wait_for_log("will try again")
    assert second not in broker.outcomes
    assert [each.number for each in daemon.pull(pull_point)] == [1]
    assert broker.outcome(second).code == ACCEPTED
    daemon.crash_and_restart()
    assert 2 in [each.number for each in daemon.pull(pull_point)]


@pytest.mark.portability
def test_bodies_in_each_form_arrive(broker, bridged, join):
    daemon = bridged(broker)
    session = join(daemon, "/t/Other")
    broker.wait_for_credit()
    broker.write(broker.transfer(b"\0\x53", more=True) + broker.transfer(b"", aborted=True))
    broker.send(amqp.message(Described(amqp.DATA, b'{"in two'), Described(amqp.DATA, b'": "parts"}')))
    broker.send(amqp.message(Described(amqp.SEQUENCE, [1, "a"]), Described(amqp.SEQUENCE, [None])))
    broker.send(amqp.message({"price": 0.1, 7: [b"\xff", True], 'a"b': float("inf")}))
    session.wait_for_count(3)
    assert session.data == [
        {"in two": "parts"},
        [1, "a", None],
        {"price": 0.1, "7": ["/w==", True], 'a"b': "INF"},
    ]


def test_a_string_is_utf_8_whatever_its_declaration_says(broker, bridged, consumer):
    daemon = bridged(broker)
    daemon.subscribe(consumer, "t:Other")
    for encoding in "ISO-8859-1", "UTF-16":
        broker.send(amqp.message(f'<?xml version="1.0" encoding="{encoding}"?>\r\n{event(1, "Zürich")}'))
    assert [each.payload.text for each in consumer.wait_for(2)] == ["Zürich", "Zürich"]


def test_repeats_and_echoes_are_dropped_and_answers_are_not(broker, bridged, consumer):
    daemon = bridged(broker)
    daemon.subscribe(consumer, "t:News//. | t:Other")
    daemon.publish("t:News", 1)
    [ours] = broker.wait_for(1)
    copied = ours[APPLICATION_PROPERTIES]
    broker.send(amqp.message(event(1), message_id=ours[amqp.PROPERTIES][0], **copied))
    broker.send(amqp.message(event(2), message_id="ID:answer", **copied))
    broker.send(amqp.message(event(2), message_id="ID:answer", **copied))
    broker.send(amqp.message(event(0), message_id="ID:loop", **copied | {"wsn_path": " ".join("?" * 17)}))
    broker.send(amqp.message(event(3), message_id="1"))
    broker.send(amqp.message(event(4), message_id="1"))
    assert consumer.wait_for_number(4) == [1, 2, 3, 4]
    daemon.publish("t:News", 5)
    assert numbers(broker.wait_for(2)) == [1, 5]


def test_headers_become_properties_that_jms_can_read(own, broker, bridged):
    far = own(ScriptedBroker())
    daemon = bridged(broker)
    daemon.configure(
        amqp.section(broker.url) + amqp.section(far.url, "far", send="t:Other", receive=None, into=None)
    )
    assert daemon.reload()
    given = {
        "a-b": "first",
        "a.b": "second",
        "1st": True,
        "größe": 0.5,
        "raw": b"\xff",
        "AMQ_SCHEDULED_REPEAT": 9,
    }
    broker.send(amqp.message(json.dumps([1]), wsn_topic="t/Secret", **given))
    [sent] = far.wait_for(1)
    properties = sent[APPLICATION_PROPERTIES]
    assert properties.pop("wsn_id") and properties.pop("wsn_path")
    assert properties == {"wsn_topic": "t/Other", "a_b": "first", "_1st": True, "größe": 0.5, "raw": "/w=="}
    assert sent[VALUE] == "[1]"


def test_a_message_that_cannot_be_sent_becomes_a_dead_letter(own, bridged):
    def judge(sections):
        match amqp.number_in(sections[VALUE]):
            case 2:
                return amqp.rejected("amqp:decode-error", "not to my taste")
            case 5:
                return amqp.rejected("failed", "the header is too big")
        return Described(ACCEPTED, [])

    broker = own(ScriptedBroker(max_message_size=10_000))
    broker.judge = judge
    daemon = bridged(broker)
    daemon.publish("t:News", 1, 2, event(3, "x" * 10_000), 4, 5)
    found = causes(daemon, 3)
    assert all(
        words in found for words in ["not to my taste", "takes at most 10000", "the header is too big"]
    )
    daemon.publish("t:News", 6)
    assert numbers(broker.wait_for(3)) == [1, 4, 6]


@pytest.mark.parametrize(
    "outcome",
    [amqp.rejected("amqp:resource-limit-exceeded"), Described(amqp.RELEASED, [])],
    ids=["full", "released"],
)
def test_a_broker_that_takes_nothing_for_a_while_loses_nothing(broker, bridged, outcome):
    broker.judge = lambda _: outcome if len(broker.attempts) <= 10 else Described(ACCEPTED, [])
    daemon = bridged(broker)
    daemon.publish("t:News", 1)
    assert numbers(broker.wait_for(1)) == [1]
    wait_for_bridge(daemon, sent=1, unsent=0)


def test_what_the_broker_has_not_settled_is_sent_again_after_a_crash(broker, bridged):
    broker.judge = lambda _: None
    daemon = bridged(broker)
    daemon.publish("t:News", 1, 2)
    wait_until(lambda: len(broker.attempts) == 2, "both messages")
    daemon.kill()
    broker.judge = lambda _: Described(ACCEPTED, [])
    daemon.start()
    assert broker.wait_for(2) == broker.attempts[:2]
    assert "not in the configuration" not in daemon.log


def test_a_rejection_without_a_reason_is_not_final_at_once(broker, bridged):
    broker.judge = lambda _: Described(REJECTED if len(broker.attempts) <= 2 else ACCEPTED, [])
    daemon = bridged(broker)
    daemon.publish("t:News", 1)
    wait_for_bridge(daemon, sent=1, unsent=0)


def test_an_idle_bridge_sends_the_heartbeats_that_the_broker_asks_for(own, bridged):
    broker = own(ScriptedBroker(idle_timeout=40))
    bridged(broker)
    wait_until(lambda: broker.heartbeats >= 3, "heartbeats")


def test_the_durable_subscription_ends_only_with_its_section(broker, bridged):
    daemon = bridged(broker)
    daemon.stop()
    daemon.start()
    wait_for_bridge(daemon, state="up")
    first, second = broker.fields_of(amqp.OPEN)
    assert first[0] == second[0] == bridges(daemon)[0]["client_id"]
    assert broker.fields_of(amqp.CLOSE) and not broker.fields_of(amqp.DETACH)
    daemon.configure("")
    assert daemon.reload()
    [detach] = wait_until(lambda: broker.fields_of(amqp.DETACH), "the detach")
    assert detach[1], "it must be closed"


def test_a_file_that_goes_during_a_reload_does_not_end_the_durable_subscription(broker, bridged, tmp_path):
    daemon = bridged(broker)
    password_file = tmp_path / "password"
    os.mkfifo(password_file)

    def give_once():
        with password_file.open("w") as pipe:
            password_file.unlink()
            pipe.write("secret")

    threading.Thread(target=give_once, daemon=True).start()
    daemon.configure(amqp.section(broker.url, user="anna", password_file=password_file))
    assert daemon.reload() and "password_file in [amqp office]" in daemon.log
    daemon.publish("t:News", 1)
    assert numbers(broker.wait_for(1)) == [1]
    assert broker.connections == 1 and not broker.fields_of(amqp.DETACH)


def test_a_selector_that_the_broker_ignores_keeps_the_bridge_down(own, new_daemon):
    broker = own(ScriptedBroker(applies_filters=False))
    daemon = new_daemon(config=amqp.section(broker.url, jms_selector="urgent"), settings=QUICK)
    wait_for_bridge(daemon, "does not apply jms_selector", state="down")


def test_a_port_that_speaks_something_else_shows_in_the_status(daemon, new_daemon):
    bridged = new_daemon(config=amqp.section(f"amqp://{daemon.port.address}"), settings=QUICK)
    wait_for_bridge(bridged, "does not speak AMQP 1.0", state="down")


@pytest.mark.parametrize(
    "keys, words",
    [
        ({"address": "news"}, "topic://NAME or queue://NAME"),
        ({"address": None}, "topic://NAME or queue://NAME"),
        ({"address": "queue://news"}, "its own messages off the queue"),
        ({"receive": None}, "no effect without receive = yes"),
        ({"send": None, "into": None}, "into or accept"),
        ({"send": None, "into": None, "receive": None}, "send, receive = yes, or both"),
        ({"accept": "x:News"}, "accept in [amqp office]"),
        ({"into": "t:News//."}, "into in [amqp office]"),
    ],
)
def test_a_bad_section_is_refused_with_its_place(tmp_path, keys, words):
    (tmp_path / "wsnd.ini").write_text(
        "[namespaces]\nt = urn:test\n" + amqp.section("amqp://127.0.0.1:1", **keys)
    )
    refusal = run(BUILD / "wsnd", "--config", tmp_path / "wsnd.ini", "--check-config", status=None)
    assert refusal.returncode and "wsnd.ini:" in refusal.stderr and words in refusal.stderr
