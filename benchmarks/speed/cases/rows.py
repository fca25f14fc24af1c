"""The targets on tables."""

from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.speed.bench import Bench, Trial
from benchmarks.speed.lineup import BARE_AIOHTTP, BARE_DEFAULT, ROW_PEERS, Contender, lineage, materialize
from benchmarks.speed.results import Finding, Run, Target, ratio
from benchmarks.speed.tickets import Tickets

_MODULE = "lineage_rows"
_RUN = lineage(_MODULE, "run")


def new(bench: Bench) -> list[Finding]:
    sizes = bench.sizes
    runs = _first_runs(bench, [_RUN, BARE_DEFAULT, BARE_AIOHTTP, *ROW_PEERS])
    ours, default, aiohttp, *peers = runs
    return [
        Finding(
            f"{sizes.rows:,} new rows",
            f"{sizes.row_latency * 1000:g} ms a call, {sizes.concurrency} calls at once, an empty store. "
            "Each reads a CSV file, checks every answer against one Pydantic model, and writes a CSV file.",
            runs,
            [
                ratio("time to the bare default loop", ours, [default], 0.8),
                ratio("time to the bare aiohttp loop", ours, [aiohttp], 1.3),
                *(ratio(f"time to {peer.name}", ours, [peer], 1) for peer in peers),
            ],
            is_charted=True,
        )
    ]


def stored(bench: Bench) -> list[Finding]:
    table, revisions = Tickets(bench.sizes.rows), count(1)
    _first_runs(bench, [one for one in (_RUN, *ROW_PEERS) if one not in bench.first_runs])

    def again(owner: Contender, contender: Contender, changed: int = 0) -> Run:
        first, folder = bench.first_runs[owner]
        if not first.is_done:
            status = "failed" if first.status == "failed" else "not run"
            return Run(contender.name, status, f"first run {first.problem}")

        def trial() -> Trial:
            work = Tickets(table.count, changed, next(revisions))
            return Trial(contender, folder, work, bench.sizes.row_latency, calls=changed)

        return bench.compare(trial)[0]

    ours = again(_RUN, materialize(_MODULE))
    peers = {peer: again(peer, peer) for peer in ROW_PEERS}
    one_changed = again(_RUN, lineage(_MODULE, "run", name="lineage run, one row changed"), changed=1)
    per_row = [run for peer, run in peers.items() if peer.reuses_rows]
    return [
        Finding(
            f"{table.count:,} stored rows",
            "The same table, with the output file removed. The target is on `dagster asset materialize`, "
            "which cannot skip the step: every row is rendered, looked up and parsed. "
            "Plain Dagster reuses the table whole, so it is no part of the target.",
            [ours, one_changed, *peers.values()],
            [ratio("time to the fastest peer with per-row reuse", ours, per_row, 0.5)],
            is_charted=True,
        )
    ]


def prepare_many(bench: Bench) -> dict[Tickets, Path]:
    folders = {}
    for table in Tickets(bench.sizes.many_rows), Tickets(bench.sizes.rows):
        folders[table] = bench.new_folder(f"{table.count}-rows")
        table.lay_out(folders[table])
        bench.seed(folders[table], "run", _MODULE)
    return folders


def many(bench: Bench, folders: dict[Tickets, Path]) -> list[Finding]:
    sizes = bench.sizes
    large, small = bench.compare(
        *(
            partial(Trial, materialize(_MODULE, f"lineage, {table.count:,} rows"), folder, table, calls=0)
            for table, folder in folders.items()
        )
    )
    return [
        Finding(
            f"{sizes.many_rows:,} stored rows",
            "`dagster asset materialize`, with the output file removed.",
            [large, small],
            [
                ratio(f"time to {sizes.rows:,} rows", large, [small], sizes.many_rows / sizes.rows),
                Target("peak memory", large.peak_mb if large.is_done else None, 600, "MB"),
            ],
        )
    ]


def _first_runs(bench: Bench, contenders: list[Contender]) -> list[Run]:
    table, folders = Tickets(bench.sizes.rows), {}

    def trial(contender: Contender) -> Trial:
        folders[contender] = bench.new_folder(f"rows {contender.name}")
        return Trial(contender, folders[contender], table, bench.sizes.row_latency, calls=table.count)

    runs = bench.compare(*(partial(trial, contender) for contender in contenders))
    bench.first_runs |= {one: (run, folders[one]) for one, run in zip(contenders, runs, strict=True)}
    return runs
