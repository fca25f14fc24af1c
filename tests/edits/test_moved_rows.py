"""A decision follows its row into another partition."""

import pytest

from tests.support.days import LATEST, OLD, RECENT, define_days, labels_of, mark, write_day
from tests.support.tickets import calls_of, redefine
from tests.support.workspace import states


def seen(work, day):
    return {
        row: (cells["topic"], cells["status"], cells["reviewer"])
        for row, cells in labels_of(work, day).items()
    }


UNREVIEWED = ("bug", "unreviewed", "")


def test_decisions_follow_in_either_order_and_back_and_a_changed_row_is_in_conflict(
    work, server, monkeypatch
):
    define_days(work, server)
    stay = {name: name for name in ("p", "q", "r")}
    write_day(work, OLD, **{name * 2: name * 2 for name in stay})
    write_day(work, RECENT, a="one", b="two", c="three", **stay), write_day(work, LATEST, z="last")
    work.lineage("run")
    mark(work, RECENT, "a", topic="idea", reviewer="first")
    mark(work, RECENT, "b", status="accepted", reviewer="second")
    mark(work, RECENT, "c", topic="idea", reviewer="third")
    work.lineage("run")

    # The old day is made before the rows have left the recent one, and the latest day after.
    write_day(work, OLD, b="two", c="reopened", **{name * 2: name * 2 for name in stay})
    write_day(work, RECENT, **stay), write_day(work, LATEST, a="one", z="last")
    assert work.json("plan")["certain"]["calls"] == calls_of(work, server) == 0
    assert seen(work, LATEST) == {"a": ("idea", "corrected", "first"), "z": UNREVIEWED}
    assert seen(work, OLD)["b"] == ("bug", "accepted", "second")
    assert seen(work, OLD)["c"] == ("idea", "conflict", "third")
    assert states(work, only_stale=True) == {}

    # The last word goes back with the row, and an acceptance outlasts a new model there.
    mark(work, LATEST, "a", topic="praise", reviewer="fourth")
    work.lineage("resolve", "labels", "--partition", OLD, "--row", "c", "--drop")
    work.lineage("run")
    write_day(work, RECENT, a="one", c="three", **stay), write_day(work, LATEST, z="last")
    write_day(work, OLD, b="two", **{name * 2: name * 2 for name in stay})
    work.lineage("run")
    assert (
        seen(work, RECENT)["a"] == ("praise", "corrected", "fourth") and seen(work, RECENT)["c"] == UNREVIEWED
    )
    expected = [seen(work, day) for day in (OLD, RECENT, LATEST)]
    work.lineage("prune", "--yes")
    work.lineage("export", "bundle")
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{work.root / 'other.db'}")
    work.lineage("import", "bundle")
    work.lineage("verify")
    asked = len(server.requests)
    redefine(work, "model=model,", "model=ld.Model('gpt-4o'),")
    work.lineage("run")
    assert (
        "two" not in server.prompts[asked:] and [seen(work, day) for day in (OLD, RECENT, LATEST)] == expected
    )


def test_a_changed_row_that_is_alone_in_its_new_partition_is_in_conflict(work, server):
    define_days(work, server)
    write_day(work, RECENT, a="one", b="two", c="three")
    work.lineage("run", "--partition", RECENT)
    mark(work, RECENT, "a", topic="idea", reviewer="first")
    mark(work, RECENT, "b", topic="idea", reviewer="second")
    work.lineage("run", "--partition", RECENT)
    write_day(work, OLD, a="reopened")
    write_day(work, RECENT, c="three")
    write_day(work, LATEST, b="closed")
    work.update()
    assert seen(work, OLD) == {"a": ("idea", "conflict", "first")}
    assert seen(work, LATEST) == {"b": ("idea", "conflict", "second")}


def test_a_day_with_only_a_row_1_has_not_taken_it_from_another(work, server):
    define_days(work, server)
    write_day(work, OLD, **{"T-1": "one", "T-2": "two", "T-3": "three"})
    work.lineage("run", "--partition", OLD)
    mark(work, OLD, "T-1", topic="idea")
    work.lineage("run", "--partition", OLD)
    write_day(work, RECENT, **{"T-1": "another"})
    work.lineage("run", "--partition", RECENT)
    assert seen(work, RECENT) == {"T-1": UNREVIEWED}


def test_rows_that_each_partition_counts_from_one_are_not_taken_for_each_other(work, server):
    define_days(work, server)
    write_day(work, OLD, **{"1": "one", "2": "two"})
    work.lineage("run", "--partition", OLD)
    mark(work, OLD, "1", topic="idea")
    work.lineage("run", "--partition", OLD)
    write_day(work, RECENT, **{"1": "another", "2": "one", "3": "three", "4": "four", "5": "five"})
    work.lineage("run", "--partition", RECENT)
    work.write(f"{OLD}.csv", "id,body\n")
    write_day(work, LATEST, **{"1": "yet another", "2": "six"})
    work.lineage("run", "--partition", OLD), work.lineage("run", "--partition", LATEST)
    assert {*seen(work, RECENT).values(), *seen(work, LATEST).values()} == {UNREVIEWED}


@pytest.mark.parametrize(
    "options", ['evidence="echo"', 'explode="items"', 'explode="items", evidence="echo"']
)
def test_decisions_on_items_and_quotations_follow_into_a_new_partition(work, server, options):
    define_days(work, server, options)
    if "explode" in options:
        redefine(work, "days = ", "class Labels(BaseModel):\n    items: list[Label]\n\ndays = ")
        redefine(work, "schema=Label,", "schema=Labels,")
        server.respond = lambda request: {
            "items": [{"topic": "bug", "echo": line} for line in request.prompt.split("\n\n")]
        }
    rows = {"a": "The roof leaks.\n\nThe door sticks.", "b": "The lamp is out."}
    write_day(work, OLD, **rows)
    work.lineage("run", "--partition", OLD)
    first, *_, last = labels_of(work, OLD)
    mark(work, OLD, first, topic="idea"), mark(work, OLD, last, status="accepted")
    work.lineage("run", "--partition", OLD)
    write_day(work, RECENT, **rows)
    assert calls_of(work, server, "run", "--partition", RECENT) == 0
    assert seen(work, RECENT) == seen(work, OLD) and seen(work, RECENT)[last][1] == "accepted"
