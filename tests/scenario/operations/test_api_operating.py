"""The routes with which an operator subscribes, publishes once, and looks into queues, letters and topics."""

import json

import pytest

from harness.api import Api, api_refused, id_of
from harness.bridges import section
from harness.console import make_dead_letters
from harness.envelopes import FULL, event, expression, qos, reference
from harness.metrics import metric
from harness.tools import Port, wait_until

SETTINGS = {"namespaces.t": "urn:test", "delivery.first_retry": "1ms", "delivery.longest_retry": "50ms"}


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(settings=SETTINGS, config=section("history", "old", topics="t:Kept", keep="1h"))


@pytest.fixture
def api(daemon):
    return Api(daemon)


def test_a_subscription_is_made_and_is_like_any_other(daemon, api, consumer, new_consumer):
    terms = {
        "topics": "t:Kept",
        "where": "$.n > 1",
        "policy": "MaxAttempts=3",
        "since": "1h",
        "lease": "never",
    }
    daemon.publish("t:Kept", 1, 2)
    made = api.post("subscriptions", consumer=consumer.url, **terms)
    assert (made["expires"], made["policy"]["MaxAttempts"], made["state"]) == (None, "3", "active")
    daemon.publish("t:Kept", 0, 3)
    assert consumer.wait_for_number(3) == [2, 3]
    daemon.unsubscribe(made["address"])

    hook, box = new_consumer(validate=False), daemon.create_pull_point()
    assert api.post("subscriptions", consumer=hook.url, format="json", lease="1h")["expires"]
    assert api.post("subscriptions", consumer=box, id="a" * 32)["pull_point"] == id_of(box)
    with api_refused(409):
        api.post("subscriptions", consumer=box, id="a" * 32)
    daemon.crash_and_restart()
    daemon.publish("t:A", 4)
    assert [message.number for message in daemon.pull(box)] == [4]
    assert json.loads(wait_until(lambda: hook.requests)[0].body)["subject"] == "t/A"


def test_a_wrong_subscription_is_refused(new_daemon, consumer):
    daemon = new_daemon(settings=SETTINGS | {"limits.max_subscriptions_per_user": 1})
    api = Api(daemon)
    for terms, words in [
        ({"consumer": ""}, "consumer"),
        ({"consumer": "nowhere"}, "consumer"),
        ({"consumer": daemon.endpoint}, "own"),
        ({"topics": "nope:A"}, "nope"),
        ({"where": "$.n >"}, "column"),
        ({"format": "csv"}, "csv"),
        ({"policy": "Colour=red"}, "Colour"),
        ({"lease": "soon"}, "lease"),
        ({"since": "1h"}, "history"),
        ({"id": "abc"}, "32"),
    ]:
        with api_refused(400, words):
            api.post("subscriptions", **{"consumer": consumer.url} | terms)
    api.post("subscriptions", consumer=consumer.url)
    with api_refused(429):
        api.post("subscriptions", consumer=consumer.url)


@pytest.mark.parametrize("reliability", ["Persistent", "BestEffort"])
def test_a_key_publishes_once(daemon, api, reliability):
    def publish(key):
        qualities = {"EventReliability": reliability}
        return api.post("messages", topic="t:A", payload="<a/>", qos=qualities, idempotency_key=key)["id"]

    first = publish("one")
    assert publish("one") == first != publish("two")
    assert metric(daemon, "wsnd_messages_published_total") == 2
    with api_refused(413):
        publish("x" * 2000)
    if reliability == "Persistent":
        daemon.crash_and_restart()
        assert publish("one") == first and metric(daemon, "wsnd_messages_published_total") == 0


def test_the_head_is_shown_and_only_it_is_skipped(daemon, api, consumer):
    path = f"subscriptions/{id_of(daemon.subscribe(consumer, 't:A'))}"
    assert api.get(f"{path}/head") is None
    api.post(f"{path}/pause")
    daemon.publish("t:A", 1, 2)
    daemon.stop()
    daemon.start()
    head = api.get(f"{path}/head")
    assert 'n="1"' in head["payload"] and api.get(f"{path}/head", max_payload=3)["truncated"]
    assert api.post(f"{path}/skip", message_id=head["id"])["message_id"] == head["id"]
    with api_refused(409, "another message"):
        api.post(f"{path}/skip", message_id=head["id"])
    api.post(f"{path}/resume")
    assert consumer.wait_for_number(2) == [2]


