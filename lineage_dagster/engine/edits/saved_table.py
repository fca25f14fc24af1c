"""A table's CSV file as a person saved it, set against the table that they were shown."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from lineage_dagster.engine.artifacts.reading import saved_rows, typed_cell
from lineage_dagster.engine.edits.saved import BadRow, Saved
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.files.long_cells import fits, shortened, with_its_end
from lineage_dagster.files.names import column_name
from lineage_dagster.files.numbers_and_dates import numbers_in
from lineage_dagster.files.resaved import is_resaved, is_same_text
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.json_schema import as_listed, json_types
from lineage_dagster.spec.steps.layout import Layout
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.row_ids import id_cells, row_id
from lineage_dagster.spec.values.table import cell_text
from lineage_dagster.spec.values.value import Value

Cells = dict[int, str]
"""A saved row, by the index of each column in the table that was shown."""


class SavedTable:
    """A saved CSV file beside the table that it showed. Raises `Rejected` if it cannot be read as that."""

    def __init__(self, text: str, shown: KeyedTable, layout: Layout) -> None:
        self._shown, self._layout, self._columns = shown, layout, shown.table.columns
        (header, *lines), self._separator = saved_rows(text, self._columns)
        indexes = [shown.column(name) for name in header]
        for index, name in zip(shown.id_indexes, layout.id_columns, strict=True):
            if index not in indexes:
                raise Rejected(f"its first line does not name the column `{name}`")
        if repeated := [name for name, times in Counter(map(column_name, header)).items() if times > 1]:
            raise Rejected(f"it has two columns named `{repeated[0]}`")
        positions = range(len(self._columns))
        self._inputs = set(positions[shown.inputs])
        self._outputs = positions[shown.outputs]
        self._review = positions[self._outputs.stop + 1 :]
        self.saved = Saved()
        rows = [{n: cell for n, cell in zip(indexes, line, strict=True) if n is not None} for line in lines]
        self._other_columns = indexes.count(None) + len(set(positions).difference(indexes))
        """How many columns only one of the two has."""
        self._strangers: list[str] = []
        self._ambiguous: list[str] = []
        self._new = [row for row in rows if layout.has_items and not row.get(shown.id_index, "").strip()]
        self._rows = self._by_id([row for row in rows if row not in self._new])
        self._changed = {
            row: changed for row, cells in self._rows.items() if (changed := _changed(cells, shown.row(row)))
        }
        self.saved.not_taken = [
            f"the new column `{name}`" for name, n in zip(header, indexes, strict=True) if n is None
        ]
        if len(self._rows) < len(shown.positions) and not layout.has_items:
            self.saved.not_taken.append("deleted rows")

    def distance(self) -> int:
        """How many changes a person would have made. To sign a row that they change is no further one."""
        cells = sum(len(changed.difference(self._review)) or 1 for changed in self._changed.values())
        missing = len(self._shown.positions) - len(self._rows)
        # Nobody makes up an item's id, so a version that has it is likelier, whatever was typed in its line.
        per_stranger = len(self._columns) if self._layout.has_items else 1
        strangers = per_stranger * len(self._strangers) + len(self._new)
        return cells + missing + strangers + self._other_columns * len(self._rows)

    @property
    def deleted(self) -> list[str]:
        """The rows that the file lacks. Beside an id that cannot be placed, there is no telling which."""
        if self._strangers or self._ambiguous:
            return []
        return [row for row in self._shown.positions if row not in self._rows]

    def new_lines(self) -> dict[str, tuple[dict[str, str], Cells]]:
        """Each line with no id, under a name for it: its input cells by column, and all its cells."""
        return {
            f"{number} of those with no id": (
                {self._columns[n]: cell for n, cell in line.items() if n in self._inputs},
                line,
            )
            for number, line in enumerate(self._new, 1)
        }

    def answer_in(self, line: Cells) -> Value:
        schemas = zip(self._outputs, self._layout.output_schemas, strict=True)
        return self._layout.answer_in([self._typed_cell(schema, line.get(n, "")) for n, schema in schemas])

    def signature_in(self, line: Cells) -> str:
        return line.get(self._review[-1], "").strip() if self._review else ""

    def inputs_of(self, row: str) -> Row:
        return self._shown.input_record(row)

    def read(self, asks_alike: Callable[[Row, Row], bool], parse: Callable[[str, Value], Value]) -> Saved:
        """`parse` takes a row's id and its typed answer, and may raise `Rejected`."""
        saved = self.saved
        for row in self._strangers:
            how = (
                "an item is added with an empty id"
                if self._layout.has_items
                else "rows are added in its source"
            )
            saved.bad[row] = BadRow(f"the table has no such row, and {how}", [], {})
        for row, changed in self._changed.items():
            inputs = self._shown.input_record(row)
            typed_inputs = {self._columns[n]: self._rows[row][n] for n in sorted(changed & self._inputs)}
            saved.not_taken += [f"the input `{name}` of row {row}" for name in typed_inputs]
            if changed.isdisjoint([*self._outputs, *self._review]):
                continue
            if not asks_alike(inputs, Row(inputs | typed_inputs)):
                saved.not_taken.append(f"the outputs of row {row}, which are for other inputs")
                continue
            if not changed.isdisjoint(self._outputs) and self._undoes_a_correction(row):
                saved.decided_since.append(row)
                continue
            try:
                if (outputs := self._typed(row, changed)) != self._shown.row(row)[self._shown.outputs]:
                    saved.typed_outputs[row] = outputs
                    saved.edits[row] = parse(row, self._layout.answer_in(outputs))
                if self._review:
                    self._read_review(row, is_corrected=row in saved.edits)
            except Rejected as problem:
                self.reject(row, str(problem))
        saved.unclear = self._unclear()
        return saved

    def reject(self, row: str, problem: str) -> None:
        typed = {n: self._rows[row][n] for n in self._changed[row] if n in (*self._outputs, *self._review)}
        self.saved.bad[row] = BadRow(problem.rstrip("."), self._shown.row(row), typed)
        self.saved.signatures.pop(row, None)

    def _undoes_a_correction(self, row: str) -> bool:
        """Whether the row's status has gone back, which nobody types beside a correction."""
        if not self._review:
            return False
        status = self._review[0]
        was_corrected = self._shown.row(row)[status] in ("corrected", "conflict")
        return was_corrected and self._rows[row].get(status, "").strip().lower() == "unreviewed"

    def _read_review(self, row: str, is_corrected: bool) -> None:
        was, name_was = (cell_text(self._shown.row(row)[n]) for n in self._review)
        status, name = (
            self._rows[row].get(n, cell).strip()
            for n, cell in zip(self._review, (was, name_was), strict=True)
        )
        status = status.lower() or was
        is_signed = bool(name) and (name != name_was or status != was)
        if not is_corrected:
            if status == was and not is_signed:
                return
            match was, status:
                case "unreviewed" | "accepted", "accepted":
                    self.saved.accepted.append(row)
                case "corrected" | "conflict", "accepted" | "corrected":
                    self.saved.confirmed.append(row)
                case "accepted", "unreviewed":
                    self.saved.withdrawn.append(row)
                case "corrected" | "conflict", "unreviewed":
                    raise Rejected("a correction is withdrawn with `lineage resolve --row ID --drop`")
                case _:
                    raise Rejected(
                        f"its outputs are unchanged, and its status is {status!r}. To "
                        f"accept it, type `accepted`"
                    )
        self.saved.signatures[row] = name if is_signed and row not in self.saved.withdrawn else ""

    def _unclear(self) -> list[str]:
        """Output cells that look resaved, where the rest of the file does not bear that out."""
        respelled = []
        intact = set()
        for row, cells in self._rows.items():
            for n, original in ((n, cell_text(self._shown.row(row)[n])) for n in cells):
                if cells[n] == original:
                    if n in self._outputs and len(original) < 40:
                        intact.add((n, _shape(original)))
                elif (
                    n not in self._changed.get(row, ())
                    and fits(original)
                    and not is_same_text(cells[n], original)
                ):
                    respelled.append((row, n, original))
        return [
            f"`{self._columns[n]}` of row {row} from {original!r} to {self._rows[row][n]!r}"
            for row, n, original in respelled
            if n in self._outputs and (len(respelled) == 1 or (n, _shape(original)) in intact)
            if not _means_the_same(self._rows[row][n], self._shown.row(row)[n])
        ]

    def _typed(self, row: str, changed: set[int]) -> list[Any]:
        before = self._shown.row(row)[self._shown.outputs]
        return [
            self._typed_cell(schema, self._whole(row, n)) if n in changed else old
            for n, old, schema in zip(self._outputs, before, self._layout.output_schemas, strict=True)
        ]

    def _whole(self, row: str, column: int) -> str:
        whole = with_its_end(self._rows[row][column], cell_text(self._shown.row(row)[column]))
        if whole is None:
            raise Rejected(
                f"`{self._columns[column]}` is too long to be shown whole, and has lost the mark at its end. "
                "Leave that in place, or use `lineage edit --row`"
            )
        return whole

    def _typed_cell(self, schema: Any, text: str) -> Any:
        return typed_cell(as_listed(schema, text), json_types(schema), self._separator)

    def _by_id(self, rows: list[Cells]) -> dict[str, Cells]:
        """Rows may be sorted, and a spreadsheet may have turned `007` into `7`."""
        shown = self._shown
        typed = [row_id([row[n] for n in shown.id_indexes]) for row in rows]
        if len(set(typed)) == len(typed) and shown.positions.keys() >= set(typed):
            return dict(zip(typed, rows, strict=True))
        pairs = zip(rows, shown.table.rows, strict=False)
        if (
            len(rows) == len(shown.positions)
            and not self._layout.has_items
            and all(self._inputs.isdisjoint(_changed(*pair)) for pair in pairs)
        ):
            return dict(zip(shown.positions, rows, strict=True))
        by_number = defaultdict(list)
        by_id = {}
        for row in shown.positions:
            by_number[self._loosely(row)].append(row)
        for name, cells in zip(typed, rows, strict=True):
            match by_number[self._loosely(name)]:
                case []:
                    self._strangers.append(name)
                case [row] if row not in by_id:
                    by_id[row] = cells
                case rows_meant:
                    fix = ". To add an item, leave its id empty" if self._layout.has_items else ""
                    self.saved.bad[name] = BadRow(f"this id could be more than one row{fix}", [], {})
                    self._ambiguous += rows_meant
        return {row: cells for row, cells in by_id.items() if row not in self._ambiguous}

    def _loosely(self, row: str) -> object:
        cells = id_cells(row, len(self._shown.id_indexes))
        return tuple(next(iter(numbers_in(cell).values()), cell) for cell in cells)


def _changed(saved: Cells, original: list[Any]) -> set[int]:
    return {n for n, cell in saved.items() if cell != original[n] and not _is_as_shown(cell, original[n])}


def _is_as_shown(saved: str, original: Any) -> bool:
    text = cell_text(original)
    return is_resaved(saved, text) or (not fits(text) and is_resaved(saved, shortened(text)))


def _means_the_same(saved: str, cell: Any) -> bool:
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return isinstance(cell, bool)
    return any(math.isclose(reading, cell, rel_tol=1e-14) for reading in numbers_in(saved).values())


def _shape(text: str) -> str:
    return re.sub("[1-9]", "9", re.sub(r"(?<=\d)0(?=\d)", "9", text))
