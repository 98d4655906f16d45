"""Consumers that are down, that hang, or that refuse, and the others, which must not notice."""

import json
import re
import socket
import time
from contextlib import closing

import pytest

from harness import envelopes
from harness.envelopes import qos
from harness.history import QUICK_RETRIES
from harness.metrics import metric
from harness.tools import DEADLINE, wait_until

TOPIC = "t:Orders"
SENDER_FAULT = envelopes.envelope(
    "<s:Fault><faultcode>s:Client</faultcode><faultstring>private words</faultstring></s:Fault>"
).encode()


def subscribe_many(daemon, addresses):
    """On one connection and without validation, which is quicker."""
    with closing(daemon.connect()) as connection:
        for address in addresses:
            connection.request(
                "POST",
                "/wsn",
                envelopes.envelope(envelopes.subscribe(address, TOPIC)),
                {"Content-Type": "text/xml"},
            )
            response = connection.getresponse()
            response.read()
            assert response.status == 200


def dead_letters(daemon):
    return json.loads(daemon.wsnctl("dead-letters", "list", "--json").stdout)["dead_letters"]


def refusing(bad):
    def respond(request):
        refuse = any(message.number in bad for message in request.messages)
        return (500, {"Content-Type": "text/xml"}, SENDER_FAULT) if refuse else 202

    return respond


@pytest.mark.threads
def test_a_healthy_consumer_gets_everything_while_a_thousand_hang(daemon, consumer):
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as never_answers:
        subscribe_many(
            daemon, (f"http://127.0.0.1:{never_answers.getsockname()[1]}/{n}" for n in range(1000))
        )
        daemon.subscribe(consumer, TOPIC)
        for start in range(0, 100, 10):
            daemon.publish(TOPIC, *range(start, start + 10))
        assert consumer.wait_for_number(99) == list(range(100))


def test_a_dead_host_is_probed_for_all_its_subscriptions_at_once(daemon, consumer):
    consumer.go_down()
    subscribe_many(daemon, (f"{consumer.url}/{n}" for n in range(300)))
    began = time.monotonic()
    daemon.publish(TOPIC, 1)
    wait_until(lambda: metric(daemon, "wsnd_delivery_failures_total") >= 3, "three probes")
    # The waits between probes are never below 150 ms.
    assert metric(daemon, "wsnd_delivery_requests_total") <= 1 + (time.monotonic() - began) / 0.15
    assert metric(daemon, "wsnd_destinations_down") == 1
    assert daemon.log.count("cannot be reached") == 1
    consumer.come_back()
    consumer.wait_for(300)
    assert len({request.path for request in consumer.requests}) == 300


def test_more_subscriptions_than_stay_awake_all_get_every_message(new_daemon, new_consumer):
    daemon, consumer = new_daemon(settings={"server.threads": 12}), new_consumer(validate=False)
    subscribe_many(daemon, (f"{consumer.url}/{n}" for n in range(1100)))  # a loop keeps 1,000 idle outlets
    daemon.publish(TOPIC, 1)
    wait_until(lambda: len(consumer.requests) >= 1100, "the first round")
    daemon.publish(TOPIC, 2)
    wait_until(lambda: len(consumer.requests) >= 2200, "the second round")
    daemon.stop()
    daemon.start()
    assert metric(daemon, "wsnd_backlog_messages") == 0
    assert sorted(consumer.numbers) == [1] * 1100 + [2] * 1100


def test_retry_after_is_honoured_and_the_repeat_has_the_same_id(daemon, new_consumer):
    times = []

    def respond(_):
        times.append(time.monotonic())
        return (429, {"Retry-After": "1"}, b"") if len(times) == 1 else 204

    consumer = new_consumer(respond=respond)
    daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, 1)
    consumer.wait_for(1)
    assert times[1] - times[0] >= 0.99
    first, second = (attempt.one("//fed:Info/@id") for attempt in consumer.attempts)
    assert first == second


