"""A camera's own port, as ONVIF clients use it."""

import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from harness import camera_replies
from harness.api import Api, id_of
from harness.camera import PASSWORD, USER, Camera
from harness.client import refused
from harness.envelopes import NIL, SIMPLE, SOAP11, SOAP12, envelope, expression
from harness.onvif import (
    CONCRETE_SET,
    INPUT,
    ITEM_FILTER,
    MOTION,
    NAMESPACES,
    Event,
    OnvifClient,
    PullPoint,
    digest_fields,
    http_digest,
    motion,
)
from harness.proxy import Proxy, add_user
from harness.tools import require, run, wait_until

ON, OFF = motion("Changed", True), motion("Changed", False)
STREAM_URI = (
    "<trt:GetStreamUri><trt:StreamSetup><tt:Stream>RTP-Unicast</tt:Stream><tt:Transport><tt:Protocol>RTSP"
    "</tt:Protocol></tt:Transport></trt:StreamSetup><trt:ProfileToken>main</trt:ProfileToken></trt:GetStreamUri>"
)


@pytest.fixture
def camera(own):
    return own(Camera())


@pytest.fixture
def proxy(own, new_daemon, camera):
    """Once the first events are in: two properties, at subscribing and at the synchronisation point."""
    proxy = own(Proxy(new_daemon(start=False), camera))
    proxy.daemon.start()
    proxy.wait_for_events(4)
    return proxy


def subcode(raised):
    value = raised.value.reply.one("//s:Subcode/s:Value")
    prefix, name = value.text.split(":")
    assert value.nsmap[prefix] == "http://www.onvif.org/ver10/error"
    return raised.value.reply.status, name


def test_the_device_calls_are_answered_even_while_the_camera_is_away(proxy, camera):
    camera.unplug()
    call = proxy.client.call
    services = call("<tds:GetServices><tds:IncludeCapability>true</tds:IncludeCapability></tds:GetServices>")
    paths = [text.removeprefix(proxy.url) for text in services.all("//*[local-name()='XAddr']/text()")]
    assert paths == ["/onvif/device_service", "/onvif/event_service", "/onvif/media_service"]
    assert call("<tds:GetCapabilities/>").content.findtext(".//{*}WSPullPointSupport") == "true"
    assert call("<tds:GetSystemDateAndTime/>").content.findtext(".//{*}DateTimeType") == "NTP"
    assert call("<tds:GetDeviceInformation/>").content.findtext("{*}SerialNumber").endswith("-yard")
    assert len(call("<tds:GetNetworkInterfaces/>").content) == 0
    assert call("<tev:GetServiceCapabilities/>").content[0].get("WSPullPointSupport") == "true"
    properties = call("<tev:GetEventProperties/>")
    assert properties.all("//wstop:TopicSet/*/CellMotionDetector/Motion")
    assert CONCRETE_SET in properties.all("//wsnt:TopicExpressionDialect/text()")
    with refused("Receiver", "does not answer"):
        call("<trt:GetProfiles/>")


def test_a_late_client_learns_each_property_once_as_initialized(proxy, camera, consumer):
    camera.motion(True)
    camera.motion(True, source="2")
    camera.motion(True, source="3")
    camera.delete(MOTION, "3")
    camera.emit(camera_replies.event(MOTION, "no property", None, True))
    proxy.wait_for_events(9)
    state = [
        Event(INPUT, "Initialized", "false"),
        motion("Initialized", True),
        motion("Initialized", True, "2"),
    ]

    early, late = proxy.client.create_pull_point(), proxy.client.create_pull_point()
    assert late.pull() == state
    proxy.client.synchronize(late.address)
    assert late.pull(limit=1) + late.pull() == state
    assert early.pull() == state

    subscription = proxy.client.subscribe(consumer)
    proxy.client.synchronize(subscription)
    assert [Event.of(message) for message in consumer.wait_for(6)] == state * 2
    for document in (late.reply, consumer.requests[0]):
        assert b"urn:wsnd:federation" not in document.body and b">tns1:" in document.body
        assert set(document.all("//wsnt:Topic/@Dialect")) == {CONCRETE_SET}


