"""Whether the broker's calls name their action in HTTP: the policy SoapAction."""

from contextlib import closing

import pytest

from harness.api import Api, id_of
from harness.envelopes import SOAP11, SOAP12, envelope, qos, subscribe
from harness.eventing import Eventing
from harness.federation import Relay, link, links, new_broker, operation, wait_for_links
from harness.tools import wait_until

QUICK = {"delivery.first_retry": "10ms", "delivery.longest_retry": "20ms"}


def fault(reason, code="s:Client"):
    body = f"<s:Fault><faultcode>{code}</faultcode><faultstring>{reason}</faultstring></s:Fault>"
    return 500, {"Content-Type": "text/xml"}, envelope(body).encode()


WRONG_ACTION = fault("The message cannot be processed at the receiver", "wsa:ActionNotSupported")
TERSE = fault("No.", "s:Server")


def is_named(request):
    action = f'"{request.xml.findtext("{*}Header/{*}Action")}"'
    if request.soap == SOAP12:
        given = request.headers["Content-Type"].partition("; action=")[2] or '""'
    else:
        given = request.headers["SOAPAction"]
    assert given in (action, '""')
    return given == action


def forms(peer):
    return [is_named(request) for request in peer.attempts]


def insists(named, refusal=WRONG_ACTION):
    return lambda request: 202 if is_named(request) == named else refusal


def last_error(daemon):
    return Api(daemon).get("subscriptions")["subscriptions"][0]["delivery"]["last_error"]


def publish_singly(daemon, consumer, *numbers):
    for number in numbers:
        daemon.publish("t:News", number)
        consumer.wait_for_number(number)


@pytest.mark.parametrize(
    ("soap", "headers", "usual", "refusal"),
    [
        (SOAP11, {}, False, WRONG_ACTION),
        (SOAP11, {"SOAPAction": '"urn:test:Subscribe"'}, True, WRONG_ACTION),
        (SOAP11, {"SOAPAction": '"urn:test:Subscribe"'}, True, TERSE),
        (SOAP12, {}, True, WRONG_ACTION),
        (SOAP12, {}, True, TERSE),
    ],
    ids=["empty", "named", "named_terse", "soap12", "soap12_terse"],
)
def test_auto_tries_the_other_form_once_and_keeps_it(daemon, consumer, soap, headers, usual, refusal):
    consumer.respond = insists(not usual, refusal)
    request = envelope(subscribe(consumer.url, "t:News"), soap=soap)
    reply = daemon.client(soap=soap).post(request, headers=headers).checked()
    publish_singly(daemon, consumer, 1)
    daemon.renew(reply.text("//wsnt:SubscriptionReference/wsa:Address"), "PT1H")
    publish_singly(daemon, consumer, 2)
    assert forms(consumer) == [usual, not usual, not usual]
    assert consumer.attempts[0].body == consumer.attempts[1].body
    assert last_error(daemon) is None


@pytest.mark.parametrize("soap", [SOAP11, SOAP12])
@pytest.mark.parametrize(("policy", "named"), [("Send", True), ("Empty", False)])
def test_send_and_empty_never_try_the_other(new_daemon, consumer, soap, policy, named):
    daemon = new_daemon(settings=QUICK)
    consumer.respond = insists(not named)
    subscription = daemon.client(soap=soap).subscribe(consumer, "t:News", policy=qos(SoapAction=policy))
    daemon.publish("t:News", 1)
    consumer.wait_for_attempts(3)
    assert set(forms(consumer)) == {named}

    daemon.wsnctl("change", subscription, "--soap-action", "auto")
    assert consumer.wait_for_number(1) == [1]


@pytest.mark.parametrize("failure", [fault("The transaction failed", "s:Server"), 500, 503])
def test_a_form_that_has_worked_outlasts_other_failures(new_daemon, consumer, failure):
    """CXF answers 202 to the other form, and drops the message."""
    daemon = new_daemon(settings=QUICK)
    daemon.subscribe(consumer, "t:News")
    publish_singly(daemon, consumer, 1)
    consumer.respond = lambda _: failure if len(consumer.attempts) < 5 else 202
    publish_singly(daemon, consumer, 2)
    assert forms(consumer) == [False] * 5


def test_a_passing_fault_before_the_first_delivery_loses_nothing(new_daemon, consumer):
    """A gateway fails once in front of CXF, which would answer 202 to the other form and drop the message."""
    daemon = new_daemon(settings=QUICK)
    answers = iter([TERSE])
    consumer.respond = lambda _: next(answers, 202)
    daemon.subscribe(consumer, "t:News")
    publish_singly(daemon, consumer, 1, 2)
    assert forms(consumer) == [False] * 3


def test_a_call_with_a_reply_names_its_action_after_any_fault(daemon, new_daemon):
    with closing(Relay(daemon)) as relay:
        forward = relay.respond
        relay.respond = lambda request: forward(request) if is_named(request) else TERSE
        wait_for_links(new_broker(new_daemon, link("far", relay, "t:News")))
        assert forms(relay)[:2] == [False, True]


