import pytest

from harness.daemon import INLINE_FILTERS
from harness.notification import locate, section
from harness.tools import Port

QUICK = {"delivery.first_retry": "1ms", "delivery.longest_retry": "20ms", "corba.poll_interval": "5ms"}
QUICK |= {"federation.check_interval": "20ms"}


@pytest.fixture
def new_service(own, new_daemon):
    """A daemon with the channel Quotes on t:Quotes; it has `corba_port`, `factory` and `quotes`."""

    def make(settings=None, config="", corba="", **options):
        port = own(Port())
        config = section(port, corba, Quotes="t:Quotes") + config
        daemon = new_daemon(config=config, settings=INLINE_FILTERS | QUICK | (settings or {}), **options)
        daemon.corba_port, daemon.factory, daemon.quotes = port, locate(port), locate(port, "Quotes")
        return daemon

    return make


@pytest.fixture
def service(new_service):
    return new_service()
