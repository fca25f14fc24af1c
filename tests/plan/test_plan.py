import shutil

import pytest
import tiktoken

import lineage_dagster as ld
from lineage_dagster.providers import tokens
from lineage_dagster.spec.request import Request, RequestSettings, message
from tests.support.workspace import states

pytestmark = pytest.mark.quick


def test_a_plan_names_causes_prices_calls_and_changes_nothing(work, server):
    work.define_memo()
    assert states(work) == {"notes": "source", "risks": "will call", "memo": "may call", "aside": "will call"}
    assert not server.requests and not work.artifacts()
    work.update()
    assert work.lineage("plan", "--check").stdout.endswith("All is current.\n")

    work.write("risks.md", "Dangers in {{ notes }}")
    plan = work.json("plan", "--check", status=1)
    steps = {step["asset"]: step for step in plan["steps"]}
    assert (steps["risks"]["reasons"], steps["memo"]["reasons"]) == (
        ["risks.md changed"],
        ["risks is still to come"],
    )
    assert (plan["certain"]["calls"], plan["possible"]["calls"], plan["most_calls"]) == (1, 1, 2)
    assert plan["certain"]["estimated_usd"] > 0
    comment = work.lineage("plan", "--markdown").stdout
    assert "| risks | will call | risks.md changed | 1 call, \\~" in comment and "aside" not in comment

    work.update()
    work.write("risks.md", "Risks in {{ notes }}")
    assert states(work) == {"notes": "source", "risks": "reused", "memo": "reused", "aside": "reused"}
    work.lineage("plan", "--check", status=1)


def test_an_unpriced_model_is_never_free(work):
    work.define('defs = ld.definitions([ld.llm_asset("a", prompt="Hi", model=ld.Model("in-house"))])')
    text = work.lineage("plan").stdout
    assert "unpriced" in text and "$" not in text
    assert work.json("plan")["certain"]["estimated_usd"] is None


def test_a_plan_runs_no_function(work, server):
    work.define("""
        import os, pydantic
        def used(value):
            assert "PLANNING" not in Path("phase").read_text()
            return value
        class Shape(pydantic.BaseModel):
            text: str
            checked = pydantic.field_validator("text")(lambda text: text)
        @ld.function_asset(model=model)
        def python(llm):
            return used(llm.ask("Hi"))
        child = ld.llm_asset("child", prompt="{{ python }}", model=model)
        checked = ld.llm_asset("checked", prompt=Path("p.md"), schema=Shape, validators=[bool], model=model)
        defs = ld.definitions([python, child, checked])
    """)
    work.write("phase", "")
    for prompt in ("One", "Two"):
        work.write("p.md", prompt)
        work.update()
    work.write("phase", "PLANNING")
    work.lineage("plan", "--check")
    work.write("p.md", "One")
    assert states(work) == {"python": "unknown", "child": "may call", "checked": "reused"}


def test_partitions_are_planned_one_by_one(work):
    work.write("p.md", "On {{ partition_key }}")
    work.define("""
        both = {"model": model, "partitions_def": dg.StaticPartitionsDefinition(["n", "s"])}
        brief = ld.llm_asset("brief", prompt=Path("p.md"), **both)
        short = ld.llm_asset("short", prompt="Shorten {{ brief }}", **both)
        defs = ld.definitions([brief, short, ld.llm_asset("all", prompt="{{ short }}", model=model)])
    """)
    work.update()
    work.write("artifacts/brief/n.md", "By hand")
    assert states(work, only_stale=True) == {"brief[n]": "edited", "short[n]": "will call", "all": "may call"}
    work.write("p.md", "About {{ partition_key }}")
    assert states(work, only_stale=True) == {
        "brief[n]": "in conflict",
        "brief[s]": "will call",
        "short[n]": "blocked",
        "short[s]": "may call",
        "all": "blocked",
    }


def test_a_run_fills_a_new_dagster_instance_for_free(work, monkeypatch, tmp_path, empty_instance):
    work.define_memo()
    work.lineage("run")
    monkeypatch.setenv("DAGSTER_HOME", str(shutil.copytree(empty_instance, tmp_path / "new")))
    work.lineage("plan", "--check")
    assert {line.split()[0] for line in work.lineage("run").stderr.splitlines()} >= {"read", "reused"}


def test_tiktoken_counts_when_its_table_is_cached_and_is_never_downloaded(monkeypatch, tmp_path):
    request = Request(RequestSettings(ld.Model("gpt-4o")), [message("user", "<|endoftext|> and on")])
    by_byte = tiktoken.Encoding(
        "bytes", pat_str=".", mergeable_ranks={bytes([n]): n for n in range(256)}, special_tokens={}
    )
    monkeypatch.setattr(tiktoken, "get_encoding", {"o200k_base": by_byte}.get)
    monkeypatch.setattr(tokens, "cached_encoding", tokens.cached_encoding.__wrapped__)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    assert tokens.count_request(request) == 5 + 7
    (tmp_path / "fb374d419588a4632f3f557e76b4b70aebbca790").touch()
    assert tokens.count_request(request) == 20 + 7
