"""What was saved in a result whose schema has changed since."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.spec.contract import Contract
from lineage_dagster.spec.values.value import Value


def checked_as_typed(typed: Value, then: Any, now: Any, check: Callable[[Value], Value]) -> Value:
    """The value to record. `check` applies today's contract. Raises `Rejected`.

    A row is recorded under the schema that its person saw, and is then judged like a correction that was
    published before the change.
    """
    return check(typed) if then == now else Contract(then).parse(to_text(typed))


def with_earlier_fields(text: str, then: Any, now: Any) -> Value | None:
    """A whole result, if it still has a field that has left the schema since. Raises `Rejected`."""
    gone = (then or {}).get("properties", {}).keys() - (now or {}).get("properties", {}).keys()
    typed = None
    with suppress(ValueError, RecursionError):
        typed = json.loads(text) if gone and now else None
    return Contract(then).parse(text) if isinstance(typed, dict) and gone & typed.keys() else None
