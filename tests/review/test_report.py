"""The report, in a real browser."""

import pytest

from lineage_dagster.testing import Reply
from tests.support.review import HOSTILE, ids
from tests.support.tickets import as_csv, define_tickets, redefine, rows_in, ticket_rows

PLAIN_AND_CODE = """
@dg.asset
def plain(notes):
    return notes.upper()

after = ld.llm_asset("after", prompt="{{ plain }}", model=model)
defs = ld.definitions([plain, after, ld.file_asset("code", "tool.py"), """


@pytest.fixture
def open_report(work, browser):
    page, loaded, complaints = browser.new_page(viewport={"width": 360, "height": 700}, offline=True), [], []
    page.on("request", lambda request: loaded.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))

    def opened(*options):
        page.goto((work.root / work.lineage("report", *options).stdout.strip()).as_uri())
        return page

    yield opened
    assert (len(loaded), complaints, page.title()) == (1, [], "project: lineage report")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_states_history_edits_and_money_are_shown_and_text_stays_text(work, server, open_report):
    work.define_memo()
    server.respond = lambda request: f"**Bold** {HOSTILE} ![x](http://127.0.0.1:9/x) [y](javascript:alert(1))"
    work.update()
    work.lineage("edit", "risks", "--file", work.write("mine.md", "**Bold** claim"), "--message", HOSTILE)
    page = open_report("--history")
    drawn = dict(
        page.locator("nav li").evaluate_all("all => all.map(({dataset}) => [dataset.asset, dataset.state])")
    )
    assert drawn == {"notes": "current", "aside": "current", "risks": "edited", "memo": "out of date"}
    assert "Spent, on 3 calls" in page.inner_text("header")
    page.locator("nav a", has_text="risks").click()
    risks = page.locator("section:target")
    for summary in risks.locator("summary").all():
        summary.click()
    assert risks.locator("article strong").first.inner_text() == "Bold"
    assert f"edited by editor ({HOSTILE})" in risks.inner_text()
    assert "Risks in {{ notes }}" in risks.inner_text() and "claim" in risks.locator("ins").all_inner_texts()
    assert HOSTILE in page.locator("section", has_text="A joke").locator("article").inner_text()
    assert page.locator("img, a[href^=javascript]").count() == 0


def test_a_large_table_is_paged_and_searched_and_its_edits_are_marked(work, server, open_report):
    rows = [{**row, "body": "same", "note": f"note {row['id']}"} for row in ticket_rows(20_000)]
    rows[0]["note"] = HOSTILE + "1900"
    define_tickets(work, server, rows)
    work.update()
    saved = rows_in(work.artifact("labels.csv"))
    saved[19_000]["topic"] = "idea"
    work.write("artifacts/labels.csv", as_csv(saved))
    work.update()
    page = open_report("--history")
    table = page.locator("div.table").first
    assert table.locator("output").inner_text() == "1 to 50 of 20,000 rows"
    assert HOSTILE in table.inner_text() and page.locator("*").count() < 3000
    table.get_by_text("Next").click()
    assert ids(page)[0] == "0050"
    table.locator("input").fill("1900")
    assert ids(page)[:2] == ["1900", "0000"]
    table.locator("[data-mark=edited]").click()
    assert ids(page) == ["19000"] and "corrected by editor" in table.inner_text()
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert "idea" in table.inner_text() and "{{ row.body }}" not in page.inner_text("main")


def test_by_default_a_table_shows_its_ids_and_outputs_and_nothing_is_folded_away(work, server, open_report):
    define_tickets(work, server, [{"body": f"ticket {n}", "id": f"t{n}"} for n in range(3)])
    work.update()
    page = open_report()
    assert ids(page) == ["t0", "t1", "t2"] and page.locator("details").count() == 0
    assert page.locator("tbody tr").first.locator(".output").all_inner_texts() == [
        "bug",
        "true",
        "0.5",
        "ticket 0",
    ]


def test_a_selected_result_is_out_of_date_when_its_source_has_changed(work, open_report):
    work.define_memo()
    work.update()
    work.write("notes.md", "The roof fell.")
    page = open_report("--select", "memo", "--history")
    assert page.locator("nav li").get_attribute("data-state") == "out of date"
    assert "notes, risks" in page.inner_text(".notice")


def test_conflicts_failures_rerolls_and_what_was_read_are_shown_as_they_are(work, server, open_report):
    work.define_memo()
    redefine(work, 'Path("risks.md"), ', 'Path("risks.md"), on_conflict="keep", ')
    redefine(work, "defs = ld.definitions([", PLAIN_AND_CODE)
    work.write("tool.py", "# Not a heading\nx = a*b*c\n")
    work.lineage("run")
    work.lineage("reroll", "memo", "--message", "Too dull")
    work.edit("risks", "Mine.")
    work.write("notes.md", "The roof fell.")
    redefine(work, "A joke", "A pun")
    server.respond = lambda request: Reply(status=400) if request.prompt == "A pun" else None
    work.lineage("run", status=1)
    page = open_report("--history")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    names = page.locator("section h2:first-child").all_inner_texts()
    shown = {name.split()[0]: page.locator("section").nth(n) for n, name in enumerate(names)}
    assert {"risks in conflict", "aside failed"} <= {*names}
    assert "a new sample was asked for by editor (Too dull)" in shown["memo"].inner_text()
    assert shown["memo"].locator(".made-from a").last.inner_text() == "risks, version 1"
    assert "notes" in shown["after"].locator(".made-from a").all_inner_texts()
    assert shown["code"].locator("pre.value").inner_text() == "# Not a heading\nx = a*b*c\n"
