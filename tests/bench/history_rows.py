"""What a history costs its publishers, and how fast it is read."""

import contextlib
import http.client
import json
import re
import socket
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from bench import machine, peers
from bench.bystander import Client, await_total, dead_host, observed
from bench.measure import Bench, BenchError, Workload, progress
from bench.targets import MB, Target, Targets

KEEP_ALL = [
    *("--set", "namespaces.b=urn:wsnd:bench"),
    *("--set", "history.all.topics=b:*"),
    *("--set", "history.all.keep=1d"),
]
NOTIFY_SIZE = 500
PAGE_SIZE = 100


def publishing(bench: Bench) -> Targets:
    """Publishing with a history and without, on 1 topic and on 1,000"""
    workloads: dict[str, Workload] = {"1 topic": {}, "1,000 topics": {"groups": 1000, "hosts": 16}}
    pairs = {
        name: (bench.case("wsnd", each, name), bench.case("wsnd", each, f"{name}, kept", flags=KEEP_ALL))
        for name, each in workloads.items()
    }
    bench.alternate()
    for name, (plain, kept) in pairs.items():
        if plain and kept:
            await_total(
                kept.peer, "wsnd_history_messages", sum(each.messages for each in kept.result.samples)
            )
            ratio = kept.result.median("rate") / plain.result.median("rate")
            yield Target(f"{name}: messages a second", ratio, "× no history", at_least=0.85)


def fill(peer: peers.Peer, numbers: range, message: Callable[[int], tuple[str, str]]) -> None:
    with contextlib.closing(Client(peer.ports[0])) as client:
        for first in range(0, len(numbers), NOTIFY_SIZE):
            client.publish_all(map(message, numbers[first : first + NOTIFY_SIZE]))


def numbered(number: int) -> tuple[str, str]:
    return "Busy", f"<b:Event><id>{number}</id>{'x' * 1000}</b:Event>"


@dataclass
class Drain:
    rate: float
    cpu_each: float
    peak_bytes: int


def drain(peer: peers.Peer, address: str, numbers: range, begin: Callable[[Client], None]) -> Drain:
    """Restarts the broker, so that all comes from the store, and takes `numbers` in their order."""
    peers.restart(peer)
    cpu = machine.cpu_seconds(peer.processes())
    started, taken = 0.0, 0
    with socket.create_server(("127.0.0.1", urlsplit(address).port or 0)) as listener:
        with contextlib.closing(Client(peer.ports[0])) as client:
            begin(client)
        listener.settimeout(90)
        while taken < len(numbers):
            connection, _ = listener.accept()
            connection.settimeout(90)
            with connection, connection.makefile("rb") as requests:
                while taken < len(numbers) and requests.readline():
                    started = started or time.monotonic()
                    body = requests.read(int(http.client.parse_headers(requests)["Content-Length"]))
                    connection.sendall(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
                    got = list(map(int, re.findall(rb"<id>(\d+)", body)))
                    if got != list(numbers[taken : taken + len(got)]):
                        raise BenchError(f"got {got[:3]}... where {numbers[taken]} was due")
                    taken += len(got)
    seconds = time.monotonic() - started
    cpu = machine.cpu_seconds(peer.processes()) - cpu
    return Drain(len(numbers) / seconds, cpu / len(numbers), machine.peak_bytes(peer.process))


def _replay(peer: peers.Peer, numbers: range, start: str) -> Drain:
    address = dead_host()
    return drain(peer, address, numbers, lambda client: client.subscribe(address, "Busy", start=start))


def replay(bench: Bench) -> Targets:
    """A replay of 1,000,000 messages, beside a backlog of as many"""
    if "wsnd" not in bench.options.peers:
        return
    numbers = range(bench.count(1_000_000))
    head, tail = numbers[: -len(numbers) // 10], numbers[-len(numbers) // 10 :]
    behind, keeper = bench.start_wsnd(), bench.start_wsnd(more=KEEP_ALL)
    address = dead_host()
    with contextlib.closing(Client(behind.ports[0])) as client:
        client.subscribe(address, "Busy")
    fill(behind, numbers, numbered)
    fill(keeper, head, numbered)
    with contextlib.closing(Client(keeper.ports[0])) as client:
        current = json.loads(client.get("/api/v1/topics/current?topic=b:Busy"))
    fill(keeper, tail, numbered)

    backlog = drain(behind, address, numbers, lambda _: None)
    short, whole = _replay(keeper, tail, current["id"]), _replay(keeper, numbers, "Earliest")
    yield Target(
        f"{whole.rate:,.0f} messages a second", whole.rate / backlog.rate, "× the backlog's", at_least=1
    )
    what = f"CPU, {whole.cpu_each * 1e6:.1f} µs a message"
    yield Target(what, whole.cpu_each / backlog.cpu_each, "× the backlog's", at_most=1)
    what = f"peak memory, {whole.peak_bytes / MB:.0f} MB"
    yield Target(what, whole.peak_bytes / short.peak_bytes, "× that for a tenth", at_most=1.05)

    address = dead_host()
    with contextlib.ExitStack() as stack:
        seen = []

        def begin(client: Client) -> None:
            seen.append(stack.enter_context(observed(keeper)))
            client.subscribe(address, "Busy", start="Earliest")

        drain(keeper, address, numbers, begin)
    what = f"a bystander's longest wait, of {seen[0].messages:,}"
    yield Target(what, seen[0].longest_wait * 1000, "ms", at_most=250)


def _filled(bench: Bench, count: int) -> peers.Peer:
    """The topic Rare has two pages, spread over the whole history."""
    peer = bench.start_wsnd(more=KEEP_ALL)
    every = max(1, count // (2 * PAGE_SIZE))
    fill(peer, range(count), lambda n: ("Rare" if n % every == 0 else f"T{n // NOTIFY_SIZE % 100}", "<b:E/>"))
    await_total(peer, "wsnd_history_messages", count)
    progress(f"  {count:,} messages are kept")
    return peer


def _time_page(client: Client) -> float:
    started = time.monotonic()
    answer = client.get(f"/api/v1/history?topics=b:Rare&since=1d&limit={PAGE_SIZE}")
    seconds = time.monotonic() - started
    if len(json.loads(answer)["messages"]) != PAGE_SIZE:
        raise BenchError(f"the page is not full: {answer[:200]!r}")
    return seconds


def first_page(bench: Bench) -> Targets:
    """The first page of one topic's history, among 50,000 messages and among 5,000,000"""
    if "wsnd" not in bench.options.peers:
        return
    counts = bench.count(50_000), bench.count(5_000_000)
    with contextlib.ExitStack() as stack:
        filled = [_filled(bench, max(count, PAGE_SIZE)) for count in counts]
        clients = [stack.enter_context(contextlib.closing(Client(peer.ports[0]))) for peer in filled]
        rounds = [[_time_page(client) for client in clients] for _ in range(100 * bench.options.rounds)]
    few, many = (statistics.median(times) for times in zip(*rounds, strict=True))
    what = f"median among {counts[1]:,}, {many * 1000:.2f} ms (the first took {rounds[0][1] * 1000:.2f})"
    yield Target(what, many / few, f"× among {counts[0]:,}", at_most=1.25)
