"""A build with no optional module, as ./bootstrap check-minimal makes it. The smoke tests run on it too."""

import pytest

from harness.tools import BUILD, run

SECTIONS = {
    "--with-postgresql": "[store]\nurl = postgresql://127.0.0.1/wsnd",
    "--with-amqp": "[amqp erp]\nurl = amqp://127.0.0.1\naddress = queue://orders\nsend = orders",
    "--with-xmlsec": "[wss]\ntrust = authorities.pem",
    "--with-xslt": "[handler mask]\ntopics = orders\nxslt = mask.xsl",
}


@pytest.mark.parametrize("program", ["wsnd", "wsnctl"])
def test_no_optional_library_is_linked(program):
    needed = run("readelf", "--dynamic", BUILD / program).stdout
    assert "libxml2" in needed
    assert [each for each in ("libpq", "libqpid", "libxmlsec", "xslt") if each in needed] == []


@pytest.mark.parametrize("flags", [[], ["--check-config"]], ids=["start", "check"])
@pytest.mark.parametrize("option", SECTIONS)
def test_a_section_is_refused_with_the_option_that_it_needs(new_daemon, option, flags):
    daemon = new_daemon(*flags, start=False, config=SECTIONS[option])
    assert daemon.spawn().wait() == 1
    (line,) = daemon.log.splitlines()
    assert option in line and "wsnd.ini:" in line


def test_a_reload_that_needs_a_module_is_refused_and_the_broker_goes_on(daemon, consumer):
    daemon.subscribe(consumer, "t:Orders", selector="@n > 1")
    for option, section in SECTIONS.items():
        daemon.configure(section)
        assert not daemon.reload()
        assert option in daemon.log.splitlines()[-1]
    daemon.publish("t:Orders", 1, 2)
    assert consumer.wait_for_number(2) == [2]
