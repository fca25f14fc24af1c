"""What a person does while the ids of a table are changing reaches the input that they saw."""

import json

import pytest

from tests.support.tickets import (
    as_csv,
    calls_to_update,
    correct,
    define_tickets,
    labels,
    redefine,
    with_cells,
)


def give(work, *bodies):
    """Numbers the rows from 1. What follows a comma goes into a column that the prompt does not read."""
    rows = [(str(n), *body.partition(",")[::2]) for n, body in enumerate(bodies, 1)]
    work.write("tickets.csv", as_csv([dict(zip(("id", "body", "note"), row, strict=True)) for row in rows]))


def seen(work):
    return [f"{row['body']} {row['echo']} {row['status']}" for row in labels(work).values()]


def edit(work, row, echo, *options):
    typed = work.write("typed.json", json.dumps({"topic": "bug", "urgent": True, "score": 0.5, "echo": echo}))
    work.lineage("edit", "labels", "--row", row, "--file", typed, *options)


def change_the_prompt(work):
    redefine(work, '"{{ row.body }}"', '"{{ row.body }}?"')


@pytest.fixture
def table(work, server):
    define_tickets(work, server, [{"id": "1"}], "review=True")
    give(work, "a,north", "b", "c")
    work.update()
    correct(work, "1", echo="mine")
    work.update()
    return work


@pytest.mark.parametrize("is_a_new_prompt", [True, False])
def test_a_keep_leaves_each_answer_with_its_input(table, server, is_a_new_prompt):
    table.lineage("accept", "labels", "--row", "2")
    if is_a_new_prompt:
        change_the_prompt(table)
    give(table, "new", "c", "a,north", "b")
    table.lineage("keep")
    assert calls_to_update(table, server) == 1
    assert seen(table)[1:] == ["c c unreviewed", "a mine corrected", "b b unreviewed"]


def test_a_keep_does_not_hand_an_answer_to_a_row_that_has_not_changed(table):
    give(table, "a,north", "c", "c")
    table.lineage("keep")
    assert seen(table)[1:] == ["c b unreviewed", "c c unreviewed"]


def test_a_correction_in_conflict_stays_with_its_input(table):
    change_the_prompt(table)
    for bodies in (["b", "a,north"], ["b", "c", "a,north"]):
        give(table, *bodies)
        table.update()
        assert seen(table)[-1] == "a mine conflict"
    redefine(
        table, "[tickets, labels]", "[tickets, labels, ld.reviewed_asset('all', of='labels', history=True)]"
    )
    table.update()
    assert [(row["id"], row["body"]) for row in table.json("show", "all")["value"]] == [("3", "a")]
    table.lineage("resolve", "labels", "--keep")
    assert seen(table) == ["b b? unreviewed", "c c? unreviewed", "a mine corrected"]


def test_an_edit_is_of_the_row_that_was_shown_under_its_id(table):
    give(table, "c", "a,north", "b")
    table.lineage("run", "--select", "tickets")
    edit(table, "2", "for b")
    assert seen(table) == ["c c unreviewed", "a mine corrected", "b for b corrected"]
    edit(table, "3", "for c", "--base", "2")
    assert seen(table) == ["c for c corrected", "a mine corrected", "b for b corrected"]


def test_an_edit_of_an_older_version_finds_its_input_under_a_new_prompt(table):
    change_the_prompt(table)
    give(table, "c", "a,north", "b")
    table.update()
    edit(table, "3", "for c", "--base", "2")
    assert seen(table) == ["c for c conflict", "a mine conflict", "b b? unreviewed"]


def test_the_other_cells_tell_two_rows_with_one_text_apart(table):
    give(table, "a,north", "a,south")
    table.update()
    give(table, "b", "a,north", "a,south")
    table.update()
    assert seen(table)[1:] == ["a mine corrected", "a a unreviewed"]