@pytest.mark.threads
def test_a_replay_never_overtakes_a_change(proxy, camera):
    """The property counts up, while clients join and ask for the state."""
    finished = threading.Event()

    def count(number):
        camera.emit(camera_replies.event(INPUT, "counter", "Changed", number))

    def join(_):
        pull_point = proxy.client.create_pull_point()
        for _ in range(3):
            proxy.client.synchronize(pull_point.address)
        return pull_point

    def keep_counting():
        for number in range(1, 300):
            count(number)
            if finished.wait(0.004):
                break

    with ThreadPoolExecutor(5) as pool:
        pool.submit(keep_counting)
        pull_points = list(pool.map(join, range(8)))
        finished.set()
    count(9999)
    for pull_point in pull_points:
        events = pull_point.until(Event(INPUT, "Changed", "9999", "counter"))
        numbers = [int(event.value) for event in events if event.source == "counter"]
        assert numbers == sorted(numbers)


def test_filters_apply_to_events_and_to_the_replay(proxy, camera):
    item = expression("wsnt:MessageContent", 'boolean(//tt:SimpleItem[@Value="true"])', ITEM_FILTER)
    by_topic = proxy.client.create_pull_point(topic="tns1:RuleEngine//. | tns1:VideoSource/MotionAlarm")
    by_item = proxy.client.create_pull_point(filters=item)
    camera.motion(False)
    camera.set(INPUT, True)
    camera.motion(True)
    assert by_topic.until(ON) == [motion("Initialized", False), OFF, ON]
    assert by_item.until(ON) == [Event(INPUT, "Changed", "true"), ON]

    with refused("InvalidFilterFault"):
        proxy.client.create_pull_point(filters="<tt:Unknown/>")
    with refused("InvalidMessageContentExpressionFault"):
        proxy.client.create_pull_point(selector="((")
    wait_until(lambda: Api(proxy.daemon).get("pull-points")["total"] == 2, "only the two sound pull points")


def test_a_pull_waits_for_the_first_event_and_extends_the_lease(proxy, camera):
    pull_point = proxy.client.create_pull_point("PT20S")
    assert pull_point.lease == 20
    pull_point.pull("PT0S")
    assert pull_point.pull("PT0.2S") == []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(pull_point.pull, "PT50S")
        camera.motion(True)
        assert waiting.result() == [ON]
        assert 20 < pull_point.lease <= 70

        waiting = pool.submit(pull_point.pull, "PT50S")
        proxy.client.unsubscribe(pull_point.address)
        with refused("ResourceUnknownFault"):
            waiting.result()


def test_every_subscription_has_a_lease_and_leaves_nothing_behind(proxy, consumer):
    api = Api(proxy.daemon)
    pulled = [proxy.client.create_pull_point(lease) for lease in (None, NIL)]
    pushed = [proxy.client.subscribe(consumer, lease=lease) for lease in (None, NIL)]
    assert [pull_point.lease for pull_point in pulled] == [600, 600]
    assert all(api.get(f"subscriptions/{id_of(address)}")["expires"] for address in pushed)
    with refused("Sender", "pushed to"):
        proxy.client.call("<tev:PullMessages/>", pushed[0])
    with refused("Sender", "MessageLimit"):
        pulled[0].pull(limit="many")

    for address in pushed + [pull_point.address for pull_point in pulled]:
        assert proxy.client.renew(address, "PT0.1S").text("//wsnt:TerminationTime").endswith("Z")
    wait_until(lambda: api.get("subscriptions")["total"] == api.get("pull-points")["total"] == 0)


