"""A value as the file that a person reads and edits, and that file as a value again."""

import json

from lineage_dagster.files.text import with_lf
from lineage_dagster.spec.hashing import digest_bytes
from lineage_dagster.spec.values import Value

SUFFIXES = {"text": ".md", "json": ".json", "table": ".csv"}


def to_text(value: Value) -> str:
    plain = value.plain()
    if value.kind == "table":
        return str(plain.to_csv())
    return json.dumps(plain, indent=2, ensure_ascii=False) + "\n" if value.kind == "json" else str(plain)


def text_digest(text: str) -> str:
    """Blind to what editors do unasked: marks, line ends and the final newline."""
    return digest_bytes("working copy", with_lf(text).removeprefix("\ufeff").rstrip("\n").encode())
