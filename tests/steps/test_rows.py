"""One prompt over a table: only changed rows are paid for."""

import random
import re
import subprocess
import threading

import dagster as dg
import pandas as pd
import pytest

import lineage_dagster as ld
from lineage_dagster.engine.steps import calling
from lineage_dagster.testing import Reply
from tests.support.processes import program, started, wait_until
from tests.support.tickets import (
    as_csv,
    calls_to_update,
    define_tickets,
    label,
    labels,
    rows_in,
    ticket_rows,
)
from tests.support.workspace import shown


def frame(**columns):
    return dg.asset(name="frame")(lambda: pd.DataFrame(columns))


def mapped(model, **options):
    return ld.llm_map_asset(
        "out", **{"over": "frame", "id_column": "id", "prompt": "{{ row.text }}", "model": model, **options}
    )


def test_two_thousand_rows_killed_changed_and_reordered(work, server):
    rows, hold = ticket_rows(2000), threading.Event()
    define_tickets(work, server, rows, "concurrency=32")

    def stall_halfway(request):
        if len(server.requests) > 1000:
            hold.wait(60)
        return label(request)

    server.respond = stall_halfway
    with started(program("lineage"), "run", stderr=subprocess.DEVNULL):
        wait_until(lambda: len(server.requests) >= 1000)
    hold.set()
    work.update()
    assert 2000 <= len(server.requests) <= 2032

    for row in rows[::100]:
        row["body"] += " again"
    work.write("tickets.csv", as_csv(rows))
    [_, planned] = work.json("plan")["steps"]
    assert planned["certain"]["calls"] == 20 and planned["certain"]["estimated_usd"] > 0
    assert calls_to_update(work, server) == 20
    flips = work.json("diff", "labels")["cells"]
    assert {(cell["row"], cell["column"]) for cell in flips} == {
        (row["id"], column) for row in rows[::100] for column in ("body", "echo")
    }

    random.Random(0).shuffle(rows)
    rows[0]["note"] = "which the prompt does not read"
    work.write("tickets.csv", as_csv(rows))
    assert calls_to_update(work, server) == 0
    assert [(one["id"], one["echo"]) for one in labels(work).values()] == [(r["id"], r["body"]) for r in rows]


def test_every_row_completes_when_a_fifth_of_requests_fail(work, server):
    rng, lock = random.Random(1), threading.Lock()
    faults = [Reply(status=429), Reply(status=500), Reply(drop=True), Reply(delay=30)]
    delayed = set()

    def flaky(request):
        with lock:
            if request.prompt in delayed or rng.random() >= 0.2:  # a second timeout would fail the row
                return f"about {request.prompt}"
            fault = rng.choice(faults)
            delayed.update([request.prompt] * bool(fault.delay))
            return fault

    server.respond = flaky
    texts = [f"text {n}" for n in range(300)]
    result = work.materialize(frame(id=range(300), text=texts), mapped(server.model(timeout=1)))
    assert list(result.output_for_node("out")["output"]) == [f"about {text}" for text in texts]
    assert len(server.requests) > 340


def test_a_data_frame_keeps_its_columns_and_equal_requests_share_a_call(work, server, model):
    @dg.asset
    def after(out: pd.DataFrame):
        return out

    result = work.materialize(frame(id=[3, 1, 2], text=["a", "b", "a"]), mapped(model), after)
    table, metadata = result.output_for_node("after"), shown(result, "out")
    assert (list(table.columns), list(table["id"])) == (["id", "text", "output", "error"], [3, 1, 2])
    assert table["output"][0] == table["output"][2] and sorted(server.prompts) == ["a", "b"]
    assert (metadata["dagster/row_count"], metadata["calls"]) == (3, 2)
    assert [one.name for one in metadata["dagster/column_schema"].columns] == list(table.columns)


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"key": [1], "text": ["a"]}, "no column `id`. Set id_column= to one of: key, text"),
        ({"id": [1, None], "text": ["a", "b"]}, "Row 2 of frame has no `id`"),
        ({"id": [1, 2, 1], "text": list("abc")}, "Rows 1 and 3 of frame both have"),
        ({"id": [1], "text": ["a"], "Output": ["x"]}, "already has a column `output`"),
        ({"id": [1], "text": ["a"], "error": ["x"]}, "column_prefix="),
        ({"id": [1], "texts": ["a"]}, "Row 1: the prompt, line 1: there is no field `text`"),
    ],
)
def test_a_bad_table_is_refused_before_any_call(work, server, model, columns, said):
    assert said in work.failure(frame(**columns), mapped(model))
    assert not server.requests


