"""RegisterPublisher, and what a registration allows."""

from harness.client import refused
from harness.envelopes import FULL, expression, reference, with_test_prefixes
from harness.tools import wait_until


def register(daemon, *topics, before="", after=""):
    """Returns the registration's address, and the address to publish at."""
    body = before + "".join(expression("br:Topic", topic, FULL) for topic in topics) + after
    reply = daemon.call(f"<br:RegisterPublisher>{body}</br:RegisterPublisher>")
    return reply.text("//br:PublisherRegistrationReference"), reply.text("//br:ConsumerReference")


def test_with_registration_required_only_its_address_and_topics_publish(new_daemon):
    daemon = new_daemon(settings={"publishers.require_registration": "yes"})
    assert daemon.get_property("br:RequiresRegistration")[0].text == "true"
    registration, address = register(daemon, "t:A//.", "t:B")
    daemon.crash_and_restart()

    daemon.publish("t:A/Deep", 1, to=address)
    daemon.publish("t:B", 2, to=address)
    with refused("TopicNotSupportedFault", "t:C"):
        daemon.publish("t:C", 3, to=address)
    with refused("TopicNotSupportedFault", "no topic"):
        daemon.publish(None, 3, to=address)
    with refused("Sender", "RegisterPublisher"):
        daemon.publish("t:B", 4)
    daemon.call("<br:DestroyRegistration/>", registration)
    with refused("ResourceUnknownFault"):
        daemon.publish("t:B", 5, to=address)
    assert daemon.current("t:B").get("n") == "2"


def test_a_registration_has_properties_and_a_lifetime(daemon):
    registration, _ = register(
        daemon,
        "t:A",
        before=reference("br:PublisherReference", "urn:test:sensor", "<t:Unit>7</t:Unit>"),
        after="<br:InitialTerminationTime>2099-01-01T00:00:00</br:InitialTerminationTime>",
    )
    assert daemon.get_property("br:PublisherReference", registration)[0].findtext("*/{*}Unit") == "7"
    assert [with_test_prefixes(topic) for topic in daemon.get_property("br:Topic", registration)] == ["t:A"]
    assert daemon.get_property("rl:TerminationTime", registration)[0].text == "2099-01-01T00:00:00Z"
    with refused("UnableToModifyResourcePropertyFault"):
        daemon.update_property("<br:Demand>true</br:Demand>", registration)

    lease = "<rl:RequestedLifetimeDuration>PT0.2S</rl:RequestedLifetimeDuration>"
    daemon.call(f"<rl:SetTerminationTime>{lease}</rl:SetTerminationTime>", registration)
    wait_until(lambda: not daemon.exists(registration), "the registration's end")


def test_each_bad_registration_gets_its_typed_fault(daemon):
    demand = "<br:Demand>true</br:Demand>"
    with refused("PublisherRegistrationRejectedFault", "PublisherReference"):
        register(daemon, "t:A", after=demand)
    with refused("PublisherRegistrationRejectedFault", "this broker's own"):
        register(daemon, "t:A", before=reference("br:PublisherReference", daemon.endpoint), after=demand)
    with refused("InvalidTopicExpressionFault"):
        register(daemon, "t:A[")
    with refused("UnacceptableInitialTerminationTimeFault", "not in the future"):
        register(daemon, after="<br:InitialTerminationTime>2001-01-01T00:00:00Z</br:InitialTerminationTime>")
    with refused("Sender", "Demand"):
        register(daemon, after="<br:Demand>perhaps</br:Demand>")
