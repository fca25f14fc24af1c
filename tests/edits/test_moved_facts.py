"""Under `evidence=`, decisions stay with their text when its id or its file's name passes to another."""

import json

import pytest

from tests.support.facts import (
    DOOR,
    LIFT,
    ROOF,
    SHAPES,
    correct,
    define_facts,
    define_facts_of_rows,
    fact,
    facts,
    give,
    seen,
)
from tests.support.tickets import as_csv, calls_to_update, redefine, rows_in, with_cells


@pytest.fixture(params=SHAPES)
def tickets(request, work, server):
    define_facts_of_rows(work, server, request.param)
    roof = fact(work, "roof")
    quote = "It is old." if request.param == "one answer" else roof["quote"]
    work.edit("facts", json.dumps({"fact": "mine", "quote": quote}), "--row", roof["id"])
    return work


def test_a_correction_and_the_models_words_follow_rotated_ids(tickets, server):
    before = seen(tickets)
    assert before[ROOF] == ("mine", "corrected")
    for bodies in ([LIFT, ROOF, DOOR], ["A new one.", DOOR, LIFT, ROOF], [ROOF, DOOR, LIFT]):
        give(tickets, *bodies)
        tickets.update()
        assert before.items() <= seen(tickets).items() and len(facts(tickets)) == len(bodies)
    tickets.lineage("plan", "--check")


def test_a_keep_leaves_each_fact_with_its_text(tickets, server):
    before = seen(tickets)
    give(tickets, LIFT, ROOF, DOOR)
    redefine(tickets, "Read:", "Note:")
    tickets.lineage("keep")
    assert calls_to_update(tickets, server) == 0 and seen(tickets) == before


def test_a_keep_of_some_rows_is_of_the_rows_that_were_shown(tickets):
    before = seen(tickets)
    give(tickets, LIFT, ROOF, DOOR)
    redefine(tickets, "Read:", "Note:")
    tickets.lineage("keep", "--where", "'door' in row.body")
    tickets.update()
    after = seen(tickets)
    assert after[DOOR] == before[DOOR] and after[LIFT] != before[LIFT] and after[ROOF] == ("mine", "conflict")


def test_files_pass_one_name_on_week_after_week(work, server):
    weeks = [ROOF, DOOR, LIFT, "The bell is mute."]
    define_facts(work, server, {"current.md": ROOF})
    for week, text in enumerate(weeks):
        if week:
            (work.root / "sources/current.md").rename(work.root / f"sources/week{week}.md")
        work.write("sources/current.md", text)
        work.update()
        correct(work, fact(work, text[:9])["id"], fact=f"mine {week}")
    corrected = {row["path"]: row["fact"] for row in facts(work) if row["status"] != "unreviewed"}
    assert corrected == {f"week{n + 1}.md": f"mine {n}" for n in range(3)} | {"current.md": "mine 3"}
    assert {row["status"] for row in facts(work)} == {"corrected", "unreviewed"}


def test_a_file_that_is_rewritten_beside_a_copy_keeps_its_decisions(work, server):
    define_facts(work, server, {"plan.md": ROOF})
    work.update()
    correct(work, fact(work, "roof")["id"], fact="mine")
    work.write("sources/plan-draft.md", ROOF)
    work.write("sources/plan.md", f"The roof leaks.\n\n{DOOR}\n\n{LIFT}")
    work.update()
    assert [(row["path"], row["status"]) for row in facts(work) if row["fact"] == "mine"] == [
        ("plan.md", "corrected")
    ]


SHARED = "No news this week."
A, B, C = (f"{SHARED}\n\n{own}" for own in ("The roof leaks.", DOOR, LIFT))


@pytest.fixture
def alike(tickets):
    """Every row's fact quotes a paragraph that they all have."""
    tickets.lineage("resolve", "facts", "--row", row_of(tickets, ROOF), "--drop")
    give(tickets, A, B, C)
    tickets.update()
    return tickets


def row_of(work, body):
    return next(row["id"] for row in facts(work) if row["body"] == body)


def count_shared(work):
    return sum(row["quote"] == SHARED for row in facts(work))


def has_items(work):
    return "source_id" in facts(work)[0]


def roll_back_once(work):
    work.lineage("rollback", "facts", str(work.json("log", "facts")["versions"][1]["number"]))


def marks(work):
    return [(row["body"], row["status"]) for row in facts(work) if row["status"] != "unreviewed"]


def test_an_acceptance_does_not_pass_to_a_row_with_the_same_quotation(alike):
    before = seen(alike)
    alike.lineage("accept", "facts", "--row", row_of(alike, A))
    give(alike, B, A, C)
    alike.update()
    assert {body: words for body, (words, _) in seen(alike).items()} == {
        body: words for body, (words, _) in before.items()
    }
    assert marks(alike) == ([(A, "accepted")] if has_items(alike) else [])
    give(alike, A, B, C)
    alike.update()
    assert marks(alike) == [(A, "accepted")]


@pytest.mark.parametrize("is_published", [False, True])
def test_a_saved_correction_goes_to_the_text_that_was_seen(alike, is_published):
    typed = with_cells(alike.artifact("facts.csv"), row_of(alike, A), fact="mine", quote="The roof leaks.")
    give(alike, B, A, C)
    if is_published:
        alike.update()
    alike.write("artifacts/facts.csv", typed)
    alike.update()
    assert marks(alike) == [(A, "corrected")]


