"""Skipping what a changed document does not reach publishes what working through everything would."""

import json
import os
import random
import re
from collections import defaultdict
from dataclasses import replace

import pytest

from lineage_dagster.engine.calls.meter import Meter
from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.engine.makers.facts import FactsMaker
from lineage_dagster.engine.makers.nearest import NearestMaker
from lineage_dagster.engine.makers.registry import maker_for
from lineage_dagster.engine.makers.table import TableMaker
from lineage_dagster.engine.resolve import unchanged_rows
from lineage_dagster.spec.values import value
from lineage_dagster.store.records import trail_value
from lineage_dagster.testing import Reply
from tests.support.cited import engine_of
from tests.support.writer import COMBINE_PROMPT, SECTION_PROMPT, write

TOPICS = ("deck", "pier", "ramp", "rail", "lamp", "gate", "roof", "wall")
PROJECT = f"""
from pydantic import BaseModel

class Fact(BaseModel):
    topic: str
    fact: str
    quote: str

class Facts(BaseModel):
    facts: list[Fact]

docs = ld.document_asset("docs", "sources/*", chunk_size=100)
rules = ld.table_asset("rules", "rules.csv")
asking = dict(
    over="docs", id_column="id", evidence="quote", review=True, on_conflict="flag", max_failed_rows=99,
    where="'secret' not in row.text", model=model,
)
facts = ld.llm_map_asset("facts", prompt="List {{{{ row.text }}}}", schema=Facts, explode="facts", **asking)
first = ld.llm_map_asset("first", prompt="First {{{{ row.text }}}}", schema=Fact, **asking)
lists = ld.nearest_asset(
    "lists", over="facts", among="rules", id_column="id", query="{{{{ row.fact }}}}",
    text="{{{{ row.rule }}}}", k=2,
)
joining = dict(
    over="lists", id_column="id", by="topic", prompt={SECTION_PROMPT!r}, combine={COMBINE_PROMPT!r},
    cites="facts", max_rows=4, on_conflict="flag", model=model,
)
revised = ld.llm_reduce_asset("revised", revise=True, **joining)
anew = ld.llm_reduce_asset("anew", **joining)
defs = ld.definitions([docs, rules, facts, first, lists, revised, anew])
"""


def respond(request):
    prompt = request.body["messages"][0]["content"]
    if not prompt.startswith(("List", "First")):
        return write(request)
    if "broken" in prompt:
        return Reply(status=400)
    facts = [
        {"topic": found[1], "fact": found[0], "quote": "Nowhere." if "odd" in found[0] else found[0]}
        for found in re.finditer(r"The (\w+) [^.]*\.", prompt)
    ]
    return {"facts": facts} if prompt.startswith("List") else facts[0]


@pytest.fixture
def skipped(monkeypatch):
    """Each table is made in both ways. This holds, by asset, how much was skipped each time."""
    counts = defaultdict(list)

    def essence(maker, result):
        draft = maker.draft(result, [], result.whole_trail or trail_value(result.trail.entries))
        details = result.details | {"rows_searched": None}
        return replace(draft, created=""), set(result.trail.writers), details

    def in_both_ways(kind, count):
        make = kind.make

        def made(maker, decisions):
            known = len(maker.warnings)
            result = make(maker, decisions)
            with monkeypatch.context() as patched:
                patched.setattr(unchanged_rows, "made_under", lambda store: "another release")
                patched.setattr(NearestMaker, "_standing", None)
                step_run = replace(maker.step_run, warnings=[], meter=Meter())
                again = maker_for(maker.session, step_run, maker.head)
                if maker.view:  # for the words of an edit that is not stored yet
                    again.view.past.unstored = maker.view.past.unstored
                    again.view.past.new_bases = maker.view.past.new_bases
                whole = make(again, decisions)
            assert essence(maker, result) == essence(maker, whole)
            assert maker.warnings[known:] == again.warnings and not step_run.meter.spent.tokens
            counts[maker.address.asset].append(count(maker, result))
            return result

        monkeypatch.setattr(kind, "make", made)

    in_both_ways(FactsMaker, lambda maker, result: len(result.unchanged_answers))
    in_both_ways(TableMaker, lambda maker, result: len(getattr(maker.view.rows, "unchanged", ())))
    in_both_ways(NearestMaker, lambda maker, result: bool(maker._standing))
    return counts


