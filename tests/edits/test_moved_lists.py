"""What people did to each item of a list outlasts a move of its row to another id."""

import pytest

from tests.support.tickets import as_csv, redefine, rows_in

PROJECT = """
from pydantic import BaseModel

class Word(BaseModel):
    word: str

class Words(BaseModel):
    words: list[Word]

defs = ld.definitions([
    ld.table_asset("tickets", "tickets.csv"),
    ld.file_asset("style", "style.md"),
    ld.llm_map_asset(
        "words", over="tickets", id_column="id", prompt="{{ row.body }}\\n{{ style }}", schema=Words,
        explode="words", keep_across=["style"], review=True, model=model,
    ),
    ld.reviewed_asset("examples", of="words", history=True),
])
"""
BODY = "one two three"


def run_on(work, **bodies):
    work.write("tickets.csv", as_csv([{"id": row, "body": body} for row, body in bodies.items()]))
    work.lineage("run")


def mark(work, position, **cells):
    items = rows_in(work.artifact("words.csv"))
    items[position] |= cells
    work.write("artifacts/words.csv", as_csv(items))
    work.lineage("run")


def seen(work):
    return [(item["word"], item["status"], item["reviewer"]) for item in rows_in(work.artifact("words.csv"))]


def examples(work):
    [row] = work.json("show", "examples")["value"]
    return [item["word"] for item in row["words"]]


@pytest.fixture
def reviewed(work, server):
    server.respond = lambda request: {
        "words": [{"word": word} for word in request.prompt.splitlines()[0].split()]
    }
    work.write("style.md", "plain")
    work.define(PROJECT)
    run_on(work, a=BODY)
    work.lineage("accept", "words")
    mark(work, 0, word="uno", reviewer="bob")
    mark(work, 1, word="dos", reviewer="cy")
    assert [reviewer for _, _, reviewer in seen(work)] == ["bob", "cy", "editor"]
    return work


def test_each_item_keeps_who_corrected_it_and_an_acceptance_comes_back(reviewed):
    before = seen(reviewed)
    for row in "bc":
        run_on(reviewed, **{row: BODY})
        assert seen(reviewed) == [*before[:2], ("three", "unreviewed", "")]
    run_on(reviewed, a=BODY)
    assert seen(reviewed) == before


def test_an_accepted_item_stays_an_example_after_a_move_under_other_kept_inputs(reviewed):
    reviewed.write("style.md", "terse")
    run_on(reviewed, b=BODY)
    run_on(reviewed, a=BODY)
    redefine(reviewed, "{{ style }}", "In this style: {{ style }}")
    reviewed.lineage("run")
    assert examples(reviewed) == ["uno", "dos", "three"]


def test_a_bundle_holds_the_accepted_items_of_a_list_in_conflict(reviewed, monkeypatch):
    before = seen(reviewed)
    run_on(reviewed, a="changed")
    reviewed.lineage("export", "../bundle")
    monkeypatch.setenv("LINEAGE_STORE", "sqlite:///other.db")
    reviewed.lineage("import", "../bundle")
    run_on(reviewed, a=BODY)
    assert seen(reviewed) == before
