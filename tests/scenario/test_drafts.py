"""The 2004 drafts and IBM's 1.0 share the broker and its topics with WS-Notification 1.3."""

import pytest
from lxml import etree

from harness import envelopes
from harness.client import refused
from harness.envelopes import NS, OASIS, XPATH, expression, local_name, reference

FAMILIES = {
    "wsnt": "BaseNotification",
    "br": "BrokeredNotification",
    "rp": "ResourceProperties",
    "rl": "ResourceLifetime",
}
ADDRESSING = {
    date: f"http://schemas.xmlsoap.org/ws/{date}/addressing" for date in ("2003/03", "2004/03", "2004/08")
}
IBM = "http://www.ibm.com/xmlns/stdwip/web-services"
CONCRETE = f"{OASIS}/wsn/2004/06/TopicExpression/Concrete"


def names_of(generation):
    if generation == "ibm":
        return {prefix: f"{IBM}/WS-{name}" for prefix, name in FAMILIES.items()}
    groups = {prefix: "wsrf" if name.startswith("Resource") else "wsn" for prefix, name in FAMILIES.items()}
    return {
        prefix: f"{OASIS}/{group}/2004/06/{group}-WS-{FAMILIES[prefix]}-1.2-draft-01.xsd"
        for prefix, group in groups.items()
    }


class Draft:
    """The usual prefixes, bound to a draft's namespaces."""

    def __init__(self, daemon, generation="2004", addressing=ADDRESSING["2003/03"]):
        self.names = names_of(generation) | {"wsa": addressing}
        self.client = daemon.client(validate=generation == "2004" and addressing == ADDRESSING["2003/03"])

    def call(self, body, to=None, **options):
        return self.client.call(body, to, namespaces=self.names, **options)

    def subscribe(self, address, topic, terms=""):
        consumer = reference("wsnt:ConsumerReference", address)
        body = consumer + expression("wsnt:TopicExpression", topic, CONCRETE) + terms
        return self.call(f"<wsnt:Subscribe>{body}</wsnt:Subscribe>").content.findtext("*/{*}Address")

    def publish(self, topic, *numbers, **options):
        self.call(envelopes.notify(*(envelopes.message(topic, n, CONCRETE, **options) for n in numbers)))

    def get(self, name, of=None):
        return list(self.call(f"<rp:GetResourceProperty>{name}</rp:GetResourceProperty>", of).content)

    def set(self, changes, of):
        self.call(f"<rp:SetResourceProperties>{changes}</rp:SetResourceProperties>", of)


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
