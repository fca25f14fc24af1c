"""Which id holds each of the head's input rows today, whatever else has changed in the step."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.steps.map.rows import MapRows
from lineage_dagster.spec.templates.sandbox import Row


class Renumbering:
    """Two input rows are the same here if today's prompt reads the same in them."""

    def __init__(self, rows: MapRows, head: PastVersion, may_have_changed: Iterable[str]) -> None:
        self._rows, self._head, self._may_have_changed = rows, head, may_have_changed
        self._columns = rows.input_table.table.columns

    def had(self, row: str, record: Row) -> bool:
        """Whether that input was this row's in the head."""
        return self._rows.asks_alike(self._then(row), record)

    def has_all_cells_of(self, row: str, record: Row) -> bool:
        """Whether the row is that one today, but for its id."""
        return self._without_id(self._now(row)) == self._without_id(record)

    def new_ids(self, row: str) -> list[str]:
        """The rows that have come to hold the input which this one had, and has no longer."""
        if not self._was_there(row) or self._is_in_place(row):
            return []
        return self._arrivals.get(self._rows.asked_by(self._then(row)), [])

    def holds_another_row(self, row: str) -> bool:
        """Whether this id has passed from one input to another, which is more than a change in its input."""
        if self._is_in_place(row):
            return False
        return bool(self.new_ids(row)) or self._rows.asked_by(self._now(row)) in self._departures

    def with_all_its_cells(self, row: str) -> str | None:
        """The one row that has come to hold every cell of this one but its id. It tells twins apart."""
        if not self._was_there(row):
            return None
        cells = self._without_id(self._then(row))
        found = [
            other
            for other in self._by_cells.get(hash(cells), [])
            if not self._was_there(other) or self._without_id(self._then(other)) != cells
        ]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _arrivals(self) -> Mapping[str | None, list[str]]:
        arrivals = defaultdict[str | None, list[str]](list)
        for row in self._may_have_changed:
            if not self._is_in_place(row) and (asked := self._rows.asked_by(self._now(row))):
                arrivals[asked].append(row)
        return arrivals

    @cached_property
    def _departures(self) -> set[str]:
        left = (row for row in self._head.rows if not self._is_in_place(row))
        return {asked for row in left if (asked := self._rows.asked_by(self._then(row)))}

    @cached_property
    def _by_cells(self) -> Mapping[int, list[str]]:
        by_cells = defaultdict(list)
        for row in self._rows.asked():
            by_cells[hash(self._without_id(self._now(row)))].append(row)
        return by_cells

    def _is_in_place(self, row: str) -> bool:
        is_in_both = self._was_there(row) and row in self._rows.ids()
        return is_in_both and self._rows.asks_alike(self._then(row), self._now(row))

    def _was_there(self, row: str) -> bool:
        return bool(self._head.entries_of(row))

    def _then(self, row: str) -> Row:
        return Row(zip(self._columns, self._head.table_with(row).cells(row, self._columns), strict=True))

    def _now(self, row: str) -> Row:
        return self._rows.input_table.record(row)

    def _without_id(self, record: Row) -> str:
        ids = self._rows.input_table.id_indexes
        return repr([record.get(column) for n, column in enumerate(self._columns) if n not in ids])


def renumbering_of(view: StepView, head: PastVersion, may_have_changed: Iterable[str]) -> Renumbering | None:
    """None for a step whose rows are not those of an input table."""
    if not isinstance(view.rows, MapRows) or head.is_lost:
        return None
    return Renumbering(view.rows, head, may_have_changed)
