"""The results that people have found right."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.resolve.questions import Questions
from lineage_dagster.engine.steps.rows import Rows
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.renamed_fields import renamed_if_it_fits, under_todays_names
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Accept, AcceptedAnswer, Basis, Edit
from lineage_dagster.store.records import EntryKind
from lineage_dagster.store.standing import Standing


class RowAcceptance(NamedTuple):
    """One row's share of an acceptance."""

    act: Accept
    basis: Basis
    position: int
    """Its place among all of the step's acceptances."""
    is_ended: bool
    """Whether a later edit has ended it. It then holds only for the items of a list that nobody changed."""


class AcceptancesByRow(Mapping[str, list[RowAcceptance]]):
    """Each row's acceptances that nobody has withdrawn, newest first. A look-up costs only its row."""

    def __init__(self, standing: Standing, past: Past) -> None:
        self._standing, self._past = standing, past
        self._accepted = past.accepted_by(standing.acceptances)

    def __getitem__(self, row: str) -> list[RowAcceptance]:
        acts = self._standing.acceptances
        decided = self._standing.of(row)
        own = [
            RowAcceptance(
                acts[position], acts[position].basis(request), position, decided.has_ended(position)
            )
            for position, request in reversed(self._accepted[row])
            if decided.acceptances_withdrawn <= position < len(acts)
        ]
        if not own:
            raise KeyError(row)
        return own

    def __iter__(self) -> Iterator[str]:
        return iter(self._newest)

    def __len__(self) -> int:
        return len(self._newest)

    @property
    def not_ended(self) -> list[str]:
        return [row for row, newest in self._newest.items() if self._has_one_in_force(row, newest)]

    def _has_one_in_force(self, row: str, newest: int) -> bool:
        decided = self._standing.of(row)
        if decided.acceptances_back:
            return not all(acceptance.is_ended for acceptance in self[row])
        return not decided.has_ended(newest)

    @cached_property
    def _newest(self) -> dict[str, int]:
        """The position of each row's newest."""
        standing = self._standing
        newest: dict[str, int] = {}
        for position, act in reversed(list(enumerate(standing.acceptances))):
            for row, _ in self._past.covered_by(act):
                if position >= standing.of(row).acceptances_withdrawn:
                    newest.setdefault(row, position)
        return newest


