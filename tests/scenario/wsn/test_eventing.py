"""WS-Eventing, 2004/08 and W3C 2011."""

import random
from datetime import datetime

import pytest
from lxml import etree

from harness.api import Api, id_of
from harness.client import Fault, refused
from harness.daemon import INLINE_FILTERS
from harness.envelopes import ETCL, FULL, NS, SOAP11, SOAP12, XPATH, event, filter_element, local_name, qos
from harness.eventing import WRAP, Eventing, event_filter
from harness.tools import wait_until

both_versions = pytest.mark.parametrize("version", ["2004", "2011"])
UNKNOWN = {"2004": "DestinationUnreachable", "2011": "UnknownSubscription"}
BAD_TIME = {"2004": "InvalidExpirationTime", "2011": "UnsupportedExpirationValue"}


def expires(text, attributes=""):
    return f"<wse:Expires {attributes}>{text}</wse:Expires>"


def expiry_in(reply):
    found = reply.all("s:Body/*/*[contains(local-name(), 'Expires')]")
    return found[0].text if found else None


def header(document, name):
    return document.xml.findtext(f"{{*}}Header/{{*}}{name}")


@both_versions
def test_a_subscription_from_start_to_end(daemon, consumer, version):
    source = Eventing(daemon, version)
    reply = source.ask(consumer.url, expires("PT10M"), parameters="<t:Inbox>7</t:Inbox>")
    manager = reply.content.findtext("*/{*}Address")
    assert (header(reply, "Action"), expiry_in(reply)) == (f"{source.uri}/SubscribeResponse", "PT600S")

    daemon.publish("t:News", 1)
    consumer.wait_for_number(1)
    assert consumer.requests[0].text("s:Header/t:Inbox") == "7"
    assert consumer.requests[0].text("s:Header/wsnt:Topic") == "t:News"
    daemon.crash_and_restart()
    daemon.publish("t:News", 2, 3)
    assert consumer.wait_for_number(3)[-3:] == [1, 2, 3]

    assert (
        expiry_in(source.call("Renew", expires("2099-01-01T01:00:00+01:00"), manager))
        == "2099-01-01T00:00:00Z"
    )
    assert expiry_in(source.call("Renew", expires(" PT1H "), manager)) == "PT3600S"
    assert 3000 < float(expiry_in(source.call("GetStatus", to=manager))[2:-1]) <= 3600
    answer = source.call("Unsubscribe", to=manager).all("s:Body/*")
    assert [local_name(each) for each in answer] == ([] if version == "2004" else ["UnsubscribeResponse"])
    for operation in ("Renew", "GetStatus", "Unsubscribe"):
        with refused(UNKNOWN[version]):
            source.call(operation, to=manager)


def test_each_version_has_its_own_words_for_never(daemon, consumer):
    old, new = Eventing(daemon, "2004"), Eventing(daemon, "2011")
    assert expiry_in(new.ask(consumer.url)) == expiry_in(new.ask(consumer.url, expires("PT0S"))) == "PT0S"
    assert datetime.fromisoformat(expiry_in(old.ask(consumer.url))).year == 9999
    assert expiry_in(old.call("GetStatus", to=old.subscribe(consumer.url))) is None
    for source, version, text in [(old, "2004", "PT0S"), (new, "2011", "PT0.0001S")]:
        for bad in (text, "2001-01-01T00:00:00Z", "-PT1M", "soon"):
            with refused(BAD_TIME[version]):
                source.ask(consumer.url, expires(bad))


def test_less_than_was_asked_is_granted_only_where_the_standard_allows(new_daemon, consumer):
    daemon = new_daemon(settings={"subscriptions.max_lease": "60s"})
    old, new = Eventing(daemon, "2004"), Eventing(daemon, "2011")
    assert expiry_in(old.ask(consumer.url, expires("P1D"))) == expiry_in(new.ask(consumer.url)) == "PT60S"
    for text in ("P1D", "PT0S"):
        assert expiry_in(new.ask(consumer.url, expires(text, 'BestEffort="true"'))) == "PT60S"
        with refused("UnsupportedExpirationValue", "subscriptions.max_lease"):
            new.ask(consumer.url, expires(text))


def test_a_wrapped_event_keeps_its_action_in_an_attribute(daemon, consumer):
    source = Eventing(daemon, "2011")
    source.subscribe(consumer.url, f'<wse:Format Name="{WRAP}"/>')
    daemon.publish_bare("news", '<a n="1"/>', {"SOAPAction": '"urn:test:a&b"'})
    assert consumer.wait_for_number(1) == [1]
    assert header(consumer.requests[0], "Action") == f"{source.uri}/WrappedSinkPortType/NotifyEvent"
    assert consumer.requests[0].content.get("actionURI") == "urn:test:a&b"


