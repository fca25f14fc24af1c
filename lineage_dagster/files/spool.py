"""Bytes that may be too many for memory, as pieces that several owners can share."""

import bisect
import hashlib
import itertools
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property

from lineage_dagster.errors import DataError

MOST_BYTES_IN_MEMORY = 16 * 1024 * 1024
NAME_BYTES = 16


class _TemporaryFile:
    """It has no name, and lasts as long as any of the pieces in it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._size = 0

    def add(self, data: bytes) -> int:
        """Returns where the data start."""
        with self._lock:
            start = self._file.seek(self._size)
            self._size += self._file.write(data)
            self._file.flush()
        return start

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class Piece:
    """Bytes in memory or, if it is given one, in a file. What is known of them is worked out once."""

    def __init__(self, data: bytes, name: str = "", file: _TemporaryFile | None = None) -> None:
        self.size = len(data)
        self._name = name
        self._place = data if file is None else (file, file.add(data))

    @cached_property
    def lines(self) -> int:
        return self.read().count(b"\n")

    @property
    def name(self) -> str:
        """A hash of the bytes, by which the store and bundles know them."""
        self._name = self._name or hashlib.sha256(self.read()).digest()[:NAME_BYTES].hex()
        return self._name

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        if isinstance(self._place, bytes):
            return self._place[start:stop]
        file, offset = self._place
        return file.read(offset + start, (self.size if stop is None else stop) - start)


Block = bytes | Piece


def bytes_of(block: Block) -> bytes:
    return block.read() if isinstance(block, Piece) else block


class Spool:
    """Pieces, one after another. Past a size, its own go to a temporary file. It iterates as bytes."""

    def __init__(self, blocks: Iterable[Block] = ()) -> None:
        self.pieces: list[Piece] = []
        self._bounds = [0]
        self._own_size = 0
        self._file: _TemporaryFile | None = None
        for block in blocks:
            self.append(block)

    @property
    def size(self) -> int:
        return self._bounds[-1]

    def __iter__(self) -> Iterator[bytes]:
        return map(Piece.read, self.pieces)

    def __eq__(self, other: object) -> bool:
        """Whether the other is, or holds, the same bytes."""
        if not isinstance(other, Spool | bytes):
            return False
        theirs = Spool([Piece(other)]) if isinstance(other, bytes) else other
        places = itertools.pairwise(self._bounds)
        return theirs is self or (
            theirs.size == self.size
            and all(own == theirs.read(*place) for own, place in zip(self, places, strict=True))
        )

    def append(self, block: Block, name: str = "") -> None:
        """A `Piece` is shared, and not copied. `name` is that of new bytes, where it is known."""
        piece = block if isinstance(block, Piece) else self._new_piece(block, name)
        self.pieces.append(piece)
        self._bounds.append(self.size + piece.size)

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        return b"".join(map(bytes_of, self.blocks(start, self.size if stop is None else stop)))

    def blocks(self, start: int, stop: int) -> Iterator[Block]:
        """The bytes between two places. A piece that lies wholly between them comes as it is."""
        for index in range(bisect.bisect_right(self._bounds, start) - 1, len(self.pieces)):
            piece, offset = self.pieces[index], self._bounds[index]
            if offset >= stop:
                break
            since, until = max(start - offset, 0), min(stop - offset, piece.size)
            yield piece if until - since == piece.size else piece.read(since, until)

    def _new_piece(self, data: bytes, name: str) -> Piece:
        self._own_size += len(data)
        try:
            if self._file is None and self._own_size > MOST_BYTES_IN_MEMORY:
                self._file = _TemporaryFile()
            return Piece(data, name, self._file)
        except OSError as error:
            raise DataError(
                f"Cannot keep a large table in a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with room for it."
            ) from None
