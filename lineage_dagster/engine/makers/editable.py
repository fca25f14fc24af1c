"""What the makers of model steps share: people's edits, their conflicts, and the contract."""

import math
import shlex
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, TypeVar

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.decisions import DecisionState, Instruction, States
from lineage_dagster.engine.explain import explain
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.makers import conflicts
from lineage_dagster.engine.makers.acceptances import Acceptance, acceptances_in
from lineage_dagster.engine.makers.base import Maker, Recalled
from lineage_dagster.engine.makers.keeps import Keeps, Kept
from lineage_dagster.engine.makers.marks import Marks
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import StoreError, Undecided, UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.hashing import digest, ordered_json, short
from lineage_dagster.spec.steps.base import CHECKS, READS, ModelStep
from lineage_dagster.spec.validators import Checked
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.words import distance
from lineage_dagster.store.answers import Answered
from lineage_dagster.store.records import Decision, Entry, Version
from lineage_dagster.store.requests import question_of, stored_request

S = TypeVar("S", bound=ModelStep, covariant=True)

T = TypeVar("T")

_CHECKS = ("schema", "validators", "allow_truncated", "id_column", "column_prefix")


class Unjudged(Exception):
    """A dry run has come to a stored answer that the user's validators have not seen as they are now."""


class EditableMaker(Maker[S]):
    asks_by_request: ClassVar[bool] = True
    """Else its basis is its code and inputs."""
    can_revise: ClassVar[bool] = True
    versions_searched: ClassVar[int] = 20
    """How far back a dry run looks for the validators' verdict on an answer."""

    def __init__(self, session: Session, step_run: StepRun[S], head: Version | None) -> None:
        super().__init__(session, step_run, head)
        self._skips_validators = step_run.is_dry and self.step.contract.runs_user_code
        self.contract = self.step.contract.without_user_code() if step_run.is_dry else self.step.contract
        self._read_once: dict[tuple[str, str], Any] = {}
        self._is_verified = True
        self._judged_edits: dict[str, Value | str] = {}
        self.is_asked_to_revise = False
        self.unstored: dict[str, Value] = {}
        """Edits from a working copy, which reach the store only with the version that shows them."""
        self.not_taken: list[str] = []
        """What a person changed in the last text given to `edits_in` that cannot be an edit."""
        self.marks = Marks()
        self.unclear: list[str] = []
        """The cells of that text which a person, or else only a spreadsheet, has changed."""

    @abstractmethod
    def basis(self, row: str) -> Sequence[Value]:
        """What a decision made now rests on, and then the values that it points to."""

    @abstractmethod
    def bases_in(self, version: Version) -> Mapping[str, str | None]:
        """By row, what the version rested on."""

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

    def answers_of(self, version: Version) -> Callable[[str], Value]:
        """Gives the part of its value that one row's answer, or edit, stands for.

        That raises `UsageError` or `Rejected` for a row that the version lacks.
        """
        value = self.content.value(version.value)
        return lambda row: value

    def answer_in(self, version: Version | None, row: str) -> Value | None:
        try:
            return self._once(self.answers_of, version)(row) if version else None
        except (UsageError, Rejected, StoreError):
            return None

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

    def rows_in(self, version: Version) -> list[str]:
        return [""]

    def rows_with_answers(self, version: Version) -> list[str]:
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

    def version_behind(self, decision: Decision, row: str) -> Version | None:
        """The one that was accepted or kept. If that is blanked, the head, as far as it shows the same."""
        base, head = self.version(decision.base), self.head
        if base is None:
            raise StoreError(f"The version {short(decision.base)} is missing. Run `lineage verify`.")
        if not self._once(self.content.lost_from, base):
            return base
        return head if head and (row, decision.digest) in self._once(self._records_in, head) else None

    def _records_in(self, version: Version) -> set[tuple[str, str]]:
        return {(entry.scope, entry.record) for entry in self.trail_of(version)}

    def accepted_in(self, version: Version) -> dict[str, str]:
        """By row, the decision by which the version shows it as accepted."""
        return self._once(self._accepted_in, version)

    def _accepted_in(self, version: Version) -> dict[str, str]:
        return {entry.scope: entry.record for entry in self.trail_of(version) if entry.kind == "accept"}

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

    def version(self, digest: str) -> Version | None:
        if (key := ("version", digest)) not in self._read_once:
            self._read_once[key] = self.content.record(Version, digest)
        version: Version | None = self._read_once[key]
        return version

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

    def basis_in(self, version: Version, row: str) -> str | None:
        return self._once(self.bases_in, version).get(row)

    def unless_taken_in(self, edit: Decision | None) -> Decision | None:
        """Once a revision has taken an edit in, the head is what stands."""
        return None if edit and self.head and self.head.took_in == edit.digest else edit

    def parts_of(self, version: Version | None) -> dict[str, str]:
        return {} if self.asks_by_request else version.parts if version else self.step.part_digests

    def is_shown(self, edit: Decision, version: Version) -> bool:
        return self.edited_in(version).get(edit.row) == edit.digest

    def edited_in(self, version: Version) -> dict[str, str]:
        """By row, the edit that the version shows."""
        return self._once(self._edited_in, version)

    def _edited_in(self, version: Version) -> dict[str, str]:
        return {entry.scope: entry.record for entry in self.trail_of(version) if entry.kind == "edit"}

    def answered_in(self, version: Version) -> set[str]:
        return self._once(self._answered_in, version)

    def _answered_in(self, version: Version) -> set[str]:
        return set(self.rows_with_answers(version))

    def trail_of(self, version: Version) -> list[Entry]:
        return self._once(self.content.trail, version)

    def conflict_name(self, states: States) -> str:
        """Names the edits in conflict together with what they now meet."""
        met = [[edit.value, self.basis(row)[0].digest] for row, edit in self.conflicts(states).items()]
        return short(digest("conflict", [met, self.reads()]))

    def reads(self, version: Version | None = None) -> str:
        """The rest of a basis: what the step's code reads now, or read for this version."""
        parts = self.extra_parts_of(version) if version else self.step.extra_parts
        reads = {name: part for name, part in parts.items() if name.startswith(READS)}
        return short(digest("reads", reads)) if reads else ""

    def value_of(self, edit: Decision) -> Value:
        if (key := ("edit", str(edit.value))) not in self._read_once:
            self._read_once[key] = self.unstored.get(key[1]) or self.content.value(key[1])
        value: Value = self._read_once[key]
        return value

    def checked(self, value: Value, row: str) -> Value:
        """A stored value, under the contract as that is now. Raises `Rejected`."""
        return (
            self.contract.parse(value.data.decode(), self._row_to_check(row)) if self._has_contract else value
        )

    @cached_property
    def _has_contract(self) -> bool:
        return bool(self.contract.parts)

    def _row_to_check(self, row: str, version: Version | None = None) -> Checked:
        """What validators are given beside the value, now or when that version was made."""
        return None

    def _judged(self, edit: Decision) -> Value | str:
        """An edit's value, or the contract's objection to it."""
        if edit.digest not in self._judged_edits:
            earlier = self._skips_validators and self._verdict(edit.digest, edit.row)
            try:
                self._judged_edits[edit.digest] = earlier or self.checked(self.value_of(edit), edit.row)
            except Rejected as problem:
                self._judged_edits[edit.digest] = str(problem)
        return self._judged_edits[edit.digest]

    def passes(self, edit: Decision) -> bool:
        return isinstance(self._judged(edit), Value)

    def _edited_value(self, edit: Decision) -> Value:
        if isinstance(judged := self._judged(edit), Value):
            return judged
        row = f" --row {shlex.quote(edit.row)}" if edit.row else ""
        raise Undecided(
            f"{edit.written_by}'s edit no longer passes the contract: {judged}. It is intact. Edit it "
            f"again, or run `lineage resolve {self.address.arguments}{row} --drop`.",
            {"let the step answer": {"resolve": "drop", **({"row": edit.row} if edit.row else {})}},
        )

    def _keeps(self, states: States) -> Keeps:
        return Keeps(self.content, states, self.reads(), self.answers_of, self.version_behind)

    def _kept(self, keeps: Keeps, row: str, bases: Iterable[str]) -> Kept | None:
        kept = next(filter(None, (keeps.find(row, basis) for basis in bases)), None)
        return self._passing(kept, row) if kept else None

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

    def _once(self, read: Callable[[Version], T], version: Version) -> T:
        if (key := (read.__name__, version.digest)) not in self._read_once:
            self._read_once[key] = read(version)
        result: T = self._read_once[key]
        return result

    def _accept(self, answered: Answered, row: str = "") -> Value:
        if not self._skips_validators:
            return self.contract.accept(answered.reply, self._row_to_check(row))
        verdict = self._verdict(answered.answer.digest, row)
        if isinstance(verdict, Value):
            return verdict
        raise Rejected(verdict) if verdict else Unjudged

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


def _checks_in(parts: Mapping[str, str], extra_parts: Mapping[str, str]) -> dict[str, str]:
    """All that a verdict rests on, and that says where in a table to find it."""
    every_part = {**parts, **extra_parts}.items()
    return {name: part for name, part in every_part if name in _CHECKS or name.startswith(CHECKS)}
