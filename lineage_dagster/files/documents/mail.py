"""An e-mail: its subject, its people and its date, its body, and then each attachment under its name."""

import email.policy
import io
import mimetypes
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from email.message import EmailMessage
from email.parser import BytesFeedParser
from pathlib import PurePosixPath
from typing import Any, NamedTuple, cast

from lineage_dagster.files.documents import IMAGES, is_known_format, parts_of
from lineage_dagster.files.documents.content import (
    MAX_CHARACTERS,
    LeftOut,
    Paragraph,
    Part,
    Picture,
    Unreadable,
    check_limit,
    check_size,
)
from lineage_dagster.files.documents.fewest_characters import fewest_characters
from lineage_dagster.files.documents.office.package import check_unpacked_size
from lineage_dagster.files.documents.outlook import as_email
from lineage_dagster.files.documents.pictures import read_embedded
from lineage_dagster.files.text import MEGABYTE, Decoder

MAX_MAIL_BYTES = 40 * MEGABYTE
MAX_MAIL_LINES = 1_000_000
MAX_MAIL_PARTS = 500
MAX_NESTED_MAILS = 10

_HEADERS = ("From", "To", "Cc", "Date")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_TOO_DEEP = f"nests its attachments too deeply: the limit is {MAX_NESTED_MAILS}. Save them as files."
_FED_AT_ONCE = 65536


class _Content(NamedTuple):
    """A body, which has no name, or an attachment."""

    name: str
    suffix: str
    data: bytes
    charset: str | None
    is_inline: bool


def read_eml(data: bytes) -> Iterator[Part]:
    return _read(data, ".eml")


def read_msg(data: bytes) -> Iterator[Part]:
    return _read(data, ".msg")


def _read(data: bytes, suffix: str) -> Iterator[Part]:
    check_size(len(data), MAX_MAIL_BYTES, "for an e-mail")
    opener = _Opener()
    pieces = list(opener.pieces(opener.message(data, suffix), depth=0))
    check_unpacked_size(_archives(pieces))  # all together, before any of them is read
    _check_characters([piece for piece in pieces if isinstance(piece, _Content)])
    for piece in pieces:
        if isinstance(piece, _Content):
            yield from _parts(piece)
        else:
            yield piece


def _archives(pieces: list[Paragraph | _Content]) -> Iterator[zipfile.ZipFile]:
    for piece in pieces:
        if isinstance(piece, _Content) and is_known_format(piece.suffix):
            with suppress(zipfile.BadZipFile):
                yield zipfile.ZipFile(io.BytesIO(piece.data))


def _check_characters(contents: list[_Content]) -> None:
    if sum(len(content.data) for content in contents) > MAX_CHARACTERS:
        fewest = sum(fewest_characters(one.data, one.suffix, _decoder(one)) for one in contents)
        check_limit(fewest, MAX_CHARACTERS, "characters")


def _parts(content: _Content) -> Iterator[Part]:
    if content.is_inline and content.suffix in IMAGES:
        yield from read_embedded(content.data, is_beside_text=True)
        return
    if content.name:
        yield Paragraph(f"## Attachment: {content.name}", is_heading=True)
    try:
        if not is_known_format(content.suffix):
            raise Unreadable("is in no known format.")
        parts = list(parts_of(content.data, content.suffix, _decoder(content)))
    except Unreadable as problem:
        if not content.name:
            raise
        cause = str(problem).partition(". ")[0].rstrip(".")
        parts = [Paragraph("(It could not be read.)"), LeftOut(f"the attachment {content.name} (it {cause})")]
    for part in parts:  # an attachment's pages are not the e-mail's
        if isinstance(part, Paragraph):
            yield Paragraph(part.text, part.is_heading)
        else:
            yield part._replace(page=None) if isinstance(part, Picture) else part


