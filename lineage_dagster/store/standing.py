"""What a list of decisions comes to, for each row. A text is the one row "" ."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, assert_never

from lineage_dagster.spec.hashing import digest
from lineage_dagster.store.acts import (
    Accept,
    AnyAct,
    Correction,
    Departure,
    Dismiss,
    Drop,
    Edit,
    Keep,
    Overlap,
    Reroll,
    act_of,
    binding,
)
from lineage_dagster.store.records import Decision, Version


class Displaced(NamedTuple):
    """The acceptances that were in force in a row when a correction followed its question there."""

    by: Correction
    acceptances: tuple[range, ...]
    """Their positions."""


@dataclass
class RowStanding:
    edits: list[Edit] = field(default_factory=list)
    """Each act by which the edit in force was made or kept. They have one value, and may differ in basis."""
    overlaps: list[Overlap] = field(default_factory=list)
    replaced: list[Edit] = field(default_factory=list)
    """The edits that gave way to one on another input under this id. Each waits for its own input."""
    samples: dict[str | None, int] = field(default_factory=dict)
    """By request, the sample that a person has asked for."""
    keeps_ended: dict[str | None, int] = field(default_factory=dict)
    """By request, how many of the keeps came before this row's last drop or reroll."""
    acceptances_withdrawn: int = 0
    """How many of the acceptances came before this row's last drop or reroll."""
    acceptances_ended: int = 0
    """The same, or before an edit last came or left if that is later."""
    acceptances_back: tuple[range, ...] = ()
    """The positions of those that are in force again, as the edit that displaced them has left."""
    displaced: Displaced | None = None
    departed: Edit | None = None
    """The edit that last left for another row."""
    origins: dict[str, Edit] = field(default_factory=dict)
    """By its digest here, each edit that came from another row, as it stood there."""
    history: list[AnyAct] = field(default_factory=list)

    @property
    def edit(self) -> Edit | None:
        return self.edits[-1] if self.edits else None

    @property
    def digest(self) -> str:
        return decisions_digest(act.record for act in self.history) or ""

    def has_ended(self, position: int) -> bool:
        """Whether the acceptance at that position has ended in this row."""
        return position < self.acceptances_ended and not _is_among(position, self.acceptances_back)

    def has_displaced(self, position: int) -> bool:
        """Whether that acceptance comes back when the correction from another row leaves."""
        return self.displaced is not None and _is_among(position, self.displaced.acceptances)

    def copy(self) -> "RowStanding":
        return RowStanding(**{name: copy.copy(held) for name, held in vars(self).items()})

    def edits_up_to(self, digest: str) -> list[Edit]:
        """That edit, after all those that it built on. One that is restored builds on what it did before."""
        chain: list[Edit] = []
        chains: dict[tuple[str, str], list[Edit]] = {}
        for act in self.history:
            if isinstance(act, Drop | Reroll):
                chain = []
            elif isinstance(act, Edit):
                if not act.record.base:
                    chain = chains.get((act.before, act.value), chain)
                chain = chains[act.before, act.value] = [*chain, act]
            if act.digest == digest:
                return chain
        return []


def _is_carried_on(first: Edit, second: Edit) -> bool:
    """Whether the second is the first one kept, here or in the row that both have come from."""
    has_the_same_source = second.came_from in (None, first.came_from)
    return first.value == second.value and not second.record.base and has_the_same_source


def _are_on_other_inputs(first: Edit, second: Edit) -> bool:
    return first.basis.digest != second.basis.digest and first.input_row != second.input_row


def _is_among(position: int, stretches: Iterable[range]) -> bool:
    return any(position in stretch for stretch in stretches)


_UNDECIDED = RowStanding()
_MOST_DECIDED_MEANWHILE = 50
"""How many decisions are reckoned with between a run's reading them and its making a version."""


