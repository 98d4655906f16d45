"""A bridge to Mosquitto in each direction, with Mosquitto's own clients at the far end."""

import contextlib
import getpass
import http.client
import json
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import machine, peers
from bench.bystander import Client
from bench.measure import Bench, BenchError
from bench.targets import Target, Targets
from harness.server import Server, accepts, find_program, free_port

MESSAGES = 50_000  # mosquitto_pub cannot follow more lines than there are packet ids
NOTIFY_SIZE = 100
LONGEST_RUN = 120
VERSIONS = ("5", "3.1.1")


def _event(number: int) -> str:
    return f"<Event><id>{number}</id><text>{'x' * 1000}</text></Event>"


def _check(received: bytes, count: int) -> None:
    if list(map(int, re.findall(rb'id(?:>|":")(\d+)', received))) != list(range(count)):
        raise BenchError("messages were lost, repeated or out of order")


class Mosquitto:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder = folder
        self.port = port

    def _command(self, program: str, *arguments: str) -> list[str]:
        return [
            str(find_program(program)),
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-V",
            "5",
            "-q",
            "1",
            *arguments,
        ]

    def publish(self, topic: str, count: int) -> None:
        lines = "".join(f"{_event(number)}\n" for number in range(count)).encode()
        subprocess.run(
            self._command("mosquitto_pub", "-t", topic, "-l"), input=lines, check=True, timeout=LONGEST_RUN
        )

    def time_until_heard(self, topic: str, count: int, publish: Callable[[], None]) -> float:
        """The session is made first, so nothing is missed while the listener starts."""
        command = self._command("mosquitto_sub", "-c", "-i", "listener", "-t", topic)
        subprocess.run([*command, "-E"], check=True, timeout=LONGEST_RUN)
        heard = self.folder / "heard"
        with (
            heard.open("wb") as output,
            subprocess.Popen([*command, "-C", str(count)], stdout=output) as listener,
        ):
            started = time.monotonic()
            try:
                publish()
                listener.wait(LONGEST_RUN)
            finally:
                listener.kill()
        seconds = time.monotonic() - started
        _check(heard.read_bytes(), count)
        return seconds


@contextlib.contextmanager
def _mosquitto(bench: Bench) -> Iterator[Mosquitto]:
    with tempfile.TemporaryDirectory(dir=bench.folder) as name:
        folder, port = Path(name), free_port()
        lines = f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", "allow_anonymous true"
        (folder / "conf").write_text("\n".join([*lines, "max_queued_messages 0", "set_tcp_nodelay true", ""]))
        server = Server([find_program("mosquitto"), "-c", "conf"], folder / "log", lambda: accepts(port))
        try:
            yield Mosquitto(folder, port)
        finally:
            server.stop()


def _bridged(bench: Bench, mosquitto: Mosquitto, **keys: str) -> peers.Peer:
    settings = {f"mqtt.far.{key}": value for key, value in keys.items()}
    settings |= {"mqtt.far.url": f"mqtt://127.0.0.1:{mosquitto.port}", "namespaces.b": "urn:wsnd:bench"}
    peer = bench.start_wsnd(
        more=[word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    )
    deadline = time.monotonic() + LONGEST_RUN
    with contextlib.closing(Client(peer.ports[0])) as client:
        while (status := json.loads(client.get("/api/v1/bridges"))["bridges"][0])["state"] != "up":
            if time.monotonic() > deadline:
                raise BenchError(f"the bridge is not up: {status}")
            time.sleep(0.02)
    return peer


def _measure(bench: Bench, run: Callable[[Bench, Mosquitto, str, int], tuple[float, float]]) -> Targets:
    if "wsnd" not in bench.options.peers:
        return
    count = bench.count(MESSAGES)
    with _mosquitto(bench) as mosquitto:
        alone = count / mosquitto.time_until_heard("alone", count, lambda: mosquitto.publish("alone", count))
    for version in VERSIONS:
        with _mosquitto(bench) as mosquitto:
            seconds, cpu = run(bench, mosquitto, version, count)
        what = (
            f"MQTT {version}, at {cpu / count * 1e6:.0f} µs of CPU a message (Mosquitto alone: {alone:,.0f})"
        )
        yield Target(what, count / seconds, "messages a second", at_least=min(5000, alone))


def _send(bench: Bench, mosquitto: Mosquitto, version: str, count: int) -> tuple[float, float]:
    peer = _bridged(bench, mosquitto, version=version, send="b:Busy")
    cpu = machine.cpu_seconds(peer.processes())

    def publish() -> None:
        with contextlib.closing(Client(peer.ports[0])) as client:
            for first in range(0, count, NOTIFY_SIZE):
                client.publish_all(("Busy", _event(n)) for n in range(first, min(first + NOTIFY_SIZE, count)))

    seconds = mosquitto.time_until_heard("wsnd/b/Busy", count, publish)
    return seconds, machine.cpu_seconds(peer.processes()) - cpu


def _consume(listener: socket.socket, count: int) -> bytes:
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


def _receive(bench: Bench, mosquitto: Mosquitto, version: str, count: int) -> tuple[float, float]:
    peer = _bridged(bench, mosquitto, version=version, receive="b/Busy")
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(LONGEST_RUN)
        with contextlib.closing(Client(peer.ports[0])) as client:
            client.subscribe(f"http://127.0.0.1:{listener.getsockname()[1]}/", "Busy")
        cpu, started = machine.cpu_seconds(peer.processes()), time.monotonic()
        publishing = pool.submit(mosquitto.publish, "b/Busy", count)
        received = _consume(listener, count)
        seconds = time.monotonic() - started
        publishing.result()
    _check(received, count)
    return seconds, machine.cpu_seconds(peer.processes()) - cpu


def outward(bench: Bench) -> Targets:
    """From a SOAP publisher, as JSON through Mosquitto, to mosquitto_sub"""
    return _measure(bench, _send)


def inward(bench: Bench) -> Targets:
    """From mosquitto_pub, through Mosquitto, to a SOAP consumer"""
    return _measure(bench, _receive)
