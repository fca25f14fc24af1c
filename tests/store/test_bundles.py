import shutil

import pytest

from lineage_dagster import LineageError
from lineage_dagster.project.stored_work import StoredWork
from lineage_dagster.store import verify


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture
def exported(work, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-SECRET-key")
    work.define_memo()
    work.lineage("run")
    work.lineage("edit", "risks", "--file", work.write("x", "Mine"))
    work.lineage("run")
    work.lineage("export", "bundle")
    return work


def switch_store(monkeypatch, work, name):
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{work.root}/{name}.db")
    shutil.rmtree(work.root / "artifacts", ignore_errors=True)


def test_a_bundle_is_stable_readable_and_free_of_keys(exported, monkeypatch):
    first = files(exported.root / "bundle")
    assert b"Mine" in first.values() and not any(b"SECRET" in data for data in first.values())
    switch_store(monkeypatch, exported, "other")
    assert "4 versions" in exported.lineage("import", "bundle").stdout
    assert "0 versions, 0 answers and 0 decisions" in exported.lineage("import", "bundle").stdout
    exported.lineage("verify")
    exported.lineage("run")
    exported.lineage("export", "bundle")
    assert files(exported.root / "bundle") == first


def test_a_whole_store_moves_to_postgres(exported, new_postgres_database, monkeypatch):
    exported.lineage("export", "everything", "--all")
    head, log = exported.json("verify")["head"], exported.json("log", "memo")
    monkeypatch.setenv("LINEAGE_STORE", new_postgres_database())
    exported.lineage("import", "everything")
    exported.lineage("verify", "--expect", head)
    assert exported.json("log", "memo") == log and len(log["versions"]) == 2
    exported.lineage("resolve", "risks", "--drop")
    assert exported.lineage("run").stdout.startswith("0 calls")


def test_a_selection_brings_its_ancestors(exported):
    exported.lineage("export", "bundle", "--select", "risks")
    assert (exported.root / "bundle/heads.jsonl").read_text().count("\n") == 2
    assert "not a bundle" in exported.lineage("export", "artifacts", status=2).stderr


def test_a_changed_or_missing_file_is_named_and_nothing_is_imported(exported, monkeypatch):
    switch_store(monkeypatch, exported, "other")
    folder = exported.root / "bundle"
    with exported.session() as session:
        for name, data in files(folder).items():
            if name == ".gitattributes":
                continue
            positions = range(len(data)) if name == "manifest.json" else [len(data) // 2]
            for damaged in [
                *(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in positions),
                data[:-1],
                None,
            ]:
                (folder / name).unlink() if damaged is None else (folder / name).write_bytes(damaged)
                with pytest.raises(LineageError, match=name):
                    StoredWork(session.store, exported.root).import_(folder)
            (folder / name).write_bytes(data)
        assert (verify.verify(session.store).records, verify.verify(session.store).values) == (0, 0)


def test_conflicts_are_reported_and_theirs_can_be_taken(exported, server, monkeypatch):
    theirs = {name: exported.artifact(f"{name}.md") for name in ("risks", "aside", "memo")}
    switch_store(monkeypatch, exported, "other")
    exported.lineage("run", "--start-over")
    exported.lineage("edit", "risks", "--file", exported.write("x", "Ours"))
    exported.lineage("run")
    ours, calls = exported.artifacts(), len(server.requests)

    report = exported.lineage("import", "bundle", status=1).stdout
    assert "risks was decided on both" in report and "aside has another current version" in report
    exported.lineage("run")
    assert exported.artifacts() == ours

    for _ in range(2):
        exported.lineage("import", "bundle", "--theirs")
    monkeypatch.setenv("DAGSTER_HOME", str(exported.write("home/dagster.yaml", "").parent))
    exported.lineage("run")
    assert {name: exported.artifact(f"{name}.md") for name in theirs} == theirs
    assert (exported.lineage("show", "risks@2").stdout, len(server.requests)) == ("Ours\n", calls)
    exported.lineage("verify")
