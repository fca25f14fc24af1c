"""The example on two real Celery workers, with Redis and Postgres, as deploy/celery sets it up."""

import os
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack

import dagster as dg
import pytest

from lineage_dagster.store import schema
from tests.support.example import copy_example, replace_in
from tests.support.processes import REPOSITORY, free_port, kill, program, run, started, wait_until

pytestmark = pytest.mark.celery

MATERIALIZE = (program("dagster"), "asset", "materialize", "-f", "deploy/celery/on_celery.py", "--select")


@pytest.fixture
def workers(work, monkeypatch, new_postgres_database, tmp_path):
    if shutil.which("redis-server") is None:
        pytest.skip("Redis is not installed: no redis-server on PATH")
    copy_example(work, monkeypatch)
    shutil.copytree(REPOSITORY / "deploy", work.root / "deploy")
    config = work.root / "deploy" / "celery" / "celery.yaml"
    config.write_text(config.read_text().replace("3600", "25"))
    port, database = free_port(), new_postgres_database().replace("postgresql:", "postgresql+psycopg2:")
    monkeypatch.setenv("CELERY_REDIS_URL", f"redis://127.0.0.1:{port}/0")
    monkeypatch.setenv("DAGSTER_POSTGRES_URL", database)
    monkeypatch.setenv("LINEAGE_STORE", database)
    monkeypatch.setenv("DAGSTER_HOME", str(work.root / "deploy" / "postgres"))
    dg.DagsterInstance.get().dispose()  # creates the tables, which the workers would race for
    with ExitStack() as stack:
        log = {"stdout": stack.enter_context((tmp_path / "log").open("w")), "stderr": subprocess.STDOUT}
        stack.enter_context(
            started("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", **log)
        )

        def start(name):
            command = (program("dagster-celery"), "worker", "start", "-A", "dagster_celery.app", "-y", config)
            environment = {
                **os.environ,
                "PATH": f"{os.path.dirname(program('celery'))}{os.pathsep}{os.environ['PATH']}",
            }
            return stack.enter_context(
                started(*command, "-n", name, "--", "--concurrency", "1", env=environment, **log)
            )

        yield {name: start(name) for name in ("one", "two")}


def last_run_s_events(kind):
    with dg.DagsterInstance.get() as instance:
        return instance.all_logs(instance.get_runs(limit=1)[0].run_id, kind)


def worker_of(step):
    logs = last_run_s_events(dg.DagsterEventType.ENGINE_EVENT)
    shown = [one.dagster_event.engine_event_data.metadata for one in logs if one.step_key == step]
    return [one["Celery worker"].value.partition("@")[0] for one in shown if "Celery worker" in one]


def refusal_of(step):
    run(*MATERIALIZE, step, check=False)
    [failure] = last_run_s_events(dg.DagsterEventType.STEP_FAILURE)
    return failure.dagster_event.step_failure_data.user_failure_data.description


@pytest.mark.long
def test_a_run_outlives_a_killed_worker_and_settings_follow_it(work, server, workers, monkeypatch):
    killed = threading.Event()

    def kill_the_worker_on_the_last_comment(request):
        if "Bad plan" in request.prompt and not killed.is_set():
            with work.session() as session:
                wait_until(lambda: len(stored_labels(session)) == 5)
            kill(workers[worker_of("comment_labels")[0]])
            killed.set()

    def stored_labels(session):
        with session.store.database.reading() as connection:
            stored = connection.execute(schema.values.select()).all()
        return [value for value in stored if b"A resident wrote" in value.data]

    server.respond = kill_the_worker_on_the_last_comment
    monkeypatch.setenv("LINEAGE_NAMESPACE", "launcher")  # the workers have started without it
    run(*MATERIALIZE, "*")
    assert sorted(worker_of("comment_labels")) == ["one", "two"]
    [twice] = [prompt for prompt, times in Counter(server.prompts).items() if times > 1]
    assert "Bad plan" in twice
    assert work.lineage("show", "memo").stdout

    calls = len(server.requests)
    replace_in(work, "prompts/library_notice.md", "friendly", "short")
    for setting, value, said in [
        ("MODE", "replay", "Replay found no stored"),
        ("MAX_CALLS", "0", "cap of 0"),
    ]:
        with monkeypatch.context() as launcher:
            launcher.setenv(f"LINEAGE_{setting}", value)
            assert said in refusal_of("library_notice")
    monkeypatch.setenv("EXAMPLE_MODEL", "gpt-4o")
    assert "other prompts or models" in refusal_of("library_notice")
    assert len(server.requests) == calls
