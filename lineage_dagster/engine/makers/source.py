"""A file's content."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from lineage_dagster.engine.changes import Change, FileChanged
from lineage_dagster.engine.makers.base import Maker
from lineage_dagster.engine.outcome import StepResult
from lineage_dagster.engine.settings import RELEASE
from lineage_dagster.engine.status import Status
from lineage_dagster.errors import DataError, LineageError
from lineage_dagster.files.private_sources import note_source
from lineage_dagster.files.state_folder import STATE_FOLDER
from lineage_dagster.files.text import Decoder, write_atomically
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digest, short
from lineage_dagster.spec.steps.file import FileStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision, Entry, Version
from lineage_dagster.wording import abridged

S = TypeVar("S", bound=FileStep, covariant=True)


class _Read(NamedTuple):
    of: str
    """All that the reading depends on."""
    value: Value | DataError
    warnings: list[str]
    entries: list[Entry] | None


_read_by_a_plan: dict[Address, _Read] = {}  # until the run that follows it in this process


class SourceMaker(Maker[S]):
    _has_noted_access = False
    _entries: list[Entry] | None = None
    """For documents, one for each file, once they have been read."""

    def make(self, decisions: Sequence[Decision]) -> StepResult:
        self._note_who_may_read()
        stored = self.content.value_of(self.head) if self._is_as_last_read else None
        return StepResult(
            stored or self._value, author=self.step.label(self.address.partition), status=Status.READ
        )

    def changes(self, decisions: Sequence[Decision] | None = None) -> list[Change]:
        self._note_who_may_read()
        if self.head and (self._is_as_last_read or self._identity(self._value) == self._identity_of_head):
            return super().changes(decisions)
        return [FileChanged(self.step.label(self.address.partition), "changed" if self.head else "new")]

    def draft(self, result: StepResult, decisions: Sequence[Decision], trail: Value | None = None) -> Version:
        return replace(super().draft(result, decisions, trail), accepted=self._beside(result.value))

    def _beside(self, value: Value) -> str | None:
        """A digest of what was read beside the value, where only that sets it apart from the head."""
        return None

    def _identity(self, value: Value) -> str:
        return value.digest + (self._beside(value) or "")

    @property
    def _identity_of_head(self) -> str:
        return self.head.value + (self.head.accepted or "") if self.head else ""

    def _note_who_may_read(self) -> None:
        if not (self._has_noted_access or self.step.is_outside):
            self._has_noted_access = True
            with suppress(DataError, OSError):  # reading it says why
                note_source(self.session.settings.root, self._name, self._paths())

    def _paths(self) -> list[Path]:
        return self.step.paths(self.address.partition)

    def _read(self) -> Value:
        value = self.step.read(self.address.partition, decoder := Decoder(self.step.encoding))
        self.warnings += abridged(decoder.warnings)
        return value

    def _read_in_users_words(self) -> Value:
        partition = self.address.partition
        try:
            value = self._read()
        except LineageError as error:
            error.args = (self.step.in_users_words(str(error), partition),)
            raise
        self.warnings[:] = [self.step.in_users_words(warning, partition) for warning in self.warnings]
        return value

    @cached_property
    def _value(self) -> Value:
        fingerprint = self._fingerprint
        of = f"{self._note} {self._reader} {fingerprint} {self.head and self.head.digest}"
        planned = _read_by_a_plan.pop(self.address, None)
        if planned and planned.of == of and not self.step_run.is_dry:
            self.warnings += planned.warnings
            self._entries = planned.entries
            if isinstance(planned.value, DataError):
                raise planned.value
            return planned.value
        try:
            value = self._read_in_users_words()
        except DataError as error:
            if self.step_run.is_dry and fingerprint and self._has_stayed_the_same():
                refusal = type(error)(*error.args)  # without the traceback, which holds the file's content
                _read_by_a_plan[self.address] = _Read(of, refusal, list(self.warnings), None)
            raise
        if fingerprint and self._has_stayed_the_same():
            if self.step_run.is_dry:
                _read_by_a_plan[self.address] = _Read(of, value, list(self.warnings), self._entries)
            with suppress(DataError):  # it only saves time
                write_atomically(self._note, f"{self._reader} {fingerprint} {self._identity(value)}".encode())
        return value

    def _has_stayed_the_same(self) -> bool:
        """Whether nothing was saved between the fingerprint and the reading."""
        return self._fingerprint == self.step.fingerprint(self.address.partition)

    @cached_property
    def _is_as_last_read(self) -> bool:
        """Whether this release has read the same bytes before, and they gave the head."""
        if not (self.head and self._fingerprint and self._note.is_file()):
            return False
        return (
            self._note.read_bytes() == f"{self._reader} {self._fingerprint} {self._identity_of_head}".encode()
        )

    @property
    def _reader(self) -> str:
        """All that decides what is made of the same bytes."""
        return RELEASE

    @cached_property
    def _fingerprint(self) -> str | None:
        return self.step.fingerprint(self.address.partition)

    @property
    def _note(self) -> Path:
        return self.session.settings.root / STATE_FOLDER / "sources" / self._name

    @property
    def _name(self) -> str:
        return short(digest("source", self.address))
