"""The table of what people last accepted or corrected."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from lineage_dagster.engine.changes import Change, FileChanged
from lineage_dagster.engine.decisions import States
from lineage_dagster.engine.makers.base import Maker, Recalled
from lineage_dagster.engine.makers.map.keyed_table import KeyedTable
from lineage_dagster.engine.makers.map.rows import EditableRows
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.errors import DataError
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.steps.map import REVIEW_COLUMNS, ROW, Status
from lineage_dagster.spec.steps.reviewed import ReviewedStep
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision


class _Reviewed(NamedTuple):
    row: str
    inputs: Table | None
    """The one row, as its person saw it."""
    answer: Value
    status: Status
    reviewer: str
    is_current: bool


class ReviewedMaker(Maker[ReviewedStep]):
    def make(self, states: States) -> MakerResult:
        return MakerResult(self._value, author=self._label, status="read")

    def recall(self, states: States) -> Recalled:
        return Recalled(self.make(states), is_verified=self._review.is_verified)

    def changes(self, decisions: Sequence[Decision] | None = None) -> list[Change]:
        is_known = ROW in self._review.maker.step_run.inputs
        if self.head and is_known and self.head.value != self._value.digest:
            return [FileChanged(self._label, "changed")]
        return super().changes(decisions)

    @property
    def _label(self) -> str:
        return f"the review of {self.step.reviews}"

    @property
    def _review(self) -> "Review":
        review: Review = self.step_run.review
        return review

    @cached_property
    def _value(self) -> Value:
        maker, states, _ = self._review
        step, given = maker.step, maker.input_table if ROW in maker.step_run.inputs else None
        order = given.positions if given else {}
        rows = sorted(
            _reviewed(maker, states, given), key=lambda one: (order.get(one.row, len(order)), one.row)
        )
        tables = [*([given.table] if given else []), *(one.inputs for one in rows if one.inputs)]
        inputs = list(dict.fromkeys(name for table in tables for name in table.columns))
        id_column = next(
            (name for name in inputs if column_name(name) == column_name(step.id_column)), step.id_column
        )
        inputs = inputs if id_column in inputs else [id_column, *inputs]
        added = [*step.output_columns, *(step.column_prefix + name for name in (*REVIEW_COLUMNS, "current"))]
        for name in set(map(column_name, inputs)) & set(map(column_name, added)):
            raise DataError(
                f"The rows of {maker.address} have a column `{name}`, which this table adds. "
                "Rename it, or give that step a column_prefix=."
            )
        lines = []
        for one in rows:
            cells = {id_column: one.row} | (next(one.inputs.records()) if one.inputs else {})
            lines.append(
                [
                    *map(cells.get, inputs),
                    *step.cells_of(one.answer.data),
                    one.status,
                    one.reviewer,
                    one.is_current,
                ]
            )
        return Value.of(Table([*inputs, *added], lines, _agreed_types(tables)))


class Review(NamedTuple):
    """The step that it is taken from, with all that people have decided on it."""

    maker: EditableRows
    states: States
    is_verified: bool
    """False in a plan, if saved cells have yet to face the user's validators."""


def _reviewed(maker: EditableRows, states: States, given: KeyedTable | None) -> Iterator[_Reviewed]:
    conflicts = maker.conflicts(states) if given else {}
    for row, state in list(states.items()):
        if edit := state.edit:
            is_asked = bool(given) and maker.has_row(row)
            is_current = is_asked and row not in conflicts and maker.passes(edit)
            yield _Reviewed(
                row,
                _inputs_of(maker, edit, given),
                maker.value_of(edit),
                "corrected",
                edit.written_by,
                is_current,
            )
    for row, acceptances in maker.acceptances(states).items():
        if row in states and states[row].edit:
            continue
        in_force = maker.acceptance_in_force(row, acceptances) if given and maker.has_row(row) else None
        acceptance = in_force or acceptances[0]
        version, answer = (
            maker.version_behind(acceptance.decision, row),
            maker.accepted_answer(row, acceptance),
        )
        if version and answer:
            is_current = bool(in_force) and row not in conflicts
            yield _Reviewed(
                row,
                maker.table_of(version).input_row(row),
                answer,
                "accepted",
                acceptance.decision.written_by,
                is_current,
            )


def _inputs_of(maker: EditableRows, edit: Decision, given: KeyedTable | None) -> Table | None:
    """An edit of format 1 does not name them, so they are looked for."""
    value = maker.stored_value(edit.inputs.get("row", ""))
    if value is None and given:
        value = maker.inputs_behind(edit.row, edit.basis).get("row")
        if value is None and maker.has_row(edit.row) and maker.fits(edit.row, [edit]):
            return given.input_row(edit.row)
    return value.plain() if value else None


def _agreed_types(tables: Sequence[Table]) -> dict[str, str]:
    typed = {name: kind for table in tables for name, kind in table.types.items()}
    for table in tables:
        for n, name in enumerate(table.columns):
            if (
                name in typed
                and table.types.get(name) != typed[name]
                and any(row[n] is not None for row in table.rows)
            ):
                del typed[name]
    return typed
