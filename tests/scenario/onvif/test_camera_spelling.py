"""What a camera means is taken, however it spells it. Nobody else is let off."""

import pytest

from harness import camera_replies as replies
from harness import camera_wire as wire
from harness.camera import Camera
from harness.camera_habits import PROFILES, VENDOR_NAMESPACES
from harness.onvif import MOTION, Event, motion
from harness.proxy import Proxy
from harness.tools import wait_until

ON = motion("Changed", True)
SLOPPY_HTTP = ("space_after_version", "space_before_colon", "repeated_length")
SLOPPY_XML = (
    "bare_ampersands",
    "unquoted_attributes",
    "repeated_attributes",
    "unclosed_items",
    "bare_markup",
)


def listen(proxy):
    pull_point = proxy.client.create_pull_point()
    proxy.wait_for(state="up")
    return pull_point


@pytest.mark.parametrize("mode", ["pull", "push"])
def test_every_event_of_every_profile_arrives(own, idle, mode):
    proxies = {name: own(Proxy(idle, own(Camera(name)), name, mode=mode, patience="1m")) for name in PROFILES}
    idle.start()
    for name, proxy in proxies.items():
        pull_point, sent = listen(proxy), PROFILES[name].events
        proxy.camera.emit(*(replies.message(*event) for event in sent))
        proxy.camera.motion(True)
        arrived = [event for event in pull_point.until(ON) if event.operation == "Changed"]
        expected = [(topic, *data.values()) for topic, _, _, data in sent]
        assert [(event.topic, event.value) for event in arrived[:-1]] == expected
        status = proxy.status
        assert (name, status["state"], status["last_error"], proxy.camera.made) == (name, "up", None, 1)


def test_every_misspelling_is_taken_in_a_push_too(own, idle):
    quirks = [*wire.MISSPELLINGS, *wire.LENGTH_ERRORS, *SLOPPY_HTTP, "bare_line_feeds"]
    proxies = [own(Proxy(idle, own(Camera(quirk)), quirk, mode="push", patience="1m")) for quirk in quirks]
    idle.start()
    for proxy in proxies:
        pull_point = listen(proxy)
        proxy.camera.motion(True)
        pull_point.until(ON)
        assert (proxy.name, proxy.status["state"], proxy.status["mode"]) == (proxy.name, "up", "push")


def test_no_event_is_left_out_for_its_topic(own, proxy_of):
    topics = {
        "tns1:RuleEngine/MyRuleDetector/Front gate": "tns1:RuleEngine/MyRuleDetector/Front_x0020_gate",
        "tns1:Rule/2nd/Tür|*": "tns1:Rule/_x0032_nd/Tür_x007C__x002A_",
        "/tns1:Rule// tnsaxis:a:b /.": "tns1:Rule/tnsaxis:a_x003A_b",
        "tns1:Deep" + "/a" * 60: "tns1:Deep" + "/a" * 47,
        "tns1:" + "x" * 3000: "tns1:" + "x" * 1019,
        "": None,
    }
    proxy = proxy_of(own(Camera("forgets_state", "simple_dialect")))
    pull_point = listen(proxy)
    proxy.camera.emit(*(replies.event(topic, 1, "Changed", True) for topic in [*topics, MOTION]))
    assert [event.topic for event in pull_point.until(ON)] == [*topics.values(), MOTION]
    assert proxy.status["state"] == "up"


@pytest.mark.parametrize(("quirk", "rule"), [("bare_ampersands", "Gar&den"), ("bare_markup", 'Gar<2 "den"!')])
def test_unescaped_text_arrives_as_it_was_meant(own, proxy_of, quirk, rule):
    proxy = proxy_of(own(Camera(quirk)))
    pull_point = listen(proxy)
    proxy.camera.motion(True)
    pull_point.until(ON)
    assert set(pull_point.reply.all("//*[@Name='Rule']/@Value")) == {rule}
    assert proxy.camera.made == 1


def test_topics_and_stream_addresses_are_read_from_sloppy_replies(own, proxy_of):
    camera = own(Camera("unquoted_attributes", "bare_ampersands"))
    camera.stream_uri = "rtsp://127.0.0.1/live?channel=1&subtype=0"
    proxy = proxy_of(camera)
    proxy.wait_for(state="up")
    assert proxy.client.call("<tev:GetEventProperties/>").all("//*[@wstop:topic='true']")
    setup = "<trt:StreamSetup><tt:Stream>RTP-Unicast</tt:Stream><tt:Transport><tt:Protocol>RTSP</tt:Protocol>"
    arguments = f"{setup}</tt:Transport></trt:StreamSetup><trt:ProfileToken>main</trt:ProfileToken>"
    reply = proxy.client.call(f"<trt:GetStreamUri>{arguments}</trt:GetStreamUri>")
    assert reply.text("//*[local-name()='Uri']") == camera.stream_uri


@pytest.mark.parametrize("mode", ["pull", "push"])
def test_what_cannot_be_read_degrades_the_camera_and_keeps_the_subscription(own, proxy_of, mode):
    proxy = proxy_of(own(Camera("forgets_state")), mode=mode, patience="1m")
    pull_point = listen(proxy)
    proxy.camera.emit("<wsnt:NotificationMessage><!-- never closed")
    assert "an event was left out" in proxy.wait_for(state="degraded", left_out=1)["last_error"]
    proxy.camera.motion(True)
    assert pull_point.until(ON) == [ON]
    assert (proxy.camera.made, proxy.status["state"]) == (1, "degraded")
    assert " degraded " in proxy.daemon.wsnctl("camera", "list").stdout


