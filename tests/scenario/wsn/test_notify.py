"""Notify, Subscribe and GetCurrentMessage, and the SOAP around them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.client import refused
from harness.envelopes import FULL, NS, OASIS, SOAP11, SOAP12, envelope, event, message, notify, subscribe
from harness.metrics import metric
from harness.tools import wait_until

ACTIONS = f"{OASIS}/wsn/bw-2"


@pytest.mark.smoke
def test_each_subscriber_is_addressed_in_its_own_soap_version(daemon, new_consumer):
    consumers = {soap: new_consumer() for soap in (SOAP11, SOAP12)}
    addresses = {soap: daemon.client(soap=soap).subscribe(consumers[soap], "t:A/B") for soap in consumers}
    daemon.client(soap=SOAP11).publish("t:A/B", 1, producer="urn:test:producer")
    daemon.client(soap=SOAP12).publish("t:A/B", 2)
    for soap, consumer in consumers.items():
        assert consumer.wait_for_number(2) == [1, 2]
        first, second = consumer.messages
        assert (first.topic, first.subscription) == ("t:A/B", addresses[soap])
        assert (first.producer, second.producer) == ("urn:test:producer", None)
        request = consumer.requests[0]
        assert request.soap == soap
        assert request.headers.get_content_type() == (
            "text/xml" if soap == SOAP11 else "application/soap+xml"
        )
        assert request.text("s:Header/wsa:Action") == f"{ACTIONS}/NotificationConsumer/Notify"
        assert request.text("s:Header/wsa:To") == consumer.url


def test_a_reply_relates_to_its_request(daemon, consumer):
    for soap in SOAP11, SOAP12:
        reply = daemon.client(soap=soap).call(
            subscribe(consumer.url),
            headers=f"<wsa:Action>{ACTIONS}/NotificationProducer/SubscribeRequest</wsa:Action>"
            "<wsa:MessageID>urn:test:7</wsa:MessageID>",
        )
        assert reply.soap == soap
        assert reply.text("s:Header/wsa:RelatesTo") == "urn:test:7"
        assert reply.text("s:Header/wsa:Action") == f"{ACTIONS}/NotificationProducer/SubscribeResponse"


def test_a_fault_has_its_versions_status_and_the_fault_action(daemon):
    for soap, status in (SOAP11, 500), (SOAP12, 400):
        with refused("SubscribeCreationFailedFault") as raised:
            daemon.client(soap=soap).call(subscribe("ftp://127.0.0.1/x"), action="urn:test:any")
        reply = raised.value.reply
        assert (reply.status, reply.soap, raised.value.code) == (status, soap, "Sender")
        assert reply.text("s:Header/wsa:Action") == f"{OASIS}/wsn/fault"


def test_a_batch_is_routed_message_by_message(daemon, new_consumer):
    narrow, everything = new_consumer(), new_consumer()
    daemon.subscribe(narrow, "t:A")
    daemon.subscribe(everything)
    daemon.call(notify(message("t:A", 1), message("t:B", 2), message(None, 3), message("t:A", 4)))
    assert narrow.wait_for_number(4) == [1, 4]
    assert everything.wait_for_number(4) == [1, 2, 3, 4]
    assert everything.messages[2].topic is None


def test_a_batch_with_one_bad_message_is_refused_whole(daemon, consumer):
    daemon.subscribe(consumer)
    with refused("Sender", "t:B[1]"):
        daemon.call(notify(message("t:A", 1), message("t:B[1]", 2)))
    daemon.publish("t:B", 3)
    assert consumer.wait_for_number(3) == [3]
    with refused("NoCurrentMessageOnTopicFault"):
        daemon.current("t:A")


def test_equal_subscriptions_are_separate(daemon, consumer):
    addresses = {daemon.subscribe(consumer, "t:A") for _ in range(2)}
    daemon.publish("t:A", 1)
    assert len(addresses) == 2
    assert {each.subscription for each in consumer.wait_for(2)} == addresses


def test_raw_delivery_carries_one_bare_payload_and_the_reference_parameters(daemon, consumer):
    key = '<k:Key xmlns:k="urn:key" a="&quot;&lt;">x &amp; y</k:Key>'
    daemon.subscribe(consumer, "t:A", policy="<wsnt:UseRaw/>", parameters=key)
    daemon.publish("t:A", 1, 2)
    assert consumer.wait_for_number(2) == [1, 2]
    assert [request.content.tag for request in consumer.requests] == ["{urn:test}Event"] * 2
    header = consumer.requests[0].one("s:Header/*[local-name()='Key']")
    assert (header.tag, header.text, header.get("a")) == ("{urn:key}Key", "x & y", '"<')
    assert header.get(f"{{{NS['wsa']}}}IsReferenceParameter") in ("true", "1")


def test_the_current_message_is_the_last_and_is_not_consumed(daemon):
    with refused("NoCurrentMessageOnTopicFault"):
        daemon.current("t:A")
    daemon.publish("t:A", 1, 2)
    daemon.publish("t:A/B", 3)
    assert [daemon.current(topic).get("n") for topic in ("t:A", "t:A", "t:A/B")] == ["2", "2", "3"]
    with refused("MultipleTopicsSpecifiedFault"):
        daemon.current("t:A//.", FULL)
    with refused("InvalidTopicExpressionFault"):
        daemon.current("t:A[1]")
    with refused("TopicExpressionDialectUnknownFault"):
        daemon.current("t:A", "urn:no-such-dialect")


def test_the_aliases_serve_the_same_broker(daemon):
    pull_point = daemon.call("<wsnt:CreatePullPoint/>", "/wsn/CreatePullPoint").text("//wsa:Address")
    daemon.call(subscribe(pull_point, "t:A"), "/wsn/NotificationBroker")
    daemon.publish("t:A", 1)
    assert [each.number for each in daemon.pull(pull_point)] == [1]


def test_one_connection_takes_plain_chunked_and_expectant_requests(daemon, consumer):
    daemon.subscribe(consumer)
    headers = {"Content-Type": "text/xml"}
    plain, chunked, expectant = (envelope(notify(message("t:A", n))).encode() for n in (1, 2, 3))
    connection = daemon.connect()
    connection.connect()
    first_socket = connection.sock

    def accepted():
        response = connection.getresponse()
        return (response.status, response.read()) == (202, b"") and connection.sock is first_socket

    connection.request("POST", "/wsn", plain, headers)
    assert accepted()
    connection.request("POST", "/wsn", iter([chunked[:50], chunked[50:]]), headers)
    assert accepted()
    connection.request(
        "POST", "/wsn", None, headers | {"Expect": "100-continue", "Content-Length": len(expectant)}
    )
    assert connection.sock.recv(1000).startswith(b"HTTP/1.1 100 ")
    connection.send(expectant)
    assert accepted()
    connection.close()
    assert consumer.wait_for_number(3) == [1, 2, 3]
    daemon.publish("t:A", 4)
    consumer.wait_for_number(4)
    assert len({request.connection for request in consumer.requests}) == 1


@pytest.mark.threads
def test_concurrent_publishers_reach_every_subscriber_in_one_order(new_daemon, new_consumer):
    daemon = new_daemon(settings={"server.threads": 4})
    consumers = [new_consumer() for _ in range(4)]
    for consumer in consumers:
        daemon.subscribe(consumer, "t:A//.", selector="@n >= 0")

    def publish(first):
        for number in range(first, first + 50):
            daemon.publish(f"t:A/T{number % 7}", number)

    def churn():
        for number in range(20):
            daemon.unsubscribe(daemon.subscribe(consumers[0], "t:B/*", selector=f"@n = {number}"))

    with ThreadPoolExecutor(5) as pool:
        for job in [pool.submit(churn), *(pool.submit(publish, first) for first in range(0, 200, 50))]:
            job.result()
    orders = [[each.number for each in consumer.wait_for(200)] for consumer in consumers]
    assert all(order == orders[0] for order in orders)
    assert sorted(orders[0], key=lambda number: number // 50) == list(range(200))


def test_a_long_notify_that_meets_a_costly_filter_leaves_the_loop_to_others(new_daemon):
    steps = {"limits.inline_filter_steps": 100000, "limits.inline_filter_total_steps": 1000}
    daemon = new_daemon(settings=steps | {"server.threads": 1})
    costly = "count(" + "//*[count(" * 12 + "//*" + ") > 0]" * 12 + ") > 0"
    daemon.subscribe(daemon.create_pull_point(), "t:A", selector=costly)
    payloads = [event(number, "<a/><b/><c/>") for number in range(200)]
    with ThreadPoolExecutor() as pool:
        publishing = pool.submit(daemon.publish, "t:A", *payloads)
        assert wait_until(lambda: metric(daemon, "wsnd_selectors_deferred_total")) < len(payloads)
        publishing.result()
    assert metric(daemon, "wsnd_selectors_deferred_total") == len(payloads)
