"""What a row of the benchmark gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bench.measure import Result

MB = 1_000_000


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
