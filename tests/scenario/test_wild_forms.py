"""Requests in the forms that real clients send. Those in requests/ have invented data."""

import gzip
from pathlib import Path

import pytest

from harness import envelopes
from harness.client import refused
from harness.envelopes import CONCRETE, NS, SOAP11, SOAP12, XPATH, expression, local_name, reference
from harness.tools import wait_until

REQUESTS = Path(__file__).parent / "requests"
STRICT = {"server.strict": "yes"}
TEXT_XML = "text/xml; charset=UTF-8"
CONTENT_TYPES = {
    "s02": 'application/soap+xml;charset=utf-8;action="http://docs.oasis-open.org/wsn/b-2/Subscribe"',
    "n07": "application/xml; charset=UTF-8",
    "n12": "application/soap+xml;charset/utf-8",
    "n14": 'multipart/related; type="application/xop+xml"; boundary="part-7"; start="<root@127.0.0.1>"',
} | dict.fromkeys(["s10", "s11", "s16", "n09", "n10", "n11"], TEXT_XML)

PUBLISHED = ["n01", "n03", "n05", "n07", "n09", "n10", "n11", "n12", "n14"]
EVERYTHING = [
    *["Message"] * 4,
    *["SubmitObjectsRequest"] * 2,
    *["Notice", "stock", "stock", "Track", "Referral"],
]
RECEIVED = dict.fromkeys(["s01", "s02", "s06", "s19"], EVERYTHING) | {
    "s03": ["Message"],
    "s05": ["Message", "Message"],
    "s08": ["SubmitObjectsRequest"],
    "s10": ["Notice"],
    "s11": ["stock"],
    "s12": ["Track"],
    "s16": ["Track"],
    "s17": ["Referral"],
}


def send(client, name, consumer="http://127.0.0.1:1/never"):
    (path,) = REQUESTS.glob(f"{name}-*")
    body = path.read_bytes().replace(b"@CONSUMER@", consumer.encode())
    content_type = CONTENT_TYPES.get(name, "application/soap+xml; charset=utf-8")
    return client.post(body, headers={"Content-Type": content_type}).checked()


def test_each_subscriber_gets_what_it_asked_for_in_its_own_form(daemon, new_consumer):
    # A URI and an undeclared prefix are no QNames, so their deliveries cannot validate.
    consumers = {name: new_consumer(validate=False) for name in RECEIVED}
    replies = {name: send(daemon, name, consumer.url) for name, consumer in consumers.items()}
    for name in PUBLISHED * 2:  # the second round shows that the first brought nothing more
        assert send(daemon, name).status == 202

    for name, expected in RECEIVED.items():
        messages = consumers[name].wait_for(2 * len(expected))
        assert [local_name(message.payload) for message in messages] == expected * 2, name
        assert consumers[name].requests[0].soap == replies[name].soap, name
    first = {name: consumer.messages[0] for name, consumer in consumers.items()}

    assert (replies["s01"].soap, replies["s12"].soap) == (SOAP12, SOAP11)
    assert replies["s19"].text("//wsnt:TerminationTime") == "2099-01-01T14:30:00Z"
    assert replies["s17"].text("//wsa:RelatesTo").endswith("000000000017")
    assert first["s03"].holder.findtext("{*}Topic") == "tns1:RuleEngine/CellMotionDetector/Motion"
    assert consumers["s05"].messages[1].payload.nsmap["kind"] == "urn:example:vendor:kinds"
    assert first["s08"].subscription == replies["s08"].text("//wsa:Address")
    assert first["s10"].holder.findtext("{*}Topic") == "http://127.0.0.1/CareCard/2030/01/01:CardChanged"
    assert first["s11"].payload.findtext("remaining") == "4"
    assert (first["s12"].holder, first["s12"].payload.tag) == (None, "Track")
    assert first["s16"].topic == "tracks/land/north"
    assert first["s17"].payload.findtext("{*}Scan") == "cHJldGVuZCBzY2Fu"
    assert consumers["s17"].requests[0].text("s:Header/*[@wsa:IsReferenceParameter='true']") == "ward-7"
    assert consumers["s01"].messages[4].producer == "urn:oid:2.999.7.5"


def test_what_cannot_be_honoured_is_refused_by_name(daemon):
    with refused("InvalidFilterFault", "AdhocQuery") as raised:
        send(daemon, "s07")
    name = raised.value.reply.one("//wsnt:UnknownFilter")
    prefix, local = name.text.split(":")
    assert (name.nsmap[prefix], local) == ("urn:oasis:names:tc:ebxml-regrep:xsd:rim:3.0", "AdhocQuery")
    with refused("VersionMismatch", SOAP11, SOAP12):
        send(daemon, "s13")
    with refused("InvalidMessageContentExpressionFault", "ses/filter/level2"):
        send(daemon, "s15")


