"""Runs and approvals from the page."""

import threading

from playwright.sync_api import expect

from tests.support.orders import define_orders, ordered
from tests.support.processes import wait_until
from tests.support.review import press
from tests.support.tickets import redefine
from tests.support.workspace import states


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
    work.lineage("run")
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
    work.lineage("run")
    assert ordered(work) == ["pens"]
