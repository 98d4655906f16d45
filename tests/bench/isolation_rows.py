"""The workloads that show what one party's trouble costs another."""

import contextlib
import time

from bench import machine, peers
from bench.bystander import (
    Client,
    Observation,
    await_total,
    dead_host,
    hanging_at,
    observed,
    repeating,
    subscribe_many,
)
from bench.measure import Bench
from bench.targets import MB, Target, Targets
from harness.server import queued_for

MOST_MEGABYTES = 300


def _judge(seen: Observation, shared: bool = False) -> Targets:
    what = f"a bystander's longest wait, of {seen.messages:,}"
    yield Target(what, seen.longest_wait * 1000, "ms", at_most=250)
    if shared:
        yield Target("leases lost", seen.lost_leases, "leases", at_most=0)
    yield Target("peak memory", seen.peak_bytes / MB, "MB", at_most=MOST_MEGABYTES)


def _dead_subscriptions(bench: Bench, nodes: int) -> Targets:
    if "wsnd" not in bench.options.peers:
        return
    peer = bench.start_wsnd(nodes)
    subscriptions, notifies = bench.count(1000), bench.count(100)
    subscribe_many(peer.ports[0], subscriptions, dead_host())
    with observed(peer) as seen, contextlib.closing(Client(peer.ports[0])) as client:
        for _ in range(notifies):
            client.publish("Busy", "<b:Event/>", 100)
        await_total(peer, "wsnd_backlog_messages", subscriptions * notifies * 100)
        time.sleep(bench.options.seconds)  # the last of them go to the store within two seconds
    yield from _judge(seen, shared=nodes > 0)


def dead(bench: Bench) -> Targets:
    """A bystander, while 1,000 subscriptions to a dead host take 10,000 messages, 100 to a Notify"""
    return _dead_subscriptions(bench, 0)


def dead_on_three_nodes(bench: Bench) -> Targets:
    """A bystander on each of three nodes, while 1,000 subscriptions to a dead host take 10,000 messages"""
    return _dead_subscriptions(bench, 3)


def large_payloads(bench: Bench) -> Targets:
    """A bystander, beside payloads of 4 MB that a selector reads, and 50 Subscribes a second"""
    if "wsnd" not in bench.options.peers:
        return
    peer = bench.start_wsnd()
    port, address = peer.ports[0], dead_host()
    item = "<b:item><b:level>normal</b:level></b:item>"
    payload = f"<b:Event>{item * bench.count(4 * MB // len(item))}</b:Event>"
    subscribe_many(port, 1, address, lambda _: "//b:level = 'alarm'")
    with (
        observed(peer) as seen,
        repeating(port, 0.02, lambda client: client.subscribe(address, "Other")),
        repeating(port, 0, lambda client: client.publish("Busy", payload)),
    ):
        time.sleep(bench.options.seconds * bench.options.rounds)
    yield from _judge(seen)


def unindexed(bench: Bench) -> Targets:
    """A bystander, beside five messages a second for 50,000 selectors that no index helps"""
    if "wsnd" not in bench.options.peers:
        return
    peer = bench.start_wsnd()
    port, count = peer.ports[0], bench.count(50_000)
    subscribe_many(port, count, dead_host(), lambda number: f"contains(b:text, 'word{number};')")
    await_total(peer, "wsnd_selectors_unindexed", count)
    payload = "<b:Event><b:text>a word0; among others</b:text></b:Event>"
    with observed(peer) as seen, repeating(port, 0.2, lambda client: client.publish("Busy", payload)):
        time.sleep(bench.options.seconds * bench.options.rounds)
    yield from _judge(seen)


def large_for_hanging(bench: Bench) -> Targets:
    """One message of 8 MiB for 1,000 consumers whose host is down, and then hangs"""
    if "wsnd" not in bench.options.peers:
        return
    peer = bench.start_wsnd()
    address, count = dead_host(), bench.count(1000)
    subscribe_many(peer.ports[0], count, address)
    with contextlib.closing(Client(peer.ports[0])) as client:
        client.publish("Busy", f"<b:Event>{'x' * bench.count(8 << 20)}</b:Event>")
    time.sleep(bench.options.seconds)  # it leaves memory within two seconds
    for when in ("once all hang", "after a restart, once all hang"):
        failures = peers.metric(peer.ports[0], "wsnd_delivery_failures_total")
        with hanging_at(address) as port:
            if "restart" in when:
                peers.restart(peer)
                failures = 0
            await_total(peer, "wsnd_delivery_requests_total", failures + count)
            time.sleep(bench.options.seconds)
            peak = machine.peak_bytes(peer.process) + queued_for(port)
        yield Target(f"peak memory and send buffers, {when}", peak / MB, "MB", at_most=MOST_MEGABYTES)
