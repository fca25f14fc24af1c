"""A table's result, row by row: a person's edit, else a stored answer, else a call."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from lineage_dagster.engine.calls.recovery import Attempts, Question, Writer
from lineage_dagster.engine.decisions import States, decision_states
from lineage_dagster.engine.makers.acceptances import Acceptance
from lineage_dagster.engine.makers.base import Estimate, Recalled, Trial
from lineage_dagster.engine.makers.judging import Unjudged
from lineage_dagster.engine.makers.keeps import KEPT_ACROSS, Keeps, Kept
from lineage_dagster.engine.makers.map.batching import RowBatches
from lineage_dagster.engine.makers.map.calling import RowCalls
from lineage_dagster.engine.makers.map.rows import EditableRows
from lineage_dagster.engine.makers.map.unchanged_rows import (
    LEFT_OUT,
    UnchangedRows,
    made_under,
    unchanged_rows,
)
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.engine.unattended import answered_before
from lineage_dagster.errors import BrokenContract, NoAnswer, ReplayMiss
from lineage_dagster.files.text import MEGABYTE
from lineage_dagster.spec.request import Request, text_of
from lineage_dagster.spec.spend import Spend
from lineage_dagster.spec.steps.map import ROW, Status
from lineage_dagster.spec.values.table import table_bytes
from lineage_dagster.spec.values.value import Kind, Value
from lineage_dagster.store.database import batches
from lineage_dagster.store.records import Decision, Entry
from lineage_dagster.wording import counted

_FAILURES_NAMED = 5
_PROMPTS_COMPARED = 20
_MOST_REQUEST_BYTES_HELD = 16 * MEGABYTE  # as objects they take several times that
_UNREVIEWED = ("unreviewed", None)
_IN_CONFLICT = "its correction is in conflict"


@dataclass
class RowResults:
    """The rows of a result, as far as they are known. All mappings are by row id."""

    answers: dict[str, bytes] = field(default_factory=dict)
    """As bytes, which take a third of the memory of cells."""
    errors: dict[str, str] = field(default_factory=dict)
    missing: dict[str, Attempts | None] = field(default_factory=dict)
    """Rows that need a call, each with its rejected attempts if it has any."""
    requests: dict[str, Request] = field(default_factory=dict)
    """Those of the first missing rows, so that they need not be rendered again."""
    request_bytes: int = 0
    unjudged: list[Question] = field(default_factory=list)
    reviews: dict[str, tuple[Status, str]] = field(default_factory=dict)
    """The status and reviewer of each row that is not unreviewed."""
    writers: set[Writer] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    worth: Spend = field(default_factory=Spend)
    saved: Spend = field(default_factory=Spend)
    unchanged: UnchangedRows = field(default_factory=UnchangedRows)
    """These are in none of the above."""
    made_under: str = ""

    def is_answered(self, row: str) -> bool:
        return row in self.answers or row in self.unchanged.answers

    def miss(self, attempts: Attempts) -> None:
        row, request = attempts.question.scope, attempts.question.request
        self.missing[row] = attempts if attempts.entries else None
        self.request_bytes += request.size
        if self.request_bytes <= _MOST_REQUEST_BYTES_HELD:
            self.requests[row] = request


class MapMaker(EditableRows):
    is_slow_to_recall = True
    versions_searched = 1

    def estimate(self) -> Estimate:
        given = self.step_run.inputs[ROW]
        rows = len(self.input_table.positions) if given.is_settled else given.expected_rows
        calls = len(self.asked_rows) if given.is_settled else rows
        return Estimate(calls, calls and calls * self.step.recovery.most_calls, rows)

    def preview(self, states: States, limit: int) -> MakerResult:
        rows = list(self.asked_rows)
        result = self._result(self._fill(rows[:limit], states, may_batch=False), rows[:limit], states)
        return replace(result, details={"rows": len(rows)})

    def trial(self, rows: Sequence[str], scored: Sequence[str] = ()) -> Trial:
        self.ask_anew(rows)
        for row in scored if self.step.keep_across else ():
            self._kept_by_row[row] = self._kept_inputs.without(self.input_table.record(row))
        results = self._fill(rows, decision_states([]), may_batch=False)
        kind: Kind = "text" if self.contract.schema is None else "json"
        return Trial(
            {row: Value.from_bytes(kind, data) for row, data in results.answers.items()},
            results.errors,
            results.worth,
            len(self.asked_rows),
        )

    def stored_answer(self, row: str, states: States) -> bytes | None:
        """What a run would give this row without a call."""
        return self._stored([row], states).answers.get(row) if self.has_row(row) else None

    def _make(self, states: States) -> MakerResult:
        self.warnings += self._edits_that_leave(states) + self._slips()
        left, results = self._all_but_unchanged(states)
        self._fill(left, states, results=results)
        if results.unchanged.whole:
            return results.unchanged.whole
        if len(results.errors) > self.step.max_failed_rows:
            raise self._too_many_failed(results)
        if results.errors:
            failed = counted(len(results.errors), "row")
            self.warnings.append(f"{failed} of {self.address} failed. The next run tries again.")
        result = self._result(results, list(self.input_table.positions), states)
        del self.input_table  # the largest thing in memory, and the trail is still to be written
        return result

    def _recall(self, states: States) -> Recalled:
        rows = list(self.input_table.positions)
        left, results = self._all_but_unchanged(states)
        self._stored(left, states, results)
        missing = [self._question(row, states, request=results.requests.get(row)) for row in results.missing]
        is_complete = not (missing or results.unjudged)
        result = results.unchanged.whole or self._result(results, rows, states) if is_complete else None
        notes = self._edits_that_leave(states)
        return Recalled(result, missing, results.unjudged, saved=results.saved, rows=len(rows), notes=notes)

    def _all_but_unchanged(self, states: States) -> tuple[list[str], RowResults]:
        """The rows that are asked and have to be worked through, and results that hold the others."""
        under = made_under(self.session.store)
        unchanged = unchanged_rows(self, states, under)
        rows = () if unchanged.whole else self.input_table.positions
        left = [row for row in rows if row not in unchanged.lines and self.has_row(row)]
        return left, RowResults(
            worth=unchanged.worth, saved=unchanged.worth, unchanged=unchanged, made_under=under
        )

    def _fill(
        self, rows: Sequence[str], states: States, may_batch: bool = True, results: RowResults | None = None
    ) -> RowResults:
        """These rows, bought where need be. Every prompt is rendered before the first call."""
        is_replay = self.session.settings.mode == "replay"
        if not is_replay and self.session.store.claims.open_batches():
            self._collect_batches(rows, states, is_live=not (self.step.batch and may_batch))
        results = self._stored(rows, states, results)
        try:
            if is_replay:
                self._replay_failures(results)
            elif results.missing:
                if rebuying := self.session.rebuying:
                    rebuying.allow(
                        self.address, answered_before(self.content, self.head, self.step, results.missing)
                    )
                self._call(results, states, may_batch)
        finally:
            self.step_run.meter.save(results.saved)
        return results

    def _collect_batches(self, rows: Sequence[str], states: States, is_live: bool) -> None:
        batches = RowBatches(self.session, self.step_run)
        batches.collect_earlier()
        if is_live:
            batches.collect(self._question(row, states).first_call for row in rows)

    def _call(self, results: RowResults, states: States, may_batch: bool) -> None:
        shared = self._shared_start(list(results.missing))
        questions = (
            attempts or Attempts(self._question(row, states, shared, results.requests.pop(row, None)))
            for row, attempts in sorted(results.missing.items(), key=lambda item: item[1] is not None)
        )
        is_one_reroll = len(results.missing) == 1 and self.step_run.instruction  # its person is waiting
        if self.step.batch and may_batch and not is_one_reroll:
            RowBatches(self.session, self.step_run).run(every_row := list(questions))
            for attempts in every_row:
                self._take(results, attempts)
        else:
            RowCalls(self.session, self.step_run, len(results.missing)).run(
                questions, partial(self._take, results)
            )

    def _shared_start(self, rows: Sequence[str]) -> str | None:
        """The whole lines that a sample of these rows' prompts all begin with."""
        sample = rows[:: len(rows) // _PROMPTS_COMPARED + 1]
        start = os.path.commonprefix([text_of(self._request(row).messages[-1]) for row in sample])  # noqa: RUF071
        return start[: start.rfind("\n") + 1] if len(rows) > 1 else None

    def _stored(self, rows: Sequence[str], states: States, results: RowResults | None = None) -> RowResults:
        """These rows from edits and stored answers alone."""
        results, edits = results or RowResults(), self.edits(states)
        keeps, acceptances = self._keeps(states), self.acceptances(states)
        for batch in batches(rows):
            questions = [self._question(row, states) for row in batch if row not in edits]
            if states[""].keeps or acceptances:
                questions = [
                    question
                    for question in questions
                    if not self._take_kept(
                        results, question, self._standing(question, keeps, acceptances, states)
                    )
                ]
            self._take_stored(results, questions)
        flagged = self.conflicts(states)
        for row in filter(edits.__contains__, rows):
            self._take_edit(results, edits[row])
            results.reviews[row] = ("corrected", edits[row].written_by)
        for row, edit in flagged.items():
            results.reviews[row] = ("conflict", edits.get(row, edit).written_by)
        return results

    def _take_stored(self, results: RowResults, questions: Sequence[Question]) -> None:
        answers = self.session.store.answers
        firsts = answers.chosen([question.first_call.key for question in questions])
        for question, first in zip(questions, firsts, strict=True):
            attempts = Attempts(question)
            try:
                attempts.recall(answers, first)
            except Unjudged:
                results.unjudged.append(question)
                continue
            if attempts.value is None:
                results.miss(attempts)
            else:
                self._take(results, attempts)

    def _take_edit(self, results: RowResults, edit: Decision) -> None:
        request = self._request(edit.row)
        judged = self._judged(edit) if self.step.on_conflict == "flag" else self._edited_value(edit)
        value, problem = (judged, "") if isinstance(judged, Value) else (self.value_of(edit), judged)
        results.answers[edit.row] = value.data
        results.entries.append(Entry(edit.row, "edit", request.digest, edit.digest, problem))
        results.values += request.values

    def _question(
        self, row: str, states: States, shared: str | None = None, request: Request | None = None
    ) -> Question:
        request = request or self._request(row)
        rerolls = states[row].samples if row in states else {}
        accept = partial(self._accept, row=row) if self.step.contract.reads_row else self._accept
        return Question(
            request, accept, self.step.recovery, rerolls.get(request.digest, 0), row, shared, rerolls
        )

    def _result(self, results: RowResults, rows: Sequence[str], states: States) -> MakerResult:
        given, step, edits = self.input_table, self.step, self.edits(states)
        self._mark_accepted(results, states)
        unchanged = results.unchanged
        others = [row for row in rows if row not in unchanged.lines]
        self._note_how_rows_were_asked(results, others)
        results.entries.sort(key=lambda entry: (given.positions[entry.scope], entry.kind != "accept"))
        flagged = [row for row, (status, _) in results.reviews.items() if status == "conflict"]
        columns, errors = [*given.table.columns, *step.added_columns], results.errors
        if step.on_conflict == "flag" and not step.review_columns:
            errors = dict.fromkeys(flagged, _IN_CONFLICT) | errors
        lines = (
            [
                *given.row(row),
                *step.cells_of(results.answers.get(row)),
                errors.get(row),
                *(results.reviews.get(row, _UNREVIEWED) if step.review_columns else ()),
            ]
            for row in others
        )
        return MakerResult(
            Value.from_bytes(
                "table", unchanged.table_with(table_bytes(columns, lines, given.table.types), rows)
            ),
            trail=unchanged.trail_with(results.entries, rows),
            unchanged_answers=list(unchanged.answers.values()),
            made_under=results.made_under,
            entries=results.entries,
            values=results.values,
            worth=results.worth,
            writers=results.writers,
            author=", ".join(sorted({edit.written_by for edit in edits.values()})),
            failed_rows=len(results.errors),
            details={"failed_rows": len(results.errors), "edited_rows": len(edits)}
            | ({"rows_in_conflict": len(flagged)} if flagged else {}),
            editors={row: edit.written_by for row, edit in edits.items()},
        )

    def _mark_accepted(self, results: RowResults, states: States) -> None:
        for row, acceptances in self.acceptances(states).items():
            if row in results.answers and row not in results.reviews:
                answer = self.step.answer_in(self.step.cells_of(results.answers[row]))
                if decision := self._acceptance_of(row, answer, acceptances):
                    results.reviews[row] = ("accepted", decision.written_by)
                    results.entries.append(Entry(row, "accept", self._request(row).digest, decision.digest))

    def _note_how_rows_were_asked(self, results: RowResults, rows: Sequence[str]) -> None:
        for row in rows if self.step.where or self.step.keep_across else ():
            if not self.has_row(row):
                results.entries.append(Entry(row, "skipped", "", "", LEFT_OUT))
            elif (kept := self._kept_for(row)) and kept != self._kept_inputs.now:
                results.entries.append(Entry(row, KEPT_ACROSS, kept.digest, ""))
                results.values.append(kept)

    def _standing(
        self, question: Question, keeps: Keeps, acceptances: Mapping[str, list[Acceptance]], states: States
    ) -> Kept | None:
        """The answer that a person has accepted, or else kept."""
        row = question.scope
        version = self._version_accepted(row, acceptances[row]) if row in acceptances else None
        if version and (accepted := self._passing(keeps.as_published(version, row, row), row)):
            return accepted
        if not states[""].keeps:
            return None
        earlier = self._with_earlier_inputs(row, map(self._kept_by, reversed(states[""].keeps)))
        requests = itertools.chain([question.request], earlier)
        with_less_room = self.session.store.answers.with_less_room
        return self._kept(
            keeps, row, (one.digest for request in requests for one in (request, *with_less_room(request)))
        )

    def _take_kept(self, results: RowResults, question: Question, kept: Kept | None) -> bool:
        if kept:
            results.answers[question.scope] = kept.value.data
            first, *others = kept.entries
            results.entries += [
                first._replace(basis=question.request.digest) if first.kind == "keep" else first,
                *others,
            ]
            results.values += question.request.values
            results.writers |= kept.writers
            results.worth += kept.worth
            results.saved += kept.worth
        return kept is not None

    def _take(self, results: RowResults, attempts: Attempts) -> None:
        row, request = attempts.question.scope, attempts.question.request
        if attempts.value is not None and attempts.entries[0].basis != request.digest:
            # A later edit of this row rests on its own request, so the trail must hold that.
            why = (
                "an answer under a lower max_tokens serves"
                if attempts.had_less_room
                else "the first attempt got no reply"
            )
            results.entries.append(Entry(row, "skipped", request.digest, "", why))
            results.values += request.values
        results.entries += attempts.entries
        results.worth += attempts.worth
        if not any(entry.record in self.step_run.meter.collected for entry in attempts.entries):
            results.saved += attempts.saved
        if attempts.value is None:
            tried = [entry for entry in attempts.entries if entry.kind != "skipped"]
            self._fail(results, request, row, tried[-1].problem)
        else:
            results.answers[row] = attempts.value.data
            results.writers.update(filter(None, [attempts.writer]))

    def _fail(self, results: RowResults, request: Request, row: str, problem: str) -> None:
        results.errors[row] = problem
        results.entries.append(Entry(row, "failed", request.digest, "", problem))
        results.values += request.values

    def _replay_failures(self, results: RowResults) -> None:
        """A row without an answer is a miss, unless the stored version had it as failed too."""
        trail = self.content.trail(self.head) if self.head and results.missing else []
        failed = {(entry.scope, entry.basis): entry.problem for entry in trail if entry.kind == "failed"}
        for row, attempts in results.missing.items():
            request = self._request(row)
            if problem := failed.get((row, request.digest)):
                if attempts:
                    results.entries += attempts.entries
                    results.worth += attempts.worth
                self._fail(results, request, row, problem)
            elif attempts:
                self._take(results, attempts)
            else:
                raise ReplayMiss(f"Replay found no stored answer to row {row}")

    def _too_many_failed(self, results: RowResults) -> NoAnswer:
        total, answered = len(self.asked_rows), len(results.answers) + len(results.unchanged.answers)
        named = sorted(results.errors, key=self.input_table.positions.__getitem__)[:_FAILURES_NAMED]
        untried = total - answered - len(results.errors)
        was_rejected = any(entry.record and entry.scope in results.errors for entry in results.entries)
        return (BrokenContract if was_rejected else NoAnswer)(
            f"{len(results.errors):,} of {counted(total, 'row')} failed, and max_failed_rows is "
            f"{self.step.max_failed_rows:,}."
            + (f" The last {untried:,} were not tried, as nothing was getting through." if untried else "")
            + "".join(f"\n  row {row}: {results.errors[row]}" for row in named)
            + (
                f"\nThe other answers ({answered:,}) are stored. Run again to retry the rest, "
                "or raise max_failed_rows to publish with an `error` column."
                if answered or was_rejected
                else ""
            )
        )
