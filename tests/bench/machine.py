"""What the machine is, and what processes cost on it. Linux only."""

import contextlib
import os
import platform
import re
import statistics
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Machine:
    processor: str
    cores: int
    memory_bytes: int
    kernel: str
    file_system: str
    fsync_seconds: float
    load_average: float


def _field(file: str, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.*?)( kB)?$", Path(file).read_text(), re.MULTILINE)
    return found[1] if found else ""


def _fsync_seconds(folder: Path) -> float:
    """The median for a page appended to a file, which is what a commit does."""
    path = folder / "fsync-probe"
    times = []
    with path.open("wb", buffering=0) as file:
        for _ in range(100):
            file.write(os.urandom(4096))
            start = time.perf_counter()
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - start)
    path.unlink()
    return statistics.median(times)


def describe(folder: Path) -> Machine:
    return Machine(
        processor=_field("/proc/cpuinfo", "model name") or platform.machine(),
        cores=len(os.sched_getaffinity(0)),
        memory_bytes=int(_field("/proc/meminfo", "MemTotal")) * 1024,
        kernel=f"{platform.system()} {platform.release()}",
        file_system=subprocess.check_output(["df", "--output=fstype", folder], text=True).split()[-1],
        fsync_seconds=_fsync_seconds(folder),
        load_average=os.getloadavg()[0],
    )


def with_children(parent: int) -> list[int]:
    family = [parent]
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # the process has ended
            if _field(str(status), "PPid") == str(parent):
                family.append(int(status.parent.name))
    return family


def cpu_seconds(processes: Iterable[int]) -> float:
    """User and system time of all threads, from the clock that clock_getcpuclockid(3) names."""
    total = 0.0
    for process in processes:
        with contextlib.suppress(OSError):
            total += time.clock_gettime(~process << 3 | 2)
    return total


def compiler_seconds(jvm: int) -> float:
    """CPU time of a JVM's just-in-time compilers."""
    ticks = 0
    for thread in Path(f"/proc/{jvm}/task").iterdir():
        with contextlib.suppress(OSError):
            name, _, fields = (thread / "stat").read_text().rpartition(")")
            if "CompilerThre" in name:
                ticks += sum(map(int, fields.split()[11:13]))  # user and system time
    return ticks / os.sysconf("SC_CLK_TCK")


def resident_bytes(process: int) -> int:
    return int(_field(f"/proc/{process}/status", "VmRSS")) * 1024


def peak_bytes(process: int) -> int:
    return int(_field(f"/proc/{process}/status", "VmHWM")) * 1024


def reset_peak(process: int) -> None:
    Path(f"/proc/{process}/clear_refs").write_text("5")


def threads(process: int) -> int:
    return int(_field(f"/proc/{process}/status", "Threads"))
