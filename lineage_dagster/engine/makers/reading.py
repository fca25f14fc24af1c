"""What a step's stored versions and edits show, row by row. Each is read once."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.makers.base import Maker
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import StoreError, UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.hashing import short
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision, Entry, Version
from lineage_dagster.store.standing_rows import StandIns

S = TypeVar("S", bound=ModelStep, covariant=True)

T = TypeVar("T")


class ReadingMaker(Maker[S]):
    def __init__(self, session: Session, step_run: StepRun[S], head: Version | None) -> None:
        super().__init__(session, step_run, head)
        self._read_once: dict[tuple[str, str], Any] = {}
        self.unstored: dict[str, Value] = {}
        """Edits from a working copy, which reach the store only with the version that shows them."""

    @abstractmethod
    def bases_in(self, version: Version) -> Mapping[str, str | None]:
        """By row, what the version rested on."""

    def answers_of(self, version: Version) -> Callable[[str], Value]:
        """Gives the part of its value that one row's answer, or edit, stands for.

        That raises `UsageError` or `Rejected` for a row that the version lacks.
        """
        value = self.content.value(version.value)
        return lambda row: value

    def rows_in(self, version: Version) -> list[str]:
        return [""]

    def rows_with_answers(self, version: Version) -> list[str]:
        return [""]

    def version(self, digest: str) -> Version | None:
        if (key := ("version", digest)) not in self._read_once:
            self._read_once[key] = self.content.record(Version, digest)
        version: Version | None = self._read_once[key]
        return version

    def version_behind(self, decision: Decision, row: str) -> Version | None:
        """The one that was accepted or kept. If its content is gone, another that shows the row so."""
        base, head = self.version(decision.base), self.head
        if base is None:
            raise StoreError(f"The version {short(decision.base)} is missing. Run `lineage verify`.")
        if not self._once(self.content.lost_from, base):
            return base
        if head and (row, decision.digest) in self._once(self._records_in, head):
            return None if self._once(self.content.lost_from, head) else head
        return self._stand_ins.find(decision, row)

    @cached_property
    def _stand_ins(self) -> StandIns:
        return StandIns(self.content, self.address, self.session.store.decisions.on(self.address))

    def value_of(self, edit: Decision) -> Value:
        if (key := ("edit", str(edit.value))) not in self._read_once:
            self._read_once[key] = self.unstored.get(key[1]) or self.content.value(key[1])
        value: Value = self._read_once[key]
        return value

    def trail_of(self, version: Version) -> list[Entry]:
        return self._once(self.content.trail, version)

    def answer_in(self, version: Version | None, row: str) -> Value | None:
        try:
            return self._once(self.answers_of, version)(row) if version else None
        except (UsageError, Rejected, StoreError):
            return None

    def basis_in(self, version: Version, row: str) -> str | None:
        return self._once(self.bases_in, version).get(row)

    def is_shown(self, edit: Decision, version: Version) -> bool:
        return self.edited_in(version).get(edit.row) == edit.digest

    def edited_in(self, version: Version) -> dict[str, str]:
        """By row, the edit that the version shows."""
        return self._once(self._edited_in, version)

    def accepted_in(self, version: Version) -> dict[str, str]:
        """By row, the decision by which the version shows it as accepted."""
        return self._once(self._accepted_in, version)

    def answered_in(self, version: Version) -> set[str]:
        return self._once(self._answered_in, version)

    def _edited_in(self, version: Version) -> dict[str, str]:
        return {entry.scope: entry.record for entry in self.trail_of(version) if entry.kind == "edit"}

    def _accepted_in(self, version: Version) -> dict[str, str]:
        return {entry.scope: entry.record for entry in self.trail_of(version) if entry.kind == "accept"}

    def _answered_in(self, version: Version) -> set[str]:
        return set(self.rows_with_answers(version))

    def _records_in(self, version: Version) -> set[tuple[str, str]]:
        return {(entry.scope, entry.record) for entry in self.trail_of(version)}

    def _once(self, read: Callable[[Version], T], version: Version) -> T:
        if (key := (read.__name__, version.digest)) not in self._read_once:
            self._read_once[key] = read(version)
        result: T = self._read_once[key]
        return result
