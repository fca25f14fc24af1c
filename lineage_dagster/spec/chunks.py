"""A document's rows: one for all of it, or chunks that an insertion leaves alone.

Where the cuts fall is part of every key below them. Another rule would buy each edited document whole.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lineage_dagster.files.documents.content import Paragraph
from lineage_dagster.spec.cutting import runs
from lineage_dagster.spec.hashing import digest
from lineage_dagster.spec.values.image import Image
from lineage_dagster.spec.values.value import Value

CHARACTERS_HASHED = 80
TABLE_RULE = re.compile(r"(?=[^|\n]*+\|)(?=[^-\n]*+-)[ \t|:-]{3,}+")
"""The line under a table's header."""
_TABLE = re.compile(
    rf"^(?P<header>[^|\n]*+\|.*+\n{TABLE_RULE.pattern}\n)(?:[^|\n]*+\|.*+\n?)++", re.MULTILINE
)
BETWEEN_PARAGRAPHS = "\n\n"
# Where a paragraph that is too long may be cut, from best to worst: at a line, a sentence or a word.
_SEAMS = [re.compile(seam) for seam in (r"\n+", r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])", r"\s+")]
_WORST = 9
_CELL_BREAK = " | "
FIGURE_CELL = re.compile(r"(?!(19|20)\d\d$)\W*\d[\d\W]*")  # a year may head a column


class Chunk(NamedTuple):
    """A row of the table. Without a chunk size, it is all of its document."""

    id: str
    path: str
    page: int | None
    heading: str
    position: int
    text: str
    image: Any
    """A list of images, or empty text."""


COLUMNS = list(Chunk._fields)


class PageImage(NamedTuple):
    image: Image
    page: int | None
    is_beside_text: bool = False


Document = Sequence[Paragraph | PageImage]


class _Piece(NamedTuple):
    text: str
    before: str
    """What joins it to the piece before."""
    harm: int
    """Of a cut before it. The start of a section is 0."""
    page: int | None
    heading: str
    header: str
    """Of the table that it is a row of. A chunk that starts here repeats it."""


class _Table(NamedTuple):
    header: str
    start: int
    end: int


def rows_of(path: str, document: Document, chunk_size: int | None) -> Iterator[Chunk]:
    """With the ids that they have in a document that is new."""
    paragraphs = [part for part in document if isinstance(part, Paragraph)]
    images = [part for part in document if isinstance(part, PageImage)]
    if chunk_size is None:
        page = min((part.page for part in document if part.page), default=None)
        heading = next((title_of(paragraph) for paragraph in paragraphs if paragraph.is_heading), "")
        if document:
            yield Chunk(
                path, path, page, heading, 1, text_of(document), [part.image for part in images] or ""
            )
        return
    chunks = [*_chunks(paragraphs, chunk_size)]
    for image, page, _ in images:
        at = next((n for n, chunk in enumerate(chunks) if (chunk[1] or 0) > (page or 0)), len(chunks))
        chunks.insert(at, (image["digest"], page, chunks[at - 1][2] if at else "", "", [image]))
    seen = Counter[str]()
    for position, (name, page, heading, text, shown) in enumerate(chunks, 1):
        yield Chunk(numbered(f"{path}#{name[:8]}", seen), path, page, heading, position, text, shown)


def document_in(content: Value) -> Document:
    """A document from its stored paragraphs and images."""
    return [Paragraph(*part) if isinstance(part[0], str) else PageImage(*part) for part in content.plain()]


def text_of(document: Document) -> str:
    return BETWEEN_PARAGRAPHS.join(part.text for part in document if isinstance(part, Paragraph))


def numbered(name: str, seen: Counter[str]) -> str:
    seen[name] += 1
    return name if seen[name] == 1 else f"{name}-{seen[name]}"


def whole(document: Document) -> Any:
    """Its text, its one image, or a list of its texts and images in order."""
    parts: list[Any] = []
    in_order = sorted(document, key=lambda part: part.page or 0)
    if not any(isinstance(part, PageImage) for part in document):
        in_order = list(document)  # with its footnotes last
    for is_text, group in itertools.groupby(in_order, lambda part: isinstance(part, Paragraph)):
        contents: list[Any] = [part[0] for part in group]
        parts += [BETWEEN_PARAGRAPHS.join(contents)] if is_text else contents
    return parts if len(parts) > 1 else next(iter(parts), "")


