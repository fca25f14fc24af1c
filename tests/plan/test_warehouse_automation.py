"""Automation follows a table that is rebuilt under the same data version, and late rows in earlier days."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import dagster as dg
import pandas as pd
import pytest

import lineage_dagster as ld
from tests.support.days import DAYS, LATEST, OLD, RECENT, write_day
from tests.support.ticker import Conditions, Ticker


@dg.asset(code_version="1")
def dbt_model():
    return dg.MaterializeResult()


def through_an_ordinary_asset(model, bodies, **options):
    @dg.asset(deps=[dbt_model], code_version="1", **options)
    def tickets():
        return pd.DataFrame({"id": range(len(bodies)), "body": bodies})

    @ld.function_asset(deps=[dbt_model], **options)
    def count():
        return len(bodies)

    prompt = "{{ row.body }}"
    labels = ld.llm_map_asset("labels", over="tickets", id_column="id", prompt=prompt, model=model, **options)
    return [dbt_model, tickets, count, labels]


@pytest.mark.parametrize("automation", ["schedule", "sensor", "condition"])
def test_each_rebuild_of_a_dbt_model_is_followed(work, server, model, instance, automation):
    bodies = ["one"]
    options = {"automation_condition": ld.when_changed()} if automation == "condition" else {}
    assets = through_an_ordinary_asset(model, bodies, **options)
    if automation == "condition":
        tick = Conditions(work, instance, lambda: assets).settle
    else:
        made = (
            ld.update_schedule("@daily") if automation == "schedule" else ld.change_sensor(call_models=True)
        )
        tick = Ticker(instance, lambda: assets, made)
    # The sensor must not take the third for the second, with no idle tick between.
    for body in ("two", "three", "four") if automation == "sensor" else ("two", "three"):
        bodies.append(body)
        work.materialize(dbt_model, instance=instance)
        assert tick()
        assert sorted(server.prompts) == sorted(bodies) and work.artifact("count.json").strip() == str(
            len(bodies)
        )
    assert not tick()


def by_day(work, model, prompt="{{ row.body }}", **following):
    days = {"partitions_def": DAYS, "automation_condition": ld.when_changed(**following)}
    return [
        dbt_model,
        ld.table_asset("tickets", work.root / "{partition_key}.csv", deps=[dbt_model], **days),
        ld.llm_map_asset("labels", over="tickets", id_column="id", prompt=prompt, model=model, **days),
        ld.llm_asset("note", prompt="On {{ labels }}", model=model, **days),
        ld.reviewed_asset("checked", of="labels", **days),
    ]


def test_the_condition_follows_late_rows_and_corrections_and_keeps_a_new_prompt_to_the_latest_day(
    work, server, model, instance
):
    options = {}
    conditions = Conditions(work, instance, lambda: ld.definitions(by_day(work, model, **options)).assets)

    def rebuilt():
        work.materialize(dbt_model, instance=instance)
        return conditions.settle()

    assert all(asset.get_asset_spec().automation_condition.is_serializable for asset in conditions.load()[1:])
    write_day(work, OLD, a="one", b="two"), write_day(work, LATEST, c="three")
    work.materialize(*conditions.load(), partition_key=OLD, instance=instance)
    assert {day for _, day in conditions.settle()} == {LATEST}

    asked = len(server.requests)
    write_day(work, OLD, a="changed", late="late")
    of_the_old_day = {(name, OLD) for name in ("tickets", "labels", "note", "checked")}
    assert rebuilt() == {("tickets", LATEST), *of_the_old_day}  # and not the day that has no result
    assert sorted(server.prompts[asked:-1]) == ["changed", "late"] and "two" not in work.artifact(
        f"labels/{OLD}.csv"
    )

    edit = {"labels": {"edit": "Mine", "row": "a"}}
    work.materialize(
        *conditions.load(), selection="labels", partition_key=OLD, config=edit, instance=instance
    )
    assert conditions.settle() == {("note", OLD), ("checked", OLD)} and "Mine" in server.prompts[-1]

    options["prompt"] = "New: {{ row.body }}"
    assert {day for _, day in conditions.settle()} == {LATEST}
    options["lookback"] = timedelta(days=2)
    assert rebuilt() == {("tickets", LATEST)}


def test_a_new_prompt_does_not_reach_an_earlier_day_by_way_of_an_ordinary_asset(
    work, server, model, instance
):
    days = {"partitions_def": DAYS, "automation_condition": ld.when_changed()}
    prompt = "{{ feed }}"

    @dg.asset(**days)
    def feed(context):
        return context.partition_key

    def load():
        return [feed, ld.llm_asset("note", prompt=prompt, model=model, **days)]

    conditions = Conditions(work, instance, load)
    work.materialize(*load(), partition_key=RECENT, instance=instance)
    conditions.settle()
    prompt = "New: {{ feed }}"
    work.materialize(feed, partition_key=RECENT, instance=instance)
    assert conditions.settle() == {("note", RECENT), ("note", LATEST)}
    assert server.prompts == [RECENT, LATEST, f"New: {LATEST}"]


def test_a_change_that_lands_while_the_step_runs_is_not_lost(work, model, instance):
    news = work.source("news", "one")
    note = ld.llm_asset("note", prompt="{{ news }}", model=model, automation_condition=ld.when_changed())
    conditions = Conditions(work, instance, lambda: [news, note])
    work.materialize(news, instance=instance)
    assert conditions.requested() == {("note", None)}
    job = (
        ld.definitions([news, note])
        .resolve_implicit_global_asset_job_def()
        .get_subset(asset_selection={note.key})
    )
    running = instance.create_run_for_job(job, asset_selection={note.key}, status=dg.DagsterRunStatus.STARTED)
    work.materialize(work.source("news", "two"), instance=instance)
    assert not conditions.requested()
    instance.report_run_failed(running)
    assert conditions.requested() == {("note", None)}


def test_the_schedule_follows_a_table_that_is_only_observed(work, server, model, instance):
    table = dg.AssetSpec("table")
    count = ld.function_asset(key="count", deps=[table])(lambda: 1)
    tick = Ticker(instance, lambda: [table, count], ld.update_schedule("@daily"))

    def observed(version):
        instance.report_runless_asset_event(
            dg.AssetObservation("table", tags={"dagster/data_version": version})
        )
        return tick()

    assert [observed("1"), observed("1"), observed("2"), tick()] == [[{"count"}], [], [{"count"}], []]


def test_lookback_takes_a_length_of_time():
    with pytest.raises(ld.LineageError, match=r"lookback=.*not 7"):
        ld.when_changed(lookback=7)


@pytest.mark.parametrize("automation", ["schedule", "condition"])
def test_late_changed_and_deleted_rows_go_from_a_query_to_a_sink(work, server, model, instance, automation):
    database = f"sqlite:///{work.root / 'shop.db'}"
    options = {"automation_condition": ld.when_changed()} if automation == "condition" else {}
    days = {"partitions_def": DAYS, **options}
    query = "select id, body from raw where day = :partition_key"
    assets = [
        dbt_model,
        ld.sql_source_asset("tickets", query, database=database, deps=[dbt_model], **days),
        ld.llm_map_asset(
            "labels", over="tickets", id_column="id", prompt="{{ row.body }}", model=model, **days
        ),
        ld.llm_asset("digest", prompt="All: {{ labels }}", model=model, **options),
        ld.sql_sink_asset("stored", of="labels", table="labels", database=database, **options),
    ]

    def rebuild(*rows):
        with closing(sqlite3.connect(work.root / "shop.db")) as shop:
            pd.DataFrame(rows, columns=["id", "day", "body"]).to_sql("raw", shop, if_exists="replace")
        work.materialize(dbt_model, instance=instance)

    rebuild((1, OLD, "one"), (2, OLD, "two"), (3, RECENT, "three"), (4, LATEST, "four"))
    tick = Ticker(instance, lambda: assets, ld.update_schedule("@daily"))
    tick()
    if automation == "condition":
        tick = Conditions(work, instance, lambda: assets).settle
        tick()

    rebuild((1, OLD, "changed"), (3, RECENT, "three"), (4, LATEST, "four"), (5, LATEST, "late"))
    tick()
    with closing(sqlite3.connect(work.root / "shop.db")) as shop:
        stored = shop.execute("select body from labels order by id").fetchall()
    assert stored == [("changed",), ("three",), ("four",), ("late",)]
    assert sorted(prompt.partition(":")[0] for prompt in server.prompts[5:]) == ["All", "changed", "late"]
    assert not tick()
