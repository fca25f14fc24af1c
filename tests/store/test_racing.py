"""Runs share their calls, and a store that fails loses none of them."""

import asyncio
import os
import resource
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from lineage_dagster.engine.calls import claims
from lineage_dagster.engine.makers.map import calling
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.settings import Settings
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import Store, database
from lineage_dagster.store.lease import Lease
from lineage_dagster.testing import Reply
from tests.support.processes import program, started, wait_until
from tests.support.tickets import calls_of, define_tickets, label, labels, ticket_rows

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def hold_from(server, number):
    """Later replies wait for the event."""
    may_go_on = threading.Event()
    server.respond = lambda request: (len(server.requests) < number or may_go_on.wait(60)) and label(request)
    return may_go_on


def race(server, in_flight):
    """Two runs, of which neither is answered until both have calls in flight."""
    both_have_begun = hold_from(server, 0)
    with ExitStack() as stack:
        runs = [stack.enter_context(started(program("lineage"), "run", **PIPES)) for _ in range(2)]
        wait_until(lambda: len(server.requests) == in_flight)
        both_have_begun.set()
        assert [run.wait(120) for run in runs] == [0, 0]


def test_two_runs_that_race_make_each_call_once(work, server, store_url):
    define_tickets(work, server, ticket_rows(60), "concurrency=4")
    race(server, in_flight=8)
    assert len(server.requests) == len(labels(work)) == 60


def test_runs_that_claim_ahead_buy_no_prompt_twice(work, server, store_url):
    rows = [row | {"body": f"ticket {number % 300}"} for number, row in enumerate(ticket_rows(900))]
    define_tickets(work, server, rows, "concurrency=16")
    race(server, in_flight=32)
    assert len(server.requests) == 300
    assert [row["echo"] for row in labels(work).values()] == [row["body"] for row in rows]


@pytest.mark.quick
def test_a_table_that_stops_gives_back_what_it_claimed_ahead(work, server, monkeypatch):
    monkeypatch.setattr(calling, "SECONDS_AHEAD", 1000)
    monkeypatch.setenv("LINEAGE_MAX_CALLS", "5")
    define_tickets(work, server, ticket_rows(40), "concurrency=1")
    taken, finished, take, finish = set(), set(), Lease.take, Lease.finish
    monkeypatch.setattr(Lease, "take", lambda self, keys: taken.update(keys) or take(self, keys))
    monkeypatch.setattr(Lease, "finish", lambda self, key: finished.add(key) or finish(self, key))
    assert calls_of(work, server, status=1) == 5
    assert len(finished) == 40 and all(key.startswith("run ") for key in taken - finished)


