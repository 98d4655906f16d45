"""The 2004 drafts and IBM's 1.0 share the broker and its topics with WS-Notification 1.3."""

import pytest
from lxml import etree

from harness import envelopes
from harness.client import refused
from harness.drafts import ADDRESSING, CONCRETE, IBM, Draft
from harness.envelopes import CONTENT_TYPES, NS, OASIS, SOAP11, XPATH, expression, local_name, reference
from harness.tools import wait_until


def namespace_of(element):
    return etree.QName(element).namespace


@pytest.mark.parametrize("generation", ["2004", "ibm"])
def test_each_generation_hears_the_other_in_its_own_form(daemon, new_consumer, generation):
    draft, old, new = Draft(daemon, generation), new_consumer(validate=generation == "2004"), new_consumer()
    draft.subscribe(old.url, "t:A/B", expression("wsnt:Selector", "@n > 1", XPATH))
    daemon.subscribe(new, "t:A/B")
    draft.publish("t:A/B", 1, 2, producer="urn:test:old")
    daemon.publish("t:A/B", 3, producer="urn:test:new")

    assert (old.wait_for_number(3), new.wait_for_number(3)) == ([2, 3], [1, 2, 3])
    for consumer, names in [(old, draft.names), (new, NS)]:
        assert [message.producer for message in consumer.messages[-2:]] == ["urn:test:old", "urn:test:new"]
        for message in consumer.messages:
            assert namespace_of(message.holder) == names["wsnt"]
            assert namespace_of(message.holder.find("{*}ProducerReference/*")) == names["wsa"]
    topic = expression("wsnt:Topic", "t:A/B", CONCRETE)
    assert draft.call(f"<wsnt:GetCurrentMessage>{topic}</wsnt:GetCurrentMessage>").content[0].get("n") == "3"


@pytest.mark.parametrize("addressing", [*ADDRESSING.values(), NS["wsa"]])
def test_addressing_is_answered_in_kind_whatever_the_generation(daemon, addressing):
    body = reference("wsnt:ConsumerReference", daemon.create_pull_point())
    body += "<wsnt:TopicExpression>t:A</wsnt:TopicExpression>"
    reply = Draft(daemon, addressing=addressing).call(
        f"<wsnt:Subscribe>{body}</wsnt:Subscribe>", action="urn:any"
    )
    action = reply.xml.findtext(f"{{*}}Header/{{{addressing}}}Action")
    assert action == f"{OASIS}/wsn/2004/06/wsn-WS-BaseNotification/SubscribeResponse"
    assert [namespace_of(child[0]) for child in reply.content] == [addressing]


def test_a_subscription_is_managed_through_its_properties(daemon, consumer):
    draft = Draft(daemon)
    subscription = draft.subscribe(consumer.url, "t:A", "<wsnt:UseNotify>false</wsnt:UseNotify>")
    assert draft.get("wsnt:UseNotify", subscription)[0].text == "false"
    assert draft.get("wsnt:Selector", subscription) == []
    draft.publish("t:A", 1)
    assert consumer.wait_for(1)[0].holder is None

    draft.set(
        f"<rp:Update>{expression('wsnt:TopicExpression', 't:B', CONCRETE)}</rp:Update>"
        f"<rp:Insert>{expression('wsnt:Selector', '@n != 3', XPATH)}</rp:Insert>"
        "<rp:Update><wsnt:UseNotify>true</wsnt:UseNotify></rp:Update>",
        subscription,
    )
    draft.call("<wsnt:PauseSubscription/>", subscription)
    draft.publish("t:A", 2)
    draft.publish("t:B", 3, 4)
    draft.call("<wsnt:ResumeSubscription/>", subscription)
    assert consumer.wait_for_number(4) == [1, 4]
    assert consumer.messages[1].topic == "t:B"

    time = "<rl:RequestedTerminationTime>2099-01-01T00:00:00Z</rl:RequestedTerminationTime>"
    draft.call(f"<rl:SetTerminationTime>{time}</rl:SetTerminationTime>", subscription)
    assert draft.get("rl:TerminationTime", subscription)[0].text == "2099-01-01T00:00:00Z"
    draft.call("<rl:Destroy/>", subscription)
    assert not daemon.exists(subscription)


