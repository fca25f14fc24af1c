"""While fields come, go and are renamed, no typed cell is lost, and no unseen cell is shipped.

No two cells are alike, so a value tells who wrote it and who has seen it.
`MODEL_SEEDS` and `MODEL_ACTIONS` set how many seeds are tried, and how many actions with each.
"""

import itertools
import json
import os
import random
import shutil

import pytest

from tests.properties.model.product import Product
from tests.support.tickets import as_csv, rows_in

DEFINITIONS = """
from pydantic import BaseModel

class Label(BaseModel):
    {fields}

defs = ld.definitions([
    ld.table_asset("tickets", "tickets.csv"),
    ld.llm_map_asset(
        "labels", over="tickets", id_column="id", prompt="{prompt} {{{{ row.body }}}}", schema=Label,
        model=ld.Model("{model}"), review=True,
    ),
    ld.reviewed_asset("shipped", of="labels"),
])
"""
TYPES = {"topic": "str", "subject": "str", "size": "int", "tone": "str | None = None"}
ROWS = ["r0", "r1", "r2"]
ACTIONS = int(os.environ.get("MODEL_ACTIONS", 12))


class Team(Product):
    key = "labels"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.fields, self.prompt, self.model = ["topic"], "sort", "small"
        self.typed = {}
        """By row, what a person last typed in its first field, until a decision withdraws that."""
        self.typed_by_version = {}
        self.seen = {row: [] for row in ROWS}
        """By row, the cells that it had at each decision."""
        self.calls, self._serials = 0, itertools.count(100)
        self.work.write("tickets.csv", as_csv([{"id": row, "body": f"text {row}"} for row in ROWS]))
        self.define()

    def define(self):
        fields = "\n    ".join(f"{name}: {TYPES[name]}" for name in self.fields)
        self.work.define(DEFINITIONS.format(fields=fields, prompt=self.prompt, model=self.model))
        print("   defined:", self.fields, self.prompt, self.model)

    def new_cell(self, field):
        serial = next(self._serials)
        return serial if field == "size" else f"w{serial}"

    def _respond(self, received):
        self.calls += 1
        schema = received.body["response_format"]["json_schema"]["schema"]
        return {field: self.new_cell(field) for field in schema["properties"]}

    def table(self, key="labels"):
        return {record["id"]: record for record in self.records(key)}

    def pick(self, *statuses):
        records = [record for record in self.records("labels") if record["status"] in statuses]
        return self.rng.choice(records) if records else None

    def look_at(self, record):
        self.sit_down()
        self.seen[record["id"]].append(cells_of(record))

    def type_in(self, record):
        field = first_field(record)
        record[field] = self.typed[record["id"]] = self.new_cell(field)
        self.look_at(record)


def cells_of(record):
    return {str(record[field]) for field in TYPES if record.get(field) not in (None, "")}


def first_field(record):
    return "topic" if "topic" in record else "subject"


def change_definitions(team):
    match team.rng.choice(["size", "size", "tone", "tone", "name", "prompt", "model"]):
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


def change_and_keep(team):
    change_definitions(team)
    team.lineage("keep", "--select", "labels")


def edit(team):
    record = team.rng.choice(team.records("labels"))
    team.type_in(record)
    file = team.work.write("typed.json", json.dumps({field: record[field] for field in team.fields}))
    team.lineage("edit", "labels", "--row", record["id"], "--file", file)


def edit_in_file(team):
    records = rows_in(team.work.artifact("labels.csv"))
    team.type_in(team.rng.choice(records))
    team.work.write("artifacts/labels.csv", as_csv(records))
    if team.rng.random() < 0.6:
        change_definitions(team)


def accept(team):
    if record := team.pick("unreviewed"):
        team.look_at(record)
        team.lineage("accept", "labels", "--row", record["id"])
        assert team.table()[record["id"]]["status"] in ("accepted", "corrected")


def resolve(team):
    if not (record := team.pick("conflict")):
        return
    if team.rng.random() < 0.3:
        del team.typed[record["id"]]
        team.lineage("resolve", "labels", "--row", record["id"], "--drop")
    else:
        team.look_at(record)
        team.lineage("resolve", "labels", "--row", record["id"], "--keep")
    assert team.table()[record["id"]]["status"] != "conflict"


def roll_back(team):
    """What people had typed by then is what stands again."""
    if earlier := sorted(team.typed_by_version.keys() - {team.head().number}):
        number = team.rng.choice(earlier[-3:])
        result = team.lineage("rollback", "labels", number, status=None)
        if "cannot be published again" not in result.output:
            assert result.exit_code == 0
            team.typed = dict(team.typed_by_version[number])


def export_and_import(team):
    bundle = team.work.root.with_name("bundle")
    team.lineage("export", bundle)
    team.close_page()
    shutil.rmtree(team.work.root / ".lineage")
    team.forget_runs()
    team.lineage("import", bundle)
    shutil.rmtree(bundle)
    team.typed_by_version.clear()
    run_for_nothing(team)


def prune(team):
    team.close_page()
    team.lineage("prune", "--yes", "--answers")
    team.typed_by_version.clear()
    run_for_nothing(team)


WEIGHTS = {
    change_definitions: 6,
    change_and_keep: 3,
    edit: 1,
    edit_in_file: 2,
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
    run_for_nothing(team)
    table, shipped = team.table(), team.table("shipped")
    print("   table:", *table.values(), sep="\n     ")
    assert {row: table[row][first_field(table[row])] for row in team.typed} == team.typed
    team.typed_by_version[team.head().number] = dict(team.typed)
    conflicts = {row for row, record in table.items() if record["status"] == "conflict"}
    assert set(team.project.plan().plan[team.address].flagged) == conflicts
    reviewed = {row: record for row, record in table.items() if record["status"] in ("accepted", "corrected")}
    assert {row: cells_of(record) for row, record in shipped.items()} == {
        row: cells_of(record) for row, record in reviewed.items()
    }
    for row, record in reviewed.items():
        assert any(cells_of(record) <= seen for seen in team.seen[row]), f"nobody has seen {record}"
        assert len(cells_of(record)) == len(team.fields), f"{record} lacks a cell"


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", 1))))
def test_no_typed_cell_is_lost_and_no_unseen_cell_is_shipped(work, server, monkeypatch, seed):
    team = Team(work, server, monkeypatch, random.Random(seed))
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
