"""Skipping rows publishes what working through all of them would."""

import json
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from lineage_dagster.engine.makers.table import TableMaker
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve import unchanged_rows
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.errors import UsageError
from lineage_dagster.project.project import Project
from lineage_dagster.spec.steps.prompt import PromptStep
from lineage_dagster.store.records import trail_value
from lineage_dagster.testing import Reply
from tests.support.tickets import (
    as_csv,
    correct,
    define_tickets,
    ideas,
    label,
    labels,
    redefine,
    run_steps,
    ticket_rows,
)
from tests.support.workspace import shown

OPTIONS = "review=True, max_failed_rows=99, recovery=ld.Recovery(retries=1)"
LIST = "class Labels(BaseModel):\n    all: list[Label]\n\ntickets = "
MINE = {"topic": "idea", "urgent": False, "score": 1, "echo": "mine"}
FORMS = ["", ", where='row.note != \"off\"'", ", explode='all'"]


def define(work, server, rows, form):
    """Returns what answers a request rightly."""
    define_tickets(work, server, rows, OPTIONS + form)
    if "explode" in form:
        redefine(work, "tickets = ", LIST)
        redefine(work, "schema=Label", "schema=Labels")
        server.respond = lambda request: {"all": [label(request)] * 2}
    return server.respond


@pytest.fixture
def skipped(monkeypatch):
    """Each table is made in both ways. This holds how many rows were skipped each time."""
    make, counts = TableMaker.make, []
    monkeypatch.setattr(unchanged_rows, "_ROWS_AT_ONCE", 4)
    monkeypatch.setattr(unchanged_rows, "_FEWEST_ROWS_AT_ONCE", 2)

    def essence(maker, result):
        draft = maker.draft(result, [], result.whole_trail or trail_value(result.trail.entries))
        return replace(draft, created=""), set(result.trail.writers), result.details

    def in_both_ways(maker, decisions):
        result = make(maker, decisions)
        with monkeypatch.context() as patched:
            patched.setattr(unchanged_rows, "made_under", lambda store: "another release")
            whole = make(TableMaker(StepView(maker.session, maker.step_run, maker.head)), decisions)
        assert essence(maker, result) == essence(maker, whole)
        counts.append(len(result.unchanged_answers))
        return result

    monkeypatch.setattr(TableMaker, "make", in_both_ways)
    return counts


@pytest.mark.parametrize("form", FORMS)
def test_any_changes_and_decisions(work, server, skipped, form):
    rng, rows = random.Random(form), ticket_rows(30)
    answer, is_list = define(work, server, rows, form), "explode" in form

    def respond(request):
        if request.prompt.endswith("7"):
            return Reply(status=400)
        if request.prompt.endswith("3") and server.prompts.count(request.prompt) == 1:
            return "No."
        return answer(request)

    def answered():
        return rng.choice([name.partition("/")[0] for name, row in labels(work).items() if row["topic"]])

    decisions = [
        lambda: work.edit("labels", json.dumps({"all": [MINE]} if is_list else MINE), "--row", answered()),
        lambda: work.lineage("accept", "labels", "--row", answered()),
        lambda: work.lineage("reroll", "labels", "--row", answered()),
        lambda: work.lineage("keep"),
    ]
    server.respond = respond
    for turn, decide in enumerate(rng.sample(decisions, 4)):
        work.update()
        decide()
        rng.choice(rows)["body"] = f"changed {turn} {rng.randrange(10)}"
        for row in rng.sample(rows, 9):
            row["note"] = rng.choice(["off", "on", '"é\n'])
        rows.pop(rng.randrange(len(rows)))
        rows.insert(rng.randrange(len(rows)), rng.choice(rows) | {"id": f"new {turn}"})
        rows[:] = rows[5:] + rows[:5]
        work.write("tickets.csv", as_csv(rows))
    work.update()
    work.lineage("verify")
    assert sum(count > 5 for count in skipped) >= 5


