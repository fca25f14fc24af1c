"""Corrections in a team's ordinary week: colleagues, slow runs, new models, renames and old copies."""

import json
import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest

import lineage_dagster as ld
from lineage_dagster.engine.artifacts import working_copies
from tests.support.processes import program, run, started
from tests.support.tickets import (
    as_csv,
    calls_of,
    correct,
    define_tickets,
    ideas,
    label,
    labels,
    redefine,
    ticket_rows,
    with_cells,
)
from tests.support.workspace import Workspace, states

TEXT = "The roof leaks badly.\nThe lease ends in March, and the movers are booked.\n"


@pytest.fixture
def memo(work, server):
    server.respond = lambda request: TEXT if request.prompt.startswith("Risks") else None
    work.define_memo()
    work.update()
    return work


@pytest.fixture
def table(work, server):
    define_tickets(work, server, ticket_rows(30))
    work.update()
    return work


@contextmanager
def colleague(work, monkeypatch):
    """Another checkout, on the same store."""
    other = Workspace(work.root.with_name("colleague"))
    if not other.root.exists():
        # Closing the store's file would drop the locks that a run in this process holds on it.
        shutil.copytree(work.root, other.root, ignore=shutil.ignore_patterns("store.db*"))
    with monkeypatch.context() as there:
        there.chdir(other.root)
        there.setenv("LINEAGE_ROOT", str(other.root))
        there.setenv(
            "LINEAGE_STORE", os.environ.get("LINEAGE_STORE", f"sqlite:///{work.root}/.lineage/store.db")
        )
        there.setenv("LINEAGE_AUTHOR", "colleague")
        yield other


@pytest.mark.parametrize("way", ["file", "command"])
def test_two_people_correct_one_version_and_both_stand(memo, monkeypatch, way):
    with colleague(memo, monkeypatch) as other:
        other.edit("risks", TEXT.replace("March", "April"))
    mine = TEXT.replace("booked", "cancelled")
    memo.edit("risks", mine) if way == "command" else memo.write("artifacts/risks.md", mine)
    memo.update()
    assert memo.artifact("risks.md") == mine.replace("March", "April")
    assert memo.json("show", "risks")["author"] == "colleague, editor"


@pytest.mark.parametrize("way", ["file", "command"])
@pytest.mark.parametrize(("choice", "month"), [("--keep", "May"), ("--drop", "April")])
def test_an_overlap_is_a_conflict_that_keeps_both_texts(memo, monkeypatch, way, choice, month):
    with colleague(memo, monkeypatch) as other:
        other.edit("risks", TEXT.replace("March", "April").replace("badly", "a little"))
    mine = TEXT.replace("March", "May")
    memo.edit("risks", mine, status=1) if way == "command" else memo.write("artifacts/risks.md", mine)
    assert states(memo)["risks"] == "in conflict"
    said = memo.lineage("run", status=1).stderr
    assert "overlaps a change of colleague's" in said and "April" in said and "May" in said
    memo.lineage("resolve", "risks", choice)
    memo.update()
    assert memo.artifact("risks.md") == TEXT.replace("March", month).replace("badly", "a little")


def test_an_editor_that_is_open_while_a_run_publishes(memo, server, monkeypatch):
    server.respond = lambda request: (
        TEXT.replace("March", "June") if request.prompt.startswith("Risks") else None
    )

    def editor(text, **options):
        memo.write("notes.md", "The lease is longer.")
        run(program("lineage"), "run")
        return text.replace("badly", "a little")

    monkeypatch.setattr("click.edit", editor)
    memo.lineage("edit", "risks")
    assert memo.artifact("risks.md") == TEXT.replace("March", "June").replace("badly", "a little")


def test_an_editor_that_is_open_on_a_table_undoes_no_colleague_s_row(table, monkeypatch):
    def editor(text, **options):
        with colleague(table, monkeypatch) as other:
            correct(other, "0002", topic="idea")
            correct(other, "0001", urgent="false")
            run(program("lineage"), "run")
        return with_cells(text, "0001", topic="idea")

    monkeypatch.setattr("click.edit", editor)
    table.lineage("edit", "labels")
    assert ideas(table) == ["0001", "0002"] and labels(table)["0001"]["urgent"] is False


