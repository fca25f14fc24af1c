"""The way of steps whose value is made, and edited, as a whole."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from lineage_dagster.engine.calls.recovery import NotStored
from lineage_dagster.engine.decisions import DecisionState, States
from lineage_dagster.engine.makers.base import Recalled
from lineage_dagster.engine.makers.revision.maker import RevisingMaker
from lineage_dagster.engine.makers.revision.spans import of_edit
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.errors import UsageError
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision, Entry, Version

S = TypeVar("S", bound=ModelStep, covariant=True)


class WholeMaker(RevisingMaker[S]):
    asks_by_request = False

    @abstractmethod
    def generate(self, sample: int) -> MakerResult:
        """The value when no edit is in force."""

    @property
    def may_run_dry(self) -> bool:
        """Whether a plan may call `generate`."""
        return True

    def basis(self, row: str) -> Sequence[Value]:
        self._refuse_row(row)
        inputs = [[link.name, link.partition, link.value] for link in self.step_run.links]
        return [Value.json({"code_version": self.step.code_version, "inputs": inputs})]

    def sample(self, state: DecisionState) -> int:
        return state.sample(self.basis("")[0].digest)

    def bases_in(self, version: Version) -> Mapping[str, str | None]:
        return {"": version.basis}

    def edits_in(self, text: str, shown: Value | None, row: str = "") -> dict[str, Value]:
        self._refuse_row(row)
        return {"": self._parse(text, shown or self.content.value_of(self.head))}

    def _parse(self, text: str, shown: Value | None) -> Value:
        return self.contract.parse(text, self._row_to_check(""))

    def _make(self, states: States) -> MakerResult:
        state, basis = states[""], self.basis("")
        if state.edit and self.fits("", state.fits):
            result = self._edited(state.edit)
        else:
            result = (
                self._accepted_whole(states)
                or self._kept_whole(states)
                or self._in_place(states)
                or self._in_conflict(states)
                or self.generate(self.sample(state))
            )
        if (accepted := self.acceptances(states).get("")) and not result.edit:
            decision = self._acceptance_of("", result.value, accepted)
            result.entries[:0] = [Entry("", "accept", basis[0].digest, decision.digest)] if decision else []
        took_in = state.edit.digest if state.edit and not result.edit else ""
        return replace(
            result, basis=result.basis or basis[0].digest, values=[*result.values, *basis], took_in=took_in
        )

    def _edited(self, edit: Decision) -> MakerResult:
        value = self._edited_value(edit)
        shows_it = self.head and self.head.value == value.digest and self.head.spans
        return MakerResult(
            value,
            entries=[Entry("", "edit", edit.basis or "", edit.digest)],
            edit=edit,
            author=edit.written_by,
            status="edited",
            spans=self.head.spans
            if self.head and shows_it
            else []
            if self.step_run.is_dry
            else of_edit(self.session.store, self.address, edit, value),
        )

    def _accepted_whole(self, states: States) -> MakerResult | None:
        accepted, edit = self.acceptances(states).get(""), states[""].edit
        version = self._version_accepted("", accepted) if accepted else None
        if version is None or (edit and version.took_in != edit.digest):
            return None
        return self._as_it_was(version, states)

    def _kept_whole(self, states: States) -> MakerResult | None:
        if (
            states[""].edit
            or not states[""].keeps
            or not (kept := self._kept(self._keeps(states), "", self.bases_that_serve("")))
        ):
            return None
        self.step_run.meter.save(kept.worth)
        return MakerResult(kept.value, entries=kept.entries, worth=kept.worth, writers=kept.writers)

    def _in_conflict(self, states: States) -> MakerResult | None:
        """People's words stand, under on_conflict="keep". A revision of them stays on its old basis."""
        edit, head = states[""].edit, self.head
        if edit is None or not self.draft_of(states, must_hold_words=True):
            return None
        if head is None or head.took_in != edit.digest:
            return self._edited(edit)
        before = self._as_before(head, states)
        return replace(before, basis=head.basis) if before else self._edited(edit)

    def _recall(self, states: States) -> Recalled | None:
        if not (
            self.may_run_dry
            or self.draft_of(states, must_hold_words=True)
            or self._accepted_whole(states)
            or self._kept_whole(states)
            or (self.head and self.head.revises and self._revised_before(states))
        ):
            return None
        try:
            result = self._make(states)
        except NotStored:
            return Recalled()
        return Recalled(result, saved=result.worth)

    def _refuse_row(self, row: str) -> None:
        if row:
            raise UsageError(f"{self.address} has no rows of its own. Leave out --row.")
