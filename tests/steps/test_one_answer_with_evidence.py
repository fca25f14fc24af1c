"""The same question of every document, and the fields that a schema gains."""

import itertools
import json
import re

import pytest

from tests.support.facts import change
from tests.support.tickets import (
    calls_to_update,
    correct,
    define_tickets,
    label,
    redefine,
    ticket_rows,
)

PROJECT = """
from pydantic import BaseModel

class Notice(BaseModel):
    answer: str
    quote: str | None

docs = ld.document_asset("docs", "sources/*")
notice = ld.llm_map_asset(
    "notice", over="docs", id_column="id", prompt="{{ row.text }}", schema=Notice, evidence="quote",
    review=True, model=model,
)
defs = ld.definitions([docs, notice])
"""
LEASE = "The rent is high.\n\nThe notice period is 30 days.\n\nNo pets are allowed.\n"


@pytest.fixture
def leases(work, server):
    numbers = itertools.count()

    def last_notice(request):
        found = re.findall(r".*notice.*", request.prompt)
        return {"answer": f"wording {next(numbers)}", "quote": found[-1] if found else None}

    server.respond = last_notice
    work.write("sources/a.md", LEASE)
    work.write("sources/b.md", LEASE.replace("notice", "trial"))
    work.define(PROJECT)
    work.update()


def column(work, name, key="notice"):
    return [row[name] for row in work.json("show", key)["value"]]


def test_an_answer_stands_until_its_passage_changes_or_a_new_one_is_quoted(work, server, leases):
    before = column(work, "answer")
    for name in ("a.md", "b.md"):
        change(work, "is high", "is low", name)
    assert calls_to_update(work, server) == 2 and column(work, "answer") == before

    change(work, "30 days", "60 days", "a.md")
    change(work, "No pets", "The notice period is a week.\n\nNo pets", "b.md")
    work.update()
    assert column(work, "quote") == ["The notice period is 60 days.", "The notice period is a week."]

    change(work, "The notice period is 60 days.\n\n", "", "a.md")
    assert calls_to_update(work, server) == 1 and column(work, "quote") == [
        None,
        "The notice period is a week.",
    ]


def test_a_decision_is_flagged_only_when_its_passage_changes_or_a_newcomer_is_chosen(work, leases):
    work.edit("notice", json.dumps({"answer": "mine", "quote": "30 days"}), "--row", "a.md")
    work.lineage("accept", "notice", "--row", "b.md")
    for name in ("a.md", "b.md"):
        change(work, "is high", "is low", name)
    redefine(work, "seed=7", "seed=8")
    work.update()
    assert column(work, "status") == ["corrected", "accepted"]

    for name in ("a.md", "b.md"):
        change(work, "allowed.", "allowed.\n\nFrom May, the notice period is a year.", name)
    assert "+From May, the notice period is a year." in work.lineage("run").output
    assert column(work, "status") == ["conflict"] * 2 and column(work, "answer")[0] == "mine"
    work.lineage("resolve", "notice", "--row", "a.md", "--keep")
    work.lineage("resolve", "notice", "--row", "b.md", "--drop")
    change(work, "is low", "is fair", "a.md")
    work.update()
    assert column(work, "status") == ["corrected", "unreviewed"]
    assert column(work, "quote") == ["30 days", "From May, the notice period is a year."]


def test_a_new_field_fills_its_column_and_disturbs_no_decided_cell(work, server):
    define_tickets(work, server, ticket_rows(4), "review=True")
    work.update()
    correct(work, "0000", echo="mine")
    work.update()
    work.lineage("accept", "labels", "--row", "0001")
    redefine(work, "echo: str", "echo: str\n    length: int")
    server.respond = lambda request: label(request) | {"echo": "reworded", "length": 8}
    work.lineage("keep", "--select", "labels", "--where", "row.id == '0002'", status=None)
    work.update()
    assert column(work, "echo", "labels") == ["mine", "ticket 1", "ticket 2", "reworded"]
    assert column(work, "length", "labels") == [8] * 4 and len(server.requests) == 8
    assert column(work, "status", "labels") == ["unreviewed"] * 4
    work.lineage("plan", "--strict")

    work.lineage("accept", "labels", "--row", "0001")
    correct(work, "0000", length="9")
    assert calls_to_update(work, server) == 0
    assert column(work, "status", "labels")[:2] == ["corrected", "accepted"]
    assert (column(work, "echo", "labels")[0], column(work, "length", "labels")[0]) == ("mine", 9)


def test_an_amendment_that_is_misquoted_is_not_passed_over(work, server, leases):
    work.edit("notice", '{"answer": "mine"}', "--row", "b.md")
    for name in ("a.md", "b.md"):
        change(work, "allowed.", "allowed.\n\nFrom May, it is a year.", name)
    server.respond = lambda request: {"answer": "a year", "quote": "Notice takes twelve months."}
    work.update()
    assert column(work, "error")[0] == "its quotation is not in the source"
    assert column(work, "status") == ["unreviewed", "conflict"]


def test_a_correction_outlasts_a_failed_call_and_is_not_shipped_once_it_is_flagged(work, server, leases):
    redefine(work, "review=True", "review=True, max_failed_rows=1")
    redefine(work, "[docs, notice]", '[ld.reviewed_asset("checked", of="notice"), docs, notice]')
    work.edit("notice", '{"answer": "mine"}', "--row", "a.md")
    change(work, "allowed.", "allowed.\n\nFrom May, the notice period is a year.", "a.md")
    answering, server.respond = server.respond, lambda request: "No."
    assert "1 row of notice failed" in work.lineage("run").output
    assert column(work, "answer")[0] == "mine" and column(work, "answer", "checked") == ["mine"]
    server.respond = answering
    work.update()
    assert column(work, "status")[0] == "conflict" and column(work, "answer", "checked") == []
