"""Getting at a camera gently: logins, certificates, and pushing or pulling as it allows."""

import hashlib
import ssl
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from harness.camera import PASSWORD, Camera
from harness.onvif import OnvifClient, motion
from harness.pki import Authority
from harness.proxy import Proxy
from harness.tools import wait_until

ON = motion("Changed", True)


def delivers(proxy):
    pull_point = proxy.client.create_pull_point()
    proxy.camera.motion(True)
    return pull_point.until(ON)


def cameras_down(proxy):
    return proxy.api.get("status")["metrics"]["wsnd_cameras_down"]


def test_three_refused_logins_start_a_pause_that_a_reload_ends(own, idle):
    habits = ("axis", "bosch", "one_time_nonces", "secret_clock", "open_services", "http_digest_sess")
    proxies = [own(Proxy(idle, own(Camera(habit)), habit, password="not it")) for habit in habits]
    pacer = own(Proxy(idle, own(Camera()), "pacer", user=None, password_file=None))
    idle.start()
    for proxy in proxies:
        error = proxy.wait_for_error("pauses until")["last_error"]
        assert "wrong password" in error and "a reload tries at once" in error
        assert proxy.client.post(proxy.client.envelope("<trt:GetProfiles/>")).status == 500
    pacer.camera.wait_for_calls("GetServices", pacer.camera.calls.count("GetServices") + 5)
    assert [proxy.camera.login.failures for proxy in proxies] == [3] * len(habits)
    assert cameras_down(pacer) == len(habits) + 1

    for proxy in proxies:
        (idle.folder / f"{proxy.name}.secret").write_text(PASSWORD)
    assert idle.reload() and "takes a restart" not in idle.log
    for proxy in proxies:
        proxy.wait_for(state="up")
        assert delivers(proxy)
    assert cameras_down(pacer) == 1


@pytest.mark.parametrize("habit", ["bosch", "http_digest"])
def test_a_password_that_changes_at_the_camera_costs_three_logins(own, proxy_of, habit):
    proxy = proxy_of(own(Camera(habit)), lease="20m")
    camera = proxy.camera
    proxy.wait_for_events(2)
    with camera.frozen():
        camera.login.password, camera.login.failures = "another", 0
        camera.motion(False)
    proxy.wait_for_error("pauses until")
    assert camera.login.failures == 3


def test_logins_start_again_after_the_pause(own, proxy_of):
    proxy = proxy_of(own(Camera()), password="later", login_pause="300ms")
    proxy.wait_for_error("pauses until")
    proxy.camera.login.password = "later"
    proxy.wait_for(state="up")


def test_basic_alone_is_named_and_the_password_is_not_blamed(own, proxy_of):
    proxy = proxy_of(own(Camera("basic_only")))
    error = proxy.wait_for_error("pauses until")["last_error"]
    assert "only HTTP Basic" in error and "password" not in error


@pytest.mark.parametrize("mode", ["pull", "push"])
def test_a_quiet_camera_with_no_pull_point_keeps_its_pushes(own, proxy_of, mode):
    camera = own(Camera("no_pull", "forgets_state"))
    proxy = proxy_of(camera, mode=mode, patience="20ms")
    note = proxy.wait_for_note("no push has arrived yet")["note"]
    assert ("refused a pull point: ActionNotSupported" in note) == (mode == "pull")
    camera.wait_for_calls("CreatePullPointSubscription", 3)
    assert delivers(proxy) and camera.made == 1
    wait_until(lambda: "no push" not in (proxy.status["note"] or ""))
    assert proxy.wait_for(state="up", mode="push")["last_error"] is None


