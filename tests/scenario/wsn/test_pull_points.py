"""CreatePullPoint, GetMessages and DestroyPullPoint."""

from datetime import UTC, datetime, timedelta

import pytest

from harness.api import Api, id_of
from harness.client import refused
from harness.envelopes import envelope, qos, subscribe
from harness.metrics import metric
from harness.tools import wait_until


def numbers(messages):
    return [each.number for each in messages]


def backlog_of(daemon, pull_point):
    return Api(daemon).get(f"pull-points/{id_of(pull_point)}")["delivery"]["backlog"]


def dropped_at_an_end(daemon):
    return metric(daemon, "wsnd_messages_dropped_total", reason="subscription_ended")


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


@pytest.mark.parametrize("restart", [None, "crash", "stop"])
def test_what_an_ended_subscription_had_matched_stays_in_the_pull_point(new_daemon, restart):
    daemon = new_daemon(settings={"limits.max_subscriptions_per_user": 3})
    pull_point = daemon.create_pull_point()
    ended, lapsed = daemon.subscribe(pull_point, "t:A"), daemon.subscribe(pull_point, "t:B")
    daemon.publish("t:A", 1, 2)
    daemon.publish("t:B", 3)
    daemon.unsubscribe(ended)
    daemon.renew(lapsed, "PT0.1S")
    wait_until(lambda: metric(daemon, "wsnd_subscriptions") == 0, "the lease to end")
    if restart == "crash":
        daemon.crash_and_restart()
    elif restart:
        daemon.stop()
        daemon.start()
    daemon.publish("t:A", 4)
    daemon.publish("t:B", 5)
    assert not daemon.exists(ended) and not daemon.exists(lapsed)
    assert metric(daemon, "wsnd_subscriptions") == 0
    with refused("SubscribeCreationFailedFault", "max_subscriptions_per_user"):
        daemon.subscribe(pull_point)
    wait_until(lambda: backlog_of(daemon, pull_point) == 3, "the pull point to show them")
    pulled = daemon.pull(pull_point, 1) + daemon.pull(pull_point)
    assert backlog_of(daemon, pull_point) == 0
    assert [(each.number, each.subscription) for each in pulled] == [(1, ended), (2, ended), (3, lapsed)]
    for _ in range(2):
        wait_until(lambda: daemon.post(envelope(subscribe(pull_point))).status == 200, "room in the quota")
    assert metric(daemon, "wsnd_subscriptions") == 2


def test_the_end_of_a_feeding_subscription_is_announced_once(daemon, consumer):
    daemon.subscribe(consumer, "sys:SubscriptionEnded")
    pull_point = daemon.create_pull_point()
    first, last = daemon.subscribe(pull_point, "t:A"), daemon.subscribe(pull_point, "t:B")
    daemon.publish("t:A", 1)
    daemon.unsubscribe(first)
    assert numbers(daemon.pull(pull_point)) == [1]
    daemon.publish("t:C", 2)  # commits after the removal of the first
    daemon.unsubscribe(last)
    ended = [each.payload.get("subscription") for each in consumer.wait_for(2)]
    assert ended == [id_of(first), id_of(last)]


def test_a_pause_holds_back_only_what_is_published_during_it(daemon):
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, "t:A")
    daemon.publish("t:A", 1)
    daemon.pause(subscription)
    daemon.publish("t:A", 2)
    assert numbers(daemon.pull(pull_point)) == [1]
    daemon.resume(subscription)
    daemon.pause(subscription)
    daemon.publish("t:A", 3)
    daemon.unsubscribe(subscription)
    daemon.stop()
    daemon.start()
    assert numbers(daemon.pull(pull_point)) == [2]
    wait_until(lambda: dropped_at_an_end(daemon) == 1, "the last message to be dropped")


@pytest.mark.parametrize("restart", [False, True])
def test_an_end_during_a_pause_keeps_earlier_messages_that_were_overtaken(daemon, restart):
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, "t:A", policy=qos(OrderPolicy="PriorityOrder"))
    daemon.publish("t:A", 1, delivery=qos(Priority=2))
    daemon.publish("t:A", 2)
    daemon.pause(subscription)
    daemon.publish("t:A", *range(3, 603), delivery=qos(Priority=1))  # more than one page of the backlog
    daemon.publish("t:A", 603, delivery=qos(Priority=-1))
    daemon.unsubscribe(subscription)
    if restart:
        daemon.stop()
        daemon.start()
    assert numbers(daemon.pull(pull_point)) == [1, 2]
    wait_until(lambda: dropped_at_an_end(daemon) == 601, "those of the pause to be dropped")


def test_an_end_during_a_pause_keeps_an_earlier_message_that_has_yet_to_start(daemon):
    pull_point = daemon.create_pull_point()
    subscription = daemon.subscribe(pull_point, "t:A")
    soon = datetime.now(UTC) + timedelta(seconds=1.5)
    daemon.publish("t:A", 1, delivery=qos(StartTime=soon.isoformat()))
    daemon.pause(subscription)
    daemon.publish("t:A", 2)
    daemon.unsubscribe(subscription)
    assert numbers(wait_until(lambda: daemon.pull(pull_point), "the message to start")) == [1]
    wait_until(lambda: dropped_at_an_end(daemon) == 1, "that of the pause to be dropped")


def test_an_operator_or_the_pull_points_end_drops_what_a_subscription_left(daemon):
    pull_point = daemon.create_pull_point()
    removed, ended = daemon.subscribe(pull_point, "t:A"), daemon.subscribe(pull_point, "t:B")
    daemon.publish("t:A", 1)
    daemon.publish("t:B", 2, 3, 4)
    Api(daemon).delete(f"subscriptions/{id_of(removed)}")
    daemon.unsubscribe(ended)
    assert numbers(daemon.pull(pull_point, 1)) == [2]
    daemon.call("<wsnt:DestroyPullPoint/>", pull_point)
    wait_until(lambda: dropped_at_an_end(daemon) == 3, "the rest to be dropped")
