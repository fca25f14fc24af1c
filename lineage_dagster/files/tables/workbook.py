"""One sheet of a workbook, as the text that a CSV file of it would hold."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from lineage_dagster.errors import DataError
from lineage_dagster.files.names import column_name
from lineage_dagster.files.tables.columns import MAX_BYTES, Columns, check_size, too_long
from lineage_dagster.files.tables.grid import to_columns
from lineage_dagster.files.tables.header import Grid
from lineage_dagster.files.tables.long_stretches import has_a_long_stretch
from lineage_dagster.files.tables.options import TableOptions
from lineage_dagster.files.tables.sheet_cells import shown, with_currencies
from lineage_dagster.files.text import MEGABYTE, read_bytes

_OLD_FORMAT = b"\xd0\xcf\x11\xe0"
_MERGED = re.compile(rb"""mergeCell\s+ref=["']\$?([A-Z]+)\$?(\d+):\$?[A-Z]+\$?(\d+)""")
_LAST_ROW = 1_048_576
_MOST_ROWS_ABOVE_THE_DATA = 100
_FORMULA = re.compile(rb"[<:]f[ >/]")
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')


def read_workbook(path: Path, options: TableOptions) -> Columns:
    data = read_bytes(path, MAX_BYTES)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            read = _read_old_grid if data.startswith(_OLD_FORMAT) else _read_grid
            grid = read(path, data, options)
    except DataError:
        raise
    except Exception as error:  # a damaged workbook fails in zipfile, XML or its reader, in any way
        raise DataError(
            f"{path} is not a readable workbook ({error}). It may be damaged, protected by a password "
            "or in another format. Open it in a spreadsheet and save it as .xlsx."
        ) from error
    table = to_columns(grid, options)
    return replace(
        table, columns=[with_currencies(list(cells)) for cells in table.columns], has_numerals=True
    )


def _read_old_grid(path: Path, data: bytes, options: TableOptions) -> Grid:
    from lineage_dagster.files.tables.old_workbook import sheets_of

    sheet = _choose_sheet(path, sheets_of(data), options.sheet)
    return replace(_grid_of(f"{path}, sheet {sheet.title!r}", sheet, options), merged=sheet.merged)


def _read_grid(path: Path, data: bytes, options: TableOptions) -> Grid:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # zipfile never unpacks more than a part's stated size, so this also stops a zip bomb.
        check_size(path, size=sum(part.file_size for part in archive.infolist()))
        parts = [name for name in archive.namelist() if name.endswith(".xml")]
        for name in parts:
            with archive.open(name) as part:
                if has_a_long_stretch(part, b"<"):
                    raise too_long(f"A cell of {path}")
        has_formulas = any(_FORMULA.search(archive.read(name)) for name in parts if "sheet" in name)
        uncalculated = any(_NEVER_CALCULATED.search(archive.read(name)) for name in parts if "book" in name)

    book = _opened(data, with_formulas=False)
    sheet = _choose_sheet(path, book.worksheets, options.sheet)
    source = f"{path}, sheet {sheet.title!r}"
    if not options.last_row:
        check_size(source, rows=_least_rows_in(sheet) - (options.header_row or _MOST_ROWS_ABOVE_THE_DATA))
    formulas = None
    if has_formulas:  # openpyxl gives formulas or their results, never both
        formulas = _rows(source, _opened(data, with_formulas=True)[sheet.title], options.header_row or 1)
    return replace(_grid_of(source, sheet, options, formulas, uncalculated), merged=_merged_in(sheet))


def _least_rows_in(sheet: Any) -> int:
    """Those that end with a value, which are counted far quicker than openpyxl reads them."""
    with sheet._get_source() as source:
        blocks = iter(partial(source.read, MEGABYTE), b"")
        return sum(block.count(b"</v></c></row>") + block.count(b"</is></c></row>") for block in blocks)