def test_steps_chain_with_a_prefix_and_an_empty_table_stays_empty(work, server, model):
    second = ld.llm_map_asset(
        "second", over="out", id_column="ID", prompt="{{ row.output }}", column_prefix="next_", model=model
    )
    table = work.materialize(frame(id=[], text=[]), mapped(model), second).output_for_node("second")
    assert list(table.columns) == ["id", "text", "output", "error", "next_output", "next_error"]
    assert table.empty


def test_failed_rows_are_bounded_published_replayed_and_retried(work, server, monkeypatch):
    define_tickets(work, server, ticket_rows(6))
    faults = {"ticket 1": Reply("not JSON"), "ticket 4": Reply("too long", status=400)}
    server.respond = lambda request: faults.get(request.prompt) or label(request)
    assert "2 of 6 rows failed" in work.lineage("run", status=1).stderr
    assert "labels.csv" not in work.artifacts()

    work.write(
        "defs.py", (work.root / "defs.py").read_text().replace("=model,", "=model, max_failed_rows=2,")
    )
    assert calls_to_update(work, server) == 2
    published = work.artifact("labels.csv")
    assert [row["id"] for row in rows_in(published) if row["error"] and not row["topic"]] == ["0001", "0004"]
    with monkeypatch.context() as replaying:
        replaying.setenv("LINEAGE_MODE", "replay")
        assert (calls_to_update(work, server), work.artifact("labels.csv")) == (0, published)

    faults.clear()
    assert calls_to_update(work, server) == 2
    assert not any(row["error"] for row in labels(work).values())
    work.lineage("verify")


def test_a_table_on_which_nothing_gets_through_is_given_up(work, server, model):
    server.respond = lambda request: Reply("no such parameter", status=400)
    assert "were not tried" in work.failure(frame(id=range(500), text=range(500)), mapped(model))
    assert len(server.requests) < 100


def test_a_trial_publishes_nothing_and_its_answers_count_later(work, server):
    define_tickets(work, server, ticket_rows(10))
    tried = rows_in(work.lineage("run", "--select", "labels", "--limit", 3).stdout)
    assert [row["echo"] for row in tried] == sorted(server.prompts) == ["ticket 0", "ticket 1", "ticket 2"]
    work.lineage("show", "labels", status=1)
    assert calls_to_update(work, server) == 7


def test_progress_names_rate_cost_and_time_left(work, server, monkeypatch):
    monkeypatch.setattr(calling, "SECONDS_BETWEEN_REPORTS", 0.02)
    define_tickets(work, server, ticket_rows(3), "concurrency=1")
    server.respond = lambda request: Reply(label(request), delay=0.3)
    lines = [
        line for line in work.lineage("run").stderr.splitlines() if line.startswith("labels: 2 of 3 rows")
    ]
    assert re.search(r"a (second|minute), \$0\.0000", lines[0]) and lines[0].endswith(" left")


def test_the_plan_holds_stored_rows_against_a_new_validator(work, server):
    rows = ticket_rows(4)
    define_tickets(work, server, rows, "validators=[lambda label: True]")
    work.update()
    work.write("tickets.csv", as_csv(rows[::-1]))
    assert work.json("plan")["steps"][1]["state"] == "reused"
    define_tickets(work, server, rows, "validators=[lambda label: label.urgent]")
    planned = work.json("plan")["steps"][1]
    assert (planned["state"], planned["out_of_date"]) == ("reused", True)
    assert calls_to_update(work, server) == 0
    define_tickets(work, server, rows, "validators=[lambda label: label.echo != 'ticket 2']")
    assert work.json("plan")["certain"]["calls"] == 1