def test_strict_refuses_the_forms_that_break_the_standard(new_daemon):
    daemon = new_daemon(settings=STRICT)
    for name, *fault in [
        ("s05", "InvalidTopicExpressionFault", "tns1"),
        ("s06", "Sender", "wsn/b-2/"),
        ("s08", "TopicExpressionDialectUnknownFault"),
        ("s10", "InvalidTopicExpressionFault"),
        ("s11", "Sender", "Dialect"),
        ("n09", "InvalidTopicExpressionFault"),
    ]:
        with refused(*fault):
            send(daemon, name)
    assert [send(daemon, name).status for name in ("n01", "n05", "s17")] == [202, 202, 200]


def test_a_lenient_form_is_logged_once(daemon):
    for _ in range(3):
        send(daemon, "n10")
    send(daemon, "s06")
    daemon.wait_for_log("stray final slash")
    assert sum("accepting" in line and "Dialect" in line for line in daemon.log.splitlines()) == 1


def test_a_misplaced_filter_still_filters_and_a_misspelt_one_is_refused(daemon):
    topic = expression("wsnt:TopicExpression", "t:A", CONCRETE)
    selector = expression("MessageContent", "@n = 2", XPATH)
    for terms in [
        topic + selector,
        f"<Filter>{topic}{selector}</Filter>",
        f"<t:Filter>{topic}</t:Filter>{selector}",
    ]:
        pull_point = daemon.create_pull_point()
        daemon.call(
            f"<wsnt:Subscribe>{terms}{reference('wsnt:ConsumerReference', pull_point)}</wsnt:Subscribe>"
        )
        daemon.publish("t:B", 2)
        daemon.publish("t:A", 1, 2)
        pulled = daemon.pull(pull_point, extensions=envelopes.qos(Wait="PT20S"))
        assert [(message.topic, message.number) for message in pulled] == [("t:A", 2)]

    consumer = reference("wsnt:ConsumerReference", pull_point)
    with refused("SubscribeCreationFailedFault", "Fliter"):
        daemon.call(f"<wsnt:Subscribe>{consumer}<wsnt:Fliter>{topic}</wsnt:Fliter></wsnt:Subscribe>")
    with refused("InvalidFilterFault", "bare text"):
        daemon.call(f"<wsnt:Subscribe>{consumer}<wsnt:Filter>t:A</wsnt:Filter></wsnt:Subscribe>")


@pytest.mark.parametrize("soap", [SOAP11, SOAP12])
def test_only_an_unknown_header_that_is_meant_for_us_must_be_understood(daemon, soap):
    client = daemon.client(soap=soap)
    notify = envelopes.notify(envelopes.message("t:A", 1))
    role = "s:actor" if soap == SOAP11 else "s:role"
    for header in [
        '<wsa:To mustUnderstand="true">elsewhere</wsa:To>',
        '<qos:Delivery s:mustUnderstand="1"/>',
        '<t:Trace s:mustUnderstand="0"/>',
        f'<t:Trace s:mustUnderstand="1" {role}="urn:test:proxy"/>',
    ]:
        assert client.call(notify, headers=header).status == 202
    for mark in ['s:mustUnderstand="1"', 'mustUnderstand="true"']:
        with refused("MustUnderstand", "Trace"):
            client.call(notify, headers=f"<t:Trace {mark}/>")


def test_a_client_with_one_url_names_the_resource_in_wsa_to(daemon):
    pull_point = daemon.create_pull_point()
    daemon.call("<wsnt:DestroyPullPoint/>", headers=f"<wsa:To> {pull_point} </wsa:To>")
    assert not daemon.exists(pull_point)


def test_gzip_and_an_offer_of_http2_change_nothing(daemon):
    body = gzip.compress(envelopes.envelope(envelopes.notify(envelopes.message("t:A", 7))).encode())
    headers = {"Content-Encoding": "gzip", "Upgrade": "h2c", "Connection": "Upgrade, HTTP2-Settings"}
    assert daemon.post(body, headers=headers).status == 202
    assert daemon.current("t:A").get("n") == "7"


def test_another_brokers_path_can_be_kept(new_daemon):
    daemon = new_daemon(settings={"server.aliases": "/services/Broker/"})
    daemon.publish("t:A", 1, to="/services/Broker")
    assert daemon.current("t:A").get("n") == "1"
    assert b"NotificationBroker" in daemon.get("/services/Broker?WSDL").body


def test_a_publishers_own_wsnt_prefix_survives(daemon):
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point)
    topic = f'<b:Topic xmlns:wsnt="urn:test" Dialect="{CONCRETE}">wsnt:A</b:Topic>'
    holder = f"<b:NotificationMessage>{topic}<b:Message><x/></b:Message></b:NotificationMessage>"
    daemon.call(f"<b:Notify>{holder}</b:Notify>", namespaces={"b": NS["wsnt"]})
    (message,) = wait_until(lambda: daemon.pull(pull_point), "the message")
    assert (message.topic, message.holder.find(f"{{{NS['wsnt']}}}Topic").text) == ("t:A", "wsnt:A")