@pytest.mark.parametrize("seed", range(int(os.environ.get("SKIPPING_SEEDS", "1"))))
def test_any_changes_and_decisions(work, server, skipped, monkeypatch, seed):
    rng, folder = random.Random(seed), work.root / "sources"

    def paragraph(word="sound"):
        return f"The {rng.choice(TOPICS)} has been {word} since day {rng.randrange(10**6)} of the works."

    def some():
        return rng.choice(sorted(folder.iterdir()))

    def rewrite(change):
        path = some()
        path.write_text("\n\n".join(change(path.read_text().split("\n\n"))))

    def a_row(asset):
        return rng.choice([row for row in engine.value(asset) if not row["error"]])

    def decide(asset, **how):
        return {asset: Instruction(row=a_row(asset)["id" if asset in ("facts", "first") else "topic"], **how)}

    def remark(asset):
        row = a_row(asset)
        return {asset: Instruction(row=row["topic"], edit=f"{row['output']}\nWe worry.")}

    def reword_a_rule():
        work.write("rules.csv", "id,rule\n" + "".join(f"{topic},{paragraph()}\n" for topic in TOPICS))

    actions = [
        lambda: rewrite(lambda parts: [paragraph(), *parts]),
        lambda: rewrite(lambda parts: [*parts[1:], paragraph()]),
        lambda: rewrite(lambda parts: parts[::-1]),
        *(
            lambda word=word: rewrite(lambda parts: [*parts, paragraph(word)])
            for word in ("odd", "broken", "secret")
        ),
        lambda: some().unlink(),
        lambda: some().rename(folder / f"{rng.random()}.md") and None,
        lambda: decide("facts", edit=json.dumps({"fact": "It is mine"})),
        lambda: decide("facts", strike=True),
        lambda: decide("facts", reroll=True),
        *(lambda asset=asset: decide(asset, accept=True) for asset in ("facts", "first", "revised", "anew")),
        lambda: decide("anew", reroll=True),
        lambda: remark("revised"),
        lambda: remark("anew"),
        reword_a_rule,
    ]
    monkeypatch.setattr(value, "CUT_FROM_BYTES", 1)  # so that these small tables are in pieces
    for number in range(25):
        work.write(f"sources/{number}.md", "\n\n".join(paragraph() for _ in range(3)))
    reword_a_rule()
    server.respond = respond
    work.define(PROJECT)
    engine = engine_of(work)
    engine.run()
    for action in rng.sample(actions, len(actions)):
        engine.run(**action() or {})
    assert all(count > 40 for count in skipped["facts"][1:]) and all(skipped["first"][1:])
    assert all(sum(map(bool, skipped[asset])) > 12 for asset in ("lists", "revised", "anew"))


def test_decided_facts_are_skipped_unless_they_are_in_conflict(work, server, skipped):
    for name in TOPICS[:5]:
        work.write(f"sources/{name}.md", f"The {name} is sound.")
    work.write("rules.csv", "id,rule\ndeck,The deck must be sound.\n")
    server.respond = respond
    work.define(PROJECT)
    engine = engine_of(work)
    engine.run()
    ids = {row["topic"]: row["id"] for row in engine.value("facts")}
    for accepted, corrected in (("deck", "pier"), ("ramp", "rail")):
        engine.run(facts=Instruction(row=ids[accepted], accept=True))
        engine.run(facts=Instruction(row=ids[corrected], edit=json.dumps({"fact": "It is mine"})))
    for name in ("ramp", "rail", "lamp"):
        work.write(f"sources/{name}.md", f"The {name} is sound again.")
        engine.run()
    assert [row["status"] for row in engine.value("facts") if row["topic"] != "lamp"].count("conflict") == 2
    assert skipped["facts"][-1] == 3  # an acceptance, its answer and a correction
