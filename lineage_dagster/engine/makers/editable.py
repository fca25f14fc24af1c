"""People's edits and acceptances: which are in force, and which are in conflict."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.decisions import DecisionState, Instruction, States
from lineage_dagster.engine.explain import explain
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.makers import conflicts
from lineage_dagster.engine.makers.acceptances import Acceptance, acceptances_in
from lineage_dagster.engine.makers.base import Recalled
from lineage_dagster.engine.makers.judging import JudgingMaker
from lineage_dagster.engine.makers.keeps import Keeps, Kept
from lineage_dagster.engine.makers.marks import Marks
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import UsageError
from lineage_dagster.spec.hashing import digest, short
from lineage_dagster.spec.steps.base import READS, ModelStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.words import distance
from lineage_dagster.store.records import Decision, Version
from lineage_dagster.store.requests import question_of, stored_request

S = TypeVar("S", bound=ModelStep, covariant=True)


class EditableMaker(JudgingMaker[S]):
    asks_by_request: ClassVar[bool] = True
    """Else its basis is its code and inputs."""
    can_revise: ClassVar[bool] = True

    def __init__(self, session: Session, step_run: StepRun[S], head: Version | None) -> None:
        super().__init__(session, step_run, head)
        self.is_asked_to_revise = False
        self.not_taken: list[str] = []
        """What a person changed in the last text given to `edits_in` that cannot be an edit."""
        self.marks = Marks()
        self.unclear: list[str] = []
        """The cells of that text which a person, or else only a spreadsheet, has changed."""

    @abstractmethod
    def basis(self, row: str) -> Sequence[Value]:
        """What a decision made now rests on, and then the values that it points to."""

    @abstractmethod
    def edits_in(self, text: str, shown: Value | None, row: str = "") -> dict[str, Value]:
        """By row, what a person changed in the value that they were shown. Raises `Rejected`."""

    @abstractmethod
    def _make(self, states: States) -> MakerResult:
        """`make`, whatever is in conflict."""

    @abstractmethod
    def _recall(self, states: States) -> Recalled | None:
        """`recall`, whatever is in conflict."""

    def make(self, states: States) -> MakerResult:
        with self.session.watching_users_code(self.step_run):
            self._refuse(self.conflicts(states), states)
            return self._make(states)

    def recall(self, states: States) -> Recalled | None:
        if recalled := self._recall(states):
            recalled.conflicts = (
                list(self.conflicts(states).values()) if self.step.on_conflict == "fail" else []
            )
            edits = self.edits(states).values() if self._skips_validators else ()
            recalled.is_verified = self._is_verified and all(
                self._verdict(edit.digest, edit.row)
                for edit in edits
                if not (recalled.result and recalled.result.took_in)
            )
        return recalled

    def distance(self, text: str, shown: Value) -> float:
        """How much a person would have had to change in that value to come to this text."""
        words = distance(to_text(shown), text)
        return words if words <= distance("", text) else math.inf

    def moved_edits(self, states: States, is_decided_since: bool) -> list[tuple[Decision, str]]:
        """Each edit whose row has got a new id, with that id."""
        return []

    def on_asked_rows(self, instruction: Instruction, seen: str | None, states: States) -> Instruction:
        """The instruction, with the row that is asked in place of one that is only shown."""
        return instruction

    def rows_named(self, instruction: Instruction, version: Version) -> list[str] | None:
        """Those of this version that an instruction picks. None if it does not pick."""
        if instruction.row or instruction.rows or instruction.where:
            raise UsageError(f"{self.address} has no rows of its own. Leave out --row and --where.")
        return None

    def inputs_behind(self, row: str, basis: str | None, base: str = "") -> dict[str, Value]:
        """What a decision on this basis is to remember as its `inputs`."""
        return {}

    def ask_anew(self, rows: Iterable[str]) -> None:
        """These are about to be bought, so they no longer keep earlier inputs."""

    def rows_to_roll_back(self, earlier: Version) -> list[str]:
        return [""]

    def rows_answered_in(self, version: Version) -> list[str]:
        """Those that it has now too."""
        return [""]

    def rows_unchanged_since(self, version: Version) -> list[str]:
        return [""]

    def words_in_force(self, edit: Decision) -> Value:
        """Its value, or the text that revisions have since made of it."""
        return self.value_of(edit)

    def bases_that_serve(self, row: str) -> list[str]:
        """Its basis, and those that differ from that only by a lower `max_tokens`."""
        if not self.asks_by_request:
            return [self.basis(row)[0].digest]
        request = self.request(row)
        return [one.digest for one in (request, *self.session.store.answers.with_less_room(request))]

    def has_row(self, row: str) -> bool:
        return not row

    def can_ask(self, row: str) -> bool:
        return not row

    def edits(self, states: States) -> dict[str, Decision]:
        """By row, the edits in force. That of a row which is gone waits for it to come back."""
        return {row: state.edit for row, state in states.items() if state.edit and self.has_row(row)}

    def conflicts(self, states: States) -> dict[str, Decision]:
        """By row, an edit that overlaps what stands, or that was made on another question than today's."""
        rivals = {row: state.rivals[0] for row, state in states.items() if state.rivals and self.has_row(row)}
        edits = self.edits(states)
        return {row: edit for row, edit in edits.items() if not self.fits(row, states[row].fits)} | rivals

    def fits(self, row: str, edits: Sequence[Decision]) -> bool:
        """Whether any of them was made on what the row asks now."""
        return any(self.still_asks(row, edit.basis, edit) for edit in reversed(edits))

    def still_asks(self, row: str, basis: str | None, decision: Decision) -> bool:
        return decision.reads in ("", self.reads()) and any(
            now[0].digest == basis
            or self.question(now[0].digest, at_hand=now) == self.question(basis, decision.parts)
            for now in self._bases_for(row, decision)
        )

    def _bases_for(self, row: str, decision: Decision) -> Iterator[Sequence[Value]]:
        """What the row rests on now, in each form that this decision may be held against.

        The closest is last.
        """
        yield self.basis(row)

    def acceptances(self, states: States) -> dict[str, list[Acceptance]]:
        return acceptances_in(states, self.value_of)

    def acceptance_in_force(self, row: str, acceptances: Iterable[Acceptance]) -> Acceptance | None:
        """The newest that was made on what the row asks now."""
        return next((one for one in acceptances if self.still_asks(row, one.basis, one.decision)), None)

    def accepted_answer(self, row: str, acceptance: Acceptance) -> Value | None:
        return self.answer_in(self.version_behind(acceptance.decision, row), row)

    def _version_accepted(self, row: str, acceptances: Sequence[Acceptance]) -> Version | None:
        """The one whose answer stands for this row, whoever would answer now."""
        if in_force := self.acceptance_in_force(row, acceptances):
            return self.version_behind(in_force.decision, row)
        head, last = self.head, acceptances[0].decision
        if head and self.accepted_in(head).get(row) == last.digest:  # it came out the same
            then = replace(last, **self.rests_on(row, head))
            if self.still_asks(row, then.basis, then):
                return head
        return None

    def _acceptance_of(self, row: str, answer: Value, acceptances: Sequence[Acceptance]) -> Decision | None:
        """The one under which a person saw exactly this answer."""
        acceptance = self.acceptance_in_force(row, acceptances) or acceptances[0]
        return acceptance.decision if self.accepted_answer(row, acceptance) == answer else None

    def question(
        self, basis: str | None, parts: Mapping[str, str] | None = None, at_hand: Sequence[Value] = ()
    ) -> str | None:
        def parts_behind(code_version: str) -> Mapping[str, str] | None:
            if parts or code_version == self.step.code_version:
                return parts or self.step.part_digests
            history = self.session.store.versions.history(self.address)
            return next((version.parts for version in history if version.code_version == code_version), None)

        return question_of(self.content, basis, parts_behind, at_hand)

    def rests_on(self, row: str, version: Version | None = None) -> dict[str, Any]:
        """The fields of a decision that is made on this version's row, or on the step as it is now."""
        basis = self.basis_in(version, row) if version else self.basis(row)[0].digest
        return {"row": row, "basis": basis, "parts": self.parts_of(version), "reads": self.reads(version)}

    def unless_taken_in(self, edit: Decision | None) -> Decision | None:
        """Once a revision has taken an edit in, the head is what stands."""
        return None if edit and self.head and self.head.took_in == edit.digest else edit

    def parts_of(self, version: Version | None) -> dict[str, str]:
        return {} if self.asks_by_request else version.parts if version else self.step.part_digests

    def conflict_name(self, states: States) -> str:
        """Names the edits in conflict together with what they now meet."""
        met = [[edit.value, self.basis(row)[0].digest] for row, edit in self.conflicts(states).items()]
        return short(digest("conflict", [met, self.reads()]))

    def reads(self, version: Version | None = None) -> str:
        """The rest of a basis: what the step's code reads now, or read for this version."""
        parts = self.extra_parts_of(version) if version else self.step.extra_parts
        reads = {name: part for name, part in parts.items() if name.startswith(READS)}
        return short(digest("reads", reads)) if reads else ""

    def _keeps(self, states: States) -> Keeps:
        return Keeps(self.content, states, self.reads(), self.answers_of, self.version_behind)

    def _kept(self, keeps: Keeps, row: str, bases: Iterable[str]) -> Kept | None:
        kept = next(filter(None, (keeps.find(row, basis) for basis in bases)), None)
        return self._passing(kept, row) if kept else None

    def flagged(self, states: States) -> dict[str, str]:
        return (
            {} if self.step.on_conflict == "fail" else self.conflicts_in_words(self.conflicts(states), states)
        )

    def conflicts_in_words(self, by_row: Mapping[str, Decision], states: States) -> dict[str, str]:
        reasons = explain(self.changes() + self.extra_changes()) if self.head and by_row else []
        return {row: self._conflict_in_words(edit, states[row], reasons) for row, edit in by_row.items()}

    def _conflict_in_words(self, edit: Decision, state: DecisionState, reasons: list[str]) -> str:
        if edit.action == "overlap":
            standing = self.value_of(state.edit) if state.edit else self.answer_in(self.head, edit.row)
            return conflicts.overlap(self.address, edit, self.value_of(edit), state.edit, standing)
        if edit.row and self.fits(edit.row, state.fits):
            return conflicts.broken(self.address, edit, str(self._judged(edit)))
        *_, now = self._bases_for(edit.row, edit)
        requests = stored_request(self.content, edit.basis), stored_request(self.content, now[0].digest, now)
        return conflicts.outdated(self.address, edit, reasons, *requests)

    def _refuse(self, by_row: Mapping[str, Decision], states: States) -> None:
        if not by_row:
            return
        said = conflicts.in_a_list(self.conflicts_in_words(by_row, states))
        if self.step.on_conflict == "fail":
            raise conflicts.refusal(
                self.address,
                said,
                by_row,
                self.conflict_name(states),
                self.step.model is not None and self.can_revise,
            )
        self.warnings.append(f"{said}\n{conflicts.let_stand(self.address, self.step.on_conflict)}")
