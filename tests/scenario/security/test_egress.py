"""Where the broker connects on a caller's word. Every address here is a loopback mock."""

import base64

from harness.api import Api, id_of
from harness.client import refused
from harness.federation import new_broker
from harness.tools import wait_until


def delivery(daemon, subscription):
    return Api(daemon).get(f"subscriptions/{id_of(subscription)}")["delivery"]


def test_deliveries_go_through_the_proxy_unless_the_host_is_exempt(new_daemon, new_consumer):
    proxy, behind, exempt = (new_consumer() for _ in range(3))
    settings = {"egress.proxy": f"http://wsnd:hush@{proxy.port.address}", "egress.no_proxy": "localhost"}
    daemon = new_daemon(settings=settings)
    daemon.subscribe(behind)
    daemon.subscribe(exempt.url.replace("127.0.0.1", "localhost"))
    daemon.publish("t:A", 1)
    assert proxy.wait_for_number(1) == exempt.wait_for_number(1) == [1]
    (request,) = proxy.requests
    assert (request.path, request.headers["Host"], behind.attempts) == (behind.url, behind.port.address, [])
    assert request.headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"wsnd:hush").decode()
    assert "Proxy-Authorization" not in exempt.requests[0].headers


def test_the_gate_judges_a_name_when_it_connects_and_outranks_an_older_subscription(new_daemon, consumer):
    daemon = new_broker(new_daemon)
    subscriptions = [
        daemon.subscribe(consumer),
        daemon.subscribe(consumer.url.replace("127.0.0.1", "localhost")),
    ]
    daemon.stop()
    daemon.command += ["--set", "egress.allow=127.0.0.2"]
    daemon.start().publish("t:A", 1)
    for each in subscriptions:
        assert "egress.allow" in wait_until(lambda each=each: delivery(daemon, each).get("last_error"))
    assert consumer.attempts == []
    with refused("Sender", "http"):
        daemon.subscribe(daemon.config.as_uri())


def test_a_redirect_is_not_followed_and_the_reply_is_shown_to_nobody(new_daemon, new_consumer):
    daemon, first, second = new_broker(new_daemon), new_consumer(), new_consumer()
    first.fail(307, {"Location": second.url}, b"classified")
    subscription = daemon.subscribe(first)
    daemon.publish("t:A", 1)
    first.wait_for_attempts(2)
    status = delivery(daemon, subscription)
    assert "redirects are not followed" in status["last_error"] and second.attempts == []
    document = daemon.call("<rp:GetResourcePropertyDocument/>", subscription).body.decode()
    assert "classified" not in f"{status}{document}{daemon.log}"
