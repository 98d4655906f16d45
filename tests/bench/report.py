"""The results as Markdown tables, which read well in a terminal too."""

from collections.abc import Sequence

from bench.machine import Machine
from bench.measure import Options, Result
from bench.targets import MB, Row, Target


def figure(value: float) -> str:
    """Three significant digits, which is more than a benchmark can promise."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def _table(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    ruled = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in ruled)


def _spread(result: Result, quantity: str, scale: float = 1) -> str:
    values = [value * scale for value in result.values(quantity)]
    return f"{figure(result.median(quantity) * scale)} ({figure(min(values))}–{figure(max(values))})"


def _measurements(rows: Sequence[Row]) -> str:
    lines = [["Row", "Peer", "Deliveries/s", "CPU µs each", "Generator µs", "Peak MB", "Duplicates"]]
    for row in rows:
        for result in row.results:
            lines.append(
                [
                    row.name,
                    result.name,
                    _spread(result, "rate"),
                    _spread(result, "cpu_per_delivery", 1e6),
                    figure(result.median("load_cpu_per_delivery") * 1e6),
                    "" if result.peer == "nginx" else figure(result.peak_bytes / MB),
                    f"{sum(result.values('duplicates')):,}",
                ]
            )
    return _table(lines) if len(lines) > 1 else ""


def _latencies(rows: Sequence[Row]) -> str:
    """Only at a fixed rate: at full load, latency is whatever queue the generator allows."""
    lines = [
        [row.name, result.name, *(_spread(result, part, 1000) for part in ("p50", "p99", "p999"))]
        for row in rows
        for result in row.results
        if result.fixed_rate
    ]
    return _table([["Row", "Peer", "p50 ms", "p99 ms", "p99.9 ms"], *lines]) if lines else ""


def _limits(target: Target) -> str:
    bounds = ("≥", target.at_least), ("≤", target.at_most)
    return ", ".join(f"{sign} {figure(bound)}" for sign, bound in bounds if bound is not None)


def _verdict(target: Target) -> str:
    if not _limits(target):
        return "measured"
    return "met" if target.met else "MISSED"


def _targets(rows: Sequence[Row]) -> str:
    lines = [["Row", "Quantity", "Measured", "Target", "Result"]]
    for row in rows:
        for target in row.targets:
            measured = f"{figure(target.value)} {target.unit}"
            lines.append([row.name, target.what, measured, _limits(target), _verdict(target)])
        if row.error:
            lines.append([row.name, row.error.splitlines()[0][:60], "", "", "FAILED"])
        elif not row.targets:
            lines.append([row.name, "a peer that its targets need was not chosen", "", "", "not judged"])
    return _table(lines)


def describe(hardware: Machine) -> str:
    return (
        f"{hardware.processor}, {hardware.cores} cores, {hardware.memory_bytes / 2**30:.0f} GiB; "
        f"{hardware.file_system}, fsync {figure(hardware.fsync_seconds * 1000)} ms"
    )


def markdown(rows: Sequence[Row], hardware: Machine, options: Options) -> str:
    heading = (
        f"{describe(hardware)}; {hardware.kernel}; load average {hardware.load_average:.1f} at the start.\n"
        f"Median (least–most) of {options.rounds} × {options.seconds:g} s. nginx only answers."
    )
    if options.shrink > 1:
        heading += f"\nThe large counts are divided by {options.shrink}, so the figures mean little."
    if cold := [row.name for row in rows if any(result.still_warming for result in row.results)]:
        heading += f"\nCXF was not fully warm in: {', '.join(cold)}. Raise --jvm-warm-up."
    legend = "\n".join(f"- {row.name}: {row.title}" for row in rows)
    return (
        "\n\n".join(filter(None, [heading, legend, _measurements(rows), _latencies(rows), _targets(rows)]))
        + "\n"
    )
