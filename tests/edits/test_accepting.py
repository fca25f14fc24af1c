"""A person finds a result right, from the command line or in the table's file."""

import json

import pandas as pd
import pytest

from tests.support.reviser import is_revision, revised
from tests.support.tickets import (
    as_csv,
    calls_of,
    calls_to_update,
    correct,
    define_tickets,
    label,
    labels,
    redefine,
    rows_in,
    ticket_rows,
)


@pytest.fixture
def table(work, server, monkeypatch):
    monkeypatch.setenv("LINEAGE_AUTHOR", "runner")
    define_tickets(work, server, ticket_rows(4), "review=True")
    redefine(
        work,
        "[tickets, labels]",
        '[tickets, labels, ld.reviewed_asset("checked", of="labels", history=True)]',
    )
    work.update()


def statuses(work):
    return {
        row[-1]: (cells["status"], cells["reviewer"])
        for row, cells in labels(work).items()
        if cells["reviewer"]
    }


def checked(work):
    return {
        row["id"][-1]: (row["body"], row["status"], row["current"])
        for row in work.json("show", "checked")["value"]
    }


def set_body(work, number, body):
    rows = rows_in((work.root / "tickets.csv").read_text())
    work.write(
        "tickets.csv", as_csv([row | {"body": body} if int(row["id"]) == number else row for row in rows])
    )


def test_one_decision_names_the_version_and_spares_a_new_model(work, server, table):
    assert calls_of(work, server, "accept", "labels", "--row", "0000", "--row", "0001") == 0
    log = work.json("log", "labels")
    assert [(one["action"], one["base"]) for one in log["decisions"]] == [
        ("accept", log["versions"][-1]["version"])
    ]
    assert list(labels(work)["0000"])[-3:] == ["error", "status", "reviewer"]
    redefine(work, "gpt-4o-mini", "gpt-4o")
    server.respond = lambda request: label(request) | {"topic": "idea"}
    assert work.json("plan")["certain"]["calls"] == 2
    assert calls_to_update(work, server) == 2
    assert [row["topic"] for row in labels(work).values()] == ["bug", "bug", "idea", "idea"]
    assert statuses(work) == dict.fromkeys("01", ("accepted", "runner"))
    why = work.lineage("why", "labels", "--row", "0000").stdout
    assert "accept by runner" in why and "to gpt-4o-mini" in why
    assert "runner" not in work.lineage("blame", "labels").stdout
    work.lineage("plan", "--strict")
    work.lineage("verify")


def test_a_changed_question_stays_accepted_only_with_the_same_answer(work, server, table):
    work.lineage("accept", "labels")
    server.respond = lambda request: label(request) | {"echo": "ticket 0"}
    set_body(work, 0, "reworded")
    set_body(work, 1, "another matter")
    assert calls_to_update(work, server) == 2
    assert list(statuses(work)) == ["0", "2", "3"]
    assert calls_to_update(work, server) == 0  # the reviewed rows do not wait for answers
    assert [checked(work)[row] for row in "012"] == [
        ("ticket 0", "accepted", True),
        ("ticket 1", "accepted", False),
        ("ticket 2", "accepted", True),
    ]
    redefine(work, "gpt-4o-mini", "gpt-4o")
    assert calls_to_update(work, server) == 1
    set_body(work, 1, "ticket 1")
    assert calls_to_update(work, server) == 0
    assert len(statuses(work)) == 4 and checked(work)["1"][2]


def test_accepting_an_earlier_version_accepts_what_that_showed(work, server, table):
    server.respond = lambda request: label(request) | {"topic": "idea"}
    set_body(work, 0, "new words")
    work.update()
    work.lineage("reroll", "labels", "--row", "0001")
    work.lineage("accept", "labels@1")
    assert [(row["topic"], row["status"]) for row in labels(work).values()][:2] == [
        ("idea", "unreviewed"),
        ("bug", "accepted"),
    ]