@pytest.mark.quick
@pytest.mark.parametrize("doubt", ["it is old", "the same call was in flight"])
def test_a_claim_taken_ahead_is_not_trusted_if(doubt, tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_FRESH_SECONDS", 0 if doubt == "it is old" else 60)

    async def claim_and_lose(ours, theirs):
        mine = claims.CallClaims(ours)
        if doubt == "the same call was in flight":
            assert await mine.take("call")
        mine.take_ahead(["call"])
        await mine.drain()
        assert theirs.lease.take(["call"]) == {"call"}
        ours.lease.close()
        assert theirs.lease.take(["call"]) == set()
        return await mine.take("call")

    path = tmp_path / "store.db"
    with closing(Store(path, "main")) as ours, closing(Store(path, "main")) as theirs:
        assert asyncio.run(claim_and_lose(ours, theirs)) is False


def test_a_slow_run_says_that_a_quick_one_has_read_a_newer_source(work, server):
    define_tickets(work, server, ticket_rows(1))
    may_go_on = threading.Event()
    server.respond = lambda request: (request.prompt == "newer" or may_go_on.wait(60)) and label(request)
    with started(program("lineage"), "run", **PIPES) as slow:
        wait_until(lambda: server.requests)
        work.write("tickets.csv", work.root.joinpath("tickets.csv").read_text().replace("ticket 0", "newer"))
        assert "has changed since" not in work.lineage("run").output
        may_go_on.set()
        assert "tickets has changed since this run read it" in slow.communicate(timeout=120)[0]
    work.lineage("plan", "--check", status=1)
    assert calls_of(work, server) == 0 and labels(work)["0000"]["echo"] == "newer"


def test_a_run_says_that_it_waits_for_another_process(work, server, store_url, monkeypatch):
    monkeypatch.setattr(database, "_LONG_WAIT_SECONDS", 0.1)
    with Session(Settings.resolve({}, work.root)) as ours, ThreadPoolExecutor() as pool:
        with closing(database.Database(ours.settings.store)) as theirs, theirs.writing(lock="claims"):
            claimed = pool.submit(ours.store.lease.take, ["call"])
            wait_until(lambda: "holds the store's lock" in "".join(ours.answer_source.pauses()))
        assert claimed.result() == set() and ours.answer_source.pauses() == []


def stays_quiet(server):
    time.sleep(0.5)
    calls = len(server.requests)
    time.sleep(1)
    return len(server.requests) == calls


def test_a_postgres_restart_in_mid_table_loses_no_answer(work, server, new_postgres_database, monkeypatch):
    monkeypatch.setenv("LINEAGE_STORE", new_postgres_database())
    monkeypatch.setenv("LINEAGE_BUDGET_USD", "5")  # which is settled in the store too
    define_tickets(work, server, ticket_rows(60), "concurrency=4")
    may_go_on = hold_from(server, 20)
    with started(program("lineage"), "run", **PIPES) as run:
        wait_until(lambda: len(server.requests) >= 20)
        with new_postgres_database.stopped():
            may_go_on.set()
            assert stays_quiet(server) and len(server.requests) < 30
        assert run.wait(120) == 0, run.stdout.read()
    assert len(server.requests) == len(labels(work)) == 60


def test_a_full_disk_in_mid_table_loses_no_answer_and_a_little_room_is_enough(work, server):
    define_tickets(work, server, ticket_rows(300), "concurrency=4")
    may_go_on = hold_from(server, 20)
    with started(program("lineage"), "run", **PIPES) as run:
        wait_until(lambda: len(server.requests) >= 20)
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))  # no write succeeds
        may_go_on.set()
        assert stays_quiet(server) and len(server.requests) < 30
        room = (work.root / ".lineage" / "store.db-wal").stat().st_size + 2**20
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        assert run.wait(60) == 0, run.stdout.read()
    assert len(server.requests) == len(labels(work)) == 300


@pytest.mark.quick
@pytest.mark.parametrize(("free", "is_short"), [(2**24, True), (2**40, False)])
def test_the_log_is_kept_short_on_a_disk_with_little_room(tmp_path, monkeypatch, free, is_short):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free))
    with closing(Store(tmp_path / "store.db", "main")) as store:
        for number in range(300):
            store.content.put([Value.of(number)])
        assert ((tmp_path / "store.db-wal").stat().st_size < 2**20) == is_short


def test_a_store_that_stays_away_is_named_as_the_cause(work, server, new_postgres_database, monkeypatch):
    monkeypatch.setenv("LINEAGE_STORE", new_postgres_database())
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0.5)
    define_tickets(work, server, ticket_rows(9), "concurrency=1")
    may_go_on = hold_from(server, 5)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(work.lineage, "run", status=1)
        wait_until(lambda: len(server.requests) == 5)
        with new_postgres_database.stopped():
            may_go_on.set()
            said = run.result().output
    assert "Connection refused. Check LINEAGE_STORE, and that its server runs. It stayed away" in said
    monkeypatch.setattr("lineage_dagster.store.database.Database.now", lambda *_: time.time() + 9)
    assert calls_of(work, server) == 5


@pytest.mark.quick
def test_a_store_that_is_deleted_in_mid_run_is_rescued(work, server):
    define_tickets(work, server, ticket_rows(40), "concurrency=4")

    def respond(request):
        for path in work.root.glob(".lineage/store.db*") if request.prompt == "ticket 20" else ():
            path.unlink()
        return Reply(label(request), delay=0.01)

    server.respond = respond
    said = work.lineage("run", status=1).output
    [rescued] = work.root.glob(".lineage/rescued-*.db")
    assert str(rescued) in said and len(server.requests) < 40
    rescued.replace(work.root / ".lineage" / "store.db")
    work.lineage("run")
    assert len(server.requests) == 40


@pytest.mark.quick
def test_a_read_only_store_is_shown_and_verified(work, monkeypatch):
    work.define_memo()
    work.lineage("run")
    text, files = work.text("memo"), sorted(work.root.glob(".lineage/store.db*"))
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    assert work.text("memo") == text and "0 problems" in work.lineage("verify").output
    assert sorted(work.root.glob(".lineage/store.db*")) == files
    assert "It can only be read here" in work.lineage("prune", "--yes", status=1).output
