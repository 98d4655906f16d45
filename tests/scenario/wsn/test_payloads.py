"""The payload arrives as it was sent."""

import pytest

from harness.envelopes import envelope, message, notify

# No start tag but the root's may gain anything, so all that follows it must arrive byte for byte.
CONTENTS = [
    "  leading and trailing \n\t ",
    "<!-- a comment, <?and no instruction?> -->",
    "<![CDATA[<not> &markup;]]>&lt;&amp;&#13;&#x20AC;",
    "<a  b = 'single'   c=\"&quot;/&gt;&lt;X b=&quot;\" ></a ><empty/>",
    '<inner xmlns="urn:default"><deep xmlns=""/></inner>',
    "é 日本語 🙂",
    '<a id="x"/><b href="#x"/>',
    "<wsnt:Message>not ours</wsnt:Message>",
    "x" * 1_000_000,
]


@pytest.mark.parametrize("policy", ["", "<wsnt:UseRaw/>"], ids=["wrapped", "raw"])
def test_content_arrives_byte_for_byte(daemon, consumer, policy):
    daemon.subscribe(consumer, policy=policy)
    daemon.publish("t:A", *(f"<t:Event>{content}</t:Event>" for content in CONTENTS))
    consumer.wait_for(len(CONTENTS))
    received = b"".join(request.body for request in consumer.requests).decode()
    assert [content[:80] for content in CONTENTS if f">{content}</t:Event>" not in received] == []


def test_every_way_out_keeps_the_namespaces_that_were_in_scope(daemon, consumer):
    pull_point = daemon.create_pull_point()
    daemon.subscribe(consumer)
    daemon.subscribe(pull_point)
    payload = '<Event kind="used:InValueOnly" note="&quot;/&gt;&lt;X b=&quot;"/>'
    body = notify(message("t:A", payload)).replace("<wsnt:Message>", '<wsnt:Message xmlns="urn:default">')
    daemon.call(body, namespaces={"used": "urn:a&b", "wsa": "urn:rebound"})
    for arrived in consumer.wait_for(1)[0].payload, daemon.pull(pull_point)[0].payload, daemon.current("t:A"):
        assert arrived.tag == "{urn:default}Event"
        assert (arrived.nsmap["used"], arrived.nsmap["wsa"]) == ("urn:a&b", "urn:rebound")
        assert dict(arrived.attrib) == {"kind": "used:InValueOnly", "note": '"/><X b="'}


def test_a_payload_without_a_namespace_gains_none(daemon, consumer):
    daemon.subscribe(consumer)
    daemon.publish("t:A", "<bare/>")
    assert consumer.wait_for(1)[0].payload.tag == daemon.current("t:A").tag == "bare"


def test_any_encoding_arrives_as_utf8(daemon, consumer):
    daemon.subscribe(consumer)
    text = envelope(notify(message("t:A", '<t:Event a="é">ü</t:Event>')))
    requests = [
        (text.encode("utf-8-sig"), "text/xml"),
        (text.encode("utf-16"), "text/xml; charset=utf-16"),
        (text.encode("latin-1"), "text/xml; charset=iso-8859-1"),
        (f'<?xml version="1.0" encoding="ISO-8859-1"?>{text}'.encode("latin-1"), "text/xml"),
    ]
    for body, content_type in requests:
        daemon.post(body, headers={"Content-Type": content_type}).checked()
    assert [(each.payload.get("a"), each.payload.text) for each in consumer.wait_for(4)] == [("é", "ü")] * 4
    assert all("ü</t:Event>".encode() in request.body for request in consumer.requests)