def test_dead_letters_are_searched_counted_and_sorted_by_time(daemon, api, new_consumer):
    def numbers(**query):
        found = api.get("dead-letters", **query)
        payloads = (letter["message"]["payload"] for letter in found["dead_letters"])
        return found["total"], [int(each.split(' n="')[1].split('"')[0]) for each in payloads]

    first = make_dead_letters(daemon, new_consumer(), 2, "t:First")
    silent = new_consumer()
    silent.fail(503)
    second = id_of(daemon.subscribe(silent, "t:Second"))
    api.post(f"subscriptions/{second}/pause")
    daemon.publish("t:Second", *range(300))
    for _ in range(300):
        api.post(f"subscriptions/{second}/skip")
    assert numbers(sort="newest", limit=2) == (302, [299, 298])
    assert numbers(sort="oldest", offset=1, limit=2) == (302, [-2, 0])
    assert numbers(search="t:first") == numbers(search=first[:8]) == (2, [-2, -1])
    assert numbers(search='n="29"') == (1, [29]) and numbers(search="operator", limit=0) == (300, [])
    assert numbers(sort="newest", subscription=first, offset=5) == (2, [])
    with api_refused(400, "after"):
        api.get("dead-letters", sort="newest", after=first)


def test_topics_are_folded_and_counted(daemon, api):
    for topic in "t:A/B/C", "t:A/B/D", "t:A/E", "t:AB":
        daemon.publish(topic, 1, 2)

    def rows(*folded):
        found = api.get("topics", search="t:A", folded="\n".join(folded))["topics"]
        return [(row["topic"], row["kind"], row.get("below"), row.get("published_below")) for row in found]

    assert rows("t:A/B", "t:A") == [("t:A", "path", 3, 6), ("t:AB", "added", None, None)]
    assert rows("t:A/B")[0] == ("t:A/B", "path", 2, 4) and len(rows("t:A/B")) == 3
    counts = [
        api.get("topics/count", topics=each) for each in ("t:A//.", "{urn:test}A/*|t:AB", "t:A/B", "x:A")
    ]
    assert [each["count"] for each in counts] == [3, 2, 0, 0]
    assert api.get("topics/count", topics="m:Orders") == {"count": 1, "kind": "declared", "notice": None}
    assert [bool(each["notice"]) for each in counts] == [False, False, False, True]


def test_a_tail_takes_any_topics_key(daemon, api):
    for key in "{urn:a}A/{urn:b}B", "<urn:opaque:topic>":
        tail = api.post("tails", topics=key)["id"]
        api.post("messages", topic=key, payload="<a/>")
        assert [each["topic"] for each in api.post(f"tails/{tail}/pull", wait=30)["messages"]] == [key]


def test_a_current_message_that_has_expired_is_not_shown(daemon, api):
    daemon.publish("t:A", event(1), delivery=qos(Timeout="PT0.001S"))
    wait_until(lambda: daemon.get("/api/v1/topics/current?topic=t:A").status == 404)
    with api_refused(404, "expired"):
        api.get("topics/current", topic="t:A")


def test_a_search_finds_addresses(daemon, api, consumer):
    box = daemon.create_pull_point()
    fed, other = daemon.subscribe(box, "t:A"), daemon.subscribe(consumer, "t:A")
    publisher = reference("br:PublisherReference", "http://ticker.example/feed")
    topic = expression("br:Topic", "t:A", FULL)
    daemon.call(f"<br:RegisterPublisher>{publisher}{topic}</br:RegisterPublisher>")
    for search, found in (other, other), (box.replace("127.0.0.1", "localhost"), fed):
        assert [each["address"] for each in api.get("subscriptions", search=search)["subscriptions"]] == [
            found
        ]
    assert api.get("pull-points", search=box)["total"] == 1
    assert [api.get("publishers", search=each)["total"] for each in ("ticker.example/feed", "other")] == [
        1,
        0,
    ]


def test_explain_knows_of_a_host_that_others_cannot_reach(daemon, api, own, consumer):
    host = f"http://{own(Port()).address}"
    idle, busy = (id_of(daemon.subscribe(f"{host}/{name}", f"t:{name}")) for name in "AB")
    elsewhere = id_of(daemon.subscribe(consumer, "t:A"))
    daemon.publish("t:B", 1)
    wait_until(lambda: api.get(f"subscriptions/{busy}")["state"] == "failing")
    reports = [
        api.post(f"subscriptions/{each}/explain", topic="t:A", payload="<a/>") for each in (idle, elsewhere)
    ]
    assert [each["stopped_by"] for each in reports] == ["consumer", None]


def test_the_histories_follow_a_reload(daemon, api):
    kept = {"name": "old", "topics": "t:Kept", "keep_seconds": 3600, "max_bytes": 0}
    assert api.get("histories") == {"histories": [kept]}
    daemon.configure("")
    assert daemon.reload() and api.get("histories") == {"histories": []}


def test_a_slip_in_a_payload_is_put_in_plain_words(api):
    for payload, words in [
        ("<a>AT&T</a>", "written as &amp;"),
        ("<a>&nbsp;</a>", "no entity &nbsp;"),
        ("<a>1 < 2</a>", "written as &lt;"),
        ("<a b=1/>", "in quotes"),
    ]:
        with api_refused(400, words):
            api.post("messages", topic="t:A", payload=payload)