def test_a_correction_that_is_published_during_a_slow_run_stands(table, server, monkeypatch):
    def respond(request):
        with colleague(table, monkeypatch) as other:
            other.write("tickets.csv", as_csv(ticket_rows(30)))
            correct(other, "0002", topic="idea")
            run(program("lineage"), "run", "--select", "tickets,labels")
        return label(request)

    table.write("tickets.csv", as_csv(ticket_rows(31)))
    server.respond = respond
    table.update()
    assert ideas(table) == ["0002"] and len(labels(table)) == 31


def test_an_older_copy_of_a_table_carries_only_the_cells_that_its_person_changed(table):
    old = table.artifact("labels.csv")
    correct(table, "0002", topic="idea")
    table.write("tickets.csv", as_csv(ticket_rows(30)[:-1]))
    table.update()
    table.write("artifacts/labels.csv", with_cells(old, "0007", topic="idea"))
    assert "looks like a copy of version 1" in table.lineage("run").stderr
    assert ideas(table) == ["0002", "0007"]
    correct(table, "0007", topic="bug")
    table.update()
    assert ideas(table) == ["0002"]


def test_so_does_an_older_copy_of_a_text(memo):
    memo.edit("risks", TEXT.replace("March", "April"))
    memo.write("artifacts/risks.md", TEXT.replace("badly", "a little"))
    memo.update()
    assert memo.artifact("risks.md") == TEXT.replace("March", "April").replace("badly", "a little")


def test_a_file_that_is_saved_while_the_new_one_is_written_is_kept(table, monkeypatch):
    saved = with_cells(table.artifact("labels.csv"), "0003", topic="idea")
    as_a_file = working_copies.as_a_file
    table.write("tickets.csv", as_csv(ticket_rows(31)))
    with monkeypatch.context() as slow:
        slow.setattr(
            working_copies,
            "as_a_file",
            lambda *given: table.write("artifacts/labels.csv", saved) and as_a_file(*given),
        )
        assert "was saved during the run" in table.lineage("run").stderr
    table.update()
    assert ideas(table) == ["0003"] and len(labels(table)) == 31


def test_the_text_of_a_much_earlier_version_is_a_conflict(work, model):
    def assets(number):
        return work.source("notes", str(number)), ld.llm_asset("a", prompt="{{ notes }}", model=model)

    work.materialize(*assets(0))
    first = work.artifact("a.md")
    for number in range(1, 23):
        work.materialize(*assets(number))
    work.write("artifacts/a.md", first)
    assert "was made before a change" in work.failure(*assets(22))


def test_a_store_that_is_restored_names_the_correction_in_the_file_or_takes_it(table):
    store = table.root / ".lineage" / "store.db"
    backup = store.read_bytes()
    correct(table, "0002", topic="idea")
    table.update()
    later = table.artifacts()
    store.write_bytes(backup)
    assert "labels.csv (corrected by editor)" in table.lineage("run", status=1).stderr
    assert "holds editor's edit that this store lacks" in table.lineage("run", "--start-over").stderr
    for name, data in later.items():
        table.write(f"artifacts/{name}", data)
    correct(table, "0005", topic="idea")
    assert "every output that differs from version 1" in table.lineage("run", "--start-over").stderr
    assert ideas(table) == ["0002", "0005"]


def test_an_edit_that_is_put_back_before_it_is_published_stays_withdrawn(table, monkeypatch):
    original = table.artifact("labels.csv")
    correct(table, "0002", topic="idea")
    table.write("tickets.csv", as_csv(ticket_rows(31)))
    with monkeypatch.context() as capped:
        capped.setenv("LINEAGE_MAX_CALLS", "0")
        table.lineage("run", status=1)
    table.write("artifacts/labels.csv", original)
    table.update()
    assert ideas(table) == []


def test_conflict_markers_are_refused(memo, server):
    marked = "<<<<<<< HEAD\nOurs\n=======\nTheirs\n>>>>>>> branch\n"
    assert "conflict markers" in memo.edit("risks", marked, status=1).stderr
    memo.write("artifacts/risks.md", marked)
    for _ in range(2):
        assert "conflict markers" in memo.lineage("run", status=1).stderr
        memo.write("artifacts/risks.provenance.json", marked)
    assert len(server.requests) == 3


