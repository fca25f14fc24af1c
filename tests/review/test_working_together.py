"""Tables on which colleagues and runs work at the same time, in a real browser."""

from playwright.sync_api import expect

from lineage_dagster.project import review_queue
from tests.support.processes import wait_until
from tests.support.review import click, click_row, ids, is_on, names_no_command, press, said
from tests.support.tickets import as_csv, define_tickets, labels, redefine, ticket_rows

TABLE = "result?asset=labels"
LONG = "The export stops half way, and the customer has written about it for the third time." * 3

BY_DAY = """
from pydantic import BaseModel

class Label(BaseModel):
    topic: str

days = dg.StaticPartitionsDefinition(["mon", "tue"])

@dg.asset(partitions_def=days)
def tickets(context):
    return [{"id": str(n), "body": f"{context.partition_key} {n}"} for n in range(3)]

labels = ld.llm_map_asset(
    "labels", over="tickets", id_column="id", prompt="{{ row.body }}", schema=Label, model=model,
    review=True, partitions_def=days,
)
defs = ld.definitions([tickets, labels])
"""

VALIDATOR = """
def polite(label):
    if "rude" in label.echo:
        raise ValueError("that is rude")

tickets = """


def fits(page):
    return page.locator(".scrolls").evaluate("box => box.scrollWidth <= box.clientWidth")


def type_and_save(page, **cells):
    for name, text in cells.items():
        page.get_by_role("textbox", name=name).fill(text)
    page.keyboard.press("Control+Enter")


def test_no_correction_is_lost_to_a_refusal_a_drop_or_a_run(work, server, visit):
    rows = [row | {"body": f"{row['body']}. {LONG}"} for row in ticket_rows(5)]
    define_tickets(work, server, rows, "review=True, validators=[polite]")
    redefine(work, "\ntickets = ", VALIDATOR)
    work.update()
    mine, theirs = visit(TABLE), visit(TABLE)

    # At 1,280 pixels the text and the outputs fit, and no column is spent on an empty `error`.
    click_row(mine, "0001")
    assert mine.locator("th").all_inner_texts() == [
        "status",
        "id",
        "body",
        "topic",
        "urgent",
        "score",
        "echo",
    ]
    assert fits(mine)
    assert mine.inner_text(".under-review") == rows[1]["body"]

    click_row(theirs, "0001")
    type_and_save(theirs, echo="Theirs")
    said(theirs, "is corrected")
    type_and_save(mine, echo="Mine, and rude")
    said(mine, "that is rude")
    expect(mine.locator(".changed-since")).to_contain_text("echo: Theirs")
    assert names_no_command(mine)
    type_and_save(mine, echo="Mine")
    said(mine, "is in conflict")
    assert mine.locator(".sides .words").all_inner_texts() == ["echo: Theirs", "echo: Mine"]
    expect(mine.locator("#standing")).to_contain_text("In conflict")
    mine.get_by_label("Why").fill("Theirs is better")
    click(mine, "Drop it")
    expect(mine.locator("#standing")).not_to_contain_text("conflict")

    # A colleague puts a cell back to the model's value while both see the correction before that.
    click_row(theirs, "0000")
    click_row(theirs, "0001")
    type_and_save(theirs, echo=rows[1]["body"], score="2")
    said(theirs, "is corrected")
    type_and_save(mine, echo="Mine")
    said(mine, "has changed since you saw it")
    click(mine, "Let mine replace that")
    click(mine, "Save")
    said(mine, "is corrected")
    type_and_save(theirs, score="0.5")
    said(theirs, "has changed since you saw it")
    click(theirs, "Discard")
    type_and_save(theirs, score="0.5")
    said(theirs, "is corrected")
    mine.get_by_role("combobox").select_option("idea")
    click(mine, "Save")
    expect(mine.locator("tr[data-id='0001'] .output")).to_have_text(["idea", "true", "0.5", "Mine"])

    # Another row has had the same words, and neither was ever published.
    for row in ("0002", "0003"):
        click_row(mine, row)
        type_and_save(mine, echo="Same")
        said(mine, f"Row {row} is corrected")
        mine.keyboard.press("u")
        said(mine, "back to the model's answer")
    press(theirs, "History")
    assert "Theirs is better" in theirs.inner_text("#decisions")
    dropped = theirs.locator("#decisions .version", has_text="edited row 0003")
    dropped.get_by_text("The text").click()
    assert "Same" in dropped.inner_text()
    press(theirs, "Restore it")
    assert [labels(work)[row]["echo"] == "Same" for row in ("0002", "0003")] == [False, True]

    click_row(mine, "0000")
    mine.keyboard.press("a")
    is_on(mine, "0001")
    rows[0]["body"] = rows[0]["body"].replace("third", "fourth", 1)
    work.write("tickets.csv", as_csv([{"id": "first", "body": "new", "note": ""}, *rows[:2], *rows[3:]]))
    work.update()
    click_row(mine, "0004")
    expect(mine.locator("tbody tr").first).to_have_attribute("data-id", "first")
    assert ids(mine) == ["first", "0000", "0001", "0003", "0004"]
    mine.keyboard.press("a")
    said(mine, "Row 0004 is accepted")

    # That was the last row, so accepting did not move on.
    mine.keyboard.press("k")
    is_on(mine, "0003")
    mine.keyboard.press("u")
    said(mine, "Row 0003 is back to the model's answer")
    assert "accepted" in mine.inner_text("tr[data-id='0004']")

    mine.click("[data-mark=lapsed]")
    assert ids(mine) == ["0000"]
    click_row(mine, "0000")
    expect(mine.locator(".lapsed ins")).to_have_text(["fourth", "fourth"])
    mine.get_by_role("button", name="no longer accepted").click()
    mine.get_by_label("Find rows").fill("review")
    assert ids(mine) == []


