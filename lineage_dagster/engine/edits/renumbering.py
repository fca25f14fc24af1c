"""Which id holds each input row of an earlier version today, whatever else has changed in the step."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.steps.map.own_cells import MOST_COMPARED, OwnCells, is_mostly, may_be_a_position
from lineage_dagster.engine.steps.map.rows import MapRows
from lineage_dagster.spec.templates.sandbox import Row


class Renumbering:
    def __init__(self, rows: MapRows, earlier: PastVersion, may_have_changed: Iterable[str]) -> None:
        self._rows, self._earlier, self._given = rows, earlier, may_have_changed
        self.cells = OwnCells(rows)

    def with_its_cells(self, row: str) -> list[str]:
        """The rows that have come to hold all the cells which only this one had, and it has no longer."""
        if not self._was_there(row) or self._is_in_place(row):
            return []
        then = self._then(row)
        holders = self._holders_of(row, then)
        return holders if holders and self._times_there(then) == 1 else []

    def new_ids(self, row: str) -> list[str]:
        """The same, or else those that have come to ask what it would, and may be it."""
        if found := self.with_its_cells(row):
            return found
        askers = self._with_its_question(row)
        return self.likeliest(askers, row, self._then(row)) if askers else []

    def back_with_its_cells(self, old_id: str, record: Row) -> list[str]:
        """The rows that hold all the cells of an input which the earlier version did not have."""
        holders = self._holders_of(old_id, record)
        return holders if holders and not self._times_there(record) else []

    def ids_on_return(self, old_id: str, record: Row) -> list[str]:
        """The same, or else those that have come to ask what it would, and may be it."""
        if not self._is_largely_in_changed_rows(record):
            return []  # which rules out at little cost the many that have left for good
        if found := self.back_with_its_cells(old_id, record):
            return found
        found = self.likeliest(self._by_question.get(self._rows.asked_by(record), []), old_id, record)
        return found if found and not self._times_there(record) else []

    def holds_another_row(self, row: str) -> bool:
        """Whether this id seems to have passed from one input to another. In doubt it has."""
        if not self._was_there(row) or self._is_in_place(row):
            return False
        if row not in self._rows.ids():
            return bool(self.with_its_cells(row) or self._with_its_question(row))
        now = self._now(row)
        if self.with_its_cells(row) or hash(self.cells.of(now)) in self._cells_that_left:
            return True
        if self.asks_alike(row) or is_mostly(self.cells.of(now), self.cells.of(self._then(row))):
            return False
        return bool(self._with_its_question(row)) or self._rows.asked_by(now) in self._questions_that_left

    def may_have_changed(self, row: str) -> bool:
        return row in self._may_have_changed

    def asks_alike(self, row: str) -> bool:
        is_in_both = self._was_there(row) and row in self._rows.ids()
        return is_in_both and self._rows.reads_as(row, self._then(row))

    def had(self, row: str, record: Row) -> bool:
        """Whether that input was this row's in the earlier version."""
        if not self._was_there(row):
            return False
        then = self._then(row)
        return self.cells.of(then) == self.cells.of(record) or self._rows.asks_alike(then, record)

    def had_most_words_of(self, row: str, record: Row) -> bool:
        return self._was_there(row) and self._shares_most_words(record, self._then(row))

    def has_the_cells_of(self, row: str, record: Row) -> bool:
        return row in self._rows.ids() and self.cells.of_row(row) == self.cells.of(record)

    def has_most_words_of(self, row: str, record: Row) -> bool:
        return row in self._rows.ids() and self._shares_most_words(record, self._now(row))

    def likeliest(self, rows: list[str], old_id: str, record: Row) -> list[str]:
        """Those of the rows that may be the input which was under `old_id` with these cells."""
        if len(rows) > MOST_COMPARED:
            return []
        if self.has_the_cells_of(old_id, record):
            return [row for row in rows if row == old_id]
        exact = [row for row in rows if self.has_the_cells_of(row, record)]
        return exact or [row for row in rows if self.cells.may_be(row, old_id, record)]

    def _holders_of(self, old_id: str, record: Row) -> list[str]:
        cells = self.cells.of(record)
        holders = self._by_cells.get(hash(cells), []) if any(cells) else []
        return [
            row
            for row in filter(self._rows.can_ask, holders)
            if may_be_a_position(old_id) or row == old_id or self._rows.reads_as(row, record)
        ]

    def _is_largely_in_changed_rows(self, record: Row) -> bool:
        cells = self.cells.of(record)
        found = (cell for cell in cells if hash(cell) in self._cells_of_changed_rows)
        return 2 * sum(map(len, found)) >= sum(map(len, cells))

    def _shares_most_words(self, record: Row, other: Row) -> bool:
        words, others = (set(" ".join(self.cells.of(cells)).split()) for cells in (record, other))
        return 2 * len(words & others) > len(words)

    def _times_there(self, record: Row) -> int:
        return self._earlier_cells[hash(self.cells.of(record))]

    def _with_its_question(self, row: str) -> list[str]:
        if not self._was_there(row) or self._is_in_place(row) or self.asks_alike(row):
            return []
        return self._by_question.get(self._rows.asked_by(self._then(row)), [])

    @cached_property
    def _may_have_changed(self) -> dict[str, None]:
        return dict.fromkeys(self._given)

    @cached_property
    def _by_cells(self) -> Mapping[int, list[str]]:
        by_cells = defaultdict(list)
        for row in self._may_have_changed:
            by_cells[hash(self.cells.of_row(row))].append(row)
        return by_cells

    @cached_property
    def _cells_of_changed_rows(self) -> set[int]:
        return {hash(cell) for row in self._may_have_changed for cell in self.cells.of_row(row)}

    @cached_property
    def _earlier_cells(self) -> Counter[int]:
        return Counter(hash(self.cells.of(self._then(row))) for row in self._earlier.rows)

    @cached_property
    def _by_question(self) -> Mapping[str | None, list[str]]:
        by_question = defaultdict[str | None, list[str]](list)
        self._earlier.expect(self._may_have_changed)
        for row in self._may_have_changed:
            is_new = self._rows.is_asked(row) and not self.asks_alike(row)
            if is_new and (asked := self._rows.asked_by(self._now(row))):
                by_question[asked].append(row)
        return by_question

    @cached_property
    def _not_in_place(self) -> list[str]:
        return [row for row in self._earlier.rows if not self._is_in_place(row)]

    @cached_property
    def _cells_that_left(self) -> set[int]:
        return {hash(self.cells.of(self._then(row))) for row in self._not_in_place}

    @cached_property
    def _questions_that_left(self) -> set[str]:
        changed = (row for row in self._not_in_place if not self.asks_alike(row))
        return {asked for row in changed if (asked := self._rows.asked_by(self._then(row)))}

    def _is_in_place(self, row: str) -> bool:
        return self._was_there(row) and self.has_the_cells_of(row, self._then(row))

    def _was_there(self, row: str) -> bool:
        return bool(self._earlier.entries_of(row))

    def _then(self, row: str) -> Row:
        return self.cells.in_todays_columns(self._earlier.table_with(row).input_record(row))

    def _now(self, row: str) -> Row:
        return self._rows.input_table.record(row)


def renumbering_of(
    view: StepView, earlier: PastVersion | None, may_have_changed: Iterable[str] | None = None
) -> Renumbering | None:
    """None for a step whose rows are not those of an input table. Rows are read only as they are needed."""
    rows = view.asked_rows
    if not isinstance(rows, MapRows) or view.layout.has_items or earlier is None or earlier.is_lost:
        return None
    return Renumbering(rows, earlier, rows.ids() if may_have_changed is None else may_have_changed)
