"""`testing.sandbox` reaches no real store or provider."""

import os

import dagster as dg
import openai
import pytest

import lineage_dagster as ld
from lineage_dagster.testing import Reply, sandbox


def test_nothing_real_is_touched(work, server, monkeypatch, tmp_path):
    real = f"sqlite:///{tmp_path / 'real.db'}"
    variables = {"LINEAGE_STORE": real, "LINEAGE_MODE": "replay", "LINEAGE_MAX_CALLS": "0"}
    for name, value in {**variables, "OPENAI_API_KEY": "SECRET", "HTTP_PROXY": server.url}.items():
        monkeypatch.setenv(name, value)
    models = [ld.Model("gpt-6-luna"), server.model("claude", api="anthropic"), ld.Model.local("no/such")]
    steps = [ld.llm_asset(f"step{n}", prompt=f"Ask {n}", model=model) for n, model in enumerate(models)]
    resource = ld.LineageResource(root=str(work.root), store=real)
    before = dict(os.environ)
    with sandbox(ld.definitions(steps, resources={"lineage": resource}), lambda _: "Fixture") as box:
        assert box.materialize().output_for_node("step2") == "Fixture"
        assert (box.root / "artifacts" / "step0.md").read_text() == "Fixture"
        resources = {"lineage": resource, "lineage_io_manager": ld.LineageIOManager()}
        assert dg.materialize(steps, resources=resources).success
        assert sorted(box.prompts) == ["Ask 0", "Ask 1", "Ask 2"] and "SECRET" not in str(box.requests)
    assert (server.requests, work.artifacts(), (tmp_path / "real.db").exists()) == ([], {}, False)
    assert dict(os.environ) == before and not box.root.exists()


def test_the_command_and_a_fallback_are_in_it_too(work, server):
    work.define("""
        recovery = ld.Recovery(0, 0, ld.Model("spare"))
        defs = ld.definitions([ld.llm_asset("a", prompt="Hi", model=model, recovery=recovery)])
    """)
    with sandbox(ld.definitions(work.assets())) as box:
        box.script(Reply(refusal="No"), "Hello")
        work.lineage("run")
        assert work.text("a") == "Hello"
    assert (server.requests, work.artifacts()) == ([], {})


def test_a_client_of_its_own_is_refused(work, server):
    client = openai.OpenAI(api_key="real")

    @ld.function_asset()
    def script():
        return client.responses.create(model="m", input="Hi").output_text

    with sandbox(ld.definitions([script])) as box, pytest.raises(dg.Failure, match="sandbox"):
        box.materialize()
    assert server.requests == []
