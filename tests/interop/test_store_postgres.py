"""The store's CUnit suites on PostgreSQL: the contract that SQLite passes too, and several nodes."""

import pytest

from harness.tools import BUILD, run


@pytest.mark.parametrize("suite", ["store", "store_shared"])
def test_the_suite_passes_on_postgresql(database, suite):
    run(BUILD / "unit-tests", suite, env={"WSND_TEST_STORE": database.url}, timeout=240)
    assert database.sql("SELECT format FROM wsnd.head") == "2", "the suite did not use the database"
