"""A value as the file that a person reads and edits, and that file as a value again."""

import itertools
import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from lineage_dagster.files.formulas import all_guarded
from lineage_dagster.files.long_cells import all_shortened
from lineage_dagster.files.spool import Spool
from lineage_dagster.spec.hashing import digest_blocks, ordered_json
from lineage_dagster.spec.values.table import csv_lines, rows_of
from lineage_dagster.spec.values.value import Value

SUFFIXES = {"text": ".md", "json": ".json", "table": ".csv"}


def to_text(value: Value) -> str:
    if value.kind == "table":
        return "".join(_csv(piece.read(), not n, all_guarded) for n, piece in enumerate(value.pieces()))
    plain = value.plain()
    return json.dumps(plain, indent=2, ensure_ascii=False) + "\n" if value.kind == "json" else str(plain)


def working_blocks(value: Value) -> Iterator[bytes]:
    """As `to_text`, some lines at a time, and with no cell that a spreadsheet would cut."""
    if value.kind == "table":
        return (working_csv(piece.read(), not n) for n, piece in enumerate(value.pieces()))
    return iter([to_text(value).encode()])


def working_csv(piece: bytes, has_header: bool) -> bytes:
    return _csv(piece, has_header, lambda texts: all_guarded(all_shortened(texts))).encode()


def _csv(piece: bytes, has_header: bool, as_written: Callable[[list[str]], list[str]]) -> str:
    rows: list[Any] = rows_of(piece)
    if has_header:
        rows[0] = rows[0]["columns"]
    return csv_lines(rows, as_written)


def with_typed_cells(value: Value, typed: Sequence[tuple[list[Any], dict[int, str]]]) -> Value:
    """The table with the cells that a person typed and that were not taken, for them to put right.

    It goes only into rows that are still as they saw them.
    """
    table = value.plain()
    by_row = {ordered_json(shown): cells for shown, cells in typed}
    for row in table.rows:
        for column, text in by_row.get(ordered_json(row), {}).items():
            row[column] = text
    return Value.of(table)


def as_a_file(text: Spool, suffix: str) -> Spool:
    # Without the mark, Excel reads UTF-8 as the system's own encoding.
    needs_a_mark = suffix == ".csv" and not all(map(bytes.isascii, text))
    return Spool(itertools.chain([BOM_UTF8], text)) if needs_a_mark else text


def text_digest(blocks: Iterable[bytes]) -> str:
    """Of whole lines in UTF-8. It is blind to what editors do unasked: marks, line ends and the last one."""

    def as_compared() -> Iterator[bytes]:
        line_ends = b""
        for position, block in enumerate(blocks):
            lines = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
            lines = lines if position else lines.removeprefix(BOM_UTF8)
            if text := lines.rstrip(b"\n"):
                yield line_ends
                yield text
                line_ends = b""
            line_ends += lines[len(text) :]

    return digest_blocks("working copy", as_compared())
