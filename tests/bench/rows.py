"""The workloads, and the targets that each is held to. A target whose peer did not run is left out."""

import contextlib
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import (
    bayeux,
    cameras,
    corba_rows,
    handler_rows,
    history_rows,
    isolation_rows,
    jms_rows,
    machine,
    mqtt_rows,
    peers,
    signature_rows,
)
from bench.laggard import Laggard
from bench.measure import Bench, BenchError, Case, Workload
from bench.targets import MB, Target, Targets

KIB = 1024


def _ratio(quantity: str, above: Case, below: Case) -> float:
    return above.result.median(quantity) / below.result.median(quantity)


def _against_cxf(wsnd: Case | None, cxf: Case | None, times: float) -> Targets:
    if wsnd and cxf:
        yield Target(
            f"{wsnd.result.name}: deliveries a second", _ratio("rate", wsnd, cxf), "× CXF", at_least=times
        )


def _against_nginx(wsnd: Case | None, nginx: Case | None, times: float) -> Targets:
    if wsnd and nginx:
        ratio = _ratio("cpu_per_delivery", nginx, wsnd)
        yield Target(
            f"{wsnd.result.name}: deliveries per CPU-second", ratio, "× nginx's requests", at_least=times
        )


def _memory_against_cxf(wsnd: Case | None, cxf: Case | None) -> Targets:
    if wsnd and cxf:
        yield Target("peak memory", wsnd.result.peak_bytes / cxf.result.peak_bytes, "× CXF", at_most=0.1)


def _scaling(few: Case | None, many: Case | None, times: float) -> Targets:
    if few and many:
        yield Target(
            "CPU per message", _ratio("cpu_per_delivery", many, few), f"× {few.result.variant}", at_most=times
        )
        yield Target("peak memory", many.result.peak_bytes / MB, "MB", at_most=250)


def single(bench: Bench) -> Targets:
    """1 subscriber"""
    wsnd, cxf, nginx = (bench.case(peer, {}) for peer in ("wsnd", "cxf", "nginx"))
    bench.alternate()
    yield from _against_cxf(wsnd, cxf, 10)
    yield from _against_nginx(wsnd, nginx, 0.15)
    yield from _memory_against_cxf(wsnd, cxf)
    if wsnd:
        yield Target("memory when idle", wsnd.result.idle_bytes / MB, "MB", at_most=20)


def latency(bench: Bench) -> Targets:
    """Latency at half of CXF's top rate"""
    cxf = bench.case("cxf", {})
    if not cxf:
        return
    rate = cxf.run(bench.options.seconds).message_rate / 2
    wsnd = bench.case("wsnd", {})
    bench.alternate(rate)
    if wsnd:
        limit = cxf.result.median("p99") + 2 * bench.hardware.fsync_seconds
        what = f"p99 at {rate:,.0f} a second, against CXF's plus two fsyncs"
        yield Target(what, wsnd.result.median("p99") * 1000, "ms", at_most=limit * 1000)


def fanout(bench: Bench) -> Targets:
    """100 subscribers, each its own endpoint"""
    workload = {"fanout": 100, "hosts": 100}
    wsnd = bench.case("wsnd", workload)
    unbatched = bench.case("wsnd", {**workload, "batch_size": 1}, "MaximumBatchSize 1")
    cxf, nginx = bench.case("cxf", workload), bench.case("nginx", {})
    bench.alternate()
    yield from _against_cxf(wsnd, cxf, 10)
    yield from _against_cxf(unbatched, cxf, 5)
    yield from _against_nginx(unbatched, nginx, 0.3)
    yield from _memory_against_cxf(wsnd, cxf)


def xpath(bench: Bench) -> Targets:
    """1,000 XPath selectors on one topic, 1 matches"""
    workload: Workload = {"route": "xpath", "groups": bench.count(1000), "hosts": 16}
    wsnd, cxf = bench.case("wsnd", workload), bench.case("cxf", workload)
    bench.alternate()
    yield from _against_cxf(wsnd, cxf, 50)


def selectors(bench: Bench) -> Targets:
    """100,000 selectors (equality and ranges, XPath and constraints), 1 matches"""
    # Without batches, which only the smaller set could fill, the two differ in their selectors alone.
    workload: Workload = {"route": "mixed", "hosts": 16, "batch_size": 1}
    few, many = (
        bench.case("wsnd", {**workload, "groups": count}, f"{count:,} selectors")
        for count in (100, bench.count(100_000))
    )
    bench.alternate()
    yield from _scaling(few, many, 2)


def topics(bench: Bench) -> Targets:
    """100,000 subscriptions on other topics, some with wildcards"""
    count = bench.count(100_000)
    none = bench.case("wsnd", {}, "none")
    many = bench.case("wsnd", {"bystanders": count}, f"{count:,} others")
    bench.alternate()
    yield from _scaling(none, many, 1.2)


