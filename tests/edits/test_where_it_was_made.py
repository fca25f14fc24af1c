"""A correction stays in the branch and namespace where it was made, and is taken once."""

import shutil

import pytest

from tests.support.git import commit, git, start_repository
from tests.support.tickets import correct, define_tickets, labels, redefine, ticket_rows
from tests.support.workspace import Workspace


@pytest.fixture
def memo(work, server):
    work.define_memo()
    work.lineage("run")
    return work


def in_the_bundle(work, text):
    return any(text in file.read_text() for file in (work.root / "bundle").rglob("*") if file.is_file())


def on_a_branch(work, exports=True):
    git("switch", "-C", "branch")
    work.write("artifacts/risks.md", "Unreviewed")
    work.lineage("run")
    if exports:
        work.lineage("export", "bundle")
    git("add", "-A")
    git("commit", "-m", "Work")


def test_a_pull_needs_an_import_and_nothing_else(memo, monkeypatch):
    start_repository(memo)
    git("clone", ".", "../colleague")
    with monkeypatch.context() as elsewhere:
        colleague = Workspace(memo.root.with_name("colleague"))
        elsewhere.chdir(colleague.root)
        elsewhere.setenv("LINEAGE_ROOT", str(colleague.root))
        colleague.lineage("import", "bundle")
        colleague.edit("risks", "Theirs")
        colleague.lineage("run")
        commit(colleague)
    git("pull", "../colleague", "main")
    for command in (["run"], ["export", "bundle"]):
        assert "`lineage import bundle`" in memo.lineage(*command, status=1).stderr
    memo.lineage("import", "bundle")
    memo.lineage("run")
    memo.lineage("export", "bundle")
    assert (memo.artifact("risks.md"), git("status", "--porcelain").stdout) == ("Theirs", "")


@pytest.mark.parametrize("exports", [True, False], ids=["exported", "not exported"])
@pytest.mark.parametrize("ignores_artifacts", [False, True], ids=["committed", "ignored"])
def test_a_branchs_text_does_not_reach_main(memo, exports, ignores_artifacts):
    start_repository(memo)
    if ignores_artifacts:
        git("rm", "-r", "--cached", "artifacts")
        memo.write(".git/info/exclude", "artifacts/\n")
        commit(memo)
    memo.write("other.txt", "")
    on_a_branch(memo, exports=exports)
    git("switch", "main")
    assert "`lineage import bundle --theirs`" in memo.lineage("import", "bundle").stderr
    for command in (["run"], ["export", "bundle"]):
        assert "`lineage import bundle --theirs`" in memo.lineage(*command, status=1).stderr
    memo.lineage("import", "bundle", "--theirs")
    memo.lineage("run")
    memo.lineage("export", "bundle")
    assert memo.artifact("risks.md") != "Unreviewed" and not in_the_bundle(memo, "Unreviewed")


@pytest.mark.parametrize("options", [[], ["--theirs"]], ids=["import", "import --theirs"])
def test_what_a_branch_never_exported_stands_again_on_its_return(memo, options):
    start_repository(memo)
    git("switch", "-c", "branch")
    memo.lineage("accept", "aside")
    on_a_branch(memo, exports=False)
    git("switch", "main")
    memo.lineage("import", "bundle", "--theirs")
    git("switch", "branch")
    assert "`lineage import bundle`" in memo.lineage("run", status=1).stderr
    memo.lineage("import", "bundle", *options)
    redefine(memo, "seed=7", "seed=8")
    assert memo.lineage("run").stdout.startswith("1 call,")
    assert memo.artifact("risks.md") == "Unreviewed"


def test_a_merge_of_a_branch_that_never_exported_does_not_lose_its_text(memo):
    start_repository(memo)
    on_a_branch(memo, exports=False)
    git("switch", "main")
    memo.lineage("import", "bundle", "--theirs")
    memo.lineage("run")
    memo.lineage("export", "bundle")
    assert git("status", "--porcelain").stdout == ""
    git("merge", "branch")
    assert "`lineage import bundle`" in memo.lineage("run", status=1).stderr
    memo.lineage("import", "bundle")
    memo.lineage("run")
    assert memo.artifact("risks.md") == "Unreviewed"


def test_a_file_that_git_restores_brings_its_dropped_correction_to_mind(memo):
    memo.edit("risks", "Mine")
    start_repository(memo)
    memo.lineage("resolve", "risks", "--drop")
    git("checkout", "artifacts")
    command = memo.lineage("run", status=1).stderr.partition("`lineage rollback ")[2].partition("`")[0]
    memo.lineage("rollback", *command.split())
    memo.lineage("run")
    assert memo.artifact("risks.md") == "Mine"


def test_a_saved_edit_in_an_ignored_file_stays_on_its_branch(memo):
    memo.write("artifacts/.gitignore", "*\n")
    start_repository(memo)
    on_a_branch(memo)
    memo.write("artifacts/risks.md", "Unreviewed, and more")
    git("switch", "main")
    assert "Switch back and run there" in memo.lineage("import", "bundle", "--theirs", status=1).stderr


def test_a_store_on_a_server_notices_the_switch_by_its_bundle(work, server, store_url):
    work.define_memo()
    work.lineage("run")
    start_repository(work)
    on_a_branch(work)
    git("switch", "main")
    work.lineage("run", status=1)
    work.lineage("export", "bundle", status=1)


