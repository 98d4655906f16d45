"""Bayeux sessions with `bayeux.sessions = stored`, on one node that stops and crashes."""

import select

import pytest

from harness.api import Api
from harness.bayeux import LongPolling, WebSocket, bayeux_refused
from harness.metrics import metric
from harness.replay import history_section
from harness.tools import wait_until
from harness.users import write_users

ACK = {"ack": True}
ANN = {"authentication": {"user": "ann", "password": "ann"}}
ROLES = """
[role wide]
subscribe = news | secrets
publish = news
[role narrow]
subscribe = news
[role admin]
admin = yes
"""
both_transports = pytest.mark.parametrize("transport", [LongPolling, WebSocket])


@pytest.fixture
def new_stored(new_daemon):
    return lambda settings=None, **options: new_daemon(
        settings={"bayeux.sessions": "stored"} | (settings or {}), **options
    )


@pytest.fixture
def stored(new_stored):
    return new_stored()


def restart(daemon):
    daemon.stop()
    daemon.start()


def wait_for_nothing_left(daemon):
    gauges = ("wsnd_subscriptions", "wsnd_pull_points", "wsnd_bayeux_stored_sessions")
    wait_until(lambda: not any(metric(daemon, name) for name in gauges), "nothing to be left")


@both_transports
@pytest.mark.parametrize("handshake", [ACK, {}], ids=["acknowledging", "plain"])
def test_a_session_goes_on_after_a_crash_and_a_stop(stored, join, transport, handshake):
    session = join(stored, "/news", transport=transport, handshake=handshake, constraint="$.n > 1")
    session.subscribe(["/left", "/last"])
    session.unsubscribe("/left")
    session.publish("/news", {"n": 1}, {"n": 2})
    stored.crash_and_restart()
    session.move_to(transport(stored))
    session.publish("/left", "unheard")
    session.publish("/news", {"n": 0}, {"n": 3})
    assert session.wait_for({"n": 3}) == [{"n": 2}, {"n": 3}]

    session.connect()
    restart(stored)
    session.move_to(transport(stored))
    held = session.hold()
    join(stored).publish("/last", "end")
    while "end" not in session.data:
        session.receive()
    assert session.data == [{"n": 2}, {"n": 3}, "end"]
    assert session.replies.get(held["id"], {"successful": True})["successful"]


def test_a_stop_answers_a_held_connect_and_does_not_call_the_client_unknown(stored, join):
    session = join(stored, "/news")
    connects = session.hold(), session.hold()
    sockets = [connection.sock for connection in session.transport.waiting]
    wait_until(lambda: select.select(sockets, [], [], 0)[0], "one connect to take the other's place")
    stored.stop()
    assert all(session.reply_to(connect)["successful"] for connect in connects)


def test_a_batch_is_sent_again_until_it_is_named_also_across_a_crash(stored, join):
    session = join(stored, "/news", handshake=ACK)
    session.publish("/news", 1)
    for between in (lambda: None, stored.crash_and_restart):
        session.wait_for(1)
        session.batch = 0  # the reply was lost
        session.inbox.clear()
        between()
    session.wait_for(1)
    session.publish("/news", 2)
    assert session.wait_for(2) == [1, 2]


@both_transports
def test_a_connection_that_closes_while_it_waits_loses_nothing(stored, join, transport):
    session, other = join(stored, "/news", transport=transport), join(stored)
    session.hold()
    session.subscribe("/other")
    session.move_to(transport(stored))
    session.connect()
    other.publish("/news", 1, 2)
    assert session.wait_for(2) == [1, 2]


@pytest.mark.parametrize("settings", [{}, {"delivery.backlog_memory": "64KiB"}], ids=["roomy", "tight"])
def test_a_backlog_comes_once_however_many_channels_match(new_stored, join, settings):
    daemon = new_stored(settings | {"qos.batch_size_cap": 70, "qos.maximum_batch_size": 70})
    session = join(daemon, ["/chat/room", "/chat/*", "/chat/**"], handshake=ACK)
    values = [[number, "x" * 1000] for number in range(600)]
    session.call_all(*(session.message("/chat/room", data=value) for value in values))
    restart(daemon)
    session.publish("/chat/room", "end")
    assert session.wait_for("end") == [*values, "end"]


def test_subscribing_again_after_a_restart_replaces_the_filter(stored, join):
    session = join(stored, "/news", constraint="$.n == 1")
    session.publish("/news", {"n": 1})
    restart(stored)
    session.subscribe("/news", constraint="$.n == 2")
    session.publish("/news", {"n": 1}, {"n": 2})
    assert session.wait_for({"n": 2}) == [{"n": 1}, {"n": 2}]
    assert metric(stored, "wsnd_subscriptions") == 1


def test_catching_up_with_since_goes_on_after_a_crash(new_stored, join):
    daemon = new_stored({"qos.batch_size_cap": 10, "qos.maximum_batch_size": 10}, config=history_section())
    publisher = join(daemon)
    publisher.call_all(*(publisher.message("/t/Orders", data=number) for number in range(50)))
    session = join(daemon, "/t/Orders", handshake=ACK, since="Earliest")
    session.wait_for(15)
    daemon.crash_and_restart()
    publisher.publish("/t/Orders", 50)
    assert list(dict.fromkeys(session.wait_for(50))) == list(range(51))


