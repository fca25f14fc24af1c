"""A table of plain cells, whose bytes depend on no version of pandas or Arrow."""

import datetime as dt
import io
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from lineage_dagster.errors import DataError
from lineage_dagster.spec.hashing import ordered_json
from lineage_dagster.spec.values.plain import to_plain

if TYPE_CHECKING:
    import pandas as pd

_readable_json = json.JSONEncoder(ensure_ascii=False)
_ROWS_AT_ONCE = 256
_LONG_ROW_BYTES = 2000
_json_with_marks = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=("\r", ":"))
_WORDS = {None: "", True: "true", False: "false"}

# Cells that JSON holds as text. A datetime is also a date, so it is first.
_TEXT_TYPES = {"datetime": dt.datetime, "date": dt.date, "time": dt.time, "decimal": Decimal}


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Any]]
    types: dict[str, str] = field(default_factory=dict)
    """The type of each column whose cells stand for something else, such as dates."""

    @classmethod
    def from_records(cls, records: list[dict[str, Any]]) -> "Table":
        names = list({name: None for record in records for name in record})
        return cls(names, [[record.get(name) for name in names] for record in records])

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame") -> "Table":
        from lineage_dagster.spec.values.frames import columns_of

        names, columns, types = columns_of(frame)
        return cls(names, [list(row) for row in zip(*columns, strict=True)], types)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Table":
        header, _, lines = data.partition(b"\n")
        return cls.from_lines(header, [lines])

    @classmethod
    def from_lines(cls, header: bytes, blocks: Iterable[bytes]) -> "Table":
        stated = json.loads(header)
        rows: list[list[Any]] = []
        for block in blocks:
            own = rows_of(block)
            if len(block) > _LONG_ROW_BYTES * len(own):
                _share_repeated_texts([*rows[-1:], *own])
            rows += own
        return cls(stated["columns"], rows, stated["types"])

    def to_bytes(self) -> bytes:
        return table_bytes(self.columns, self.rows, self.types)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        from lineage_dagster.spec.values.frames import series_of

        columns = ((name, [row[index] for row in self.rows]) for index, name in enumerate(self.columns))
        return pd.DataFrame({name: series_of(cells, self.types.get(name, "")) for name, cells in columns})

    def to_arrow(self) -> Any:
        from lineage_dagster.spec.values.arrow_tables import to_arrow

        return to_arrow(self)

    def to_csv(self) -> str:
        return csv_lines([self.columns, *self.rows])

    def records(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)


def plain_columns(
    names: list[str], columns: Sequence[Iterable[Any]]
) -> tuple[list[Iterable[Any]], dict[str, str]]:
    """The columns with their cells as JSON holds them, and their types. One that is no list holds text."""
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        raise DataError(f"The table has more than one column named {repeated[0]!r}. Rename one.")
    plain = list(columns)
    types = {}
    for index, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if isinstance(cells, list):
            where = f"a cell of column {name!r}"
            plain[index] = held = [cell if type(cell) is str else to_plain(cell, where) for cell in cells]
            if kind := _type_of(cells, held):
                types[name] = kind
    return plain, types


def table_bytes(columns: list[str], rows: Iterable[Sequence[Any]], types: Mapping[str, str]) -> bytes:
    """JSON Lines: a header, then one array for each row."""
    data = io.BytesIO()
    data.writelines(table_blocks(columns, rows, types))
    return data.getvalue()


def table_blocks(
    columns: list[str], rows: Iterable[Sequence[Any]], types: Mapping[str, str]
) -> Iterator[bytes]:
    """As `table_bytes`, some lines at a time."""
    yield header_line(columns, types)
    yield from row_blocks(rows)


def header_line(columns: list[str], types: Mapping[str, str]) -> bytes:
    return f"{ordered_json({'columns': columns, 'types': dict(sorted(types.items()))})}\n".encode()


def row_blocks(rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    waiting = iter(rows)
    while some := list(itertools.islice(waiting, _ROWS_AT_ONCE)):
        yield f"{_json_lines(some)}\n".encode()


def rows_of(lines: bytes) -> list[list[Any]]:
    """The reverse of one of `row_blocks`."""
    rows: list[list[Any]] = json.loads(b"[%s]" % lines[:-1].replace(b"\n", b","))
    return rows


def _share_repeated_texts(rows: list[list[Any]]) -> None:
    """The items of a list each have their parent's cells, of which one copy is enough."""
    for above, row in itertools.pairwise(rows):
        for index, (upper, cell) in enumerate(zip(above, row, strict=False)):
            if type(cell) is str and cell == upper:
                row[index] = upper


def _json_lines(rows: list[Sequence[Any]]) -> str:
    """Rows as JSON Lines, dumped in one go for speed.

    A raw line end, which no text holds, stands for a comma.
    """
    lines = _json_with_marks.encode(rows)[1:-1].split("]\r[")
    if len(lines) != len(rows):  # a cell holds a list of lists
        return "\n".join(map(ordered_json, rows))
    return "]\n[".join(lines).replace("\r", ",")


def lines_of(data: bytes) -> list[bytes]:
    """A table's header, and then each of its rows."""
    return data.split(b"\n")[:-1]


def from_lines(lines: Iterable[bytes]) -> bytes:
    return b"\n".join(itertools.chain(lines, [b""]))


def csv_lines(rows: Sequence[Sequence[Any]], guard: Callable[[list[str]], list[str]] = list) -> str:
    """Rows as CSV, built by column for speed. The `csv` module's quoting differs between Python releases."""
    columns = [_quoted(guard(_texts(cells))) for cells in zip(*rows, strict=True)]
    lines = map(",".join, zip(*columns, strict=True)) if columns else [""] * len(rows)
    return "".join([(line or '""') + "\n" for line in lines])


def cell_text(cell: Any) -> str:
    if cell is None:
        return ""
    return cell if isinstance(cell, str) else _readable_json.encode(cell)


def _texts(cells: Sequence[Any]) -> list[str]:
    return [
        cell if type(cell) is str else _WORDS[cell] if cell is None or type(cell) is bool else cell_text(cell)
        for cell in cells
    ]


def _quoted(texts: list[str]) -> list[str]:
    if not _needs_quotes("".join(texts)):
        return texts
    return ['"' + text.replace('"', '""') + '"' if _needs_quotes(text) else text for text in texts]


def _needs_quotes(text: str) -> bool:
    return "," in text or '"' in text or "\n" in text or "\r" in text  # quicker than a pattern


def _type_of(values: list[Any], cells: list[Any]) -> str | None:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {list, dict} and values != cells:
        from lineage_dagster.spec.values.frames import nested_column_type

        return nested_column_type("", values, cells)
    for name, kind in _TEXT_TYPES.items():
        if kinds and all(issubclass(found, kind) for found in kinds):
            return name
    return None
