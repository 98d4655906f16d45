"""The workloads with very many subscriptions, of which a message matches one."""

import statistics

from bench import machine, peers
from bench.measure import Bench, BenchError, Case, Workload, cpu_once_quiet, progress
from bench.targets import MB, Target, Targets, ratio


def _scaling(few: Case, many: Case, times: float) -> Target:
    cpu = ratio("cpu_per_delivery", many, few)
    return Target("CPU per message", cpu, f"× {few.result.variant}", at_most=times)


def _restarts(bench: Bench, case: Case, count: int) -> Targets:
    cpu, memory = [], []
    for _ in range(bench.options.restarts):
        seconds = peers.restart(case.peer)
        cpu.append(cpu_once_quiet(case.peer.processes()))
        memory.append(machine.resident_bytes(case.peer.process))
        progress(f"  restarted in {seconds:.1f} s: {cpu[-1]:.1f} CPU-seconds, {memory[-1] / MB:,.0f} MB")
    if (found := peers.metric(case.peer.ports[0], "wsnd_subscriptions")) != count:
        raise BenchError(f"{found:,} of {count:,} subscriptions came back")
    # They must still deliver. Case.run() would replace the samples' peak of memory.
    case.command(f"run {min(1, bench.options.seconds)} 0")
    yield Target(f"a start with {case.result.variant}", statistics.median(cpu), "CPU-seconds", at_most=12)
    yield Target("memory after that start", statistics.median(memory) / MB, "MB", at_most=1000)


def selectors(bench: Bench) -> Targets:
    """Very many selectors (equality and ranges, XPath and constraints), 1 matches; then restarts"""
    # Without batches, which only the smaller set could fill, the two differ in their selectors alone.
    workload: Workload = {"route": "mixed", "hosts": 16, "batch_size": 1}
    count = bench.count(bench.options.subscriptions)
    few = bench.case("wsnd", {**workload, "groups": 100}, "100 selectors")
    many = bench.case("wsnd", {**workload, "groups": count}, f"{count:,} selectors", with_baseline=False)
    if few and many:
        bench.alternate()
        yield _scaling(few, many, 1.5)
        yield from _restarts(bench, many, count)


def subscriptions(bench: Bench) -> Targets:
    """Very many subscriptions without selectors, all but 1 on other topics; then restarts"""
    count = bench.count(bench.options.subscriptions)
    workload = {"bystanders": count - 1, "hosts": 16}
    case = bench.case("wsnd", workload, f"{count:,} subscriptions", with_baseline=False)
    if case:
        bench.alternate()
        yield from _restarts(bench, case, count)


def topics(bench: Bench) -> Targets:
    """100,000 subscriptions on other topics, some with wildcards"""
    count = bench.count(100_000)
    none = bench.case("wsnd", {}, "none")
    many = bench.case("wsnd", {"bystanders": count}, f"{count:,} others")
    if none and many:
        bench.alternate()
        yield _scaling(none, many, 1.2)
        yield Target("peak memory", many.result.peak_bytes / MB, "MB", at_most=250)
