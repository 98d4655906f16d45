"""Settings, users and secrets from environment variables, and --check-health."""

import pytest

from harness.api import Api
from harness.camera import PASSWORD, USER, Camera
from harness.pki import Authority
from harness.tools import BUILD, run, wait_until
from harness.users import write_users

ADMIN = ("admin", "s3cret; #ü")


def check(**env):
    return run(BUILD / "wsnd", "--check-config", env=env, status=None)


def test_a_variable_wins_over_the_file_and_a_flag_over_both(new_daemon):
    config, env = "[server]\nname = file", {"WSND_SERVER_NAME": "variable"}
    assert "(variable)" in new_daemon(config=config, env=env).log
    assert "(flag)" in new_daemon(config=config, env=env, settings={"server.name": "flag"}).log
    assert "(file)" in new_daemon(config=config, env={"WSND_SERVER_NAME": ""}).log


@pytest.mark.parametrize("form", ["{}\r", " {} ", '"{}"', "'{}'\r"])
def test_a_value_may_have_what_an_env_file_leaves_around_it(new_daemon, form):
    values = {"WSND_SERVER_NAME": "west", "WSND_SERVER_STRICT": "no", "WSND_SERVER_THREADS": ""}
    env = {name: form.format(value) for name, value in values.items()}
    assert "(west)" in new_daemon(env=env).log


def test_a_secret_loses_its_line_end_and_nothing_else(new_daemon):
    daemon = new_daemon(env={"WSND_USER_ADMIN_PASSWORD": '"a b" \r'})
    logins = [("admin", '"a b" '), ("admin", "a b")]
    assert [daemon.client(login=each).get("/api/v1/status").status for each in logins] == [200, 401]


def test_users_and_roles_need_no_file(new_daemon, consumer):
    daemon = new_daemon(
        env={
            "WSND_USER_ADMIN_PASSWORD": ADMIN[1],
            "WSND_USER_FRONT_DESK_PASSWORD": "desk secret",
            "WSND_USER_FRONT_DESK_DIGEST": "yes",
            "WSND_ROLE_FRONT_DESK_PUBLISH": "t:Orders",
            "WSND_NAMESPACES_T": "urn:test",
        }
    )
    admin, desk = daemon.client(login=ADMIN), daemon.client(login=("front_desk", "desk secret"))
    admin.subscribe(consumer, "t:Orders")
    assert daemon.reload()
    desk.publish("t:Orders", 1)
    assert consumer.wait_for_number(1) == [1]
    assert [each.get("/api/v1/status").status for each in (admin, desk, daemon)] == [200, 403, 401]
    assert daemon.client(login=("admin", "desk secret")).get("/api/v1/status").status == 401
    assert desk.publish_bare("t/Other", "<a/>").status == 403
    run("curl", "-sf", "--noproxy", "*", "--digest", "-u", "front_desk:desk secret", f"{daemon.url}/metrics")
    assert "s3cret" not in daemon.log and "desk secret" not in daemon.log


