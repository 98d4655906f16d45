"""A PostgreSQL of one's own: in a temporary folder, on loopback, for root as for anybody else."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.server import Server, ServerError, find_program, free_port


class Postgres:
    """`with Postgres() as database:` makes a new cluster, starts it, and removes it afterwards.

    `settings` go to postgresql.conf. Durability is PostgreSQL's default unless they say otherwise.
    With `primary` it is a streaming standby of that one.
    """

    def __init__(self, settings: Mapping[str, str] | None = None, primary: "Postgres | None" = None) -> None:
        self.primary = primary
        self.programs = find_program("initdb").resolve().parent
        self.port = free_port()
        self.url = f"postgresql://wsnd@127.0.0.1:{self.port}/postgres"
        self.settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **(settings or {})}
        self.server: Server | None = None
        # /var/tmp is on a disk, where /tmp may be in memory, and any user can reach it.
        self.folder = Path(tempfile.mkdtemp(prefix="wsnd-postgres-", dir="/var/tmp"))
        self.data = self.folder / "data"
        self.as_owner: dict[str, Any] = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.as_owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self) -> "Postgres":
        try:
            if self.primary:
                source = ["--dbname", self.primary.url, "--checkpoint=fast"]
                self.run(
                    "pg_basebackup", *source, "--pgdata", self.data, "--write-recovery-conf", "--no-sync"
                )
            else:
                self.run(
                    "initdb", "--no-sync", "--auth=trust", "--username=wsnd", "--encoding=UTF8", "--locale=C"
                )
            with (self.data / "postgresql.conf").open("a") as configuration:
                configuration.writelines(f"{name} = '{value}'\n" for name, value in self.settings.items())
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def run(self, program: str, *arguments: str | Path) -> str:
        """Runs one of PostgreSQL's programs as the cluster's owner, with PGDATA set."""
        done = subprocess.run(
            [self.programs / program, *arguments],
            capture_output=True,
            text=True,
            cwd=self.folder,
            env={"PGDATA": str(self.data)},
            **self.as_owner,
        )
        if done.returncode:
            raise ServerError(f"{program} failed:\n{done.stderr}")
        return done.stdout

    def sql(self, statement: str) -> str:
        """The result as text: a line for each row, with | between values."""
        return self.run("psql", self.url, "--no-psqlrc", "-qAt", "--command", statement).strip()

    def start(self) -> None:
        """Also after stop(), on the same port."""
        command = [self.programs / "postgres", "-D", self.data, "-p", str(self.port)]
        self.server = Server(command, self.folder / "postgres.log", self._ready, **self.as_owner)

    def stop(self, crash: bool = False) -> None:
        """With `crash`, writes no checkpoint, so that the next start recovers from the log."""
        if self.server:
            self.server.stop(signal.SIGQUIT if crash else signal.SIGINT)
            self.server = None

    def _ready(self) -> bool:
        try:
            return (self.data / "postmaster.pid").read_text().split()[-1:] in (["ready"], ["standby"])
        except FileNotFoundError:
            return False
