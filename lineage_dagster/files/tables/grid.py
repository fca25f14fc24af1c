"""Rows of text, from a CSV file or a sheet, as named columns."""

import bisect
from collections import Counter
from operator import itemgetter
from typing import NamedTuple

from lineage_dagster.errors import DataError
from lineage_dagster.files.names import column_name, told_apart
from lineage_dagster.files.tables.columns import Columns, check_size
from lineage_dagster.files.tables.header import (
    Grid,
    find_header,
    refuse_a_second_header,
    refuse_rows_that_are_not_data,
)
from lineage_dagster.files.tables.options import TableOptions


class Data(NamedTuple):
    """Where a grid's data are."""

    names: list[str]
    columns: list[int]
    rows: Grid


def to_columns(grid: Grid, options: TableOptions) -> Columns:
    names, indexes, data = find_data(grid, options)
    columns = [list(map(itemgetter(index), data.rows)) for index in indexes]
    return Columns(grid.source, names, columns, lambda row: f"{grid.unit} {data.numbers[row]}")


def find_data(grid: Grid, options: TableOptions) -> Data:
    """A grid read with a `header_row` starts there, and is taken as it stands."""
    header_row = options.header_row
    if options.last_row:
        grid = grid.without(range(bisect.bisect_right(grid.numbers, options.last_row), len(grid.rows)))
    if header_row is not None and grid.numbers[:1] != [header_row]:
        raise DataError(
            f"{grid.source}, {grid.unit} {header_row}: there are no column names here. Correct `header_row`."
        )
    if not grid.rows:
        raise DataError(f"{grid.source} is empty. Save or export it again.")
    header, start = _header_and_first_row(grid, options)
    if start > header + 1:
        grid = grid.without(range(header + 1, start))
    if header_row is None:
        refuse_a_second_header(grid, header)
    _fill_merged_cells(grid, header)
    data = grid.without(range(header + 1))
    typed = [name.strip() for name in grid.rows[header]]
    width = _common_width(grid, header)
    check_size(grid.source, rows=len(data.rows), columns=len(grid.filled(header)))

    names, columns = [], []
    for index in range(width):
        name = typed[index] if index < len(typed) else ""
        if not name:
            cells = list(map(itemgetter(index), data.rows))
            row = next((row for row, cell in enumerate(cells) if cell.strip()), None)
            if row is None:
                continue
            if index:
                raise grid.error(
                    header + 1 + row,
                    f"column {index + 1} holds {cells[row][:40]!r} but has no name in {grid.unit} "
                    f"{grid.numbers[header]}. Name the column, quote a cell that holds the separator, "
                    "or pass header_row= if the names are elsewhere.",
                )
            name = "column_1"  # pandas and R write their row labels under no name
        names.append(name)
        columns.append(index)
    if header_row is None:
        refuse_rows_that_are_not_data(grid, header)
    return Data(told_apart(list(map(column_name, names))), columns, data)


def check_size_ahead(top: Grid, row_count: int, options: TableOptions) -> None:
    """For a grid of that many rows, which need not be kept. Its top has to reach well past the header."""
    if not top.rows:
        return
    try:
        header, start = _header_and_first_row(top, options)
    except DataError:
        return  # the header is judged once it is known whether the file's cells are quoted
    has_row_labels = not top.rows[header][0].strip() and any(row[0].strip() for row in top.rows[start:])
    check_size(top.source, rows=row_count - start, columns=len(top.filled(header)) + has_row_labels)


def _header_and_first_row(grid: Grid, options: TableOptions) -> tuple[int, int]:
    """The indexes of the column names and of the first row of data."""
    if options.header_row is not None:
        return 0, 1
    header = find_header(grid)
    return header, header + (3 if _is_from_qualtrics(grid, header) else 1)


def _fill_merged_cells(grid: Grid, header: int) -> None:
    """Each row of data gets the value of a cell that is merged over it."""
    cells = characters = 0
    for numbers, column in grid.merged:
        first, end = (bisect.bisect_left(grid.numbers, number) for number in (numbers.start, numbers.stop))
        if header < first < end and grid.numbers[first] == numbers.start and column < len(grid.rows[first]):
            value = grid.rows[first][column]
            cells, characters = cells + end - first, characters + (end - first) * len(value)
            check_size(grid.source, cells=cells, size=characters)
            for row in grid.rows[first:end]:
                row[column] = value


def _is_from_qualtrics(grid: Grid, header: int) -> bool:
    """Its exports have two more rows of headers: the questions, and their ids."""
    return header + 2 < len(grid.rows) and all(
        cell.startswith('{"ImportId":') for cell in grid.filled(header + 2)
    )


def _common_width(grid: Grid, header: int) -> int:
    """Rows may all have empty cells past the last name. One that differs has shifted cells."""
    named = max(index for index, name in enumerate(grid.rows[header], 1) if name.strip())
    widths = Counter(map(len, grid.rows[header + 1 :]))
    if len(widths) <= 1 and (width := next(iter(widths), named)) >= named:
        return width
    width = named if named in widths else len(grid.rows[header])
    index = next(index for index in range(header + 1, len(grid.rows)) if len(grid.rows[index]) != width)
    raise grid.error(
        index,
        f"the row has {len(grid.rows[index])} cells, but the header in {grid.unit} {grid.numbers[header]} "
        f"has {width}. Give the row one cell for each column, with quotes around any that holds the "
        "separator or a line break. If the header is misread, pass header_row= or separator=.",
    )
