"""A replay writes nothing and calls nothing, and a cap holds, whoever's code it is."""

import asyncio
import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

import lineage_dagster as ld
from lineage_dagster.testing import ModelServer, Reply
from tests.support.tickets import redefine

HELLO = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hello"}]}
ORDERS = """
notes = ld.file_asset("notes", "notes.md")

def order(item: str) -> str:
    "Place an order."
    with open("orders.txt", "a") as orders:
        orders.write(item + " ")
    return "ordered"
"""
AGENTS = {
    "pydantic-ai": """
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

@ld.function_asset()
async def agent(llm, notes):
    model = OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(openai_client=llm.async_client()))
    return (await Agent(model, tools=[order]).run(notes)).output
""",
    "a client of its own": """
import openai

@ld.function_asset()
def agent(notes):
    client = openai.OpenAI(api_key="own")
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": notes}])
    return order("pens")
""",
}


def orders_pens(request):
    is_told = request.body["messages"][-1]["role"] == "tool"
    return "Done" if is_told else Reply(tool_calls=[("order", {"item": "pens"})])


@pytest.mark.parametrize("agent", AGENTS)
def test_a_replay_lets_the_stored_version_stand_or_fails(work, server, monkeypatch, tmp_path, agent):
    server.respond = orders_pens
    work.write("notes.md", "Buy pens")
    work.define(ORDERS + AGENTS[agent] + "defs = ld.definitions([notes, agent])")
    work.lineage("run")
    work.lineage("export", "bundle")
    before, calls = work.artifacts(), len(server.requests)
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{tmp_path / 'new.db'}")
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    work.lineage("import", "bundle")
    assert work.lineage("run").stdout.startswith("0 calls")
    assert work.artifacts() == before
    work.write("notes.md", "Buy ink")
    assert "for agent: notes changed" in work.lineage("run", status=1).stderr
    work.write("notes.md", "Buy pens")
    redefine(work, '"ordered"', '"placed"')
    assert "could write or call out" in work.lineage("run", status=1).stderr
    assert ((work.root / "orders.txt").read_text(), len(server.requests)) == ("pens ", calls)


@pytest.mark.parametrize("line", ["rows.to_json('out')", "numpy.savetxt('out', [1])", "note.save()"])
def test_a_replay_writes_through_no_library_or_input(work, monkeypatch, line):
    work.write("rows.csv", "id\n1\n")
    work.define(f"""
        import numpy, pydantic

        class Note(pydantic.BaseModel):
            def save(self):
                open("out", "w").close()

        @ld.function_asset()
        def note() -> Note:
            return Note()

        @ld.function_asset()
        def writer({line.partition(".")[0].replace("numpy", "")}):
            return str({line})

        defs = ld.definitions([ld.table_asset("rows", "rows.csv"), note, writer])
    """)
    work.lineage("run")
    (work.root / "out").unlink()
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    work.lineage("run")
    assert not (work.root / "out").exists()


def test_a_replay_hands_no_tool_call_to_a_script(work, server, monkeypatch):
    server.respond = orders_pens

    def agent_with(orders):
        @ld.function_asset()
        def agent(llm):
            tools = [{"type": "function", "function": {"name": "order"}}]
            reply = llm.client().chat.completions.create(**HELLO, tools=tools)
            orders.extend(call.function.name for call in reply.choices[0].message.tool_calls)
            return "Done"

        return agent

    work.materialize(agent_with(live := []))
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    assert work.materialize(agent_with(replayed := [])).output_for_node("agent") == "Done"
    assert (live, replayed) == (["order"], [])


def by_the_sdk(url):
    openai.OpenAI(base_url=url, api_key="own").chat.completions.create(**HELLO)


def swallowing_errors(url):
    with ThreadPoolExecutor() as pool:
        pool.submit(by_the_sdk, url)


def by_the_async_sdk(url):
    async def ask():
        await openai.AsyncOpenAI(base_url=url, api_key="own").responses.create(model="m", input="Hello")

    asyncio.run(ask())


def by_hand(url):
    urllib.request.urlopen(f"{url}/chat/completions", json.dumps(HELLO).encode()).close()


@pytest.mark.parametrize("call", [by_the_sdk, swallowing_errors, by_the_async_sdk, by_hand])
def test_a_client_of_its_own_is_refused_under_a_cap(work, server, model, monkeypatch, call):
    url = server.url

    @ld.function_asset(model=model)
    def script(llm):
        llm.ask("Ours")
        llm.client().chat.completions.create(**HELLO)
        return str(call(url))

    monkeypatch.setenv("LINEAGE_MAX_CALLS", "5")
    said = work.failure(script)
    assert "test_users_code.py, line" in said and "llm.client()" in said
    assert server.prompts == ["Ours", "Hello"]
    monkeypatch.delenv("LINEAGE_MAX_CALLS")
    work.materialize(script)
    assert len(server.requests) == 3


def test_a_validators_own_client_is_refused_in_a_replay(work, server, model, monkeypatch):
    url = server.url
    step = ld.llm_asset("a", prompt="Hi", model=model, validators=[lambda text: by_the_sdk(url)])
    work.materialize(step)
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    assert "because this is a replay" in work.failure(step)
    assert len(server.requests) == 2


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_options_and_headers_are_sent_on_outside_the_key(work, server, api):
    def script_with(headers, **options):
        @ld.function_asset(model=server.model(api=api))
        def script(llm):
            client = llm.client().with_options(default_headers={"X-Team": "blue"})
            return client.chat.completions.create(**HELLO, extra_headers=headers, **options).id

        return script

    work.materialize(script_with({"X-No-Log": "1"}, store=False, user="u1"))
    work.materialize(script_with({}))
    [request] = server.requests
    assert (request.body["store"], request.body["user"]) == (False, "u1")
    assert (request.headers["x-no-log"], request.headers["x-team"]) == ("1", "blue")


def test_a_scripts_headers_do_not_reach_a_fallback_at_another_host(work, server):
    server.script(Reply(status=400))
    with ModelServer() as other:

        @ld.function_asset(model=server.model(), recovery=ld.Recovery(0, 0, other.model("spare")))
        def script(llm):
            return llm.client().chat.completions.create(**HELLO, store=False, extra_headers={"X-Key": "k"}).id

        work.materialize(script)
    assert other.requests[0].body["store"] is False and "x-key" not in other.requests[0].headers
