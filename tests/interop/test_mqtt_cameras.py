"""Simulated cameras on the real Mosquitto, by ONVIF's binding, and in the real Home Assistant."""

import json
import signal
from contextlib import closing

import pytest

from harness import camera_replies
from harness.bridges import QUICK, wait_for_bridge
from harness.camera import Camera
from harness.handlers import stylesheet, xslt_handler
from harness.mosquitto import Mosquitto
from harness.onvif import INPUT, MOTION
from harness.proxy import QUICK_RETRIES, Proxy
from harness.tools import BUILD, DEADLINE, SOURCE, require, run, wait_until

HERE = SOURCE / "tests/interop/home_assistant"
INSTALLED = BUILD.resolve() / "home-assistant"
YARD = "wsnd/yard/onvif-ej/"
MOTION_TOPIC = YARD + "RuleEngine/CellMotionDetector/Motion/&1/Garden"
INPUT_TOPIC = YARD + "Device/Trigger/DigitalInput/&1/Garden"
CROSSED = "tns1:RuleEngine/LineDetector/Crossed"


@pytest.fixture
def mosquitto(tmp_path):
    with closing(Mosquitto(tmp_path / "mosquitto")) as server:
        yield server


@pytest.fixture
def watched(own, new_daemon):
    """watched(section, *names) is a daemon with that bridge, and a camera of each name."""

    def make(section, *names):
        daemon = new_daemon(start=False, settings=QUICK | QUICK_RETRIES)
        cameras = [own(Proxy(daemon, own(Camera()), name, listen=None)) for name in names]
        daemon.cameras = daemon.config.read_text()
        daemon.configure(daemon.cameras + section)
        daemon.start()
        for each in cameras:
            each.wait_for_events(2)
        return daemon, *(each.camera for each in cameras)

    return make


def crossing(number, operation="Changed"):
    return camera_replies.message(CROSSED, {"Rule": "Gate"}, {}, {"ObjectId": number}, operation)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_camera_goes_out_by_the_binding_of_onvif(mosquitto, watched, version):
    heard = mosquitto.listen("wsnd/#")
    daemon, yard, door = watched(mosquitto.section(version=version, cameras="yard"), "yard", "door")
    heard.wait_for_last("wsnd/yard/status", b"online")
    door.motion(True)
    yard.motion(True)
    wait_until(lambda: any(each.json["Data"] == {"IsMotion": "true"} for each in heard.on(MOTION_TOPIC)))
    motion = heard.on(MOTION_TOPIC)[-1].json
    assert motion.pop("UtcTime") and motion == {
        "Source": {"Token": "1", "Rule": "Garden"},
        "Data": {"IsMotion": "true"},
    }

    odd = camera_replies.message("tns1:Device/tnsaxis:IO/Port", {"port": "a#b+\tc"}, {"Id": 4}, {"state": 1})
    yard.emit(crossing(7), odd)
    yard.delete(INPUT, "1")
    heard.wait_for_last(INPUT_TOPIC, b"")
    assert heard.on(YARD + "RuleEngine/LineDetector/Crossed/&Gate")[0].json["Data"] == {"ObjectId": "7"}
    retained = {"wsnd/status", "wsnd/yard/status", MOTION_TOPIC, YARD + "Device/tnsaxis:IO/Port/&abc/4"}
    assert set(mosquitto.retained()) == retained

    # An MQTT broker that has forgotten everything gets the state again.
    mosquitto.kill()
    mosquitto.start()
    wait_until(lambda: set(mosquitto.retained()) == retained)
    assert json.loads(mosquitto.retained()[MOTION_TOPIC])["Data"] == {"IsMotion": "true"}

    heard = mosquitto.listen("wsnd/#")
    yard.unplug()
    heard.wait_for_last("wsnd/yard/status", b"offline")

    # What the section no longer names is removed, even across a restart.
    daemon.stop()
    daemon.configure(daemon.cameras + mosquitto.section(version=version, cameras="door"))
    daemon.start()
    expected = {
        topic.replace("yard", "door")
        for topic in ("wsnd/status", "wsnd/yard/status", MOTION_TOPIC, INPUT_TOPIC)
    }
    wait_until(lambda: set(mosquitto.retained()) == expected, mosquitto.retained)
    daemon.configure(daemon.cameras)
    assert daemon.reload()
    wait_until(lambda: mosquitto.retained() == {"wsnd/status": b"offline"}, mosquitto.retained)


def test_a_cameras_stored_state_does_not_get_past_a_handler(mosquitto, watched):
    heard = mosquitto.listen("wsnd/#")
    daemon, yard = watched("[namespaces]\ntns1 = http://www.onvif.org/ver10/topics\n", "yard")
    drop = xslt_handler(daemon, "drop", stylesheet('<xsl:template match="/"/>'), topics="tns1:RuleEngine//.")
    daemon.configure(daemon.config.read_text() + drop + mosquitto.section(cameras="yard"))
    assert daemon.reload()
    wait_until(lambda: heard.on(INPUT_TOPIC))
    yard.delete(INPUT, "1")
    heard.wait_for_last(INPUT_TOPIC, b"")
    assert not heard.on(MOTION_TOPIC)