def test_a_step_that_only_the_branch_has_stays_there(memo):
    start_repository(memo)
    git("switch", "-c", "branch")
    redefine(memo, "memo, aside]", "memo, aside, ld.llm_asset('extra', prompt='More', model=model)]")
    memo.lineage("run")
    memo.edit("extra", "Unreviewed")
    commit(memo)
    git("switch", "main")
    memo.lineage("import", "bundle", "--theirs")
    memo.lineage("run")
    memo.lineage("export", "bundle")
    assert not in_the_bundle(memo, "Unreviewed")


def test_work_that_is_in_no_commit_comes_along_to_a_new_branch(memo):
    start_repository(memo)
    memo.edit("risks", "Mine")
    git("switch", "-c", "branch")
    memo.lineage("run")
    memo.lineage("export", "bundle")
    assert in_the_bundle(memo, "Mine")


def test_with_no_bundle_each_branch_has_its_own_corrections_and_acceptances(work, server):
    define_tickets(work, server, ticket_rows(2), "review=True")
    work.lineage("run")
    git("init", "-b", "main")
    git("add", "-A")
    git("commit", "-m", "Start")
    git("switch", "-c", "branch")
    correct(work, "0000", topic="idea")
    correct(work, "0001", status="accepted")
    work.lineage("run")
    git("commit", "-am", "Review")
    for branch, command, statuses in [
        ("main", "import --theirs", ["unreviewed", "unreviewed"]),
        ("branch", "import", ["corrected", "accepted"]),
    ]:
        git("checkout", "--force", branch)
        assert f"`lineage {command}`" in work.lineage("run", status=1).stderr
        work.lineage(*command.split())
        work.lineage("run")
        assert [row["status"] for row in labels(work).values()] == statuses


def test_an_overlap_is_exported_only_once_someone_has_chosen(memo, monkeypatch, tmp_path):
    memo.lineage("export", tmp_path / "start")
    with monkeypatch.context() as colleague:
        colleague.setenv("LINEAGE_NAMESPACE", "colleague")
        memo.lineage("import", tmp_path / "start")
        memo.edit("risks", "Theirs")
        memo.lineage("export", tmp_path / "shared")
    memo.edit("risks", "Ours")
    memo.lineage("import", tmp_path / "shared", status=1)
    assert "--theirs or --ours" in memo.lineage("export", tmp_path / "shared", status=1).stderr
    memo.lineage("import", tmp_path / "shared", "--ours")
    memo.lineage("run")
    memo.lineage("export", tmp_path / "shared")
    assert memo.artifact("risks.md") == "Ours"


@pytest.mark.parametrize("is_a_copy", [False, True], ids=["its own results", "production's results"])
def test_a_file_goes_to_the_namespace_that_it_showed(memo, monkeypatch, is_a_copy):
    production = memo.text("risks")
    memo.lineage("export", "bundle")
    with monkeypatch.context() as trial:
        trial.setenv("LINEAGE_NAMESPACE", "trial")
        if is_a_copy:
            memo.lineage("import", "bundle")
        memo.lineage("run")
    memo.write("artifacts/risks.md", "Only a trial")
    assert "while it showed the namespace `trial`" in memo.lineage("run").stderr
    assert (memo.text("risks"), memo.artifact("risks.md")) == (production, "Only a trial")
    monkeypatch.setenv("LINEAGE_NAMESPACE", "trial")
    memo.lineage("run")
    assert memo.text("risks") == "Only a trial"


def test_an_edit_in_an_image_is_taken_once(memo, tmp_path):
    models = memo.text("risks")
    memo.write("artifacts/risks.md", "Baked in")
    shutil.copytree(memo.root / "artifacts", tmp_path / "image")
    memo.lineage("run")
    assert memo.text("risks") == "Baked in"
    memo.lineage("resolve", "risks", "--drop")
    shutil.copytree(tmp_path / "image", memo.root / "artifacts", dirs_exist_ok=True)
    memo.lineage("run")
    assert memo.text("risks") == memo.artifact("risks.md") == models
    memo.write("artifacts/risks.md", "Baked in")
    memo.lineage("run")
    assert memo.text("risks") == "Baked in"


def test_trimmed_spaces_are_no_edit(work, server):
    server.script("A joke", "One  \nTwo \t\nThree ")
    work.define_memo()
    work.lineage("run", "--select", "aside")
    work.lineage("run")
    work.write("artifacts/risks.md", "One\nTwo\nThree\n")
    work.lineage("plan", "--check")
    assert work.lineage("run").stdout.startswith("0 calls")
    assert (work.text("risks"), work.artifact("risks.md")) == ("One  \nTwo \t\nThree ", "One\nTwo\nThree\n")


def test_trimmed_spaces_beside_a_corrected_cell_are_none_either(work, server):
    define_tickets(work, server, [{**row, "body": f"One  \n{row['body']}"} for row in ticket_rows(2)])
    work.lineage("run")
    correct(work, "0000", topic="idea")
    work.write("artifacts/labels.csv", work.artifact("labels.csv").replace("  \n", "\n"))
    work.lineage("run")
    rows = [(row["topic"], row["echo"]) for row in labels(work).values()]
    assert rows == [("idea", "One  \nticket 0"), ("bug", "One  \nticket 1")]
