"""Content-addressed values: text, JSON or a table, and never a pickle."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from lineage_dagster.errors import DataError
from lineage_dagster.files.spool import Block, Piece, Spool, bytes_of
from lineage_dagster.files.text import GIGABYTE, MEGABYTE
from lineage_dagster.spec.hashing import digest_blocks, digest_bytes, ordered_json
from lineage_dagster.spec.values.cutting import CUT_FROM_BYTES, cut
from lineage_dagster.spec.values.frame_classes import table_in
from lineage_dagster.spec.values.plain import to_plain
from lineage_dagster.spec.values.table import Table, plain_columns, table_blocks

MAX_VALUE_BYTES = 256 * MEGABYTE
MAX_TABLE_BYTES = GIGABYTE
_CUT_AFTER = {"table": b"\n", "text": b"\n", "json": b"},"}
_BLOCK_BYTES = 32_000  # so few rows that they are freed before the garbage collector looks at them

Kind = Literal["text", "json", "table", "bytes"]
"""`bytes` is only for images, and files that are set aside unread. No step takes or makes it."""


@dataclass(frozen=True, slots=True)
class Value:
    kind: Kind
    body: bytes | Spool = field(repr=False, hash=False)
    """A large table is held as its pieces."""
    digest: str

    @classmethod
    def from_bytes(cls, kind: Kind, data: bytes) -> "Value":
        _check_size(kind, len(data))
        return cls(kind, data, digest_bytes(kind, data))

    @classmethod
    def table(cls, blocks: Iterable[Block]) -> "Value":
        """A table from its lines, some at a time. They are never all in memory."""
        pieces = Spool()
        for piece in cut(blocks, b"\n"):
            pieces.append(piece)
            _check_size("table", pieces.size)
        if pieces.size < CUT_FROM_BYTES:
            return cls.from_bytes("table", pieces.read())
        return cls("table", pieces, digest_blocks("table", pieces))

    @classmethod
    def of(cls, content: Any) -> "Value":
        """The value for any object that can be stored. Raises `DataError` for the rest."""
        with _refusing_what_cannot_be_stored():
            if isinstance(content, str):
                return cls.from_bytes("text", content.encode())
            if table := table_in(content):
                return cls.table(table_blocks(table.columns, table.rows, table.types))
            return cls.json(to_plain(content))

    @classmethod
    def of_columns(cls, names: list[str], columns: Sequence[Iterable[Any]]) -> "Value":
        with _refusing_what_cannot_be_stored():
            plain, types = plain_columns(names, columns)
            return cls.table(table_blocks(names, zip(*plain, strict=True), types))

    @classmethod
    def json(cls, plain: Any) -> "Value":
        return cls.from_bytes("json", ordered_json(plain).encode())

    @property
    def data(self) -> bytes:
        return self.body if isinstance(self.body, bytes) else self.body.read()

    @property
    def size(self) -> int:
        return len(self.body) if isinstance(self.body, bytes) else self.body.size

    def pieces(self) -> list[Piece]:
        """As the store and bundles hold it."""
        if isinstance(self.body, Spool):
            return self.body.pieces
        if len(self.body) < CUT_FROM_BYTES or self.kind not in _CUT_AFTER:
            return [Piece(self.body)]
        return [Piece(bytes_of(part)) for part in cut([self.body], _CUT_AFTER[self.kind])]

    def holds(self, text: bytes) -> bool:
        """Whether one of its lines has this in it."""
        return (
            text in self.body if isinstance(self.body, bytes) else any(text in piece for piece in self.body)
        )

    @property
    def header(self) -> bytes:
        """A table's first line."""
        first = self.body if isinstance(self.body, bytes) else self.body.pieces[0].read()
        return first[: first.index(b"\n") + 1]

    @property
    def row_count(self) -> int:
        return sum(piece.lines for piece in self.pieces()) - 1

    def row_blocks(self) -> Iterator[bytes]:
        """A table's other lines, some at a time."""
        start = len(self.header)
        for piece in [self.body] if isinstance(self.body, bytes) else self.body:
            while start < len(piece):
                stop = piece.find(b"\n", start + _BLOCK_BYTES) + 1 or len(piece)
                yield piece[start:stop]
                start = stop
            start = 0

    def in_pieces(self) -> Iterator[Table]:
        """A table's rows, some at a time."""
        header = self.header
        return (Table.from_lines(header, [block]) for block in self.row_blocks())

    def top(self, size: int = MEGABYTE) -> Table:
        """A table's first rows, which take at least so many bytes if it has them."""
        blocks = []
        for block in self.row_blocks():
            blocks.append(block)
            if (size := size - len(block)) <= 0:
                break
        return Table.from_lines(self.header, blocks)

    def plain(self) -> Any:
        """A new string, JSON structure or `Table`."""
        if self.kind == "table":
            return Table.from_lines(self.header, self.row_blocks())
        return json.loads(self.data) if self.kind == "json" else self.data.decode(errors="replace")

    def native(self) -> Any:
        """What Python code receives: as `plain`, with a DataFrame for a table."""
        plain = self.plain()
        return plain.to_frame() if isinstance(plain, Table) else plain


@contextmanager
def _refusing_what_cannot_be_stored() -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError:
        raise DataError("Cannot store text that holds a lone surrogate. Decode it properly.") from None
    except RecursionError:
        raise DataError("Cannot store a value that contains itself or nests so deeply.") from None


def _check_size(kind: Kind, size: int) -> None:
    if kind == "table" and size > MAX_TABLE_BYTES:
        raise DataError("Cannot store a table of over 1 GB. Split the asset into partitions.")
    if kind != "table" and size > MAX_VALUE_BYTES:
        raise DataError(
            f"Cannot store a value of {size // MEGABYTE:,} MB: the limit is "
            f"{MAX_VALUE_BYTES // MEGABYTE} MB. Split the asset into partitions."
        )