def test_a_dead_client_hurts_nobody_and_can_be_removed(proxy, camera, consumer):
    consumer.hang()
    dead = proxy.client.subscribe(consumer)
    consumer.wait_for_attempts(1)
    pull_point = proxy.client.create_pull_point()
    camera.motion(True)
    pull_point.until(ON)
    assert id_of(dead) in proxy.daemon.wsnctl("list", "--json").stdout
    proxy.daemon.wsnctl("unsubscribe", id_of(dead))
    assert id_of(dead) not in proxy.daemon.wsnctl("list", "--json").stdout


def test_a_port_shows_one_camera(own, new_daemon, consumer):
    daemon = new_daemon(start=False)
    yard, door = (own(Proxy(daemon, own(Camera("forgets_state")), name)) for name in ("yard", "door"))
    daemon.start()
    pull_point = yard.client.create_pull_point()
    for proxy in (door, yard):
        proxy.wait_for(state="up")
        daemon.publish(MOTION, 1, producer="urn:wsnd:camera:yard")
        proxy.camera.motion(True, proxy.name)
        proxy.wait_for_events(1)
    assert pull_point.pull() == [motion("Changed", True, "yard")]
    for foreign in (pull_point.address, daemon.subscribe(consumer)):
        with refused("ResourceUnknownFault"):
            door.client.unsubscribe(f"{door.url}/wsn/subscriptions/{id_of(foreign)}")


def test_only_reading_media_calls_are_forwarded_and_logins_are_stripped(proxy, camera):
    assert proxy.client.call("<trt:GetProfiles/>").content.findtext(".//{*}Encoding") == "H264"
    for given, shown in {
        f"rtsp://viewer:{PASSWORD}@cam:554/main": "rtsp://cam:554/main",
        "http://cam/snap.cgi?user=viewer&channel=1&pwd=yard%26secret": "http://cam/snap.cgi?channel=1",
        f"http://cam/snap.cgi?usr=viewer&password={PASSWORD}": "http://cam/snap.cgi",
        "rtsp://cam/user=admin_password=t_l_channel=1_stream=0.sdp?real": "rtsp://cam/channel=1_stream=0.sdp?real",
        "rtsp://cam/live?a=1&b=2": "rtsp://cam/live?a=1&b=2",
    }.items():
        camera.stream_uri = given
        assert proxy.client.call(STREAM_URI).content.findtext(".//{*}Uri") == shown
    camera.stream_uri = "rtsp://cam/viewer/yard%26secret/1"
    with refused("Receiver", "withheld"):
        proxy.client.call(STREAM_URI)
    with refused("Sender", "No such profile") as raised:
        proxy.client.call(STREAM_URI.replace("main", "other"))
    assert subcode(raised) == (400, "NoProfile")

    changes = {"trt:DeleteProfile", "tds:SystemReboot", "tds:SetSystemDateAndTime", "tds:GetUsers"}
    for operation in changes:
        with refused("Receiver", "not implemented") as raised:
            proxy.client.call(f"<{operation}/>")
        assert subcode(raised) == (500, "ActionNotSupported")
    assert not {name.split(":")[1] for name in changes} & set(camera.calls)


