"""Damage in an SQLite store is noticed, and costs no more than what it hit."""

import os
import random
import re

import pytest

from harness.damage import (
    PAGE_SIZE,
    TOPIC,
    DamageStories,
    SqliteStore,
    assert_tells_of_damage,
    delivery_of,
    price,
    priced,
    store_backlog,
)
from harness.envelopes import qos
from harness.tools import BUILD, run, wait_until

NUMBERS = range(300)


@pytest.fixture
def store(new_daemon):
    return SqliteStore(new_daemon)


class TestOnSqlite(DamageStories):
    pass


def numbers_on(page):
    return {int(number) for number in re.findall(rb"price (\d+)", page)}


def messages_kept(store):
    """From outside, where a count would fail on the damaged page."""
    return int(store.sql("SELECT sum(ncell) FROM dbstat WHERE name = 'journal' AND pagetype = 'leaf'"))


def store_large_backlog(store, consumer, policy=""):
    """Over the size up to which a start checks every page."""
    subscription = store.daemon.subscribe(consumer, TOPIC, policy=policy)
    store.daemon.pause(subscription)
    for number in range(20):
        store.daemon.publish(TOPIC, *priced(number, padding=900000))
    store.daemon.stop()
    return subscription


@pytest.mark.parametrize("missing", [1, 100, 4096, 8192, 20000])
def test_a_file_that_is_cut_short_is_refused(store, consumer, missing):
    store_backlog(store, consumer, NUMBERS)
    os.truncate(store.file, store.file.stat().st_size - missing)
    before = store.file.read_bytes()
    assert f"cut short by {missing} bytes" in store.start_in_vain()
    assert store.file.read_bytes() == before


