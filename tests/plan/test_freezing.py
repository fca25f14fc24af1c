"""`freeze_after=` closes a period."""

from datetime import timedelta

import dagster as dg
import pytest

import lineage_dagster as ld
from lineage_dagster.project.live import LiveProject
from lineage_dagster.spec.address import Address
from tests.support.days import (
    CLOSES_THE_OLD_DAY,
    DAYS,
    LATEST,
    OLD,
    RECENT,
    define_days,
    labels_of,
    mark,
    write_day,
)
from tests.support.ticker import Ticker
from tests.support.tickets import calls_of, redefine
from tests.support.workspace import shown, states

NOTE = f'ld.llm_asset("note", prompt="On {{{{ tickets }}}}", model=model, **days, {CLOSES_THE_OLD_DAY})'


def planned(work, asset, day):
    steps = work.json("plan")["steps"]
    return next(step for step in steps if (step["asset"], step["partition"]) == (asset, day))


def test_a_frozen_table_stands_through_new_rows_and_prompts_and_takes_corrections(work, server, instance):
    define_days(work, server, CLOSES_THE_OLD_DAY, 'ld.reviewed_asset("checked", of="labels", **days)')
    write_day(work, OLD, a="one", b="two", c="three"), write_day(work, RECENT, d="four")
    write_day(work, LATEST, e="five")
    assert calls_of(work, server) == 5  # one with no result is made
    mark(work, OLD, "a", topic="idea", reviewer="first"), mark(work, OLD, "c", status="accepted")
    assert calls_of(work, server) == 0
    before = labels_of(work, OLD)

    write_day(work, OLD, a="changed", b="two", late="late"), write_day(work, RECENT, d="four", f="six")
    redefine(work, '"{{ row.body }}"', '"New: {{ row.body }}"')
    frozen = planned(work, "labels", OLD)
    assert (frozen["state"], frozen["out_of_date"]) == ("frozen", False)
    assert f"tickets[{OLD}] changed" in frozen["reasons"][0] and "prompt" in frozen["reasons"][0]
    tick = Ticker(instance, work.assets, ld.update_schedule("@daily"))
    assert tick() and not tick()
    forced = work.materialize(*work.assets(), partition_key=OLD, instance=instance)
    assert shown(forced, "labels")["status"] == "frozen"
    assert sorted(server.prompts[5:]) == ["New: five", "New: four", "New: six"]
    assert labels_of(work, OLD) == before
    assert list(forced.output_for_node("checked")["id"]) == ["a", "c"]

    with LiveProject(None, None) as live, live.current_review().table(Address("labels", OLD)) as page:
        counts = page.table.grid.counts
        assert [counts[mark] for mark in ("edited", "accepted", "conflict", "unpublished")] == [1, 1, 0, 0]
        assert page.open.unpublished_rows == []

    mark(work, OLD, "b", topic="praise")
    assert planned(work, "labels", OLD)["certain"]["calls"] == 0
    ran = work.lineage("run")
    assert len(server.requests) == 8 and "Run again" not in ran.output
    now = labels_of(work, OLD)
    assert (now["a"], now["c"], now["b"]["topic"], len(now)) == (before["a"], before["c"], "praise", 3)
    assert states(work, only_stale=True) == {}

    work.lineage("reroll", "labels", "--partition", OLD, "--row", "a")
    assert server.prompts[8:] == ["New: one"]
    redefine(work, CLOSES_THE_OLD_DAY, "")
    work.lineage("run")
    assert sorted(server.prompts[9:]) == ["New: changed", "New: late"]


def test_a_frozen_text_takes_an_edit_with_no_conflict_and_a_reroll_reads_what_is_new(work, server):
    define_days(work, server, others=NOTE)
    run = ["run", "--select", "+note", "--partition", OLD]
    write_day(work, OLD, a="one")
    work.lineage(*run)
    write_day(work, OLD, a="late")
    redefine(work, "On {{", "About {{")
    work.write(f"artifacts/note/{OLD}.md", "Mine")
    assert calls_of(work, server, *run) == 0 and work.text("note", "--partition", OLD) == "Mine"
    (work.root / "artifacts" / "note" / f"{OLD}.md").unlink()
    assert calls_of(work, server, *run) == 0 and work.artifact(f"note/{OLD}.md").strip() == "Mine"
    assert calls_of(work, server, "reroll", "note", "--partition", OLD) == 1
    assert server.prompts[-1].startswith("About") and "late" in server.prompts[-1]


def test_a_frozen_source_is_not_read_even_in_a_partition_with_two_dimensions(work):
    cells = dg.MultiPartitionsDefinition({"day": DAYS, "shop": dg.StaticPartitionsDefinition(["east"])})
    news = ld.file_asset(
        "news", work.write("news.md", "Old"), partitions_def=cells, freeze_after=timedelta(0)
    )
    work.materialize(news, partition_key=f"{OLD}|east")
    (work.root / "news.md").unlink()
    assert work.materialize(news, partition_key=f"{OLD}|east").output_for_node("news") == "Old"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"freeze_after": timedelta(days=1)}, "Give it a partitions_def"),
        ({"freeze_after": timedelta(1), "partitions_def": dg.StaticPartitionsDefinition(["a"])}, "by hour"),
        ({"freeze_after": 30, "partitions_def": DAYS}, "timedelta.*not 30"),
    ],
)
def test_freezing_needs_a_length_of_time_and_time_partitions(options, said):
    with pytest.raises(ld.LineageError, match=f"a: freeze_after=.*{said}"):
        ld.llm_asset("a", prompt="Hi", model=ld.Model("m"), **options)