def test_faults_have_the_drafts_names(daemon, consumer):
    draft = Draft(daemon)
    gone = f"{daemon.endpoint}/subscriptions/{'0' * 32}"
    for prefix, body in [
        ("wsnt", "<wsnt:PauseSubscription/>"),
        ("rl", "<rl:Destroy/>"),
        ("rp", "<rp:GetResourceProperty>wsnt:UseNotify</rp:GetResourceProperty>"),
    ]:
        with refused("ResourceUnknownFault") as raised:
            draft.call(body, gone)
        assert namespace_of(raised.value.reply.one("//detail/*")) == draft.names[prefix]

    with refused("TopicPathDialectUnknownFault"):
        draft.subscribe(consumer.url, "t:A", expression("wsnt:TopicExpression", "t:A", "urn:test:dialect"))
    with refused("SubscribeCreationFailedFault"):
        draft.subscribe(consumer.url, "t:A", expression("wsnt:Selector", "((", XPATH))
    subscription = draft.subscribe(consumer.url, "t:A")
    with refused("InvalidSetResourcePropertiesRequestContentFault"):
        draft.set(f"<rp:Update>{expression('wsnt:Selector', '((', XPATH)}</rp:Update>", subscription)
    with refused("UnableToModifyResourcePropertyFault"):
        draft.set('<rp:Delete ResourceProperty="wsnt:CreationTime"/>', subscription)


def test_the_broker_lists_its_topics_and_registers_publishers(daemon):
    draft = Draft(daemon)
    body = f"<br:RegisterPublisher>{expression('br:Topic', 't:A/B', CONCRETE)}</br:RegisterPublisher>"
    (registration,) = draft.call(body).content
    assert local_name(registration) == "PublisherRegistrationReference"
    assert draft.get("br:Demand", registration[0].text)[0].text == "false"

    draft.publish("t:A/B", 1)
    assert "t:A/B" in [envelopes.with_test_prefixes(topic) for topic in draft.get("wsnt:Topic")]
    assert CONCRETE in [dialect.text for dialect in draft.get("wsnt:TopicExpressionDialects")]


def test_a_demand_based_publisher_is_spoken_to_in_its_own_generation(daemon, new_consumer, consumer):
    draft = Draft(daemon)

    def answer(request):
        name = local_name(request.content)
        content = reference("wsnt:SubscriptionReference", publisher.url) if name == "Subscribe" else ""
        reply = envelopes.envelope(
            f"<wsnt:{name}Response>{content}</wsnt:{name}Response>", namespaces=draft.names
        )
        return 200, {"Content-Type": CONTENT_TYPES[SOAP11]}, reply.encode()

    def wait_for(prefix, name):
        tag = f"{{{draft.names[prefix]}}}{name}"
        return wait_until(
            lambda: [each.content for each in publisher.requests if each.content.tag == tag], name
        )

    publisher = new_consumer(respond=answer)
    body = reference("br:PublisherReference", publisher.url) + expression("br:Topic", "t:A", CONCRETE)
    reply = draft.call(f"<br:RegisterPublisher>{body}<br:Demand>true</br:Demand></br:RegisterPublisher>")
    (subscribe,) = wait_for("wsnt", "Subscribe")
    wait_for("wsnt", "PauseSubscription")
    daemon.subscribe(consumer, "t:A")
    wait_for("wsnt", "ResumeSubscription")
    draft.call(envelopes.notify(envelopes.message("t:A", 1, CONCRETE)), subscribe.findtext("*/{*}Address"))
    assert consumer.wait_for_number(1) == [1]
    draft.call("<rl:Destroy/>", reply.content.findtext("*/{*}Address"))
    wait_for("rl", "Destroy")


def test_a_message_with_no_topic_does_not_reach_a_2004_subscriber(daemon, new_consumer):
    draft, never_had, deleted = Draft(daemon), new_consumer(), new_consumer()
    draft.call(f"<wsnt:Subscribe>{reference('wsnt:ConsumerReference', never_had.url)}</wsnt:Subscribe>")
    draft.set('<rp:Delete ResourceProperty="wsnt:TopicExpression"/>', draft.subscribe(deleted.url, "t:B"))
    for number, topic in enumerate([None, "t:A/B", "news"]):
        daemon.publish(topic, number)
    assert never_had.wait_for_number(2) == deleted.wait_for_number(2) == [1, 2]


