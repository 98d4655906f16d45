"""The Delivery header of Notify, and the children of GetMessages that make a pull safe."""

from harness.client import refused
from harness.envelopes import message, notify, qos


def test_an_idempotent_repeat_is_accepted_and_not_published(daemon, consumer):
    daemon.subscribe(consumer, "t:A")
    delivery = "<qos:Delivery><qos:Idempotent>true</qos:Idempotent></qos:Delivery>"
    for number, identity in [(1, "a"), (2, "a"), (3, "b")]:
        daemon.call(
            notify(message("t:A", number)), headers=f"{delivery}<wsa:MessageID>{identity}</wsa:MessageID>"
        )
    assert consumer.wait_for_number(3) == [1, 3]
    with refused("Sender", "MessageID"):
        daemon.call(notify(message("t:A", 4)), headers=delivery)


def test_a_bad_delivery_header_refuses_the_notify(daemon):
    with refused("UnrecognizedPolicyRequestFault", "Urgency"):
        daemon.publish("t:A", 1, delivery=qos(Urgency=1))
    with refused("UnsupportedPolicyRequestFault", "Priority"):
        daemon.publish("t:A", 1, delivery=qos(Priority=40000))
    with refused("NoCurrentMessageOnTopicFault"):
        daemon.current("t:A")


def test_a_quality_or_a_message_that_would_be_passed_over_refuses_the_notify(daemon):
    sound = message("t:A", 1)
    with refused("Sender", "Priority", "Delivery element"):
        daemon.call(notify(sound), headers=qos(Priority=5))
    with refused("Sender", "no effect in Notify"):
        daemon.call(notify(sound, f"<qos:Delivery>{qos(Priority=5)}</qos:Delivery>"))
    with refused("Sender", "Priority is given twice"):
        daemon.publish("t:A", 1, delivery=qos(Priority=1) + qos(Priority=2))
    with refused("Sender", "Idempotent"):
        daemon.publish("t:A", 1, delivery=qos(Idempotent="surely"))
    with refused("Sender", "notificationMessage"):
        daemon.call(notify(sound, sound.replace("NotificationMessage", "notificationMessage")))
    with refused("NoCurrentMessageOnTopicFault"):
        daemon.current("t:A")


def test_a_misspelt_acknowledge_removes_no_message(daemon):
    pull_point = daemon.create_pull_point()
    daemon.publish("t:A", 1, to=pull_point)
    for slip in "<qos:Acknowlege/>", "<wsnt:Acknowledge/>", "<Acknowledge/>":
        with refused("UnableToGetMessagesFault", "Acknowledge in urn:wsnd:qos:1"):
            daemon.pull(pull_point, extensions=slip)
    assert [each.number for each in daemon.pull(pull_point, extensions="<t:Wait/>")] == [1]


def test_a_batch_comes_again_until_it_is_acknowledged(daemon):
    pull_point = daemon.create_pull_point()
    daemon.publish("t:A", 1, 2, to=pull_point)

    def pull(acknowledge):
        children = "<wsnt:MaximumNumber>1</wsnt:MaximumNumber>" + qos(Wait="PT20S", Acknowledge=acknowledge)
        reply = daemon.call(f"<wsnt:GetMessages>{children}</wsnt:GetMessages>", pull_point)
        return reply.messages[0].number, reply.text("//qos:Batch")

    (first, _), (again, batch) = pull(""), pull("")
    assert (first, again, pull(batch)[0]) == (1, 1, 2)


def test_a_message_is_current_only_between_its_start_and_its_expiry(daemon):
    daemon.publish("t:Held", 1, delivery=qos(StartTime="2999-01-01T00:00:00Z"))
    daemon.publish("t:Expired", 2, delivery=qos(StopTime="2020-01-01T00:00:00Z"))
    daemon.publish(
        "t:Valid", 3, delivery=qos(StartTime="2020-01-01T00:00:00Z", StopTime="2999-01-01T00:00:00Z")
    )
    for _ in range(2):
        with refused("NoCurrentMessageOnTopicFault", "held until 2999"):
            daemon.current("t:Held")
        with refused("NoCurrentMessageOnTopicFault", "expired at 2020"):
            daemon.current("t:Expired")
        assert daemon.current("t:Valid").get("n") == "3"
        daemon.crash_and_restart()
