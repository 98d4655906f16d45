"""The dialects, topic documents and the topic set."""

import pytest

from harness.client import refused
from harness.envelopes import CONCRETE, FULL, NS, SIMPLE, XPATH, message, notify

DOCUMENT = f"""<TopicNamespace xmlns="{NS["wstop"]}" xmlns:t="urn:test"
    targetNamespace="urn:test" final="true">
  <Topic name="Open"/>
  <Topic name="Closed" final="true"><Topic name="Leaf"/></Topic>
  <Topic name="Typed" messageTypes="t:Event">
    <MessagePattern Dialect="{XPATH}">@n &gt; 0</MessagePattern>
  </Topic>
</TopicNamespace>"""
EXTENSION = f"""<TopicNamespace xmlns="{NS["wstop"]}" xmlns:t="urn:test" targetNamespace="{NS["m"]}">
  <Topic name="Graft" parent="t:Open"/>
</TopicNamespace>"""


@pytest.fixture
def topics(tmp_path):
    folder = tmp_path / "topics"
    folder.mkdir()
    (folder / "test.xml").write_text(DOCUMENT)
    (folder / "extension.xml").write_text(EXTENSION)
    return folder


def test_each_dialect_selects_among_topics_that_are_made_later(new_daemon):
    daemon = new_daemon(topics=None)
    published = "t:a t:a/b t:a/b/c t:a/c t:a/m:x t:d t:d/c m:r news".split()
    expected = {
        (SIMPLE, "t:a"): "t:a",
        (SIMPLE, "news"): "news",
        (CONCRETE, "t:a/b"): "t:a/b",
        (CONCRETE, "t:a/m:x"): "t:a/m:x",
        (CONCRETE, "t:a/x"): "",
        (FULL, "t:*"): "t:a t:d",
        (FULL, "t:a/*"): "t:a/b t:a/c t:a/m:x",
        (FULL, "t:a/b//."): "t:a/b t:a/b/c",
        (FULL, "t://c"): "t:a/b/c t:a/c t:d/c",
        (FULL, "t:a/b|t:a/*/.|m:r"): "t:a/b t:a/c t:a/m:x m:r",
        (FULL, "//*"): " ".join(published),
        (XPATH, "t:a/*[not(self::b)]"): "t:a/c t:a/m:x",
    }
    pull_points = {key: daemon.create_pull_point() for key in expected}
    for (dialect, text), pull_point in pull_points.items():
        daemon.subscribe(pull_point, text, dialect=dialect)
    daemon.call(notify(*(message(topic, 1) for topic in published), message(None, 2)))
    got = {key: " ".join(each.topic for each in daemon.pull(pull_points[key])) for key in expected}
    assert got == expected


def test_namespaces_decide_and_prefixes_do_not(daemon, consumer):
    daemon.subscribe(consumer, "t:A")
    daemon.call(notify(message("t:A", 1)), namespaces={"t": "urn:other"})
    daemon.call(notify(message("other:A", 2)), namespaces={"other": "urn:test"})
    assert consumer.wait_for_number(2) == [2]


def test_a_strict_broker_refuses_an_undeclared_prefix(new_daemon, consumer):
    daemon = new_daemon(settings={"server.strict": "yes"})
    with refused("InvalidTopicExpressionFault", "nowhere", "not declared"):
        daemon.subscribe(consumer, "nowhere:A")


def test_a_publication_names_one_topic(daemon):
    with refused("Sender"):
        daemon.publish("t:A/*", 1, dialect=FULL)


def test_topic_documents_bound_what_may_be_published(new_daemon, topics, consumer):
    daemon = new_daemon(topics=topics)
    daemon.subscribe(consumer)
    for topic in "t:Undeclared", "t:Closed/Undeclared":
        with refused("TopicNotSupportedFault", "Undeclared"):
            daemon.subscribe(consumer, topic)
        with refused("TopicNotSupportedFault"):
            daemon.current(topic)
        with refused("Sender", "Undeclared"):
            daemon.publish(topic, 0)
    with refused("Sender", "Other"):
        daemon.publish("t:Typed", '<t:Other n="9"/>')
    with refused("Sender", "MessagePattern"):
        daemon.publish("t:Typed", 0)
    for number, topic in enumerate(["t:Typed", "t:Open/New", "t:Closed/Leaf", "t:Open/m:Graft"], 1):
        daemon.publish(topic, number)
    assert consumer.wait_for_number(4) == [1, 2, 3, 4]


def test_the_topic_set_shows_declared_and_published_topics(new_daemon, topics):
    daemon = new_daemon(topics=topics)
    daemon.publish("t:Open/New", 1)
    daemon.publish("news", 2)
    (topic_set,) = daemon.get_property("wstop:TopicSet")
    for path in "t:Closed/Leaf", "t:Open/New", "t:Open/m:Graft", "news":
        assert topic_set.xpath(f"{path}/@wstop:topic", namespaces=NS) == ["true"], path
    assert daemon.get_property("wsnt:FixedTopicSet")[0].text == "false"


def test_a_fixed_topic_set_does_not_grow(new_daemon, topics, consumer):
    daemon = new_daemon(topics=topics, settings={"topics.fixed": "yes"})
    assert daemon.get_property("wsnt:FixedTopicSet")[0].text == "true"
    for topic in "t:Open/New", "news":
        with refused("TopicNotSupportedFault"):
            daemon.subscribe(consumer, topic)
        with refused("Sender"):
            daemon.publish(topic, 1)
    daemon.subscribe(consumer, "t:Closed/*")
    daemon.publish("t:Closed/Leaf", 2)
    assert consumer.wait_for_number(2) == [2]


def test_a_reload_takes_all_documents_or_none(new_daemon, topics, consumer):
    daemon = new_daemon(topics=topics)
    daemon.subscribe(consumer, "t:*")
    (topics / "test.xml").write_text(DOCUMENT.replace('name="Open"/>', 'name="Open"/><Topic name="Late"/>'))
    (topics / "z.xml").write_text("<TopicNamespace")
    assert not daemon.reload()
    assert "z.xml:1" in daemon.log
    with refused("Sender"):
        daemon.publish("t:Late", 1)
    (topics / "z.xml").unlink()
    assert daemon.reload()
    daemon.publish("t:Late", 2)
    assert consumer.wait_for_number(2) == [2]


@pytest.mark.smoke
def test_the_topics_that_come_with_wsnd_are_loaded(daemon):
    (topic_set,) = daemon.get_property("wstop:TopicSet")
    assert topic_set.xpath("m:Quotes", namespaces=NS)
