"""Damage in an SQLite store is noticed, and costs no more than what it hit."""

import os
import re

import pytest

from harness.damage import TOPIC, DamageStories, SqliteStore, assert_tells_of_damage, store_backlog
from harness.tools import wait_until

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


@pytest.mark.parametrize(("table", "place"), [("journal", 1), ("catalog", 0), ("pins", 0), ("currents", 0)])
def test_a_zeroed_page_that_the_broker_cannot_do_without_is_refused(store, consumer, table, place):
    store_backlog(store, consumer, NUMBERS)
    store.zero_page(table, place)
    assert "--salvage" in store.start_in_vain()
