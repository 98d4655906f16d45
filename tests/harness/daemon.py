"""A real wsnd, in a folder and on a port of its own."""

import signal

from .client import Client
from .process import Process
from .tools import BUILD, TOPICS, Port, run, wait_until

# No selector is put off to the pool, so a pull straight after a publish finds its message, on any machine.
INLINE_FILTERS = {"limits.inline_filter_steps": 10**8, "limits.inline_filter_total_steps": 10**9}


class Daemon(Process, Client):
    """Also a Client of itself. `url` is known before start(), so daemons can be told of each other.

    `settings` maps "section.key" to a value; `config` is the text of a file; `trust` is an SSLContext, for
    a daemon that serves HTTPS. Change `command` or call configure() between starts.
    """

    def __init__(self, folder, *arguments, settings=None, config="", topics=TOPICS, trust=None, env=None):
        self.port = Port()
        self.config = folder / "wsnd.ini"
        self.data = folder / "data"
        command = [
            BUILD / "wsnd",
            "--config",
            self.config,
            "--listen",
            self.port.address,
            "--data",
            self.data,
        ]
        if topics:
            command += ["--topics", topics]
        for key, value in (settings or {}).items():
            command += ["--set", f"{key}={value}"]
        Process.__init__(self, folder, *command, *arguments, env=env)
        Client.__init__(self, f"{'https' if trust else 'http'}://{self.port.address}", trust=trust)
        self.configure(config)

    def configure(self, text):
        self.config.write_text(text)

    def start(self):
        self.spawn()
        self.wait_for_log("listening on")
        return self

    def crash_and_restart(self):
        self.kill()
        self.start()

    def reload(self):
        """SIGHUP; returns whether the daemon took the new state."""

        def outcomes():
            return self.log.count("reloaded"), self.log.count("reload refused")

        before = outcomes()
        self.signal(signal.SIGHUP)
        wait_until(lambda: outcomes() != before, "the reload")
        return outcomes()[0] > before[0]

    def wsnctl(self, *arguments, env=None, **options):
        """Runs wsnctl against this daemon; see tools.run()."""
        return run(BUILD / "wsnctl", *arguments, env={"WSND_URL": self.url} | (env or {}), **options)

    def close(self):
        try:
            super().close()
        finally:
            self.port.close()
