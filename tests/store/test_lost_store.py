"""A run stops before it pays when the store lacks work that something else knows of."""

import shutil

import pytest

import lineage_dagster as ld
from tests.support.tickets import correct, define_tickets, label, redefine, ticket_rows


def use_a_new_store(work, monkeypatch, name="new"):
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{work.root.parent / name}.db")


@pytest.fixture
def corrected(work, server):
    work.define_memo()
    work.lineage("run")
    work.edit("risks", "Mine")
    work.lineage("run")
    server.requests.clear()
    return work


def test_dagster_remembers(work, server, model, instance, monkeypatch):
    memo, joke = (ld.llm_asset(key, prompt=f"Write a {key}.", model=model) for key in ("memo", "joke"))
    work.materialize(memo, instance=instance)
    monkeypatch.setenv("LINEAGE_NAMESPACE", "another")
    work.materialize(memo, instance=instance)
    use_a_new_store(work, monkeypatch)
    shutil.rmtree(work.root / "artifacts")
    said = work.failure(memo, instance=instance)
    assert "remembers results of memo" in said and "lineage/start_over" in said
    assert len(server.requests) == 1
    work.materialize(joke, instance=instance)
    work.materialize(memo, instance=instance, tags={"lineage/start_over": "true"})
    work.materialize(memo, instance=instance)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "command",
    [["run"], ["run", "--select", "memo"], ["keep"], ["reroll", "memo"], ["plan", "--check"]],
    ids=" ".join,
)
def test_a_fresh_clone_with_only_artifacts(corrected, server, command):
    shutil.rmtree(corrected.root / ".lineage")
    before = corrected.artifacts()
    said = corrected.lineage(*command, status=1).output
    assert "artifacts/risks.md (corrected by editor)" in said and "`lineage run --start-over`" in said
    assert (server.requests, corrected.artifacts()) == ([], before)


def test_starting_over_keeps_peoples_words_and_is_needed_once(corrected, server, monkeypatch):
    corrected.lineage("export", "bundle")
    use_a_new_store(corrected, monkeypatch)
    assert "Run `lineage import bundle`" in corrected.lineage("run", status=1).stderr
    kept = corrected.lineage("run", "--start-over").stderr.partition("`lineage show ")[2].partition("`")[0]
    assert (corrected.text(kept), len(server.requests)) == ("Mine", 3)
    corrected.lineage("run")
    assert "would lose work on risks" in corrected.lineage("export", "bundle", status=1).stderr


def test_an_older_backup_lacks_the_correction(corrected, server, monkeypatch):
    corrected.lineage("export", corrected.root.parent / "backup")
    corrected.edit("aside", "Later")
    use_a_new_store(corrected, monkeypatch)
    corrected.lineage("import", corrected.root.parent / "backup")
    assert "artifacts/aside.md" in corrected.lineage("run", status=1).stderr
    shutil.rmtree(corrected.root / "artifacts")
    assert "Dagster remembers results of aside" in corrected.lineage("run", status=1).stderr


def test_a_renamed_step_waits_for_its_corrections(corrected, server):
    redefine(corrected, '"risks",', '"dangers",')
    redefine(corrected, "{{ risks }}", "{{ dangers }}")
    assert "`lineage rename risks dangers`" in corrected.lineage("run", status=1).stderr
    corrected.lineage("rename", "risks", "dangers")
    corrected.lineage("run")
    assert (corrected.text("dangers"), server.requests) == ("Mine", [])


def test_a_renamed_function_does_too_and_another_step_does_not(work, server):
    function = "@ld.function_asset(model=model)\ndef {0}(llm):\n    return llm.ask({1!r})\n"
    function += "defs = ld.definitions([{0}])"
    work.define(function.format("title", "A title"))
    work.lineage("run")
    work.edit("title", "Mine")
    work.define(function.format("heading", "A title"))
    assert "`lineage rename title heading`" in work.lineage("run", status=1).stderr
    work.lineage("run", "--start-over")
    work.define(function.format("joke", "Something funny"))
    work.lineage("run")


def test_a_file_with_no_provenance_is_not_replaced_unasked(corrected, server):
    corrected.write("artifacts/aside.md", "Mine too")
    for name in ("aside", "memo"):
        (corrected.root / "artifacts" / f"{name}.provenance.json").unlink()
    assert "`lineage edit aside --file artifacts/aside.md`" in corrected.lineage("run", status=1).stderr
    corrected.lineage("edit", "aside", "--file", "artifacts/aside.md")
    corrected.lineage("run")
    assert (corrected.artifact("aside.md"), server.requests) == ("Mine too", [])


def test_a_table_that_was_edited_on_a_version_that_the_bundle_left_out(work, server, monkeypatch):
    define_tickets(work, server, ticket_rows(3))
    work.lineage("run")
    correct(work, "0001", urgent="false")
    older = work.artifacts()
    shutil.rmtree(work.root / "artifacts")
    server.respond = lambda request: label(request) | {"topic": "idea"}
    redefine(work, "seed=7", "seed=8")
    work.lineage("run")
    work.lineage("export", "bundle")
    use_a_new_store(work, monkeypatch)
    work.lineage("import", "bundle")
    for name, data in older.items():
        work.write(f"artifacts/{name}", data)
    assert "artifacts/labels.csv" in work.lineage("run", status=1).stderr


def test_a_table_whose_provenance_a_kill_left_behind_is_no_obstacle_after_an_import(work, server):
    define_tickets(work, server, ticket_rows(2))
    work.lineage("run")
    behind = work.artifact("labels.provenance.json")
    redefine(work, "{{ row.body }}", "On {{ row.body }}")
    work.lineage("run")
    newest, bundle = work.artifact("labels.csv"), work.root.with_name("bundle")
    work.write("artifacts/labels.provenance.json", behind)
    work.lineage("export", bundle)
    shutil.rmtree(work.root / ".lineage")
    work.lineage("import", bundle)
    server.requests.clear()
    work.lineage("run")
    assert work.artifact("labels.csv") == newest and not server.requests
    assert work.json("log", "labels")["decisions"] == []
    work.lineage("plan", "--check")
