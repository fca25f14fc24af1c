"""A table's CSV file, in which each piece that the last file already shows is copied from there."""

import bisect
from array import array
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence

from lineage_dagster.engine.artifacts.writing import working_blocks, working_csv
from lineage_dagster.files.spool import Block, Spool
from lineage_dagster.spec.values.stored_rows import joined
from lineage_dagster.spec.values.value import Value

_ALL_BUT_QUOTES_AND_LINE_ENDS = bytes(byte for byte in range(256) if byte not in b'"\n')


def working_blocks_after(table: Value, earlier: Value, file: Spool) -> Iterator[Block]:
    """As `working_blocks`. `file` shows the earlier table exactly, in pieces of whole lines."""
    shown, count = {}, 0
    for piece in earlier.pieces():
        if rb"\r" not in piece.read():  # an editor may have changed that line end unnoticed
            shown[piece.name] = range(count, count + piece.lines)
        count += piece.lines
    records = _Records(file)
    if records.count < count:
        yield from working_blocks(table)
        return
    parts = (
        shown.get(piece.name) or working_csv(piece.read(), has_header=not position)
        for position, piece in enumerate(table.pieces())
    )
    for part in joined(parts):
        if isinstance(part, range):
            yield from file.blocks(records.start_of(part.start), records.start_of(part.stop))
        else:
            yield part


class _Records:
    """Where the records of a CSV file start. A line ends one unless it ends between quotes."""

    def __init__(self, file: Spool) -> None:
        self._file = file
        self.count = 0
        self._counts: list[int] = []
        """For each of the file's pieces, how many records have ended by its end."""
        self._starts: list[tuple[int, bool]] = []
        """For each piece, where it starts, and whether that is between quotes."""
        self._ends: dict[int, Sequence[int]] = {}
        """Where the records end, in each piece that has been looked into."""
        start, is_quoted = 0, False
        for block in file:
            self._starts.append((start, is_quoted))
            marks = block.translate(None, _ALL_BUT_QUOTES_AND_LINE_ENDS).replace(b'""', b"")
            between_quotes = marks.split(b'"')
            self.count += b"".join(between_quotes[is_quoted::2]).count(b"\n")
            self._counts.append(self.count)
            start += len(block)
            is_quoted ^= len(between_quotes) % 2 == 0

    def start_of(self, record: int) -> int:
        if record == 0:
            return len(BOM_UTF8) if self._file.read(0, len(BOM_UTF8)) == BOM_UTF8 else 0
        index = bisect.bisect_left(self._counts, record)
        if index not in self._ends:
            self._ends[index] = array("q", self._ends_in(index))
        ended_later = self._counts[index] - record
        return self._ends[index][-1 - ended_later]

    def _ends_in(self, index: int) -> Iterator[int]:
        place, is_quoted = self._starts[index]
        for line in self._file.pieces[index].read().splitlines(keepends=True):
            place += len(line)
            is_quoted ^= line.count(b'"') % 2 == 1
            if not is_quoted:
                yield place
