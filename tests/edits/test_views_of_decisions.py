"""Decisions that `compare`, a rollback, a keep and a saved file must each read as the table does."""

import json

import pytest

from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.project.project import Project
from lineage_dagster.project.review import ProjectReview
from lineage_dagster.spec.address import Address
from tests.support.reports import claims, define_report
from tests.support.tickets import (
    as_csv,
    correct,
    define_tickets,
    label,
    labels,
    redefine,
    ticket_rows,
    with_cells,
)

LABELS = Address("labels")


def reword_first_ticket(work, body):
    first, second = ticket_rows(2)
    work.write("tickets.csv", as_csv([first | {"body": body}, second]))


def statuses(rows):
    return [(row["status"], row["reviewer"]) for row in rows.values()]


@pytest.fixture
def in_conflict(work, server):
    """Version 3 flags the first ticket's correction."""
    define_tickets(work, server, ticket_rows(2), "review=True")
    work.update()
    correct(work, "0000", topic="idea")
    work.update()
    reword_first_ticket(work, "other words")
    work.update()


def test_a_rollback_settles_no_conflict(work, in_conflict):
    work.lineage("resolve", "labels", "--drop")
    work.lineage("rollback", "labels", "3")
    assert statuses(labels(work))[0] == ("conflict", "editor")
    reword_first_ticket(work, "ticket 0")
    work.update()
    assert statuses(labels(work))[0] == ("corrected", "editor")


def test_compare_and_the_page_read_a_conflict_and_an_unpublished_acceptance(work, in_conflict):
    with Project.load() as project:
        with ProjectReview(project).table(LABELS) as held:
            held.open.decide_row("0001", Instruction(accept=True, request=held.open.seen("0001")))
        with ProjectReview(project).table(LABELS, "3") as held:
            assert "conflict" in held.table.grid.row(0).marks
    scores = work.json("compare", "labels")
    assert [scores[name]["rows"] for name in ("agreement", "accuracy", "on_accepted")] == [1, 0, 1]


def test_a_saved_file_is_not_taken_for_a_version_with_other_columns(work, server):
    define_tickets(work, server, ticket_rows(2), "review=True")
    work.update()
    redefine(work, "review=True", "review=True, column_prefix='new_'")
    work.update()
    saved = with_cells(
        work.artifact("labels.csv"), "0000", new_topic="idea", new_score="1", new_reviewer="ann"
    )
    work.write("artifacts/labels.csv", saved)
    work.update()
    assert [labels(work)["0000"][name] for name in ("new_topic", "new_reviewer")] == ["idea", "ann"]


def test_a_signed_correction_is_not_taken_for_a_copy_with_an_earlier_one(work, server):
    define_tickets(work, server, ticket_rows(2), "review=True")
    work.update()
    for echo in ("first", "second"):
        correct(work, "0000", echo=echo, status="corrected", reviewer="ann")
        assert "looks like a copy" not in work.lineage("run").output
        assert labels(work)["0000"]["echo"] == echo
        work.lineage("resolve", "labels", "--row", "0000", "--drop")


def test_each_item_keeps_its_own_review_through_a_keep_a_rollback_and_a_lapse(work, server, monkeypatch):
    define_report(work, server, {"a.md": "cost:high cost:rising risk:flood"}, "review=True")
    examples = 'ld.reviewed_asset("examples", of="claims", history=True)'
    redefine(work, "[docs, claims, sections, everything]", f"[docs, claims, {examples}]")
    work.update()
    for person, claim in (("ann", "high"), ("editor", "rising")):
        monkeypatch.setenv("LINEAGE_AUTHOR", person)
        work.edit("claims", json.dumps({"topic": "price"}), "--row", claims(work)[claim]["id"])
    corrected = [("corrected", "ann"), ("corrected", "editor")]

    redefine(work, '"{{ row.text }}"', '"In {{ row.text }}"')
    work.lineage("run", "--select", "examples")
    [lapsed] = work.json("show", "examples")["value"]
    assert [item["claim"] for item in lapsed["claims"]] == ["high", "rising"] and not lapsed["current"]

    redefine(work, '"In {{ row.text }}"', '"{{ row.text }}"')
    work.lineage("resolve", "claims", "--row", claims(work)["high"]["id"], "--drop")
    work.lineage("rollback", "claims", "3")
    assert statuses(claims(work)) == [*corrected, ("unreviewed", None)]

    work.lineage("accept", "claims")
    redefine(work, '"{{ row.text }}"', '"In {{ row.text }}"')
    work.lineage("keep", "--select", "claims")
    assert statuses(claims(work)) == [*corrected, ("accepted", "editor")]


def test_a_keep_does_not_bring_back_a_correction_that_was_undone(work, in_conflict):
    with Project.load() as project, ProjectReview(project).table(LABELS) as held:
        held.open.decide_row("0000", Instruction(resolve="drop", request=held.open.seen("0000")))
    redefine(work, "seed=7", "seed=8")
    work.lineage("keep")
    work.update()
    assert labels(work)["0000"]["topic"] == "bug"


def test_an_acceptance_that_is_kept_and_not_yet_published_outlasts_the_model(work, server):
    define_tickets(work, server, ticket_rows(1), "review=True")
    work.update()
    work.lineage("accept", "labels")
    work.write("tickets.csv", as_csv([row | {"body": f"new {row['id']}"} for row in ticket_rows(2)]))
    assert "needs a call" in work.lineage("keep").output
    redefine(work, "seed=7", "seed=8")
    work.update()
    assert server.prompts == ["ticket 0", "new 0001"] and statuses(labels(work))[0] == ("accepted", "editor")


def test_a_kept_correction_is_shipped_with_the_input_that_its_row_has_returned_to(work, in_conflict):
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.reviewed_asset("checked", of="labels")]')
    work.lineage("resolve", "labels", "--keep")
    reword_first_ticket(work, "ticket 0")
    work.update()
    assert [row["body"] for row in work.json("show", "checked")["value"]] == ["ticket 0"]


def test_an_answer_that_new_examples_will_replace_is_not_shipped(work, server):
    define_tickets(work, server, ticket_rows(2), "keep_across=['style']")
    redefine(work, "{{ row.body }}", "{{ style }} {{ row.body }}")
    others = 'ld.file_asset("style", "style.md"), ld.reviewed_asset("checked", of="labels")'
    redefine(work, "[tickets, labels]", f"[tickets, labels, {others}]")
    server.respond = lambda request: label(request) | {"echo": request.prompt.split()[0]}
    work.write("style.md", "plain")
    work.update()
    reword_first_ticket(work, "other words")
    work.update()
    work.lineage("accept", "labels", "--row", "0000")
    reword_first_ticket(work, "ticket 0")
    work.write("style.md", "terse")
    work.update()
    assert labels(work)["0000"]["echo"] == "terse" and work.json("show", "checked")["value"] == []
