"""Table files as people save them: the same table, or a message that names the cause."""

import datetime as dt
import json
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lineage_dagster as ld
from lineage_dagster.errors import DefinitionError
from lineage_dagster.files import patterns
from lineage_dagster.files.tables import TableOptions, columns
from tests.support.table_files import CLEAN, TABLE, read, refused

pytestmark = pytest.mark.quick
QUALTRICS = 'id,Q1\nResponse,How was it?\n"{""ImportId"":""id""}","{""ImportId"":""QID1""}"\nR_1,Fine\n'


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n , ,\n"),
        CLEAN.replace("é", "e\u0301"),
        "id;full name;score\n007;Núñez, José;1.10\n008;NA;",
        "id\tfull name\tscore\n007\tNúñez, José\t1.10\n008\tNA\t\n",
        "sep=~\nid~full name~score\n007~Núñez, José~1.10\n008~NA~\n",
        ' ID , Full  Name ,SCORE\n007 , "Núñez, José", 1.10\n008, NA,\n',
        "Scores\n\n" + CLEAN,
        "Scores,,\n" + CLEAN,
        "# Exported: 2024-01-31\n# Source: survey\n" + CLEAN,
        "Scores, March\n\nid;full name;score\n007;Núñez, José;1.10\n008;NA;",
    ],
)
def test_csv_reads_the_same_however_it_was_saved(saved, content):
    assert read(saved(content)) == TABLE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,text\n1,"two\nlines"\n2,Hello, world\n', "line 4: the row has 3 cells"),
        ("id,text,note\n1,a,\n2,Hello, world,\n", "line 3: the row has 4 cells"),
        ("id;text\n1;a\n2\n3;c\n", "line 3: the row has 1 cells"),
        ('id,text\n1,"open\n2,b\n', "line 2: a quote opens"),
        ('id,text\n1,"open\n2,"b"\n', "line 2: a quote opens"),
        ("id,text,\n1,a,b\n", "line 2: column 3 holds 'b' but has no name"),
        ("id;price, net\n1;2,5\n", "both ',' and ';'"),
        ("comment\nHello, world\nGood, bye\n", "title or the name of the only column"),
        ("comment\nFine\n\nHello, world\n", "title or the name of the only column"),
        ("Comments\n\ncomment\nFine\n", "header_row=3"),
        ("1,Fine,x\n2,Bad,y\n", "looks like data"),
        ("Exported,2024-01-31\nid,text\n1,a\n", "looks like data"),
        ("Source,survey\n\nid,text\n1,a\n2,b\n", "header_row=3"),
        ("id,mass\n,(kg)\n1,2\n", "line 2: this looks like a row of units"),
        ("id,text\n1,a\nid,text\n2,b\n", "line 3: this repeats the header"),
        ("\ufeffid,text\n1,a\n" * 2, "line 3: this repeats the header"),
        pytest.param(
            ('\ufeff"id","text"\n' + "1,a\n" * 1200) * 2, "line 1202: this repeats the header", id="joined"
        ),
        ('item,cost\na,1000\nb,2\nTotal,"$1,002"\n', "line 4: this looks like a row of totals"),
        ("a,b,c\n1,2,3\n,,\nSource: survey,,\n", "line 4: this looks like a note"),
        ("Respondent,Age?,Happy?\n,Response,Response\n11,40,Yes\n", "line 2: this is a survey's second row"),
        (
            "Respondent,Pets?,\n,Cat,Other (please specify)\n11,Cat,\n",
            "line 2: this is a survey's second row",
        ),
        ("```csv\nid,text\n1,a\n```\n", "Markdown fence"),
        ("Here is the table, as asked:\n\n~~~\nid,text\n1,a\n~~~\n", "Markdown fence"),
        ("Town,Sales,,Costs,\n,Q1,Q2,Q1,Q2\nAsh,1,2,3,4\n", "line 1: the header seems to have two rows"),
        (",Sales,,Costs,\nTown,Q1,Q2,Q1,Q2\nAsh,1,2,3,4\n", "header_row=2"),
        ("Town,Sales,Sales\nName,Q1,Q2\nAsh,1,2\nElm,3,4\n", "two rows"),
        ("Id,Owner,\n,First,Last\nA,Ada,Quill\n", "two rows"),
        (" \n", "is empty"),
    ],
)
def test_a_doubtful_csv_is_refused_with_the_cause(saved, content, message):
    with refused(message):
        read(saved(content))


