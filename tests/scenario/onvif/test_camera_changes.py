"""Cameras are added, changed, shown and removed while the broker runs."""

import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException

import pytest

from harness.api import Api, api_refused
from harness.camera import PASSWORD, USER, Camera
from harness.client import Fault
from harness.envelopes import qos
from harness.onvif import INPUT, MOTION, Event, OnvifClient, motion
from harness.proxy import Proxy, add_user
from harness.server import accepts
from harness.tools import Port, wait_until

ON = motion("Changed", True)


def add(daemon, camera, port, name="door", **keys):
    Api(daemon).post(
        "cameras", name=name, url=camera.url, user=USER, password=PASSWORD, listen=port.address, **keys
    )
    wait_until(lambda: accepts(port.number), "the camera's port")
    return OnvifClient(f"http://{port.address}")


def names(daemon):
    return [each["name"] for each in Api(daemon).get("cameras")["cameras"]]


def stored_records(daemon):
    """Once it has stopped: the kind and key of each."""
    (file,) = daemon.data.glob("*.db")
    with closing(sqlite3.connect(file)) as database:
        return [f"{kind} {key}" for kind, key in database.execute("SELECT kind, key FROM catalog")]


def use(client, camera, consumer):
    """Leaves the camera with records of every kind, and with clients."""
    pull_point = client.create_pull_point()
    client.subscribe(consumer)
    pull_point.until(motion("Initialized", False))
    client.call("<trt:GetProfiles/>")
    camera.motion(True)
    pull_point.until(ON)
    return pull_point


def test_a_reload_adds_changes_and_removes_a_camera_and_disturbs_no_other(own, idle, consumer):
    yard = own(Proxy(idle, own(Camera())))
    idle.start()
    watcher = yard.client.create_pull_point()
    yard.wait_for_events(4)
    alone = idle.config.read_text()

    door = own(Proxy(idle, own(Camera()), "door"))
    assert idle.reload()
    pull_point = use(door.client, door.camera, consumer)

    idle.configure(idle.config.read_text() + "drop_repeats = yes\n")
    assert idle.reload()
    door.camera.wait_for_subscriber(2)
    for on in (True, False):
        door.camera.motion(on)
    assert ON not in pull_point.until(motion("Changed", False))

    idle.configure(alone)
    assert idle.reload()
    idle.wait_for_log("camera door is removed")
    assert names(idle) == ["yard"] and not door.camera.subscription and not accepts(door.port.number)
    yard.camera.motion(True)
    assert [event for event in watcher.until(ON) if event.operation != "Initialized"] == [ON]
    assert yard.camera.made == 1


def test_two_cameras_can_swap_their_ports(own, idle):
    yard, door = (own(Proxy(idle, own(Camera()), name)) for name in ("yard", "door"))
    idle.start()
    first, second = yard.port.address, door.port.address
    idle.configure(idle.config.read_text().replace(first, "@").replace(second, first).replace("@", second))
    assert idle.reload()
    yard.wait_for(state="up", listen=door.url)
    door.wait_for(state="up", listen=yard.url)
    assert yard.client.call("<tds:GetHostname/>").content.findtext(".//{*}Name") == "door"


def test_a_camera_whose_port_is_taken_runs_without_until_a_reload(own, idle):
    idle.start()
    proxy = own(Proxy(idle, own(Camera()), mode="push"))
    with socket.create_server(("127.0.0.1", proxy.port.number)):
        assert idle.reload()
        assert "cannot listen" in proxy.wait_for(state="up", mode="pull")["note"]
    assert idle.reload()
    proxy.wait_for(state="up", mode="push", listen=proxy.url)


def test_a_camera_is_added_shown_and_removed_by_command(own, daemon, tmp_path):
    camera, port = own(Camera()), own(Port())
    (tmp_path / "secret").write_text(PASSWORD + "\n")
    login = ("--far-user", USER, "--far-password-file", tmp_path / "secret")
    daemon.wsnctl("camera", "add", "door", camera.url, *login, "--listen", port.address, "--drop-repeats")
    camera.wait_for_subscriber()
    daemon.stop()
    daemon.start()
    camera.wait_for_subscriber(2)
    pull_point = OnvifClient(f"http://{port.address}").create_pull_point()
    for number in range(12):
        camera.set(INPUT, number % 2 == 0)
    camera.motion(True)
    camera.motion(True)
    camera.set(INPUT, True, "2")
    assert pull_point.until(Event(INPUT, "Changed", "true", "2")).count(ON) == 1

    shown = json.loads(daemon.wsnctl("camera", "show", "door", "--json").stdout)
    assert (shown["state"], shown["configured"], shown["topics"]) == ("up", False, [MOTION])
    assert (shown["device"]["manufacturer"], shown["device"]["model"]) == ("Simulated", "One")
    assert [(each["topic"], each["data"], each["in_doubt"]) for each in shown["properties"]] == [
        (INPUT, {"LogicalState": "false"}, False),
        (INPUT, {"LogicalState": "true"}, False),
        (MOTION, {"IsMotion": "true"}, False),
    ]
    assert [each["topic"] for each in shown["last_events"]] == [INPUT] * 8 + [MOTION, INPUT]
    text = daemon.wsnctl("camera", "show", "door").stdout
    assert "Simulated" in text and "IsMotion=true" in text and "Token=2 Rule=Garden" in text
    assert (
        PASSWORD
        not in text + str(shown) + daemon.wsnctl("camera", "list", "--json").stdout + daemon.whole_log
    )

    daemon.wsnctl("camera", "remove", "door")
    daemon.wait_for_log("camera door is removed")
    assert not camera.subscription
    assert "no camera called" in daemon.wsnctl("camera", "show", "door", status=None).stderr


