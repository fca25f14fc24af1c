"""Which result stands for a row. This is the only code that knows the order.

1. A row that `where` or an earlier step leaves out has none.
2. A person's edit stands. It is in conflict if the row asks something else now, or it breaks the contract.
3. An answer that a person has accepted for this question.
4. An answer that a person has kept for this request.
5. For a text or a group, a revision.
6. The step's own answer: a stored one, or else a call.

An earlier answer that no longer passes the contract is passed over. One that lacks a new field of the
schema takes that field from the step's own answer. An acceptance whose evidence has changed is a conflict.
"""

from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.past import Authorship, Past, PastVersion
from lineage_dagster.engine.resolve.acceptances import Acceptances
from lineage_dagster.engine.resolve.items import CorrectedList
from lineage_dagster.engine.resolve.keeps import Keeps
from lineage_dagster.engine.resolve.new_fields import NewFields
from lineage_dagster.engine.resolve.questions import Questions
from lineage_dagster.engine.resolve.revising.revisions import Revisions, TextRevisions
from lineage_dagster.engine.results import (
    Accepted,
    Answered,
    Completed,
    Conflict,
    Corrected,
    Failed,
    InConflict,
    Kept,
    LeftOut,
    Missing,
    Revised,
    RowResult,
    Trail,
    Unconflicted,
    value_of,
)
from lineage_dagster.engine.steps.rows import Rows
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.renamed_fields import under_todays_names
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import AcceptedAnswer, Correction, Edit
from lineage_dagster.store.standing import Standing


