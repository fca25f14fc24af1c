"""Table files as people save them: the same table, or a message that names the cause."""

import datetime as dt
import json
import re
import subprocess
import sys
import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

import lineage_dagster as ld
from lineage_dagster.errors import DataError, DefinitionError
from lineage_dagster.files import patterns
from lineage_dagster.files.tables import TableOptions, columns, read_table
from lineage_dagster.spec.values.value import Value

pytestmark = pytest.mark.quick

CLEAN = 'id,full name,score\n007,"Núñez, José",1.10\n008,NA,\n'
TABLE = {"id": ["007", "008"], "full_name": ["Núñez, José", "NA"], "score": ["1.10", ""]}
QUALTRICS = 'id,Q1\nResponse,How was it?\n"{""ImportId"":""id""}","{""ImportId"":""QID1""}"\nR_1,Fine\n'
ROWS = [["id", "full name", "score"], ["007", "Núñez, José", "1.10"], ["008", "NA", None]]


def read(path, **options):
    names, columns = read_table(path, TableOptions(**options))
    Value.of_columns(names, columns)  # whatever is read can be stored
    return dict(zip(names, columns, strict=True))


def refused(message, error=DataError):
    return pytest.raises(error, match=re.escape(message))


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(number_format=None, edits=(), styles="styles.xml", **sheets):
        """`edits` changes the XML, to give what other programs write."""
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
            if number_format:
                sheet["A2"].number_format = number_format
        book.save(tmp_path / "plain.xlsx")
        path = tmp_path / "t.xlsx"
        with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(path, "w") as edited:
            for name in plain.namelist():
                xml = plain.read(name).decode()
                for old, new in edits:
                    xml = re.sub(old, new, xml)
                edited.writestr(name.replace("styles.xml", styles), xml)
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
    ],
)
def test_unusual_tables(saved, content, options, table):
    assert read(saved(content), **options) == table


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


def test_a_sheet_reads_like_its_csv(workbook):
    shifted = [["Scores"], [], *([None, *row] for row in ROWS)]
    assert read(workbook(data=shifted, notes=[["Ask Ann"]])) == TABLE
    assert read(workbook(data=ROWS, edits=[('<dimension ref="A1:C3"', '<dimension ref="A1"')])) == TABLE


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (7, "000", "007"),
        (21345678, "00000\\-0000", "02134-5678"),
        (1.1, "0.00", "1.10"),
        (-1234.567, '"$"#,##0.00', "-1234.567"),
        (0.7999999999999999, "General", "0.8"),
        (1e20, "0.00E+00", "100000000000000000000"),
        (0.15, "0.0%", "15.0%"),
        (True, "General", "TRUE"),
        (dt.date(2024, 2, 1), "mm/dd/yy", "2024-02-01"),
        (dt.datetime(2024, 2, 1), "d/m/yy h:mm", "2024-02-01 00:00:00"),
        (dt.timedelta(hours=26), "[h]:mm", "26:00:00"),
        ("a_x000D_\nb", "General", "a\nb"),
    ],
)
def test_sheet_cells_become_text(workbook, value, number_format, text):
    [cell] = read(workbook(number_format, data=[["a"], [value]]))["a"]
    assert (cell, type(cell)) == (text, str)


@pytest.fixture(params=[".xlsx", ".xls"])
def either_workbook(request, tmp_path):
    def save(rows, merged=()):
        """A cell is a value, or a value and its format. `merged` has top, bottom, left and right, from 0."""
        path = tmp_path / f"t{request.param}"
        is_old = request.param == ".xls"
        book = xlwt.Workbook() if is_old else xlsxwriter.Workbook(path)
        sheet = book.add_sheet("data", cell_overwrite_ok=True) if is_old else book.add_worksheet("data")
        for top, bottom, left, right in merged:
            sheet.merge(top, bottom, left, right) if is_old else sheet.merge_range(
                top, left, bottom, right, ""
            )
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                value, shape = cell if isinstance(cell, tuple) else (cell, "General")
                style = (
                    xlwt.easyxf(num_format_str=shape) if is_old else book.add_format({"num_format": shape})
                )
                sheet.write(row, column, value, style)
        book.save(path) if is_old else book.close()
        return path

    return save