def _decoder(content: _Content) -> Decoder:
    """For the charset that the part names, where that fits it."""
    with suppress(LookupError, UnicodeError):
        if content.charset:
            charset = "cp1252" if content.charset == "iso-8859-1" else content.charset  # as mail programs do
            content.data.decode(charset)
            return Decoder(charset)
    return Decoder()


class _Opener:
    """Takes an e-mail and those in it apart, and holds all of them together to the limits."""

    def __init__(self) -> None:
        self._part_count = 0
        self._line_count = 0

    def message(self, data: bytes, suffix: str) -> EmailMessage:
        if suffix == ".msg":
            return as_email(data, self._new_part)
        self._line_count += max(data.count(b"\n"), data.count(b"\r"))
        check_limit(self._line_count, MAX_MAIL_LINES, "lines")
        parser = BytesFeedParser(self._new_part, policy=email.policy.default)
        data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
        for start in range(0, len(data), _FED_AT_ONCE):
            parser.feed(data[start : start + _FED_AT_ONCE])
        message = parser.close()
        if not message.keys():
            raise ValueError("it has no headers")
        return message

    def _new_part(self, **options: Any) -> EmailMessage:
        self._part_count += 1
        check_limit(self._part_count, MAX_MAIL_PARTS, "parts and attachments")
        return _Part(**options)

    def pieces(self, message: EmailMessage, depth: int) -> Iterator[Paragraph | _Content]:
        if depth > MAX_NESTED_MAILS:
            raise Unreadable(_TOO_DEEP)
        if not depth and message.get_content_type() in _ENCRYPTED:
            raise Unreadable("is encrypted or sealed. Save a copy as plain e-mail or as PDF.")
        if subject := _header(message, "Subject"):
            yield Paragraph(f"# {subject}", is_heading=True)
        if lines := [f"{name}: {value}" for name in _HEADERS if (value := _header(message, name))]:
            yield Paragraph("\n".join(lines))
        yield from self._contents(message, depth)

    def _contents(
        self, part: EmailMessage, depth: int, is_in_body: bool = False
    ) -> Iterator[Paragraph | _Content]:
        kind = part.get_content_type()
        name = " ".join((part.get_filename() or "").split())
        suffix = PurePosixPath(name).suffix.lower()
        if not is_known_format(suffix):
            suffix = suffix or mimetypes.guess_extension(kind) or ""
        children = cast(list[EmailMessage], part.get_payload()) if part.is_multipart() else []
        if kind == "multipart/alternative":  # the last is the richest, and the one that a person is shown
            bodies = [child for child in children if child.is_multipart() or child.get_body()]
            children = bodies[-1:] + [
                child for child in children if child not in bodies and child.get_filename()
            ]
        if kind == "message/rfc822" or suffix in (".eml", ".msg"):
            yield Paragraph(f"## Attachment: {name or 'an e-mail'}", is_heading=True)
            for inner in children or [self.message(_payload(part), suffix)]:
                yield from self.pieces(inner, depth + 1)
        elif part.is_multipart():
            for child in children:
                yield from self._contents(child, depth, is_in_body=kind == "multipart/related")
        elif kind not in _SIGNATURES:
            is_inline = is_in_body or not part.is_attachment()
            is_body = is_inline and not name and suffix in (".txt", ".html", ".rtf")
            name = "" if is_body else name or f"unnamed{suffix}"
            yield _Content(name, suffix, _payload(part), part.get_content_charset(), is_inline)


class _Part(EmailMessage):
    """Knows its depth while the e-mail is still being parsed, which slows with each level."""

    depth = 0

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        if payload.depth > 3 * MAX_NESTED_MAILS:  # an e-mail has up to three levels of its own
            raise Unreadable(_TOO_DEEP)
        super().attach(payload)


def _header(message: EmailMessage, name: str) -> str:
    text = " ".join(", ".join(map(str, message.get_all(name, []))).split())
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _payload(part: EmailMessage) -> bytes:
    return cast(bytes, part.get_payload(decode=True) or b"")
