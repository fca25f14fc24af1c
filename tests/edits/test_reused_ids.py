"""A correction follows its input to a row that people have decided on, and goes back."""

import pytest

from tests.support.days import LATEST, OLD, RECENT, define_days, labels_of, mark, write_day
from tests.support.tickets import as_csv, calls_to_update, correct, define_tickets, labels, redefine


def give(work, **bodies):
    work.write("tickets.csv", as_csv([{"id": row, "body": body} for row, body in bodies.items()]))


def seen(work):
    return {row: (cells["echo"], cells["status"], cells["reviewer"]) for row, cells in labels(work).items()}


@pytest.fixture
def table(work, server):
    define_tickets(work, server, [{"id": "a", "body": "x"}, {"id": "b", "body": "y"}], "review=True")
    work.update()
    correct(work, "a", echo="mine", reviewer="bob")
    work.update()
    return work


@pytest.mark.parametrize("meanwhile", [{"a": "y", "b": "x"}, {"b": "x"}], ids=["swapped", "left"])
def test_an_acceptance_is_named_as_it_lapses_and_comes_back(table, server, monkeypatch, meanwhile):
    correct(table, "b", status="accepted", reviewer="amy")
    redefine(table, "model=model", "model=ld.Model('gpt-4o')")
    table.update()
    before = seen(table)
    assert before == {"a": ("mine", "corrected", "bob"), "b": ("y", "accepted", "amy")}
    for turn in range(2):
        give(table, **meanwhile)
        assert "no longer stands: row b (amy)" in table.lineage("run").stderr
        assert seen(table)["b"] == before["a"]
        give(table, **meanwhile, c="x and y")
        table.update()
        table.lineage("prune", "--keep-versions", "1", "--answers", "--yes")
        table.lineage("export", f"../bundle{turn}")
        monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///store{turn}.db")
        table.lineage("import", f"../bundle{turn}")
        give(table, a="x", b="y")
        assert calls_to_update(table, server) == 0 and seen(table) == before
    table.lineage("plan", "--check")


def test_an_acceptance_that_a_person_has_ended_stays_ended(table):
    correct(table, "b", status="accepted", reviewer="amy")
    table.update()
    correct(table, "b", echo="better", reviewer="cy")
    table.update()
    for bodies in ({"a": "y", "b": "x"}, {"a": "x", "b": "y"}, {"a": "x", "b": "z", "c": "y"}):
        give(table, **bodies)
        table.update()
    give(table, a="x", b="y", c="y")
    table.update()
    assert seen(table)["b"] == ("y", "unreviewed", None)
    assert seen(table)["c"] == ("better", "corrected", "cy")


def test_two_corrections_meet_and_the_one_that_gave_way_comes_back(table):
    correct(table, "b", echo="hers", reviewer="amy")
    table.update()
    before = seen(table)
    give(table, b="x")
    said = table.lineage("run").stderr
    assert "bob's edit of row a of labels has followed its input to row b" in said
    assert "where it would replace amy's" in said
    table.lineage("resolve", "labels", "--keep")
    assert seen(table) == {"b": before["a"]}
    give(table, a="x", b="y")
    table.update()
    assert seen(table) == before


def test_two_corrections_are_in_conflict_only_until_one_finds_its_input(table):
    correct(table, "b", echo="hers", reviewer="amy")
    table.update()
    before = seen(table)
    give(table, b="x")
    table.update()
    assert seen(table)["b"][1] == "conflict"
    give(table, b="x", c="y")
    table.update()
    assert seen(table) == {"b": before["a"], "c": before["b"]}


def test_the_run_names_reviewed_rows_that_gain_a_field_once(table, server):
    correct(table, "b", status="accepted", reviewer="amy")
    table.update()
    redefine(table, "    echo: str", "    echo: str\n    why: str")
    answer = server.respond
    server.respond = lambda request: answer(request) | {"why": "so"}
    assert "nobody has seen their new field: row a, row b." in table.lineage("run").stderr
    give(table, a="x", b="y", c="z")
    assert "new field" not in table.lineage("run").stderr


def test_a_correction_follows_although_its_id_now_holds_a_row_that_is_left_out(table):
    redefine(table, "review=True", "review=True, where=\"row.body != 'spam'\"")
    give(table, a="spam", b="y", c="x")
    table.update()
    assert seen(table)["c"] == ("mine", "corrected", "bob")


def test_a_correction_waits_for_its_own_row_while_that_is_left_out(table):
    redefine(table, "review=True", "review=True, where=\"row.id != 'a'\"")
    give(table, a="x", b="y", c="x")
    table.update()
    assert seen(table)["c"] == ("x", "unreviewed", None)
    redefine(table, "!= 'a'", "!= 'z'")
    table.update()
    assert seen(table)["a"] == ("mine", "corrected", "bob")


def test_an_acceptance_that_came_back_follows_its_row_to_another_partition(work, server):
    def run_on(old, recent):
        write_day(work, OLD, p="p", q="q", **old), write_day(work, RECENT, r="r", s="s", **recent)
        write_day(work, LATEST, z="z")
        work.update()

    define_days(work, server)
    run_on({"a": "x", "b": "y"}, {})
    mark(work, OLD, "a", topic="idea", reviewer="bob")
    mark(work, OLD, "b", status="accepted", reviewer="amy")
    run_on({"a": "x", "b": "y"}, {})
    run_on({"a": "y", "b": "x"}, {})
    run_on({"a": "x", "b": "y"}, {})
    run_on({"a": "x"}, {"b": "y"})
    assert labels_of(work, RECENT)["b"]["reviewer"] == "amy"


def test_an_old_conflict_is_not_put_down_to_a_later_change(table):
    redefine(table, '"{{ row.body }}"', '"New: {{ row.body }}"')
    assert "before a change: the prompt changed." in table.lineage("run").stderr
    give(table, a="x", b="z")
    assert "before a change.\n" in table.lineage("run").stderr