def test_every_row_is_shown_once_and_many_are_accepted_after_their_count(work, server, visit):
    define_tickets(work, server, ticket_rows(130), "review=True")
    work.update()
    mine, theirs = visit(TABLE), visit(TABLE + "&mark=unreviewed")
    mine.get_by_role("button", name="status").click()
    shown = ids(mine)
    click(mine, "Accept this page")
    expect(mine.locator(".many")).to_contain_text("50 unreviewed rows")
    click_row(theirs, "0001")
    type_and_save(theirs, score="9")
    said(theirs, "is corrected")
    click(mine, "Accept 50 rows")
    expect(mine.locator(".many")).to_contain_text("Accepted 49 rows. 1 row changed meanwhile")
    click(theirs, "Next")
    assert ids(theirs)[0] == "0050"

    # A key that is pressed while a decision is on its way works, and so do those after it.
    click_row(theirs, "0060")
    held = []
    theirs.route("**/row", lambda route: held.append(route), times=1)
    for key in "ajjj":
        theirs.keyboard.press(key)
    expect(theirs.locator("[aria-selected=true]")).to_have_attribute("data-id", "0063")
    wait_until(
        lambda: theirs.evaluate("true") and held
    )  # routes are called only during a call to the browser
    held[0].continue_()
    is_on(theirs, "0063")
    theirs.keyboard.press("a")
    is_on(theirs, "0064")

    press(theirs, "Follow this row back")
    theirs.go_back()
    is_on(theirs, "0064")
    assert ids(theirs)[:11:10] == ["0050", "0060"]

    for _ in range(2):
        click(mine, "Next")
        shown += ids(mine)
    assert sorted(shown) == [row["id"] for row in ticket_rows(130)]

    mine.get_by_label("Find rows").fill("ticket")
    ids(mine)
    click(mine, "Accept all that match")
    expect(mine.locator(".many")).to_contain_text("78 unreviewed rows")
    theirs.keyboard.press("a")
    is_on(theirs, "0065")
    click(mine, "Accept 78 rows")
    expect(mine.locator(".many")).to_contain_text("Nothing was accepted")
    click(mine, "Accept all that match")
    click(mine, "Accept 77 rows")
    expect(mine.locator(".many")).to_contain_text("Accepted 77 rows.")
    work.update()
    assert {name: row["status"] for name, row in labels(work).items() if row["status"] != "accepted"} == {
        "0001": "corrected"
    }


def test_the_queue_spans_partitions_and_hands_a_row_to_one_person(work, server, visit, monkeypatch):
    monkeypatch.setattr(review_queue, "ROWS_AT_ONCE", 4)
    server.respond = lambda request: {"topic": "balance_not_updated_" * 6}
    work.define(BY_DAY)
    work.lineage("run")

    def bodies(page):
        ids(page)
        return page.locator("td[data-column=body]").all_inner_texts()

    def as_someone_else():
        mine.evaluate("localStorage.removeItem('browser')")
        return visit("queue")

    mine = visit()
    expect(mine.locator("#left")).to_contain_text("6 rows left")
    press(mine, "Review them")
    assert bodies(mine) == ["mon 0", "mon 1", "mon 2", "tue 0"]
    theirs = as_someone_else()
    assert bodies(theirs) == ["tue 1", "tue 2"]
    mine.locator("tbody tr").nth(2).click()
    is_on(mine, "2")
    assert fits(mine) and mine.inner_text("aside h3").strip() == "Row 2 in mon"
    mine.keyboard.press("a")
    expect(mine.locator(".under-review")).to_have_text("tue 0")
    type_and_save(mine, topic="mine")
    expect(mine.locator("output")).to_have_text("4 rows left in all")
    click(mine, "Next")
    assert bodies(mine) == [] and "with colleagues" in mine.inner_text("main")
    click(theirs, "Accept this page")
    click(theirs, "Accept 2 rows")
    expect(theirs.locator("output")).to_have_text("2 rows left in all")
    monkeypatch.setattr(review_queue, "SECONDS_HELD", 0)
    click(theirs, "Next")
    assert bodies(theirs) == ["mon 0", "mon 1"]
    assert bodies(as_someone_else()) == ["mon 0", "mon 1"]  # their time is up
    work.lineage("run")
    statuses = [
        row["status"][0]
        for day in ("mon", "tue")
        for row in work.json("show", "labels", "--partition", day)["value"]
    ]
    assert "".join(statuses) == "uuacaa"
