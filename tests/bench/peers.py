"""The servers under test, each started on loopback in a folder of its own."""

import contextlib
import http.client
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench import machine
from harness.cxf import CxfBroker
from harness.postgres import Postgres
from harness.server import Server, ServerError, accepts, find_program, free_port

NGINX_CONFIGURATION = """
daemon off;
pid nginx.pid;
worker_processes auto;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    keepalive_requests 1000000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port} reuseport; return 202; }}
}}
"""


@dataclass
class Peer:
    ports: list[int] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)  # processes that, with their children, also cost CPU
    delivers: bool = True

    @property
    def process(self) -> int:
        return self.servers[0].process.pid

    def processes(self) -> set[int]:
        helpers = {member for parent in self.parents for member in machine.with_children(parent)}
        return helpers | {server.process.pid for server in self.servers}


def _get(port: int, path: str) -> str | None:
    """The body of a 200 response."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        with contextlib.suppress(ConnectionError):
            connection.request("GET", path)
            response = connection.getresponse()
            if response.status == 200:
                return response.read().decode()
    return None


def metric(port: int, name: str) -> int:
    found = re.search(rf"^{name} (\d+)", _get(port, "/metrics") or "", re.MULTILINE)
    if not found:
        raise ServerError(f"/metrics on port {port} has no {name}")
    return int(found[1])


def delivered(port: int) -> int:
    return metric(port, "wsnd_messages_delivered_total")


def _start_node(program: Path, folder: Path, arguments: list[str], port: int) -> Server:
    folder.mkdir()
    command = [str(program), "--listen", f"127.0.0.1:{port}", "--data", str(folder / "data"), *arguments]
    return Server(command, folder / "wsnd.log", lambda: _get(port, "/healthz") is not None)


def restart(peer: Peer) -> float:
    """Stops a lone wsnd and starts it again. Returns the seconds from its start until it is ready."""
    [server] = peer.servers
    server.stop()
    started = time.monotonic()
    server.start()
    return time.monotonic() - started


def stored_bytes(peer: Peer) -> int:
    return sum(file.stat().st_size for file in (peer.servers[0].log.parent / "data").iterdir())


@contextlib.contextmanager
def wsnd(program: Path, folder: Path, arguments: list[str], postgres_nodes: int = 0) -> Iterator[Peer]:
    """One broker on SQLite, or so many nodes on a PostgreSQL of their own."""
    peer = Peer()
    with contextlib.ExitStack() as stack:
        if postgres_nodes:
            database = stack.enter_context(Postgres())
            assert database.server
            peer.parents.append(database.server.process.pid)
            arguments = [*arguments, "--store", database.url]
        for node in range(postgres_nodes or 1):
            peer.ports.append(free_port())
            peer.servers.append(_start_node(program, folder / f"node{node}", arguments, peer.ports[-1]))
            stack.callback(peer.servers[-1].stop)
        yield peer


@contextlib.contextmanager
def cxf(folder: Path) -> Iterator[Peer]:
    with CxfBroker(folder, jvm_options=()) as broker:
        yield Peer([broker.port], [broker])


@contextlib.contextmanager
def nginx(folder: Path) -> Iterator[Peer]:
    port = free_port()
    configuration = folder / "nginx.conf"
    configuration.write_text(NGINX_CONFIGURATION.format(port=port))
    prefix = folder / "temporary"  # as root, nginx gives this folder away to its workers' user
    prefix.mkdir()
    command = [str(find_program("nginx")), "-p", str(prefix), "-e", "stderr", "-c", str(configuration)]
    server = Server(command, folder / "nginx.log", lambda: accepts(port))
    try:
        yield Peer([port], [server], parents=[server.process.pid], delivers=False)
    finally:
        server.stop()
