"""What a camera's port tells of the device, and what it passes on to the camera."""

import pytest
import zeep

from harness import camera_replies
from harness.camera import PASSWORD, USER, Camera
from harness.client import refused
from harness.onvif import NAMESPACES, OnvifClient
from harness.proxy import Proxy, add_user

SERVICES = "<tds:GetServices><tds:IncludeCapability>{}</tds:IncludeCapability></tds:GetServices>"
SNAPSHOT = "<trt:GetSnapshotUri><trt:ProfileToken>main</trt:ProfileToken></trt:GetSnapshotUri>"
ENCODER = (
    "<trt:GetVideoEncoderConfiguration><trt:ConfigurationToken>{}</trt:ConfigurationToken>"
    "</trt:GetVideoEncoderConfiguration>"
)
MOVE = (
    "<tptz:ContinuousMove><tptz:ProfileToken>a &amp; b</tptz:ProfileToken><tds:SystemReboot/>"
    '<tptz:Velocity><tt:PanTilt x="0.5" y="-1"/></tptz:Velocity></tptz:ContinuousMove>'
)


@pytest.fixture
def camera(own):
    return own(Camera())


@pytest.fixture
def proxy(proxy_of, camera):
    proxy = proxy_of(camera)
    proxy.wait_for_events(4)
    return proxy


def test_the_reading_calls_of_real_clients_are_answered(proxy, camera):
    def call(body):
        return proxy.client.call(body).content

    assert "onvif://www.onvif.org/name/yard" in [
        item.text for item in call("<tds:GetScopes/>").iter("{*}ScopeItem")
    ]
    assert call("<tds:GetHostname/>").findtext(".//{*}Name") == "yard"
    assert call("<tds:GetDiscoveryMode/>").findtext("{*}DiscoveryMode") == "NonDiscoverable"
    assert call("<tds:GetServiceCapabilities/>").find(".//{*}Security").get("UsernameToken") == "true"
    for name in ("trt:GetAudioSources", "trt:GetAudioEncoderConfigurations", "tds:GetNetworkProtocols"):
        assert call(f"<{name}/>").tag.endswith(f"{name[4:]}Response")

    call(ENCODER.format("a&lt;b").replace("<trt:Conf", "<trt:DeleteProfile/><trt:Conf"))
    sent = camera.last_request["GetVideoEncoderConfiguration"].content
    assert [(child.tag, child.text) for child in sent] == [
        (f"{{{NAMESPACES['trt']}}}ConfigurationToken", "a<b")
    ]


def test_services_come_with_their_capabilities_when_asked(proxy):
    def capabilities(wish):
        return proxy.client.call(SERVICES.format(wish)).content.findall("{*}Service/{*}Capabilities/*")

    assert capabilities("false") == []
    device, events, media = capabilities("true")
    assert device.tag == f"{{{NAMESPACES['tds']}}}Capabilities"
    assert (events.get("WSPullPointSupport"), media.get("SnapshotUri")) == ("true", "true")


def test_the_last_answers_are_kept_while_the_camera_is_away_and_across_a_restart(proxy, camera):
    def snapshot():
        return proxy.client.call(SNAPSHOT).content.findtext(".//{*}Uri")

    proxy.client.call("<trt:GetProfiles/>")
    assert snapshot() == "rtsp://127.0.0.1:8554/main"
    camera.stream_uri = f"rtsp://{USER}:{PASSWORD}@127.0.0.1:8554/newer"
    assert snapshot() == "rtsp://127.0.0.1:8554/newer"
    camera.unplug()
    proxy.daemon.stop()
    proxy.daemon.start()
    assert proxy.client.call("<trt:GetProfiles/>").content.findtext(".//{*}Encoding") == "H264"
    assert snapshot() == "rtsp://127.0.0.1:8554/newer"
    with refused("Receiver", "does not answer"):
        proxy.client.call(SNAPSHOT.replace("main", "never asked"))


