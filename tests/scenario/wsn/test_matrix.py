"""What is published in any generation and SOAP version reaches a subscriber of every other, in its own form.

With WSND_SCHEMAS every reply and delivery here is validated, but for IBM's, which has no schema.
"""

from itertools import product

from lxml import etree

from harness.drafts import ADDRESSING, Draft, names_of
from harness.envelopes import CONTENT_TYPES, EVENTING, FULL, NS, SOAP11, SOAP12, envelope, with_test_prefixes
from harness.eventing import WRAP, Eventing, event_filter

SOAPS = (SOAP11, SOAP12)
TOPIC = "m:Quotes/ACME"
PRODUCER = "http://127.0.0.1/producer"
PAYLOAD = '<t:Event xmlns:t="urn:test" n="{}"><!-- é --> <kind>t:Special</kind></t:Event>'.format
EVENT = "{urn:test}Event"


def publishers(daemon, soap):
    client = daemon.client(soap=soap)
    return [
        lambda payload: client.publish(TOPIC, payload, producer=PRODUCER),
        lambda payload: Draft(daemon, "2004", soap=soap).publish(TOPIC, payload, producer=PRODUCER),
        lambda payload: Draft(daemon, "ibm", soap=soap).publish(TOPIC, payload, producer=PRODUCER),
        lambda payload: client.post(envelope(payload, soap=soap), "/wsn/topics/m/Quotes/ACME").checked(),
    ]


def subscribers(daemon, soap):
    """Each gives a name, a way to subscribe, and the Body's element and addressing of its deliveries."""
    client, topic = daemon.client(soap=soap), event_filter(TOPIC, FULL)
    yield "1.3", lambda url: client.subscribe(url, TOPIC), f"{{{NS['wsnt']}}}Notify", NS["wsa"]
    yield "1.3 raw", lambda url: client.subscribe(url, TOPIC, policy="<wsnt:UseRaw/>"), EVENT, NS["wsa"]
    for generation, wrapped in product(("2004", "ibm"), ("true", "false")):
        draft, terms = Draft(daemon, generation, soap=soap), f"<wsnt:UseNotify>{wrapped}</wsnt:UseNotify>"
        tag = f"{{{names_of(generation)['wsnt']}}}Notify" if wrapped == "true" else EVENT
        yield generation, lambda url, d=draft, t=terms: d.subscribe(url, TOPIC, t), tag, ADDRESSING["2003/03"]
    old, new = Eventing(daemon, "2004", soap), Eventing(daemon, "2011", soap)
    wrap = f'<wse:Format Name="{WRAP}"/>'
    yield "eventing 2004", lambda url: old.subscribe(url, topic), EVENT, ADDRESSING["2004/08"]
    yield "eventing 2011", lambda url: new.subscribe(url, topic), EVENT, NS["wsa"]
    yield "wrapped", lambda url: new.subscribe(url, wrap + topic), f"{{{EVENTING['2011']}}}Notify", NS["wsa"]


def test_every_publisher_reaches_every_subscriber(daemon, new_consumer):
    audience = []
    for soap in SOAPS:
        for name, subscribe, tag, addressing in subscribers(daemon, soap):
            consumer = new_consumer(validate=name != "ibm")
            subscribe(consumer.url)
            audience.append((consumer, soap, tag, addressing))
    point = daemon.create_pull_point()
    daemon.subscribe(point, TOPIC)

    ways = [publish for soap in SOAPS for publish in publishers(daemon, soap)]
    ways.append(lambda payload: daemon.publish_bare("m/Quotes/ACME", payload))
    numbers = list(range(len(ways)))
    for number, publish in enumerate(ways):
        daemon.publish("m:Orders", 99)
        publish(PAYLOAD(number))

    assert (len(ways), len(audience)) == (9, 18)
    assert [message.number for message in daemon.pull(point)] == numbers
    for consumer, soap, tag, addressing in audience:
        assert consumer.wait_for_number(numbers[-1]) == numbers
        for request in consumer.requests:
            assert (request.soap, request.content.tag) == (soap, tag)
            assert request.headers["Content-Type"].startswith(CONTENT_TYPES[soap])
            assert etree.QName(request.xml.find("*/{*}Action")).namespace == addressing
        for message in consumer.messages:
            assert (message.payload[0].text, with_test_prefixes(message.payload[1])) == (" é ", "t:Special")
            if message.holder is not None:
                assert message.topic == TOPIC
                assert message.producer == (PRODUCER if message.number in (0, 1, 2, 4, 5, 6) else None)
