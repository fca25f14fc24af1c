"""One prompt for each row of a table."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from lineage_dagster.engine.calls.recovery import Attempts, Question
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.results import Answered, Failed, Missing, Trail
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.steps.calling import RowCalls
from lineage_dagster.engine.steps.map.batching import RowBatches
from lineage_dagster.engine.steps.map.kept_inputs import KeptInputs
from lineage_dagster.engine.steps.map.null_rows import rows_of_nulls
from lineage_dagster.engine.steps.map.room import Room
from lineage_dagster.engine.steps.moving_columns import moving_columns
from lineage_dagster.engine.steps.rows import Estimate, RowAnswers
from lineage_dagster.engine.steps.table import TableRows, failed
from lineage_dagster.engine.steps.unseen_pictures import refuse_unseen_pictures
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.engine.tables.no_answer import NO_ANSWER_ABOVE, NOT_MATCHED, ONLY_NULLS, EmptyOutputs
from lineage_dagster.errors import DataError, ReplayMiss
from lineage_dagster.files.text import MEGABYTE
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.recovery import NO_RECOVERY
from lineage_dagster.spec.request import Request, text_of
from lineage_dagster.spec.steps.map import ROW, MapStep
from lineage_dagster.spec.templates.row_filter import RowFilter, Unknown
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.user_code.validators import Checked
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.answers import StoredAnswer
from lineage_dagster.store.database import batches
from lineage_dagster.store.records import Entry, EntryKind
from lineage_dagster.store.requests import question_of
from lineage_dagster.store.standing import Standing
from lineage_dagster.wording import counted, listed

_PROMPTS_COMPARED = 20
_MOST_REQUEST_BYTES_HELD = 16 * MEGABYTE  # as objects they take several times that


class MapRows(TableRows):
    def __init__(self, session: Session, step_run: StepRun[MapStep], past: Past) -> None:
        super().__init__(session, step_run, past)
        self._step = step_run.step
        self._reasons: dict[str, str] = {}
        self._rejected: dict[str, Attempts] = {}
        """The stored attempts of the rows that still need a call."""
        self._requests: dict[str, Request] = {}
        """The requests of the first such rows, so that they need not be rendered again."""
        self._request_bytes = 0
        self._repairs: Mapping[str, Request] = {}
        if self._step.keep_across:
            self.kept_inputs = KeptInputs(session, step_run, past, self._rendered, self._is_answered)

    @cached_property
    def input_table(self) -> KeyedTable:
        added = [*self._step.layout.added, *self._step.layout.shown.outputs]
        searches_rows = bool(self._step.layout.evidence)
        return KeyedTable.of_input(self.step_run.inputs[ROW], self._step.id_columns, added, searches_rows)

    @cached_property
    def empty_outputs(self) -> EmptyOutputs:
        return EmptyOutputs(self.input_table, self.step_run.inputs[ROW].added_by)

    def repaired(self, requests: Mapping[str, Request]) -> RowAnswers:
        """Ask each of these once, in its row's place. A reply that breaks the contract gives JSON's null."""
        rows = MapRows(self.session, self.step_run, self.past)
        rows.input_table, rows._repairs = self.input_table, requests
        return rows.answer(list(requests), Standing())

    def why_left_out(self, row: str) -> str:
        where = self._step.where
        if where is None and not self.step_run.inputs[ROW].added_by:
            return ONLY_NULLS if row in self._null_rows else ""
        if row not in self._reasons:
            if where and (unmet := self._why_unmet(where, row)):
                self._reasons[row] = unmet
            elif self._reads_an_empty_output(row):
                self._reasons[row] = NO_ANSWER_ABOVE
            else:
                self._reasons[row] = ONLY_NULLS if row in self._null_rows else ""
        return self._reasons[row]

    def inputs_left_out(self) -> list[str]:
        if not self.step_run.inputs[ROW].added_by:
            return []
        return [
            row for row in self.empty_outputs.rows_in_doubt() if self.why_left_out(row) == NO_ANSWER_ABOVE
        ]

    def prompt(self, row: str) -> Request:
        is_an_item = self._step.layout.explosion and not self.can_ask(row)
        return self.request(row.rpartition("/")[0] or row if is_an_item else row)

    def estimate(self) -> Estimate:
        given = self.step_run.inputs[ROW]
        rows = len(self.ids()) if given.is_settled else given.expected_rows
        calls = len(self.asked()) if given.is_settled else rows
        return Estimate(calls, calls and calls * self._step.recovery.most_calls, rows)

    def inputs_behind(self, row: str, basis: str | None, base: str) -> dict[str, Value]:
        if self.kept_inputs and not row:
            return {"kept": self.kept_inputs.now}
        return super().inputs_behind(row, basis, base)

    def unchanged_since(self, earlier: PastVersion) -> list[str]:
        columns = self.input_table.table.columns
        return [
            row
            for row in earlier.rows
            if earlier.has_answer(row)
            and self.is_asked(row)
            and self.asks_alike(
                Row(zip(columns, earlier.table.cells(row, columns), strict=True)),
                self.input_table.record(row),
            )
        ]

    def asks_alike(self, first: Row, second: Row) -> bool:
        if first == second:
            return True
        asked = self.asked_by(first)
        return asked is not None and asked == self.asked_by(second)

    def asked_by(self, record: Row) -> str | None:
        """A digest of what a row with these cells would ask today. None if it lacks what the prompt reads."""
        with suppress(DataError):
            return self._asking(record).digest
        return None

    def given_to_validators(self, row: str) -> Checked:
        return self.input_table.input_record(row) if self._step.contract.reads_row else None

    def input_warnings(self) -> list[str]:
        warnings = moving_columns(self.address, self.input_table.table, self._asking_first)
        if rows := [row for row in self._null_rows if self.why_left_out(row) == ONLY_NULLS]:
            warnings.append(
                f"{self.address} leaves out {counted(len(rows), 'row')} in which every cell that the prompt "
                f"reads is null: {listed(rows)}. To ask about such a row, print words for it, as with "
                "{{ row.text or 'no text' }}."
            )
        return warnings

    def _recall(self, rows: Sequence[str], standing: Standing, results: dict[str, Any]) -> list[str]:
        if self.session.settings.mode != "replay":
            refuse_unseen_pictures(self.address, self.input_table, rows, self._asking_first)
            if not self.step_run.is_dry:
                self._collect_batches(rows, standing)
        answers = self.session.store.answers
        missing = []
        for batch in batches(rows):
            questions = [self._question(row, standing) for row in batch]
            firsts = answers.chosen([question.first_call.key for question in questions])
            for question, first in zip(questions, firsts, strict=True):
                attempts = Attempts(question)
                attempts.recall(answers, first)
                if attempts.value is None:
                    missing.append(question.scope)
                    self._remember(attempts)
                else:
                    results[question.scope] = self._result_of(attempts)
        return missing

    def _still_to_ask(self, row: str, standing: Standing) -> Missing:
        if row in self._rejected:
            return Missing([self._rejected[row].open_question])
        return Missing([self._question(row, standing, request=self._requests.pop(row, None))])

    def _buy(self, rows: Sequence[str], standing: Standing, results: dict[str, Any]) -> None:
        room = Room(self.step_run, len(self.ids()), len(rows))

        def take(attempts: Attempts) -> None:
            results[attempts.question.scope] = self._result_of(attempts)
            if attempts.value:
                room.take(attempts.value)

        shared = self._shared_start(rows)
        questions = (
            self._rejected.pop(row)
            if row in self._rejected
            else Attempts(self._question(row, standing, shared, self._requests.pop(row, None)))
            for row in sorted(rows, key=self._rejected.__contains__)
        )
        is_one_reroll = len(rows) == 1 and self.step_run.instruction  # its person is waiting
        if self._is_batched and not is_one_reroll:
            RowBatches(self.session, self.step_run).run(every_row := list(questions))
            for attempts in every_row:
                take(attempts)
        else:
            RowCalls(self.session, self.step_run, len(rows)).run(questions, take)

    def _failure_to_replay(self, row: str) -> Failed:
        try:
            return super()._failure_to_replay(row)
        except ReplayMiss:
            if row in self._rejected and isinstance(result := self._result_of(self._rejected[row]), Failed):
                return result
            raise

    @property
    def _is_batched(self) -> bool:
        return self._step.batch and not self.step_run.is_trial

    def _collect_batches(self, rows: Sequence[str], standing: Standing) -> None:
        if self.session.store.claims.open_batches():
            waiting = RowBatches(self.session, self.step_run)
            waiting.collect_earlier()
            if not self._is_batched:
                waiting.collect(self._question(row, standing).first_call for row in rows)

    def _remember(self, attempts: Attempts) -> None:
        row, request = attempts.question.scope, attempts.question.request
        if attempts.entries:
            self._rejected[row] = attempts
        self._request_bytes += request.size
        if self._request_bytes <= _MOST_REQUEST_BYTES_HELD:
            self._requests[row] = request

    def _result_of(self, attempts: Attempts) -> Answered | Failed:
        row, request, meter = attempts.question.scope, attempts.question.request, self.step_run.meter
        if not (meter.collected and any(entry.record in meter.collected for entry in attempts.entries)):
            meter.save(attempts.saved)
        trail = Trail(attempts.entries, attempts.cost, (attempts.writer,) if attempts.writer else ())
        if attempts.value is None:
            return failed(row, request, trail, attempts.last_problem)
        if attempts.entries[0].basis != request.digest:
            # A later edit of this row rests on its own request, so the trail must hold that.
            why = "the first attempt got no reply"
            if attempts.had_lower_limit:
                why = "an answer under a lower max_tokens serves"
            trail.entries = [Entry(row, EntryKind.SKIPPED, request.digest, "", why), *trail.entries]
            trail.values = request.values
        return Answered(attempts.value, trail)

    def _question(
        self, row: str, standing: Standing, shared: str | None = None, request: Request | None = None
    ) -> Question:
        if self._repairs:
            return Question(
                self._repairs[row], partial(self._accept_or_null, row=row), NO_RECOVERY, scope=row
            )
        request = request or self._request(row)
        rerolls = standing.of(row).samples
        accept = partial(self._accept, row=row) if self._step.contract.reads_row else self._accept
        return Question(
            request, accept, self._step.recovery, rerolls.get(request.digest, 0), row, shared, rerolls
        )

    def _is_answered(self, row: str, request: Request) -> bool:
        """Whether the store has a good answer to it, or a batch is getting one."""
        question = self._question(row, Standing(), request=request)
        if self.session.recall(question).value is not None:
            return True
        return bool(self.session.store.claims.batches_holding([question.first_call.key]))

    def _accept(self, stored: StoredAnswer, row: str = "") -> Value:
        return self._step.contract.value_of(stored.reply, self.given_to_validators(row))

    def _accept_or_null(self, stored: StoredAnswer, row: str) -> Value:
        with suppress(Rejected):
            return self._accept(stored, row)
        return Value.json(None)

    def _shared_start(self, rows: Sequence[str]) -> str | None:
        """The whole lines that a sample of these rows' prompts all begin with."""
        sample = rows[:: len(rows) // _PROMPTS_COMPARED + 1]
        start = os.path.commonprefix([text_of(self._request(row).messages[-1]) for row in sample])  # noqa: RUF071
        return start[: start.rfind("\n") + 1] if len(rows) > 1 else None

    def _request(self, row: str) -> Request:
        if self._repairs:
            return self._repairs[row]
        return self._rendered(row, self.kept_inputs.variables_for(row) if self.kept_inputs else {})

    def _rendered(self, row: str, kept: Mapping[str, Any]) -> Request:
        try:
            return self._step.request({**self._shared_variables, ROW: self.input_table.record(row), **kept})
        except DataError as error:
            raise DataError(f"Row {row}: {error}") from None

    def _asking(self, record: Row) -> Request:
        return self._step.request({**self._shared_variables, ROW: record})

    def _asking_first(self, rows: Table) -> Request:
        return self._asking(Row(next(rows.records())))

    def _why_unmet(self, where: RowFilter, row: str) -> str:
        cells = self.input_table.record(row)
        if not (empty := self.empty_outputs.in_row(row)):
            return "" if where.matches(row, cells) else NOT_MATCHED
        truth = where.truth_for(row, Row(cells | {name: Unknown() for name in empty}))
        return {True: "", False: NOT_MATCHED, None: NO_ANSWER_ABOVE}[truth]

    def _reads_an_empty_output(self, row: str) -> bool:
        if (cells := self.empty_outputs.unreadable(row)) is None:
            return False
        try:
            self._asking(Row(zip(self.input_table.table.columns, cells, strict=True)))
        except DataError:
            return True
        return False

    @cached_property
    def _null_rows(self) -> dict[str, None]:
        rows = rows_of_nulls(self.input_table, self._step.columns_in_prompt, self._asking)
        return dict.fromkeys(row for row in rows if not self._was_asked_so(row))

    def _was_asked_so(self, row: str) -> bool:
        """For older stores: a row of nulls keeps its answer, and any decision, for as long as they apply."""
        head, content = self.past.head, self.past.content
        if not (head and head.version.step_class.has_rows and head.has_answer(row) and self.can_ask(row)):
            return False
        then, now = head.request(row), self._request(row)
        if head.entry(row, EntryKind.EDIT) or head.entry(row, EntryKind.ACCEPT):
            return question_of(content, then) == question_of(content, now.digest, now.values)
        return then == now.digest

    def _inputs_in(self, earlier: PastVersion | None, row: str) -> dict[str, Value]:
        inputs = super()._inputs_in(earlier, row)
        if self.kept_inputs:
            kept = self.kept_inputs.in_version(earlier, row) if earlier else self.kept_inputs.of_row(row)
            inputs |= {"kept": kept} if kept else {}
        return inputs

    @cached_property
    def _shared_variables(self) -> dict[str, Any]:
        return self.step_run.variables(leave_out=ROW)
