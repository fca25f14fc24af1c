"""The rows of a table value, each read and parsed only when it is asked for."""

import bisect
import io
import itertools
import json
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, cast

from lineage_dagster.files.spool import Block, Piece
from lineage_dagster.spec.values.table import Table, rows_of
from lineage_dagster.spec.values.value import Value

_FIRST_TEXT = re.compile(r'\n\["([^"\\]*)"')


class StoredRows(Sequence[list[Any]]):
    def __init__(self, value: Value) -> None:
        self.value = value
        self._last_split = (-1, list[bytes]())
        self._bounds: dict[int, Sequence[int]] = {}
        """Where the lines start, in each piece of which only a part has been asked for."""

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, position: Any) -> Any:
        picked = range(len(self))[position]
        if isinstance(picked, range):
            return list(map(self.__getitem__, picked))
        return json.loads(self.line(picked))

    def __iter__(self) -> Iterator[list[Any]]:
        return itertools.chain.from_iterable(map(rows_of, self.value.row_blocks()))

    def first_cells(self) -> Iterator[list[Any]]:
        """Each row's first cell, some at a time. Where those are plain text, no other cell is parsed."""
        for block in self.value.row_blocks():
            texts = _FIRST_TEXT.findall(f"\n{block.decode()}")
            yield texts if len(texts) == block.count(b"\n") else [cells[0] for cells in rows_of(block)]

    def line(self, position: int) -> bytes:
        index = bisect.bisect_right(self._starts, position) - 1
        within = position - self._starts[index]
        return self._part_of(index, slice(within, within + 1))

    def lines(self, start: int, stop: int) -> list[bytes]:
        """The lines of these rows, as far as there are any. It is for going through the table in order."""
        lines = []
        for index, within in self._stretches(start, stop):
            lines += self._lines_in(index)[within]
        return lines

    def blocks(self, start: int, stop: int) -> Iterator[Block]:
        """These rows as parts of another table, which can share the whole pieces among them."""
        for index, within in self._stretches(start, stop):
            piece = self._pieces[index]
            was_cut_there = index < len(self._pieces) - 1  # the last one only ends where the table does
            is_whole = within == slice(0, piece.lines) and was_cut_there
            yield piece if is_whole else self._part_of(index, within)

    def pieces(self) -> Iterator[tuple[Piece, range]]:
        """Each with the positions of its rows."""
        for piece, (start, stop) in zip(self._pieces, itertools.pairwise(self._starts), strict=True):
            yield piece, range(max(start, 0), stop)

    @cached_property
    def _pieces(self) -> list[Piece]:
        return self.value.pieces()

    @cached_property
    def _starts(self) -> list[int]:
        """The position of each piece's first line, and then the number of rows. The header is at -1."""
        return list(itertools.accumulate((piece.lines for piece in self._pieces), initial=-1))

    def _stretches(self, start: int, stop: int) -> Iterator[tuple[int, slice]]:
        """Each piece that has any of these rows, and which of its lines they are."""
        index = bisect.bisect_right(self._starts, start) - 1
        stop = min(stop, len(self))
        while start < stop:
            first, end = self._starts[index], min(stop, self._starts[index + 1])
            yield index, slice(start - first, end - first)
            index = index + 1
            start = end

    def _part_of(self, index: int, lines: slice) -> bytes:
        if index not in self._bounds:
            self._bounds[index] = array("q", itertools.accumulate(map(len, self._lines_in(index)), initial=0))
        bounds = self._bounds[index]
        return self._pieces[index].read(bounds[lines.start], bounds[lines.stop])

    def _lines_in(self, index: int) -> list[bytes]:
        known, lines = self._last_split
        if known != index:
            lines = io.BytesIO(self._pieces[index].read()).readlines()
            self._last_split = index, lines
        return lines


def unread(value: Value) -> Table:
    """A table value as a `Table` that holds none of its rows, and whose rows cannot be changed."""
    header = json.loads(value.header)
    return Table(header["columns"], cast(list[list[Any]], StoredRows(value)), header["types"])


def spliced(old: StoredRows, parts: Iterable[range | bytes]) -> Value:
    """A table with the old one's columns, from stretches of its rows and from new lines."""

    def blocks() -> Iterator[Block]:
        yield old.value.header
        for part in joined(parts):
            yield from old.blocks(part.start, part.stop) if isinstance(part, range) else [part]

    return Value.table(blocks())


def joined(parts: Iterable[range | bytes]) -> Iterator[range | bytes]:
    """The same parts, with one range for any that go on from each other."""
    start = stop = 0
    for part in parts:
        if isinstance(part, range) and part.start == stop:
            stop = part.stop
            continue
        if start < stop:
            yield range(start, stop)
        if isinstance(part, range):
            start, stop = part.start, part.stop
        else:
            start = stop
            yield part
    if start < stop:
        yield range(start, stop)
