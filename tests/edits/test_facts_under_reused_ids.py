"""Under `evidence=`, a decision on a paragraph that rows share does not pass to a row that takes its id."""

import itertools
import json

import pytest

from tests.support.facts import FACTS_OF_ROWS, correct, facts
from tests.support.tickets import as_csv, redefine

SHARED = "No news this week."
ROOF, DOOR, LIFT, BELL = "The roof leaks.", "A door jams often.", "Our lift is slow.", "Nobody hears a bell."
OTHER = (9, BELL, "east")


@pytest.fixture(params=["schema=Fact", "schema=Facts, explode='facts'"])
def tickets(request, work, server):
    numbers = itertools.count()

    def respond(_):
        fact = {"fact": f"wording {next(numbers)}", "quote": SHARED}
        return {"facts": [fact]} if "explode" in request.param else fact

    server.respond = respond
    work.define(FACTS_OF_ROWS.replace("KEY", "facts").replace("SHAPE", request.param))
    return work


def save_rows(work, *rows):
    lines = [
        {"id": row, "body": f"{SHARED}\n\n{own}"} | {f"cell{n}": cell for n, cell in enumerate(cells)}
        for row, own, *cells in rows
    ]
    work.write("tickets.csv", as_csv(lines))


def give(work, *rows):
    save_rows(work, *rows)
    work.update()


def row_of(work, own):
    return next(row["id"] for row in facts(work) if row["body"].endswith(own))


def marks(work):
    return {
        row["body"].removeprefix(SHARED).strip(): row["status"]
        for row in facts(work)
        if row["status"] != "unreviewed"
    }


def corrected(work, *rows):
    give(work, *rows)
    correct(work, row_of(work, ROOF), fact="mine")


@pytest.mark.parametrize("is_away_first", [False, True])
def test_a_correction_is_in_conflict_under_a_reused_id_until_its_row_returns(tickets, is_away_first):
    corrected(tickets, (1, ROOF, "north"), OTHER)
    if is_away_first:
        give(tickets, OTHER)
    save_rows(tickets, (1, DOOR, "west"), OTHER)
    said = tickets.lineage("run").stderr
    assert marks(tickets) == {DOOR: "conflict"} and "another input may have taken the id" in said
    give(tickets, (1, LIFT, "south"), OTHER)
    assert marks(tickets) == {LIFT: "conflict"}
    give(tickets, (1, LIFT, "south"), OTHER, (5, ROOF, "north"))
    assert marks(tickets) == {ROOF: "corrected"}
    assert len({row["id"] for row in facts(tickets)}) == len(facts(tickets)) == 3
    tickets.lineage("plan", "--check")


def test_an_acceptance_is_in_conflict_under_a_reused_id_until_the_change_is_undone(tickets):
    give(tickets, (1, ROOF, "north"), OTHER)
    tickets.lineage("accept", "facts", "--row", row_of(tickets, ROOF))
    give(tickets, (1, DOOR, "west"), OTHER)
    assert marks(tickets) == {DOOR: "conflict"}
    give(tickets, (1, ROOF, "north"), OTHER)
    assert marks(tickets) == {ROOF: "accepted"}


def test_a_person_can_say_that_it_is_the_same_row(tickets):
    corrected(tickets, (1, ROOF, "north"), OTHER)
    give(tickets, (1, DOOR, "west"), OTHER)
    tickets.lineage("resolve", "facts", "--row", row_of(tickets, DOOR), "--keep")
    give(tickets, (2, DOOR, "west"), OTHER)
    assert marks(tickets) == {DOOR: "corrected"}


def test_a_correction_typed_before_the_id_was_reused_is_in_conflict(tickets):
    give(tickets, (1, ROOF, "north"), OTHER)
    row, base = row_of(tickets, ROOF), tickets.json("log", "facts")["versions"][0]["number"]
    give(tickets, (1, DOOR, "west"), OTHER)
    tickets.edit("facts", json.dumps({"fact": "mine"}), "--row", row, "--base", str(base))
    assert marks(tickets) == {DOOR: "conflict"}


