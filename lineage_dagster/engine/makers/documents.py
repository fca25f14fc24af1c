"""Documents, which keep their wording and their ids from one version to the next."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from lineage_dagster.engine.documents.earlier import Earlier, Known
from lineage_dagster.engine.documents.identity import known_documents, unused, with_known_ids
from lineage_dagster.engine.documents.readings import Readings
from lineage_dagster.engine.documents.unchanged import UnchangedFiles
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.makers.source import SourceMaker
from lineage_dagster.engine.outcome import StepResult
from lineage_dagster.engine.results import Trail
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import DataError
from lineage_dagster.files.documents import READER_VERSION
from lineage_dagster.files.documents.content import Unreadable
from lineage_dagster.files.known_digests import digests_of
from lineage_dagster.files.text import file_digest
from lineage_dagster.spec.chunks import COLUMNS, Chunk, rows_of, text_of, whole
from lineage_dagster.spec.hashing import digest
from lineage_dagster.spec.steps.documents import DocumentStep
from lineage_dagster.spec.values.table import table_blocks
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.keyed_records import Reading
from lineage_dagster.store.records import Decision, Entry, Version
from lineage_dagster.wording import listed

_MOST_LISTED = 20


class DocumentMaker(SourceMaker[DocumentStep]):
    """A table of a folder's documents, or one document by itself."""

    def __init__(self, session: Session, step_run: StepRun[DocumentStep], head: Version | None) -> None:
        super().__init__(session, step_run, head)
        self._readings = Readings(session, self.step)
        self._looked_up: dict[str, Reading] = {}
        """By path, the readings of the files that were not known to be unchanged."""

    def make(self, decisions: Sequence[Decision]) -> StepResult:
        result = super().make(decisions)
        entries = self._entries
        if entries is None:
            entries = self.content.trail(self.head) if self.head else []
        if empty := [entry.scope for entry in entries if entry.problem]:
            self.warnings.append(f"There is no text and no picture in {listed(empty)}.")
        return replace(result, trail=Trail(entries))

    def _beside(self, value: Value) -> str | None:
        """A page may turn elsewhere within the same chunks, and the facts that quote them have to follow."""
        if not (self.head and self.head.value == value.digest):
            return None
        contents = [entry.basis for entry in self._entries or ()]
        if self._entries is None or contents == [entry.basis for entry in self._earlier.entries.values()]:
            return self.head.accepted
        return digest("contents", contents)

    @property
    def _reader(self) -> str:
        is_replay = self.session.settings.mode == "replay"
        return f"{super()._reader} {'as given' if is_replay else READER_VERSION}"

    def _paths(self) -> list[Path]:
        return list(self._files.values())

    @cached_property
    def _fingerprint(self) -> str | None:
        return digest("files", [self.step.code_version, *self._digests.items()]) if self._digests else None

    def _has_stayed_the_same(self) -> bool:
        with suppress(DataError):
            return all(file_digest(self._files[path]) == self._digests.get(path) for path in self._looked_up)
        return False

    def _read(self) -> Value:
        if not self.step.carries_ids:
            return self._one_document()
        files = UnchangedFiles(
            self._note.with_suffix(".files"), f"{self._reader} {self.step.code_version}", self._digests
        )
        unchanged = files.among(self._earlier.entries.values())
        self._look_up([path for path in self._files if path not in unchanged])
        table = Value.table(table_blocks(COLUMNS, self._rows(unchanged), {}))
        if self._has_stayed_the_same():
            warned_of = {path for path, reading in self._looked_up.items() if reading.warning}
            files.note(entry for entry in self._entries or () if entry.scope not in warned_of)
        return table

    def _one_document(self) -> Value:
        """The text and images of the one file that a `file_asset` reads."""
        self._look_up(list(self._files))
        [(path, reading)] = self._looked_up.items()
        content = self._readings.wanted(reading)
        for last in self._earlier.entries.values():
            content = self._readings.worded_as(last.basis, content)
        document = self._readings.document(content)
        self._entries = [_entry(path, content, reading, is_empty=not document)]
        return Value.of(whole(document))

    def _rows(self, unchanged: dict[str, Entry]) -> Iterator[Chunk]:
        contents = {
            path: unchanged[path].basis if path in unchanged else self._readings.wanted(self._looked_up[path])
            for path in self._files
        }
        known = known_documents(
            contents,
            lambda path: text_of(self._readings.document(contents[path])),
            self._earlier.documents,
            self._earlier.come_back,
        )
        names = {document.name for document in [*self._earlier.documents.values(), *known.values()]}
        self._entries = []
        for path, content in contents.items():
            if was := known.get(path):
                content = self._readings.worded_as(was.content, content)
                rows = self._rows_again(content, was)
            else:
                names.add(name := unused(path, names))
                rows = list(rows_of(name, self._readings.document(content), self.step.chunk_size))
            self._entries.append(
                unchanged.get(path) or _entry(path, content, self._looked_up[path], not rows)
            )
            yield from (row if row.path == path else row._replace(path=path) for row in rows)

    def _rows_again(self, content: str, was: Known) -> list[Chunk]:
        """Unchanged content is not cut again, so that new rules for cutting buy nothing."""
        size = self.step.chunk_size
        if (content, size) == (was.content, was.chunk_size):
            return was.rows
        rows = list(rows_of(was.name, self._readings.document(content), size))
        return with_known_ids(rows, was.rows) if size and was.chunk_size else rows

    def _look_up(self, paths: list[str]) -> None:
        problems = []
        for path in paths:
            try:
                reading = self._readings.of(self._files[path], self._earlier.entries.get(path))
            except Unreadable as problem:
                problems.append(f"{path} {problem}")
                continue
            self._looked_up[path] = reading
            if reading.warning:
                self.warnings.append(f"{path} {reading.warning}")
        if problems:
            more = len(problems) - _MOST_LISTED
            rest = f"\n{more:,} more cannot be read." if more > 0 else ""
            if pattern := self.step.narrower_pattern(self.address.partition):
                rest += f'\nTo leave out the files of no known format, use the pattern "{pattern}".'
            raise DataError("\n".join(problems[:_MOST_LISTED]) + rest)

    @cached_property
    def _files(self) -> dict[str, Path]:
        """By the path that each has in the table."""
        return dict(self.step.documents(self.address.partition))

    @cached_property
    def _digests(self) -> dict[str, str]:
        with suppress(DataError):  # reading them says why
            return digests_of(self._files, self._note.with_suffix(".digests"))
        return {}

    @cached_property
    def _earlier(self) -> Earlier:
        return Earlier(self.session.store, self.address, self.step.kind, self.head)


def _entry(path: str, content: str, reading: Reading, is_empty: bool) -> Entry:
    return Entry(path, "read", content, reading.digest, "it is empty" if is_empty else "")
