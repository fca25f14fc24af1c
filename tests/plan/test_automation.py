import subprocess
from datetime import UTC, datetime

import dagster as dg
import pytest

import lineage_dagster as ld
from lineage_dagster.engine.steps.map.rows import MapRows
from lineage_dagster.spec.steps.file import TableStep
from tests.support.processes import program, started, wait_until
from tests.support.ticker import Ticker
from tests.support.tickets import as_csv, define_tickets, redefine, ticket_rows
from tests.support.workspace import MEMO_PROJECT

REGIONS = dg.StaticPartitionsDefinition(["east", "north", "south"])


def test_the_schedule_runs_what_is_affected_in_one_run(work, server, instance):
    work.define_memo()
    tick = Ticker(instance, lambda: work.assets(), ld.update_schedule("@daily"))
    assert [tick(), tick()] == [[{"notes", "risks", "memo", "aside"}], []]
    work.write("notes.md", "New")
    assert [tick(), tick()] == [[{"notes", "risks", "memo"}], []]
    work.write("risks.md", "Dangers in {{ notes }}")
    assert [tick(), tick()] == [[{"risks", "memo"}], []]
    assert len(server.requests) == 7


def test_the_schedule_covers_partitions_and_their_fan_in(work, server, model, instance):
    def write(**texts):
        for region, text in texts.items():
            work.write(f"{region}.md", text)

    write(east="e", north="n", south="s")
    assets = [
        ld.file_asset("news", work.root / "{partition_key}.md", partitions_def=REGIONS),
        ld.llm_asset("brief", prompt="{{ news }}", model=model, partitions_def=REGIONS),
        ld.llm_asset("digest", prompt="{{ brief }}", model=model),
    ]
    tick, once = (
        Ticker(instance, lambda: assets, ld.update_schedule("@daily")),
        [[{"news", "brief", "digest"}], []],
    )
    assert [tick(), tick()] == once
    write(east="e2", south="s2")
    assert [tick(), tick()] == [once[0] * 2, []]
    assert [run.tags["dagster/partition"] for run in instance.get_runs(limit=2)] == ["south", "east"]
    write(north="n2")
    assert [tick(), tick()] == once
    assert len(server.requests) == 4 + 3 + 2


def test_the_schedule_follows_an_ordinary_asset(work, server, model, instance):
    texts = iter("ab")
    assets = [dg.asset(name="feed")(lambda: next(texts)), ld.llm_asset("a", prompt="{{ feed }}", model=model)]
    tick = Ticker(instance, lambda: assets, ld.update_schedule("@daily"))
    assert [tick(), tick()] == [[{"feed", "a"}], []]
    work.materialize(assets[0], instance=instance)
    assert [tick(), tick()] == [[{"a"}], []]
    assert server.prompts == ["a", "b"]


def test_the_sensor_runs_only_what_is_free_unless_asked(work, server, instance):
    work.define_memo()
    work.materialize(*work.assets(), instance=instance)
    tick = Ticker(instance, lambda: work.assets(), ld.change_sensor())
    assert tick() == []
    work.write("notes.md", "New")
    work.write("artifacts/aside.md", "Mine")
    assert [tick(), tick()] == [[{"notes", "aside"}], []]
    assert len(server.requests) == 3
    paying = Ticker(instance, lambda: work.assets(), ld.change_sensor(call_models=True))
    assert [paying(), paying()] == [[{"risks", "memo"}], []]


def test_the_sensor_names_a_stale_fan_in_of_daily_partitions(work, model, instance):
    days = dg.DailyPartitionsDefinition("2026-01-01", end_date="2026-01-03")
    work.write("2026-01-01.md", "a"), work.write("2026-01-02.md", "b")
    assets = [
        ld.file_asset("news", work.root / "{partition_key}.md", partitions_def=days),
        ld.llm_asset("digest", prompt="{{ news }}", model=model),
    ]
    Ticker(instance, lambda: assets, ld.change_sensor(call_models=True))()
    work.write("2026-01-02.md", "c")
    tick = Ticker(instance, lambda: assets, ld.change_sensor())
    assert tick() == [{"news"}]
    for _ in range(2):
        assert tick() == [] and "digest: " in tick.skipped and "news[2026-01-02]" in tick.skipped


