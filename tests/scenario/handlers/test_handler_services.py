"""Handlers that are HTTP services."""

import json
import re

import pytest

from harness.api import Api
from harness.envelopes import envelope, event
from harness.handlers import XML, configure, dead_letters, handler, sign, signatures, status
from harness.history import QUICK_RETRIES
from harness.replay import kept
from harness.tools import wait_until

JSON = {"Content-Type": "application/json"}


def number_of(request):
    return int(request.xml.get("n"))


@pytest.mark.threads
def test_a_service_changes_drops_and_reroutes(broker, service, consumer):
    large = "x" * 100_000
    answers = {
        1: lambda _: 204,
        2: lambda _: (200, XML, b" \n"),
        3: lambda request: (200, XML | {"Wsn-Topic": "t/Orders/Big"}, request.body),
        4: lambda _: (200, {"Content-Type": "text/xml; charset=iso-8859-1"}, b'<e n="4" seen="\xe9"/>'),
    }
    service.respond = lambda request: answers.get(number_of(request), sign)(request)
    (broker.folder / "token").write_text("sesame\n")
    configure(broker, handler("a", url=service.url, token_file="token"))
    broker.subscribe(consumer, "t:Orders//.")
    broker.publish("t:Orders/New", 1, 2, 3, 4, event(5, large))
    got = consumer.wait_for(3)
    assert signatures(got) == [(3, None), (4, "é"), (5, "http")] and got[2].payload.text == large
    assert [each.topic for each in got] == ["t:Orders/Big", "t:Orders/New", "t:Orders/New"]
    assert [each.headers["Authorization"] for each in service.attempts] == ["Bearer sesame"] * 5


def test_it_is_posted_json_or_soap_and_answers_in_kind(broker, new_consumer):
    def double(request):
        posted = json.loads(request.body)
        data = {"n": 2 * int(posted["data"]["@n"])}
        if data["n"] == 42:
            return 200, JSON, json.dumps(data).encode()
        return (
            200,
            {"Content-Type": request.headers["Content-Type"]},
            json.dumps(posted | {"data": data}).encode(),
        )

    def echo(request):
        (message,) = request.messages
        return 200, {"Content-Type": "text/xml"}, envelope(event(7) if message.number == 2 else "").encode()

    configure(
        broker,
        handler("json", "t:Json", url=new_consumer(respond=double, validate=False).url, format="json"),
        handler("soap", "t:Soap", url=new_consumer(respond=echo).url, format="soap"),
        "[history all]\ntopics = t:Json | t:Soap\nkeep = 1h\n",
    )
    broker.publish("t:Json", 21, 4)
    broker.publish("t:Soap", 1, 2)
    wait_until(lambda: len(kept(broker, "t:Json")) == 2)
    assert [re.sub("<[^>]*>", "", each["payload"]) for each in kept(broker, "t:Json")] == ["42", "8"]
    assert ['n="7"' in each["payload"] for each in wait_until(lambda: kept(broker, "t:Soap"))] == [True]


def test_an_outage_keeps_the_order_and_does_not_keep_publishers_waiting(broker, service, consumer):
    configure(broker, handler("a", url=service.url))
    broker.subscribe(consumer, "t:Orders")
    service.hang()
    broker.publish("t:Orders", 1)
    service.wait_for_attempts(1)
    broker.publish("t:Orders", 2, 3)
    service.fail(503, {"Content-Type": "text/plain"}, b"warming up")
    service.recover()
    wait_until(lambda: "warming up" in (status(broker, "a")["delivery"]["last_error"] or ""))
    assert not consumer.messages
    service.respond = sign
    assert signatures(consumer.wait_for(3)) == [(1, "http"), (2, "http"), (3, "http")]


def test_a_bad_reply_is_a_failure_with_a_cause(new_daemon, service, consumer):
    broker = new_daemon(start=False, settings=QUICK_RETRIES | {"limits.max_body_size": "64KiB"})
    failures = [
        ((200, XML, b"<a><b></a>"), "an end tag does not match"),
        ((200, XML, b"<!DOCTYPE a><a/>"), "DOCTYPE"),
        ((200, JSON, b'{"a": '), "JSON"),
        ((200, XML, b"<a>" + b"x" * 70_000 + b"</a>"), "larger than limits.max_body_size"),
        ((200, {"Content-Type": "text/html"}, b"<html/>"), "Content-Type"),
        ((200, XML | {"Wsn-Topic": "sys/TopicDeleted"}, b"<a/>"), "only the broker publishes"),
        (202, "HTTP 202"),
        (500, "500"),
    ]
    last = len(failures)
    service.respond = lambda request: failures[n][0] if (n := number_of(request)) < last else sign(request)
    configure(broker, handler("a", url=service.url, policy="MaxAttempts=2"))
    broker.subscribe(consumer, "t:Orders")
    broker.publish("t:Orders", *range(last + 1))
    assert consumer.wait_for_number(last) == [last]
    for letter, (_, words) in zip(dead_letters(broker, last), failures, strict=True):
        assert words in letter["cause"]
    service.respond = sign
    Api(broker).post("dead-letters/retry", all=True)
    assert signatures(consumer.wait_for(last + 1))[1:] == [(number, "http") for number in range(last)]


def test_a_cycle_of_rerouting_ends_in_a_dead_letter(broker, service, consumer):
    def bounce(request):
        there = "t/B" if request.path.endswith("a") else "t/A"
        return 200, XML | ({"Wsn-Topic": there} if number_of(request) == 1 else {}), request.body

    service.respond = bounce
    configure(
        broker, handler("a", "t:A", url=f"{service.url}/a"), handler("b", "t:B", url=f"{service.url}/b")
    )
    broker.subscribe(consumer, "t:A | t:B")
    broker.publish("t:A", 1)
    assert "cycle" in dead_letters(broker, 1)[0]["cause"]
    assert len(service.attempts) == 17
    broker.publish("t:A", 2)
    assert consumer.wait_for_number(2) == [2]
