"""What quotes an unchanged passage stands, and so does a person's decision on it."""

import json
import re
import shutil

import pytest
from fpdf import FPDF

import lineage_dagster as ld
from lineage_dagster.errors import DefinitionError
from tests.support.facts import SURVEY, change, correct, define_facts, extractor, fact, facts, save
from tests.support.tickets import calls_of, calls_to_update, redefine

IN_PARTITIONS = """
days = dg.StaticPartitionsDefinition(["mon", "tue"])
daily = ld.llm_asset("daily", prompt="{{ german | length }}", model=model, partitions_def=days)
defs = ld.definitions([daily, """


def said(rows):
    return {row["id"]: (row["fact"], row["quote"]) for row in rows}


def marks(work):
    return {row["quote"].split()[1]: row["status"] for row in facts(work)}


def test_a_typo_costs_one_call_and_rewords_only_its_own_paragraph(work, server):
    define_facts(work, server)
    work.update()
    before = facts(work)
    assert [row["heading"] for row in before] == ["Survey"] * 3 + ["Traffic"]
    assert all(row["id"].isalpha() and len(row["id"]) == 8 for row in before)

    change(work, "is sound", "is quite sound")
    [step] = [step for step in work.json("plan")["steps"] if step["asset"] == "facts"]
    assert step["certain"]["calls"] == 1
    assert calls_to_update(work, server) == 2  # with the one fact's translation
    after = said(facts(work))
    assert [name for name in after if after[name] != said(before)[name]] == [before[2]["id"]]
    assert server.requests[-2].prompt == "List: " + SURVEY.replace("is sound", "is quite sound").strip()

    change(work, "The north pier is quite sound.\n\n", "")
    change(work, "million. It", "million.\nIt")
    assert calls_to_update(work, server) == 0
    assert said(facts(work)) == said([*before[:2], before[3]])
    work.lineage("plan", "--strict")


def test_quotations_are_put_right_repaired_once_or_marked(work, server):
    define_facts(work, server)
    first = [
        {"fact": "cost", "quote": '"the deck  costs 1.2 million"'},
        {"fact": "time", "quote": "It takes three years."},
        {"fact": "pier", "quote": "The north peir is sound."},
        {"fact": "buses", "quote": "Buses may cross in winter."},
    ]
    repaired = [{"fact": "time", "quote": "It takes two years."}, first[3]]
    server.script({"facts": first}, {"facts": repaired})
    output = work.lineage("run").output
    rows = {row["fact"]: row for row in facts(work)}
    assert {name: row["quote"].rstrip(".") for name, row in rows.items() if not row["error"]} == {
        "cost": "The deck costs 1.2 million",
        "time": "It takes two years",
        "pier": "The north pier is sound",
    }
    assert rows["buses"]["error"] == "its quotation is not in the source" and rows["buses"]["id"] in output
    assert "It takes three years." in server.requests[1].prompt and len(server.requests) == 2 + 3
    assert [row["fact"] for row in facts(work, "german")] == ["cost", "time", "pier", None]
    assert calls_to_update(work, server) == 0
    work.lineage("plan", "--strict")

    refusal = work.edit("facts", '{"fact": "mine"}', "--row", rows["buses"]["id"], status=1).output
    assert "`quote` is not in survey.md" in refusal
    correct(work, rows["buses"]["id"], quote="buses may not cross")
    assert [fact(work, "Buses may not")[name] for name in ("status", "error", "heading")] == [
        "corrected",
        None,
        "Traffic",
    ]


def decide_on_each(work):
    """A correction, a strike, an acceptance and an added item."""
    ids = {word: fact(work, word)["id"] for word in ("deck", "takes", "pier", "Buses")}
    correct(work, ids["deck"], fact="mine")
    work.lineage("edit", "facts", "--row", ids["takes"], "--strike")
    work.lineage("accept", "facts", "--row", ids["pier"])
    correct(work, "survey.md", fact="added", quote="in winter")
    assert marks(work) == DECIDED
    return ids


