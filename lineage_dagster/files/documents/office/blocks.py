"""The blocks that anydoc finds in a document, as paragraphs of Markdown and as pictures."""

import itertools
import re
from collections.abc import Iterable, Iterator

import anydoc

from lineage_dagster.files.documents import markdown
from lineage_dagster.files.documents.content import MAX_CELLS, LeftOut, Paragraph, Part, check_limit
from lineage_dagster.files.documents.numbering import label
from lineage_dagster.files.documents.office import marks
from lineage_dagster.files.documents.office.prepared import Prepared
from lineage_dagster.files.documents.pictures import read_embedded

_LARGE_SQUARE_INCHES = 6
_LABEL_STYLES = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
_SLIDE = re.compile(rf"(?:#+ )?{marks.SLIDE}(\d+)")
_SPACES = re.compile(r"[ \t]{2,}|\t")


class BlockWriter:
    def __init__(self, document: anydoc.Document, prepared: Prepared) -> None:
        self._document = document
        self._prepared = prepared
        self._page: int | None = None
        self._notes = {note.id: note for note in document.notes}
        self._cited_notes: list[str] = []
        self._note_numbers: dict[str, int] = {}
        self._pictures: list[tuple[anydoc.ImageSource, int | None]] = []
        self._inner_tables = itertools.count(1)
        self._cell_count = 0

    def parts(self) -> Iterator[Part]:
        pages_with_text = set()
        for text, is_heading in self._paragraphs():
            if slide := _SLIDE.fullmatch(text):
                self._page = int(slide[1])
            else:
                pages_with_text.add(self._page)
                yield Paragraph(text, is_heading, self._page)
        yield from self._read_pictures(pages_with_text)
        for picture in self._prepared.pictures:
            yield from read_embedded(picture, is_beside_text=bool(pages_with_text))
        yield from map(LeftOut, self._prepared.left_out)

    def _read_pictures(self, pages_with_text: set[int | None]) -> Iterator[Part]:
        assets = self._document.assets
        seen = set()
        for source, page in self._pictures:
            if source.asset_id is None:
                yield LeftOut("a picture that is linked and not in the file")
                continue
            asset = assets[source.asset_id]
            is_beside_text = page in pages_with_text and not self._prepared.is_scan
            if (asset.id, is_beside_text) in seen:
                continue
            seen.add((asset.id, is_beside_text))
            if "ole-object" in asset.media_type:
                yield LeftOut("an embedded object")
                continue
            size = self._prepared.shown_sizes.get(asset.origin_part)
            is_large = size >= _LARGE_SQUARE_INCHES if size else None
            yield from read_embedded(asset.data, is_beside_text=is_beside_text, is_large=is_large, page=page)

    def _paragraphs(self) -> Iterator[tuple[str, bool]]:
        yield from ((text, False) for text in self._prepared.headers)
        for block in self._document.blocks:
            for text in self._block(block):
                yield text, block.kind == "heading"
        yield from ((text, False) for text in self._prepared.footers)
        for number, note in enumerate(self._cited_notes, 1):  # which grows if a note cites another
            yield markdown.list_item(f"{number}.", self._blocks(self._notes[note].blocks)), False

    def _blocks(self, blocks: Iterable[anydoc.Block] | None) -> list[str]:
        return [text for block in blocks or () for text in self._block(block)]

    def _block(self, block: anydoc.Block) -> Iterator[str]:
        if items := block.list:
            yield from self._list(items)
        elif table := block.table:
            yield from self._table(table)
        elif block.kind == "block_quote":
            quoted = self._blocks(block.blocks)  # on a slide, the speaker's notes
            yield from [markdown.quotation(quoted)] if quoted and self._page else quoted
        elif block.kind == "code_block":
            yield markdown.code_block(marks.resolved(block.text or ""), block.lang or "")
        elif block.kind == "math":
            yield f"$${block.text}$$"
        elif lines := self._lines(block.content):
            is_heading = block.kind == "heading"
            yield f"{'#' * min(block.level or 1, 6)} {' '.join(lines)}" if is_heading else "\n".join(lines)

    def _list(self, items: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(items.items, items.start):
            marker = (
                "-" if items.marker == "bullet" else f"{label(number, _LABEL_STYLES.get(items.marker, '1'))}."
            )
            content = self._blocks(item.blocks)
            if all(block.kind == "list" for block in item.blocks):  # a level that was skipped
                yield from content
            elif content:
                yield markdown.list_item(item.marker_label or marker, content)

    def _table(self, table: anydoc.Table) -> Iterator[str]:
        """A table in a cell comes below its own. One that only frames its content gives way to it."""
        grid = table.grid
        self._cell_count += sum(map(len, grid))
        check_limit(self._cell_count, MAX_CELLS, "cells")
        if table.kind == "layout" or (len(grid) == 1 and len(grid[0]) == 1):
            for slot in itertools.chain(*grid):
                yield from self._blocks(slot.cell.blocks if slot.cell else None)
            return
        rows: list[list[str]] = []
        below: list[str] = []
        for slots in grid:
            rows.append([])
            for column, slot in enumerate(slots):
                if cell := slot.cell:
                    rows[-1].append(self._cell(cell, below))
                elif slot.origin_col == column:
                    rows[-1].append(markdown.repeated_cell(rows[slot.origin_row or 0][column]))
                else:
                    rows[-1].append("")
        width = max(map(len, rows), default=0)
        rows = [row + [""] * (width - len(row)) for row in rows if any(row)]
        if self._prepared.is_sheet:
            rows = _without_empty_columns(rows)
            titles = list(itertools.takewhile(lambda row: row[0] and not any(row[1:]), rows))
            if len(titles) < len(rows):  # a title above a table is not its header
                yield from (row[0] for row in titles)
                rows = rows[len(titles) :]
        if rows:
            yield markdown.table_text(rows)
        yield from below

    def _cell(self, cell: anydoc.Cell, below: list[str]) -> str:
        texts = []
        for block in cell.blocks:
            content = list(self._block(block))
            if block.kind == "table" and any(text.startswith("| ") for text in content):
                number = next(self._inner_tables)
                below += [f"Inner table {number}:", *content]
                content = [f"(inner table {number})"]
            elif block.kind == "heading":
                content = [text.lstrip("#").lstrip() for text in content]
            elif block.kind == "list":  # on one line, a dash could be taken for a minus
                bullet = "" if self._page and len(content) == 1 else "* "  # Impress makes each cell a list
                content = [re.sub(r"(?m)^ *- ", bullet, text) for text in content]
            texts += content
        return re.sub(r"\n *", " ", " ".join(texts)).replace("|", "\\|")

    def _lines(self, inlines: Iterable[anydoc.Inline] | None) -> list[str]:
        text = _SPACES.sub(" ", marks.resolved(self._inlines(inlines)))
        return [line.strip() for line in text.split("\n") if line.strip()]

    def _inlines(self, inlines: Iterable[anydoc.Inline] | None) -> str:
        pieces = []
        for is_struck, run in itertools.groupby(inlines or (), _is_struck):
            text = "".join(map(self._inline, run))
            if is_struck:
                text = marks.raised(text) if self._prepared.struck_is_raised else _around(text, "~~", "~~")
            pieces.append(text)
        return "".join(pieces)

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "text":
                return inline.text or ""
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "☒ " if inline.checked else "☐ "
            case "link":
                text = self._inlines(inline.content)
                target = inline.target
                if target is None or target.kind == "anchor":
                    return text
                if text.strip() == target.value:
                    return _around(text, "<", ">")
                return _around(text, "[", f"]({target.value})")
            case "note_ref" if (note := inline.note_id or "") in self._notes:
                if note not in self._note_numbers:
                    self._cited_notes.append(note)
                    self._note_numbers[note] = len(self._cited_notes)
                return f"[{self._note_numbers[note]}]"
            case "image" if inline.source and inline.source.kind != "unavailable":
                self._pictures.append((inline.source, self._page))
        return ""


def _without_empty_columns(rows: list[list[str]]) -> list[list[str]]:
    columns = filter(any, zip(*rows, strict=True))
    return [list(row) for row in zip(*columns, strict=True)]


def _is_struck(inline: anydoc.Inline) -> bool:
    return bool(inline.style and inline.style.strike)


def _around(text: str, opening: str, closing: str) -> str:
    """Spaces at either end stay outside."""
    words = text.strip()
    return text.replace(words, opening + words + closing, 1) if words else text
