"""What the rows of all bridges share: a wsnd whose bridge is up, and a SOAP consumer."""

import contextlib
import http.client
import json
import re
import socket
import time
from collections.abc import Iterator
from typing import Any

from bench import peers
from bench.bystander import Client
from bench.measure import Bench, BenchError

WANTED = 5000  # messages a second
LONGEST_RUN = 240  # seconds


def status_of(client: Client) -> Any:
    return json.loads(client.get("/api/v1/bridges"))["bridges"][0]


def bridged(bench: Bench, kind: str, **keys: str) -> peers.Peer:
    settings = ["namespaces.b=urn:wsnd:bench", *(f"{kind}.far.{key}={value}" for key, value in keys.items())]
    peer = bench.start_wsnd(more=[word for setting in settings for word in ("--set", setting)])
    deadline = time.monotonic() + LONGEST_RUN
    with contextlib.closing(Client(peer.ports[0])) as client:
        while (status := status_of(client))["state"] != "up":
            if time.monotonic() > deadline:
                raise BenchError(f"the bridge is not up: {status}")
            time.sleep(0.02)
    return peer


@contextlib.contextmanager
def subscribed(peer: peers.Peer) -> Iterator[socket.socket]:
    """The listener of a consumer of b:Busy."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(LONGEST_RUN)
        with contextlib.closing(Client(peer.ports[0])) as client:
            client.subscribe(f"http://127.0.0.1:{listener.getsockname()[1]}/", "Busy")
        yield listener


def consume(listener: socket.socket, count: int) -> bytes:
    bodies = []
    while count > 0:
        connection, _ = listener.accept()
        connection.settimeout(LONGEST_RUN)
        with connection, connection.makefile("rb") as requests:
            while count > 0 and requests.readline():
                bodies.append(requests.read(int(http.client.parse_headers(requests)["Content-Length"])))
                connection.sendall(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
                count -= bodies[-1].count(b"<id>")
    return b"".join(bodies)


def check_order(received: bytes, count: int) -> None:
    if list(map(int, re.findall(rb'id(?:>|":")(\d+)', received))) != list(range(count)):
        raise BenchError("messages were lost, repeated or out of order")
