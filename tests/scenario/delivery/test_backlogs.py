"""What backlogs cost: rows in the store, copies in memory, and whether consumers that hang hold others up."""

import socket
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from harness.envelopes import event, qos
from harness.metrics import metric
from harness.server import queued_for
from harness.tools import wait_until

KIB = 1024
QUICK_RETRIES = {"delivery.first_retry": "10ms", "delivery.longest_retry": "50ms"}
LITTLE_MEMORY = QUICK_RETRIES | {"delivery.backlog_memory": "256KiB"}


def large(number, size=100 * KIB):
    return event(number, "x" * size)


@pytest.fixture
def silent_host():
    """The address of a host that takes connections, and never reads."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"


def restart_with_empty_memory(daemon):
    """A clean stop gives every owed message its row, so all are read back."""
    daemon.stop()
    daemon.start()


def test_subscriptions_that_are_behind_cost_few_rows_and_get_everything(new_daemon, new_consumer):
    daemon = new_daemon(settings=QUICK_RETRIES)
    consumer, dead = new_consumer(), new_consumer()
    consumer.go_down()
    dead.go_down()
    daemon.subscribe(consumer, "t:Orders")
    for _ in range(199):
        daemon.subscribe(dead, "t:Orders")
    daemon.publish("t:Orders", *range(2000))
    wait_until(lambda: metric(daemon, "wsnd_backlog_messages") == 400_000, "the queues to take them in")
    daemon.stop()
    with closing(sqlite3.connect(daemon.data / "wsnd.db")) as store:
        owed, rows = store.execute(
            "SELECT sum(row_count), (SELECT count(*) FROM runs) + (SELECT count(*) FROM backlog) FROM queues"
        ).fetchone()
    assert owed == 400_000
    assert rows < owed / 100
    daemon.start()
    consumer.come_back()
    assert consumer.wait_for_number(1999) == list(range(2000))


def test_consumers_that_hang_share_one_copy_of_a_message(new_daemon, silent_host):
    daemon = new_daemon(settings={"server.shutdown_timeout": "0s"})
    for _ in range(40):
        daemon.subscribe(silent_host, "t:Orders")
    daemon.publish("t:Orders", large(1, 1024 * KIB))
    wait_until(lambda: metric(daemon, "wsnd_backlog_messages") == 40, "the queues to take it in")
    restart_with_empty_memory(daemon)
    wait_until(lambda: metric(daemon, "wsnd_delivery_requests_total") >= 40, "a request to each")
    assert metric(daemon, "wsnd_read_back_messages_total") == 1
    assert 1024 * KIB < metric(daemon, "wsnd_read_back_bytes") < 1025 * KIB
    assert wait_until(lambda: queued_for(urlsplit(silent_host).port)) < 40 * 256 * KIB


def test_consumers_that_hang_keep_to_the_budget_and_starve_nobody(new_daemon, new_consumer, silent_host):
    daemon = new_daemon(settings=LITTLE_MEMORY | {"delivery.timeout": "10m", "server.shutdown_timeout": "0s"})
    consumer = new_consumer()
    consumer.go_down()
    daemon.subscribe(consumer, "t:Orders")
    daemon.publish("t:Orders", 0, *map(large, range(1, 11)))
    for number in range(12):
        daemon.subscribe(silent_host, f"t:Other{number}")
        daemon.publish(f"t:Other{number}", large(number))
    wait_until(lambda: metric(daemon, "wsnd_backlog_messages") == 23, "the queues to take them in")
    restart_with_empty_memory(daemon)
    wait_until(lambda: metric(daemon, "wsnd_read_back_waiting") >= 10, "the budget to be used up")
    consumer.come_back()
    assert consumer.wait_for_number(10) == list(range(11))
    assert metric(daemon, "wsnd_read_back_waiting") >= 10
    assert metric(daemon, "wsnd_read_back_bytes") < 256 * KIB + 2 * 101 * KIB


def test_queues_that_wait_for_memory_get_it_in_turn(new_daemon, new_consumer, silent_host):
    daemon = new_daemon(settings=LITTLE_MEMORY | {"delivery.timeout": "500ms"})
    consumer = new_consumer()
    consumer.go_down()
    for number, address in enumerate([silent_host] * 4 + [consumer.url]):
        daemon.subscribe(address, f"t:Topic{number}")
        daemon.publish(f"t:Topic{number}", large(number))
    wait_until(lambda: metric(daemon, "wsnd_backlog_messages") == 5, "the queues to take them in")
    restart_with_empty_memory(daemon)
    wait_until(lambda: metric(daemon, "wsnd_read_back_waiting") >= 2, "the budget to be used up")
    consumer.come_back()
    consumer.wait_for_number(4)


def feed_pull_point(daemon, sources, payload):
    """Two rounds of messages, through a subscription for each of `sources` topics."""
    pull_point = daemon.create_pull_point()
    for source in range(sources):
        daemon.subscribe(pull_point, f"t:Topic{source}")
    for number in range(2 * sources):
        daemon.publish(f"t:Topic{number * 7 % sources}", payload(number))
    restart_with_empty_memory(daemon)
    return pull_point


def test_a_pull_point_merges_more_than_fits_in_memory(new_daemon):
    daemon = new_daemon(settings=LITTLE_MEMORY)
    pull_point = feed_pull_point(daemon, 30, lambda number: large(number, 20 * KIB))
    numbers = []
    while messages := daemon.pull(pull_point):
        numbers += [message.number for message in messages]
        assert metric(daemon, "wsnd_read_back_bytes") < 256 * KIB + 2 * 21 * KIB
    assert numbers == list(range(60))


def test_a_pull_reads_only_from_the_subscriptions_whose_messages_it_takes(daemon):
    pull_point = feed_pull_point(daemon, 50, event)
    assert [message.number for message in daemon.pull(pull_point, 1)] == [0]
    wait_until(lambda: metric(daemon, "wsnd_read_back_bytes") == 0, "the windows to be emptied")
    before = metric(daemon, "wsnd_read_back_messages_total")
    assert [message.number for message in daemon.pull(pull_point, 3)] == [1, 2, 3]
    assert metric(daemon, "wsnd_read_back_messages_total") - before == 6  # both messages of each


def test_a_batch_that_is_never_acknowledged_does_not_keep_memory_from_others(new_daemon):
    daemon = new_daemon(settings=LITTLE_MEMORY | {"delivery.timeout": "100ms"})
    *abandoned, read = (daemon.create_pull_point() for _ in range(4))
    for number, pull_point in enumerate([*abandoned, read]):
        daemon.publish("t:Orders", large(number, 200 * KIB), to=pull_point)
    restart_with_empty_memory(daemon)
    for pull_point in abandoned:
        assert len(daemon.pull(pull_point, extensions=qos(Acknowledge=""))) == 1
    assert [message.number for message in daemon.pull(read)] == [3]
    assert [message.number for message in daemon.pull(abandoned[0])] == [0]
