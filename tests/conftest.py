"""The fixtures of the scenario and interop tests."""

import itertools
from contextlib import ExitStack, closing

import pytest

pytest.register_assert_rewrite(
    "harness.bayeux",
    "harness.client",
    "harness.console",
    "harness.damage",
    "harness.process",
    "harness.tools",
)

from harness.bayeux import LongPolling, Session  # noqa: E402
from harness.browser import DESKTOP, Chromium  # noqa: E402
from harness.consumer import Consumer  # noqa: E402
from harness.daemon import Daemon  # noqa: E402
from harness.postgres import Postgres  # noqa: E402
from harness.process import Process  # noqa: E402
from harness.tools import require  # noqa: E402

QUICK_DATABASE = {"fsync": "off", "wal_retrieve_retry_interval": "100ms"}


@pytest.fixture
def own():
    """own(thing) returns it, and calls its close() when the test ends, last owned first."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def new_daemon(own, tmp_path, request):
    """new_daemon(*arguments, start=True, **options); see Daemon. Its log is shown if the test fails."""
    daemons = request.node.daemons = []

    def make(*arguments, start=True, **options):
        daemons.append(own(Daemon(tmp_path / f"daemon{len(daemons)}", *arguments, **options)))
        return daemons[-1].start() if start else daemons[-1]

    return make


@pytest.fixture
def new_consumer(own):
    return lambda **options: own(Consumer(**options))


@pytest.fixture
def background(own, tmp_path):
    """background(*command) starts a Process, which must exit 0 on SIGTERM unless the test ends it."""
    numbers = itertools.count()
    return lambda *command, env=None: own(
        Process(tmp_path / f"process{next(numbers)}", *command, env=env)
    ).spawn()


@pytest.fixture
def new_database():
    """new_database(**options); see Postgres. Name it before new_daemon, so that it outlives the daemons."""
    require("initdb")
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Postgres(QUICK_DATABASE, **options))


@pytest.fixture(scope="session")
def common_database():
    require("initdb")
    with Postgres(QUICK_DATABASE) as database:
        yield database


@pytest.fixture
def database(common_database):
    """An empty store, on a server that other tests use too: to stop or change one, take new_database."""
    common_database.sql("DROP SCHEMA IF EXISTS wsnd CASCADE")
    return common_database


@pytest.fixture
def daemon(new_daemon):
    return new_daemon()


@pytest.fixture
def consumer(new_consumer):
    return new_consumer()


@pytest.fixture
def join(own):
    """join(daemon, channels, **filter) is a Bayeux Session that has shaken hands and subscribed."""

    def make(client, channels=None, transport=LongPolling, handshake=None, **ext):
        session = own(Session(transport(client)))
        session.handshake(**(handshake or {}))
        if channels:
            session.subscribe(channels, **ext)
        return session

    return make


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with closing(Chromium(tmp_path_factory.mktemp("chromium"))) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    """A Browser that the tests of one file share. A script error on its page fails the test."""
    yield chromium
    chromium.open("about:blank")
    chromium.resize(*DESKTOP)
    assert not chromium.errors()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    for daemon in getattr(item, "daemons", []) if report.failed else []:
        report.sections.append((f"log of {daemon.url}", daemon.whole_log[-4000:]))
