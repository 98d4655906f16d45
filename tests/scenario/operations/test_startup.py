"""Flags, the config file, and what stops a start."""

import re
import resource
from pathlib import Path

import pytest

from harness.client import Client
from harness.tools import BUILD, run

WSND = BUILD / "wsnd"


def failure(*command, cwd=None):
    """The one line with which a start is refused."""
    result = run(*command, status=None, cwd=cwd)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.smoke
def test_help_and_version():
    assert re.fullmatch(r"wsnd \d+\.\d+\.\d+\n", run(WSND, "--version").stdout)
    text = run(WSND, "--help").stdout
    for word in "--listen", "--check-config", "limits.max_body_size", "16MiB", "link.NAME.url":
        assert word in text


def test_it_needs_no_config_file_and_reports_the_port_that_it_got(background):
    process = background(WSND, "--listen", "127.0.0.1:0")
    process.wait_for_log("listening on")
    url = re.search(r"listening on (http://127.0.0.1:\d+)", process.log)[1]
    assert Client(url).get("/healthz").status == 200
    assert (process.folder / "wsnd-data").is_dir()


def test_bad_flags_are_refused_in_one_line(new_daemon):
    command = new_daemon(start=False).command
    for flags, words in [
        (["--lisen", "x"], 'did you mean "--listen"'),
        (["--data"], "--data needs"),
        (["--data", "--check-config"], "--data needs"),
        (["--check"], 'unknown flag "--check"'),
        (["-x"], 'unknown flag "-x"'),
        (["stray"], "stray"),
        (["--listen", "127.0.0.1:99999"], "--listen"),
        (["--public-url", "example.org"], "--public-url"),
        (["--set", "limits.max_depth=deep"], "not a whole number"),
        (["--set", "egress.allow=anywhere"], '--set: egress.allow: "anywhere"'),
        (["--check-config", "--set", "egress.proxy=https://127.0.0.1:1"], "must start with http://"),
        (["--check-config", "--set", "auth.origins=app.example"], 'auth.origins: "app.example"'),
        (["--check-config", "--set", "auth.origins=http://a.example, https://*.b.example"], "*.b.example"),
        (["--check-config", "--store", "sqlite:///wsnd.db"], "--data"),
        (["--set", "tls.key=server.key"], "tls.certificate"),
        (["--config", "missing.ini"], "missing.ini"),
        (["--topics", "missing-folder"], "missing-folder"),
    ]:
        assert words in failure(*command, *flags)


def test_a_flag_takes_its_value_after_a_space_or_an_equals_sign(new_daemon):
    command = new_daemon(start=False).command
    for flags in ["--set", "server.name=--x"], ["--set=server.name=--x"], ["--data=--odd"], ["--data", "-"]:
        assert "valid" in run(*command, *flags, "--check-config=yes").stdout
    assert "Usage: wsnd" in run(*command, "-h").stdout


def test_a_bad_config_or_topic_file_gives_file_and_line(new_daemon, tmp_path):
    daemon = new_daemon(start=False, config="[limits]\n\nmax_bodysize = 1MiB\n", topics=tmp_path)
    expected = 'wsnd.ini:3: unknown key "max_bodysize" in [limits]; did you mean "max_body_size"?'
    assert failure(*daemon.command).endswith(expected)
    daemon.configure("[role trader]\nsubscribe = nowhere:Quotes\n")
    assert "wsnd.ini:2" in failure(*daemon.command, "--check-config")
    daemon.configure("")
    (tmp_path / "bad.xml").write_text("<a>\n<b></a>")
    assert "bad.xml:2" in failure(*daemon.command)
    assert not daemon.data.exists()


def test_check_config_works_beside_a_running_broker(daemon):
    assert "valid" in run(*daemon.command, "--check-config").stdout


def test_a_port_in_use_and_a_locked_data_folder_are_named(daemon, new_daemon):
    second = new_daemon(start=False)
    assert daemon.port.address in failure(*second.command, "--listen", daemon.port.address)
    assert str(daemon.data) in failure(*second.command, "--data", daemon.data)
    daemon.publish("t:A", 1)


def test_a_public_address_needs_users_or_a_word_from_the_operator(new_daemon):
    command = [*new_daemon(start=False).command, "--check-config", "--listen", "0.0.0.0:8420"]
    assert "auth.anonymous" in failure(*command)
    run(*command, "--set", "auth.anonymous=yes")


def test_a_file_from_a_windows_editor_works_and_flags_win(new_daemon, consumer):
    daemon = new_daemon(start=False)
    text = "[server]\r\nlisten = 127.0.0.1:1\r\npublic_url = http://broker.example/\r\n"
    daemon.config.write_bytes(text.encode("utf-16"))
    assert daemon.start().subscribe(consumer).startswith("http://broker.example/wsn/subscriptions/")


def test_the_limit_on_open_files_is_raised(new_daemon):
    daemon = new_daemon(start=False)
    daemon.command[:0] = ["sh", "-c", 'ulimit -Sn 100 && exec "$@"', "sh"]
    limits = Path(f"/proc/{daemon.start().pid}/limits").read_text()
    assert int(re.search(r"open files +(\d+)", limits)[1]) == resource.getrlimit(resource.RLIMIT_NOFILE)[1]
