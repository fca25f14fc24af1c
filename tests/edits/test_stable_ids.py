"""A correction does not go to another row just because that has come to ask the same."""

import json

import pytest

from tests.support.tickets import as_csv, correct, define_tickets, labels, redefine

ROOF, WALL, DOOR = "the roof leaks", "the wall is damp", "the door sticks"
REPLIES = """
replies = ld.llm_map_asset(
    "replies", over="labels", id_column="id", prompt="{{ row.topic }}", column_prefix="reply_", review=True,
    model=model,
)
defs = ld.definitions([tickets, labels, replies])
"""


def run_on(work, **rows):
    lines = [{"id": row, "body": body, "kind": kind} for row, (body, kind) in rows.items()]
    work.write("tickets.csv", as_csv(lines))
    work.update()


def statuses(work):
    return {row: cells["status"] for row, cells in labels(work).items() if cells["status"] != "unreviewed"}


@pytest.fixture
def table(work, server):
    define_tickets(work, server, [{"id": "a"}], "review=True")
    return work


def correct_the_roof(work):
    run_on(work, a=(ROOF, "north"), b=(WALL, "south"))
    correct(work, "a", echo="mine")
    work.update()


@pytest.fixture
def by_kind(table):
    redefine(table, "row.body", "row.kind")
    correct_the_roof(table)
    return table


def test_two_rows_swap_their_category(by_kind):
    run_on(by_kind, a=(ROOF, "south"), b=(WALL, "north"))
    assert statuses(by_kind) == {"a": "conflict"}
    by_kind.lineage("keep")
    assert statuses(by_kind) == {"a": "corrected"}


def test_a_row_leaves_as_another_of_its_category_comes(by_kind):
    run_on(by_kind, b=(WALL, "south"), z=(DOOR, "north"))
    assert statuses(by_kind) == {}
    run_on(by_kind, a=(ROOF, "north"), b=(WALL, "south"), z=(DOOR, "north"))
    assert statuses(by_kind) == {"a": "corrected"}


def test_a_text_is_edited_as_someone_else_sends_the_old_one(table):
    correct_the_roof(table)
    run_on(table, a=(f"{ROOF} badly", "north"), z=(ROOF, "west"))
    assert statuses(table) == {"a": "conflict"}


@pytest.mark.parametrize("way_out", ["keep", "edit"])
def test_a_text_is_edited_and_settled_before_the_old_one_is_sent_again(table, way_out):
    correct_the_roof(table)
    edited = {"keep": DOOR, "edit": f"{ROOF} badly"}[way_out], "north"
    run_on(table, a=edited)
    mine = table.write("mine.json", json.dumps({"topic": "idea", "urgent": True, "score": 1, "echo": "new"}))
    table.lineage(*["keep"] if way_out == "keep" else ["edit", "labels", "--row", "a", "--file", mine])
    run_on(table, a=edited, z=(ROOF, "north"))
    assert statuses(table) == {"a": "corrected"}


@pytest.fixture
def replies(table, server):
    """Gives the corrected or conflicting replies, by the text of their ticket."""
    redefine(table, "defs = ld.definitions([tickets, labels])", REPLIES)
    label = server.respond
    server.respond = lambda request: label(request) if "response_format" in request.body else "Thanks"
    run_on(table, a=(ROOF, "north"), b=(WALL, "south"))
    table.lineage("edit", "replies", "--row", "a", "--file", table.write("mine.md", "On the roof"))

    def decided():
        rows = table.json("show", "replies")["value"]
        return {row["body"]: row["reply_status"] for row in rows if row["reply_status"] != "unreviewed"}

    return decided


def test_two_rows_swap_the_label_that_a_later_step_reads(table, replies):
    correct(table, "b", topic="idea")
    table.update()
    correct(table, "a", topic="idea"), correct(table, "b", topic="bug")
    table.update()
    assert replies() == {ROOF: "conflict"}


def test_but_where_the_ids_do_change_it_goes_with_its_row_although_all_ask_the_same(table, replies):
    run_on(table, a=(WALL, "south"), b=(ROOF, "north"))
    assert replies() == {ROOF: "corrected"}


@pytest.mark.parametrize("others", [{}, {"kind": "billing"}], ids=["only an id", "with a category"])
def test_one_term_of_a_glossary_leaves_as_another_comes(table, others):
    def give(term):
        table.write("tickets.csv", as_csv([{"id": term, **others}]))

    redefine(table, "row.body", "row.id")
    give("invoice")
    table.update()
    correct(table, "invoice", echo="Rechnung")
    table.update()
    give("refund")
    table.lineage("keep")
    table.update()
    assert labels(table)["refund"]["echo"] == "refund"
    give("invoice")
    table.update()
    assert labels(table)["invoice"]["echo"] == "Rechnung"
