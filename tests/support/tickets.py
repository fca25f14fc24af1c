"""A table of tickets that a model labels, with replies that show which row they belong to."""

import csv
import io
import uuid

from lineage_dagster.engine.instruction import Instruction
from tests.support.engine import run_step

PROJECT = """
from typing import Literal
from pydantic import BaseModel

class Label(BaseModel):
    topic: Literal["bug", "idea"]
    urgent: bool
    score: float
    echo: str

tickets = ld.table_asset("tickets", "tickets.csv")
labels = ld.llm_map_asset(
    "labels", over="tickets", id_column="id", prompt="{{ row.body }}", schema=Label, model=model, OPTIONS
)
defs = ld.definitions([tickets, labels])
"""


def label(request):
    return {"topic": "bug", "urgent": True, "score": 0.5, "echo": request.prompt}


def ticket_rows(count):
    return [{"id": f"{n:04}", "body": f"ticket {n}", "note": ""} for n in range(count)]


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def rows_in(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def define_tickets(work, server, rows, options=""):
    server.respond = label
    work.write("tickets.csv", as_csv(rows))
    work.define(PROJECT.replace("OPTIONS", options))


def run_steps(project, names=("tickets", "labels"), **instruction):
    """A run without Dagster, which costs far less. An instruction is for the labels."""
    project.session.run = str(uuid.uuid4())
    for name in names:
        node = project.assets.node(project.assets.keys[name], "")
        given = Instruction(**instruction) if instruction and name == "labels" else None
        run_step(project, node, given)


def calls_of(work, server, *arguments, status=0):
    before = len(server.requests)
    work.lineage(*arguments or ["run"], status=status)
    return len(server.requests) - before


def calls_to_update(work, server):
    before = len(server.requests)
    work.update()
    return len(server.requests) - before


def labels(work):
    return {row["id"]: row for row in work.json("show", "labels")["value"]}


def with_cells(text, row, **cells):
    return as_csv([line | cells if line["id"] == row else line for line in rows_in(text)])


def correct(work, row, **cells):
    work.write("artifacts/labels.csv", with_cells(work.artifact("labels.csv"), row, **cells))


def ideas(work):
    return [name for name, row in labels(work).items() if row["topic"] == "idea"]


def redefine(work, old, new):
    work.write("defs.py", (work.root / "defs.py").read_text().replace(old, new))
