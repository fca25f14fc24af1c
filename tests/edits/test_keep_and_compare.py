"""Try a change first, and keep results across it."""

import shutil
from datetime import UTC, datetime

import pytest

import lineage_dagster as ld
from lineage_dagster.engine.accuracy.share import Share
from lineage_dagster.store import schema
from lineage_dagster.testing import Reply
from tests.support.tickets import (
    as_csv,
    calls_of,
    calls_to_update,
    correct,
    define_tickets,
    ideas,
    label,
    labels,
    redefine,
    ticket_rows,
)


@pytest.fixture
def table(work, server):
    define_tickets(work, server, ticket_rows(30))
    work.update()
    return work


def test_two_thousand_rows_move_to_a_new_model_for_the_sample_s_calls(work, server):
    define_tickets(work, server, ticket_rows(2000))
    work.update()
    correct(work, "0007", topic="idea")
    work.update()
    before, calls = labels(work), len(server.requests)
    server.respond = lambda request: (
        label(request) | {"topic": "idea" if request.prompt.endswith("7") else "bug"}
    )
    tried = work.json("compare", "labels", "--model", "gpt-6-luna", "--sample", "40")
    differing = [cell["row"] for cell in tried["cells"]]
    assert differing and all(row.endswith("7") for row in differing)
    assert (
        tried["agreement"]["matches"] == 40 - len(differing)
        and tried["agreement"]["fields"]["urgent"]["matches"] == 40
    )
    assert (tried["accuracy"]["matches"], tried["accuracy"]["rows"], tried["whole_table"]["calls"]) == (
        1,
        1,
        2000,
    )
    assert (
        "95% interval" in work.lineage("compare", "labels", "--model", "gpt-6-luna", "--sample", "40").stdout
    )
    redefine(work, "gpt-4o-mini", "gpt-6-luna")
    assert (
        "1,959 of 2,000 rows without an answer, `lineage keep --select labels`" in work.lineage("plan").stdout
    )
    work.lineage("keep")
    work.lineage("plan", "--check")
    work.materialize(*work.assets())
    assert len(server.requests) == calls + 41 and labels(work) == before
    assert [one["action"] for one in work.json("log", "labels")["decisions"]] == ["edit", "keep"]
    assert "to gpt-4o-mini" in work.lineage("why", "labels", "--row", "0001").stdout


def test_rows_that_are_new_or_change_later_are_bought_as_the_step_is_now(table, server, monkeypatch):
    correct(table, "0002", topic="idea")
    table.update()
    redefine(table, "{{ row.body }}", "Now {{ row.body }}")
    rows = ticket_rows(31)
    table.write("tickets.csv", as_csv(rows))
    monkeypatch.setenv("LINEAGE_AUTHOR", "keeper")
    assert calls_of(table, server, "keep") == 0
    rows[5]["body"] = "changed"
    table.write("tickets.csv", as_csv(rows))
    assert calls_of(table, server) == 2 and sorted(server.prompts[-2:]) == ["Now changed", "Now ticket 30"]
    blamed = {
        line["row"]: (line["number"], line["author"]) for line in table.json("blame", "labels")["lines"]
    }
    assert [blamed[row] for row in ("0001", "0002", "0005")] == [
        (1, "gpt-4o-mini"),
        (2, "editor"),
        (3, "gpt-4o-mini"),
    ]
    table.lineage("export", "bundle")
    expected = table.artifacts()
    for folder in (".lineage", "artifacts"):
        shutil.rmtree(table.root / folder)
    table.lineage("import", "bundle")
    table.materialize(*table.assets())
    assert table.artifacts() == expected and len(server.requests) == 32


def test_a_whole_project_is_kept_under_a_changed_source(work, server):
    work.define_memo()
    work.update()
    before = work.artifact("memo.md")
    work.write("notes.md", "The roof leaks!")
    redefine(work, "seed=7", "seed=8")
    assert "is not kept, as risks is out of date" in work.lineage("keep", "--select", "memo").stderr
    work.lineage("keep")
    assert work.lineage("run").stdout.startswith("0 calls") and work.artifact("memo.md") == before


def test_compare_publishes_nothing_heeds_the_cap_and_shows_prose_as_a_diff(work, server, monkeypatch):
    server.respond = lambda request: (
        f"The roof {'leaks' if request.body['model'] == 'gpt-4o-mini' else 'drips'}."
    )
    work.define_memo()
    work.update()
    before = work.artifacts()
    with monkeypatch.context() as capped:
        capped.setenv("LINEAGE_MAX_CALLS", "0")
        assert "cap of 0" in work.lineage("compare", "memo", "--model", "other", status=1).stderr
    assert "[-leaks-]{+drips+}" in work.lineage("compare", "memo", "--model", "other").stdout
    assert work.artifacts() == before


@pytest.mark.quick
def test_the_interval_is_wilson_s():
    assert Share(45, 50).interval == pytest.approx((0.7864, 0.9565), abs=1e-4)


def test_more_room_buys_only_the_rows_that_were_cut(work, server, store_url):
    define_tickets(work, server, ticket_rows(30))
    redefine(work, "seed=7", "seed=7, max_tokens=20")
    server.script(*[Reply("{", finish_reason="length")] * 3)
    work.lineage("run", status=1)
    redefine(work, "max_tokens=20", "max_tokens=200")
    assert work.json("plan")["certain"]["calls"] == calls_to_update(work, server) == 3
    server.script({"topic": "idea", "urgent": True, "score": 1, "echo": ""})
    work.lineage("reroll", "labels", "--row", "0020")
    redefine(work, ", max_tokens=200", "")
    assert calls_to_update(work, server) == 0 and ideas(work) == ["0020"]
    redefine(work, "seed=7", "seed=7, max_tokens=10")
    assert calls_to_update(work, server) == 30


def test_more_room_buys_nothing_after_an_upgrade_either(work, server, store_url):
    work.materialize(ld.llm_asset("a", prompt="Hi", model=server.model(max_tokens=20)))
    with work.session() as session, session.store.database.writing() as connection:
        schema.limits.drop(connection)
        connection.execute(schema.format_number.update().values(number=1))
    work.materialize(ld.llm_asset("a", prompt="Hi", model=server.model(max_tokens=30)))
    assert len(server.requests) == 1


def test_diff_since_and_between_namespaces(work, monkeypatch):
    def differing(*arguments):
        return [one["asset"] for one in work.json("diff", *arguments)["results"]]

    work.define_memo()
    work.update()
    moment = datetime.now(UTC).isoformat()
    work.edit("risks", "Mine")
    work.update()
    assert differing("--since", moment) == ["memo", "risks"] and differing("--since", "risks@2") == ["memo"]
    assert len(differing("--since", "1d")) == 4 and differing("risks", "--since", "1") == ["risks"]
    monkeypatch.setenv("LINEAGE_NAMESPACE", "branch")
    work.update()
    assert "2 results differ" in work.lineage("diff", "--namespace", "default").stdout
    assert "such as" in work.lineage("diff", "--since", "Tuesday", status=2).stderr
