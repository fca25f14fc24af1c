"""Rewrites a `.doc` file so that anydoc reads what a person sees in it. The offsets are those of [MS-DOC]."""

import io
import re
import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import olefile

from lineage_dagster.files.documents.content import MAX_CHARACTERS, Unreadable, check_limit
from lineage_dagster.files.documents.office import marks
from lineage_dagster.files.documents.office.prepared import ENCRYPTED, Prepared

_VERSION, _FLAGS, _LENGTHS = 0x02, 0x0A, 0x4C
_HEADER_TABLE, _RUN_TABLE, _PIECE_TABLE = 0xF2, 0xFA, 0x1A2
_WORD_97 = 0xC0
_IS_ENCRYPTED = 0x100
_USES_TABLE_1 = 0x200
_IS_NARROW = 1 << 30
_DELETED, _STRUCK, _HIDDEN, _RAISED = 0x0800, 0x0837, 0x083C, 0x2A48
_ON = (1, 0x81)
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, None, 3)
_PAGE = 512
_SOFT_HYPHEN = 0x1F  # which is not read
_SEPARATORS = 6  # of the notes, which come before the headers
_PAGE_FIELD = re.compile(r"\x13\s*(?:NUM|SECTION)?PAGES?\b[^\x13\x15]*\x15", re.IGNORECASE)
_FIELD_CODE = re.compile(r"\x13[^\x13\x14\x15]*[\x14\x15]")


class _Piece(NamedTuple):
    """A stretch of the text, by its place in the file."""

    start: int
    end: int
    width: int
    """The bytes of each character."""


def prepared(data: bytes) -> Prepared:
    with olefile.OleFileIO(output := io.BytesIO(data), write_mode=True) as file:
        stream = bytearray(file.openstream("WordDocument").read())
        [version], [flags] = (struct.unpack_from("<H", stream, at) for at in (_VERSION, _FLAGS))
        if flags & _IS_ENCRYPTED:
            raise Unreadable(ENCRYPTED)
        if version < _WORD_97:
            raise Unreadable("is from Word 95 or earlier. Save it as .docx.")
        if not struct.unpack_from("<II", stream, _PIECE_TABLE)[1]:  # bare text, as some programs write
            return Prepared(data)
        tables = file.openstream("1Table" if flags & _USES_TABLE_1 else "0Table").read()
        pieces = list(_pieces(_table(stream, tables, _PIECE_TABLE)))
        check_limit(
            sum((piece.end - piece.start) // piece.width for piece in pieces), MAX_CHARACTERS, "characters"
        )
        result = Prepared(data)
        _apply_runs(stream, _table(stream, tables, _RUN_TABLE), pieces, result)
        text = "".join(_text(stream, piece) for piece in pieces)
        _add_margins(text, stream, _table(stream, tables, _HEADER_TABLE), result)
        if "FORMCHECKBOX" in text or "FORMDROPDOWN" in text:
            result.left_out.append("the ticks and choices of its form")
        file.write_stream("WordDocument", bytes(stream))
        result.data = output.getvalue()
    return result


def _table(stream: bytearray, tables: bytes, field: int) -> bytes:
    start, size = struct.unpack_from("<II", stream, field)
    return tables[start : start + size]


def _pieces(table: bytes) -> Iterator[_Piece]:
    at = 0
    while table[at] == 1:  # properties come first
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    bounds = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    for index, (first, last) in enumerate(pairwise(bounds)):
        [place] = struct.unpack_from("<I", table, at + 5 + 4 * len(bounds) + 8 * index + 2)
        start, width = ((place - _IS_NARROW) // 2, 1) if place & _IS_NARROW else (place, 2)
        yield _Piece(start, start + (last - first) * width, width)


def _text(stream: bytearray, piece: _Piece) -> str:
    return stream[piece.start : piece.end].decode("cp1252" if piece.width == 1 else "utf-16-le", "replace")


def _properties(stream: bytearray, table: bytes) -> Iterator[tuple[int, int, int, int]]:
    """Each property of each run: its name, its own place, and where the run starts and ends."""
    count = max(len(table) - 4, 0) // 8
    if not count:
        return
    for number in struct.unpack_from(f"<{count}I", table, 4 * count + 4):
        page = (number & 0x3FFFFF) * _PAGE
        bounds = struct.unpack_from(f"<{stream[page + _PAGE - 1] + 1}I", stream, page)
        for index, (start, end) in enumerate(pairwise(bounds)):
            offset = 2 * stream[page + 4 * len(bounds) + index]
            at = page + offset + 1
            last = at + stream[at - 1] if offset else at
            while at + 2 < last:
                [name] = struct.unpack_from("<H", stream, at)
                yield name, at, start, end
                at += 2 + (_OPERAND_SIZES[name >> 13] or stream[at + 2] + 1)


def _apply_runs(stream: bytearray, table: bytes, pieces: list[_Piece], result: Prepared) -> None:
    """Blanks hidden and deleted text. Raised text becomes struck text, which anydoc does tell apart."""
    raised, has_struck = [], False
    for name, at, start, end in _properties(stream, table):
        if name in (_HIDDEN, _DELETED) and stream[at + 2] in _ON:
            for piece in pieces:
                for place in range(max(start, piece.start), min(end, piece.end), piece.width):
                    character = slice(place, place + piece.width)
                    if int.from_bytes(stream[character], "little") >= ord(" "):  # not a mark of structure
                        stream[character] = _SOFT_HYPHEN.to_bytes(piece.width, "little")
        elif name == _RAISED and stream[at + 2] == 1:
            raised.append(at)
        has_struck |= name == _STRUCK and stream[at + 2] in _ON
    if raised and has_struck:
        result.left_out.append("the marks around its raised characters")
    elif raised:
        result.struck_is_raised = True
        for at in raised:
            struct.pack_into("<H", stream, at, _STRUCK)


def _add_margins(text: str, stream: bytearray, table: bytes, result: Prepared) -> None:
    """Each section has two headers, two footers, and then the header and the footer of its first page."""
    body, footnotes, margins = struct.unpack_from("<3I", stream, _LENGTHS)
    text = text[body + footnotes : body + footnotes + margins]
    bounds = struct.unpack_from(f"<{len(table) // 4}I", table)[_SEPARATORS:]
    for index, (start, end) in enumerate(pairwise(bounds)):
        shown = _FIELD_CODE.sub("", _PAGE_FIELD.sub(marks.PAGE_NUMBER, text[start:end]))
        lines = result.headers if index % 6 in (0, 1, 4) else result.footers
        for line in shown.split("\r"):
            line = " ".join(re.sub(r"[\x00-\x20]", " ", marks.resolved(line.replace("\x1f", ""))).split())
            if line and line not in lines:
                lines.append(line)
