"""Where things are, waiting, ports and outside programs."""

import os
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

from .server import ServerError, find_program

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WSND_BUILD", SOURCE / "build"))
TOPICS = Path(os.environ.get("WSND_TOPICS", SOURCE / "topics"))
DEADLINE = float(
    os.environ.get("WSND_DEADLINE", 60)
)  # seconds; generous, since only a failing test ever waits that long
SANITIZER_REPORTS = ("Sanitizer", "runtime error:")


def wait_until(condition, what="the condition", timeout=DEADLINE):
    """Returns the first true result of `condition()`. `what` may be a function, called on failure."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result


def unavailable(reason):
    """Skips the test; in CI, where everything is meant to be there, fails it."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def require(tool):
    """The path of a program: on PATH, where Debian keeps servers, or where ./bootstrap unpacks them."""
    try:
        return str(find_program(tool))
    except ServerError as error:
        return unavailable(str(error))


def run(*command, stdin="", status=0, env=None, cwd=None, timeout=DEADLINE):
    """Runs a program to its end. `status` is the exit status that it must have; None allows any."""
    result = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        capture_output=True,
        encoding=None if isinstance(stdin, bytes) else "utf-8",
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=timeout,
    )
    assert not any(report in str(result.stderr) for report in SANITIZER_REPORTS), result.stderr
    assert result.returncode >= 0, f"killed by signal {-result.returncode}: {result.stderr}"
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stdout}{result.stderr}"
    return result


def debian_package(architecture):
    """Where the package of this version is made."""
    version = re.match(r"AC_INIT\(\[wsnd\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[1]
    return BUILD / f"wsnd_{version}_{architecture}.deb"


class Port:
    """A loopback port that the system picked, and gives to nobody else until close().

    It is bound and not listening, so connections are refused until a server with SO_REUSEADDR takes it.
    """

    def __init__(self):
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", 0))
        self.number = self._socket.getsockname()[1]
        self.address = f"127.0.0.1:{self.number}"

    def close(self):
        self._socket.close()
