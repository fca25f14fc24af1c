"""A store that fails loses no answer."""

import os
import re
import resource
import shlex
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from tempfile import NamedTemporaryFile
from types import SimpleNamespace
from unittest.mock import Mock

import dagster as dg
import pytest
import sqlalchemy as sa

import lineage_dagster as ld
from lineage_dagster.engine.run.look_ahead import LookAhead
from lineage_dagster.engine.steps import calling
from lineage_dagster.errors import StoreAway
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import Store, database
from lineage_dagster.store.lease import Lease
from lineage_dagster.store.versions import Versions
from lineage_dagster.testing import Reply
from tests.support.holding import PIPES, hold_from
from tests.support.processes import installed, program, started, wait_until
from tests.support.tickets import calls_of, define_tickets, label, labels, ticket_rows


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
    with started(installed("lineage"), "run", **PIPES) as run:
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


def break_dagsters_log(monkeypatch, is_lost):
    handle = dg.DagsterInstance.handle_new_event

    def handle_or_fail(instance, event, **options):
        if is_lost(event):
            raise sa.exc.OperationalError("INSERT", {}, sqlite3.OperationalError("disk I/O error"))
        handle(instance, event, **options)

    monkeypatch.setattr(dg.DagsterInstance, "handle_new_event", handle_or_fail)


@pytest.mark.quick
def test_a_table_goes_on_while_dagster_cannot_log_its_progress(work, server, monkeypatch):
    monkeypatch.setattr(calling, "SECONDS_BETWEEN_REPORTS", 0.02)
    define_tickets(work, server, ticket_rows(4), "concurrency=1")
    server.respond = lambda request: Reply(label(request), delay=0.2)
    break_dagsters_log(monkeypatch, lambda event: event.message.startswith(("Progress", "Exception while")))
    assert "Progress: " in work.lineage("run").stderr and len(labels(work)) == 4


@pytest.mark.quick
@pytest.mark.parametrize("comes_back", [False, True])
def test_a_run_that_dagster_cannot_record_says_so_and_keeps_its_answers(
    work, server, monkeypatch, comes_back
):
    define_tickets(work, server, ticket_rows(4))
    with monkeypatch.context() as broken:
        break_dagsters_log(broken, lambda event: server.requests and (event.step_key or not comes_back))
        said = work.lineage("run", status=1).output
    assert "Dagster could not record this run" in said and "0 calls" not in said
    assert calls_of(work, server) == 0 and len(labels(work)) == 4


def define_chain(work):
    work.write("notes.md", "The roof leaks.")
    work.define("""
        notes = ld.file_asset("notes", "notes.md")
        quick = ld.llm_asset("quick", prompt="Quick {{ notes }}", model=model)
        slow = ld.llm_asset("slow", prompt="Slow {{ quick }}", model=model)
        defs = ld.definitions([notes, quick, slow])
    """)


@pytest.fixture
def slow_is_called_ahead(server, monkeypatch):
    """`quick` is published only once the call of `slow` is under way."""
    produce = LookAhead.produce

    def produce_and_wait(look_ahead, session, node, step_run):
        outcome = produce(look_ahead, session, node, step_run)
        if node.address.asset == "quick":  # publishing takes a lock that `slow` needs before it can call
            wait_until(lambda: len(server.requests) >= 2)
        return outcome

    monkeypatch.setattr(LookAhead, "produce", produce_and_wait)


@pytest.mark.quick
@pytest.mark.parametrize("fault", ["the store", "Dagster's log"])
@pytest.mark.usefixtures("slow_is_called_ahead")
def test_a_failure_to_publish_waits_for_a_call_that_was_started_ahead(work, server, monkeypatch, fault):
    define_chain(work)
    server.respond = lambda request: Reply("text", delay=2 * request.prompt.startswith("Slow"))
    publish = Versions.publish

    def publish_or_fail(versions, draft, *rest):
        if draft.asset == "quick":
            raise StoreAway("It is away.")
        return publish(versions, draft, *rest)

    with monkeypatch.context() as broken:
        if fault == "the store":
            broken.setattr(Versions, "publish", publish_or_fail)
        else:
            break_dagsters_log(broken, lambda one: one.asset_materialization and one.step_key == "quick")
        said = work.lineage("run", status=1).output
    assert fault != "the store" or "1 call, 0 reused" in said
    assert calls_of(work, server) == 0 and work.text("slow") == "text"


