"""What a caller makes the broker hold is charged to that caller."""

import pytest

from harness.client import refused
from harness.envelopes import message, notify, qos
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
