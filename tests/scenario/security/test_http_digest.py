"""HTTP Digest wherever a login is taken, with requests and curl as the clients."""

import json

import pytest
import requests
from requests.auth import HTTPDigestAuth

from harness import envelopes
from harness.camera import Camera
from harness.proxy import Proxy, add_user
from harness.tools import DEADLINE, require, run
from harness.users import user_line

XML, JSON = "text/xml", "application/json"


@pytest.fixture(params=["no", "yes"], ids=["login needed", "anonymous allowed"])
def anonymous(request):
    return request.param


@pytest.fixture
def proxy(own, new_daemon, anonymous):
    config = (
        f"[auth]\nusers = users.db\nanonymous = {anonymous}\n[role boss]\nadmin = yes\n[role anonymous]\n"
    )
    daemon = new_daemon(config=config, start=False)
    (daemon.folder / "users.db").write_text(user_line("plain", "boss"))
    add_user(daemon, "ann", "secret", "boss")
    proxy = own(Proxy(daemon, own(Camera())))
    daemon.start()
    return proxy


def calls(proxy):
    """Method, URL, content type, body and the status of success. An anonymous caller may do none of them."""
    url = proxy.daemon.url
    pull_point = proxy.client.envelope("<tev:CreatePullPointSubscription/>")
    return [
        ("POST", f"{url}/wsn", XML, envelopes.envelope(envelopes.notify(envelopes.message("t:A", 1))), 202),
        ("POST", f"{url}/wsn/topics/news", XML, "<a/>", 202),
        ("POST", f"{url}/api/v1/topics", JSON, json.dumps({"topic": "made"}), 201),
        ("GET", f"{url}/api/v1/subscriptions?limit=1", None, None, 200),
        ("HEAD", f"{url}/api/v1/status", None, None, 200),
        ("GET", f"{url}/metrics", None, None, 200),
        ("HEAD", f"{url}/metrics", None, None, 200),
        ("POST", proxy.client.endpoint, "application/soap+xml", pull_point, 200),
    ]


def test_requests_logs_in(proxy):
    with requests.Session() as session:
        session.trust_env = False
        for method, url, content_type, body, status in calls(proxy):
            login, headers = HTTPDigestAuth("ann", "secret"), {"Content-Type": content_type}
            reply = session.request(method, url, data=body, headers=headers, auth=login, timeout=DEADLINE)
            assert reply.status_code == status, (method, url, reply.text)


def test_curl_logs_in(proxy):
    require("curl")
    for method, url, content_type, body, status in calls(proxy):
        how = ["-H", f"Content-Type: {content_type}", "-d", body] if body else ["-I"] * (method == "HEAD")
        login = ["--noproxy", "*", "--digest", "-u", "ann:secret"]
        output = run("curl", "-s", *login, *how, "-w", "\n%{http_code}", url).stdout
        assert output.endswith(f"\n{status}"), (method, url, output)


@pytest.mark.parametrize("anonymous", ["no"])
def test_a_user_with_no_secret_is_left_with_basic(proxy):
    with requests.Session() as session:
        session.trust_env = False
        url = f"{proxy.daemon.url}/metrics"
        reply = session.get(url, auth=HTTPDigestAuth("plain", "plain"), timeout=DEADLINE)
        offered = reply.history[0].headers["WWW-Authenticate"]
        assert offered.startswith("Basic ") and "Digest " in offered
        assert reply.status_code == 401 and reply.headers["WWW-Authenticate"].startswith("Basic ")
        assert session.get(url, auth=("plain", "plain"), timeout=DEADLINE).status_code == 200


@pytest.mark.parametrize("anonymous", ["no"])
def test_a_client_that_prefers_digest_is_not_throttled_for_a_user_with_no_secret(proxy):
    require("curl")
    login = ["--noproxy", "*", "--anyauth", "-u", "plain:plain"]
    command = ["curl", "-s", *login, "-o", "/dev/null", "-w", "%{http_code}", f"{proxy.daemon.url}/metrics"]
    assert [run(*command).stdout for _ in range(15)] == ["200"] * 15


@pytest.mark.parametrize("anonymous", ["no"])
@pytest.mark.parametrize("user", ["ann", "plain", "nobody"])
def test_a_stranger_s_wrong_digests_count_whatever_the_name(proxy, user):
    with requests.Session() as session:
        session.trust_env = False
        url = f"{proxy.daemon.url}/metrics"
        replies = [session.get(url, auth=HTTPDigestAuth(user, "wrong"), timeout=DEADLINE) for _ in range(15)]
    assert 429 in [reply.status_code for reply in replies]


def test_the_offer_of_digest_follows_its_setting(new_daemon):
    def config(offer):
        return f"[auth]\nusers = users.db\noffer_digest = {offer}\n[role boss]\nadmin = yes\n"

    def offered():
        with requests.Session() as session:
            session.trust_env = False
            reply = session.get(f"{daemon.url}/metrics", timeout=DEADLINE)
        return [each.split()[0] for each in reply.raw.headers.getlist("WWW-Authenticate")]

    daemon = new_daemon(config=config("first"), start=False)
    add_user(daemon, "ann", "secret", "boss")
    daemon.start()
    assert offered() == ["Digest", "Digest", "Basic"]
    for offer, expected in ("last", ["Basic", "Digest", "Digest"]), ("never", ["Basic"]):
        daemon.configure(config(offer))
        assert daemon.reload()
        assert offered() == expected
