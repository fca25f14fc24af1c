"""Answers, edits and kept results, under the step's contract as that is now.

A dry run calls no validator, so it goes by the verdicts of earlier runs.
"""

import shlex
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import ClassVar, TypeVar

from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.makers.keeps import Kept
from lineage_dagster.engine.makers.reading import ReadingMaker
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import Undecided
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.hashing import ordered_json
from lineage_dagster.spec.steps.base import CHECKS, ModelStep
from lineage_dagster.spec.validators import Checked
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.answers import Answered
from lineage_dagster.store.records import Decision, Version

S = TypeVar("S", bound=ModelStep, covariant=True)

_CHECKS = ("schema", "validators", "allow_truncated", "id_column", "column_prefix")


class Unjudged(Exception):
    """A dry run has come to a stored answer that the user's validators have not seen as they are now."""


class JudgingMaker(ReadingMaker[S]):
    versions_searched: ClassVar[int] = 20
    """How far back a dry run looks for the validators' verdict on an answer."""

    def __init__(self, session: Session, step_run: StepRun[S], head: Version | None) -> None:
        super().__init__(session, step_run, head)
        self._skips_validators = step_run.is_dry and self.step.contract.runs_user_code
        self.contract = self.step.contract.without_user_code() if step_run.is_dry else self.step.contract
        self._is_verified = True
        self._judged_edits: dict[str, Value | str] = {}

    def checked(self, value: Value, row: str) -> Value:
        """A stored value, under the contract as that is now. Raises `Rejected`."""
        return (
            self.contract.parse(value.data.decode(), self._row_to_check(row)) if self._has_contract else value
        )

    def passes(self, edit: Decision) -> bool:
        return isinstance(self._judged(edit), Value)

    @cached_property
    def _has_contract(self) -> bool:
        return bool(self.contract.parts)

    def _row_to_check(self, row: str, version: Version | None = None) -> Checked:
        """What validators are given beside the value, now or when that version was made."""
        return None

    def _accept(self, answered: Answered, row: str = "") -> Value:
        if not self._skips_validators:
            return self.contract.accept(answered.reply, self._row_to_check(row))
        verdict = self._verdict(answered.answer.digest, row)
        if isinstance(verdict, Value):
            return verdict
        raise Rejected(verdict) if verdict else Unjudged

    def _judged(self, edit: Decision) -> Value | str:
        """An edit's value, or the contract's objection to it."""
        if edit.digest not in self._judged_edits:
            earlier = self._skips_validators and self._verdict(edit.digest, edit.row)
            try:
                self._judged_edits[edit.digest] = earlier or self.checked(self.value_of(edit), edit.row)
            except Rejected as problem:
                self._judged_edits[edit.digest] = str(problem)
        return self._judged_edits[edit.digest]

    def _edited_value(self, edit: Decision) -> Value:
        if isinstance(judged := self._judged(edit), Value):
            return judged
        row = f" --row {shlex.quote(edit.row)}" if edit.row else ""
        raise Undecided(
            f"{edit.written_by}'s edit no longer passes the contract: {judged}. It is intact. Edit it "
            f"again, or run `lineage resolve {self.address.arguments}{row} --drop`.",
            {"let the step answer": {"resolve": "drop", **({"row": edit.row} if edit.row else {})}},
        )

    def _passing(self, kept: Kept, row: str) -> Kept | None:
        """An earlier result, if it passes the contract as that is now."""
        if self._skips_validators:
            self._is_verified &= all(
                self._verdict(entry.record, row) for entry in kept.entries if entry.record
            )
        try:
            return kept._replace(value=self.checked(kept.value, row))
        except Rejected as problem:
            self.warnings.append(
                f"{'A row' if row else 'The text'} of {self.address} cannot stand as it was: {problem}."
            )
            return None

    def _verdict(self, record: str, row: str) -> Value | str | None:
        return self._verdicts.get((record, self._checked_with(row)))

    def _checked_with(self, row: str, version: Version | None = None) -> str:
        return ordered_json(self._row_to_check(row, version)) if self.step.contract.reads_row else ""

    @cached_property
    def _verdicts(self) -> dict[tuple[str, str], Value | str]:
        """By answer or edit, the value or the objection that the same checks gave in an earlier run."""
        verdicts: dict[tuple[str, str], Value | str] = {}
        checks = _checks_in(self.step.part_digests, self.step.extra_parts)
        for version in islice(self.session.store.versions.history(self.address), self.versions_searched):
            is_alike = (version.kind, _checks_in(version.parts, self.extra_parts_of(version))) == (
                self.step.kind,
                checks,
            )
            if is_alike and self.content.value_of(version):
                answer_to = self.answers_of(version)
                for entry in self.content.trail(version):
                    if entry.record:
                        key = (entry.record, self._checked_with(entry.scope, version))
                        verdicts.setdefault(key, entry.problem or answer_to(entry.scope))
        return verdicts


def _checks_in(parts: Mapping[str, str], extra_parts: Mapping[str, str]) -> dict[str, str]:
    """All that a verdict rests on, and that says where in a table to find it."""
    every_part = {**parts, **extra_parts}.items()
    return {name: part for name, part in every_part if name in _CHECKS or name.startswith(CHECKS)}
