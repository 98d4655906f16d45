"""Taking events from a camera, whatever it gets wrong."""

import shutil

import pytest

from harness import camera_replies
from harness.camera import PASSWORD, QUIRKS, Camera
from harness.envelopes import qos
from harness.metrics import metric
from harness.onvif import MOTION, Event, OnvifClient, motion
from harness.proxy import QUICK_RETRIES, Proxy
from harness.tools import BUILD, SOURCE, Port, run, wait_until

ON, OFF = motion("Changed", True), motion("Changed", False)


def events(consumer):
    return [Event.of(message) for message in consumer.messages]


def test_the_five_line_sample_serves_a_camera(own, new_daemon):
    camera, port = own(Camera()), own(Port())
    places = {"camera.yard.url": camera.url, "camera.yard.listen": port.address}
    daemon = new_daemon(start=False, settings=places)
    shutil.copy(SOURCE / "samples/camera/wsnd.ini", daemon.config)
    (daemon.folder / "yard.secret").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    daemon.start()
    pull_point = OnvifClient(f"http://{port.address}").create_pull_point()
    pull_point.until(motion("Initialized", False))
    camera.motion(True)
    pull_point.until(ON)
    assert " up " in daemon.wsnctl("camera", "list").stdout
    daemon.stop()
    assert camera.calls[-1] == "Unsubscribe" and not camera.subscription


def test_every_misbehaving_camera_keeps_its_one_subscription(own, idle):
    """All at once, and for longer than a lease."""
    troubled = {"dead_port", "lost_pushes", "dead_pull_point", "basic_only"}
    cases = {quirk: (Camera(quirk), {}) for quirk in QUIRKS.keys() - troubled}
    cases |= {
        "inner_port": (cases["inner_port"][0], {"rewrite_addresses": "yes"}),
        "no_push": (cases["no_push"][0], {"mode": "push"}),
        "zulu": (Camera("no_durations", "needs_z", "no_extension"), {}),
        "ahead": (Camera("no_durations", "no_extension", clock_offset=3600), {}),
        "behind": (Camera("secret_clock", clock_offset=-30), {}),
        "long": (Camera("short_durations", "no_extension"), {"lease": "1m"}),
        "stingy": (Camera("own_lease", "no_extension"), {"lease": "1m"}),
        "pushes": (Camera("undeclared_prefixes", "bad_bytes", "bad_times"), {"mode": "push"}),
        "axis": (Camera("reference_parameter", "needs_addressing", "http_digest"), {"mode": "push"}),
    }
    proxies = {
        name: own(Proxy(idle, own(camera), name, **({"lease": "4s"} | keys)))
        for name, (camera, keys) in cases.items()
    }
    idle.start()
    pull_points = {name: proxy.client.create_pull_point() for name, proxy in proxies.items()}
    renewing = [proxy.camera for name, proxy in proxies.items() if name not in ("no_renew", "long")]
    wait_until(lambda: all(camera.renewals >= 3 for camera in renewing), "three renewals each")

    for name, proxy in proxies.items():
        proxy.camera.motion(True, source=name)
        assert {event.source for event in pull_points[name].until(motion("Changed", True, name))} <= {
            "1",
            name,
        }
        status = proxy.status
        assert (name, proxy.camera.made, status["state"], status["last_error"]) == (name, 1, "up", None)
    assert proxies["ahead"].status["note"].startswith("the camera's clock is 1 hour ahead")
    assert [proxies[name].status["mode"] for name in ("no_push", "pushes")] == ["pull", "push"]
    assert "PullMessages" not in proxies["pushes"].camera.calls
    assert proxies["cuts_polls"].camera.calls.count("PullMessages") > 3
    assert proxies["long"].camera.calls.count("Renew") < 3  # a time got what a duration did not
    idle.stop()
    assert [name for name, proxy in proxies.items() if proxy.camera.subscription] == []


