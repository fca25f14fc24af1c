"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from lineage_dagster.errors import DataError
from lineage_dagster.files.formulas import unguarded
from lineage_dagster.files.names import column_name
from lineage_dagster.files.tables.columns import (
    MAX_BYTES,
    MAX_CELL_BYTES,
    MAX_CELLS,
    MAX_DELIMITED_BYTES,
    MAX_ROWS,
    Columns,
    check_size,
    read_table_text,
    tidy,
    too_long,
)
from lineage_dagster.files.tables.grid import check_size_ahead, find_data
from lineage_dagster.files.tables.header import Grid
from lineage_dagster.files.tables.long_columns import SpooledRows
from lineage_dagster.files.tables.long_stretches import refuse_a_long_line
from lineage_dagster.files.tables.options import TableOptions, is_separator
from lineage_dagster.files.tables.tab_quotes import TabbedLines
from lineage_dagster.files.text import MEGABYTE, Decoder, opened

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_FENCE = re.compile(r'(?:[^"\n]*\n){0,5}? {0,3}(?:```|~~~)+ ?\w* *\n')
_LINES_ABOVE_A_FENCE = 5
_ROWS_SAMPLED = 100
_ROWS_AT_ONCE = 500


def read_delimited(path: Path, options: TableOptions, decoder: Decoder) -> Columns:
    refuse_a_long_line(path, MAX_DELIMITED_BYTES)
    with _lines_in(path, decoder) as lines:
        top = "".join(islice(lines, _LINES_ABOVE_A_FENCE + 1))
        if options.header_row is None and _FENCE.match(top):
            raise DataError(
                f"{path} is in a Markdown fence. Delete the lines that start with ``` or ~~~, "
                "and any text outside them."
            )
        separator, first_line = _stated(top, options.separator, options.header_row or 1)
        separator = separator or _find_separator(path, lines, first_line, options.header_row is None)
        separators, line_count, quotes = _counts(separator, lines)
        if separators > MAX_CELLS:
            check_size(path, cells=_outside_quotes(separator, lines))
        sample = _parse(path, lines, first_line, separator, _ROWS_SAMPLED, strict=False)
        check_size(path, columns=max((len(sample.filled(n)) for n in range(len(sample.rows))), default=0))
        # Parsing stops just past the limit, with room for a title and the header.
        most = MAX_ROWS + _ROWS_SAMPLED
        tabbed = _tabbed(lines, first_line, options.last_row, most) if separator == "\t" and quotes else None
        first_line = tabbed.first_line if tabbed and options.header_row is None else first_line
        parse = partial(
            _batches, path, lines, first_line, separator, most, True, options.strip, options.last_row
        )
        # Counting the rows of a file that may be past a limit is far quicker than keeping them.
        if line_count - 1 > MAX_ROWS or separators + line_count > MAX_CELLS:
            _count_ahead(parse, tabbed, options)
        has_quotes = not tabbed or tabbed.are_quoted(n for batch in parse(True) for n in batch.numbers)
        rows = SpooledRows(parse(has_quotes), options.header_row is not None)
    names, indexes, data = find_data(rows.sample, options)
    start = len(rows.sample.rows) - len(data.rows)
    check_size(path, rows=len(rows.numbers) - start, columns=len(names))
    columns = [rows.column(index, start, partial(_tidied, strip=options.strip)) for index in indexes]
    return Columns(
        str(path), names, columns, lambda row: f"line {rows.numbers[start + row]}", separator == ";"
    )


