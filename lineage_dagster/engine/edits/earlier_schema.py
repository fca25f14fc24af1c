"""A row that was saved in a table whose schema has changed since."""

from collections.abc import Callable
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
