"""The Debian package, installed by dpkg into a folder of its own, and what it brings."""

import shlex

import pytest

from harness.tools import BUILD, SOURCE, debian_package, require, run


@pytest.fixture
def root(tmp_path):
    require("dpkg-shlibdeps")
    run("make", "-s", "-C", BUILD, "deb", env={"MAKEFLAGS": ""}, timeout=300)
    package = debian_package(run("dpkg", "--print-architecture").stdout.strip())
    assert "libxml2" in run("dpkg-deb", "--field", package, "Depends").stdout
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    forces = "--force-depends,not-root,script-chrootless,bad-path"
    run("dpkg", "--root", root, "--log", tmp_path / "dpkg.log", forces, "--install", package)
    return root


def complete(root, *words):
    script = root / "usr/share/bash-completion/completions" / words[0]
    typed = shlex.join([str(root / "usr/bin" / words[0]), *words[1:]])
    line = f"COMP_WORDS=({typed}) COMP_CWORD={len(words) - 1}"
    return run("bash", "-c", f'. "$0"; {line}; _{words[0]}; echo "${{COMPREPLY[@]}}"', script).stdout.split()


def test_the_service_keeps_trying_until_its_database_is_up():
    """wsnd exits when it cannot connect, and by default systemd gives up after five starts."""
    unit = (SOURCE / "packaging/wsnd.service").read_text().partition("[Service]")[0]
    assert "StartLimitIntervalSec=0" in unit.splitlines()


def test_the_package_installs_and_runs(root, new_daemon, consumer):
    unit = (root / "lib/systemd/system/wsnd.service").read_text()
    (command,) = (
        line.partition("=")[2].split() for line in unit.splitlines() if line.startswith("ExecStart=")
    )
    daemon = new_daemon(topics=root / "usr/share/wsnd/topics", start=False)
    daemon.command[:3] = [f"{root}{word}" if word.startswith("/") else word for word in command]
    daemon.start()
    daemon.subscribe(consumer, "m:Quotes//.")
    run(root / "usr/bin/wsnctl", "publish", "--url", daemon.url, "m:Quotes/ACME", '<quote n="1"/>')
    assert consumer.wait_for_number(1) == [1]

    manuals = root / "usr/share/man"
    assert "max_body_size" in run("zcat", manuals / "man8/wsnd.8.gz").stdout
    assert r"\-\-idempotent" in run("zcat", manuals / "man1/wsnctl.1.gz").stdout

    assert complete(root, "wsnctl", "pub") == ["publish"]
    assert complete(root, "wsnctl", "dead-letters", "re") == ["retry"]
    assert complete(root, "wsnctl", "publish", "--idem") == ["--idempotent"]
    assert complete(root, "wsnd", "--set", "server.lis") == ["server.listen="]
