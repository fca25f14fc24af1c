"""People's decisions on a table whose schema changes before or after them."""

import json

import pytest

from lineage_dagster.testing import Reply
from tests.support.facts import define_facts, fact, facts
from tests.support.tickets import (
    as_csv,
    calls_to_update,
    correct,
    define_tickets,
    label,
    labels,
    redefine,
    ticket_rows,
    with_cells,
)

REQUIRED_OR_NOT = pytest.mark.parametrize("field", ["int", "int | None = None", "int = 0"])


@pytest.fixture
def table(work, server):
    define_tickets(work, server, ticket_rows(2), "review=True")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.reviewed_asset("checked", of="labels")]')
    work.update()
    return work


def add_length(work, server, field="int", length=8):
    redefine(work, "echo: str", f"echo: str\n    length: {field}")
    server.respond = lambda request: label(request) | {"length": length}


def first(work, *columns):
    return [labels(work)["0000"][name] for name in columns]


def shipped(work):
    return work.json("show", "checked")["value"]


@REQUIRED_OR_NOT
def test_a_row_that_is_saved_before_a_new_field_has_run_is_taken(table, server, field):
    correct(table, "0000", echo="mine", reviewer="bob")
    add_length(table, server, field)
    table.update()
    assert first(table, "echo", "length", "status") == ["mine", 8, "unreviewed"] and shipped(table) == []
    table.lineage("accept", "labels", "--row", "0000")
    assert first(table, "echo", "length", "status", "reviewer") == ["mine", 8, "corrected", "bob, editor"]


def test_so_is_one_in_a_file_that_stayed_open_meanwhile(table, server):
    left_open = table.artifact("labels.csv")
    add_length(table, server)
    table.update()
    table.write("artifacts/labels.csv", with_cells(left_open, "0000", echo="mine"))
    assert calls_to_update(table, server) == 0
    assert first(table, "echo", "length", "status") == ["mine", 8, "unreviewed"]


def test_a_row_that_suits_neither_schema_is_refused_for_what_was_typed(table, server):
    correct(table, "0000", topic="nonsense")
    add_length(table, server)
    said = table.lineage("run").output
    assert "row 0000: `topic`" in said and "`length`" not in said and first(table, "topic") == ["bug"]


def test_a_saved_row_that_only_the_new_schema_refuses_is_in_conflict(table, server):
    correct(table, "0000", topic="idea")
    redefine(table, '"bug", "idea"', '"bug", "wish"')
    table.update()
    assert first(table, "topic", "status") == ["idea", "conflict"] and shipped(table) == []


def test_a_saved_fact_is_taken_as_its_items_gain_a_field(work, server):
    define_facts(work, server)
    work.update()
    item = fact(work, "deck")["id"]
    work.write("artifacts/facts.csv", with_cells(work.artifact("facts.csv"), item, fact="mine"))
    redefine(work, "    quote: str", "    quote: str\n    topic: str")
    work.update()
    [row] = [row for row in facts(work) if row["id"] == item]
    assert (row["fact"], row["status"]) == ("mine", "unreviewed") and row["topic"]


@REQUIRED_OR_NOT
def test_a_new_field_that_a_person_types_before_any_run_is_theirs(table, server, field):
    add_length(table, server, field)
    typed = {"topic": "idea", "urgent": False, "score": 1, "echo": "mine", "length": 3}
    table.write("row.json", json.dumps(typed))
    table.lineage("edit", "labels", "--row", "0000", "--file", "row.json", status=None)
    table.update()
    assert first(table, "echo", "length", "status") == ["mine", 3, "corrected"]


@pytest.fixture
def completed(table, server):
    correct(table, "0000", echo="mine")
    table.update()
    add_length(table, server, "int | None")
    table.update()
    return table


@pytest.mark.parametrize(
    ("old", "new", "column"),
    [("{{ row.body }}", "Label {{ row.body }}", "echo"), ("echo:", "quote:", "quote")],
)
def test_a_keep_holds_the_cell_that_a_corrected_row_has_gained(completed, server, old, new, column):
    redefine(completed, old, new)
    server.respond = lambda request: label(request) | {"length": 9}
    completed.lineage("keep", "--select", "labels")
    assert calls_to_update(completed, server) == 0 and len(server.requests) == 4
    assert (
        first(completed, column, "length", "status") == ["mine", 8, "unreviewed"] and shipped(completed) == []
    )
    completed.lineage("plan", "--check")
    completed.lineage("accept", "labels", "--row", "0000")
    assert first(completed, column, "length", "status") == ["mine", 8, "corrected"]


