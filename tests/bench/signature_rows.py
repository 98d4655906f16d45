"""What WS-Security signatures cost, beside what OpenSSL alone does with the same key."""

import contextlib
import http.client
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import machine, peers
from bench.bystander import ENVELOPE, SIMPLE
from bench.measure import Bench, BenchError
from bench.targets import Target, Targets
from harness import signing

CONNECTIONS = 32
CONSUMERS = 16
NOTIFY = (
    f"<n:Notify><n:NotificationMessage><n:Topic {SIMPLE}>b:Busy</n:Topic>"
    f"<n:Message><b:Event>{'x' * 1000}</b:Event></n:Message></n:NotificationMessage></n:Notify>"
)
ONE_AT_A_TIME = '<q:MaximumBatchSize xmlns:q="urn:wsnd:qos:1">1</q:MaximumBatchSize>'


def _openssl_rates(seconds: float) -> tuple[float, float]:
    """Signatures made and verified in a second of processor time, with RSA-2048."""
    command = ["openssl", "speed", "-mr", "-seconds", str(max(1, int(seconds))), "rsa2048"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    fields = next(line for line in lines if line.startswith("+F2:")).split(":")
    return float(fields[3]), float(fields[4])


def _post_all(port: int, bodies: list[bytes]) -> None:
    def take_share(first: int) -> None:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            for body in bodies[first::CONNECTIONS]:
                connection.request("POST", "/wsn", body, {"Content-Type": "text/xml"})
                response = connection.getresponse()
                answer = response.read()
                if response.status >= 300:
                    raise BenchError(f"a request was answered with {response.status}: {answer[-600:]!r}")

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(take_share, range(min(CONNECTIONS, len(bodies)))))


def _timed(peer: peers.Peer, count: int, work: Callable[[], None]) -> tuple[float, float]:
    """How many a second, and how many in a second of the broker's processor time."""
    cpu, started = machine.cpu_seconds(peer.processes()), time.monotonic()
    work()
    seconds = time.monotonic() - started
    return count / seconds, count / max(machine.cpu_seconds(peer.processes()) - cpu, 1e-6)


def _take_signed(listener: socket.socket, count: int) -> None:
    """Answers deliveries until `count` signed ones have come."""
    arrived = threading.Semaphore(0)

    def serve(connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as requests:
            while requests.readline():
                body = requests.read(int(http.client.parse_headers(requests)["Content-Length"]))
                connection.sendall(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
                if b"SignatureValue" in body:
                    arrived.release()

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    if not all(arrived.acquire(timeout=60) for _ in range(count)):
        raise BenchError(f"fewer than {count} signed deliveries came")


def _report(what: str, rates: tuple[float, float], openssl: float, verb: str) -> Targets:
    cores = len(os.sched_getaffinity(0))
    yield Target(f"{what}, on {cores} cores", rates[0], "a second")
    yield Target(f"{what}, for each second of the broker's CPU", rates[1], "a second")
    yield Target(f"OpenSSL alone {verb}, on one core", openssl, "a second")


def signed(bench: Bench) -> Targets:
    """Signed Notifies and signed deliveries, with RSA-2048 and SHA-256"""
    if "wsnd" not in bench.options.peers:
        return
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        authority = signing.new_authority(Path(folder))
        holder = authority.issue("CN=bench", key=signing.rsa_key())
        peer = bench.start_wsnd(
            more=["--set", f"wss.trust={authority.public}", "--set", f"wss.certificate={holder.path}"]
        )
    port = peer.ports[0]

    def sign(body: str) -> bytes:
        return str(signing.sign(ENVELOPE.format(body), holder, prefixes=["b"])).encode()

    makes, verifies = _openssl_rates(bench.options.seconds)
    bodies = [sign(NOTIFY) for _ in range(bench.count(10_000))]
    rates = _timed(peer, len(bodies), lambda: _post_all(port, bodies))
    if peers.metric(port, "wsnd_wss_verified_total") != len(bodies):
        raise BenchError("not every signature was verified")
    yield from _report("signed Notifies accepted", rates, verifies, "verifies")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        subscribe = (
            f"<n:Subscribe><n:ConsumerReference><a:Address>http://127.0.0.1:{listener.getsockname()[1]}/"
            f"</a:Address></n:ConsumerReference><n:SubscriptionPolicy>{ONE_AT_A_TIME}</n:SubscriptionPolicy>"
            "</n:Subscribe>"
        )
        _post_all(port, [sign(subscribe) for _ in range(CONSUMERS)])
        plain = [ENVELOPE.format(NOTIFY).encode()] * bench.count(500)

        def deliver() -> None:
            _post_all(port, plain)
            _take_signed(listener, len(plain) * CONSUMERS)

        rates = _timed(peer, len(plain) * CONSUMERS, deliver)
    yield from _report("signed deliveries of one message", rates, makes, "signs")
