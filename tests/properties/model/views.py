"""Each way to look at the labels, held against the oracle."""

import json
import re
from typing import NamedTuple

from lineage_dagster.project.events import SILENT
from lineage_dagster.project.trial import try_step
from lineage_dagster.review.report import report_page
from lineage_dagster.spec.address import Address
from tests.properties.model.terms import UNREVIEWED
from tests.properties.model.world import USUAL

VIEWS = []


def view(function):
    VIEWS.append(function)
    return function


class Line(NamedTuple):
    """One row of a table: a ticket, or under `explode` one of its items."""

    row: str
    label: str | None
    status: str
    reviewer: str
    problem: str = ""


def ticket_of(record):
    return record["id"].partition("/")[0]


def items_of(row, records):
    return [record for record in records if ticket_of(record) == row]


def lines_of(table):
    lines = []
    for row, result in table.items():
        if result.answer is None:
            lines.append(Line(row, None, *UNREVIEWED, "failed" if result.kind == "missing" else result.kind))
        else:
            lines += [
                Line(row, label, *mark) for label, mark in zip(result.answer, result.marks, strict=True)
            ]
    return lines


def problem_in(error):
    if not error or "conflict" in error:
        return ""
    return "left out" if "left out" in error else "failed"


def assert_cells(world, records, expected):
    """Without `review=True` the cells name nobody, and tell only a conflict from the rest."""
    prefix, found = world.oracle.published_under.prefix, []
    for record in records:
        error = record[f"{prefix}error"]
        if world.features.review:
            mark = record[f"{prefix}status"], record[f"{prefix}reviewer"] or ""
        else:
            mark = "conflict" if "conflict" in (error or "") else "", ""
        found.append(Line(ticket_of(record), record[f"{prefix}label"] or None, *mark, problem_in(error)))
    if not world.features.review:
        expected = [
            line._replace(status="conflict" if line.status == "conflict" else "", reviewer="")
            for line in expected
        ]
    assert found == expected


def assert_corrections_swapped(world, one, other):
    """These two tickets have been published under each other's ids, which the oracle does not know."""
    oracle, records = world.oracle, world.records(world.key)
    prefix = oracle.published_under.prefix
    for old, new in ((one, other), (other, one)):
        result = oracle.published[old]
        stays_put = oracle.decisions[new].correction and oracle.published[new].kind != "corrected"
        if result.kind != "corrected" or stays_put:
            continue
        items = items_of(new, records)
        assert tuple(item[f"{prefix}label"] for item in items) == result.answer
        if world.features.review:
            authors = [item[f"{prefix}reviewer"] or None for item in items]
            assert tuple(authors) == result.correction.authors


def status_in(marks):
    """The page and the report mark each row, with or without `review=True`."""
    words = {"conflict": "conflict", "edited": "corrected", "accepted": "accepted", "failed": "failed"}
    return next((status for mark, status in words.items() if mark in marks), "unreviewed")


def status_of(line):
    return "failed" if line.problem == "failed" else line.status


@view
def published_table(world):
    assert_cells(world, world.records(world.key), lines_of(world.oracle.published))


@view
def children(world):
    if not world.is_after_a_run:
        return
    given = [
        line._replace(label=None) if line.status == "conflict" else line
        for line in lines_of(world.oracle.published)
    ]
    replies = world.records("replies")
    assert_cells(world, replies, given)
    assert [record["reply_output"] for record in replies] == [line.label for line in given]
    assert [problem_in(record["reply_error"]) for record in replies] == [
        "" if line.label else "left out" for line in given
    ]
    words = world.project.show(Address("digest")).plain().split()
    assert sorted(word for word in words if word != "all") == sorted(
        line.label for line in given if line.label
    )


@view
def reviewed_rows(world):
    if not world.is_after_a_run:
        return
    prefix, reviewed = world.oracle.published_under.prefix, world.oracle.reviewed()

    def shown(record):
        row = record["id"]
        assert row in reviewed and record["body"] in world.oracle.bodies_seen(row, reviewed[row][0])
        if world.features.explode:
            labels = [item["label"] for item in record[f"{prefix}labels"]]
        else:
            labels = [record[f"{prefix}label"]]
        return labels, *(record[prefix + name] for name in ("status", "reviewer", "current"))

    expected = {}
    for row, (result, is_current) in reviewed.items():
        seen = [label for label, mark in zip(result.answer, result.marks, strict=True) if mark != UNREVIEWED]
        expected[row] = seen, result.kind, result.person, is_current
    assert {record["id"]: shown(record) for record in world.records("examples")} == expected
    current = {row: cells for row, cells in expected.items() if cells[-1]}
    assert {record["id"]: shown(record) for record in world.records("shipped")} == current


