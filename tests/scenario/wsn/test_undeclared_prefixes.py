"""Prefixes that a request uses in text and does not declare, as PHP's ordinary calls do."""

from harness.api import Api, id_of
from harness.client import refused
from harness.envelopes import NS
from harness.tools import wait_until

KNOWN = f"[namespaces]\nshop = {NS['t']}\n"  # the envelopes declare t, and never shop


def test_the_brokers_prefix_applies_in_every_operation(new_daemon, consumer):
    daemon = new_daemon(config=KNOWN)
    daemon.subscribe(consumer, "shop:Orders//.", selector="self::shop:Event and @n > 1")
    daemon.publish("t:Orders", 1, 2)
    daemon.publish("shop:Orders/New", 3)
    assert consumer.wait_for_number(3) == [2, 3]
    assert [message.topic for message in consumer.messages] == ["t:Orders", "t:Orders/New"]
    assert daemon.current("shop:Orders").get("n") == "2"
    daemon.update_property("<t:Open>yes</t:Open>")
    assert daemon.get_property("shop:Open")[0].text == "yes"


def test_a_declaration_and_onvifs_prefix_win_over_the_brokers(new_daemon):
    daemon = new_daemon(config="[namespaces]\nt = urn:other\ntns1 = urn:other\n")
    daemon.publish("t:A", 1)
    daemon.publish("tns1:B", 2)
    keys = {topic["key"] for topic in Api(daemon).get("topics")["topics"]}
    assert {"{urn:test}A", "{http://www.onvif.org/ver10/topics}B"} <= keys


def test_a_strict_broker_still_wants_the_declaration(new_daemon, consumer):
    daemon = new_daemon(config=KNOWN, settings={"server.strict": "yes"})
    with refused("InvalidTopicExpressionFault", '"shop"', "not declared"):
        daemon.subscribe(consumer, "shop:Orders")


def test_an_unknown_prefix_is_marked_until_a_reload_brings_it(daemon, consumer):
    subscription = daemon.subscribe(consumer, "shop:Orders")
    path = f"subscriptions/{id_of(subscription)}"
    assert Api(daemon).get(path)["unknown_prefixes"] == ["shop"]
    assert 'unknown prefix "shop"' in daemon.wsnctl("list").stdout
    assert 'prefix "shop"' in daemon.wsnctl("explain", subscription, "{urn:test}Orders", "<a/>").stdout
    daemon.publish("t:Orders", 1)
    daemon.publish("shop:Orders", 2)

    daemon.config.write_text(daemon.config.read_text() + KNOWN)
    daemon.reload()
    wait_until(lambda: "unknown_prefixes" not in Api(daemon).get(path), "the prefix")
    daemon.publish("t:Orders", 3)
    daemon.publish("shop:Orders", 4)
    assert consumer.wait_for_number(4) == [2, 3, 4]


def test_a_stored_subscription_has_the_prefix_from_the_first_message_on(daemon, consumer):
    daemon.subscribe(consumer, "shop:Orders | t:Other")
    daemon.subscribe(consumer, "shop://New")
    daemon.stop()
    daemon.config.write_text(daemon.config.read_text() + KNOWN)
    daemon.start()
    daemon.publish("t:Orders", 1)
    daemon.publish("t:Orders/New", 2)
    consumer.wait_for(2)
    assert sorted(consumer.numbers) == [1, 2]
