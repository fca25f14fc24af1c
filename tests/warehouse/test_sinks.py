"""A table that is kept equal to a step's rows."""

import random
from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa

import lineage_dagster as ld
from lineage_dagster.engine.run.publish import ordinary_outcome, publish
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.warehouse import difference
from lineage_dagster.errors import DataError, LineageError, Stop
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.values import cutting, value
from lineage_dagster.spec.values.frame_classes import as_frame
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.rename import rename
from tests.support.warehouses import Database, make, read, step_of

SCHEMA = {
    "type": "object",
    "properties": {"topic": {"type": "string"}, "score": {"type": ["number", "null"]}},
    "required": ["topic"],
}


class Pipeline:
    """Rows that are labelled, and written to a table."""

    def __init__(self, server, session, database):
        server.respond = lambda request: {"topic": request.prompt.upper()}
        self.session, self.database, self.model = session, database, server.model()
        self.table = "labels"

    def label(self, rows, id_column="id"):
        publish(self.session, ordinary_outcome(self.session, Address("tickets"), Table.from_records(rows)))
        options = {"id_column": id_column, "schema": SCHEMA, "model": self.model}
        self.step = step_of(ld.llm_map_asset("labels", over="tickets", prompt="{{ row.body }}", **options))
        make(self.session, Address("labels"), self.step, row=[Address("tickets")])
        return self

    def write(self, key="stored", database=None):
        """How many rows were written, and how many deleted."""
        sink = ld.sql_sink_asset(key, of="labels", table=self.table, database=database or self.database.url)
        read = {"of": [Address("labels")], "added_by": (self.step,)}
        details = make(self.session, Address(key), step_of(sink), **read).result.details
        return details.get("rows_written"), details.get("rows_deleted")


@pytest.fixture
def pipeline(server, session, database):
    return Pipeline(server, session, database)


def tickets(*bodies, **more):
    return [{"id": number, "body": body, **more} for number, body in enumerate(bodies) if body]


def topics(database, table="labels"):
    return [row["topic"] for row in database.rows(table)]


def test_only_the_difference_is_written(pipeline, database):
    assert pipeline.label(tickets("a", "b")).write() == (2, 0)
    assert pipeline.label(tickets("a", "b", "c")).write() == (1, 0)
    assert database.rows("labels")[0] == {"id": 0, "body": "a", "topic": "A", "score": None, "error": None}
    assert pipeline.write() == (0, 0)
    assert pipeline.label(tickets("a", "x", None, "d")).write() == (2, 1)
    assert topics(database) == ["A", "X", "D"]

    pairs = [{"tenant": tenant, "id": 1, "body": "a"} for tenant in "xy"]
    assert pipeline.label(pairs, ["tenant", "id"]).write() == (2, 3)
    pairs[1]["body"] = "b"
    assert pipeline.label(pairs, ["tenant", "id"]).write() == (1, 0)
    assert [row["topic"] for row in database.run("select topic from labels order by tenant")] == ["A", "B"]


def test_the_difference_is_exact_wherever_it_lies(monkeypatch):
    monkeypatch.setattr(value, "CUT_FROM_BYTES", 80)
    monkeypatch.setattr(cutting, "_LEAST_BYTES", 1)
    chance = random.Random(1)
    for _ in range(300):
        monkeypatch.setattr(cutting, "_USUAL_BYTES", chance.randint(1, 40))
        old = {number: chance.choice(["", "1", "11"]) for number in range(chance.randrange(30))}
        new = old | {chance.randrange(35): chance.choice(["", "1", None]) for _ in range(chance.randrange(3))}
        sides = [[row for row in side.items() if row[1] is not None] for side in (old, new)]
        held, wanted = (Value.of(Table(["id", "body"], rows)) for rows in sides)
        found = difference.difference({"": held.digest}, {"": wanted}, ["id"], {held.digest: held}.get)
        before, after = (set(map(repr, rows)) for rows in sides)
        assert found.removed.ids(["id", "body"]) == before - after
        assert found.added.ids(["id", "body"]) == after - before


def test_a_table_that_is_not_as_recorded_is_written_whole(pipeline, database):
    pipeline.label(tickets("a", "b")).write()
    expected = database.rows("labels")
    for meddling in (
        "update labels set topic = 'Z' where id = 1",
        "update labels set error = '' where id = 1",
        "delete from labels where id = 0",
        "alter table labels add column note text",
        "alter table labels drop column score",
        "drop table labels",
    ):
        database.run(meddling)
        assert pipeline.write()[0] == 2
        assert database.rows("labels") == expected