@pytest.mark.parametrize("way", ["by command", "by a reload", "while stopped"])
def test_a_removed_camera_leaves_no_records(own, idle, consumer, way):
    camera = own(Camera())
    own(Proxy(idle, own(Camera())))
    without = idle.config.read_text()
    client = None if way == "by command" else own(Proxy(idle, camera, "door")).client
    idle.start()
    use(client or add(idle, camera, own(Port())), camera, consumer)
    camera.unplug()
    idle.wait_for_log("door is down")
    idle.stop()
    assert sum("door" in record for record in stored_records(idle)) >= 8

    if way == "while stopped":
        idle.configure(without)
    idle.start()
    if way == "by command":
        Api(idle).delete("cameras/door")
    elif way == "by a reload":
        idle.configure(without)
        assert idle.reload()
    idle.wait_for_log("camera door is removed")
    wait_until(lambda: Api(idle).get("subscriptions")["total"] == Api(idle).get("pull-points")["total"] == 0)
    idle.stop()
    records = stored_records(idle)
    assert not [record for record in records if "door" in record] and "camera_state yard" in records


def test_removing_a_camera_ends_its_detections(own, daemon, consumer):
    camera = own(Camera())
    daemon.subscribe(consumer, MOTION)
    add(daemon, camera, own(Port()))
    camera.wait_for_subscriber()
    camera.motion(True)
    wait_until(lambda: ON in map(Event.of, consumer.messages))
    Api(daemon).delete("cameras/door")
    wait_until(lambda: Event.of(consumer.messages[-1]) == motion("Deleted", False))


@pytest.mark.threads
def test_a_camera_comes_and_goes_under_its_clients(own, daemon):
    camera, port, api = own(Camera("evicts")), own(Port()), Api(daemon)
    rounds = []

    def keep_calling():
        client = OnvifClient(f"http://{port.address}")
        while len(rounds) < 6:
            with suppress(OSError, Fault, HTTPException):
                camera.motion(True)
                client.call("<trt:GetProfiles/>")
                client.create_pull_point().pull("PT1S")

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(keep_calling) for _ in range(3)]
        try:
            for number in range(6):
                add(daemon, camera, port, mode=("pull", "push")[number % 2]).create_pull_point().pull()
                api.delete("cameras/door")
                wait_until(lambda: not accepts(port.number), "the port to close")
                rounds.append(number)
        finally:
            rounds += range(6)
        for caller in callers:
            caller.result()
    daemon.wait_for_log("camera door is removed", 6)
    wait_until(lambda: api.get("subscriptions")["total"] == api.get("pull-points")["total"] == 0)


def test_a_camera_that_cannot_be_added_is_refused_with_the_cause(own, idle):
    yard = own(Proxy(idle, own(Camera())))
    idle.start()
    api, sound = Api(idle), {"name": "door", "url": yard.camera.url}
    for status, words, given in [
        (409, "already", {"name": "yard"}),
        (400, "letters", {"name": "a/b"}),
        (400, "url", {"url": None}),
        (400, "both user and password", {"user": USER}),
        (400, "password_file", {"password_file": "yard.secret"}),
        (400, "must be a string", {"lease": 5}),
        (400, "lease", {"lease": "soon"}),
        (400, "push needs listen", {"mode": "push"}),
        (400, "certificate", {"tls": True, "listen": "127.0.0.1:0"}),
        (409, "cannot listen", {"listen": yard.port.address}),
    ]:
        with api_refused(status, words):
            api.post("cameras", **(sound | given))
    with api_refused(409, "configuration file"):
        api.delete("cameras/yard")
    with api_refused(404, "no camera"):
        api.delete("cameras/door")
    assert names(idle) == ["yard"]


def test_adding_needs_the_admin_role_and_leave_of_the_egress_gate(own, new_daemon):
    config = "[auth]\nusers = users.db\n[role boss]\nadmin = yes\n[role guard]\ncameras = *\ncontrol = *\n"
    daemon = new_daemon(start=False, config=f"[egress]\nallow = 127.0.0.2/32\n{config}")
    for role in ("boss", "guard"):
        add_user(daemon, role, "sesame", role)
    daemon.start()
    camera = own(Camera())
    for user, status, words in [("guard", 403, "admin"), ("boss", 400, "egress.allow")]:
        with api_refused(status, words):
            Api(daemon.client(login=(user, "sesame"))).post("cameras", name="door", url=camera.url)
    assert not camera.calls


def test_a_camera_is_removed_while_its_push_waits_for_a_full_queue(own, new_daemon, consumer):
    daemon = new_daemon(settings={"qos.allow_reject": "yes"})
    camera = own(Camera("forgets_state"))
    consumer.go_down()
    daemon.subscribe(consumer, MOTION, policy=qos(DiscardPolicy="RejectNewEvents", MaxEventsPerConsumer=1))
    add(daemon, camera, own(Port()), mode="push", patience="5m")
    camera.wait_for_subscriber()
    with camera.frozen():
        camera.motion(True)
        camera.motion(False)
    wait_until(lambda: Api(daemon).get("cameras/door").get("events"), "the first event")
    Api(daemon).delete("cameras/door")
    wait_until(lambda: "camera door is removed" in daemon.log, "the removal")
    assert not camera.subscription
