"""When the store cannot write, publishers are told so, and delivery goes on."""

import resource
import shutil
from contextlib import suppress

import pytest

from harness.api import Api, api_refused
from harness.client import Fault, refused
from harness.envelopes import event, qos
from harness.faulty import on_faulty_disk
from harness.history import QUICK_RETRIES
from harness.tools import wait_until

TOPIC = "t:Orders"


def test_a_backlog_drains_while_every_write_fails(new_daemon, consumer):
    daemon = on_faulty_disk(new_daemon, settings=QUICK_RETRIES)
    consumer.go_down()
    daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, *range(1500))
    daemon.stop()  # so that all of it has to be read from the store
    daemon.start()

    daemon.disk_full.touch()
    with refused("Receiver", "disk"):
        daemon.publish(TOPIC, 2000)
    assert daemon.get("/healthz").status == 503
    consumer.come_back()
    consumer.wait_for_number(1499)
    daemon.publish(TOPIC, 2001, delivery=qos(EventReliability="BestEffort"))
    consumer.wait_for_number(2001)

    daemon.disk_full.unlink()
    daemon.publish(TOPIC, 2002)
    assert consumer.wait_for_number(2002) == [*range(1500), 2001, 2002]
    wait_until(lambda: daemon.get("/healthz").status == 200, "the broker to be healthy again")


def test_a_nearly_full_disk_refuses_publishers_and_nothing_else(daemon, consumer):
    subscription = daemon.subscribe(consumer, TOPIC)
    daemon.pause(subscription)
    daemon.publish(TOPIC, 1)
    daemon.stop()
    daemon.command += ["--set", f"store.min_free_space={2 * shutil.disk_usage(daemon.data).total}"]
    daemon.start()
    with refused("Receiver", "store.min_free_space"):
        daemon.publish(TOPIC, 2)
    daemon.resume(subscription)
    assert consumer.wait_for_number(1) == [1]
    daemon.unsubscribe(subscription)


@pytest.mark.parametrize(("size", "batch"), [(20000, 5), (1000, 100)])
def test_a_disk_that_has_filled_takes_messages_again_once_the_backlog_drains(
    new_daemon, new_consumer, size, batch
):
    daemon = new_daemon(settings=QUICK_RETRIES | {"store.min_free_space": 0})
    consumer = new_consumer(validate=False)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (3 << 20, 3 << 20))
    consumer.go_down()
    daemon.subscribe(consumer, TOPIC)
    accepted = []

    def publish():
        numbers = range(len(accepted), len(accepted) + batch)
        with suppress(Fault):
            daemon.publish(TOPIC, *(event(number, "x" * size) for number in numbers))
            accepted.extend(numbers)
            return True
        return False

    while any(publish() for _ in range(5)):
        pass
    consumer.come_back()
    consumer.wait_for_number(accepted[-1])
    for _ in range(len(accepted) // batch):
        wait_until(publish, "a message to be accepted")
    assert consumer.wait_for_number(accepted[-1]) == accepted


def test_a_message_whose_sync_fails_is_not_called_refused(new_daemon):
    daemon = on_faulty_disk(new_daemon)
    pull_point = daemon.create_pull_point()
    daemon.syncs_fail.touch()
    with refused("Receiver", "may have been stored"):
        daemon.publish(None, 1, to=pull_point)
    assert b"may have been stored" not in daemon.get("/healthz").body
    daemon.kill()
    daemon.syncs_fail.unlink()
    daemon.start().publish(None, 2, to=pull_point)
    # Had the broker got to write anything else, that would have taken the first one's place in the log.
    assert [message.number for message in daemon.pull(pull_point)] in ([1, 2], [2])


def test_a_topic_that_could_not_be_deleted_is_not_announced_as_deleted(new_daemon, consumer):
    daemon = on_faulty_disk(new_daemon)
    for topic in "Kept", "Gone":
        Api(daemon).post("topics", topic=topic)
    daemon.subscribe(consumer, "sys:TopicDeleted")
    daemon.disk_full.touch()
    with api_refused(503, "disk"):
        Api(daemon).delete("topics", topic="Kept")
    daemon.disk_full.unlink()
    wait_until(lambda: daemon.get("/healthz").status == 200, "the broker to be healthy again")
    Api(daemon).delete("topics", topic="Gone")
    assert consumer.wait_for(1)[0].payload.get("topic") == "Gone"
