"""The qualities of service of subscriptions and of messages, pushed and pulled."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from harness import envelopes
from harness.client import refused
from harness.envelopes import local_name, qos
from harness.tools import wait_until

TOPIC = "t:Orders"


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def numbers(messages):
    return [message.number for message in messages]


def policy_of(daemon, resource):
    (policy,) = daemon.get_property("wsnt:SubscriptionPolicy", resource)
    return {local_name(child): child.text for child in policy}


def drops(watcher, reason):
    return sum(
        int(each.payload.get("count")) for each in watcher.messages if each.payload.get("reason") == reason
    )


@pytest.fixture
def watcher(daemon, new_consumer):
    watcher = new_consumer()
    daemon.subscribe(watcher, "sys:MessagesDropped")
    return watcher


def publish_mixed(daemon):
    """Five messages that each order and each discard policy treats differently."""
    for number, priority, hours in [(1, 0, 3), (2, 5, 4), (3, -2, 2), (4, 5, 1), (5, 1, None)]:
        daemon.publish(
            TOPIC, number, delivery=qos(Priority=priority) + (qos(Timeout=f"PT{hours}H") if hours else "")
        )


@pytest.mark.parametrize("crash", [False, True])
def test_every_order_and_discard_policy(daemon, new_consumer, crash):
    cases = [
        (qos(OrderPolicy="FifoOrder"), [1, 2, 3, 4, 5]),
        (qos(OrderPolicy="PriorityOrder"), [2, 4, 5, 1, 3]),
        (qos(OrderPolicy="DeadlineOrder"), [4, 3, 1, 2, 5]),
        (qos(MaxEventsPerConsumer=3), [3, 4, 5]),
        (qos(DiscardPolicy="AnyOrder", MaxEventsPerConsumer=3), [3, 4, 5]),
        (qos(DiscardPolicy="LifoOrder", MaxEventsPerConsumer=3), [1, 2, 3]),
        (qos(DiscardPolicy="PriorityOrder", MaxEventsPerConsumer=3), [2, 4, 5]),
        (qos(DiscardPolicy="DeadlineOrder", MaxEventsPerConsumer=3), [1, 2, 5]),
    ]
    made = []
    for policy, expected in cases:
        consumer, fed = new_consumer(), daemon.create_pull_point()
        own = daemon.call(f"<wsnt:CreatePullPoint>{policy}</wsnt:CreatePullPoint>").text(
            "//wsa:Address[parent::wsnt:PullPoint]"
        )
        subscription = daemon.subscribe(consumer, TOPIC, policy=policy)
        daemon.pause(subscription)
        daemon.subscribe(fed, TOPIC, policy=policy)
        daemon.subscribe(own, TOPIC)
        made.append((consumer, subscription, (fed, own), expected))
    publish_mixed(daemon)
    if crash:
        daemon.crash_and_restart()
    for consumer, subscription, pull_points, expected in made:
        daemon.resume(subscription)
        assert numbers(consumer.wait_for(len(expected))) == expected
        assert [numbers(daemon.pull(each)) for each in pull_points] == [expected, expected]


def test_reject_new_events_faults_the_publisher_and_stores_nothing(new_daemon, consumer):
    daemon = new_daemon(settings={"qos.allow_reject": "yes"})
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, TOPIC, policy=qos(DiscardPolicy="RejectNewEvents", MaxEventsPerConsumer=2))
    daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, 1)
    with refused("Receiver", "RejectNewEvents"):
        daemon.publish(TOPIC, 2, 3)
    daemon.publish(TOPIC, 4)
    daemon.crash_and_restart()
    assert daemon.pull(pull_point, 0) == []
    with refused("Receiver", "RejectNewEvents"):
        daemon.publish(TOPIC, 5)
    assert numbers(daemon.pull(pull_point)) == [1, 4]
    daemon.publish(TOPIC, 6, 7)
    assert sorted(set(consumer.wait_for_number(7))) == [1, 4, 6, 7]


@pytest.mark.parametrize(
    ("policy", "fault", "words"),
    [
        (qos(Speed="High"), "UnrecognizedPolicyRequestFault", "Speed"),
        ("<t:Other/>", "UnrecognizedPolicyRequestFault", "Other"),
        (qos(OrderPolicy="LifoOrder"), "UnsupportedPolicyRequestFault", "PriorityOrder"),
        (qos(DiscardPolicy="RejectNewEvents"), "UnsupportedPolicyRequestFault", "qos.allow_reject"),
        (qos(MaxEventsPerConsumer=2000001), "UnsupportedPolicyRequestFault", "2000000"),
        (qos(MaximumBatchSize=0), "UnsupportedPolicyRequestFault", "1 or more"),
    ],
)
def test_a_bad_policy_is_refused(daemon, consumer, policy, fault, words):
    with refused(fault, words):
        daemon.subscribe(consumer, TOPIC, policy=policy)


def test_a_bad_quality_refuses_the_whole_notify(daemon, consumer):
    daemon.subscribe(consumer, TOPIC)
    with refused("Sender", "Priority", "32767"):
        daemon.publish(TOPIC, 1, delivery=qos(Priority=40000))
    daemon.publish(TOPIC, 2)
    assert consumer.wait_for_number(2) == [2]


def test_the_policy_in_force_is_a_property_that_can_be_changed(new_daemon, consumer):
    daemon = new_daemon(settings={"qos.maximum_batch_size": 7})
    subscription = daemon.subscribe(consumer, TOPIC, policy=qos(OnResume="All"))
    assert policy_of(daemon, subscription)["MaximumBatchSize"] == "7"
    daemon.pause(subscription)
    publish_mixed(daemon)
    changed = qos(OrderPolicy="PriorityOrder", MaximumBatchSize=2)
    daemon.update_property(f"<wsnt:SubscriptionPolicy>{changed}</wsnt:SubscriptionPolicy>", subscription)
    daemon.crash_and_restart()
    assert policy_of(daemon, subscription)["OrderPolicy"] == "PriorityOrder"
    daemon.resume(subscription)
    consumer.wait_for(5)
    assert [numbers(request.messages) for request in consumer.requests] == [[2, 4], [5, 1], [3]]


def test_changing_one_policy_leaves_the_others_to_their_defaults(daemon, consumer):
    subscription = daemon.subscribe(consumer, TOPIC, policy=qos(OnResume="All"))
    daemon.wsnctl("change", subscription, "--batch-size", "5")
    daemon.stop()
    daemon.configure("[qos]\norder_policy = AnyOrder\non_resume = None\n")
    policy = policy_of(daemon.start(), subscription)
    assert {"MaximumBatchSize": "5", "OnResume": "All", "OrderPolicy": "AnyOrder"}.items() <= policy.items()


def topics_folder(tmp_path, topics):
    declarations = f'xmlns="{envelopes.NS["wstop"]}" xmlns:qos="urn:wsnd:qos:1" targetNamespace="urn:test"'
    (tmp_path / "topics").mkdir()
    (tmp_path / "topics/alarms.xml").write_text(f"<TopicNamespace {declarations}>\n{topics}</TopicNamespace>")
    return tmp_path / "topics"


def test_a_topic_gives_defaults_to_its_messages_and_subscriptions(new_daemon, tmp_path, consumer):
    topics = f"""<Topic name="Alarms">
                <qos:SubscriptionDefaults>{qos(OrderPolicy="PriorityOrder")}</qos:SubscriptionDefaults>
                <Topic name="Fire"><qos:Delivery>{qos(Priority=9)}</qos:Delivery></Topic>
              </Topic>"""
    daemon = new_daemon(topics=topics_folder(tmp_path, topics))
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, "t:Alarms//.")
    daemon.publish("t:Alarms/Door", 1)
    daemon.publish("t:Alarms/Fire", 2, delivery=qos(Priority=-1))
    daemon.publish("t:Alarms/Fire", 3)
    assert numbers(daemon.pull(pull_point)) == [3, 1, 2]


def test_an_unknown_default_stops_the_start(new_daemon, tmp_path):
    topics = f"""<Topic name="Alarms"><qos:Delivery>{qos(Speed=1)}</qos:Delivery></Topic>"""
    daemon = new_daemon(topics=topics_folder(tmp_path, topics), start=False)
    assert daemon.spawn().wait() == 1
    assert 'alarms.xml:2: "Speed" is not a quality of service' in daemon.log


@pytest.mark.parametrize("crash", [False, True])
def test_on_resume(daemon, new_consumer, crash):
    consumers = {mode: new_consumer() for mode in ("All", "Latest", "None")}
    subscriptions = [
        daemon.subscribe(each, "t:*", policy=qos(OnResume=mode)) for mode, each in consumers.items()
    ]
    for subscription in subscriptions:
        daemon.pause(subscription)
    for number, topic in enumerate("ABABC", 1):
        daemon.publish(f"t:{topic}", number)
    if crash:
        daemon.crash_and_restart()
    for subscription in subscriptions:
        daemon.resume(subscription)
    daemon.publish("t:A", 6)
    assert [each.wait_for_number(6) for each in consumers.values()] == [[1, 2, 3, 4, 5, 6], [3, 4, 5, 6], [6]]


def test_on_resume_latest_applies_to_best_effort_messages(daemon, consumer):
    subscription = daemon.subscribe(consumer, "t:*", policy=qos(OnResume="Latest"))
    daemon.pause(subscription)
    for number, topic in enumerate("ABAB", 1):
        daemon.publish(f"t:{topic}", number, delivery=qos(EventReliability="BestEffort"))
    daemon.resume(subscription)
    assert consumer.wait_for_number(4) == [3, 4]


def test_a_best_effort_message_does_not_overtake_the_backlog_after_a_restart(daemon):
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, TOPIC)
    daemon.publish(TOPIC, 1, 2)
    daemon.stop()
    daemon.start()
    daemon.publish(TOPIC, 3, delivery=qos(EventReliability="BestEffort"))
    assert numbers(daemon.pull(pull_point)) == [1, 2, 3]


@pytest.mark.parametrize("crash", [False, True])
def test_a_start_time_holds_one_message_and_no_other(daemon, consumer, crash):
    daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, 1, delivery=qos(StartTime=in_seconds(3600)))
    due = time.time() + 2.2
    daemon.publish(TOPIC, 2, delivery=qos(StartTime=datetime.fromtimestamp(due, UTC).isoformat()))
    daemon.publish(TOPIC, 3)
    consumer.wait_for_number(3)
    if crash:
        daemon.crash_and_restart()
    assert set(consumer.wait_for_number(2)) == {2, 3}
    assert time.time() >= due - 0.001


def test_a_message_that_expires_is_dropped_and_announced(daemon, consumer, watcher):
    subscription = daemon.subscribe(consumer, TOPIC)
    daemon.pause(subscription)
    daemon.publish(TOPIC, 1, delivery=qos(Timeout="PT0.1S"))
    daemon.publish(TOPIC, 2, delivery=qos(StopTime=in_seconds(2.3)))
    daemon.publish(TOPIC, 3, delivery=qos(StopTime="2001-01-01T00:00:00Z"))
    daemon.publish(TOPIC, 4, delivery=qos(Timeout="PT1H"))
    wait_until(lambda: drops(watcher, "expired") == 3, "three expiries")
    assert subscription.endswith(watcher.messages[0].payload.get("subscription"))
    daemon.resume(subscription)
    assert consumer.wait_for_number(4) == [4]


def test_drops_from_a_full_queue_are_announced_and_logged_once(daemon, watcher):
    daemon.subscribe(daemon.create_pull_point(), TOPIC, policy=qos(MaxEventsPerConsumer=10))
    for start in range(0, 1000, 100):
        daemon.publish(TOPIC, *range(start, start + 100))
    wait_until(lambda: drops(watcher, "queue_full") == 990, "990 drops")
    assert 1 <= daemon.log.count("queue_full") <= 2


def test_a_queue_is_limited_by_bytes_too(new_daemon):
    daemon = new_daemon(settings={"qos.max_bytes_per_consumer": "25KiB"})
    pull_point = daemon.create_pull_point()
    daemon.subscribe(pull_point, TOPIC)
    daemon.publish(TOPIC, *(envelopes.event(number, "x" * 10000) for number in range(5)))
    assert numbers(daemon.pull(pull_point)) == [3, 4]


def test_pacing_waits_to_fill_a_batch(daemon, new_consumer):
    patient, brief = new_consumer(), new_consumer()
    daemon.subscribe(patient, TOPIC, policy=qos(MaximumBatchSize=3, PacingInterval="PT1H"))
    daemon.subscribe(brief, TOPIC, policy=qos(PacingInterval="PT0.2S"))
    for number in range(1, 5):
        daemon.publish(TOPIC, number)
    assert brief.wait_for_number(4) == [1, 2, 3, 4]
    patient.wait_for(3)
    assert [numbers(request.messages) for request in patient.requests] == [[1, 2, 3]]


def test_renewals_do_not_put_off_a_paced_batch(daemon, consumer):
    subscription = daemon.subscribe(consumer, TOPIC, policy=qos(PacingInterval="PT0.7S"))
    daemon.publish(TOPIC, 1)
    wait_until(lambda: daemon.renew(subscription, "PT1H") and consumer.messages, "the batch")


def test_any_order_has_several_requests_in_flight_and_fifo_has_one(daemon, new_consumer):
    unordered, ordered = new_consumer(), new_consumer()
    for consumer, order in [(unordered, "AnyOrder"), (ordered, "FifoOrder")]:
        consumer.hang()
        daemon.subscribe(consumer, TOPIC, policy=qos(OrderPolicy=order, MaximumBatchSize=1))
    daemon.publish(TOPIC, *range(20))
    unordered.wait_for_attempts(8)
    ordered.wait_for_attempts(1)
    assert (len(unordered.attempts), len(ordered.attempts)) == (8, 1)
    unordered.recover()
    ordered.recover()
    assert sorted(numbers(unordered.wait_for(20))) == numbers(ordered.wait_for(20)) == list(range(20))


def test_best_effort_is_delivered_but_does_not_outlive_the_broker(daemon):
    persistent, fleeting, passing = (daemon.create_pull_point() for _ in range(3))
    daemon.subscribe(persistent, TOPIC)
    daemon.subscribe(fleeting, TOPIC, policy=qos(EventReliability="BestEffort"))
    connection = daemon.subscribe(passing, TOPIC, policy=qos(ConnectionReliability="BestEffort"))
    daemon.publish(TOPIC, 1)
    daemon.publish(TOPIC, 2, delivery=qos(EventReliability="BestEffort"))
    assert numbers(daemon.pull(passing)) == [1, 2]
    assert daemon.current(TOPIC).get("n") == "2"
    daemon.crash_and_restart()
    assert numbers(daemon.pull(persistent)) == [1]
    assert daemon.pull(fleeting) == []
    assert not daemon.exists(connection)


@pytest.mark.parametrize("reliability", ["Persistent", "BestEffort"])
def test_only_an_idempotent_repeat_is_ignored(daemon, consumer, reliability):
    def send(number, idempotent):
        delivery = qos(EventReliability=reliability, Idempotent=idempotent)
        headers = f"<wsa:MessageID>urn:same</wsa:MessageID><qos:Delivery>{delivery}</qos:Delivery>"
        assert daemon.call(envelopes.notify(envelopes.message(TOPIC, number)), headers=headers).status == 202

    daemon.subscribe(consumer, TOPIC)
    send(1, "true")
    consumer.wait_for(1)
    if reliability == "Persistent":
        daemon.stop()
        daemon.start()
    send(2, "true")
    send(3, "false")
    assert consumer.wait_for_number(3) == [1, 3]


def test_an_unacknowledged_batch_comes_again_even_after_a_crash(daemon):
    def pull(acknowledge, most=2):
        body = f"<wsnt:MaximumNumber>{most}</wsnt:MaximumNumber>{qos(Acknowledge=acknowledge)}"
        reply = daemon.call(f"<wsnt:GetMessages>{body}</wsnt:GetMessages>", pull_point)
        return numbers(reply.messages), "".join(reply.all("//qos:Batch/text()"))

    pull_point = daemon.create_pull_point()
    daemon.publish(None, 1, 2, 3, 4, 5, to=pull_point)
    assert pull("")[0] == [1, 2]
    got, batch = pull("")
    assert got == [1, 2]
    assert pull(batch)[0] == [3, 4]
    daemon.crash_and_restart()
    assert pull(batch, 10)[0][-3:] == [3, 4, 5]