def test_clients_log_in_as_the_brokers_users(own, new_daemon, camera):
    roles = "[role guard]\ncameras = yard\n[role other]\ncameras = door\n"
    roles += "[role inputs]\ncameras = *\nsubscribe = on:Device//.\n"
    daemon = new_daemon(
        start=False,
        config=f"[namespaces]\non = http://www.onvif.org/ver10/topics\n[auth]\nusers = users.db\n{roles}",
    )
    proxy = own(Proxy(daemon, camera))
    for role in ("guard", "other", "inputs"):
        add_user(daemon, role, "sesame", role)
    daemon.start()
    guard, other, inputs = (OnvifClient(proxy.url, (name, "sesame")) for name in ("guard", "other", "inputs"))

    proxy.client.call("<tds:GetSystemDateAndTime/>")
    for client, status in [(proxy.client, 401), (other, 400), (OnvifClient(proxy.url, ("guard", "no")), 400)]:
        for body in ("<tds:GetServices/>", "<tev:CreatePullPointSubscription/>", "<trt:GetProfiles/>"):
            with refused("Sender") as raised:
                client.call(body)
            assert subcode(raised) == (status, "NotAuthorized")

    body = proxy.client.envelope("<tds:GetDeviceInformation/>")
    fields = digest_fields(proxy.client.post(body).headers["WWW-Authenticate"])
    fields |= {"username": "guard", "uri": "/onvif/device_service", "nc": "00000001", "cnonce": "c"}
    for password, status in [("no", 401), ("sesame", 200)]:
        fields["response"] = http_digest(fields, password)
        header = "Digest " + ", ".join(f'{name}="{value}"' for name, value in fields.items())
        assert proxy.client.post(body, headers={"Authorization": header}).status == status

    everything, some = guard.create_pull_point(), inputs.create_pull_point()
    camera.wait_for_subscriber()
    camera.motion(True)
    camera.set(INPUT, True)
    everything.until(ON)
    assert {event.topic for event in some.until(Event(INPUT, "Changed", "true"))} == {INPUT}
    with refused("Sender", "owner"):
        inputs.synchronize(everything.address)


def test_addresses_follow_public_url(own, new_daemon, camera):
    daemon = new_daemon(start=False, settings={"server.public_url": "https://broker.example"})
    proxy = own(Proxy(daemon, camera, public_url="http://yard.example:81/"))
    daemon.start()
    assert proxy.client.create_pull_point().address.startswith("http://yard.example:81/wsn/subscriptions/")
    assert b"http://yard.example:81/onvif/event_service" in proxy.client.call("<tds:GetServices/>").body


def test_the_port_can_be_https(own, new_daemon, camera, tmp_path):
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=wsnd -addext subjectAltName=IP:127.0.0.1"
    run(require("openssl"), *request.split(), "-keyout", "key.pem", "-out", "own.pem", cwd=tmp_path)
    trust = ssl.create_default_context(cafile=tmp_path / "own.pem")
    daemon = new_daemon(
        start=False, trust=trust, config="[tls]\ncertificate = ../own.pem\nkey = ../key.pem\n"
    )
    proxy = own(Proxy(daemon, camera, tls="yes"))
    daemon.start()
    pull_point = OnvifClient(f"https://{proxy.port.address}", trust=trust).create_pull_point()
    assert pull_point.address.startswith("https:")
    pull_point.until(motion("Initialized", False))


