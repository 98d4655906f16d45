"""Measures wsnd beside its peers. Fails if a row cannot be measured, not for a missed target."""

import argparse
import dataclasses
import http.client
import json
import os
import resource
import signal
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from bench import chart, machine, peers, report
from bench.measure import Bench, BenchError, Options, progress
from bench.rows import ROWS
from bench.targets import Row, against_baseline
from harness.server import ServerError

PEERS = ["wsnd", "cxf", "nginx", *peers.OTHER_PROTOCOLS, "jacorb"]
DEFAULT_ROWS = [name for name in ROWS if name != "soak"]
SMOKE = {
    "rows": [
        name
        for name in ROWS
        if name not in ("latency", "postgres", "dead-cluster", "corba") and "jms" not in name
    ],
    "peers": ["wsnd", "nginx", *peers.OTHER_PROTOCOLS],
    "rounds": 1,
    "seconds": 0.1,
    "soak_seconds": 0.4,
    "shrink": 100,
    "subscriptions": 100_000,
}


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [name.strip() for name in text.split(",")]
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f'"{name}" is not one of {", ".join(known)}')
        return names

    return parse


def _positive(kind: type[int] | type[float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not kind(text) > 0:
            raise argparse.ArgumentTypeError("must be more than 0")
        return kind(text)

    return number


def _parse_arguments(build: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    add = parser.add_argument
    add("--rows", type=_some_of(ROWS), default=DEFAULT_ROWS, help=f"of {', '.join(ROWS)} (all but soak)")
    add("--peers", type=_some_of(PEERS), default=PEERS, help=f"of {', '.join(PEERS)} (all)")
    add("--rounds", type=_positive(int), default=3, help="samples of each peer (3)")
    add("--seconds", type=_positive(float), default=3, help="length of a sample (3)")
    add(
        "--jvm-warm-up", type=_positive(float), default=120, help="most seconds; a fifth for later rows (120)"
    )
    add("--soak-seconds", type=_positive(float), default=600, help="length of the soak (600)")
    add("--shrink", type=_positive(int), default=1, help="divides the large counts, for a quick trial (1)")
    add(
        "--subscriptions",
        type=_positive(int),
        default=1_000_000,
        help="in selectors and subscriptions (1000000)",
    )
    add("--restarts", type=_positive(int), help="in those two rows (as many as rounds)")
    add("--smoke", action="store_true", help="a few seconds without Java or PostgreSQL, to see that it works")
    add("--wsnd", type=Path, default=build / "wsnd", help="the program to measure")
    add("--baseline", type=Path, help="another wsnd, which takes turns with it and is compared")
    add("--set", action="append", default=[], metavar="SECTION.KEY=VALUE", help="a setting for wsnd")
    add("--output", type=Path, default=build / "bench", help="folder for the results, and for wsnd's data")
    if parser.parse_args().smoke:
        parser.set_defaults(**SMOKE)
    return parser.parse_args()


def _measure(bench: Bench, name: str) -> Row:
    row = Row(name, ROWS[name].__doc__ or name)
    progress(f"{name}: {row.title}")
    try:
        with bench.row():
            row.targets = list(ROWS[name](bench))
        row.targets += [target for case in bench.cases for target in against_baseline(case)]
        row.results = [case.result for case in bench.cases_and_baselines()]
    except (BenchError, ServerError, OSError, http.client.HTTPException) as error:
        row.error = str(error) or repr(error)
        progress(f"  FAILED: {row.error}")
    return row


def _save(folder: Path, rows: list[Row], hardware: machine.Machine, options: Options) -> None:
    everything = {"machine": hardware, "options": options, "rows": rows}
    encoded = json.dumps(
        everything,
        indent=1,
        default=lambda value: str(value) if isinstance(value, Path) else dataclasses.asdict(value),
    )
    (folder / "results.json").write_text(encoded + "\n")
    (folder / "results.md").write_text(report.markdown(rows, hardware, options), encoding="utf-8")
    if picture := chart.svg(rows, report.describe(hardware)):
        (folder / "chart.svg").write_text(picture, encoding="utf-8")


def main() -> int:
    build = Path(os.environ.get("WSND_BUILD", "build")).resolve()
    arguments = _parse_arguments(build)
    options = Options(
        build_folder=build,
        wsnd_program=arguments.wsnd.resolve(),
        baseline_program=arguments.baseline and arguments.baseline.resolve(),
        wsnd_arguments=[word for setting in arguments.set for word in ("--set", setting)],
        peers=arguments.peers,
        rounds=arguments.rounds,
        seconds=arguments.seconds,
        jvm_warm_up=arguments.jvm_warm_up,
        soak_seconds=arguments.soak_seconds,
        shrink=arguments.shrink,
        subscriptions=arguments.subscriptions,
        restarts=arguments.restarts or arguments.rounds,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the peers are stopped too
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    output = arguments.output.resolve()
    output.mkdir(parents=True, exist_ok=True)

    hardware = machine.describe(output)
    bench = Bench(options, output, hardware)
    rows: list[Row] = []
    try:
        for name in arguments.rows:
            rows.append(_measure(bench, name))
            _save(output, rows, hardware, options)
    except KeyboardInterrupt:
        progress("interrupted")
    finally:
        bench.stop_jvm()
    print(report.markdown(rows, hardware, options))
    progress(f"the results are in {output}")
    return int(len(rows) < len(arguments.rows) or any(row.error for row in rows))


if __name__ == "__main__":
    sys.exit(main())
