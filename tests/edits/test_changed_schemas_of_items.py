"""People's decisions on items and facts whose schema changes before or after them."""

import itertools
import json

import pytest

from tests.support.tickets import as_csv, calls_to_update, redefine, rows_in

PROJECT = """
from pydantic import BaseModel

class Item(BaseModel):
    fact: str
    note: str = "default"
    quote: str

class Items(BaseModel):
    items: list[Item]

defs = ld.definitions([
    ld.table_asset("texts", "texts.csv"),
    ld.llm_map_asset(
        "facts", over="texts", id_column="id", prompt="{{ row.body }}", review=True, model=model, SHAPE
    ),
    ld.reviewed_asset("shipped", of="facts"),
])
"""
LIST = "schema=Items, explode='items'"
FACTS = f"{LIST}, evidence='quote'"
ONE_ANSWER = "schema=Item, evidence='quote'"
RED, BLUE = "The door is red.", "The gate is blue."


def start(work, server, shape):
    numbers = itertools.count()

    def answer(schema, quotation):
        def cell(name, part):
            if part.get("type") == "array":
                return [answer(part["items"], sentence) for sentence in (RED, BLUE)]
            return quotation if name in ("quote", "cite") else f"wording {next(numbers)}"

        return {name: cell(name, part) for name, part in schema["properties"].items()}

    server.respond = lambda request: answer(request.body["response_format"]["json_schema"]["schema"], RED)
    work.write("texts.csv", as_csv([{"id": "1", "body": f"{RED}\n\n{BLUE}"}]))
    work.define(PROJECT.replace("SHAPE", shape))
    work.update()


def lines(work):
    return rows_in(work.artifact("facts.csv"))


def column(work, name):
    return [line[name] for line in lines(work)]


def type_in(work, position, **cells):
    saved = lines(work)
    saved[position] |= cells
    work.write("artifacts/facts.csv", as_csv(saved))


def decide(work, position, **cells):
    type_in(work, position, **cells)
    work.update()


def keep(work):
    work.lineage("keep", "--select", "facts")


def shipped(work):
    return work.json("show", "shipped")["value"]


@pytest.mark.parametrize("shape", [LIST, FACTS])
@pytest.mark.parametrize(("old", "new"), [("note:", "remark:"), ('note: str = "default"', "")])
def test_a_keep_across_a_renamed_or_removed_field_changes_no_status(work, server, shape, old, new):
    start(work, server, shape)
    decide(work, 0, fact="mine")
    before = column(work, "fact")
    redefine(work, old, new)
    keep(work)
    assert calls_to_update(work, server) == 0 and len(server.requests) == 1
    assert column(work, "fact") == before and column(work, "status") == ["corrected", "unreviewed"]


def test_an_accepted_list_stays_so_through_a_keep_across_a_removed_field(work, server):
    start(work, server, LIST)
    work.lineage("accept", "facts")
    redefine(work, 'note: str = "default"', "")
    keep(work)
    assert column(work, "status") == ["accepted", "accepted"]


def test_a_field_that_a_list_gains_makes_no_other_item_a_person_s(work, server):
    start(work, server, LIST)
    decide(work, 0, fact="mine")
    redefine(work, "items: list[Item]", "items: list[Item]\n    tone: str")
    work.update()
    decide(work, 0, fact="again")
    assert column(work, "status") == ["corrected", "unreviewed"]


def test_one_item_of_such_a_list_can_be_edited_without_naming_that_field(work, server):
    start(work, server, LIST)
    decide(work, 0, fact="mine")
    redefine(work, "items: list[Item]", "items: list[Item]\n    tone: str")
    work.update()
    work.edit("facts", '{"fact": "too"}', "--row", lines(work)[1]["id"])
    assert column(work, "fact") == ["mine", "too"]


@pytest.fixture(params=["note: str = 'default'\n    days: int | None = None", ""])
def rearranged(request, work, server):
    """The first item is taken out and another added. Then the items gain a field, or lose one."""
    start(work, server, LIST)
    left = {name: lines(work)[1][name] for name in ("fact", "note", "quote")}
    work.edit("facts", json.dumps({"items": [left, {"fact": "mine", "quote": "gate"}]}), "--row", "1")
    redefine(work, 'note: str = "default"', request.param)
    work.update()
    return work


@pytest.mark.parametrize(
    "settle",
    [
        lambda work: work.edit("facts", '{"fact": "mine", "quote": "door"}', "--row", lines(work)[1]["id"]),
        lambda work: decide(work, 1, quote="door"),
        lambda work: work.lineage("resolve", "facts", "--keep"),
    ],
)
def test_the_items_of_a_rearranged_list_are_not_confused_as_their_fields_change(rearranged, settle):
    settle(rearranged)
    assert column(rearranged, "fact") == ["wording 2", "mine"]
    assert [status == "corrected" for status in column(rearranged, "status")] == [False, True]


