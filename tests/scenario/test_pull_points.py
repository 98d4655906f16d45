"""CreatePullPoint, GetMessages and DestroyPullPoint."""

from harness.client import refused
from harness.tools import wait_until


def numbers(messages):
    return [each.number for each in messages]


def test_a_pull_takes_the_oldest_and_removes_them(daemon):
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, "t:A")
    assert daemon.pull(pull_point) == []
    daemon.publish("t:A", 1, 2, 3, 4)
    daemon.publish("t:B", 5)
    assert daemon.pull(pull_point, 0) == []
    (first,) = daemon.pull(pull_point, 1)
    assert (first.number, first.topic, first.subscription) == (1, "t:A", subscription)
    assert numbers(daemon.pull(pull_point)) == [2, 3, 4]
    assert daemon.pull(pull_point) == []


def test_a_notify_to_a_pull_point_reaches_it_alone(daemon, consumer):
    pull_point, other = daemon.create_pull_point(), daemon.create_pull_point()
    daemon.subscribe(consumer)
    daemon.publish("t:A", 1, to=pull_point)
    daemon.publish("t:A", 2)
    assert numbers(daemon.pull(pull_point)) == [1]
    assert daemon.pull(other) == []
    assert consumer.wait_for_number(2) == [2]


def test_another_broker_can_feed_a_pull_point(new_daemon):
    near, far = new_daemon(), new_daemon()
    pull_point = near.create_pull_point()
    far.subscribe(pull_point, "t:A")
    far.publish("t:A", 1)
    assert numbers(wait_until(lambda: near.pull(pull_point), "the message")) == [1]


def test_destroying_a_pull_point_ends_the_subscriptions_that_feed_it(daemon):
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, "t:A")
    daemon.call("<wsnt:DestroyPullPoint/>", pull_point)
    wait_until(lambda: not daemon.exists(subscription), "the subscription's end")
    with refused("ResourceUnknownFault"):
        daemon.pull(pull_point)
    with refused("ResourceUnknownFault"):
        daemon.publish("t:A", 1, to=pull_point)
    with refused("ResourceUnknownFault"):
        daemon.call("<wsnt:DestroyPullPoint/>", pull_point)
    with refused("SubscribeCreationFailedFault"):
        daemon.subscribe(pull_point)


def test_a_bad_maximum_takes_nothing(daemon):
    pull_point = daemon.create_pull_point()
    daemon.publish("t:A", 1, to=pull_point)
    for most in -1, "many":
        with refused("Sender", "MaximumNumber"):
            daemon.pull(pull_point, most)
    assert numbers(daemon.pull(pull_point)) == [1]
