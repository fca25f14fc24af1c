"""What a person has typed, set against the version that they were shown."""

import math

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.edits.earlier_schema import checked_as_typed
from lineage_dagster.engine.edits.facts import read_facts
from lineage_dagster.engine.edits.items import read_items
from lineage_dagster.engine.edits.saved import Saved
from lineage_dagster.engine.edits.saved_table import SavedTable
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.errors import DataError, UsageError
from lineage_dagster.files.text import MEGABYTE
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.words import distance
from lineage_dagster.store.records import Version

_MOST_BYTES_SEARCHED = 64 * MEGABYTE


def changes_in(view: StepView, text: str, base: PastVersion | None, shown: Value | None = None) -> Saved:
    """A whole text or table. `shown` stands in for a base that this store lacks. Raises `Rejected`."""
    shown = view.past.content.value_of(base.version if base else None) or shown
    if not view.step.has_rows:
        return Saved({"": view.rows.parse("", text, shown or view.past.content.value_of(view.head))})
    rows, contract = view.table_rows, view.step.contract
    if base and base.version.unexploded and shown:
        return read_items(view, _table(text, base), base)
    if base and shown and view.layout.evidence:
        return read_facts(view, _table(text, base), base)
    if base and shown and base.version.step_class.has_rows:
        table = _table(text, base)
    elif shown and shown.kind == "table" and "explode" not in view.step.parts:
        table = SavedTable(text, KeyedTable.of_result(shown, view.layout, str(view.address)), view.layout)
    else:
        raise Rejected("the table that it was made from is not in this store")

    def parse(row: str, typed: Value) -> Value:
        def check(answer: Value) -> Value:
            checked = contract.parse(answer.data.decode(), rows.checked_with(table.inputs_of(row)))
            return rows.typed_with_true_citations(row, checked)

        return checked_as_typed(typed, base.schema, contract.schema, check) if base else check(typed)

    return table.read(rows.asks_alike, parse)


def likeliest_base(
    view: StepView, text: str, presumed: PastVersion | None
) -> tuple[PastVersion | None, float]:
    """The version closest to a text, and its distance. An editor that stayed open may save an old one."""
    content = view.past.content
    shown = content.value_of(presumed.version) if presumed else None
    best = presumed
    least = _distance(view, text, presumed.version, shown) if presumed and shown else math.inf
    tried = {presumed.version.value} if presumed else set()
    searched = 0
    for earlier in view.past.history():
        if (least <= 1 and view.step.has_rows) or searched > _MOST_BYTES_SEARCHED:
            break  # one changed cell is a correction, even if it puts an earlier value back
        if earlier.version.value not in tried and (value := content.value_of(earlier.version)):
            tried.add(value.digest)
            searched += len(value.data)
            if (away := _distance(view, text, earlier.version, value)) < least:
                best, least = earlier, away
    return best, least


def warn_of_an_older_base(view: StepView, label: str, base: PastVersion, fix: str) -> None:
    view.warnings.append(
        f"{label} looks like a copy of version {base.version.number}, so only its changes to that are taken. "
        f"To undo a later change too, {fix}."
    )


def _table(text: str, base: PastVersion) -> SavedTable:
    return SavedTable(text, base.shown, base.layout.shown)


def _distance(view: StepView, text: str, version: Version, shown: Value) -> float:
    """How much a person would have had to change in that version to come to this text."""
    if not view.step.has_rows:
        words = distance(to_text(shown), text)
        return words if words <= distance("", text) else math.inf
    try:
        return _table(text, PastVersion(view.past.content, version)).distance()  # which is not held on to
    except (Rejected, DataError, UsageError):
        return math.inf