@pytest.mark.parametrize("form", FORMS[1:])
def test_many_decisions_on_few_rows_under_changing_models(work, server, skipped, form):
    rng, rows = random.Random(form), ticket_rows(10)
    define(work, server, rows, ", on_conflict='flag'" + form)
    mine = json.dumps({"all": [MINE, MINE]} if "explode" in form else MINE)
    decisions = [{"edit": mine}, {"accept": True}, {"accept": True}, {"resolve": "drop"}, {"reroll": True}]
    redefine(work, "model=model", "model=ld.Model('gpt-4o-mini', seed=0)")
    for seed in range(3):
        with Project.load() as project:
            run_steps(project, **{"keep": True} if seed else {})
            for _ in range(8):
                with suppress(UsageError):  # as where there is nothing to drop
                    run_steps(project, row=rng.choice(rows)["id"], **rng.choice(decisions))
                row = rng.choice(rows)
                row |= rng.choice(
                    [{"body": row["id"] + rng.choice("ab")}, {"note": rng.choice(["on", "off"])}]
                )
                work.write("tickets.csv", as_csv(rng.sample(rows, 9)))
                run_steps(project)
        redefine(work, f"seed={seed}", f"seed={seed + 1}")
    assert sum(count > 3 for count in skipped) > 8


def rows_worked_through(project, monkeypatch):
    """Run once more. Returns the rows that the resolver was given each time."""
    resolve, worked = Resolver.resolve, []

    def noting(resolver, rows):
        worked.append(list(rows))
        return resolve(resolver, worked[-1])

    monkeypatch.setattr(Resolver, "resolve", noting)
    run_steps(project)
    return worked


def test_a_decided_row_is_worked_through_once_and_its_version_is_never_parsed(
    work, server, skipped, monkeypatch
):
    rows = ticket_rows(8)
    define(work, server, rows, "")
    with Project.load() as project:
        run_steps(project)
    redefine(work, "model=model", "model=ld.Model('gpt-4o')")
    with Project.load() as project:
        run_steps(project, keep=True, rows=["0001", "0002"])
        run_steps(project, accept=True, rows=["0002", "0003"])
        run_steps(project, accept=True, row="0004")
        run_steps(project, edit=json.dumps(MINE), row="0005")
        rows[7]["body"] = "changed"
        work.write("tickets.csv", as_csv(rows))
        for whole in ("table", "entries"):
            monkeypatch.setattr(PastVersion, whole, None)
        worked = rows_worked_through(project, monkeypatch)
    assert worked == [["0000", "0007"], [row["id"] for row in rows]]  # then with no skipping


def test_a_row_that_was_decided_on_under_another_model_is_worked_through_once(
    work, server, skipped, monkeypatch
):
    rows = ticket_rows(6)
    define(work, server, rows, "")
    with Project.load() as project:
        run_steps(project)
        run_steps(project, accept=True, rows=["0002", "0003"])
        run_steps(project, edit=json.dumps(MINE), row="0004")
    redefine(work, "model=model", "model=ld.Model('gpt-4o')")
    with Project.load() as project:
        run_steps(project)
        rows[3]["body"] = "changed"
        work.write("tickets.csv", as_csv(rows))
        worked = rows_worked_through(project, monkeypatch)
    assert worked[0] == ["0000", "0003"]
    marks = [row["status"] for row in labels(work).values()]
    assert marks == ["unreviewed", "unreviewed", "accepted", "unreviewed", "corrected", "unreviewed"]


@pytest.mark.parametrize("form", FORMS)
def test_an_untouched_table_is_reused_as_if_it_were_worked_through(work, server, monkeypatch, form):
    rows = ticket_rows(8)
    rows[0]["note"] = "off"
    define(work, server, rows, form)
    work.update()
    copy = work.artifact("labels.csv")
    with monkeypatch.context() as patched:
        patched.setattr(unchanged_rows, "made_under", lambda store: "another release")
        worked_through = shown(work.materialize(*work.assets()), "labels")
    (work.root / "artifacts/labels.csv").unlink()
    assert shown(work.materialize(*work.assets()), "labels") == worked_through
    assert (worked_through["version_number"], work.artifact("labels.csv")) == (1, copy)


