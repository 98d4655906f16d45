"""SIGHUP takes everything or nothing, and SIGTERM keeps every promise."""

import http.client
import itertools
import re
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from harness.bayeux import basic
from harness.client import Fault, refused
from harness.tools import require, run, wait_until
from harness.users import user_line


def test_a_reload_keeps_connections_and_says_what_needs_a_restart(daemon):
    with closing(daemon.connect()) as connection:
        connection.connect()
        daemon.configure("[limits]\nmax_depth = deep\n")
        assert not daemon.reload()
        assert "wsnd.ini:2" in daemon.log
        daemon.configure("[limits]\nmax_depth = 100\n")
        assert daemon.reload()
        assert re.search("limits.max_depth.*restart", daemon.log)
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200


def test_a_reload_applies_the_publish_rate_and_asks_for_no_restart(daemon):
    daemon.configure("[limits]\nmax_publish_rate = 1\n")
    assert daemon.reload()
    daemon.publish("t:A", *range(100))
    with pytest.raises(Fault, match="max_publish_rate"):
        daemon.publish("t:A", 1)
    assert "restart" not in daemon.log


def test_a_certificate_and_a_role_change_together_or_not_at_all(new_daemon, tmp_path):
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name in "old", "new":
        request = f"req -x509 -newkey ed25519 -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        run(
            require("openssl"),
            *request.split(),
            "-keyout",
            f"{name}.key",
            "-out",
            f"{name}.pem",
            cwd=tmp_path,
        )
        trust.load_verify_locations(tmp_path / f"{name}.pem")

    def config(name, topic):
        tls = f"[tls]\ncertificate = ../{name}.pem\nkey = ../{name}.key\n"
        return f"{tls}[namespaces]\nt = urn:test\n[role anonymous]\npublish = {topic}\n"

    def served():
        with closing(daemon.connect()) as connection:
            connection.connect()
            return connection.sock.getpeercert()["subject"][0][0][1]

    daemon = new_daemon(config=config("old", "t:A"), trust=trust)
    for bad in config("new", "t:B[1]"), config("missing", "t:B"), "":
        daemon.configure(bad)
        assert not daemon.reload()
        assert served() == "old"
        with refused("Sender"):
            daemon.publish("t:B", 1)
    daemon.configure(config("new", "t:B"))
    assert daemon.reload()
    assert served() == "new"
    daemon.publish("t:B", 1)


@pytest.mark.threads
def test_a_stop_does_not_wait_for_a_queue_of_password_hashes(new_daemon, own, tmp_path):
    users = tmp_path / "users.db"
    users.write_text(user_line("ann", "").replace("ln=4", "ln=15"))
    daemon = new_daemon(settings={"auth.users": users, "server.shutdown_timeout": "0s"})
    for number in range(80):
        own(daemon.connect()).request("GET", "/metrics", headers=basic((f"user{number}", "guess")))
    daemon.wait_for_log("password is wrong")
    daemon.stop()
    assert daemon.log.partition("stopping")[2].count("password is wrong") < 20
    assert "the broker is stopping" in daemon.log


@pytest.mark.threads
def test_reloads_and_a_stop_under_load_lose_nothing_that_was_accepted(new_daemon, consumer):
    daemon = new_daemon(settings={"server.threads": 3})
    daemon.subscribe(consumer, "t:A//.", selector="@n >= 0")
    numbers, accepted = itertools.count(), []

    def publish_until_refused():
        with suppress(OSError, http.client.HTTPException, Fault):
            while (number := next(numbers)) < 20000:
                daemon.publish(f"t:A/T{number % 20}", number)
                accepted.append(number)

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(publish_until_refused) for _ in range(4)]
        for count in 30, 60, 90:
            wait_until(lambda count=count: len(accepted) > count, "publications")
            assert daemon.reload()
        daemon.stop()
        for job in jobs:
            job.result()
    daemon.start()
    daemon.publish("t:A", 20000)
    assert set(consumer.wait_for_number(20000)) >= set(accepted)
