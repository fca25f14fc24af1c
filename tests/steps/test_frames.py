"""pandas, Polars and Arrow, in and out, with a warehouse's types."""

import datetime as dt
import io
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import dagster as dg
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import BaseModel

import lineage_dagster as ld
from lineage_dagster.engine.artifacts.exporting import file_content
from lineage_dagster.engine.artifacts.reading import whole_table
from lineage_dagster.errors import DataError
from lineage_dagster.spec.values.frame_classes import as_frame
from lineage_dagster.spec.values.value import Value
from tests.support.tickets import calls_of, redefine

COLUMNS = {
    "small": "7::TINYINT",
    "unsigned": "18446744073709551615::UBIGINT",
    "exact": "9007199254740993::BIGINT",
    "huge": "1267650600228229401496703205377::HUGEINT",
    "money": "19.90::DECIMAL(10, 2)",
    "single": "0.1::FLOAT",
    "whole": "3::DOUBLE",
    "endless": "'inf'::DOUBLE",
    "day": "DATE '2024-02-29'",
    "clock": "TIME '09:30:00.25'",
    "moment": "TIMESTAMP '2024-03-31 01:02:03.000004'",
    "zoned": "TIMESTAMPTZ '2024-03-31 01:30:00+00'",
    "fine": "'2024-03-31 01:02:03.000000004'::TIMESTAMP_NS",
    "span": "INTERVAL '1 month 2 days'",
    "raw": "'ab\\xFF'::BLOB",
    "tags": "['a', NULL, 'é']",
    "no_tags": "[]::VARCHAR[]",
    "days": "[DATE '2024-02-29', NULL]",
    "vector": "[1, 2]::FLOAT[2]",
    "nested": "[{'on': DATE '2024-01-02', 'sum': 1.50::DECIMAL(4, 2), 'raw': 'x'::BLOB}]",
    "lookup": "MAP {1: DATE '2024-01-02'}",
    "nothing": "NULL::INTEGER",
}


@pytest.fixture
def warehouse():
    with duckdb.connect() as connection:
        connection.sql("SET TimeZone = 'Europe/Oslo'")
        cells = ", ".join(f'{cell} AS "{name}"' for name, cell in COLUMNS.items())
        connection.sql(f"CREATE TABLE t AS SELECT 1 AS id, {cells}")
        connection.sql("INSERT INTO t (id) VALUES (2)")
        yield connection


def stored(frame, wanted):
    return as_frame(Value.of(frame).plain(), wanted)


