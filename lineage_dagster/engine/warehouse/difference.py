"""The rows to take out of a sink's table and to put into it, worked out from stored values alone."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from lineage_dagster.engine.tables.same_rows import SameRows
from lineage_dagster.engine.warehouse.cells import values_of
from lineage_dagster.engine.warehouse.column_types import UNKNOWN, ColumnType, type_in_arrow, type_of
from lineage_dagster.errors import DataError
from lineage_dagster.spec.values.stored_rows import StoredRows
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value

PARTITION_COLUMN = "partition_key"


class Rows:
    """Rows from any number of partitions, by column."""

    def __init__(self) -> None:
        self.count = 0
        self._cells: defaultdict[str, list[Any]] = defaultdict(list)
        self._values: defaultdict[str, list[Any]] = defaultdict(list)
        self._stored_types: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, partition: str, table: Table) -> None:
        columns = {name: [row[index] for row in table.rows] for index, name in enumerate(table.columns)}
        if partition:
            columns[PARTITION_COLUMN] = [partition] * len(table.rows)
        for name in {**self._cells, **columns}:
            cells = columns.get(name) or [None] * len(table.rows)
            earlier = [None] * (self.count - len(self._cells[name]))
            self._cells[name] += earlier + cells
            self._values[name] += earlier + values_of(cells, table.types.get(name, ""))
        for name, stored_type in table.types.items():
            self._stored_types[name].add(stored_type)
        self.count += len(table.rows)

    def ids(self, key: Sequence[str]) -> set[str]:
        return set(map(repr, zip(*(self._cells.get(name, ()) for name in key), strict=True)))

    def column_type(self, name: str) -> ColumnType:
        return type_of(self._values[name]) if name in self._values else UNKNOWN

    def declared_type(self, name: str) -> ColumnType:
        """What the column's source said that it would hold."""
        if not self._stored_types[name]:
            return UNKNOWN
        from lineage_dagster.spec.values.frames import description_in

        descriptions = map(description_in, sorted(self._stored_types[name]))
        return reduce(ColumnType.holding, map(type_in_arrow, descriptions))

    def parameters(self, name: str, column_type: ColumnType, dialect: str) -> Sequence[Any]:
        if name not in self._cells:
            return [None] * self.count
        return column_type.parameters(dialect, self._cells[name], self._values[name])


@dataclass
class Difference:
    added: Rows = field(default_factory=Rows)
    removed: Rows = field(default_factory=Rows)
    """The rows to delete by their ids. A row that has changed is both removed and added."""
    emptied: list[str] = field(default_factory=list)
    """The partitions whose rows are all to be deleted."""


def difference(
    held: Mapping[str, str],
    wanted: Mapping[str, Value],
    id_columns: Sequence[str],
    find_value: Callable[[str], Value | None],
) -> Difference:
    """From the digests that the table holds to these values, each by its partition."""
    found = Difference(emptied=[partition for partition in held if partition not in wanted])
    for partition, new in wanted.items():
        if held.get(partition) == new.digest:
            continue
        old = find_value(held[partition]) if partition in held and id_columns else None
        if old is None or _columns_and_kinds(old) != _columns_and_kinds(new):
            found.emptied += [partition] if partition in held else []
            found.added.add(partition, new.plain())
            continue
        same = SameRows(old, new)
        found.removed.add(partition, _table(same.before, same.gone))
        found.added.add(partition, _table(same.after, same.new))
    return found


def columns_of(wanted: Mapping[str, Value]) -> list[str]:
    """The columns of all the partitions, and one that names each row's partition."""
    names = list({name: None for value in wanted.values() for name in _header(value)["columns"]})
    if list(wanted) == [""]:
        return names
    if PARTITION_COLUMN in names:
        raise DataError(f"the rows have a column `{PARTITION_COLUMN}`, which a sink adds. Rename it")
    return [*names, PARTITION_COLUMN]


def _table(whole: StoredRows, positions: list[int]) -> Table:
    return Table.from_lines(whole.value.header, [b"".join(map(whole.line, positions))])


def _header(value: Value) -> dict[str, Any]:
    header: dict[str, Any] = json.loads(value.header)
    return header


def _columns_and_kinds(value: Value) -> list[tuple[str, str]]:
    """What a line's cells stand for. After the semicolon, a type says only how pandas holds them."""
    header = _header(value)
    return [(name, header["types"].get(name, "").partition(";")[0]) for name in header["columns"]]