def hang(bench: Bench) -> Targets:
    """10,000 consumers, of which 1,000 hang"""
    # A prime number of hosts puts consumers that hang on the same hosts as healthy ones.
    workload = {"groups": bench.count(100), "fanout": 100, "hosts": bench.count(1999)}
    healthy = bench.case("wsnd", workload, "none hang")
    hanging = bench.case("wsnd", {**workload, "hang_every": 10}, "a tenth hang")
    bench.alternate()
    if healthy and hanging:
        yield Target(
            "rate of each healthy consumer",
            _ratio("message_rate", hanging, healthy),
            "× none hang",
            at_least=0.8,
        )


def payloads(bench: Bench) -> Targets:
    """Payloads of 10 KiB, 100 KiB and 1 MiB"""
    sizes = {"1 KiB": KIB, "10 KiB": 10 * KIB, "100 KiB": 100 * KIB, "1 MiB": KIB * KIB}
    for name, size in sizes.items():
        bench.case("wsnd", {"payload_size": size}, name)
    bench.alternate()
    for smaller, larger in itertools.pairwise(bench.cases):
        small, large = smaller.result.variant, larger.result.variant
        ratio = _ratio("cpu_per_delivery", larger, smaller) * sizes[small] / sizes[large]
        yield Target(f"CPU per byte at {large}", ratio, f"× {small}", at_most=1)


def _publish(case: Case, count: int, seconds: float) -> int:
    published = 0
    while published < count:
        published += case.run(seconds, settle=False).messages
    return published


def backlog(bench: Bench) -> Targets:
    """A backlog of 1,000,000 messages for a consumer that is down"""
    none, behind = bench.case("wsnd", {}, "no backlog"), bench.case("wsnd", {}, "backlog")
    if not (none and behind):
        return
    laggard = Laggard(behind.peer.ports[0])
    count = _publish(behind, bench.count(1_000_000), bench.options.seconds)
    bench.alternate()
    count += sum(sample.messages for sample in behind.result.samples)
    added = behind.result.peak_bytes - none.result.peak_bytes
    yield Target(f"memory added by {count:,} messages", added / MB, "MB", at_most=100)
    yield Target(
        "a healthy consumer's rate, while it grows",
        _ratio("rate", behind, none),
        "× no backlog",
        at_least=0.8,
    )
    delay = peers.restart(behind.peer) - peers.restart(none.peer)
    yield Target("time added to a start", delay, "s", at_most=1)
    stored = peers.stored_bytes(behind.peer)
    laggard.drain(count)
    again = _publish(behind, count, bench.options.seconds)
    yield Target(
        f"disk per message, for {again:,} more once drained",
        peers.stored_bytes(behind.peer) / again / (stored / count),
        f"× the first {stored / count:,.0f} bytes",
        at_most=1.1,
    )


def idle_clients(bench: Bench) -> Targets:
    """10,000 idle Bayeux clients"""
    if "wsnd" not in bench.options.peers:
        return
    peer = bench.start_wsnd()
    threads = machine.threads(peer.process)
    with contextlib.ExitStack() as stack:
        publisher, *clients = (
            stack.enter_context(contextlib.closing(bayeux.Client(peer.ports[0])))
            for _ in range(bench.count(10_000) + 1)
        )
        for client in clients:
            client.start_waiting()
        for client in clients:
            client.keep_waiting()
        publisher.handshake()
        memory, added = machine.resident_bytes(peer.process), machine.threads(peer.process) - threads
        # They count only if they really were waiting.
        publisher.call(bayeux.CHANNEL, data={"awake": True})
        for client in clients:
            client.expect({"awake": True})
    yield Target("memory", memory / MB, "MB", at_most=200)
    yield Target("threads added", added, "threads", at_most=0)


def many_cameras(bench: Bench) -> Targets:
    """1,000 simulated cameras, each with a port of its own, 20 topics and 8 properties; no clients"""
    if "wsnd" not in bench.options.peers:
        return
    with cameras.running(bench.count(1000)) as urls, tempfile.TemporaryDirectory(dir=bench.folder) as name:
        folder = Path(name)
        (folder / "secret").write_text("sesame")
        keys = "user = viewer\npassword_file = secret\nlisten = 127.0.0.1:0"
        sections = (f"[camera c{number}]\nurl = {url}\n{keys}\n" for number, url in enumerate(urls))
        (folder / "wsnd.ini").write_text("".join(sections))
        arguments = ["--config", str(folder / "wsnd.ini"), *bench.options.wsnd_arguments]
        with peers.wsnd(bench.options.wsnd_program, folder, arguments) as peer:
            expected, deadline = len(urls) * cameras.EVENTS, time.monotonic() + 300
            while (count := peers.metric(peer.ports[0], "wsnd_camera_events_total")) < expected:
                if time.monotonic() > deadline:
                    raise BenchError(f"only {count:,} of {expected:,} events arrived")
                time.sleep(0.1)
            memory = machine.peak_bytes(peer.process)
    yield Target(
        f"peak memory, from the start until {expected:,} events are in", memory / MB, "MB", at_most=100
    )


