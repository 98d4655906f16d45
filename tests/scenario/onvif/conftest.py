import pytest

from harness.proxy import QUICK_RETRIES, Proxy


@pytest.fixture
def idle(new_daemon):
    return new_daemon(start=False, settings=QUICK_RETRIES)


@pytest.fixture
def proxy_of(own, idle):
    """Starts a daemon with one camera."""

    def make(camera, **keys):
        proxy = own(Proxy(idle, camera, **keys))
        idle.start()
        return proxy

    return make
