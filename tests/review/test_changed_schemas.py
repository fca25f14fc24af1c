"""The page of a table whose schema changes while people work on it, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.review import click, click_row, said
from tests.support.tickets import correct, define_tickets, label, labels, redefine, ticket_rows


@pytest.fixture
def table(work, server):
    define_tickets(work, server, ticket_rows(2), "review=True")
    work.update()
    correct(work, "0000", echo="mine", reviewer="bob")
    work.update()
    return work


def add_field(work, server, before, field="length: int | None = None"):
    redefine(work, f"    {before}:", f"    {field}\n    {before}:")
    server.respond = lambda request: label(request) | {"length": 8, "remark": "the model's"}


def cells(work, row, *columns):
    work.update()
    return [labels(work)[row][name] for name in columns]


@pytest.mark.parametrize("field", ["length: int", "length: int | None", "length: int = 0"])
def test_saving_a_corrected_row_again_keeps_the_new_cell_that_is_shown(table, server, visit, field):
    add_field(table, server, "echo", field)
    table.update()
    page = visit("result?asset=labels")
    click_row(page, "0000")
    expect(page.locator("aside")).to_contain_text("bob corrected this row before it gained a field")
    page.get_by_role("textbox", name="echo").fill("again")
    click(page, "Save")
    said(page, "Row 0000 is corrected")
    assert cells(table, "0000", "echo", "length", "status") == ["again", 8, "corrected"]


def test_the_key_that_undoes_an_acceptance_drops_no_correction_beneath_it(table, server, visit):
    add_field(table, server, "echo")
    table.update()
    page = visit("result?asset=labels")
    click_row(page, "0000")
    page.keyboard.press("a")
    expect(page.locator("aside")).to_have_attribute("data-id", "0001")
    page.keyboard.press("u")
    said(page, "Row 0000 holds a correction")
    assert cells(table, "0000", "echo", "status", "reviewer") == ["mine", "corrected", "bob, editor"]


@pytest.mark.parametrize("row", ["0000", "0001"])
def test_text_that_was_typed_before_a_column_came_stays_in_its_own_field(table, server, visit, row):
    page = visit("result?asset=labels")
    click_row(page, row)
    page.get_by_role("textbox", name="echo").fill("typed")
    add_field(table, server, "echo", "remark: str")
    table.update()
    click(page, "Save")
    expect(page.locator(".changed-since")).to_contain_text("The table has other columns too")
    assert cells(table, row, "remark", "status") == ["the model's", "unreviewed"]
    expect(page.get_by_role("textbox", name="remark")).to_have_value("the model's")
    click(page, "Let mine replace that")
    click(page, "Save")
    said(page, f"Row {row} is corrected")
    assert cells(table, row, "remark", "echo", "status") == ["the model's", "typed", "corrected"]


@pytest.mark.parametrize("screen", ["spot-checks", "queue"])
def test_no_screen_shows_new_cells_under_the_old_labels(work, server, visit, screen):
    define_tickets(work, server, ticket_rows(1), "review=True")
    work.update()
    page = visit(f"{screen}?asset=labels")
    if screen == "queue":
        click_row(page, "0000")
    expect(page.get_by_role("textbox", name="echo")).to_have_value("ticket 0")
    add_field(work, server, "echo", "remark: str")
    work.update()
    page.keyboard.press("a")
    said(page, "Look at it again")
    expect(page.get_by_role("textbox", name="remark")).to_have_value("the model's")
    expect(page.get_by_role("textbox", name="echo")).to_have_value("ticket 0")
    assert cells(work, "0000", "status") == ["unreviewed"]


def test_an_open_tab_does_not_vouch_for_a_later_answer_in_the_new_field(table, server, visit):
    add_field(table, server, "echo")
    table.update()
    page = visit("result?asset=labels")
    click_row(page, "0000")
    page.get_by_role("textbox", name="echo").fill("again")
    redefine(table, "model=model", "model=ld.Model('other')")
    server.respond = lambda request: label(request) | {"length": 9}
    table.update()
    click(page, "Save")
    said(page, "Row 0000 has changed since you saw it")
    assert cells(table, "0000", "echo", "length", "status") == ["mine", 9, "unreviewed"]


def test_text_whose_column_has_gone_is_shown_until_its_person_goes_on(table, server, visit):
    page = visit("result?asset=labels")
    click_row(page, "0001")
    page.get_by_role("textbox", name="echo").fill("typed")
    redefine(table, "echo: str", "length: int")
    server.respond = lambda request: label(request) | {"length": 8}
    table.update()
    page.reload()
    click_row(page, "0001")
    expect(page.locator(".changed-since")).to_contain_text("no column echo, in which you typed: typed")
    click(page, "Save")
    said(page, "The table has other columns now")
    assert cells(table, "0001", "length", "status") == [8, "unreviewed"]


def test_text_whose_row_has_gone_is_listed_until_it_is_discarded(table, server, visit):
    page = visit("result?asset=labels")
    click_row(page, "0001")
    page.get_by_role("textbox", name="echo").fill("typed")
    define_tickets(table, server, ticket_rows(1), "review=True")
    table.update()
    click(page, "Save")
    expect(page.locator(".unsaved")).to_contain_text("Row 0001, echo: typed")
    page.reload()
    expect(page.locator(".unsaved")).to_contain_text("typed")
    click(page, "Discard")
    expect(page.locator(".unsaved")).to_have_count(0)


def test_the_page_counts_the_decisions_that_it_cannot_show_until_the_next_run(table, server, visit):
    page = visit("result?asset=labels")
    click_row(page, "0001")
    page.keyboard.press("a")
    said(page, "Row 0001 is accepted")
    add_field(table, server, "echo")
    page.reload()
    expect(page.locator("main")).to_contain_text("That run also shows the decisions on 1 row")
