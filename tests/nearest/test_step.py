"""`nearest_asset` as a step: its result, its plan, its history and bad input."""

import re
import tracemalloc

import dagster as dg
import pandas as pd
import pytest

import lineage_dagster as ld
from lineage_dagster.engine.makers import nearest
from lineage_dagster.files.text import MEGABYTE
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.testing import Reply
from tests.steps.test_evidence import pdf_of
from tests.support.matching import (
    CHOICE,
    OURS,
    THEIRS,
    choosing,
    define_search,
    matches,
    planned,
    write_products,
)
from tests.support.tickets import calls_to_update
from tests.support.workspace import shown, states

NAMES = {"id_column": "id", "query": "{{ row.name }}", "text": "{{ row.name }}"}


def giving(key, value, **options):
    return dg.asset(name=key, **options)(lambda: value)


def rows(*names):
    return [{"id": number, "name": name} for number, name in enumerate(names, 1)]


def ids_in(result, key):
    return [[match["id"] for match in own] for own in result.output_for_node(key)["matches"]]


def test_only_changed_shortlists_are_asked_about_and_the_plan_says_which(work, server, monkeypatch):
    server.respond = choosing
    define_search(work, rest=CHOICE)
    assert planned(work, "chosen")["certain"]["calls"] == 3 and planned(work, "near")["state"] == "reused"
    assert calls_to_update(work, server) == 3 and states(work, only_stale=True) == {}
    assert matches(work) == {"1": ["9", "10"], "2": ["12", "13"], "3": ["14", "15"]}
    [first] = work.json("show", "near", "--row", "1")["value"]
    assert first["matches"][0] == {"id": "9", "name": THEIRS["9"], "price": "5"}
    assert not (work.root / "artifacts" / "near.csv").exists()

    write_products(work, "theirs", dict(reversed(THEIRS.items())) | {"2": "Canon CLI8M Ink Tank"}, price="6")
    assert planned(work, "chosen")["certain"]["calls"] == 1 == calls_to_update(work, server)
    assert matches(work)["3"] == ["2", "14"]
    assert "row 3: matches: 15 left; 2 came; 14 changed in price\n" in work.lineage("diff", "near").stdout

    work.lineage("export", "bundle")
    monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{work.root}/other.db")
    work.lineage("import", "bundle")
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    assert calls_to_update(work, server) == 0 and states(work, only_stale=True) == {}
    for verb in ("log", "blame", "why", "verify"):
        work.lineage(verb, *["near"] * (verb != "verify"))


def test_each_version_is_what_a_new_store_would_make(work, monkeypatch):
    def search(ours, theirs, store):
        monkeypatch.setenv("LINEAGE_STORE", f"sqlite:///{work.root}/{store}.db")
        near = ld.nearest_asset("near", over="ours", among="theirs", k=2, **NAMES)
        return shown(
            work.materialize(giving("ours", pd.DataFrame(ours)), giving("theirs", theirs), near), "near"
        )

    ours = rows(
        *(f"{colour} {thing}" for colour in ("red", "blue", "green") for thing in ("hat", "sock", "tie"))
    )
    theirs = rows(*(f"{row['name']} {size}" for row in ours for size in ("small", "large")))
    assert search(ours, theirs, "kept")["rows_searched"] == 9
    ours[0]["name"], ours[1]["name"] = "green sock", None
    theirs[4]["name"], theirs[17]["name"] = "", "blue hat"
    del theirs[9]
    built, fresh = (search(ours, theirs, store) for store in ("kept", "new"))
    assert built["content_hash"] == fresh["content_hash"]
    assert search([*ours, {"id": 77, "name": "red tie"}], theirs, "kept")["rows_searched"] == 1


def test_empty_and_equal_texts_and_empty_tables_fail_no_other_row(work):
    some = rows("red hat", None, " ?! ", "red hat", "blue sock" + " " * 4_000_000 + ".")
    pairs = [{"shop": shop, "sku": 1, "name": "hat"} for shop in ("a", "b")]
    result = work.materialize(
        giving("some", some),
        giving("none", pd.DataFrame()),
        giving("pairs", pairs),
        ld.nearest_asset("itself", over="some", among="some", k=1, **NAMES),
        ld.nearest_asset("in_none", over="some", among="none", **NAMES),
        ld.nearest_asset("of_none", over="none", among="some", **NAMES),
        ld.nearest_asset("by_two", over="pairs", among="pairs", **NAMES | {"id_column": ["shop", "sku"]}),
        ld.nearest_asset(
            "again",
            over="itself",
            among="pairs",
            among_id_column=["shop", "sku"],
            column_prefix="shop_",
            **NAMES,
        ),
    )
    assert ids_in(result, "itself") == [[4], [], [], [1], [1]]
    assert "no letter or digit for 2 rows of some: 2, 3" in shown(result, "itself")["warning"]
    assert "red hat" not in shown(result, "itself")["preview"]
    assert ids_in(result, "in_none") == [[]] * 5 and "none has no rows" in shown(result, "in_none")["warning"]
    assert ids_in(result, "of_none") == []
    assert result.output_for_node("again")["shop_matches"][0] == pairs
    expected = Table.from_records(
        [row | {"matches": [other]} for row, other in zip(pairs, pairs[::-1], strict=True)]
    )
    assert shown(result, "by_two")["content_hash"] == Value.of(expected).digest


