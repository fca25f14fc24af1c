"""The targets on tables."""

import threading
from functools import partial
from itertools import count, pairwise
from pathlib import Path

from benchmarks.speed.bench import Bench, Trial
from benchmarks.speed.floor import floor_trial
from benchmarks.speed.graphs import Graph
from benchmarks.speed.lineup import (
    BARE_AIOHTTP,
    BARE_DEFAULT,
    COCOINDEX_BY_ROW,
    FASTEST_COCOINDEX,
    ROW_PEERS,
    Contender,
    lineage,
    materialize,
)
from benchmarks.speed.results import Finding, Run, Target, ratio
from benchmarks.speed.tickets import OneCellChanged, Tickets

_MODULE = "lineage_rows"
_RUN = lineage(_MODULE, "run")
_filling_cocoindex = threading.Lock()


def new(bench: Bench) -> list[Finding]:
    sizes = bench.sizes
    ours, aiohttp, default = _first_runs(bench, [_RUN, BARE_AIOHTTP, BARE_DEFAULT], sizes.fewest_repeats)
    peers = _first_runs(bench, list(ROW_PEERS))
    durable = [run for peer, run in zip(ROW_PEERS, peers, strict=True) if peer.keeps_rows_through_a_kill]
    return [
        Finding(
            f"{sizes.rows:,} new rows",
            f"{sizes.row_latency * 1000:g} ms a call, {sizes.concurrency} calls at once, an empty store. "
            "Each reads a CSV file, checks every answer against one Pydantic model, and writes a CSV file.",
            [ours, default, aiohttp, *peers],
            [
                ratio("time to the bare default loop", ours, [default], 0.8),
                ratio("time to the bare aiohttp loop", ours, [aiohttp], 1.25),
                *(ratio(f"time to {peer.name}", ours, [peer], 1) for peer in durable),
            ],
            is_charted=True,
        )
    ]


def stored(bench: Bench) -> list[Finding]:
    table, revisions = Tickets(bench.sizes.rows), count(1)
    _first_runs(bench, [contender for contender in (_RUN, *ROW_PEERS) if contender not in bench.first_runs])

    def trial(owner: Contender, contender: Contender, changed: int = 0) -> Trial:
        work = Tickets(table.count, changed, next(revisions))
        return Trial(contender, bench.first_runs[owner][1], work, bench.sizes.row_latency, calls=changed)

    def unfilled(owner: Contender) -> Run | None:
        first, _ = bench.first_runs[owner]
        if owner == FASTEST_COCOINDEX and first.status == "over":
            return None
        status = "failed" if first.status == "failed" else "not run"
        return None if first.is_done else Run(owner.name, status, f"first run {first.problem}")

    first, folder = bench.first_runs[FASTEST_COCOINDEX]
    if first.status == "over":  # on a slow machine, and the target needs it
        bench.fill(folder, FASTEST_COCOINDEX)
    floor = floor_trial(bench, Graph({"source": "", "table": "{{ source }}"}), "Dagster, two empty assets")
    peers = {peer: unfilled(peer) for peer in ROW_PEERS}
    nearest = [] if peers[FASTEST_COCOINDEX] else [FASTEST_COCOINDEX]
    others = [peer for peer, problem in peers.items() if not problem and peer != FASTEST_COCOINDEX]
    ours, by_run, empty, *again = bench.compare(
        partial(trial, _RUN, materialize(_MODULE)),
        partial(trial, _RUN, _RUN),
        lambda: floor,
        *(partial(trial, peer, peer) for peer in nearest),
        times=bench.sizes.close_repeats,
    )
    again += bench.compare(*(partial(trial, peer, peer) for peer in others), times=bench.sizes.fewest_repeats)
    peers.update(zip([*nearest, *others], again, strict=True))
    changed = lineage(_MODULE, "run", name="lineage run, one row changed")
    [one_changed] = bench.compare(partial(trial, _RUN, changed, 1), times=bench.sizes.fewest_repeats)
    per_row = [run for peer, run in peers.items() if peer.reuses_rows]
    cocoindex = [peers[FASTEST_COCOINDEX], peers[COCOINDEX_BY_ROW]]
    return [
        Finding(
            f"{table.count:,} stored rows",
            "The same table, with the output file removed. `dagster asset materialize` cannot skip the step, "
            "and `lineage run` can. "
            "Plain Dagster reuses the table whole, so it is no part of the target.",
            [ours, by_run, one_changed, empty, *peers.values()],
            [
                ratio("`materialize` to CocoIndex", ours, cocoindex, 1.15),
                ratio("`lineage run` to the fastest peer with per-row reuse", by_run, per_row, 1),
            ],
            is_charted=True,
        )
    ]


