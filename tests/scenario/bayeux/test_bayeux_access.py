"""Who may use Bayeux, from which pages, and how much."""

import json
import ssl
from urllib.parse import urlencode

import pytest

from harness.bayeux import JSON, LongPolling, Session, WebSocket, bayeux_refused
from harness.metrics import metric
from harness.tools import require, run
from harness.users import write_users

PAGE = "https://app.example"
HANDSHAKE = json.dumps([{"channel": "/meta/handshake", "version": "1.0", "id": 1}])
ROLES = """
[namespaces]
m = urn:example:market
[role trader]
subscribe = m:Quotes/ACME | m:Quotes/INITECH
publish = m:Orders
[role admin]
admin = yes
"""


@pytest.fixture
def new_guarded(new_daemon, tmp_path):
    users = write_users(tmp_path, {"ann": "trader", "root": "admin"})
    return lambda settings=None, **options: new_daemon(
        config=ROLES, settings={"auth.users": users} | (settings or {}), **options
    )


def login(name, password=None):
    return {"authentication": {"user": name, "password": password or name}}


def callback_poll(client, text, callback="done", headers=None):
    reply = client.get(f"/cometd/connect?{urlencode({'jsonp': callback, 'message': text})}", headers)
    if reply.status != 200:
        return json.loads(reply.body)
    assert reply.headers["Content-Type"] == "text/javascript; charset=utf-8"
    start = f"/**/{callback}(".encode()
    assert reply.body.startswith(start) and reply.body.endswith(b");")
    return json.loads(reply.body[len(start) : -2])


@pytest.mark.parametrize("transport", [LongPolling, WebSocket])
def test_a_handshake_logs_in(new_guarded, join, transport):
    daemon = new_guarded()
    join(daemon.client(login=("ann", "ann")), "/m/Quotes/ACME", transport=transport)
    join(daemon, "/m/Quotes/ACME", transport=transport, handshake=login("ann"))
    join(daemon, transport=transport, handshake={"authentication": {"username": "ann", "credentials": "ann"}})
    for client, ext in [
        (daemon, {}),
        (daemon, login("ann", "wrong-secret")),
        (daemon, {"authentication": {"token": "x"}}),
        (daemon.client(login=("ann", "wrong-secret")), {}),
        (daemon.client(login=("ann", "ann")), login("nobody")),
    ]:
        with bayeux_refused(401) as raised:
            join(client, transport=transport, handshake=ext)
        assert raised.value.reply["advice"] == {"reconnect": "none"}
    assert metric(daemon.client(login=("root", "root")), "wsnd_bayeux_sessions") == 3
    assert "wrong-secret" not in daemon.log

    challenge = daemon.request("POST", "/cometd", HANDSHAKE, JSON)
    assert challenge.status == 401 and challenge.headers["WWW-Authenticate"].startswith("Basic")