@both_versions
def test_topics_constraints_and_xpath_are_filter_dialects(daemon, new_consumer, version):
    xpath = "s:Body/t:Event/t:v > 1" if version == "2004" else "t:v > 1"
    cases = [
        (event_filter(xpath), [2, 3, 4]),
        (event_filter(xpath, XPATH), [2, 3, 4]),
        (event_filter("t:A//.", FULL), [1, 2, 4]),
        (event_filter("$.v >= 3", ETCL), [3, 4]),
        (event_filter(xpath) + filter_element("t:A//."), [2, 4]),
    ]
    consumers = [new_consumer() for _ in cases]
    for consumer, (terms, _) in zip(consumers, cases, strict=True):
        Eventing(daemon, version).subscribe(consumer.url, terms)
    for number, topic in enumerate(["t:A", "t:A/x", "t:B", "t:A"], 1):
        daemon.publish(topic, event(number, f"<t:v>{number}</t:v>"))
    assert [consumer.wait_for_number(4) for consumer in consumers] == [wanted for _, wanted in cases]


def random_path(choose, nested=True):
    """Most can be judged on the payload; the rest reach for the Envelope or its headers."""
    starts = ["s:Body/", "/s:Envelope/s:Body/", "./s:Body//", "//", ".//"] * 3 + [
        "",
        "/",
        "*/",
        "s:Header/",
        "/*/*/",
    ]
    names = ["t:Event", "t:a", "t:b", "*[local-name()='a']", "t:*"] * 3 + ["*", "node()", "wsa:To", "s:Body"]
    further = ["/t:a", "/t:b", "//t:b", "/*", "/parent::node()"] * 2 + [
        "/ancestor::*",
        "/following::*",
        "/preceding::*",
    ]
    path = choose(starts) + choose(names) + "".join(choose(further) for _ in range(choose([0, 0, 1, 2])))
    return path + (choose(["", "", "[1]", "[. = 1]", f"[{random_path(choose, False)}]"]) if nested else "")


def test_a_2004_filter_gives_what_xpath_gives_on_the_delivered_envelope_or_is_refused(
    new_daemon, new_consumer
):
    daemon = new_daemon(settings=INLINE_FILTERS)
    choose = random.Random(6).choice
    forms = ["{}", "not({})", "count({}) = 1", "{} = 1", "local-name({}) = 'a'", "string({}) != '1'"]
    everything, source, accepted = new_consumer(), Eventing(daemon, "2004"), {}
    source.subscribe(everything.url)
    for _ in range(150):
        text, point = choose(forms).format(random_path(choose)), daemon.create_pull_point()
        try:
            source.subscribe(point, event_filter(text))
            accepted[text] = point
        except Fault as fault:
            assert "the context is the SOAP Envelope" in fault.reason
    assert 40 < len(accepted) < 120

    contents = [
        "",
        "<t:a>1</t:a>",
        "<t:a><t:b>1</t:b></t:a><t:b>2</t:b>",
        "<t:b><t:a>2</t:a><t:a>1</t:a></t:b>",
    ]
    daemon.publish("t:News", *(event(number, content) for number, content in enumerate(contents)))
    everything.wait_for(len(contents))
    names = NS | source.names | {"s": SOAP12}
    for text, point in accepted.items():
        wanted = [
            n
            for n, sent in enumerate(everything.requests)
            if sent.xml.xpath(f"boolean({text})", namespaces=names)
        ]
        assert [message.number for message in daemon.pull(point)] == wanted, text


@pytest.mark.parametrize("soap", [SOAP11, SOAP12], ids=["soap11", "soap12"])
@both_versions
def test_each_refusal_has_its_subcode_and_makes_no_subscription(daemon, consumer, version, soap):
    source = Eventing(daemon, version, soap)
    unknown = "urn:test:unknown-dialect"
    cases = [
        (consumer.url, event_filter("urn:a", unknown), "FilteringRequestedUnavailable", None),
        (consumer.url, "<t:Filter>a</t:Filter>", "FilteringRequestedUnavailable", None),
        (consumer.url, event_filter("a["), "InvalidMessage", "CannotProcessFilter"),
        (consumer.url, event_filter(""), "InvalidMessage", "CannotProcessFilter"),
        (consumer.url, event_filter("t:a[1]", FULL), "InvalidMessage", "CannotProcessFilter"),
        (consumer.url, "<wse:Filter><t:a/></wse:Filter>", "InvalidMessage", "CannotProcessFilter"),
        (consumer.url, "<wse:Fitler>a</wse:Fitler>", "InvalidMessage", "Sender"),
        (
            consumer.url,
            '<wse:Format Name="urn:x"/>',
            "DeliveryModeRequestedUnavailable",
            "DeliveryFormatRequestedUnavailable",
        ),
        ("mailto:a", "", "InvalidMessage", "UnusableEPR"),
    ]
    for address, terms, old, new in cases:
        with refused(old if version == "2004" else new or old):
            source.ask(address, terms)
    with refused("InvalidMessage" if version == "2004" else "UnusableEPR", "EndTo"):
        source.ask(consumer.url, end_to="ftp://127.0.0.1/")
    with refused("InvalidMessage" if version == "2004" else "NoDeliveryMechanismEstablished"):
        source.call("Subscribe", "<wse:Delivery/>")
    with refused("SupportedDeliveryMode" if version == "2004" else "SupportedDeliveryFormat", "urn:pull"):
        source.ask(consumer.url, mode='Mode="urn:pull"')
    assert Api(daemon).get("subscriptions")["subscriptions"] == []


