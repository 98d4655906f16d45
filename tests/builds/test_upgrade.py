"""The steps of docs/upgrading.md, from release 1.0 as ./bootstrap check-upgrade builds it."""

import json
import os
import shutil
import sys

import pytest

from harness.tools import BUILD, Port, run, unavailable

RELEASE = BUILD / "release"
OLD, NEW = RELEASE / "wsnd", BUILD / "wsnd"


@pytest.fixture(autouse=True)
def release():
    if not OLD.exists():
        unavailable("release 1.0 is not built; run ./bootstrap check-upgrade")


class Site:
    """1.0's production sample, with TLS and users, as 1.0's own script and wsnctl prepare it."""

    def __init__(self, folder, port, store):
        path = {"PATH": f"{RELEASE}{os.pathsep}{os.environ['PATH']}"}
        run(RELEASE / "samples/production/prepare", folder, "127.0.0.1", env=path)
        self.folder = folder
        self.url = f"https://{port.address}"
        self.flags = ["--config", folder / "wsnd.ini", "--listen", port.address, "--public-url", self.url]
        self.flags += ["--topics", RELEASE / "topics", "--set", "egress.allow=127.0.0.1/32", *store]

    def wsnctl(self, user, *arguments, **options):
        login = ["--user", user, "--password-file", self.folder / f"{user}.password"]
        env = {"WSND_URL": self.url, "WSND_CA": str(self.folder / "server.pem")}
        return run(RELEASE / "wsnctl", *arguments, *login, env=env, **options).stdout.strip()

    def publish(self, *numbers):
        for number in numbers:
            self.wsnctl("feed", "publish", "m:Quotes/ACME", f'<price n="{number}">{number}</price>')

    def pull(self, pull_point):
        lines = self.wsnctl("desk", "pull", pull_point, "--json", "--wait", "20s").splitlines()
        return [int(json.loads(line)["payload"].split('n="')[1].partition('"')[0]) for line in lines]


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_a_broker_in_use_is_upgraded_and_loses_nothing(request, own, background, consumer, tmp_path, engine):
    store = ["--store", request.getfixturevalue("database").url] if engine == "postgresql" else []
    site = Site(tmp_path / "site", own(Port()), store)

    def start(program, *flags):
        broker = background(program, *site.flags, *flags)
        broker.wait_for_log("listening on")
        return broker

    old = start(OLD)
    consumer.fail()
    pull_point = site.wsnctl("desk", "pull-point", "create")
    site.wsnctl("desk", "subscribe", pull_point, "m:Quotes//.", "--xpath", "@n > 1")
    subscription = site.wsnctl("desk", "subscribe", consumer.url, "m:Quotes//.", "--lease", "1h")
    site.publish(1, 2, 3)
    if not store:
        (tmp_path / "backup").mkdir()
        site.wsnctl("operator", "backup", tmp_path / "backup/wsnd.db")

    run(NEW, *site.flags, "--check-config")
    old.stop()
    run(NEW, *site.flags, "--check-store")
    new = start(NEW)
    consumer.respond = lambda request: 202
    site.publish(4)
    assert consumer.wait_for_number(4) == [1, 2, 3, 4]
    assert site.pull(pull_point) == [2, 3, 4]
    site.wsnctl("desk", "renew", subscription, "2h")
    assert consumer.url in site.wsnctl("operator", "list", "--json")
    new.stop()

    assert "format" in run(OLD, *site.flags, status=1).stderr
    if not store:
        start(OLD, "--data", tmp_path / "backup")
        assert site.pull(pull_point) == [2, 3]


@pytest.mark.parametrize(
    "name",
    [
        "packaging/wsnd.ini",
        "samples/camera/wsnd.ini",
        *(f"samples/federation/{each}.ini" for each in ("branch", "east", "west")),
    ],
)
def test_each_configuration_file_of_the_release_is_valid(tmp_path, name):
    file = shutil.copy(RELEASE / name, tmp_path)
    (tmp_path / "yard.secret").write_text("secret\n")
    result = run(NEW, "--config", file, "--topics", RELEASE / "topics", "--check-config")
    assert (result.stdout, result.stderr) == ("The configuration is valid.\n", "")


def test_the_old_wsnctl_passes_its_own_tests_against_the_new_broker(tmp_path):
    (tmp_path / "wsnd").symlink_to(NEW)
    (tmp_path / "wsnctl").symlink_to(RELEASE / "wsnctl")
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-n", "2", "tests/scenario/test_wsnctl.py"]
    command += ["tests/scenario/test_qos.py::test_changing_one_policy_leaves_the_others_to_their_defaults"]
    # This one compares a subscription's whole policy, which has gained MaxAttempts and SoapAction.
    command += ["-k", "not test_change_replaces_only_what_is_given"]
    result = run(*command, env={"WSND_BUILD": str(tmp_path)}, cwd=RELEASE, timeout=280)
    assert " passed" in result.stdout
