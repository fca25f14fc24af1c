"""A row with no good answer flows nowhere, and the reviewed rows are only those that may be shipped."""

import pytest

from lineage_dagster.testing import Reply
from tests.support.tickets import (
    as_csv,
    calls_of,
    correct,
    define_tickets,
    label,
    labels,
    redefine,
    ticket_rows,
)
from tests.support.workspace import shown

CHILDREN = """
def over(key, table, prompt):
    return ld.llm_map_asset(key, over=table, id_column="id", prompt=prompt, model=model, column_prefix=key)

@dg.asset
def shipped(labels):
    return labels.astype(object).where(labels.notna(), None).to_dict("records")

children = [
    over("french", "labels", "Translate: {{ row.echo }}"),
    over("length", "labels", "Count: {{ row.body }}"),
    over("german", "length", "Two steps down: {{ row.echo }}"),
    ld.llm_reduce_asset("all", over="labels", id_column="id", prompt="All: {{ rows }}",
        combine="{{ parts }}", model=model),
    ld.llm_reduce_asset(
        "topics", over="labels", id_column="id", by="topic", model=model, combine="{{ parts }}",
        prompt="Of one topic: {% for r in rows %}{{ r.body }};{% endfor %}",
    ),
    ld.llm_asset("whole", prompt="Whole: {{ labels }}", model=model),
    ld.reviewed_asset("checked", of="labels"),
    ld.reviewed_asset("examples", of="labels", history=True),
    shipped,
]
defs = ld.definitions([tickets, labels, *children])
"""
STRICT = 'model=model, validators=[lambda label: label.echo not in ("ticket 1", "typed")], review'


def define(work, server, rows, options, fails=""):
    define_tickets(work, server, rows, options)
    redefine(work, "defs = ld.definitions([tickets, labels])", CHILDREN)

    def respond(request):
        if "response_format" not in request.body:
            return request.prompt
        return Reply("flagged", status=400) if request.prompt == fails else label(request)

    server.respond = respond


def rows_of(work, key):
    return {row["id"]: row for row in work.json("show", key)["value"]}


def check_that_it_flows_nowhere(work, server, reason):
    """Row 0001 has no good answer."""
    result = work.materialize(*work.assets())
    given = result.output_for_node("shipped")[1]
    assert (given["topic"], given["echo"]) == (None, None) and reason in given["error"]
    for key in ("french", "german"):
        assert [bool(row[f"{key}output"]) for row in rows_of(work, key).values()] == [True, False, True]
        assert "no answer" in rows_of(work, key)["0001"][f"{key}error"]
    assert rows_of(work, "length")["0001"]["lengthoutput"].startswith("Count: ")
    assert "0001" not in work.text("all") and "0002" in work.text("all")
    assert [row["output"] for row in work.json("show", "topics")["value"]] == [
        "Of one topic: ticket 0;ticket 2;"
    ]
    assert [shown(result, key)["rows_left_out"] for key in ("french", "german", "all", "topics")] == [1] * 4
    assert "typed" not in work.text("whole") and reason in work.text("whole")
    assert not any("null" in prompt for prompt in server.prompts)


def test_a_row_that_where_leaves_out(work, server):
    define(work, server, ticket_rows(3), "where=\"row.id != '0001'\"")
    check_that_it_flows_nowhere(work, server, "does not match where=")
    work.lineage("plan", "--check")


def test_a_row_that_failed_until_it_is_answered(work, server):
    define(work, server, ticket_rows(3), "max_failed_rows=1", fails="ticket 1")
    check_that_it_flows_nowhere(work, server, "flagged")
    define(work, server, ticket_rows(3), "max_failed_rows=1")
    work.lineage("run")
    assert rows_of(work, "german")["0001"]["germanoutput"] == "Two steps down: ticket 1"


@pytest.mark.parametrize("options", ["review=True", "review=False, on_conflict='flag'"])
@pytest.mark.parametrize("cause", ["question", "contract"])
def test_a_correction_in_conflict(work, server, options, cause):
    rows = ticket_rows(3)
    define(work, server, rows, options)
    work.lineage("run", "--select", "+labels")
    correct(work, "0001", echo="typed")
    work.lineage("run", "--select", "+labels")
    if cause == "question":
        rows[1]["body"] = "another question"
        work.write("tickets.csv", as_csv(rows))
    else:
        redefine(work, "model=model, review", STRICT)
    planned = work.json("plan")["certain"]["calls"]
    check_that_it_flows_nowhere(work, server, "in conflict")
    assert planned <= len(server.requests) - 3
    assert labels(work)["0001"]["echo"] == "typed" and "typed" in work.artifact("labels.csv")
    assert rows_of(work, "checked") == {} and rows_of(work, "examples")["0001"]["current"] is False
    assert not [step for step in work.json("plan")["steps"] if step["out_of_date"]]


