"""Many rows to one result. The model sends its prompt back, so a result shows just which rows are in it."""

import json
import shutil
from types import SimpleNamespace

import pytest

import lineage_dagster as ld
from lineage_dagster.testing import Reply
from tests.support.reports import copying, define_report, sections
from tests.support.tickets import as_csv, calls_of, calls_to_update, redefine
from tests.support.workspace import states

PROJECT = """
def cites_its_rows(text, rows):
    if unknown := set(text.split()) - {row.body for row in rows}:
        raise ValueError(f"{min(unknown)} is not among the rows")

table = ld.table_asset("table", "table.csv")
prompt = "{{ rows | join(' ', attribute='body') }}"
shared = dict(prompt=prompt, combine="{{ parts | join(' ') }}", max_rows=4)
options = shared | dict(OPTIONS)
summary = ld.llm_reduce_asset("summary", over="table", id_column="id", model=model, **options)
defs = ld.definitions([table, summary])
"""
both_kinds = pytest.mark.parametrize("by", ["", "by='team',"], ids=["whole", "grouped"])


def rows(count):
    return [{"id": n, "body": f"w{n}", "team": "red", "note": ""} for n in range(count)]


def define(work, server, table, options=""):
    server.respond = copying
    work.write("table.csv", as_csv(table))
    work.define(PROJECT.replace("OPTIONS", options))


def result(work):
    value = work.json("show", "summary")["value"]
    return (value if isinstance(value, str) else value[0]["output"]).split()


def row_of(by):
    return ["--row", "red"] if by else []


def bodies(table):
    return [row["body"] for row in table]


@both_kinds
def test_a_change_costs_the_calls_above_it_and_the_plan_says_so(work, server, by):
    define(work, server, table := rows(60), by)
    planned = work.json("plan")
    assert (
        planned["certain"]["calls"] + planned["possible"]["calls"]
        == (cold := calls_to_update(work, server))
        > 20
    )
    assert result(work) == bodies(table)
    table[5]["note"] = "unread"
    work.write("table.csv", as_csv(table[::-1]))
    assert calls_to_update(work, server) == 0
    table[30]["body"] = "changed"
    work.write("table.csv", as_csv(table))
    planned = work.json("plan")
    assert planned["certain"]["calls"] == 1
    assert 1 + planned["possible"]["calls"] == calls_to_update(work, server) <= min(5, planned["most_calls"])
    del table[12]
    work.write("table.csv", as_csv(table))
    assert calls_to_update(work, server) < cold / 2
    assert result(work) == bodies(table) and states(work, only_stale=True) == {}


def test_groups_are_rows_and_one_that_fits_makes_one_call(work, server):
    table = [
        {"id": n, "body": f"w{n}", "team": team, "rank": 12 - n}
        for n, team in enumerate(["b", "a ", "a", "", "a"])
    ]
    define(
        work,
        server,
        table,
        "by='Team', order_by='rank', prompt='{{ group }}: {{ rows | join(attribute=\"body\") }}'",
    )
    assert "`Team` is empty in row 3" in work.lineage("run").output
    assert work.text("summary") == "team,output,error\n(none),(none): w3,\na,a: w4w2w1,\nb,b: w0,"
    assert len(server.requests) == 3


@both_kinds
def test_no_call_is_longer_than_max_chars(work, server, by):
    define(work, server, rows(40), f"{by} max_rows=30, max_chars=20")
    server.respond = lambda request: request.prompt.split()[0]
    work.update()
    assert max(map(len, server.prompts)) <= 20 and set(" ".join(server.prompts).split()) == set(
        bodies(rows(40))
    )
    server.requests.clear()
    work.write("table.csv", as_csv([*rows(40), {**rows(42)[41], "body": "x" * 21}]))
    assert "only row 41 is longer than max_chars=20" in work.lineage("run", status=1).output
    assert server.requests == []


@both_kinds
def test_a_cap_loses_nothing_and_a_fresh_clone_replays(work, server, monkeypatch, by):
    define(work, server, rows(30), by)
    with monkeypatch.context() as capped:
        capped.setenv("LINEAGE_MAX_CALLS", "5")
        assert calls_of(work, server, status=1) == 5
    work.update()
    assert len(set(server.prompts)) == len(server.prompts)
    work.lineage("export", "bundle")
    before = work.artifacts()
    for name in ("artifacts", ".lineage"):
        shutil.rmtree(work.root / name)
    work.lineage("import", "bundle")
    monkeypatch.setenv("LINEAGE_MODE", "replay")
    work.materialize(*work.assets())
    assert work.artifacts() == before
    work.lineage("verify")
    work.write("table.csv", as_csv(rows(31)))
    assert "no stored answer" in work.lineage("run", status=1).output


@both_kinds
def test_a_correction_stands_until_its_rows_change(work, server, by):
    define(work, server, table := rows(20), by)
    work.update()
    work.edit("summary", "By hand", *row_of(by))
    redefine(work, "seed=7", "seed=8")
    table[3]["note"] = "unread"
    work.write("table.csv", as_csv(table))
    assert calls_to_update(work, server) == 0 and result(work) == ["By", "hand"]
    work.write("table.csv", as_csv(table[1:]))
    said = work.lineage("run", status=1).output
    assert "made before a change" in said and "--revise" not in said
    work.lineage("resolve", "summary", "--drop")
    assert result(work) == bodies(table[1:])


