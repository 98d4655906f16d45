"""When the store cannot write, publishers are told so, and delivery goes on."""

import shutil

from harness.client import refused
from harness.envelopes import qos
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
