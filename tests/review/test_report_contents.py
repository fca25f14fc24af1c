"""A report is sent on, so its bytes hold only what was chosen."""

import json
import re

import pytest

from lineage_dagster.testing import Reply
from tests.support.tickets import as_csv, define_tickets, redefine


def report(work, *options):
    return (work.root / work.lineage("report", *options).stdout.strip()).read_text()


def found(page, *texts):
    return [text for text in texts if text in page]


def columns(page):
    tables = re.findall(r'<script type="application/json">(.*?)</script>', page)
    return [json.loads(table)["columns"] for table in tables]


@pytest.mark.quick
def test_sources_prompts_earlier_versions_and_reasons_come_only_with_history(work):
    work.define_memo()
    work.update()
    work.edit("risks", "Risky business")
    work.update()
    work.edit("memo", "Blame Quillfeather.", "--message", "First thought")
    work.edit("memo", "Blame nobody.", "--message", "Legal asked")
    left_out = ["Quillfeather", "First thought", "Legal asked", "Memo on", "The roof leaks", "Spent, on"]
    texts = ["Blame nobody.", "Risky business", *left_out]
    assert found(report(work, "--select", "memo"), *texts, "risks") == ["Blame nobody."]
    assert found(report(work), *texts) == ["Blame nobody.", "Risky business"]
    assert found(report(work, "--select", "memo,notes"), *texts) == ["Blame nobody.", "The roof leaks"]
    assert found(report(work, "--history"), *texts) == texts


def test_a_state_is_shown_without_its_reason(work, server):
    work.define_memo()
    work.update()
    work.edit("memo", "Mine.")
    work.edit("risks", "Quillfeather did it.", status=None)
    redefine(work, "A joke", "A pun")
    server.respond = lambda request: Reply("Cannot say Marrowgate", status=400)
    work.lineage("run", status=1)
    page = report(work, "--select", "memo,aside")
    assert found(page, "Quillfeather", "Marrowgate", "A pun") == []
    assert "no longer applies to what is asked" in page and "Its last run failed." in page
    assert "Marrowgate" in report(work, "--select", "aside", "--history")


def test_the_arguments_of_a_tool_that_waits_are_left_out(work, server):
    work.define(
        '''
        @ld.tool(effect="write", approval=True)
        def pay(name: str) -> str:
            """Pay someone."""
            return "paid"

        @ld.function_asset(model=model)
        def payment(llm):
            return llm.ask("Pay", tools=[pay])

        defs = ld.definitions([payment])
        '''
    )
    server.script(Reply(tool_calls=[("pay", {"name": "Quillfeather"})]))
    work.lineage("run", status=None)
    page = report(work)
    assert "waits for approval" in page and "Quillfeather" not in page
    assert "Quillfeather" in report(work, "--history")


def test_a_table_repeats_its_input_only_where_that_is_in_the_report_as_it_was_read(work, server):
    rows = [{"body": f"ticket {n}", "id": n, "note": "Quillfeather"} for n in range(2)]
    define_tickets(work, server, rows, "max_failed_rows=1")
    redefine(work, "[tickets, labels]", '[tickets, labels, ld.reviewed_asset("checked", of="labels")]')
    answer = {"topic": "bug", "urgent": True, "score": 0.5, "echo": "fine"}
    server.respond = lambda request: (
        answer if request.prompt == "ticket 0" else answer | {"topic": "Marrowgate"}
    )
    work.lineage("run", status=None)
    work.lineage("accept", "labels", "--row", "0", status=None)
    work.lineage("run", status=None)
    assert "Marrowgate" in work.text("labels") and "Quillfeather" in work.text("checked")

    own = ["id", *answer]
    page = report(work)
    assert sorted(columns(page)) == [own, [*own, "status", "reviewer", "current"]]
    assert found(page, "Quillfeather", "Marrowgate", "ticket 0", '"failed": 1') == ['"failed": 1']
    assert columns(report(work, "--select", "tickets,labels"))[0] == ["body", "id", "note", *answer]

    work.write("tickets.csv", as_csv([row | {"note": "redacted"} for row in rows]))
    work.lineage("run", "--select", "tickets")
    assert found(report(work, "--select", "tickets,labels"), "Quillfeather", "redacted") == ["redacted"]


def test_the_items_of_documents_come_without_the_documents(work, server):
    work.write("sources/a.md", "Quillfeather saw it.")
    work.define(
        """
        @ld.function_asset()
        def fetched():
            return "Marrowgate"

        schema = {"type": "object", "properties": {"facts": {"type": "array", "items": {"type": "string"}}}}
        facts = ld.llm_map_asset(
            "facts", over="docs", id_column="id", prompt="{{ row.text }}", schema=schema, explode="facts",
            model=model,
        )
        defs = ld.definitions([ld.document_asset("docs", "sources/*"), facts, fetched])
        """
    )
    server.respond = lambda request: {"facts": ["It was seen."]}
    work.update()
    page = report(work)
    assert columns(page) == [["id", "facts"]]
    assert found(page, "Quillfeather", "Marrowgate", "It was seen.") == ["It was seen."]
