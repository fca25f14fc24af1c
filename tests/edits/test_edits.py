"""A person's edit is kept, flows downstream, and is never silently stale."""

import shutil
import sys

import pytest

import lineage_dagster as ld
from tests.support.example import changed, copy_example
from tests.support.processes import run
from tests.support.workspace import shown, states

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.fixture
def memo(work):
    work.define_memo()
    work.update()
    return work


def test_an_edit_of_the_example_redoes_its_descendants_and_lasts(work, server, monkeypatch):
    def git(*arguments):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments)

    def commit():
        git("add", "artifacts")
        git("commit", "-m", "Artifacts")

    copy_example(work, monkeypatch)
    work.update()
    git("init")
    commit()
    before, calls = work.artifacts(), len(server.requests)

    work.write("artifacts/criteria.md", "Cost stays under one million.\n")
    work.update()
    after = work.artifacts()
    assert changed(before, after) == {"criteria", "implementation_plan", "memo"}
    assert sum(before[name] != after[name] for name in before) == 6
    assert all("under one million" in prompt for prompt in server.prompts[calls:])
    commit()

    for _ in range(10):
        work.lineage("run", "--select", "*criteria")
    git("checkout", "HEAD~1", "--", "artifacts")
    work.update()
    assert work.artifacts() == after

    work.lineage("export", "bundle")
    for folder in ("artifacts", ".lineage"):
        shutil.rmtree(work.root / folder)
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    work.lineage("import", "bundle")
    work.update()
    assert (work.artifacts(), len(server.requests)) == (after, calls + 2)


def test_each_way_to_edit_makes_an_attributed_version_without_a_call(memo, server, monkeypatch):
    memo.write("Agreed.py", "raise SystemExit('a message was imported')")
    memo.edit("risks", "From a file", "-m", "Agreed", "--module-name", "defs")
    editor = memo.write("editor.py", "import sys; open(sys.argv[1], 'a').write('and an editor')")
    monkeypatch.setenv("VISUAL", f"{sys.executable} {editor}")
    memo.lineage("edit", "risks")
    assert memo.artifact("risks.md") == "From a file\nand an editor"
    causes = [version["causes"] for version in memo.json("log", "risks")["versions"]]
    assert causes == [["edited by editor"], ["edited by editor (Agreed)"], ["first version"]]
    assert len(server.requests) == 3
    assert states(memo, only_stale=True) == {"memo": "will call"}


def test_an_edit_from_the_launchpad(work, server, model, store_url):
    asset = ld.llm_asset("a", prompt="Hi", model=model)
    first = shown(work.materialize(asset, config={"a": {"edit": "Mine", "author": "reviewer"}}), "a")
    again = shown(work.materialize(asset), "a")
    assert (again["status"], again["edited_by"], again["version"]) == ("edited", "reviewer", first["version"])
    assert not server.requests


def test_what_editors_do_unasked_is_no_edit(memo):
    memo.write("artifacts/risks.md", f"{memo.artifact('risks.md')}\r\n".encode("utf-16"))
    memo.lineage("plan", "--check")


def test_a_conflict_fails_one_step_until_it_is_resolved(memo, server):
    memo.write("artifacts/risks.md", "Mine")
    memo.write("notes.md", "The roof fell.")
    stderr = memo.lineage("run", status=1).stderr
    assert (
        "notes changed" in stderr
        and "-Risks in The roof leaks." in stderr
        and "+Risks in The roof fell." in stderr
    )
    assert "lineage resolve risks --keep" in stderr
    assert (memo.artifact("risks.md"), len(server.requests)) == ("Mine", 3)

    memo.lineage("resolve", "risks", "--keep")
    memo.update()
    assert server.prompts[3:] == ["Memo on Mine"]

    memo.write("notes.md", "The roof is gone.")
    assert states(memo)["risks"] == "in conflict"
    memo.lineage("resolve", "risks", "--drop")
    memo.update()
    assert server.prompts[4] == "Risks in The roof is gone."
    assert memo.lineage("show", "risks@2").stdout == "Mine\n"
    memo.lineage("resolve", "risks", "--drop", status=1)


def test_a_dropped_edit_stays_dropped_though_its_file_was_never_replaced(memo, monkeypatch):
    memo.write("artifacts/risks.md", "Mine")
    memo.write("risks.md", "Dangers in {{ notes }}")
    with monkeypatch.context() as offline:
        offline.setenv("LINEAGE_MODE", "replay")
        memo.lineage("resolve", "risks", "--drop", status=1)
    memo.update()
    assert memo.artifact("risks.md").startswith("reply")


