"""Which of today's input rows is which of an earlier version's, whatever has become of their ids."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from lineage_dagster.engine.inputs import table_in
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.evidence.row_marks import Marks, RowMarks, RowsByMark
from lineage_dagster.engine.resolve.evidence.source import Source
from lineage_dagster.engine.steps.map.own_cells import MOST_COMPARED, may_be_a_position
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.templates.sandbox import Row

_RowsByCells = Mapping[tuple[str, ...], list[str]]


class _Likeness(NamedTuple):
    """Of two rows that may be one. The greater is the likelier."""

    cells_alike: int
    has_its_id: bool
    has_its_text: bool


class _Pair(NamedTuple):
    old: str
    new: str
    likeness: _Likeness


def input_rows_of(version: PastVersion, source: Source) -> dict[str, Row] | None:
    """By their ids then, and in today's columns. None for files, and if the input was pruned or erased."""
    step_run = source.rows.step_run
    link = next((link for link in version.version.inputs if link.name == ROW), None)
    if link is None or source.holds_documents:
        return None
    is_todays = any(link.value == today.value for today in step_run.inputs[ROW].links)
    if is_todays and version.layout.id_columns == step_run.step.layout.id_columns:
        return {}  # no row can have moved, so none has to be read
    value = source.rows.past.content.find_value(link.value)
    if value is None or (table := table_in(value.plain())) is None:
        return None
    keyed = KeyedTable(table, version.layout.id_columns, str(version.version.address))
    return {row: source.own_cells.in_todays_columns(keyed.record(row)) for row in keyed.positions}


class EarlierRows:
    def __init__(self, source: Source, records: Mapping[str, Row]) -> None:
        self._source, self._then = source, records
        self.marks = RowMarks(source, records.values())

    @cached_property
    def old_ids(self) -> dict[str, str]:
        """By its new id, the old one of each row that has moved. Each is the other's one best match."""
        by_old, by_new = _best_by(self._pairs, 0), _best_by(self._pairs, 1)
        return {pair.new: pair.old for pair in by_old & by_new if pair.new != pair.old}

    @property
    def in_doubt(self) -> list[str]:
        """The rows that were not seen to move, and yet may be others than had their ids."""
        stayed = (row for row in self._changed if row in self._then)
        return [row for row in stayed if row not in self.old_ids and self._may_be_replaced(row)]

    def may_have_replaced(self, row: str, absent: Row) -> bool:
        """Whether it may be another row than the one with these cells, which had left from its id."""
        own = self.marks.own(self.marks.of(absent), is_among_the_earlier=False)
        return may_be_a_position(row) and own.is_gone_from(self.marks.of_row(row))

    def back_as_edited(self, absent: Row, index: RowsByMark) -> list[str]:
        """The rows that may be the one with these cells, as it was edited before it left."""
        then = self.marks.of(absent)
        own = self.marks.own(then, is_among_the_earlier=False)

        def may_be_it(now: Marks) -> bool:
            shares_a_cell = then.cells <= now.cells or own.marks.cells_in(now) > 0
            return own.are_cells_of(now) or (shares_a_cell and own.has_moved_to(now))

        return [row for row in own.rows_with_any(index) if may_be_it(self.marks.of_row(row))]

    def _may_be_replaced(self, row: str) -> bool:
        """By itself a new text under an old id is an edit. It takes a second sign to put that in doubt."""
        then, now = self.marks.of(self._then[row]), self.marks.of_row(row)
        has_a_sign = bool(self.old_ids) or (may_be_a_position(row) and not then.cells <= now.cells)
        if not has_a_sign:
            return False
        own = self.marks.own(then, is_among_the_earlier=True)
        return own.is_gone_from(now) or (bool(self.old_ids) and own.has_no_cell_in(now))

    @cached_property
    def _changed(self) -> dict[str, tuple[str, ...]]:
        """Today's rows whose ids did not have their cells, with those."""
        own_cells, then = self._source.own_cells, self._then
        now = ((row, own_cells.of_row(row)) for row in self._source.table.positions if then)
        return {row: cells for row, cells in now if row not in then or own_cells.of(then[row]) != cells}

    @cached_property
    def _pairs(self) -> list[_Pair]:
        changed = self._changed
        left = [row for row in self._then if row in changed or row not in self._source.table.positions]
        if not (left and changed):
            return []
        index = self.marks.index(changed)
        by_cells = defaultdict(list)
        for row, cells in changed.items():
            by_cells[cells].append(row)
        pairs = [pair for old in left for pair in self._pairs_of(old, by_cells, index)]
        known = {pair.new for pair in pairs}
        return [pair for pair in pairs if pair.old in known or not self._is_likelier_edited(pair)]

    def _pairs_of(self, old: str, by_cells: _RowsByCells, index: RowsByMark) -> Iterator[_Pair]:
        then, cells = self.marks.of(self._then[old]), self._source.own_cells.of(self._then[old])
        own = self.marks.own(then, is_among_the_earlier=True)
        exact = by_cells.get(cells, [])[:MOST_COMPARED] if any(cells) else []
        for new in {*exact, *own.rows_with_any(index)}:
            now = self.marks.of_row(new)
            has_its_text = bool(then.passages) and then.passages == now.passages
            if new == old:
                is_like_it = own.is_mostly_in(now)
            else:
                is_like_it = own.has_moved_to(now) or (has_its_text and not own.has_no_cell_in(now))
            if is_like_it or new in exact or own.are_cells_of(now):
                yield _Pair(old, new, _Likeness(then.cells_in(now), new == old, has_its_text))

    def _is_likelier_edited(self, pair: _Pair) -> bool:
        """Whether the old id has kept more of the row's other cells than the row with its text has."""
        if pair.old not in self._source.table.positions:
            return False
        kept = self.marks.of(self._then[pair.old]).cells_in(self.marks.of_row(pair.old))
        return kept > pair.likeness.cells_alike


def _best_by(pairs: Iterable[_Pair], side: int) -> set[_Pair]:
    """For each row on that side, its likeliest pair, unless another is as likely."""
    by_row = defaultdict(list)
    for pair in pairs:
        by_row[pair[side]].append(pair)
    ranked = (sorted(own, key=lambda pair: pair.likeness, reverse=True) for own in by_row.values())
    return {best for best, *others in ranked if not others or others[0].likeness < best.likeness}
