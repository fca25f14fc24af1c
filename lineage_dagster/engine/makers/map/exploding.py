"""A table that shows a row for each item of a list. It is still asked, and decided on, list by list."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.decisions import Instruction, States
from lineage_dagster.engine.makers.map.keyed_table import KeyedTable
from lineage_dagster.engine.makers.map.maker import MapMaker, RowResults
from lineage_dagster.engine.makers.map.saved_table import SavedTable
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.errors import UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.hashing import ordered_json
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.steps.explode import Explosion
from lineage_dagster.spec.values.table import table_bytes
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.lookup import find_version
from lineage_dagster.store.records import Version
from lineage_dagster.wording import listed


class ExplodingMaker(MapMaker):
    def prompt(self, row: str) -> Request:
        return self.request(row if self.can_ask(row) else row.rpartition("/")[0] or row)

    def answers_of(self, version: Version) -> Callable[[str], Value]:
        """For an item's row, its cells."""
        answer_to = super().answers_of(version)

        def answer(row: str) -> Value:
            if row in self.table_of(version).positions:
                return answer_to(row)
            cells = self._shown(version).cells(row, self.step.as_shown().output_columns)
            return Value.json(dict(zip(self._explosion.fields, cells, strict=True)))

        return answer

    def on_asked_rows(self, instruction: Instruction, seen: str | None, states: States) -> Instruction:
        if not instruction.row or instruction.accept or self.can_ask(instruction.row):
            return instruction
        if instruction.edit is None:
            is_item = instruction.row not in states and "/" in instruction.row
            parent = instruction.row.rpartition("/")[0]
            return (
                replace(instruction, row=parent)
                if is_item and self._was_shown(instruction.row)
                else instruction
            )
        version = find_version(self.session.store, self.address, instruction.base or seen)
        shown = self._shown(version)
        shown.row(instruction.row)
        parent = shown.parents.get(instruction.row, instruction.row)
        answer, ids = self.answers_of(version)(parent).plain(), shown.items()[parent]
        edit = states[parent].edit if parent in states else None
        if edit and (not instruction.base or edit.run == self.session.run):  # this one takes its place
            latest = self.value_of(edit).plain()
            if instruction.row in (later := self._ids(parent, latest, states)):
                answer, ids = latest, later
            else:
                raise UsageError(
                    f"{edit.written_by}'s edit has taken out row {instruction.row}. Run it, and look again."
                )
        cells = self._cells_in(instruction.edit)
        text = (
            to_text(Value.json(self._explosion.with_cells(answer, ids.index(instruction.row), cells)))
            if cells
            else ""
        )
        return replace(instruction, row=parent, edit=text or instruction.edit)

    def rows_named(self, instruction: Instruction, version: Version) -> list[str] | None:
        picked = super().rows_named(instruction, version)
        if picked is None or not version.unexploded:
            return picked
        shown = self._shown(version)
        return self._whole_lists(shown, picked) if instruction.accept else _parents(shown, picked)

    def _result(self, results: RowResults, rows: Sequence[str], states: States) -> MakerResult:
        result, given, step = super()._result(results, rows, states), self.input_table, self.step
        asked, first = result.value.plain(), len(given.table.columns)
        rest, id_index = first + len(step.output_columns), given.id_index

        def lines() -> Iterator[list[Any]]:
            for row, line in zip(rows, asked.rows, strict=True):
                answer = step.answer_in(line[first:rest]).plain()
                items = zip(self._ids(row, answer, states), self._explosion.items(answer), strict=True)
                for name, item in items if results.is_answered(row) else [(row, None)]:
                    inputs = (name if n == id_index else cell for n, cell in enumerate(line[:first]))
                    yield [*inputs, *self._explosion.cells(answer, item).values(), *line[rest:]]

        types = {name: kind for name, kind in asked.types.items() if given.column(name) != id_index}
        table = table_bytes([*given.table.columns, *step.as_shown().added_columns], lines(), types)
        return replace(
            result,
            value=Value.from_bytes("table", table),
            unexploded=result.value.digest,
            values=[*result.values, result.value],
        )

    def _ids(self, row: str, answer: Any, states: States) -> list[str]:
        state, before = states.get(row), None
        if state and state.edit:
            since = itertools.takewhile(
                lambda one: one.action not in ("drop", "reroll"), reversed(state.history)
            )
            first = [decision for decision in since if decision.action == "edit"][-1]
            before = self.stored_value(first.before) if first.before else None
        return self._explosion.ids(
            row, self._explosion.items(answer), self._explosion.items(before and before.plain())
        )

    def _saved(self, text: str, shown: Value) -> SavedTable:
        is_exploded = self._version_showing(shown).unexploded
        return SavedTable(text, self._keyed(shown), self.step.as_shown() if is_exploded else self.step)

    def _corrections(self, saved: SavedTable, shown: Value) -> dict[str, Value]:
        if not (version := self._version_showing(shown)).unexploded:
            return super()._corrections(saved, shown)
        table, edits, marks = self._shown(version), {}, saved.marks
        corrected = saved.corrections(
            self._asks_alike, lambda row, text, inputs: Value.json(json.loads(text))
        )
        items = table.items()
        for parent in _parents(table, corrected):
            rows = [row for row in items[parent] if row in corrected]
            try:
                edits[parent] = self._corrected_list(
                    version, parent, items[parent], {row: corrected[row] for row in rows}
                )
            except Rejected as problem:
                for row in rows:
                    saved.reject(row, str(problem))
        marks.accepted = self._whole_lists(table, marks.accepted)
        marks.confirmed = [row for row in _parents(table, marks.confirmed) if row not in edits]
        marks.withdrawn = _parents(table, marks.withdrawn)
        signed = sorted(marks.signatures.items(), key=lambda item: (item[0] in corrected, bool(item[1])))
        marks.signatures = {table.parents.get(row, row): name for row, name in signed}
        return edits

    def _corrected_list(self, version: Version, parent: str, ids: list[str], rows: dict[str, Value]) -> Value:
        """A list is taken whole or not at all, as its contract covers all of it."""
        answer, typed = self.answers_of(version)(parent).plain(), {}
        for row, value in rows.items():
            was = zip(
                self._explosion.fields,
                self._shown(version).cells(row, self.step.as_shown().output_columns),
                strict=True,
            )
            typed[row] = {name: new for name, old in was if (new := value.plain().get(name)) != old}
            answer = self._explosion.with_cells(answer, ids.index(row), typed[row])
        for row, cells in typed.items():
            now = self._explosion.cells(answer, self._explosion.items(answer)[ids.index(row)])
            for name in (name for name, cell in cells.items() if now[name] != cell):
                raise Rejected(f"`{name}` is one value for all the rows of {parent}, and was given several")
        return self.contract.parse(ordered_json(answer), self._row_to_check(parent, version))

    def _cells_in(self, text: str) -> dict[str, Any]:
        """Empty for text that names no cell. The contract then says what is wrong with it."""
        with suppress(ValueError):
            if isinstance(cells := json.loads(text), dict):
                for name in cells.keys() - self._explosion.fields.keys():
                    raise UsageError(
                        f"An item has no field `{name}`. It has: {', '.join(self._explosion.fields)}."
                    )
                return cells
        return (
            {self._explosion.field: text.strip()}
            if self._explosion.field in self._explosion.fields and text.strip()
            else {}
        )

    def _whole_lists(self, shown: KeyedTable, rows: Sequence[str]) -> list[str]:
        items, picked = shown.items(), set(rows)
        partly = [parent for parent in _parents(shown, rows) if not picked.issuperset(items[parent])]
        if partly:
            self.warnings.append(
                f"Not accepted, as a list is accepted whole: some of the rows of {listed(partly)}."
            )
        return [parent for parent in _parents(shown, rows) if parent not in partly]

    def _was_shown(self, row: str) -> bool:
        history = self.session.store.versions.history(self.address)
        return any(version.unexploded and row in self._shown(version).parents for version in history)

    def _version_showing(self, shown: Value) -> Version:
        for version in self.session.store.versions.history(self.address):
            if version.value == shown.digest:
                return version
        raise Rejected("the table that it was made from is not in this store")

    def _shown(self, version: Version) -> KeyedTable:
        return self._once(self._published_table, version) if version.unexploded else self.table_of(version)

    def _published_table(self, version: Version) -> KeyedTable:
        return KeyedTable.of_version(self.content, version)

    @property
    def _explosion(self) -> Explosion:
        assert self.step.explosion
        return self.step.explosion


def _parents(shown: KeyedTable, rows: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(shown.parents.get(row, row) for row in rows))
