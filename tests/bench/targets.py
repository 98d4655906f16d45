"""What a row of the benchmark gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bench.measure import Case, Result

MB = 1_000_000
NOISE = 0.08  # between two medians of the same program


@dataclass
class Target:
    what: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    met: bool = field(init=False)

    def __post_init__(self) -> None:
        too_low = self.at_least is not None and self.value < self.at_least
        too_high = self.at_most is not None and self.value > self.at_most
        self.met = not too_low and not too_high


@dataclass
class Row:
    name: str
    title: str
    results: list[Result] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    error: str = ""


Targets = Iterator[Target]


def ratio(quantity: str, above: Case, below: Case) -> float:
    return above.result.median(quantity) / below.result.median(quantity)


def against_baseline(case: Case) -> Targets:
    if not case.baseline:
        return
    name, unit = case.result.name, "× the baseline"
    if case.result.fixed_rate:
        yield Target(f"{name}: median latency", ratio("p50", case, case.baseline), unit, at_most=1 + NOISE)
    else:
        rate, cpu = (ratio(quantity, case, case.baseline) for quantity in ("rate", "cpu_per_delivery"))
        yield Target(f"{name}: deliveries a second", rate, unit, at_least=1 - NOISE)
        yield Target(f"{name}: CPU per delivery", cpu, unit, at_most=1 + NOISE)
