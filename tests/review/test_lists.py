"""Lists in a cell and lists that are exploded, in a real browser."""

from playwright.sync_api import expect

from tests.support.facts import define_facts, facts
from tests.support.reports import claims, define_report
from tests.support.review import click, click_row, ids, names_no_command, said
from tests.support.tickets import labels

PROJECT = """
from pydantic import BaseModel, Field

class Part(BaseModel):
    name: str
    count: int

class Label(BaseModel):
    score: float = Field(ge=0, le=1)
    tags: list[str] = Field(max_length=2)
    parts: list[Part]

tickets = ld.table_asset("tickets", "tickets.csv")
labels = ld.llm_map_asset(
    "labels", over="tickets", id_column="id", prompt="{{ row.id }}", schema=Label, model=model
)
defs = ld.definitions([tickets, labels])
"""


def test_a_list_has_a_control_for_each_item_and_a_limit_is_named(work, server, visit):
    large = 2**60 + 1
    server.respond = lambda request: {
        "score": 0,
        "tags": ["a", "b"],
        "parts": [{"name": "x", "count": large}],
    }
    work.write("tickets.csv", "id\none\n")
    work.define(PROJECT)
    work.update()
    page = visit("result?asset=labels")
    click_row(page, "one")
    assert page.locator(".limits").all_inner_texts() == ["at least 0 and at most 1", "at most 2 items"]
    page.get_by_role("textbox", name="score").fill("7")
    click(page, "Add to tags")
    page.get_by_role("textbox", name="tags 3").fill('12, "c"')
    click(page, "Add to parts")
    page.get_by_role("textbox", name="name").last.fill("5")
    page.get_by_role("textbox", name="count").last.fill("few")
    click(page, "Save")
    for fault in (
        "score must be at least 0 and at most 1",
        "tags must be at most 2",
        "2, count must be a whole",
    ):
        said(page, fault)
    assert names_no_command(page)
    page.get_by_role("textbox", name="score").fill("1")
    click(page, "Remove tags 1")
    page.get_by_role("textbox", name="count").last.fill("3")
    click(page, "Save")
    said(page, "is corrected")
    work.update()
    row = labels(work)["one"]
    assert row["tags"] == ["b", '12, "c"']
    assert row["parts"] == [{"name": "x", "count": large}, {"name": "5", "count": 3}]


def test_an_exploded_list_gains_and_loses_items_and_an_empty_one_is_seen(work, server, visit):
    notes = {
        "a.md": "roof:wet wall:sound",
        "b.md": "The gate is open.",
        "c.md": "Nothing.",
        "d.md": "door:stuck",
    }
    define_report(work, server, notes, "review=True")
    work.lineage("run", "--select", "*claims")
    page = visit("result?asset=claims")
    shown = page.locator("td[data-column=claim]")

    def add(claim):
        click(page, "Add an item")
        page.get_by_role("textbox", name="topic").fill("new")
        page.get_by_role("textbox", name="claim").fill(claim)
        page.get_by_text("Add", exact=True).click()

    shown.get_by_text("wet").click()
    add("cold")
    expect(shown).to_have_text(["wet", "sound", "cold", "stuck"])
    shown.get_by_text("sound").click()
    click(page, "Remove this item")
    expect(shown).to_have_text(["wet", "cold", "stuck"])
    shown.get_by_text("stuck").click()
    click(page, "Remove this item")
    expect(page.locator("aside")).to_contain_text("Its list has no items")
    page.click("[data-mark=empty]")
    gate, nothing = ids(page)[1:]
    click_row(page, nothing)
    page.keyboard.press("a")
    said(page, "is accepted")
    click_row(page, gate)
    assert page.inner_text(".under-review") == notes["b.md"]
    add("open")
    expect(shown).to_have_text(["", "open", ""])
    work.lineage("run", "--select", "claims")
    assert {claim: row["status"] for claim, row in claims(work).items()} == {
        "wet": "unreviewed",
        "cold": "corrected",
        "open": "corrected",
    }
    page.reload()
    expect(page.locator("td.marks")).to_contain_text(["accepted", "corrected"])


def test_a_run_that_publishes_your_own_list_meanwhile_makes_no_conflict(work, server, visit):
    define_report(work, server, {"a.md": "roof:wet wall:sound"}, "review=True")
    work.lineage("run", "--select", "*claims")
    page = visit("result?asset=claims")
    shown = page.locator("td[data-column=claim]")
    shown.get_by_text("wet").click()
    page.get_by_role("textbox", name="claim").fill("damp")
    click(page, "Save")
    shown.get_by_text("sound").click()
    click(page, "Remove this item")
    expect(shown).to_have_text(["damp"])
    said(page, "is removed")
    page.get_by_role("textbox", name="topic").fill("attic")
    work.lineage("run", "--select", "claims")
    click(page, "Save")
    said(page, "is corrected")
    work.lineage("run", "--select", "claims")
    assert [(row["topic"], row["status"]) for row in claims(work).values()] == [("attic", "corrected")]


def test_a_document_in_which_no_fact_was_found_is_seen_and_given_one(work, server, visit):
    define_facts(work, server, {"a.md": "The pier is sound.", "b.md": "No full stop here"})
    work.lineage("run", "--select", "*facts")
    page = visit("result?asset=facts&mark=empty")
    [row] = ids(page)
    click_row(page, row)
    click(page, "Add an item")
    page.get_by_role("textbox", name="fact").fill("mine")
    page.reload()
    expect(page.locator(".unsaved")).to_contain_text("A new item, fact: mine")
    click_row(page, row)
    click(page, "Add an item")
    expect(page.get_by_role("textbox", name="fact")).to_have_value("mine")
    page.get_by_role("textbox", name="quote").fill("full stop")
    page.get_by_text("Add", exact=True).click()
    expect(page.locator("td[data-column=quote]")).to_have_text(["full stop"])
    work.lineage("run", "--select", "facts")
    assert [row["path"] for row in facts(work)] == ["a.md", "b.md"]
