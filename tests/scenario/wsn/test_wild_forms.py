"""Requests in the forms that real clients send."""

import base64
import gzip

import pytest

from harness import envelopes
from harness.api import Api
from harness.client import refused
from harness.envelopes import CONCRETE, NS, SOAP11, SOAP12, XPATH, expression, reference
from harness.tools import wait_until
from harness.wild import NOTIFIES, REFUSED, REGISTRY, SUBSCRIBES, URI_TOPIC

UNFILTERED = ["a token and no filter", "the consumer as ReplyTo", "a final slash", "an empty filter"]
RECEIVED = dict.fromkeys(UNFILTERED, list(range(1, 13))) | {
    "a union": [1, 5],
    "tns1 undeclared": [3, 4],
    "an item filter": [2],
    "a lost hyphen": [7],
    "a lost letter": [9, 10],
    "a URI as topic": [8],
    "no dialect": [9],
    "the policy first": [11],
    "wildcards": [11],
    "a byte order mark": [12],
}


def test_each_subscriber_gets_what_it_asked_for_in_its_own_form(daemon, new_consumer):
    # A URI and an undeclared prefix are no QNames, so their deliveries cannot validate.
    consumers = {name: new_consumer(validate=False) for name in SUBSCRIBES}
    replies = {name: form.send(daemon, consumers[name].url) for name, form in SUBSCRIBES.items()}
    for form in [*NOTIFIES.values()] * 2:  # the second round shows that the first brought nothing more
        assert form.send(daemon).status == 202

    for name, consumer in consumers.items():
        consumer.wait_for(2 * len(RECEIVED[name]))
        assert consumer.numbers == RECEIVED[name] * 2, name
        assert consumer.requests[0].soap == replies[name].soap, name
        for sent in (replies[name], consumer.requests[0]):
            assert sent.body.startswith(b"<") and b"Security" not in sent.body, name
        assert "Expect" not in consumer.requests[0].headers
    first = {name: consumer.messages[0] for name, consumer in consumers.items()}

    assert (replies["a union"].soap, replies["the policy first"].soap) == (SOAP12, SOAP11)
    assert replies["an empty filter"].text("//wsnt:TerminationTime") == "2098-07-06T05:04:03Z"
    assert replies["a byte order mark"].text("//wsa:RelatesTo") == "uuid:42"
    assert [each.holder.findtext("{*}Topic") for each in consumers["a union"].messages[:2]] == [
        "tns1:VideoSource/ImageTooDark",
        "tns1:AudioSource/Loud",
    ]
    assert consumers["tns1 undeclared"].messages[1].payload.nsmap["codes"] == "urn:acme:codes"
    assert first["a lost hyphen"].subscription == replies["a lost hyphen"].text("//wsa:Address")
    assert first["a URI as topic"].holder.findtext("{*}Topic") == URI_TOPIC
    assert (first["the policy first"].holder, first["the policy first"].payload.tag) == (None, "Ship")
    assert first["wildcards"].topic == "ships/cargo/baltic"
    assert base64.b64decode(first["a byte order mark"].payload[0].text) == b"not a picture"
    assert (
        consumers["a byte order mark"].requests[0].text("s:Header/*[@wsa:IsReferenceParameter='true']")
        == "12"
    )
    assert consumers["an empty filter"].messages[5].producer == "urn:oid:2.999.1"


def test_what_cannot_be_honoured_is_refused_by_name(daemon):
    with refused("InvalidFilterFault", "AdhocQuery") as raised:
        REFUSED["a registry query"].send(daemon)
    name = raised.value.reply.one("//wsnt:UnknownFilter")
    prefix, local = name.text.split(":")
    assert (name.nsmap[prefix], local) == (REGISTRY, "AdhocQuery")
    with refused("VersionMismatch", SOAP11, SOAP12):
        REFUSED["a draft envelope"].send(daemon)
    with refused("InvalidMessageContentExpressionFault", "urn:test:sql"):
        REFUSED["another language"].send(daemon)
    assert Api(daemon).get("subscriptions")["subscriptions"] == []


def test_strict_refuses_the_forms_that_break_the_standard_and_no_others(new_daemon, consumer):
    daemon = new_daemon(settings={"server.strict": "yes"})
    faults = {
        "a final slash": ("Sender", "wsn/b-2/"),
        "tns1 undeclared": ("InvalidTopicExpressionFault", "tns1"),
        "a lost hyphen": ("TopicExpressionDialectUnknownFault",),
        "a lost letter": ("TopicExpressionDialectUnknownFault",),
        "a URI as topic": ("InvalidTopicExpressionFault",),
        "no dialect": ("Sender", "Dialect"),
        "wildcards": ("InvalidTopicExpressionFault", "white space"),
        "a trailing descent": ("Sender", "Loud"),
        "a relay": ("TopicExpressionDialectUnknownFault",),
    }
    for name, form in [*NOTIFIES.items(), *SUBSCRIBES.items()]:
        if name in faults:
            with refused(*faults[name]):
                form.send(daemon)
        else:
            form.send(daemon, consumer.url)


def test_a_lenient_form_is_logged_once(daemon):
    for _ in range(3):
        NOTIFIES["no dialect"].send(daemon)
    SUBSCRIBES["a final slash"].send(daemon, daemon.create_pull_point())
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


def test_a_lease_may_have_long_fractions_or_an_offset_and_is_answered_in_z(daemon, consumer):
    for lease in ("2098-03-01T00:00:00.00000Z", "2098-03-01T00:00:00+00:00", "2098-02-28T16:50:00-07:10"):
        reply = daemon.call(envelopes.subscribe(consumer.url, lease=lease))
        assert reply.text("//wsnt:TerminationTime") == "2098-03-01T00:00:00Z"


@pytest.mark.parametrize("status", [200, 204])
def test_any_success_settles_a_delivery(daemon, new_consumer, status):
    consumer = new_consumer(respond=lambda _: status)
    daemon.subscribe(consumer)
    for number in (1, 2):
        daemon.publish("t:A", number)
        assert consumer.wait_for_number(number) == [1, 2][:number]


def test_an_attachment_that_is_missing_refuses_the_message(daemon):
    form = NOTIFIES["an attachment"]
    reply = daemon.post(form.text.replace("<page>", "<other>"), headers={"Content-Type": form.media_type})
    assert reply.status >= 400 and b"page" in reply.body
    with refused("NoCurrentMessageOnTopicFault"):
        daemon.current("t:Letters")
