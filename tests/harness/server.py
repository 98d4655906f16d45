"""Other people's servers as child processes on loopback. Standard library only: the benchmark uses it too."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

UNPACKED_TOOLS = Path("/opt/wsnd-test-tools")  # where bootstrap puts servers that it must not enable


class ServerError(Exception):
    pass


def find_program(name: str) -> Path:
    """Looks on PATH, and where Debian and bootstrap keep servers."""
    folders = os.get_exec_path()
    for root in Path("/"), UNPACKED_TOOLS:
        folders += [str(root / "usr/bin"), str(root / "usr/sbin")]
        folders += map(str, sorted(root.glob("usr/lib/postgresql/*/bin"), reverse=True))
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None:
        raise ServerError(f"{name} is not installed; ./bootstrap installs what each of its commands needs")
    return Path(found)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def queued_for(port: int) -> int:
    """The bytes that the kernel holds in the send buffers of all connections to that loopback port."""
    sockets = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return sum(int(each[4].partition(":")[0], 16) for each in sockets if each[2] == f"0100007F:{port:04X}")


class Server:
    """Runs `command` in the folder of `log`, and returns once `ready()` holds. `options` go to Popen."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, ready: Callable[[], bool], **options: Any
    ) -> None:
        self.log = log
        self._command, self._ready = command, ready
        self._options = {"stdin": subprocess.DEVNULL, "cwd": log.parent, **options}
        self.start()

    def start(self) -> None:
        with self.log.open("w") as output:
            self.process = subprocess.Popen(self._command, stdout=output, stderr=output, **self._options)
        deadline = time.monotonic() + 120
        try:
            while not self._ready():
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise ServerError(f"{self._command[0]} did not start:\n{self.log_tail()}")
                time.sleep(0.02)
        except BaseException:
            self.stop()
            raise

    def log_tail(self) -> str:
        return self.log.read_text(errors="replace")[-2000:]

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
