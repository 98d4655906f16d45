"""A program that runs in the background, with its output in files."""

import os
import signal
import subprocess

from .tools import DEADLINE, SANITIZER_REPORTS, wait_until


class Process:
    def __init__(self, folder, *command, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.command = list(command)
        self.env = env or {}
        self._child = None
        self._log_start = 0

    def spawn(self):
        assert not self._child, "already started"
        with open(self.folder / "stdout", "ab") as stdout, open(self.folder / "stderr", "ab") as stderr:
            self._log_start = len(self.whole_log)
            self._child = subprocess.Popen(
                [str(word) for word in self.command],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                cwd=self.folder,
                env=os.environ | self.env,
            )
        return self

    @property
    def pid(self):
        return self._child.pid

    @property
    def is_running(self):
        return self._child is not None and self._child.poll() is None

    @property
    def output(self):
        return (self.folder / "stdout").read_text(errors="replace")

    @property
    def whole_log(self):
        path = self.folder / "stderr"
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def log(self):
        """Standard error since the last start."""
        return self.whole_log[self._log_start :]

    def wait_for_log(self, text, count=1):
        def seen():
            ended = self._child.poll() is not None
            found = self.log.count(text) >= count
            assert found or not ended, f"ended with {self._child.returncode} before {text!r}:\n{self.log}"
            return found

        wait_until(seen, f"{text!r} in the log")

    def signal(self, number):
        self._child.send_signal(number)

    def wait(self):
        """Returns the exit status, once it has ended."""
        child, self._child = self._child, None
        try:
            return child.wait(DEADLINE)
        finally:
            child.kill()
            child.wait()

    def kill(self):
        self.signal(signal.SIGKILL)
        status = self.wait()
        assert status == -signal.SIGKILL, f"had already ended with {status}:\n{self.log}"

    def stop(self):
        """SIGTERM, which must end it with status 0."""
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        status = self.wait()
        assert status == 0, f"ended with {status}:\n{self.log[-8000:]}"

    def close(self):
        if self._child:
            self.stop()
        assert not any(report in self.whole_log for report in SANITIZER_REPORTS), self.whole_log[-8000:]