def test_the_status_says_what_is_wrong_in_plain_words(own, idle):
    def add(name, *quirks, **keys):
        return own(Proxy(idle, own(Camera(*quirks)), name, **keys))

    taken, unplugged, dead = add("taken"), add("unplugged"), add("dead", "dead_port")
    rival = OnvifClient(taken.camera.url, token=("viewer", PASSWORD), validate=False)
    rival_pull_point = rival.create_pull_point()
    unplugged.camera.unplug()
    expected = {
        add("token", password="not it"): "wrong password",
        add("digest", "http_digest", password="not it"): "wrong password",
        add("nobody", user=None, password_file=None): "wants a login",
        add("forwarded", "inner_port"): "set rewrite_addresses",
        taken: "no free subscription",
        unplugged: "cannot be reached",
        dead: "/onvif/subscription?index=1",
    }
    idle.start()
    for proxy, words in expected.items():
        assert proxy.wait_for_error(words)["state"] == "down"
    dead.camera.wait_for_calls("CreatePullPointSubscription", 4)
    assert expected[dead] in dead.status["last_error"]
    assert "wrong password" in idle.wsnctl("camera", "list").stdout
    assert PASSWORD not in idle.log and "not it" not in idle.log

    rival.unsubscribe(rival_pull_point.address)
    unplugged.camera.plug_in()
    taken.wait_for(state="up")
    unplugged.wait_for(state="up")


def test_a_camera_whose_pushes_do_not_arrive_is_pulled_from(own, proxy_of):
    proxy = proxy_of(own(Camera("lost_pushes")), mode="push", patience="200ms")
    proxy.client.create_pull_point().until(motion("Initialized", False))
    assert proxy.url in proxy.wait_for(state="up", mode="pull")["last_error"]


def test_a_push_needs_the_secret_address(own, proxy_of):
    camera = own(Camera())
    proxy = proxy_of(camera, mode="push", lease="2s")
    pull_point = proxy.client.create_pull_point()
    pull_point.until(motion("Initialized", False))
    address = camera.subscription.consumer
    forged = proxy.client.envelope(
        f"<wsnt:Notify>{camera_replies.event(MOTION, 9, None, True)}</wsnt:Notify>"
    )
    for wrong in (address[:-1], address + "0", address[:-32] + "0" * 32, f"{proxy.url}/n"):
        assert proxy.client.post(forged, wrong).status == 404
    assert proxy.client.post(forged).status == 500
    assert proxy.client.post("<not-xml", address).status == 400

    camera.reboot()
    camera.wait_for_subscriber(2)
    assert proxy.client.post(forged, address).status == 404
    camera.motion(True)
    assert "9" not in [event.source for event in pull_point.until(ON)]


@pytest.mark.parametrize("quirks", [(), ("forgets_state",)])
def test_nothing_stays_on_after_a_reboot(own, proxy_of, quirks):
    camera = own(Camera(*quirks))
    proxy = proxy_of(camera, patience="300ms" if quirks else "1m")
    pull_point = proxy.client.create_pull_point()
    proxy.wait_for(state="up")
    camera.motion(True)
    pull_point.until(ON)
    camera.reboot()
    seen = pull_point.until(motion("Deleted" if quirks else "Initialized", False))
    assert "true" not in [event.value for event in seen + proxy.client.create_pull_point().pull("PT0S")]
    camera.wait_for_subscriber(2)


def test_a_subscription_that_dies_quietly_is_noticed_at_its_renewal(own, proxy_of):
    camera = own(Camera("own_lease"))
    proxy = proxy_of(camera)
    wait_until(lambda: camera.renewals)
    camera.forget_subscription()
    camera.wait_for_subscriber(2)
    assert "could not be renewed" in proxy.wait_for(state="up")["last_error"]


def test_an_outage_is_announced_and_its_state_is_not_replayed(own, proxy_of, consumer):
    camera = own(Camera())
    camera.motion(True)
    proxy = proxy_of(camera, patience="1m")
    proxy.wait_for_events(4)
    proxy.daemon.subscribe(consumer, "sys:CameraUp | sys:CameraDown")
    camera.unplug()
    proxy.wait_for(state="down")
    late = proxy.client.create_pull_point()
    assert late.pull("PT0S") == []

    camera.motion(False)
    camera.plug_in()
    assert motion("Initialized", True) not in late.until(motion("Initialized", False))
    down, up = consumer.wait_for(2)
    assert (down.topic, up.topic, up.payload.get("name")) == ("sys:CameraDown", "sys:CameraUp", "yard")
    assert camera.made == 2  # which needed the first to be ended


