"""Inputs whose changes reach only rows that are bought anyway."""

import dagster as dg
import pytest

import lineage_dagster as ld
from tests.support.tickets import (
    as_csv,
    calls_to_update,
    correct,
    define_tickets,
    ideas,
    labels,
    redefine,
    ticket_rows,
)


@pytest.fixture
def guided(work, server):
    define_tickets(work, server, ticket_rows(3), 'keep_across=["guide"]')
    redefine(work, "{{ row.body }}", "{{ guide }}: {{ row.body }}")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.file_asset("guide", "guide.md")]')
    work.write("guide.md", "old")
    work.update()
    correct(work, "0000", topic="idea")
    work.update()
    work.write("guide.md", "new")


def guides(work):
    return [row["echo"].partition(":")[0] for row in labels(work).values()]


def test_a_change_reaches_new_changed_and_rerolled_rows_alone(work, server, guided):
    assert work.json("plan")["most_calls"] == calls_to_update(work, server) == 0
    rows = ticket_rows(4)
    rows[1]["body"] = "changed"
    work.write("tickets.csv", as_csv(rows))
    assert calls_to_update(work, server) == 2
    assert guides(work) == ["old", "new", "old", "new"] and ideas(work) == ["0000"]
    assert "user: old: ticket 2" in work.lineage("why", "labels", "--row", "0002").stdout
    work.lineage("plan", "--strict")
    work.lineage("reroll", "labels", "--row", "0002")
    assert guides(work)[2] == "new"
    work.lineage("verify")


def test_a_new_model_reads_the_new_input_and_leaves_corrections_alone(work, server, guided):
    work.lineage("accept", "labels", "--row", "0001")
    redefine(work, "gpt-4o-mini", "gpt-4o")
    assert calls_to_update(work, server) == 1 and guides(work) == ["old", "old", "new"]


def test_a_correction_is_found_again_after_its_row_was_away_or_got_a_new_id(work, server, guided):
    first, *others = ticket_rows(3)
    for rows, corrected in (
        (others, []),
        ([first, *others], ["0000"]),
        ([first | {"id": "x"}, *others], ["x"]),
    ):
        work.write("guide.md", f"guide for {corrected}")
        work.write("tickets.csv", as_csv(rows))
        assert calls_to_update(work, server) == 0 and ideas(work) == corrected


def test_a_conflict_shows_only_the_change_that_counts(work, guided):
    work.write("tickets.csv", as_csv([row | {"body": "changed"} for row in ticket_rows(1)]))
    assert "+old: changed" in work.lineage("run", status=1).stderr


def test_a_keep_that_could_not_be_published_outlasts_the_next_change(work, server, guided):
    redefine(work, "gpt-4o-mini", "gpt-4o")
    work.write("tickets.csv", as_csv(ticket_rows(4)))
    work.lineage("keep")
    work.write("guide.md", "newer")
    assert calls_to_update(work, server) == 1


def test_without_the_option_the_rows_are_due_again(work, server, guided):
    work.lineage("resolve", "labels", "--row", "0000", "--drop")
    work.update()
    redefine(work, 'keep_across=["guide"]', "")
    assert work.json("plan")["certain"]["calls"] == calls_to_update(work, server) == 3


@pytest.mark.parametrize(
    ("of", "prompt", "said"),
    [
        ("labels", "{{ checked }} {{ row.body }}", 'keep_across=["checked"]'),
        ("lables", "{{ row.body }}", "Did you mean `labels`"),
        ("tickets", "{{ row.body }}", "no llm_map_asset"),
    ],
)
def test_a_review_that_cannot_work_says_why(work, server, of, prompt, said):
    define_tickets(work, server, ticket_rows(1))
    redefine(work, "{{ row.body }}", prompt)
    redefine(work, "[tickets, labels]", f'[tickets, labels, ld.reviewed_asset("checked", of="{of}")]')
    assert said in work.lineage("plan").stdout and said in work.lineage("run", status=1).stderr


def test_a_review_that_could_run_before_the_rows_it_judges_is_refused(work, server):
    define_tickets(work, server, ticket_rows(1))
    redefine(
        work,
        "ld.definitions([tickets, labels])",
        'dg.Definitions([tickets, labels, ld.reviewed_asset("checked", of="labels")], '
        "resources=ld.definitions([]).resources)",
    )
    assert "deps=['tickets']" in work.lineage("run", status=1).stderr
    redefine(work, 'of="labels"', 'of="labels", deps=["tickets"]')
    work.update()


def test_one_dagster_run_tells_what_is_current_behind_an_ordinary_asset(work, model, instance):
    rows = [{"id": "1", "body": "first"}, {"id": "2", "body": "second"}]

    @dg.asset
    def tickets():
        return rows

    table = ld.llm_map_asset("labels", over="tickets", id_column="id", prompt="{{ row.body }}", model=model)
    assets = ld.definitions([ld.reviewed_asset("a_review", of=table, history=True), table, tickets]).assets
    work.materialize(*assets, instance=instance)
    work.materialize(*assets, config={"labels": {"accept": True}}, instance=instance)
    rows[0]["body"] = "changed"
    assert list(work.materialize(*assets, instance=instance).output_for_node("a_review").current) == [
        False,
        True,
    ]
