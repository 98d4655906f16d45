"""What a release has stored opens whole in this one, on PostgreSQL."""

import pytest

from harness.damage import second_database
from harness.server import ServerError
from harness.stored import (
    COPIES,
    FIXTURES,
    FORMATS,
    check_enlarged,
    check_whole,
    enlarge_format_1,
    unpack_sqlite,
)
from harness.tools import BUILD, Port, run, wait_until

each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


def restore(database, folder):
    """Returns a function that runs SQL on the store."""
    dump = (folder / "postgresql.sql").read_text()
    run(database.programs / "psql", database.url, "--no-psqlrc", "--set=ON_ERROR_STOP=1", stdin=dump)
    return lambda statement: database.sql(f"SET search_path = wsnd; {statement}")


@each_format
def test_a_postgresql_store_opens_whole(database, new_daemon, consumer, folder):
    restore(database, folder)
    daemon = new_daemon("--store", database.url, start=False, topics=None)
    check_whole(daemon, consumer, folder / "postgresql.json")
    assert (FIXTURES / f"format-{database.sql('SELECT format FROM wsnd.head')}/postgresql.sql").exists()


@each_format
def test_an_sqlite_store_moves_into_postgresql_whole(database, new_daemon, consumer, folder):
    daemon = new_daemon("--store", database.url, start=False, topics=None)
    unpack_sqlite(folder, daemon)
    run(BUILD / "wsnd", "--data", daemon.data, "--store", database.url, "--move-store")
    check_whole(daemon, consumer, folder / "sqlite.json")


@each_format
def test_a_salvage_of_a_sound_store_is_whole(database, new_daemon, consumer, folder):
    restore(database, folder)
    new = second_database(database)
    assert (
        "Damage" not in run(BUILD / "wsnd", "--store", database.url, "--check-store", "--salvage", new).stdout
    )
    check_whole(new_daemon("--store", new, start=False, topics=None), consumer, folder / "postgresql.json")


def test_an_upgrade_that_is_killed_half_way_is_finished_by_two_nodes(database, new_daemon, consumer):
    sql = restore(database, FIXTURES / "format-1")
    middle = enlarge_format_1(sql, lambda text: f"(position('{text}'::bytea IN data) > 0)")
    sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_sleep(300); RETURN NEW; END';"
        f"CREATE TRIGGER stall BEFORE UPDATE ON journal FOR EACH ROW"
        f" WHEN (old.position = {middle}) EXECUTE FUNCTION stall()"
    )
    first, second = (new_daemon("--store", database.url, start=False, topics=None) for _ in range(2))
    first.spawn()
    session = wait_until(lambda: sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    first.kill()
    sql(f"SELECT pg_terminate_backend({session})")
    sql("DROP TRIGGER stall ON journal")
    assert 0 < int(sql("SELECT count(checksum) FROM journal")) < COPIES

    for node in first, second:
        node.spawn()
    for node in first, second:
        node.wait_for_log("listening on")
        node.stop()
    assert "has not been upgraded" not in run(BUILD / "wsnd", "--store", database.url, "--check-store").stdout
    check_enlarged(first, consumer, FIXTURES / "format-1/postgresql.json")


def test_an_upgrade_is_refused_beside_an_older_node_and_shuts_out_a_frozen_one(
    database, new_daemon, background, own
):
    sql = restore(database, FIXTURES / "format-1")
    join = (
        "INSERT INTO wsnd.nodes SELECT {}, 'older:8420', pid, backend_start, now() + interval '1 h',"
        " false, 0, 0, '{{}}' FROM pg_stat_activity WHERE pid = pg_backend_pid()"
    )
    older = background(
        database.programs / "psql", database.url, "-c", join.format(98), "-c", "SELECT pg_sleep(300)"
    )
    session = wait_until(lambda: sql("SELECT pid FROM nodes WHERE epoch = 98"))
    try:
        refusal = run(
            BUILD / "wsnd", "--listen", own(Port()).address, "--store", database.url, status=1
        ).stderr
        assert "stop every node" in refusal and "older:8420" in refusal
        assert sql("SELECT format FROM head") == "1"

        sql("UPDATE nodes SET expires = now() WHERE epoch = 98")  # as if it had frozen
        new_daemon("--store", database.url, topics=None)
        assert sql("SELECT ended FROM nodes WHERE epoch = 98") == "t"
        with pytest.raises(ServerError, match="not-null"):
            sql(join.format(99))
    finally:
        sql(f"SELECT pg_terminate_backend({session})")
        older.wait()
