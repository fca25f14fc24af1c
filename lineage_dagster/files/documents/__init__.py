"""Documents as paragraphs and pictures. The libraries are in the extra `documents`, and load on first use."""

import pkgutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lineage_dagster.errors import DataError
from lineage_dagster.files.documents.content import (
    MAX_CHARACTERS,
    TOO_DEEP,
    FindStretches,
    LeftOut,
    Paragraph,
    Part,
    Picture,
    PrintedPage,
    Unreadable,
    check_limit,
    check_size,
)
from lineage_dagster.files.text import MAX_TEXT_BYTES, Decoder
from lineage_dagster.wording import listed

READER_VERSION = 2
"""Raise it in a release whose readers make something else of the same bytes. Each file is then read again."""

IMAGES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".tif", ".tiff", ".bmp")
MARKDOWN = (".md", ".markdown")
PLAIN_TEXT = (".txt", ".text", ".rst")
_WEB_PAGES = (".html", ".htm", ".xhtml")
_OFFICE = (
    *(".docx", ".docm", ".dotx", ".doc", ".odt", ".rtf", ".epub"),
    *(".pptx", ".pptm", ".ppsx", ".ppt", ".odp"),
    *(".xlsx", ".xlsm", ".xls", ".ods"),
)
NOT_TEXT = (".pdf", ".msg", *_OFFICE, *IMAGES)
_READERS = {
    ".pdf": "pdf:read_pdf",
    ".eml": "mail:read_eml",
    ".msg": "mail:read_msg",
    **dict.fromkeys(_OFFICE, "office:read_office"),
    **dict.fromkeys((".csv", ".tsv"), "office:read_delimited"),
    **dict.fromkeys(_WEB_PAGES, "web:read_html"),
    **dict.fromkeys(MARKDOWN, "markdown:read_markdown"),
    **dict.fromkeys(PLAIN_TEXT, "plain:read_plain"),
    **dict.fromkeys(IMAGES, "pictures:read_image"),
}


def is_known_format(suffix: str) -> bool:
    return suffix.lower() in _READERS


def check_format(path: Path) -> None:
    if not is_known_format(path.suffix):
        raise Unreadable("is in no known format. Save it as PDF, Word or text, or leave it out.")


def read_document(data: bytes, suffix: str, decoder: Decoder | None = None) -> Iterator[Paragraph | Picture]:
    """Raises `Unreadable`, and leaves its warnings with the decoder.

    Pictures come one at a time, so that none need be held.
    """
    characters = 0
    decoder = decoder or Decoder()
    left_out: dict[str, None] = {}
    for part in parts_of(data, suffix, decoder):
        if isinstance(part, LeftOut):
            left_out[part.what] = None
            continue
        if isinstance(part, Paragraph):
            part = part._replace(text=unicodedata.normalize("NFC", part.text))
            characters += len(part.text)
            check_limit(characters, MAX_CHARACTERS, "characters")
        yield part
    if left_out:
        subject = " It" if decoder.warnings else "It"
        decoder.warnings.append(
            f"{subject} is read without {listed(list(left_out))}. If that matters, save it as a PDF."
        )


def parts_of(data: bytes, suffix: str, decoder: Decoder) -> Iterator[Part]:
    """What the format's own reader gives, for a file or for an attachment."""
    suffix = suffix.lower()
    with _in_our_words(suffix):
        reader = pkgutil.resolve_name(f"{__name__}.{_READERS[suffix]}")
        if suffix in (*NOT_TEXT, ".eml"):
            yield from reader(data)
            return
        check_size(len(data), MAX_TEXT_BYTES, "for text and HTML")
        if suffix in _WEB_PAGES:
            yield from reader(data, decoder)
            return
        text = decoder.text(data, "It")
        check_limit(len(text), MAX_CHARACTERS, "characters")
        yield from reader(text)


def read_page(data: bytes, name: str, number: int, find: FindStretches) -> PrintedPage:
    """One page of a PDF as it is printed."""
    try:
        with _in_our_words(".pdf"):
            from lineage_dagster.files.documents.pdf import printed_page

            return printed_page(data, number, find)
    except Unreadable as problem:
        raise DataError(f"{name} {problem}") from None


@contextmanager
def _in_our_words(suffix: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise DataError(
            f"Reading {suffix} files needs the `documents` extra. In a clone, run: pip install '.[documents]'"
        ) from None
    except Unreadable:
        raise
    except DataError as error:
        raise Unreadable(str(error).removeprefix("It ")) from None
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except Exception as error:  # each library has its own, and lets those of its parsers through
        cause = str(error).partition(" <")[0].rstrip(".")
        raise Unreadable(f"is damaged, or is no {suffix} file ({cause}). Save it again.") from None
