"""The workloads in which wsnd takes turns with other brokers."""

from bench import peers
from bench.measure import Bench, Case, Workload
from bench.targets import MB, Target, Targets, ratio

LOW_RATE = 225  # messages a second


def _against_cxf(wsnd: Case | None, cxf: Case | None, times: float) -> Targets:
    if wsnd and cxf:
        yield Target(
            f"{wsnd.result.name}: deliveries a second", ratio("rate", wsnd, cxf), "× CXF", at_least=times
        )


def _against_nginx(wsnd: Case | None, nginx: Case | None, times: float) -> Targets:
    if wsnd and nginx:
        measured = ratio("cpu_per_delivery", nginx, wsnd)
        yield Target(
            f"{wsnd.result.name}: deliveries per CPU-second", measured, "× nginx's requests", at_least=times
        )


def _memory_against_cxf(wsnd: Case | None, cxf: Case | None) -> Targets:
    if wsnd and cxf:
        yield Target("peak memory", wsnd.result.peak_bytes / cxf.result.peak_bytes, "× CXF", at_most=0.1)


def single(bench: Bench) -> Targets:
    """1 subscriber"""
    wsnd, cxf, nginx = (bench.case(peer, {}) for peer in ("wsnd", "cxf", "nginx"))
    others = [bench.case(peer, {}) for peer in peers.OTHER_PROTOCOLS]
    others.append(bench.case("nats", {"ack_each": 1}, "each message acknowledged"))
    bench.alternate()
    limits = {"nats": 0.9, "redis": 1.8}
    for other in others:
        if wsnd and other:
            cpu = ratio("cpu_per_delivery", wsnd, other)
            yield Target(
                "CPU per message", cpu, f"× {other.result.name}", at_most=limits.get(other.result.peer)
            )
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


def low_rate(bench: Bench) -> Targets:
    """Latency at 225 messages a second"""
    for peer in "wsnd", "cxf", *peers.OTHER_PROTOCOLS:
        bench.case(peer, {})
    bench.alternate(LOW_RATE)
    for case in bench.cases:
        yield Target(f"{case.result.name}: median latency", case.result.median("p50") * 1000, "ms")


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