def test_a_client_certificate_logs_in(new_guarded, join, tmp_path):
    for name in ("server", "ann"):
        run(
            *(require("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-nodes", "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", tmp_path / f"{name}.key", "-out", tmp_path / f"{name}.pem"),
        )
    plain, certified = (ssl.create_default_context(cafile=tmp_path / "server.pem") for _ in range(2))
    certified.load_cert_chain(tmp_path / "ann.pem", tmp_path / "ann.key")
    files = {"certificate": "server.pem", "key": "server.key", "client_ca": "ann.pem"}
    daemon = new_guarded({f"tls.{key}": tmp_path / name for key, name in files.items()}, trust=plain)
    for transport in (LongPolling, WebSocket):
        session = join(daemon.client(trust=certified), transport=transport)
        with bayeux_refused(403, '"ann"'):
            session.publish("/m/Trades", 1)
        with bayeux_refused(401):
            join(daemon, transport=transport)


def test_roles_decide_what_is_published_and_what_a_wildcard_delivers(new_guarded, join):
    daemon = new_guarded()
    root, ann = join(daemon, "/m/*", handshake=login("root")), join(daemon, handshake=login("ann"))
    with bayeux_refused(403, "GLOBEX"):
        ann.subscribe(["/m/Quotes/ACME", "/m/Quotes/GLOBEX"])
    with bayeux_refused(403):
        ann.subscribe("/sys/*")
    replies = ann.call_all(ann.message("/m/Trades", data="refused"), ann.message("/m/Orders", data="order"))
    assert [reply.get("error", "")[:3] for reply in replies] == ["403", ""]
    assert root.wait_for("order") == ["order"]
    assert "refused" in daemon.log and "Trades" in daemon.log

    ann.subscribe("/**")
    root.publish("/m/Quotes/GLOBEX", "hidden")
    root.publish("/m/Quotes/ACME", "seen")
    assert ann.wait_for("seen") == ["seen"]

    daemon.configure(ROLES.replace("m:Quotes/ACME | ", ""))
    assert daemon.reload()
    root.publish("/m/Quotes/ACME", "hidden now")
    root.publish("/m/Quotes/INITECH", "last")
    assert ann.wait_for("last") == ["seen", "last"]


def test_the_limits_of_a_user_apply(new_guarded, join):
    daemon = new_guarded({"limits.max_publish_rate": 5, "limits.max_subscriptions_per_user": 2})
    ann = join(daemon, "/m/Quotes/ACME", handshake=login("ann"))
    with bayeux_refused(429, "limits.max_subscriptions_per_user"):
        ann.subscribe("/m/Quotes/INITECH")
    with bayeux_refused(429, "limits.max_subscriptions_per_user"):
        join(daemon, handshake=login("ann"))
    replies = ann.call_all(*(ann.message("/m/Orders", data=n) for n in range(200)))
    assert replies[0]["successful"]
    assert any("limits.max_publish_rate" in reply.get("error", "") for reply in replies)


def test_sessions_and_their_channels_are_bounded(new_daemon, join):
    limits = {"max_sessions": 4, "max_unconnected": 2, "max_channels": 2}
    daemon = new_daemon(settings={"server.threads": 1} | {f"bayeux.{key}": n for key, n in limits.items()})
    faithful = join(daemon, ["/a", "/b", "/a"])
    faithful.connect()
    faithful.subscribe("/b")
    with bayeux_refused(429, "bayeux.max_channels"):
        faithful.subscribe("/c")

    *evicted, second_last, last = (join(daemon) for _ in range(6))
    for session in evicted:
        with bayeux_refused(402):
            session.connect()
    for session in (faithful, second_last, last):
        session.connect()
    join(daemon).connect()
    with bayeux_refused(503, "bayeux.max_sessions") as raised:
        join(daemon)
    assert raised.value.reply["advice"]["reconnect"] == "handshake"
    last.call("/meta/disconnect")
    join(daemon)


def test_sizes_and_depths_are_bounded(new_daemon, join):
    daemon = new_daemon(settings={"limits.max_body_size": "8KiB", "limits.max_depth": 10})
    session = join(daemon)
    session.publish("/a", [[[[1]]]], "x" * 7000)
    with bayeux_refused(413, "limits.max_depth"):
        session.publish("/a", [[[[[1]]]]])
    with bayeux_refused(413, "as XML"):
        session.publish("/a", [0] * 1000)
    reply = daemon.request("POST", "/cometd", json.dumps(session.message("/a", data="x" * 9000)), JSON)
    assert reply.status == 413 and json.loads(reply.body)[0]["error"].startswith("413::")


def test_a_socket_that_sends_faster_than_the_store_is_told_to_slow_down(new_daemon, join):
    daemon = new_daemon(settings={"limits.max_body_size": "8KiB"})
    session = join(daemon, "/n", transport=WebSocket)
    sent = [session.message("/n", data=n) for n in range(300)]
    session.transport.send(*map(json.dumps, sent))
    replies = [session.reply_to(message) for message in sent]
    assert {reply.get("error", "")[:3] for reply in replies} == {"", "429"}
    accepted = [n for n, reply in enumerate(replies) if reply["successful"]]
    assert session.wait_for(accepted[-1]) == accepted


def test_only_listed_origins_get_cors_or_a_websocket(new_daemon, own):
    daemon = new_daemon(settings={"auth.origins": PAGE})
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "content-type,pragma",
    }
    preflight = daemon.request("OPTIONS", "/cometd/handshake", headers={"Origin": PAGE} | asking)
    assert preflight.status == 204
    assert preflight.headers["Access-Control-Allow-Headers"] == "content-type,pragma"
    answered, refused = (
        daemon.request("POST", "/cometd", body, {"Origin": PAGE}) for body in (HANDSHAKE, "{")
    )
    assert (answered.status, refused.status) == (200, 400)
    for reply in (preflight, answered, refused):
        assert reply.headers["Access-Control-Allow-Origin"] == PAGE
        assert reply.headers["Access-Control-Allow-Credentials"] == "true"
        assert reply.headers["Vary"] == "Origin"
    for origin in (PAGE, daemon.url):
        own(Session(WebSocket(daemon, {"Origin": origin}))).handshake()

    for headers in ({"Origin": "https://other.example"}, {"Origin": "null"}, {"Host": "rebound.example"}):
        for method in ("OPTIONS", "POST"):
            reply = daemon.request(method, "/cometd", HANDSHAKE, headers)
            assert reply.status == 403 and "Access-Control-Allow-Origin" not in reply.headers
        assert own(WebSocket(daemon, headers)).status == 403
    assert metric(daemon, "wsnd_bayeux_sessions") == 3


def test_callback_polling_is_off_by_default(daemon):
    assert "bayeux.callback_polling" in callback_poll(daemon, HANDSHAKE)[0]["error"]


def test_callback_polling_serves_listed_pages(new_guarded, join):
    daemon = new_guarded({"bayeux.callback_polling": "yes", "auth.origins": PAGE})
    ann, page = daemon.client(login=("ann", "ann")), {"Referer": f"{PAGE}/quotes?a=b"}
    [welcome] = callback_poll(ann, HANDSHAKE, "cometd._jsonp_$1", page)
    assert "callback-polling" in welcome["supportedConnectionTypes"]

    def send(channel, **members):
        return callback_poll(
            daemon, json.dumps({"channel": channel, "clientId": welcome["clientId"]} | members)
        )

    assert send("/meta/subscribe", subscription="/m/Quotes/ACME")[0]["successful"]
    join(daemon, handshake=login("root")).publish("/m/Quotes/ACME", "a+b é")
    assert send("/meta/connect", connectionType="callback-polling")[0]["data"] == "a+b é"

    for callback in ("alert(1)//", "", "1a", "a" * 200):
        assert "jsonp" in callback_poll(ann, HANDSHAKE, callback, page)[0]["error"]
    for headers, code in [
        ({"Referer": "https://other.example/"}, "403"),
        ({"Sec-Fetch-Site": "cross-site"}, "403"),
        ({}, "401"),  # a page that hides its address cannot use the password that the browser remembers
    ]:
        assert callback_poll(ann, HANDSHAKE, headers=headers)[0]["error"][:3] == code