def test_an_accepted_row_that_a_new_validator_refuses_is_not_shipped(work, server):
    define(work, server, ticket_rows(3), "review=True, max_failed_rows=1")
    work.lineage("run", "--select", "+labels")
    work.lineage("accept", "labels")
    work.lineage("run", "--select", "checked")
    redefine(work, "model=model, review", STRICT)
    work.lineage("plan", "--select", "checked", "--check", status=1)
    assert calls_of(work, server, "run", "--select", "checked") == 0
    assert list(rows_of(work, "checked")) == ["0000", "0002"]


def test_only_history_has_the_rows_that_changed_or_left(work, server):
    rows = ticket_rows(3)
    define(work, server, rows, "review=True")
    work.lineage("run", "--select", "+labels")
    work.lineage("accept", "labels")
    work.write("tickets.csv", as_csv([rows[0], rows[1] | {"body": "changed"}]))
    said = work.lineage("run", "--select", "+labels,checked,examples").output
    assert "acceptances of labels lapse" in said and "row 0001 (editor)" in said
    assert list(rows_of(work, "checked")) == ["0000"]
    assert [row["current"] for row in rows_of(work, "examples").values()] == [True, False, False]
    assert "lapse" not in work.lineage("run", "--select", "labels").output


def with_child(work, server, child):
    """Row 0001 fails, and the others are not urgent."""
    define_tickets(work, server, ticket_rows(3), "max_failed_rows=1")
    redefine(work, "[tickets, labels]", f"[tickets, labels, {child}]")

    def respond(request):
        if "response_format" not in request.body:
            return request.prompt
        return Reply(refusal="no") if request.prompt == "ticket 1" else label(request) | {"urgent": False}

    server.respond = respond


@pytest.mark.parametrize(
    ("where", "asked"),
    [
        ("not row.urgent", ["0000", "0002"]),
        ("row.topic != 'idea'", ["0000", "0002"]),
        ("row.topic not in ['idea']", ["0000", "0002"]),
        ("row.topic | upper != 'IDEA'", ["0000", "0002"]),
        ("not row.urgent or row.body == 'ticket 1'", ["0000", "0001", "0002"]),
        ("not row.urgent or row.error", ["0000", "0001", "0002"]),
        ("row.urgent is not true", ["0000", "0002"]),
        ("row.topic == 'bug'", ["0000", "0002"]),
        ("row.topic is none", ["0001"]),
        ("row.topic == none", ["0001"]),
        ("row.error", ["0001"]),
    ],
)
def test_a_condition_does_not_take_no_answer_for_a_no(work, server, where, asked):
    options = f'id_column="id", prompt="Reply: {{{{ row.body }}}}", where="{where}", column_prefix="r_"'
    with_child(work, server, f'ld.llm_map_asset("reply", over="labels", model=model, {options})')
    work.update()
    rows = rows_of(work, "reply")
    assert [name for name, row in rows.items() if row["r_output"]] == asked
    assert "0001" in asked or "an earlier step has no answer" in rows["0001"]["r_error"]


@pytest.mark.parametrize(
    ("prompt", "is_warned"),
    [
        ("{{ labels | rejectattr('urgent') | list | length }} can wait", True),
        ("{% for row in labels %}{{ row.topic }}{% endfor %}", True),
        ("{% for row in labels if not row.error %}{{ row.topic }}{% endfor %}", False),
        ("{% for row in labels %}{{ row.body }}{% endfor %}", False),
        ("{{ labels }}", False),
    ],
)
def test_a_text_that_reads_empty_outputs_names_their_rows(work, server, prompt, is_warned):
    with_child(work, server, f'ld.llm_asset("count", prompt="{prompt}", model=model)')
    said = work.lineage("run").output
    assert (
        "count reads the empty outputs of 1 row for which labels has no answer: 0001." in said
    ) == is_warned
