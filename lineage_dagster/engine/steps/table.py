"""The rows of a step that is answered, and decided on, row by row."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.results import Answered, Failed, Missing, Trail
from lineage_dagster.engine.steps.rows import RowAnswers, Rows
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.engine.unattended import answered_before
from lineage_dagster.errors import DataError, ReplayMiss, UsageError
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.steps.map import MapStep
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.user_code.validators import Checked
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Entry, EntryKind
from lineage_dagster.store.standing import Standing


class TableRows(Rows):
    step_run: StepRun[MapStep]

    @property
    @abstractmethod
    def input_table(self) -> KeyedTable:
        """A row for each of the result's."""

    def reads_as(self, row: str, cells: Row | None) -> bool:
        """Whether the row asks what one with these cells would ask today."""
        return cells is not None and self.asks_alike(cells, self.input_table.record(row))

    @abstractmethod
    def asks_alike(self, first: Row, second: Row) -> bool:
        """Whether two input rows differ only in what the prompt does not read."""

    @abstractmethod
    def _request(self, row: str) -> Request: ...

    @abstractmethod
    def _recall(self, rows: Sequence[str], standing: Standing, results: dict[str, Any]) -> list[str]:
        """Put into `results` what the store has. Returns the other rows."""

    @abstractmethod
    def _still_to_ask(self, row: str, standing: Standing) -> Missing: ...

    @abstractmethod
    def _buy(self, rows: Sequence[str], standing: Standing, results: dict[str, Any]) -> None: ...

    def ids(self) -> Collection[str]:
        return self.input_table.positions

    def basis(self, row: str) -> Sequence[Value]:
        return self.request(row).values

    def request(self, row: str) -> Request:
        if not row:
            raise UsageError(f"{self.address} is asked and decided row by row. Name one with --row.")
        return self._request(row)

    def can_ask(self, row: str) -> bool:
        with suppress(DataError):
            return row in self.ids() and bool(self._request(row))
        return False

    def answer(self, rows: Sequence[str], standing: Standing) -> RowAnswers:
        """Every prompt is rendered before the first call. A row that was not tried has no result."""
        results: dict[str, Answered | Missing | Failed] = {}
        missing = self._recall(rows, standing, results)
        if self.step_run.is_dry:
            results |= {row: self._still_to_ask(row, standing) for row in missing}
        elif self.session.settings.mode == "replay":
            results |= {row: self._failure_to_replay(row) for row in missing}
        elif missing:
            if rebuying := self.session.rebuying:
                again = answered_before(self.past.content, self.head, self.step_run.step, missing)
                rebuying.allow(self.address, again)
            self._buy(missing, standing, results)
        return results

    def stored_answers(self, rows: Sequence[str], standing: Standing) -> RowAnswers:
        results: dict[str, Answered | Missing | Failed] = {}
        self._recall(rows, standing, results)
        return results

    def parse(self, row: str, text: str, shown: Value | None) -> Value:
        self.input_table.row(row)
        return super().parse(row, text.removesuffix("\n"), shown)

    def normalised(self, answer: Value) -> Value:
        layout = self.step_run.step.layout
        return layout.answer_in(layout.cells_of(answer))

    def inputs_behind(self, row: str, basis: str | None, base: str) -> dict[str, Value]:
        if not row:
            return {}
        named = self.past.find(base)
        if named and _shows(named, row, basis):
            return self._inputs_in(named, row)
        if self.can_ask(row) and self._request(row).digest == basis:
            return self._inputs_in(None, row)
        earlier = next((earlier for earlier in self.past.history() if _shows(earlier, row, basis)), None)
        return self._inputs_in(earlier, row) if earlier else {}

    def checked_with(self, inputs: Row) -> Checked:
        """What validators are given for a row that had these input cells."""
        return inputs

    def _inputs_in(self, earlier: PastVersion | None, row: str) -> dict[str, Value]:
        return {"row": Value.of((earlier.table_with(row) if earlier else self.input_table).input_row(row))}

    def _failure_to_replay(self, row: str) -> Failed:
        """A row without an answer is a miss, unless the stored version had it as failed too."""
        request = self._request(row)
        head = self.past.head
        failure = head.entry(row, EntryKind.FAILED) if head else None
        if not (head and failure and failure.basis == request.digest):
            raise ReplayMiss(f"Replay found no stored answer to row {row}")
        trail = head.trail(row)
        return Failed(failure.problem, Trail(trail.entries, trail.cost, values=request.values))


def failed(row: str, request: Request, trail: Trail, problem: str) -> Failed:
    entries = [*trail.entries, Entry(row, EntryKind.FAILED, request.digest, "", problem)]
    return Failed(problem, Trail(entries, trail.cost, values=request.values))


def _shows(earlier: PastVersion, row: str, basis: str | None) -> bool:
    return bool(basis) and earlier.request(row) == basis and not earlier.is_lost
