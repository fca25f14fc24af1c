"""A row that was saved in a table whose schema has changed since."""

from collections.abc import Callable
from typing import Any

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.spec.contract import Contract, Rejected
from lineage_dagster.spec.renamed_fields import new_fields, under_todays_names
from lineage_dagster.spec.values.value import Value


def checked_as_typed(typed: Value, then: Any, now: Any, check: Callable[[Value], Value]) -> Value:
    """The value to record. `check` applies today's contract. Raises `Rejected`.

    A row that suits the schema which its person saw is taken even if it does not suit today's, and is then
    judged like a correction that was published before the change.
    """
    try:
        checked = check(under_todays_names(typed, then, now))
    except Rejected:
        if then == now:
            raise
        return Contract(then).parse(to_text(typed))
    if unseen := new_fields(then, now):  # the check has given these their defaults
        return Value.json({name: cell for name, cell in checked.plain().items() if name not in unseen})
    return checked
