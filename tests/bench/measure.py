"""Puts a peer under load from wsnd-load, and takes samples of it in turn with its rivals."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench import machine, peers

Workload = Mapping[str, int | str]  # options of wsnd-load
JVM_WARM_UP_SLICES = 12


class BenchError(Exception):
    pass


@dataclass
class Options:
    build_folder: Path
    wsnd_program: Path
    baseline_program: Path | None  # another wsnd, to compare with
    wsnd_arguments: list[str]
    peers: list[str]
    rounds: int
    seconds: float
    jvm_warm_up: float
    soak_seconds: float
    shrink: int  # divides the large counts
    subscriptions: int  # in the largest rows
    restarts: int


@dataclass
class Sample:
    seconds: float
    messages: int
    deliveries: int
    duplicates: int
    p50: float
    p99: float
    p999: float
    cpu_seconds: float
    load_cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.deliveries / self.seconds

    @property
    def message_rate(self) -> float:
        return self.messages / self.seconds

    @property
    def cpu_per_delivery(self) -> float:
        return self.cpu_seconds / self.deliveries

    @property
    def load_cpu_per_delivery(self) -> float:
        return self.load_cpu_seconds / self.deliveries


@dataclass
class Result:
    """Of one peer under one workload. Memory is that of its first process."""

    peer: str
    variant: str
    workload: dict[str, int | str]
    idle_bytes: int
    peak_bytes: int = 0
    fixed_rate: float = 0  # messages a second; 0 for as many as it delivers
    warm_up_rates: list[float] = field(default_factory=list)
    still_warming: bool = False
    samples: list[Sample] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.peer}, {self.variant}" if self.variant else self.peer

    def values(self, quantity: str) -> list[float]:
        return [getattr(sample, quantity) for sample in self.samples]

    def median(self, quantity: str) -> float:
        return statistics.median(self.values(quantity))


def progress(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


class Case:
    """A running peer, with the load generator that has subscribed to it."""

    def __init__(self, peer: peers.Peer, load: subprocess.Popen[str], result: Result) -> None:
        self.peer = peer
        self.load = load
        self.result = result
        self.baseline: Case | None = None  # the same workload on the other wsnd

    def command(self, line: str) -> dict[str, Any]:
        assert self.load.stdin and self.load.stdout and self.load.stderr
        with contextlib.suppress(BrokenPipeError):
            self.load.stdin.write(line + "\n")
            self.load.stdin.flush()
        if answer := self.load.stdout.readline():
            return dict(json.loads(answer))
        cause = self.load.stderr.read().strip()
        raise BenchError(f"{self.result.name}: {cause}\nIts log ends:\n{self.peer.servers[0].log_tail()}")

    def run(self, seconds: float, rate: float = 0, settle: bool = True) -> Sample:
        processes = self.peer.processes()
        before, load_before = machine.cpu_seconds(processes), machine.cpu_seconds([self.load.pid])
        counts = self.command(f"run {seconds} {rate}")
        if not counts["deliveries"]:
            raise BenchError(f"{self.result.name}: nothing was delivered")
        load_cpu = machine.cpu_seconds([self.load.pid]) - load_before
        cpu = (cpu_once_quiet(processes) if settle else machine.cpu_seconds(processes)) - before
        self.result.peak_bytes = machine.peak_bytes(self.peer.process)
        return Sample(**counts, cpu_seconds=cpu, load_cpu_seconds=load_cpu)

    def warm_up_jvm(self, longest: float) -> None:
        """Until its rate has stopped rising and its compilers are at rest: a cold JVM would flatter wsnd."""
        rates = self.result.warm_up_rates
        for _ in range(JVM_WARM_UP_SLICES):
            before = machine.compiler_seconds(self.peer.process)
            sample = self.run(longest / JVM_WARM_UP_SLICES, settle=False)
            compiling = machine.compiler_seconds(self.peer.process) - before > 0.1 * sample.seconds
            rates.append(sample.rate)
            rising = len(rates) < 4 or max(rates[-2:]) > 1.05 * max(rates[:-2])
            self.result.still_warming = compiling or rising
            if not self.result.still_warming:
                break
        progress(f"  warmed up: {', '.join(f'{rate:.0f}' for rate in rates)} deliveries a second")
        cpu_once_quiet(self.peer.processes())


def cpu_once_quiet(processes: set[int]) -> float:
    """Work left over from a run is charged to it, and must not slow the next peer's turn."""
    step = 0.05
    latest = machine.cpu_seconds(processes)
    for _ in range(60):
        time.sleep(step)
        earlier, latest = latest, machine.cpu_seconds(processes)
        if latest - earlier < step / 5:
            break
    return latest


