"""The columns of tables. An empty cell is not in the file, so it is known by where the other cells stand."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from lineage_dagster.files.documents.pdf.cells import FIGURE, Cell
from lineage_dagster.files.documents.pdf.lines import Line

_EMS_BETWEEN_TABLES = 4.5
_ROWS_OF_HEADINGS, _MOST_COLUMNS = 2, 200
_MOST_LONE_CELLS = 3
_EMPTY = Cell("", 0, 0)


@dataclass
class _Column:
    left: float
    right: float
    cells: dict[int, Cell]
    """By the row's index."""


def with_empty_cells(lines: list[Line]) -> Iterator[Line]:
    """A table may go on over several pages, and has the same columns wherever they end."""
    start = 0
    while start < len(lines):
        end = _end_of_table(lines, start)
        table = lines[start:end]
        if aligned := _aligned(table):
            yield from aligned
        else:  # left and right pages may have different margins
            for _, rows in groupby(table, lambda line: line.page):
                on_a_page = list(rows)
                yield from _aligned(on_a_page) or on_a_page
        start = end


def _end_of_table(lines: list[Line], start: int) -> int:
    """A line of one cell is a row if it keeps to one column, and is past the first or has a row below it."""
    end = start + 1
    full = lines[start]
    if len(full.cells) == 1:
        return end
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if not _follows(lines[index - 1], line) or index > end + _MOST_LONE_CELLS:
            break
        if len(line.cells) > 1:
            end = index + 1
            full = line
            continue
        under = [cell for cell in full.cells if cell.overlaps(line.cells[0])]
        if len(under) > 1:
            break
        is_a_new_row = index == end and line.page == full.page and not line.text[0].islower()
        if is_a_new_row and under and under[0] is not full.cells[0]:
            end = index + 1
    return end


def _follows(above: Line, line: Line) -> bool:
    ems = _EMS_BETWEEN_TABLES + 2 * max([cell.text.count("\n") for cell in above.cells])
    is_near = line.page != above.page or 0 < above.baseline - line.baseline < ems * line.size
    return is_near and line.degrees == above.degrees


def _aligned(rows: list[Line]) -> list[Line] | None:
    """None if the rows do not share their columns."""
    if len(rows) == 1:
        return rows
    columns: list[_Column] = []
    placed = {
        index
        for index in sorted(range(len(rows)), key=lambda index: -len(rows[index].cells))
        if _place(rows[index], index, columns)
    }
    if len(columns) > _MOST_COLUMNS:
        return None
    most = len(max(rows, key=lambda row: len(row.cells)).cells)
    columns = _with_their_headings(columns, len(columns) - most)
    if len(columns) > most * 1.5 + 0.5:
        return None
    if sum(row.cells[0].left > row.cells[-1].left for row in rows) > len(rows) / 2:
        columns.reverse()  # it is read from right to left
    aligned = []
    for index, row in enumerate(rows):
        cells = [column.cells.get(index, _EMPTY) for column in columns]
        is_a_label = len(row.cells) == 1 and cells[0] is not _EMPTY
        aligned.append(
            row.with_cells(cells) if index in placed and not is_a_label and cells != row.cells else row
        )
    return aligned


def _place(row: Line, index: int, columns: list[_Column]) -> bool:
    """Put each cell into the first column that it overlaps, or a new one, unless two would share a column."""
    lefts, rights = [column.left for column in columns], [column.right for column in columns]
    spans = [
        (bisect.bisect_right(rights, cell.left), bisect.bisect_left(lefts, cell.right)) for cell in row.cells
    ]
    taken = [first for first, end in spans if first < end]
    if len(set(taken)) < len(taken) or (len(spans) == 1 and spans[0][1] - spans[0][0] != 1):
        return False
    for cell, (first, end) in zip(row.cells, spans, strict=True):
        if first >= end:
            columns.append(_Column(cell.left, cell.right, {index: cell}))
            continue
        column = columns[first]
        column.cells[index] = cell
        if end == first + 1 and (cell.left < column.left or cell.right > column.right):
            column.left, column.right = min(column.left, cell.left), max(column.right, cell.right)
    if len(taken) < len(spans):
        columns.sort(key=lambda column: column.left)
    return True


def _with_their_headings(columns: list[_Column], spare: int) -> list[_Column]:
    """A heading need not overlap its cells. Then all headings stand to the same side of theirs."""
    rightwards, leftwards = (_headings_joined(order, spare) for order in (columns, columns[::-1]))
    return min(rightwards, leftwards[::-1], key=len)


def _headings_joined(columns: list[_Column], spare: int) -> list[_Column]:
    joined: list[_Column] = []
    for column in columns:
        if (
            spare > 0
            and joined
            and _is_a_heading(joined[-1])
            and joined[-1].cells.keys().isdisjoint(column.cells)
        ):
            column = _Column(column.left, column.right, joined.pop().cells | column.cells)
            spare -= 1
        joined.append(column)
    return joined


def _is_a_heading(column: _Column) -> bool:
    """Whether a column has nothing but its heading, which may be repeated on each page."""
    [text, *others] = {cell.text for cell in column.cells.values()}
    return not others and min(column.cells) < (1 if FIGURE.fullmatch(text) else _ROWS_OF_HEADINGS)