DECIDED = {"deck": "corrected", "north": "accepted", "may": "unreviewed", "winter": "corrected"}


def test_decisions_follow_their_passages_through_chunks_renames_models_and_bundles(work, server):
    define_facts(work, server, chunk_size=200)
    work.lineage("run")
    decide_on_each(work)
    before = said(facts(work))

    shutil.move(work.root / "sources/survey.md", work.root / "sources/bridge.md")
    change(work, "# Survey\n", "# Survey\n\n" + "Much has come before " * 8 + "this.\n", "bridge.md")
    work.lineage("run")
    assert marks(work) == DECIDED | {"has": "unreviewed"} and before.items() <= said(facts(work)).items()
    assert len({row["text"] for row in facts(work)}) > 1 and fact(work, "deck")["path"] == "bridge.md"

    redefine(work, "seed=7", "seed=8")
    work.lineage("run")
    assert marks(work) == DECIDED | {"has": "unreviewed"}
    assert [row["quote"] for row in facts(work) if before.get(row["id"], ("",))[0] != row["fact"]] == [
        "Much has come before " * 8 + "this.",
        "Buses may not cross in winter.",
    ]

    published = facts(work)
    work.lineage("export", "bundle")
    for path in (work.root / ".lineage").glob("store.db*"):
        path.unlink()
    shutil.rmtree(work.root / "artifacts")
    work.lineage("import", "bundle")
    assert calls_of(work, server) == 0 and facts(work) == published
    work.lineage("verify")
    work.lineage("prune", "--answers", "--yes")
    change(work, "Much has", "More has", "bridge.md")
    assert calls_of(work, server) == 2 and marks(work) == DECIDED | {"has": "unreviewed"}


def test_each_decision_is_flagged_with_the_words_that_changed(work, server):
    define_facts(work, server)
    work.update()
    ids = decide_on_each(work)
    for old, new in [
        ("two years.", "two years. Or so."),
        ("sound.", "sound. Mostly so."),
        ("Buses", "Lorries"),
    ]:
        change(work, old, new)
    output = work.lineage("run").output
    assert "+The north pier is sound. Mostly so." in output and "editor's acceptance of row" in output
    flagged = {row["quote"].split()[1]: row for row in facts(work) if row["status"] == "conflict"}
    assert list(flagged) == ["deck", "takes", "north", "winter"] and len(facts(work)) == 7
    assert sum(row["fact"] is None for row in facts(work, "german")) == 4
    work.lineage("plan", "--check", status=1)

    work.lineage("resolve", "facts", "--row", ids["deck"], "--drop")
    work.lineage("resolve", "facts", "--keep")
    assert [marks(work).get(word) for word in ("deck", "takes", "north", "winter")] == [
        "unreviewed",
        None,
        "accepted",
        "corrected",
    ]

    change(work, "The north pier is sound. Mostly so.\n\n", "")
    work.update()
    assert marks(work)["north"] == "conflict"
    assert "is not in survey.md" in work.lineage("resolve", "facts", "--keep", status=1).output

    work.write("sources/other.md", "Nothing else is known.")
    (work.root / "sources/survey.md").unlink()
    output = work.lineage("run").output
    assert ids["pier"] in output and ids["takes"] in output and marks(work) == {"else": "unreviewed"}


def test_items_are_corrected_added_and_struck_in_the_saved_file(work, server):
    define_facts(work, server, {"survey.md": SURVEY, "copy.md": "It is closed in winter."})
    work.update()

    def edit(rows):
        closed, deck, _, pier, buses = rows
        blank = dict.fromkeys(deck, "")
        return [
            closed,
            deck | {"fact": "mine"},
            pier | {"status": "accepted", "reviewer": "Kim"},
            buses,
            buses | {"id": "", "fact": "added", "quote": "in winter"},
            blank | {"fact": "invented", "quote": "The south pier is cracked."},
            blank | {"fact": "unclear", "quote": "in winter."},
        ]

    save(work, edit)
    output = work.lineage("run").output
    assert marks(work) == DECIDED | {"is": "unreviewed"}
    assert "`quote` is not in any row" in output and "is in copy.md, survey.md" in output
    save(work, lambda rows: rows[:1])
    assert "may have been filtered" in work.lineage("run").output and len(facts(work)) == 5