def read_saved(text: str, path: Path, columns: Collection[str]) -> tuple[list[list[str]], str]:
    """The header and rows of a file that we wrote with these columns, and what separates its cells now."""
    text = text.removeprefix("\ufeff")
    lines = _as_lines(text)
    stated, first_line = _stated(text, None, 1)
    expected = set(map(column_name, columns))

    def recognised(row: list[str]) -> int:
        return len(expected.intersection(map(column_name, row)))

    tops = {
        candidate: _parse(path, lines, first_line, candidate, _ROWS_SAMPLED, strict=False).rows
        for candidate in stated or _SEPARATORS
    }
    separator = max(tops, key=lambda candidate: max(map(recognised, tops[candidate]), default=0))
    title = max(range(len(tops[separator])), key=lambda n: recognised(tops[separator][n]), default=0)
    # A space that starts a cell is its own, unless the header shows that one follows each separator.
    names = _parse(path, lines, first_line, separator, title + 1, strict=False, strip=False).rows[title:]
    is_spaced = any(name.startswith(" ") for row in names for name in row)
    grid = _parse(path, lines, first_line, separator, MAX_ROWS + _ROWS_SAMPLED, strict=True, strip=is_spaced)
    header, *rows = [list(map(unguarded, row)) for row in grid.rows[title:]] or [[]]
    while header and not header[-1].strip():
        header.pop()
    for row in rows:
        if any(row[len(header) :]):
            raise DataError(f"the row that starts with {row[0][:40]!r} has more cells than the header")
    return [header, *((row + [""] * len(header))[: len(header)] for row in rows)], separator


@contextmanager
def _lines_in(path: Path, decoder: Decoder) -> Iterator[TextIO]:
    """An encoding is guessed from all of a file, so one that is too large to hold has to be known."""
    with opened(path, MAX_DELIMITED_BYTES) as file:
        if path.stat().st_size <= MAX_BYTES:
            yield _as_lines(read_table_text(path, decoder))
            return
        encoding = "utf-8-sig" if decoder.encoding in (None, "utf-8") else decoder.encoding
        try:
            with io.TextIOWrapper(file, encoding) as lines:
                if any("\0" in text for text in _texts(lines)):
                    raise UnicodeError
                lines.seek(0)
                yield lines
        except UnicodeError:
            raise DataError(
                f"{path} is not plain text in {decoder.encoding or 'UTF-8'}, and it is too large for a "
                "guess at its encoding. Save it as UTF-8, or name the right one with encoding=."
            ) from None


def _as_lines(text: str) -> TextIO:
    # StringIO would hold four bytes for each character.
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="\n")


def _texts(lines: TextIO) -> Iterator[str]:
    lines.seek(0)
    return iter(partial(lines.read, MEGABYTE), "")


def _counts(separator: str, lines: TextIO) -> tuple[int, int, int]:
    """The number of separators, of lines and of quotes in the file."""
    separators = line_ends = quotes = 0
    text = ""
    for text in _texts(lines):
        separators += text.count(separator)
        line_ends += text.count("\n")
        quotes += text.count('"')
    return separators, line_ends + (not text.endswith("\n")), quotes


def _outside_quotes(separator: str, lines: TextIO) -> int:
    """How often it stands there. The commas of quoted prose part no cells, nor do those of an empty row."""
    empty_row = re.compile(rf"\n{re.escape(separator)}++(?=\n)")
    count = quotes = 0
    for text in _texts(lines):
        stretches = text.split('"')
        count += empty_row.sub("", '"'.join(stretches[quotes % 2 :: 2])).count(separator)
        quotes += len(stretches) - 1
    return count


def _stated(top: str, separator: str | None, first_line: int) -> tuple[str | None, int]:
    """The separator and the first line to read, where the file starts by naming its separator."""
    if (stated := _SEP_LINE.match(top)) and is_separator(stated[1]):
        return separator or stated[1], max(first_line, 2)
    return separator, first_line


def _tabbed(lines: TextIO, first_line: int, last_line: int | None, most: int) -> TabbedLines | None:
    lines.seek(0)
    tabbed = TabbedLines(islice(lines, first_line - 1, last_line), first_line, most)
    return tabbed if tabbed.has_tabs and tabbed.numbers else None


def _count_ahead(
    parse: Callable[[bool], Iterator[Grid]], tabbed: TabbedLines | None, options: TableOptions
) -> None:
    """Where each line is a row, with quotes or without, only the top has to be parsed."""
    if tabbed and tabbed.are_rows:
        top = next(parse(False))
        with suppress(DataError):
            top = quoted if (quoted := next(parse(True))).numbers == top.numbers else top
        row_count = len(tabbed.numbers)
    else:
        batches = parse(True)
        top = next(batches)
        row_count = len(top.rows) + sum(len(batch.rows) for batch in batches)
    check_size_ahead(top, row_count, options)


