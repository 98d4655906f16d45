"""The servers under test, each started on loopback in a folder of its own."""

import contextlib
import getpass
import http.client
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
NATS_CONFIGURATION = """
listen: "127.0.0.1:PORT"
jetstream {{
    store_dir: "data"
    {sync}
}}
"""
MOSQUITTO_CONFIGURATION = """
user {user}
listener PORT 127.0.0.1
allow_anonymous true
persistence true
set_tcp_nodelay true
max_inflight_messages 100
max_queued_messages 0
"""
REDIS_CONFIGURATION = """
bind 127.0.0.1
port PORT
appendonly yes
appendfsync always
save ""
"""


@dataclass
class Peer:
    ports: list[int] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)  # processes that, with their children, also cost CPU
    delivers: bool = True
    generator: str = "wsnd-load"  # the program that speaks its protocol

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


@contextlib.contextmanager
def _configured(
    folder: Path, command: list[str], configuration: str, generator: str, **options: Any
) -> Iterator[Peer]:
    """Runs `command` with the path of its configuration added."""
    port, path = free_port(), folder / "broker.conf"
    path.write_text(configuration.replace("PORT", str(port)))
    server = Server([*command, path], folder / "broker.log", lambda: accepts(port), **options)
    try:
        yield Peer([port], [server], generator=generator)
    finally:
        server.stop()


def _nats(folder: Path, sync: str = "") -> contextlib.AbstractContextManager[Peer]:
    command = [str(find_program("nats-server")), "-c"]
    return _configured(folder, command, NATS_CONFIGURATION.format(sync=sync), "wsnd-load-nats")


def _mosquitto(folder: Path) -> contextlib.AbstractContextManager[Peer]:
    configuration = MOSQUITTO_CONFIGURATION.format(user=getpass.getuser())
    return _configured(folder, [str(find_program("mosquitto")), "-c"], configuration, "wsnd-load-mqtt")


def _redis(folder: Path) -> contextlib.AbstractContextManager[Peer]:
    # Redis is one program that goes by the name it is called with. Debian's redis-server is a link to this.
    program = find_program("redis-check-rdb")
    return _configured(folder, ["redis-server"], REDIS_CONFIGURATION, "wsnd-load-redis", executable=program)


OTHER_PROTOCOLS: dict[str, Callable[[Path], contextlib.AbstractContextManager[Peer]]] = {
    "nats": _nats,
    "nats-sync": lambda folder: _nats(folder, "sync_interval: always"),
    "mosquitto": _mosquitto,
    "redis": _redis,
}
