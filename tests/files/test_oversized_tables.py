"""A table file that is past a limit is refused before it is parsed."""

import csv
import json
import random
import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lineage_dagster.errors import DataError
from lineage_dagster.files.tables import (
    TableOptions,
    columns,
    delimited,
    json_records,
    parquet,
    parquet_limits,
    read_table,
    workbook,
)
from lineage_dagster.files.tables.columns import MAX_CELL_BYTES

pytestmark = pytest.mark.quick


def saved(path, text):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"id": ["a"], "text": [text]}), path)
    elif path.suffix == ".csv":
        path.write_text(f'id,text\na,"{text}"\n')
    else:
        path.write_text(json.dumps([{"id": "a", "text": text}]))
    return path


@pytest.mark.parametrize("name", ["line.csv", "lines.csv", "t.json", "t.jsonl", "t.parquet"])
def test_a_cell_has_a_limit(tmp_path, name):
    csv.field_size_limit(MAX_CELL_BYTES)
    line = "x" * 1023 + ("\n" if name == "lines.csv" else "y")
    text = line * (MAX_CELL_BYTES // len(line) - 1)
    assert list(read_table(saved(tmp_path / name, text), TableOptions())[1][1]) == [text]
    with pytest.raises(DataError, match=r"over the limit of 16 MB\. Spread its text"):
        read_table(saved(tmp_path / name, text + line * 2), TableOptions())


def test_rows_and_columns_are_counted_before_they_are_kept(tmp_path, monkeypatch):
    records = [{"id": number, "tags": [{"a": 1}]} for number in range(300)]
    (tmp_path / "list.json").write_text(json.dumps(records))
    (tmp_path / "wrapped.json").write_text(json.dumps({"data": records}))
    (tmp_path / "lines.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "wide.csv").write_text(",".join(f"c{number}" for number in range(2001)))
    book = openpyxl.Workbook()
    for cell in ["id", *range(300)]:
        book.active.append([cell])
    book.save(tmp_path / "long.xlsx")

    def limit_rows(most):
        for module in (columns, json_records):
            monkeypatch.setattr(module, "MAX_ROWS", most)

    limit_rows(300)
    for name in ("list.json", "wrapped.json", "lines.jsonl", "long.xlsx"):
        assert len(read_table(tmp_path / name, TableOptions())[1][0]) == 300
    limit_rows(150)
    for module, parser in ((json_records, "_documents"), (workbook, "_grid_of"), (delimited, "SpooledRows")):
        monkeypatch.setattr(module, parser, None)
    for path in tmp_path.glob("*.*"):
        with pytest.raises(DataError, match=r"over the limit of (150 rows|2,000 columns)"):
            read_table(path, TableOptions())


@pytest.mark.parametrize(("limit", "most"), [("MAX_ROWS", 600), ("MAX_CELLS", 1800)])
@pytest.mark.parametrize(
    ("top", "end", "options"),
    [
        ("id,a,b\n", "", {}),
        (",a,b\n", "\n,,\n" * 2, {}),
        ("Title\n\nid,a,b\n", "", {}),
        ("id,a,b\nId,A,B\n" + ",".join(['"{""ImportId"":1}"'] * 3) + "\n", "", {}),
        ("Made,today\nid,a,b\n", "", {"header_row": 2}),
        ("id,a,b\n", "Total,1,2\n", {"last_row": 1201}),
    ],
    ids=["plain", "row labels and empty rows", "title", "Qualtrics", "header_row", "last_row"],
)
def test_a_csv_file_is_counted_exactly_before_its_rows_are_kept(
    tmp_path, monkeypatch, limit, most, top, end, options
):
    path = tmp_path / "t.csv"
    path.write_text(top + '1,"two\nlines",5" disk\n' * 600 + end)
    for module in (columns, delimited):
        monkeypatch.setattr(module, limit, most)
    assert len(list(read_table(path, TableOptions(**options))[1][0])) == 600
    monkeypatch.setattr(columns, limit, most - 1)
    monkeypatch.setattr(delimited, "SpooledRows", None)
    with pytest.raises(DataError, match=f"over the limit of {most - 1:,} "):
        read_table(path, TableOptions(**options))


@pytest.mark.parametrize(
    "row", ['"1"\t"a"\t"b"\n', '1\t"a\t5" disk\n\n', '1\t"two\nlines"\tb\n'], ids=["quoted", "stray", "lines"]
)
@pytest.mark.parametrize("has_total", [False, True])
def test_a_tsv_file_with_quotes_is_parsed_once_at_most_to_be_refused(tmp_path, monkeypatch, row, has_total):
    path, text = tmp_path / "t.tsv", "id\ta\tb\n" + row * 3000
    path.write_text(text + "Total\t1\t2\n" * has_total)
    options = TableOptions(last_row=text.count("\n") if has_total else None)
    for module in (columns, delimited):
        monkeypatch.setattr(module, "MAX_CELLS", 9000)
    assert len(list(read_table(path, options)[1][0])) == 3000
    batches, parsed = delimited._batches, []

    def counted(*arguments):
        for batch in batches(*arguments):
            parsed.extend(batch.numbers)
            yield batch

    monkeypatch.setattr(delimited, "_batches", counted)
    monkeypatch.setattr(columns, "MAX_CELLS", 8999)
    with pytest.raises(DataError, match="over the limit of 8,999 cells"):
        read_table(path, options)
    assert len(parsed) < (6000 if "two" in row else 3000)


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_single_row_too_many_is_found_before_the_rows_are_kept(tmp_path, monkeypatch, end):
    (tmp_path / "t.csv").write_text("id,a" + "\n1,x" * 11 + end)
    for module in (columns, delimited):
        monkeypatch.setattr(module, "MAX_ROWS", 10)
    monkeypatch.setattr(delimited, "SpooledRows", None)
    with pytest.raises(DataError, match="over the limit of 10 rows"):
        read_table(tmp_path / "t.csv", TableOptions())


def test_the_commas_of_quoted_prose_are_no_cells(tmp_path, monkeypatch):
    prose = "well, " * 200_000  # which spans two of the blocks that are read
    for module in (columns, delimited):
        monkeypatch.setattr(module, "MAX_CELLS", 100)
    assert list(read_table(saved(tmp_path / "t.csv", prose), TableOptions())[1][1]) == [prose.strip()]


def test_a_list_inside_a_json_row_is_not_counted_as_rows(tmp_path, monkeypatch):
    records = [{"id": 1, "tags": [{"a": 1}] * 3}]
    for module in (columns, json_records):
        monkeypatch.setattr(module, "MAX_ROWS", 2)
    for document in (records, {"data": records, "about": records[0]}):
        (tmp_path / "t.json").write_text(json.dumps(document))
        assert read_table(tmp_path / "t.json", TableOptions())[1][0] == ["1"]


def repeated(count, text):
    return pa.DictionaryArray.from_arrays(pa.array([0] * count, pa.int32()), pa.array([text]))


@pytest.mark.parametrize(
    "column",
    [
        repeated(300, "x" * 1000),
        pa.ListArray.from_arrays([0, 300], repeated(300, "x" * 1000)),
        pa.StructArray.from_arrays([repeated(300, "x" * 1000)], ["text"]),
        pa.MapArray.from_arrays([0, 300], list(map(str, range(300))), repeated(300, "x" * 1000)),
        pa.array([[1] * 80_000]),
    ],
    ids=["text", "list", "struct", "map", "numbers"],
)
def test_a_parquet_file_is_measured_before_a_repeated_value_is_spelled_out(tmp_path, monkeypatch, column):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"cells": column}), path, store_schema=False)
    assert path.stat().st_size < 10_000
    assert len(read_table(path, TableOptions())[1][0]) == len(column)
    monkeypatch.setattr(columns, "MEGABYTE", 1000)
    monkeypatch.setattr(columns, "MAX_BYTES", 250_000)
    monkeypatch.setattr(parquet, "_cells", None)
    with pytest.raises(DataError, match="over the limit of 250 MB of content"):
        read_table(path, TableOptions())


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_a_parquet_file_is_read_and_measured_in_any_encoding(tmp_path, monkeypatch, encoding):
    path, texts = tmp_path / "t.parquet", [f"{'x' * 1000} {n}" for n in range(300)]
    table = pa.table({"text": texts, "kind": ["a"] * 300})
    pq.write_table(table, path, use_dictionary=["kind"], column_encoding={"text": encoding})
    assert read_table(path, TableOptions())[1] == [texts, ["a"] * 300]
    monkeypatch.setattr(columns, "MEGABYTE", 1000)
    monkeypatch.setattr(columns, "MAX_BYTES", 250_000)
    with pytest.raises(DataError, match="over the limit of 250 MB of content"):
        read_table(path, TableOptions())