@pytest.mark.parametrize(
    ("quirks", "mode", "kept", "why"),
    [
        ("no_push", "push", "pull", "refused to push"),
        ("vague_no_pull", "pull", "push", "refused a pull point"),
        ("dead_pull_point", "pull", "push", "refused a pull"),
        ("lost_pushes", "push", "pull", "no push arrived"),
        ("lost_pushes evicts", "push", "pull", "no push arrived"),
    ],
)
def test_the_mode_that_works_is_kept_and_explained(own, proxy_of, quirks, mode, kept, why):
    camera = own(Camera(*quirks.split()))
    proxy = proxy_of(camera, mode=mode, patience="300ms" if "lost" in quirks else "1m", lease="2s")
    assert why in proxy.wait_for(state="up", mode=kept)["note"]
    assert delivers(proxy)
    made, asked = camera.made, len(camera.calls)
    camera.reboot()
    camera.wait_for_subscriber(made + 1)
    assert ("Subscribe" if kept == "pull" else "CreatePullPointSubscription") not in camera.calls[asked:]


def test_pushes_are_taken_up_again_if_the_pull_point_is_refused_after_all(own, proxy_of):
    camera = own(Camera("vague_no_pull", "forgets_state"))
    proxy = proxy_of(camera, mode="push", patience="20ms")
    camera.wait_for_subscriber(2)
    camera.wait_for_calls("CreatePullPointSubscription", 4)
    assert delivers(proxy) and camera.made == 2
    assert proxy.status["mode"] == "push"


def test_a_camera_that_can_only_push_asks_for_a_port(own, proxy_of):
    proxy_of(own(Camera("no_pull")), listen=None).wait_for_error("give a listen address")


def test_a_pin_trusts_one_certificate_and_the_status_shows_the_one_that_it_met(own, idle, tmp_path):
    factory = Authority(tmp_path, "factory")
    certificate = factory.issue("ipcamera", host="DNS:ipcamera", expired=True)
    pem = certificate.read_text().partition(ssl.PEM_FOOTER)
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem[0] + pem[1])).digest()

    def add(name, pin, *quirks):
        return own(Proxy(idle, own(Camera(*quirks, tls=factory.server_context(certificate))), name, pin=pin))

    trusted = [
        add("plain", digest.hex()),
        add("pasted", f"sha256 Fingerprint={digest.hex(':').upper()}"),
        add("downgrade", digest.hex(), "http_addresses"),
    ]
    refused = {add("other", "0" * 64): "not the pinned one", add("none", None): "not accepted"}
    idle.start()
    for proxy in trusted:
        assert proxy.wait_for(state="up")["fingerprint"] == digest.hex() and delivers(proxy)
    for proxy, words in refused.items():
        status = proxy.wait_for_error(words)
        assert f"pin = {digest.hex()}" in status["last_error"] and status["fingerprint"] == digest.hex()
        assert (status["state"], proxy.camera.calls) == ("down", [])


def test_calls_that_meet_a_stale_nonce_together_start_no_pause(own, proxy_of):
    camera = own(Camera("http_digest"))
    proxy = proxy_of(camera)
    proxy.wait_for_events(2)
    with ThreadPoolExecutor(4) as pool:
        with camera.frozen():
            camera.login.forget_nonces()
            calls = [pool.submit(proxy.client.call, "<trt:GetProfiles/>") for _ in range(4)]
            camera.wait_for_calls("GetProfiles", 4)
        assert [call.result().content.findtext(".//{*}Encoding") for call in calls] == ["H264"] * 4


def test_clients_that_call_together_cost_no_more_than_three_logins(own, new_daemon):
    daemon = new_daemon(start=False, settings={"delivery.first_retry": "1m"})
    proxy = own(Proxy(daemon, own(Camera())))
    camera, request = proxy.camera, proxy.client.envelope("<trt:GetProfiles/>")
    daemon.start()
    proxy.wait_for_events(4)
    proxy.client.call("<trt:GetProfiles/>")
    daemon.stop()
    camera.login.password = "another"
    daemon.start()
    proxy.wait_for_error("wrong password")
    with ThreadPoolExecutor(12) as clients:
        with camera.frozen():
            replies = [clients.submit(OnvifClient(proxy.url).post, request) for _ in range(12)]
            camera.wait_for_calls("GetProfiles", 2)
            wait(replies, 0.5)
        assert {reply.result().status for reply in replies} == {200}
    assert camera.login.failures == 3
