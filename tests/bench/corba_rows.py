"""The Notification Service under omniORB's load: wsnd, persistent, beside JacORB's service in memory."""

import contextlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench import machine
from bench.measure import Bench, BenchError, progress
from bench.targets import Target, Targets
from harness import orbs
from harness.server import find_program, free_port

WORKLOADS = {  # events in a supplier's call, and in a call to the consumer
    "single events in and out": (1, 1),
    "single events in, sequences of 100 out": (1, 100),
    "sequences of 100 in and out": (100, 100),
}
JACORB_OPTIONS = [
    "-Djacorb.notification.max_events_per_consumer=100000",  # by default it discards beyond 100
    "-Djacorb.poa.thread_pool_min=32",  # a thread for each supplier, which is kept between calls
    "-Djacorb.poa.thread_pool_max=32",
]


@dataclass
class Load:
    """The `load` command of the tests' omniORB program, on a channel of its own."""

    program: subprocess.Popen[str]
    service: int  # its process
    rates: list[float] = field(default_factory=list)
    cpu_each: list[float] = field(default_factory=list)
    clients_cpu_each: list[float] = field(default_factory=list)
    still_warming: bool = False

    def run(self) -> None:
        assert self.program.stdin and self.program.stdout
        cpu, clients_cpu = machine.cpu_seconds([self.service]), machine.cpu_seconds([self.program.pid])
        print(file=self.program.stdin, flush=True)
        answer = self.program.stdout.readline().split()
        if not answer or answer[0] != answer[1]:
            raise BenchError(
                f"events sent, events that arrived, and seconds: {answer or 'the load has ended'}"
            )
        self.rates.append(int(answer[1]) / float(answer[2]))
        self.cpu_each.append((machine.cpu_seconds([self.service]) - cpu) / int(answer[1]))
        self.clients_cpu_each.append((machine.cpu_seconds([self.program.pid]) - clients_cpu) / int(answer[1]))

    def warm_up(self, longest: float) -> None:
        """Until its rate has stopped rising and its compilers are at rest: a cold JVM would flatter wsnd."""
        started = time.monotonic()
        while True:
            before, compiled = time.monotonic(), machine.compiler_seconds(self.service)
            self.run()
            compiling = machine.compiler_seconds(self.service) - compiled > 0.1 * (time.monotonic() - before)
            rising = len(self.rates) < 3 or self.rates[-1] > 1.05 * max(self.rates[:-1])
            self.still_warming = compiling or rising
            if not self.still_warming or time.monotonic() - started > longest:
                break
        progress(f"  warmed up: {', '.join(f'{rate:.0f}' for rate in self.rates)} events a second")
        self.rates, self.cpu_each, self.clients_cpu_each = [], [], []

    def __str__(self) -> str:
        rate, cpu, clients = map(statistics.median, (self.rates, self.cpu_each, self.clients_cpu_each))
        return f"{rate:,.0f} a second at {cpu * 1e6:.0f} µs of CPU, and {clients * 1e6:.0f} in the clients"


@contextlib.contextmanager
def _load(service: int, *arguments: object) -> Iterator[Load]:
    command = [str(word) for word in (orbs.omniorb(), "load", *arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        try:
            yield Load(program, service)
        finally:
            program.kill()


def notification_service(bench: Bench) -> Targets:
    """CORBA: 32 suppliers and 1 consumer, of structured events and of sequences"""
    if "wsnd" not in bench.options.peers:
        return
    find_program("omniidl")
    address, seconds = f"127.0.0.1:{free_port()}", bench.options.seconds
    wsnd = bench.start_wsnd(more=["--set", f"corba.listen={address}"])
    services = [(wsnd.process, f"corbaloc::{address}/NotificationService", "persistent")]
    with contextlib.ExitStack() as stack:
        if "jacorb" in bench.options.peers:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=bench.folder)))
            jacorb = orbs.JacorbService(folder, JACORB_OPTIONS)
            stack.callback(jacorb.stop)
            services.append((jacorb.process.pid, jacorb.factory, "memory"))
        for name, batches in WORKLOADS.items():
            loads = [stack.enter_context(_load(*service, *batches, seconds)) for service in services]
            for load, longest in zip(loads, (0, bench.options.jvm_warm_up / 6), strict=False):
                load.warm_up(longest)
            for load in loads * bench.options.rounds:
                load.run()
            ours, *theirs = (statistics.median(load.rates) for load in loads)
            if theirs:
                what = f"{name}: {loads[0]}; JacORB {loads[1]}{', still warming up' * loads[1].still_warming}"
                yield Target(what, ours / theirs[0], "× JacORB", at_least=5)
            else:
                yield Target(f"{name}: {loads[0]}", ours, "a second", at_least=0)