def _tidied(cells: Sequence[str], strip: bool) -> list[str]:
    text = "".join(cells)
    if text.isascii() and "'" not in text and "\n" not in text:  # then it comes to this, which is quicker
        return list(map(str.strip, cells) if strip else cells)
    return [tidy(unguarded(cell), strip) for cell in cells]


def _parse(
    path: Path, lines: TextIO, first_line: int, separator: str, most: int, strict: bool, strip: bool = True
) -> Grid:
    whole, *others = _batches(path, lines, first_line, separator, most, strict, strip)
    for batch in others:
        whole.numbers.extend(batch.numbers)
        whole.rows.extend(batch.rows)
    return whole


def _batches(
    path: Path,
    lines: TextIO,
    first_line: int,
    separator: str,
    most: int,
    strict: bool,
    strip: bool,
    last_line: int | None = None,
    has_quotes: bool = True,
) -> Iterator[Grid]:
    """The rows that are not empty, up to `most`. The last batch may have none."""
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    lines.seek(0)
    reader = csv.reader(
        islice(lines, first_line - 1, None),
        delimiter=separator,
        skipinitialspace=strip,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE,
    )
    line = first_line
    for start in range(0, most, _ROWS_AT_ONCE):
        numbers = list[int]()
        rows = list[list[str]]()
        wanted = min(_ROWS_AT_ONCE, most - start)
        try:
            while line <= (last_line or line) and (row := next(reader, None)) is not None:
                if row and (row[0].strip() or "".join(row).strip()):
                    numbers.append(line)
                    rows.append(row)
                line = first_line + reader.line_num
                if len(rows) == wanted:
                    break
        except csv.Error as error:
            if "field limit" not in str(error):
                raise DataError(
                    f"{path}, line {line}: a quote opens a cell and is not closed at the cell's end. "
                    'Put quotes around the whole cell, and write a quote inside it as "".'
                ) from None
            if strict:  # a sample may have been read by the wrong separator, and just ends here
                raise too_long(f"{path}, line {line}: a quote is not closed, or its cell") from None
        yield Grid(str(path), "line", numbers, rows)
        if len(rows) < wanted:
            return


def _find_separator(path: Path, lines: TextIO, first_line: int, may_have_title: bool) -> str:
    """The one that splits most of the first rows evenly. Where none does, there is one column."""
    usual = "\t" if path.suffix.lower() == ".tsv" else ","
    fits = {
        separator: _fit(
            _parse(path, lines, first_line, separator, _ROWS_SAMPLED, strict=False), may_have_title
        )
        for separator in _SEPARATORS
    }
    best = [separator for separator, fit in fits.items() if fit == max(fits.values())]
    if not fits[best[0]] or (usual == "\t" and usual in best):
        return usual
    if len(best) > 1:
        raise DataError(
            f"{path}, line {first_line}: both {best[0]!r} and {best[1]!r} could separate the cells. "
            f"Pass the right one, such as separator={best[1]!r}."
        )
    return best[0]


def _fit(grid: Grid, may_have_title: bool) -> float:
    """The share of rows that split into the same number of cells."""
    widths = list(map(len, grid.rows))
    split = [width for width in widths if width > 1]
    if not split or (widths[0] == 1 and not may_have_title):
        return 0
    first = widths.index(split[0])
    fills_the_rest = len(split) == len(widths) - first
    # A few stray separators in a single column of prose do not make a table.
    if first and len(split) * 2 <= len(widths) and not (fills_the_rest and grid.follows_gap(first)):
        return 0
    if len(set(split)) > 1 and fills_the_rest and not first:
        # A ragged table still beats a character that only its cells hold.
        return 1 - 0.5 / len(widths)
    return max(Counter(split).values()) / len(widths)