@pytest.fixture
def accept(new_daemon, own):
    """accept() is the next delivery's connection to a bare socket; `accept.daemon` is its sender."""
    listener = own(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(DEADLINE)

    def accept_next():
        connection = own(listener.accept()[0])
        connection.settimeout(DEADLINE)
        return connection

    accept_next.daemon = new_daemon(settings=QUICK_RETRIES)
    accept_next.daemon.subscribe(f"http://127.0.0.1:{listener.getsockname()[1]}/", TOPIC)
    return accept_next


def read_numbers(connection):
    text = b""
    while not text.rstrip().endswith(b"Envelope>"):
        text += (piece := connection.recv(1 << 20))
        assert piece, "the request was cut short"
    return [int(number) for number in re.findall(rb' n="(\d+)"', text)]


def test_a_consumer_that_says_2xx_in_sloppy_http_gets_each_message_once(accept):
    replies = [
        b"HTTP/1.1 202 Accepted\r\n\r\n",  # no length, and the connection stays open
        b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nshort",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nno chunk",
        b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\nContent-Length: 0\r\n\r\n",
        b"HTTP/1.1 202 Accepted\nBad Name: x\n\n",
        b"HTTP/1.0 200 OK\r\n\r\n",
    ]
    for number, reply in enumerate(replies):
        accept.daemon.publish(TOPIC, number)
        connection = accept()
        assert read_numbers(connection) == [number]
        connection.sendall(reply)


def test_a_consumer_that_accepts_before_it_reads_gets_the_whole_message(accept):
    accept.daemon.publish(TOPIC, envelopes.event(1, "x" * 12_000_000))
    for hangs_up in True, False:
        connection = accept()
        connection.recv(1)
        connection.sendall(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
        if hangs_up:
            connection.close()
    assert read_numbers(connection) == [1]
    wait_until(lambda: metric(accept.daemon, "wsnd_messages_delivered_total") == 1, "the delivery to count")


def test_a_batch_that_is_too_large_is_split(daemon, new_consumer):
    consumer = new_consumer(respond=lambda request: 413 if len(request.messages) > 3 else 200)
    daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, *range(40))
    assert consumer.wait_for_number(39) == list(range(40))


def test_only_an_objection_to_the_content_splits_a_batch(new_daemon, new_consumer):
    daemon = new_daemon(settings=QUICK_RETRIES)
    splitting = [(400, b""), (422, b""), (500, SENDER_FAULT), (409, SENDER_FAULT)]
    repeating = [(302, b""), (405, b""), (410, b""), (500, b""), (403, SENDER_FAULT), (503, SENDER_FAULT)]
    consumers = {answer: new_consumer() for answer in splitting + repeating}
    for (status, body), consumer in consumers.items():
        consumer.fail(status, {"Content-Type": "text/xml"}, body)
        daemon.subscribe(consumer, TOPIC, policy=qos(SoapAction="Empty"))  # so that an attempt is one request
    daemon.publish(TOPIC, 1, 2)
    for answer, consumer in consumers.items():
        consumer.wait_for_attempts(2)
        assert len(consumer.attempts[1].messages) == (1 if answer in splitting else 2), answer


def test_a_refused_message_becomes_a_dead_letter_that_can_be_retried_or_purged(new_daemon, new_consumer):
    daemon = new_daemon(settings=QUICK_RETRIES)
    bad = {3, 4, 8}
    consumer, watcher = new_consumer(respond=refusing(bad)), new_consumer()
    daemon.subscribe(watcher, "sys:MessagesDropped")
    daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, *range(10))
    assert consumer.wait_for_number(9) == [0, 1, 2, 5, 6, 7, 9]
    wait_until(lambda: len(dead_letters(daemon)) == 3, "three dead letters")
    assert watcher.wait_for(1)[0].payload.get("reason") == "dead_letter"

    daemon.crash_and_restart()
    letters = dead_letters(daemon)
    assert all(letter["cause"].endswith("private words") for letter in letters)
    assert 'n="3"' in daemon.wsnctl("dead-letters", "show", letters[0]["id"]).stdout
    bad.clear()
    daemon.wsnctl("dead-letters", "purge", letters[1]["id"])
    daemon.wsnctl("dead-letters", "retry", "--all")
    assert [number for number in consumer.wait_for_number(8) if number in (3, 4, 8)] == [3, 8]
    assert dead_letters(daemon) == []


def test_a_consumer_that_refuses_everything_loses_nothing(new_daemon, new_consumer):
    daemon = new_daemon(settings=QUICK_RETRIES)
    alone = []
    broken = True

    def respond(request):
        # Mended between two rounds, at the front message.
        nonlocal broken
        alone.extend(message.number for message in request.messages if len(request.messages) == 1)
        broken = broken and not (alone.count(0) > 6 and alone[-1] == 0)
        return 400 if broken else 202

    consumer = new_consumer(respond=respond)
    daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, *range(10))
    assert consumer.wait_for_number(9) == list(range(10))
    assert metric(daemon, "wsnd_messages_dropped_total", reason="dead_letter") == 0


@pytest.mark.parametrize("failure", ["go_down", "fail"])
def test_a_subscription_can_end_after_a_time_unreachable(new_daemon, new_consumer, failure):
    daemon = new_daemon(settings=QUICK_RETRIES | {"delivery.give_up_after": "300ms"})
    consumer, watcher = new_consumer(), new_consumer()
    daemon.subscribe(watcher, "sys:SubscriptionEnded")
    subscription = daemon.subscribe(consumer, TOPIC)
    getattr(consumer, failure)()
    daemon.publish(TOPIC, 1)
    assert watcher.wait_for(1)[0].payload.get("reason") == "unreachable"
    assert not daemon.exists(subscription)


def test_time_in_which_nobody_tried_does_not_count_as_unreachable(new_daemon, consumer):
    daemon = new_daemon(settings=QUICK_RETRIES | {"delivery.give_up_after": "2s"})
    consumer.go_down()
    subscriptions = [daemon.subscribe(f"{consumer.url}/{n}", TOPIC) for n in range(2)]
    daemon.publish(TOPIC, 1, delivery=qos(Timeout="PT0.2S"))
    long_enough = time.monotonic() + 2.2
    wait_until(lambda: time.monotonic() > long_enough and metric(daemon, "wsnd_backlog_messages") == 0)
    consumer.come_back()
    daemon.publish(TOPIC, 2)
    consumer.wait_for(1)
    daemon.publish(TOPIC, 3)  # commits after any ending that the first one began
    assert all(daemon.exists(subscription) for subscription in subscriptions)


def test_sigterm_finishes_the_delivery_in_flight(daemon, new_consumer):
    def respond(_):
        wait_until(lambda: "stopping" in daemon.whole_log, "the stop to begin")
        return 202

    consumer = new_consumer(respond=respond)
    daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, 1)
    consumer.wait_for_attempts(1)
    daemon.stop()
    daemon.start()
    daemon.publish(TOPIC, 2)
    assert consumer.wait_for_number(2) == [1, 2]


def test_a_backlog_far_beyond_the_window_drains_in_order_while_more_arrives(new_daemon, new_consumer):
    daemon = new_daemon(settings=QUICK_RETRIES)
    consumer = new_consumer(validate=False)
    consumer.go_down()
    daemon.subscribe(consumer, TOPIC, policy=qos(MaximumBatchSize=500))
    for start in range(0, 12000, 1000):
        daemon.publish(TOPIC, *range(start, start + 1000))
        if start == 9000:
            consumer.come_back()
    assert consumer.wait_for_number(11999) == list(range(12000))
