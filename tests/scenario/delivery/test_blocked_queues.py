"""Getting past a message that a consumer throws on: MaxAttempts, skip, and the consumer's own reason."""

import json

import pytest

from harness import envelopes
from harness.api import Api, api_refused, id_of
from harness.client import refused
from harness.envelopes import SOAP12, qos
from harness.metrics import metric
from harness.tools import wait_until

TOPIC = "t:Orders"
QUICK = {"delivery.first_retry": "5ms", "delivery.longest_retry": "20ms"}
SLOW = {"delivery.first_retry": "1h", "delivery.longest_retry": "1h"}
XML = {"Content-Type": "text/xml"}


def fault(reason, code="Server"):
    body = f"<s:Fault><faultcode>s:{code}</faultcode><faultstring>{reason}</faultstring></s:Fault>"
    return envelopes.envelope(body).encode()


def numbers(request):
    return [message.number for message in request.messages]


def throwing_on(*bad, code="Server"):
    return lambda request: (
        (500, XML, fault("no such order", code)) if set(bad) & set(numbers(request)) else 202
    )


def dead_letters(daemon):
    return Api(daemon).get("dead-letters")["dead_letters"]


def dead_numbers(daemon):
    return [int(each["message"]["payload"].split(' n="')[1].split('"')[0]) for each in dead_letters(daemon)]


def last_error(daemon, subscription):
    path = f"subscriptions/{id_of(subscription)}"
    return wait_until(lambda: Api(daemon).get(path)["delivery"].get("last_error"), "a failure")


@pytest.mark.parametrize("code", ["Server", "Client"])
@pytest.mark.parametrize("attempts", [1, 5])
def test_a_message_is_tried_alone_max_attempts_times(new_daemon, new_consumer, code, attempts):
    daemon, consumer = new_daemon(settings=QUICK), new_consumer(respond=throwing_on(3, 4, 9, code=code))
    daemon.subscribe(consumer, TOPIC, policy=qos(MaxAttempts=attempts))
    daemon.publish(TOPIC, *range(10))
    wait_until(lambda: len(dead_letters(daemon)) == 3, "three dead letters")
    assert consumer.numbers == [0, 1, 2, 5, 6, 7, 8]
    assert dead_numbers(daemon) == [3, 4, 9]
    sent = [numbers(request) for request in consumer.attempts]
    assert [sent.count([bad]) for bad in (3, 4, 9)] == [attempts] * 3
    assert all(letter["cause"].endswith("saying: no such order") for letter in dead_letters(daemon))
    assert "is a dead letter: the consumer answered HTTP 500" in daemon.log


@pytest.mark.parametrize("trouble", ["down", "cut"])
def test_an_attempt_that_is_not_answered_does_not_count(new_daemon, consumer, trouble):
    daemon = new_daemon(settings=QUICK | {"qos.max_attempts": 1})
    daemon.subscribe(consumer, TOPIC)
    if trouble == "down":
        consumer.go_down()
    else:
        consumer.respond = lambda _: None
    daemon.publish(TOPIC, 1)
    wait_until(lambda: metric(daemon, "wsnd_delivery_failures_total") >= 3, "three failures")
    consumer.come_back()
    assert consumer.wait_for_number(1) == [1]
    assert dead_letters(daemon) == []


def test_setting_max_attempts_frees_a_queue_that_is_blocked(new_daemon, new_consumer):
    daemon, consumer = new_daemon(settings=SLOW), new_consumer(respond=throwing_on(1))
    subscription = daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, 1, 2)
    last_error(daemon, subscription)
    daemon.wsnctl("change", subscription, "--max-attempts", "1")
    assert consumer.wait_for_number(2) == [2]
    with refused("UnsupportedPolicyRequestFault", "MaxAttempts", "0 or more"):
        daemon.subscribe(consumer, TOPIC, policy=qos(MaxAttempts=-1))


def test_skip_ends_the_wait_to_retry_and_the_letter_can_be_sent_again(new_daemon, new_consumer):
    daemon, consumer = new_daemon(settings=SLOW), new_consumer(respond=throwing_on(1))
    subscription = daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, 1, 2, 3)
    last_error(daemon, subscription)
    assert "saying: no such order" in daemon.wsnctl("list").stdout
    assert "saying: no such order" in daemon.log

    letter = daemon.wsnctl("skip", subscription).stdout.strip()
    cause = Api(daemon).get(f"dead-letters/{letter}")["cause"]
    assert cause.startswith("skipped by an operator") and cause.endswith("no such order")
    assert consumer.wait_for_number(3) == [2, 3]
    consumer.come_back()
    daemon.wsnctl("dead-letters", "retry", letter)
    assert consumer.wait_for_number(1) == [2, 3, 1]