def test_corrected_failed_and_conflicting_rows_are_not_accepted(work, server, table):
    correct(work, "0000", topic="idea")
    correct(work, "0001", topic="idea")
    work.update()
    redefine(work, "review=True", "review=True, max_failed_rows=1")
    set_body(work, 1, "changed")
    set_body(work, 2, "breaks")
    server.respond = lambda request: "no JSON"
    work.update()
    said = work.lineage("accept", "labels").stderr
    assert "is in conflict: row 0001" in said and "has no answer: row 0002" in said
    server.respond = label
    work.update()
    assert [row["status"] for row in labels(work).values()] == [
        "corrected",
        "conflict",
        "unreviewed",
        "accepted",
    ]


@pytest.mark.parametrize(
    "ending", [("reroll", "labels", "--row", "0000"), ("resolve", "labels", "--row", "0000", "--drop")]
)
def test_a_reroll_or_a_drop_ends_it_for_that_row(work, table, ending):
    work.lineage("accept", "labels")
    work.lineage(*ending)
    work.update()
    assert list(statuses(work)) == list(checked(work)) == ["1", "2", "3"]


def test_a_rollback_ends_it_where_the_value_differs(work, server, table):
    server.respond = lambda request: label(request) | {"topic": "idea"}
    work.lineage("reroll", "labels", "--row", "0000")
    work.lineage("accept", "labels")
    work.lineage("rollback", "labels", "1")
    assert labels(work)["0000"]["topic"] == "bug" and list(statuses(work)) == ["1", "2", "3"]


def test_a_keep_carries_it_over_in_the_reviewers_name(work, server, table):
    correct(work, "0000", status="accepted", reviewer="reviewer")
    work.update()
    redefine(work, "{{ row.body }}", "Label {{ row.body }}")
    work.lineage("keep")
    assert calls_to_update(work, server) == 0
    assert statuses(work) == {"0": ("accepted", "reviewer")} and checked(work)["0"][2]


def test_the_file_credits_whoever_signed_it(work, table):
    correct(work, "0000", status=" Accepted", reviewer="first")
    correct(work, "0001", topic="idea", reviewer="second")
    correct(work, "0002", topic="idea", status="accepted", reviewer="second")
    correct(work, "0003", status="accepted")
    assert "in row 0003, so runner is credited" in work.lineage("run").stderr
    assert statuses(work) == {
        "0": ("accepted", "first"),
        "1": ("corrected", "second"),
        "2": ("corrected", "second"),
        "3": ("accepted", "runner"),
    }
    assert len(checked(work)) == 4
    work.lineage("plan", "--strict")
    correct(work, "0000", score="0.9")  # under a name that this person did not type
    correct(work, "0001", reviewer="third")
    correct(work, "0003", status="unreviewed")
    work.update()
    assert statuses(work) == {
        "0": ("corrected", "runner"),
        "1": ("corrected", "third"),
        "2": ("corrected", "second"),
    }


@pytest.mark.parametrize(
    "typed", [{"status": "ok", "reviewer": "first"}, {"reviewer": "first"}, {"status": "corrected"}]
)
def test_a_mark_that_is_unclear_is_asked_about_and_stays_in_the_file(work, table, typed):
    correct(work, "0001", **typed)
    assert "To accept it, type `accepted`" in work.lineage("run").stderr
    assert statuses(work) == {} and typed.items() <= rows_in(work.artifact("labels.csv"))[1].items()


def test_a_mark_in_an_old_copy_is_for_the_value_in_that_copy(work, server, table):
    old = rows_in(work.artifact("labels.csv"))
    set_body(work, 0, "changed")
    work.update()
    work.write(
        "artifacts/labels.csv", as_csv([row | {"status": "accepted", "reviewer": "first"} for row in old])
    )
    work.update()
    assert list(statuses(work)) == ["1", "2", "3"] and checked(work)["0"] == ("ticket 0", "accepted", False)


def test_a_conflict_is_settled_in_the_file(work, table):
    correct(work, "0000", topic="idea", reviewer="first")
    work.update()
    set_body(work, 0, "changed")
    work.update()
    assert checked(work) == {"0": ("ticket 0", "corrected", False)}
    correct(work, "0000", status="corrected", reviewer="second")
    work.update()
    assert statuses(work) == {"0": ("corrected", "second")} and checked(work) == {
        "0": ("changed", "corrected", True)
    }


