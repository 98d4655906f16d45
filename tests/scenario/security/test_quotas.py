"""What a caller makes the broker hold is charged to that caller."""

import pytest

from harness.api import Api, api_refused
from harness.bayeux import LongPolling, Session, bayeux_refused
from harness.client import refused
from harness.envelopes import FULL, XPATH, event, expression, message, notify, qos
from harness.metrics import metric
from harness.tools import wait_until
from harness.users import write_users


@pytest.fixture
def limited(new_daemon, tmp_path):
    """limited(**limits) is a daemon with those settings of [limits], and its users ann and bob."""

    def make(settings=None, **limits):
        users = write_users(tmp_path, {"ann": "all", "bob": "all"})
        daemon = new_daemon(
            config=f"[auth]\nusers = {users}\n[role all]\nadmin = yes\n",
            settings={f"limits.{key}": value for key, value in limits.items()} | (settings or {}),
        )
        return daemon, daemon.client(login=("ann", "ann")), daemon.client(login=("bob", "bob"))

    return make


def send_once(client, message_id, number, to=None, reliability="Persistent"):
    delivery = qos(Idempotent="true", EventReliability=reliability)
    headers = f"<wsa:MessageID>{message_id}</wsa:MessageID><qos:Delivery>{delivery}</qos:Delivery>"
    return client.call(notify(message("t:A", number)), to, headers=headers).status


def producer_of(size):
    return "urn:" + "p" * size


def numbers(messages):
    return [each.number for each in messages]


def test_an_idempotent_message_id_has_a_longest_length(daemon):
    point = daemon.create_pull_point()
    assert send_once(daemon, "urn:" + "x" * 1020, 1, point) == 202
    with refused("Sender", "max_message_id_length"):
        send_once(daemon, "urn:" + "x" * 1021, 2, point)
    assert numbers(daemon.pull(point)) == [1]


def test_a_notify_to_a_pull_point_is_charged_to_its_owner(limited):
    daemon, ann, bob = limited(max_publish_rate=1)
    anns, bobs = ann.create_pull_point(), bob.create_pull_point()
    daemon.publish(None, *range(500), to=anns)
    with refused("Receiver", "max_publish_rate"):
        daemon.publish(None, 1, to=anns)
    with refused("Receiver", "max_publish_rate"):
        ann.publish("t:A", 1)
    daemon.publish(None, 1, to=bobs)


def test_the_byte_rate_counts_more_than_the_payload(limited):
    _, ann, bob = limited(max_publish_byte_rate=100)
    ann.publish("t:A", 1, producer=producer_of(30_000))
    with refused("Receiver", "max_publish_byte_rate"):
        ann.publish("t:A", 2)
    bob.publish("t:A", 3)


@pytest.mark.parametrize("limit", ["limits.max_stored_bytes_per_user", "qos.max_bytes_per_consumer"])
def test_a_queue_counts_whole_messages_also_after_a_restart(limited, limit):
    daemon, ann, _ = limited({limit: 35_000})
    point = ann.create_pull_point()
    for number in range(5):  # each holds its producer's address twice: alone, and in the reference
        daemon.publish(None, number, to=point, producer=producer_of(5000))
    daemon.stop()
    daemon.start()
    daemon.publish(None, 5, to=point, producer=producer_of(5000))
    assert numbers(ann.pull(point)) == [3, 4, 5]
    wait_until(lambda: metric(ann, "wsnd_backlog_bytes") == 0, "the bytes to be given back")


def test_a_reply_to_a_pull_is_limited_by_whole_messages(limited):
    daemon, ann, _ = limited({"delivery.pull_bytes": 25_000})
    point = ann.create_pull_point()
    daemon.publish(None, *range(3), to=point, producer=producer_of(5000))
    assert [numbers(ann.pull(point)) for _ in range(2)] == [[0, 1], [2]]


@pytest.mark.parametrize("reliability", ["Persistent", "BestEffort"])
def test_a_repeat_is_accepted_though_its_first_copy_filled_a_queue(limited, reliability):
    _, ann, _ = limited({"qos.allow_reject": "yes"})
    point = ann.create_pull_point()
    ann.subscribe(point, "t:A", policy=qos(DiscardPolicy="RejectNewEvents", MaxEventsPerConsumer=1))
    assert [send_once(ann, "urn:first", 1, reliability=reliability) for _ in range(2)] == [202, 202]
    with refused("Receiver", "RejectNewEvents"):
        send_once(ann, "urn:second", 2, reliability=reliability)
    assert numbers(ann.pull(point)) == [1]
    wait_until(lambda: metric(ann, "wsnd_backlog_messages") == 0, "the queue to have room")
    assert send_once(ann, "urn:second", 2, reliability=reliability) == 202
    assert numbers(ann.pull(point)) == [2]
    assert metric(ann, "wsnd_messages_ignored_total", reason="duplicate") == 1


def dead_letters(client, count):
    """Once `count` messages have died in this run of the broker, and all that were kept are stored."""
    wait_until(lambda: metric(client, "wsnd_messages_dropped_total", reason="dead_letter") == count, "deaths")
    return Api(client).get("dead-letters")["dead_letters"]


def test_dead_letters_of_one_message_share_it_and_can_be_retried(limited, consumer):
    daemon, ann, _ = limited()
    consumer.fail(400)
    for _ in range(20):
        ann.subscribe(consumer, "t:A", policy=qos(MaxAttempts=1))
    ann.publish("t:A", event(1, "x" * 100_000))
    wait_until(lambda: len(dead_letters(ann, 20)) == 20, "all to be stored")
    assert metric(ann, "wsnd_dead_letter_bytes") < 210_000  # twice, if a period of sharing ended meanwhile
    daemon.stop()
    daemon.start()
    consumer.come_back()
    assert Api(ann).post("dead-letters/retry", all=True)["count"] == 20
    assert consumer.wait_for(20) and all(b"x" * 100_000 in each.body for each in consumer.requests)
    wait_until(lambda: metric(ann, "wsnd_dead_letter_bytes") == 0, "the charge to end")