def test_new_columns_and_types_leave_a_view_working(pipeline, database):
    pipeline.label(tickets("a", votes=None)).write()
    database.run("create view topics as select id, topic from labels")
    for votes in (3, 2.5, "many"):
        pipeline.label(tickets("a", votes=votes, tenant="x")).write()
        assert database.run("select votes, tenant from labels") == [{"votes": votes, "tenant": "x"}]
    assert topics(database, "topics") == ["A"]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_view_that_is_in_the_way_is_named(pipeline, database):
    pipeline.label(tickets("a", votes=1)).write()
    database.run("create view mart as select * from labels")
    with pytest.raises(DataError, match=r"its column votes .* the view mart reads it\. Drop the view"):
        pipeline.label(tickets("a", votes="many")).write()


def test_a_renamed_sink_keeps_its_table(pipeline, session):
    pipeline.label(tickets("a")).write()
    with pytest.raises(Stop, match="lineage rename stored second"):
        pipeline.write("second")
    rename(session.store, "stored", "second", "ana", "run")
    assert pipeline.write("second") == (0, 0)
    with pytest.raises(Stop, match="belongs to the sink second"):
        pipeline.write("stored")


def test_it_writes_over_no_table_of_another(pipeline, database, session):
    database.run("create table labels (id int)", "insert into labels values (7)")
    with pytest.raises(Stop, match="stored cannot write the table labels: it exists, and no sink made it"):
        pipeline.label(tickets("a")).write()
    assert database.rows("labels") == [{"id": 7}]

    database.run("drop table labels")
    pipeline.write()
    with pytest.raises(Stop, match="belongs to the sink stored"):
        pipeline.write("second")
    with Session(replace(session.settings, namespace="trial")) as pipeline.session:
        pipeline.label(tickets("b"))
        with pytest.raises(Stop, match="belongs to the namespace `default`"):
            pipeline.write()
    assert topics(database) == ["A"]


def test_names_and_text_stay_text(pipeline, database):
    name, text = 'Order"; drop table x; -- 5% :a %(b)s ?', "'); drop table x; -- 5% :a %s ? \\ 😀"
    quoted = '"' + name.replace('"', '""') + '"'
    pipeline.table = name if database.dialect == "sqlite" else f"select.{name}"
    pipeline.label([{"id": text, "body": "a"}]).write()
    pipeline.label([{"id": text, "body": "a", name: text}]).write()
    assert pipeline.label([{"id": text, "body": "b", name: text}]).write() == (1, 0)
    [row] = database.rows(quoted if database.dialect == "sqlite" else f'"select".{quoted}')
    assert (row["id"], row[name], row["topic"]) == (text, text, "B")
    if database.dialect == "postgresql":
        with pytest.raises(DataError, match="`note` in row 1 has a NUL character"):
            pipeline.label(tickets("a", note="\0")).write()


TYPED = {
    "sqlite": ["1", "2.5", "'t'", "x'00ff'"],
    "postgresql": ["'\\x00ff'::bytea", "'{\"a\": [1, null]}'::jsonb"],
    "duckdb": ["'\\x00\\xFF'::blob", "170141183460469231731::hugeint"],
}
IN_BOTH = [
    "9007199254740993",
    "true",
    "0.1::double precision",
    "'infinity'::double precision",
    "12345678901234567890.120::decimal(30, 3)",
    "date '2024-02-29'",
    "time '10:00:01.5'",
    "timestamp '2024-02-29 10:00:00.123456'",
    "timestamptz '2024-02-29 10:00:00+02'",
    "interval '26 hours'",
    "'0e37df36-f698-11e6-8dd4-cb9ced3df976'::uuid",
    "array['a', null, 'b''c']",
    "array[1, 2]",
    "array[date '2024-02-29']",
    "array[1.50::decimal(5, 2)]",
]


def test_types_come_back_as_they_went(pipeline, database, session):
    cells = TYPED[database.dialect] + ([] if database.dialect == "sqlite" else IN_BOTH)
    columns = ", ".join(f"{cell} as c{index}" for index, cell in enumerate(cells))
    database.run(f"create table typed as select 1 as id, {columns}", "insert into typed (id) values (2)")
    copy(session, database)
    assert database.rows("copied") == database.rows("typed")

    pipeline.label(tickets("a")).write("other")
    database.run("update labels set error = 'failed', score = 0.5")
    assert database.run("select error, score from labels") == [{"error": "failed", "score": 0.5}]


def copy(session, database):
    """Write the table `typed` to `copied`, and return its rows."""
    table = read(session, ld.sql_source_asset("typed", "select * from typed", database=database.url))
    sink = ld.sql_sink_asset("stored", of="typed", table="copied", database=database.url)
    make(session, Address("stored"), step_of(sink), of=[Address("typed")])
    return table


@pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)
def test_a_column_has_its_type_before_its_first_value(database, session):
    cells = [cell for cell in IN_BOTH if not cell.startswith("array[1.50")] + ["1.5::decimal(9, 2)"]
    columns = ", ".join(f"{cell} as c{index}" for index, cell in enumerate(cells))
    database.run(
        f"create table whole as select 1 as id, {columns}",
        "create table typed as select * from whole limit 0",
    )
    tables = [copy(session, database)]
    database.run("create view mart as select * from copied")
    for change in ("insert into typed (id) values (2)", "insert into typed select * from whole"):
        database.run(change)
        tables.append(copy(session, database))
        assert database.rows("mart") == database.rows("typed")
    assert pl.concat(as_frame(table, pl.DataFrame) for table in tables).dtypes[-1] == pl.Decimal(9, 2)


@pytest.mark.parametrize("database", ["duckdb"], indirect=True)
def test_a_number_that_outgrows_a_decimal_is_written_as_text(database, session):
    sink = step_of(ld.sql_sink_asset("stored", of="sums", table="sums", database=database.url))
    third, wide = Decimal(1) / 3, Decimal(10**11)
    for cells, held in [
        ([third], [third]),
        ([third, wide], [str(third), str(wide)]),
        ([2**127], [str(2**127)]),
        ([Decimal("Infinity")], ["Infinity"]),
    ]:
        publish(session, ordinary_outcome(session, Address("sums"), pd.DataFrame({"sum": cells})))
        make(session, Address("stored"), sink, of=[Address("sums")])
        assert [row["sum"] for row in database.run("select * from sums")] == held


def test_a_connection_that_is_lost_at_any_statement_leaves_the_table_as_it_was(pipeline, database):
    pipeline.label(tickets("a", "b")).write()
    before = database.rows("labels")
    pipeline.label(tickets("x", "b", "c", votes=1))  # a new column, so that the table is altered too
    statements = []

    def losing():
        engine = database.engine(
            **({} if database.dialect == "duckdb" else {"isolation_level": "AUTOCOMMIT"})
        )

        @sa.event.listens_for(engine, "before_cursor_execute")
        def lose(connection, cursor, statement, *_):
            writes = statement.upper().split()[0] in ("INSERT", "DELETE", "DROP", "CREATE", "ALTER")
            if writes and statement not in statements:
                statements.append(statement)
                connection.connection.driver_connection.close()

        return engine

    for _ in range(10):
        try:
            pipeline.write(database=losing)
            break
        except LineageError as error:
            assert "stored cannot write the table labels" in str(error)
            assert database.rows("labels") == before
    assert len(statements) >= 5
    assert topics(database) == ["X", "B", "C"]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_server_that_stops_in_mid_write(pipeline, database, new_postgres_database):
    pipeline.label(tickets("a", "b")).write()
    pipeline.label(tickets("x", "b"))
    with ExitStack() as outage:
        engine = database.engine()

        @sa.event.listens_for(engine, "after_cursor_execute")
        def stop(connection, cursor, statement, *_):
            if statement.startswith("INSERT INTO labels"):
                outage.enter_context(new_postgres_database.stopped())

        with pytest.raises(DataError, match="the database went away"):
            pipeline.write(database=lambda: engine)
    assert topics(database) == ["A", "B"]
    assert pipeline.write() == (1, 0)
    assert topics(database) == ["X", "B"]


def test_items_groups_and_reviewed_rows_go_back_by_their_ids(work, server):
    server.respond = lambda request: (
        {"words": request.prompt.split()} if "response_format" in request.body else None
    )
    database = Database(f"sqlite:///{work.root}/w.db")
    work.define(
        """
        from pydantic import BaseModel

        class Words(BaseModel):
            words: list[str]

        rows = dict(over="tickets", id_column=["Tenant", "id"], model=model)
        steps = [
            ld.table_asset("tickets", "tickets.csv", types={"id": int}),
            ld.llm_map_asset("words", prompt="{{ row.body }}", schema=Words, explode="words", **rows),
            ld.llm_map_asset("labels", prompt="Label {{ row.body }}", **rows),
            ld.llm_reduce_asset("sums", by="Tenant", prompt="{{ rows }}", combine="{{ parts }}", **rows),
            ld.reviewed_asset("checked", of="labels"),
        ]
        sinks = [
            ld.sql_sink_asset(f"{name}_sink", of=name, table=name, database="sqlite:///w.db")
            for name in ("words", "sums", "checked")
        ]
        defs = ld.definitions(steps + sinks)
        """
    )
    work.write("tickets.csv", "Tenant,id,body\nx,1,a b\ny,1,c d\n")
    work.lineage("run")
    types = "select name, type from pragma_table_info('checked')"
    before_any_review = database.run(types)
    work.lineage("accept", "labels")
    work.lineage("run")
    assert database.run(types) == before_any_review
    work.write("tickets.csv", "Tenant,id,body\nx,1,a b\ny,1,c\n")
    said = work.lineage("run").output
    assert "words: 1 row written and 1 deleted" in said
    assert "sums: 1 row written and 0 deleted" in said
    assert "checked: 0 rows written and 1 deleted" in said
    assert sorted(row["words"] for row in database.rows("words")) == ["a", "b", "c"]