def test_keep_reroll_rollback_and_a_prompt_that_comes_back(work, server):
    define_facts(work, server)
    work.update()
    change(work, "is sound", "is quite sound")
    work.update()
    before = said(facts(work))

    redefine(work, "List: ", "List all: ")
    work.lineage("run", "--select", "facts")
    assert said(facts(work)).keys() == before.keys() and not said(facts(work)).items() & before.items()
    redefine(work, "List all: ", "List: ")
    assert calls_to_update(work, server) == 0 and said(facts(work)) == before

    work.lineage("accept", "facts")
    redefine(work, "List: ", "List some: ")
    assert calls_of(work, server, "keep", "--select", "facts") == 0 == calls_to_update(work, server)
    assert said(facts(work)) == before and set(marks(work).values()) == {"accepted"}
    kept = work.json("show", "facts")["number"]

    buses = fact(work, "Buses")["id"]
    assert calls_of(work, server, "reroll", "facts", "--row", buses) == 1
    assert [name for name, words in said(facts(work)).items() if words != before[name]] == [buses]
    correct(work, "survey.md", fact="added", quote="in winter")
    work.lineage("edit", "facts", "--row", fact(work, "deck")["id"], "--strike")
    assert calls_of(work, server, "rollback", "facts", kept) == 0 and said(facts(work)) == before


def pdf_of(pages):
    pdf = FPDF()
    pdf.set_font("Helvetica")
    for text in pages:
        pdf.add_page()
        pdf.text(20, 100, text)
    return bytes(pdf.output())


def test_a_fact_is_on_the_page_of_its_quotation(work, server):
    pages = ["The deck costs much.", "The pier is sound.", "Buses may cross."]
    define_facts(work, server, {"survey.pdf": pdf_of(pages)})
    # With partitions, one command launches several runs, and starts steps ahead in a session of its own.
    redefine(work, "defs = ld.definitions([", IN_PARTITIONS)
    work.update()
    assert [row["page"] for row in facts(work)] == [1, 2, 3]
    assert "survey.pdf, page 3" in work.lineage("why", "german", "--row", fact(work, "Buses")["id"]).stdout
    work.write("sources/survey.pdf", pdf_of([pages[0], "", *pages[1:]]))
    assert calls_to_update(work, server) == 0 and [row["page"] for row in facts(work)] == [1, 3, 4]


@pytest.mark.parametrize("options", ["max_failed_rows=1", "max_failed_rows=1, batch=True"])
def test_a_row_that_fails_leaves_its_standing_facts_alone(work, server, options, monkeypatch):
    monkeypatch.setattr("lineage_dagster.engine.calls.batch_collector.FIRST_POLL_SECONDS", 0.01)
    define_facts(work, server, options=options)
    work.lineage("run")
    before = said(facts(work))
    change(work, "is sound", "is quite sound")
    server.respond = lambda request: "No."
    work.lineage("run")
    assert [bool(row["error"]) for row in facts(work)] == [False] * 3 + [True]
    server.respond = extractor()
    work.lineage("run")
    assert len(facts(work)) == 4 and len(said(facts(work)).items() & before.items()) == 3


def test_a_new_field_is_filled_in_beside_decided_items(work, server):
    define_facts(work, server)
    work.update()
    decide_on_each(work)
    before = {row["id"]: row["fact"] for row in facts(work) if row["status"] != "unreviewed"}
    redefine(work, "    quote: str", "    quote: str\n    topic: str")
    work.update()
    rows = facts(work)
    assert before.items() <= {row["id"]: row["fact"] for row in rows}.items() and len(rows) == 4
    assert {row["status"] for row in rows} == {"unreviewed"} and fact(work, "deck")["topic"]