def test_editing_text_that_is_already_out_of_date_conflicts(memo):
    memo.write("risks.md", "Dangers in {{ notes }}")
    assert (
        "risks.md changed"
        in memo.lineage("edit", "risks", "--file", memo.write("x", "Mine"), status=1).stderr
    )
    memo.lineage("edit", "risks", "--file", memo.write("x", "Mine, with the change in mind"))


def test_on_conflict_keep_warns(work, model):
    def asset(prompt):
        return ld.llm_asset("a", prompt=prompt, model=model, on_conflict="keep")

    work.materialize(asset("One"), config={"a": {"edit": "Mine"}})
    assert "the prompt changed" in shown(work.materialize(asset("Two")), "a")["warning"]
    assert work.artifact("a.md") == "Mine"


def test_an_edit_must_pass_the_contract_and_is_not_lost_if_it_does_not(work, model):
    asset = ld.llm_asset("a", prompt="Hi", schema=NUMBER, model=model)
    work.materialize(asset)
    work.write("artifacts/a.json", '{"n": "many"}')
    assert "artifacts/a.json was edited, but cannot be published: `n`" in work.failure(asset)
    assert work.artifact("a.json") == '{"n": "many"}'
    assert "Your text is kept" in work.failure(asset, config={"a": {"edit": "{}"}})
    work.write("artifacts/a.json", '{"n": 5}')
    assert work.materialize(asset).output_for_node("a") == {"n": 5}


def test_an_edit_of_a_function_conflicts_when_its_input_changes(work, model):
    @ld.function_asset(model=model)
    def facts(llm, notes):
        return {"said": llm.ask(notes)}

    work.materialize(work.source("notes", "one"), facts)
    work.write("artifacts/facts.json", '{"said": "mine"}')
    assert work.materialize(work.source("notes", "one"), facts).output_for_node("facts") == {"said": "mine"}
    assert "notes changed" in work.failure(work.source("notes", "two"), facts)


def test_a_file_saved_during_the_call_is_not_overwritten(work, server, model):
    work.materialize(ld.llm_asset("a", prompt="One", model=model))
    server.respond = lambda _: work.write("artifacts/a.md", "Typed meanwhile").name
    asset = ld.llm_asset("a", prompt="Two", model=model)
    work.materialize(asset)
    assert work.artifact("a.md") == "Typed meanwhile"
    assert "The edit is intact" in work.failure(asset)


def test_reroll_and_rollback(memo, server):
    original = memo.artifact("aside.md")
    memo.lineage("reroll", "aside")
    assert memo.artifact("aside.md") != original and server.requests[-1].body["seed"] != 7
    assert memo.lineage("run").stdout.startswith("0 calls")
    memo.lineage("rollback", "aside", "1")
    memo.update()
    assert (memo.artifact("aside.md"), len(server.requests)) == (original, 4)
    assert "no version 9" in memo.lineage("rollback", "aside", "9", status=1).stderr
    assert "Change its file" in memo.lineage("reroll", "notes", status=2).stderr


def test_namespaces_share_answers_and_never_edits(work, server, store_url, monkeypatch):
    work.define_memo()
    work.update()
    original = work.artifact("risks.md")
    work.lineage("edit", "aside", "--file", work.write("x", "Production's"))
    with monkeypatch.context() as branch:
        branch.setenv("LINEAGE_NAMESPACE", "branch")
        assert work.lineage("run").stdout.startswith("0 calls, 3 reused")
        assert work.artifact("aside.md").startswith("reply")
        work.write("artifacts/risks.md", "The branch's")
        work.update()
    assert work.lineage("run").stdout.startswith("0 calls")
    assert (work.artifact("risks.md"), work.artifact("aside.md")) == (original, "Production's")
    assert work.json("log", "risks")["decisions"] == []


def test_an_old_text_put_back_alone_conflicts_with_what_has_changed_since(memo):
    old = memo.artifact("risks.md")
    memo.write("notes.md", "The roof fell.")
    memo.update()
    memo.write("artifacts/risks.md", old)
    assert "+Risks in The roof fell." in memo.lineage("run", status=1).stderr


def test_a_colleague_s_edit_without_its_bundle_is_named_by_the_plan_and_kept(memo, monkeypatch):
    memo.lineage("export", "bundle")
    memo.write("artifacts/risks.md", "Mine")
    memo.update()
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{memo.root / 'colleague.db'}")
    memo.lineage("import", "bundle")
    said = "artifacts/risks.md holds editor's edit that this store lacks"
    assert (
        said in memo.lineage("plan", "--check", status=1).stdout
        and "lacks" in memo.lineage("run", status=1).stderr
    )
    memo.lineage("run", "--start-over")
    [kept] = memo.json("log", "risks")["decisions"]
    assert memo.lineage("show", f"risks@{kept['value']}").stdout == "Mine"
