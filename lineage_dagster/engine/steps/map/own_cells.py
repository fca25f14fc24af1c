"""An input row is known by its own cells: all but its id, and what earlier steps have said of it.

What the prompt reads is not enough, as many rows may share a category.
"""

from functools import cached_property

from lineage_dagster.engine.steps.map.rows import MapRows
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.table import cell_text

MOST_COMPARED = 20  # what more rows have in common tells nothing of which is which


class OwnCells:
    def __init__(self, rows: MapRows) -> None:
        self._rows = rows

    def of(self, record: Row) -> tuple[str, ...]:
        return tuple(cell_text(record[column]) for column in self.columns)

    def of_row(self, row: str) -> tuple[str, ...]:
        return self.of(self._rows.input_table.record(row))

    def may_be(self, row: str, old_id: str, record: Row) -> bool:
        """Whether it may be the input that was under `old_id` with these cells."""
        has_most_of_its_text = is_mostly(self.of_row(row), self.of(record))
        return has_most_of_its_text and not self.lacks_a_cell_that_stayed(row, old_id, record)

    def lacks_a_cell_that_stayed(self, row: str, old_id: str, record: Row) -> bool:
        """Whether it differs from that input in a cell that is still under the old id."""
        if old_id not in self._rows.ids():
            return False
        cells = zip(self.of(record), self.of_row(row), self.of_row(old_id), strict=True)
        return any(old and old == stayed != new for old, new, stayed in cells)

    def in_todays_columns(self, record: Row) -> Row:
        """Where as many columns have come as have gone, they are taken to be renamed."""
        columns = self._rows.input_table.table.columns
        if list(record) == columns:
            return record
        cells = {column_name(name): cell for name, cell in record.items()}
        names = list(map(column_name, columns))
        gone = [name for name in cells if name not in names]
        new = [name for name in names if name not in cells]
        if len(gone) == len(new):
            cells |= {name: cells[old_name] for name, old_name in zip(new, gone, strict=True)}
        return Row(zip(columns, map(cells.get, names), strict=True))

    @cached_property
    def columns(self) -> list[str]:
        """An item is told from the others of its list by its outputs, so those are its own."""
        table = self._rows.input_table
        others = [table.table.columns[index] for index in table.id_indexes]
        for step in self._rows.step_run.inputs[ROW].added_by:
            layout = step.layout
            has_items = layout.explosion or layout.has_items
            others += [layout.error, *layout.review] if has_items else layout.added
        left_out = set(map(column_name, others))
        return [column for column in table.table.columns if column_name(column) not in left_out]


def is_mostly(now: tuple[str, ...], then: tuple[str, ...]) -> bool:
    """Whether the cells that are unchanged hold more than half of the text."""
    unchanged = sum(len(old) for old, new in zip(then, now, strict=True) if old == new)
    return 2 * unchanged > sum(map(len, then))


def may_be_a_position(row: str) -> bool:
    """An id with no digit is a name, or the input itself, as a term of a glossary is."""
    return any(map(str.isdigit, row))
