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


def zero_a_page_of_the_second_large_message(store):
    """The server then fails every query that reads it, with "missing chunk"."""
    chunks = store.sql("SELECT reltoastrelid::regclass FROM pg_class WHERE oid = 'journal'::regclass")
    page = store.sql(
        f"SELECT (ctid::text::point)[0] FROM {chunks} WHERE chunk_seq = 5 ORDER BY chunk_id OFFSET 1 LIMIT 1"
    )
    path = store.database.data / store.sql(f"SELECT pg_relation_filepath('{chunks}')")
    store.database.stop()
    with path.open("r+b") as file:
        file.seek(int(page) * PAGE_SIZE)
        file.write(bytes(PAGE_SIZE))
    store.database.start()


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
