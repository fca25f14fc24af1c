"""A row for each item of a list."""

import json

import pytest

import lineage_dagster as ld
from lineage_dagster.testing import Reply
from tests.support.documents import pdf
from tests.support.reports import claims, copying, define_report, sections
from tests.support.tickets import calls_of, redefine, with_cells
from tests.support.workspace import states

NOTES = {"a.md": "cost:high cost:rising risk:flood", "b.md": "risk:fire", "c.md": "Nothing to claim."}
TAGS = {"type": "object", "properties": {"tags": {"type": "array", "items": {"type": "string"}}}}


@pytest.fixture
def ids(work, server):
    define_report(work, server, NOTES, "review=True")
    work.update()
    return {claim: row["id"] for claim, row in claims(work).items()}


def save(work, row, **cells):
    work.write("artifacts/claims.csv", with_cells(work.artifact("claims.csv"), row, **cells))


def test_each_item_is_a_row_whose_id_outlives_its_neighbours(work, server, ids):
    assert list(claims(work)["high"]) == [
        *("id", "path", "page", "heading", "position", "text", "image"),
        *("topic", "claim", "tone", "error", "status", "reviewer"),
    ]
    assert list(ids) == ["high", "rising", "flood", "fire"]
    server.script(
        {"claims": [{"topic": "risk", "claim": claim} for claim in ("new", "flood", "flood")], "tone": ""}
    )
    work.lineage("reroll", "claims", "--row", ids["high"])
    assert [row["id"] for row in work.json("show", "claims")["value"]][1:] == [
        ids["flood"],
        f"{ids['flood']}-2",
        ids["fire"],
    ]


def test_a_corrected_item_keeps_its_id_pins_its_list_and_flows_down(work, server, ids):
    save(work, ids["high"], claim="low", reviewer="Reviewer")
    work.update()
    work.edit("claims", '{"claim": "falling"}', "--row", ids["rising"])
    work.update()
    assert {claim: claims(work)[claim]["id"] for claim in ("low", "falling")} == {
        "low": ids["high"],
        "falling": ids["rising"],
    }
    assert sorted(sections(work)["cost"].split()) == ["falling", "low"]
    redefine(work, "seed=7", "seed=8")
    assert calls_of(work, server, "run", "--select", "claims") == 2
    assert list(claims(work)) == ["low", "falling", "flood", "fire"]
    authors = {line["row"]: line["author"] for line in work.json("blame", "claims")["lines"]}
    assert [authors[ids[claim]] for claim in ("high", "rising", "flood")] == [
        "Reviewer",
        "editor",
        "gpt-4o-mini",
    ]
    work.lineage("report")
    work.lineage("report", "--history")
    work.lineage("resolve", "claims", "--row", ids["high"], "--drop")
    assert list(claims(work)) == list(ids)


def test_two_people_correct_two_items_of_one_list(work, ids):
    work.edit("claims", '{"claim": "low"}', "--row", ids["high"], "--base", "1")
    work.edit("claims", '{"claim": "drought"}', "--row", ids["flood"], "--base", "1")
    assert list(claims(work)) == ["low", "rising", "drought", "fire"]
    save(work, ids["rising"], claim="falling")
    work.edit("claims", '{"topic": "other"}', "--row", ids["flood"])
    assert (
        list(claims(work)) == ["low", "falling", "drought", "fire"]
        and claims(work)["drought"]["topic"] == "other"
    )


def test_items_are_added_and_removed_by_editing_the_row_that_was_asked(work, ids):
    empty = work.json("show", "docs")["value"][2]["id"]
    work.edit(
        "claims", json.dumps({"claims": [{"topic": "t", "claim": "missed"}], "tone": ""}), "--row", empty
    )
    work.edit("claims", '{"claims": [], "tone": ""}', "--row", ids["fire"].rpartition("/")[0])
    assert list(claims(work)) == ["high", "rising", "flood", "missed"]
    assert len(work.json("show", "claims", "--row", ids["high"].rpartition("/")[0])["value"]) == 3


def test_a_changed_chunk_puts_its_corrected_list_in_conflict(work, ids):
    work.write("sources/b.md", "risk:fire\n\nrisk:theft")
    work.edit("claims", '{"claim": "smoke"}', "--row", ids["fire"])
    work.update()
    assert claims(work)["smoke"]["status"] == "conflict" and "theft" not in claims(work)


