"""Links in both directions between wsnd and Apache CXF's broker, which knows only the Simple dialect."""

import pytest

from harness import envelopes
from harness.client import Client
from harness.cxf import CxfBroker
from harness.envelopes import SIMPLE
from harness.federation import link, links, new_broker, wait_for_links
from harness.tools import require, wait_until


@pytest.fixture(scope="module")
def cxf(tmp_path_factory):
    require("java")
    require("mvn")
    with CxfBroker(tmp_path_factory.mktemp("cxf")) as broker:
        client = Client(broker.url, validate=False)
        client.endpoint = broker.url
        yield client


def publish(cxf, topic, number):
    cxf.call(envelopes.notify(envelopes.message(topic, number, dialect=SIMPLE)))


@pytest.mark.parametrize("mode", ["push", "pull"])
def test_a_link_takes_several_topics_from_cxf(cxf, new_daemon, consumer, mode):
    section = link("cxf", cxf, f"t:In-{mode} | Plain-{mode}", mode=mode, selector="@n > 0")
    near = new_broker(new_daemon, section, settings={"federation.poll_interval": "50ms"})
    near.subscribe(consumer, f"t:In-{mode} | Plain-{mode}")
    wait_for_links(near)
    publish(cxf, f"t:In-{mode}", 0)
    publish(cxf, f"t:In-{mode}", 1)
    consumer.wait_for_number(1)
    near.stop()
    near.start()
    wait_for_links(near)
    publish(cxf, f"Plain-{mode}", 2)
    consumer.wait_for_number(2)
    publish(cxf, f"t:In-{mode}", 3)
    assert consumer.wait_for_number(3) == [1, 2, 3]
    assert [each.topic for each in consumer.messages] == [f"t:In-{mode}", f"Plain-{mode}", f"t:In-{mode}"]
    wait_until(lambda: links(near)["cxf"]["received"] == 2, "the count")
    assert (links(near)["cxf"]["refused"], links(near)["cxf"]["last_error"]) == (0, None)


def test_messages_go_both_ways_on_different_topics(cxf, new_daemon, new_consumer):
    ours, theirs = new_consumer(), new_consumer(validate=False)
    near = new_broker(new_daemon, link("cxf", cxf, "t:Up"))
    near.subscribe(ours, "t:Up")
    near.subscribe(cxf.endpoint, "t:Down", dialect=SIMPLE)
    cxf.subscribe(theirs, "t:Down", dialect=SIMPLE)
    wait_for_links(near)
    publish(cxf, "t:Up", 1)
    near.publish("t:Down", 2, 3)
    assert ours.wait_for_number(1) == [1]
    assert sorted(each.number for each in theirs.wait_for(2)) == [2, 3]


def test_an_on_demand_link_pauses_and_resumes_at_cxf(cxf, new_daemon, consumer):
    near = new_broker(new_daemon, link("cxf", cxf, "t:Costly", on_demand="yes"))
    for number in 1, 2:
        wait_for_links(near, "idle")
        subscription = near.subscribe(consumer, "t:Costly")
        wait_for_links(near)
        publish(cxf, "t:Costly", number)
        consumer.wait_for_number(number)
        near.unsubscribe(subscription)
    assert consumer.numbers == [1, 2]
    assert links(near)["cxf"]["last_error"] is None


def test_a_wildcard_that_cxf_refuses_is_reported_in_its_words(cxf, new_daemon):
    near = new_broker(new_daemon, link("cxf", cxf, "t:Orders//."))
    assert "not supported" in wait_for_links(near, "down")["last_error"]