def test_a_variable_gives_a_section_of_the_file_its_secret(new_daemon, own, consumer):
    camera = own(Camera())
    daemon = new_daemon(
        config=f"[camera Front-door]\nurl = {camera.url}/onvif/device_service\nuser = {USER}\n"
        f"[consumer erp]\ntopics = news\nurl = {consumer.url}\ntoken_file = env:ERP_TOKEN",
        env={"WSND_CAMERA_FRONT_DOOR_PASSWORD": PASSWORD, "ERP_TOKEN": "abc.def"},
    )

    def cameras():
        return [(each["name"], each["state"]) for each in Api(daemon).get("cameras")["cameras"]]

    wait_until(lambda: cameras() == [("Front-door", "up")], cameras)
    daemon.publish_bare("news", "<a/>")
    consumer.wait_for(1)
    assert consumer.requests[0].headers["Authorization"] == "Bearer abc.def"


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"WSND_LIMITS_MAX_BODYSIZE": "1"}, 'did you mean "max_body_size"?'),
        ({"WSND_SERVER_THREADS": "many"}, "server.threads"),
        ({"WSND_CAMERA_YARD_ULR": "x"}, 'did you mean "url"?'),
        ({"WSND_CAMERA_YARD_PUBLIC_URL": "x"}, "[camera yard]"),
        ({"WSND_CAMERA_Back_yard_USER": "x"}, "[camera Back_yard]"),
        ({"WSND_MQTT_HOME_ASSISTANT": "yes"}, "[mqtt main]"),
        ({"WSND_USER_PASSWORD": "hidden"}, "WSND_USER_ADMIN_PASSWORD"),
        ({"WSND_USER_ANN_PASSWORD": "hidden"}, "no [role ann]"),
        ({"WSND_USER_ANN_ROLES": "admin"}, "password_file"),
        ({"WSND_USER_ADMIN_PASSWORD": "hidden\udcff"}, "not UTF-8"),
        ({"WSND_USER_ADMIN_PASSWORD_FILE": "env:ABSENT"}, "ABSENT is not set"),
        ({"WSND_SERVER_LISTEN": "0.0.0.0:8420"}, "WSND_AUTH_ANONYMOUS=yes"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_is_refused_with_its_variable(env, words):
    result = check(**env)
    assert result.returncode == 1 and "hidden" not in result.stderr
    assert f"{next(iter(env))}: " in result.stderr and words in result.stderr


def test_a_user_is_in_the_file_or_in_a_section_and_not_in_both(tmp_path):
    env = {"WSND_AUTH_USERS": str(write_users(tmp_path, {"ann": "boss"})), "WSND_ROLE_BOSS_ADMIN": "yes"}
    assert check(**env, WSND_USER_ADMIN_PASSWORD="x").returncode == 0
    assert "auth.users has this user too" in check(**env, WSND_USER_ANN_PASSWORD="x").stderr


def test_the_variables_of_others_are_ignored_and_a_near_miss_is_named():
    result = check(WSND_URL="x", WSND_USER="x", WSND_PASSWORD_FILE="x", WSND_SERVICE_HOST="x", WSND_PORT="x")
    assert (result.returncode, result.stderr) == (0, "")
    for name, section in ("WSND_LISTEN", "[server]"), ("WSND_CAMRA_YARD_URL", "[camera]"):
        result = check(**{name: "x"})
        assert result.returncode == 0 and name in result.stderr and section in result.stderr


def test_check_health_tells_a_healthy_broker_from_a_sick_or_absent_one(new_daemon):
    daemon = new_daemon()
    assert run(*daemon.command, "--check-health").stdout == "ok\n"
    assert run(*daemon.command, "--listen", f":{daemon.port.number}", "--check-health").stdout == "ok\n"
    daemon.stop()
    assert "no broker answers" in run(*daemon.command, "--check-health", status=1).stderr

    full = new_daemon(settings={"store.min_free_space": "1000000GiB"})
    wait_until(lambda: full.publish_bare("news", "<a/>") and full.get("/healthz").status == 503, "a 503")
    assert "not healthy: " in run(*full.command, "--check-health", status=1).stderr


def test_check_health_speaks_tls_and_can_show_a_certificate(new_daemon, tmp_path):
    authority = Authority(tmp_path, "test")
    own = authority.issue("broker")
    settings = {"tls.certificate": own, "tls.client_ca": authority.path}
    assert run(*new_daemon(settings=settings).command, "--check-health").stdout == "ok\n"
    command = [*new_daemon(settings=settings | {"tls.require_client_certificate": "yes"}).command]
    assert "tls.client_certificate" in run(*command, "--check-health", status=1).stderr
    assert run(*command, "--set", f"tls.client_certificate={own}", "--check-health").stdout == "ok\n"
