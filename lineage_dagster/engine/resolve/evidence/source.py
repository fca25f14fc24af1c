"""The input table as documents, each with the passages that can be quoted."""

import copy
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from rapidfuzz import fuzz, process

from lineage_dagster.engine.resolve.evidence.listed_rows import WHERE_IN_A_DOCUMENT, ListColumn, ListedRow
from lineage_dagster.engine.resolve.evidence.pages import ChunkInReading, Pages, Reading
from lineage_dagster.engine.resolve.evidence.searched import SearchedTable, searched_tables
from lineage_dagster.engine.steps.map.own_cells import OwnCells
from lineage_dagster.engine.steps.map.rows import MapRows
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.evidence.passages import Headings, passages_in
from lineage_dagster.spec.evidence.quotations import find_quotation
from lineage_dagster.spec.hashing import digest, short
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.templates.columns_read import fields_read
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.image import is_image
from lineage_dagster.spec.values.table import cell_text

_CHUNK = re.compile(r"(?P<document>.+)#[0-9a-f]{8}(-\d+)*")
_LONGEST_CONTEXT_SHOWN = 200
LEAST_LIKENESS = 60

Passages = tuple[str, ...]
"""Each passage is known by its words, after its headings and the other cells that the prompt reads."""


class Place(NamedTuple):
    """Where a quotation is. A fact without one has only a row."""

    row: str
    column: str = ""
    start: int = 0
    end: int = 0
    page: int | None = None
    heading: str = ""


class Quotation(NamedTuple):
    words: str
    passages: Passages
    place: Place
    is_exact: bool
    is_an_id: bool = False
    """It is the whole id of a match."""


class _Span(NamedTuple):
    start: int
    end: int
    heading: str
    passage: str


class _Text(NamedTuple):
    """One cell, or one row of a list in a cell."""

    column: str
    text: str
    spans: list[_Span]
    chunk: ChunkInReading | None = None
    listed: ListedRow | None = None


class Source:
    def __init__(self, rows: MapRows) -> None:
        layout = rows.step_run.step.layout
        assert layout.evidence
        self.rows, self.evidence, self.has_items = rows, layout.evidence, layout.has_items
        self.own_cells = OwnCells(rows)

    @property
    def table(self) -> KeyedTable:
        return self.rows.input_table

    @cached_property
    def holds_documents(self) -> bool:
        return {*self.table.table.columns} >= WHERE_IN_A_DOCUMENT

    @cached_property
    def pages(self) -> Pages:
        return Pages(self.rows.session, self.rows.step_run.links)

    @cached_property
    def searched(self) -> list[SearchedTable]:
        return searched_tables(self.rows.session, self.rows.step_run.links)

    @cached_property
    def lists(self) -> dict[str, ListColumn]:
        """How each column is read where it holds a list of rows."""
        trees = [tree for template in self.rows.step_run.step.templates for tree in template.trees]
        searched = {table.column: table for table in self.searched}
        return {name: ListColumn(fields_read(trees, ROW, name), searched.get(name)) for name in self.columns}

    @cached_property
    def documents(self) -> dict[str, "Document"]:
        """By name, in the table's order. Only items can pass from one chunk of a document to another."""
        by_name = defaultdict(list)
        for row in self.table.positions:
            by_name[self.name_of(row)].append(row)
        return {name: Document(self, name, rows) for name, rows in by_name.items()}

    def as_an_input(self, shown: Row) -> Row:
        """The input cells that a fact was shown with, in today's columns. An item's last is its row's id."""
        has_source_id = self.has_items and not self.holds_documents
        return self.own_cells.in_todays_columns(Row(list(shown.items())[:-1]) if has_source_id else shown)

    def name_of(self, row: str) -> str:
        """The document that a row belongs to."""
        chunk = _CHUNK.fullmatch(row) if self.has_items and self.holds_documents else None
        return chunk["document"] if chunk else row

    @cached_property
    def columns(self) -> list[str]:
        """The columns that the prompt reads, but for those that only say where a row is."""
        read, table = self.rows.step_run.step.columns_in_prompt, self.table
        return [
            name
            for index, name in enumerate(table.table.columns)
            if index not in table.id_indexes and (read is None or column_name(name) in read)
            if not (self.holds_documents and name in WHERE_IN_A_DOCUMENT)
        ]

    @cached_property
    def unread_columns(self) -> list[str]:
        """Those of a row's own cells that the prompt does not read, which tell rows of one text apart."""
        unread = (name for name in self.own_cells.columns if name not in self.columns)
        return [name for name in unread if not _numbers_the_rows(self.table, name)]


