"""The rows that a new table takes from the last one as bytes, and the two put together."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lineage_dagster.engine.calls.recovery import Writer
from lineage_dagster.engine.results import RowReview
from lineage_dagster.files.spool import Block, bytes_of
from lineage_dagster.spec.spend import NOTHING
from lineage_dagster.spec.values.stored_rows import StoredRows, spliced
from lineage_dagster.spec.values.table import row_blocks, rows_of
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Entry


class Tables(NamedTuple):
    inputs: StoredRows
    """Today's."""
    result: StoredRows
    trail: StoredRows


@dataclass(slots=True)
class Run:
    """Rows that follow each other in both tables."""

    position: int
    """That of its first row in the new table."""
    old_position: int
    rows: int
    first_entry: int
    entries: int
    has_new_cells: bool
    """Whether they have changed in columns that the step does not read."""


class CopiedRows:
    """With no arguments there are none. `in` takes a row's id."""

    def __init__(self, positions: Mapping[str, int] | None = None, tables: Tables | None = None) -> None:
        self._positions = positions or {}
        self._tables = tables
        self._runs: list[Run] = []
        self._is_to_make = bytearray([True]) * len(self._positions)
        self._has_new_cells = bytearray(len(self._positions))
        self.records: list[str] = []
        """The answers and decisions in their trail."""
        self.answered = 0
        self.acceptances: dict[str, RowReview] = {}
        self.writers: set[Writer] = set()
        """Who wrote the accepted and kept answers."""
        self.cost = NOTHING

    def __contains__(self, row: Any) -> bool:
        position = self._positions.get(row)
        return position is not None and not self._is_to_make[position]

    def has_the_same_cells(self, row: str) -> bool:
        """Whether it is copied, and has not changed even in a column that the step does not read."""
        return row in self and not self._has_new_cells[self._positions[row]]

    def add(self, run: Run) -> None:
        self._has_new_cells[run.position : run.position + run.rows] = bytes([run.has_new_cells]) * run.rows
        self._is_to_make[run.position : run.position + run.rows] = bytes(run.rows)
        last = self._runs[-1] if self._runs else None
        if (
            last
            and last.position + last.rows == run.position
            and last.old_position + last.rows == run.old_position
            and last.has_new_cells == run.has_new_cells
        ):
            last.rows += run.rows
            last.entries += run.entries
        else:
            self._runs.append(run)

    def others(self, rows: Iterable[str]) -> list[str]:
        """The rest, given all of today's rows in their order."""
        return list(itertools.compress(rows, self._is_to_make) if self._runs else rows)

    def with_any_change(self, rows: Collection[str]) -> Iterator[str]:
        """The rest, and those with new cells, given all of today's rows in their order."""
        yield from self.others(rows)
        yield from itertools.compress(rows, self._has_new_cells)

    def table_with(self, header: bytes, others: Iterable[Sequence[Any]]) -> Value:
        """Every row in order, given the cells of the rest."""
        if not (self._tables and self._runs):
            return Value.table(itertools.chain([header], row_blocks(others)))
        tables = self._tables
        waiting = iter(others)

        def parts() -> Iterator[range | bytes]:
            for gap, run in self._in_order():
                yield from row_blocks(itertools.islice(waiting, gap))
                rows = range(run.old_position, run.old_position + run.rows)
                yield from row_blocks(_with_new_cells(tables, run)) if run.has_new_cells else [rows]
            yield from row_blocks(waiting)

        return spliced(tables.result, parts())

    def trail_with(self, entries: Iterable[Entry], others: Iterable[str]) -> Value | None:
        """The whole trail, given the rest and their entries. None if no row is copied."""
        if not (self._tables and self._runs):
            return None
        waiting = iter(others)
        by_row = defaultdict(list)
        for entry in entries:
            by_row[entry.scope].append(entry)

        def parts() -> Iterator[range | bytes]:
            for gap, run in self._in_order():
                rows = itertools.islice(waiting, gap)
                yield from row_blocks(entry for row in rows for entry in by_row[row])
                yield range(run.first_entry, run.first_entry + run.entries)
            yield from row_blocks(entry for row in waiting for entry in by_row[row])

        return spliced(self._tables.trail, parts())

    def _in_order(self) -> Iterator[tuple[int, Run]]:
        """Each run, with the number of other rows just before it."""
        position = 0
        for run in sorted(self._runs, key=lambda run: run.position):
            yield run.position - position, run
            position = run.position + run.rows


def _with_new_cells(tables: Tables, run: Run) -> Iterator[list[Any]]:
    new = _parsed(tables.inputs.blocks(run.position, run.position + run.rows))
    old = _parsed(tables.result.blocks(run.old_position, run.old_position + run.rows))
    return (cells + before[len(cells) :] for cells, before in zip(new, old, strict=True))


def _parsed(blocks: Iterable[Block]) -> Iterator[list[Any]]:
    return itertools.chain.from_iterable(rows_of(bytes_of(block)) for block in blocks)
