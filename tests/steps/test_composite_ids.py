"""Rows that only several columns tell apart."""

import json

import pytest

import lineage_dagster as ld
from lineage_dagster.engine.past import Past
from lineage_dagster.engine.review.grid import Query
from lineage_dagster.engine.review.published_table import PublishedTable
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.errors import DataError, DefinitionError
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.values.row_ids import id_cells, id_columns, id_part, row_id
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from tests.support.tickets import as_csv, calls_of, calls_to_update, rows_in

TICKETS = [
    {"id": "007", "body": "The door sticks. The bell is mute.", "tenant": "acme"},
    {"id": "007", "body": "The roof leaks.", "tenant": "b:c"},
    {"id": "008", "body": "The lift is slow.", "tenant": "acme"},
]

PROJECT = """
from pydantic import BaseModel

class Fact(BaseModel):
    fact: str
    quote: str

class Facts(BaseModel):
    facts: list[Fact]

ids = {"id_column": ["Tenant", "id"], "model": model}
tickets = ld.table_asset("tickets", "tickets.csv")
labels = ld.llm_map_asset("labels", over="tickets", prompt="Label: {{ row.body }}", review=True, **ids)
listing = {"over": "tickets", "prompt": "List: {{ row.body }}", "schema": Facts, "explode": "facts", **ids}
defs = ld.definitions([tickets, *STEPS])
"""
LABELS = """[
    labels,
    ld.reviewed_asset("checked", of="labels"),
    ld.llm_reduce_asset(
        "digest", over="labels", by="tenant", prompt="Sum: {{ rows | map(attribute='output') | list }}",
        combine="{{ parts }}", **ids
    ),
]"""
ITEMS = """[
    ld.llm_map_asset("items", **listing OPTIONS),
    ld.llm_map_asset("german", over="items", prompt="German: {{ row.fact }}", column_prefix="de_", **ids),
]"""


def respond(request):
    verb, _, text = request.prompt.partition(": ")
    if verb != "List":
        return f"{verb} of {text}"
    return {"facts": [{"fact": quote.split()[1], "quote": quote} for quote in text[:-1].split(". ")]}


def run(work, server, steps):
    server.respond = respond
    work.write("tickets.csv", as_csv(TICKETS))
    work.define(PROJECT.replace("STEPS", steps))
    work.update()


def cells(work, key, *columns):
    return [tuple(row[name] for name in columns) for row in work.json("show", key)["value"]]


def test_no_two_rows_share_an_id_and_one_column_is_stored_as_ever():
    rows = [["a:b", "c"], ["a", "b:c"], ["a%3Ab", "c"], ["a", "b%3Ac"]]
    assert len(set(map(row_id, rows))) == len(rows)
    assert [id_cells(row_id(row), 2) for row in rows] == rows
    assert (row_id([" acme ", 7]), row_id(["a:b%"])) == ("acme:7", "a:b%")
    assert id_part(id_columns(["Ticket ID"])) == id_part(id_columns("Ticket ID")) == Value.of("ticket_id")


@pytest.mark.parametrize("given", [[], ["id", "ID"], ["id", 3], {"a", "b"}, None])
def test_a_list_that_names_no_columns_is_refused(given):
    with pytest.raises(DefinitionError, match="id_column= "):
        ld.llm_map_asset("a", over="b", id_column=given, prompt="{{ row }}", model=ld.Model("m"))


@pytest.mark.parametrize(
    ("names", "rows", "said"),
    [
        (["tenant", "id"], [["a", 1], [None, 2]], "Row 2 of tickets has no `tenant`"),
        (["tenant", "id"], [["a", 1], ["b", 1], ["a", 1]], "Rows 1 and 3 .* `tenant:id` 'a:1'"),
        (["team", "id"], [["a", 1]], "no column `team`"),
    ],
)
def test_a_missing_or_repeated_id_is_named(names, rows, said):
    with pytest.raises(DataError, match=said):
        KeyedTable(Table(["tenant", "id"], rows), names, "tickets")


def test_a_correction_reaches_its_own_row_and_no_other_tenants(work, server):
    run(work, server, LABELS)
    work.edit("labels", "By command", "--row", "b%3Ac:007")
    resaved = [row | {"id": str(int(row["id"]))} for row in rows_in(work.artifact("labels.csv"))]
    resaved[0]["output"], resaved[2]["status"] = "In the file", "accepted"
    work.write("artifacts/labels.csv", as_csv(resaved[::-1]))
    assert calls_to_update(work, server) == 2
    assert cells(work, "checked", "tenant", "id", "output", "status") == [
        ("acme", "007", "In the file", "corrected"),
        ("b:c", "007", "By command", "corrected"),
        ("acme", "008", "Label of The lift is slow.", "accepted"),
    ]
    assert {cell["row"] for cell in work.json("diff", "labels", 1, 2)["cells"]} == {"b%3Ac:007"}
    behind = work.lineage("why", "digest", "--row", "b:c").stdout
    assert "b%3Ac:007" in behind and "acme:007" not in behind

    with work.session() as session:
        head = session.store.versions.head(Address("labels"))
        shown = PublishedTable(Past(session.store, head.address, head), head)
    assert [row.id for row in shown.grid.page(Query(search="acme:008"))[0]] == ["acme:008"]

    work.write("tickets.csv", as_csv([TICKETS[0] | {"tenant": "new", "body": "Fine."}, *TICKETS[::-1]]))
    assert calls_of(work, server, "run", "--select", "tickets,labels") == 1
    assert cells(work, "labels", "tenant", "output")[-1] == ("acme", "In the file")


@pytest.mark.parametrize("options", ["", ", evidence='quote'"])
def test_an_item_takes_the_last_column_and_keeps_the_others(work, server, options):
    run(work, server, ITEMS.replace("OPTIONS", options))
    items = cells(work, "items", "tenant", "id", "fact")
    assert [(tenant, fact) for tenant, _, fact in items] == [
        *(("acme", "door"), ("acme", "bell"), ("b:c", "roof"), ("acme", "lift"))
    ]
    door = items[0][1] if options else f"acme:{items[0][1]}"
    work.edit("items", json.dumps({"fact": "gate"}), "--row", door)
    saved = rows_in(work.artifact("items.csv"))
    saved[2]["fact"] = "tiles"
    if options:
        assert [row["source_id"] for row in saved] == ["007", "007", "007", "008"]
        saved.append(saved[2] | {"id": "", "fact": "rain", "quote": "leaks"})
    work.write("artifacts/items.csv", as_csv(saved))
    assert calls_to_update(work, server) == (3 if options else 2)
    german = cells(work, "german", "tenant", "id", "de_output")
    assert {("acme", items[0][1], "German of gate"), ("b:c", items[2][1], "German of tiles")} <= set(german)
    assert [tenant for tenant, _, _ in german].count("b:c") == (2 if options else 1)
    assert "tickets" in work.lineage("why", "german", "--row", f"acme:{items[1][1]}").stdout


def test_yaml_takes_a_list():
    entry = {"key": "a", "over": "b", "id_column": ["tenant", "id"], "prompt": "{{ row.body }}"}
    component = ld.LineageComponent.resolve_from_dict(
        {"models": {"default": {"name": "m"}}, "prompts": [entry]}
    )
    assert component.prompts[0].given["id_column"] == ["tenant", "id"]
