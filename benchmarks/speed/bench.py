"""What the cases share: folders to work in, the server, and a checked run of one contender."""

import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from benchmarks.speed.endpoint import Endpoint
from benchmarks.speed.environments import OURS, child_variables, environment
from benchmarks.speed.lineup import Contender
from benchmarks.speed.process import Usage, run_process
from benchmarks.speed.results import Run, typical
from benchmarks.speed.sizes import Sizes

_SETUP_LIMIT_SECONDS = 1800


class Work(Protocol):
    def lay_out(self, folder: Path) -> None: ...

    def fault(self, folder: Path) -> str | None:
        """What is wrong with the output, if anything."""


@dataclass(frozen=True)
class Trial:
    contender: Contender
    folder: Path
    work: Work | None
    """None for a command that has no output to check."""
    latency: float = 0
    concurrency: int | None = None
    calls: int | None = None
    """The calls that the run has to make, where any other number means that it did other work."""
    keeps_outputs: bool = False
    kill_at_call: int | None = None
    may_crash: bool = False
    """For a peer on what a kill has left, where a crash is a result and no fault of the benchmark."""


@dataclass
class Bench:
    sizes: Sizes
    repeats: int
    endpoint: Endpoint
    scratch: Path
    runs: list[Run] = field(default_factory=list)
    versions: dict[str, dict[str, str]] = field(default_factory=dict)
    first_runs: dict[Contender, tuple[Run, Path]] = field(default_factory=dict)
    """Each contender's run on the new table, and the folder that holds what it stored."""
    is_abandoned: bool = False
    """Tells the threads that fill stores to stop."""

    def new_folder(self, name: str) -> Path:
        stem = re.sub(r"\W+", "-", name.lower())
        folder = Path(tempfile.mkdtemp(prefix=f"{stem}-", dir=self.scratch))  # several threads ask at once
        (folder / "dagster_home").mkdir()
        (folder / "dagster_home" / "dagster.yaml").write_text("telemetry:\n  enabled: false\n")
        return folder

    def seed(self, folder: Path, *arguments: str) -> None:
        self.fill(
            folder, Contender("seeding", OURS, ("python", "-m", "benchmarks.speed.seeding", *arguments))
        )

    def fill(self, folder: Path, contender: Contender) -> None:
        """Fill a store, untimed. It makes no use of the server, so several can run at once."""
        usage, log = self._start(
            Trial(contender, folder, None),
            lambda seconds: self.is_abandoned or seconds > _SETUP_LIMIT_SECONDS,
            BENCH_SEEDING="1",
        )
        if usage.exit_code:
            raise SystemExit(f"Could not fill the store in {folder}. See {log}.")
        print(f"  filled {folder.name} in {usage.seconds:.0f} s", file=sys.stderr)

    def compare(self, *trials: Callable[[], Trial], times: int = 1) -> list[Run]:
        """The typical run of each. They take turns, so that a drift in the machine's speed hits all alike."""
        repeats: list[list[Run]] = [[] for _ in trials]
        for _ in range(max(self.repeats, times)):
            for runs, trial in zip(repeats, trials, strict=True):
                if all(run.is_done for run in runs):
                    runs.append(self.measure(trial()))
        return list(map(typical, repeats))

    def measure(self, trial: Trial) -> Run:
        if trial.work and not trial.keeps_outputs:
            trial.work.lay_out(trial.folder)
        self.endpoint.reset(trial.latency)
        usage, log = self._start(trial, lambda seconds: self._should_stop(trial, seconds))
        used = {"seconds": usage.seconds, "cpu_seconds": usage.cpu_seconds, "peak_mb": usage.peak_mb}
        run = Run(trial.contender.name, "done", **used, **self.endpoint.tally())
        if usage.was_stopped:
            is_planned = trial.kill_at_call is not None and run.calls >= trial.kill_at_call
            run = replace(run, status="killed" if is_planned else "over")
        elif fault := self._fault(trial, usage, run):
            status = "crashed" if usage.exit_code and trial.may_crash else "failed"
            run = replace(run, status=status, detail=fault)
            print(f"  {run.name}: {fault}. See {log}", file=sys.stderr)
        print(f"  {run.name}: {run.status}, {run.seconds:.1f} s, {run.calls:,} calls", file=sys.stderr)
        self.runs.append(run)
        return run

    def race(self, trial: Trial) -> Run:
        """Two processes at once, as one run."""
        trial.work.lay_out(trial.folder)
        self.endpoint.reset(trial.latency)
        with ThreadPoolExecutor() as pool:
            both = list(
                pool.map(
                    lambda _: self._start(trial, lambda seconds: seconds > self.sizes.limit_seconds)[0],
                    range(2),
                )
            )
        run = Run(
            trial.contender.name,
            "done",
            seconds=max(process.seconds for process in both),
            **self.endpoint.tally(),
        )
        fault = (
            "a run failed" if any(process.exit_code for process in both) else trial.work.fault(trial.folder)
        )
        if not fault and run.most_in_flight <= self._concurrency(trial):
            fault = "the runs did not overlap"
        self.runs.append(replace(run, status="failed", detail=fault) if fault else run)
        return self.runs[-1]

    def _should_stop(self, trial: Trial, seconds: float) -> bool:
        limit = self.sizes.limit_seconds
        if seconds > limit:
            return True
        if trial.kill_at_call is not None:
            return self.endpoint.tally()["calls"] >= trial.kill_at_call
        # At under half the pace that the limit needs, there is nothing to wait for. Asked once a second.
        if trial.calls and trial.calls >= self.sizes.rows and seconds > limit / 3 and seconds % 1 < 0.02:
            return self.endpoint.tally()["calls"] < trial.calls / 6
        return False

    def _fault(self, trial: Trial, usage: Usage, run: Run) -> str | None:
        if usage.exit_code:
            return f"exit status {usage.exit_code}"
        if trial.calls not in (None, run.calls):
            return f"{run.calls:,} calls, not {trial.calls:,}"
        if run.most_in_flight > self._concurrency(trial):
            return f"{run.most_in_flight} calls at once, over the limit of {self._concurrency(trial)}"
        return trial.work.fault(trial.folder) if trial.work else None

    def _concurrency(self, trial: Trial) -> int:
        return trial.concurrency or self.sizes.concurrency

    def _start(self, trial: Trial, should_stop: Callable[[float], bool], **more: str) -> tuple[Usage, Path]:
        contender, folder = trial.contender, trial.folder
        installed = environment(contender.environment)
        self.versions[contender.environment] = installed.versions
        variables = child_variables() | {
            "OPENAI_BASE_URL": self.endpoint.url,
            "OPENAI_API_KEY": "unused",
            "BENCH_CONCURRENCY": str(self._concurrency(trial)),
            "LINEAGE_ROOT": str(folder),
            "DAGSTER_HOME": str(folder / "dagster_home"),
            "COCOINDEX_DB": str(folder / "cocoindex_db"),
            **more,
        }
        program, *arguments = contender.command
        log = folder / f"run-{time.time_ns()}.log"
        return run_process(
            [installed.programs / program, *arguments], folder, variables, log, should_stop
        ), log
