"""Spot checks of lists, and of facts with evidence."""

import json
import re

from tests.support import facts as evidence
from tests.support.tickets import redefine

LISTS = """
from pydantic import BaseModel

class Tags(BaseModel):
    tags: list[str]
    tone: str

notes = ld.table_asset("notes", "notes.csv")
tags = ld.llm_map_asset(
    "tags", over="notes", id_column="id", prompt="Tag:{{ row.text }}", schema=Tags, explode="tags",
    model=model,
)
defs = ld.definitions([notes, tags])
"""


def accept(work, key, rows):
    work.lineage("accept", key, *(f"--row={row}" for row in rows))


def test_a_list_is_one_row_of_the_sample_once_all_its_items_are_seen(work, server):
    server.respond = lambda request: {"tags": re.findall("[xyz]", request.prompt), "tone": "dry"}
    work.write("notes.csv", "id,text\na,x y\nb,z\nc,-\n")
    work.define(LISTS)
    work.update()
    assert sorted(work.json("accuracy", "tags")["next_rows"]) == ["a", "b"]
    work.edit("tags", "w", "--row", work.json("show", "tags")["value"][0]["id"])
    accept(work, "tags", "b")
    assert work.json("accuracy", "tags")["next_rows"] == ["a"]
    accept(work, "tags", "a")
    figure = work.json("accuracy", "tags")
    assert (figure["checked"], figure["low"], figure["high"]) == (2, 0.5, 0.5)
    assert {name: field["right"] for name, field in figure["fields"].items()} == {"tags": 1, "tone": 2}

    server.respond = lambda request: {"tags": ["y", "w"] if "x" in request.prompt else [], "tone": "dry"}
    redefine(work, "Tag:", "Tags:")
    work.lineage("resolve", "tags", "--keep")
    work.lineage("compare", "tags")
    figure = work.json("accuracy", "tags")
    assert (figure["checked"], figure["right"], figure["unseen_rows"]) == (2, 1, ["b"])


def test_a_fact_is_a_row_of_the_sample_for_as_long_as_its_passage_stands(work, server):
    def stating(request):
        sentences = evidence.sentences_in(request.prompt.partition(": ")[2])
        stated = [words for words in sentences if "Buses" not in words or "List:" in request.prompt]
        return {"facts": [{"fact": words.upper(), "quote": words} for words in stated]}

    def score():
        figure = work.json("accuracy", "facts")
        return figure["right"], figure["checked"]

    evidence.define_facts(work, server)
    redefine(work, "[docs, facts, german]", "[docs, facts]")
    server.respond = stating
    work.update()
    rows = {words: evidence.fact(work, words) for words in ("deck", "years", "pier", "Buses")}
    work.lineage("edit", "facts", "--row", rows["Buses"]["id"], "--strike")
    evidence.correct(work, rows["deck"]["id"], fact="It is dear.", quote=rows["deck"]["quote"])
    accept(work, "facts", [rows["years"]["id"], rows["pier"]["id"]])
    assert score() == (2, 4) and work.json("accuracy", "facts")["fields"]["quote"]["right"] == 3

    evidence.change(work, "north pier", "south pier")
    work.update()
    pier = work.json("accuracy", "facts")["next_rows"]
    assert pier == [rows["pier"]["id"]]
    fact = "THE SOUTH PIER IS SOUND."
    work.edit("facts", json.dumps({"fact": fact, "quote": "The south pier is sound."}), "--row", *pier)
    assert score() == (2, 4)

    redefine(work, "List: ", "List all: ")
    assert work.json("accuracy", "facts")["unanswered"] == 4
    assert work.json("compare", "facts")["spot_checks"]["right"] == 3
    work.update()
    assert score() == (2, 3)


def test_one_answer_with_evidence_is_a_row_of_the_sample(work, server):
    evidence.define_facts(
        work, server, {"a.md": "It is.", "b.md": "So.\n\nIt is.", "c.md": "No pets."}, "max_failed_rows=1"
    )
    redefine(work, 'schema=Facts, explode="facts"', "schema=Fact")
    redefine(work, "[docs, facts, german]", "[docs, facts]")
    server.respond = lambda request: {
        "fact": "Yes",
        "quote": "Made up." if "pets" in request.prompt else "It is.",
    }
    work.update()
    accept(work, "facts", work.json("accuracy", "facts")["next_rows"])
    figure = work.json("accuracy", "facts")
    assert (figure["right"], figure["checked"]) == (2, 3)
    redefine(work, "seed=7", "seed=8")
    assert work.json("accuracy", "facts")["unanswered"] == 2
