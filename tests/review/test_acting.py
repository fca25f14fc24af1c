"""Runs and approvals from the page."""

import threading

from playwright.sync_api import expect

from lineage_dagster.testing import Reply
from tests.support.orders import define_orders, ordered
from tests.support.processes import wait_until
from tests.support.review import click_row, names_no_command, press
from tests.support.tickets import define_tickets, redefine, ticket_rows
from tests.support.workspace import states

SLOW_ORDER = """
import time

@ld.tool(effect="write")
def order(item: str) -> str:
    (Path(__file__).parent / "ordering").touch()
    time.sleep(600)

@ld.function_asset(model=model)
def shopping(llm):
    return llm.ask("Shop", tools=[order])

defs = ld.definitions([shopping])
"""

SHIPPED = """
checked = ld.reviewed_asset("checked", of="labels")
shipped = ld.llm_asset("shipped", prompt="Sum up {{ checked }}", model=model)
defs = ld.definitions([checked, shipped, """


def test_a_run_is_priced_watched_and_capped_and_its_failure_is_shown(work, server, visit):
    work.define_memo()
    page, may_answer = visit(), threading.Event()
    press(page, "See what a run would cost")
    assert "2 calls certain" in page.inner_text("#cost") and not server.requests
    server.respond = lambda request: may_answer.wait(60) and None
    page.get_by_label("Most calls").fill("2")
    with page.expect_navigation():
        page.get_by_role("button", name="Run").click()
    wait_until(lambda: server.requests)
    assert page.inner_text("h1") == "Running…"
    may_answer.set()
    expect(page.locator("h1")).to_have_text("The run did not finish everything")
    assert len(server.requests) == 2 and len(states(work, only_stale=True)) == 1
    press(page, "See what needs attention")
    assert "cap of 2 calls" in page.inner_text(".card[data-state=failed]")


def test_what_an_edit_puts_out_of_date_is_priced_under_the_definitions_as_they_are_now(work, visit):
    work.define_memo()
    work.update()
    work.edit("risks", "Mine.")
    page = visit("result?asset=risks")
    redefine(work, "A joke", "A pun")
    press(page, "What would a run do?")
    assert page.locator("h3 a").all_inner_texts() == ["memo"] and "1 call certain" in page.inner_text("#cost")
    press(page, "See everything")
    assert sorted(page.locator("h3 a").all_inner_texts()) == ["aside", "memo"]
    redefine(work, "A pun", '"')
    page.reload()
    assert "defs.py" in page.inner_text(".notice[data-state=failed]")


def test_a_waiting_tool_is_approved_or_refused_and_an_old_tab_cannot_approve_the_next(work, server, visit):
    define_orders(work, server)
    page, old = visit(), visit()
    assert "pens" in page.inner_text(".card pre")
    page.get_by_label("Why").press("Enter")
    press(page, "Approve")
    work.lineage("run", "--select", "shopping", status=1)
    old.get_by_role("button", name="Approve").click()
    expect(old.get_by_role("alert")).to_be_visible()
    old.reload()
    assert "yacht" in old.inner_text(".card pre")
    press(old, "Refuse")
    work.update()
    assert ordered(work) == ["pens"]


def test_a_write_that_was_made_cannot_be_refused_and_a_refused_one_is_asked_again(work, server, visit):
    define_orders(work, server)
    page, old = visit(), visit()
    page.get_by_label("Why").fill("We are out of them")
    press(page, "Approve")
    with page.expect_navigation():
        page.get_by_role("button", name="Run").click()
    expect(page.locator("h1")).to_have_text("The run waits for a person")
    assert "failed" not in page.inner_text("main") and names_no_command(page)
    old.get_by_role("button", name="Refuse").click()
    expect(old.get_by_role("alert")).to_contain_text('order(item="pens") was carried out')
    press(page, "Decide")
    page.get_by_label("Why").fill("Too dear")
    press(page, "Refuse")
    work.lineage("run", "--select", "shopping")
    page = visit("result?asset=shopping&view=history")
    decisions = page.inner_text("#decisions")
    assert 'editor approved order(item="pens"): We are out of them' in decisions
    assert 'editor refused order(item="yacht"): Too dear' in decisions
    press(page, "Ask again")
    press(page, "Approve")
    work.lineage("run", "--select", "shopping")
    assert ordered(work) == ["pens", "yacht"]


def test_a_run_names_its_trouble_and_once_stopped_what_it_paid_and_what_is_in_doubt(work, server, visit):
    is_mended = threading.Event()

    def respond(request):
        if not is_mended.is_set():
            return Reply("Overloaded", status=500, delay=1)
        return Reply(tool_calls=[("order", {"item": "pens"})])

    server.respond = respond
    work.define(SLOW_ORDER)
    page = visit("plan")
    with page.expect_navigation():
        page.get_by_role("button", name="Run").click()
    expect(page.locator("#progress")).to_contain_text("at work on shopping", timeout=120_000)
    expect(page.locator("#progress")).to_contain_text("Overloaded")
    is_mended.set()
    wait_until((work.root / "ordering").exists)
    press(page, "Stop")
    assert "with 1 call (" in page.inner_text("#paid")
    assert 'It is not known whether order(item="pens") took effect' in page.inner_text("main")
    press(page, "Say what happened")
    press(page, "It is done already")
    server.respond = lambda request: "Done"
    work.update()
    assert work.text("shopping") == "Done"


def test_the_run_that_passes_decisions_on_takes_in_the_reviewed_rows_and_what_is_shipped(work, server, visit):
    define_tickets(work, server, ticket_rows(2))
    redefine(work, "defs = ld.definitions([", SHIPPED)
    work.update()
    page = visit("result?asset=labels")
    click_row(page, "0001")
    page.keyboard.press("a")
    press(page, "See what that would cost")
    assert sorted(page.locator("h3 a").all_inner_texts()) == ["checked", "labels", "shipped"]
    work.lineage("run", "--select", page.locator("[name=selection]").input_value())
    assert "ticket 1" in server.requests[-1].prompt and not states(work, only_stale=True)
