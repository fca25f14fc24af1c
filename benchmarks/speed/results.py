"""What a case finds: runs, and how they stand against its targets."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Run:
    """One process. Its time counts only if it is `done`; if it is `over`, the time is a lower bound."""

    name: str
    status: Literal["done", "over", "killed", "crashed", "failed", "not run"]
    detail: str = ""
    seconds: float = 0
    cpu_seconds: float = 0
    peak_mb: float = 0
    calls: int = 0
    most_in_flight: int = 0
    server_cpu: float = 0

    @property
    def is_done(self) -> bool:
        return self.status == "done"

    @property
    def problem(self) -> str:
        if self.status == "over":
            return f"over {int(self.seconds)} s"
        return f"{self.status}: {self.detail}"


def typical(repeats: list[Run]) -> Run:
    """The run of median time. One that went wrong is never averaged away."""
    ordered = sorted(repeats, key=lambda run: run.seconds)
    return next((run for run in repeats if not run.is_done), ordered[len(ordered) // 2])


@dataclass(frozen=True)
class Target:
    what: str
    value: float | None
    most: float
    unit: str = "\N{MULTIPLICATION SIGN}"
    is_upper_bound: bool = False
    """The run that it is set against was stopped, so the true value is smaller."""

    @property
    def verdict(self) -> str:
        if self.value is not None and self.value <= self.most:
            return "met"
        return "not measured" if self.value is None or self.is_upper_bound else "missed"


def ratio(what: str, ours: Run, others: list[Run], most: float) -> Target:
    """Our time over that of the fastest of the others. One that broke might have been the fastest."""
    timed = [run for run in others if run.status in ("done", "over")]
    if not (ours.is_done and timed) or any(run.status == "failed" for run in others):
        return Target(what, None, most)
    fastest = min(timed, key=lambda run: run.seconds)
    named = f"{what} ({fastest.name})" if len(others) > 1 else what
    return Target(named, ours.seconds / fastest.seconds, most, is_upper_bound=not fastest.is_done)


@dataclass(frozen=True)
class Finding:
    title: str
    method: str
    runs: list[Run]
    targets: list[Target] = field(default_factory=list)
    is_timed: bool = True
    """False where only the calls are of interest."""
    is_charted: bool = False
