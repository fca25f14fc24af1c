"""The rows whose outputs a new version has replaced."""

from collections.abc import Iterator
from typing import Any

from lineage_dagster.engine.tables.keyed_table import KeyedTable, layout_of
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Version


def replaced_outputs(
    content: Content, old: Version, before: Value, new: Version, after: Value
) -> Iterator[tuple[str, list[Any]]]:
    """Each such row, with its old outputs. A piece that both tables have is passed over."""
    shared = {piece.name for piece in before.pieces()} & {piece.name for piece in after.pieces()}
    now = dict(_outputs(content, new, after, shared))
    return ((row, then) for row, then in _outputs(content, old, before, shared) if now.get(row, then) != then)


def _outputs(
    content: Content, version: Version, table: Value, shared: set[str]
) -> Iterator[tuple[str, list[Any]]]:
    layout, header = layout_of(content, version).shown, table.header
    for piece in table.pieces():
        if piece.name not in shared:
            rows = Table.from_lines(header, [piece.read().removeprefix(header)])
            keyed = KeyedTable.of_result(rows, layout, str(version.address))
            yield from zip(keyed.positions, (cells[keyed.outputs] for cells in rows.rows), strict=True)