def test_an_old_workbook_reads_like_a_new_one(either_workbook):
    cells = [
        (7, "000"),
        (0.15, "0%"),
        12,
        True,
        (dt.date(2024, 2, 1), "d/m/yy"),
        (26 / 24, "[h]:mm"),
        "Núñez",
    ]
    path = either_workbook([["a"], *([cell] for cell in cells)])
    assert read(path) == {"a": ["007", "15%", "12", "TRUE", "2024-02-01", "26:00:00", "Núñez"]}


def test_each_row_has_the_value_of_a_cell_that_is_merged_over_it(either_workbook):
    rows = [["Stock"], [], ["site", "part", "n"], ["Quay", "Bolt", 1], [None, "Nut", 2], [None, "Pin", 3]]
    path = either_workbook([*rows, ["Yard", "closed"]], merged=[(0, 1, 0, 2), (3, 4, 0, 0), (6, 6, 1, 2)])
    assert read(path) == {
        "site": ["Quay", "Quay", "", "Yard"],
        "part": ["Bolt", "Nut", "Pin", "closed"],
        "n": ["1", "2", "3", ""],
    }
    with refused("row 1: the header seems to have two rows"):
        read(either_workbook([["site", "n"], [None, "kg a day"], ["Quay", "some"]], merged=[(0, 1, 0, 0)]))


def test_amounts_keep_their_currencies_where_a_column_has_several(either_workbook):
    formats = ['"$"#,##0', "[$¥-411]#,##0", '_-* #,##0\\ "zł"_-;\\-#,##0', "#,##0\\ [$€-407]", "[$-409]0"]
    rows = [[(-100 if "€" in shape else 100, shape), (5, formats[0])] for shape in formats]
    path = either_workbook([["mixed", "dollars"], *rows])
    assert read(path) == {"mixed": ["$100", "¥100", "100 zł", "-€100", "100"], "dollars": ["5"] * 5}
    with refused("'$100' in column 'mixed' cannot be read as int"):
        read(path, types={"mixed": int})


def test_a_declared_type_takes_a_sheets_own_number(workbook):
    assert read(workbook("0%", data=[["a"], [0.15], [1.234], ["2,5"]]), types={"a": float}) == {
        "a": [0.15, 1.234, 2.5]
    }


def test_formulas_need_a_saved_result(workbook):
    rows, no_result = [["a", "b"], [1, "=A2+1"]], r"<v ?/>|<v></v>"
    for edits in ([], [(no_result, "<v>0</v>")]):
        with refused("cell B2: the formula has no saved result"):
            read(workbook(data=rows, edits=edits))
    calculated = [(no_result, "<v>0</v>"), ('fullCalcOnLoad="1"', "")]
    assert read(workbook(data=rows, edits=calculated))["b"] == ["0"]
    assert read(workbook(data=rows, edits=[('<c r="B2"', '<c r="B2" t="str"')]))["b"] == [""]


def test_one_of_several_sheets_must_be_named(workbook):
    path = workbook(Old=[["a", "b"], [1, 2]], New=ROWS)
    with refused("Pass sheet= one of 'Old', 'New'"):
        read(path)
    with refused("has no sheet 'Newer'"):
        read(path, sheet="Newer")
    assert read(path, sheet="new") == TABLE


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


def test_a_zip_bomb_is_refused_unopened(tmp_path):
    path = tmp_path / "t.xlsx"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(101):
            part.write(bytes(1024 * 1024))
    with refused("limit of 100 MB"):
        read(path)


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


def test_a_footnote_in_a_workbook_is_refused_with_the_option_that_leaves_it_out(workbook):
    path = workbook(Sheet=[*ROWS[:2], ["008", "NA", "2"], [], ["* Estimated"]])
    with refused("last_row=4"):
        read(path)
    assert read(path, last_row=4)["id"] == ["007", "008"]


def test_a_workbook_may_hold_the_text_of_an_escape(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_column("A1", ["text", "a_x000D_b", "c\r\nd"])
    assert read(tmp_path / "t.xlsx")["text"] == ["a_x000D_b", "c\nd"]


def test_a_workbook_may_keep_its_styles_under_another_name(workbook):
    rows, moved = [["day", "b"], [dt.date(2024, 1, 31), "x"]], [(r"styles\.xml", "looks.xml")]
    assert read(workbook(Sheet=rows, edits=moved, styles="looks.xml"))["day"] == ["2024-01-31"]


def test_a_small_workbook_that_repeats_one_long_string_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_column("A1", ["text", *["x" * 30_000] * 4_000])
    assert (tmp_path / "t.xlsx").stat().st_size < 100_000
    with refused("over the limit"):
        read(tmp_path / "t.xlsx")
