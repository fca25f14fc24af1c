"""A write is not made again without a person's word."""

import threading

import pytest

from lineage_dagster.testing import Reply
from tests.support.processes import program, started
from tests.support.tickets import redefine

PROJECT = """
ORDERS = Path(__file__).parent / "orders.txt"

@ld.tool(effect="read")
def stock() -> str:
    return ORDERS.read_text()

@ld.tool(effect="write")
def order(item: str) -> str:
    with ORDERS.open("a") as orders:
        orders.write(item + " ")
    return "ordered"

notes = ld.file_asset("notes", "notes.md")

@ld.function_asset(model=model)
def shopping(llm, notes):
    return llm.ask(notes, tools=[stock, order])

defs = ld.definitions([notes, shopping])
"""
TASK = """
nodes = [{"id": item, "prompt": item, "inputs": ["notes"], "tools": ["order"]} for item in ("pens", "ink")]
nodes.append({"id": "end", "prompt": "sum", "inputs": ["pens", "ink"]})
task = ld.task_asset("shopping", goal="{{ notes }}", model=model, tools=[order], graph=nodes)
defs = ld.definitions([notes, task])
"""


def follows_its_prompt(request):
    """Each word of the prompt's first line is a turn: `look` reads the stock, and any other is ordered."""
    messages = request.body["messages"]
    words = messages[0]["content"].splitlines()[0].rstrip(".").split()
    left = words[sum(message["role"] == "tool" for message in messages) :]
    if not left or left == ["sum"]:
        return "Done"
    return Reply(tool_calls=[("stock", {}) if left[0] == "look" else ("order", {"item": left[0]})])


@pytest.fixture
def shop(work, server):
    def define(notes, more=""):
        server.respond = follows_its_prompt
        work.write("notes.md", notes)
        work.define(PROJECT + more)
        orders = work.write("orders.txt", "")
        return lambda: orders.read_text().split()

    return define


@pytest.mark.parametrize("change", ["a read sees it", "a full stop", "a namespace", "a reroll"])
def test_one_order_and_then_a_wait(work, shop, monkeypatch, store_url, change):
    ordered = shop("look pens" if change == "a read sees it" else "pens")
    work.lineage("run")
    if change in ("a full stop", "a namespace"):
        work.write("notes.md", "pens.")
    if change == "a namespace":
        monkeypatch.setenv("LINEAGE_NAMESPACE", "trial")
    for command in (["reroll", "shopping"] if change == "a reroll" else ["run"], ["run"]):
        said = work.lineage(*command, status=1).stderr
        assert 'shopping has written before: order(item="pens")' in said and "repeat=True" in said
    assert ordered() == ["pens"]
    work.lineage("approve", "shopping")
    assert ordered() == ["pens", "pens"]


def test_a_recorded_write_does_not_cover_one_after_it(work, shop):
    ordered = shop("pens look ink")
    work.lineage("run")
    work.lineage("run", status=1)
    assert ordered() == ["pens", "ink"]


def test_a_run_that_never_published_has_written_too(work, shop, monkeypatch):
    ordered = shop("look pens")
    monkeypatch.setenv("LINEAGE_MAX_CALLS", "2")
    work.lineage("run", status=1)
    monkeypatch.delenv("LINEAGE_MAX_CALLS")
    assert "has written before" in work.lineage("run", status=1).stderr
    assert ordered() == ["pens"]


def test_that_write_is_in_the_bundle(work, shop, monkeypatch, tmp_path):
    ordered = shop("pens")
    monkeypatch.setenv("LINEAGE_MAX_CALLS", "1")
    work.lineage("run", status=1)
    work.lineage("export", "bundle")
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{tmp_path / 'colleague.db'}")
    work.lineage("import", "bundle")
    assert "has written before" in work.lineage("run", status=1).stderr
    assert ordered() == ["pens"]


@pytest.mark.parametrize("more", ["", TASK], ids=["function", "task"])
def test_an_interrupted_run_goes_on(work, shop, monkeypatch, more):
    ordered = shop("pens ink", more)
    monkeypatch.setenv("LINEAGE_MAX_CALLS", "1")
    work.lineage("run", status=1)
    assert len(ordered()) == 1
    monkeypatch.delenv("LINEAGE_MAX_CALLS")
    work.lineage("run")
    work.lineage("run")
    assert sorted(ordered()) == ["ink", "pens"]
    work.write("notes.md", "pens ink.")
    work.lineage("run", status=1)
    assert len(ordered()) == 2


def test_repeat_lets_it_write_again(work, shop):
    ordered = shop("look pens")
    redefine(work, 'effect="write"', 'effect="write", repeat=True')
    work.lineage("run")
    work.lineage("run")
    assert ordered() == ["pens", "pens"]


def test_a_write_and_a_refusal_travel_in_a_bundle(work, shop, monkeypatch, tmp_path):
    ordered = shop("pens")
    work.lineage("run")
    work.write("notes.md", "pens.")
    work.lineage("run", status=1)
    work.lineage("approve", "shopping", "--deny")
    work.lineage("export", "bundle")
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{tmp_path / 'new.db'}")
    work.lineage("import", "bundle")
    work.lineage("run")
    work.write("notes.md", "ink")
    work.lineage("run", status=1)
    assert ordered() == ["pens"]


def test_of_two_namespaces_that_race_one_writes(work, server, shop, monkeypatch):
    ordered = shop("pens")
    redefine(work, "llm.ask(notes,", "llm.ask(notes + '\\n' + __import__('os').environ['LINEAGE_NAMESPACE'],")
    both = threading.Barrier(2)

    def respond(request):
        if len(request.body["messages"]) == 1:
            both.wait(120)
        return follows_its_prompt(request)

    server.respond = respond
    monkeypatch.setenv("LINEAGE_NAMESPACE", "first")
    with started(program("lineage"), "run") as first:
        monkeypatch.setenv("LINEAGE_NAMESPACE", "second")
        statuses = [work.lineage("run", status=None).exit_code, first.wait(120)]
    assert (sorted(statuses), ordered()) == ([0, 1], ["pens"])