@pytest.mark.quick
@pytest.mark.usefixtures("slow_is_called_ahead")
def test_ctrl_c_between_steps_does_not_wait_for_such_a_call(work, server, monkeypatch):
    define_chain(work)
    publish, has_ended = Versions.publish, threading.Event()

    def respond(request):
        if request.prompt.startswith("Slow"):
            has_ended.wait(10)

    def publish_or_interrupt(versions, draft, *rest):
        if draft.asset == "quick":
            raise KeyboardInterrupt
        return publish(versions, draft, *rest)

    server.respond = respond
    with monkeypatch.context() as interrupted:
        interrupted.setattr(Versions, "publish", publish_or_interrupt)
        work.lineage("run", status=130)
    has_ended.set()
    assert calls_of(work, server) == 1


@pytest.mark.usefixtures("slow_is_called_ahead")
def test_a_run_outlasts_a_postgres_restart_between_its_steps(
    work, server, new_postgres_database, monkeypatch
):
    monkeypatch.setenv("LINEAGE_STORE", new_postgres_database())
    define_chain(work)
    publish, is_due, is_stopped = Versions.publish, threading.Event(), threading.Event()

    def publish_when_stopped(versions, draft, *rest):
        if draft.asset == "quick":
            time.sleep(1)  # so that no statement is under way
            is_due.set()
            is_stopped.wait(60)
        return publish(versions, draft, *rest)

    monkeypatch.setattr(Versions, "publish", publish_when_stopped)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(work.lineage, "run")
        assert is_due.wait(60)
        with new_postgres_database.stopped():
            is_stopped.set()
            time.sleep(1)
        assert "2 calls" in run.result().stdout


@pytest.mark.quick
@pytest.mark.parametrize("has_room", [True, False])
def test_what_was_typed_in_the_editor_is_handed_back_if_the_store_fails(
    work, monkeypatch, tmp_path, has_room
):
    define_chain(work)
    work.lineage("run")
    refuse = Mock(side_effect=StoreAway("It is away."))
    with monkeypatch.context() as broken:
        broken.setattr("tempfile.NamedTemporaryFile", partial(NamedTemporaryFile, dir=tmp_path / "kept"))
        if has_room:
            (tmp_path / "kept").mkdir()
        broken.setattr("click.edit", lambda *_, **__: broken.setattr(Lease, "announce_run", refuse) or "Mine")
        said = work.lineage("edit", "quick", status=1).output
    assert "It is away." in said and "StoreAway" not in said
    if has_room:
        work.lineage("edit", "quick", *shlex.split(re.search("`(--base .*)`", said)[1]))
        assert work.text("quick") == "Mine"
    else:
        assert "Mine\nThat is what you typed" in said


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
def test_a_store_that_is_deleted_in_mid_run_stops_it(work, server):
    define_tickets(work, server, ticket_rows(40), "concurrency=4")

    def respond(request):
        for path in work.root.glob(".lineage/store.db*") if request.prompt == "ticket 20" else ():
            path.unlink()
        return Reply(label(request), delay=0.01)

    server.respond = respond
    said = work.lineage("run", status=1).output
    assert "store.db was deleted or replaced while it was in use" in said
    assert len(server.requests) <= 21 + 4 and not list(work.root.glob(".lineage/*.db*"))


@pytest.mark.quick
def test_a_store_that_is_replaced_while_open_is_left_as_it_was_put_there(tmp_path):
    path = tmp_path / "store.db"
    Store(tmp_path / "backup.db", "default").close()
    backup = (tmp_path / "backup.db").read_bytes()
    with closing(Store(path, "default")) as store:
        (tmp_path / "backup.db").replace(path)
        for use in (store.versions.heads, store.content.put):
            with pytest.raises(ld.LineageError, match="was deleted or replaced"):
                use()
    assert path.read_bytes() == backup


@pytest.mark.quick
def test_a_read_only_store_is_shown_and_verified(work, monkeypatch):
    work.define_memo()
    work.lineage("run")
    text, files = work.text("memo"), sorted(work.root.glob(".lineage/store.db*"))
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    assert work.text("memo") == text and "0 problems" in work.lineage("verify").output
    assert sorted(work.root.glob(".lineage/store.db*")) == files
    assert "It can only be read here" in work.lineage("prune", "--yes", status=1).output
