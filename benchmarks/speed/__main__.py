"""Measure lineage_dagster and its peers against one loopback server.

Tables go to standard output and progress to standard error. The exit status is 1 if a contender
crashed or its output was wrong; a missed target, or a peer that does not survive a kill, is
reported and is no error.
"""

import argparse
import json
import os
import platform
import shutil
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.speed import report
from benchmarks.speed.bench import Bench
from benchmarks.speed.cases import CASES
from benchmarks.speed.chart import chart
from benchmarks.speed.endpoint import Endpoint
from benchmarks.speed.environments import BENCH_HOME, OURS, environment
from benchmarks.speed.results import Finding
from benchmarks.speed.sizes import FULL, QUICK


def main() -> int:
    options = _options()
    sizes = replace(QUICK if options.quick else FULL, limit_seconds=options.limit)
    names = [name for name in CASES if name in options.only]
    BENCH_HOME.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="work-", dir=BENCH_HOME))
    raw = BENCH_HOME / time.strftime("results-%Y%m%d-%H%M%S.json")
    machine = f"Python {platform.python_version()} on {platform.system()}, {os.cpu_count()} cores"
    if options.quick:
        print("Tiny sizes: these figures show that the harness works, and nothing about the targets.\n")

    findings: list[Finding] = []
    with Endpoint() as endpoint:
        bench = Bench(sizes, options.repeats, endpoint, scratch)
        prepared, record = _prepare(bench, names), {"machine": machine, "sizes": asdict(sizes), "cases": {}}
        for name in names:
            print(name, file=sys.stderr)
            earlier = len(bench.runs)
            found = CASES[name].measure(bench, *([prepared[name]] if name in prepared else []))
            findings += found
            print(*map(report.finding_text, found), sep="\n", flush=True)
            record["cases"][name] = {"findings": found, "every_run": bench.runs[earlier:]}
            raw.write_text(json.dumps(record | {"versions": bench.versions}, indent=1, default=asdict))

    print(report.targets_text(findings), report.versions_text(machine, bench.versions), sep="\n")
    if options.chart:
        options.chart.parent.mkdir(parents=True, exist_ok=True)
        options.chart.write_text(chart([finding for finding in findings if finding.is_charted]))
    print(f"Raw results: {raw}", file=sys.stderr)
    if any(run.status == "failed" for run in bench.runs):
        print(f"A contender failed. The logs are kept in {scratch}", file=sys.stderr)
        return 1
    shutil.rmtree(scratch)
    return 0


def _prepare(bench: Bench, names: list[str]) -> dict[str, object]:
    environment(OURS)
    with ThreadPoolExecutor(len(names)) as pool:
        started = {name: pool.submit(CASES[name].prepare, bench) for name in names if CASES[name].prepare}
        if started:
            print("Filling stores", file=sys.stderr)
        try:
            return {name: future.result() for name, future in started.items()}
        except BaseException:
            bench.is_abandoned = True
            raise


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE", help=", ".join(CASES))
    add("--quick", action="store_true", help="tiny sizes, to show that the harness works")
    add("--repeats", type=int, default=1, metavar="N", help="report the median of N runs (short cases: 5+)")
    add("--limit", type=float, default=FULL.limit_seconds, metavar="SECONDS", help="the most for one run")
    add("--chart", type=Path, metavar="FILE", help="write an SVG chart of new-rows and stored-rows")
    options = parser.parse_args()
    if options.repeats < 1 or options.limit <= 0:
        parser.error("--repeats and --limit must be above 0")
    if options.chart and not {"new-rows", "stored-rows"} & set(options.only):
        parser.error("--chart needs the case new-rows or stored-rows")
    return options


if __name__ == "__main__":
    # Unwind as on Ctrl-C, so that no contender outlives the harness.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
