"""A changed cell is a correction, unless it is exactly what a spreadsheet makes of the cell that we wrote.

The files in `saved_by_libreoffice/` are written by `python -m tests.support.libreoffice`.
"""

import json
import re
import unicodedata

import pytest

from tests.support.libreoffice import CELLS, FOLDER
from tests.support.tickets import correct, define_tickets, ideas, labels, redefine


def define(work, server, bodies):
    define_tickets(work, server, [{"id": f"{n:03}", "body": body} for n, body in enumerate(bodies)])
    work.update()


@pytest.mark.parametrize("locale", ["en-US", "de-DE"])
def test_exactly_the_cell_that_was_changed_in_libreoffice_is_a_correction(work, server, locale):
    define(work, server, CELLS)
    before = labels(work)
    assert work.artifacts()["labels.csv"] == (FOLDER / "written.csv").read_bytes()
    work.write("artifacts/labels.csv", (FOLDER / f"{locale}.csv").read_bytes())
    assert "Warning" not in work.lineage("run").stderr
    assert labels(work) == {**before, "001": before["001"] | {"topic": "idea"}}
    assert len(work.json("log", "labels")["decisions"]) == 1


def test_changes_that_only_resemble_a_spreadsheet_s_are_taken(work, server):
    changes = {
        "03/04/2024": "04/03/2024",
        "2134": "02134",
        "4000123412341234": "4000123412341239",
        "1,500": "1.5",
        "TRUE": "true",
        "1.5": "1.50",
    }
    define(work, server, changes)
    for number, typed in enumerate(changes.values()):
        correct(work, f"{number:03}", echo=typed)
    work.update()
    assert [row["echo"] for row in labels(work).values()] == list(changes.values())


def test_where_it_cannot_be_told_it_asks_and_keeps_the_file(work, server):
    define(work, server, ["02134"])
    correct(work, "000", echo="2134")
    said = work.lineage("run").stderr
    assert "Did you change `echo` of row 000 from '02134' to '2134'?" in said
    assert ",2134," in work.text(re.search(r"`lineage show (\S+)`", said)[1])


def test_a_number_that_could_be_read_two_ways_gets_a_question(work, server):
    define(work, server, ["a"])
    correct(work, "000", score="1,000")
    assert "'1,000' could be 1000 or 1." in work.lineage("run").stderr
    correct(work, "000", score="1,000.5")
    work.write("artifacts/labels.csv", "Checked on Monday\n\n" + work.artifact("labels.csv"))
    work.update()
    assert labels(work)["000"]["score"] == 1000.5


def test_a_choice_may_be_typed_loosely_and_accents_may_be_decomposed(work, server):
    define_tickets(work, server, [{"id": name, "body": f"Café {name}"} for name in "abc"])
    work.update()
    correct(work, "a", topic=" Idea ")
    correct(work, "b", topic="BUG")
    work.write("artifacts/labels.csv", unicodedata.normalize("NFD", work.artifact("labels.csv")))
    said = work.lineage("run").output
    assert "row a edited" in said and "Warning" not in said
    assert [(row["topic"], row["echo"]) for row in labels(work).values()] == [
        ("idea", "Café a"),
        ("bug", "Café b"),
        ("bug", "Café c"),
    ]


def test_a_nul_in_an_input_does_not_block_corrections_and_each_is_named(work, server):
    define_tickets(work, server, [{"id": "a", "body": "b"}])
    work.write("rows.json", json.dumps([{"id": name, "body": f"{name}\0"} for name in "abc"]))
    redefine(work, "tickets.csv", "rows.json")
    work.update()
    for row in "ab":
        correct(work, row, topic="idea")
    assert "row a edited by editor, row b edited by editor" in work.lineage("run").output.replace(";", ",")
    assert ideas(work) == ["a", "b"]
