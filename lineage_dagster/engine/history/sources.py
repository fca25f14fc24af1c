"""From a row of a version to the words that it rests on, in its source as that was read."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from lineage_dagster.engine.citations.cited_rows import likely_id_column
from lineage_dagster.engine.citations.notes import Note, notes_of
from lineage_dagster.engine.resolve.evidence.pages import Reading, reading_in
from lineage_dagster.engine.tables.keyed_table import KeyedTable, layout_of
from lineage_dagster.engine.tables.row_sources import QuotedPlace, quoted_places
from lineage_dagster.spec.chunks import BETWEEN_PARAGRAPHS
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.values.row_ids import IdColumn
from lineage_dagster.spec.values.table import cell_text
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Entry, Link, Version


class DocumentRead(NamedTuple):
    version: Version
    """That of the document asset."""
    entry: Entry
    reading: Reading | None
    """None for a file that has only pictures."""


@dataclass(frozen=True)
class Source:
    """A document's whole text, or else a row's own cells, with the stretch that a row rests on."""

    text: str
    start: int
    end: int
    is_quoted: bool = False
    document: DocumentRead | None = None
    pages: range = range(0)
    """The pages that the stretch is on."""
    heading: str = ""

    @property
    def words(self) -> str:
        return self.text[self.start : self.end]

    @cached_property
    def passage(self) -> tuple[int, int]:
        """The paragraphs that hold the stretch. In a table, that is its lines."""
        start = self.text.rfind(BETWEEN_PARAGRAPHS, 0, self.start)
        start = start + len(BETWEEN_PARAGRAPHS) if start >= 0 else 0
        between = "\n" if self.text.startswith("|", start) else BETWEEN_PARAGRAPHS
        start = max(start, self.text.rfind(between, 0, self.start) + 1)
        return start, self.text.find(between, self.end) % (len(self.text) + 1)

    @property
    def passage_text(self) -> str:
        return self.text[slice(*self.passage)]

    def around(self, start: int, end: int) -> tuple[str, str, str]:
        """That part of the text, as what comes before the stretch, the stretch, and what comes after."""
        return self.text[max(start, 0) : self.start], self.words, self.text[self.end : end]


class TableSources:
    """The sources of one stored table's rows."""

    def __init__(self, content: Content, link: Link, id_column: IdColumn = "") -> None:
        self._content, self._link, self._id_column = content, link, id_column
        self.version = content.record(Version, link.version)
        self._readings: dict[str, DocumentRead | None] = {}

    @classmethod
    def of_version(cls, content: Content, version: Version) -> "TableSources":
        return cls(content, Link("", *version.address, version.digest, version.value))

    @cached_property
    def table(self) -> KeyedTable | None:
        """None if it was pruned, or has no ids."""
        value = self._content.find_value(self._link.value)
        if value is None or value.kind != "table":
            return None
        if self.version and self.version.step_class.has_rows:
            return KeyedTable.of_result(value, layout_of(self._content, self.version).shown, self._link.asset)
        table = value.plain()
        column = self._id_column or likely_id_column(table)
        return KeyedTable(table, column, self._link.asset) if column else None

    def source(self, row: str) -> Source | None:
        if not (self.table and row in self.table.positions):
            return None
        cells = self.table.input_record(row)
        quotation = cell_text(self.table.record(row).get(self._quoted_column))
        place = self._places.get(row)
        records = _records_in(cells, place) if quotation else ()
        for record in records:
            for name, text in record.items():
                if isinstance(text, str) and quotation in text and name != self._quoted_column:
                    is_there = place and text.startswith(quotation, place.start)
                    start = place.start if place and is_there else text.find(quotation)
                    return self._in_its_document(record, Source(text, start, start + len(quotation), True))
        if {"path", "text"} <= cells.keys():
            text = cell_text(cells["text"])
            return self._in_its_document(cells, Source(text, 0, len(text)))
        text = "\n".join(f"{name}: {cell_text(cell)}" for name, cell in cells.items())
        return Source(text, 0, len(text))

    def answer(self, row: str) -> list[Any]:
        """What the table's own step says in this row."""
        return self.table.row(row)[self.table.outputs] if self.table and row in self.table.positions else []

    @cached_property
    def paths(self) -> set[str]:
        return {path for _, entries in self._documents for path in entries}

    def document(self, path: str) -> DocumentRead | None:
        if path not in self._readings:
            found = ((version, entries[path]) for version, entries in self._documents if path in entries)
            read = (DocumentRead(*pair, reading_in(self._content, pair[1].basis)) for pair in found)
            self._readings[path] = next(read, None)
        return self._readings[path]

    def _in_its_document(self, record: dict[str, Any], within: Source) -> Source:
        document = self.document(cell_text(record.get("path")))
        reading = document.reading if document else None
        if not (reading and (chunk := reading.of_chunk(within.text))):
            page = record.get("page")
            return replace(within, document=document, pages=_pages(page, page))
        start, end = (max(chunk.shift + offset, chunk.first) for offset in (within.start, within.end))
        first, heading = reading.page_and_heading(start)
        last, _ = reading.page_and_heading(max(end - 1, start))
        return Source(reading.text, start, end, within.is_quoted, document, _pages(first, last), heading)

    @cached_property
    def _quoting(self) -> Version | None:
        """The version with `evidence=` that these rows are, or are made from one by one."""
        version = self.version
        while (
            version
            and version.step_class.has_rows
            and "row_id" not in version.parts
            and "evidence" not in version.parts
        ):
            link = next(link for link in version.inputs if link.name == ROW)
            version = self._content.record(Version, link.version)
        return version if version and "evidence" in version.parts else None

    @cached_property
    def _quoted_column(self) -> str:
        layout = layout_of(self._content, self._quoting) if self._quoting else None
        return layout.prefix + layout.evidence.field if layout and layout.evidence else ""

    @cached_property
    def _places(self) -> dict[str, Any]:
        return quoted_places(self._content, self._quoting) if self._quoting else {}

    @cached_property
    def _documents(self) -> list[tuple[Version, dict[str, Entry]]]:
        """The folders that the table rests on, nearest first, each with its files by path."""
        found = []
        waiting = deque(filter(None, [self.version]))
        seen = set[str]()
        while waiting:
            version = waiting.popleft()
            if version.step_class.carries_ids:
                found.append((version, {entry.scope: entry for entry in self._content.trail(version)}))
            unseen = [link.version for link in version.inputs if link.version and link.version not in seen]
            seen.update(unseen)
            waiting += self._content.records(Version, unseen).values()
        return found


