"""Some rows of a stored table or trail, found in its bytes so that the others need not be parsed or held."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.spec.hashing import ordered_json
from lineage_dagster.spec.steps.layout import Layout
from lineage_dagster.spec.values.row_ids import id_cells
from lineage_dagster.spec.values.table import lines_of, rows_of
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Entry

_MOST_ROWS_SEARCHED_FOR = 8  # beyond that, one pass over all rows is quicker


def entries_in(trail: Value | None, rows: Collection[str]) -> dict[str, list[Entry]]:
    if trail is None:
        return {row: [] for row in rows}
    starts = {ordered_json([row, ""]).encode().partition(b'","')[0] for row in rows}
    by_row = defaultdict(list)
    for block in _blocks_with(trail, starts):
        for line in lines_of(block):
            if line.partition(b'","')[0] in starts:
                entry = Entry(*json.loads(line))
                by_row[entry.scope].append(entry)
    return {row: by_row[row] for row in rows}


def rows_in(result: Value, layout: Layout, name: str, rows: Collection[str]) -> KeyedTable:
    """A table of these rows. It may lack one whose id is not written as it is in its cell."""
    top = result.top(size=1)
    ids_of = KeyedTable.of_result(top, layout, name).ids_of
    texts = (max(id_cells(row, len(layout.id_columns)), key=len) for row in rows)
    found = []
    for block in _blocks_with(result, [ordered_json(text)[1:-1].encode() for text in texts]):
        some = rows_of(block)
        found += [cells for row, cells in zip(ids_of(some), some, strict=True) if row in rows]
    return KeyedTable.of_result(replace(top, rows=found), layout, name)


def _blocks_with(table: Value, texts: Collection[bytes]) -> Iterator[bytes]:
    """Those that hold any of these texts, and maybe others."""
    for block in table.row_blocks():
        if len(texts) > _MOST_ROWS_SEARCHED_FOR or any(text in block for text in texts):
            yield block
