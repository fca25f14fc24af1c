"""A picture without what its file says about it: the place, the time, the camera, the author and comments.

Only the parts that draw the picture are copied, so no pixel changes and a plain file keeps every byte.
Pillow would compress it again, and is not installed where a project only imports its readings.
"""

import re
from collections.abc import Iterator

_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_CHUNKS = {
    *(b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"bKGD", b"pHYs"),
    *(b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT"),  # colour
    *(b"acTL", b"fcTL", b"fdAT"),  # animation
}

_WEBP_CHUNKS = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"ANIM", b"ANMF"}
_WEBP_HAS_EXIF_OR_XMP = 0b1100

_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # not restarts, which are part of a scan
_JPEG_END, _JPEG_SCAN, _JPEG_JFIF = 0xD9, 0xDA, 0xE0
_JPEG_COLOUR_SEGMENTS = {0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}

_GIF_FRAME, _GIF_EXTENSION = b",", b"!"
_GIF_DRAWING_EXTENSIONS = (b"!\xf9", b"!\xff\x0bNETSCAPE2.0")  # transparency and timing, and looping


def without_metadata(data: bytes) -> bytes:
    """Of a JPEG, PNG, WebP or GIF file. Any other comes back as it is."""
    if data.startswith(b"\xff\xd8"):
        return b"".join(_jpeg_parts(data))
    if data.startswith(_PNG_START):
        return b"".join(_png_parts(data))
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        body = b"WEBP" + b"".join(_webp_chunks(data))
        return b"RIFF" + len(body).to_bytes(4, "little") + body
    if data.startswith((b"GIF87a", b"GIF89a")):
        return b"".join(_gif_parts(data))
    return data


def _jpeg_parts(data: bytes) -> Iterator[bytes]:
    """A phone puts previews and clips after the end, each with metadata of its own."""
    yield data[:2]
    found = _JPEG_MARKER.search(data, 2)
    while found:
        start = found.start()
        kind = found[0][1]
        if kind == _JPEG_END:
            yield found[0]
            return
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        content = data[start + 4 : end]
        found = _JPEG_MARKER.search(data, end)
        if kind == _JPEG_SCAN:
            yield data[start : found.start() if found else None]
        elif kind == _JPEG_JFIF and content.startswith(b"JFIF\0"):
            yield b"\xff\xe0\x00\x10" + content[:12].ljust(14, b"\0")  # with no thumbnail
        elif kind < _JPEG_JFIF or (
            kind in _JPEG_COLOUR_SEGMENTS and content.startswith(_JPEG_COLOUR_SEGMENTS[kind])
        ):
            yield data[start:end]


def _png_parts(data: bytes) -> Iterator[bytes]:
    yield _PNG_START
    start = len(_PNG_START)
    kind = b""
    while start < len(data) and kind != b"IEND":
        kind = data[start + 4 : start + 8]
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if kind in _PNG_CHUNKS:
            yield data[start:end]
        start = end


def _webp_chunks(data: bytes) -> Iterator[bytes]:
    start = 12
    file_end = min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while start + 8 < file_end:
        kind = data[start : start + 4]
        size = int.from_bytes(data[start + 4 : start + 8], "little")
        end = start + 8 + size + size % 2
        if kind == b"VP8X":
            flags = data[start + 8] & ~_WEBP_HAS_EXIF_OR_XMP
            yield data[start : start + 8] + bytes([flags]) + data[start + 9 : end]
        elif kind in _WEBP_CHUNKS:
            yield data[start:end]
        start = end


def _gif_parts(data: bytes) -> Iterator[bytes]:
    start = 13 + _palette_size(data[10:11])
    yield data[:start]
    while (kind := data[start : start + 1]) not in (b"", b";"):
        if kind == _GIF_FRAME:
            end = _end_of_blocks(data, start + 11 + _palette_size(data[start + 9 : start + 10]))
        elif kind == _GIF_EXTENSION:
            end = _end_of_blocks(data, start + 2)
        else:  # padding
            end = start + 1
        if kind == _GIF_FRAME or data.startswith(_GIF_DRAWING_EXTENSIONS, start):
            yield data[start:end]
        start = end
    yield b";"


def _palette_size(flag_byte: bytes) -> int:
    flags = int.from_bytes(flag_byte)
    return 3 * (2 << (flags & 0b111)) if flags & 0x80 else 0


def _end_of_blocks(data: bytes, start: int) -> int:
    """Each block starts with its length, and an empty one is the last."""
    while start < len(data) and data[start]:
        start += data[start] + 1
    return start + 1
