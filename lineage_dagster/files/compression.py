"""Bytes that may be compressed with gzip or zlib."""

import zlib

GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
WITHOUT_HEADER = -zlib.MAX_WBITS


def inflated(data: bytes, most_bytes: int, window: int = GZIP_OR_ZLIB) -> bytes | None:
    """None unless all of it is compressed in that way, and comes to no more than `most_bytes`."""
    members, room = [], most_bytes
    while data:  # gzip may hold several members
        inflater = zlib.decompressobj(window)
        try:
            members.append(inflater.decompress(data, room + 1))
        except zlib.error:
            return None
        room -= len(members[-1])
        if room < 0 or not inflater.eof:
            return None
        data = inflater.unused_data
    return b"".join(members)