def prepare_many(bench: Bench) -> tuple[Path, Path]:
    return _filled(bench, Tickets(bench.sizes.many_rows)), many_in_cocoindex(bench)


def many_in_cocoindex(bench: Bench) -> Path:
    """It is filled once, for whichever cases need it."""
    with _filling_cocoindex:
        if not (folder := next(bench.scratch.glob("many-rows-cocoindex-*"), None)):
            folder = bench.new_folder("many-rows-cocoindex")
            Tickets(bench.sizes.many_rows).lay_out(folder)
            bench.fill(folder, FASTEST_COCOINDEX)
    return folder


def many(bench: Bench, folders: tuple[Path, Path]) -> list[Finding]:
    table, contenders = Tickets(bench.sizes.many_rows), (materialize(_MODULE), FASTEST_COCOINDEX)
    ours, theirs = bench.compare(
        *(
            partial(Trial, contender, folder, table, calls=0)
            for contender, folder in zip(contenders, folders, strict=True)
        )
    )
    memory = ours.peak_mb / theirs.peak_mb if ours.is_done and theirs.is_done else None
    return [
        Finding(
            f"{table.count:,} stored rows",
            "With the output file removed.",
            [ours, theirs],
            [ratio("time to CocoIndex", ours, [theirs], 0.25), Target("peak memory to CocoIndex", memory, 1)],
        )
    ]


def prepare_one_cell(bench: Bench) -> dict[int, Path]:
    sizes = (bench.sizes.changed_table_rows, bench.sizes.small_table_rows)
    return {rows: _filled(bench, Tickets(rows)) for rows in sizes}


def one_cell(bench: Bench, folders: dict[int, Path]) -> list[Finding]:
    revisions, [(rows, folder), _] = count(1), folders.items()
    sizes: list[int] = []

    def trial(rows: int) -> Trial:
        sizes.append(_store_size(folder))
        contender = lineage(_MODULE, "run", name=f"lineage run, {rows:,} rows")
        return Trial(contender, folders[rows], OneCellChanged(rows, 1, next(revisions)), calls=1)

    large, small = bench.compare(
        *(partial(trial, size) for size in folders), times=bench.sizes.fewest_repeats
    )
    growth = max(after - before for before, after in pairwise(sizes)) / 1000 if large.is_done else None
    return [
        Finding(
            f"One cell of {rows:,} rows changes",
            "The source is saved with another text in one cell, and the last output file is in its place.",
            [large, small],
            [Target("the store's largest growth", growth, 200, "kB"), ratio("time", large, [small], 1.6)],
        )
    ]


def _filled(bench: Bench, table: Tickets) -> Path:
    folder = bench.new_folder(f"{table.count}-rows")
    table.lay_out(folder)
    bench.seed(folder, "run", _MODULE)
    return folder


def _store_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob(".lineage/store.db*"))


def _first_runs(bench: Bench, contenders: list[Contender], times: int = 1) -> list[Run]:
    table, folders = Tickets(bench.sizes.rows), {}

    def trial(contender: Contender) -> Trial:
        folders[contender] = bench.new_folder(f"rows {contender.name}")
        return Trial(contender, folders[contender], table, bench.sizes.row_latency, calls=table.count)

    runs = bench.compare(*(partial(trial, contender) for contender in contenders), times=times)
    bench.first_runs |= {
        contender: (run, folders[contender]) for contender, run in zip(contenders, runs, strict=True)
    }
    return runs