class Bench:
    """Starts peers for a row, and stops them when it ends. Only the JVM outlives a row, to stay warm."""

    def __init__(self, options: Options, folder: Path, hardware: machine.Machine) -> None:
        self.options = options
        self.folder = folder
        self.hardware = hardware
        self.cases: list[Case] = []
        self._row = contextlib.ExitStack()
        self._jvm = contextlib.ExitStack()
        self._cxf: peers.Peer | None = None

    def stop_jvm(self) -> None:
        self._jvm.close()
        self._cxf = None

    @contextlib.contextmanager
    def row(self) -> Iterator[None]:
        self.cases = []
        with self._row:
            try:
                yield
                for case in self.cases:
                    if case.peer is self._cxf:
                        case.command("unsubscribe")
            except BaseException:
                self.stop_jvm()
                raise

    def count(self, full: int) -> int:
        return max(1, full // self.options.shrink)

    def _new_folder(self, stack: contextlib.ExitStack) -> Path:
        return Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.folder)))

    def start_wsnd(
        self, postgres_nodes: int = 0, more: Sequence[str] = (), program: Path | None = None
    ) -> peers.Peer:
        program, arguments = program or self.options.wsnd_program, [*self.options.wsnd_arguments, *more]
        return self._row.enter_context(
            peers.wsnd(program, self._new_folder(self._row), arguments, postgres_nodes)
        )

    def _start(self, name: str, postgres_nodes: int, flags: Sequence[str]) -> tuple[peers.Peer, float]:
        """Returns the peer, and its longest warm-up in seconds."""
        short = min(2, self.options.seconds)
        if name == "wsnd":
            return self.start_wsnd(postgres_nodes, flags), short
        if name == "baseline":
            return self.start_wsnd(postgres_nodes, flags, self.options.baseline_program), short
        if name in peers.OTHER_PROTOCOLS:
            return self._row.enter_context(peers.OTHER_PROTOCOLS[name](self._new_folder(self._row))), short
        if name == "nginx":
            return self._row.enter_context(peers.nginx(self._new_folder(self._row))), short / 2
        if self._cxf:
            machine.reset_peak(self._cxf.process)
            return self._cxf, self.options.jvm_warm_up / 5
        self._cxf = self._jvm.enter_context(peers.cxf(self._new_folder(self._jvm)))
        return self._cxf, self.options.jvm_warm_up

    def case(
        self,
        name: str,
        workload: Workload,
        variant: str = "",
        postgres_nodes: int = 0,
        flags: Sequence[str] = (),
        with_baseline: bool = True,
    ) -> Case | None:
        """Starts the peer, subscribes and warms it up. None if that peer was not chosen."""
        if name not in self.options.peers:
            return None
        case = self._prepare(name, workload, variant, postgres_nodes, flags)
        self.cases.append(case)
        if name == "wsnd" and with_baseline and self.options.baseline_program:
            case.baseline = self._prepare("baseline", workload, variant, postgres_nodes, flags)
        return case

    def cases_and_baselines(self) -> list[Case]:
        return [each for case in self.cases for each in (case, case.baseline) if each]

    def _prepare(
        self, name: str, workload: Workload, variant: str, postgres_nodes: int, flags: Sequence[str]
    ) -> Case:
        peer, warm_up = self._start(name, postgres_nodes, flags)
        result = Result(name, variant, dict(workload), machine.resident_bytes(peer.process))
        arguments = [f"port={port}" for port in peer.ports] + [
            f"{key}={value}" for key, value in workload.items()
        ]
        pipe = subprocess.PIPE
        command = [
            str(self.options.build_folder / peer.generator),
            *arguments,
            f"no_broker={int(not peer.delivers)}",
        ]
        load = self._row.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        )
        self._row.callback(load.kill)
        case = Case(peer, load, result)
        start = time.monotonic()
        if peer.delivers:
            case.command("subscribe")
        progress(f"  {result.name}: subscribed in {time.monotonic() - start:.1f} s")
        if peer is self._cxf:
            case.warm_up_jvm(warm_up)
        else:
            case.run(warm_up)
        return case

    def alternate(self, rate: float = 0) -> None:
        """Samples the row's cases in turn, so that a change in the machine's speed touches them alike."""
        for _ in range(self.options.rounds):
            for case in self.cases_and_baselines():
                case.result.fixed_rate = rate
                case.result.samples.append(case.run(self.options.seconds, rate))