def test_a_renamed_step_takes_its_corrections_along(store_url, memo, server):
    memo.edit("aside", "Mine")
    memo.write("artifacts/aside.md", "Mine, and more")
    redefine(memo, '"aside"', '"joke"')
    for verb, status in (("plan", 0), ("run", 1)):
        assert "`lineage rename aside joke`" in memo.lineage(verb, status=status).stderr
    memo.lineage("rename", "aside", "joke")
    assert "Warning" not in memo.lineage("run").stderr
    assert (memo.artifact("joke.md"), memo.text("joke@2")) == ("Mine, and more", "Mine")
    assert "aside.md" not in memo.artifacts() and "renamed from aside" in memo.lineage("log", "joke").stdout
    memo.lineage("verify")


def test_the_corrections_of_a_step_that_is_gone_can_be_dropped(memo):
    memo.edit("aside", "Mine")
    redefine(memo, ", aside])", "])")
    memo.lineage("resolve", "aside", "--drop")
    assert "Warning" not in memo.lineage("plan").stderr


@pytest.mark.parametrize("change", ["one id", "renumbered", "id_column"])
def test_a_correction_follows_its_row_to_a_new_id(table, server, change):
    correct(table, "0002", topic="idea")
    table.update()
    rows = ticket_rows(30)
    for number, row in enumerate(rows):
        row["note"] = f"n{number}"
        if change == "renumbered" or (change == "one id" and number == 2):
            row["id"] = f"{number + (1 if change == 'renumbered' else 70):04}"
    table.write("tickets.csv", as_csv(rows))
    redefine(table, 'id_column="id"', 'id_column="note"' if change == "id_column" else 'id_column="id"')
    assert states(table)["labels"] == "reused"
    assert calls_of(table, server) == 0
    assert [row["body"] for row in labels(table).values() if row["topic"] == "idea"] == ["ticket 2"]
    assert table.json("log", "labels")["decisions"][-1]["writer"] == "editor"
    table.lineage("plan", "--check")


def test_one_that_two_rows_could_take_is_named_and_comes_back(table):
    correct(table, "0002", topic="idea")
    table.update()
    twins = [{"id": name, "body": "ticket 2", "note": ""} for name in "ab"]
    table.write("tickets.csv", as_csv(twins))
    assert "row 0002 (editor)" in table.lineage("run").stderr and ideas(table) == []
    table.write("tickets.csv", as_csv(ticket_rows(30)))
    table.update()
    assert ideas(table) == ["0002"]


def test_rolling_back_a_bad_prompt_and_reverting_it_is_no_conflict(table, server):
    correct(table, "0002", topic="idea")
    table.update()
    good = labels(table)
    redefine(table, "{{ row.body }}", "Bad {{ row.body }}")
    table.lineage("resolve", "labels", "--drop")
    assert calls_of(table, server, "rollback", "labels", "2") == 0 and labels(table) == good
    table.lineage("plan", "--check")
    assert "gpt-4o-mini" in table.lineage("why", "labels", "--row", "0001").stdout
    redefine(table, "Bad {{", "{{")
    assert calls_of(table, server) == 0 and labels(table) == good
    table.lineage("verify")


def test_a_rollback_is_nobody_s_statement_and_a_reroll_ends_it(memo, server):
    first = memo.artifact("aside.md")
    memo.lineage("reroll", "aside")
    memo.lineage("rollback", "aside", "1")
    assert (memo.artifact("aside.md"), memo.json("show", "aside")["author"]) == (first, "gpt-4o-mini")
    memo.lineage("reroll", "aside")
    assert memo.artifact("aside.md") != first
    memo.lineage("rollback", "aside", "1")
    redefine(memo, "A joke", "A pun")
    assert calls_of(memo, server) == 1


def test_a_new_model_is_no_conflict(table, server):
    correct(table, "0002", topic="idea")
    table.update()
    redefine(table, 'ld.Model("gpt-4o-mini", seed=7)', 'ld.Model("gpt-6-luna", temperature=0)')
    assert calls_of(table, server) == 29 and ideas(table) == ["0002"]


def test_nor_is_it_for_a_function(work, server):
    def asset(name):
        return ld.function_asset(key="a", model=server.model(name))(lambda llm: llm.ask("Hi"))

    work.materialize(asset("one"), config={"a": {"edit": "Mine"}})
    assert work.materialize(asset("two")).output_for_node("a") == "Mine"


