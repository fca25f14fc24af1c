"""The tables of a web page that Markdown has no form for: nested ones, and those with merged rows."""

import itertools
import re
from collections.abc import Iterator
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser, LexborNode

from lineage_dagster.files.documents.content import MAX_CELLS, check_limit
from lineage_dagster.files.documents.markdown import repeated_cell

_WIDEST_CELL = 1000  # as in a browser


def tidy_tables(page: LexborHTMLParser) -> None:
    """A table that only lays the page out gives way to its content. A table in a cell moves below its own."""
    numbers = itertools.count(1)
    cell_count = 0
    for table in page.css("table"):
        groups = [_children(group, "tr") for group in _children(table, "thead", "tbody", "tfoot")]
        first = list(itertools.islice(_cells(groups), 2))
        holders = _cells(groups) if _has_inner(table) else ()
        inner = [nested for cell in holders for nested in _outermost_tables(cell)]
        has_header = bool(table.css_first("th")) and any(cell.tag == "th" for cell in _cells(groups))
        if len(first) == 1 or table.attrs.get("role") == "presentation" or (inner and not has_header):
            for block in _cells(groups):
                table.insert_before(content_of(block, page), move=True)
            table.decompose(recursive=False)
            continue
        for nested, number in reversed(list(zip(inner, numbers, strict=False))):
            nested.insert_before(f" (inner table {number}) ")
            table.insert_after(nested, move=True)
            table.insert_after(f"Inner table {number}:")
        if first and not has_header:  # else the library may take it for layout, and write a list
            _as_header(first[0], page)
        for rows in groups:
            cell_count = _repeat_merged_rows(rows, page, cell_count)


@lru_cache
def whole_number(attribute: str | None, default: int) -> int:
    found = re.match(r"\s*(-?\d{1,9})", attribute or "")
    return int(found[1]) if found else default


def _children(node: LexborNode, *tags: str) -> list[LexborNode]:
    return [child for child in node.iter() if child.tag in tags]


def _cells(groups: list[list[LexborNode]]) -> Iterator[LexborNode]:
    """One at a time, as a table may have a million."""
    return (cell for rows in groups for row in rows for cell in row.iter() if cell.tag in ("td", "th"))


def _has_inner(table: LexborNode) -> bool:
    return any(child.css_first("table") for child in table.iter())


def _outermost_tables(node: LexborNode) -> Iterator[LexborNode]:
    for child in node.iter():
        yield from [child] if child.tag == "table" else _outermost_tables(child)


def _as_header(cell: LexborNode, page: LexborHTMLParser) -> None:
    header = content_of(cell, page, "th")
    for name, value in cell.attributes.items():
        header.attrs[name] = value
    cell.insert_before(header, move=True)
    cell.decompose()


def content_of(node: LexborNode, page: LexborHTMLParser, tag: str = "div") -> LexborNode:
    """A new element, into which all that the node held has moved."""
    block = page.create_node(tag)
    for child in list(node.iter(include_text=True)):
        block.insert_child(child, move=True)
    return block


def _repeat_merged_rows(rows: list[LexborNode], page: LexborHTMLParser, cells_before: int) -> int:
    """Gives each row its own copy of a cell that spans it. Returns the number of cells so far."""
    spanning: dict[int, tuple[str, int]] = {}  # the text and the last row, by column
    widest = 0
    for number, row in enumerate(rows):
        spanning = {column: span for column, span in spanning.items() if span[1] >= number}
        column = 0
        waiting = _children(row, "td", "th")[::-1]
        last_spanned = max(spanning, default=-1)
        while waiting or column <= last_spanned:
            if column in spanning or not waiting:
                cell = page.create_node("td")
                width = 1
                cell.insert_child(spanning[column][0] if column in spanning else "")
                if waiting:
                    waiting[-1].insert_before(cell, move=True)
                else:
                    row.insert_child(cell, move=True)
            else:
                cell = waiting.pop()
                attributes = cell.attributes
                width = min(max(whole_number(attributes.get("colspan"), 1), 1), _WIDEST_CELL)
                if "rowspan" in attributes:
                    last_row = number + (whole_number(attributes["rowspan"], 1) or len(rows)) - 1
                    spanning |= dict.fromkeys(range(column, column + width), ("", last_row))
                    spanning[column] = (repeated_cell(" ".join(cell.text().split())), last_row)
                    del cell.attrs["rowspan"]
            column += width
            if column > widest:
                widest = column
                check_limit(cells_before + widest * len(rows), MAX_CELLS, "cells")
    return cells_before + widest * len(rows)
