"""Publishing at /wsn/topics/PATH, without Notify."""

import sys

import pytest

from harness.client import refused
from harness.envelopes import CONTENT_TYPES, SOAP11, SOAP12, envelope, event, message, notify, qos
from harness.tools import SOURCE, require, run

RAW = "<wsnt:UseRaw/>"
PLAIN = '<t:Event xmlns:t="urn:test" n="{}"/>'.format


def test_one_line_of_curl_publishes(daemon, consumer):
    daemon.subscribe(consumer, "m:Quotes/ACME")
    run(require("curl"), "--fail", f"{daemon.endpoint}/topics/m/Quotes/ACME", "-d", '<a n="1">x&amp;y+z</a>')
    (received,) = consumer.wait_for(1)
    assert (received.topic, received.payload.text) == ("m:Quotes/ACME", "x&y+z")


def test_any_document_is_an_event(daemon, consumer):
    daemon.subscribe(consumer, "news")
    documents = [
        '\ufeff<?xml version="1.0"?>\r\n<!--first--><a n="1">é</a>\r\n'.encode(),
        '<a n="2">é</a>'.encode("utf-16"),
        '<Envelope xmlns="http://www.opengis.net/gml" n="3">é</Envelope>',
        f'<a n="4">é{"<b/>" * 50_000}</a>',
    ]
    assert [daemon.publish_bare("news/", each).status for each in documents] == [202] * 4
    assert consumer.wait_for_number(4) == [1, 2, 3, 4]
    assert {each.payload.text for each in consumer.messages} == {"é"}
    assert b"<!--first--><a" in consumer.requests[0].body


def test_a_prefix_comes_from_the_configuration_or_else_a_topic_document(new_daemon, consumer):
    daemon = new_daemon(config="[namespaces]\nx = urn:test\n")
    daemon.subscribe(consumer)
    for path in ("x/A%20B", "m/Orders", "y/A"):
        assert daemon.publish_bare(path, "<a/>").status == 202
    daemon.configure("[namespaces]\nm = urn:test\n")
    assert daemon.reload()
    daemon.publish_bare("m/Orders", "<a/>")
    assert [each.topic for each in consumer.wait_for(4)] == ["t:A_x0020_B", "m:Orders", "y/A", "t:Orders"]


@pytest.mark.parametrize("soap", [SOAP11, SOAP12], ids=["soap11", "soap12"])
def test_a_call_reaches_a_raw_subscriber_with_its_action(daemon, consumer, soap):
    daemon.client(soap=soap).subscribe(consumer, "calls", policy=RAW)
    daemon.publish_bare("calls", envelope(event(1)), {"SOAPAction": '"urn:one"'})
    daemon.publish_bare(
        "calls",
        envelope(event(2), soap=SOAP12),
        {"Content-Type": f'{CONTENT_TYPES[SOAP12]}; action="urn:two"'},
    )
    daemon.publish_bare("calls", envelope(event(3), action="urn:three"), {"SOAPAction": '""'})
    daemon.publish_bare("calls", envelope(event(4)), {"SOAPAction": '""'})
    consumer.wait_for_number(4)
    actions = [request.text("s:Header/wsa:Action") for request in consumer.requests]
    assert actions[:3] == ["urn:one", "urn:two", "urn:three"] and actions[3].endswith("/Notify")
    for request, action in zip(consumer.requests, actions, strict=True):
        assert f'"{action}"' in request.headers["SOAPAction" if soap == SOAP11 else "Content-Type"]


def test_the_delivery_header_applies(daemon, consumer):
    subscription = daemon.subscribe(consumer, "calls", policy=qos(OrderPolicy="PriorityOrder"))
    daemon.pause(subscription)
    once = envelope(event(1), f"<qos:Delivery>{qos(Idempotent='true')}</qos:Delivery>", action="urn:a")
    urgent = envelope(event(2), f'<qos:Delivery s:mustUnderstand="1">{qos(Priority=5)}</qos:Delivery>')
    assert [daemon.publish_bare("calls", each).status for each in (once, once, urgent, PLAIN(3))] == [202] * 4
    daemon.resume(subscription)
    assert consumer.wait_for_number(3) == [2, 1, 3]


def test_raw_subscriptions_between_two_brokers_do_not_loop(new_daemon, new_consumer):
    east, west, consumer, in_the_west = new_daemon(), new_daemon(), new_consumer(), new_consumer()
    west.subscribe(in_the_west, "news")
    east.subscribe(f"{west.endpoint}/topics/news", "news", policy=RAW)
    west.subscribe(f"{east.endpoint}/topics/news", "news", policy=RAW)
    east.subscribe(consumer, "news")
    east.publish_bare("news", PLAIN(1))
    in_the_west.wait_for_number(1)
    west.publish_bare("news", PLAIN(2))
    assert consumer.wait_for_number(2) == [1, 2]


