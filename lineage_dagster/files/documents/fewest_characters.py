"""How many characters a text or Markdown file gives at the least, which is far quicker than reading it."""

import re
import unicodedata

from lineage_dagster.errors import DataError
from lineage_dagster.files.documents import MARKDOWN, PLAIN_TEXT
from lineage_dagster.files.documents.content import MAX_CHARACTERS, Unreadable
from lineage_dagster.files.documents.markdown import split_front_matter
from lineage_dagster.files.documents.markdown_limits import check_ahead
from lineage_dagster.files.text import MAX_TEXT_BYTES, Decoder

_EMPHASIS = "*_"
_MARKDOWN_SIGNS = _EMPHASIS + "#>|-=+~`:\\"
_GAP = re.compile(r"\s\s+")


def fewest_characters(data: bytes, suffix: str, decoder: Decoder) -> int:
    """Zero for any other format, and for a file that cannot be read."""
    if suffix not in (*MARKDOWN, *PLAIN_TEXT) or len(data) > MAX_TEXT_BYTES:
        return 0
    try:
        text = decoder.text(data, "It")
        if suffix in MARKDOWN:
            check_ahead(split_front_matter(text)[1])
    except (DataError, Unreadable):
        return 0
    if len(text) > MAX_CHARACTERS:
        return 0
    # Whatever a reader may drop is left out. A single space between two words always stays.
    for sign in _MARKDOWN_SIGNS if suffix in MARKDOWN else _EMPHASIS:
        text = text.replace(sign, "")
    return len(unicodedata.normalize("NFC", _GAP.sub("", text.strip()).replace("\n", "")))