@pytest.mark.parametrize(
    ("content", "options", "table"),
    [
        ("id;price, net\n1;2,5\n", {"separator": ";"}, {"id": ["1"], "price,_net": ["2,5"]}),
        ('"Scores,x\n\na,b\n1,2\n', {"header_row": 3}, {"a": ["1"], "b": ["2"]}),
        ("a,b\nx,1\nTotal,1\n", {"header_row": 1}, {"a": ["x", "Total"], "b": ["1", "1"]}),
        ("tags\na;b\nc;d\n", {"header_row": 1}, {"tags": ["a;b", "c;d"]}),
        ('text\nFine\n"a, b"\nc; d\n', {}, {"text": ["Fine", "a, b", "c; d"]}),
        (",a,b\n0,x,y\n", {}, {"column_1": ["0"], "a": ["x"], "b": ["y"]}),
        ('a,b\n1,"  x\r\n\r\n  y"\n', {}, {"a": ["1"], "b": ["  x\n\n  y"]}),
        ("a,b\n", {}, {"a": [], "b": []}),
        ("Tag,tag ,tag_2\na,b,c\n", {}, {"tag": ["a"], "tag_3": ["b"], "tag_2": ["c"]}),
        ("a,b\nx,1\nTotal,1\n", {"last_row": 2}, {"a": ["x"], "b": ["1"]}),
        ("a,b\n1,Łódź\n".encode("cp1250"), {"encoding": "Windows-1250"}, {"a": ["1"], "b": ["Łódź"]}),
        ("a,b\n1,Крыша протекает\n".encode("cp1251"), {}, {"a": ["1"], "b": ["Крыша протекает"]}),
        (
            "id,miasto\n1,Łódź\n2,Gdańsk\n".encode("cp1250"),
            {},
            {"id": ["1", "2"], "miasto": ["Łódź", "Gdańsk"]},
        ),
        ("id,πόλη\n1,Θεσσαλονίκη\n".encode("cp1253"), {}, {"id": ["1"], "πόλη": ["Θεσσαλονίκη"]}),
        ("id,名前\n1,山田太郎\n".encode("cp932"), {}, {"id": ["1"], "名前": ["山田太郎"]}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}, TABLE),
        ('id,code\n1,"See:\n```\nx\n```"\n', {}, {"id": ["1"], "code": ["See:\n```\nx\n```"]}),
        ("id,kind\n,Question\n2,Response\n", {}, {"id": ["", "2"], "kind": ["Question", "Response"]}),
        (QUALTRICS, {}, {"id": ["R_1"], "q1": ["Fine"]}),
        ('a\tb\n1\t"Up" is good\n2\tb\n', {}, {"a": ["1", "2"], "b": ['"Up" is good', "b"]}),
        ('a\tb\n1\t"so\n2\tb\n3\t5"\n', {}, {"a": ["1", "2", "3"], "b": ['"so', "b", '5"']}),
        ('a\tb\n1\t"two\nlines"\n2\t"a ""b"""\n', {}, {"a": ["1", "2"], "b": ["two\nlines", 'a "b"']}),
        ('"a"\t"b"\n""\t""\n"1"\t"x"\n" "\t\n""\n', {}, {"a": ["1"], "b": ["x"]}),
        ('"a"\t"b"\n""""\t""\n"1"\t"x"\n', {}, {"a": ['"', "1"], "b": ["", "x"]}),
        ('"Ticket\nid"\tb\n1\t"say ""no"""\n', {}, {"ticket_id": ["1"], "b": ['say "no"']}),
        (
            '"Tickets\nof May"\t\t\na\tb\tc\n1\t"say ""no"""\tx\n',
            {},
            {"a": ["1"], "b": ['say "no"'], "c": ["x"]},
        ),
        ('"May" tickets\na\tb\n1\t"say ""no"""\n', {}, {"a": ["1"], "b": ['say "no"']}),
        (
            'a\t"b\nc"\td\n1\t2\t3\n4\t5\t6\n7\t8\t9\n',
            {},
            {"a": list("147"), "b_c": list("258"), "d": list("369")},
        ),
        ('"May tickets\na\tb\n1\t5"\n', {"separator": "\t"}, {"a": ["1"], "b": ['5"']}),
        ('a\tb\n1\t"Do:\n1.\tOpen ""File"""\n', {}, {"a": ["1"], "b": ['Do:\n1.\tOpen "File"']}),
        ('"a"\t"b"\n"1"\t"x\ny\tz"\n', {}, {"a": ["1"], "b": ["x\ny\tz"]}),
        ('a\t"b\nc"\td\n1\t2\t3\n', {}, {"a": ["1"], "b_c": ["2"], "d": ["3"]}),
        ('"May" tickets\na\tb\n1\t"Up" is good\n', {}, {"a": ["1"], "b": ['"Up" is good']}),
        ('a\tb\n1\t"so\n2\t5"\nSource: desk\n', {"last_row": 3}, {"a": ["1", "2"], "b": ['"so', '5"']}),
        ('a,b\n1,x\n"Open" means not closed\n', {"last_row": 2}, {"a": ["1"], "b": ["x"]}),
        ('a\tb\n1\t"two\nlines"\nSource: desk\n', {"last_row": 2}, {"a": ["1"], "b": ["two\nlines"]}),
    ],
)
def test_unusual_tables(saved, content, options, table):
    assert read(saved(content), **options) == table


