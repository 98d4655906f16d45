"""Bridges that are added to a running broker."""

from contextlib import suppress

import pytest

from harness.api import Api, api_refused
from harness.bridges import QUICK, bridges, section, wait_for_bridge
from harness.mqtt_server import CONNECT, PUBLISH, MqttServer
from harness.pki import Authority
from harness.tools import DEADLINE, Port, wait_until


@pytest.fixture
def server(own):
    return own(MqttServer())


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(settings=QUICK)


def add(daemon, port, **keys):
    return Api(daemon).post(
        "bridges",
        **{"name": "home", "protocol": "mqtt", "url": f"mqtt://{port.address}", "send": "t:A"} | keys,
    )


def subscriptions(daemon):
    return Api(daemon).get("subscriptions", section="mqtt")["subscriptions"]


@pytest.mark.threads
def test_it_carries_messages_and_outlasts_reloads_and_crashes(daemon, server, consumer, tmp_path):
    (tmp_path / "secret").write_text("sésame\n")
    login = ("--far-user", "anna", "--far-password-file", tmp_path / "secret")
    keys = ("send=own:A", "receive=in", "format=xml", "--ns", "own=urn:test")
    daemon.wsnctl("bridge", "add", "home", f"mqtt://{server.port.address}", *keys, *login)
    daemon.publish("t:A", 1)
    server.connection = server.listener.accept()[0]
    server.input = server.connection.makefile("rb")
    assert server.expect(CONNECT).endswith("sésame".encode())
    assert "sésame" not in str(wait_for_bridge(daemon, configured=False)) + daemon.log

    assert daemon.reload()
    daemon.subscribe(consumer, "in")
    daemon.stop()
    server.listener.settimeout(0)
    with suppress(BlockingIOError):
        while True:
            server.listener.accept()[0].close()
    server.listener.settimeout(DEADLINE)
    daemon.start()
    server.log_in()
    assert b'n="1"' in server.expect(PUBLISH)
    server.publish(2)
    consumer.wait_for_number(2)

    daemon.wsnctl("bridge", "remove", "home")
    assert subscriptions(daemon) == []
    server.hang_up()
    wait_until(lambda: bridges(daemon) == [], "the bridge's end")
    daemon.crash_and_restart()
    assert subscriptions(daemon) == []
    assert "no bridge" in daemon.wsnctl("bridge", "remove", "home", status=None).stderr


def test_what_is_wrong_is_refused_and_leaves_nothing(daemon, own):
    port = own(Port())
    for keys, words in [
        ({"protocol": "nats"}, "mqtt"),
        ({"name": "a b"}, "name"),
        ({"name": ".."}, "inner dots"),
        ({"url": "http://127.0.0.1/"}, "url"),
        ({"send": "nope:A"}, "nope"),
        ({"where": "$.a >"}, "where"),
        ({"address": "topic://a"}, "address"),
        ({"password": "x"}, "needs a user"),
        ({"password_file": "wsnd.ini"}, "unknown argument"),
        ({"prefix": 7}, "string"),
        ({"prefix": "x" * 5000}, "longer"),
        ({"policy": "StartFrom=Earliest"}, "history"),
    ]:
        with api_refused(400, words):
            add(daemon, port, **keys)
    wait_until(lambda: bridges(daemon) == [], "no bridge")
    assert subscriptions(daemon) == [] and add(daemon, port) == {"name": "home"}
    with api_refused(409, "already"):
        add(daemon, port)


def test_the_address_must_pass_the_egress_gate(new_daemon, own):
    daemon = new_daemon(settings=QUICK | {"egress.allow": "127.0.0.2/32"})
    with api_refused(400, "url", "egress"):
        add(daemon, own(Port()))


def test_a_section_of_the_file_goes_first(daemon, server, own):
    port = own(Port())
    add(daemon, port)
    daemon.configure(server.section(send="t:B"))
    assert daemon.reload()
    server.log_in()
    wait_for_bridge(daemon, configured=True, state="up")
    assert subscriptions(daemon)[0]["filter"][0]["text"] == "t:B"

    daemon.configure("")
    assert daemon.reload()
    server.hang_up()
    wait_for_bridge(daemon, configured=False, url=f"mqtt://{port.address}")
    assert subscriptions(daemon)[0]["filter"][0]["text"] == "t:A"

    Api(daemon).delete("bridges/home")
    daemon.configure(server.section(send="t:B"))
    assert daemon.reload()
    wait_for_bridge(daemon, configured=True)
    with api_refused(409, "configuration file"):
        Api(daemon).delete("bridges/home")
    with api_refused(409, "already"):
        add(daemon, port)


def test_its_subscription_names_what_keeps_it(daemon, server):
    add(daemon, server.port)
    path = f"subscriptions/{subscriptions(daemon)[0]['id']}"
    with api_refused(409, 'the added bridge "home"', "remove that bridge"):
        Api(daemon).delete(path)
    daemon.configure(server.section(send="t:B"))
    assert daemon.reload()
    with api_refused(409, "[mqtt home] in the configuration"):
        Api(daemon).delete(path)


def test_a_section_with_the_same_keys_takes_over_the_backlog(daemon, server):
    add(daemon, server.port)
    server.log_in()
    wait_for_bridge(daemon, configured=False, state="up")
    kept = subscriptions(daemon)[0]["id"]
    Api(daemon).post(f"subscriptions/{kept}/pause")
    daemon.publish("t:A", 1)
    daemon.configure(section("mqtt", "home", url=f"mqtt://{server.port.address}", send="t:A"))
    assert daemon.reload()
    wait_for_bridge(daemon, configured=True)
    Api(daemon).delete("bridges/home")
    assert Api(daemon).get(f"subscriptions/{kept}")["delivery"]["backlog"] == 1


def test_adding_one_leaves_the_others_alone(new_daemon, own):
    daemon, port = new_daemon(settings={"namespaces.t": "urn:test"}), own(Port())
    names = [f"far{number}" for number in range(8)]
    for name in names:
        add(daemon, port, name=name)
        wait_until(lambda name=name: f"mqtt {name} is down" in daemon.log, "a refused connection")
    assert [daemon.log.count(f"mqtt {name} is down") for name in names] == [1] * len(names)


def test_one_whose_file_has_gone_is_shown_and_keeps_its_backlog(daemon, own, tmp_path):
    port, authority = own(Port()), Authority(tmp_path, "far").path
    add(daemon, port, url=f"mqtts://{port.address}", ca=str(authority))
    daemon.publish("t:A", 1)
    authority.rename(tmp_path / "away")
    daemon.crash_and_restart()
    wait_for_bridge(daemon, "far.pem", state="down", configured=False)
    (tmp_path / "away").rename(authority)
    assert daemon.reload()
    wait_for_bridge(daemon, "refused", send="t:A")
    assert subscriptions(daemon)[0]["delivery"]["backlog"] == 1
