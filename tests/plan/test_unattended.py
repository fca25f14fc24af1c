"""A large table is not bought again with nobody watching."""

import pytest

import lineage_dagster as ld
from lineage_dagster.engine import unattended
from tests.support.ticker import Ticker
from tests.support.tickets import as_csv, define_tickets, redefine, ticket_rows

AUTOMATION = {"schedule": ld.update_schedule("0 6 * * *"), "sensor": ld.change_sensor(call_models=True)}


def test_past_a_thousand_rows_the_tick_waits(work, server, instance):
    define_tickets(work, server, ticket_rows(1001), "concurrency=64")
    work.lineage("run")
    redefine(work, "{{ row.body }}", "Label {{ row.body }}")
    tick = Ticker(instance, work.assets, AUTOMATION["schedule"])
    assert (tick(), len(server.requests)) == ([], 1001)
    for named in (
        "1,001 rows",
        "lineage compare labels",
        "lineage keep --select labels",
        "LINEAGE_BUDGET_USD",
    ):
        assert named in tick.skipped


@pytest.fixture
def small(work, server, monkeypatch):
    monkeypatch.setattr(unattended, "MOST_ROWS_BOUGHT_AGAIN", 4)
    define_tickets(work, server, ticket_rows(5))
    work.lineage("run")
    server.requests.clear()


@pytest.mark.parametrize("kind", AUTOMATION)
def test_new_rows_are_bought_and_a_cap_lets_the_rest_go_on(work, server, instance, small, monkeypatch, kind):
    work.write("tickets.csv", as_csv(ticket_rows(12)))
    Ticker(instance, work.assets, AUTOMATION[kind])()
    redefine(work, "{{ row.body }}", "Label {{ row.body }}")
    tick = Ticker(instance, work.assets, AUTOMATION[kind])
    assert (tick(), tick(), len(server.requests)) == ([], [], 7)
    assert "wait for a person" in tick.skipped
    monkeypatch.setenv("LINEAGE_MAX_CALLS", "100")
    assert (tick(), len(server.requests)) == ([{"labels"}], 19)


@pytest.mark.parametrize("tag", ["dagster/schedule_name", "dagster/auto_materialize"])
def test_any_automation_stops_where_a_person_goes_on(work, server, small, tag):
    redefine(work, "{{ row.body }}", "Label {{ row.body }}")
    assert "wait for a person" in work.failure(*work.assets(), tags={tag: "true"})
    assert server.requests == []
    work.materialize(*work.assets())
    assert len(server.requests) == 5


def test_other_ids_do_not_make_the_rows_new(work, server, small):
    redefine(work, '"{{ row.body }}"', '"Label {{ row.body }}"')
    redefine(work, 'id_column="id"', 'id_column="body"')
    assert "wait for a person" in work.failure(*work.assets(), tags={"dagster/schedule_name": "daily"})