@pytest.mark.threads
def test_a_large_push_arrives_in_order_and_one_over_the_limit_is_reported(own, new_daemon):
    daemon = new_daemon(start=False, settings={"limits.max_body_size": "1MiB"})
    proxy = own(Proxy(daemon, own(Camera("forgets_state", "bare_ampersands")), mode="push", patience="1m"))
    daemon.start()
    pull_point = listen(proxy)
    proxy.camera.emit(*(replies.event(MOTION, source, None, True) for source in range(1100)))
    arrived = pull_point.until(Event(MOTION, None, "true", "1099"))
    assert [int(event.source) for event in arrived] == list(range(1100))
    proxy.camera.emit(replies.event(MOTION, "x" * 2**20, None, True))
    assert "max_body_size" in proxy.wait_for(state="degraded")["last_error"]


def test_other_callers_are_judged_as_strictly_as_ever(own, proxy_of):
    proxy = proxy_of(own(Camera()), mode="push", patience="1m")
    proxy.wait_for(state="up")
    notify = f"<wsnt:Notify>{replies.event(MOTION, 1, 'Changed', True)}</wsnt:Notify>"
    ask = f"<tev:GetEventProperties>{notify}</tev:GetEventProperties>"
    places = [(proxy.daemon.endpoint, notify, 202), (proxy.client.endpoint, ask, 200)]
    for address, body, accepted in places:
        assert wire.push(set(), address, wire.envelope(set(), body)) == accepted
        for quirk in (
            *SLOPPY_HTTP,
            *SLOPPY_XML,
            "short_length",
            "undeclared_vendor_prefix",
            "trailing_bytes",
        ):
            assert (quirk, wire.push({quirk}, address, wire.envelope({quirk}, body))) == (quirk, 400)
    for body in (
        notify.replace(MOTION, "tns1:Front gate"),
        notify.replace(replies.CONCRETE_SET, wire.SIMPLE),
    ):
        assert wire.push(set(), proxy.daemon.endpoint, wire.envelope(set(), body)) == 400
        assert wire.push(set(), proxy.camera.subscription.consumer, wire.envelope(set(), body)) == 202


def test_a_prefix_that_the_camera_does_not_declare_means_what_the_broker_says(own, new_daemon, consumer):
    daemon = new_daemon(start=False, config="[namespaces]\ntnssamsung = urn:test:maker\n")
    proxy = own(Proxy(daemon, own(Camera("hanwha"))))
    daemon.start()
    (event,) = PROFILES["hanwha"].events
    daemon.subscribe(consumer, event[0])
    proxy.wait_for(state="up")
    proxy.camera.emit(replies.message(*event))
    assert consumer.wait_for(1)[0].holder.find("{*}Topic").nsmap["tnssamsung"] == "urn:test:maker"


def test_onvif_and_the_maker_have_prefixes_without_being_configured(own, proxy_of, join):
    proxy = proxy_of(own(Camera("forgets_state")))
    daemon, topic = proxy.daemon, "tnsaxis:Storage/Disruption"
    browser = join(daemon, "/tns1/RuleEngine/**")
    proxy.wait_for(state="up")
    proxy.camera.emit(replies.event(topic, 1, None, True))
    proxy.camera.motion(True)
    assert "IsMotion" in str(browser.wait_for_count(1))

    def is_named():
        listed = daemon.wsnctl("topics").stdout
        return "tnsaxis:Storage" in listed and "tns1:RuleEngine" in listed

    assert is_named()
    proxy.camera.unplug()
    daemon.stop()
    daemon.start()
    wait_until(is_named)
    daemon.configure(f"{daemon.config.read_text()}\n[namespaces]\nzoo = {VENDOR_NAMESPACES['tnsaxis']}\n")
    assert daemon.reload() and "zoo:Storage" in daemon.wsnctl("topics").stdout


def test_a_reply_that_breaks_off_degrades_the_camera(own, proxy_of):
    proxy = proxy_of(own(Camera("forgets_state")))
    pull_point = listen(proxy)
    proxy.camera.emit(wire.BREAK, replies.event(MOTION, 2, "Changed", True))
    assert "cut its reply short" in proxy.wait_for(state="degraded", left_out=1)["last_error"]
    proxy.camera.motion(True)
    assert pull_point.until(ON) == [ON] and proxy.camera.made == 1


def test_events_inside_a_wrapper_or_an_unclosed_message_arrive(own, proxy_of):
    proxy = proxy_of(own(Camera("forgets_state")))
    pull_point = listen(proxy)
    first, second, last = (replies.event(MOTION, source, "Changed", True) for source in "321")
    proxy.camera.emit(f"<Events>{first}</Events>", second.removesuffix("</wsnt:NotificationMessage>"), last)
    assert [event.source for event in pull_point.until(ON)] == ["3", "2", "1"]
    assert proxy.status["state"] == "up"


@pytest.mark.threads
def test_large_replies_to_pulls_arrive_in_order(own, proxy_of):
    proxy = proxy_of(own(Camera("forgets_state", "bare_ampersands")))
    pull_point = listen(proxy)
    sources = [f"{number:04000}" for number in range(200)]
    proxy.camera.emit(*(replies.event(MOTION, source, None, True) for source in sources))
    assert [event.source for event in pull_point.until(Event(MOTION, None, "true", sources[-1]))] == sources