PEAK_OF_A_REFUSAL = """
import pathlib, sys, pyarrow
from lineage_dagster.errors import DataError
from lineage_dagster.files.tables.parquet import read_parquet
try:
    read_parquet(pathlib.Path(sys.argv[1]))
except DataError as error:
    print(error, pyarrow.default_memory_pool().max_memory() // 2**20, sep="\\n")
"""


@pytest.mark.parametrize(
    ("count", "length", "encoding", "limit"),
    [
        (300, 2_000_000, "DELTA_BYTE_ARRAY", "100 MB of content"),
        (1, 90_000_000, "DELTA_BYTE_ARRAY", "16 MB"),
        (1, 90_000_000, None, "16 MB"),
    ],
)
def test_a_parquet_file_is_refused_in_little_memory(tmp_path, count, length, encoding, limit):
    path = tmp_path / "t.parquet"
    table = pa.table({"text": pa.chunked_array([["short"], *[pa.array(["x" * length])] * count])})
    options = {"use_dictionary": False, "column_encoding": encoding} if encoding else {}
    pq.write_table(table, path, data_page_size=2**30, **options)
    printed = subprocess.check_output([sys.executable, "-c", PEAK_OF_A_REFUSAL, path], text=True)
    refusal, megabytes = printed.splitlines()
    assert f"over the limit of {limit}" in refusal
    assert int(megabytes) < 280  # a run holds about 210 MB besides


