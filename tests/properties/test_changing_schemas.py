"""While fields come, go and are renamed, no typed cell is lost, and no unseen cell is shipped.

No two cells are alike, so a value tells who wrote it and who has seen it. Each ticket has one row or item.
`MODEL_SEEDS` and `MODEL_ACTIONS` set how many seeds are tried, and how many actions with each.
"""

import itertools
import json
import os
import random
import re

import pytest

from tests.properties.model.product import Product
from tests.support.tickets import as_csv, rows_in

DEFINITIONS = """
from pydantic import BaseModel

class Label(BaseModel):
    {fields}
    quote: str

class Labels(BaseModel):
    labels: list[Label]

defs = ld.definitions([
    ld.table_asset("tickets", "tickets.csv"),
    ld.llm_map_asset(
        "labels", over="tickets", id_column="id", prompt="{prompt} {{{{ row.body }}}}",
        model=ld.Model("{model}"), review=True, {shape},
    ),
    ld.reviewed_asset("shipped", of="labels"),
])
"""
SHAPES = [
    "schema=Label",
    "schema=Labels, explode='labels', evidence='quote'",
    "schema=Labels, explode='labels'",
    "schema=Label, evidence='quote'",
]
TYPES = {
    "topic": "str",
    "subject": "str",
    "size": "int",
    "note": "str",
    "reply": "str",
    "tone": "str | None = None",
}
BODIES = ["printer", "invoice", "password"]
ACTIONS = int(os.environ.get("MODEL_ACTIONS", 8))


class Team(Product):
    key = "labels"

    def __init__(self, work, server, monkeypatch, seed):
        super().__init__(work, server, monkeypatch, random.Random(seed))
        self.shape = SHAPES[seed % len(SHAPES)]
        self.has_lists = "explode" in self.shape and "evidence" not in self.shape
        self.fields, self.prompt, self.model = ["topic"], "sort", "small"
        self.typed = {}
        """By ticket, what a person last typed in its first field, until a decision withdraws that."""
        self.typed_by_version = {}
        self.seen = {body: [] for body in BODIES}
        """By ticket, the cells that it had at each decision."""
        self.held = {}
        """By ticket, the cells that the next run must leave as they are."""
        self.calls, self._serials = 0, itertools.count(100)
        work.write("tickets.csv", as_csv([{"id": body, "body": body} for body in BODIES]))
        self.define()

    def define(self):
        fields = "\n    ".join(f"{name}: {TYPES[name]}" for name in self.fields)
        self.work.define(DEFINITIONS.format(**vars(self) | {"fields": fields}))
        print("   defined:", self.fields, self.prompt, self.model, self.shape)

    def new_cell(self, field):
        serial = next(self._serials)
        return serial if field == "size" else f"{kind_of(field)}{serial}"

    def _respond(self, received):
        self.calls += 1
        label = {field: self.new_cell(field) for field in self.fields} | {"quote": received.prompt.split()[1]}
        return {"labels": [label]} if "explode" in self.shape else label

    def table(self, key="labels"):
        records = self.records(key)
        if self.has_lists and key == "shipped":
            records = [record | item for record in records for item in record["labels"]]
        assert len({record["body"] for record in records}) == len(records), records
        return {record["body"]: record for record in records}

    def pick(self, *statuses):
        records = [record for record in self.records("labels") if record["status"] in statuses]
        return self.rng.choice(records) if records else None

    def look_at(self, record):
        self.seen[record["body"]].append(cells_of(record))
        return self.sit_down()

    def type_in(self, record):
        """They fill the cells that are empty, too."""
        record |= {field: self.new_cell(field) for field in self.fields if not record[field]}
        record[self.fields[0]] = self.typed[record["body"]] = self.new_cell(self.fields[0])
        self.look_at(record)

    def save(self, records):
        self.work.write("artifacts/labels.csv", as_csv(records))


def kind_of(field):
    return "topic" if field == "subject" else field


def cells_of(record):
    return {str(record[field]) for field in TYPES if record.get(field) not in (None, "")}


def change_definitions(team):
    """Returns whether each row still asks all that it did."""
    fields, prompt = team.fields.copy(), team.prompt
    match team.rng.choice(
        ["size", "size", "tone", "note", "note", "reply", "reply", "name", "name", "prompt", "model"]
    ):
        case "name":
            team.fields[0] = "topic" if team.fields[0] == "subject" else "subject"
        case "prompt":
            team.prompt = "sort" if team.prompt == "file" else "file"
        case "model":
            team.model = "small" if team.model == "large" else "large"
        case field if field in team.fields:
            team.fields.remove(field)
        case field:
            team.fields.append(field)
    team.define()
    return prompt == team.prompt and set(fields) <= set(team.fields)


def change(team):
    table, fields = team.table(), team.fields.copy()
    if change_definitions(team) and not (team.has_lists and fields != team.fields):
        reviewed = [body for body, record in table.items() if record["status"] in ("accepted", "corrected")]
        team.held = {body: cells_of(table[body]) for body in reviewed}


def change_and_keep(team):
    table, fields = team.table(), team.fields.copy()
    change_definitions(team)
    if not (team.has_lists and len(team.fields) > len(fields)):
        staying = [name for name in fields if name in team.fields or name == fields[0]]
        team.held = {
            body: cells_of({name: record[name] for name in staying})
            for body, record in table.items()
            if record["status"] != "conflict"
        }
    team.lineage("keep", "--select", "labels")


def edit(team):
    record = team.rng.choice(team.records("labels"))
    team.type_in(record)
    file = team.work.write("typed.json", json.dumps({name: record[name] for name in [*team.fields, "quote"]}))
    team.lineage("edit", "labels", "--row", record["id"], "--file", file)


