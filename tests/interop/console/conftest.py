import pytest

from harness.api import Api


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(
        settings={"namespaces.t": "urn:test", "server.name": "west", "delivery.first_retry": "1ms"}
    )


@pytest.fixture
def api(daemon):
    return Api(daemon)


@pytest.fixture
def visit(browser, daemon):
    return lambda view: browser.open(f"{daemon.url}/console/#/{view}")