def test_a_correction_follows_a_row_that_gains_a_reply_and_a_date_as_its_id_is_taken(tickets):
    corrected(tickets, (1, ROOF, "north", "May"), (*OTHER, "May"))
    give(
        tickets,
        (1, DOOR, "west", "June"),
        (2, longer := f"{ROOF}\n\n{LIFT}", "north", "June"),
        (*OTHER, "June"),
    )
    assert marks(tickets) == {longer: "corrected"}


def test_a_renumbering_puts_a_rewritten_row_in_doubt(tickets):
    corrected(tickets, (1, ROOF), (2, BELL))
    give(tickets, (1, DOOR), (2, "The roof leaked."), (3, BELL))
    assert marks(tickets) == {DOOR: "conflict"}


def test_a_status_that_stays_under_the_old_id_does_not_hold_a_correction_there(tickets):
    corrected(tickets, (1, ROOF, "north", "open"), (2, BELL, "east", "open"))
    give(tickets, (1, DOOR, "west", "open"), (2, ROOF, "north", "closed"), (3, BELL, "east", "closed"))
    assert marks(tickets) == {ROOF: "corrected"}


def test_a_correction_comes_back_with_a_row_that_was_edited_before_it_left(tickets):
    corrected(tickets, (1, ROOF, "north", "May"), (*OTHER, "May"))
    give(tickets, (1, longer := f"{ROOF}\n\n{LIFT}", "north", "June"), (*OTHER, "May"))
    give(tickets, (*OTHER, "May"))
    give(tickets, (2, ROOF, "west", "May"), (3, longer, "north", "June"), (*OTHER, "May"))
    assert marks(tickets) == {longer: "corrected"}


def test_rows_are_followed_while_where_leaves_them_out(tickets):
    redefine(tickets, "review=True,", "review=True, where=\"row.cell1 == 'open'\",")
    other = (*OTHER, "open")
    corrected(tickets, (1, ROOF, "north", "open"), (2, DOOR, "west", "open"), other)
    correct(tickets, row_of(tickets, DOOR), fact="mine too")
    give(tickets, (1, ROOF, "north", "closed"), (2, DOOR, "west", "closed"), other)
    give(tickets, (2, ROOF, "north", "closed"), (3, DOOR, "west", "closed"), other)
    give(tickets, (2, ROOF, "north", "open"), (3, LIFT, "south", "open"), other)
    assert marks(tickets) == {ROOF: "corrected", LIFT: "conflict"}
    assert next(row["fact"] for row in facts(tickets) if row["cell0"] == "north") == "mine"


def test_a_row_with_the_same_text_does_not_get_the_corrections_of_both(tickets):
    def corrections():
        return {(row["cell0"], row["fact"]) for row in facts(tickets) if row["status"] == "corrected"}

    give(tickets, (1, ROOF, "north"), (2, ROOF, "west"))
    for row in facts(tickets):
        correct(tickets, row["id"], fact=f"of {row['cell0']}")
    give(tickets, (1, ROOF, "west"))
    assert ("west", "of north") not in corrections()
    give(tickets, (1, ROOF, "west"), (2, ROOF, "north"))
    assert corrections() == {("north", "of north"), ("west", "of west")}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param((1, ROOF), (1, DOOR), id="no other cell"),
        pytest.param((1, ROOF, "east"), (1, DOOR, "east"), id="no other cell changes"),
        pytest.param((1, ROOF, "May"), (1, "The roof leaked.", "June"), id="a small edit"),
        pytest.param(
            (1, f"{ROOF}\n\n{LIFT}", "May"), (1, f"{ROOF}\n\n{DOOR}", "June"), id="half of it stays"
        ),
        pytest.param(("north", ROOF, "May"), ("north", DOOR, "June"), id="the id is a name"),
    ],
)
def test_an_edited_row_keeps_its_correction(tickets, before, after):
    other = (*OTHER, "east")[: len(before)]
    give(tickets, before, other)
    correct(tickets, row_of(tickets, before[1]), fact="mine")
    give(tickets, after, other)
    assert marks(tickets) == {after[1]: "corrected"}


