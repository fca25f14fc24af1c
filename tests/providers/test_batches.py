"""Rows through a provider's batch API: none is bought twice, and no answer is lost."""

import os
import time

import pytest

from lineage_dagster.engine.calls import batch, batch_collector
from lineage_dagster.engine.steps.map.batching import RowBatches
from lineage_dagster.testing import Reply
from tests.support.processes import kill, program, run, started, wait_until

PROJECT = """
import os
from lineage_dagster.store.answers import Answers

if os.environ.get("KILL_WHILE_COLLECTING"):
    add = Answers.add
    Answers.add = lambda self, new: (add(self, new[:4]), os.kill(os.getpid(), 9))

model = ld.Model("gpt-6-luna", api=API, base_url=os.environ["OPENAI_BASE_URL"], max_tokens=100)
a = ld.llm_map_asset(
    "a", over="t", id_column="id", prompt="Row {{ row.id }}", model=model, batch=True, OPTIONS
)
defs = ld.definitions([ld.table_asset("t", "t.csv"), a])
"""
ROWS = [f"Row {n}" for n in range(10)]
both = pytest.mark.parametrize("api", ["chat", "anthropic"])


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(batch_collector, "FIRST_POLL_SECONDS", 0.02)


def define(work, server, api="chat", options="", respond=lambda request: None):
    server.respond = lambda request: respond(request) or f"To {request.prompt}"
    work.write("t.csv", "id\n" + "\n".join(map(str, range(10))))
    work.define(PROJECT.replace("API", repr(api)).replace("OPTIONS", options))


def sizes(server):
    return [sent.size for sent in server._batches.batches]


def check_whole(work):
    assert [row["output"] for row in work.json("show", "a")["value"]] == [f"To {row}" for row in ROWS]
    work.lineage("verify")


def kill_while_it_waits(work, server, api="chat", seconds=6):
    define(work, server, api, respond=lambda request: Reply(f"To {request.prompt}", delay=seconds))
    with started(program("lineage"), "run"), work.session() as session:
        wait_until(lambda: any(waiting.remote_id for waiting in session.store.claims.open_batches()))


@both
def test_killed_before_the_creation_returns(work, server, api):
    define(
        work,
        server,
        api,
        respond=lambda _: len(server.requests) == 1 and kill(process),
    )
    with started(program("lineage"), "run") as process:
        process.wait(60)
    assert work.lineage("run").stdout.startswith("10 calls, 0 reused")
    check_whole(work)
    assert sizes(server) == [10]


@both
def test_killed_while_it_waits(work, server, store_url, api, monkeypatch):
    monkeypatch.setattr("lineage_dagster.engine.steps.map.batching.SECONDS_BETWEEN_REPORTS", 0.05)
    kill_while_it_waits(work, server, api, seconds=120)
    report = RowBatches._report

    def end_it_once_it_is_reported(batches):
        report(batches)
        if "is in progress" in batches._said:
            server._batches.batches[0].ends = 0

    monkeypatch.setattr(RowBatches, "_report", end_it_once_it_is_reported)
    plan = work.lineage("plan").stdout
    assert "10 waiting in the batch batch_" in plan and "0 calls certain" in plan
    assert "of 10 requests is in progress" in work.lineage("run").stderr
    check_whole(work)
    assert sizes(server) == [10]


@both
def test_killed_while_it_collects(work, server, api):
    define(work, server, api)
    assert (
        run(
            program("lineage"), "run", env={**os.environ, "KILL_WHILE_COLLECTING": "1"}, check=False
        ).returncode
        == -9
    )
    work.lineage("run")
    check_whole(work)
    assert sizes(server) == [10] and work.json("verify")["problems"] == []


def test_a_second_run_waits_for_the_first_one_s_batch_even_without_batch(work, server):
    kill_while_it_waits(work, server, seconds=3)
    work.write("defs.py", (work.root / "defs.py").read_text().replace("batch=True", "batch=False"))
    work.lineage("run")
    assert len(server.requests) == 10


def test_the_answers_to_an_abandoned_prompt_are_kept(work, server):
    kill_while_it_waits(work, server, seconds=1)
    time.sleep(1)
    server.respond, original = None, (work.root / "defs.py").read_text()
    work.write("defs.py", original.replace("Row {{", "Line {{"))
    work.lineage("run")
    with work.session() as session:
        assert session.store.claims.open_batches() == []
    work.write("defs.py", original)
    assert work.lineage("run").stdout.startswith("0 calls")


@both
def test_a_batch_that_never_arrived_is_sent_once_that_is_sure(work, server, monkeypatch, api):
    define(work, server, api)
    with monkeypatch.context() as crash:
        crash.setattr(batch.BatchCalls, "_create", None)
        work.lineage("run", status=1)
    monkeypatch.setattr(batch_collector, "SECONDS_IN_DOUBT", 1)
    work.lineage("run")
    assert sizes(server) == [10]


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_expired_and_failed_requests_are_sent_again_and_a_bad_one_fails_its_row(
    work, server, api, monkeypatch
):
    define(work, server, api, "max_failed_rows=1")
    server.script(Reply(drop=True), Reply(drop=True), Reply(status=500), Reply("Too long", status=400))
    monkeypatch.setenv("LINEAGE_MAX_CALLS", "11")  # what expired was never run
    work.lineage("run")
    assert sizes(server) == [10, 3] and "Too long" in work.artifact("a.csv")
    work.lineage("run")
    check_whole(work)


def test_a_queue_that_is_too_small_takes_waves(work, server):
    full = Reply(status=429, error_code="token_limit_exceeded")
    define(work, server, respond=lambda _: sizes(server)[-1] > 3 and full)
    work.lineage("run")
    check_whole(work)
    assert sizes(server) == [10, 5, 2, 8, 4, 2, 6, 3, 3]


def test_repairs_go_in_a_second_batch(work, server):
    options = "validators=[lambda text: text != 'Bad'], recovery=ld.Recovery(0, 1)"
    define(work, server, options=options)
    server.script("Bad", "Bad")
    assert work.lineage("run").stdout.startswith("12 calls, 0 reused") and sizes(server) == [10, 2]


@pytest.mark.parametrize(("cap", "value"), [("MAX_CALLS", "9"), ("BUDGET_USD", "0.0002")])
def test_the_cap_covers_a_batch_before_it_is_sent(work, server, monkeypatch, cap, value):
    define(work, server)
    monkeypatch.setenv(f"LINEAGE_{cap}", value)
    assert "a batch of 10 requests" in work.lineage("run", status=1).stderr and not server.requests


def test_a_provider_without_batches_is_refused_at_load(work, server):
    define(work, server, "gemini")
    assert "batch=True needs" in work.lineage("plan", status=1).stderr