def test_a_correction_that_is_kept_across_a_renaming_and_a_new_field_takes_that_field(table, server):
    correct(table, "0000", echo="mine")
    table.update()
    redefine(table, "echo: str", "quote: str\n    length: int | None = None")
    server.respond = lambda request: label(request) | {"quote": "theirs", "length": 8}
    table.lineage("keep", "--select", "labels", status=None)
    table.update()
    assert first(table, "quote", "length", "status") == ["mine", 8, "unreviewed"]


@pytest.mark.parametrize(
    ("old", "new"), [("echo: str", "echo: str\n    late: bool"), ("model=model", "model=ld.Model('other')")]
)
def test_so_does_a_keep_across_a_change_that_puts_it_in_no_conflict(completed, server, old, new):
    redefine(completed, old, new)
    server.respond = lambda request: label(request) | {"length": 9, "late": True}
    completed.lineage("keep", status=None)
    completed.update()
    assert first(completed, "echo", "length", "status") == ["mine", 8, "unreviewed"]


def test_a_keep_carries_a_renaming_beside_a_field_of_its_type_that_came_earlier(table, server):
    correct(table, "0000", echo="mine")
    table.update()
    add_length(table, server, "str", "long")
    table.update()
    redefine(table, "echo:", "quote:")
    table.lineage("keep")
    assert first(table, "quote", "length", "status") == ["mine", "long", "unreviewed"]


def test_a_kept_renaming_is_not_put_in_doubt_by_a_later_field_of_its_type(table, server):
    table.lineage("accept", "labels", "--row", "0000")
    accepted = first(table, "echo")
    redefine(table, "echo:", "quote:")
    table.lineage("keep")
    redefine(table, "quote: str", "quote: str\n    remark: str")
    server.respond = lambda request: label(request) | {"quote": "anew", "remark": "new"}
    table.update()
    assert first(table, "quote", "remark", "status") == [*accepted, "new", "unreviewed"]


@pytest.mark.parametrize("reply", ["the model's", "mine"])
@pytest.mark.parametrize("verb", ["run", "keep"])
@pytest.mark.parametrize("between", ["echo: str\n    reply: str", "# neither"])
def test_a_field_that_goes_and_one_that_comes_in_another_run_are_not_one(table, server, between, verb, reply):
    correct(table, "0000", echo="mine")
    table.update()
    server.respond = lambda request: label(request) | {"reply": reply}
    for old, new in [("echo: str", between), (between, "reply: str")]:
        redefine(table, old, new)
        table.lineage(verb, status=None)
        table.update()
    for _ in range(2):
        table.lineage("run")
        assert first(table, "reply", "status") == [reply, "conflict" if verb == "run" else "unreviewed"]
        assert shipped(table) == []


@pytest.mark.parametrize(
    ("between", "reply"),
    [("echo: str\n    reply: str", "the model's"), ("# neither", "the model's"), ("quote: str", "mine")],
)
def test_a_row_that_is_away_meanwhile_returns_with_its_text_only_in_a_renamed_field(
    table, server, between, reply
):
    correct(table, "0000", echo="mine")
    table.update()
    server.respond = lambda request: label(request) | {"reply": "the model's", "quote": "the model's"}
    table.write("tickets.csv", as_csv(ticket_rows(2)[1:]))
    for old, new in [("echo: str", between), (between, "reply: str")]:
        redefine(table, old, new)
        table.update()
    table.write("tickets.csv", as_csv(ticket_rows(2)))
    table.lineage("run")
    assert first(table, "reply", "status") == [reply, "conflict"] and shipped(table) == []


def replace_echo_in_two_runs(work, server):
    server.respond = lambda request: label(request) | {"reply": "the model's"}
    for old, new in [("echo: str", "# neither"), ("# neither", "reply: str")]:
        redefine(work, old, new)
        work.update()