def test_after_a_crash_the_old_subscription_is_ended_and_clients_go_on(own, proxy_of):
    camera = own(Camera("reference_parameter"))
    proxy = proxy_of(camera, lease="20m")
    pull_point = proxy.client.create_pull_point()
    pull_point.until(motion("Initialized", False))
    proxy.daemon.kill()
    camera.motion(True)
    proxy.daemon.start()
    pull_point.until(motion("Initialized", True))
    assert camera.made == 2


def test_a_spell_with_the_wrong_password_costs_neither_the_slot_nor_the_topics(own, proxy_of):
    camera = own(Camera("open_services"))
    proxy = proxy_of(camera, lease="20m")
    daemon, secret = proxy.daemon, proxy.daemon.folder / "yard.secret"
    proxy.wait_for(state="up")
    secret.write_text("not it")
    daemon.crash_and_restart()
    proxy.wait_for_error("wrong password")
    assert proxy.client.call("<tev:GetEventProperties/>").all("//wstop:TopicSet/*")
    secret.write_text(PASSWORD)
    daemon.crash_and_restart()
    camera.wait_for_subscriber(2)


def test_one_bad_event_costs_no_others(own, new_daemon):
    camera = own(Camera("forgets_state"))
    daemon = new_daemon(start=False)
    proxy = own(Proxy(daemon, camera))
    daemon.start()
    pull_point = proxy.client.create_pull_point()
    proxy.wait_for(state="up")
    unreadable = "<wsnt:NotificationMessage><wsnt:Message>text</wsnt:Message></wsnt:NotificationMessage>"
    forbidden = camera_replies.event("s:LinkDown", 1, None, True).replace(
        "<wsnt:Topic", '<wsnt:Topic xmlns:s="urn:wsnd:system:1"'
    )
    on, off = (camera_replies.event(MOTION, 1, "Changed", state) for state in (True, False))
    camera.emit(on, unreadable, forbidden, off)
    assert pull_point.until(OFF) == [ON, OFF]
    assert "an event was left out" in proxy.wait_for(state="degraded", left_out=2)["last_error"]
    assert metric(daemon, "wsnd_messages_refused_total") == 2
    assert daemon.reload() and proxy.wait_for(state="up")


def test_a_burst_that_is_larger_than_a_rejecting_queue_gets_through(own, new_daemon, consumer):
    camera = own(Camera("forgets_state"))
    daemon = new_daemon(start=False, settings={"qos.allow_reject": "yes"})
    proxy = own(Proxy(daemon, camera))
    daemon.start()
    daemon.subscribe(consumer, MOTION, policy=qos(DiscardPolicy="RejectNewEvents", MaxEventsPerConsumer=2))
    proxy.wait_for(state="up")
    camera.emit(*(camera_replies.event(MOTION, 1, "Changed", state) for state in (True, False, True)))
    consumer.wait_for(3)
    assert events(consumer) == [ON, OFF, ON]


def test_more_withdrawals_than_a_rejecting_queue_holds_get_through(own, new_daemon, consumer):
    camera = own(Camera("forgets_state"))
    daemon = new_daemon(start=False, settings=QUICK_RETRIES | {"qos.allow_reject": "yes"})
    proxy = own(Proxy(daemon, camera, patience="300ms"))
    daemon.start()
    proxy.wait_for(state="up")
    camera.emit(*(camera_replies.event(MOTION, source, "Changed", True) for source in "789"))
    proxy.wait_for_events(3)
    daemon.subscribe(consumer, MOTION, policy=qos(DiscardPolicy="RejectNewEvents", MaxEventsPerConsumer=2))
    camera.reboot()
    wait_until(lambda: {motion("Deleted", False, source) for source in "789"} <= set(events(consumer)))
    camera.wait_for_subscriber(2)
    camera.motion(True)
    wait_until(lambda: ON in events(consumer))


def test_a_property_whose_topic_is_gone_keeps_no_other_on(own, new_daemon):
    camera = own(Camera("forgets_state"))
    daemon = new_daemon(start=False, settings=QUICK_RETRIES | {"topics.fixed": "yes"})
    proxy = own(Proxy(daemon, camera, patience="300ms"))
    daemon.start()
    alarm = "tns1:Alarm/Motion"
    for topic in (MOTION, alarm):
        daemon.wsnctl("topic", "create", topic)
    pull_point = proxy.client.create_pull_point()
    proxy.wait_for(state="up")
    camera.set(alarm, True)
    camera.motion(True)
    pull_point.until(ON)
    daemon.wsnctl("topic", "delete", alarm)
    camera.reboot()
    proxy.wait_for_error("an event was left out")
    pull_point.until(motion("Deleted", False))
    camera.wait_for_subscriber(2)
    camera.motion(True)
    pull_point.until(ON)