def test_rows_that_have_left_stay_reviewed_until_they_are_dropped(work, table):
    correct(work, "0002", topic="idea")
    work.lineage("accept", "labels", "--row", "0003")
    work.write("tickets.csv", as_csv(ticket_rows(2)))
    work.update()
    assert checked(work) == {"2": ("ticket 2", "corrected", False), "3": ("ticket 3", "accepted", False)}
    assert "edit by runner" in work.lineage("why", "labels", "--row", "0002").stdout
    for row in ("0002", "0003"):
        work.lineage("resolve", "labels", "--row", row, "--drop")
    work.lineage("plan", "--check", status=1)
    work.update()
    assert checked(work) == {}


def test_the_reviewed_rows_leave_out_saved_cells_that_break_the_contract(work, table):
    correct(work, "0000", topic="idae")
    correct(work, "0001", topic="idea")
    work.lineage("run", "--select", "checked")
    assert list(checked(work)) == ["1"]


def test_chosen_rows_are_written_to_a_file(work, table):
    work.lineage("accept", "labels", "--where", "row.echo > 'ticket 1'")
    for name in ("out.parquet", "out.csv", "out.json", "out.jsonl"):
        work.lineage("show", "labels", "--where", "row.status == 'accepted'", "--output", name)
    frame = pd.read_parquet("out.parquet")
    assert list(frame.id) == ["0002", "0003"] and (frame.urgent.dtype, frame.score.dtype) == (bool, float)
    assert len(rows_in((work.root / "out.csv").read_text())) == 2
    assert json.loads((work.root / "out.json").read_text()) == list(
        map(json.loads, (work.root / "out.jsonl").read_text().splitlines())
    )
    assert ".parquet" in work.lineage("show", "labels", "--output", "out.ods", status=2).stderr


@pytest.mark.parametrize(
    ("picking", "status", "said"),
    [
        (("--row", "9"), 2, "has no row '9'"),
        (("--where", ""), 2, "it is empty"),
        (("--where", "topic == 'bug'"), 2, "row.topic"),
        (("--where", "row.topic = 'bug'"), 2, "is no expression"),
        (("--where", "row.topik"), 1, "Did you mean `topic`"),
        (("--where", "row.id == 1"), 1, "the cell is text"),
        (("--where", "row.id > 1"), 1, "the cell is text"),
        (("--where", "row.score > 1"), 0, "No row of labels@1 matches"),
    ],
)
def test_a_bad_choice_of_rows_accepts_none(work, table, picking, status, said):
    assert said in work.lineage("accept", "labels", *picking, status=status).stderr
    assert statuses(work) == {}


def test_a_text_is_accepted_until_its_question_changes(work, server):
    work.define_memo()
    work.update()
    before = work.text("risks")
    work.lineage("accept", "risks")
    assert "has no rows" in work.lineage("accept", "risks", "--row", "1", status=2).stderr
    redefine(work, "gpt-4o-mini", "gpt-4o")
    assert calls_of(work, server, "run", "--select", "risks") == 0 and work.text("risks") == before
    assert "accept by" in work.lineage("why", "risks").stdout
    work.write("notes.md", "The roof is mended.\n")
    assert calls_of(work, server, "run", "--select", "*risks") == 1
    assert "accept by" not in work.lineage("why", "risks").stdout


def test_an_accepted_revision_goes_on_being_revised(work, server):
    work.define_memo()
    redefine(work, 'Path("risks.md")', 'Path("risks.md"), revise=True')
    server.respond = lambda request: revised(request) if is_revision(request) else request.prompt
    for size in (3, 4, 5):
        work.write("notes.md", f"The roof leaks in {size} places over the hall.\n")
        work.lineage("run", "--select", "*risks")
        if size == 3:
            work.edit("risks", work.text("risks") + "Call the roofer.")
        work.lineage("accept", "risks")
        work.lineage("plan", "--select", "*risks", "--strict")
    assert "5 places" in work.text("risks") and "Call the roofer." in work.text("risks")
    assert len(server.requests) == 3