def test_source_values_follow_the_order_of_the_description(mosquitto, watched, monkeypatch):
    source = "".join(
        f'<tt:SimpleItemDescription Name="{name}" Type="tt:Name"/>' for name in ("Rule", "Token")
    )
    described = camera_replies.FIXED["GetEventProperties"].replace(
        "<tt:Data>", f"<tt:Source>{source}</tt:Source><tt:Data>"
    )
    monkeypatch.setitem(camera_replies.FIXED, "GetEventProperties", described)
    heard = mosquitto.listen(YARD + "RuleEngine/#")
    watched(mosquitto.section(cameras="*"), "yard")
    assert heard.wait_for(1)[0].topic == YARD + "RuleEngine/CellMotionDetector/Motion/&Garden/1"


def test_an_event_for_home_assistant_follows_its_announcement_and_is_not_retained(mosquitto, watched):
    heard = mosquitto.listen()
    _, camera = watched(mosquitto.section(cameras="yard", home_assistant="yes"), "yard")
    camera.emit(crossing(7), crossing(8))
    config = wait_until(
        lambda: [each for each in heard.messages if each.topic.startswith("homeassistant/event/")]
    )[0].json
    events = [each.json for each in heard.wait_for(2, config["state_topic"])]
    assert [(each["event_type"], each["Data"]["ObjectId"]) for each in events] == [
        ("detected", "7"),
        ("detected", "8"),
    ]
    assert config["name"] == "Line crossed Gate" and config["state_topic"] not in mosquitto.retained()


class HomeAssistant:
    def __init__(self, process):
        self.process = process

    @property
    def lines(self):
        assert self.process.is_running, self.process.log
        return [json.loads(line) for line in self.process.output.split("\n")[:-1]]

    def last(self, entity):
        return next((line for line in reversed(self.lines) if line["entity"] == entity), {})

    def wait_for(self, entity, **members):
        wait_until(
            lambda: members.items() <= self.last(entity).items(),
            lambda: f"{entity} to have {members}: {self.lines}\n{self.process.log}",
            3 * DEADLINE,
        )


@pytest.mark.timeout(900)
def test_home_assistant_shows_a_camera_with_no_configuration_but_the_brokers(
    mosquitto, watched, background, tmp_path
):
    run(HERE / "install", require("micromamba"), INSTALLED, timeout=600)
    bridge = mosquitto.section(cameras="*", home_assistant="yes")
    daemon, camera = watched(bridge, "yard")
    wait_for_bridge(daemon, state="up")
    process = background(INSTALLED / "bin/python", HERE / "discover.py", tmp_path, mosquitto.port.number)
    home = HomeAssistant(process)
    motion, line = "binary_sensor.yard_motion_garden", "event.yard_line_crossed_gate"

    home.wait_for(
        motion, state="off", name="yard Motion Garden", device_class="motion", device="yard Simulated One"
    )
    home.wait_for("binary_sensor.yard_connection", state="on")
    camera.motion(True)
    home.wait_for(motion, state="on")
    camera.set(INPUT, True)
    home.wait_for("binary_sensor.yard_input_garden", state="on")
    camera.emit(crossing(0, "Initialized"))
    home.wait_for(line, state="unknown")
    wait_until(lambda: camera.emit(crossing(7)) or home.last(line)["data"] == {"ObjectId": "7"}, "an event")
    camera.emit(crossing(8, "Initialized"), crossing(9))
    home.wait_for(line, data={"ObjectId": "9"})
    assert not any(each["data"] == {"ObjectId": "8"} for each in home.lines)
    camera.delete(MOTION, "1")
    home.wait_for(motion, state="off")

    camera.unplug()
    home.wait_for(motion, state="unavailable")
    home.wait_for("binary_sensor.yard_connection", state="off")
    camera.plug_in()
    home.wait_for(motion, state="off")
    daemon.kill()
    home.wait_for(motion, state="unavailable")
    daemon.start()
    home.wait_for(motion, state="off")

    # Its announcement is lost, and comes back because Home Assistant says that it has started.
    (topic,) = (topic for topic, payload in mosquitto.retained().items() if b"IsMotion']" in payload)
    mosquitto.publish(topic, "", "-r")
    home.wait_for(motion, state=None)
    process.signal(signal.SIGHUP)
    wait_until(lambda: topic in mosquitto.retained(), "the announcement")
    camera.motion(True)
    home.wait_for(motion, state="on")

    daemon.configure(bridge)
    assert daemon.reload()
    for entity in motion, line, "binary_sensor.yard_connection", "binary_sensor.yard_input_garden":
        home.wait_for(entity, state=None)
    wait_until(lambda: list(mosquitto.retained()) == ["wsnd/status"], mosquitto.retained)
    process.stop()
    assert "ERROR" not in process.log and "this test stays on" not in process.log, process.log