@pytest.mark.parametrize("uneven", [1, 2, 4])
def test_stray_quotes_take_in_no_rows_although_one_row_is_uneven(saved, uneven):
    lines = ["a\tb", '1\t"so', "2\tx", '3\t5"', "4\ty", "5\tz"]
    lines[uneven] += "\tmore"
    with refused(f"line {uneven + 1}"):
        read(saved("\n".join(lines)))


def test_a_cell_may_be_longer_than_the_csv_module_allows(saved):
    assert read(saved(f"id,text\n1,{'x' * 200_000}\n"))["text"] == ["x" * 200_000]


def column(saved, kind, cells, separator="\t"):
    lines = [f"id{separator}The Value", *(f"1{separator}{cell}" for cell in cells)]
    return read(saved("\n".join(lines)), types={"the value": kind})["the_value"]


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        (int, ["007", "", "12.0", "1,234,567"], [7, None, 12, 1234567]),
        (float, ["1.234", "\u22122e3"], [1.234, -2000.0]),
        (float, ["1.234", "2,5"], [1234.0, 2.5]),
        ("decimal", ["1.10", "1,234"], [Decimal("1.10"), Decimal("1234")]),
        (bool, ["TRUE", "no"], [True, False]),
        ("date", ["01/02/2024", "31/01/2024"], [dt.date(2024, 2, 1), dt.date(2024, 1, 31)]),
        ("date", ["01/02/2024", "1/31/2024"], [dt.date(2024, 1, 2), dt.date(2024, 1, 31)]),
        ("date", ["2024-02-01", "1 Feb 2024", "February 1, 2024"], [dt.date(2024, 2, 1)] * 3),
        ("datetime", ["2024-01-31T00:05", "1/31/2024 12:05 AM"], [dt.datetime(2024, 1, 31, 0, 5)] * 2),
    ],
)
def test_declared_types(saved, kind, cells, values):
    assert repr(column(saved, kind, cells)) == repr(values)


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        ("date", ["2024-01-31", "01/02/2024"], "line 3: '01/02/2024' in column 'the_value' is ambiguous"),
        ("date", ["31/01/2024", "01/31/2024"], "line 3"),
        ("date", ["1/31/24"], "cannot be read as date"),
        ("date", ["2024-01-31 10:00"], "has a time of day"),
        (float, ["1,234"], "could be 1234.0 or 1.234"),
        (float, ["1.234"], "ambiguous"),
        (float, ["NaN"], "cannot be read as float"),
        (float, ["1e999"], "too large"),
        (int, ["1.5"], "not a whole number"),
        (int, ["1.23457E+15"], "lost its last digits"),
        (bool, ["maybe"], "true or false"),
    ],
)
def test_declared_types_never_guess(saved, kind, cells, message):
    with refused(message):
        column(saved, kind, cells, separator=";")


def test_options_that_do_not_fit_the_file(saved):
    with refused("Did you mean `score`?"):
        read(saved(CLEAN), types={"scores": int})
    with refused("line 9: there are no column names"):
        read(saved(CLEAN), header_row=9)
    with refused("`sheet=` does not apply", DefinitionError):
        read(saved(CLEAN), sheet="Data")
    with refused("not in a known table format"):
        read(saved(CLEAN, "t.numbers"))


@pytest.mark.parametrize(
    "options",
    [
        {"types": {"a": list}},
        {"types": {"a": "number"}},
        {"types": {"a": int, "A": int}},
        {"types": ["a"]},
        {"sheet": 1},
        {"separator": "tab"},
        {"header_row": 0},
        {"header_row": True},
    ],
)
def test_wrong_options_are_refused(options):
    with refused(f"`{next(iter(options))}`", DefinitionError):
        TableOptions(**options)


def test_the_record_of_options_has_one_spelling():
    record = TableOptions(types={"Unit Price": Decimal, "day": "Date"}, header_row=2).to_record()
    assert repr(record) == "{'header_row': 2, 'types': {'day': 'date', 'unit_price': 'decimal'}}"
    assert TableOptions(types={}).to_record() == {}


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.parquet"])
def test_a_damaged_binary_file_is_refused(saved, name):
    with refused("is not a readable"):
        read(saved(CLEAN, name))