@pytest.mark.parametrize("wanted", [pa.Table, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("rows", ["", "WHERE id = 2", "WHERE false"])
def test_a_warehouse_reads_back_the_types_that_it_gave(warehouse, wanted, rows):
    columns = "*" if wanted is pa.Table or (wanted is pd.DataFrame and not rows) else "* EXCLUDE span"
    given = warehouse.sql(f"SELECT {columns} FROM t {rows}").to_arrow_table()
    warehouse.register("back", frame := stored(given, wanted))
    assert "id" in repr(frame)
    back = warehouse.sql("FROM back").to_arrow_table()
    if wanted is pl.DataFrame:  # which counts all times of day in nanoseconds
        back = back.set_column(
            place := back.column_names.index("clock"), "clock", back[place].cast("time64[us]")
        )
    assert list(back.schema) == list(given.schema)
    assert back.equals(given)


def test_a_polars_frame_comes_out_as_it_went_in(warehouse):
    frame = warehouse.sql("SELECT * EXCLUDE span FROM t").pl()
    frame = frame.with_columns(wait=dt.timedelta(days=-1, microseconds=5))
    back = stored(frame, pl.DataFrame)
    assert back.schema == frame.schema and back.equals(frame)
    odd = pl.DataFrame(
        [
            pl.Series("wide", [2**100], pl.Int128),
            pl.Series("kind", ["a"], pl.Enum(["a"])),
            pl.Series("no", [None]),
        ]
    )
    assert stored(odd, pl.DataFrame).rows() == [(2**100, "a", None)]
    assert (
        stored(warehouse.sql("SELECT span FROM t").to_arrow_table(), pl.DataFrame)["span"][0] == "[1, 2, 0]"
    )


def test_what_a_warehouse_gives_pandas_can_be_written_back(warehouse):
    names = "tags, no_tags, days, raw, nested, zoned"
    frame = warehouse.sql(f"SELECT {names} FROM t").df().assign(error=None)
    table = Value.of(frame).plain()
    assert table.rows[0][3] == "YWL/"
    warehouse.register("given", frame)
    warehouse.register("back", table.to_frame())
    query = "SELECT tags, no_tags, days::DATE[], raw, nested, zoned::VARCHAR FROM "
    assert warehouse.sql(query + "back").fetchall() == warehouse.sql(query + "t").fetchall()
    assert str(warehouse.sql("SELECT error FROM back").types[0]) == "VARCHAR"
    assert Value.of(table.to_frame()) == Value.of(frame)


def test_each_library_gives_the_same_cells_and_keeps_a_list_of_dates():
    data = {
        "id": [1, 2],
        "sum": [Decimal("1.50"), None],
        "days": [[dt.date(2024, 2, 29)], []],
        "raw": [b"a", None],
    }
    arrow = pa.table(data)
    frames = [arrow, pl.DataFrame(data), pd.DataFrame(data), arrow.to_pandas(types_mapper=pd.ArrowDtype)]
    for frame in frames:
        assert Value.of(frame).plain().rows == [[1, "1.50", ["2024-02-29"], "YQ=="], [2, None, [], None]]
        assert stored(frame, pa.Table).to_pydict() == data
        assert list(stored(frame, pd.DataFrame)["days"]) == data["days"]
    assert Value.of_columns(["days"], [data["days"]]).plain().to_arrow().to_pydict() == {"days": data["days"]}


def test_a_parquet_file_of_nested_columns_opens_in_pandas(warehouse):
    value = Value.of(warehouse.sql("SELECT * EXCLUDE span FROM t").to_arrow_table())
    read = pd.read_parquet(io.BytesIO(file_content(value, Path("t.parquet"), "t")))
    assert list(read["days"][0]) == [dt.date(2024, 2, 29), None]


def test_a_uuid_is_readable_in_each_library():
    name = uuid.UUID(int=7)
    given = pa.table({"id": pa.array([name.bytes], pa.uuid())})
    assert stored(given, pa.Table).equals(given)
    assert (stored(given, pd.DataFrame)["id"][0], stored(given, pl.DataFrame)["id"][0]) == (name, str(name))


def test_columns_with_no_stored_type_get_one():
    columns = {"error": [None, None], "empty": [[], []], "big": [2**70, 1], "mixed": [1, "a"], "n": [1, 0.5]}
    arrow = Value.of_columns(list(columns), list(columns.values())).plain().to_arrow()
    assert arrow.schema.types == [
        pa.string(),
        pa.list_(pa.string()),
        pa.decimal128(38),
        pa.string(),
        pa.float64(),
    ]
    assert arrow.to_pydict() == columns | {"mixed": ["1", "a"]}


def test_an_edit_that_outgrows_its_type_is_kept():
    shown = Value.of(pa.table({"n": pa.array([1], pa.int8()), "days": [[dt.date(2024, 1, 2)]]})).plain()
    edited = whole_table("n,days\n300,never\n", shown)
    assert (
        edited.to_arrow().to_pylist() == edited.to_frame().to_dict("records") == [{"n": 300, "days": "never"}]
    )


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (
            lambda: pl.DataFrame([pl.Series("thing", [object()], pl.Object)]),
            "column `thing`, of the type Object",
        ),
        (
            lambda: duckdb.sql("SELECT union_value(n := 2) AS u").to_arrow_table(),
            "column `u`, of the type sparse",
        ),
        (lambda: duckdb.sql("SELECT 'infinity'::DATE AS d").to_arrow_table(), "a cell of the column `d`"),
        (lambda: pl.LazyFrame({"id": [1]}), r"collect\(\)"),
        (lambda: pa.table({"id": [1]}).to_reader(), r"read_all\(\)"),
    ],
)
def test_what_cannot_be_stored_is_named(make, said):
    with pytest.raises(DataError, match=said):
        Value.of(make())


