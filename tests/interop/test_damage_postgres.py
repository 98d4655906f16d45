"""Damage in a PostgreSQL store is noticed, and costs no more than what it hit."""

import pytest

from harness.damage import (
    PAGE_SIZE,
    TOPIC,
    DamageStories,
    PostgresStore,
    assert_tells_of_damage,
    store_backlog,
)


@pytest.fixture
def store(database, new_daemon):
    return PostgresStore(new_daemon, database)


class TestOnPostgresql(DamageStories):
    pass


@pytest.fixture
def own_store(new_database, new_daemon):
    return PostgresStore(new_daemon, new_database())


def overwrite_page(store, table, page, byte):
    path = store.database.data / store.sql(f"SELECT pg_relation_filepath('{table}')")
    store.database.stop()
    with path.open("r+b") as file:
        file.seek(page * PAGE_SIZE)
        file.write(byte * PAGE_SIZE)
    store.database.start()


def zero_a_page_of_the_second_large_message(store):
    """The server then fails every query that reads it, with "missing chunk"."""
    chunks = store.sql("SELECT reltoastrelid::regclass FROM pg_class WHERE oid = 'journal'::regclass")
    page = store.sql(
        f"SELECT (ctid::text::point)[0] FROM {chunks} WHERE chunk_seq = 5 ORDER BY chunk_id OFFSET 1 LIMIT 1"
    )
    overwrite_page(store, chunks, int(page), b"\0")


@pytest.mark.parametrize("replayed", [False, True])
def test_a_message_that_the_server_cannot_read_costs_only_itself(own_store, consumer, replayed):
    store = own_store
    subscription = store_backlog(store, consumer, [1, 2, 3], padding=20000)
    if replayed:
        store.replay_all()
    zero_a_page_of_the_second_large_message(store)
    store.daemon.start().resume(subscription)
    store.daemon.publish(TOPIC, 4)
    assert consumer.wait_for_number(4) == [1, 3, 4]
    assert_tells_of_damage(store.daemon)


def test_a_salvage_passes_a_message_that_the_server_cannot_read(own_store, consumer):
    subscription = store_backlog(own_store, consumer, [1, 2, 3], padding=20000)
    zero_a_page_of_the_second_large_message(own_store)
    assert "cannot be read" in own_store.salvage()
    own_store.daemon.start().resume(subscription)
    assert consumer.wait_for_number(3) == [1, 3]


def test_a_salvage_passes_a_page_that_the_server_cannot_read(own_store, consumer):
    subscription = store_backlog(own_store, consumer, range(300))
    lost = int(own_store.sql("SELECT count(*) FROM journal WHERE (ctid::text::point)[0] = 2"))
    overwrite_page(own_store, "journal", 2, b"\xff")
    assert own_store.salvage().count("cannot be read, on its page 2") == 1
    own_store.daemon.start().resume(subscription)
    assert 0 < lost == 300 - len(consumer.wait_for_number(299))


def test_a_store_is_checked_while_its_nodes_run(store, consumer):
    store_backlog(store, consumer, [1, 2])
    store.daemon.start()
    assert "2 deliveries in backlogs" in store.check(status=0).stdout