@pytest.mark.parametrize(
    "topics", [f"{OASIS}/wsn/2004/06/wsn-WS-Topics-1.2-draft-01.xsd", f"{IBM}/WS-Topics"], ids=["2004", "ibm"]
)
def test_a_topic_space_with_aliases_that_form_a_cycle(new_daemon, new_consumer, tmp_path, topics):
    def alias(name, target):
        return f'<Topic name="{name}"><AliasRef>{target}</AliasRef></Topic>'

    (tmp_path / "space.xml").write_text(
        f'<TopicSpace xmlns="{topics}" xmlns:t="urn:test" name="Old" targetNamespace="urn:test">'
        '<Topic name="Real" final="true"><Topic name="A" messageTypes="t:Event"/><Topic name="B"/></Topic>'
        + alias("One", "t:Real/A")
        + alias("Ping", "t:Pong|t:One")
        + alias("Pong", "t:Ping|t:Real/B")
        + alias("Itself", "t:Itself")
        + "</TopicSpace>"
    )
    daemon, old, new = new_daemon(topics=tmp_path), new_consumer(), new_consumer()
    draft = Draft(daemon)
    draft.subscribe(old.url, "t:Ping")
    daemon.subscribe(new, "t:One | t:Itself")
    draft.publish("t:Real/B", 1)
    draft.publish("t:Real", 2)
    daemon.publish("t:One", 3)
    assert (old.wait_for_number(3), new.wait_for_number(3)) == ([1, 3], [3])
    assert [message.topic for message in old.messages] == ["t:Real/B", "t:Real/A"]
    assert daemon.current("t:One").get("n") == "3"
    for topic, payload, words in [
        ("t:Ping", 4, "alias"),
        ("t:Itself", 4, "alias"),
        ("t:Real/C", 4, "final"),
        ("t:One", "<t:Other/>", "Other"),
    ]:
        with refused("Sender", words):
            daemon.publish(topic, payload)


def test_ibm_spells_its_dialects_otherwise_and_the_ad_hoc_space_is_shared(daemon, new_consumer):
    draft, consumer = Draft(daemon, "ibm"), new_consumer(validate=False)
    topics = (
        f'<wsnt:TopicExpression dialect="{IBM}/WS-Topics/TopicExpression/FullTopicPath"'
        f' xmlns:a="{OASIS}/wsn/2004/06/TopicSpaces/adHoc">a:news/*</wsnt:TopicExpression>'
    )
    selector = f'<wsnt:Selector dialect="{XPATH}">@n > 1</wsnt:Selector>'
    draft.call(
        f"<wsnt:Subscribe>{reference('wsnt:ConsumerReference', consumer.url)}"
        f"{topics}{selector}</wsnt:Subscribe>"
    )
    daemon.publish("news", 2)
    daemon.publish("news/local", 1, 3)
    assert consumer.wait_for_number(3) == [3]


def test_a_document_that_is_put_back_keeps_the_filters_that_it_cannot_show(daemon, consumer):
    draft = Draft(daemon)
    producer = '<f:Producer xmlns:f="urn:wsnd:filter:1">urn:test:wanted</f:Producer>'
    subscription = draft.subscribe(consumer.url, "t:A", producer)
    draft.client.validate = False  # the drafts' schema has neither operation
    document = etree.tostring(draft.call("<rp:GetResourcePropertyDocument/>", subscription).content[0])
    put = f"<rp:PutResourcePropertyDocument>{document.decode()}</rp:PutResourcePropertyDocument>"
    draft.call(put, subscription)
    daemon.publish("t:A", 1, producer="urn:test:other")
    daemon.publish("t:A", 2, producer="urn:test:wanted")
    assert consumer.wait_for_number(2) == [2]


def test_strict_wants_the_topic_that_the_drafts_require(new_daemon, consumer):
    draft = Draft(new_daemon(settings={"server.strict": "yes"}))
    with refused("Sender", "no Topic"):
        draft.publish(None, 1)
    with refused("SubscribeCreationFailedFault", "no TopicExpression"):
        draft.call(f"<wsnt:Subscribe>{reference('wsnt:ConsumerReference', consumer.url)}</wsnt:Subscribe>")
    with refused("InvalidSetResourcePropertiesRequestContentFault", "no TopicExpression"):
        draft.set(
            '<rp:Delete ResourceProperty="wsnt:TopicExpression"/>', draft.subscribe(consumer.url, "t:A")
        )
