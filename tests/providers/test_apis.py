"""Each API and dialect, against a mock of its rules."""

import json
import time
from pathlib import Path
from typing import Any

import pydantic
import pytest

import lineage_dagster as ld
from lineage_dagster.providers.apis.registry import api_for
from lineage_dagster.spec.contract import Contract
from lineage_dagster.spec.dialects import DIALECTS
from lineage_dagster.spec.request import Call, Request, RequestSettings, message
from lineage_dagster.testing import Received, Reply
from tests.support.strict_providers import RULES, strict
from tests.support.workspace import shown

GOOD = {"tags": ["a"], "score": 3, "site": "https://example.invalid/"}


class Verdict(pydantic.BaseModel):
    tags: set[str]
    score: int = pydantic.Field(ge=1, le=5)
    site: pydantic.HttpUrl


@ld.tool(effect="pure")
def double(n: int) -> int:
    """Twice the number."""
    return 2 * n


def answer(request, results):
    if "tools" in request.body and results < 2:
        return Reply(tool_calls=[("double", {"n": results + 1})])
    return GOOD if "not accepted" in request.prompt else {**GOOD, "score": 9}


def model_for(server, api, **options):
    name = "gpt-6-luna" if api in ("chat", "responses") else "m"
    url = server.url.removesuffix("/v1") if api == "anthropic" else server.url
    return ld.Model(name, api=api, base_url=url, seed=7, max_tokens=99, **options)


def sent(model, tools=(), schema=None):
    settings = RequestSettings(model, schema and Contract(schema).schema, tools)
    api, forms = api_for(settings)
    return api.path, api.body(Call(Request(settings, [message("user", "Hi")])), forms[0])


def test_every_api_has_a_mock():
    assert RULES.keys() == DIALECTS.keys()


@pytest.mark.parametrize("api", RULES)
def test_a_schema_a_tool_loop_and_a_repair_are_paid_for_once(work, server, monkeypatch, api):
    server.respond = strict(api, answer)
    options = {"model": model_for(server, api), "recovery": ld.Recovery(retries=0, repairs=1)}
    assets = [
        ld.llm_asset("plain", system="Be brief.", prompt="Judge", schema=Verdict, **options),
        ld.function_asset(key="agent", **options)(lambda llm: llm.ask("Go", schema=Verdict, tools=[double])),
    ]
    work.materialize(*assets)
    assert json.loads(work.artifact("plain.json")) == json.loads(work.artifact("agent.json")) == GOOD
    assert len(server.requests) == 2 + 4 and {"2", "4"} <= set(server.prompts)
    assert all('"maximum"' in json.dumps(request.body).replace("\\", "") for request in server.requests)
    work.materialize(*assets)
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    work.materialize(*assets)
    assert len(server.requests) == 6


def test_a_signature_outlasts_the_process(work, server, monkeypatch):
    server.respond = strict(
        "gemini", lambda request, results: answer(request, results) if not results else "Done"
    )
    agent = ld.function_asset(key="a", model=model_for(server, "gemini"))(
        lambda llm: llm.ask("Go", tools=[double])
    )
    monkeypatch.setenv("LINEAGE_MAX_CALLS", "1")
    work.failure(agent)
    work.materialize(agent)


def test_a_fallback_on_another_api_takes_over_a_tool_loop(work, server):
    def respond(request):
        if request.body["model"] == "m":
            return Reply(refusal="No") if request.prompt == "2" else Reply(tool_calls=[("double", {"n": 1})])
        return "Done" if "thinking" not in str(request.body) else Reply(status=400)

    server.respond, recovery = respond, ld.Recovery(0, 0, model_for(server, "responses"))
    options = {"model": model_for(server, "anthropic"), "recovery": recovery}
    work.materialize(ld.function_asset(key="a", **options)(lambda llm: llm.ask("Go", tools=[double])))
    assert work.artifact("a.md") == "Done"