def stored_sessions(bench: Bench) -> Targets:
    """10,000 stored Bayeux sessions, each with a channel and a held connect"""
    if "wsnd" not in bench.options.peers:
        return
    # The first client must last until the last has been made, however slow the disk is.
    settings = "bayeux.sessions=stored bayeux.hold=5m bayeux.session_timeout=1h limits.idle_timeout=1h"
    peer = bench.start_wsnd(more=[word for setting in settings.split() for word in ("--set", setting)])
    with contextlib.ExitStack() as stack:
        publisher, *clients = (
            stack.enter_context(contextlib.closing(bayeux.Client(peer.ports[0])))
            for _ in range(bench.count(10_000) + 1)
        )
        for client in clients:
            client.start_waiting()
        publisher.handshake()
        before = _wake(publisher, clients, peer, "before")
        peers.restart(peer)
        publisher.close()
        for client in clients:
            client.come_back()
        after = _wake(publisher, clients, peer, "after")
    yield Target("peak memory", before / MB, "MB", at_most=200)
    yield Target("peak memory after a restart, with all of them back", after / MB, "MB", at_most=200)


def _wake(publisher: bayeux.Client, clients: list[bayeux.Client], peer: peers.Peer, data: str) -> int:
    """Returns the peak of memory once every client has got a message."""
    for client in clients:
        client.keep_waiting()
    publisher.call(bayeux.CHANNEL, data=data)
    for client in clients:
        client.expect(data)
    peak = machine.peak_bytes(peer.process)
    for client in clients:
        client.call("/meta/connect", connectionType="long-polling", advice={"timeout": 0})
    return peak


def _shares(case: Case, since: list[int]) -> list[float]:
    counts = [peers.delivered(port) - start for port, start in zip(case.peer.ports, since, strict=True)]
    return [count / max(1, sum(counts)) for count in counts]


def _await_balance(case: Case) -> list[int]:
    """Gives the nodes time to share out their slots, and returns what each has delivered by then."""
    for _ in range(20):
        since = [peers.delivered(port) for port in case.peer.ports]
        case.run(1)
        if min(_shares(case, since)) > 0.7 / len(since):
            break
    return [peers.delivered(port) for port in case.peer.ports]


def postgres(bench: Bench) -> Targets:
    """PostgreSQL with 1, 2 and 3 nodes; 1,000 subscribers, each on its own topic"""
    workload = {"groups": 1000, "hosts": 16}
    sqlite = bench.case("wsnd", workload, "SQLite")
    one, two, three = (bench.case("wsnd", workload, f"PostgreSQL × {nodes}", nodes) for nodes in (1, 2, 3))
    if not (sqlite and one and two and three):
        return
    starts = {cluster: _await_balance(cluster) for cluster in (two, three)}
    bench.alternate()
    yield Target("1 node: deliveries a second", _ratio("rate", one, sqlite), "× SQLite", at_least=0.5)
    for cluster, since in starts.items():
        even = 100 / len(since)
        for node, share in enumerate(_shares(cluster, since), 1):
            yield Target(f"share of node {node} of {len(since)}", share * 100, "%", even * 0.75, even * 1.25)


def soak(bench: Bench) -> Targets:
    """Soak: 2,000 messages, 200 Subscribes and 200 Unsubscribes a second"""
    case = bench.case("wsnd", {"route": "mixed", "groups": 1000, "hosts": 16, "churn": 200})
    if not case:
        return
    memory = []
    for _ in range(20):
        case.result.samples.append(case.run(bench.options.soak_seconds / 20, 2000))
        memory.append(machine.resident_bytes(case.peer.process))
    early, late = statistics.median(memory[5:10]), statistics.median(memory[15:])
    what = f"memory in the last quarter of {bench.options.soak_seconds:g} s ({late / MB:.1f} MB)"
    yield Target(what, late / early, "× the second quarter", at_most=1.05)


ROWS: dict[str, Callable[[Bench], Targets]] = {
    "single": single,
    "latency": latency,
    "fanout": fanout,
    "xpath": xpath,
    "selectors": selectors,
    "topics": topics,
    "hang": hang,
    "payloads": payloads,
    "backlog": backlog,
    "bayeux": idle_clients,
    "cameras": many_cameras,
    "stored-sessions": stored_sessions,
    "postgres": postgres,
    "dead": isolation_rows.dead,
    "dead-cluster": isolation_rows.dead_on_three_nodes,
    "large-selected": isolation_rows.large_payloads,
    "unindexed": isolation_rows.unindexed,
    "large-hanging": isolation_rows.large_for_hanging,
    "stylesheet": handler_rows.stylesheet,
    "history": history_rows.publishing,
    "replay": history_rows.replay,
    "history-page": history_rows.first_page,
    "mqtt-out": mqtt_rows.outward,
    "mqtt-in": mqtt_rows.inward,
    "jms-artemis": jms_rows.artemis,
    "jms-classic": jms_rows.classic,
    "corba": corba_rows.notification_service,
    "signed": signature_rows.signed,
    "soak": soak,
}
