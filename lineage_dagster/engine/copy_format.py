"""A value as the file that a person reads and edits, and that file as a value again."""

import json

from lineage_dagster.files.spreadsheets import guarded
from lineage_dagster.files.text import with_lf
from lineage_dagster.spec.hashing import digest_bytes
from lineage_dagster.spec.table import Table, cell_text
from lineage_dagster.spec.values import Value

SUFFIXES = {"text": ".md", "json": ".json", "table": ".csv"}


def to_text(value: Value) -> str:
    plain = value.plain()
    if value.kind == "table":
        return table_text(plain)
    return json.dumps(plain, indent=2, ensure_ascii=False) + "\n" if value.kind == "json" else str(plain)


def table_text(table: Table) -> str:
    return table.to_csv(lambda cell: guarded(cell_text(cell)))


def to_bytes(text: str, suffix: str) -> bytes:
    # Without the mark, Excel reads UTF-8 as the system's own encoding.
    return text.encode("utf-8-sig" if suffix == ".csv" and not text.isascii() else "utf-8")


def text_digest(text: str) -> str:
    """Blind to what editors do unasked: marks, line ends and the final newline."""
    return digest_bytes("working copy", with_lf(text).removeprefix("\ufeff").rstrip("\n").encode())
