"""A real daemon retries each kind of instruction, and Dagster's own API re-executes it."""

import subprocess

import dagster as dg
import pytest

from tests.support.orders import define_orders, ordered
from tests.support.processes import program, started, wait_until
from tests.support.webserver import webserver

KEYS = ["edited", "rerolled", "rolled_back", "resolved", "shopping"]
INSTRUCTIONS = {
    "edited": {"edit": "Old"},
    "rerolled": {"reroll": True},
    "rolled_back": {"rollback": 1},
    "resolved": {"resolve": "keep"},
    "shopping": {"approval": "approve"},
}
RETRIES = {"dagster/max_retries": "2", "dagster/retry_strategy": "ALL_STEPS"}


@pytest.mark.long
def test_no_instruction_is_repeated_and_a_cap_covers_the_retries(work, server, instance, monkeypatch):
    def finished(count):
        wait_until(lambda: sum(run.is_finished for run in instance.get_runs()) >= before + count, seconds=240)

    def decisions():
        return {key: len(work.json("log", key)["decisions"]) for key in KEYS}

    define_orders(work, server)
    work.lineage("reroll", "rolled_back")
    work.edit("resolved", "Kept")
    home = work.root / ".lineage" / "dagster"
    with (home / "dagster.yaml").open("a") as settings:
        settings.write("run_retries:\n  enabled: true\n")
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    monkeypatch.setenv("DAGSTER_EVENT_LOG_CONSUMER_DAEMON_INTERVAL_SECONDS", "1")
    daemon = started(program("dagster-daemon"), "run", "-w", "workspace.yaml", stdout=subprocess.DEVNULL)
    with daemon, webserver() as ui:
        before, calls = instance.get_runs_count(), len(server.requests)
        root = ui.launch(KEYS, INSTRUCTIONS, **RETRIES)  # it fails at the yacht
        finished(3)
        assert ordered(work) == ["pens"] and len(server.requests) == calls + 2
        assert decisions() == {"edited": 1, "rerolled": 1, "rolled_back": 2, "resolved": 2, "shopping": 3}

        for key in KEYS[:4]:
            work.edit(key, "A colleague's")
        work.write("notes.md", "Two")
        work.lineage("run", "--select", "notes")
        before, expected = instance.get_runs_count(), decisions()
        again = ui.reexecute(root)
        wait_until(lambda: instance.get_run_by_id(again).is_finished)
        said = [entry.user_message for entry in instance.all_logs(again)]
        assert sum("carried out already" in text for text in said) == len(KEYS)
        assert decisions() == expected and ordered(work) == ["pens"]
        assert {work.text(key) for key in KEYS[:4]} == {"A colleague's"}

        work.write("tickets.csv", "id\n" + "".join(f"t{n}\n" for n in range(30)))
        calls = len(server.requests)
        capped = ui.launch(["tickets", "labels"], **RETRIES, **{"lineage/max_calls": "5"})
        retries = dg.RunsFilter(tags={"dagster/root_run_id": capped})
        wait_until(lambda: sum(run.is_finished for run in instance.get_runs(retries)) == 2, seconds=240)
        assert len(server.requests) == calls + 5
        anew = ui.reexecute(instance.get_runs(retries)[0].run_id)
        wait_until(lambda: instance.get_run_by_id(anew).is_finished)
        assert len(server.requests) == calls + 10