def test_a_shared_cell_typed_two_ways_is_listed_and_kept(work, ids):
    save(work, ids["high"], tone="calm")
    save(work, ids["flood"], tone="grim")
    save(work, ids["fire"], tone="hot")
    assert "is one value for all the rows" in work.lineage("run").output
    assert [row["tone"] for row in claims(work).values()] == ["dry", "dry", "dry", "hot"]
    assert "grim" in work.artifact("claims.csv")


def test_a_list_is_accepted_whole(work, ids):
    said = work.lineage("accept", "claims", "--row", ids["high"], "--row", ids["fire"]).output
    assert "accepted whole" in said
    assert [row["status"] for row in claims(work).values()] == ["unreviewed"] * 3 + ["accepted"]
    for claim in ("high", "rising", "flood"):
        save(work, ids[claim], status="accepted", reviewer="Reviewer")
    work.update()
    assert [row["reviewer"] for row in claims(work).values()] == ["Reviewer"] * 3 + ["editor"]


def test_keep_rollback_and_compare_work_on_lists(work, server, ids):
    redefine(work, 'prompt="{{ row.text }}"', 'prompt="new:one {{ row.text }}"')
    assert "0 of 3" in work.lineage("compare", "claims").output
    work.lineage("keep", "--select", "claims")
    assert states(work, only_stale=True) == {} and list(claims(work)) == list(ids)
    work.lineage("reroll", "claims", "--row", ids["fire"])
    assert "one" in claims(work)
    work.lineage("rollback", "claims", 1)
    assert list(claims(work)) == list(ids)
    assert work.text("claims", "--prompt", "--row", ids["fire"]) == "new:one risk:fire"


def test_a_failed_row_stays_visible_and_can_be_filled_in(work, server):
    define_report(work, server, NOTES, "max_failed_rows=1")
    server.respond = lambda request: (
        Reply(refusal="No")
        if "fire" in request.prompt and "response_format" in request.body
        else copying(request)
    )
    work.lineage("run", "--select", "+claims")
    assert "refused" in claims(work)[None]["error"]
    save(work, claims(work)[None]["id"], topic="risk", claim="typed", tone="dry")
    work.update()
    assert list(claims(work))[-1] == "typed"


def test_why_leads_from_a_section_to_its_pages(work, server):
    define_report(
        work, server, {"a.pdf": pdf(["# Money", "cost:high " * 15, None, "# Dangers", "risk:fire " * 12])}
    )
    work.update()
    fire = claims(work)["fire"]["id"]
    for arguments in (
        ["sections", "--row", "risk"],
        ["claims", "--row", fire],
        ["everything", "--row", fire],
    ):
        said = work.lineage("why", *arguments).stdout
        assert 'a.pdf, page 2, under "Dangers"' in said and "page 1" not in said
    assert work.json("why", "sections", "--row", "cost")["versions"][-1]["places"] == [
        {"path": "a.pdf", "page": 1, "heading": "Money"}
    ]
    assert "has no row" in work.lineage("why", "everything", "--row", "x", status=2).output


def test_a_list_of_plain_values_is_one_column(work, server, model):
    server.script({"tags": ["red", "blue"]})
    table = ld.table_asset("table", work.write("table.csv", "id,body\n7,x"), types={"id": int})
    tags = ld.llm_map_asset(
        "tags", over=table, id_column="id", prompt="{{ row.body }}", schema=TAGS, explode="tags", model=model
    )
    first = work.materialize(table, tags).output_for_node("tags")
    edited = work.materialize(table, tags, config={"tags": {"edit": "green", "row": first["id"][0]}})
    assert edited.output_for_node("tags")[["id", "tags"]].values.tolist() == [
        [first["id"][0], "green"],
        [first["id"][1], "blue"],
    ]


@pytest.mark.parametrize(("schema", "said"), [(None, "a schema with a list"), (TAGS, "Name one of: tags")])
def test_explode_must_name_a_list(model, schema, said):
    with pytest.raises(ld.LineageError, match=said):
        ld.llm_map_asset(
            "x", over="t", id_column="id", prompt="{{ row }}", schema=schema, explode="tag", model=model
        )
