"""A person corrects one row of a table."""

import json
import re

import pandas as pd
import pytest

import lineage_dagster as ld
from lineage_dagster.files.formulas import guarded, unguarded
from lineage_dagster.files.resaved import is_resaved
from tests.support.tickets import (
    as_csv,
    calls_of,
    calls_to_update,
    define_tickets,
    labels,
    rows_in,
    ticket_rows,
)

MINE = {"topic": "idea", "urgent": False, "score": 1, "echo": "mine"}


@pytest.fixture
def rows(work, server):
    rows = ticket_rows(30)
    define_tickets(work, server, rows)
    work.update()
    return rows


def correct(work, position, **cells):
    saved = rows_in(work.artifact("labels.csv"))
    saved[position] |= cells
    work.write("artifacts/labels.csv", as_csv(saved))


def edited_rows(work):
    return [one["row"] for one in work.json("log", "labels")["decisions"] if one["action"] == "edit"]


def test_a_label_survives_other_rows_and_conflicts_with_its_own(work, server, rows):
    correct(work, 25, topic="idea")
    for row in rows[:20]:
        row["body"] += " again"
    work.write("tickets.csv", as_csv(rows))
    assert work.json("plan")["certain"]["calls"] == calls_to_update(work, server) == 20
    assert [name for name, row in labels(work).items() if row["topic"] == "idea"] == ["0025"]
    assert "edit by editor" in work.lineage("why", "labels", "--row", "0025").stdout

    rows[25]["body"] = "something else"
    work.write("tickets.csv", as_csv(rows))
    assert work.json("plan")["steps"][1]["state"] == "in conflict"
    said = work.lineage("run", status=1).stderr
    assert "row 0025" in said and "+something else" in said
    assert calls_of(work, server, "resolve", "labels", "--keep") == 0
    assert labels(work)["0025"]["topic"] == "idea"
    assert calls_of(work, server, "resolve", "labels", "--row", "0025", "--drop") == 1
    assert labels(work)["0025"]["echo"] == "something else"
    work.lineage("verify")


def test_a_spreadsheet_s_own_changes_are_no_edits(work, server):
    bodies = ["=1+1", "007", "2024-01-31", "café 東京", "12345678901234567", "two\r\nlines"]
    define_tickets(work, server, [{"id": f"{n:03}", "body": body} for n, body in enumerate(bodies)])
    work.update()
    before, written = labels(work), work.artifact("labels.csv")
    assert written.startswith("\ufeff") and rows_in(written)[0]["echo"] == "'=1+1"
    resaved = ["'=1+1", "7", "31.01.2024", "café 東京", "1,23457E+16", "two\nlines"]
    saved = [
        {**row, "id": str(n), "body": text, "echo": text, "urgent": "WAHR", "score": "0,5"}
        for n, (row, text) in enumerate(zip(rows_in(written), resaved, strict=True))
    ]
    saved[1] |= {"urgent": "FALSCH", "score": "0,25"}
    work.write("artifacts/labels.csv", as_csv(saved[::-1], delimiter=";").encode("cp1252", "replace"))
    assert "Warning" not in work.lineage("run").stderr
    assert edited_rows(work) == ["001"]
    assert labels(work) == {**before, "001": before["001"] | {"urgent": False, "score": 0.25}}


@pytest.mark.parametrize(
    ("cells", "said"),
    [({"topic": "other"}, "row 0002: `topic` has a value"), ({"id": "99"}, "row 99: the table has no")],
)
def test_a_bad_correction_is_listed_and_kept(work, rows, cells, said):
    correct(work, 2, **cells)
    saved, warned = work.artifact("labels.csv"), work.lineage("run").stderr
    assert said in warned and edited_rows(work) == []
    assert work.lineage("show", re.search(r"`lineage show (\S+)`", warned)[1]).stdout_bytes == saved.encode()