@pytest.mark.parametrize("nest", [lambda text: [text], lambda text: {"a.b": text}], ids=["list", "struct"])
def test_a_text_inside_a_parquet_cell_has_the_limit_too(tmp_path, nest):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"notes.first": [nest("x" * (MAX_CELL_BYTES + 1))]}), path)
    with pytest.raises(DataError, match=r"column 'notes\.first': a cell is over the limit of 16 MB"):
        read_table(path, TableOptions())


def test_the_items_of_a_parquet_cell_count_together(tmp_path):
    half = "x" * 9_000_000
    pq.write_table(pa.table({"texts": [[half], [half]]}), tmp_path / "apart.parquet")
    pq.write_table(pa.table({"texts": [[half, half], []]}), tmp_path / "together.parquet")
    assert len(parquet.read_parquet(tmp_path / "apart.parquet").columns[0]) == 2
    with pytest.raises(DataError, match="column 'texts': a cell is over the limit of 16 MB"):
        parquet.read_parquet(tmp_path / "together.parquet")


@pytest.mark.parametrize("is_in_dictionary", [False, True])
def test_a_long_cell_among_many_parquet_rows_is_refused_in_little_memory(tmp_path, is_in_dictionary):
    path = tmp_path / "t.parquet"
    long_cell = random.Random(0).randbytes(40_000_000).hex()  # which the file cannot compress
    others = ["a"] * 200_000 if is_in_dictionary else map(str, range(200_000))
    pq.write_table(pa.table({"text": [*others, long_cell]}), path)
    printed = subprocess.check_output([sys.executable, "-c", PEAK_OF_A_REFUSAL, path], text=True)
    refusal, megabytes = printed.splitlines()
    assert "over the limit of 16 MB" in refusal and int(megabytes) < 280


def test_a_long_dictionary_of_parquet_categories_is_copied_once_to_be_measured(tmp_path, monkeypatch):
    path, size, measured = tmp_path / "t.parquet", parquet_limits._size, []
    pq.write_table(pa.table({"kind": repeated(20_000, "x" * 1000)}), path)
    monkeypatch.setattr(parquet_limits, "_LARGEST_DICTIONARY", 500)
    monkeypatch.setattr(parquet_limits, "MAX_BYTES", 1000)
    monkeypatch.setattr(parquet_limits, "_size", lambda *given: measured.append(given) or size(*given))
    assert len(read_table(path, TableOptions())[1][0]) == 20_000
    assert len(measured) == 1


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view(), pa.json_()], ids=str)
def test_a_long_parquet_column_is_measured_alike_in_any_type_of_text(tmp_path, monkeypatch, kind):
    path, texts = tmp_path / "t.parquet", ["1" * 96] * 3000
    pq.write_table(pa.table({"text": pa.array(texts, kind)}), path)
    monkeypatch.setattr(parquet_limits, "_LARGEST_DICTIONARY", 0)
    monkeypatch.setattr(parquet_limits, "MAX_BYTES", 1000)  # so that few rows come at once
    monkeypatch.setattr(columns, "MEGABYTE", 1000)
    monkeypatch.setattr(columns, "MAX_BYTES", 300_000)
    assert read_table(path, TableOptions())[1] == [texts]
    monkeypatch.setattr(columns, "MAX_BYTES", 299_000)
    with pytest.raises(DataError, match="over the limit of 299 MB of content"):
        read_table(path, TableOptions())
    monkeypatch.setattr(parquet_limits, "MAX_CELL_BYTES", 95)
    with pytest.raises(DataError, match="a cell is over the limit"):
        read_table(path, TableOptions())


def test_empty_rows_do_not_count_as_cells(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("id,a,b\n1,x,y\n" + ",,\n" * 100)
    for module in (columns, delimited):
        monkeypatch.setattr(module, "MAX_CELLS", 10)
    assert [list(cells) for cells in read_table(tmp_path / "t.csv", TableOptions())[1]] == [
        ["1"],
        ["x"],
        ["y"],
    ]
