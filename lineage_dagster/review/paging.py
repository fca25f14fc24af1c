"""A page of a table's rows. The browser says which rows it has shown, so that each is shown once."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel, Json

from lineage_dagster.engine.review.grid import Grid, Query, ShownRow
from lineage_dagster.engine.review.published_table import PublishedTable
from lineage_dagster.project.review import HeldTable
from lineage_dagster.review.messages import without_commands
from lineage_dagster.review.routes import ResultQuery
from lineage_dagster.review.table_json import outline
from lineage_dagster.spec.hashing import digest, short

RowKey = Json[tuple[str, str]]
"""A row's partition and name, which the browser holds as one text."""


class Filter(BaseModel):
    search: str = ""
    mark: str = ""
    equals: dict[int, str] = {}
    sort: int | None = None
    descending: bool = False

    @property
    def query(self) -> Query:
        return Query(**self.model_dump())


class PageQuery(ResultQuery):
    filter: Filter = Filter()
    kept: Sequence[RowKey] = ()
    """The rows that the page had when it was last shown."""
    elsewhere: Sequence[RowKey] = ()
    """The rows of the other pages that were shown."""


def table_page(held: HeldTable, wanted: PageQuery) -> dict[str, Any]:
    table = held.table
    kept, elsewhere = (table.find(name for _, name in keys) for keys in (wanted.kept, wanted.elsewhere))
    page = table.grid.page(wanted.filter.query, kept, elsewhere)
    return table_outline(held) | {
        "rows": [row_json(table, row) for row in page.rows],
        "remaining": page.remaining,
    }


def fixed_page(grid: Grid, wanted: PageQuery) -> dict[str, Any]:
    """A page of rows that never change, and so go by position."""

    def positions(keys: Iterable[tuple[str, str]]) -> list[int]:
        return [int(name) for _, name in keys if name.isdecimal() and int(name) < len(grid)]

    page = grid.page(wanted.filter.query, positions(wanted.kept), positions(wanted.elsewhere))
    rows = [row._asdict() | {"key": json.dumps(["", str(row.position)])} for row in page.rows]
    return outline(grid) | {"rows": rows, "remaining": page.remaining}


def table_outline(held: HeldTable) -> dict[str, Any]:
    """All that is shown around the rows, with what can be decided on them."""
    opened = held.open
    controls = opened.controls if opened else {}
    return outline(held.table.grid) | {
        "version": held.table.version.number,
        "controls": {column: control._asdict() for column, control in controls.items()},
        "hasItems": bool(opened and opened.has_items),
        "hasLists": bool(opened and opened.has_lists),
        "shared": opened.form.shared_columns if opened else [],
        "quotations": opened and opened.quotation_column,
        "notice": without_commands(held.problem),
    }


def row_json(table: PublishedTable, row: ShownRow) -> dict[str, Any]:
    partition = table.address.partition
    name = table.name_of(row)
    return row._asdict() | {
        "key": json.dumps([partition, name]),
        "partition": partition,
        "name": name,
        "reviewer": table.reviewer(row.id),
        "stamp": stamp_of(row),
    }


def stamp_of(row: ShownRow) -> str:
    """Names what a row shows, so that a decision on many rows can say what was seen of each."""
    return short(digest("shown row", row.cells))