def test_plain_xml_is_refused_in_plain_words(daemon, consumer):
    daemon.subscribe(consumer)
    cases = [
        ("", "<a/>", {}, 400, "must end in a topic"),
        ("a%zz", "<a/>", {}, 400, "escapes"),
        ("m/*", "<a/>", {}, 400, "one topic"),
        ("s/Nothing", "<a/>", {}, 400, "final"),
        ("s/Alarms", "<a/>", {}, 400, "Alarm"),
        ("sys/SubscriptionEnded", "<a/>", {}, 400, "system"),
        ("news", "a=1", {}, 400, "line 1"),
        ("news", "", {}, 400, "empty"),
        ("news", "<!DOCTYPE a><a/>", {}, 400, "DOCTYPE"),
        ("news", "<a/>", {"SOAPAction": "x" * 3000}, 400, "action"),
        ("news", "<a/>", {"Origin": "http://other.example"}, 403, "rigin"),
    ]
    for path, body, headers, status, words in cases:
        reply = daemon.publish_bare(path, body, headers)
        assert (reply.status, reply.headers.get_content_type()) == (status, "text/plain"), reply.body
        assert words in reply.body.decode()
    assert daemon.get("/wsn/topics/news").status == 405
    daemon.publish_bare("news", PLAIN(1))
    assert consumer.wait_for_number(1) == [1]


def test_a_quality_of_service_in_the_query_is_refused(daemon, consumer):
    daemon.subscribe(consumer)
    for query in ("priority=5", "a=1&Timeout=PT1S", "start_time=x", "stop-time", "qos%3AIdempotent=true"):
        reply = daemon.publish_bare(f"news?{query}", PLAIN(1))
        assert reply.status == 400 and b"Delivery" in reply.body, query
    for query in ("", "source=priority&&priority_lane=2&%zz=1&=", "x" * 500):
        assert daemon.publish_bare(f"news?{query}", PLAIN(2)).status == 202
    daemon.publish_bare("news", PLAIN(3))
    assert consumer.wait_for_number(3) == [2, 2, 2, 3]


def test_a_namespace_in_the_path_cannot_spoil_the_topic_set(daemon):
    for uri in ("http://www.w3.org/2000/xmlns/", "http://www.w3.org/XML/1998/namespace", "a b", "<%>"):
        daemon.publish_bare("".join(f"~{byte:02X}" for byte in f"{{{uri}}}a".encode()), PLAIN(1))
    daemon.publish_bare("news", PLAIN(2))
    assert "news" in daemon.wsnctl("topics").stdout


def test_a_stamp_cannot_bring_an_action_that_is_too_long_for_a_header(daemon):
    info = f'<f:Info xmlns:f="urn:wsnd:federation:1" id="a" action="urn:{"x" * 3000}"/>'
    with refused("Sender", "action"):
        daemon.publish_bare("news", envelope(event(1), info)).checked()


def test_an_envelope_is_refused_with_a_fault(daemon):
    cases = [
        ("s/Nothing", envelope(event(1)), "TopicNotSupportedFault", "final"),
        ("news", envelope(event(1) + event(2)), "Sender", "more than one"),
        ("news", envelope(f"text{event(1)}"), "Sender", "text"),
        ("news", envelope(notify(message("t:A", 1))), "Sender", "UseRaw"),
        ("news", envelope(event(1), '<t:Seal s:mustUnderstand="1"/>'), "MustUnderstand", "Seal"),
        (
            "news",
            envelope(event(1), soap="http://www.w3.org/2001/12/soap-envelope"),
            "VersionMismatch",
            "2001",
        ),
    ]
    for path, body, name, words in cases:
        with refused(name, words):
            daemon.publish_bare(path, body).checked()


def test_required_registration_is_not_bypassed(new_daemon):
    reply = new_daemon(settings={"publishers.require_registration": "yes"}).publish_bare("news", "<a/>")
    assert reply.status == 403 and b"RegisterPublisher" in reply.body


def test_the_typed_channel_sample(daemon):
    result = run(sys.executable, SOURCE / "samples/typed-channel/alarm.py", env={"WSND_URL": daemon.url})
    assert result.stdout.splitlines() == [
        "Called directly:",
        "  siren: fire in the kitchen",
        "Called through the broker:",
        "  siren: fire in the cellar",
        "  pager: fire in the cellar",
    ]