def test_nor_does_its_text_change_fields_in_a_store_that_lacks_the_versions_between(table, server):
    correct(table, "0000", echo="mine")
    table.update()
    table.write("tickets.csv", as_csv(ticket_rows(2)[1:]))
    replace_echo_in_two_runs(table, server)
    table.lineage("export", "bundle")
    for path in (table.root / ".lineage").glob("store.db*"):
        path.unlink()
    table.lineage("import", "bundle")
    table.write("tickets.csv", as_csv(ticket_rows(2)))
    for _ in range(2):
        table.lineage("run")
        assert first(table, "reply", "status") == ["the model's", "conflict"]


def test_a_rollback_does_not_take_them_for_one_either(table, server):
    correct(table, "0000", echo="mine")
    table.update()
    replace_echo_in_two_runs(table, server)
    said = table.lineage("rollback", "labels", "2", status=1).output
    assert "it has `echo`, and the schema now has `reply`" in said
    assert first(table, "reply", "status") == ["the model's", "conflict"]


def test_keeping_a_correction_names_the_cell_that_has_no_field_left(table, server):
    correct(table, "0000", echo="mine")
    table.update()
    redefine(table, "echo: str", "length: int")
    server.respond = lambda request: label(request) | {"length": 8}
    table.update()
    said = table.lineage("resolve", "labels", "--row", "0000", "--keep").output
    assert "fits today's fields: it has `echo`, and the schema now has `length`" in said


def test_compare_scores_a_correction_only_on_the_cells_that_its_person_saw(completed):
    said = completed.lineage("compare", "labels").stdout
    agreement, on_corrections = said.split("Right on people's corrections")
    assert "length: 2 of 2" in agreement and "→ 8" not in agreement and "length" not in on_corrections


def test_an_acceptance_does_not_pass_to_a_field_that_replaces_its_own(table, server):
    table.lineage("accept", "labels")
    redefine(table, "urgent: bool", "spam: bool")
    server.respond = lambda request: label(request) | {"spam": True}
    assert "acceptances of labels lapse" in table.lineage("run").output
    table.update()
    assert first(table, "spam", "status") == [True, "unreviewed"] and shipped(table) == []


@pytest.mark.parametrize(("old", "new"), [("echo:", "quote:"), ("echo: str", "pass")])
def test_a_saved_row_stands_whole_when_a_change_of_schema_is_undone(table, server, old, new):
    correct(table, "0000", echo="mine")
    redefine(table, old, new)
    server.respond = lambda request: label(request) | {"quote": "theirs"}
    table.update()
    assert first(table, "status") == ["conflict"]
    redefine(table, new, old)
    table.update()
    assert first(table, "echo", "status") == ["mine", "corrected"]


def test_a_second_edit_of_the_whole_table_ships_no_default_of_a_new_field(table, server):
    correct(table, "0000", echo="first")
    table.update()
    table.write("copy.csv", with_cells(table.artifact("labels.csv"), "0000", echo="second"))
    add_length(table, server, "int = 0")
    table.lineage("edit", "labels", "--file", "copy.csv")
    assert first(table, "echo", "length", "status") == ["second", 8, "unreviewed"]


def test_every_view_flags_a_correction_that_a_validator_refuses_with_its_new_field(table, server):
    correct(table, "0000", echo="mine")
    table.update()
    add_length(table, server)
    redefine(table, "review=True", "review=True, validators=[lambda answer: answer.echo != 'mine']")
    assert "edit of row 0000 of labels no longer passes the contract" in table.lineage("run").output
    assert first(table, "echo", "status") == ["mine", "conflict"] and shipped(table) == []
    assert "row 0000" in table.lineage("plan", "--check", status=1).output
    assert "is in conflict" in table.lineage("accept", "labels").output
    table.lineage("resolve", "labels", "--drop")
    assert first(table, "echo", "length", "status") == ["ticket 0", 8, "unreviewed"]
    assert len(server.requests) == 4


def test_an_acceptance_that_was_kept_and_has_gained_a_field_travels_in_a_bundle(table, server):
    table.lineage("accept", "labels", "--row", "0000")
    redefine(table, "{{ row.body }}", "Label {{ row.body }}")
    table.lineage("keep", "--select", "labels")
    add_length(table, server)
    table.update()
    table.move_to_a_new_store()
    table.lineage("accept", "labels", "--row", "0001")
    assert first(table, "echo", "length") == ["ticket 0", 8]


