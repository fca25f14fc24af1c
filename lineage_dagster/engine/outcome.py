"""What a step hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from lineage_dagster.engine.calls.meter import Meter
from lineage_dagster.engine.calls.recovery import Writer
from lineage_dagster.engine.changes import Change
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.spec.spend import Spend
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision, Entry, Span, Version
from lineage_dagster.store.versions import Seen

Status = Literal["read", "called", "reused", "edited", "revised", "ran"]


@dataclass
class MakerResult:
    """A step's value with all that went into it, before it becomes a version."""

    value: Value
    basis: str | None = None
    entries: list[Entry] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    """Other values that the entries or the basis point to."""
    worth: Spend = field(default_factory=Spend)
    writers: set[Writer] = field(default_factory=set)
    edit: Decision | None = None
    author: str = ""
    """Where it is no model."""
    status: Status = "reused"
    """If no call was made."""
    failed_rows: int = 0
    details: dict[str, Any] = field(default_factory=dict)
    """What only this kind of step has to show."""
    editors: dict[str, str] = field(default_factory=dict)
    """Who corrected each row."""
    unexploded: str = ""
    spans: list[Span] = field(default_factory=list)
    revises: str = ""
    took_in: str = ""
    trail: Value | None = None
    """Where `entries` leaves out the rows that are as they were, all of them."""
    unchanged_answers: Sequence[str] = ()
    """The accepted answers of those rows."""
    accepted: str | None = None
    """Where it is the head's result, the head's digest over its accepted answers."""
    made_under: str = ""
    drawing: str = ""
    """A task's graph."""


@dataclass
class Outcome:
    """A result that has passed its contract and waits to be published."""

    draft: Version
    result: MakerResult
    values: list[Value]
    """All that must be stored with it."""
    meter: Meter = field(default_factory=Meter)
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    rejected_answers: int = 0
    copy_seen: str | None = None
    """The working copy's digest when the step began."""
    has_taken_copy: bool = False
    typed: Sequence[tuple[list[Any], dict[int, str]]] = ()
    """Each row of that copy which was not taken, as it was shown, with what was typed in it."""
    seen: Seen | None = None
    step_run: StepRun[Any] | None = None
    """What would make it again."""

    @property
    def value(self) -> Value:
        return self.result.value

    @property
    def status(self) -> Status:
        if self.meter.paid and self.result.revises:
            return "revised"
        return "called" if self.meter.paid else self.result.status