def test_the_writer_stays_the_author_through_a_keep(memo, monkeypatch):
    memo.edit("risks", "Mine")
    memo.write("notes.md", "New")
    monkeypatch.setenv("LINEAGE_AUTHOR", "keeper")
    memo.lineage("resolve", "risks", "--keep")
    [latest, *_] = memo.json("log", "risks")["versions"]
    assert (latest["author"], latest["causes"]) == ("editor", ["edited by editor, and let stand by keeper"])


def test_twenty_processes_each_correct_a_row_at_once(work, server, new_postgres_database, monkeypatch):
    monkeypatch.setenv("LINEAGE_STORE", new_postgres_database())
    define_tickets(work, server, ticket_rows(20))
    work.update()
    mine = work.write("mine.json", json.dumps({"topic": "idea", "urgent": False, "score": 1, "echo": ""}))
    with ExitStack() as stack:
        processes = []
        for row in labels(work):
            checkout = shutil.copytree(work.root, work.root.with_name(row))
            options = {"cwd": checkout, "env": {**os.environ, "LINEAGE_ROOT": str(checkout)}}
            processes.append(
                stack.enter_context(
                    started(program("lineage"), "edit", "labels", "--row", row, "--file", mine, **options)
                )
            )
        assert [process.wait(280) for process in processes] == [0] * 20
    assert len(ideas(work)) == 20


def renumbered(count=30):
    return as_csv(
        [
            {"id": "0000", "body": "new", "note": ""},
            *(row | {"id": f"{n + 1:04}"} for n, row in enumerate(ticket_rows(count))),
        ]
    )


def test_a_saved_correction_finds_its_row_after_a_colleague_has_renumbered_them(table, monkeypatch):
    with colleague(table, monkeypatch) as other:
        other.write("tickets.csv", renumbered())
        other.update()
        correct(other, "0003", score="9")  # ticket 2
        correct(other, "0004", urgent="false")  # ticket 3
        other.update()
    correct(table, "0003", topic="idea")  # ticket 3
    table.write("tickets.csv", renumbered())
    table.update()
    rows = labels(table)
    assert ideas(table) == ["0004"] and (rows["0004"]["urgent"], rows["0003"]["score"]) == (False, 9)
    assert all(row["echo"] == row["body"] for row in rows.values())


def test_a_file_that_undoes_its_writer_s_own_change_is_published_as_it_is(memo):
    memo.edit("risks", TEXT.replace("March", "April"))
    memo.edit("risks", TEXT.replace("badly", "a little"))
    assert memo.artifact("risks.md") == TEXT.replace("badly", "a little")


def test_a_saved_edit_outlasts_a_colleague_s_rename_and_new_model(memo, monkeypatch):
    with colleague(memo, monkeypatch) as other:
        redefine(other, '"aside"', '"joke"')
        redefine(other, "seed=7", "seed=8")
        other.lineage("rename", "aside", "joke")
        other.lineage("run")
    memo.write("artifacts/aside.md", "Mine")
    shutil.copy(other.root / "defs.py", memo.root)
    assert "`lineage rename aside joke`" in memo.lineage("plan").stderr
    memo.lineage("rename", "aside", "joke")
    memo.lineage("run")
    assert memo.artifact("joke.md") == "Mine"


def test_a_row_that_is_corrected_in_an_older_copy_gains_no_cell_that_its_person_has_not_seen(table, server):
    old = table.artifact("labels.csv")
    redefine(table, "seed=7", "seed=8")
    server.respond = lambda request: label(request) | {"echo": "reworded"}
    table.update()
    table.write("artifacts/labels.csv", with_cells(old, "0007", topic="idea"))
    table.update()
    rows = labels(table)
    assert ideas(table) == ["0007"] and (rows["0007"]["echo"], rows["0008"]["echo"]) == (
        "ticket 7",
        "reworded",
    )


def test_nor_does_it_bring_back_a_correction_that_was_dropped(table):
    correct(table, "0007", echo="dropped")
    table.update()
    old = with_cells(table.artifact("labels.csv"), "0007", topic="idea")
    table.lineage("resolve", "labels", "--row", "0007", "--drop")
    table.write("old.csv", old)
    said = table.lineage("edit", "labels", "--file", "old.csv", "--base", "2", status=1).output
    assert "overlaps a change of the model's" in said and labels(table)["0007"]["echo"] == "ticket 7"
    table.lineage("resolve", "labels", "--row", "0007", "--keep")
    assert ideas(table) == ["0007"]
