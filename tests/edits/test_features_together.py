"""Decisions beside other features: new columns, pruning, bundles, kept inputs, lists and caps."""

import json
import shutil

import pytest
import yaml

import lineage_dagster as ld
from lineage_dagster.testing import Reply
from tests.support.reports import claims, define_report
from tests.support.reviser import is_revision, revised
from tests.support.tickets import (
    as_csv,
    calls_of,
    calls_to_update,
    correct,
    define_tickets,
    label,
    redefine,
    ticket_rows,
    with_cells,
)
from tests.support.workspace import shown

NOTES = """
notes = ld.file_asset("notes", "notes.md")
memo = ld.llm_asset("memo", prompt="{{ notes }}", model=model, revise=True)
defs = ld.definitions([notes, memo])
"""


def column(work, name, key="labels"):
    return [row[name] for row in work.json("show", key)["value"]]


@pytest.mark.parametrize("change", ["prefix", "field"])
@pytest.mark.parametrize("decision", ["accept", "keep", "rollback", "edit"])
def test_answers_outlast_new_names_of_their_columns(work, server, change, decision):
    define_tickets(work, server, ticket_rows(2), "review=True")
    redefine(work, "echo: str", "echo: str | None = None")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.reviewed_asset("checked", of="labels")]')
    work.update()
    if decision == "accept":
        work.lineage("accept", "labels")
    elif decision == "edit":
        correct(work, "0000", topic="idea")
        work.update()
    name = "new_echo" if change == "prefix" else "quote"
    redefine(
        work,
        *(("review=True", "review=True, column_prefix='new_'") if change == "prefix" else ("echo", name)),
    )
    redefine(work, "seed=7", "seed=8")
    if decision == "rollback":
        work.lineage("rollback", "labels", "1")
    elif (decision, change) != ("accept", "prefix"):
        work.lineage("keep", "--select", "labels")
    work.update()
    assert len(server.requests) == 2 and column(work, name) == ["ticket 0", "ticket 1"]
    assert (
        column(work, name, "checked") == ["ticket 0", "ticket 1"][: {"accept": 2, "edit": 1}.get(decision, 0)]
    )


def test_a_kept_answer_whose_field_was_replaced_by_another_kind_is_asked_again(work, server):
    define_tickets(work, server, ticket_rows(2))
    work.update()
    redefine(work, "echo: str", "length: int | None = None")
    server.respond = lambda request: label(request) | {"length": 8}
    work.lineage("keep", "--select", "labels", status=None)
    work.update()
    assert column(work, "length") == [8, 8]


def test_a_cell_that_is_saved_as_its_column_gets_a_prefix_is_taken(work, server):
    define_tickets(work, server, ticket_rows(2))
    work.update()
    correct(work, "0000", topic="idea")
    redefine(work, "model=model,", "model=model, column_prefix='new_',")
    work.update()
    assert column(work, "new_topic") == ["idea", "bug"]


def test_a_file_that_stayed_open_through_a_prune_is_not_taken_for_corrections(work, server):
    define_tickets(work, server, ticket_rows(20))
    work.lineage("run")
    left_open = work.artifact("labels.csv")
    redefine(work, "seed=7", "seed=8")
    server.respond = lambda request: label(request) | ({"score": 0.9} if request.prompt.endswith("1") else {})
    work.lineage("run")
    work.lineage("prune", "--yes")
    current = work.artifact("labels.csv")
    work.write("artifacts/labels.csv", with_cells(left_open, "0000", topic="idea"))
    assert "version 1, which has been pruned" in work.lineage("run", status=1).output
    work.write(
        "artifacts/labels.csv", with_cells(with_cells(current, "0000", topic="idea"), "0001", score="0.5")
    )
    work.lineage("run")
    assert column(work, "score")[:2] == [0.5, 0.5] and column(work, "topic")[0] == "idea"


def left_open_through_one_correction(work, server, options=""):
    define_tickets(work, server, ticket_rows(3), options)
    work.lineage("run")
    left_open = work.artifact("labels.csv")
    correct(work, "0002", topic="idea")
    work.lineage("run")
    work.lineage("prune", "--yes")
    return left_open


def test_nor_does_it_undo_a_single_correction(work, server):
    left_open = left_open_through_one_correction(work, server)
    work.write("artifacts/labels.csv", with_cells(left_open, "0000", topic="idea"))
    assert "version 1, which has been pruned" in work.lineage("run", status=1).output
    work.write("artifacts/labels.csv", left_open)  # by itself, the earlier value is meant
    work.lineage("run")
    assert column(work, "topic") == ["bug", "bug", "bug"]


