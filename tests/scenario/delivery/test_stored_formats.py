"""What a release has stored opens whole in this one."""

import sqlite3
from contextlib import closing

import pytest

from harness.stored import FIXTURES, FORMATS, check_whole, unpack_sqlite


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