class Resolver:
    def __init__(
        self,
        step_run: StepRun[ModelStep],
        rows: Rows,
        past: Past,
        standing: Standing,
        revisions: Revisions | None = None,
    ) -> None:
        self._step_run, self._rows, self._past, self._revisions = step_run, rows, past, revisions
        self.standing = standing
        self.settled: Container[str] = ()
        """Rows that are known to stand as the head has them, and so to be in no conflict."""
        self._questions = Questions(step_run.step, rows, past)
        self._keeps = Keeps(standing, past, self._questions, rows)
        self.acceptances = Acceptances(standing, past, self._questions, rows)
        self.new_fields = NewFields(rows, past, standing, self.acceptances, self._keeps)
        self._for_new_fields: dict[str, Unconflicted] = {}
        """The step's own answers, from which rows take their new fields."""
        self._corrections: dict[str, Corrected] = {}
        self._is_outdated: dict[str, bool] = {}

    def resolve(self, rows: Iterable[str]) -> dict[str, RowResult]:
        """A dry run makes no call. A row that a failing run did not come to has no result."""
        results: dict[str, Unconflicted] = {}
        undecided = []
        incomplete = []
        rows = list(rows)
        if self._revisions and self._step_run.step.has_rows:
            self._revisions.ask_together(filter(self._comes_to_revising, rows))
        for row in rows:
            if self.new_fields.to_ask(row):
                incomplete.append(row)
            elif self.new_fields.of(row) and (kept_whole := self._completed(row)):
                results[row] = kept_whole
            elif decided := self._decided(row):
                results[row] = decided
            else:
                undecided.append(row)
        unasked = [row for row in incomplete if row not in self._for_new_fields]
        results.update(self._rows.answer([*undecided, *unasked], self.standing))
        for row in incomplete:
            if answer := results.get(row) or self._for_new_fields.get(row):
                results[row] = self._for_new_fields[row] = answer
            if not isinstance(answer, Missing | Failed) and (completed := self._completed(row)):
                results[row] = completed
        return {row: self._reviewed(row, result) for row, result in results.items()}

    def conflict(self, row: str) -> Conflict | None:
        decided = self.standing.of(row)
        if not (decided.edit or decided.overlaps or self.acceptances.of(row)) or not self._rows.is_asked(row):
            return None
        if decided.overlaps:
            return Conflict(decided.overlaps[0], "overlap")
        if decided.edit is None:
            accepted = self.acceptances.without_ground(row)
            return Conflict(accepted, "outdated") if accepted else None
        if self.is_outdated(row):
            is_settled = self._revisions and self._revisions.of(row).settles_the_edit()
            return None if is_settled else Conflict(decided.edit, "outdated")
        if self.new_fields.to_ask(row) and not self._own_answer(row):
            return None
        problem = self._corrected(decided.edit).problem
        return Conflict(decided.edit, "broken", problem) if problem else None

    @property
    def decided_rows(self) -> Collection[str]:
        return dict.fromkeys([*self.standing.rows, *self.acceptances.rows])

    def requests_decided_on(self, row: str) -> set[str]:
        """The digests of what the row asked when its edit and its acceptances were made."""
        bases = [acceptance.basis for acceptance in self.acceptances.of(row)]
        if edit := self.standing.of(row).edit:
            bases.append(edit.basis)
        return {basis.digest for basis in bases if basis.digest}

    def values_behind(self, rows: Iterable[str]) -> Iterator[str]:
        """The digests of what is read to judge the decisions on these rows."""
        for row in rows:
            if edit := self.standing.of(row).edit:
                yield edit.value
            yield from self.requests_decided_on(row)

    def conflicts(self) -> dict[str, Conflict]:
        rows = (row for row in self.decided_rows if row not in self.settled)
        return {row: conflict for row in rows if (conflict := self.conflict(row))}

    def is_outdated(self, row: str) -> bool:
        """Whether the row has an edit that was made on another question than today's."""
        if row not in self._is_outdated:
            edits = self.standing.of(row).edits
            self._is_outdated[row] = bool(edits) and not self._questions.applies(row, edits)
        return self._is_outdated[row]

    def open_edit(self, row: str) -> Edit | None:
        """The row's edit, unless a revision has incorporated it, after which the head is what stands."""
        edit = self.standing.of(row).edit
        head = self._past.head
        return None if edit and head and head.authorship(row).took_in == edit.digest else edit

    def words_of(self, correction: Correction) -> Value:
        """A correction's value under today's field names, or the text that revisions have made of it."""
        head = self._past.head
        text = head.authorship(correction.row) if head else Authorship()
        if head and text.took_in == correction.digest and text.spans:
            return head.answer(correction.row) or self._past.value(head.version.value)
        return self._past.renamed(self._past.value(correction.value), correction, self._schema)

    def misfit_of(self, correction: Correction) -> str:
        """Why today's fields do not hold all of it, or hold what is only a default. Empty if they suit it."""
        value = self._past.value(correction.value)
        schema = self._past.schema_of(correction, self._schema)
        head = self._past.showing_completed(correction)
        if head and not head.flags(correction.row):  # its fields are the nearer to today's
            value, schema = head.answer(correction.row) or value, head.schema
        try:
            under_todays_names(value, schema, self._schema)
        except Rejected as problem:
            return str(problem)
        return ""

    def words_as_shown(self, correction: Correction) -> Value:
        """Its `words_of`, with the cells that the head has added to it for new fields."""
        head = self._past.showing_completed(correction)
        shown = head.answer_under(self._schema, correction.row) if head else None
        words = self.words_of(correction)
        # The cell of a field that has gone stays in it, for the field may come back.
        return Value.json(words.plain() | shown.plain()) if shown else words

    def passing(self, row: str, earlier: PastVersion, old_row: str) -> Value:
        """That version's answer, under the contract as it is now. Raises `Rejected`."""
        answer, schema = self.acceptances.as_carried(old_row, earlier)
        answer = answer or self._past.value(earlier.version.value)
        return self._checked(row, under_todays_names(answer, schema, self._schema))

    def _decided(self, row: str) -> Unconflicted | None:
        if reason := self._rows.why_left_out(row):
            return LeftOut(reason)
        edit = self.standing.of(row).edit
        revisions = self._revisions
        if edit and not (revisions and self.is_outdated(row)):
            return self._corrected(edit)
        if not edit and (unsupported := self.acceptances.without_ground(row)):
            return self._as_accepted(unsupported)
        if not self.new_fields.is_kept_whole(row) and (accepted := self._accepted(row, edit)):
            return accepted
        if not edit and (kept := self._kept(row)):
            return kept
        return self._revised(row, revisions.of(row), edit) if revisions else None

    def _comes_to_revising(self, row: str) -> bool:
        """Whether no decision may stand in the way. A row that this passes over is revised by itself."""
        if self._rows.why_left_out(row) or self.acceptances.version(row) or self._keeps.find(row):
            return False
        return self.standing.of(row).edit is None or self.is_outdated(row)

    def _own_answer(self, row: str) -> Value | None:
        """For a row with new fields. One that the head has in conflict is judged before it is resolved."""
        head = self._past.head
        if row not in self._for_new_fields and head and head.flags(row):
            self._for_new_fields.update(self._rows.stored_answers([row], self.standing))
        answer = self._for_new_fields.get(row)
        return value_of(answer) if answer else None

    def _completed(self, row: str) -> Unconflicted | None:
        """None where the row's decision does not hold, so that it gets the step's own result."""
        answer = self._for_new_fields.get(row)
        decided = self._decided(row)
        if not isinstance(decided, Corrected | Kept | Answered) or (
            isinstance(decided, Corrected) and decided.problem
        ):
            return decided
        trail = answer.trail if isinstance(answer, Answered) else Trail()
        return Completed(decided, self.new_fields.of(row), trail)

    def _checked(self, row: str, value: Value) -> Value:
        if not (fields := self.new_fields.to_ask(row)):
            return self._rows.check(row, value)
        if not (answer := self._own_answer(row)):
            return value  # an item that the model does not state keeps its empty cells
        new = {name: cell for name, cell in answer.plain().items() if name in fields}
        return self._rows.check(row, Value.json(value.plain() | new))

    def _as_accepted(self, accepted: AcceptedAnswer) -> Accepted:
        """What people see of an acceptance that is in conflict."""
        act = self.acceptances.of(accepted.row)[0].act
        version = self._past.behind(act, accepted.row)
        assert version
        value = self._past.value(accepted.value)
        with suppress(Rejected):
            value = self._rows.check(accepted.row, value)
        return Accepted(act, Answered(value, version.trail(accepted.row)))

    def _corrected(self, edit: Edit) -> Corrected:
        if edit.digest not in self._corrections:
            is_renamable = edit.row and self.is_outdated(edit.row)
            value = self.words_of(edit) if is_renamable else self._past.value(edit.value)
            try:
                corrected = Corrected(edit, self._checked(edit.row, value))
            except Rejected as problem:
                corrected = Corrected(edit, value, str(problem))
            if (layout := self._step_run.step.table_layout) and (explosion := layout.explosion):
                items = CorrectedList(explosion, self._past, self.standing, edit.row, edit.digest)
                corrected.items = items.reviews(corrected.value, self.acceptances)
            self._corrections[edit.digest] = corrected
        return self._corrections[edit.digest]

    def _accepted(self, row: str, edit: Edit | None) -> Answered | Revised | None:
        earlier = self.acceptances.version(row) if self.standing.acceptances else None
        if earlier is None or (edit and earlier.authorship(row).took_in != edit.digest):
            return None
        return self._as_published(row, earlier)

    def _kept(self, row: str) -> Kept | None:
        if not ((kept := self._keeps.find(row)) and (answer := self._reused(row, kept.version, kept.row))):
            return None
        return Kept(kept.keep, answer)

    def _revised(self, row: str, revisions: TextRevisions, edit: Edit | None) -> Unconflicted | None:
        """A text's revision, or else the words that people wrote in it. With None it is written anew."""
        revised: Unconflicted | None = None
        if earlier := revisions.made_before:
            # A plain answer is judged again by the step itself, with its fallback and its repairs.
            if earlier.authorship(row).revises and not (revised := self._as_published(row, earlier)):
                revisions.give_up("it no longer passes the contract")
        elif revision := revisions.due:
            revised = revisions.revise(revision)
        if revised or edit is None or not revisions.holds_words():
            return revised
        head = self._past.head
        if head and not self.open_edit(row) and isinstance(before := self._as_published(row, head), Revised):
            return replace(before, earlier_basis=head.request(row))
        return self._corrected(edit)

    def _as_published(self, row: str, earlier: PastVersion) -> Answered | Revised | None:
        answer = self._reused(row, earlier, row)
        text = earlier.authorship(row)
        if answer and (text.revises or text.spans):
            return Revised(answer.value, answer.trail, text.revises, list(text.spans))
        return answer

    def _reused(self, row: str, earlier: PastVersion, old_row: str) -> Answered | None:
        try:
            value = self.passing(row, earlier, old_row)
        except Rejected as problem:
            what = f"row {row} of {self._past.address}" if row else self._past.address
            self._step_run.warnings.append(
                f"The answer that {what} had in version {earlier.version.number} no longer passes the "
                f"contract, so it is made anew: {str(problem).rstrip('.')}."
            )
            return None
        trail = earlier.trail(old_row)
        if row:
            trail.entries = [entry._replace(scope=row) for entry in trail.entries]
        if not self._rows.shares_calls:
            self._step_run.meter.save(trail.cost)
        return Answered(value, trail)

    def _reviewed(self, row: str, result: Unconflicted) -> RowResult:
        """The result, marked as accepted or in conflict where it is."""
        if not self.standing.acts:
            return result
        conflict = self.conflict(row)
        if conflict and (row or isinstance(result, Corrected | Missing)):
            return InConflict(conflict, result)
        may_be_accepted = self.acceptances.of(row) and not self.new_fields.of(row)
        if may_be_accepted and isinstance(result, Answered | Revised | Kept):
            answer = value_of(result)
            if answer and (acceptance := self.acceptances.of_answer(row, answer)):
                result = Accepted(acceptance, result)
        return InConflict(conflict, result) if conflict else result

    @property
    def _schema(self) -> Any:
        return self._rows.schema
