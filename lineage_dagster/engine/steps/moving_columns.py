"""`page` and `position` move with all the text above them, so a prompt that prints them is costly."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lineage_dagster.errors import DataError
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.values.table import Table


def moving_columns(address: Address, table: Table, asked: Callable[[Table], Request]) -> list[str]:
    """A warning for each such column that reaches the first row's request, by whatever way."""
    if not table.rows:
        return []
    warnings = []
    for name in ("page", "position"):
        first, second = (_first_row_with(table, name, number) for number in (1, 2))
        with suppress(DataError):
            if first != second and asked(first).digest != asked(second).digest:
                warnings.append(
                    f"The prompt of {address} prints `{name}`, so one inserted paragraph buys every later "
                    "row of its document again. Print only the columns that are needed, and cite `id`."
                )
    return warnings


def _first_row_with(table: Table, name: str, number: int) -> Table:
    """The number is set in the row if that is a chunk, and in any chunks that are listed in its cells."""

    def with_number(cell: Any) -> Any:
        if isinstance(cell, list):
            return list(map(with_number, cell))
        if not isinstance(cell, dict):
            return cell
        moved = {name: number} if cell.keys() >= {"path", "page", "heading", "position"} else {}
        return {column: with_number(inner) for column, inner in cell.items()} | moved

    return replace(table, rows=[list(with_number(next(table.records())).values())])