def test_limit_compare_and_the_reviewed_rows(work, server):
    define_facts(work, server, {"survey.md": SURVEY, "z.md": "It is closed."})
    redefine(work, "[docs, facts,", '[ld.reviewed_asset("checked", of="facts"), docs, facts,')
    assert "The north pier" in work.lineage("run", "--select", "facts", "--limit", "1").stdout
    assert len(server.requests) == 1
    work.update()
    correct(work, fact(work, "deck")["id"], fact="mine")
    work.lineage("accept", "facts", "--row", fact(work, "pier")["id"])
    work.lineage("edit", "facts", "--row", fact(work, "Buses")["id"], "--strike")
    change(work, "is sound", "is cracked")
    work.update()
    assert [row["fact"] for row in facts(work, "checked")] == ["mine"]
    compared = work.json("compare", "facts", "--model", "other")
    assert "quote" in json.dumps(compared) and compared["agreement"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evidence": "quote"}, "no text field of the schema. Add one"),
        ({"evidence": "tone", "explode": "facts"}, "no text field of each item. Name one of: quote"),
    ],
)
def test_evidence_must_name_a_text_field(model, options, message):
    item = {"type": "object", "properties": {"quote": {"type": "string"}}}
    fields = {"facts": {"type": "array", "items": item}, "tone": {"type": "integer"}}
    with pytest.raises(DefinitionError, match=message):
        ld.llm_map_asset(
            "facts",
            over="docs",
            id_column="id",
            prompt="{{ row.text }}",
            schema={"type": "object", "properties": fields},
            model=model,
            **options,
        )


def test_words_that_are_in_two_passages_rest_on_both(work, server):
    define_facts(
        work, server, {"survey.md": "Invoices are due in 30 days.\n\nThe notice period is 30 days.\n"}
    )

    def days(request):
        found = re.findall(
            r"(\w+) [\w ]* (\d+ days)", request.prompt.replace("The ", "").removeprefix("List: ")
        )
        return {"facts": [{"fact": f"{what}: {quote}", "quote": quote} for what, quote in found]}

    server.respond = lambda request: days(request) if request.prompt.startswith("List") else "Ja."
    work.update()
    work.lineage("accept", "facts", "--row", facts(work)[1]["id"])
    change(work, "is 30", "is 60")
    work.update()
    assert sorted((row["fact"], row["status"]) for row in facts(work)) == [
        ("Invoices: 30 days", "unreviewed"),
        ("notice: 30 days", "conflict"),
    ]
    work.lineage("resolve", "facts", "--drop")
    assert [row["fact"] for row in facts(work)] == ["Invoices: 30 days", "notice: 60 days"]


def test_a_correction_that_quotes_a_neighbour_does_not_take_its_place(work, server):
    define_facts(work, server)
    work.update()
    buses = fact(work, "Buses")
    correct(work, fact(work, "pier")["id"], quote="Buses may not cross")
    change(work, "The north pier is sound.", "Nothing else matters.")
    work.update()
    assert said([buses]).items() <= said(facts(work)).items()


def test_items_of_a_table_name_their_row_and_show_its_latest_shared_fields(work, server):
    define_facts(work, server)
    redefine(work, 'document_asset("docs", "sources/**/*", chunk_size=4000)', 'table_asset("docs", "t.csv")')
    redefine(work, "    facts: list[Fact]", "    facts: list[Fact]\n    count: int")
    extract = extractor()

    def counting(request):
        answer = extract(request)
        return answer if isinstance(answer, str) else answer | {"count": len(answer["facts"])}

    server.respond = counting
    work.write("t.csv", 'id,text\nT-1,"It is slow.\n\nIt is dear."\n')
    work.update()
    before = facts(work)[0]
    work.write("t.csv", "id,text\nT-1,It is slow.\n")
    work.update()
    assert (before["source_id"], before["count"]) == ("T-1", 2)
    assert facts(work) == [before | {"count": 1, "text": "It is slow."}]