def test_the_sensor_does_not_repeat_a_failure(work, instance):
    work.define_memo()
    work.materialize(*work.assets(), instance=instance, config={"risks": {"edit": "Mine"}})
    work.write("risks.md", "Dangers in {{ notes }}")
    tick = Ticker(instance, lambda: work.assets(), ld.change_sensor(call_models=True))
    assert [tick(), tick()] == [[{"risks", "memo"}], []]


def test_the_condition_tick_by_tick(work, model, instance):
    cursor, prompt = None, "Risks in {{ notes }}"

    def assets():
        options = {"model": model, "automation_condition": ld.when_changed()}
        return [
            ld.file_asset("notes", work.root / "notes.md"),
            ld.llm_asset("risks", prompt=prompt, **options),
            ld.llm_asset("memo", prompt="{{ risks }}", **options),
        ]

    def ticks():
        nonlocal cursor
        seen = []
        for _ in range(4):
            result = dg.evaluate_automation_conditions(ld.definitions(assets()), instance, cursor=cursor)
            cursor = result.cursor
            if keys := [key for key in ("risks", "memo") if result.get_num_requested(dg.AssetKey(key))]:
                work.materialize(*assets(), selection=keys, instance=instance)
                seen.append(keys)
        return seen

    def refresh(text):
        work.write("notes.md", text)
        work.materialize(*assets(), selection="notes", instance=instance)

    assert ticks() == []
    refresh("one")
    assert ticks()[0] == ["risks", "memo"]
    refresh("one")
    assert ticks() == []
    refresh("two")
    assert ticks() == [["risks"], ["memo"]]
    prompt = "Dangers in {{ notes }}"
    assert ticks() == [["risks"], ["memo"]]
    cursor, prompt = None, "Stale before the first tick: {{ notes }}"
    assert ticks()[0] == ["risks", "memo"]


@pytest.mark.long
def test_a_real_daemon_launches_one_run_after_an_edit_and_none_without(work, server, monkeypatch):
    work.define_memo()
    schedule = 'schedules=[ld.update_schedule("* * * * *", default_status=dg.DefaultScheduleStatus.RUNNING)]'
    work.define(MEMO_PROJECT.replace("aside])", f"aside], {schedule})"))
    work.lineage("run")
    work.write("notes.md", "The roof fell.")
    monkeypatch.setenv("DAGSTER_HOME", str(work.root / ".lineage" / "dagster"))
    daemon = started(program("dagster-daemon"), "run", "-w", "workspace.yaml", stdout=subprocess.DEVNULL)
    with daemon, dg.DagsterInstance.get() as instance:

        def skipped_as_current():
            states = instance.all_instigator_state()
            ticks = (
                instance.get_ticks(states[0].instigator_origin_id, states[0].selector_id) if states else []
            )
            assert not any(tick.error for tick in ticks), "".join(str(tick.error) for tick in ticks)
            return any(tick.skip_reason == "All is current." for tick in ticks)

        wait_until(skipped_as_current, seconds=300)
        [scheduled] = instance.get_runs(dg.RunsFilter(tags={"dagster/schedule_name": "lineage_update"}))
    assert scheduled.is_success and len(scheduled.asset_selection) == 3
    assert len(server.requests) == 5


def test_a_stuck_run_holds_only_its_own_schedule_which_names_it(work, instance):
    work.define_memo()
    first, second = (Ticker(instance, work.assets, ld.update_schedule("@daily", name=name)) for name in "ab")
    first()
    stuck = dg.DagsterRun("job", tags=first.requests[0].tags, status=dg.DagsterRunStatus.STARTED)
    instance.add_run(stuck)
    work.write("notes.md", "New")
    assert first() == [] and stuck.run_id in first.skipped
    assert second() == [{"notes", "risks", "memo"}]


