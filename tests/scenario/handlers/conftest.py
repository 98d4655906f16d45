import pytest

from harness.handlers import sign
from harness.history import QUICK_RETRIES


@pytest.fixture
def broker(new_daemon):
    """Not started: harness.handlers.configure() does that."""
    return new_daemon(start=False, settings=QUICK_RETRIES | {"qos.allow_reject": "yes"})


@pytest.fixture
def service(new_consumer):
    return new_consumer(respond=sign, validate=False)