def test_each_child_gets_the_frame_that_it_asks_for(work, server, model, warehouse):
    given = warehouse.sql("SELECT * EXCLUDE span FROM t").pl()
    got = {}

    @dg.asset
    def rows():
        return given

    @dg.asset
    def unstorable():
        return warehouse.sql("SELECT 1 AS id, union_value(n := 2) AS thing").to_arrow_table()

    @dg.asset
    def in_polars(labels: pl.DataFrame):
        got["polars"] = labels

    @dg.asset
    def in_arrow(labels: pa.Table):
        got["arrow"] = labels

    @ld.function_asset()
    def lazily(labels: pl.LazyFrame, rows: pa.Table | None):
        got.update(lazy=labels.collect(), foreign=rows)
        return rows

    labels, refused = (
        ld.llm_map_asset(key, over=over, id_column="id", prompt=key + " {{ row.id }}", model=model)
        for key, over in [("labels", rows), ("refused", unstorable)]
    )
    assert "column `thing`" in work.failure(rows, unstorable, labels, refused, in_polars, in_arrow, lazily)
    assert sorted(server.prompts) == ["labels 1", "labels 2"]
    assert got["polars"].schema == {**given.schema, "output": pl.String, "error": pl.String}
    assert got["polars"].drop("output", "error").equals(given) and got["lazy"].equals(got["polars"])
    assert got["arrow"].drop_columns(["output", "error"]).equals(got["foreign"])


def test_outputs_have_their_types_on_a_day_with_no_answer(work, model):
    class Place(BaseModel):
        floor: int

    class Label(BaseModel):
        score: float
        is_urgent: bool | None
        rooms: list[int]
        place: Place

    got = {}

    @dg.asset
    def rows():
        return pl.DataFrame(schema={"id": pl.Int64})

    @dg.asset
    def ordinary(labels: pl.DataFrame):
        got["ordinary"] = labels

    @ld.function_asset()
    def function(labels: pl.DataFrame):
        got["function"] = labels
        return "done"

    labels = ld.llm_map_asset(
        "labels", over=rows, id_column="id", prompt="{{ row }}", schema=Label, model=model
    )
    work.materialize(rows, labels, ordinary, function)
    types = [pl.Int64, pl.Float64, pl.Boolean, pl.List(pl.Int64), pl.Struct({"floor": pl.Int64}), pl.String]
    assert got["ordinary"].dtypes == got["function"].dtypes == types
    assert ld.read("labels", root=work.root).query("score > 0.5").empty


def test_arrow_needs_no_polars():
    code = """
import sys, pyarrow as pa
from lineage_dagster.spec.values.value import Value
assert Value.of(pa.table({"a": [b""]})).plain().to_arrow().num_rows and "polars" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


NULLS = """
rows = ld.table_asset("rows", "rows.json")
prompts = {
    "plain": "Classify {{ row.id }}: {{ row.body }}",
    "cut": "Cut: {{ row.body[:3] }}",
    "worded": "Worded: {{ row.body or 'nothing' }}",
    "two": "Two: {{ row.title }} {{ row.body }}",
}
steps = [
    ld.llm_map_asset(key, over="rows", id_column="id", prompt=prompts[key], model=model) for key in prompts
]
defs = ld.definitions([rows, *steps])
"""
ROWS = '[{"id": 1, "title": "A", "body": null}, {"id": 2, "title": "B", "body": "null"}]'


def test_a_row_of_nulls_is_not_asked_about(work, server):
    work.write("rows.json", ROWS)
    work.define(NULLS)
    said = work.lineage("run").output
    assert sorted(server.prompts) == [
        *("Classify 2: null", "Cut: nul", "Two: A null", "Two: B null", "Worded: nothing", "Worded: null")
    ]
    assert "plain leaves out 1 row in which every cell that the prompt reads is null: 1." in said
    first = work.json("show", "plain")["value"][0]
    assert (first["output"], first["error"]) == (
        None,
        "left out, as every cell that its prompt reads is null",
    )
    work.lineage("plan", "--check")
    work.write("rows.json", ROWS.replace(": null", ': "Now"'))
    assert calls_of(work, server, "run", "--select", "rows,plain") == 1


def test_a_row_of_nulls_that_was_once_asked_keeps_its_correction(work, server, monkeypatch):
    work.write("rows.json", ROWS)
    work.define(NULLS)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("lineage_dagster.engine.steps.map.rows.rows_of_nulls", lambda *_: [])
        work.lineage("run", "--select", "rows,plain")
    work.edit("plain", "Mine", "--row", "1")
    assert work.json("show", "plain")["value"][0]["output"] == "Mine"
    redefine(work, "seed=7", "seed=8")
    assert calls_of(work, server, "run", "--select", "plain") == 1
    assert work.json("show", "plain")["value"][0]["output"] == "Mine"