@pytest.mark.parametrize("topic", ["bug", "idea"])
def test_a_status_shows_which_row_is_from_before_its_correction(work, server, topic):
    left_open = left_open_through_one_correction(work, server, "review=True")
    work.write("artifacts/labels.csv", with_cells(left_open, "0000", topic=topic))
    assert "would undo a later decision: row 0002." in work.lineage("run").stderr
    assert column(work, "topic") == [topic, "bug", "idea"]


@pytest.mark.parametrize(
    "second",
    ["All is well. Nothing to do. Call Kim.", "The roof holds. The wall is damp. Call Kim."],
    ids=["rewritten", "one sentence changed"],
)
def test_nor_is_a_text(work, server, second):
    work.write("notes.md", "Notes")
    work.define(NOTES.replace(", revise=True", ""))
    server.script("The roof leaks. The wall is damp. Call Kim.", second)
    work.lineage("run")
    redefine(work, "seed=7", "seed=8")
    work.lineage("run")
    work.lineage("prune", "--yes")
    work.write("artifacts/memo.md", "The roof leaks. The wall is damp. Call Lee.")
    assert "version 1, which has been pruned" in work.lineage("run", status=1).output


def test_rows_that_were_kept_and_accepted_stand_in_a_new_store_under_a_new_model(work, server):
    define_tickets(work, server, ticket_rows(3), "review=True")
    work.update()
    redefine(work, "{{ row.body }}", "Label {{ row.body }}")
    work.lineage("keep", "--select", "labels")
    work.lineage("accept", "labels")
    work.lineage("export", "bundle")
    for path in (work.root / ".lineage").glob("store.db*"):
        path.unlink()
    shutil.rmtree(work.root / "artifacts")
    work.lineage("import", "bundle")
    redefine(work, "seed=7", "seed=8")
    assert calls_to_update(work, server) == 0 and column(work, "status") == ["accepted"] * 3


def define_guided(work, server, rows, options=""):
    define_tickets(work, server, ticket_rows(rows), f'keep_across=["guide"], {options}')
    redefine(work, "{{ row.body }}", "{{ guide }}: {{ row.body }}")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.file_asset("guide", "guide.md")]')
    work.write("guide.md", "old")


@pytest.mark.parametrize("options", ["", "batch=True"])
def test_rows_that_an_unfinished_run_bought_outlast_a_new_example(work, server, options, monkeypatch):
    monkeypatch.setattr("lineage_dagster.engine.calls.batch_collector.FIRST_POLL_SECONDS", 0.01)
    define_guided(work, server, 10, options)
    server.respond = lambda request: "No." if request.prompt == "old: ticket 3" else label(request)
    work.lineage("run", status=1)
    work.write("guide.md", "new")
    assert work.json("plan")["certain"]["calls"] == 1 == calls_of(work, server)
    assert [echo[:3] for echo in column(work, "echo")] == ["old"] * 3 + ["new"] + ["old"] * 6
    work.lineage("plan", "--strict")


def test_a_kept_row_is_rerolled_after_its_examples_have_changed(work, server):
    define_guided(work, server, 2)
    work.update()
    redefine(work, "seed=7", "seed=8")
    work.lineage("keep", "--select", "labels")
    work.write("guide.md", "new")
    assert calls_of(work, server, "reroll", "labels", "--row", "0001") == 1
    assert column(work, "echo") == ["old: ticket 0", "new: ticket 1"]


def define_memo(work, server, notes):
    server.respond = lambda request: revised(request) if is_revision(request) else request.prompt
    work.write("notes.md", notes)
    work.define(NOTES)
    work.update()


@pytest.mark.parametrize("choice", ["keep the edit", "let the step answer"])
def test_the_config_that_a_failed_revision_prints_settles_it(work, server, choice):
    define_memo(work, server, "The roof costs 24 pounds. Work starts in May.")
    work.edit("memo", edited := "The roof costs 24 pounds. Work starts in May. Bring boxes.")
    work.write("notes.md", "The roof costs 31 pounds. Work starts in May.")
    server.respond = lambda request: "No." if is_revision(request) else request.prompt
    blocks = work.failure(*work.assets()).split("\n\n")
    [config] = [yaml.safe_load(block) for block in blocks if block.startswith(f"# To {choice}:")]
    work.materialize(*work.assets(), config={"memo": config["ops"]["memo"]["config"]})
    assert work.text("memo").startswith(edited if choice == "keep the edit" else "The roof costs 31")


def test_a_revision_that_takes_in_a_correction_still_names_its_editor(work, server):
    define_memo(work, server, "The roof costs 24 pounds. Work starts in May.")
    work.edit("memo", "The roof costs 24 pounds. Work starts in May. Bring boxes.")
    work.write("notes.md", "The roof costs 31 pounds. Work starts in May.")
    metadata = shown(work.materialize(*work.assets()), "memo")
    assert (metadata["status"], metadata["edited_by"]) == ("revised", "editor")


