"""What a consumer is sent, and what the broker makes of its answer."""

import json
import re

import pytest

from harness import envelopes
from harness.envelopes import SOAP11, SOAP12
from harness.tools import wait_until

NOTIFY = "http://docs.oasis-open.org/wsn/bw-2/NotificationConsumer/Notify"
FEDERATION = {"fed": "urn:wsnd:federation:1"}


def fault(code):
    body = f"<s:Fault><faultcode>s:{code}</faultcode><faultstring>private words</faultstring></s:Fault>"
    return f'<s:Envelope xmlns:s="{SOAP11}"><s:Body>{body}</s:Body></s:Envelope>'.encode()


def delivery_state(daemon, subscription):
    return json.loads(daemon.get("/api/v1/subscriptions/" + subscription.rpartition("/")[2]).body)["delivery"]


def test_a_subscriber_that_names_its_soap_action_gets_one(daemon, consumer):
    request = envelopes.envelope(envelopes.subscribe(consumer.url))
    daemon.post(request, headers={"SOAPAction": '"urn:test:Subscribe"'}).checked()
    daemon.publish("t:Orders", 1)
    consumer.wait_for(1)
    assert consumer.requests[0].headers["SOAPAction"] == f'"{NOTIFY}"'


@pytest.mark.parametrize("soap", [SOAP11, SOAP12])
def test_each_request_names_its_action_and_has_a_message_id_of_its_own(daemon, consumer, soap):
    parameters = '<t:Key a="&quot;">1 &lt; 2</t:Key>'
    policy = envelopes.qos(MaximumBatchSize=1)
    daemon.client(soap=soap).subscribe(consumer, "t:Orders", policy=policy, parameters=parameters)
    daemon.publish("t:Orders", *range(40))
    assert consumer.wait_for_number(39) == list(range(40))

    request = consumer.requests[0]
    if soap == SOAP11:
        assert request.headers["SOAPAction"] == '""'  # as its subscriber sent none
    else:
        assert request.headers.get_param("action") == NOTIFY
    assert (request.text("//wsa:Action"), request.text("//wsa:To")) == (NOTIFY, consumer.url)
    assert request.text("s:Header/t:Key[@wsa:IsReferenceParameter]") == "1 < 2"
    identifiers = {each.text("//wsa:MessageID") for each in consumer.requests}
    assert len(identifiers) == 40
    assert all(
        re.fullmatch(r"urn:uuid:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", each) for each in identifiers
    )


def test_a_raw_delivery_has_its_info_as_a_header(new_daemon, consumer):
    daemon = new_daemon(settings={"server.name": "west"})
    daemon.subscribe(consumer, "t:Orders", policy="<wsnt:UseRaw/>")
    daemon.publish("t:Orders", 1, 2)
    wait_until(lambda: len(consumer.requests) == 2)
    assert [request.all("s:Body/t:Event/@n") for request in consumer.requests] == [["1"], ["2"]]
    (path,) = consumer.requests[0].one("s:Header").xpath("fed:Info/@path", namespaces=FEDERATION)
    assert re.fullmatch(r"west/[0-9a-f]+", path)


def test_large_and_small_payloads_share_a_batch_intact(daemon, consumer):
    contents = [letter * size for letter, size in zip("abcdef", [10, 3000, 3000, 10, 90000, 10], strict=True)]
    subscription = daemon.subscribe(consumer, "t:Orders")
    daemon.pause(subscription)
    daemon.publish("t:Orders", *(envelopes.event(number, text) for number, text in enumerate(contents)))
    daemon.resume(subscription)
    assert [message.payload.text for message in consumer.wait_for(6)] == contents
    assert len(consumer.requests) == 1


def test_credentials_in_the_address_go_as_basic_and_not_in_the_envelope(daemon, consumer):
    daemon.subscribe(consumer.url.replace("://", "://desk:hush@"), "t:Orders")
    daemon.publish("t:Orders", 1)
    consumer.wait_for(1)
    assert consumer.requests[0].headers["Authorization"] == "Basic ZGVzazpodXNo"
    assert b"hush" not in consumer.requests[0].body


@pytest.mark.parametrize(
    ("status", "body", "health"),
    [
        (500, fault("Client"), "refusing"),
        (413, b"private words", "refusing"),
        (500, fault("Server"), "retrying"),
        (500, b"private words", "retrying"),
        (404, fault("Client"), "retrying"),
        (307, b"private words", "retrying"),
    ],
    ids=["sender fault", "413", "receiver fault", "500", "404", "redirect"],
)
def test_an_answer_is_judged_and_quoted_unless_it_redirects(new_daemon, consumer, status, body, health):
    daemon = new_daemon(settings={"delivery.first_retry": "5ms", "delivery.longest_retry": "20ms"})
    consumer.fail(status, {"Content-Type": "text/xml", "Location": consumer.url + "/elsewhere"}, body)
    subscription = daemon.subscribe(consumer, "t:Orders")
    daemon.publish("t:Orders", 1)
    consumer.wait_for_attempts(3)  # after a fault, the second is the first again, with the other SOAPAction
    state = delivery_state(daemon, subscription)
    assert state["health"] == health
    assert f"HTTP {status}" in state["last_error"]
    assert state["last_error"].endswith(", saying: private words") == (status != 307)

    consumer.come_back()
    assert consumer.wait_for_number(1) == [1]
    assert {attempt.path for attempt in consumer.attempts} == {"/consumer"}


def test_retry_after_holds_back_only_that_subscription(new_daemon, consumer):
    daemon = new_daemon(settings={"delivery.first_retry": "1ms", "delivery.longest_retry": "1ms"})
    consumer.respond = lambda request: (
        503,
        {"Retry-After": "3600"} if "patient" in request.path else {},
        b"",
    )
    daemon.subscribe(consumer.url + "/patient", "t:Orders")
    daemon.subscribe(consumer.url + "/eager", "t:Orders")
    daemon.publish("t:Orders", 1)
    consumer.wait_for_attempts(30)
    assert [attempt.path for attempt in consumer.attempts].count("/consumer/patient") == 1