def test_soap_11_a_byte_order_mark_and_expect_continue(proxy):
    client = OnvifClient(proxy.url, soap=SOAP11)
    assert motion("Initialized", False) in client.create_pull_point().pull()
    body = ("\ufeff" + proxy.client.envelope("<tds:GetServices/>")).encode()
    with socket.create_connection(("127.0.0.1", proxy.port.number)) as link, link.makefile("rb") as replies:
        head = (
            f"POST /onvif/device_service HTTP/1.1\r\nHost: {proxy.port.address}\r\nExpect: 100-continue\r\n"
        )
        link.sendall(
            f"{head}Content-Type: application/soap+xml\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        )
        assert b" 100 " in replies.readline() + replies.readline()
        link.sendall(body)
        assert b" 200 " in replies.readline()


def test_a_misspelt_filter_makes_no_pull_point(proxy):
    topic = expression("wsnt:TopicExpression", MOTION, CONCRETE_SET)
    for content, fault in [
        (f"<tev:Filters>{topic}</tev:Filters>", "SubscribeCreationFailedFault"),
        (topic.replace("wsnt:", "tev:"), "InvalidFilterFault"),
    ]:
        with refused(fault):
            proxy.client.call(f"<tev:CreatePullPointSubscription>{content}</tev:CreatePullPointSubscription>")
    assert proxy.api.get("subscriptions")["total"] == 0


def test_a_client_with_one_url_names_its_pull_point_in_wsa_to(proxy):
    to = f"<wsa:To>{proxy.client.create_pull_point().address}</wsa:To>"
    pull = envelope("<tev:PullMessages/>", to, SOAP12, namespaces=NAMESPACES)
    assert len(proxy.client.post(pull).checked().all("//wsnt:NotificationMessage")) == 2


@pytest.mark.parametrize(("max_lease", "granted"), [("7d", 86400), ("1h", 3600)])
def test_a_lease_that_is_too_long_is_shortened(own, new_daemon, camera, consumer, max_lease, granted):
    proxy = own(Proxy(new_daemon(start=False, settings={"subscriptions.max_lease": max_lease}), camera))
    proxy.daemon.start()
    assert proxy.client.create_pull_point("P2D").lease == granted
    subscription = proxy.client.subscribe(consumer, lease="P2D")
    for asked in ("P2D", NIL):
        reply = proxy.client.renew(subscription, asked)
        now, end = (
            datetime.fromisoformat(reply.text(f"//wsnt:{name}Time")) for name in ("Current", "Termination")
        )
        assert granted - 60 < (end - now).total_seconds() <= granted
    with refused("UnacceptableInitialTerminationTimeFault", "subscriptions.max_lease"):
        proxy.daemon.subscribe(consumer, lease="P8D")


def test_a_subscription_that_an_operator_changes_stays_the_ports(proxy, camera, consumer):
    subscription = proxy.client.subscribe(consumer)
    consumer.wait_for(2)
    proxy.daemon.wsnctl("change", id_of(subscription), "tns1:RuleEngine//.")
    proxy.client.renew(subscription, "PT1M")
    camera.motion(True)
    assert Event.of(consumer.wait_for(3)[2]) == ON
    assert consumer.requests[-1].all("//wsnt:Topic/@Dialect") == [CONCRETE_SET]
    proxy.daemon.wsnctl("change", id_of(subscription), "--raw")
    proxy.client.renew(subscription, "PT1M")


def test_what_onvif_clients_write_for_a_filter_is_accepted_on_the_port_alone(proxy, camera, consumer):
    def create(content):
        body = f"<tev:CreatePullPointSubscription>{content}</tev:CreatePullPointSubscription>"
        return PullPoint(proxy.client, proxy.client.call(body))

    path = expression("wsnt:TopicExpression", MOTION, SIMPLE)
    by_path = create(f"<tev:Filter>{path}</tev:Filter>")
    everything = proxy.client.create_pull_point(topic="//.")
    changes = create("<tev:SubscriptionPolicy><tev:ChangedOnly/></tev:SubscriptionPolicy>")
    unchanged = create(
        "<tev:SubscriptionPolicy><tev:ChangedOnly>false</tev:ChangedOnly></tev:SubscriptionPolicy>"
    )
    proxy.client.subscribe(consumer, filters=path)
    consumer.wait_for(1)
    camera.set(INPUT, True)
    camera.motion(True)
    assert by_path.until(ON) == [motion("Initialized", False), ON]
    assert len(everything.until(ON)) == len(unchanged.until(ON)) == 4
    assert changes.until(ON) == [Event(INPUT, "Changed", "true"), ON]
    assert Event.of(consumer.wait_for(2)[1]) == ON
    with refused("InvalidTopicExpressionFault"):
        proxy.daemon.subscribe(consumer, filters=path)


def test_pulls_can_be_made_to_fail_while_the_camera_is_down(own, idle):
    cameras = {"yard": own(Camera()), "door": own(Camera())}
    yard = own(Proxy(idle, cameras["yard"], fail_when_down="yes", patience="50ms"))
    door = own(Proxy(idle, cameras["door"], "door"))
    idle.start()
    strict, usual = yard.client.create_pull_point(), door.client.create_pull_point()
    yard.wait_for_events(4)
    yard.camera.motion(True)
    strict.until(ON)
    for proxy in (yard, door):
        proxy.camera.unplug()
        proxy.wait_for(state="down")
    wait_until(lambda: len(yard.api.get("cameras/yard")["properties"]) == 0, "the end of the motion")
    assert strict.pull() == [motion("Deleted", False)]
    with refused("Receiver", "the camera is down"):
        strict.pull()
    usual.pull("PT0S")
    assert usual.pull("PT0S") == []

    yard.camera.plug_in()
    yard.wait_for_events(7)
    strict.until(motion("Initialized", True))


def test_the_cameras_own_login_is_good_on_its_port_alone(own, new_daemon, camera, consumer):
    config = "[auth]\nusers = users.db\n[egress]\nallow = 127.0.0.0/8\n[role guard]\ncameras = door\n"
    daemon = new_daemon(start=False, config=config)
    yard = own(Proxy(daemon, camera))
    door = own(Proxy(daemon, own(Camera()), "door", password="another"))
    add_user(daemon, USER, "namesake", "guard")
    daemon.start()
    own_login = OnvifClient(yard.url, (USER, PASSWORD))

    pull_point = own_login.create_pull_point()
    own_login.subscribe(consumer, topic=MOTION)
    OnvifClient(yard.url, login=(USER, PASSWORD)).call("<tds:GetHostname/>")
    pull_point.until(motion("Initialized", False))
    consumer.wait_for(1)
    daemon.stop()
    daemon.start()
    camera.wait_for_subscriber(2)
    camera.motion(True)
    pull_point.until(ON)
    wait_until(lambda: ON in map(Event.of, consumer.messages))

    OnvifClient(door.url, (USER, "namesake")).call("<tds:GetHostname/>")
    for url, login in [
        (door.url, (USER, PASSWORD)),
        (yard.url, (USER, "namesake")),
        (yard.url, ("camera:yard", PASSWORD)),
    ]:
        with refused("Sender") as raised:
            OnvifClient(url, login).call("<tds:GetHostname/>")
        assert subcode(raised) == (400, "NotAuthorized")
    assert daemon.client(login=(USER, PASSWORD)).get("/api/v1/subscriptions").status == 401


def test_the_cameras_own_login_works_by_http_digest_with_no_user_set_up_for_that(own, new_daemon, camera):
    daemon = new_daemon(start=False, config="[auth]\nusers = users.db\n")
    (daemon.folder / "users.db").touch()
    proxy = own(Proxy(daemon, camera))
    daemon.start()
    body = proxy.client.envelope("<tds:GetHostname/>")
    fields = digest_fields(proxy.client.post(body).headers["WWW-Authenticate"])
    fields |= {"username": USER, "uri": "/onvif/device_service", "nc": "00000001", "cnonce": "c"}
    for password, status in [("no", 401), (PASSWORD, 200), (PASSWORD, 401)]:  # the last is a replay
        fields["response"] = http_digest(fields, password)
        header = "Digest " + ", ".join(f'{name}="{value}"' for name, value in fields.items())
        assert proxy.client.post(body, headers={"Authorization": header}).status == status


def test_a_payload_keeps_the_prefixes_that_it_uses_even_in_values_and_no_others(proxy, camera, consumer):
    proxy.daemon.subscribe(consumer, MOTION)
    camera.emit(
        *(camera_replies.message(MOTION, {}, {}, {"Kind": kind}, None) for kind in ("trt:Profile", "@"))
    )
    camera.emit(camera_replies.message(MOTION, {}, {}, {"Kind": "@"}, None).replace("@", "tds&#58;Service"))
    named, plain, escaped = (message.payload.nsmap for message in consumer.wait_for(3))
    assert named["trt"] == NAMESPACES["trt"] and escaped["tds"] == NAMESPACES["tds"]
    assert "trt" not in plain and "tds" not in named
