"""The facts that would come out as the head has them. They are copied as bytes, and never worked through.

Such a fact is one of a document that has not changed. Its row of the input is the same in every column, one
call gave it at the first attempt, and nobody has decided anything on it.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from lineage_dagster.engine.resolve.evidence.rows import EvidenceRows
from lineage_dagster.engine.resolve.evidence.source import Place
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.unchanged_rows import is_made_alike
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.tables.same_rows import SameRows
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.values.stored_rows import StoredRows, spliced
from lineage_dagster.spec.values.table import header_line, row_blocks
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Entry, EntryKind

_ENTRIES_OF_A_FACT = [EntryKind.PASSAGE, EntryKind.CALL]


class _Head(NamedTuple):
    table: StoredRows
    places: StoredRows
    """It has the table's rows, in the same order."""
    trail: StoredRows


class UnchangedFacts:
    """With no head there are none. All mappings are by id."""

    def __init__(self, head: _Head | None = None, candidates: Mapping[str, Place] | None = None) -> None:
        self._head = head
        self.places: dict[str, Place] = {}
        self.records: list[str] = []
        """The answers that gave them."""
        self._rows: dict[str, range] = {}
        self._entries: dict[str, range] = {}
        if head and candidates:
            self._find(head, candidates)

    def table_with(self, header: bytes, rows: Iterable[str], others: Iterable[Sequence[Any]]) -> Value:
        """The table of these rows, given the cells of those that are not copied."""
        return self._with(self._head and self._head.table, header, rows, others)

    def places_with(self, header: bytes, rows: Iterable[str], others: Iterable[Sequence[Any]]) -> Value:
        return self._with(self._head and self._head.places, header, rows, others)

    def trail_with(self, rows: Iterable[str], others: Iterable[Entry], rest: Iterable[Entry]) -> Value | None:
        """The entries of these rows, and then the rest. None if no fact is copied."""
        if not (self._head and self.places):
            return None
        by_row = defaultdict(list)
        for entry in others:
            by_row[entry.scope].append(entry)
        parts = (self._entries.get(row) or b"".join(row_blocks(by_row[row])) for row in rows)
        return spliced(self._head.trail, itertools.chain(parts, row_blocks(rest)))

    def _with(
        self, old: StoredRows | None, header: bytes, rows: Iterable[str], others: Iterable[Sequence[Any]]
    ) -> Value:
        if old is None or not self.places:
            return Value.table(itertools.chain([header], row_blocks(others)))
        waiting = iter(others)
        return spliced(old, (self._rows.get(row) or next(row_blocks([next(waiting)])) for row in rows))

    def _find(self, head: _Head, candidates: Mapping[str, Place]) -> None:
        positions = dict(zip(itertools.chain.from_iterable(head.places.first_cells()), itertools.count()))
        start = 0
        for row, own in itertools.groupby(head.trail, itemgetter(0)):
            entries = list(own)
            *_, record, problem = entries[-1]
            is_plain = [entry[1] for entry in entries] == _ENTRIES_OF_A_FACT and not problem
            if is_plain and row in candidates and row in positions:
                self.places[row] = candidates[row]
                self.records.append(record)
                self._rows[row] = range(positions[row], positions[row] + 1)
                self._entries[row] = range(start, start + len(entries))
            start += len(entries)


def unchanged_facts(view: StepView, rows: EvidenceRows, resolver: Resolver) -> UnchangedFacts:
    head, content = view.past.head, view.past.content
    if not (head and is_made_alike(view, head.version) and (entry := head.entry("", EntryKind.PLACES))):
        return UnchangedFacts()
    table, places, trail = map(content.find_value, (head.version.value, entry.basis, head.version.trail))
    inputs = SameRows.since(content, head.version, view.step_run.inputs[ROW])
    header = header_line([*rows.input_columns, *view.layout.added], rows.types)
    if not (inputs and table and places and trail and table.header == header):
        return UnchangedFacts()
    positions, decided = rows.source.table.positions, resolver.decided_rows
    candidates = {
        fact.id: fact.place
        for fact in rows.facts_of_unchanged_documents()
        if fact.id not in decided and inputs.positions[positions[fact.place.row]] is not None
    }
    return UnchangedFacts(_Head(*map(StoredRows, (table, places, trail))), candidates)
