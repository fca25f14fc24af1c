"""What a list of decisions comes to: the edit in force, and the sample to use."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage_dagster.spec.hashing import digest
from lineage_dagster.store.records import Decision, Version

ACTIONS = ("edit", "rollback", "resolve", "reroll", "approval", "keep", "accept")


@dataclass
class DecisionState:
    fits: list[Decision] = field(default_factory=list)
    """Each decision by which the edit in force was made or kept."""
    rivals: list[Decision] = field(default_factory=list)
    """The edits that overlap what stands, and wait for a person."""
    samples: dict[str | None, int] = field(default_factory=dict)
    keeps: list[Decision] = field(default_factory=list)
    """For all rows. They are under the row "" ."""
    keeps_ended: dict[str | None, int] = field(default_factory=dict)
    """By basis, how many of those came before this row's last drop or reroll."""

    acceptances: list[Decision] = field(default_factory=list)
    """For all rows, as keeps are."""
    acceptances_ended: int = 0
    """How many of those came before this row's last edit, drop or reroll."""
    history: list[Decision] = field(default_factory=list)

    @property
    def edit(self) -> Decision | None:
        return self.fits[-1] if self.fits else None

    def sample(self, basis: str) -> int:
        return self.samples.get(basis, 0)

    def _apply(self, decision: Decision, whole: "DecisionState") -> None:
        self.history.append(decision)
        if decision.action in ("edit", "drop", "reroll"):
            self.acceptances_ended = len(whole.acceptances)
        match decision.action:
            case "edit":
                self.fits = [*(one for one in self.fits if one.value == decision.value), decision]
            case "overlap":
                self.rivals.append(decision)
            case "dismiss":
                self.rivals = [rival for rival in self.rivals if rival.value != decision.value]
            case "keep":
                self.keeps.append(decision)
            case "accept":
                self.acceptances.append(decision)
            case _:
                self.fits, self.keeps_ended[decision.basis] = [], len(whole.keeps)
        if decision.action == "reroll":
            self.samples[decision.basis] = decision.sample


States = Mapping[str, DecisionState]
"""By row."""


def decision_states(decisions: Sequence[Decision]) -> defaultdict[str, DecisionState]:
    """By row. A step without rows has the one row "" ."""
    by_row: defaultdict[str, DecisionState] = defaultdict(DecisionState)
    for decision in binding(decisions):
        by_row[decision.row]._apply(decision, by_row[""])
    return by_row


def decisions_digest(decisions: Sequence[Decision]) -> str | None:
    digests = [decision.digest for decision in binding(decisions)]
    return digest("decisions", digests) if digests else None


def taken_in(decisions: Sequence[Decision], version: Version) -> int | None:
    """How many of the binding decisions the version was made under. None if they were rearranged since."""
    made = binding(decisions)
    by_time = sum(decision.created <= version.created for decision in made)
    guesses = (0, by_time, len(made), *range(max(by_time - 3, 0), min(by_time + 3, len(made))))
    return next((n for n in guesses if decisions_digest(made[:n]) == version.decided), None)


def binding(decisions: Sequence[Decision]) -> list[Decision]:
    return [decision for decision in decisions if decision.is_binding]


class Launch(NamedTuple):
    """When an instruction was given. An orchestrator may carry it into further runs."""

    runs: Sequence[str]
    """All that carry it, the first one first."""
    time: str | None
    """None if the first run is no longer known."""


@dataclass(frozen=True)
class Instruction:
    """A person's decision, carried into the run that publishes it."""

    edit: str | None = None
    rollback: str | None = None
    resolve: str | None = None
    reroll: bool = False
    approval: str | None = None
    keep: bool = False
    accept: bool = False
    row: str = ""
    rows: Sequence[str] = ()
    where: str = ""
    """Picks the rows to accept, keep or reroll, in the version that the person saw."""
    base: str = ""
    """The version that the person saw, or the digest of an edit that is not published yet."""
    request: str = ""
    """The waiting write, the conflict, or the state of the text or row, that the person saw."""
    author: str = ""
    message: str = ""

    @property
    def action(self) -> str:
        return next(name for name in ACTIONS if getattr(self, name) not in (None, False))