ONE, TWO = '{"ID": "007", "n": 1.10, "tags": [1, {"a": 2.5}]}', '{"id": "008", "n": 2, "ok": true}'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", f"{ONE}\r\n\r\n{TWO}"),
        ("t.jsonl", f"[{ONE}, {TWO}]"),
        ("t.json", f"{ONE}\n{TWO}\n"),
        ("t.JSON", f'\ufeff{{"count": 2, "items": [{ONE},\n{TWO}]}}'),
    ],
)
def test_json_keeps_numbers_as_written(saved, name, content):
    assert read(saved(content, name)) == {
        "id": ["007", "008"],
        "n": ["1.10", "2"],
        "tags": [[1, {"a": 2.5}], None],
        "ok": [None, True],
    }
    assert read(saved(content, name), types={"n": float})["n"] == [1.1, 2.0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": 2,}', "line 3, column"),
        ('{"a": 1}\n{"a": 1, "a": 2}', "line 2: an object has the key 'a' twice"),
        ('[{"a": 1, "A": 2}]', "record 1: the columns 'a' and 'A'"),
        ('{"a": 1}\n[1]', "line 2: this is not an object"),
        ('{"x": [{"a": 1}], "y": [{"a": 1}]}', "several lists of objects ('x', 'y')"),
        ('[{"a": "\\ud83d"}]', "half of a \\u pair"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ("[]", "no columns"),
    ],
)
def test_doubtful_json_is_refused(saved, content, message):
    with refused(message):
        read(saved(content, "t.json"))


def test_parquet_keeps_its_types(tmp_path):
    moment, path = dt.datetime(2024, 1, 31, 9), tmp_path / "t.parquet"
    arrays = {
        "Row ID": pa.array([7, None]),
        "share": pa.array([0.1, float("nan")], pa.float32()),
        "at": pa.array([moment, None], pa.timestamp("ns")),
        "kind": pa.array(["a", "a"]).dictionary_encode(),
    }
    pq.write_table(pa.table(arrays), path)
    expected = {"row_id": [7, None], "share": [0.1, None], "at": [moment, None], "kind": ["a", "a"]}
    assert repr(read(path)) == repr(expected)
    assert read(path, types={"row_id": str})["row_id"] == ["7", None]
    pq.write_table(pa.table({"photo": [b"\x89PNG"]}), path)
    with refused("column 'photo': a table cannot hold binary"):
        read(path)


def test_a_glob_gives_one_row_for_each_document(saved, tmp_path):
    for name in ("b.md", "a/e\u0301.md", "B.txt", ".x.md", ".git/x.md", "~$b.md", "b.md~", "#b.md#", "b.bak"):
        saved("\ufeff one\r\n", f"notes [old]/{name}")
    folder = tmp_path / "notes [old]"
    assert read(folder / "**") == {"path": ["B.txt", "a/é.md", "b.md"], "text": [" one\n"] * 3}
    assert read(folder / "*.md")["path"] == ["b.md"]
    with refused("matches no file"):
        read(folder / "*.rst")


def test_limits(saved, tmp_path, monkeypatch):
    with refused("limit of 2,000 columns"):
        read(saved(",".join(f"c{index}" for index in range(2001))))
    monkeypatch.setattr(columns, "MAX_ROWS", 2)
    pq.write_table(pa.table({"a": [1, 2, 3]}), tmp_path / "t.parquet")
    for path in (saved("a\nx\ny\nz\n"), saved('{"a": 1}\n' * 3, "t.jsonl"), tmp_path / "t.parquet"):
        with refused("limit of 2 rows"):
            read(path)
    monkeypatch.setattr(patterns, "MAX_DOCUMENTS", 1)
    with refused("limit of 1 files"):
        read(tmp_path / "t.*")


def test_csv_needs_no_heavy_import(saved):
    script = (
        "import pathlib, sys; from lineage_dagster.files.tables import *;"
        "read_table(pathlib.Path(sys.argv[1]), TableOptions());"
        "print({'pandas', 'pyarrow', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saved(CLEAN)], text=True) == "set()\n"


@pytest.mark.parametrize("name", ["strings.csv", "strings.json", "strings.xlsx"])
def test_spaces_are_kept_on_request_and_a_mapping_is_rows_of_key_and_value(work, name):
    strings = {"user.prefix": "Signed in as ", "Unit": " km"}
    path = work.write(
        name,
        json.dumps(strings)
        if name.endswith("json")
        else 'key,value\nuser.prefix,"Signed in as "\nUnit, km\n',
    )
    if name.endswith("xlsx"):
        pd.DataFrame(strings.items(), columns=["key", "value"]).to_excel(path, index=False)
    for strip in (True, False):
        frame = work.materialize(ld.table_asset("t", path, strip=strip)).output_for_node("t")
        assert dict(zip(frame.key, frame.value, strict=True)) == {
            key: text.strip() if strip else text for key, text in strings.items()
        }
