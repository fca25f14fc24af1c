"""How many calls each contender makes in a race, or after a kill or a change. Each runs once."""

from dataclasses import replace

from benchmarks.speed.bench import Bench, Trial
from benchmarks.speed.graphs import memo
from benchmarks.speed.lineup import ROW_PEERS, STEP_PEERS, lineage
from benchmarks.speed.results import Finding, Run, Target
from benchmarks.speed.tickets import Tickets


def killed_and_changed(bench: Bench) -> list[Finding]:
    """Both on one store for each contender, as filling it is most of the cost."""
    sizes = bench.sizes
    rows, concurrency = sizes.counted_rows, sizes.counted_concurrency
    totals, changes = [], []
    for contender in lineage("lineage_rows", "run"), *ROW_PEERS:
        folder = bench.new_folder(f"killed {contender.name}")
        trial = Trial(contender, folder, Tickets(rows), sizes.row_latency, concurrency)
        killed = bench.measure(replace(trial, kill_at_call=rows // 2))
        if killed.status == "killed":
            resumed = bench.measure(replace(trial, may_crash=contender in ROW_PEERS))
            totals.append(replace(resumed, calls=killed.calls + resumed.calls))
        else:
            totals.append(
                Run(contender.name, "not run", "it ended before the kill") if killed.is_done else killed
            )
        if (filled := totals[-1]).status == "crashed":
            trial = replace(trial, folder=bench.new_folder(f"changed {contender.name}"))
            filled = bench.measure(trial)
        changes.append(_after(filled, bench, replace(trial, work=Tickets(rows, sizes.changed_rows))))
    return [
        Finding(
            f"{rows:,} rows, killed halfway and run again",
            f"SIGKILL once the server has had {rows // 2:,} calls, with {concurrency} at once. "
            f"The calls of both runs together; the fewest possible is {rows:,} and those in flight.",
            totals,
            is_timed=False,
        ),
        Finding(
            f"{sizes.changed_rows} of {rows:,} rows changed",
            f"The fewest possible is {sizes.changed_rows}.",
            changes,
            is_timed=False,
        ),
    ]


def race(bench: Bench) -> list[Finding]:
    rows, concurrency, folder = (
        bench.sizes.raced_rows,
        bench.sizes.raced_concurrency,
        bench.new_folder("race"),
    )
    Tickets(1, 1).lay_out(folder)
    bench.seed(folder, "run", "lineage_rows")  # Dagster cannot create its instance twice at once
    both = lineage("lineage_rows", "run", name="two of lineage run")
    run = bench.race(Trial(both, folder, Tickets(rows), 0.5, concurrency))
    return [
        Finding(
            f"Two runs race on {rows} rows",
            f"One SQLite store, and {concurrency} calls of 0.5 s in flight in each run.",
            [run],
            [Target("calls", run.calls if run.is_done else None, rows + 2 * concurrency, "calls")],
            is_timed=False,
        )
    ]


def reverted_prompt(bench: Bench) -> list[Finding]:
    graph, edits, reverts = memo(), [], []
    for contender in lineage("lineage_steps", "run"), *STEP_PEERS:
        trial = Trial(contender, bench.new_folder(f"memo {contender.name}"), graph)
        first = bench.measure(replace(trial, calls=len(graph.prompts)))
        edits.append(_after(first, bench, replace(trial, work=graph.edited("criteria"))))
        reverts.append(_after(edits[-1], bench, trial))
    title = f"A memo in {len(graph.prompts)} steps"
    return [
        Finding(f"{title}, one prompt edited", "The fewest possible is 4.", edits, is_timed=False),
        Finding(f"{title}, the edit reverted", "The fewest possible is 0.", reverts, is_timed=False),
    ]


def _after(earlier: Run, bench: Bench, trial: Trial) -> Run:
    if earlier.is_done:
        return bench.measure(trial)
    return Run(earlier.name, "not run", f"earlier run {earlier.problem}")
