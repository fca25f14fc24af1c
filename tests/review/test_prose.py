"""Reading and correcting a text in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.project.decide import text_to_edit
from lineage_dagster.project.project import Project
from lineage_dagster.project.review import ProjectReview
from lineage_dagster.spec.address import Address
from tests.support.documents import pdf, picture
from tests.support.reports import define_report
from tests.support.review import HOSTILE, names_no_command, press, serving
from tests.support.reviser import revised
from tests.support.tickets import redefine
from tests.support.workspace import states

RISKS = "The roof is wet.\n\nThe wall is sound.\n\nThe floor is old."
EDIT = "result?asset=risks&view=edit"


@pytest.fixture
def memo(work, server):
    work.define_memo()
    server.respond = lambda request: RISKS if request.prompt.startswith("Risks") else None
    work.update()
    return work


def save(page, old, new):
    text = page.get_by_label("The text")
    text.fill(text.input_value().replace(old, new))
    press(page, "Save")


def test_an_edit_is_published_with_its_author_and_cause_and_can_be_gone_back_on(memo, server, visit):
    page, calls = visit(), len(server.requests)
    assert "Nothing does" in page.inner_text("#attention")
    press(page, "risks")
    press(page, "Edit")
    page.get_by_label("You are").fill("surveyor")
    page.get_by_label("Why").fill(HOSTILE)
    save(page, "sound", "cracked")
    assert "The wall is cracked." in page.inner_text("article")
    assert "cracked" in memo.artifact("risks.md") and list(states(memo, only_stale=True)) == ["memo"]
    press(page, "Changes")
    assert [page.inner_text(tag) for tag in ("del", "ins")] == ["sound", "cracked"]
    assert f"edited by surveyor ({HOSTILE})" in page.inner_text("main")
    press(page, "Who wrote what")
    assert page.locator(".authors strong").all_inner_texts() == ["gpt-4o-mini", "surveyor", "gpt-4o-mini"]
    press(page, "History")
    press(page, "Go back to version 1")
    assert memo.text("risks") == RISKS and len(server.requests) == calls


def test_two_tabs_merge_and_where_they_overlap_both_texts_are_kept_until_one_is_picked(memo, visit):
    first, second, third = visit(EDIT), visit(EDIT), visit(EDIT)
    second.get_by_label("The text").fill(RISKS + " ")
    save(first, "wet", "dry")
    second.reload()
    assert second.get_by_label("The text").input_value() == RISKS + " "
    history = visit("result?asset=risks&view=history")
    save(second, "old", "new")
    assert memo.text("risks").strip() == RISKS.replace("wet", "dry").replace("old", "new")
    history.get_by_text("Go back to version 1").click()
    expect(history.get_by_role("alert")).to_contain_text("Look at it again")
    save(third, "wet", "gone")
    assert [side.split("\n")[0] for side in third.locator(".sides .words").all_inner_texts()] == [
        "The roof is dry.",
        "The roof is gone.",
    ]
    memo.write("notes.md", "The roof fell.\n")
    third.reload()
    assert third.inner_text("details ins") == "fell"  # keeping it says that it still holds
    press(third, "Keep the edit")
    assert memo.text("risks").strip() == RISKS.replace("wet", "gone").replace("old", "new")


def test_edits_that_no_run_has_published_are_merged_against_what_each_person_saw(memo):
    with Project.load() as project:
        review, risks = ProjectReview(project), Address("risks")

        def opened():
            """An edit form. Its person may not run, as most of a team may not."""
            seen, shown = review.open(risks).seen(), text_to_edit(project, risks)

            def save(old, new, request=seen, may_run=False):
                edit = Instruction(edit=shown.text.replace(old, new), base=shown.base, request=request)
                return review.decide(risks, edit, may_run)

            return save

        def stands():
            return re.findall(r"is (\w+)", text_to_edit(project, risks).text)

        opened()("wet", "dry")
        first, second = opened(), opened()
        first("dry", "wet")
        second("old", "new")
        assert stands() == ["wet", "sound", "new"]

        first, second = opened(), opened()
        first("sound", "bent")
        second("new", "old")
        assert stands() == ["wet", "bent", "old"]

        first, second, in_an_editor = opened(), opened(), opened()
        assert first("wet", "gone", may_run=True).is_published
        in_an_editor("bent", "sound", request="")
        assert stands() == ["gone", "sound", "old"]
        assert second("bent", "split").is_in_conflict


@pytest.mark.parametrize(
    ("way", "text"), [("Keep the edit", "Mine."), ("Drop the edit", "Theirs."), ("Merge by hand", "Ours.")]
)
def test_a_conflict_is_settled(memo, server, visit, way, text):
    memo.edit("risks", "Mine.")
    memo.write("notes.md", "The roof fell.\n")
    server.respond = lambda request: "Theirs."
    page = visit()
    press(page, "Settle it")
    assert page.locator(".sides .words").all_inner_texts() == [RISKS, "Mine."]
    assert page.inner_text("details ins") == "fell"
    press(page, way)
    if way == "Merge by hand":
        save(page, "Mine", "Ours")
    memo.update()
    assert memo.text("risks") == text


def test_a_conflict_that_has_moved_on_is_not_settled_blind_and_the_model_can_revise_it(memo, server, visit):
    memo.edit("risks", "The roof leaks. I saw it.")
    memo.write("notes.md", "The roof sags.\n")
    page = visit("result?asset=risks")
    memo.write("notes.md", "The roof fell.\n")
    page.get_by_text("Keep the edit").click()
    expect(page.get_by_role("alert")).to_contain_text("no longer the one that was shown")
    page.reload()
    server.respond = revised
    page.get_by_label("Why").fill("It fell")
    press(page, "Revise it")
    expect(page.locator("h1")).to_have_text("The run has ended")
    assert memo.text("risks") == "The roof fell. I saw it."
    assert "revise the edit: It fell" in visit("result?asset=risks&view=history").inner_text("#decisions")


def test_typed_text_survives_a_refusal_and_a_stopped_server_and_still_knows_its_base(memo, tabs):
    page = tabs.new_page()
    with serving(port=None) as first:
        page.goto(first.link + EDIT)
        page.get_by_label("The text").fill("<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n")
        page.get_by_text("Save", exact=True).click()
        expect(page.get_by_role("alert")).to_contain_text("conflict markers")
        assert page.get_by_label("The text").input_value().startswith("<<<<<<< a")
    page.get_by_label("The text").fill(RISKS.replace("wet", "dry"))
    page.get_by_text("Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    memo.edit("risks", RISKS.replace("old", "new"))
    with serving(port=None) as second:
        page.goto(second.link + EDIT)
        assert "have not saved" in page.get_by_role("alert").inner_text()
        press(page, "Save")
        assert page.evaluate("localStorage.length") == 0
    assert memo.text("risks") == RISKS.replace("wet", "dry").replace("old", "new")


def test_a_text_is_followed_back_to_the_page_of_a_document(work, server, visit):
    define_report(
        work,
        server,
        {
            "survey.pdf": pdf(
                ["Words only. " * 15, None, "# Findings", "It says roof:wet here. " + "More words. " * 9]
            )
        },
    )
    work.write("sources/photo.png", picture())
    redefine(work, "{{ row.text }}", "{{ row.text }}{{ row.image }}")
    work.update()
    page = visit("result?asset=everything")
    press(page, "claims, version 1")
    page.locator("tbody tr", has_text="wet").click()
    press(page, "Follow this row back")
    press(page, "survey.pdf, page 2")
    assert page.locator("img").evaluate("image => image.naturalWidth") > 500
    assert "Page 2 of 2" in page.inner_text("main")
    page.goto(page.url.replace("row=", "row=../"))
    assert "has no row" in page.inner_text("main")
    page = visit("result?asset=docs")
    page.locator("tbody tr", has_text="photo.png").click()
    expect(page.locator("aside img")).to_have_js_property("naturalWidth", 64)


def test_a_reason_and_an_older_draft_settle_a_conflict_and_a_dropped_edit_is_restored(memo, visit):
    first, second, older = visit(EDIT), visit(EDIT), visit(EDIT)
    older.get_by_label("The text").fill("Ours.")
    save(first, "wet", "dry")
    save(second, "wet", "gone")
    assert "conflict to settle" in second.inner_text("#said")
    press(second, "Drop the edit")
    memo.write("notes.md", "The roof fell.\n")
    older.goto(older.url.replace("&view=edit", ""))
    older.get_by_label("Why").fill("Both are right")
    press(older, "Merge by hand")
    press(older, "Save")
    assert older.inner_text("#said") == "Saved." and memo.text("risks") == "Ours."
    press(older, "History")
    assert "edited by editor (Both are right)" in older.inner_text("main")
    dropped = older.locator("#decisions .version", has_text="overlapped")
    dropped.get_by_text("The text").click()
    with older.expect_navigation():
        dropped.get_by_text("Restore it").click()
    assert memo.text("risks") == RISKS.replace("wet", "gone") and names_no_command(older)