def test_a_cell_that_stays_does_not_vouch_for_a_row(tickets):
    corrected(tickets, (1, ROOF, "north", "open"), (*OTHER, "open"))
    give(tickets, (1, DOOR, "north", "new"), (*OTHER, "open"))
    assert marks(tickets) == {DOOR: "conflict"}


def test_rows_with_one_text_are_told_apart_by_their_other_cells(tickets):
    give(tickets, (1, ROOF, "north"), (2, ROOF, "west"))
    correct(tickets, facts(tickets)[0]["id"], fact="mine")
    for customers in (["west", "north"], ["south", "west", "north"], ["north", "south"]):
        give(tickets, *((n, ROOF, name) for n, name in enumerate(customers, 1)))
        decided = [(row["cell0"], row["status"]) for row in facts(tickets) if row["status"] != "unreviewed"]
        assert decided == [("north", "corrected")]


SIGNATURE = "Ann Example, head of buildings and grounds, north campus, available on Mondays and Thursdays"
LONG = "It began after the storm of last week, and it has not stopped since, whatever we have tried."


@pytest.mark.parametrize(("new_id", "shown"), [(5, []), (1, ["conflict"])])
def test_a_signature_does_not_make_two_tickets_one(tickets, new_id, shown):
    first, other = f"{ROOF}\n\n{SIGNATURE}", (*OTHER, "R9", "April")
    give(tickets, (1, first, "north", "R1", "May"), other)
    correct(tickets, row_of(tickets, first), fact="mine")
    give(tickets, (new_id, f"{DOOR}\n\n{SIGNATURE}", "north", "R5", "June"), other)
    assert list(marks(tickets).values()) == shown


@pytest.mark.parametrize(
    "edited", [LONG.replace("storm", "strom"), LONG.replace(", ", ",\n")], ids=["a typo", "new line ends"]
)
def test_a_correction_follows_a_row_that_is_touched_up_as_its_id_is_taken(tickets, edited):
    give(tickets, (1, first := f"{ROOF}\n\n{LONG}"), (9, BELL))
    correct(tickets, row_of(tickets, first), fact="mine")
    give(tickets, (1, DOOR), (2, second := f"{ROOF}\n\n{edited}"), (9, BELL))
    assert marks(tickets) == {second: "corrected"}


@pytest.mark.parametrize("new_id", [1, 2])
def test_a_row_is_known_by_most_of_the_cells_that_only_it_has(tickets, new_id):
    other = (*OTHER, "R9", "April")
    corrected(tickets, (1, ROOF, "north", "R1", "May"), other)
    give(tickets, (new_id, DOOR, "north", "R1", "June"), other)
    assert marks(tickets) == {DOOR: "corrected"}


def test_a_row_number_is_no_sign_of_which_row_it_is(tickets):
    corrected(tickets, (1, ROOF, "1", "May"), (2, BELL, "2", "April"))
    give(tickets, (1, DOOR, "1", "May"), (2, BELL, "2", "April"), (3, ROOF, "3", "May"))
    assert marks(tickets) == {ROOF: "corrected"}


def test_its_text_and_its_reference_outweigh_two_dates(tickets):
    other = (BELL, "R9", "April", "Monday")
    corrected(tickets, (1, ROOF, "R1", "May", "Friday"), (2, *other))
    give(tickets, (1, *other), (2, ROOF, "R1", "June", "Sunday"))
    assert marks(tickets) == {ROOF: "corrected"}


def test_a_stock_sentence_does_not_make_two_renumbered_tickets_one(tickets):
    corrected(tickets, (1, ROOF, "R1", "north"), (2, BELL, "R2", "east"))
    give(tickets, (1, longer := f"{LIFT}\n\n{ROOF}", "R9", "west"), (3, BELL, "R2", "east"))
    assert marks(tickets) == {longer: "conflict"}