class Document:
    """The chunks of one file, or any other row by itself. It is cut into passages only when asked."""

    def __init__(self, source: Source, name: str, rows: list[str]) -> None:
        self._source, self.name, self.rows = source, name, rows
        self._contexts: dict[tuple[str, str], str] = {}
        """By row and column, what comes before each of that cell's passages."""

    @property
    def label(self) -> str:
        return self._path if self.is_a_file else f"row {self.name}"

    @property
    def is_a_file(self) -> bool:
        return self._source.holds_documents

    @property
    def has_shared_fields(self) -> bool:
        return bool(self._source.evidence.shared_fields)

    @cached_property
    def digest(self) -> str:
        """It changes with anything that could move a quotation."""
        source = self._source
        cells = [
            [row, source.rows.why_left_out(row), source.table.cells(row, source.columns)] for row in self.rows
        ]
        places = [source.table.cells(row, sorted(WHERE_IN_A_DOCUMENT)) for row in self.rows]
        return short(digest("document", [cells, places, source.pages.contents.get(self._path)]))

    @cached_property
    def passages(self) -> dict[str, Passages]:
        """By row. An empty row has one empty passage."""
        return {
            row: tuple(span.passage for text in texts for span in text.spans) or ("",)
            for row, texts in self._texts.items()
        }

    @cached_property
    def row_of(self) -> dict[str, str]:
        """By passage, the first row that holds it."""
        return {passage: row for row in reversed(self.rows) for passage in self.passages[row]}

    def has(self, passages: Passages) -> bool:
        return all(passage in self.row_of for passage in passages)

    def find(self, quotation: str, rows: Collection[str]) -> list[Quotation]:
        """Its best places in these rows. A near miss counts only where there is no better one."""
        found = [
            (_rank(quoted, text), quoted)
            for row in rows
            for text in self._texts[row]
            for match in find_quotation(quotation, text.text)
            if (quoted := self._quoted(row, text, *match))
        ]
        best = max((rank for rank, _ in found), default=None)
        return [quoted for rank, quoted in found if rank == best]

    def match_named(self, quotation: str) -> Quotation | None:
        """The row of a searched table whose id this is."""
        if not (self._source.searched and quotation):
            return None
        places = self.with_unlisted(name=quotation.strip()).find(quotation, self.rows)
        return next((place for place in places if place.is_an_id), None)

    def with_unlisted(self, passages: Passages = (), name: str = "") -> "Document":
        """With the rows of a searched table that are these passages, or have this id, and are no matches.

        A person's decision may rest on such a row. What the model says never does.
        """
        if not self._source.searched:
            return self
        row_of = self.row_of
        missing = [passage for passage in passages if passage not in row_of]
        texts = {row: list(own) for row, own in self._texts.items()}
        for (row, column), context in self._contexts.items():
            rows = self._source.lists[column]
            words = (passage.removeprefix(context) for passage in missing if passage.startswith(context))
            for listed in filter(None, [*map(rows.with_words, words), rows.with_id(name)]):
                if context + listed.words not in row_of:
                    texts[row].append(_after(context, _as_text("", listed)))
        wider = copy.copy(self)
        del wider.passages, wider.row_of
        wider._texts = texts
        return wider

    def find_in(self, quotation: str, passages: Passages) -> Quotation | None:
        """Its place, if these passages are there and still hold it."""
        if not (passages and self.has(passages)):
            return None
        row = self.row_of[passages[0]]
        for text in self._texts[row]:
            for is_own, run in itertools.groupby(text.spans, lambda span: span.passage in passages):
                spans = list(run)
                if not is_own or all(span.passage != passages[0] for span in spans):
                    continue
                offset = spans[0].start
                matches = find_quotation(quotation, text.text[offset : spans[-1].end])
                found = (
                    self._quoted(row, text, offset + start, offset + end, exact)
                    for start, end, exact in matches
                )
                if first := next(
                    (quoted for quoted in found if quoted and quoted.passages[0] == passages[0]), None
                ):
                    return first._replace(passages=passages)
        return None

    def likest(self, passages: Passages) -> Passages:
        """The passages that these have probably become."""
        matches = (
            process.extractOne(passage, self.row_of.keys(), scorer=fuzz.ratio, score_cutoff=LEAST_LIKENESS)
            for passage in passages
        )
        return tuple(dict.fromkeys(match[0] for match in matches if match))

    def start_of(self, row: str) -> Place:
        page, heading = self._source.table.cells(row, ["page", "heading"])
        return Place(row, page=page, heading=heading or "") if self._source.holds_documents else Place(row)

    def _quoted(self, row: str, text: _Text, start: int, end: int, is_exact: bool) -> Quotation | None:
        if not (spans := [span for span in text.spans if span.start < end and start < span.end]):
            return None
        place = self.start_of(row)._replace(column=text.column, start=start, end=end)
        if chunk := text.chunk:
            page, heading = chunk.page_and_heading(start)
            place = place._replace(page=page, heading=heading)
        elif self._source.holds_documents:
            place = place._replace(heading=spans[0].heading or place.heading)
        words = text.text[start:end]
        is_an_id = is_exact and text.listed is not None and words == text.listed.id
        if text.listed and end <= len(text.listed.id) and not is_an_id:
            return None  # a part of an id, or nearly one, may well be the id of another row
        return Quotation(words, tuple(span.passage for span in spans), place, is_exact, is_an_id)

    @property
    def _path(self) -> str:
        return cell_text(self._source.table.cells(self.rows[0], ["path"])[0])

    @cached_property
    def _texts(self) -> dict[str, list[_Text]]:
        source = self._source
        by_row = {}
        above: dict[str, Headings] = defaultdict(tuple)
        reading = source.pages.reading(self._path) if source.holds_documents else None
        for row in self.rows:
            cells = dict(zip(source.columns, source.table.cells(row, source.columns), strict=True))
            texts = {
                name: list(_texts_in(name, cell, above, source.lists[name])) for name, cell in cells.items()
            }
            if reading and "text" in texts:
                texts["text"] = [_in_reading(text, reading) for text in texts["text"]]
            # A picture may come to lie in another chunk, so among items it is a passage by itself.
            context = {
                name: _as_context(name, own)
                for name, own in texts.items()
                if own and not (source.has_items and _are_images(cells[name]))
            }
            for name in texts:
                self._contexts[row, name] = "".join(line for other, line in context.items() if other != name)
            by_row[row] = [_after(self._contexts[row, name], text) for name in texts for text in texts[name]]
        return by_row


