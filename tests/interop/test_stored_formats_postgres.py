"""What a release has stored opens whole in this one, on PostgreSQL."""

import pytest

from harness.stored import FIXTURES, FORMATS, check_whole, unpack_sqlite
from harness.tools import BUILD, run

each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


@each_format
def test_a_postgresql_store_opens_whole(database, new_daemon, consumer, folder):
    dump = (folder / "postgresql.sql").read_text()
    run(database.programs / "psql", database.url, "--no-psqlrc", "--set=ON_ERROR_STOP=1", stdin=dump)
    daemon = new_daemon("--store", database.url, start=False, topics=None)
    check_whole(daemon, consumer, folder / "postgresql.json")
    assert (FIXTURES / f"format-{database.sql('SELECT format FROM wsnd.head')}/postgresql.sql").exists()


@each_format
def test_an_sqlite_store_moves_into_postgresql_whole(database, new_daemon, consumer, folder):
    daemon = new_daemon("--store", database.url, start=False, topics=None)
    unpack_sqlite(folder, daemon)
    run(BUILD / "wsnd", "--data", daemon.data, "--store", database.url, "--move-store")
    check_whole(daemon, consumer, folder / "sqlite.json")