def test_an_older_copy_does_not_withdraw_the_acceptance_of_another_input(table):
    table.lineage("accept", "labels", "--row", "2")
    left_open = table.artifact("labels.csv")
    give(table, "a,north", "c", "b")
    table.update()
    table.lineage("accept", "labels", "--row", "2")
    table.write("artifacts/labels.csv", with_cells(left_open, "2", status="unreviewed"))
    assert "would undo a later decision: row 2." in table.lineage("run").stderr
    assert seen(table)[1] == "c c accepted"


@pytest.fixture
def taken_over(table):
    """The corrected input has left, and the one that took its id has a correction of its own."""
    give(table, "new", "b", "c")
    table.update()
    edit(table, "1", "for new")
    return table


def test_a_replaced_correction_comes_back_with_its_input_once(taken_over):
    give(taken_over, "new", "b", "c", "a,north")
    taken_over.update()
    assert seen(taken_over)[::3] == ["new for new corrected", "a mine corrected"]
    taken_over.lineage("resolve", "labels", "--row", "4", "--drop")
    give(taken_over, "new", "b", "a,north")
    taken_over.update()
    assert seen(taken_over)[2] == "a a unreviewed"


def test_a_replaced_correction_comes_back_to_its_own_id(taken_over):
    give(taken_over, "a,north", "new")
    taken_over.update()
    assert seen(taken_over) == ["a mine corrected", "new for new corrected"]


@pytest.mark.parametrize("bodies", [["new", "a,north"], ["a,north", "new"]])
def test_a_replaced_correction_comes_back_in_conflict_under_a_new_prompt(taken_over, bodies):
    change_the_prompt(taken_over)
    give(taken_over, *bodies)
    taken_over.update()
    assert sorted(seen(taken_over)) == ["a mine conflict", "new for new conflict"]


@pytest.mark.parametrize("meanwhile", [["b"], ["b", "c", "d"]], ids=["its id left", "its id was taken"])
def test_a_correction_that_waits_comes_back_in_conflict_under_a_new_prompt(table, meanwhile):
    edit(table, "3", "for c")
    give(table, *(body.replace("c", "e") for body in meanwhile))
    table.update()
    change_the_prompt(table)
    give(table, "b", "e", "d", "c")
    table.update()
    assert seen(table)[2:] == ["d d? unreviewed", "c for c conflict"]


def test_a_correction_in_conflict_with_an_edited_text_follows_that_text(table):
    give(table, "the roof leaks", "b")
    table.update()
    edit(table, "1", "for the roof")
    for bodies in (["the roof leaks badly", "b"], ["b", "the roof leaks badly"]):
        give(table, *bodies)
        table.update()
    assert seen(table) == ["b b unreviewed", "the roof leaks badly for the roof conflict"]


def test_a_replaced_correction_goes_to_no_row_that_only_has_its_text(taken_over):
    give(taken_over, "new", "b", "c", "a,south")
    taken_over.update()
    assert seen(taken_over)[3] == "a a unreviewed"


@pytest.mark.parametrize("bodies", [["a,north", "new"], ["new", "a,north"]])
def test_a_replaced_correction_that_was_erased_stays_away(taken_over, bodies):
    taken_over.lineage("prune", "--erase", "mine", "--yes")
    give(taken_over, *bodies)
    taken_over.update()
    assert sorted(seen(taken_over)) == ["a a unreviewed", "new for new corrected"]


def test_a_correction_that_was_kept_and_then_dropped_stays_away(table):
    give(table, "changed")
    table.lineage("keep")
    table.lineage("resolve", "labels", "--row", "1", "--drop")
    give(table, "changed", "a,north")
    table.update()
    assert seen(table)[1] == "a a unreviewed"


@pytest.mark.parametrize("command", [["resolve", "--drop"], ["resolve", "--keep"], ["reroll"]])
def test_an_id_that_means_two_inputs_is_refused_until_a_run(table, command):
    edit(table, "3", "for c")
    give(table, "c", "a,north", "b")
    said = table.lineage(command[0], "labels", "--row", "1", *command[1:], status=1).output
    assert "row 1 no longer holds the input that it shows" in said
    table.update()
    assert seen(table) == ["c for c corrected", "a mine corrected", "b b unreviewed"]