@both_versions
def test_only_an_early_end_is_announced_at_end_to(new_daemon, new_consumer, version):
    daemon = new_daemon(settings={"delivery.give_up_after": "200ms"})
    source, ends, dead = Eventing(daemon, version), new_consumer(), new_consumer()
    ends.respond = lambda _: 503 if len(ends.attempts) == 1 else 202
    dead.go_down()

    source.call("Unsubscribe", to=source.subscribe(dead.url, end_to=ends.url))
    lapsed = source.subscribe(dead.url, expires("PT0.05S"), end_to=ends.url)
    wait_until(lambda: not daemon.exists(lapsed), "the expiry")
    removed = source.subscribe(dead.url, end_to=ends.url, parameters="<t:Why>removed</t:Why>")
    Api(daemon).delete(f"subscriptions/{id_of(removed)}")
    failed = source.subscribe(dead.url, end_to=ends.url, parameters="<t:Why>failed</t:Why>")
    daemon.publish("t:News", 1)

    ends.wait_for(2)
    assert len(ends.attempts) == 3
    notices = {notice.text("s:Header/t:Why"): notice for notice in ends.requests}
    for why, status, manager in [
        ("removed", "SourceCancelling", removed),
        ("failed", "DeliveryFailure", failed),
    ]:
        end = notices[why].content
        assert header(notices[why], "Action") == f"{source.uri}/SubscriptionEnd"
        assert end.findtext("{*}Status") == f"{source.uri}/{status}"
        assert end.findtext("{*}SubscriptionManager/{*}Address") == (manager if version == "2004" else None)


def test_the_end_of_its_topic_or_pull_point_is_announced(daemon, consumer):
    source, point = Eventing(daemon, "2011"), daemon.create_pull_point()
    daemon.publish("t:Gone", 1)
    source.subscribe(consumer.url, event_filter("t:Gone", FULL), end_to=consumer.url)
    source.subscribe(point, end_to=consumer.url)
    Api(daemon).delete("topics", topic="{urn:test}Gone")
    consumer.wait_for(1)
    daemon.call("<wsnt:DestroyPullPoint/>", point)
    statuses = [each.payload.findtext("{*}Status") for each in consumer.wait_for(2)]
    assert statuses == [f"{source.uri}/SourceCancelling", f"{source.uri}/DeliveryFailure"]


def test_a_stop_does_not_wait_for_a_silent_end_to(daemon, consumer):
    consumer.hang()
    manager = Eventing(daemon, "2011").subscribe(consumer.url, end_to=consumer.url)
    Api(daemon).delete(f"subscriptions/{id_of(manager)}")
    consumer.wait_for_attempts(1)
    daemon.stop()


def test_devices_use_the_2004_version_with_w3c_addressing_and_an_identifier(daemon, new_consumer):
    source, consumer = Eventing(daemon, "2004", addressing=NS["wsa"]), new_consumer()
    manager = source.subscribe(consumer.url)
    identifier = '<wse:Identifier s:mustUnderstand="true">urn:x</wse:Identifier>'
    reply = source.call("GetStatus", headers=f"{identifier}<wsa:To>{manager}</wsa:To>")
    daemon.publish("t:News", 1)
    consumer.wait_for_number(1)
    for document in (reply, consumer.requests[0]):
        assert etree.QName(document.xml.find("*/{*}Action")).namespace == NS["wsa"]


def test_the_policies_and_operations_of_ws_notification_apply(daemon, consumer):
    policy = f"<wsnt:SubscriptionPolicy>{qos(OrderPolicy='PriorityOrder')}</wsnt:SubscriptionPolicy>"
    manager = Eventing(daemon, "2011").subscribe(consumer.url, policy)
    daemon.pause(manager)
    daemon.publish("t:News", 1)
    daemon.publish("t:News", 2, delivery=qos(Priority=9))
    daemon.resume(manager)
    assert consumer.wait_for_number(1) == [2, 1]