def test_a_changed_input_cell_is_no_edit_and_is_not_lost(work, rows):
    correct(work, 2, body="typed over")
    assert "the input `body` of row 0002" in work.lineage("run").stderr
    [kept] = work.json("log", "labels")["decisions"]
    assert "typed over" in work.lineage("show", f"labels@{kept['value']}").stdout
    assert labels(work)["0002"]["body"] == "ticket 2"


def test_edit_reroll_and_rollback_act_on_rows(work, server, rows):
    first = labels(work)
    work.lineage("edit", "labels", "--row", "0003", "--file", work.write("mine.json", json.dumps(MINE)))
    server.script({**MINE, "echo": "second try"})
    assert calls_of(work, server, "reroll", "labels", "--row", "0004") == 1
    assert [row["echo"] for row in labels(work).values()][2:6] == [
        "ticket 2",
        "mine",
        "second try",
        "ticket 5",
    ]
    assert "no row '3'" in work.lineage("reroll", "labels", "--row", "3", status=1).stderr
    assert "--row" in work.lineage("reroll", "labels", status=1).stderr
    assert calls_of(work, server, "rollback", "labels", "1") == 0
    assert labels(work) == first


def test_an_edit_waits_for_a_row_that_is_gone(work, server, rows):
    correct(work, 0, topic="idea")
    for present in (rows[1:], rows):
        work.write("tickets.csv", as_csv(present))
        assert calls_to_update(work, server) == 0
    assert labels(work)["0000"]["topic"] == "idea"


def test_a_function_s_data_frame_is_edited_whole_and_keeps_its_types(work, model):
    @ld.function_asset(model=model)
    def totals():
        return pd.DataFrame({"code": ["007", "010"], "count": [1, 2]})

    work.materialize(totals)
    work.write("artifacts/totals.csv", "code;count\n7;5\n10;2\n")
    edited = work.materialize(totals).output_for_node("totals")
    assert edited.to_dict("list") == {"code": ["007", "010"], "count": [5, 2]}


@pytest.mark.parametrize(
    "text", ["=A1", "+x", "-x", "@x", "\tx", " =x", "'=x", "''-x", "-5", "'-5", "'x", ""]
)
def test_guarded_text_is_no_formula_and_reads_back(text):
    assert unguarded(guarded(text)) == text
    assert text == "-5" or not guarded(text).lstrip(" ").startswith(("=", "+", "-", "@", "\t"))


@pytest.mark.parametrize(
    ("saved", "original"),
    [
        ("1", "1.4"),
        ("0.5", "0.51"),
        ("FALSE", "true"),
        ("2024-02-01", "2024-01-02"),
        ("Bug", "bug"),
        ("", "0"),
    ],
)
def test_a_real_correction_is_never_taken_for_a_spreadsheet_s_doing(saved, original):
    assert not is_resaved(saved, original)


def test_a_copy_from_before_a_row_changed_does_not_edit_that_row(work, rows):
    left_open = rows_in(work.artifact("labels.csv"))
    rows[2]["body"] = "changed"
    work.write("tickets.csv", as_csv(rows))
    work.update()
    left_open[5] |= {"topic": "idea", "note": "a remark in a column that the prompt does not read"}
    work.write("artifacts/labels.csv", as_csv(left_open))
    assert "looks like a copy of version 1" in work.lineage("run").stderr
    assert (edited_rows(work), labels(work)["0002"]["echo"]) == (["0005"], "changed")
    assert work.json("log", "labels")["versions"][0]["causes"] == ["row 0005 edited by editor"]
    assert "its input has changed: row 0002" in work.lineage("rollback", "labels", "1").stderr
    assert (labels(work)["0002"]["echo"], labels(work)["0005"]["topic"]) == ("changed", "bug")


def test_the_plan_names_a_correction_whose_row_is_about_to_leave(work, server):
    define_tickets(work, server, rows := ticket_rows(2))
    work.update()
    correct(work, 0, topic="idea")
    work.update()
    work.write("tickets.csv", as_csv(rows[1:]))
    assert "rows have left: row 0000 (editor)" in work.lineage("plan").stdout
    work.update()
    assert "have left" not in work.lineage("plan").stdout
