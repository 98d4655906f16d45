"""A demand-based publisher is asked for its messages only while somebody here listens."""

import pytest

from harness import envelopes
from harness.envelopes import CONTENT_TYPES, FULL, SOAP11, expression, reference
from harness.federation import link, new_broker, operation, subscriptions, wait_for_links
from harness.tools import wait_until
from harness.users import write_users

UNSUPPORTED = "<s:Fault><faultcode>s:Server</faultcode><faultstring>unsupported</faultstring></s:Fault>"


class Publisher:
    """A NotificationProducer that answers every operation but those in `lacks`."""

    def __init__(self, new_consumer, lacks=()):
        self.server = new_consumer(respond=self._answer)
        self.lacks = lacks
        self.expected = []

    def _answer(self, request):
        name = operation(request)
        content = reference("wsnt:SubscriptionReference", self.server.url) if name == "Subscribe" else ""
        body = UNSUPPORTED if name in self.lacks else f"<wsnt:{name}Response>{content}</wsnt:{name}Response>"
        headers = {"Content-Type": CONTENT_TYPES[SOAP11]}
        return 500 if name in self.lacks else 200, headers, envelopes.envelope(body).encode()

    def requests(self, name):
        return [request for request in self.server.attempts if operation(request) == name]

    def register(self, broker, *topics):
        parameter = "<t:Shelf>7</t:Shelf>"
        body = reference("br:PublisherReference", self.server.url, parameter)
        body += "".join(expression("br:Topic", topic, FULL) for topic in topics)
        reply = broker.call(f"<br:RegisterPublisher>{body}<br:Demand>true</br:Demand></br:RegisterPublisher>")
        return reply.text("//br:PublisherRegistrationReference")

    def expect(self, *names):
        """Waits until it has been asked exactly these since the last time, renewals aside."""
        self.expected += names

        def asked():
            return [
                name.removesuffix("Subscription")
                for name in map(operation, self.server.attempts)
                if name != "Renew"
            ]

        wait_until(lambda: asked() == self.expected, lambda: f"{self.expected}; got {asked()}")

    def address(self):
        return self.requests("Subscribe")[-1].text("//wsnt:ConsumerReference/wsa:Address")


@pytest.fixture
def broker(new_daemon):
    return new_broker(new_daemon)


def test_a_publisher_is_paused_and_resumed_with_the_demand(broker, new_consumer, consumer):
    publisher = Publisher(new_consumer)
    broker.subscribe(consumer, "t:Other//.")
    registration = publisher.register(broker, "t:Orders/New")
    publisher.expect("Subscribe", "Pause")
    (subscribe,) = publisher.requests("Subscribe")
    assert (subscribe.text("//wsnt:TopicExpression"), subscribe.text("s:Header/t:Shelf")) == (
        "t:Orders/New",
        "7",
    )

    subscription = broker.subscribe(consumer, "t:*/New")
    publisher.expect("Resume")
    broker.publish("t:Other", 1, to=publisher.address())
    broker.publish("t:Orders/New", 2, to=publisher.address())
    assert consumer.wait_for_number(2) == [2]
    broker.pause(subscription)
    publisher.expect("Pause")

    broker.crash_and_restart()
    publisher.expect("Pause")  # the first may not have arrived
    broker.resume(subscription)
    publisher.expect("Resume")
    broker.renew(subscription, "PT0.2S")
    publisher.expect("Pause")
    broker.call("<br:DestroyRegistration/>", registration)
    publisher.expect("Unsubscribe")


def test_a_publisher_that_can_neither_pause_nor_renew_is_unsubscribed_from(broker, new_consumer, consumer):
    publisher = Publisher(new_consumer, lacks=["PauseSubscription", "Renew"])
    publisher.register(broker, "t:Orders")
    publisher.expect("Subscribe", "Pause", "Unsubscribe")
    for number in 1, 2:
        subscription = broker.subscribe(consumer, "t:Orders")
        publisher.expect("Subscribe")
        renewals = len(publisher.requests("Renew"))
        wait_until(lambda before=renewals: len(publisher.requests("Renew")) > before, "a renewal")
        broker.publish("t:Orders", number, to=publisher.address())
        consumer.wait_for_number(number)
        broker.unsubscribe(subscription)
        publisher.expect("Unsubscribe")
    assert consumer.numbers == [1, 2]


def test_each_topic_has_its_own_demand_and_an_overlap_doubles_nothing(broker, new_daemon, consumer):
    publisher = new_broker(new_daemon)
    topics = "".join(expression("br:Topic", each, FULL) for each in ("t:A//.", "t:A/B | t:C", "t:D"))
    body = reference("br:PublisherReference", publisher.endpoint) + topics + "<br:Demand>true</br:Demand>"
    broker.subscribe(consumer, "t:A/B | t:C")
    broker.call(f"<br:RegisterPublisher>{body}</br:RegisterPublisher>")
    wait_until(
        lambda: (
            sorted(each["state"] == "paused" for each in subscriptions(publisher)) == [False, False, True]
        ),
        lambda: subscriptions(publisher),
    )
    publisher.publish("t:A/B", 1)
    consumer.wait_for_number(1)
    publisher.publish("t:C", 2)
    assert consumer.wait_for_number(2) == [1, 2]


def test_demand_reaches_a_publisher_through_a_link(broker, new_daemon, new_consumer, consumer):
    near = new_broker(new_daemon, link("far", broker, on_demand="yes"))
    wait_for_links(near, "idle")
    publisher = Publisher(new_consumer)
    publisher.register(broker, "t:Orders/New")
    publisher.expect("Subscribe", "Pause")
    subscription = near.subscribe(consumer)
    publisher.expect("Resume")
    broker.publish("t:Orders/New", 1, to=publisher.address())
    assert consumer.wait_for_number(1) == [1]
    near.unsubscribe(subscription)
    publisher.expect("Pause")


def test_a_publisher_has_the_grants_of_its_owner_until_the_registration_expires(
    new_daemon, new_consumer, consumer, tmp_path
):
    users = write_users(tmp_path, {"ann": "trader"})
    roles = "[role trader]\npublish = t:Orders/New\nsubscribe = t:Orders//.\n"
    broker = new_broker(new_daemon, f"[auth]\nusers = {users}\n{roles}")
    ann = broker.client(login=("ann", "ann"))
    ann.subscribe(consumer, "t:Orders//.")
    publisher = Publisher(new_consumer)
    registration = publisher.register(ann, "t:Orders//.")
    publisher.expect("Subscribe")

    broker.publish("t:Orders/Secret", 1, to=publisher.address())
    for number in 2, 3:  # a stamp that was believed would make the second a duplicate
        stamped = envelopes.notify(envelopes.message("t:Orders/New", number), '<fed:Info id="same"/>')
        broker.call(stamped, publisher.address())
    assert consumer.wait_for_number(3) == [2, 3]
    lease = "<rl:RequestedLifetimeDuration>PT0.2S</rl:RequestedLifetimeDuration>"
    ann.call(f"<rl:SetTerminationTime>{lease}</rl:SetTerminationTime>", registration)
    publisher.expect("Unsubscribe")