def test_a_file_that_is_cut_short_after_a_crash_is_refused(store, consumer):
    store_backlog(store, consumer, NUMBERS)
    store.daemon.start().create_pull_point()
    store.daemon.kill()
    os.truncate(store.file, store.file.stat().st_size // 2 + 100)
    assert "is damaged" in store.start_in_vain()


@pytest.mark.parametrize("place", [0, 0.5])
@pytest.mark.parametrize("replayed", [False, True])
def test_a_zeroed_page_of_the_journal_costs_only_its_messages(store, consumer, place, replayed):
    subscription = store_backlog(store, consumer, NUMBERS)
    if replayed:
        store.replay_all()
        store.sql("UPDATE head SET trimmed = 0")
    lost = numbers_on(store.zero_page("journal", place))
    store.daemon.start().resume(subscription)
    store.daemon.publish(TOPIC, 1000)
    assert lost and consumer.wait_for_number(1000) == [*sorted(set(NUMBERS) - lost), 1000]
    assert_tells_of_damage(store.daemon)


def test_garbage_is_collected_around_a_zeroed_page(store, consumer):
    subscription = store_backlog(store, consumer, range(2000))
    store.zero_page("journal")
    daemon = store.daemon.start()
    daemon.unsubscribe(subscription)
    daemon.publish(TOPIC, *range(500))
    wait_until(lambda: messages_kept(store) < 100, lambda: f"the garbage to go: {messages_kept(store)}")
    assert_tells_of_damage(daemon)


def test_a_backlog_that_cannot_be_read_shows_in_its_health_and_stops_no_other(store, new_consumer):
    stopped, other = new_consumer(), new_consumer()
    subscription = store_large_backlog(store, stopped)
    store.zero_page("runs")
    daemon = store.daemon.start()
    daemon.resume(subscription)
    wait_until(lambda: delivery_of(daemon, subscription)["health"] == "retrying", "its health to tell")
    assert "damaged" in delivery_of(daemon, subscription)["last_error"]
    assert_tells_of_damage(daemon)
    daemon.subscribe(other, TOPIC)
    daemon.publish(TOPIC, 100)
    assert other.wait_for_number(100) == [100]


def wait_until_all_is_recorded(store):
    wait_until(lambda: store.sql("SELECT floor = position FROM head") == "1", "the floor to reach the head")


@pytest.mark.parametrize("table", ["runs", "runs_highest"])
def test_runs_that_cannot_be_written_keep_no_delivery_from_being_recorded(store, new_consumer, table):
    behind, other = new_consumer(), new_consumer()
    store.daemon.subscribe(other, "t:Other")
    subscription = store_large_backlog(store, behind)
    store.zero_page(table)
    daemon = store.daemon.start()
    daemon.publish(TOPIC, *range(20, 200))
    daemon.publish("t:Other", 1)
    wait_until_all_is_recorded(store)
    assert_tells_of_damage(daemon)
    daemon.kill()

    store.salvage()
    daemon.start().resume(subscription)
    daemon.publish("t:Other", 2)
    assert other.wait_for_number(2) == [1, 2]
    assert behind.wait_for_number(199) == list(range(20 if table == "runs" else 0, 200))


def test_what_cannot_be_taken_out_of_a_run_is_not_read_again(store, consumer):
    subscription = store_large_backlog(store, consumer, qos(OrderPolicy="PriorityOrder"))
    store.zero_page("runs_lowest")
    daemon = store.daemon.start()
    daemon.resume(subscription)
    consumer.wait_for_number(19)
    wait_until_all_is_recorded(store)
    daemon.pause(subscription)
    daemon.publish(TOPIC, 1000)
    for number in range(20, 31):  # more than the queue keeps in memory, so it reads from before the old ones
        daemon.publish(TOPIC, *priced(number, padding=900000), delivery=qos(Priority=5))
    daemon.resume(subscription)
    assert consumer.wait_for_number(1000) == [*range(31), 1000]


def test_an_ended_queue_with_damaged_runs_keeps_no_other_from_being_collected(store, consumer):
    damaged = store_large_backlog(store, consumer)
    store.zero_page("runs_highest")
    daemon = store.daemon.start()
    for subscription in damaged, *(daemon.subscribe(consumer, "t:Other") for _ in range(10)):
        daemon.unsubscribe(subscription)
    wait_until_all_is_recorded(store)
    wait_until(lambda: store.sql("SELECT count(*) FROM queues WHERE ended") == "1", "the others to go")


@pytest.mark.parametrize(("table", "place"), [("journal", 1), ("catalog", 0), ("pins", 0), ("currents", 0)])
def test_a_zeroed_page_that_the_broker_cannot_do_without_is_refused(store, consumer, table, place):
    store_backlog(store, consumer, NUMBERS)
    store.zero_page(table, place)
    assert "--salvage" in store.start_in_vain()


@pytest.mark.parametrize("table", ["head", "pins", "queues", "currents", "claims", "runs_highest"])
def test_a_salvage_loses_no_delivery_to_a_zeroed_page_of_another_table(store, consumer, table):
    subscription = store_backlog(store, consumer, NUMBERS)
    store.zero_page(table)
    store.salvage()
    store.daemon.start().resume(subscription)
    store.daemon.publish(TOPIC, 1000)
    assert consumer.wait_for_number(1000) == [*NUMBERS, 1000]


def test_a_salvage_without_the_head_repeats_nothing_to_a_consumer_that_kept_up(store, consumer):
    daemon = store.daemon
    daemon.pause(daemon.subscribe(consumer, TOPIC))  # its backlog keeps the messages in the journal
    daemon.subscribe(consumer, TOPIC)
    daemon.publish(TOPIC, *priced(*NUMBERS))
    consumer.wait_for_number(NUMBERS[-1])
    wait_until(
        lambda: store.sql("SELECT floor = (SELECT position FROM head) FROM spare_floor") == "1",
        "the cursor to be dropped",
    )
    daemon.stop()
    store.zero_page("head")
    store.salvage()
    daemon.start().publish(TOPIC, 1000)
    assert consumer.wait_for_number(1000) == [*NUMBERS, 1000]


def test_a_salvage_finds_the_pages_between_damaged_ones(store, consumer):
    subscription = store_backlog(store, consumer, range(1000))
    pages = store.leaves("journal")
    lost = set().union(*(numbers_on(store.zero(pages[place])) for place in (0, 5, 7, 8, -1)))
    before = store.file.read_bytes()
    assert f"Lost with their messages: {len(lost)} deliveries" in store.salvage()
    assert store.file.read_bytes() == before
    store.daemon.start().resume(subscription)
    store.daemon.publish(TOPIC, 1000)
    assert consumer.wait_for_number(1000) == sorted(set(range(1001)) - lost)


def test_a_salvage_goes_on_after_a_zeroed_page_of_backlogs(store, consumer):
    for _ in range(150):
        store.daemon.pause(store.daemon.subscribe(consumer, TOPIC))
    store_backlog(store, consumer, NUMBERS)
    pages = store.sql("SELECT pageno, ncell FROM dbstat WHERE name = 'runs' AND pagetype = 'leaf'").split()
    assert len(pages) > 5
    lost = 0
    for page, runs in (pages[place].split("|") for place in (1, 3)):
        store.zero(int(page))
        lost += int(runs) + 1  # the run above a leaf, which SQLite reaches only through it
    whole = int(re.search(r"(\d+) deliveries in backlogs", store.salvage())[1])
    assert 151 * len(NUMBERS) - 128 * lost <= whole < 151 * len(NUMBERS)


def test_a_salvage_passes_a_large_message_that_has_lost_a_page(store, consumer):
    subscription = store_backlog(store, consumer, [1, 2, 3], padding=40000)
    pages = store.sql("SELECT pageno FROM dbstat WHERE name = 'journal' AND pagetype = 'overflow'").split()
    store.zero(int(pages[len(pages) // 2 - 1]))
    store.salvage()
    store.daemon.start().resume(subscription)
    assert consumer.wait_for_number(3) == [1, 3]


@pytest.mark.parametrize("missing", [100, 20000])
def test_what_is_left_of_a_cut_file_is_salvaged(store, consumer, missing):
    subscription = store_backlog(store, consumer, NUMBERS)
    store.sql("VACUUM")  # so that no free page is at the end
    os.truncate(store.file, store.file.stat().st_size - missing)
    printed = store.salvage()
    assert f"cut short by {missing} bytes" in printed
    owed = int(re.search(r"(\d+) deliveries in backlogs", printed)[1])
    store.daemon.start().resume(subscription)
    store.daemon.publish(TOPIC, 1000)
    assert 200 < owed == len(consumer.wait_for_number(1000)) - 1


def test_a_check_says_why_it_cannot_begin(store, tmp_path):
    assert "in use by another wsnd" in store.check(status=1).stderr
    store.daemon.stop()
    assert "into a folder" in store.check("--salvage", "postgresql://127.0.0.1/new", status=1).stderr
    assert "no store in" in run(BUILD / "wsnd", "--check-store", "--data", tmp_path / "none", status=1).stderr
    assert not (tmp_path / "none").exists()
    assert "goes with --check-store" in run(BUILD / "wsnd", "--salvage", tmp_path, status=2).stderr


@pytest.mark.parametrize("seed", range(int(os.environ.get("WSND_DAMAGE_SEEDS", 3))))
def test_whatever_is_hit_a_salvage_is_sound_and_delivers_nothing_changed(store, consumer, seed):
    chance = random.Random(seed)
    subscription = store_backlog(store, consumer, NUMBERS)
    data = bytearray(store.file.read_bytes())
    for _ in range(10):
        # Most of a small table's page is empty; its header and its rows lie at the two ends.
        page, near_an_end = chance.randrange(1, len(data) // PAGE_SIZE), chance.randrange(-300, 30)
        data[page * PAGE_SIZE + near_an_end % PAGE_SIZE] = chance.randrange(256)
    store.file.write_bytes(data)
    store.salvage()
    if store.daemon.start().exists(subscription):
        store.daemon.resume(subscription)
        store.daemon.publish(TOPIC, *priced(1000))
        numbers = consumer.wait_for_number(1000)
        assert numbers == sorted(set(numbers))
        assert all(each.payload.text == price(each.number) for each in consumer.messages)
