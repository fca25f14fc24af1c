"""A table whose rows are known by their ids."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, Self

from lineage_dagster.engine.inputs import Input
from lineage_dagster.errors import DataError, UsageError
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.steps.layout import Layout
from lineage_dagster.spec.templates.row_filter import RowFilter
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.row_ids import IdColumn, id_cells, id_columns, row_id
from lineage_dagster.spec.values.stored_rows import StoredRows, unread
from lineage_dagster.spec.values.table import Table, cell_text
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Version
from lineage_dagster.wording import did_you_mean

_ROWS_AT_ONCE = 256


class KeyedTable:
    def __init__(self, table: Table, id_column: IdColumn, name: str) -> None:
        self.table, self._name = table, name
        names = id_columns(id_column)
        self.id_indexes = [self._id_index(column) for column in names]
        self.inputs, self.outputs = slice(None), slice(0)
        """Which columns of a result are which."""
        self.parents: dict[str, str] = {}
        """For each row that is an item of a list, the row that was asked."""
        ids: list[str] = []
        if isinstance(table.rows, StoredRows) and self.id_indexes == [0]:
            for firsts in table.rows.first_cells():
                ids += _as_ids(firsts)
        else:
            waiting = iter(table.rows)
            while some := list(itertools.islice(waiting, _ROWS_AT_ONCE)):
                if len(names) > 1:  # then an empty cell does not make an empty id
                    for position, cells in enumerate(some, len(ids)):
                        self._refuse_empty_id(position, cells)
                ids += self.ids_of(some)
        if not all(ids):
            position = ids.index("")
            self._refuse_empty_id(position, table.rows[position])
        self.positions = dict(zip(ids, itertools.count()))
        """Each row's position by its id, in the table's order."""
        if len(self.positions) < len(ids):
            self._refuse_repeated_id(ids, names)

    @classmethod
    def of_input(
        cls, given: Input, id_column: IdColumn, added_columns: Sequence[str] = (), holds_rows: bool = True
    ) -> Self:
        """Refused unless a result with these columns can be built on it.

        Without `holds_rows`, a row is parsed each time that it is read.
        """
        name = given.links[0].asset if given.links else "The input"
        if given.fan_in:
            raise DataError(f"{name} is partitioned. Give this asset the same partitions_def.")
        is_stored = bool(given.values) and given.values[0].kind == "table"
        table = unread(given.values[0]) if is_stored and not holds_rows else given.table()
        if table is None:
            raise DataError(f"{name} is not a table. over= takes a table, a DataFrame or a list of objects.")
        keyed = cls(table, id_column, name)
        for column in added_columns:
            if keyed.column(column) is not None:
                raise DataError(
                    f"{name} already has a column `{column}`, which this step would add. "
                    "Rename one of them, or pass column_prefix=."
                )
        return keyed

    @classmethod
    def of_version(cls, content: Content, version: Version) -> Self:
        """A version's table as it was published."""
        layout = layout_of(content, version)
        shown = cls.of_result(content.value(version.value), layout.shown, str(version.address))
        if version.unexploded:
            asked = cls.as_asked(content, version).positions
            shown.parents = {row: row.rpartition("/")[0] for row in shown.positions if row not in asked}
        return shown

    @classmethod
    def as_asked(cls, content: Content, version: Version) -> Self:
        """A version's table with a row for each request, even under `explode`."""
        layout = layout_of(content, version)
        return cls.of_result(content.value(version.unexploded or version.value), layout, str(version.address))

    @classmethod
    def of_result(cls, result: Value | Table, layout: Layout, name: str) -> Self:
        keyed = cls(result if isinstance(result, Table) else result.plain(), layout.id_columns, name)
        first = len(keyed.table.columns) - len(layout.added)
        keyed.inputs, keyed.outputs = slice(first), slice(first, first + len(layout.outputs))
        return keyed

    @property
    def id_index(self) -> int:
        """The last id column, which takes an item's id. An empty table may lack it, and gives -1."""
        return self.id_indexes[-1]

    def id_of(self, cells: Sequence[Any]) -> str:
        return row_id([cells[index] for index in self.id_indexes])

    def ids_of(self, rows: Sequence[Sequence[Any]]) -> list[str]:
        if len(self.id_indexes) == 1:
            return _as_ids(list(map(itemgetter(self.id_index), rows)))
        return list(map(self.id_of, rows))

    def under_id_of(self, row: str, other: Table) -> Table:
        """A table of one row, with this row's id in place of its own."""
        ids = {self.table.columns[index]: self.row(row)[index] for index in self.id_indexes}
        cells = next(other.records()) | ids
        types = {name: kind for name, kind in other.types.items() if name not in ids}
        types |= {name: kind for name, kind in self.table.types.items() if name in ids}
        return Table(list(cells), [list(cells.values())], types)

    def with_id(self, cells: Sequence[Any], item: str) -> list[Any]:
        """A row's cells, for one of its items."""
        renamed = list(cells)
        renamed[self.id_index] = id_cells(item, len(self.id_indexes))[-1]
        return renamed

    def column(self, name: str) -> int | None:
        names = self.table.columns
        if name in names:
            return names.index(name)
        return next((n for n, own in enumerate(names) if column_name(own) == column_name(name)), None)

    def row(self, row: str) -> list[Any]:
        if row not in self.positions:
            nearest = did_you_mean(row, list(self.positions)[:5000])
            raise UsageError(f"{self._name} has no row {row!r}.{nearest}")
        return self.table.rows[self.positions[row]]

    def record(self, row: str) -> Row:
        return Row(zip(self.table.columns, self.row(row), strict=True))

    def input_record(self, row: str) -> Row:
        return Row(zip(self.table.columns[self.inputs], self.row(row), strict=False))

    def input_row(self, row: str) -> Table:
        columns = self.table.columns[self.inputs]
        types = {name: kind for name, kind in self.table.types.items() if name in columns}
        return Table(columns, [self.row(row)[self.inputs]], types)

    def items(self) -> dict[str, list[str]]:
        """The published rows that show the answer of each row that was asked."""
        items = defaultdict(list)
        for row in self.positions:
            items[self.parents.get(row, row)].append(row)
        return items

    def pick(self, rows: Sequence[str], where: str) -> list[str]:
        """The named rows, or all, as far as they match."""
        lists = set(rows).intersection(self.parents.values())
        named = [row for row in rows if row not in lists]
        named += [item for item, row in self.parents.items() if row in lists]
        records = {row: self.record(row) for row in named or self.positions}
        matches = RowFilter(where or "true").matches
        return [row for row, record in records.items() if matches(row, record)]

    def asked(self, rows: Iterable[str]) -> list[str]:
        """The rows whose answers these show. They differ only under `explode`."""
        return list(dict.fromkeys(self.parents.get(row, row) for row in rows))

    def cells(self, row: str, columns: list[str]) -> list[Any]:
        """A row's cells in these columns, with None for a column that the table lacks."""
        cells = self.row(row)
        return [None if (index := self.column(name)) is None else cells[index] for name in columns]

    def _id_index(self, column: str) -> int:
        index = self.column(column)
        if index is None and self.table.rows:
            raise DataError(
                f"{self._name} has no column `{column}`. "
                f"Set id_column= to one of: {', '.join(self.table.columns)}."
            )
        return -1 if index is None else index

    def _refuse_repeated_id(self, ids: Sequence[str], names: Sequence[str]) -> None:
        firsts: dict[str, int] = {}
        for position, row in enumerate(ids):
            if (first := firsts.setdefault(row, position)) != position:
                raise DataError(
                    f"Rows {first + 1:,} and {position + 1:,} of {self._name} both have the "
                    f"`{':'.join(names)}` {row!r}. Give each row its own, or choose another id_column."
                )

    def _refuse_empty_id(self, position: int, cells: Sequence[Any]) -> None:
        for index in self.id_indexes:
            if not cell_text(cells[index]).strip():
                column = self.table.columns[index]
                raise DataError(
                    f"Row {position + 1:,} of {self._name} has no `{column}`. Give every row one."
                )


def _as_ids(cells: list[Any]) -> list[str]:
    """The ids that the cells of one column give."""
    with suppress(TypeError):  # some are no text
        return list(map(str.strip, cells))
    return [row_id([cell]) for cell in cells]


def layout_of(content: Content, version: Version) -> Layout:
    """The version's own, which its step may have changed since."""
    if not version.step_class.has_rows:
        raise UsageError(f"{version.address} has no rows of its own. Leave out --row and --where.")
    names = ("id_column", "schema", "column_prefix", "review", "explode", "evidence")
    parts = {name: content.value(version.parts[name]).plain() for name in names if name in version.parts}
    return Layout(
        parts["id_column"],
        parts.get("schema"),
        parts.get("column_prefix", ""),
        parts.get("review", False),
        parts.get("explode"),
        parts.get("evidence"),
    )
