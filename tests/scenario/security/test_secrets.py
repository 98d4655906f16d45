"""Digests, guessing, the audit log, and what must never be shown."""

import base64
import json
import resource
import time
from pathlib import Path

import pytest

from harness import onvif
from harness.api import Api, id_of
from harness.client import refused
from harness.envelopes import envelope, event, message, notify, reference
from harness.federation import link, new_broker, wait_for_links
from harness.tools import wait_until

PASSWORD = "s3same-ann"
CONFIG = """
[auth]
users = users.db
audit_log = audit.log
max_failures = 3
[role trader]
publish = t:Open
subscribe = t:Open
[role boss]
admin = yes
"""
SECURITY = {
    "wsse": f"{onvif.WSS}-wssecurity-secext-1.0.xsd",
    "wsu": f"{onvif.WSS}-wssecurity-utility-1.0.xsd",
}


@pytest.fixture
def daemon(new_daemon):
    daemon = new_broker(new_daemon, CONFIG, start=False, settings={"log.level": "debug"})
    for name, *flags in ("ann", "--roles", "trader", "--digest"), ("root", "--roles", "boss"):
        daemon.wsnctl("passwd", daemon.folder / "users.db", name, *flags, stdin=f"s3same-{name}\n")
    return daemon.start()


def as_user(daemon, name):
    return daemon.client(login=(name, f"s3same-{name}"))


def signed(token):
    return envelope(notify(message("t:Open", 1)), token, namespaces=SECURITY)


def audited(daemon, name="audit.log"):
    return [json.loads(line) for line in (daemon.folder / name).read_text().splitlines()]


def test_a_digest_works_once_even_across_a_crash(daemon):
    request = signed(onvif.username_token("ann", PASSWORD))
    assert [daemon.post(request).status for _ in range(2)] == [202, 401]
    daemon.crash_and_restart()
    with refused("Sender", "nonce was used before"):
        daemon.post(request).checked()
    assert daemon.post(signed(onvif.username_token("ann", PASSWORD))).status == 202
    assert daemon.post(signed(onvif.username_token("root", "s3same-root"))).status == 401  # has no --digest


def test_a_digest_from_outside_the_clock_window_is_refused(daemon, monkeypatch):
    stamp = onvif.timestamp
    for offset, status in (-3600, 401), (3600, 401), (60, 202):
        monkeypatch.setattr(onvif, "timestamp", lambda _, offset=offset: stamp(time.time() + offset))
        assert daemon.post(signed(onvif.username_token("ann", PASSWORD))).status == status


def test_guessing_is_slowed_and_leaves_other_users_alone(daemon):
    statuses = []
    while 429 not in statuses and len(statuses) < 10:
        statuses.append(daemon.client(login=("ann", f"guess{len(statuses)}")).get("/metrics").status)
    assert statuses[:3] == [401] * 3 and statuses[-1] == 429
    assert as_user(daemon, "root").get("/metrics").status == 200


def test_the_audit_log_says_who_did_or_was_refused_what_and_can_be_rotated(daemon, consumer):
    ann = as_user(daemon, "ann")
    subscription = ann.subscribe(consumer, "t:Open")
    with refused("Sender"):
        ann.publish("t:Shut", 1)
    daemon.client(login=("ann", "wrong")).get("/metrics")
    as_user(daemon, "root").unsubscribe(subscription)
    lines = wait_until(lambda: len(audited(daemon)) == 4 and audited(daemon), lambda: audited(daemon))
    short = id_of(subscription)[:8] + "..."
    assert [(line["user"], line["action"], line.get("object"), line["outcome"]) for line in lines] == [
        ("ann", "Subscribe", short, "done"),
        ("ann", "publish", "{urn:test}Shut", "refused"),
        ("ann", "login", None, "refused"),
        ("root", "Unsubscribe", short, "done"),
    ]
    assert {line["peer"] for line in lines} == {"127.0.0.1"}

    (daemon.folder / "audit.log").rename(daemon.folder / "audit.1")
    assert daemon.reload()
    ann.create_pull_point()
    assert [line["action"] for line in wait_until(lambda: audited(daemon))] == ["CreatePullPoint"]


def test_no_password_or_secret_address_shows_in_a_log_a_fault_or_the_api(daemon, consumer):
    ann, root = as_user(daemon, "ann"), as_user(daemon, "root")
    consumer.fail(500)
    address = consumer.url.replace("://", "://hook:s3same-hook@")
    subscription, pull_point = ann.subscribe(address, "t:Open"), ann.create_pull_point()
    ann.subscribe(pull_point, "t:Open")
    ann.call(f"<br:RegisterPublisher>{reference('br:PublisherReference', address)}</br:RegisterPublisher>")
    Api(root).post("links", name="far", url=consumer.url, user="peer", password="s3same-link")
    ann.publish("t:Open", 1)
    wait_for_links(root, "down")
    basic = "Basic " + base64.b64encode(b"hook:s3same-hook").decode()
    wait_until(lambda: any(each.headers["Authorization"] == basic for each in consumer.attempts))

    shown = [
        daemon.client(login=each).post(signed("")).body for each in [("ann", "s3same?"), ("s3same-ann", "x")]
    ]
    for bad in address.replace("http", "ftp"), address.replace("127.0.0.1", "bad host"):
        with refused("Sender") as raised:
            ann.subscribe(bad, "t:Open")
        shown.append(raised.value.reply.body)
    shown.append(root.call("<rp:GetResourcePropertyDocument/>", subscription).body)
    shown += [Api(root).get(path) for path in ("subscriptions", "publishers", "links", "status")]
    shown += [root.get("/metrics").body, Path(f"/proc/{daemon.pid}/cmdline").read_bytes()]
    daemon.stop()
    logs = f"{daemon.log}{audited(daemon)}"
    assert "hook:***@" in str(shown)
    assert [each for each in [*shown, logs] if "s3same" in str(each) or basic in str(each)] == []
    assert id_of(pull_point) not in logs and id_of(subscription) not in logs
    for path in daemon.data, daemon.folder / "users.db", daemon.folder / "audit.log":
        assert path.stat().st_mode & 0o007 == 0, path


def test_a_password_in_a_flag_leaves_the_process_list(new_daemon, consumer):
    url = f"http://wsnd:s3same@{consumer.port.address}"
    daemon = new_broker(
        new_daemon, link("far", consumer.url), settings={"egress.proxy": url, "link.far.url": url}
    )
    shown = Path(f"/proc/{daemon.pid}/cmdline").read_text()
    assert "--set" in shown and "s3same" not in shown + daemon.log


def test_a_disk_error_does_not_tell_callers_where_the_store_is(new_daemon):
    daemon = new_daemon()
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    with refused("Receiver", "store") as raised:
        daemon.publish("t:A", event(1, "x" * (2 << 20)))
    assert daemon.folder.name not in raised.value.reason + daemon.get("/healthz").body.decode()