@pytest.mark.threads
def test_skip_cuts_a_request_that_hangs(new_daemon, consumer):
    daemon = new_daemon(settings=SLOW | {"delivery.timeout": "1h"})
    subscription = daemon.subscribe(consumer, TOPIC, policy=qos(OrderPolicy="PriorityOrder"))
    consumer.hang()
    daemon.publish(TOPIC, 1, 2)
    consumer.wait_for_attempts(1)
    daemon.publish(TOPIC, 3, delivery=qos(Priority=9))
    daemon.pause(subscription)
    answer = json.loads(daemon.wsnctl("skip", subscription, "--json").stdout)
    assert answer["message_id"] == consumer.attempts[0].all("//fed:Info/@id")[0]
    consumer.recover()
    daemon.resume(subscription)
    assert consumer.wait_for_number(2) == [3, 2]


def test_skip_reads_the_head_of_a_paused_queue_from_the_store(daemon, consumer):
    subscription = daemon.subscribe(consumer, TOPIC)
    daemon.pause(subscription)
    daemon.publish(TOPIC, 1, 2, 3)
    daemon.stop()
    daemon.start()
    for _ in range(2):
        Api(daemon).post(f"subscriptions/{id_of(subscription)}/skip")
    assert dead_numbers(daemon) == [1, 2]
    daemon.crash_and_restart()
    daemon.resume(subscription)
    assert consumer.wait_for_number(3) == [3]


def test_skip_works_while_the_consumer_is_down(new_daemon, consumer):
    daemon = new_daemon(settings=QUICK)
    subscription = daemon.subscribe(consumer, TOPIC)
    consumer.go_down()
    daemon.publish(TOPIC, 1, 2)
    last_error(daemon, subscription)
    daemon.wsnctl("skip", subscription)
    consumer.come_back()
    assert consumer.wait_for_number(2) == [2]


def test_skip_takes_the_head_of_what_feeds_a_pull_point(daemon):
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, TOPIC)
    daemon.publish(TOPIC, 1, 2)
    daemon.wsnctl("skip", subscription)
    assert [message.number for message in daemon.pull(pull_point)] == [2]


def test_skip_takes_the_first_of_a_batch_that_is_not_acknowledged(daemon):
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, TOPIC)
    daemon.publish(TOPIC, 1, 2, 3)
    assert len(daemon.pull(pull_point, 2, qos(Acknowledge=""))) == 2
    daemon.wsnctl("skip", subscription)
    assert [message.number for message in daemon.pull(pull_point, None, qos(Acknowledge=""))] == [2, 3]


def test_skip_says_when_there_is_nothing_to_skip(daemon, consumer):
    with api_refused(409, "no message is due"):
        Api(daemon).post(f"subscriptions/{id_of(daemon.subscribe(consumer, TOPIC))}/skip")
    with api_refused(404):
        Api(daemon).post(f"subscriptions/{'0' * 32}/skip")


def test_the_reason_is_one_bounded_line_of_text(new_daemon, new_consumer):
    soap12 = (
        "<s:Fault><s:Code><s:Value>s:Receiver</s:Value></s:Code>"
        '<s:Reason><s:Text xml:lang="de">zu groß</s:Text></s:Reason></s:Fault>'
    )
    plain = "text/plain; charset=utf-8"
    cases = [
        ("application/soap+xml", envelopes.envelope(soap12, soap=SOAP12).encode(), "zu groß"),
        ("text/xml", fault("a &lt;b&gt; %s%n\n  c"), "a <b> %s%n c"),
        ("text/xml", fault(""), "Server"),
        (plain, b"  n < 1\r\nforged line\x1b[2J\0\n", "n < 1 forged line\ufffd[2J\ufffd"),
        ("text/plain; charset=ISO-8859-1", "zu groß".encode("latin-1"), "zu groß"),
        (plain, ("x" + "é" * 100_000).encode(), "x" + "é" * 149 + "..."),
        (plain, ("x" + "é" * 200_000).encode(), "x" + "é" * 149 + "..."),
        ("text/html", b"database is away", "database is away"),
        ("text/html", b"<html><body>Oops</body></html>", ""),
        ("application/octet-stream", b"\xff\xfe\x80", ""),
    ]
    daemon = new_daemon(settings=SLOW)
    consumer = new_consumer()
    consumer.respond = lambda request: (
        500,
        {"Content-Type": (case := cases[int(request.path.rpartition("/")[2])])[0]},
        case[1],
    )
    subscriptions = [daemon.subscribe(f"{consumer.url}/{n}", TOPIC) for n in range(len(cases))]
    daemon.publish(TOPIC, 1)
    reasons = [last_error(daemon, each).partition(", saying: ")[2] for each in subscriptions]
    assert reasons == [reason for _, _, reason in cases]