def likeliest(places: Sequence[Quotation], cells: Mapping[str, Any], new: Container[str] = ()) -> Quotation:
    """Of several places, the one that shares most words with the fact, and then a new one.

    There is no being sure which was meant, so the fact rests on the passages of them all.
    """
    words = _words_in(map(cell_text, cells.values()))

    def rank(place: Quotation) -> tuple[int, bool]:
        return len(words & _words_in(place.passages)), any(passage in new for passage in place.passages)

    best = max(places, key=rank) if len(places) > 1 else places[0]
    others = (passage for place in places for passage in place.passages)
    return best._replace(passages=tuple(dict.fromkeys([*best.passages, *others])))


def _numbers_the_rows(table: KeyedTable, column: str) -> bool:
    """Whether it holds each row's position, which counts from 0, from 1, or from 2 as below a header."""
    index = table.table.columns.index(column)
    rows = table.table.rows
    return any(
        all(cell_text(cells[index]) == str(number) for number, cells in enumerate(rows, first))
        for first in range(3)
    )


def _rank(quoted: Quotation, text: _Text) -> tuple[bool, ...]:
    """Rows that match one another share words, so a listed row comes first, and most of all a whole cell."""
    is_listed = text.listed is not None
    is_a_cell = text.listed is not None and quoted.words in text.listed.cells
    return quoted.is_exact, quoted.is_an_id, is_a_cell, is_listed


def _words_in(texts: Iterable[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts).casefold()))


def _texts_in(column: str, cell: Any, above: dict[str, Headings], rows: ListColumn) -> Iterator[_Text]:
    """`above` holds the headings that are open in each column, and is brought up to date."""
    if _are_images(cell):
        for image in cell if isinstance(cell, list) else [cell]:
            yield _Text(column, "", [_Span(0, 0, "", f"[image {short(image['digest'])}]")])
    elif isinstance(cell, list) and all(isinstance(row, dict) for row in cell):
        for index, row in enumerate(cell):
            yield _as_text(f"{column}[{index}]", rows.row(row))
    elif text := cell_text(cell):
        passages, above[column] = passages_in(text, above[column])
        spans = [
            _Span(start, end, headings[-1] if headings else "", "\n".join([*headings, words]))
            for start, end, headings, words in passages
        ]
        yield _Text(column, text, spans)


def _as_text(column: str, row: ListedRow) -> _Text:
    return _Text(column, row.text, [_Span(0, len(row.text), "", row.words)], listed=row)


def _in_reading(text: _Text, reading: Reading) -> _Text:
    """The text of a PDF does not show which lines are headings, so those come from its reading."""
    if (chunk := reading.of_chunk(text.text)) is None:
        return text
    spans = []
    for span in text.spans:
        page, heading = chunk.page_and_heading(span.start)
        is_unmarked = page and heading and not span.heading
        spans.append(
            span._replace(passage=f"{' '.join(heading.split())}\n{span.passage}") if is_unmarked else span
        )
    return text._replace(spans=spans, chunk=chunk)


def _are_images(cell: Any) -> bool:
    return bool(cell) and all(map(is_image, cell if isinstance(cell, list) else [cell]))


def _as_context(column: str, texts: Sequence[_Text]) -> str:
    words = " ".join(span.passage for text in texts for span in text.spans)
    return f"{column}: {words if len(words) <= _LONGEST_CONTEXT_SHOWN else short(digest('cell', words))}\n"


def _after(context: str, text: _Text) -> _Text:
    return text._replace(spans=[span._replace(passage=context + span.passage) for span in text.spans])
