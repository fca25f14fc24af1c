"""Tickets by day, with a label for each and a text on each day's labels."""

import dagster as dg

from tests.support.tickets import as_csv, rows_in, with_cells

# With an end, the latest day stays the same when midnight passes during a test.
OLD, RECENT, LATEST, END = "2024-03-01", "2024-03-02", "2024-03-03", "2024-03-04"
DAYS = dg.DailyPartitionsDefinition(OLD, end_date=END)
CLOSES_THE_OLD_DAY = f"freeze_after=datetime.now(UTC) - datetime.fromisoformat('{RECENT}T12:00Z')"

PROJECT = """
from datetime import UTC, datetime, timedelta
from pydantic import BaseModel

class Label(BaseModel):
    topic: str
    echo: str

days = dict(partitions_def=dg.DailyPartitionsDefinition("%s", end_date="%s"))
tickets = ld.table_asset("tickets", "{partition_key}.csv", **days)
labels = ld.llm_map_asset(
    "labels", over="tickets", id_column="id", prompt="{{ row.body }}", schema=Label, model=model,
    review=True, **days, OPTIONS
)
defs = ld.definitions([tickets, labels, OTHERS])
""" % (OLD, END)  # noqa: UP031


def define_days(work, server, options="", others=""):
    server.respond = lambda request: (
        {"topic": "bug", "echo": request.prompt} if "response_format" in request.body else request.prompt
    )
    work.define(PROJECT.replace("OPTIONS", options).replace("OTHERS", others))


def write_day(work, day, **bodies):
    work.write(f"{day}.csv", as_csv([{"id": row, "body": body} for row, body in bodies.items()]))


def labels_of(work, day):
    return {row["id"]: row for row in rows_in(work.artifact(f"labels/{day}.csv"))}


def mark(work, day, row, **cells):
    work.write(f"artifacts/labels/{day}.csv", with_cells(work.artifact(f"labels/{day}.csv"), row, **cells))
