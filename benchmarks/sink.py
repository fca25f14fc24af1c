"""A sink writes 200,000 rows, and then one changed row, on Postgres, DuckDB and SQLite.

Run `python -m benchmarks.sink`. Each time is the whole of the sink's step: it loads its input from the store,
checks the table, writes, commits and publishes its version. Postgres is a cluster of its own on loopback.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from lineage_dagster.engine.session import Session
from lineage_dagster.engine.settings import Settings
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.spend import NOTHING
from lineage_dagster.spec.steps.sql import SinkStep, Warehouse
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Version
from tests.support import postgres
from tests.support.warehouses import Database, make

COLUMNS = ["id", "created", "body", "topic", "urgent", "error", "status", "reviewer"]
TOPICS = ["billing", "bug", "idea", "login", "praise"]
LABELS = Address("labels")


def labelled(number: int) -> list:
    body = f"Ticket {number}: the export of order {number * 7919 % 100_003} stops half way."
    created = f"2026-01-{number % 28 + 1:02}T09:{number % 60:02}:00"
    return [number, created, body, TOPICS[number % 5], number % 7 == 0, None, "unreviewed", None]


def publish(session: Session, rows: list[list]) -> None:
    """As a map step would, without its 200,000 calls."""
    value = Value.of(Table(COLUMNS, rows, {"created": "datetime"}))
    ids = Value.of("id")
    made = {"kind": "python", "code_version": "", "parts": {"id_column": ids.digest}, "inputs": []}
    draft = Version(**LABELS._asdict(), **made, value=value.digest, author="benchmark", run=session.run)
    session.store.versions.publish(draft, [value, ids], NOTHING, NOTHING)


def seconds_to_write(session: Session, url: str, expected: int) -> float:
    step = SinkStep("labels", "labels", Warehouse(url, None, Path()))
    start = time.perf_counter()
    details = make(session, Address("stored"), step, of=[LABELS]).result.details
    seconds = time.perf_counter() - start
    assert details["rows_written"] == expected, details
    return seconds


def measure(folder: Path, url: str, count: int, rounds: int) -> tuple[float, float]:
    """The median seconds for all the rows, and for one."""
    rows = list(map(labelled, range(count)))
    whole, one_row = [], []
    with Session(Settings(folder, folder / "store.db")) as session:
        publish(session, rows[:1])
        seconds_to_write(session, url, 1)  # which loads the driver
        for turn in range(rounds):
            publish(session, rows)
            Database(url).run("drop table labels")
            whole.append(seconds_to_write(session, url, count))
            rows[count // 2 + turn][-2:] = "corrected", "ana"
            publish(session, rows)
            one_row.append(seconds_to_write(session, url, 1))
    assert len(Database(url).run("select id from labels where reviewer = 'ana'")) == rounds
    return statistics.median(whole), statistics.median(one_row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        urls = {"DuckDB": f"duckdb:///{folder}/w.duckdb", "SQLite": f"sqlite:///{folder}/w.sqlite"}
        if binaries := postgres.find_binaries():
            urls = {"Postgres": stack.enter_context(postgres.cluster(binaries))(), **urls}
        print(f"| Database | All {given.rows:,} rows | One changed row | Ratio |\n| --- | --- | --- | --- |")
        for name, url in urls.items():
            whole, one_row = measure(folder / name, url, given.rows, given.rounds)
            print(f"| {name} | {whole:.2f} s | {one_row:.2f} s | {one_row / whole:.2f} |", flush=True)


if __name__ == "__main__":
    main()
