"""Documents and chunks keep their ids through renames, moves and edits."""

import random
import shutil

import pytest

from tests.support.documents import paragraph, picture
from tests.support.reports import claims, define_report, sections
from tests.support.tickets import calls_of, calls_to_update
from tests.support.workspace import states

rng = random.Random(1)
A, B, C = ("\n\n".join(paragraph(rng) for _ in range(5)) for _ in range(3))
INVOICES = [f"Invoice {n} to client {n * 7} for {n * 13} euros.\n\n{C}" for n in range(1, 200)]


def edited(text):
    return f"Now {text} Checked."


def by_id(rows, column="text"):
    return {row["id"]: row[column] for row in rows}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("before", "after", "ids"),
    [
        ({"a": A, "b": B}, {"in/c": A, "d": edited(B)}, ["a", "b"]),
        ({"a": A, "b": B}, {"a": B, "b": A}, ["b", "a"]),
        ({"a": A, "b": B}, {"a": edited(B), "b": edited(A)}, ["b", "a"]),
        ({"a": INVOICES[0], "b": INVOICES[1]}, {"a": INVOICES[1], "b": INVOICES[0]}, ["b", "a"]),
        ({"a": A, "b": B}, {"a": edited(B)}, ["b"]),
        ({"a": A}, {"a": B, "b": edited(A)}, ["a-2", "a"]),
        ({"a": A}, {"a": edited(A), "copy": A}, ["a", "copy"]),
        ({"a": A}, {"b": A, "c": A}, ["b", "c"]),
        ({"a": A}, {"b": f"Now {A}", "c": f"Then {A}"}, ["b", "c"]),
        ({"a": A}, {"in/a": A, "copy": A}, ["a", "copy"]),
        ({"x/a": A, "y/a": A}, {"in/y/a": A, "in/x/a": A}, ["y/a", "x/a"]),
        ({"a": A}, {"a": B}, ["a"]),
        ({"a": A}, {"b": B}, ["b"]),
        ({"a": "北桥的桥墩在冬天之前需要检查和修理。"}, {"b": "南桥的桥墩在春天之前需要检查和修理。"}, ["a"]),
    ],
    ids=[
        *("moved", "swapped", "swapped with edits", "near twins swapped", "moved over another"),
        *("new at the old path", "copied", "two copies", "two edited copies", "copy and namesake"),
        *("equal files moved", "rewritten", "replaced", "no spaces"),
    ],
)
def test_a_document_is_followed_where_one_match_is_clear(folder, before, after, ids):
    folder.names({f"{path}.md": text for path, text in before.items()})
    files = {f"{path}.md": text for path, text in after.items()}
    names = folder.names(files)
    assert [names[path].replace(".md", "") for path in files] == ids


def test_many_near_twins_are_each_followed_through_a_rename_with_edits(folder):
    folder.names({f"{n}.md": text for n, text in enumerate(INVOICES)})
    names = folder.names({f"paid/x{n}.md": f"{text} Paid." for n, text in enumerate(INVOICES)})
    assert names == {f"paid/x{n}.md": f"{n}.md" for n in range(len(INVOICES))}


def test_a_later_file_at_the_path_that_one_left_is_another_document(folder):
    folder.read({"a.md": A})
    moved = by_id(folder.read({"b.md": A}), "path")
    both = by_id(folder.read({"a.md": A, "b.md": A}), "path")
    assert moved.items() < both.items() and len(both) == 2 * len(moved)


def test_a_chunk_keeps_its_id_through_an_edit_of_any_word(folder):
    text = "\n\n".join(f"# {word}\n\n{' '.join(f'{word}{n}' for n in range(30))}" for word in ("up", "down"))
    ids = list(by_id(folder.read({"a.md": text})))
    for word in ("# up", "up0", "up29", "# down", "down7"):
        text = text.replace(word, word.upper() + "s")
        assert list(by_id(folder.read({"a.md": text}))) == ids and len(ids) == 2


def test_a_moved_scan_and_repeated_chunks_keep_their_ids(folder):
    scan, chorus = picture(), "\n\n".join(["la " * 60] * 3)
    before = by_id(folder.read({"a.png": scan, "b.md": chorus}))
    after = by_id(folder.read({"c.png": scan, "d.md": f"{chorus}\n\n{'la ' * 60}"}))
    assert before.items() < after.items() and len(after) == 5


