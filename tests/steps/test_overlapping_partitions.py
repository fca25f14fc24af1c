"""`lineage run` makes the calls of all its partitions at once."""

import threading

import pytest

from lineage_dagster.testing import Reply
from tests.support.workspace import states

pytestmark = pytest.mark.quick

PROJECT = """
regions = dg.StaticPartitionsDefinition(["a", "b", "c"])
drafts = ld.llm_asset("drafts", prompt="Draft {{ partition_key }}", model=model, partitions_def=regions)
finals = ld.llm_asset("finals", prompt="Polish {{ drafts }}", model=model, partitions_def=regions)
defs = ld.definitions([drafts, finals])
"""


def test_each_partition_pays_for_its_own_call_and_fails_alone(work, server, instance):
    work.define(PROJECT)
    together = threading.Barrier(3, timeout=20)

    def respond(request):
        if request.prompt.startswith("Draft"):
            together.wait()
        return Reply(status=400) if request.prompt == "Draft b" else None

    server.respond = respond
    said = work.lineage("run", status=1).output
    assert len(server.requests) == 5 and said.count("[1 call") == 4
    assert sorted(states(work, only_stale=True)) == ["drafts[b]", "finals[b]"]
    with work.session() as session:
        assert all(instance.has_run(head.run) for head in session.store.versions.heads().values())


def test_a_saved_edit_is_taken_once_and_a_cap_holds_over_all_partitions(work, server, monkeypatch):
    work.define(PROJECT)
    with monkeypatch.context() as capped:
        capped.setenv("LINEAGE_MAX_CALLS", "2")
        work.lineage("run", status=1)
    assert len(server.requests) == 2
    work.lineage("run")
    for name in "bc":
        work.write(f"artifacts/drafts/{name}.md", f"Mine {name}")
    work.lineage("run")
    assert sorted(server.prompts[6:]) == ["Polish Mine b", "Polish Mine c"]
    assert len(work.json("log", "drafts", "--partition", "c")["decisions"]) == 1
