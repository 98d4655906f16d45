"""No SOAP message of the broker's has a processing instruction. The other ways out keep them."""

import random

import pytest
from lxml import etree

from harness.bayeux import Session, WebSocket
from harness.envelopes import event, message, notify
from harness.eventing import WRAP, Eventing

LONG = "x" * 5000
STYLED = f'<?xml-stylesheet href="a.xsl"?><Event n="1">{LONG}<?a?><?b c?>{LONG}<!-- <?d?> --></Event><?e?>'
PLAIN = f"{LONG}{LONG}<!-- <?d?> --></Event>"
INSTRUCTIONS = "//processing-instruction()"


def test_every_soap_message_is_without_them(daemon, new_consumer):
    consumers = [new_consumer() for _ in range(4)]
    parameters = "<t:Inbox>7<?f?></t:Inbox>"
    subscription = daemon.subscribe(consumers[0], parameters=parameters)
    daemon.subscribe(consumers[1], policy="<wsnt:UseRaw/>")
    Eventing(daemon, "2004").subscribe(consumers[2].url, parameters=parameters)
    Eventing(daemon, "2011").subscribe(consumers[3].url, f'<wse:Format Name="{WRAP}"/>')
    point = daemon.create_pull_point()
    daemon.subscribe(point)
    assert daemon.publish_bare("news", STYLED).status == 202

    topic = (
        '<wsnt:Topic Dialect="http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple">news</wsnt:Topic>'
    )
    documents = [
        daemon.call("<wsnt:GetMessages/>", point),
        daemon.call(f"<wsnt:GetCurrentMessage>{topic}</wsnt:GetCurrentMessage>"),
        *(each.wait_for(1) and each.requests[0] for each in consumers),
    ]
    for document in documents:
        assert PLAIN.encode() in document.body and not document.all(INSTRUCTIONS)

    daemon.update_property("<t:Desk>a<?g?>b</t:Desk>")
    assert [(each.text, len(each)) for each in daemon.get_property("t:Desk")] == [("ab", 0)]
    for resource in None, subscription:
        assert not daemon.call("<rp:GetResourcePropertyDocument/>", resource).all(INSTRUCTIONS)


def test_a_producer_s_reference_loses_them_too(daemon, consumer):
    daemon.subscribe(consumer)
    parameters = "<wsa:ReferenceParameters><t:Feed>7<?a?></t:Feed></wsa:ReferenceParameters>"
    body = notify(message("t:A", 1, producer="urn:feed")).replace(
        "</wsa:Address>", f"</wsa:Address>{parameters}"
    )
    daemon.call(body)
    consumer.wait_for(1)
    assert consumer.requests[0].text("//t:Feed") == "7" and not consumer.requests[0].all(INSTRUCTIONS)


def test_selectors_and_bayeux_still_see_them(daemon, consumer, own):
    browser = own(Session(WebSocket(daemon)))
    browser.handshake()
    browser.subscribe("/news", format="xml")
    daemon.subscribe(consumer, selector="processing-instruction('b') = 'c'")
    daemon.publish_bare("news", STYLED)
    assert consumer.wait_for_number(1) == [1]
    browser.wait_for_count(1)
    assert browser.data == [{"xml": STYLED}]


@pytest.mark.parametrize("way", ["push", "pull"])
def test_the_text_around_them_keeps_its_meaning(daemon, consumer, way):
    pieces = [
        "]",
        "]]",
        "&gt;",
        "\r",
        "\n",
        "?",
        "<?a?>",
        "<?a <!-- ?>",
        "<?a?>>",
        "<!--<?a?>-->",
        "<b c='?>'/>",
    ]
    pieces += ["<![CDATA[<?a?>]]>", "<![CDATA[<!--]]>", "y" * 3000]
    seeded = random.Random(1)
    payloads = [event(n, "".join(seeded.choices(pieces, k=seeded.randrange(9)))) for n in range(500)]
    point = daemon.create_pull_point()
    daemon.subscribe(consumer if way == "push" else point)
    daemon.publish("t:A", *payloads)

    def meaning(element):
        comments = [each.text for each in element.iter(etree.Comment) if each.text]
        return element.xpath("string()"), comments, [each.get("c") for each in element.iter("b")]

    arrived = consumer.wait_for(500) if way == "push" else daemon.pull(point, 500)
    sent = etree.fromstring(f'<all xmlns:t="urn:test">{"".join(payloads)}</all>')
    assert [meaning(each.payload) for each in arrived] == [meaning(each) for each in sent]
    assert not any(each.payload.xpath(f".{INSTRUCTIONS}") for each in arrived)