@pytest.mark.parametrize("mode", ["pull", "push"])
def test_more_events_than_a_notify_may_hold_are_taken_in_parts(own, new_daemon, mode):
    camera = own(Camera("forgets_state"))
    proxy = own(
        Proxy(new_daemon(start=False, settings={"limits.max_messages_per_notify": 2}), camera, mode=mode)
    )
    proxy.daemon.start()
    proxy.wait_for(state="up")
    camera.emit(*(camera_replies.event(MOTION, source, "Changed", True) for source in "789"))
    assert proxy.wait_for_events(3)["last_error"] is None


def test_other_subscribers_choose_by_camera(own, idle, new_consumer):
    yard = own(Proxy(idle, own(Camera("forgets_state"))))
    door = own(Proxy(idle, own(Camera("forgets_state")), "door", listen=None))
    idle.start()
    both, one = new_consumer(), new_consumer()
    idle.subscribe(both, MOTION)
    idle.subscribe(one, filters="<flt:Producer>urn:wsnd:camera:door</flt:Producer>")
    for count, proxy in enumerate([yard, door], 1):
        proxy.wait_for(state="up")
        proxy.camera.motion(True, proxy.name)
        assert both.wait_for(count)[-1].producer == f"urn:wsnd:camera:{proxy.name}"
    wait_until(lambda: events(one) == [motion("Changed", True, "door")])


def test_links_and_browsers_get_its_events(own, new_daemon, consumer, join):
    prefixes = "[namespaces]\ntns1 = http://www.onvif.org/ver10/topics\n"
    near = new_daemon(start=False, config=prefixes)
    proxy = own(Proxy(near, own(Camera("forgets_state"))))
    near.start()
    far = new_daemon(config=f"{prefixes}[link near]\nurl = {near.endpoint}\ntopics = tns1:RuleEngine//.\n")
    far.subscribe(consumer, MOTION)
    wait_until(lambda: proxy.api.get("subscriptions")["total"], "the link's subscription")
    browser = join(near, "/tns1/RuleEngine/**")
    proxy.wait_for(state="up")
    proxy.camera.motion(True)
    (message,) = consumer.wait_for(1)
    assert (Event.of(message), message.producer) == (ON, "urn:wsnd:camera:yard")
    assert "IsMotion" in str(browser.wait_for_count(1))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("user = a", "url in [camera yard]: missing"),
        ("url = rtsp://127.0.0.1/", "wsnd.ini:2: url"),
        ("url = http://a:hunter2@127.0.0.1/", "give user and password_file"),
        ("url = http://127.0.0.1/\nuser = a", "needs a password_file"),
        ("url = http://127.0.0.1/\nuser = a\npassword_file = absent", "wsnd.ini:4: password_file"),
        ("url = http://127.0.0.1/\nmode = push", "push needs listen"),
        ("url = http://127.0.0.1/\nlisten = 0.0.0.0:8431", "wsnd.ini:3: listen"),
        (
            "url = http://127.0.0.1/\nlisten = 127.0.0.1:8431\n"
            "[camera gate]\nurl = http://127.0.0.1/\nlisten = 127.0.0.1:8431",
            "wsnd.ini:6: listen in [camera gate]: [camera yard] has",
        ),
        ("url = http://127.0.0.1/\ntls = yes", "needs a certificate"),
        ("url = https://127.0.0.1/\npin = " + "a" * 63, "64 hexadecimal digits"),
        ("url = https://127.0.0.1/\npin = " + "a" * 65, "64 hexadecimal digits"),
        ("url = http://127.0.0.1/\npin = " + "a" * 64, "starts with https://"),
    ],
)
def test_a_bad_section_is_refused_with_its_line(tmp_path, keys, words):
    (tmp_path / "wsnd.ini").write_text(f"[camera yard]\n{keys}\n")
    result = run(BUILD / "wsnd", "--config", tmp_path / "wsnd.ini", "--check-config", status=None)
    assert result.returncode and words in result.stderr and "hunter2" not in result.stderr