def test_a_request_names_its_checks_as_launch_all_needs(work, server, instance):
    define_tickets(work, server, ticket_rows(2))
    tick = Ticker(instance, work.assets, ld.update_schedule("@daily"))
    tick()
    assert tick.requests[0].asset_check_keys == [dg.AssetCheckKey(dg.AssetKey("labels"), "contract")]


def test_the_condition_asks_only_for_recent_partitions(model):
    days = dg.DailyPartitionsDefinition(start_date=f"{datetime.now(UTC).year - 3}-01-01")
    options = {"partitions_def": days, "automation_condition": ld.when_changed()}
    defs = ld.definitions([ld.llm_asset("daily", prompt="{{ partition_key }}", model=model, **options)])
    assert dg.evaluate_automation_conditions(defs, dg.DagsterInstance.ephemeral()).total_requested == 1


def test_the_sensor_does_not_parse_or_render_a_table_that_has_not_changed(
    work, server, instance, monkeypatch
):
    define_tickets(work, server, ticket_rows(3))
    work.lineage("run")
    tick = Ticker(instance, work.assets, ld.change_sensor())
    work.write("tickets.csv", as_csv(ticket_rows(4)))
    assert [tick(), tick()] == [[{"tickets"}], []]
    with monkeypatch.context() as slow:
        slow.setattr(TableStep, "read", None)
        slow.setattr(MapRows, "_recall", None)
        assert tick() == [] and "needs a call to a model" in tick.skipped
    work.write("tickets.csv", as_csv(ticket_rows(3)))
    assert tick() == [{"tickets", "labels"}]


def test_the_steps_below_a_kept_conflict_turn_green(work, server, instance):
    work.define_memo()
    work.materialize(*work.assets(), instance=instance, config={"risks": {"edit": "Mine"}})
    work.write("notes.md", "New")
    work.materialize(*work.assets(), instance=instance, succeed=False)
    work.lineage("resolve", "risks", "--keep")
    tick = Ticker(instance, work.assets, ld.change_sensor())
    assert [tick(), tick()] == [[{"memo"}], []] and tick.skipped == "All is current."


def test_a_tick_says_to_reload_and_names_a_source_that_has_gone(work, instance):
    work.define_memo()
    work.lineage("run")
    tick = Ticker(instance, work.assets, ld.change_sensor(call_models=True))
    work.write("risks.md", "Dangers in {{ notes }}")
    tick(), tick()
    assert "Reload the definitions: risks.md changed" in tick.skipped
    free = Ticker(instance, work.assets, ld.change_sensor())
    (work.root / "notes.md").unlink()
    assert free() == [] and "notes.md does not exist" in free.skipped


def test_a_partition_that_will_fail_does_not_take_its_neighbours_with_it(work, model, instance):
    work.write("east.md", "e"), work.write("north.md", "n")
    news = ld.file_asset("news", work.root / "{partition_key}.md", partitions_def=REGIONS)
    assets = [news, ld.llm_asset("brief", prompt="{{ news }}", model=model, partitions_def=REGIONS)]
    Ticker(instance, lambda: assets, ld.update_schedule("@daily"))()
    assert work.artifact("brief/east.md") and work.artifact("brief/north.md")


def test_the_sensor_knows_which_columns_an_edited_prompt_reads(work, server, instance):
    rows = [row | {"note": f"note {row['id']}"} for row in ticket_rows(3)]
    define_tickets(work, server, rows)
    work.write("label.md", "{{ row.body }}")
    redefine(work, 'prompt="{{ row.body }}"', 'prompt=Path("label.md")')
    work.lineage("run")
    loaded = work.assets()
    tick = Ticker(instance, lambda: loaded, ld.change_sensor())
    rows[2]["note"] = "not read yet"
    work.write("tickets.csv", as_csv(rows))
    assert tick() == [{"tickets", "labels"}]
    work.write("label.md", "{{ row.note }}")
    work.lineage("run")
    rows[2]["note"] = "read now, so it takes a call"
    work.write("tickets.csv", as_csv(rows))
    assert tick() == [{"tickets"}]