class Acceptances:
    def __init__(self, standing: Standing, past: Past, questions: Questions, rows: Rows) -> None:
        self._standing, self._past, self._questions, self._rows = standing, past, questions, rows

    @cached_property
    def with_ended(self) -> AcceptancesByRow:
        return AcceptancesByRow(self._standing, self._past)

    @cached_property
    def rows(self) -> list[str]:
        return self.with_ended.not_ended

    def of(self, row: str) -> list[RowAcceptance]:
        return [acceptance for acceptance in self.with_ended.get(row, ()) if not acceptance.is_ended]

    def displaced(self, row: str) -> Accept | None:
        """The newest of those that only a correction from another row has ended."""
        decided = self._standing.of(row)
        own = self.with_ended.get(row, ()) if decided.displaced else ()
        acts = (acceptance.act for acceptance in own if decided.has_displaced(acceptance.position))
        return next(acts, None)

    def applies(self, row: str, acceptance: RowAcceptance) -> bool:
        return self._questions.still_asks(row, acceptance.basis, acceptance.act)

    def in_force(self, row: str) -> Accept | None:
        """The newest that was made on what the row asks now."""
        return next((acceptance.act for acceptance in self.of(row) if self.applies(row, acceptance)), None)

    def latest(self, row: str) -> Accept | None:
        """The row's acceptance that is in force, or else its newest."""
        acceptances = self.of(row)
        return (self.in_force(row) or acceptances[0].act) if acceptances else None

    def answer(self, row: str, act: Accept) -> Value | None:
        """The answer that was accepted, with its fields named as they are now."""
        if not (version := self._holding(row, act)):
            return None
        answer, schema = self.as_carried(row, version)
        return answer and renamed_if_it_fits(answer, schema, self._rows.schema)

    def as_carried(self, row: str, version: PastVersion) -> tuple[Value | None, Any]:
        """That version's answer and schema, or those under which a keep has carried its acceptance.

        The keep has settled which field became which, and no later field puts that in doubt again.
        """
        answer = version.answer(row)
        if answer and version.schema != self._rows.schema:
            own = (made for made in self.of(row) if made.act.version == version.version.digest)
            if (newest := next(own, None)) and (schema := self._past.schema_asked_in(newest.basis.digest)):
                with suppress(Rejected):
                    return under_todays_names(answer, version.schema, schema), schema
        return answer, version.schema

    def version(self, row: str) -> PastVersion | None:
        """The version whose accepted answer stands for this row, whoever would answer now."""
        if not (acceptances := self.of(row)):
            return None
        if in_force := self.in_force(row):
            return self._holding(row, in_force)
        head = self._past.head
        newest = acceptances[0].act
        came_out_the_same = head and head.shows(newest, row)
        if (
            head
            and came_out_the_same
            and self._questions.still_asks(row, self._questions.then(row, head), newest)
        ):
            return head
        return None

    def behind(self, row: str, version: PastVersion) -> RowAcceptance | None:
        """The acceptance of what that version has in the row, even if it was made after the version."""
        answer = version.answer_under(self._rows.schema, row)
        for acceptance in self.with_ended.get(row, ()) if version.version.unexploded else self.of(row):
            if version.shows(acceptance.act, row) or self.answer(row, acceptance.act) == answer:
                return acceptance
        return None

    def of_items(self, row: str, edit: Edit | None = None) -> list[RowAcceptance]:
        """The acceptances of a corrected list on what it asks now, or else on what that edit answered."""
        return [
            acceptance
            for acceptance in self.with_ended.get(row, ())
            if (
                self._questions.are_alike(acceptance.basis, edit.basis)
                if edit
                else self.applies(row, acceptance)
            )
        ]

    def of_answer(self, row: str, answer: Value) -> Accept | None:
        """The acceptance under which a person saw exactly this answer."""
        latest = self.latest(row)
        seen = self.answer(row, latest) if latest else None
        if not (seen and self._rows.are_alike(seen, answer)):
            return None
        return None if self._had_other_names(row, seen) else latest

    def without_ground(self, row: str) -> AcceptedAnswer | None:
        """The row's acceptance, if the passage that it quotes has changed or gone."""
        if not (acceptances := self.of(row)) or not self._rows.has_lost_its_ground(row, acceptances[0].basis):
            return None
        act, basis = acceptances[0].act, acceptances[0].basis
        if self.in_force(row) or not (answer := self.answer(row, act)):
            return None
        self._past.unstored[answer.digest] = answer
        return AcceptedAnswer(act.record, answer.digest, answer.digest, basis, row)

    def _had_other_names(self, row: str, seen: Value) -> bool:
        """Whether a field was renamed since. Only a keep says that it still means what was accepted."""
        if not self._rows.schema or self.in_force(row):
            return False
        newest = self.of(row)[0]
        asked = self._past.schema_asked_in(newest.basis.digest)
        version = self._holding(row, newest.act)
        return bool(asked and version and version.answer_under(asked, row) != seen)

    def _holding(self, row: str, act: Accept) -> PastVersion | None:
        """A version with the accepted answer. The head serves where it can, so that no other need be read."""
        head = self._past.head
        base = self._past.find(act.version)
        if (
            row
            and head
            and base
            and head is not base
            and head.version.parts.get("schema") == base.version.parts.get("schema")
        ):
            requests = [acceptance.basis.digest for acceptance in self.of(row) if acceptance.act is act]
            match head.entries_of(row):
                case [first, call] if (first.record, call.kind) == (act.digest, EntryKind.CALL):
                    if call.basis in requests and not head.is_lost:
                        return head
        return self._past.behind(act, row)