def test_a_row_that_an_earlier_step_has_no_answer_for_is_no_match(work, server, model):
    server.respond = lambda request: Reply("No.", status=400) if "sock" in request.prompt else request.prompt
    asked = {"id_column": "id", "model": model, "max_failed_rows": 1}
    result = work.materialize(
        giving("things", rows("red hat", "red sock", "red tie")),
        ld.llm_map_asset("said", over="things", prompt="{{ row.name }}", **asked),
        ld.nearest_asset("near", over="said", among="said", **NAMES | {"text": "A {{ row.output }}"}),
        ld.llm_map_asset("last", over="near", prompt="{{ row.output }}!", column_prefix="last_", **asked),
    )
    assert ids_in(result, "near") == [[3], [1, 3], [1]]
    assert sorted(prompt for prompt in server.prompts if "!" in prompt) == ["red hat!", "red tie!"]


def test_all_partitions_of_a_table_are_searched(work):
    shops = dg.StaticPartitionsDefinition(["a", "b"])
    work.write("a.csv", "id,name\n1,red hat\n")
    work.write("b.csv", "id,name\n2,blue sock\n")
    stock = ld.table_asset("stock", work.root / "{partition_key}.csv", partitions_def=shops)
    for shop in "ab":
        work.materialize(stock, partition_key=shop)
    near = ld.nearest_asset("near", over="wanted", among="stock", k=1, **NAMES)
    result = work.materialize(
        stock, giving("wanted", rows("socks", "hats")), near, selection=["wanted", "near"]
    )
    assert ids_in(result, "near") == [["2"], ["1"]]


def test_why_leads_to_the_matches_pages_and_a_report_shares_none_of_their_text(work, server):
    work.write("sources/lease.md", "# Rent\n\nThe rent is 900 a month.\n")
    work.write("sources/pets.md", "# Pets\n\nNo dogs are allowed.\n")
    work.write("questions.csv", "id,question\nq1,How much is the rent?\nq2,Are dogs allowed?\n")
    work.define("""
        docs = ld.document_asset("docs", "sources/*")
        questions = ld.table_asset("questions", "questions.csv")
        near = ld.nearest_asset(
            "near", over=questions, among=docs, id_column="id", query="{{ row.question }}",
            text="{{ row.text }}", k=1,
        )
        answers = ld.llm_map_asset(
            "answers", over=near, id_column="id", prompt="{{ row.matches }}", model=model
        )
        defs = ld.definitions([docs, questions, near, answers])
    """)
    assert "prints `position`" in work.lineage("run").output
    for key in ("near", "answers"):
        said = work.lineage("why", key, "--row", "q2").stdout
        assert "match pets.md: # Pets No dogs are allowed." in said and 'pets.md, under "Pets"' in said
        assert "lease" not in said
    assert "no row 'q3'" in work.lineage("why", "near", "--row", "q3", status=2).output
    work.lineage("report", "--output", "report.html")
    assert "900 a month" not in (work.root / "report.html").read_text()


def test_a_text_is_erased_once_it_has_left_the_searched_table(work):
    define_search(work)
    work.lineage("run")
    write_products(work, "theirs", THEIRS | {"9": "Sony Radio"})
    work.lineage("run")
    work.lineage("prune", "--erase", "STR-DG720", "--yes")
    write_products(work, "ours", OURS | {"4": "A radio by Sony"})
    work.lineage("run")
    assert "9" in matches(work)["4"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"k": 0}, "k= takes a whole number"),
        ({"query": "name"}, "query= is a template that reads `row`"),
        ({"text": "{{ row.name }} {{ notes }}"}, "text= is a template that reads `row` and nothing else"),
        ({"among_id_column": []}, "among_id_column= takes"),
        ({"model": "text-embedding-3-small"}, "model= takes a Model"),
        ({"model": ld.Model.local()}, "makes no embeddings"),
    ],
)
def test_a_bad_argument_is_named(options, said):
    with pytest.raises(ld.LineageError, match=f"near: .*{said}"):
        ld.nearest_asset("near", over="a", among="b", **NAMES | options)