def test_a_conflict_in_a_long_paragraph_shows_the_words_that_changed(work, server):
    paragraph = "The same words go on and on. " * 20 + "The lease ends in {}. " + "And more follow. " * 20
    define_memo(work, server, paragraph.format("March"))
    redefine(work, ", revise=True", "")
    work.edit("memo", "Mine.")
    work.write("notes.md", paragraph.format("June"))
    lines = [line.strip() for line in work.lineage("run", status=1).output.splitlines()]
    assert [line[0] for line in lines if "The lease ends in March. And" in line] == ["-"]
    assert [line[0] for line in lines if "The lease ends in June. And" in line] == ["+"]


def test_a_corrected_item_says_nothing_of_its_neighbours(work, server):
    define_report(work, server, {"a.md": "cost:high cost:rising risk:flood"}, "review=True")
    redefine(work, "[docs, claims,", '[ld.reviewed_asset("checked", of="claims"), docs, claims,')
    work.lineage("run")
    work.edit("claims", '{"topic": "price"}', "--row", claims(work)["high"]["id"])
    work.lineage("run")
    assert column(work, "status", "claims") == ["corrected", "unreviewed", "unreviewed"]
    assert column(work, "claims", "checked") == [[{"topic": "price", "claim": "high"}]]

    answer = {"claims": [{"topic": "price", "claim": "steep"}], "tone": "wet"}
    server.respond = lambda request: answer
    assert "1 of 1" in next(
        line
        for line in work.lineage("compare", "claims", "--model", "other").stdout.splitlines()
        if "corrections" in line
    )

    work.lineage("accept", "claims")
    work.edit("claims", '{"claim": "fire"}', "--row", claims(work)["flood"]["id"])
    assert column(work, "status", "claims") == ["corrected", "accepted", "corrected"]
    work.lineage("export", "bundle")
    work.lineage("prune", "--yes")
    assert not [step for step in work.json("plan", "--select", "claims")["steps"] if step["out_of_date"]]


def test_each_act_stands_under_its_own_person(work, server, monkeypatch):
    define_memo(work, server, text := "The roof leaks. The wall is damp. Work starts in May.")
    for author, old, new in [
        ("Doe, Jane", "leaks", "drips"),
        ("Bob", "May", "June"),
        ("Doe, Jane", "damp", "dry"),
    ]:
        monkeypatch.setenv("LINEAGE_AUTHOR", author)
        work.edit("memo", text.replace(old, new), "--base", "1", "--message", f"said {author}")

    def authors():
        return [line["author"] for line in work.json("blame", "memo")["lines"]]

    assert work.text("memo") == "The roof drips. The wall is dry. Work starts in June."
    assert authors() == ["Doe, Jane", "Doe, Jane", "Bob"]
    assert work.json("log", "memo")["versions"][0]["author"] == "Bob, Doe, Jane"

    monkeypatch.setenv("LINEAGE_AUTHOR", "Kim")
    work.lineage("rollback", "memo", "2", "--message", "too many changes")
    assert (
        "edited by Doe, Jane, and let stand by Kim (too many changes)" in work.lineage("log", "memo").stdout
    )
    assert authors() == ["Doe, Jane", "gpt-4o-mini", "gpt-4o-mini"]


def test_a_row_that_is_rolled_back_is_still_the_models(work, server):
    define_tickets(work, server, ticket_rows(1))
    work.update()
    correct(work, "0000", topic="idea")
    work.update()
    work.lineage("rollback", "labels", "1")
    [line] = work.json("blame", "labels")["lines"]
    assert line["author"] == "gpt-4o-mini" and "kept by editor" in json.dumps(line)


def test_what_a_capped_run_paid_is_shown_as_spent_once(work, server, monkeypatch):
    server.respond = lambda request: Reply("Yes.", usage={"prompt_tokens": 1000, "completion_tokens": 0})
    table = ld.llm_map_asset(
        "answers", over="rows", id_column="id", prompt="{{ row.id }}", model=server.model(price=(1000, 0))
    )
    assets = ld.table_asset("rows", work.write("rows.csv", as_csv(ticket_rows(5)))), table
    work.failure(*assets, tags={"lineage/max_calls": "3"})
    first, second = (shown(work.materialize(*assets), "answers") for _ in range(2))
    assert (first["calls"], first["spent_usd"], first["saved_usd"]) == (2, 5, 0)
    assert (second["calls"], second["spent_usd"], second["saved_usd"]) == (0, 0, 5)