def test_only_a_fault_leads_to_the_other_form(new_daemon, consumer):
    daemon = new_daemon(settings=QUICK)
    answers = iter([500, (503, *WRONG_ACTION[1:]), 404, 202])
    consumer.respond = lambda _: next(answers)
    daemon.subscribe(consumer, "t:News")
    publish_singly(daemon, consumer, 1)
    assert forms(consumer) == [False] * 4


def test_a_new_service_at_the_address_is_followed(daemon, consumer):
    daemon.subscribe(consumer, "t:News")
    publish_singly(daemon, consumer, 1)
    consumer.respond = insists(True)
    publish_singly(daemon, consumer, 2, 3)
    assert forms(consumer) == [False, False, True, True]


@pytest.mark.parametrize(
    ("refused", "expected"),
    [
        (None, [False] * 4),
        (False, [False, True, True, True]),
        (True, [False] * 4),
    ],
    ids=["takes_both", "refuses_empty", "refuses_named"],
)
def test_a_first_message_that_fails_in_both_forms_still_shows_the_right_one(
    new_daemon, consumer, refused, expected
):
    daemon = new_daemon(settings=QUICK)
    busy = fault("The disk is full", "s:Server")
    consumer.respond = lambda request: WRONG_ACTION if is_named(request) == refused else busy
    daemon.subscribe(consumer, "t:News")
    daemon.publish("t:News", 1)
    consumer.wait_for_attempts(4)
    assert forms(consumer)[:4] == expected
    assert "The disk is full" in str(Api(daemon).get("subscriptions"))


def test_a_large_message_is_sent_whole_the_second_time(daemon, consumer):
    consumer.respond = insists(True)
    daemon.subscribe(consumer, "t:News")
    daemon.publish("t:News", f"<t:Event>{'x' * 300_000}</t:Event>")
    assert consumer.wait_for(1)[0].payload.text == "x" * 300_000


@pytest.mark.parametrize(("policy", "expected"), [("Auto", [True, False]), ("Empty", [False])])
def test_ws_eventing_s_events_and_end(daemon, new_consumer, policy, expected):
    sink, ends = new_consumer(respond=insists(False)), new_consumer(respond=insists(False))
    subscription = Eventing(daemon, "2011", SOAP11).subscribe(
        sink.url, qos(SoapAction=policy), end_to=ends.url
    )
    publish_singly(daemon, sink, 1)
    Api(daemon).delete(f"subscriptions/{id_of(subscription)}")
    ends.wait_for(1)
    assert forms(sink) == forms(ends) == expected


@pytest.fixture
def strict(daemon):
    """The daemon, behind a service that dispatches by SOAPAction."""
    with closing(Relay(daemon)) as relay:
        forward = relay.respond
        relay.respond = lambda request: forward(request) if is_named(request) else WRONG_ACTION
        yield relay


@pytest.mark.parametrize("mode", ["push", "pull"])
@pytest.mark.parametrize(("soap_action", "refusals"), [(None, 1), ("Send", 0)])
def test_a_link_to_a_strict_service(daemon, strict, new_daemon, consumer, mode, soap_action, refusals):
    near = new_broker(new_daemon, link("far", strict, "t:News", mode=mode, soap_action=soap_action))
    near.subscribe(consumer, "t:News")
    assert wait_for_links(near)["last_error"] is None
    publish_singly(daemon, consumer, 1)
    wait_until(lambda: strict.count("Renew"), "a Renew")
    near.configure("")
    assert near.reload()
    wait_until(lambda: not Api(daemon).get("subscriptions")["subscriptions"], "the Unsubscribe")
    assert forms(strict).count(False) <= refusals * 2  # a link that is removed has forgotten
    assert forms(strict)[:2] == [not refusals, True]


def test_wsnctl_sets_a_link_s_form(strict, new_daemon):
    near = new_broker(new_daemon)
    near.wsnctl("link", "add", "far", strict.endpoint, "news", "--soap-action", "empty")
    assert "ActionNotSupported" in wait_for_links(near, "down")["last_error"]
    strict.wait_for_attempts(2)
    assert not any(forms(strict)) and links(near)["far"]["soap_action"] == "Empty"


@pytest.mark.parametrize(("flags", "first"), [([], False), (["--soap-action", "send"], True)])
def test_a_strict_publisher_on_demand(daemon, strict, new_daemon, consumer, flags, first):
    near = new_broker(new_daemon)
    subscription = near.subscribe(consumer, "news")
    near.wsnctl("register", "news", "--demand", "--publisher", strict.endpoint, *flags)
    wait_until(lambda: strict.count("Renew"), "a Renew")
    daemon.publish("news", 1)
    consumer.wait_for_number(1)
    near.pause(subscription)
    wait_until(lambda: "PauseSubscription" in map(operation, strict.requests), "a pause")
    assert forms(strict)[0] == first and all(forms(strict)[1:])


def test_wsnctl_calls_a_strict_service(daemon, strict, consumer):
    daemon.subscribe(consumer, "news")
    daemon.wsnctl("--url", strict.endpoint, "publish", "news", '<t:Event xmlns:t="urn:test" n="1"/>')
    assert consumer.wait_for_number(1) == [1]
