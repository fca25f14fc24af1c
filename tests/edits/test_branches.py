"""Corrections on git branches."""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from lineage_dagster.store.bundle import format as bundle_format
from tests.support.git import commit, git, start_repository, switch
from tests.support.tickets import as_csv, correct, define_tickets, ideas, label, labels, redefine, ticket_rows


@pytest.fixture
def repository(work, server):
    define_tickets(work, server, ticket_rows(6))
    redefine(
        work,
        "[tickets, labels]",
        '[tickets, labels, ld.llm_asset("gist", prompt="{{ labels }}", model=model)]',
    )
    server.respond = lambda request: label(request) if "response_format" in request.body else None
    work.update()
    start_repository(work)
    return work


def on_branch(work, monkeypatch, branch, row, **cells):
    """In the name of the branch, starting from main's first commit."""
    switch(work, "-B", branch, git("rev-list", "--max-parents=0", "HEAD").stdout.strip())
    monkeypatch.setenv("LINEAGE_AUTHOR", branch)
    correct(work, row, **cells)
    work.update()
    commit(work)


def test_a_correction_of_another_branch_is_named_and_can_be_set_aside(repository, monkeypatch):
    on_branch(repository, monkeypatch, "feature", "0001", topic="idea")
    git("checkout", "main")
    assert "row 0001 of labels (feature)" in repository.lineage("import", "bundle").stderr
    repository.lineage("import", "bundle", "--theirs")
    repository.update()
    assert ideas(repository) == []
    git("checkout", "artifacts")
    switch(repository, "feature")
    assert repository.lineage("run").stdout.startswith("0 calls") and ideas(repository) == ["0001"]
    repository.lineage("verify")


@pytest.mark.parametrize("second_row", ["0001", "0002", "0005"])
def test_two_branches_merge_with_no_call(repository, server, monkeypatch, second_row):
    on_branch(repository, monkeypatch, "one", "0001", topic="idea")
    on_branch(repository, monkeypatch, "two", second_row, urgent="false")
    assert git("merge", "one", check=False).returncode == 1
    assert "lineage merge" in repository.lineage("import", "bundle", status=1).stderr
    calls, merged = len(server.requests), repository.lineage("merge", "bundle")
    assert "Still to run: gist" in merged.stdout and len(server.requests) == calls
    git("commit", "-m", "Merge")
    assert git("status", "--porcelain").stdout == ""
    repository.update()
    commit(repository)
    expected = repository.artifacts()
    for folder in (".lineage", "artifacts"):
        shutil.rmtree(repository.root / folder)
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    repository.lineage("import", "bundle")
    repository.update()
    assert repository.artifacts() == expected
    assert ideas(repository) == ["0001"] and labels(repository)[second_row]["urgent"] is False
    assert "one" in repository.lineage("why", "labels", "--row", "0001").stdout


@pytest.mark.parametrize(("choice", "echo"), [("--keep", "first"), ("--drop", "second")])
def test_a_true_conflict_is_named_and_can_be_settled(repository, monkeypatch, choice, echo):
    on_branch(repository, monkeypatch, "one", "0001", echo="first")
    on_branch(repository, monkeypatch, "two", "0001", echo="second")
    git("merge", "one", check=False)
    for _ in range(2):
        assert "Conflict: labels" in repository.lineage("merge", "bundle", status=1).stdout
    repository.lineage("resolve", "labels", choice)
    repository.update()
    assert labels(repository)["0001"]["echo"] == echo


def test_import_takes_in_another_s_rows_beside_ours(repository, monkeypatch):
    on_branch(repository, monkeypatch, "one", "0001", topic="idea")
    shutil.copytree("bundle", "../sent")
    on_branch(repository, monkeypatch, "two", "0002", topic="idea")
    repository.lineage("import", "../sent")
    repository.update()
    assert ideas(repository) == ["0001", "0002"]


@pytest.mark.parametrize("one_store", [False, True])
@pytest.mark.parametrize("sides", [("one", "two"), ("two", "one")])
def test_a_correction_meets_its_step_s_rename(repository, monkeypatch, sides, one_store):
    on_branch(repository, monkeypatch, "one", "0001", topic="idea")
    on_branch(repository, monkeypatch, "two", "0002", topic="idea")
    redefine(repository, '"labels", over', '"topics", over')
    redefine(repository, "{{ labels }}", "{{ topics }}")
    repository.lineage("rename", "labels", "topics")
    repository.lineage("run")
    commit(repository)
    if not one_store:
        shutil.rmtree(".lineage")
    switch(repository, sides[0])
    git("merge", sides[1], check=False)
    repository.lineage("merge", "bundle")
    assert "Warning" not in repository.lineage("run").stderr
    assert [row["id"] for row in repository.json("show", "topics")["value"] if row["topic"] == "idea"] == [
        "0001",
        "0002",
    ]
    repository.lineage("verify")


def test_merge_outside_a_merge_says_so(repository):
    assert "not in the middle of a merge" in repository.lineage("merge", "bundle", status=2).stderr


def test_an_export_that_is_killed_leaves_the_old_bundle_or_the_new(repository, monkeypatch):
    old, replace = bundle_format.read_bundle(Path("bundle")), os.replace
    correct(repository, "0001", topic="idea")
    repository.update()
    repository.lineage("export", "new")
    new, seen = bundle_format.read_bundle(Path("new")), []
    for moment in itertools.count():
        folder, steps = shutil.copytree("bundle", Path(f"try{moment}")), iter(range(moment))
        with monkeypatch.context() as dying, suppress(StopIteration, RuntimeError):
            dying.setattr(os, "replace", lambda *paths, steps=steps: (next(steps), replace(*paths)))
            bundle_format.write_bundle(new, folder)
            break
        seen.append([old, new].index(bundle_format.read_bundle(folder)))
        bundle_format.write_bundle(old, folder)
        assert bundle_format.read_bundle(folder) == old
    assert seen == sorted(seen) and set(seen) == {0, 1}


@pytest.mark.parametrize("sides", [("one", "two"), ("two", "one")])
def test_corrections_find_their_rows_when_one_branch_has_renumbered_them(repository, monkeypatch, sides):
    on_branch(repository, monkeypatch, "one", "0001", score="7")
    correct(repository, "0002", topic="idea")
    repository.update()
    commit(repository)
    switch(repository, "-B", "two", "main")
    repository.write(
        "tickets.csv", as_csv([row | {"id": f"{n + 1:04}"} for n, row in enumerate(ticket_rows(6))])
    )
    repository.update()
    correct(repository, "0002", urgent="false")  # ticket 1
    repository.update()
    commit(repository)
    switch(repository, sides[0])
    git("merge", sides[1], check=False)
    repository.lineage("merge", "bundle")
    rows = labels(repository)
    assert ideas(repository) == ["0003"] and (rows["0002"]["score"], rows["0002"]["urgent"]) == (7, False)
    assert all(row["echo"] == row["body"] for row in rows.values())


def test_a_drop_that_gives_way_to_an_edit_is_named(repository, monkeypatch):
    on_branch(repository, monkeypatch, "one", "0001", topic="idea")
    switch(repository, "-b", "two")
    repository.lineage("rollback", "labels", "1")
    commit(repository)
    switch(repository, "one")
    correct(repository, "0001", score="7")
    repository.update()
    commit(repository)
    git("merge", "two", check=False)
    assert "(rolled back to 1) gives way" in repository.lineage("merge", "bundle").stderr
