import json

import pytest

import lineage_dagster as ld
from lineage_dagster.spec.values.value import Value

pytestmark = pytest.mark.quick


def test_a_copy_holds_the_reply_as_it_came_with_its_provenance(work, server, model):
    server.script("One\r\ntwo ")
    asset = ld.llm_asset("a", prompt="Hi", model=model)
    for _ in range(2):
        work.materialize(asset)
    provenance = json.loads(work.artifact("a.provenance.json"))
    assert work.artifact("a.md") == "One\r\ntwo "
    assert (provenance["content"], provenance["number"]) == (Value.of("One\r\ntwo ").digest, 1)


def test_a_deleted_copy_comes_back(work, server):
    work.define_memo()
    work.update()
    before = work.artifacts()
    (work.root / "artifacts/memo.md").unlink()
    assert work.lineage("run").stdout.startswith("0 calls")
    assert work.artifacts() == before


def test_a_file_without_provenance_is_kept_and_not_published(work, server):
    work.define_memo()
    work.write("artifacts/aside.md", b"Mine \xe9")
    warning = next(
        line
        for line in work.lineage("run", "--start-over").stderr.splitlines()
        if "no provenance file" in line
    )
    assert work.artifact("aside.md").startswith("reply")
    assert work.lineage(*warning.split("`")[1].split()[1:]).stdout_bytes == b"Mine \xe9"


def test_a_copy_follows_its_value_to_another_suffix(work, model):
    work.materialize(ld.llm_asset("a", prompt="Hi", model=model))
    work.materialize(ld.llm_asset("a", prompt="Hi", schema={"type": "object"}, model=model))
    assert set(work.artifacts()) == {"a.json", "a.provenance.json"}