def _chunks(paragraphs: list[Paragraph], size: int) -> Iterator[tuple[str, int | None, str, str, Any]]:
    """A chunk is named after its first words."""
    pieces = list(_pieces(paragraphs, size))
    names = [digest("chunk", piece.text[:CHARACTERS_HASHED]) for piece in pieces]
    sizes = [len(piece.text) + len(after.before) for piece, after in itertools.pairwise(pieces)]
    sizes += [len(piece.text) for piece in pieces[-1:]]
    headers = [_room_for(piece.header, size) for piece in pieces]
    for run in runs(sizes, lambda n: (pieces[n].harm, names[n]), size * 2 // 5, size, headers):
        first, *others = pieces[run]
        text = "".join([first.header, first.text, *(piece.before + piece.text for piece in others)])
        yield names[run.start], first.page, first.heading, text, ""


def _pieces(paragraphs: list[Paragraph], size: int) -> Iterator[_Piece]:
    heading, follows_a_heading = "", False
    for paragraph, header_above in zip(paragraphs, _headers_of_rows(paragraphs, size), strict=True):
        heading = title_of(paragraph) if paragraph.is_heading else heading
        before = BETWEEN_PARAGRAPHS
        harm = _WORST if follows_a_heading else int(not paragraph.is_heading)
        tables = list(_tables(paragraph.text, size)) if len(paragraph.text) > size else []
        room = size - max((_room_for(table.header, size) for table in tables), default=0)
        last_end = 0
        for start, end, depth in _spans(paragraph.text, 0, len(paragraph.text), room, 0, 0):
            if last_end:
                before = paragraph.text[last_end:start]
                harm = 2 + depth
            header = header_above
            if table := next((table for table in tables if table.start < start < table.end), None):
                first_row = table.start + len(table.header)
                header = table.header if start >= first_row else ""
                harm = harm if start > first_row else _WORST
            page = max((page for at, page in paragraph.page_turns if at <= start), default=paragraph.page)
            yield _Piece(paragraph.text[start:end], before, harm, page, heading, header)
            last_end = end
        follows_a_heading = paragraph.is_heading


def _tables(text: str, size: int) -> Iterator[_Table]:
    """Those whose header fits in a chunk."""
    for table in _TABLE.finditer(text):
        if len(table["header"]) <= size:
            yield _Table(table["header"], *table.span())


def _headers_of_rows(paragraphs: list[Paragraph], size: int) -> Iterator[str]:
    """In a PDF each row is a paragraph. A long table's first is its header, unless that holds a figure."""
    for are_rows, run in itertools.groupby(
        paragraphs, lambda paragraph: bool(paragraph.page) and _CELL_BREAK in paragraph.text
    ):
        texts = [paragraph.text for paragraph in run]
        first = texts[0]
        header = texts[0] + BETWEEN_PARAGRAPHS
        is_a_long_table = are_rows and len(header) <= size < sum(map(len, texts))
        has_a_header = is_a_long_table and not any(map(FIGURE_CELL.fullmatch, first.split(_CELL_BREAK)))
        for text in texts:
            fits = has_a_header and text != first and text.count(_CELL_BREAK) <= first.count(_CELL_BREAK)
            yield header if fits else ""


def _room_for(header: str, size: int) -> int:
    """Half of a chunk is always left for rows, so one with a very wide header is longer than its size."""
    return min(len(header), size // 2)


def _spans(
    text: str, start: int, end: int, size: int, depth: int, seam: int
) -> Iterator[tuple[int, int, int]]:
    """Each fits in a chunk, and comes with the kind of seam before it."""
    if end - start <= size:
        if text[start:end].strip():
            yield start, end, seam
    elif depth == len(_SEAMS):
        yield from ((at, min(at + size, end), depth) for at in range(start, end, size))
    else:
        for found in _SEAMS[depth].finditer(text, start, end):
            yield from _spans(text, start, found.start(), size, depth + 1, seam)
            start = found.end()
            seam = depth
        yield from _spans(text, start, end, size, depth + 1, seam)


def title_of(heading: Paragraph) -> str:
    return heading.text.partition("\n")[0].strip("# ")
