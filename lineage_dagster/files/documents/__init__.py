"""Documents as paragraphs and pictures. The libraries are in the extra `documents`, and load on first use."""

import pkgutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lineage_dagster.errors import DataError
from lineage_dagster.files.documents.content import MAX_CHARACTERS, Paragraph, Picture, Unreadable
from lineage_dagster.files.text import Decoder

_IMAGES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".tif", ".tiff", ".bmp")
NOT_TEXT = (".pdf", ".docx", *_IMAGES)
_READERS = {
    ".pdf": "pdf:read_pdf",
    ".docx": "markup:read_word",
    **dict.fromkeys((".html", ".htm", ".xhtml"), "markup:read_html"),
    **dict.fromkeys((".md", ".markdown"), "markup:read_markdown"),
    **dict.fromkeys((".txt", ".text", ".rst"), "markup:read_plain"),
    **dict.fromkeys(_IMAGES, "pictures:read_image"),
}


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _READERS:
        raise Unreadable(
            "is in no known format. Save it as PDF, .docx, HTML, Markdown, .txt or an image, "
            "or narrow the pattern."
        )


def read_document(data: bytes, suffix: str, decoder: Decoder | None = None) -> Iterator[Paragraph | Picture]:
    """Raises `Unreadable`. Pictures come one at a time, so that none need be held."""
    characters, decoder = 0, decoder or Decoder()
    with _in_our_words(suffix):
        names_its_encoding = "htm" in suffix.lower() and not decoder.encoding
        content = data if suffix.lower() in NOT_TEXT or names_its_encoding else decoder.text(data, "It")
        for part in pkgutil.resolve_name(f"{__name__}.{_READERS[suffix.lower()]}")(content):
            if isinstance(part, Paragraph):
                part = part._replace(text=unicodedata.normalize("NFC", part.text))
                if (characters := characters + len(part.text)) > MAX_CHARACTERS:
                    raise Unreadable(f"is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
            yield part


def read_page(path: Path, number: int) -> tuple[Picture, int]:
    """One page of a PDF as it is printed, and how many pages there are."""
    try:
        with _in_our_words(".pdf"):
            from lineage_dagster.files.documents.pdf import page_picture

            return page_picture(path.read_bytes(), number)
    except Unreadable as problem:
        raise DataError(f"{path.name} {problem}") from None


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
        raise Unreadable("nests its parts too deeply. Save it again as plain text or PDF.") from None
    except Exception as error:  # each library has its own, and lets those of its parsers through
        cause = str(error).partition(" <")[0].rstrip(".")
        raise Unreadable(f"is damaged, or is no {suffix} file ({cause}). Save it again.") from None
