"""Independent steps overlap, and nothing is called that Dagster would not have reached."""

import sys
import threading

import dagster as dg
import pytest

import lineage_dagster as ld
from lineage_dagster.assets import private_api
from lineage_dagster.testing import Reply
from tests.support.workspace import QUIET, shown


def step(model, name, *parents, **options):
    prompt = " ".join([name, *(f"{{{{ {parent} }}}}" for parent in parents)])
    return ld.llm_asset(name, prompt=prompt, model=model, **options)


def asked(server):
    return sorted(prompt.split()[0] for prompt in server.prompts)


def together(server, *names):
    """These steps are answered only once all of them are in flight."""
    barrier = threading.Barrier(len(names))

    def respond(request):
        if request.prompt.split()[0] in names:
            try:
                barrier.wait(20)
            except threading.BrokenBarrierError:
                return Reply("they did not overlap", status=400)
        return None

    server.respond = respond


@pytest.mark.parametrize("root", ["file", "ordinary", "function"])
def test_siblings_overlap_and_each_shows_its_own_call(work, server, model, root):
    roots = {
        "file": work.source("top", "text"),
        "ordinary": dg.asset(name="top")(lambda: "text"),
        "function": ld.function_asset(model=model, key="top")(lambda: "text"),
    }
    together(server, "a", "b", "c")
    siblings = [step(model, name, "top") for name in "abc"]
    result = work.materialize(roots[root], *siblings, step(model, "join", *"abc"))
    assert asked(server) == ["a", "b", "c", "join"]
    assert {(shown(result, name)["status"], shown(result, name)["calls"]) for name in "abc"} == {
        ("called", 1)
    }
    assert shown(result, "join")["input_versions"] == {name: shown(result, name)["version"] for name in "abc"}


def test_the_partitions_of_a_range_overlap(work, server, model):
    days = dg.StaticPartitionsDefinition(["mon", "tue", "wed"])
    together(server, "mon", "tue")
    tags = private_api.range_tags("mon", "tue")
    work.materialize(
        ld.llm_asset("daily", prompt="{{ partition_key }}", model=model, partitions_def=days), tags=tags
    )
    assert asked(server) == ["mon", "tue"]


def test_nothing_is_called_outside_the_selection_or_behind_a_failure(work, server, model):
    server.respond = lambda request: Reply(refusal="No") if request.prompt == "bad" else None
    broken = dg.asset(name="broken")(lambda: 1 / 0)
    assets = [step(model, name) for name in ("a", "bad", "left_out")]
    assets += [broken, step(model, "child", "bad"), step(model, "after", deps=[broken])]
    work.materialize(*assets, selection=["a", "bad", "child", "broken", "after"], succeed=False)
    assert asked(server) == ["a", "bad"]


@pytest.mark.parametrize("is_selected", [True, False])
def test_nothing_is_called_behind_a_blocking_check(work, server, model, is_selected):
    @dg.asset_check(asset="top", blocking=True)
    def never():
        return dg.AssetCheckResult(passed=False)

    assets = [step(model, "top"), never, step(model, "a"), step(model, "child", "top")]
    work.materialize(assets[0])
    selection = dg.AssetSelection.assets("a", "child", *["top"] * is_selected) | dg.AssetSelection.checks(
        never
    )
    work.materialize(*assets, selection=selection, succeed=False)
    assert asked(server) == ["a", "top"]


@pytest.mark.parametrize("held", [{"pool": "models"}, {}])
def test_a_pooled_or_instructed_step_waits_its_turn(work, server, model, held):
    seen = []
    server.respond = lambda request: seen.append("a.md" in work.artifacts()) or Reply(delay=0.2)
    config = None if held else {"z": {"reroll": True}}
    work.materialize(step(model, "a"), step(model, "z", **held), config=config)
    assert seen == [False, True]


def test_a_re_execution_calls_only_its_own_steps(work, server, monkeypatch):
    work.define("""
        assets = [ld.llm_asset(name, prompt=name, model=model) for name in "abc"]
        def job():
            return ld.definitions(assets, jobs=[dg.define_asset_job("all")]).resolve_job_def("all")
    """)
    monkeypatch.delitem(sys.modules, "defs", raising=False)
    with dg.DagsterInstance.from_config(str(work.root / ".lineage" / "dagster")) as instance:
        job = dg.build_reconstructable_job("defs", "job", reconstructor_working_directory=str(work.root))
        with dg.execute_job(job, instance, run_config=QUIET) as first:
            again = dg.ReexecutionOptions(first.run_id, ["a", "b"])
        monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{work.root / 'empty.db'}")
        tags = {"lineage/start_over": "true"}
        with dg.execute_job(job, instance, run_config=QUIET, reexecution_options=again, tags=tags) as second:
            assert second.success
    assert asked(server) == ["a", "a", "b", "b", "c"]


def test_an_answer_in_flight_when_the_run_fails_is_kept(work, server, model):
    days = dg.StaticPartitionsDefinition(["mon", "tue"])
    daily = ld.llm_asset("daily", prompt="{{ partition_key }}", model=model, partitions_def=days)
    both_sent = threading.Barrier(2)

    def fail_one_first(request):
        both_sent.wait(20)
        return Reply(status=400) if request.prompt == "mon" else Reply(delay=1.5)

    server.respond = fail_one_first
    work.materialize(daily, tags=private_api.range_tags("mon", "tue"), succeed=False)
    assert shown(work.materialize(daily, partition_key="tue"), "daily")["status"] == "reused"
