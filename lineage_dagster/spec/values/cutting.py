"""Where a large value is cut into pieces: after the lines whose own bytes say so.

A change thus moves no cut but the nearest, and two versions have most of their pieces in common.
"""

from collections.abc import Iterable, Iterator
from zlib import crc32

from lineage_dagster.files.spool import Block, Piece, bytes_of

CUT_FROM_BYTES = 131_072

_LEAST_BYTES = 8_192
_USUAL_BYTES = 24_576
_MOST_BYTES = 131_072


def cut(blocks: Iterable[Block], ending: bytes) -> Iterator[Block]:
    """Each block but the last has to stop just after an `ending`.

    A `Piece` is one that was cut from another value. If a piece starts where it does, it stays as it is.
    """
    rest = b""
    width = len(ending)
    for given in blocks:
        if isinstance(given, Piece) and not rest:
            yield given
            continue
        block = bytes_of(given)
        data = rest + block
        start = 0
        size = len(rest)
        for line in block.split(ending)[:-1]:
            length = len(line) + width
            size += length
            if size >= _LEAST_BYTES and (crc32(line) % _USUAL_BYTES < length or size >= _MOST_BYTES):
                yield data[start : start + size]
                start += size
                size = 0
        rest = data[start:]
    if rest:
        yield rest