def test_a_file_that_comes_back_has_the_rows_that_it_had(folder):
    folder.read({"a.md": A, "other.md": C})
    rows = folder.read({"b.md": edited(A), "other.md": C})
    for meanwhile in ({"other.md": C}, {"b.md": B, "other.md": C}, {"b.md": A[:900], "other.md": C}):
        folder.read(meanwhile)
        assert folder.read({"b.md": edited(A), "other.md": C}) == rows


def test_a_document_keeps_its_name_under_another_chunk_size_and_in_a_new_namespace(folder, monkeypatch):
    folder.names({"a#1.md": A})
    rows = folder.read({"b.md": A})
    assert {row["id"].rpartition("#")[0] for row in rows} == {"a#1.md"}
    monkeypatch.setenv("LINEAGE_NAMESPACE", "trial")
    assert folder.read({"b.md": A}) == rows
    assert folder.names({"b.md": A}) == {"b.md": "a#1.md"}


NOTES = {
    "a.md": "The survey found that cost:high and that risk:flood in spring.",
    "b.md": "The engineer wrote that cost:rising over the whole winter.",
    "c.md": "The council heard that risk:fire near the timber yard.",
}


@pytest.fixture
def decided(work, server):
    define_report(work, server, NOTES, "review=True")
    work.update()
    work.edit("claims", '{"claim": "low"}', "--row", claims(work)["high"]["id"])
    work.edit("claims", '{"claim": "falling"}', "--row", claims(work)["rising"]["id"])
    work.lineage("accept", "claims", "--row", claims(work)["fire"]["id"])
    work.update()
    return claims(work)


def move_all(work):
    for name in NOTES:
        (work.root / "sources" / name).rename(work.root / "sources" / f"{ord('z') - ord(name[0])}.md")


def shown(rows):
    return {claim: (row["id"], row["status"]) for claim, row in rows.items()}


def test_decisions_follow_a_move_and_are_flagged_where_the_text_changed(work, server, decided):
    move_all(work)
    assert states(work)["claims"] != "will call"
    assert calls_to_update(work, server) == 0
    assert shown(claims(work)) == shown(decided) and claims(work)["low"]["path"] == "25.md"
    assert sections(work) == {"cost": "low falling", "risk": "flood fire"}

    (work.root / "sources" / "24.md").unlink()
    work.write("sources/late.md", NOTES["b.md"].replace("The engineer", "An inspector"))
    work.write("sources/23.md", NOTES["c.md"].replace("The council", "risk:theft We"))
    assert "acceptance" in work.lineage("run").output
    now = shown(claims(work))
    assert now["low"] == shown(decided)["low"]
    assert now["falling"] == (decided["falling"]["id"], "conflict")
    assert now["fire"] == (decided["fire"]["id"], "unreviewed")


def test_a_checkout_that_first_ran_after_a_move_takes_the_ids_of_a_bundle(work, server, decided):
    move_all(work)
    work.update()
    work.lineage("export", work.root.parent / "bundle")
    for name in ("artifacts", ".lineage"):
        shutil.rmtree(work.root / name)
    work.lineage("run", "--select", "docs")
    assert work.json("show", "docs")["value"][0]["id"].startswith("23.md#")
    work.lineage("import", work.root.parent / "bundle")
    assert calls_to_update(work, server) == 0 and shown(claims(work)) == shown(decided)


def test_ids_and_wording_outlive_pruning_and_the_erasing_of_another_document(work, server, decided):
    move_all(work)
    work.write("sources/25.md", NOTES["a.md"].replace("survey", "**survey**\n"))
    secret = work.write("sources/secret.md", "Nobody may know of the lighthouse.")
    work.lineage("run")
    secret.unlink()
    work.lineage("run")
    work.lineage("prune", "--erase", "lighthouse", "--yes")
    work.lineage("prune", "--yes")
    (work.root / "sources" / "25.md").rename(work.root / "sources" / "again.md")
    assert calls_of(work, server) == 0 and shown(claims(work)) == shown(decided)
    assert "again.md" in work.lineage("why", "claims", "--row", decided["low"]["id"]).stdout
    work.lineage("verify")
