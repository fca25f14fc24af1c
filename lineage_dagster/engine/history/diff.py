"""Two versions side by side: what differs in them, and what made them differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.changes import (
    Change,
    ChangedOutside,
    Decided,
    FileChanged,
    NoEarlierVersion,
    Renamed,
    RowsFailed,
    extra_part_changes,
    input_changes,
    part_changes,
)
from lineage_dagster.engine.history.cited_changes import CitedChanges, SentenceChange
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.values.row_ids import row_id
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.word_diff import MarkedWords, word_diff
from lineage_dagster.store.acts import AnyAct, Dismiss, Drop, Keep, Reroll, act_of
from lineage_dagster.store.content import Content
from lineage_dagster.store.lookup import id_columns_of
from lineage_dagster.store.records import Decision, EntryKind, Version
from lineage_dagster.store.standing import Standing, count_incorporated


class CellChange(NamedTuple):
    row: str
    change: Literal["added", "changed", "removed"]
    column: str | None = None
    old: Any = None
    new: Any = None


@dataclass
class Diff:
    old: Version
    new: Version
    causes: list[Change]
    prompts: dict[str, list[MarkedWords]] = field(default_factory=dict)
    words: list[MarkedWords] | None = None
    cells: list[CellChange] | None = None
    """The changed cells of two tables, which have no `words`."""
    sentences: list[SentenceChange] | None = None
    """Under `cites=`, the changed sentences."""


def diff(content: Content, old: Version, new: Version, decisions: Sequence[Decision] = ()) -> Diff:
    compared = Diff(old, new, causes(content, old, new, decisions))
    for name, digest in new.parts.items():
        if old.parts.get(name) != digest and name.startswith(("prompt", "combine", "system", "goal")):
            parts = (content.find_value(side.parts.get(name)) for side in (old, new))
            compared.prompts[name] = word_diff(*(part.plain() if part else "" for part in parts))
    before, after = content.value(old.value), content.value(new.value)
    if before.kind == after.kind == "table":
        compared.cells = list(cell_diff(before.plain(), after.plain(), id_columns_of(content, new)))
    else:
        compared.words = word_diff(to_text(before), to_text(after))
    if "cites" in old.parts and "cites" in new.parts:
        compared.sentences = list(CitedChanges(content, old, new))
    return compared


def causes(
    content: Content, old: Version | None, new: Version, decisions: Sequence[Decision] = ()
) -> list[Change]:
    """Why `new` is not `old`. A drop or a reroll is in no trail, so only the decisions can name it."""
    if old and old.asset != new.asset:
        return [Renamed(old.asset)]
    if (edit := content.record(Decision, new.edit)) and not (old and old.edit == new.edit):
        return [Decided(act_of(edit))]
    if old is None:
        return [NoEarlierVersion("first version" if new.number == 1 else "not imported")]
    if new.step_class.is_source and old.value != new.value:
        return [FileChanged(new.author, "changed")]
    changes = part_changes(content, old.parts, new.parts) or extra_part_changes(
        old.extra_parts, new.extra_parts
    )
    changes += input_changes(old.inputs, new.inputs)
    if old.decided != new.decided:
        made = _new_edits(content, old, new) + _endings(decisions, old, new)
        changes += list(map(Decided, made)) or [Decided(None)]
    if changes or old.digest == new.digest:
        return changes
    return [RowsFailed(were_retried=True) if old.failed_rows else ChangedOutside()]


def _new_edits(content: Content, old: Version, new: Version) -> list[AnyAct]:
    kinds = (EntryKind.EDIT, EntryKind.KEEP, EntryKind.ACCEPT)
    before, after = (
        {entry.record for entry in content.trail(side) if entry.kind in kinds} for side in (old, new)
    )
    return sorted(Standing(content.records(Decision, after - before).values()).acts, key=lambda act: act.row)


def _endings(decisions: Sequence[Decision], old: Version, new: Version) -> list[AnyAct]:
    first, last = count_incorporated(decisions, old), count_incorporated(decisions, new)
    between = [] if first is None or last is None else Standing(decisions).acts[first:last]
    keeps = {act.record.run for act in between if isinstance(act, Keep)}  # a rollback drops, and is a keep
    latest = {act.row: act for act in between if act.record.run not in keeps}
    return [act for act in latest.values() if isinstance(act, Drop | Reroll | Dismiss)]


def cell_diff(old: Table, new: Table, id_columns: Sequence[str]) -> Iterator[CellChange]:
    """Rows that came or went, and each cell that changed. Rows pair by id, else by position."""
    keys = [name for key in id_columns for name in new.columns if column_name(name) == key]
    keys = keys or new.columns[:1] or [""]
    before, after = (
        {row_id([row.get(key) for key in keys]): row for row in table.records()} for table in (old, new)
    )
    if len(before) < len(old.rows) or len(after) < len(new.rows):
        before, after = ({str(n): row for n, row in enumerate(table.records(), 1)} for table in (old, new))
    for name, row in after.items():
        if name not in before:
            yield CellChange(name, "added")
        elif row != before[name]:
            for column in {**before[name], **row}:
                if before[name].get(column) != row.get(column):
                    yield CellChange(name, "changed", column, before[name].get(column), row.get(column))
    yield from (CellChange(name, "removed") for name in before if name not in after)
