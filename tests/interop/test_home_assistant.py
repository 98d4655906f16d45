"""The real Home Assistant, with wsnd in the place of two simulated cameras."""

import itertools
import json
import signal

import pytest

from harness import camera_replies
from harness.api import Api
from harness.camera import PASSWORD, USER, Camera
from harness.proxy import QUICK_RETRIES, Proxy, add_user
from harness.tools import BUILD, DEADLINE, SOURCE, Port, require, run, wait_until

HERE = SOURCE / "tests/interop/home_assistant"
INSTALLED = BUILD.resolve() / "home-assistant"
TAMPER = "tns1:RuleEngine/TamperDetector/Tamper"
CROSSING = camera_replies.message(
    "tns1:RuleEngine/LineDetector/Crossed", {"Rule": "Gate"}, {}, {"ObjectId": 7}
)
CONFIG = "[auth]\nusers = users.db\n[egress]\nallow = 127.0.0.1/32\n[role boss]\nadmin = yes\n"


class View:
    """What Home Assistant has made of one camera."""

    def __init__(self, process, proxy):
        self.process = process
        self.proxy = proxy
        self.camera = proxy.camera

    @property
    def lines(self):
        assert self.process.is_running, self.process.log
        lines = map(json.loads, self.process.output.split("\n")[:-1])
        return [line for line in lines if line["port"] == self.proxy.port.number]

    def states(self, sensor):
        """Without repeats, and without the gaps while an entry loads."""
        seen = [line["state"] for line in self.lines if sensor in (line.get("sensor") or "")]
        seen = [state for state in seen if state not in ("unavailable", "unknown")]
        return [state for state, _ in itertools.groupby(seen)]

    def wait(self, holds, timeout=2 * DEADLINE):
        """After a refused connection it waits a good while before it pulls again."""
        wait_until(holds, lambda: f"another state than {self.lines}\n{self.process.log}", timeout)

    def wait_for(self, sensor, states):
        self.wait(lambda: self.states(sensor) == states)

    def wait_until_loaded(self, times):
        self.wait(lambda: sum("entry" in line for line in self.lines) == times, 4 * DEADLINE)
        assert {line["entry"] for line in self.lines if "entry" in line} == {"loaded"}, self.process.log

    def switch_motion(self, on):
        before = self.states("Motion")
        self.camera.motion(on)
        self.wait_for("Motion", [*before, "on" if on else "off"])


@pytest.mark.timeout(900)
def test_home_assistant_gets_every_alarm_and_no_false_one(own, new_daemon, background, consumer, tmp_path):
    run(HERE / "install", require("micromamba"), INSTALLED, timeout=600)
    daemon = new_daemon(start=False, settings=QUICK_RETRIES, config=CONFIG)
    add_user(daemon, "boss", "sesame", "boss")
    proxies = {mode: own(Proxy(daemon, own(Camera()), mode, patience="2s")) for mode in ("pull", "webhook")}
    daemon.start()
    for proxy in proxies.values():
        proxy.camera.stream_uri = consumer.url  # Home Assistant asks there for a snapshot
        proxy.camera.wait_for_calls("PullMessages", 2)
        proxy.api = Api(daemon.client(login=("boss", "sesame")))

    cameras = [f"{mode}:{proxy.port.number}" for mode, proxy in proxies.items()]
    program = (INSTALLED / "bin/python", HERE / "watch.py", tmp_path, own(Port()).number)
    process = background(*program, USER, PASSWORD, *cameras)
    views = pulled, pushed = [View(process, proxy) for proxy in proxies.values()]
    for view in views:
        view.wait_until_loaded(1)
        view.wait_for("Motion", ["off"])
        view.camera.emit(CROSSING, camera_replies.message(TAMPER, {"Rule": "Lens"}, {}, {"IsTamper": "true"}))
        view.wait_for("Tamper", ["on"])
        view.wait(lambda view=view: len(view.states("Crossed")) == 1)
        view.switch_motion(True)
    assert pulled.lines[-1]["pulls"] and not pushed.lines[-1]["pulls"]

    # Unplugged, the motion ends. The cameras never mention the tampering again, and it must stay as it is.
    for view in views:
        view.camera.power_off()
    for view in views:
        view.wait_for("Motion", ["off", "on", "off"])
        view.camera.plug_in()
        view.camera.wait_for_subscriber(2)
        view.switch_motion(True)
        view.switch_motion(False)

    daemon.stop()
    daemon.start()
    for view in views:
        view.camera.wait_for_subscriber(3)
        view.switch_motion(True)
        view.switch_motion(False)
        assert view.states("Motion") == ["off", *["on", "off"] * 3]
        assert view.states("Tamper") == ["on"] and len(view.states("Crossed")) == 1

    # It loads while the cameras are away, from the kept answers.
    for view in views:
        view.camera.unplug()
        view.proxy.wait_for(state="down")
    process.signal(signal.SIGHUP)
    for view in views:
        view.wait_until_loaded(2)
    for view in views:
        view.camera.plug_in()
        view.camera.wait_for_subscriber(4)
        view.camera.motion(True)
        view.wait(lambda view=view: view.states("Motion")[-1] == "on")
        assert len(view.states("Crossed")) == 1
    process.stop()
    assert "this test stays on" not in process.log