def _merged_in(sheet: Any) -> list[tuple[range, int]]:
    """openpyxl gives merged cells only for a workbook that it holds whole in memory."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:
        found = _MERGED.findall(source.read())
    return [
        (range(int(top), int(bottom) + 1), column_index_from_string(column.decode()) - 1)
        for column, top, bottom in found
        if top != bottom
    ]


def _grid_of(
    source: str,
    sheet: Any,
    options: TableOptions,
    formulas: Iterator[tuple[int, Any]] | None = None,
    uncalculated: bool = False,
) -> Grid:
    numbers, rows, characters = [], [], 0
    for number, cells in _rows(source, sheet, options.header_row or 1):
        if number > (options.last_row or number):
            break
        characters += sum(len(cell.value) for cell in cells if isinstance(cell.value, str))
        check_size(source, size=characters)  # any number of cells may share one long string
        if formulas:
            _refuse_missing_results(source, cells, next(formulas)[1], uncalculated)
        if row := _texts(cells, options.strip):
            numbers.append(number)
            rows.append(row)
    width = max(map(len, rows), default=0)
    check_size(source, cells=len(rows) * width)
    return Grid(source, "row", numbers, [row + [""] * (width - len(row)) for row in rows])


def _opened(data: bytes, with_formulas: bool) -> Any:
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml import constants, functions

    def read_strings() -> None:
        # openpyxl's own drops `x005F_`, so that an escaped `_x000D_` is taken for a line end.
        if part := reader.package.find(constants.SHARED_STRINGS):
            strings = functions.fromstring(reader.archive.read(part.PartName[1:]))
            reader.shared_strings = [getattr(Text.from_tree(string), "content", "") for string in strings]
        # It also looks for the styles, which tell dates from numbers, under their usual name alone.
        parts = reader.archive.NameToInfo
        styles = reader.package.find(constants.STYLES_TYPE)
        if styles and styles.PartName[1:] in parts:
            parts[constants.ARC_STYLE] = parts[styles.PartName[1:]]

    reader: Any = ExcelReader(io.BytesIO(data), read_only=True, data_only=not with_formulas, keep_links=False)
    reader.read_strings = read_strings
    reader.read()
    for sheet in reader.wb.worksheets:
        sheet.reset_dimensions()  # some programs state a size that leaves rows out
    return reader.wb


def _rows(source: object, sheet: Any, first_row: int = 1) -> Iterator[tuple[int, Any]]:
    seen = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        seen += len(cells)
        if cells or number > _LAST_ROW:
            check_size(source, cells=seen, rows=number if number > _LAST_ROW else 0)
            if number >= first_row:
                yield number, cells


def _texts(cells: Any, strip: bool = True) -> list[str]:
    row = ["" if cell.value is None else shown(cell, strip) for cell in cells]
    while row and not row[-1].strip():
        row.pop()
    return row


def _refuse_missing_results(source: str, results: Any, formulas: Any, uncalculated: bool) -> None:
    for result, formula in zip(results, formulas, strict=True):
        if formula.data_type != "f":
            continue
        # An empty text is a result. XlsxWriter saves 0 for every formula, and asks for a calculation.
        if (result.value is None and result.data_type != "str") or (uncalculated and result.value == 0):
            raise DataError(
                f"{source}, cell {formula.coordinate}: the formula has no saved result. "
                "Open the file in a spreadsheet, recalculate it and save it."
            )


def _choose_sheet(path: Path, sheets: list[Any], wanted: str | None) -> Any:
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    if wanted is not None:
        named = [sheet for sheet in sheets if sheet.title == wanted] or [
            sheet for sheet in sheets if column_name(sheet.title) == column_name(wanted)
        ]
        if len(named) != 1:
            raise DataError(f"{path} has no sheet {wanted!r}. Set `sheet` to one of {titles}.")
        return named[0]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    used = [(sheet, top) for sheet in visible if (top := _filled_counts(path, sheet))]
    tables = [sheet for sheet, top in used if sum(count > 1 for count in top) > 1]
    # Notes after a table are common. What comes before one may be the table of one column.
    if len(used) > 1 and tables != [used[0][0]]:
        raise DataError(f"{path} has several sheets that could be the table. Pass sheet= one of {titles}.")
    return used[0][0] if used else sheets[0]


def _filled_counts(path: Path, sheet: Any) -> list[int]:
    counts = (sum(cell.value is not None for cell in cells) for _, cells in _rows(path, sheet))
    return list(islice(filter(None, counts), 20))
