"""A result that is made, and edited, as a whole."""

from typing import assert_never

from lineage_dagster.engine.makers.base import Recalled
from lineage_dagster.engine.makers.model import ModelMaker
from lineage_dagster.engine.outcome import StepResult
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.revising.spans import of_edit
from lineage_dagster.engine.results import (
    Accepted,
    Answered,
    Completed,
    Corrected,
    Failed,
    Kept,
    LeftOut,
    Missing,
    Revised,
    RowResult,
    Trail,
    Unconflicted,
    Unquoted,
    without_conflict,
)
from lineage_dagster.engine.status import Status
from lineage_dagster.spec.steps.prompt import PromptStep
from lineage_dagster.store.records import Entry, EntryKind, Span


class TextMaker(ModelMaker):
    def _make(self, resolver: Resolver) -> StepResult:
        results = resolver.resolve([""])
        self._heed(resolver)  # again, as a revision may have failed
        self.warnings += self._lapsed_acceptances(resolver, results) + self.view.rows.input_warnings()
        return self._assembled(resolver, results[""])

    def _recall(self, resolver: Resolver) -> Recalled:
        results = resolver.resolve([""])
        if isinstance(missing := without_conflict(results[""]), Missing):
            notes = [] if missing.needs_python else self._lapsed_acceptances(resolver, results)
            return Recalled(missing=[missing], notes=notes)
        return Recalled(
            self._assembled(resolver, results[""]), notes=self._lapsed_acceptances(resolver, results)
        )

    def _assembled(self, resolver: Resolver, result: RowResult) -> StepResult:
        self._refuse_if_broken(result)
        basis = self.view.rows.basis("")
        edit = resolver.standing.of("").edit
        made = self._of(resolver, without_conflict(result), basis[0].digest)
        made.trail.values = [*made.trail.values, *basis]
        made.fields.setdefault("basis", basis[0].digest)
        if edit and "edit" not in made.fields:
            made.fields["took_in"] = edit.digest
        if self.step.kind == PromptStep.kind:
            made.details["request_hash"] = basis[0].digest
        return made

    def _of(self, resolver: Resolver, result: Unconflicted, basis: str) -> StepResult:
        match result:
            case Corrected(edit, value):
                trail = Trail([Entry("", EntryKind.EDIT, edit.basis.digest or "", edit.digest)])
                fields = {"edit": edit.digest, "spans": self._spans(resolver, result)}
                return StepResult(value, trail, Status.EDITED, edit.person, fields=fields)
            case Accepted(act, answer) | Kept(act, answer):
                made = self._of(resolver, answer, basis)
                kind = EntryKind.ACCEPT if isinstance(result, Accepted) else EntryKind.KEEP
                made.trail.entries = [Entry("", kind, basis, act.digest), *made.trail.entries]
                return made
            case Revised(value, trail, draft, spans, author, earlier_basis):
                editors = sorted({span.writer for span in spans}) if draft else []
                fields = {
                    "revises": draft,
                    "spans": spans,
                    "editors": editors,
                    "basis": earlier_basis or basis,
                }
                return StepResult(value, trail, author=author, fields=fields)
            case Answered(value, trail, author, drawing):
                is_plain_python = self.step.always_runs and not (trail.entries or author)
                return StepResult(
                    value, trail, Status.RAN if is_plain_python else Status.REUSED, author, drawing=drawing
                )
            case Missing() | Failed() | LeftOut() | Completed() | Unquoted():
                raise AssertionError("only a table's row can come to this")
            case _:
                assert_never(result)

    def _spans(self, resolver: Resolver, corrected: Corrected) -> list[Span]:
        if self.head and self.head.value == corrected.value.digest and self.head.spans:
            return self.head.spans
        if self.step_run.is_dry:
            return []
        return of_edit(self.view.past, resolver.standing, corrected.edit, corrected.value)