def test_dead_letters_take_up_to_half_of_their_owners_quota(limited, consumer):
    daemon, ann, bob = limited(max_stored_bytes_per_user=100_000)
    consumer.fail(400)
    ann.subscribe(consumer, "t:A", policy=qos(MaxAttempts=1))
    ann.publish("t:A", *(event(n, "x" * 20_000) for n in range(3)))
    wait_until(lambda: len(dead_letters(ann, 3)) == 2, "two to be stored")
    assert metric(ann, "wsnd_dead_letters_not_kept_total") == 1
    daemon.wait_for_log("max_dead_letter_bytes_per_user")
    daemon.stop()
    daemon.start()
    wait_until(lambda: metric(ann, "wsnd_dead_letter_bytes") > 40_000, "the stored letters to be counted")

    def kept_of_four(client):
        point = client.create_pull_point()
        daemon.publish(None, *(event(n, "x" * 20_000) for n in range(4)), to=point)
        return len(client.pull(point))

    assert (kept_of_four(ann), kept_of_four(bob)) == (2, 4)
    Api(ann).post("dead-letters/purge", all=True)
    wait_until(lambda: kept_of_four(ann) == 4, "the purge to make room")


def test_a_user_has_so_many_topics_by_whichever_way_they_come(limited, own):
    daemon, ann, bob = limited(max_topics_per_user=5)
    ann.publish("A/B/C", 1)  # each step counts
    with refused("Sender", "max_topics_per_user"):
        ann.call(notify(*(message(f"A/D{n}", n) for n in range(3))))
    ann.call(notify(*(message(f"A/D{n}", n) for n in range(2))))
    daemon.crash_and_restart()
    assert daemon.reload()

    registered = ann.call("<br:RegisterPublisher/>").text("//br:ConsumerReference")
    for client, to in (ann, None), (daemon, registered):
        with refused("Sender", "max_topics_per_user"):
            client.publish("E", 1, to=to)
    with api_refused(413, "max_topics_per_user"):
        Api(ann).post("topics", topic="E")
    with api_refused(413, "max_topics_per_user"):
        Api(ann).post("messages", topic="E", payload="<a/>")
    browser = own(Session(LongPolling(ann)))
    browser.handshake()
    with bayeux_refused(413, "max_topics_per_user"):
        browser.publish("/E", 1)

    bob.publish("F", 1)
    ann.publish("F", 2)
    Api(ann).delete("topics", topic="A/D0")
    ann.publish("E", 1)


def test_by_default_one_user_leaves_a_tenth_of_the_topics(limited):
    _, ann, bob = limited(max_topics=100)
    with refused("Sender", "max_topics_per_user"):
        for first in range(100):
            ann.publish(f"T{first}", 1)
    bob.call(notify(*(message(f"B{n}", n) for n in range(5))))


def test_a_large_branch_is_deleted_whole(daemon):
    daemon.call(notify(message("A", 0), *(message(f"A/T{n}", n) for n in range(1200))))
    before = metric(daemon, "wsnd_topics")
    Api(daemon).delete("topics", topic="A")
    daemon.crash_and_restart()
    assert metric(daemon, "wsnd_topics") == before - 1201


def test_reference_parameters_are_limited_for_each_subscription_and_each_user(limited, consumer):
    daemon, ann, bob = limited(max_record_size=40_000, max_record_bytes_per_user=80_000)

    def subscribe(client, size):  # the parameter is kept twice: as a header, and in the reference
        return client.subscribe(consumer, "t:A", parameters=f"<t:Key>{'k' * size}</t:Key>")

    with refused("SubscribeCreationFailedFault", "max_record_size"):
        subscribe(ann, 20_000)
    first, second = subscribe(ann, 15_000), subscribe(ann, 15_000)
    with refused("SubscribeCreationFailedFault", "max_record_bytes_per_user"):
        subscribe(ann, 15_000)
    subscribe(bob, 15_000)
    ann.unsubscribe(first)
    subscribe(ann, 15_000)

    daemon.stop()
    daemon.command += [
        "--set",
        "limits.max_record_size=1KiB",
        "--set",
        "limits.max_record_bytes_per_user=1KiB",
    ]
    daemon.start()
    ann.renew(second, "PT1H")
    ann.publish("t:A", 1)
    assert consumer.wait_for(3)


def test_a_login_publishes_on_what_its_own_registrations_cover(limited):
    daemon, ann, bob = limited({"publishers.require_registration": "yes"})

    def register(client, topic, dialect=FULL):
        body = f"<br:RegisterPublisher>{expression('br:Topic', topic, dialect)}</br:RegisterPublisher>"
        return client.call(body).text("//br:PublisherRegistrationReference")

    twins = [register(ann, "t:A//.") for _ in range(2)]
    register(ann, "t:Q[true()]", XPATH)
    register(bob, "t:B")
    daemon.crash_and_restart()
    ann.publish("t:Q", 1)
    for twin in twins:
        ann.publish("t:A/Deep", 1)
        ann.call("<br:DestroyRegistration/>", twin)
    for topic in "t:A/Deep", "t:B", None:
        with refused("Sender", "RegisterPublisher"):
            ann.publish(topic, 1)
    bob.publish("t:B", 1)
