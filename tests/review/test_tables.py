"""Finding and correcting rows in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.facts import define_facts, fact, facts
from tests.support.reports import define_report
from tests.support.review import HOSTILE, ids, pick, press, said
from tests.support.tickets import (
    as_csv,
    calls_to_update,
    correct,
    define_tickets,
    label,
    labels,
    redefine,
    ticket_rows,
)

TABLE = "result?asset=labels"
TYPE_WITHOUT_A_PAUSE = """text => {
    for (const key of text) {
        document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    }
}"""


@pytest.fixture
def tickets(work, server):
    """Row 3 fails, and every tenth is an idea."""
    rows = [{**row, "id": str(n)} for n, row in reversed(list(enumerate(ticket_rows(120))))]
    define_tickets(work, server, rows, "review=True, max_failed_rows=1")
    server.respond = lambda request: (
        "No."
        if request.body["messages"][0]["content"] == "ticket 3"
        else label(request) | {"topic": "idea" if request.prompt.endswith("0") else "bug"}
    )
    work.update()
    return rows


def test_rows_are_found_by_words_value_and_state_and_a_failed_one_is_filled_in(work, tickets, visit):
    page = visit()
    press(page, "See the failed rows")
    assert ids(page) == ["3"]
    page.click("tbody tr")
    page.get_by_role("combobox").select_option("idea")
    page.get_by_role("textbox", name="score").fill("1")
    page.get_by_label("Why").press("Enter")
    said(page, "Row 3 is corrected")
    page.click("[data-mark=failed]")
    assert page.get_by_role("group", name="topic").get_by_role("button").all_inner_texts() == [
        "bug\n107",
        "idea\n13",
    ]
    page.get_by_role("group", name="topic").get_by_text("idea").click()
    page.get_by_role("button", name="id", exact=True).click()
    assert ids(page)[:4] == ["0", "3", "10", "20"]
    page.get_by_title("Remove this filter").click()
    page.get_by_text("Next").click()
    assert ids(page)[0] == "50"
    page.get_by_role("button", name="id ↑").click()
    pick(page, "7")
    assert page.inner_text("aside pre") == "ticket 7"
    work.update()
    assert (labels(work)["3"]["score"], labels(work)["3"]["error"]) == (1, None)


def test_rows_are_accepted_corrected_and_undone_by_keyboard_alone(work, server, tickets, visit):
    page, keys = visit(TABLE + "&mark=unreviewed"), lambda *names: [page.keyboard.press(one) for one in names]
    ids(page)
    keys("ArrowDown", "a")
    expect(page.locator("aside")).to_have_attribute("data-id", "118")
    keys("e", "i", "Tab", "Space", "Tab", "2", "Tab", "Control+a")
    page.keyboard.insert_text(HOSTILE)
    keys("Enter", "u", "Control+Enter")
    said(page, "Row 118 is corrected")
    keys("j", "e")
    expect(page.get_by_role("combobox")).to_be_focused()
    keys("i", "Enter")
    said(page, "Row 117 is corrected")
    keys("u")
    said(page, "back to the model's answer")
    page.get_by_text("Next").click()
    expect(page.locator("tbody tr").first).to_have_attribute("data-id", "69")  # none is passed over
    assert "3 rows are saved" in page.inner_text(".unpublished")
    assert calls_to_update(work, server) == 1  # the row that failed
    rows = labels(work)
    assert [rows[row]["status"] for row in ("119", "118", "117")] == ["accepted", "corrected", "unreviewed"]
    assert [rows["118"][name] for name in ("topic", "urgent", "score", "echo")] == [
        "idea",
        False,
        2,
        HOSTILE + "\nu",
    ]
    page.goto(page.url.replace("unreviewed", "changed"))
    assert ids(page) == ["119", "118"] and HOSTILE in page.inner_text("tbody")
    press(page, "Changes")
    assert ids(page).count("118") == 6


def test_two_tabs_and_a_saved_file_merge_in_one_row_and_an_overlap_is_shown(work, tickets, visit):
    first, second, third = pages = [visit(TABLE) for _ in range(3)]
    for page in pages:
        pick(page, "7")
    first.get_by_role("textbox", name="score").fill("1")
    first.keyboard.press("Enter")
    said(first, "corrected")
    correct(work, "8", topic="idea")
    work.update()
    second.get_by_role("combobox").select_option("idea")
    second.get_by_text("Save", exact=True).click()
    said(second, "Row 7")
    expect(second.get_by_role("textbox", name="score")).to_have_value("1.0")
    third.get_by_role("textbox", name="score").fill("3")
    third.keyboard.press("Enter")
    third.get_by_text("Keep the correction").click()
    said(third, "keeps the correction")
    work.update()
    rows = labels(work)
    assert (rows["7"]["topic"], rows["7"]["score"], rows["8"]["topic"]) == ("idea", 3, "idea")


def test_a_refused_cell_is_kept_and_a_row_in_conflict_is_settled(work, tickets, visit):
    correct(work, "7", topic="idea")
    work.update()
    work.write("tickets.csv", as_csv([row | {"body": "new"} if row["id"] == "7" else row for row in tickets]))
    work.update()
    page = visit()
    press(page, "Settle it")
    assert ids(page) == ["7"]
    expect(page.locator("#standing")).to_contain_text("In conflict")
    page.click("tbody tr")
    assert page.inner_text(".conflict > .words ins") == "new"
    page.keyboard.press("a")
    expect(page.locator("aside [role=status]")).to_have_text(re.compile("^Not accepted"))
    page.get_by_role("textbox", name="score").fill("1,500")
    page.get_by_role("textbox", name="echo").fill("Long work")
    page.keyboard.press("Control+Enter")
    said(page, "1,500")
    page.reload()
    page.click("tbody tr")
    expect(page.get_by_role("textbox", name="echo")).to_have_value("Long work")
    page.get_by_role("textbox", name="score").fill("1")
    page.keyboard.press("Enter")
    said(page, "Row 7 is corrected")
    expect(page.locator("#standing")).not_to_contain_text("conflict")
    work.update()
    assert [labels(work)["7"][name] for name in ("topic", "echo", "status")] == [
        "idea",
        "Long work",
        "corrected",
    ]


def test_one_item_of_a_list_is_corrected_on_a_phone(work, server, visit):
    define_report(work, server, {"a.md": "roof:wet wall:sound"})
    work.update()
    page = visit("result?asset=claims")
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("td[data-column=claim]", has_text="sound").click()
    page.get_by_role("textbox", name="claim").fill("cracked")
    page.get_by_text("Save", exact=True).click()
    said(page, "is corrected")
    assert page.locator("td[data-column=claim]").all_inner_texts() == ["wet", "cracked"]
    assert page.locator("aside li").count() == 2
    page.get_by_text("Undo all 2").click()  # its question is answered with no
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    work.update()
    assert sorted(work.text("everything").split()) == ["cracked", "wet"]


def test_no_slip_of_the_hand_and_no_old_tab_decides_on_the_wrong_row(work, tickets, visit):
    correct(work, "118", topic="idea")
    redefine(work, "review=True", "review=True, where='row.id != \"5\"'")
    work.update()
    page, old = visit(TABLE), visit(TABLE)
    pick(old, "7")
    ids(page)
    page.click("tbody tr")
    expect(page.locator("aside")).to_have_attribute("data-id", "119")
    page.keyboard.press("a")
    expect(page.locator("aside")).to_have_attribute("data-id", "118")
    page.keyboard.press("u")
    said(page, "Row 119 is unreviewed again")
    page.keyboard.press("ArrowDown")
    page.get_by_text("Undo", exact=True).click()
    page.get_by_text("Put the correction back").click()
    said(page, "Row 118 is corrected again")
    page.evaluate(TYPE_WITHOUT_A_PAUSE, "Thank you, a usual answer")
    assert "No version holds" in visit(TABLE + "&view=history").inner_text("main")
    pick(page, "5")
    assert "is left out" in page.inner_text("aside") and not page.locator("aside form").count()
    work.write("tickets.csv", as_csv([row | {"body": "new"} if row["id"] == "7" else row for row in tickets]))
    work.update()
    old.keyboard.press("a")
    said(old, "has changed since you saw it")
    decided = {name: row["status"] for name, row in labels(work).items() if row["status"] != "unreviewed"}
    assert decided == {"118": "corrected"}


def test_a_published_correction_is_undone_and_the_models_answer_accepted(work, server, tickets, visit):
    for row in ("7", "3"):
        correct(work, row, topic="idea", urgent="true", score="1", echo="typed")
        work.update()
    page = visit(TABLE)
    pick(page, "7")
    page.keyboard.press("u")
    said(page, "is back to the model's answer")
    page.get_by_role("checkbox").dblclick()  # which leaves nothing to save
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(page.locator("tr[data-id='7']")).to_contain_text("accepted")
    pick(page, "3")
    page.keyboard.press("u")
    expect(page.locator("tr[data-id='3']")).to_contain_text("failed")
    assert "edited by" not in work.lineage("plan").stdout
    work.update()
    assert [labels(work)["7"][name] for name in ("echo", "status")] == ["ticket 7", "accepted"]


def test_undoing_a_list_whose_length_was_edited_shows_the_models_items(work, server, visit):
    define_report(work, server, {"a.md": "roof:wet wall:sound door:stuck", "b.md": "gate:open"})
    work.update()
    parent = work.json("show", "claims")["value"][0]["id"].rpartition("/")[0]
    work.edit("claims", '{"claims": [{"topic": "all", "claim": "fine"}], "tone": "dry"}', "--row", parent)
    page = visit("result?asset=claims")
    page.locator("td[data-column=claim]", has_text="fine").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("td[data-column=claim]")).to_have_text(["wet", "sound", "stuck", "open"])
    page.locator("td[data-column=claim]", has_text="stuck").click()
    page.get_by_role("textbox", name="claim").fill("free")
    page.get_by_text("Save", exact=True).click()
    said(page, "is corrected")
    work.update()
    assert sorted(work.text("everything").split()) == ["free", "open", "sound", "wet"]


def test_an_item_is_added_struck_out_and_brought_back(work, server, visit):
    define_facts(work, server)
    work.update()
    deck, pier = (fact(work, words)["id"] for words in ("deck", "pier"))
    work.lineage("edit", "facts", "--row", deck, "--strike")
    page = visit("result?asset=facts")
    pick(page, deck)
    page.get_by_role("button", name="Undo").click()
    said(page, "is back to the model's answer")
    pick(page, pier)
    assert page.inner_text(".under-review mark") == "The north pier is sound."
    page.get_by_text("Strike out").click()
    said(page, "is struck out")

    page.get_by_text("Add an item").click()
    page.get_by_role("textbox", name="fact").fill("mine")
    page.get_by_role("textbox", name="quote").fill("in summer")
    page.get_by_text("Add", exact=True).click()
    said(page, "`quote` is not in survey.md")
    page.get_by_role("textbox", name="quote").fill("IN WINTER")
    page.get_by_text("Add", exact=True).click()
    expect(page.locator("td[data-column=quote]")).to_have_text(["The north pier is sound.", "in winter"])
    work.update()
    assert [row["quote"].split()[1] for row in facts(work)] == ["deck", "takes", "may", "winter"]
