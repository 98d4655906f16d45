"""The store's CUnit suites on PostgreSQL: the contract that SQLite passes too, and several nodes."""

import pytest

from harness.postgres import Postgres
from harness.tools import BUILD, require, run


@pytest.mark.parametrize("suite", ["store", "store_shared"])
def test_the_suite_passes_on_postgresql(suite):
    require("initdb")
    with Postgres({"fsync": "off"}) as database:
        run(BUILD / "unit-tests", suite, env={"WSND_TEST_STORE": database.url}, timeout=240)
        assert "head" in database.run("psql", database.url, "-Atc", r"\dt wsnd.*")