def test_a_disconnect_is_for_good(stored, join):
    session = join(stored, "/news")
    assert metric(stored, "wsnd_pull_points") == 1
    session.call("/meta/disconnect")
    stored.crash_and_restart()
    with bayeux_refused(402):
        session.connect()
    wait_for_nothing_left(stored)


def test_an_abandoned_session_ends_also_after_a_crash(new_stored, join):
    daemon = new_stored({"bayeux.session_timeout": "2s", "bayeux.hold": "5m"})
    present = join(daemon, transport=WebSocket)
    held = present.hold()
    absent = join(daemon, "/news")
    wait_until(lambda: metric(daemon, "wsnd_bayeux_sessions_expired_total"), "an expiry")
    with bayeux_refused(402):
        absent.connect()
    present.subscribe("/news")
    assert held["id"] not in present.replies

    daemon.crash_and_restart()
    wait_for_nothing_left(daemon)


def test_polls_write_nothing(stored, join):
    session = join(stored, "/news", handshake=ACK)
    before = metric(stored, "wsnd_store_commits_total")
    for _ in range(200):
        session.connect()
    assert metric(stored, "wsnd_store_commits_total") - before < 20


def test_the_end_of_a_channel_is_told_after_a_restart_but_not_the_clients_own_wish(stored, join):
    session = join(stored, ["/room", "/left", "/other", "/last"], handshake=ACK)
    session.publish("/room", "goes with its topic")
    session.unsubscribe("/left")
    api = Api(stored)
    api.delete("topics", topic="room")

    def waiting():
        return api.get("pull-points")["pull_points"][0]["delivery"]["backlog"]

    wait_until(lambda: waiting() == 1 and metric(stored, "wsnd_subscriptions") == 2)
    listed = api.get("subscriptions")["subscriptions"]
    api.delete(next(f"subscriptions/{each['id']}" for each in listed if "other" in str(each["filter"])))
    wait_until(lambda: waiting() == 2)
    restart(stored)
    session.publish("/last", "end")
    assert session.wait_for("end") == ["end"]
    assert [(notice["subscription"], notice["ext"]["reason"]) for notice in session.inbox[:-1]] == [
        ("/room", "topic_deleted"),
        ("/other", "ended"),
    ]


def test_a_client_is_told_what_its_full_queue_dropped(new_stored, join):
    session = join(new_stored({"qos.max_events_per_consumer": 3}), "/news")
    session.publish("/news", *range(5))
    assert session.connect()["ext"] == {"dropped": 2}
    assert session.wait_for(4) == [2, 3, 4]


def test_neither_the_store_nor_the_api_gives_a_client_id_away(stored, join):
    session = join(stored, "/news")
    client = session.identity["clientId"]
    [pull_point] = Api(stored).get("pull-points")["pull_points"]
    secret = client.removeprefix(pull_point["id"])
    assert len(secret) == 32 and secret not in str(pull_point)
    for wrong in pull_point["id"], pull_point["id"] + "0" * 32, "0" * 32 + secret:
        session.identity = {"clientId": wrong}
        for channel in "/meta/connect", "/meta/disconnect", "/news":
            with bayeux_refused(402):
                session.call(channel, data=1)
    session.identity = {"clientId": client}
    session.connect()
    stored.stop()
    kept = b"".join(file.read_bytes() for file in stored.data.iterdir() if file.is_file())
    assert pull_point["id"].encode() in kept
    assert secret.encode() not in kept and secret not in stored.log


def test_the_login_is_kept_and_follows_the_users_file(new_stored, join, tmp_path):
    users = write_users(tmp_path, {"ann": "wide", "root": "admin"})
    daemon = new_stored({"auth.users": users}, config=ROLES)
    session = join(daemon, ["/news", "/secrets"], handshake=ANN)
    root = join(daemon.client(login=("root", "root")))
    daemon.crash_and_restart()
    session.publish("/news", 1)
    with bayeux_refused(403, '"ann"'):
        session.publish("/secrets", 2)
    root.publish("/secrets", "waits while the grant goes")

    write_users(tmp_path, {"ann": "narrow", "root": "admin"})
    daemon.reload()
    root.publish("/secrets", "comes too late")
    root.publish("/news", 3)
    assert session.wait_for(3) == [1, 3]
    with bayeux_refused(403):
        session.publish("/news", 4)

    write_users(tmp_path, {"root": "admin"})
    daemon.reload()
    with bayeux_refused(402):
        session.connect()
    write_users(tmp_path, {"ann": "wide", "root": "admin"})
    root.call("/meta/disconnect")
    daemon.reload()
    with bayeux_refused(402):
        session.connect()


def test_the_bounds_count_sessions_from_before_a_restart(new_stored, join):
    limits = {"bayeux.max_sessions": 2, "bayeux.max_channels": 2, "limits.max_subscriptions_per_user": 5}
    daemon = new_stored(limits)
    first, second = join(daemon, ["/a", "/b"]), join(daemon, "/a")
    restart(daemon)
    wait_until(lambda: metric(daemon, "wsnd_bayeux_stored_sessions") == 2)
    with bayeux_refused(429, "bayeux.max_channels"):
        first.subscribe("/c")
    with bayeux_refused(429, "limits.max_subscriptions_per_user"):
        second.subscribe("/b")
    with bayeux_refused(503, "bayeux.max_sessions"):
        join(daemon)
    second.call("/meta/disconnect")
    join(daemon)
