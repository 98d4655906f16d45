"""What a release has stored opens whole in this one."""

import sqlite3
from contextlib import closing, suppress
from functools import partial

import pytest

from harness.damage import sqlite_sql
from harness.stored import (
    COPIES,
    FIXTURES,
    FORMATS,
    check_enlarged,
    check_whole,
    enlarge_format_1,
    unpack_sqlite,
)
from harness.tools import BUILD, run, wait_until


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_an_sqlite_store_opens_whole(new_daemon, consumer, folder):
    daemon = new_daemon(start=False, topics=None)
    unpack_sqlite(folder, daemon)
    check_whole(daemon, consumer, folder / "sqlite.json")


def test_the_format_that_is_written_has_a_fixture(daemon):
    daemon.stop()
    with closing(sqlite3.connect(daemon.data / "wsnd.db")) as connection:
        ((version,),) = connection.execute("PRAGMA user_version")
    assert (FIXTURES / f"format-{version}/sqlite.db.gz").exists()


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_salvage_of_a_sound_store_is_whole(new_daemon, consumer, folder):
    old, new = new_daemon(start=False), new_daemon(start=False, topics=None)
    unpack_sqlite(folder, old)
    assert (
        "Damage" not in run(BUILD / "wsnd", "--data", old.data, "--check-store", "--salvage", new.data).stdout
    )
    check_whole(new, consumer, folder / "sqlite.json")


def test_an_upgrade_that_is_killed_half_way_goes_on_at_the_next_start(new_daemon, consumer):
    daemon = new_daemon(start=False, topics=None)
    unpack_sqlite(FIXTURES / "format-1", daemon)
    sql = partial(sqlite_sql, daemon.data / "wsnd.db")
    middle = enlarge_format_1(sql, lambda text: f"instr(data, CAST('{text}' AS BLOB))")
    sql(f"INSERT INTO pins SELECT position, 1 FROM backlog WHERE position > {middle - COPIES // 2}")
    for_ever = (
        "WITH RECURSIVE ones (one) AS (SELECT 1 UNION ALL SELECT 1 FROM ones) SELECT count(*) FROM ones"
    )
    sql(
        f"CREATE TRIGGER stall BEFORE UPDATE ON journal WHEN old.position = {middle}"
        f" BEGIN SELECT ({for_ever}); END"
    )

    def done():
        with suppress(sqlite3.OperationalError):
            return int(sql("SELECT count(checksum) FROM journal"))
        return 0

    daemon.spawn().wait_for_log("upgrading the store")
    try:
        wait_until(done, "a step of the upgrade")
    finally:
        daemon.kill()
    assert done() < COPIES // 2 + 100
    sql("DROP TRIGGER stall")
    check = (BUILD / "wsnd", "--data", daemon.data, "--check-store")
    assert "has not been upgraded" in run(*check).stdout
    check_enlarged(daemon, consumer, FIXTURES / "format-1/sqlite.json")
    assert "has not been upgraded" not in run(*check).stdout


def test_rows_that_format_1_left_unjudged_are_evaluated(new_daemon, consumer):
    """The subscription with `@n > 3` is given the rows of the one without a filter, marked as unjudged."""
    folder = FIXTURES / "format-1"
    daemon = new_daemon(start=False, topics=None)
    unpack_sqlite(folder, daemon)
    with closing(sqlite3.connect(daemon.data / "wsnd.db")) as connection, connection:
        ((selective,),) = connection.execute(
            "SELECT value ->> 'queue' FROM catalog WHERE value LIKE '%@n > 3%'"
        )
        ((plain,),) = connection.execute(
            "SELECT value ->> 'queue' FROM catalog WHERE kind = 'subscription' AND value LIKE '%/plain%'"
        )
        connection.execute("DELETE FROM backlog WHERE queue = ?", [selective])
        connection.execute("UPDATE pins SET count = count + 1")
        for table, changes in ("backlog", ", unjudged = 1"), ("queues", ""):
            connection.execute(f"CREATE TEMP TABLE copy AS SELECT * FROM {table} WHERE queue = {plain}")
            assert connection.execute(f"UPDATE copy SET queue = {selective}{changes}").rowcount
            connection.execute(f"REPLACE INTO {table} SELECT * FROM copy")
            connection.execute("DROP TABLE copy")
    check_whole(daemon, consumer, folder / "sqlite.json")
