"""[mqtt] against a scripted server, for what a sound one never does. tests/interop has the real Mosquitto."""

from contextlib import suppress

import pytest

from harness.api import Api
from harness.bridges import QUICK, dead_letters, section, wait_for_bridge
from harness.envelopes import qos
from harness.faulty import on_faulty_disk
from harness.metrics import metric
from harness.mqtt_server import CONNACK, PINGREQ, PUBACK, PUBLISH, MqttServer
from harness.tools import BUILD, DEADLINE, Port, run, wait_until


@pytest.fixture
def server(own):
    return own(MqttServer())


def test_a_message_is_acknowledged_only_once_it_is_stored(server, new_daemon, consumer):
    daemon = on_faulty_disk(new_daemon, settings=QUICK, config=server.section(receive="in", send="t:Out"))
    server.log_in()
    daemon.subscribe(consumer, "in")
    wait_for_bridge(daemon, state="up")
    daemon.disk_full.touch()
    server.publish(1)
    server.publish(2, properties=b"\1\x7f")
    server.publish(3, topic=b"\xff")
    server.publish(4)
    daemon.wait_for_log("cannot store what it receives")
    server.connection.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.connection.recv(1)
    server.connection.settimeout(DEADLINE)

    daemon.disk_full.unlink()
    assert [server.expect(PUBACK) for _ in range(4)] == [bytes([0, number]) for number in range(1, 5)]
    daemon.crash_and_restart()
    assert set(consumer.wait_for_number(4)) == {1, 4}
    causes = [letter["cause"] for letter in dead_letters(daemon, 2)]
    assert "properties are malformed" in causes[0] and "not UTF-8" in causes[1]


def test_only_what_is_unacknowledged_and_unexpired_is_sent_again(server, new_daemon):
    daemon = new_daemon(settings=QUICK, config=server.section(send="t:Out", format="xml"))
    daemon.publish("t:Out", 1, 2, 3, 4)
    server.log_in(properties=b"\x21\0\2")  # Receive Maximum
    first, second = server.expect(PUBLISH), server.expect(PUBLISH)
    assert b'n="1"' in first and b'n="2"' in second
    server.acknowledge(first)
    assert b'n="3"' in server.expect(PUBLISH)
    server.acknowledge(second, reason=b"\x97")
    wait_for_bridge(daemon, error="a quota is exceeded")
    server.log_in()
    for number in 2, 3, 4:
        packet = server.expect(PUBLISH)
        assert f'n="{number}"'.encode() in packet
        server.acknowledge(packet)
    wait_for_bridge(daemon, sent=4, unsent=0)

    daemon.publish("t:Out", 5, delivery=qos(Timeout="PT0.5S"))
    server.accept()
    witness = daemon.create_pull_point()
    daemon.subscribe(witness, "t:Clock")
    daemon.publish("t:Clock", 0, delivery=qos(Timeout="PT0.5S"))
    daemon.publish("t:Out", 6)
    wait_until(lambda: metric(daemon, "wsnd_messages_dropped_total", reason="expired") >= 1)
    server.log_in()
    assert b'n="6"' in server.expect(PUBLISH)


def test_a_server_that_is_silent_or_no_mqtt_broker_shows_in_the_status(server, new_daemon, consumer):
    daemon = new_daemon(settings=QUICK, config=server.section(send="t:Out", keep_alive="1s"))
    daemon.subscribe(consumer, "sys:BridgeUp")
    server.accept()
    server.connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    wait_for_bridge(daemon, state="down", error="does not speak MQTT")
    server.log_in()
    assert consumer.wait_for(1)[0].payload.get("name") == "home"
    server.expect(PINGREQ)
    wait_for_bridge(daemon, state="down", error="has not answered for 1 s")


def test_a_login_that_waits_for_the_store_is_not_blamed_on_the_server(server, new_daemon):
    settings = QUICK | {"qos.allow_reject": "yes", "delivery.timeout": "500ms"}
    daemon = new_daemon(settings=settings, config=server.section(receive="in"))
    takes_one = qos(MaxEventsPerConsumer=1, DiscardPolicy="RejectNewEvents")
    daemon.subscribe(daemon.create_pull_point(), "in", policy=takes_one)

    def flood():
        with suppress(OSError):  # wsnd may have given this connection up
            server.accept()
            server.send(CONNACK, b"\0\0\0")
            for number in range(1, 4300):
                server.publish(number)
            server.input.read()
        return "cannot log in until what it received earlier has been stored" in daemon.log

    wait_until(flood, lambda: daemon.log)


def test_an_address_that_is_closed_or_not_allowed_shows_in_the_status(own, new_daemon):
    config = section("mqtt", "home", url=f"mqtt://{own(Port()).address}", send="t:Out")
    closed = new_daemon(settings=QUICK, config=config)
    assert wait_for_bridge(closed, state="down", error="refused")["last_error"].count("cannot connect") == 1
    closed.publish("t:Out", 1)
    wait_until(lambda: "refused" in str(Api(closed).get("subscriptions")), "the subscription's last error")
    gated = new_daemon(settings=QUICK | {"egress.allow": "127.0.0.2/32"}, config=config)
    wait_for_bridge(gated, state="down", error="egress.allow")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"url": ""}, "url in [mqtt home]: missing"),
        ({"url": "tcp://anna:secret@127.0.0.1"}, "must start with mqtt:// or mqtts://"),
        ({"url": "mqtt://127.0.0.1/sensors"}, "no path"),
        ({"ca": "ca.pem"}, "starts with mqtts://"),
        ({"password_file": "x"}, "needs a user"),
        ({"send": "x:Quotes"}, "send in [mqtt home]"),
        ({"receive": "#"}, 'write "#" in quotes'),
        ({"receive": "a/#/b"}, "the whole last one"),
        ({"receive": "a/# +/b"}, "overlap"),
        ({"receive": "a", "into": "b//."}, "exactly one topic"),
        ({"prefix": "a/+"}, "prefix in [mqtt home]"),
        ({"home_assistant": "yes"}, "name the cameras"),
    ],
)
def test_a_bad_section_is_refused_with_its_cause(tmp_path, keys, words):
    (tmp_path / "wsnd.ini").write_text(section("mqtt", "home", **({"url": "mqtt://127.0.0.1"} | keys)))
    result = run(BUILD / "wsnd", "--config", tmp_path / "wsnd.ini", "--check-config", status=None)
    assert result.returncode and words in result.stderr and "secret" not in result.stderr, result.stderr
