"""A driver's values as a table's plain cells, and back. Only columns that need pandas import it."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from lineage_dagster.engine.warehouse.result_types import declared_type
from lineage_dagster.errors import DataError
from lineage_dagster.spec.values.table import Table

_PLAIN = {str, int, bool, type(None)}
_KINDS_IN_SQL = ("datetime", "date", "time", "decimal", "timedelta", "bytes", "uuid", "float")


def table_of(names: list[str], sql_types: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DataError(f"it gives more than one column named {repeated[0]!r}. Rename one with `as`")
    columns = [_column([row[index] for row in rows]) for index in range(len(names))]
    types = {
        name: column_type
        for name, sql_type, (cells, kind) in zip(names, sql_types, columns, strict=True)
        if (column_type := declared_type(sql_type, cells) or kind)
    }
    return Table(names, list(map(list, zip(*(cells for cells, _ in columns), strict=True))), types)


def values_of(cells: list[Any], column_type: str) -> list[Any]:
    """What the cells of a column stand for."""
    if not column_type:
        return cells
    from lineage_dagster.spec.values.arrow_types import array_of
    from lineage_dagster.spec.values.cells import KINDS
    from lineage_dagster.spec.values.frames import description_in

    if (kind := column_type.partition(";")[0]) in _KINDS_IN_SQL:
        return [None if cell is None else KINDS[kind].read(cell) for cell in cells]
    description = description_in(column_type)
    array = array_of(cells, description) if description else None
    return cells if array is None else list(array.to_pylist())


def _column(values: list[Any]) -> tuple[list[Any], str]:
    if _PLAIN.issuperset(map(type, values)):
        return values, ""
    from lineage_dagster.spec.values.cells import cell_of, kind_of
    from lineage_dagster.spec.values.frames import nested_column_type

    values = list(map(_in_utc, values))
    cells = list(map(cell_of, values))
    kind = kind_of(values)
    return cells, nested_column_type(kind, values, cells) or kind


def _in_utc(value: Any) -> Any:
    """The connection's time zone must not change what a prompt prints."""
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC)
    return list(map(_in_utc, value)) if isinstance(value, list) else value
