"""What the run and the plan ask of every kind of step."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

from lineage_dagster.engine.calls.recovery import ATTEMPTS, Question
from lineage_dagster.engine.changes import (
    Change,
    Decided,
    NoEarlierVersion,
    extra_part_changes,
    input_changes,
    part_changes,
)
from lineage_dagster.engine.decisions import States, binding, decisions_digest
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import UsageError
from lineage_dagster.spec.hashing import digest
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.spend import NOTHING, Spend
from lineage_dagster.spec.steps.base import Step
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision, Version

S = TypeVar("S", bound=Step, covariant=True)

# A tool's result shows in the answer that follows it. Its own record changes with each fresh read.
_DECISIVE = (*ATTEMPTS, "edit", "keep", "accept")


@dataclass
class Recalled:
    """What the store alone gives. With neither a result nor a question, it takes calls that are not known."""

    result: MakerResult | None = None
    missing: Sequence[Question] = ()
    unjudged: Sequence[Question] = ()
    """Their stored answers have yet to face the user's validators."""
    conflicts: Sequence[Decision] = ()
    saved: Spend = NOTHING
    rows: int | None = None
    later_calls: int = 0
    """Those that follow from the answers to these questions."""
    more_calls: int = 0
    """The most that it may take beyond these questions."""
    would_revise: bool = False
    is_verified: bool = True
    """False if the result holds an edit that has yet to face the user's validators."""
    notes: Sequence[str] = ()
    """What a person should know before it is run."""


class Estimate(NamedTuple):
    """What a step may take when its requests cannot be rendered."""

    calls: int | None = 0
    """First attempts. None where Python decides."""
    most_calls: int | None = 0
    """With all of recovery."""
    rows: int | None = None


class Trial(NamedTuple):
    """What a step gives when nobody's decisions count. It is not to be published."""

    answers: dict[str, Value]
    errors: dict[str, str]
    worth: Spend
    all_rows: int = 1


class Maker(ABC, Generic[S]):
    is_slow_to_recall: ClassVar[bool] = False

    def __init__(self, session: Session, step_run: StepRun[S], head: Version | None) -> None:
        self.session, self.step_run, self.head = session, step_run, head
        self.step, self.address, self.content = step_run.step, step_run.address, session.store.content
        self.warnings = step_run.warnings

    @abstractmethod
    def make(self, states: States) -> MakerResult:
        """The step's value, honouring people's decisions."""

    def recall(self, states: States) -> Recalled | None:
        """As much of `make` as needs no call. None if only a run can tell."""
        return Recalled(self.make(states))

    def estimate(self) -> Estimate:
        return Estimate()

    def preview(self, states: States, limit: int) -> MakerResult:
        """Its first rows, which are not to be published."""
        raise UsageError(f"{self.address} has no rows to try.")

    def trial(self, rows: Sequence[str], scored: Sequence[str] = ()) -> Trial:
        raise UsageError(
            f"{self.address} runs Python, which may do anything. Try it in a namespace, "
            f"then `diff --namespace`."
        )

    def request(self, row: str) -> Request:
        """What it would send."""
        raise UsageError(
            f"{self.address} has no one prompt. `lineage why` shows what a result was made from."
        )

    def prompt(self, row: str) -> Request:
        """What a person who asks for its prompt is shown."""
        return self.request(row)

    def changes(self, decisions: Sequence[Decision] | None = None) -> list[Change]:
        """What is known to differ from the head. Any of these makes a new version."""
        if self.head is None or self.content.is_erased(self.head):
            return [NoEarlierVersion()]
        changes = part_changes(self.content, self.head.parts, self.step.part_digests, self.step)
        changes += input_changes(self.head.inputs, self.step_run.links)
        if decisions is not None and self.head.decided != decisions_digest(decisions):
            made, since = binding(decisions), self.head.created
            corrected = [one for one in made if one.row and one.action == "edit" and one.created > since]
            changes += list(map(Decided, corrected or made[-1:])) or [Decided(None)]
        return changes

    def flagged(self, states: States) -> dict[str, str]:
        """By row, each conflict that does not stop it, in words."""
        return {}

    def extra_parts_of(self, version: Version) -> dict[str, str]:
        return self.session.store.keyed_records.extra_parts(version, self.step.extra_parts)

    def extra_changes(self) -> list[Change]:
        """What else differs, which may or may not change the result. New code needs no more naming."""
        if self.head is None or self.head.code_version != self.step.code_version:
            return []
        return extra_part_changes(self.extra_parts_of(self.head), self.step.extra_parts)

    def draft(
        self, result: MakerResult, decisions: Sequence[Decision], trail: Value | None = None
    ) -> Version:
        accepted = {entry.record for entry in result.entries if entry.kind in _DECISIVE and not entry.problem}
        accepted.update(result.unchanged_answers)
        models = ", ".join(sorted({writer.model for writer in result.writers}))
        return Version(
            **self.address._asdict(),
            kind=self.step.kind,
            value=result.value.digest,
            unexploded=result.unexploded,
            code_version=self.step.code_version,
            parts=self.step.part_digests,
            extra_parts=self.step.extra_parts,
            inputs=self.step_run.links,
            basis=result.basis,
            trail=trail.digest if trail else None,
            accepted=digest("accepted", sorted(accepted)) if accepted else result.accepted,
            worth=result.worth.to_record(),
            decided=decisions_digest(decisions),
            edit=result.edit.digest if result.edit else None,
            editors=sorted(
                {*result.editors.values(), *(span.writer for span in result.spans if result.revises)}
            ),
            spans=result.spans,
            revises=result.revises,
            took_in=result.took_in,
            made_under=result.made_under,
            failed_rows=result.failed_rows,
            author=models or result.author or "Python",
            run=self.session.run,
        )