class Standing:
    def __init__(self, records: Iterable[Decision] = ()) -> None:
        self.records = list(records)
        self.acts = list(filter(None, map(act_of, self.records)))
        self.rows: dict[str, RowStanding] = {}
        self.keeps: list[Keep] = []
        self.acceptances: list[Accept] = []
        for act in self.acts:
            if act.row not in self.rows:
                self.rows[act.row] = RowStanding()
            self._apply(act, self.rows[act.row])

    def followed_by(self, records: list[Decision]) -> "Standing":
        """What stands after these too. It shares the rows that they do not touch."""
        later = Standing()
        acts = list(filter(None, map(act_of, records)))
        later.records = self.records + records
        later.acts = self.acts + acts
        later.rows = self.rows | {row: self.of(row).copy() for row in dict.fromkeys(act.row for act in acts)}
        later.keeps = self.keeps.copy()
        later.acceptances = self.acceptances.copy()
        for act in acts:
            later._apply(act, later.rows[act.row])
        return later

    def of(self, row: str) -> RowStanding:
        return self.rows.get(row, _UNDECIDED)

    @property
    def edits(self) -> dict[str, Edit]:
        return {name: row.edits[-1] for name, row in self.rows.items() if row.edits}

    @property
    def digest(self) -> str | None:
        """What a version that was made under these decisions has as its `decided`."""
        return decisions_digest(act.record for act in self.acts)

    def edits_behind(self, row: str, digest: str) -> list[Edit]:
        """That edit, after all those that it built on, here and in the rows that it has come from."""
        chain = self.of(row).edits_up_to(digest)
        while chain and (origin := self.of(chain[0].row).origins.get(chain[0].digest)):
            chain = self.of(origin.row).edits_up_to(origin.digest) + chain
        return chain

    def people_in(self, *names: str) -> list[str]:
        """A merged edit names several people with commas between them, and one name may hold a comma too."""
        known = {act.record.author for act in self.acts}
        people = []
        for name in names:
            rest = name
            while rest not in known and (firsts := [own for own in known if rest.startswith(f"{own}, ")]):
                people.append(first := max(firsts, key=len))
                rest = rest.removeprefix(f"{first}, ")
            people.append(rest)
        return list(dict.fromkeys(people))

    def joined_by(self, writers: str, person: str) -> str:
        """The name under which their words stand once this person has had a hand in them."""
        return ", ".join([*(name for name in self.people_in(writers) if name != person), person])

    def _apply(self, act: AnyAct, row: RowStanding) -> None:
        row.history.append(act)
        if isinstance(act, Correction):
            row.displaced = self._displaced_after(act, row)
        match act:
            case Edit():
                self._edit(row, act)
            case Overlap():
                row.overlaps.append(act)
            case Dismiss(request=None):
                row.overlaps = [overlap for overlap in row.overlaps if overlap.value != act.value]
            case Dismiss():
                row.replaced = [edit for edit in row.replaced if edit.basis.digest != act.request]
            case Keep():
                self.keeps.append(act)
            case Accept():
                self.acceptances.append(act)
            case Departure():
                self._end_acceptances(row, but=row.displaced.acceptances if row.displaced else ())
                row.departed = row.edit
                row.edits = []
                row.displaced = None
            case Drop():
                self._end(row, act.request)
            case Reroll():
                self._end(row, act.request)
                row.samples[act.request] = act.sample
            case _:
                assert_never(act)

    def _edit(self, row: RowStanding, act: Edit) -> None:
        replaced = (
            row.replaced if row.edit and _is_carried_on(row.edit, act) else [*row.replaced, *row.edits[-1:]]
        )
        row.replaced = [edit for edit in replaced if _are_on_other_inputs(edit, act)]
        row.edits = [*(edit for edit in row.edits if edit.value == act.value), act]
        self._end_acceptances(row)
        origin = self.of(act.came_from).departed if act.came_from else None
        if origin and origin.before == act.before:
            row.origins[act.digest] = origin

    def _displaced_after(self, act: Correction, row: RowStanding) -> Displaced | None:
        """A person who corrects another question than the one that came has the last word on the row."""
        if act.came_from is None:
            is_on_what_came = row.displaced and row.displaced.by.basis.digest == act.basis.digest
            return row.displaced if is_on_what_came else None
        if row.displaced:
            return row.displaced._replace(by=act)
        in_force = (*row.acceptances_back, range(row.acceptances_ended, len(self.acceptances)))
        return Displaced(act, tuple(filter(None, in_force)))

    def _end_acceptances(self, row: RowStanding, but: tuple[range, ...] = ()) -> None:
        row.acceptances_ended = len(self.acceptances)
        row.acceptances_back = but

    def _end(self, row: RowStanding, request: str | None) -> None:
        row.edits = []
        row.displaced = None
        row.keeps_ended[request] = len(self.keeps)
        row.acceptances_withdrawn = len(self.acceptances)
        self._end_acceptances(row)


def standing_edits(records: Iterable[Decision]) -> dict[str, Decision]:
    return {row: edit.record for row, edit in Standing(records).edits.items()}


def decisions_digest(records: Iterable[Decision]) -> str | None:
    digests = [record.digest for record in binding(records)]
    return digest("decisions", digests) if digests else None


def count_incorporated(records: Iterable[Decision], version: Version) -> int | None:
    """How many of the binding decisions the version was made under. None if they were rearranged since."""
    made = binding(records)
    by_time = sum(record.created <= version.created for record in made)
    near = range(max(by_time - _MOST_DECIDED_MEANWHILE, 0), min(by_time + 3, len(made)))
    guesses = (0, by_time, len(made), *reversed(near))
    return next((count for count in guesses if decisions_digest(made[:count]) == version.decided), None)