@pytest.mark.parametrize("first_reply", ["No.", Reply(status=400)], ids=["repaired", "failed"])
def test_a_table_with_a_troubled_row_is_not_reused_whole(work, server, request, first_reply):
    replies = {"ticket 2": first_reply}
    define(work, server, ticket_rows(4), "")
    server.respond = lambda asked: replies.pop(asked.prompt, None) or label(asked)
    work.update()
    skipped = request.getfixturevalue("skipped")  # before, it would have retried the failed row
    [check] = work.materialize(*work.assets()).get_asset_check_evaluations()
    assert check.metadata["rejected_answers"].value == (first_reply == "No.")
    assert (labels(work)["0002"]["echo"], skipped) == ("ticket 2", [2])


def test_no_row_is_skipped_on_the_word_of_another_release(work, server, request, monkeypatch):
    rows = ticket_rows(4)
    define(work, server, rows, "")
    work.update()
    skipped = request.getfixturevalue("skipped")
    for number, release in enumerate([unchanged_rows.RELEASE, "99.0", "99.0"]):
        monkeypatch.setattr(unchanged_rows, "RELEASE", release)
        rows[0]["body"] = f"changed {number}"
        work.write("tickets.csv", as_csv(rows))
        work.materialize(*work.assets())
    assert skipped == [2, 0, 2]


def test_a_correction_or_another_order_of_fields_reaches_an_untouched_table(work, server):
    define(work, server, ticket_rows(4), "")
    work.update()
    redefine(work, "urgent: bool\n    score: float", "score: float\n    urgent: bool")
    work.materialize(*work.assets())
    assert "score,urgent" in work.artifact("labels.csv")
    correct(work, "0002", topic="idea")
    for _ in range(2):
        assert shown(work.materialize(*work.assets()), "labels")["edited_rows"] == 1
    assert ideas(work) == ["0002"]


@pytest.mark.quick
@pytest.mark.parametrize(("system_bytes", "renders"), [(10, 1), (400_000, 2)])
def test_a_new_row_is_rendered_once_while_there_is_room_to_hold_it(
    work, server, monkeypatch, system_bytes, renders
):
    rows, request, rendered = ticket_rows(50), PromptStep.request, []
    define_tickets(work, server, rows)
    redefine(work, "model=model", f"model=model, system='x' * {system_bytes}")
    monkeypatch.setattr(
        PromptStep, "request", lambda step, given: rendered.append(given["row"]["id"]) or request(step, given)
    )
    work.update()
    assert rendered.count(rows[49]["id"]) == renders
    assert all(any(row["body"] in prompt for prompt in server.prompts) for row in rows)


def test_only_what_changed_is_rendered_until_an_import_or_the_users_code(work, server, monkeypatch):
    rows, request, rendered = ticket_rows(20), PromptStep.request, set()
    define_tickets(work, server, rows)
    monkeypatch.setattr(
        PromptStep, "request", lambda step, given: rendered.add(given["row"]["id"]) or request(step, given)
    )

    def after_a_change(text):
        rendered.clear()
        rows[9]["body"] = text
        work.write("tickets.csv", as_csv([row | {"note": text} for row in rows]))
        work.update()
        assert labels(work)["0015"]["note"] == text
        return len(rendered)

    assert [after_a_change("a"), after_a_change("b")] == [20, 2]
    with monkeypatch.context() as other:
        other.setenv("LINEAGE_STORE", "sqlite:///other.db")
        server.respond = lambda request: label(request) | {"topic": "idea"}
        work.lineage("run", "--start-over")
        work.lineage("export", "bundle")
    work.lineage("import", "bundle", "--theirs")
    assert [after_a_change("c"), after_a_change("d")] == [20, 2]
    redefine(work, "model=model", "model=model, validators=[check]")
    redefine(work, "tickets = ", "def check(value):\n    pass\n\ntickets = ")
    assert [after_a_change("e"), after_a_change("f")] == [20, 20]


@pytest.mark.quick
@pytest.mark.parametrize(
    "prompt", ["{{ row }}", "{{ row['no' ~ 'te'] }}", "{{ row.get('note') }}", "{{ row.NOTE }}"]
)
def test_a_column_that_is_read_in_any_way_is_never_taken_as_unread(work, server, prompt):
    define_tickets(work, server, ticket_rows(3))
    redefine(work, "{{ row.body }}", prompt)
    work.update()
    work.write("tickets.csv", as_csv([row | {"note": "new"} for row in ticket_rows(3)]))
    work.update()
    assert all("new" in row["echo"] for row in labels(work).values())