def add_an_item(work):
    added = dict.fromkeys(lines(work)[0], "") | {"fact": "mine", "note": "my note", "quote": "gate"}
    work.write("artifacts/facts.csv", as_csv([*lines(work), added]))


def mine(work, *names):
    [line] = [line for line in lines(work) if line["fact"] == "mine"]
    return [line[name] for name in names]


def test_an_item_that_is_added_before_a_new_field_has_run_does_not_ship_its_default(work, server):
    start(work, server, FACTS)
    add_an_item(work)
    redefine(work, "quote: str", "quote: str\n    tone: str = 'default'")
    work.update()
    assert mine(work, "tone", "status") == ["", "unreviewed"] and shipped(work) == []


def test_nor_is_it_accepted_while_it_lacks_a_cell(work, server):
    start(work, server, FACTS)
    add_an_item(work)
    redefine(work, "quote: str", "quote: str\n    tone: str")
    work.update()
    assert "lacks a cell" in work.lineage("accept", "facts").output
    assert mine(work, "status") == ["unreviewed"]


def test_an_item_that_is_added_before_a_renaming_has_run_keeps_its_cells(work, server):
    start(work, server, FACTS)
    add_an_item(work)
    redefine(work, "note:", "remark:")
    work.update()
    work.lineage("resolve", "facts", "--keep")
    assert mine(work, "remark", "status") == ["my note", "corrected"]


@pytest.fixture
def accepted_before_a_new_field(work, server):
    start(work, server, FACTS)
    decide(work, 0, status="accepted")
    redefine(work, "quote: str", "quote: str\n    tone: str = 'default'")
    return work


def test_a_rollback_keeps_the_cells_of_an_accepted_fact_that_has_gained_one(accepted_before_a_new_field):
    work = accepted_before_a_new_field
    work.update()
    before = lines(work)
    decide(work, 1, fact="mine")
    work.lineage("rollback", "facts", "3")
    assert lines(work) == before


def test_such_a_fact_is_not_shipped_while_its_cell_is_still_to_be_filled(accepted_before_a_new_field):
    work = accepted_before_a_new_field
    keep(work)
    work.lineage("run", "--select", "shipped")
    assert shipped(work) == []


def test_decisions_stay_on_their_facts_when_the_quotation_s_field_is_renamed(work, server):
    start(work, server, FACTS)
    work.write("artifacts/facts.csv", as_csv([lines(work)[0] | {"fact": "mine"}]))
    work.update()
    redefine(work, "quote: str", "cite: str")
    redefine(work, "'quote'", "'cite'")
    work.update()
    work.lineage("resolve", "facts", "--keep")
    assert column(work, "fact") == ["mine"]


@pytest.mark.parametrize("shape", [ONE_ANSWER, FACTS])
@pytest.mark.parametrize("in_the_file", [True, False])
def test_a_correction_that_is_let_stand_keeps_the_new_cell_that_it_showed(work, server, shape, in_the_file):
    start(work, server, shape)
    decide(work, 0, fact="mine")
    redefine(work, "note:", "remark:")
    redefine(work, "quote: str", "quote: str\n    tone: str | None = None")
    work.update()
    *shown, status = mine(work, "remark", "tone", "status")
    assert all(shown) and status == "conflict"
    if in_the_file:
        decide(work, 0, status="corrected", reviewer="bo")
    else:
        work.lineage("resolve", "facts", "--keep")
    assert mine(work, "remark", "tone") == shown and mine(work, "status") != ["conflict"]


def test_a_bundle_holds_the_answer_beneath_a_correction(work, server):
    start(work, server, ONE_ANSWER)
    decide(work, 0, fact="mine")
    work.move_to_a_new_store()
    work.lineage("resolve", "facts", "--row", "1", "--drop")
    assert column(work, "fact") == ["wording 0"] and "was removed" not in work.lineage("verify").output


@pytest.mark.parametrize("shape", [FACTS, ONE_ANSWER])
def test_a_renaming_is_still_one_in_a_store_that_was_imported_since(work, server, shape):
    start(work, server, shape)
    decide(work, 0, note="my note")
    redefine(work, "note:", "remark:")
    work.update()
    work.move_to_a_new_store()
    work.lineage("resolve", "facts", "--keep")
    assert (column(work, "remark")[0], column(work, "status")[0]) == ("my note", "corrected")


def test_a_typed_cell_of_a_fact_comes_back_with_its_field(work, server):
    start(work, server, FACTS)
    decide(work, 0, fact="mine", note="my note")
    redefine(work, 'note: str = "default"', "pass")
    work.update()
    work.lineage("resolve", "facts", "--keep")
    redefine(work, "pass", 'note: str = "other"')
    work.update()
    assert mine(work, "note") == ["my note"]