class CitedSources:
    """The sources of the rows that one version cites."""

    def __init__(self, content: Content, version: Version) -> None:
        self.notes = notes_of(content, version)
        cited = content.find_value(version.parts.get("cites"))
        links = (link for link in version.inputs if cited and link.name == cited.plain())
        is_over_it = cited and cited.plain() == ROW
        id_column = content.value(version.parts["row_id"]).plain() if is_over_it else ""
        self.tables = {link.partition: TableSources(content, link, id_column) for link in links}

    def table_of(self, note: Note) -> TableSources | None:
        return self.tables.get(note.partition)

    def source(self, note: Note) -> Source | None:
        table = self.table_of(note)
        return table.source(note.id) if table else None


def _pages(first: object, last: object) -> range:
    return range(first, last + 1) if isinstance(first, int) and isinstance(last, int) else range(0)


def _records_in(record: dict[str, Any], place: QuotedPlace | None) -> list[dict[str, Any]]:
    """The listed row that is quoted, such as a match, or else the row. Other matches may share its words."""
    listed = {
        f"{name}[{index}]": inner
        for name, cell in record.items()
        if isinstance(cell, list)
        for index, inner in enumerate(cell)
        if isinstance(inner, dict)
    }
    return [listed.get(place.column, record)] if place else [*listed.values(), record]
