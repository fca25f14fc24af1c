"""Forty tickets in their random order, and a model that is wrong on chosen ones."""

from lineage_dagster.engine.accuracy.figure import RowAddress
from lineage_dagster.engine.accuracy.spot_checks import place_of
from tests.support.tickets import as_csv, rows_in, ticket_rows

PROJECT = """
from pydantic import BaseModel

class Label(BaseModel):
    topic: str
    urgent: bool

tickets = ld.table_asset("tickets", "tickets.csv")
examples = ld.reviewed_asset("examples", of="labels", history=True)
labels = ld.llm_map_asset(
    "labels", over="tickets", id_column="id", prompt="Label {{ row.body }}", schema=Label, review=True,
    model=model, OPTIONS
)
defs = ld.definitions([tickets, labels])
"""
RIGHT = {"topic": "bug", "urgent": True}


def in_order(rows, partition=""):
    return sorted(rows, key=lambda row: place_of(RowAddress(partition, row)))


ORDER = in_order(row["id"] for row in ticket_rows(40))


def wrong_on(rows, failing=()):
    def respond(request):
        row = f"{int(request.prompt.split()[-1]):04}"
        return "no JSON" if row in failing else RIGHT | ({"topic": "idea"} if row in rows else {})

    return respond


def define(work, server, wrong=(), options="", failing=()):
    server.respond = wrong_on(wrong, failing)
    work.write("tickets.csv", as_csv(ticket_rows(40)))
    work.define(PROJECT.replace("OPTIONS", options))


def check(work, rows, file="labels.csv"):
    """Accept or correct these rows in the working copy."""
    lines = rows_in(work.artifact(file))
    for line in lines:
        if line["id"] in rows:
            line |= {"status": "accepted"} if line["topic"] == "bug" else {"topic": "bug", "urgent": "true"}
    work.write(f"artifacts/{file}", as_csv(lines))
    work.update()


def score(work, *arguments):
    figure = work.json("accuracy", "labels", *arguments)
    return figure["right"], figure["checked"]
