"""The two tables of a search as texts, and what has changed in each."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from lineage_dagster.engine.nearest.letters import has_letters
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.engine.tables.no_answer import EmptyOutputs
from lineage_dagster.engine.tables.same_rows import SameRows
from lineage_dagster.errors import DataError
from lineage_dagster.spec.steps.map import ROW, MapStep
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.templates.template import Template
from lineage_dagster.spec.values.stored_rows import StoredRows, spliced
from lineage_dagster.spec.values.value import Value

_MOST_CHARACTERS_OF_A_CELL = 1_000_000


class Difference(NamedTuple):
    new: set[str]
    """The ids of the rows that are new, or have another text or embedding."""
    gone: dict[str, str]
    """The texts that rows no longer have, by id."""


class Side:
    def __init__(
        self, name: str, table: KeyedTable, value: Value, template: Template, added_by: Sequence[MapStep]
    ) -> None:
        self.name, self.table, self._template, self._added_by = name, table, template, added_by
        self.rows = StoredRows(value)

    @cached_property
    def texts(self) -> dict[str, str]:
        """By id, without the empty ones."""
        return self._texts_of(self.table)

    @cached_property
    def empty_rows(self) -> list[str]:
        return [row for row in self.table.positions if row not in self.texts]

    def since(self, earlier: Value, id_columns: Sequence[str], embedded_anew: Collection[str]) -> Difference:
        """How it differs from an earlier table, of which only the rows that differ are rendered."""
        touched = list(self.table.positions)
        if earlier.header == self.rows.value.header:
            same = SameRows(earlier, self.rows.value)
            earlier = spliced(same.before, map(same.before.line, same.gone))
            touched = [touched[position] for position in same.new]
        before = self._texts_of(KeyedTable(earlier.plain(), id_columns, self.name))
        new = {row for row in touched if self.texts.get(row) != before.get(row)}
        gone = {row: text for row, text in before.items() if self.texts.get(row) != text}
        renewed = {row: text for row, text in self.texts.items() if text in embedded_anew and row not in new}
        return Difference(new | renewed.keys(), gone | renewed)

    def _texts_of(self, table: KeyedTable) -> dict[str, str]:
        empty_outputs = EmptyOutputs(table, self._added_by)
        columns = table.table.columns
        texts = {}
        for row, cells in zip(table.positions, table.table.rows, strict=True):
            unanswered = empty_outputs.unreadable(row) if self._added_by else None
            try:
                text = self._rendered(columns, unanswered or cells)
            except DataError as error:
                if unanswered:  # it would print what an earlier step has no answer for
                    continue
                raise DataError(f"Row {row} of {self.name}: {error}") from None
            if has_letters(text):
                texts[row] = text
        return texts

    def _rendered(self, columns: Collection[str], cells: Sequence[Any]) -> str:
        return self._template.render({ROW: Row(zip(columns, map(_as_read, cells), strict=True))}).strip()


def _as_read(cell: Any) -> Any:
    """An empty cell prints as nothing. As `null`, it would make all rows that have one alike."""
    if isinstance(cell, str):
        return cell[:_MOST_CHARACTERS_OF_A_CELL]
    return "" if cell is None else cell