def test_yaml_gives_the_same_step(work):
    class Context:
        path = work.root

    written = "{key: near, over: a, among: b, id_column: [x, y], llm: e, "
    written += "query: '{{ row.q }}', text: '{{ row.t }}'}"
    component = ld.LineageComponent.resolve_from_yaml(f"models: {{e: {{name: m}}}}\nnearest: [{written}]")
    texts = {"query": "{{ row.q }}", "text": "{{ row.t }}"}
    near = ld.nearest_asset("near", over="a", among="b", id_column=["x", "y"], model=ld.Model("m"), **texts)
    assert component.build_defs(Context()).assets[0].code_versions_by_key == near.code_versions_by_key


def test_a_bad_table_is_named(work):
    among = {"text": "Just words.", "twice": rows("a") * 2, "other": [{"id": 1, "title": "a"}]}
    assets = [giving("ours", rows("a")), *(giving(*pair) for pair in among.items())]
    assets += [ld.nearest_asset(f"in_{key}", over="ours", among=key, **NAMES) for key in among]
    events = work.materialize(*assets, succeed=False).get_step_failure_events()
    said = {event.step_key: event.step_failure_data.user_failure_data.description for event in events}
    assert "text is not a table. among= takes" in said["in_text"]
    assert "choose another among_id_column" in said["in_twice"]
    assert "Row 1 of other: the text, line 1: there is no field `name`" in said["in_other"]


def test_a_result_past_the_limit_is_refused_without_being_held(work, monkeypatch):
    make_result, peaks = nearest.NearestMaker._result, []

    def traced(maker, found):
        tracemalloc.start()
        try:
            return make_result(maker, found)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    monkeypatch.setattr(nearest.NearestMaker, "_result", traced)
    monkeypatch.setattr(nearest, "MAX_VALUE_BYTES", 16 * MEGABYTE)
    ours = giving("ours", [row | {"notes": "x" * 10_000} for row in rows(*["hat"] * 100)])
    near = ld.nearest_asset("near", over="ours", among="ours", k=20, **NAMES)
    [event] = work.materialize(ours, near, succeed=False).get_step_failure_events()
    assert "near would be over 16 MB" in event.step_failure_data.user_failure_data.description
    assert max(peaks) < 8 * MEGABYTE


def test_a_quotation_leads_to_its_page_and_only_a_rows_own_matches_can_be_cited(work, server):
    def respond(request):
        if request.prompt.startswith("Cite"):
            return "They may [zoo.md]." if len(request.body["messages"]) == 1 else "They may."
        return {"quote": "Buses may cross."}

    server.respond = respond
    work.write("sources/survey.pdf", pdf_of(["The deck costs much.", "Buses may cross."]))
    work.write("sources/zoo.md", "Lions sleep.\n")
    work.write("questions.csv", "id,question\nq1,May buses cross?\n")
    work.define("""
        docs = ld.document_asset("docs", "sources/*")
        questions = ld.table_asset("questions", "questions.csv")
        near = ld.nearest_asset(
            "near", over=questions, among=docs, id_column="id", query="{{ row.question }}",
            text="{{ row.text }}", k=1,
        )
        printed = "{% for m in row.matches %}[{{ m.id }}] {{ m.text }}{% endfor %}"
        quoted = ld.llm_map_asset(
            "quoted", over=near, id_column="id", prompt=printed, evidence="quote", model=model,
            schema={"type": "object", "properties": {"quote": {"type": "string"}}},
        )
        cited = ld.llm_reduce_asset(
            "cited", over=near, id_column="id", by="question", cites=docs, combine="{{ parts }}", model=model,
            prompt="Cite " + printed.replace("row.", "rows[0]."), recovery=ld.Recovery(0, 1),
        )
        defs = ld.definitions([docs, questions, near, quoted, cited])
    """)
    work.update()
    assert re.findall(r"survey.pdf, page (.)", work.lineage("why", "quoted", "--row", "q1").stdout) == [
        "2",
        "1",
    ]
    assert "match survey.pdf" in work.lineage("why", "cited", "--row", "May buses cross?").stdout
    assert any("it cites [zoo.md], which is not" in prompt for prompt in server.prompts)