@both_kinds
def test_keep_accept_reroll_rollback_and_compare(work, server, by):
    define(work, server, rows(20), by)
    work.update()
    redefine(work, "seed=7", "seed=8")
    assert calls_of(work, server, "keep") == calls_to_update(work, server) == 0
    work.lineage("accept", "summary")
    redefine(work, "seed=8", "seed=9")
    assert calls_to_update(work, server) == 0
    assert calls_of(work, server, "compare", "summary") > 5
    server.script("Another")
    assert calls_of(work, server, "reroll", "summary", *row_of(by)) == 1
    assert result(work) == ["Another"] and calls_to_update(work, server) == 0
    work.lineage("rollback", "summary", 1)
    assert result(work) == bodies(rows(20)) and states(work, only_stale=True) == {}
    assert work.text("summary", "--prompt", *row_of(by)).startswith("w0 w1")
    work.lineage("report")
    work.lineage("report", "--history")


@both_kinds
def test_a_validator_sees_the_rows_under_each_call_and_under_a_correction(work, server, by):
    define(
        work, server, rows(9), f"{by} validators=[cites_its_rows], recovery=ld.Recovery(1, 0), concurrency=1"
    )
    server.script("w8")
    work.update()
    assert (
        result(work) == bodies(rows(9))
        and "w8 is not among the rows" in work.lineage("why", "summary", *row_of(by)).stdout
    )
    assert "w77 is not among" in work.edit("summary", "w77", *row_of(by), status=1).output
    work.write("table.csv", as_csv([*rows(8), {**rows(9)[8], "body": "new"}]))
    assert work.json("plan")["certain"]["calls"] == 1


def test_a_failed_group_is_tried_again_alone(work, server):
    define(
        work,
        server,
        [row | {"team": "ab"[row["id"] % 2]} for row in rows(20)],
        "by='team', max_failed_rows=1",
    )
    server.respond = lambda request: Reply(refusal="No") if "w7" in request.prompt else copying(request)
    work.update()
    assert [bool(row["error"]) for row in work.json("show", "summary")["value"]] == [False, True]
    server.respond = copying
    assert calls_to_update(work, server) <= 3


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"prompt": "Hi"}, "never reads `rows`"),
        ({"combine": "{{ parts }} {{ rows }}"}, "Only prompt="),
        ({"max_rows": 1}, "2 or more"),
        ({"by": "output"}, "both the column of groups"),
        ({"on_conflict": "flag"}, "for a table"),
        ({"validators": [lambda a, b, c: True]}, "then `rows`"),
    ],
)
def test_a_reduce_that_cannot_work_is_refused_at_load(model, options, said):
    given = {"prompt": "{{ rows }}", "combine": "{{ parts }}", **options}
    with pytest.raises(ld.LineageError, match=said):
        ld.llm_reduce_asset("x", over="t", id_column="id", model=model, **given)


def test_the_component_declares_documents_lists_and_reduces(work, server):
    work.write("sources/a.md", "cost:high risk:fire")
    items = {"type": "array", "items": {"type": "object", "properties": {"topic": {}, "claim": {}}}}
    table = {"over": "docs", "id_column": "id", "prompt": "{{ row.text }}", "explode": "claims"}
    reduce = {"over": "claims", "id_column": "id", "prompt": "{{ rows[0].claim }}", "combine": "{{ parts }}"}
    attributes = {
        "models": {"default": {"name": "gpt-4o-mini"}},
        "documents": [{"key": "docs", "path": str(work.root / "sources/*"), "chunk_size": 100}],
        "prompts": [
            {"key": "claims", **table, "output_schema": {"type": "object", "properties": {"claims": items}}},
            {"key": "sections", **reduce, "by": "topic", "order_by": ["path", "position"]},
        ],
    }
    server.respond = copying
    defs = ld.LineageComponent.resolve_from_dict(attributes).build_defs(SimpleNamespace(path=work.root))
    assert work.materialize(*defs.assets).output_for_node("sections")["output"].tolist() == ["high", "fire"]


def test_a_column_of_lists_gives_a_group_for_each_item(work, server):
    teams = [["red", "blue"], ["blue", "red", "red"], ["blue"], [], None]
    define(work, server, rows(1), "by='team', validators=[cites_its_rows]")
    redefine(work, "table.csv", "table.json")
    work.write("table.json", json.dumps([row | {"team": teams[row["id"]]} for row in rows(5)]))
    work.update()
    groups = {row["team"]: row["output"] for row in work.json("show", "summary")["value"]}
    assert groups == {"(none)": "w3 w4", "blue": "w0 w1 w2", "red": "w0 w1"}
    assert "table" in work.lineage("why", "summary", "--row", "red").stdout


def test_chunks_and_items_go_in_their_documents_order(work, server):
    words = [f"w{n}" for n in range(90)]
    paragraphs = [" ".join(f"cost:{word}" for word in words[n : n + 6]) for n in range(0, 90, 6)]
    notes = {"2.md": "\n\n".join(paragraphs[:10]), "10.md": "\n\n".join(paragraphs[10:])}
    define_report(work, server, notes, reduce_options="max_rows=16")
    work.update()
    assert work.text("everything").split() == sections(work)["cost"].split() == words
    work.write("sources/2.md", f"cost:first {notes['2.md']}")
    assert calls_to_update(work, server) <= 4
    assert work.text("everything").split() == ["first", *words]
