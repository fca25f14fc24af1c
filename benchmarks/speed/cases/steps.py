"""The targets on graphs of steps."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.speed.bench import Bench, Trial
from benchmarks.speed.floor import floor_trial
from benchmarks.speed.graphs import Graph, fan, lattice, partitions
from benchmarks.speed.lineup import LOAD_PLAIN_ASSETS, Contender, lineage, materialize
from benchmarks.speed.results import Finding, Target, ratio

_MODULE = "lineage_steps"
_RUN, _PLAN = lineage(_MODULE, "run"), lineage(_MODULE, "plan", "--check")


def overlap(bench: Bench) -> list[Finding]:
    width, latency = bench.sizes.fan_width, bench.sizes.fan_latency

    def trial(seconds: float) -> Trial:
        contender = materialize(_MODULE, f"lineage, {seconds:g} s a call")
        return Trial(contender, bench.new_folder("overlap"), fan(width), seconds, calls=width + 1)

    slow, instant = bench.compare(
        partial(trial, latency), partial(trial, 0), times=bench.sizes.fewest_repeats
    )
    critical_path = 2 * latency
    added = (slow.seconds - instant.seconds) / critical_path if slow.is_done and instant.is_done else None
    return [
        Finding(
            f"{width} independent {latency:g} s steps and a join",
            f"`dagster asset materialize` on an empty store. The critical path is {critical_path:g} s.",
            [slow, instant],
            [Target("time over the zero-latency run, to the critical path", added, 1.25)],
        )
    ]


def overlapping_partitions(bench: Bench) -> list[Finding]:
    count, latency = bench.sizes.fan_width, bench.sizes.fan_latency

    def trial(seconds: float) -> Trial:
        contender = lineage("lineage_partitions", "run", name=f"lineage run, {seconds:g} s a call")
        return Trial(contender, bench.new_folder("partitions"), partitions(count), seconds, calls=count)

    slow, instant = bench.compare(
        partial(trial, latency), partial(trial, 0), times=bench.sizes.fewest_repeats
    )
    added = slow.seconds - instant.seconds if slow.is_done and instant.is_done else None
    return [
        Finding(
            f"{count} partitions of {latency:g} s calls",
            "An empty store. Each partition has a Dagster run of its own.",
            [slow, instant],
            [Target("time over the zero-latency run", added, 5, "s")],
        )
    ]


def prepare_reused(bench: Bench) -> Path:
    return _filled(bench, "reused-steps", bench.sizes.reused_steps)


def reused(bench: Bench, folder: Path) -> list[Finding]:
    graph = lattice(bench.sizes.reused_steps)
    plain_trial = floor_trial(bench, graph, "trivial plain assets")
    ours, plain = bench.compare(
        lambda: Trial(materialize(_MODULE), folder, graph, calls=0), lambda: plain_trial
    )
    return [
        Finding(
            f"{len(graph.prompts):,} reused steps through Dagster",
            "`dagster asset materialize` on graphs of one shape: the same Dagster, in process, on SQLite.",
            [ours, plain],
            [ratio("time to trivial plain assets", ours, [plain], 1.25)],
        )
    ]


def prepare_current(bench: Bench) -> Path:
    return _filled(bench, "current-steps", bench.sizes.current_steps)


def current(bench: Bench, folder: Path) -> list[Finding]:
    graph = lattice(bench.sizes.current_steps)
    run, plan, floor = bench.compare(
        partial(_idle, _RUN, folder, graph),
        partial(_idle, _PLAN, folder, graph),
        partial(Trial, LOAD_PLAIN_ASSETS, folder, None),
        times=bench.sizes.fewest_repeats,
    )
    return [
        Finding(
            f"A current graph of {len(graph.prompts):,} steps",
            "Every step was made by a real Dagster run, and nothing has changed since.",
            [run, plan, floor],
            [ratio("`lineage plan` to loading as many plain assets", plan, [floor], 1.25)],
        )
    ]


def prepare_history(bench: Bench) -> tuple[Path, Path]:
    young, old = _filled(bench, "short-history", bench.sizes.reused_steps), bench.new_folder("long-history")
    shutil.copytree(young, old, dirs_exist_ok=True)
    bench.seed(old, "history", str(bench.sizes.history_factor))
    return young, old


def history(bench: Bench, folders: tuple[Path, Path]) -> list[Finding]:
    graph, factor = lattice(bench.sizes.reused_steps), bench.sizes.history_factor
    young_plan, old_plan, young_run, old_run = runs = bench.compare(
        *(
            partial(_idle, replace(verb, name=f"{verb.name}, {age} history"), folder, graph)
            for verb in (_PLAN, _RUN)
            for age, folder in zip(("short", "long"), folders, strict=True)
        ),
        times=bench.sizes.fewest_repeats,
    )
    return [
        Finding(
            f"A store with {factor} times the history",
            f"{len(graph.prompts):,} current steps with one answer each, or {factor} and their versions. "
            "The history is made through the engine, so Dagster's event log is the same in both.",
            runs,
            [
                ratio("`lineage plan`, long history to short", old_plan, [young_plan], 1.2),
                ratio("a no-op `lineage run`, long history to short", old_run, [young_run], 1.2),
            ],
        )
    ]


def _filled(bench: Bench, name: str, steps: int) -> Path:
    folder = bench.new_folder(name)
    lattice(steps).lay_out(folder)
    bench.seed(folder, "run", _MODULE)
    return folder


def _idle(contender: Contender, folder: Path, graph: Graph) -> Trial:
    return Trial(contender, folder, graph, calls=0, keeps_outputs=True)
