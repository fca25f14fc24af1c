"""The facts that would come out as the head has them. They are copied as bytes, and never worked through.

Such a fact is one of a document that has not changed. Its row of the input is the same in every column, one
call gave it at the first attempt or a person corrected it, and nobody has decided anything on it since.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from lineage_dagster.engine.resolve.evidence.rows import EvidenceRows
from lineage_dagster.engine.resolve.evidence.source import Place
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.unchanged_rows import decided_since_the_head, is_made_alike
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.tables.same_rows import SameRows
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.values.stored_rows import StoredRows, spliced
from lineage_dagster.spec.values.table import header_line, row_blocks
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Entry, EntryKind

_ENTRIES_OF_A_FACT = [EntryKind.PASSAGE, EntryKind.CALL]
_ENTRIES_OF_A_DECIDED_FACT = ([EntryKind.ACCEPT, *_ENTRIES_OF_A_FACT], [EntryKind.EDIT])


class _Head(NamedTuple):
    table: StoredRows
    places: StoredRows
    """It has the table's rows, in the same order."""
    trail: StoredRows


class _Decided:
    """Which of the facts that people have decided on stand as the head shows them."""

    def __init__(self, view: StepView, rows: EvidenceRows, resolver: Resolver, head: _Head) -> None:
        self._view, self._rows, self._resolver, self._head = view, rows, resolver, head
        self.rows = resolver.decided_rows

    def place(self, row: str, entries: Sequence[Entry], position: int) -> Place | None:
        """Its place if so, given its entries and its position in the head."""
        if row not in self._as_in_the_head or any(entry.problem for entry in entries):
            return None
        if [entry.kind for entry in entries] not in _ENTRIES_OF_A_DECIDED_FACT:
            return None
        if entries[-1].kind == EntryKind.CALL and entries[-1].record not in self._answers:
            return None  # it was accepted from a model that no longer writes the step's facts
        layout = self._view.layout
        error, *review = self._head.table[position][len(layout.outputs) - len(layout.added) :]
        is_in_conflict = error or review[:1] == ["conflict"]
        return None if is_in_conflict else Place(*self._head.places[position][1:])

    @cached_property
    def _as_in_the_head(self) -> set[str]:
        """A decision may rest on a searched row that is no match, which its document does not show."""
        view = self._view
        if view.step.contract.runs_user_code or self._rows.source.searched:
            return set()
        news = decided_since_the_head(view, self._resolver)
        return set() if news is None else set(self.rows) - news

    @cached_property
    def _answers(self) -> set[str]:
        calls = (call for facts in self._rows.ledger.values() for call in facts.calls.values())
        return {entry.record for call in calls for entry in call.entries}


class UnchangedFacts:
    """With no head there are none. All mappings are by id."""

    def __init__(self, head: _Head | None = None) -> None:
        self._head = head
        self.places: dict[str, Place] = {}
        self.records: list[str] = []
        """The answers and decisions that gave them."""
        self._rows: dict[str, range] = {}
        self._entries: dict[str, range] = {}

    def add(
        self, row: str, place: Place, position: int, entries: Sequence[Sequence[str]], start: int
    ) -> None:
        """`position` is the fact's in the head's table, and `start` that of its entries in the trail."""
        self.places[row] = place
        self.records += (record for *_, record, _ in entries if record)
        self._rows[row] = range(position, position + 1)
        self._entries[row] = range(start, start + len(entries))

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


def unchanged_facts(view: StepView, rows: EvidenceRows, resolver: Resolver) -> UnchangedFacts:
    head, content = view.past.head, view.past.content
    if not (head and is_made_alike(view, head.version) and (entry := head.entry("", EntryKind.PLACES))):
        return UnchangedFacts()
    table, places, trail = map(content.find_value, (head.version.value, entry.basis, head.version.trail))
    inputs = SameRows.since(content, head.version, view.step_run.inputs[ROW])
    header = header_line([*rows.input_columns, *view.layout.added], rows.types)
    if not (inputs and table and places and trail and table.header == header):
        return UnchangedFacts()
    positions = rows.source.table.positions
    candidates = {
        fact.id: fact.place
        for fact in rows.facts_of_unchanged_documents()
        if inputs.positions[positions[fact.place.row]] is not None
    }
    stored = _Head(*map(StoredRows, (table, places, trail)))
    unchanged = _among(candidates, stored, _Decided(view, rows, resolver, stored))
    resolver.settled = unchanged.places
    return unchanged


def _among(candidates: Mapping[str, Place], head: _Head, decided: _Decided) -> UnchangedFacts:
    found = UnchangedFacts(head)
    if not candidates:
        return found
    positions = dict(zip(itertools.chain.from_iterable(head.places.first_cells()), itertools.count()))
    start = 0
    for row, own in itertools.groupby(head.trail, itemgetter(0)):
        entries = list(own)
        place = None
        if row in candidates and row in positions:
            if row in decided.rows:
                place = decided.place(row, [Entry(*entry) for entry in entries], positions[row])
            elif [entry[1] for entry in entries] == _ENTRIES_OF_A_FACT and not entries[-1][-1]:
                place = candidates[row]
        if place and place.row == candidates[row].row:
            found.add(row, place, positions[row], entries, start)
        start += len(entries)
    return found