def test_a_conflict_that_stops_runs_is_settled_under_todays_id(table):
    redefine(table, "review=True", "review=True, on_conflict='fail'")
    change_the_prompt(table)
    give(table, "b", "a,north")
    assert "edit of row 2 of labels" in table.lineage("run", status=None).output
    table.lineage("resolve", "labels", "--row", "2", "--keep")
    assert seen(table) == ["b b? unreviewed", "a mine corrected"]


def test_an_acceptance_of_an_input_that_has_another_id_is_named_as_not_taken(table):
    correct(table, "2", status="accepted", reviewer="amy")
    give(table, "a,north", "c", "b")
    assert "Not accepted, as it has another id by now" in table.lineage("run").stderr


def test_an_acceptance_is_taken_although_its_row_leaves_as_others_with_its_text_come(table):
    day = [{"id": "7", "body": "printer jams", "note": "north"}]
    table.write("tickets.csv", as_csv(day))
    table.update()
    correct(table, "7", status="accepted", reviewer="amy")
    table.write(
        "tickets.csv", as_csv([{"id": f"{n}", "body": "printer jams", "note": f"site {n}"} for n in (8, 9)])
    )
    assert "Not accepted" not in table.lineage("run").stderr
    assert seen(table) == ["printer jams printer jams unreviewed"] * 2
    table.write("tickets.csv", as_csv(day))
    table.update()
    assert seen(table) == ["printer jams printer jams accepted"]


def test_a_keep_follows_the_cells_where_the_prompt_prints_the_id(table):
    redefine(table, "{{ row.body }}", "{{ row.id }} {{ row.body }}")
    give(table, "a,south", "c", "a,north")
    table.lineage("keep")
    table.update()
    assert seen(table) == ["a 1 a unreviewed", "c c unreviewed", "a mine corrected"]


def test_a_keep_does_not_take_an_input_in_doubt_for_one_that_has_changed(table):
    give(table, "new", "b", "c", "a,south")
    table.lineage("keep")
    table.update()
    assert seen(table)[::3] == ["new mine conflict", "a a unreviewed"]


def test_a_correction_follows_although_a_small_cell_has_changed_too(table):
    give(table, "the roof leaks,9:00", "b")
    table.update()
    edit(table, "1", "mine")
    give(table, "b", "the roof leaks,9:30")
    table.update()
    assert seen(table) == ["b b unreviewed", "the roof leaks mine corrected"]


def test_a_keep_follows_the_cells_of_a_column_that_is_renamed(table):
    give(table, "b", "a,north", "c")
    table.write("tickets.csv", (table.root / "tickets.csv").read_text().replace("body", "text"))
    redefine(table, "{{ row.body }}", "{{ row.text }}?")
    table.lineage("keep")
    assert [(row["text"], row["echo"]) for row in labels(table).values()] == [
        ("b", "b"),
        ("a", "mine"),
        ("c", "c"),
    ]


def test_a_kept_correction_still_holds_for_its_first_question_after_a_move(table):
    give(table, "changed,north", "b")
    table.lineage("keep")
    for bodies in (["b", "changed,north"], ["b", "a,north"]):
        give(table, *bodies)
        table.update()
    assert seen(table) == ["b b unreviewed", "a mine corrected"]


def test_a_correction_goes_back_from_a_row_that_was_only_like_its_own(table):
    give(table, "the roof leaks,north")
    table.update()
    edit(table, "1", "for the roof")
    north, west = (
        {"id": row, "body": "the roof leaks", "note": note} for row, note in [(1, "north"), (9, "west")]
    )
    table.write("tickets.csv", as_csv([west]))
    table.update()
    assert seen(table) == ["the roof leaks for the roof corrected"]
    table.write("tickets.csv", as_csv([north, west]))
    table.update()
    assert [row["status"] for row in labels(table).values()] == ["corrected", "unreviewed"]
