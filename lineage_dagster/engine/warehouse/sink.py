"""Bring a table from the version that it holds to the one that is wanted, and record that beside it."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from lineage_dagster.engine.warehouse.column_types import UNKNOWN, ColumnType
from lineage_dagster.engine.warehouse.difference import PARTITION_COLUMN, Rows, columns_of, difference
from lineage_dagster.engine.warehouse.table import WarehouseTable
from lineage_dagster.errors import DataError, Stop
from lineage_dagster.spec.steps.sql import LEDGER, SinkStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import now


class Wanted(NamedTuple):
    values: Mapping[str, Value]
    """By partition."""
    id_columns: Sequence[str]
    """Without any, a partition that has changed is written whole."""
    declared_types: Mapping[str, ColumnType]


class Written(NamedTuple):
    added: int = 0
    deleted: int = 0
    is_whole: bool = False


@dataclass
class _Record:
    """What a sink left in its table."""

    version: dict[str, str]
    """The digest of each partition's value."""
    columns: dict[str, Any]
    shape: list[list[str]]
    checksum: str

    @property
    def column_types(self) -> dict[str, ColumnType]:
        return {name: ColumnType(*fields) for name, fields in self.columns.items()}


class Sink:
    """A sink's table and its line of the ledger, within one transaction."""

    def __init__(
        self,
        connection: sa.Connection,
        step: SinkStep,
        namespace: str,
        asset: str,
        former_keys: Collection[str],
    ) -> None:
        self._connection = connection
        self._step = step
        self._owner = {"namespace": namespace, "asset": asset}
        self._former_keys = former_keys
        self._table = WarehouseTable(connection, step.schema, step.name)
        self._ledger = sa.Table(
            LEDGER,
            sa.MetaData(),
            *(sa.Column(name, sa.Text) for name in ("table_name", *self._owner, "written_at", "record")),
            schema=step.schema or None,
        )
        self._has_ledger = WarehouseTable(connection, step.schema, LEDGER).exists()
        self._record = self._own_record() if self._table.exists() else None
        self.condition = self._condition()

    def holds(self, version: Mapping[str, str]) -> bool:
        return self.condition == "as recorded" and bool(self._record and self._record.version == version)

    def write(self, wanted: Wanted, find_value: Callable[[str], Value | None]) -> Written:
        version = {partition: value.digest for partition, value in wanted.values.items()}
        if self.holds(version):
            if self._former_keys:
                self._connection.execute(
                    self._ledger.update().filter_by(table_name=self._step.name).values(self._owner)
                )
            return Written()
        if self._connection.dialect.name == "postgresql":
            _refuse_nul(wanted.values)
        written, columns = self._write_difference(wanted, find_value) or self._write_whole(wanted)
        record = _Record(version, columns, self._table.shape(), self._table.checksum())
        line = {"table_name": self._step.name, **self._owner, "written_at": now()}
        self._connection.execute(self._ledger.delete().filter_by(table_name=self._step.name))
        self._connection.execute(self._ledger.insert().values(**line, record=json.dumps(asdict(record))))
        return written

    def _own_record(self) -> _Record:
        query = self._ledger.select().filter_by(table_name=self._step.name)
        line = self._connection.execute(query).first() if self._has_ledger else None
        if line is None:
            raise Stop("it exists, and no sink made it. Choose another table=, or drop that one")
        if line.namespace != self._owner["namespace"]:
            raise Stop(
                f"it belongs to the namespace `{line.namespace}`. Give `{self._owner['namespace']}` "
                "another table= or database=, or leave the sink out of the selection"
            )
        if line.asset != self._owner["asset"] and line.asset not in self._former_keys:
            raise Stop(
                f"it belongs to the sink {line.asset}. Choose another table=, or if you have renamed that "
                f"sink, run `lineage rename {line.asset} {self._owner['asset']}`"
            )
        return _Record(**json.loads(line.record))

    def _condition(self) -> Literal["missing", "as recorded", "changed"]:
        if self._record is None:
            return "missing"
        is_same = (
            self._table.shape() == self._record.shape and self._table.checksum() == self._record.checksum
        )
        return "as recorded" if is_same else "changed"

    def _write_difference(
        self, wanted: Wanted, find_value: Callable[[str], Value | None]
    ) -> tuple[Written, dict[str, ColumnType]] | None:
        """None where the difference does not do: the table is not as recorded, or needs other columns."""
        record = self._record
        names = columns_of(wanted.values)
        if record is None or self.condition != "as recorded" or set(names) != set(record.columns):
            return None
        found = difference(record.version, wanted.values, wanted.id_columns, find_value)
        held = record.column_types
        columns = {name: held[name].holding(_type_for(name, found.added, wanted)) for name in names}
        if "" in found.emptied or any(
            columns[name].as_created() != held[name].as_created() for name in names
        ):
            return None
        before = self._table.count()
        for partition in found.emptied:
            self._table.delete_partition(partition)
        key = [*wanted.id_columns, *([] if "" in wanted.values else [PARTITION_COLUMN])]
        self._table.delete(found.removed, {name: columns[name] for name in key})
        self._table.insert(found.added, columns)
        after = sum(value.row_count for value in wanted.values.values())
        if self._table.count() != after:  # the database does not tell the ids apart as we do
            return None
        replaced = len(found.added.ids(key) & found.removed.ids(key))
        return Written(found.added.count, before + found.added.count - replaced - after), columns

    def _write_whole(self, wanted: Wanted) -> tuple[Written, dict[str, ColumnType]]:
        rows = Rows()
        for partition, value in wanted.values.items():
            rows.add(partition, value.plain())
        columns = {name: _type_for(name, rows, wanted) for name in columns_of(wanted.values)}
        held = self._record.column_types if self._record else {}
        for name in [name for name, found in columns.items() if not found.kind]:
            # A column with no value keeps its type, which what reads the table may rely on.
            candidates = (held.get(name, UNKNOWN), rows.declared_type(name))
            fitting = (kind for kind in candidates if kind != UNKNOWN and kind.holding(columns[name]) == kind)
            columns[name] = next(fitting, columns[name])
        deleted = self._table.count() if self._record else 0
        if not self._has_ledger:
            self._create_ledger()
        if self._record is None:
            self._table.create(columns)
        else:
            self._table.reshape(columns, self._unchanged(self._record, columns))
        self._table.insert(rows, columns)
        return Written(rows.count, deleted, is_whole=True), columns

    def _unchanged(self, record: _Record, columns: dict[str, ColumnType]) -> list[str]:
        """The columns that the table has as they are wanted."""
        held = record.column_types
        untouched = [name for name, sql_type in self._table.shape() if [name, sql_type] in record.shape]
        return [
            name
            for name in untouched
            if name in columns and self._in_sql(columns[name]) == self._in_sql(held[name])
        ]

    def _in_sql(self, column_type: ColumnType) -> str:
        dialect = self._connection.dialect
        return column_type.in_sql(dialect.name).compile(dialect)

    def _create_ledger(self) -> None:
        schema = self._step.schema
        may_create = schema and "." not in schema and self._connection.dialect.name != "sqlite"
        # Postgres asks for the right to create a schema even with `if not exists`.
        if may_create and not sa.inspect(self._connection).has_schema(schema):
            self._connection.execute(sa.schema.CreateSchema(schema, if_not_exists=True))
        self._ledger.create(self._connection)


def _refuse_nul(values: Mapping[str, Value]) -> None:
    for partition, value in values.items():
        if not value.holds(rb"\u0000"):
            continue
        for number, row in enumerate(value.plain().records(), 1):
            if names := [name for name, cell in row.items() if isinstance(cell, str) and "\0" in cell]:
                place = f"row {number:,}" + (f" of {partition}" if partition else "")
                raise DataError(
                    f"`{names[0]}` in {place} has a NUL character, which Postgres refuses. Remove it"
                )


def _type_for(name: str, rows: Rows, wanted: Wanted) -> ColumnType:
    return wanted.declared_types.get(name, UNKNOWN).holding(rows.column_type(name))