def test_old_answers_to_calls_with_arguments_give_way(proxy, camera):
    proxy.client.call("<trt:GetProfiles/>")
    for token in range(100):
        proxy.client.call(ENCODER.format(token))
    camera.unplug()
    proxy.daemon.stop()
    proxy.daemon.start()
    kept = [
        token
        for token in range(100)
        if proxy.client.post(proxy.client.envelope(ENCODER.format(token))).status == 200
    ]
    assert 99 in kept and 0 not in kept and len(kept) < 90
    assert proxy.client.call("<trt:GetProfiles/>").content.tag.endswith("GetProfilesResponse")


def test_nothing_is_controlled_unless_forward_names_it(proxy, camera):
    assert b"ptz_service" not in proxy.client.call(SERVICES.format("false")).body
    with refused("Receiver", "forward"):
        proxy.client.call(MOVE)
    assert "ContinuousMove" not in camera.calls


def test_ptz_and_imaging_are_forwarded_for_roles_with_control(own, new_daemon, camera):
    roles = "[role guard]\ncameras = yard\ncontrol = door\n[role pilot]\ncameras = yard\ncontrol = yard\n"
    daemon = new_daemon(start=False, config=f"[auth]\nusers = users.db\n{roles}")
    proxy = own(Proxy(daemon, camera, forward="PTZ, imaging"))
    for role in ("guard", "pilot"):
        add_user(daemon, role, "sesame", role)
    daemon.start()
    daemon.wait_for_log("yard is up")
    guard, pilot = (OnvifClient(proxy.url, (name, "sesame")) for name in ("guard", "pilot"))
    guard.create_pull_point().pull()

    for listing in (SERVICES.format("false"), "<tds:GetCapabilities/>"):
        for service in (b"/onvif/ptz_service", b"/onvif/imaging_service"):
            assert service in pilot.call(listing).body and service not in guard.call(listing).body
    with refused("Sender", "control = yard"):
        guard.call(MOVE)
    assert "ContinuousMove" not in camera.calls

    for client in (pilot, OnvifClient(proxy.url, (USER, PASSWORD))):
        assert client.call(MOVE).content.tag == f"{{{NAMESPACES['tptz']}}}ContinuousMoveResponse"
    sent = camera.last_request["ContinuousMove"]
    assert sent.path == f"/onvif/{camera_replies.SERVICES['tptz']}"
    assert sent.content.findtext("{*}ProfileToken") == "a & b"
    assert dict(sent.content.find("{*}Velocity/{*}PanTilt").attrib) == {"x": "0.5", "y": "-1"}
    assert b"SystemReboot" not in sent.body and b"pilot" not in sent.body
    pilot.call("<timg:SetImagingSettings/>")
    with refused("Sender", "64 KiB"):
        pilot.call(MOVE.replace("a &amp; b", "a" * 70_000))

    camera.unplug()
    with refused("Receiver", "does not answer"):
        pilot.call(MOVE)


def test_forward_takes_only_what_it_knows(own, idle, camera):
    proxy = own(Proxy(idle, camera))
    idle.start()
    idle.configure(idle.config.read_text() + "forward = ptz device\n")
    assert not proxy.daemon.reload()
    assert "it takes ptz and imaging" in idle.log


def test_a_client_made_from_the_served_wsdl_has_the_media_calls(proxy):
    transport = zeep.Transport()
    transport.session.trust_env = False
    client = zeep.Client(f"{proxy.daemon.endpoint}/wsdl/onvif.wsdl", transport=transport)
    port = client.create_service("{urn:wsnd:onvif:1}CameraBinding", proxy.client.endpoint)
    setup = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}
    with client.settings(raw_response=True):
        assert "rtsp://127.0.0.1:8554/main" in port.GetStreamUri(StreamSetup=setup, ProfileToken="main").text


def test_nothing_goes_to_the_camera_that_had_the_name_before(own, proxy_of, camera):
    proxy = proxy_of(camera, forward="ptz")
    proxy.wait_for_events(4)
    other = own(Camera())
    other.unplug()
    proxy.daemon.configure(proxy.daemon.config.read_text().replace(camera.url, other.url))
    assert proxy.daemon.reload()
    proxy.wait_for(state="down")
    assert proxy.client.post(proxy.client.envelope(MOVE)).status == 500
    assert "ContinuousMove" not in camera.calls
