"""`where=`, `--where`, and validators that see their row."""

import pytest

import lineage_dagster as ld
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


def noted(*notes):
    return [row | {"note": note} for row, note in zip(ticket_rows(len(notes)), notes, strict=True)]


@pytest.mark.parametrize(("where", "asked"), [("row.note", [0, 4]), ("not row.note", [1, 2, 3])])
def test_rows_that_do_not_match_make_no_call_and_stay_empty(work, server, where, asked):
    define_tickets(work, server, noted("TRUE", "false", "", "0", "yes"), f'where="{where}"')
    assert work.json("plan")["certain"]["calls"] == calls_to_update(work, server) == len(asked)
    assert [n for n, row in enumerate(labels(work).values()) if row["topic"]] == asked
    assert [n for n, row in enumerate(labels(work).values()) if not row["error"]] == asked
    work.lineage("plan", "--strict")


def test_a_correction_leaves_with_its_match_and_comes_back_with_it(work, server):
    define_tickets(work, server, noted("x", "x", ""), 'where="row.note"')
    work.update()
    correct(work, "0000", topic="idea")
    work.update()
    correct(work, "0002", topic="idea", urgent="true", score="1", echo="typed")
    work.write("tickets.csv", as_csv(noted("", "x", "")))
    said = work.lineage("run").stderr
    assert "are left out: row 0000" in said and "row 0002" in said and ideas(work) == []
    assert "does not match where=" in work.lineage("why", "labels", "--row", "0000").stdout
    work.write("tickets.csv", as_csv(noted("x", "x", "x")))
    assert calls_to_update(work, server) == 0 and ideas(work) == ["0000", "0002"]


def test_a_new_category_costs_only_the_rows_that_could_be_in_it(work, server):
    define_tickets(work, server, ticket_rows(6))
    server.respond = lambda request: (
        label(request) | {"topic": "idea" if request.prompt < "ticket 3" else "bug"}
    )
    work.update()
    correct(work, "0000", score="1")
    work.update()
    redefine(work, '"idea"]', '"idea", "billing"]')
    server.respond = lambda request: label(request) | {"topic": "billing"}
    work.lineage("keep")
    assert "corrected: row 0000" in work.lineage("reroll", "labels", "--where", "row.topic == 'idea'").stderr
    assert len(server.requests) == 8
    assert [row["topic"] for row in labels(work).values()] == [
        "idea",
        "billing",
        "billing",
        "bug",
        "bug",
        "bug",
    ]


def test_keep_covers_only_the_rows_that_match(work, server):
    define_tickets(work, server, ticket_rows(4))
    work.update()
    redefine(work, "gpt-4o-mini", "gpt-4o")
    assert calls_of(work, server, "keep", "--where", "row.echo != 'ticket 2'") == 0
    assert calls_to_update(work, server) == 1 and server.requests[-1].prompt == "ticket 2"


def test_a_validator_judges_answers_and_corrections_by_their_row(work, server):
    validators = "validators=[lambda label, row: row.note != label.topic], max_failed_rows=1"
    define_tickets(work, server, noted("idea", "", ""), validators)
    work.update()
    correct(work, "0000", topic="idea")
    assert "row 0000: " in work.lineage("run").stderr and ideas(work) == []
    correct(work, "0000", topic="bug")
    work.update()
    work.write("tickets.csv", as_csv(noted("idea", "bug", "")))  # which the prompt does not read
    assert work.json("plan")["certain"]["calls"] == 1
    work.update()
    assert [bool(row["error"]) for row in labels(work).values()] == [False, True, False]


def test_a_validator_that_breaks_is_reported_with_the_calls_that_were_paid(work, server):
    define_tickets(
        work,
        server,
        ticket_rows(3),
        "validators=[lambda label: label.echo < 'ticket 2' or len(1)], concurrency=1",
    )
    result = work.lineage("run", status=1)
    assert (
        "TypeError" in result.stderr
        and "defs.py, line" in result.stderr
        and result.stdout.startswith("3 calls")
    )


@pytest.mark.parametrize(
    "validator", [lambda: True, lambda value, row, more: True, lambda value, *, limit: True]
)
def test_a_signature_that_cannot_work_is_refused_at_load(model, validator):
    with pytest.raises(ld.LineageError, match="cannot be called"):
        ld.llm_map_asset(
            "m", over="t", id_column="id", prompt="{{ row.a }}", model=model, validators=[validator]
        )


def test_only_a_table_gives_a_row_and_a_default_is_left_alone(work, model):
    with pytest.raises(ld.LineageError, match="has no rows"):
        ld.llm_asset("a", prompt="Hi", model=model, validators=[lambda value, row: True])
    seen = []
    table = ld.table_asset("t", work.write("t.csv", "id,a\n1,x\n"))
    validators = [lambda value, limit=3: seen.append(limit), lambda value, *, row: seen.append(row["a"])]
    work.materialize(
        table,
        ld.llm_map_asset(
            "m", over="t", id_column="id", prompt="{{ row.a }}", model=model, validators=validators
        ),
    )
    assert seen == [3, "x"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"where": "urgent"}, "row.urgent"),
        ({"where": "{{ row.a }}"}, "no expression"),
        ({"keep_across": ["row"]}, "other than `row`"),
        ({"keep_across": ["exampels"]}, "Did you mean `examples`"),
    ],
)
def test_bad_options_are_refused_at_load(model, options, said):
    with pytest.raises(ld.LineageError, match=said):
        ld.llm_map_asset(
            "m", over="t", id_column="id", prompt="{{ examples }} {{ row.a }}", model=model, **options
        )