def test_a_keep_holds_the_cell_that_an_accepted_row_has_gained(table, server):
    table.lineage("accept", "labels", "--row", "0000")
    add_length(table, server)
    table.update()
    redefine(table, "seed=7", "seed=8")
    table.lineage("keep", "--select", "labels")
    assert calls_to_update(table, server) == 0
    assert first(table, "length", "status") == [8, "unreviewed"]


def test_a_copy_from_before_a_new_field_leaves_a_colleague_s_cell_in_it(table, server):
    old = table.artifact("labels.csv")
    add_length(table, server, "int = 0")
    table.update()
    correct(table, "0000", length="77")
    table.update()
    table.write("artifacts/labels.csv", with_cells(old, "0000", echo="mine"))
    table.update()
    assert first(table, "echo", "length", "status") == ["mine", 77, "corrected"]


def test_a_keep_gives_no_row_the_default_of_a_field_within_a_field(table, server):
    redefine(table, "class Label(", "class Size(BaseModel):\n    width: int\n\nclass Label(")
    redefine(table, "echo: str", "echo: str\n    size: Size")
    server.respond = lambda request: label(request) | {"size": {"width": 1, "height": 2}}
    table.update()
    correct(table, "0000", echo="mine")
    table.update()
    redefine(table, "width: int", "width: int\n    height: int = 0")
    table.lineage("keep", "--select", "labels")
    table.update()
    assert first(table, "echo", "status") == ["mine", "conflict"] and shipped(table) == []
    assert labels(table)["0001"]["size"] == {"width": 1, "height": 2}


def test_a_keep_does_not_guess_which_of_two_new_fields_is_the_old_one(table, server):
    correct(table, "0000", echo="mine")
    table.update()
    redefine(table, "echo: str", "title: str\n    quote: str")
    server.respond = lambda request: label(request) | {"title": "a", "quote": "b"}
    table.lineage("keep", "--select", "labels")
    table.update()
    assert first(table, "title", "status") == ["a", "conflict"]
    said = table.lineage("plan").output
    assert "-the field `echo`" in said and '"echo": "mine"' in said


def test_the_plan_and_the_run_name_the_same_rows_as_gaining_a_field(table, server):
    table.lineage("accept", "labels", "--row", "0001")
    correct(table, "0000", echo="mine")
    add_length(table, server)
    for command in ("plan", "run"):
        said = table.lineage(command).output
        assert "their new field: row 0000, row 0001." in said and "lapse" not in said


def test_a_correction_whose_new_field_gets_no_answer_is_named_and_comes_back(table, server):
    correct(table, "0000", echo="mine")
    table.update()
    redefine(table, "review=True", "review=True, max_failed_rows=2")
    add_length(table, server)
    answer, server.respond = server.respond, lambda _: Reply(status=400)
    assert "filled their new field: row 0000." in table.lineage("run", status=None).output
    server.respond = answer
    table.update()
    assert first(table, "echo", "length") == ["mine", 8]


def test_a_typed_cell_comes_back_with_its_field_after_any_number_of_keeps(completed):
    for old, new in [("echo: str", "pass"), ("{{ row.body }}", "Label {{ row.body }}")]:
        redefine(completed, old, new)
        completed.lineage("keep", "--select", "labels")
        completed.update()
    redefine(completed, "pass", "echo: str = 'default'")
    completed.lineage("keep", "--select", "labels")
    completed.update()
    assert first(completed, "echo", "length") == ["mine", 8]


def test_a_keep_carries_a_saved_json_file_across_a_renaming(work, server):
    server.respond = lambda _: {"fact": "theirs"}
    work.define(
        "from pydantic import BaseModel\n\nclass Note(BaseModel):\n    fact: str\n\n"
        'defs = ld.definitions([ld.llm_asset("note", prompt="Say", schema=Note, model=model)])'
    )
    work.update()
    work.write("artifacts/note.json", '{"fact": "mine"}')
    redefine(work, "fact: str", "claim: str")
    work.lineage("keep", "--select", "note")
    assert json.loads(work.artifact("note.json")) == {"claim": "mine"}
