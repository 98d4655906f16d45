"""A bridge to Mosquitto in each direction, with Mosquitto's own clients at the far end."""

import contextlib
import getpass
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import machine, peers
from bench.bridges import LONGEST_RUN, WANTED, bridged, check_order, consume, subscribed
from bench.bystander import Client
from bench.measure import Bench
from bench.targets import Target, Targets
from harness.server import Server, accepts, find_program, free_port

MESSAGES = 50_000  # mosquitto_pub cannot follow more lines than there are packet ids
NOTIFY_SIZE = 100
VERSIONS = ("5", "3.1.1")


def _event(number: int) -> str:
    return f"<Event><id>{number}</id><text>{'x' * 1000}</text></Event>"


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
        check_order(heard.read_bytes(), count)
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
    return bridged(bench, "mqtt", url=f"mqtt://127.0.0.1:{mosquitto.port}", **keys)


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
        yield Target(what, count / seconds, "messages a second", at_least=min(WANTED, alone))


def _send(bench: Bench, mosquitto: Mosquitto, version: str, count: int) -> tuple[float, float]:
    peer = _bridged(bench, mosquitto, version=version, send="b:Busy")
    cpu = machine.cpu_seconds(peer.processes())

    def publish() -> None:
        with contextlib.closing(Client(peer.ports[0])) as client:
            for first in range(0, count, NOTIFY_SIZE):
                client.publish_all(("Busy", _event(n)) for n in range(first, min(first + NOTIFY_SIZE, count)))

    seconds = mosquitto.time_until_heard("wsnd/b/Busy", count, publish)
    return seconds, machine.cpu_seconds(peer.processes()) - cpu


def _receive(bench: Bench, mosquitto: Mosquitto, version: str, count: int) -> tuple[float, float]:
    peer = _bridged(bench, mosquitto, version=version, receive="b/Busy")
    with subscribed(peer) as listener, ThreadPoolExecutor(1) as pool:
        cpu, started = machine.cpu_seconds(peer.processes()), time.monotonic()
        publishing = pool.submit(mosquitto.publish, "b/Busy", count)
        received = consume(listener, count)
        seconds = time.monotonic() - started
        publishing.result()
    check_order(received, count)
    return seconds, machine.cpu_seconds(peer.processes()) - cpu


def outward(bench: Bench) -> Targets:
    """From a SOAP publisher, as JSON through Mosquitto, to mosquitto_sub"""
    return _measure(bench, _send)


def inward(bench: Bench) -> Targets:
    """From mosquitto_pub, through Mosquitto, to a SOAP consumer"""
    return _measure(bench, _receive)
