"""What a body says, apart from how it was spelled."""

import json
import re
from decimal import Decimal
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl

from lineage_dagster.trace.messages import Message, as_text

BOUNDARY = re.compile(r';\s*boundary="?([^";]+)"?', re.IGNORECASE)


class Body(NamedTuple):
    kind: Literal["json", "form", "multipart", "bytes"]
    data: Any
    """Plain JSON data for the first two kinds, and bytes for the others."""


def read_body(message: Message) -> Body:
    content = message.content
    content_type = message.header("content-type")
    # By its looks, since `curl -d` labels JSON as a form.
    if (parsed := read_json(content)) is not None:
        return Body("json", parsed)
    if content_type.lower().startswith("application/x-www-form-urlencoded") and b"=" in content:
        return Body("form", fields(content.decode(errors="surrogateescape")))
    if content_type.lower().startswith("multipart/") and (boundary := BOUNDARY.search(content_type)):
        return Body("multipart", content.replace(b"--" + boundary[1].encode("latin-1"), b"--"))
    return Body("bytes", content)


def fields(encoded: str) -> dict[str, list[str]]:
    """A query or form. The values of one name keep their order, which may matter to a server."""
    by_path: dict[str, list[str]] = {}
    for name, value in parse_qsl(encoded, keep_blank_values=True, errors="surrogateescape"):
        by_path.setdefault(name, []).append(value)
    return by_path


def read_json(data: bytes) -> Any:
    """An object or array, or None if this is not one, or if parsing it would lose something."""
    if data.lstrip()[:1] not in (b"{", b"["):
        return None
    try:
        return json.loads(data, parse_float=_number, object_pairs_hook=_object)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def read_events(message: Message) -> list[Any] | None:
    """The lines of a stream of events or of JSON lines, each parsed if it holds JSON."""
    is_stream = any(kind in message.header("content-type") for kind in ("event-stream", "ndjson", "jsonl"))
    if not is_stream or as_text(content := message.content) is None:
        return None
    lines = (line for line in content.splitlines() if line)
    return [read_json(line.removeprefix(b"data:")) or line.decode() for line in lines]


def _number(text: str) -> int | float:
    number = float(text)
    if Decimal(repr(number)) != Decimal(text):
        raise ValueError("more digits than a float holds")
    return int(Decimal(text)) if number.is_integer() else number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a name is repeated")
    return members