def edit_in_file(team):
    records = rows_in(team.work.artifact("labels.csv"))
    team.type_in(team.rng.choice(records))
    team.save(records)
    if team.rng.random() < 0.6:
        change_definitions(team)


def edit_on_the_page(team):
    """One cell, in a tab that may stay open while the definitions change."""
    record = team.rng.choice(team.records("labels"))
    if not all(record[field] for field in team.fields):
        return
    seen = team.page("row", row=record["id"])["seen"]
    name, cell = team.fields[0], team.new_cell(team.fields[0])
    column = team.page("rows")["columns"].index(name)
    if is_stale := team.rng.random() < 0.4:
        change(team)
        run_and_check(team)
    try:
        team.post("row", row=record["id"], cells={column: cell}, author=team.sit_down(), **seen)
    except AssertionError as refusal:
        assert is_stale and re.search("has changed since you saw it|is no longer in", str(refusal))
        return
    team.typed[record["body"]] = cell
    team.look_at(record | {name: cell})
    team.held = {record["body"]: cells_of(record | {name: cell})}


def accept(team):
    if record := team.pick("unreviewed"):
        team.look_at(record)
        team.lineage("accept", "labels", "--row", record["id"])
        assert team.table()[record["body"]]["status"] in ("accepted", "corrected")


def resolve(team):
    if not (record := team.pick("conflict")):
        return
    is_whole = all(record[field] for field in team.fields if field != "tone")
    if team.rng.random() < 0.3 or not is_whole or record[team.fields[0]] != team.typed[record["body"]]:
        del team.typed[record["body"]]
        team.lineage("resolve", "labels", "--row", record["id"], "--drop")
    elif team.rng.random() < 0.5:
        team.look_at(record)
        team.lineage("resolve", "labels", "--row", record["id"], "--keep")
    else:
        mark = {"status": "corrected", "reviewer": team.look_at(record)}
        records = rows_in(team.work.artifact("labels.csv"))
        team.save([line | mark if line["id"] == record["id"] else line for line in records])
        team.lineage("run")
    assert team.table()[record["body"]]["status"] != "conflict"


def roll_back(team):
    """What people had typed by then is what stands again."""
    if earlier := sorted(team.typed_by_version.keys() - {team.head().number}):
        number = team.rng.choice(earlier[-3:])
        result = team.lineage("rollback", "labels", number, status=None)
        if "cannot be published again" not in result.output:
            assert result.exit_code == 0
            team.typed = dict(team.typed_by_version[number])


def export_and_import(team):
    team.move_to_a_new_store()
    team.typed_by_version.clear()
    run_for_nothing(team)


def prune(team):
    team.close_page()
    team.lineage("prune", "--yes", "--answers")
    team.typed_by_version.clear()
    run_for_nothing(team)


WEIGHTS = {
    change: 6,
    change_and_keep: 4,
    edit: 1,
    edit_in_file: 2,
    edit_on_the_page: 3,
    accept: 4,
    resolve: 4,
    roll_back: 2,
    export_and_import: 1,
    prune: 1,
}


def run_for_nothing(team):
    before = team.calls, team.table()
    team.lineage("run")
    assert (team.calls, team.table()) == before


def run_and_check(team):
    expected_calls = team.calls + team.project.plan().plan[team.address].certain.calls
    team.lineage("run")
    assert team.calls == expected_calls
    table, shipped = team.table(), team.table("shipped")
    print("   table:", *table.values(), sep="\n     ")
    run_for_nothing(team)
    for record, field in itertools.product(table.values(), {*team.fields} - {"size"}):
        assert (record[field] or kind_of(field)).startswith(kind_of(field)), f"{record} mixes fields up"
    for body, cell in team.typed.items():
        # Beside a new field of its type, there is no telling what a field was renamed to.
        is_in_doubt = table[body]["status"] == "conflict" and {"note", "reply"} & {*team.fields}
        assert table[body][team.fields[0]] == cell or is_in_doubt
    for body, cells in team.held.items():
        # An acceptance comes back with its question, and comes before a keep.
        first = table[body][team.fields[0]]
        has_come_back = first not in cells and any(first in seen for seen in team.seen[body])
        assert cells <= cells_of(table[body]) or has_come_back, f"{table[body]} has lost one of {cells}"
    team.held = {}
    team.typed_by_version[team.head().number] = dict(team.typed)
    flagged = team.project.plan().plan[team.address].flagged
    conflicts = [record["id"] for record in table.values() if record["status"] == "conflict"]
    assert set(flagged) == {row.partition("/")[0] for row in conflicts}
    reviewed = {body: line for body, line in table.items() if line["status"] in ("accepted", "corrected")}
    assert {body: cells_of(record) for body, record in shipped.items()} == {
        body: cells_of(record) for body, record in reviewed.items()
    }
    for body, record in reviewed.items():
        assert any(cells_of(record) <= seen for seen in team.seen[body]), f"nobody has seen {record}"
        # A list in conflict shows a new field empty, and a person may let it stand so.
        assert team.has_lists or len(cells_of(record)) == len(team.fields), f"{record} lacks a cell"


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", 2))))
def test_no_typed_cell_is_lost_and_no_unseen_cell_is_shipped(work, server, monkeypatch, seed):
    team = Team(work, server, monkeypatch, seed)
    drawn = team.rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=ACTIONS)
    try:
        team.lineage("run")
        for turn, action in enumerate([edit_in_file, accept, *drawn]):
            print(f"{turn}: {action.__name__}")
            action(team)
            run_and_check(team)
        work.lineage("verify")
    finally:
        team.close_page()