def test_a_row_that_takes_the_id_of_a_deleted_one_does_not_get_its_correction(alike):
    correct(alike, row_of(alike, A), fact="mine")
    give(alike, B, C)
    said = alike.lineage("run").stderr
    roll_back_once(alike)
    if has_items(alike):
        assert marks(alike) == [] and "left" in said
    else:
        assert marks(alike) == [(B, "conflict")] and "Another input has taken the id of its row." in said
    give(alike, B, C, A)
    alike.update()
    assert marks(alike) == [(A, "corrected")] and count_shared(alike) == 3


@pytest.mark.parametrize("tickets", ["items"], indirect=True)
def test_decisions_come_back_with_rows_that_were_renumbered_before_they_left(alike):
    correct(alike, row_of(alike, A), fact="mine")
    alike.lineage("accept", "facts", "--row", row_of(alike, B))
    decided = [(A, "corrected"), (B, "accepted")]
    for bodies, shown in [([C, A, B], decided), ([C], []), ([C, A, B], decided)]:
        give(alike, *bodies)
        alike.update()
        assert marks(alike) == shown and count_shared(alike) == len(bodies)


def test_a_correction_comes_back_with_its_row_although_a_column_has_come(alike):
    correct(alike, row_of(alike, A), fact="mine")
    alike.write("tickets.csv", as_csv([{"id": 9, "body": DOOR}]))
    alike.update()
    lines = [{"id": n, "body": body, "week": 7} for n, body in enumerate([B, C, A], 1)]
    alike.write("tickets.csv", as_csv(lines))
    alike.update()
    assert marks(alike) == [(A, "corrected")] and count_shared(alike) == 3


@pytest.mark.parametrize("tickets", ["items"], indirect=True)
def test_a_reviewed_fact_names_its_row_by_todays_id(alike):
    redefine(alike, "ld.definitions([", "ld.definitions([ld.reviewed_asset('shipped', of='facts'),")
    correct(alike, row_of(alike, A), fact="mine")
    alike.lineage("accept", "facts", "--row", row_of(alike, B))
    give(alike, C, A, B)
    alike.update()
    assert {row["body"]: row["source_id"] for row in facts(alike, "shipped")} == {A: "2", B: "3"}


def test_a_reviewed_fact_names_the_file_that_holds_it_today(work, server):
    define_facts(work, server, {"old.md": ROOF})
    redefine(work, "ld.definitions([", "ld.definitions([ld.reviewed_asset('shipped', of='facts'),")
    work.update()
    correct(work, fact(work, "roof")["id"], fact="mine")
    work.lineage("accept", "facts", "--row", fact(work, "old.")["id"])
    (work.root / "sources/old.md").rename(work.root / "sources/new.md")
    work.update()
    assert [row["path"] for row in facts(work, "shipped")] == ["new.md", "new.md"]


def test_an_edited_row_keeps_its_decisions_beside_a_new_one_with_its_old_text(alike):
    correct(alike, row_of(alike, A), fact="mine")
    alike.lineage("accept", "facts", "--row", row_of(alike, B))
    longer = [f"{body}\n\nAny news?" for body in (A, B)]
    give(alike, *longer, C, A, B)
    alike.update()
    assert marks(alike) == [(longer[0], "corrected"), (longer[1], "accepted")]


@pytest.mark.parametrize("tickets", ["items"], indirect=True)
def test_decisions_follow_a_long_text_that_is_edited_as_its_id_changes(tickets):
    long = "\n\n".join(f"Room {number} is cold." for number in range(9))
    give(tickets, long)
    tickets.update()
    correct(tickets, row_of(tickets, long), fact="mine too")
    give(tickets, DOOR, edited := f"{long}\n\n{LIFT}")
    tickets.update()
    assert (edited, "corrected") in marks(tickets)


def test_a_cell_that_has_stayed_tells_an_edited_row_from_one_with_its_old_text(alike):
    def give_with_customers(*rows):
        lines = [{"id": n, "body": body, "customer": name} for n, (body, name) in enumerate(rows, 1)]
        alike.write("tickets.csv", as_csv(lines))
        alike.update()

    give_with_customers((A, "north"))
    correct(alike, row_of(alike, A), fact="mine")
    give_with_customers((C, "north"), (A, "west"))
    assert marks(alike) == [(C, "corrected")]


def test_a_rollback_leaves_a_correction_with_its_text(alike):
    correct(alike, row_of(alike, A), fact="mine")
    give(alike, B, A, C)
    alike.update()
    roll_back_once(alike)
    assert marks(alike) == [(A, "corrected")]


@pytest.mark.parametrize("tickets", ["items"], indirect=True)
def test_an_added_line_goes_to_the_row_that_had_its_source_id(alike):
    lines = rows_in(alike.artifact("facts.csv"))
    added = dict.fromkeys(lines[0], "") | {"source_id": "1", "fact": "mine", "quote": "No news"}
    alike.write("artifacts/facts.csv", as_csv([*lines, added]))
    give(alike, B, A, C)
    alike.update()
    assert marks(alike) == [(A, "corrected")]


def test_an_item_is_added_to_the_file_that_has_the_path_today(work, server):
    define_facts(work, server, {"current.md": f"{A}\n\n{ROOF}"})
    work.update()
    (work.root / "sources/current.md").rename(work.root / "sources/last.md")
    work.write("sources/current.md", B)
    work.update()
    correct(work, "current.md", fact="mine", quote="No news")
    assert [row["path"] for row in facts(work) if row["fact"] == "mine"] == ["current.md"]