def test_how_a_request_travels_buys_nothing_again(work, server, monkeypatch):
    monkeypatch.delenv("LINEAGE_PROVIDER")
    table = ld.table_asset("t", work.write("t.csv", "id\n1\n2\n"))
    for batch, options in [
        (False, {}),
        (True, {"api": "responses"}),
        (False, {"api": "anthropic"}),
        (False, {"service_tier": "flex"}),
    ]:
        model = ld.Model(
            "gpt-6-luna",
            **options,
            base_url=server.url.removesuffix("/v1" * ("anthropic" in options.values())),
        )
        work.materialize(
            table,
            ld.llm_map_asset("a", over="t", id_column="id", prompt="{{ row }}", model=model, batch=batch),
        )
    assert len(server.requests) == 2


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "tools", "path"),
    [
        ({"name": "gpt-6-luna"}, False, "chat/completions"),
        ({"name": "gpt-6-luna"}, True, "responses"),
        ({"name": "gpt-6-luna", "params": {"reasoning_effort": "none"}}, True, "chat/completions"),
        ({"name": "gpt-6-luna", "base_url": "https://gateway.invalid/v1"}, True, "chat/completions"),
        ({"name": "gpt-4o"}, True, "chat/completions"),
        ({"name": "o3-pro"}, False, "responses"),
        ({"name": "claude-haiku-5-5", "base_url": "https://api.anthropic.com"}, False, "messages"),
        (
            {"name": "claude-haiku-5-5", "base_url": "https://api.anthropic.com/v1/"},
            False,
            "chat/completions",
        ),
    ],
)
def test_the_default_api(options, tools, path):
    assert sent(ld.Model(**options), [double.spec] * tools)[0] == path


@pytest.mark.quick
def test_only_what_was_set_is_sent_under_the_name_that_the_endpoint_knows():
    def body(name="m", **options):
        return sent(ld.Model(name, **options))[1]

    assert body() == {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    assert body(max_tokens=5)["max_completion_tokens"] == 5
    assert body(max_tokens=5, base_url="http://localhost/v1")["max_tokens"] == 5
    assert body("gpt-6-luna", max_tokens=5, base_url="http://localhost/v1")["max_completion_tokens"] == 5
    assert body(seed=1, base_url="https://api.mistral.ai/v1")["random_seed"] == 1
    assert body(api="responses", params={"reasoning_effort": "low"})["reasoning"] == {"effort": "low"}


@pytest.mark.quick
@pytest.mark.parametrize(
    "kind", [pydantic.HttpUrl, Path, set[str], tuple[int, str], Any, list, dict[str, int], int | str]
)
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_schema_is_sent_in_a_form_that_is_taken_and_shown_where_that_says_less(api, kind):
    model = ld.Model("gpt-6-luna", api=api)
    path, body = sent(model, schema=pydantic.create_model("Shape", field=(kind, ...)))
    RULES[api](body, Received(body, {"anthropic-version": "1"}, f"/v1/{path}"))
    assert ("fits this schema" in str(body)) == (kind != int | str)


def test_an_endpoint_with_only_json_object(work, server):
    def respond(request):
        if request.body["response_format"]["type"] != "json_object":
            return Reply("This response_format type is unavailable now", status=400)
        return GOOD if '"maximum"' in request.body["messages"][0]["content"] else "What shape?"

    server.respond = respond
    ask = ld.function_asset(key="a", model=server.model())(
        lambda llm: [llm.ask(text, schema=Verdict) for text in "xy"]
    )
    work.materialize(ask)
    assert len(server.requests) == 3


def test_anthropic_gets_no_seed(work, server):
    result = work.materialize(ld.llm_asset("a", prompt="Hi", model=model_for(server, "anthropic")))
    assert shown(result, "a")["seed"] is None


def test_a_table_marks_what_its_rows_share_and_sends_one_row_first(work, server):
    arrived = []
    server.respond = lambda _: (time.sleep(0.2), arrived.append(len(server.requests)))[1]
    rules = "A rule of some length.\n" * 200
    step = ld.llm_map_asset(
        "a", over="t", id_column="id", prompt=rules + "Row {{ row.id }}", model=model_for(server, "anthropic")
    )
    work.materialize(ld.table_asset("t", work.write("t.csv", "id\n1\n2\n3\n")), step)
    shared, own = server.requests[-1].body["messages"][0]["content"]
    assert (
        shared["text"] == rules
        and "cache_control" in shared
        and "cache_control" not in own
        and arrived[0] == 1
    )


@pytest.mark.quick
def test_openai_is_not_paid_to_cache_a_row_s_own_end():
    settings = RequestSettings(ld.Model("gpt-6-luna"))
    api, [form] = api_for(settings)
    body = api.body(Call(Request(settings, [message("user", "Row 1")]), shared=""), form)
    assert body["prompt_cache_options"] == {"mode": "explicit"} and "breakpoint" not in str(body)