@view
def plan(world):
    oracle = world.oracle
    steps = world.project.plan(None if world.is_after_a_run else f"*{world.key}").plan
    planned = steps[world.address]
    for row in planned.rows_to_buy:
        oracle.lose_answers_of(row, oracle.sources)
    assert set(planned.rows_to_buy) == oracle.rows_that_are("missing")
    assert planned.certain.calls == len(planned.rows_to_buy)
    assert set(planned.flagged) == oracle.rows_that_are("conflict")
    assert not planned.fails, planned.error
    if planned.is_current:
        assert_cells(world, world.records(world.key), lines_of(oracle.table()))
    if world.is_after_a_run and not planned.rows_to_buy:
        assert [address for address, step in steps.items() if step.out_of_date] == []


@view
def review_page(world):
    oracle, page = world.oracle, world.page("rows")
    is_open = oracle.page_takes_decisions
    assert bool(page["controls"]) == is_open, page["notice"]
    table = oracle.on_screen() if is_open else oracle.published
    # Until a run, a row that lost its correction shows whatever the model last said of it.
    unsettled = {
        row
        for row in (oracle.decided_since & table.keys() if is_open else ())
        if not table[row].answer or (row in oracle.bought_since and table[row].kind == "answered")
    }
    rows = [row for row in page["rows"] if ticket_of(row) not in unsettled]
    expected = [line for line in lines_of(table) if line.row not in unsettled]
    assert_cells(world, [dict(zip(page["columns"], row["cells"], strict=True)) for row in rows], expected)
    assert [status_in(row["marks"]) for row in rows] == list(map(status_of, expected))
    for row in page["rows"]:
        assert ticket_of(row) not in unsettled or status_in(row["marks"]) in ("unreviewed", "failed")


@view
def report(world):
    oracle, html = world.oracle, report_page(world.project, world.key, history=False)
    [data] = map(json.loads, re.findall(r'<script type="application/json">(.*?)</script>', html))
    label = data["columns"].index(f"{oracle.published_under.prefix}label")
    found = [
        (row.partition("/")[0], cells[label] or None, status_in(marks)) for row, cells, *marks in data["all"]
    ]
    conflicts = oracle.rows_that_are("conflict", sources=oracle.sources_read)
    assert found == [
        (line.row, line.label, "conflict" if line.row in conflicts else status_of(line))
        for line in lines_of(oracle.published)
    ]


@view
def compare(world):
    """The model `judge` always gives one answer, so the differences tell what it was compared with."""
    oracle, comparison = world.oracle, try_step(world.project, world.address, 50, "judge", SILENT)
    rows, corrected, accepted = {}, [], []
    for row, now in oracle.table().items():
        then, correction = oracle.published.get(row), now.correction
        is_unchanged = then and then.answer is not None and then.question.body == now.question.body
        if correction:
            saw_this_body = any(question.body == now.question.body for question in correction.questions)
            if now.question in correction.questions or (is_unchanged and saw_this_body):
                rows[row] = now
                corrected.append(row)
        elif is_unchanged and now.kind != "left out":
            rows[row] = then
            if (last := oracle.last_accepted(row, now.question)) and last.answer == then.answer:
                accepted.append(row)
    [usual] = world.as_json(USUAL).values()
    old = dict.fromkeys(rows, usual) | {cell.row: cell.old for cell in comparison.differences}
    assert old == {row: next(iter(world.as_json(result.answer).values())) for row, result in rows.items()}
    assert comparison.agreement[""] == (sum(rows[row].answer == USUAL for row in rows), len(rows))
    assert comparison.accuracy[""] == (0, len(corrected))
    assert comparison.on_accepted[""] == (sum(rows[row].answer == USUAL for row in accepted), len(accepted))
