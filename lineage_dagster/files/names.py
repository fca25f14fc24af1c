"""Names that people type loosely, and names that must be safe on disk."""

import hashlib
import itertools
import os
import re
import unicodedata
from pathlib import Path

_MAX_NAME_BYTES = 150
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_UNSAFE = re.compile(r"[^\w .,+=-]|^[. ]|[. ]$|\.(?=provenance$)")


def column_name(typed: str) -> str:
    """One spelling for `Ticket ID`, ` ticket id ` and `ticket_id`."""
    return "_".join(unicodedata.normalize("NFC", typed).lower().split())


def told_apart(names: list[str]) -> list[str]:
    """A name that is repeated gets a number: `labels`, `labels_2`."""
    taken = set(names)
    distinct = dict[str, None]()
    for name in names:
        numbered = (f"{name}_{number}" for number in itertools.count(2))
        free = (candidate for candidate in numbered if candidate not in taken and candidate not in distinct)
        distinct[next(free) if name in distinct else name] = None
    return list(distinct)


def file_name(name: str) -> str:
    """A single, portable path segment. Different names never give the same one."""
    escaped = _UNSAFE.sub(lambda match: _percent_encoded(match[0]), name)
    if _WINDOWS_DEVICES.match(escaped):
        escaped = _percent_encoded(escaped[0]) + escaped[1:]
    if not escaped or len(escaped.encode()) > _MAX_NAME_BYTES:
        return f"{escaped[:30]}~{hashlib.sha256(name.encode()).hexdigest()[:24]}"
    return escaped


def _percent_encoded(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lineage_dagster")
