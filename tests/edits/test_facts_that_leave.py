"""Under `evidence=`, what people decided on a document leaves with it, and comes back with it."""

import json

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
    save,
    seen,
)
from tests.support.tickets import redefine, with_cells

pytestmark = pytest.mark.quick

TRAINS = "Trains run hourly.\n\nNo ferry runs in winter.\n"


def decided(work):
    return {row["quote"]: (row["path"], row["fact"]) for row in facts(work) if row["status"] == "corrected"}


def remove(work, name="survey.md"):
    (work.root / "sources" / name).unlink()


@pytest.fixture
def survey(work, server):
    define_facts(work, server, {"survey.md": SURVEY, "trains.md": TRAINS})
    work.update()
    return work


@pytest.mark.parametrize("has_left_already", [False, True])
def test_saved_decisions_leave_with_their_document_are_named_and_come_back(survey, has_left_already):
    def edit(rows):
        deck, years, _, buses, *others = rows
        blank = dict.fromkeys(deck, "")
        return [
            deck | {"fact": "mine", "quote": "deck costs"},
            years | {"status": "accepted", "reviewer": "Kim"},
            buses | {"fact": "mine too"},
            *others,
            blank | {"fact": "added", "quote": "It takes"},
            blank | {"fact": "not of trains", "quote": "in winter", "path": "survey.md"},
        ]

    ids = [row["id"] for row in facts(survey) if row["path"] == "survey.md"]
    shown = survey.artifact("facts.csv")
    remove(survey)
    if has_left_already:
        survey.update()
    survey.write("artifacts/facts.csv", shown)
    save(survey, edit)
    said = survey.lineage("run").output
    assert "Not taken" not in said and all(f"row {row} (" in said for row in ids)
    assert decided(survey) == {}

    survey.write("sources/survey.md", SURVEY)
    survey.update()
    assert decided(survey) == {
        "deck costs": ("survey.md", "mine"),
        "Buses may not cross in winter.": ("survey.md", "mine too"),
        "It takes": ("survey.md", "added"),
        "in winter": ("survey.md", "not of trains"),
    }
    assert fact(survey, "two years")["status"] == "accepted" and len(facts(survey)) == 7
    assert not any("pier" in row["quote"] for row in facts(survey))
    survey.lineage("verify")


def test_a_quotation_that_a_document_did_not_hold_is_refused_although_it_has_left(survey):
    save(survey, lambda rows: [rows[0] | {"quote": "It is free."}, *rows[1:]])
    remove(survey)
    assert "`quote` is not in survey.md" in survey.lineage("run").output


def test_an_added_item_whose_passage_goes_before_the_run_is_in_conflict(survey):
    save(survey, lambda rows: [*rows, dict.fromkeys(rows[0], "") | {"fact": "added", "quote": "north pier"}])
    survey.write("sources/survey.md", SURVEY.replace("The north pier is sound.", ""))
    survey.update()
    assert fact(survey, "north pier")["status"] == "conflict"


@pytest.mark.parametrize("shape", ["one answer", "items"])
@pytest.mark.parametrize("others", [[ROOF], [ROOF, LIFT]], ids=["its id goes", "its id passes on"])
def test_a_saved_correction_comes_back_with_its_row(work, server, shape, others):
    define_facts_of_rows(work, server, shape)
    typed = with_cells(work.artifact("facts.csv"), fact(work, "door")["id"], fact="mine", quote="door jams")
    work.write("artifacts/facts.csv", typed)
    give(work, *others)
    assert "Not taken" not in work.lineage("run").output
    give(work, ROOF, LIFT, DOOR)
    work.update()
    assert seen(work)[DOOR] == ("mine", "corrected")
    assert [row["status"] for row in facts(work)] == ["unreviewed", "unreviewed", "corrected"]


@pytest.fixture
def requoted(survey):
    """The fact on the pier, which a person has given the passage of another fact."""
    typed = json.dumps({"fact": "mine", "quote": "Buses may not cross"})
    survey.edit("facts", typed, "--row", fact(survey, "north pier")["id"])
    return survey


def test_the_fact_that_a_person_gave_another_passage_does_not_return_beside_its_correction(requoted):
    before = facts(requoted)
    remove(requoted)
    requoted.update()
    requoted.write("sources/survey.md", SURVEY)
    requoted.update()
    assert facts(requoted) == before


def test_nor_does_a_new_prompt_bring_it_back(requoted):
    before = [row["quote"] for row in facts(requoted)]
    redefine(requoted, "List:", "List all:")
    requoted.lineage("run")
    assert [row["quote"] for row in facts(requoted)] == before


@pytest.mark.parametrize("is_the_same", [True, False])
def test_decisions_come_back_with_a_file_that_returns_under_another_name(survey, is_the_same):
    survey.edit(
        "facts", json.dumps({"fact": "mine", "quote": "north pier"}), "--row", fact(survey, "pier")["id"]
    )
    survey.lineage("accept", "facts", "--row", fact(survey, "Buses")["id"])
    remove(survey)
    survey.update()
    survey.write(
        "sources/later.md", SURVEY if is_the_same else "The north pier is sound.\n\nAll else is new."
    )
    survey.update()
    marks = [row["status"] for row in facts(survey) if row["status"] != "unreviewed"]
    assert marks == (["corrected", "accepted"] if is_the_same else [])
    assert len(facts(survey)) == (6 if is_the_same else 4)
    survey.lineage("plan", "--check")
