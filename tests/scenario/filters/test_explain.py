"""wsnctl explain names what stops a message, and agrees with what publishing then does."""

import json

import pytest

from harness.api import Api, id_of
from harness.tools import wait_until

QUOTE = '<m:Other xmlns:m="urn:example:market" n="1"><m:price>79</m:price></m:Other>'


def explain(daemon, subscription, topic="m:Quotes/ACME", *flags):
    return json.loads(daemon.wsnctl("explain", subscription, topic, QUOTE, "--json", *flags).stdout)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"topic": "m:Quotes//.", "where": "$.price < 80"}, None),
        ({"topic": "m:Orders"}, "topic"),
        ({"filters": "<flt:EventType>m:Trade</flt:EventType>"}, "type"),
        ({"filters": "<flt:Producer>urn:test:ticker</flt:Producer>"}, "producer"),
        ({"precondition": "m:MarketOpen = 'true'"}, "precondition"),
        ({"selector": "m:price > 80"}, "selector"),
        ({"topic": "m:Orders", "where": "$.price > 80"}, "topic"),
    ],
)
def test_the_verdict_is_what_publishing_does(daemon, terms, cause):
    pull_point = daemon.create_pull_point()
    report = explain(daemon, daemon.subscribe(pull_point, **terms))
    assert (report["stopped_by"], report["delivered"]) == (cause, cause is None)
    assert Api(daemon).get("status")["metrics"]["wsnd_messages_published_total"] == 0

    daemon.publish("m:Quotes/ACME", QUOTE)
    assert len(daemon.pull(pull_point)) == (cause is None)


def test_a_pause_and_a_dead_consumer_are_named(daemon, consumer):
    subscription = daemon.subscribe(consumer, "m:Quotes//.")
    daemon.pause(subscription)
    lines = daemon.wsnctl("explain", id_of(subscription), "m:Quotes/ACME", stdin=QUOTE).stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("STOPS")] == ["pause"]
    assert lines[-1] == "Stopped by: pause"

    daemon.resume(subscription)
    consumer.fail(503)
    daemon.publish("m:Quotes/ACME", 1)
    wait_until(lambda: explain(daemon, subscription)["stopped_by"] == "consumer")
    assert "503" in explain(daemon, subscription)["checks"][-1]["detail"]


def test_a_producer_can_be_given_and_a_refused_message_is_named(daemon, consumer):
    subscription = daemon.subscribe(consumer, filters="<flt:Producer>urn:test:ticker</flt:Producer>")
    assert explain(daemon, subscription, "", "--producer", "urn:test:ticker")["delivered"]
    late = {"payload": QUOTE, "qos": {"StopTime": "2001-01-01T00:00:00Z"}}
    assert Api(daemon).post(f"subscriptions/{id_of(subscription)}/explain", **late)["stopped_by"] == "publish"
    daemon.wsnctl("explain", "0" * 32, "m:Orders", QUOTE, status=4)
