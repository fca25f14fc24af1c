"""A table that shows each decision at once, in a time that does not depend on how many rows it has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.decisions import Instruction, binding, taken_in
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.makers.map.maker import MapMaker
from lineage_dagster.engine.review.controls import Control, control_for, typed
from lineage_dagster.engine.review.open_result import OpenResult
from lineage_dagster.engine.review.published_table import PublishedTable
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import Stop, UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision


class OpenTable(OpenResult):
    _maker: MapMaker

    def __init__(self, session: Session, step_run: StepRun[Any]) -> None:
        super().__init__(session, step_run)
        head, self._step = self.head, self._maker.step
        assert head
        self.table = PublishedTable(self._store.content, head, trail=self._maker.trail_of(head))
        keyed, shown = self.table.keyed, self._step.as_shown()
        columns = [keyed and keyed.column(name) for name in shown.output_columns]
        if (
            not keyed
            or columns != self.table.rows.outputs
            or bool(head.unexploded) != bool(self._step.explosion)
        ):
            raise Stop(f"{self.address} has other columns now. Run it, and then correct its rows.")
        self._schemas = dict(zip(self.table.rows.outputs, shown.output_schemas, strict=True))
        self._keyed, self._answers = keyed, dict[str, Value | None]()
        self._unpublished = set[str]()
        self._shown = binding(self._intake.decisions)[: taken_in(self._intake.decisions, head) or 0]
        self._show_decisions(*self._maker.conflicts(self._states))
        self._read_ahead()

    @property
    def controls(self) -> dict[int, Control]:
        """By column."""
        return {column: control_for(schema) for column, schema in self._schemas.items()}

    def refresh(self) -> None:
        super().refresh()
        self._show_decisions()

    def answer(self, row: str = "") -> Value | None:
        return self._answers[row] if row in self._answers else super().answer(row)

    def why_closed(self, row: str) -> str:
        """Why nothing can be decided on this row, if that is so."""
        if self._maker.has_row(asked := self.table.asked(row)):
            return ""
        is_there = asked in self._maker.input_table.positions
        return f"Row {row} " + (
            "is left out by `where`, so it has no answer." if is_there else "has left its source."
        )

    def decide_row(self, row: str, instruction: Instruction) -> list[str]:
        """Under `explode`, on the whole list that the row is an item of."""
        asked = self.table.asked(row)
        if instruction.request != self.seen(asked):
            raise Stop(f"Row {row} has changed since you saw it. Look at it again, and then decide.")
        return self.decide(
            replace(instruction, rows=[asked]) if instruction.accept else replace(instruction, row=asked)
        )

    def correct(self, row: str, cells: Mapping[int, str], shown: str, instruction: Instruction) -> list[str]:
        """Put typed cells, by column, into the answer that was `shown`, and store that as an edit."""
        asked, step = self.table.asked(row), self._step
        if problem := self.why_closed(row):
            raise Stop(problem)
        if not cells.keys() <= self._schemas.keys():
            raise UsageError("Only output cells can be corrected. The others are changed in their source.")
        try:
            new = {column: typed(self._schemas[column], text) for column, text in cells.items()}
        except Rejected as problem:
            raise Stop(f"Row {row} was not changed: {problem}.") from None
        if step.explosion:
            answer = self._with_item(row, new, shown)
        else:
            old = zip(self._schemas, step.cells_of(shown.encode()), strict=True)
            answer = step.answer_in([new.get(column, cell) for column, cell in old])
        before = self.seen(asked)
        text = to_text(answer) + "\n" * (answer.kind == "text")
        warnings = self.decide(replace(instruction, row=asked, edit=text))
        now = self.table.rows.cells(self.table.position_of(row))
        is_lost = instruction.request != before and any(now[column] != new[column] for column in new)
        if is_lost and not self.conflict(asked):
            raise Stop(f"Row {row} has changed since you saw it. Look at it again, and then save.")
        return warnings

    def _with_item(self, row: str, new: Mapping[int, Any], shown: str) -> Value:
        explosion, places = self._step.explosion, self.table.positions([self.table.asked(row)])
        assert explosion
        answer = Value.from_bytes("json", shown.encode()).plain() if shown else {}
        if max(len(explosion.items(answer)), 1) != len(places):
            raise Stop(f"The list of row {row} has other items now. Run {self.address}, and look again.")
        fields = dict(zip(self._schemas, explosion.fields, strict=True))
        cells = {fields[column]: cell for column, cell in new.items()}
        return Value.json(explosion.with_cells(answer, places.index(self.table.position_of(row)), cells))

    def _show_decisions(self, *rows: str) -> None:
        """Bring those rows up to date that a decision has touched since they were last shown."""
        decisions = binding(self._intake.decisions)
        differing = {one.digest for one in decisions} ^ {one.digest for one in self._shown}
        touched = self._rows_of([one for one in (*decisions, *self._shown) if one.digest in differing])
        self._shown = decisions
        self._unpublished |= touched
        if touched or rows:
            self._show(sorted(touched.union(rows)))

    def _rows_of(self, decisions: Sequence[Decision]) -> set[str]:
        acceptances = (self._maker.value_of(one).plain() for one in decisions if one.action == "accept")
        return {one.row for one in decisions if one.row} | {row for one in acceptances for row, _ in one.rows}

    def _show(self, rows: Sequence[str]) -> None:
        maker, head, cells = self._maker, self.table.version, dict[int, dict[int, Any]]()
        conflicts, acceptances = maker.conflicts(self._states), maker.acceptances(self._states)
        for row in filter(maker.has_row, rows):
            edit, answer = (
                self.edit(row),
                maker.answer_in(head, row) if row in maker.answered_in(head) else None,
            )
            accepted = None if edit else maker.acceptance_in_force(row, acceptances.get(row, ()))
            if edit:
                answer = maker.value_of(edit)
            elif accepted:
                answer = maker.accepted_answer(row, accepted)
            elif row in maker.edited_in(head):
                stored = maker.stored_answer(row, self._states)
                answer = None if stored is None else self._step.answer_in(self._step.cells_of(stored))
            decision = edit or (accepted.decision if accepted else None)
            marks = {
                "conflict": row in conflicts,
                "failed": answer is None and row not in maker.answered_in(head),
                "unreviewed": answer is not None and not decision,
                "edited": bool(edit),
                "accepted": bool(accepted),
                "unpublished": row in self._unpublished,
            }
            self.table.show(row, marks, decision.written_by if decision else "")
            self._answers[row] = answer
            cells |= self._cells_showing(row, answer, marks, decision)
        self.table.rows.change(cells)

    def _cells_showing(
        self, row: str, answer: Value | None, marks: Mapping[str, bool], decision: Decision | None
    ) -> dict[int, dict[int, Any]]:
        step, places, outputs = self._step, self.table.positions([row]), self.table.rows.outputs
        lines = [step.cells_of(answer.data if answer else None)]
        if step.explosion:
            plain = answer.plain() if answer and answer.kind == "json" else {}
            items = [*step.explosion.items(plain), *[None] * len(places)]
            lines = [list(step.explosion.cells(plain, item).values()) for item in items]
        statuses = {"conflict": "conflict", "edited": "corrected", "accepted": "accepted"}
        status = next((status for mark, status in statuses.items() if marks[mark]), "unreviewed")
        review = zip(step.review_columns, (status, decision and decision.written_by), strict=False)
        others = {column: cell for name, cell in review if (column := self._keyed.column(name)) is not None}
        return {
            position: {
                **dict(zip(outputs, line, strict=True)),
                outputs[-1] + 1: self._keyed.table.rows[position][outputs[-1] + 1]
                if marks["failed"]
                else None,
                **others,
            }
            for position, line in zip(places, lines, strict=False)
        }

    def _read_ahead(self) -> None:
        """All that the first decision would otherwise wait for."""
        head = self.table.version
        for row in self._maker.answered_in(head):
            self._maker.rests_on(row, head), self._maker.edited_in(head), self.seen(row)
            break
