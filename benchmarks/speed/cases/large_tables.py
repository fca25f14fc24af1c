"""The targets on tables that have grown: in rows, in bytes, in versions and in decisions."""

import json
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.speed.bench import Bench, Trial
from benchmarks.speed.cases.rows import many_in_cocoindex
from benchmarks.speed.environments import OURS
from benchmarks.speed.lineup import FASTEST_COCOINDEX, Contender, lineage, materialize
from benchmarks.speed.results import Finding, Run, Target, ratio, typical
from benchmarks.speed.tickets import OneCellChanged, Tickets
from benchmarks.speed.workload import DECISION_SECONDS

_MODULE = "lineage_rows"
_SEEDED = "The store was written directly, and holds only the answers that a run should look up."
_MOST_MB = 1000
_MOST_REPEATS = 3  # where writing the table and checking the output take longer than the run


def prepare_year(bench: Bench) -> dict[int, Path]:
    sizes = bench.sizes
    rolling = {"rows": sizes.rows, "rows_a_day": sizes.rows_a_day, "days_to_come": 2 * _days_timed(bench) + 1}
    return {
        1: _seeded(bench, "day one", **rolling),
        sizes.days: _seeded(bench, "a year", **rolling, days=sizes.days, decisions=sizes.decisions),
    }


def year(bench: Bench, folders: dict[int, Path]) -> list[Finding]:
    sizes = bench.sizes
    days = [
        [_day(bench, folder, age, age + later) for age, folder in folders.items()]
        for later in range(_days_timed(bench))
    ]
    young, old = ([typical(list(runs)) for runs in zip(*own, strict=True)] for own in zip(*days, strict=True))
    targets = []
    for what, first, later in zip(("a decision on the page", "`plan`", "`run`"), young, old, strict=True):
        memory = later.peak_mb / first.peak_mb if first.is_done and later.is_done else None
        targets += [ratio(f"{what}: time", later, [first], 1.5), Target(f"{what}: peak memory", memory, 1.5)]
    return [
        Finding(
            f"{sizes.rows:,} rolling rows, after {sizes.days} days and {sizes.decisions:,} decisions",
            f"Each day people decide on some rows, and then {sizes.rows_a_day} rows leave and as many come. "
            "The page's time is that of 1,000 median decisions in its server, and its CPU time and memory "
            f"are the whole process's. {_SEEDED}",
            [*young, *old],
            targets,
        )
    ]


def prepare_million(bench: Bench) -> dict[int, Path]:
    sizes = (bench.sizes.most_rows, bench.sizes.rows)
    return {rows: _seeded(bench, f"{rows} short rows", rows=rows, length="short") for rows in sizes}


def million(bench: Bench, folders: dict[int, Path]) -> list[Finding]:
    revisions = count(1)
    large, small = bench.compare(
        *(partial(_one_row_changed, folder, rows, "short", revisions) for rows, folder in folders.items()),
        times=min(bench.sizes.fewest_repeats, _MOST_REPEATS),
    )
    return [
        Finding(
            f"One of {bench.sizes.most_rows:,} short rows changes",
            f"The last output file is in its place. {_SEEDED}",
            [large, small],
            [ratio("time", large, [small], 3), _memory(large)],
        )
    ]


def prepare_long_rows(bench: Bench) -> Path:
    return _seeded(bench, "long rows", rows=bench.sizes.long_rows, length="5 kB")


def long_rows(bench: Bench, folder: Path) -> list[Finding]:
    rows = bench.sizes.long_rows
    [run] = bench.compare(partial(_one_row_changed, folder, rows, "5 kB", count(1)))
    method = f"The last output file is in its place. {_SEEDED}"
    return [Finding(f"One of {rows:,} rows of 5 kB changes", method, [run], [_memory(run)])]


def prepare_decided(bench: Bench) -> tuple[Path, Path]:
    sizes = bench.sizes
    ours = _seeded(bench, "decided rows", rows=sizes.many_rows, decisions=sizes.decided_rows)
    return ours, many_in_cocoindex(bench)


def decided(bench: Bench, folders: tuple[Path, Path]) -> list[Finding]:
    table, contenders = Tickets(bench.sizes.many_rows), (materialize(_MODULE), FASTEST_COCOINDEX)
    trials = (
        Trial(contender, folder, table, calls=0)
        for contender, folder in zip(contenders, folders, strict=True)
    )
    ours, theirs = bench.compare(*(partial(replace, trial) for trial in trials))
    return [
        Finding(
            f"{table.count:,} stored rows, of which {bench.sizes.decided_rows:,} carry decisions",
            f"With the output file removed. CocoIndex has no decisions. {_SEEDED}",
            [ours, theirs],
            [ratio("time to CocoIndex", ours, [theirs], 0.2)],
        )
    ]


def _day(bench: Bench, folder: Path, age: int, day: int) -> list[Run]:
    """Some decisions, and then the plan and the run of that day's table."""
    sizes, when = bench.sizes, "day one" if age == 1 else f"after {age} days"
    table = OneCellChanged(sizes.rows, first=day * sizes.rows_a_day)
    decisions = sizes.decisions // sizes.days
    row = table.first + sizes.rows_a_day * _days_timed(bench)  # so that it stays while it is timed
    command = ("python", "-m", "benchmarks.speed.contenders.page_decisions", str(row), str(decisions))
    page = bench.measure(Trial(Contender(f"the page, {when}", OURS, command), folder, None, calls=0))
    if page.is_done:
        page = replace(page, seconds=1000 * float((folder / DECISION_SECONDS).read_text()))
    table.write(folder)
    plan = bench.measure(Trial(lineage(_MODULE, "plan", name=f"lineage plan, {when}"), folder, None, calls=0))
    run = lineage(_MODULE, "run", name=f"lineage run, {when}")
    return [page, plan, bench.measure(Trial(run, folder, table, calls=sizes.rows_a_day))]


def _days_timed(bench: Bench) -> int:
    return max(bench.repeats, min(bench.sizes.fewest_repeats, _MOST_REPEATS))


def _one_row_changed(folder: Path, rows: int, length: str, revisions: count) -> Trial:
    table = OneCellChanged(rows, 1, next(revisions), length=length)
    return Trial(lineage(_MODULE, "run", name=f"lineage run, {rows:,} rows"), folder, table, calls=1)


def _memory(run: Run) -> Target:
    return Target("peak memory", run.peak_mb if run.is_done else None, _MOST_MB, "MB")


def _seeded(bench: Bench, name: str, **seed: object) -> Path:
    folder = bench.new_folder(name)
    bench.seed(folder, "table", json.dumps(seed))
    return folder
