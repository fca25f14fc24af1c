"""Which of today's input rows is which of an earlier version's, whatever has become of their ids."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from lineage_dagster.engine.inputs import table_in
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.evidence.row_texts import RowsByLine, RowTexts
from lineage_dagster.engine.resolve.evidence.source import Source
from lineage_dagster.engine.steps.map.own_cells import MOST_COMPARED, may_be_a_position
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.table import cell_text

_RowsByCells = Mapping[tuple[str, ...], list[str]]


class _Likeness(NamedTuple):
    """Of two rows that share their text. The greater is the likelier."""

    cells_alike: int
    has_its_id: bool
    has_all_its_text: bool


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
        self.texts = RowTexts(source.columns, records.values())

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
        own = self.texts.own(absent, is_among_the_earlier=False)
        return may_be_a_position(row) and own.is_gone_from(self.texts.lines(self._source.table.record(row)))

    def back_with_its_text(self, absent: Row, by_line: RowsByLine) -> list[str]:
        """The rows that may be the one with these cells, as it was edited before it left."""
        own = self.texts.own(absent, is_among_the_earlier=False)
        return [row for row in own.holders(by_line) if own.is_unique and self._shares_a_cell(absent, row)]

    def _shares_a_cell(self, then: Row, row: str) -> bool:
        """Whether it is as that in every other cell, or in one that no other row has, such as a customer."""
        now = self._source.table.record(row)
        filled_in = self._filled_in(then)
        alike = [name for name in filled_in if cell_text(then[name]) == cell_text(now[name])]
        return alike == filled_in or any(self._cell_counts[name, cell_text(now[name])] == 1 for name in alike)

    def _may_be_replaced(self, row: str) -> bool:
        """By itself a new text under an old id is an edit. It takes a second sign to put that in doubt."""
        then, now = self._then[row], self._source.table.record(row)
        has_other_cells = may_be_a_position(row) and self._cells_alike(then, now) < len(self._filled_in(then))
        if not (has_other_cells or self.old_ids):
            return False
        return self.texts.own(then, is_among_the_earlier=True).is_gone_from(self.texts.lines(now))

    def _cells_alike(self, then: Row, now: Row) -> int:
        """Among those that the prompt does not read."""
        return sum(cell_text(then[name]) == cell_text(now[name]) for name in self._filled_in(then))

    def _filled_in(self, then: Row) -> list[str]:
        """A column that has come since is empty in it."""
        return [name for name in self._source.unread_columns if cell_text(then[name])]

    @cached_property
    def _cell_counts(self) -> Counter[tuple[str, str]]:
        table, columns = self._source.table, self._source.unread_columns
        records = map(table.record, table.positions)
        return Counter((name, cell_text(record[name])) for record in records for name in columns)

    @cached_property
    def _changed(self) -> dict[str, tuple[str, ...]]:
        """Today's rows whose ids did not have their cells, with those."""
        own_cells, then = self._source.own_cells, self._then
        now = ((row, own_cells.of_row(row)) for row in self._source.table.positions if then)
        return {row: cells for row, cells in now if row not in then or own_cells.of(then[row]) != cells}

    @cached_property
    def _pairs(self) -> list[_Pair]:
        table, texts, changed = self._source.table, self.texts, self._changed
        left = [row for row in self._then if row in changed or row not in table.positions]
        if not (left and changed):
            return []
        by_line = texts.index((row, table.record(row)) for row in changed)
        by_cells = defaultdict(list)
        for row, cells in changed.items():
            by_cells[cells].append(row)
        pairs = [pair for old in left for pair in self._pairs_of(old, by_cells, by_line)]
        known = {pair.new for pair in pairs}
        return [pair for pair in pairs if pair.old in known or not self._is_likelier_edited(pair)]

    def _pairs_of(self, old: str, by_cells: _RowsByCells, by_line: RowsByLine) -> Iterator[_Pair]:
        texts, then = self.texts, self._then[old]
        own, cells = texts.own(then, is_among_the_earlier=True), self._source.own_cells.of(then)
        exact = by_cells.get(cells, [])[:MOST_COMPARED] if any(cells) else []
        for new in {*exact, *own.holders(by_line)}:
            now = self._source.table.record(new)
            has_all_its_text = texts.lines(then) == texts.lines(now)
            if own.is_unique or has_all_its_text or new == old or new in exact:
                yield _Pair(old, new, _Likeness(self._cells_alike(then, now), new == old, has_all_its_text))

    def _is_likelier_edited(self, pair: _Pair) -> bool:
        """Whether the old id has kept more of the row's other cells than the row with its text has."""
        table = self._source.table
        if pair.old not in table.positions:
            return False
        return self._cells_alike(self._then[pair.old], table.record(pair.old)) > pair.likeness.cells_alike


def _best_by(pairs: Iterable[_Pair], side: int) -> set[_Pair]:
    """For each row on that side, its likeliest pair, unless another is as likely."""
    by_row = defaultdict(list)
    for pair in pairs:
        by_row[pair[side]].append(pair)
    ranked = (sorted(own, key=lambda pair: pair.likeness, reverse=True) for own in by_row.values())
    return {best for best, *others in ranked if not others or others[0].likeness < best.likeness}
