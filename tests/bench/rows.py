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
    comparison_rows,
    corba_rows,
    handler_rows,
    history_rows,
    isolation_rows,
    jms_rows,
    machine,
    mqtt_rows,
    peers,
    signature_rows,
    subscription_rows,
)
from bench.laggard import Laggard
from bench.measure import Bench, BenchError, Case
from bench.targets import MB, Target, Targets, ratio

KIB = 1024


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
            ratio("message_rate", hanging, healthy),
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
        measured = ratio("cpu_per_delivery", larger, smaller) * sizes[small] / sizes[large]
        yield Target(f"CPU per byte at {large}", measured, f"× {small}", at_most=1)


def _publish(case: Case, count: int, seconds: float) -> int:
    published = 0
    while published < count:
        published += case.run(seconds, settle=False).messages
    return published


def backlog(bench: Bench) -> Targets:
    """A backlog of 1,000,000 messages for a consumer that is down"""
    none, behind = (bench.case("wsnd", {}, name, with_baseline=False) for name in ("no backlog", "backlog"))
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
        ratio("rate", behind, none),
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
    one, two, three = (
        bench.case("wsnd", workload, f"PostgreSQL × {nodes}", nodes, with_baseline=nodes == 1)
        for nodes in (1, 2, 3)
    )
    if not (sqlite and one and two and three):
        return
    starts = {cluster: _await_balance(cluster) for cluster in (two, three)}
    bench.alternate()
    yield Target("1 node: deliveries a second", ratio("rate", one, sqlite), "× SQLite", at_least=0.7)
    for cluster, since in starts.items():
        even = 100 / len(since)
        for node, share in enumerate(_shares(cluster, since), 1):
            yield Target(f"share of node {node} of {len(since)}", share * 100, "%", even * 0.75, even * 1.25)


def soak(bench: Bench) -> Targets:
    """Soak: 2,000 messages, 200 Subscribes and 200 Unsubscribes a second"""
    case = bench.case(
        "wsnd", {"route": "mixed", "groups": 1000, "hosts": 16, "churn": 200}, with_baseline=False
    )
    if not case:
        return
    memory = []
    case.result.fixed_rate = 2000
    for _ in range(20):
        case.result.samples.append(case.run(bench.options.soak_seconds / 20, case.result.fixed_rate))
        memory.append(machine.resident_bytes(case.peer.process))
    early, late = statistics.median(memory[5:10]), statistics.median(memory[15:])
    what = f"memory in the last quarter of {bench.options.soak_seconds:g} s ({late / MB:.1f} MB)"
    yield Target(what, late / early, "× the second quarter", at_most=1.05)


ROWS: dict[str, Callable[[Bench], Targets]] = {
    "single": comparison_rows.single,
    "latency": comparison_rows.latency,
    "low-rate": comparison_rows.low_rate,
    "fanout": comparison_rows.fanout,
    "xpath": comparison_rows.xpath,
    "selectors": subscription_rows.selectors,
    "subscriptions": subscription_rows.subscriptions,
    "topics": subscription_rows.topics,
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
