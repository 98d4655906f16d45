"""wsnd invents nothing but the end of a detection that was on."""

import pytest

from harness import camera_replies as replies
from harness.camera import Camera
from harness.onvif import INPUT, MOTION, Event, PullPoint, motion

ON, OFF = motion("Changed", True), motion("Changed", False)
RULE = {"Rule": "Drive"}
INSIDE = "tns1:RuleEngine/FieldDetector/ObjectsInside"
MOMENTARY = [
    replies.message("tns1:RuleEngine/LineDetector/Crossed", RULE, {}, {"ObjectId": "1"}),
    replies.message("tns1:RuleEngine/LineDetector/Crossed", {"Rule": "Gate"}, {}, {"State": "true"}),
    replies.message("tns1:RuleEngine/FieldDetector/Entered", RULE, {}, {"ObjectId": "57"}),
]
LASTING = [
    replies.message("tns1:RuleEngine/CountAggregation/Counter", RULE, {}, {"Count": "1"}),
    replies.message("tns1:RuleEngine/TamperDetector/Tamper", RULE, {}, {"IsTamper": "true"}),
    replies.message("tns1:RuleEngine/QueueDetector/Length", RULE, {}, {"People": "1"}),
    replies.message(INPUT, {"InputToken": "door"}, {}, {"LogicalState": "true"}),
    replies.message("tns1:Device/tnsaxis:IO/Port", {"port": "0"}, {}, {"state": "1"}),
    replies.event(MOTION, "still", "Changed", False),
]


@pytest.fixture
def watched(own, proxy_of):
    """A camera that does not repeat its state, and a client of it."""

    def make(**keys):
        proxy = proxy_of(own(Camera("forgets_state")), **keys)
        pull_point = proxy.client.create_pull_point()
        proxy.wait_for(state="up")
        return proxy, pull_point

    return make


def mark(proxy, pull_point):
    """All that comes before a fresh event."""
    proxy.camera.emit(replies.event(INPUT, "mark", None, True))
    return pull_point.until(Event(INPUT, None, "true", "mark"))[:-1]


@pytest.mark.parametrize("trouble", ["unplug", "restart"])
def test_an_outage_ends_detections_and_nothing_else(watched, trouble):
    proxy, pull_point = watched(patience="300ms")
    vmd = "tnsaxis:CameraApplicationPlatform/VMD/Camera1ProfileANY"
    proxy.camera.emit(*MOMENTARY, *LASTING, replies.message(vmd, {}, {}, {"active": "1"}))
    proxy.camera.motion(True)
    pull_point.until(ON)
    if trouble == "unplug":
        proxy.camera.unplug()
    else:
        proxy.daemon.stop()
        proxy.daemon.start()
    invented = pull_point.until(motion("Deleted", False))
    if trouble == "unplug":
        proxy.camera.plug_in()
    proxy.camera.wait_for_subscriber(2)
    invented += mark(proxy, pull_point)
    assert sorted(invented, key=str) == [motion("Deleted", False), Event(vmd, "Deleted", "0", None)]
    assert mark(proxy, proxy.client.create_pull_point()) == []


def test_a_momentary_event_is_delivered_each_time_and_never_replayed(watched):
    proxy, pull_point = watched(drop_repeats="yes")
    proxy.camera.emit(*MOMENTARY, *MOMENTARY)
    assert len(mark(proxy, pull_point)) == 2 * len(MOMENTARY)
    assert mark(proxy, proxy.client.create_pull_point()) == []


def test_old_keyed_entries_give_way(watched):
    proxy, _ = watched()
    proxy.camera.motion(True, "before")
    objects = (replies.message(INSIDE, RULE, {"ObjectId": n}, {"IsInside": n}) for n in range(1100))
    proxy.camera.emit(*objects)
    proxy.camera.motion(True, "after")
    assert proxy.wait_for_events(1102)["last_error"] is None
    late = mark(proxy, proxy.client.create_pull_point())
    assert {event.source for event in late if event.topic == MOTION} == {"before", "after"}
    assert sorted(int(event.value) for event in late if event.topic == INSIDE) == list(range(1000, 1100))


def test_a_property_too_many_is_delivered_and_not_kept(watched):
    proxy, _ = watched()
    proxy.camera.emit(*(replies.event(INPUT, number, "Changed", True) for number in range(1001)))
    proxy.wait_for_events(1001)
    proxy.wait_for_error("one too many")
    assert len(mark(proxy, proxy.client.create_pull_point())) == 1000


def test_auto_off_ends_a_detection_once_and_nothing_else(watched):
    proxy, pull_point = watched(auto_off="300ms")
    proxy.camera.emit(*MOMENTARY, *LASTING, replies.event(MOTION, 1, "Changed", True))
    assert pull_point.until(OFF)[len(MOMENTARY + LASTING) :] == [ON, OFF]
    proxy.camera.emit(replies.event(MOTION, "bare", None, True))
    assert len(pull_point.until(motion("Changed", False, "bare"))) == 2
    late = mark(proxy, proxy.client.create_pull_point())
    assert motion("Initialized", False) in late and len(late) == len(LASTING) + 1


def test_a_repeat_puts_auto_off_off_even_if_it_is_dropped(watched):
    proxy, pull_point = watched(auto_off="3s", drop_repeats="yes")
    first, second = (replies.event(MOTION, source, "Changed", True) for source in "12")
    proxy.camera.emit(first, second)
    pull_point.until(motion("Changed", True, "2"))
    assert pull_point.pull("PT0.5S") == []
    proxy.camera.emit(first)
    assert pull_point.until(OFF) == [motion("Changed", False, "2"), OFF]


@pytest.mark.parametrize("drop", [False, True])
def test_drop_repeats_leaves_out_what_changes_nothing(watched, drop):
    proxy, pull_point = watched(drop_repeats="yes" if drop else None)
    states = [True, True, True, False, False, True]
    proxy.camera.emit(*(replies.event(MOTION, 1, "Changed", on) for on in states))
    expected = [ON, OFF, ON] if drop else [motion("Changed", on) for on in states]
    assert mark(proxy, pull_point) == expected
    assert proxy.wait_for_events(len(expected) + 1)["state"] == "up"
    metrics = proxy.api.get("status")["metrics"]
    assert metrics["wsnd_camera_events_total"] == len(expected) + 1
    assert metrics["wsnd_camera_events_left_out_total"] == {"lost": 0, "repeat": 3 * drop}


@pytest.mark.parametrize(("ender", "operation"), [("wsnd", "Deleted"), ("camera", "Initialized")])
def test_a_client_that_wants_only_changes_learns_that_a_detection_is_over(own, proxy_of, ender, operation):
    proxy = proxy_of(own(Camera()), patience="300ms" if ender == "wsnd" else "5m")
    proxy.wait_for_events(4)
    policy = "<tev:SubscriptionPolicy><tev:ChangedOnly/></tev:SubscriptionPolicy>"
    reply = proxy.client.call(f"<tev:CreatePullPointSubscription>{policy}</tev:CreatePullPointSubscription>")
    pull_point = PullPoint(proxy.client, reply)
    proxy.camera.emit(MOMENTARY[0].replace("Changed", "Initialized"))
    proxy.camera.delete(INPUT, "1")
    proxy.camera.motion(True)
    assert pull_point.until(ON) == [ON]
    proxy.camera.power_off()
    if ender == "camera":
        proxy.camera.plug_in()
    assert pull_point.until(motion(operation, False)) == [motion(operation, False)]
