"""What texts and tables share: the resolver says what stands, and a conflict may stop the step."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lineage_dagster.engine.citations.cited_rows import CitedRows
from lineage_dagster.engine.citations.notes import UNCITED_SHARE, notes_value, texts_of
from lineage_dagster.engine.explain import explain
from lineage_dagster.engine.makers.base import Maker, Recalled
from lineage_dagster.engine.outcome import StepResult
from lineage_dagster.engine.resolve.conflicts import (
    conflict_in_words,
    in_a_list,
    let_stand,
    refusal,
    refusal_of_a_broken_edit,
)
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.results import (
    Completed,
    Conflict,
    Corrected,
    Failed,
    Missing,
    RowResult,
    review_of,
    without_conflict,
)
from lineage_dagster.engine.steps.rows import Estimate
from lineage_dagster.spec.citations import share_uncited
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.store.records import Decision, Entry, EntryKind
from lineage_dagster.wording import counted, listed


class ModelMaker(Maker[ModelStep]):
    view: StepView

    def __init__(self, view: StepView) -> None:
        super().__init__(view.session, view.step_run, view.head)
        self.view = view

    @abstractmethod
    def _make(self, resolver: Resolver) -> StepResult: ...

    @abstractmethod
    def _recall(self, resolver: Resolver) -> Recalled: ...

    def make(self, decisions: Sequence[Decision]) -> StepResult:
        with self.session.watching_users_code(self.step_run):
            cited = self.view.rows.cited  # before any call, since it may be no table
            resolver = self._resolver(decisions)
            self._heed(resolver)
            left_out = self.view.rows.inputs_left_out()
            self.warnings += self._of_rows_left_out(left_out)
            made = self._make(resolver)
        if cited:
            self._add_notes(made, cited)
        return replace(made, details=made.details | {"rows_left_out": len(left_out)}) if left_out else made

    def recall(self, decisions: Sequence[Decision]) -> Recalled:
        with self.session.watching_users_code(self.step_run):
            resolver = self._resolver(decisions)
            recalled = self._recall(resolver)
            recalled.notes = [*recalled.notes, *self._of_rows_left_out(self.view.rows.inputs_left_out())]
            if self.step.on_conflict == "fail":
                recalled.conflicts = self._conflicts(resolver)
                recalled.notes = [*self._in_words(resolver, recalled.conflicts), *recalled.notes]
        return recalled

    def estimate(self) -> Estimate:
        return self.view.rows.estimate()

    def flagged(self, decisions: Sequence[Decision]) -> dict[str, str]:
        if self.step.on_conflict == "fail":
            return {}
        with self.session.watching_users_code(self.step_run):
            resolver = self._resolver(decisions)
            conflicts = self._conflicts(resolver)
        rows = (conflict.correction.row for conflict in conflicts)
        return dict(zip(rows, self._in_words(resolver, conflicts), strict=True))

    def _resolver(self, decisions: Sequence[Decision]) -> Resolver:
        is_asked = any(record.action == "revise" and record.run == self.session.run for record in decisions)
        return self.view.resolver(decisions, revise_once=is_asked)

    def _add_notes(self, made: StepResult, cited: CitedRows) -> None:
        texts = texts_of(made.value, self.step.table_layout)
        notes = notes_value(cited, texts)
        made.trail.entries = [*made.trail.entries, Entry("", EntryKind.CITATIONS, notes.digest, "")]
        made.trail.values = [*made.trail.values, notes]
        made.details[UNCITED_SHARE] = round(share_uncited(texts, cited.__contains__), 4)

    def _conflicts(self, resolver: Resolver) -> list[Conflict]:
        """An edit that breaks the contract is one only where it can be flagged. Elsewhere it is an error."""
        conflicts = resolver.conflicts().values()
        return [
            conflict
            for conflict in conflicts
            if conflict.cause != "broken" or self.step.on_conflict == "flag"
        ]

    def _heed(self, resolver: Resolver) -> None:
        """Stop at the conflicts, or warn of them."""
        if not (conflicts := self._conflicts(resolver)):
            return
        said = in_a_list(self._in_words(resolver, conflicts))
        if self.step.on_conflict == "fail":
            raise refusal(self.view, resolver, conflicts, said)
        self.warnings.append(f"{said}\n{let_stand(self.address, self.step.on_conflict)}")

    def _refuse_if_broken(self, result: RowResult) -> None:
        shown = without_conflict(result)
        if isinstance(shown, Corrected) and shown.problem and self.step.on_conflict != "flag":
            raise refusal_of_a_broken_edit(self.view, shown)

    def _in_words(self, resolver: Resolver, conflicts: Sequence[Conflict]) -> list[str]:
        reasons = explain(self.changes() + self.extra_changes()) if self.head and conflicts else []
        return [conflict_in_words(self.view, resolver, conflict, reasons) for conflict in conflicts]

    def _of_rows_left_out(self, rows: Sequence[str]) -> list[str]:
        if not rows:
            return []
        return [
            f"{self.address} leaves out {counted(len(rows), 'row')} for which an earlier step has no answer: "
            f"{listed(rows)}. That step's `error` column says why."
        ]

    def _lapsed_acceptances(self, resolver: Resolver, results: Mapping[str, RowResult]) -> list[str]:
        """A warning for those that the head shows, and that end although no person has ended them."""
        head = self.view.past.head
        if head is None or not resolver.standing.acceptances:
            return []
        lapsed = [
            f"row {row} ({acceptance.person})" if row else acceptance.person
            for row in resolver.acceptances.rows
            if row not in resolver.settled and self._has_lapsed(resolver, row, results)
            if head.entry(row, EntryKind.ACCEPT) and (acceptance := resolver.acceptances.latest(row))
        ]
        lapsed += [
            f"row {row} ({displaced.person})"
            for row in results
            if (displaced := resolver.acceptances.displaced(row)) and head.entry(row, EntryKind.ACCEPT)
        ]
        if not lapsed:
            return []
        return [
            f"These acceptances of {self.address} lapse, as what was accepted no longer stands: "
            f"{listed(lapsed)}. Review what stands now. Each comes back if the change is undone."
        ]

    def _has_lapsed(self, resolver: Resolver, row: str, results: Mapping[str, RowResult]) -> bool:
        """An item whose acceptance has lapsed has no result if the model no longer states it."""
        if row not in results:
            return self.step.has_rows and self.view.layout.has_items and self.view.rows.is_asked(row)
        if isinstance(results[row], Completed | Missing | Failed) and resolver.new_fields.of(row):
            return False
        return review_of(results[row]).mark == "unreviewed"
