"""Fidelity and time a step of `lineage trace`, beside vcrpy if that is installed.

From the repository's root: python -m benchmarks.trace_replay --repeat 50

Fidelity is the share of replays, with the server stopped, that exit 0 and print exactly what the
recorded run printed. A step is one request as the program itself times it, its client's work included.
"""

import argparse
import importlib.util
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import trustme

from tests.support.tracing import LINEAGE, PROGRAMS, TRUST_VARIABLES, WORKLOADS, isolation_options
from tests.support.web import Web

HERE = Path(__file__).parent
REPEATED = [sys.executable, str(HERE / "trace_repeated.py")]
COLUMNS = ["Workload", "Faithful", "Live", "Recording adds", "Replayed", "Less"]
COLUMNS += ["vcrpy faithful", "vcrpy adds", "vcrpy replayed"]
SERVE_MODEL = """
import sys
from lineage_dagster.providers.local.server import serve
from lineage_dagster.spec.weights import DEFAULT_REPOSITORY, Weights
print(*serve(Weights.parse(DEFAULT_REPOSITORY)), flush=True)
sys.stdin.read()
"""


@dataclass
class Runs:
    outputs: list[str | None] = field(default_factory=list)
    """None for a run that failed."""
    steps: list[float] = field(default_factory=list)
    last_failure: str = ""

    def run(self, *command: str) -> None:
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        self.last_failure = done.stderr[-2000:] if done.returncode else self.last_failure
        self.outputs.append(done.stdout if done.returncode == 0 else None)
        if done.returncode == 0:
            for unit, time in re.findall(r"^(step|seconds) ([\d.]+)$", done.stderr, re.MULTILINE):
                self.steps.append(float(time) * (1000 if unit == "seconds" else 1))

    @property
    def median(self) -> float:
        return statistics.median(self.steps) if self.steps else float("nan")

    def faithful_to(self, recorded: "Runs") -> int:
        return sum(output is not None and output == recorded.outputs[-1] for output in self.outputs)


@contextmanager
def web(authority: trustme.CA | None, latency: float) -> Iterator[str]:
    with Web(authority, latency) as server:
        yield server.url


@contextmanager
def local_model() -> Iterator[str]:
    """In a process of its own, so that it can be stopped."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVE_MODEL], **pipes) as process:
        try:
            url, os.environ["OPENAI_API_KEY"] = process.stdout.readline().split()
            yield url
        finally:
            process.kill()


def measure(title: str, program: list[str], server, options: argparse.Namespace, folder: Path) -> bool:
    """Print one row of the table, and return whether every replay was faithful."""
    print(f"{title}…", file=sys.stderr)
    live, recorded, replayed, vcr_recorded, vcr_replayed = (Runs() for _ in range(5))
    has_vcr = program[0] == sys.executable and importlib.util.find_spec("vcr") is not None
    vcr, cassette = [sys.executable, str(HERE / "trace_with_vcr.py")], folder / "cassette.yaml"
    with server as url:
        for _ in range(options.live):  # in turns, so that drift falls on all alike
            live.run(*program, url)
            recorded.run(*LINEAGE, "trace", "record", "--name", "bench", "--", *program, url)
            if has_vcr:
                cassette.unlink(missing_ok=True)
                vcr_recorded.run(*vcr, "once", str(cassette), *program[1:], url)
    if None in live.outputs + recorded.outputs:
        sys.exit(f"{title} failed against its live server:\n{live.last_failure}{recorded.last_failure}")
    # A hundred steps a run soon give a steady median.
    repeat = min(options.repeat, 5) if "100" in program else options.repeat
    for _ in range(repeat):
        replayed.run(*LINEAGE, "trace", "replay", "bench", *isolation_options())
        if has_vcr and len(vcr_replayed.outputs) < options.vcr_repeat:
            vcr_replayed.run(*vcr, "none", str(cassette), *program[1:], url)

    print(replayed.last_failure, end="", file=sys.stderr)
    faithful = replayed.faithful_to(recorded)
    cells = [title, f"{faithful}/{repeat}", f"{live.median:,.1f}"]
    cells += [f"{recorded.median - live.median:+.1f}", f"{replayed.median:.1f}"]
    cells.append(f"{1 - replayed.median / live.median:.1%}")
    if has_vcr:
        cells.append(f"{vcr_replayed.faithful_to(vcr_recorded)}/{len(vcr_replayed.outputs)}")
        cells += [f"{vcr_recorded.median - live.median:+.1f}", f"{vcr_replayed.median:.1f}"]
    cells = [cell.replace("+nan", "failed").replace("nan", "failed") for cell in cells]
    print("|", " | ".join(cells + ["n/a"] * (9 - len(cells))), "|", flush=True)
    return faithful == repeat


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--repeat", type=int, default=50, help="replays of each workload (50)")
    parser.add_argument("--vcr-repeat", type=int, default=5, help="at most this many with vcrpy (5)")
    parser.add_argument("--live", type=int, default=5, help="live and recorded runs of each (5)")
    parser.add_argument("--latency-ms", type=float, default=50, help="the test server's delay (50)")
    parser.add_argument("--only", default="", help="only the rows whose title holds this text")
    options = parser.parse_args()
    if min(options.repeat, options.live) < 1:
        parser.error("--repeat and --live must be 1 or more")

    with tempfile.TemporaryDirectory() as name:
        folder, authority = Path(name), trustme.CA()
        authority.cert_pem.write_to_path(folder / "authority.pem")
        for variable in list(os.environ):
            if variable.startswith(("LINEAGE_", "OPENAI_")) or variable.lower().endswith("_proxy"):
                del os.environ[variable]
        paths = [str(PROGRAMS), str(HERE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        os.environ |= {"LINEAGE_ROOT": name, "OPENAI_API_KEY": "sk-for-the-benchmark"}
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)

        schemes, rows = {"HTTP": None, "TLS": authority}, []
        for title, (program, _) in WORKLOADS.items():
            for scheme, issuer in schemes.items():
                rows.append((f"{title}, {scheme}", program, web(issuer, options.latency_ms / 1000)))
        for title, kind in (("100 fetches on one connection", "fetch"), ("100 new connections", "connect")):
            for scheme, issuer in schemes.items():
                rows.append((f"{title}, {scheme}", [*REPEATED, kind, "100"], web(issuer, 0.005)))

        print("|", " | ".join(COLUMNS), "|")
        print("| --- |" + " ---: |" * 8, flush=True)
        results = []
        if options.only in "local model":  # first, as a download needs the usual roots
            results.append(measure("local model", [*REPEATED, "model", "3"], local_model(), options, folder))
        os.environ |= dict.fromkeys(TRUST_VARIABLES, str(folder / "authority.pem"))
        results += [measure(*row, options, folder) for row in rows if options.only in row[0]]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
