"""A keep holds the cells that the table showed, also for a row that leaves and returns."""

import itertools
import shutil

import pytest

from tests.support.facts import (
    DOOR,
    LIFT,
    ROOF,
    SURVEY,
    define_facts,
    define_facts_of_rows,
    fact,
    facts,
    give,
    seen,
)
from tests.support.tickets import calls_of, calls_to_update, redefine

pytestmark = pytest.mark.quick

BOTH_SHAPES = pytest.mark.parametrize("shape", ["one answer", "items"])
OTHER_MODEL = 'model=ld.Model("other")'


def keep_under_another_model(work, server, shape):
    define_facts_of_rows(work, server, "one answer" if shape == "plain" else shape)
    if shape == "plain":
        redefine(work, 'evidence="quote", ', "")
        work.update()
    redefine(work, "model=model", OTHER_MODEL)
    work.lineage("keep")
    return seen(work)


def move_to_a_new_store(work, *options):
    work.lineage("export", "bundle", *options)
    shutil.rmtree(work.root / ".lineage")
    work.lineage("import", "bundle")


@BOTH_SHAPES
@pytest.mark.parametrize("back", [(ROOF, DOOR, LIFT), (DOOR, LIFT, ROOF)], ids=["same id", "other id"])
def test_a_kept_row_returns_with_its_facts(work, server, shape, back):
    kept = keep_under_another_model(work, server, shape)
    give(work, DOOR, LIFT)
    work.update()
    give(work, *back)
    assert calls_to_update(work, server) == 0 and seen(work) == kept
    work.lineage("plan", "--check")


@BOTH_SHAPES
def test_a_kept_row_that_was_left_out_returns_with_its_facts(work, server, shape):
    kept = keep_under_another_model(work, server, shape)
    redefine(work, "review=True,", "review=True, where=\"'roof' not in row.body\",")
    work.update()
    redefine(work, "'roof'", "'nothing'")
    assert calls_to_update(work, server) == 0 and seen(work) == kept


@BOTH_SHAPES
def test_a_reroll_still_ends_the_keep_of_a_row_that_returns(work, server, shape):
    kept = keep_under_another_model(work, server, shape)
    work.lineage("reroll", "facts", "--row", fact(work, "roof")["id"])
    rerolled = seen(work)
    give(work, DOOR)
    work.update()
    give(work, DOOR, LIFT, ROOF)
    assert calls_to_update(work, server) == 0 and seen(work) == rerolled != kept


def test_a_kept_file_returns_with_its_ids_and_only_a_new_passage_is_taken(work, server):
    define_facts(work, server, {"survey.md": SURVEY, "trains.md": "Trains run hourly."})
    work.update()
    redefine(work, 'evidence="quote", model=model', f'evidence="quote", {OTHER_MODEL}')
    work.lineage("keep")
    kept = {row["id"]: row["fact"] for row in facts(work)}
    (work.root / "sources" / "survey.md").unlink()
    work.update()
    work.write("sources/survey.md", f"{SURVEY}\nWork starts in May.\n")
    work.update()
    assert {row["id"]: row["fact"] for row in facts(work) if "May" not in row["quote"]} == kept


@pytest.mark.parametrize("shape", ["plain", "items"])
@pytest.mark.parametrize("when", ["pruned", "exported before", "exported with --all", "exported"])
def test_only_a_bundle_that_is_made_while_it_is_away_forgets_a_kept_row(work, server, shape, when):
    kept = keep_under_another_model(work, server, shape)
    if when == "exported before":
        move_to_a_new_store(work)
    give(work, ROOF, DOOR)
    work.update()
    if when == "pruned":
        work.lineage("prune", "--answers", "--yes")
    elif when != "exported before":
        move_to_a_new_store(work, *["--all"] * ("--all" in when))
    if when == "exported":
        files = (path for path in (work.root / "bundle").rglob("*") if path.is_file())
        assert not any(b"The lift" in path.read_bytes() for path in files)
    give(work, ROOF, DOOR, LIFT)
    is_forgotten = when == "exported"
    assert calls_to_update(work, server) == is_forgotten and (seen(work) != kept) == is_forgotten


@BOTH_SHAPES
def test_a_keep_holds_accepted_cells_together_with_the_new_field_beside_them(work, server, shape):
    define_facts_of_rows(work, server, shape)
    numbers = itertools.count(100)

    def respond(received):
        first = {"fact": f"new {next(numbers)}", "size": next(numbers), "quote": received.prompt[6:15]}
        return first if shape == "one answer" else {"facts": [] if "lift" in received.prompt else [first]}

    server.respond = respond
    work.lineage("accept", "facts")
    redefine(work, "    quote: str", "    size: int | None\n    quote: str")
    work.update()
    shown = [(row["id"], row["fact"], row["size"], row["quote"]) for row in facts(work)]
    assert len(shown) == 3 and all(words.startswith("wording") for _, words, *_ in shown)

    redefine(work, "    fact: str", "    claim: str")
    assert calls_of(work, server, "keep") == 0 == calls_to_update(work, server)
    assert [(row["id"], row["claim"], row["size"], row["quote"]) for row in facts(work)] == shown
    move_to_a_new_store(work)
    assert calls_to_update(work, server) == 0
    work.lineage("verify")


@BOTH_SHAPES
def test_a_rollback_restores_words_whose_acceptance_was_withdrawn(work, server, shape):
    define_facts_of_rows(work, server, shape)
    roof = fact(work, "roof")
    work.lineage("accept", "facts", "--row", roof["id"])
    redefine(work, "model=model", OTHER_MODEL)
    work.update()
    number = work.json("show", "facts")["number"]
    work.lineage("resolve", "facts", "--row", roof["id"], "--drop")
    assert fact(work, "roof")["fact"] != roof["fact"]
    work.lineage("rollback", "facts", number)
    assert fact(work, "roof") == roof
