"""The dbt example, under Dagster's own daemon."""

import os
import shutil
import subprocess

import dagster as dg
import pytest

from tests.support.processes import REPOSITORY, installed, program, started, wait_until
from tests.support.warehouses import Database

# Runs take place in the daemon, which spares each of them a process.
INSTANCE = """
run_coordinator: {module: dagster._core.run_coordinator, class: DefaultRunCoordinator}
run_launcher: {module: dagster._core.launcher.sync_in_memory_run_launcher, class: SyncInMemoryRunLauncher}
"""
FROZEN = "2026-01-05"


def answer(request):
    return {"topic": "bug"} if "response_format" in request.body else request.prompt


@pytest.mark.long
def test_a_daemon_follows_late_changed_and_deleted_rows_and_a_correction(work, server, monkeypatch):
    server.respond = answer
    ignored = shutil.ignore_patterns("target", "artifacts", ".lineage", "warehouse.duckdb")
    shutil.copytree(REPOSITORY / "example_dbt", work.root, ignore=ignored, dirs_exist_ok=True)
    home = work.root / ".lineage" / "dagster"
    (home / "dagster.yaml").write_text((home / "dagster.yaml").read_text() + INSTANCE)
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    monkeypatch.setenv("EXAMPLE_MODEL", "gpt-4o-mini")
    monkeypatch.setenv("DBT_SEND_ANONYMOUS_USAGE_STATS", "false")
    monkeypatch.setenv("PATH", installed(""), prepend=os.pathsep)
    warehouse = Database(f"duckdb:///{work.root / 'warehouse.duckdb'}")

    work.lineage("run", "--select", "*digest")
    assert len(server.requests) == 10 + 5
    frozen = {name: text for name, text in work.artifacts().items() if FROZEN in name}
    server.requests.clear()

    log = (work.root / "daemon.log").open("w")
    daemon = started(program("dagster-daemon"), "run", stdout=log, stderr=subprocess.STDOUT)
    with log, daemon, dg.DagsterInstance.from_config(str(home)) as instance:

        def settle():
            """Wait for a tick that asks for nothing, and that began after the last run had ended."""

            def is_settled():
                [last] = instance.get_run_records(limit=1)
                ticks = [
                    tick
                    for state in instance.all_instigator_state()
                    for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1)
                ]
                is_idle = ticks and ticks[0].status.name == "SKIPPED" and last.end_time
                return is_idle and ticks[0].timestamp > last.end_time

            wait_until(is_settled, 240)

        wait_until(lambda: instance.get_latest_materialization_event(dg.AssetKey("stored_labels")), 240)
        settle()
        assert not server.requests

        seed = work.root / "seeds" / "raw_tickets.csv"
        rows = (
            seed.read_text().replace("has an accent", "has a hyphen").replace("charged twice", "billed twice")
        )
        rows = rows.replace("10,2026-02-06 15:18:00,I would like to copy a whole project.\n", "")
        seed.write_text(f"{rows}11,2026-01-13 12:00:00,A late ticket.\n12,2026-01-06 12:00:00,Too late.\n")
        work.lineage("run", "--select", "*stg_tickets")
        work.edit("labels", '{"topic": "idea"}', "--partition", "2026-01-26", "--row", "7")
        settle()
        assert not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))

    asked = sorted(request.prompt.split("\n", 1)[1].split() for request in server.requests)
    assert [" ".join(words) for words in asked] == [
        "A late ticket.",
        "Search finds nothing if a name has a hyphen.",
        "bug: Could the calendar start on a Monday? bug: The app closes when I attach a photo. "
        "bug: A late ticket.",
        "bug: Please send our invoices to a second address. "
        "bug: Search finds nothing if a name has a hyphen.",
        "bug: Reminders arrive an hour late.",
        "idea: A dark theme would help on night shifts. bug: The discount is missing from our renewal.",
    ]
    assert [tuple(row.values()) for row in warehouse.rows("topics_by_week")] == [
        (FROZEN, "bug", 2, 0),
        ("2026-01-12", "bug", 3, 0),
        ("2026-01-19", "bug", 2, 0),
        ("2026-01-26", "bug", 1, 0),
        ("2026-01-26", "idea", 1, 1),
        ("2026-02-02", "bug", 1, 0),
    ]
    assert warehouse.run("select body from analytics.labels where id = 2")[0]["body"].count("charged twice")
    assert frozen and frozen.items() <= work.artifacts().items()
