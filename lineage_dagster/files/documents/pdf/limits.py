"""The limits on a PDF, found before much time or memory is spent on it."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from lineage_dagster.files.documents.content import MAX_CHARACTERS, MAX_UNPACKED_BYTES, Unreadable
from lineage_dagster.files.text import MEGABYTE

MAX_CHARACTERS_ON_A_PAGE = 500_000
_CHARACTERS_SAMPLED = 1_000_000
_LONGEST_DICTIONARY = 4096
_MOST_FILTERS = 4
_BYTES_TAKEN_ON_TRUST = 100_000  # of fonts and the like, which can unpack to 100 MB at most
_STREAM = re.compile(rb">>\s*stream\r?\n")
_NEVER_UNPACKED_WHOLE = re.compile(rb"/Subtype\s*/Image\b|/Type\s*/EmbeddedFile\b")
_NO_PAGE_CONTENT = re.compile(rb"/(Length1|N)\b|/Subtype\s*/(?!Form)|/Type\s*/(?!XObject)")
_FILTER = re.compile(rb"/(FlateDecode|ASCII85Decode)\b")
_STRING = re.compile(rb"\(([ -'*-\[\]-~]+)|<([0-9A-Fa-f]{4,})")
_CROWDED = f"has a page that is over the limit of {MAX_CHARACTERS_ON_A_PAGE:,} characters. Use more pages."


def check_streams(data: bytes) -> None:
    """PDFium unpacks and lays out a page whole, so what is too large for that is found in the bytes."""
    unpacked, allowance = 0, _BYTES_TAKEN_ON_TRUST
    for dictionary, stream in _streams(data):
        is_content = not _NO_PAGE_CONTENT.search(dictionary)
        characters = 0
        filters = _FILTER.findall(dictionary)[:_MOST_FILTERS]
        if not is_content and len(filters) == 1 and len(stream) <= allowance:
            allowance -= len(stream)
            continue
        for block in _unpacked(stream, filters):
            unpacked += len(block)
            if unpacked > MAX_UNPACKED_BYTES:
                limit = MAX_UNPACKED_BYTES // MEGABYTE
                raise Unreadable(f"is over the limit of {limit} MB once unpacked. Split it.")
            if is_content and (characters or len(block) > MAX_CHARACTERS_ON_A_PAGE):
                strings = _STRING.findall(block)
                characters += sum(len(text) + len(digits) // 4 for text, digits in strings)
                if characters > MAX_CHARACTERS_ON_A_PAGE:
                    raise Unreadable(_CROWDED)


def spread_out(pages: int) -> list[int]:
    """Every page's index, in an order whose start is a fair sample of the document."""
    return sorted(range(pages), key=lambda index: index * 0.6180339887 % 1)


def check_characters(counts: list[int], pages: int) -> None:
    """`counts` holds the characters on each page that has been opened so far."""
    if counts[-1] > MAX_CHARACTERS_ON_A_PAGE:
        raise Unreadable(_CROWDED)
    expected = sum(counts) * pages // len(counts)
    if sum(counts) > _CHARACTERS_SAMPLED and expected > MAX_CHARACTERS:
        raise Unreadable(
            f"has about {round(expected, -5):,} characters, "
            f"and is over the limit of {MAX_CHARACTERS:,}. Split it."
        )


def _streams(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    position = 0
    while found := _STREAM.search(data, position):
        dictionary = data[max(position, found.start() - _LONGEST_DICTIONARY) : found.start()]
        dictionary = dictionary.rpartition(b" obj")[2]
        position = data.find(b"endstream", found.end())
        if position < 0:
            position = len(data)
        if not _NEVER_UNPACKED_WHOLE.search(dictionary):
            yield dictionary, data[found.end() : position]


def _unpacked(stream: bytes, filters: list[bytes]) -> Iterator[bytes]:
    """A stream's content in blocks. A damaged or encrypted one ends early, and is left to PDFium."""
    blocks: Iterator[bytes] = (stream[at : at + MEGABYTE] for at in range(0, len(stream), MEGABYTE))
    with suppress(zlib.error, ValueError):
        for position, name in enumerate(filters):
            if name == b"FlateDecode":
                blocks = _inflated(blocks)
            elif position == 0:
                blocks = iter([_from_ascii85(stream)])
        yield from blocks


def _from_ascii85(stream: bytes) -> bytes:
    """`base64.a85decode` would take longer than reading the page."""
    digits = b"".join(stream[: 4 * MEGABYTE].partition(b"~")[0].split()).replace(b"z", b"!!!!!")
    groups = np.frombuffer(digits + b"u" * (-len(digits) % 5), np.uint8).reshape(-1, 5) - 33
    return bytes((groups @ 85 ** np.arange(4, -1, -1)).astype(">u4").tobytes())


def _inflated(blocks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    for block in blocks:
        while block and not inflater.eof:
            yield inflater.decompress(block, MEGABYTE)
            block = inflater.unconsumed_tail
