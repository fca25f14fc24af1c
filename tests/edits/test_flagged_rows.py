"""One row never stops a table."""

import pytest

from tests.support.tickets import (
    as_csv,
    calls_of,
    calls_to_update,
    correct,
    define_tickets,
    ideas,
    labels,
    redefine,
    rows_in,
    ticket_rows,
    with_cells,
)


def with_two_conflicts(work, server, options):
    define_tickets(work, server, rows := ticket_rows(3), options)
    work.update()
    for row in ("0000", "0001"):
        correct(work, row, topic="idea")
    work.update()
    rows[0]["body"], rows[1]["body"] = "first change", "second change"
    work.write("tickets.csv", as_csv([*rows, ticket_rows(4)[3]]))


@pytest.mark.parametrize(
    ("mode", "run_status", "check_status"), [("fail", 1, 1), ("keep", 0, 0), ("flag", 0, 1)]
)
def test_each_row_in_conflict_is_named_with_its_own_diff(work, server, mode, run_status, check_status):
    with_two_conflicts(work, server, f'on_conflict="{mode}"')
    before, run = work.lineage("plan").stdout, work.lineage("run", status=run_status).stderr
    after = work.lineage("plan", "--check", status=check_status).stdout
    for said in (before, run, after):
        order = [
            said.index(words) for words in ("row 0000 of", "+first change", "row 0001 of", "+second change")
        ]
        assert order == sorted(order) and "All is current" not in said
    assert work.json("plan")["steps"][1]["rows_in_conflict"] == ["0000", "0001"]


def test_flagged_rows_keep_the_persons_value_and_the_others_are_bought(work, server):
    with_two_conflicts(work, server, 'on_conflict="flag"')
    assert calls_to_update(work, server) == 1
    assert ideas(work) == ["0000", "0001"]
    assert [row["error"] for row in labels(work).values()] == ["its correction is in conflict"] * 2 + [
        None
    ] * 2
    assert "labels" in work.lineage("plan", "--markdown").stdout
    work.lineage("resolve", "labels", "--row", "0000", "--keep")
    assert calls_of(work, server, "resolve", "labels", "--drop") == 1
    assert ideas(work) == ["0000"]
    work.lineage("plan", "--check")


def test_a_correction_that_no_longer_passes_the_contract_is_flagged(work, server):
    define_tickets(work, server, ticket_rows(2), "review=True")
    work.update()
    correct(work, "0000", topic="idea")
    work.update()
    redefine(work, "review=True", "review=True, validators=[lambda label: label.topic == 'bug']")
    assert "no longer passes the contract" in work.lineage("run").stderr
    assert [(row["topic"], row["status"]) for row in labels(work).values()] == [
        ("idea", "conflict"),
        ("bug", "unreviewed"),
    ]
    assert "row 0000 of labels no longer passes" in work.lineage("plan", "--check", status=1).stdout


def test_mistyped_rows_are_all_listed_and_stay_in_the_file_while_the_rest_goes_on(work, server):
    define_tickets(work, server, ticket_rows(3))
    work.update()
    correct(work, "0000", topic="idae")
    correct(work, "0001", score="high")
    correct(work, "0002", topic="idea")
    work.write("tickets.csv", as_csv(ticket_rows(23)))
    for said in (work.lineage("run").stderr, work.lineage("plan", "--check", status=1).stdout):
        assert "row 0000: " in said and "row 0001: " in said
    assert len(server.requests) == len(labels(work)) == 23 and ideas(work) == ["0002"]
    saved = rows_in(work.artifact("labels.csv"))
    assert (len(saved), saved[0]["topic"], saved[1]["score"]) == (23, "idae", "high")
    correct(work, "0000", topic="idea")
    correct(work, "0001", score="0.5")
    work.update()
    assert ideas(work) == ["0000", "0002"]
    work.lineage("plan", "--check")


def test_yesterdays_file_is_taken_after_an_untouched_row_has_left(work, server):
    define_tickets(work, server, ticket_rows(3))
    work.update()
    yesterday = work.artifact("labels.csv")
    work.write("tickets.csv", as_csv(ticket_rows(3)[1:]))
    work.update()
    work.write("artifacts/labels.csv", with_cells(yesterday, "0002", topic="idea"))
    assert "Not taken" not in work.lineage("run").stderr
    assert ideas(work) == ["0002"]


@pytest.mark.parametrize("echo", ["ticket 0 ", " ticket 0"])
def test_a_correction_that_only_adds_a_space_is_taken_and_its_removal_is_asked_about(work, server, echo):
    define_tickets(work, server, ticket_rows(2))
    work.update()
    correct(work, "0000", echo=echo)
    work.update()
    assert labels(work)["0000"]["echo"] == echo
    correct(work, "0000", echo="ticket 0")
    correct(work, "0001", topic="idea")
    assert "Did you change `echo` of row 0000" in work.lineage("run").stderr
