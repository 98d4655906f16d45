"""Who may use the management API, on a broker with users."""

import json

import pytest

from harness.api import Api, api_refused, id_of
from harness.tools import Port, wait_until

CONFIG = """
[namespaces]
t = urn:test
[auth]
users = users.db
audit_log = audit.log
[role operator]
admin = yes
[role gardener]
subscribe = t:Garden//.
create = t:Garden//.
delete = t:Garden/*
"""


@pytest.fixture
def daemon(new_daemon):
    daemon = new_daemon(config=CONFIG, start=False)
    for user, role in (("olga", "operator"), ("gil", "gardener")):
        daemon.wsnctl("passwd", daemon.folder / "users.db", user, "--roles", role, stdin="secret\n")
    return daemon.start()


def as_user(daemon, user):
    return daemon.client(login=(user, "secret"))


def test_every_route_needs_a_login_and_all_but_a_few_the_admin_role(daemon):
    open_to_users = []
    for route in Api(as_user(daemon, "olga")).get("")["routes"]:
        request = (route["method"], route["path"].replace("{id}", "0" * 32))
        anonymous = daemon.request(*request)
        assert anonymous.status == 401 and "Basic" in anonymous.headers["WWW-Authenticate"], request
        if as_user(daemon, "gil").request(*request).status != 403:
            open_to_users.append(request)
    assert open_to_users == [
        ("GET", "/metrics"),
        ("GET", "/api/v1/namespaces"),
        ("POST", "/api/v1/topics"),
        ("DELETE", "/api/v1/topics"),
        *(
            ("GET", f"/api/v1/{kind}{one}")
            for kind in ("subscriptions", "pull-points", "publishers")
            for one in ("", "/" + "0" * 32)
        ),
        ("GET", "/api/v1/history"),
    ]
    assert "WWW-Authenticate" not in daemon.get("/api/v1/status", {"X-Requested-With": "page"}).headers
    assert daemon.get("/console/").status == 200


def test_topics_go_by_their_grants_and_changes_are_audited(daemon):
    gil = {"WSND_USER": "gil", "WSND_PASSWORD": "secret"}
    for topic in ("t:Garden/Rose", "t:Garden/Oak", "t:Garden/Oak/Nest"):
        daemon.wsnctl("topic", "create", topic, env=gil)
    daemon.wsnctl("topic", "create", "t:House", env=gil, status=5)
    daemon.wsnctl("topic", "delete", "t:Garden/Rose", env=gil)
    with api_refused(403, "Nest"):
        Api(as_user(daemon, "gil")).delete("topics", topic="t:Garden/Oak")
    assert Api(as_user(daemon, "olga")).get("topics", search="Garden")["total"] == 2

    def audited():
        return [json.loads(line) for line in (daemon.folder / "audit.log").read_text().splitlines()]

    deletion = {"user": "gil", "action": "delete topic", "object": "{urn:test}Garden/Rose"}
    wait_until(lambda: any(deletion.items() <= line.items() for line in audited()), audited)
    assert sum("House" in str(line) for line in audited()) == 1


def test_explain_names_a_missing_permission(daemon, consumer):
    subscription = id_of(as_user(daemon, "gil").subscribe(consumer))
    api = Api(as_user(daemon, "olga"))
    assert api.get(f"subscriptions/{subscription}")["owner"] == "gil"
    for topic, cause in (("t:Garden/Rose", None), ("t:House", "permission")):
        assert (
            api.post(f"subscriptions/{subscription}/explain", topic=topic, payload="<a/>")["stopped_by"]
            == cause
        )


def test_a_user_lists_their_own_and_is_not_told_what_a_consumer_said(daemon, consumer):
    gil, olga = as_user(daemon, "gil"), as_user(daemon, "olga")
    consumer.fail(500, {"Content-Type": "text/plain"}, b"classified")
    own, other = id_of(gil.subscribe(consumer)), id_of(olga.subscribe(consumer))
    point = id_of(gil.create_pull_point())
    olga.create_pull_point()
    daemon.config.write_text(CONFIG.replace("[role gardener]", "[role gardener]\npublish = t:Garden"))
    assert daemon.reload()
    gil.publish("t:Garden", 1)
    wait_until(lambda: "classified" in str(Api(olga).get(f"subscriptions/{own}")), "the failure")

    table = daemon.wsnctl("list", env={"WSND_USER": "gil", "WSND_PASSWORD": "secret"}).stdout
    assert own in table and other not in table and "HTTP 500" in table
    assert "classified" not in table + str(Api(gil).get(f"subscriptions/{own}"))
    assert Api(gil).get("subscriptions", search=other)["total"] == 0
    assert [each["id"] for each in Api(gil).get("pull-points")["pull_points"]] == [point]
    with api_refused(403):
        Api(gil).get(f"subscriptions/{other}")


def test_anonymous_callers_cannot_list_each_others_addresses(daemon):
    daemon.configure(
        CONFIG.replace("[auth]", "[auth]\nanonymous = yes") + "[role anonymous]\nsubscribe = t:A\n"
    )
    assert daemon.reload()
    point = id_of(daemon.create_pull_point())
    for path in ("pull-points", f"pull-points/{point}"):
        with api_refused(401):
            Api(daemon).get(path)


def test_keeping_a_lease_alive_is_not_audited(daemon, consumer):
    gil = as_user(daemon, "gil")
    subscription = gil.subscribe(consumer, lease="PT1H")
    gil.renew(subscription, "PT2H")
    as_user(daemon, "olga").renew(subscription, "PT3H")
    gil.renew(subscription, "PT1H")
    gil.unsubscribe(subscription)
    log = daemon.folder / "audit.log"
    wait_until(lambda: "Unsubscribe" in log.read_text(), "the last line")
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line["user"] for line in lines if line["action"] == "Renew"] == ["olga", "gil"]


def test_passwd_reads_the_password_file(daemon):
    users, file = daemon.folder / "users.db", daemon.folder / "new.password"
    file.write_text("from the file\n")
    daemon.wsnctl("passwd", users, "olga", "--password-file", file, stdin="from the input\n")
    assert daemon.reload()
    assert daemon.client(login=("olga", "from the file")).get("/metrics").status == 200
    assert (
        "--delete"
        in daemon.wsnctl("passwd", users, "olga", "--password-file", file, "--delete", status=1).stderr
    )


def test_subscribing_and_adding_a_bridge_are_audited_without_secrets(daemon, consumer, own):
    api = Api(as_user(daemon, "olga"))
    made = api.post("subscriptions", consumer=consumer.url)
    login = {"user": "anna", "password": "sesame"}
    api.post(
        "bridges", name="home", protocol="mqtt", url=f"mqtt://{own(Port()).address}", send="t:A", **login
    )
    api.delete("bridges/home")
    log = daemon.folder / "audit.log"
    wait_until(lambda: "remove bridge" in log.read_text(), "the last line")
    actions = [json.loads(line)["action"] for line in log.read_text().splitlines()]
    assert actions[-3:] == ["create subscription", "add bridge", "remove bridge"] and made["owner"] == "olga"
    assert "sesame" not in log.read_text() and made["id"] not in log.read_text()
