"""Under `explode`, people act on single items, and their decisions are stored for the whole list."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.edits.earlier_schema import checked_as_typed
from lineage_dagster.engine.edits.saved import Saved
from lineage_dagster.engine.edits.saved_table import SavedTable
from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.items import CorrectedList
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.errors import UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.renamed_fields import renamed_where_clear
from lineage_dagster.spec.steps.explode import Explosion
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.lookup import find_version
from lineage_dagster.store.records import EntryKind
from lineage_dagster.store.standing import Standing
from lineage_dagster.wording import listed


def read_items(view: StepView, table: SavedTable, base: PastVersion) -> Saved:
    shown, rows = base.shown, view.table_rows
    saved = table.read(rows.asks_alike, lambda row, typed: typed)
    corrected = saved.edits
    saved.edits = {}
    items = shown.items()
    for parent in shown.asked(corrected):
        own = [item for item in items[parent] if item in corrected]
        try:
            saved.edits[parent] = _corrected_list(
                view, base, parent, {item: saved.typed_outputs[item] for item in own}
            )
        except Rejected as problem:
            for item in own:
                table.reject(item, str(problem))
    saved.accepted = whole_lists(view, base, saved.accepted, also_seen=corrected)
    saved.confirmed = [row for row in shown.asked(saved.confirmed) if row not in saved.edits]
    saved.withdrawn = shown.asked(saved.withdrawn)
    signed = sorted(saved.signatures.items(), key=lambda pair: (pair[0] in corrected, bool(pair[1])))
    saved.signatures = {shown.parents.get(row, row): name for row, name in signed}
    return saved


def whole_lists(
    view: StepView, base: PastVersion, picked: Sequence[str], also_seen: Collection[str] = ()
) -> list[str]:
    """The lists of which every item is picked, or has been corrected."""
    shown = base.shown
    items = base.shown.items()
    seen = {*picked, *also_seen}
    standing = Standing(view.session.store.decisions.on(view.address))
    for parent in shown.asked(picked):
        if (edit := base.entry(parent, EntryKind.EDIT)) and (explosion := base.layout.explosion):
            seen.update(CorrectedList(explosion, view.past, standing, parent, edit.record).corrected)
    if partly := [parent for parent in shown.asked(picked) if not seen.issuperset(items[parent])]:
        view.warnings.append(
            f"Not accepted, as a list is accepted whole: some of the rows of {listed(partly)}."
        )
    return [parent for parent in shown.asked(picked) if parent not in partly]


def on_its_list(
    view: StepView, instruction: Instruction, seen: str | None, standing: Standing
) -> Instruction:
    """The instruction, with the row that is asked in place of an item."""
    item = instruction.row
    explosion = view.layout.explosion if view.step.has_rows else None
    if not (explosion and item) or instruction.accept or view.rows.can_ask(item):
        return instruction
    if instruction.edit is None:
        was_shown = (
            earlier.version.unexploded and item in earlier.shown.parents for earlier in view.past.history()
        )
        is_an_item = item not in standing.rows and "/" in item and any(was_shown)
        return replace(instruction, row=item.rpartition("/")[0]) if is_an_item else instruction
    base = view.past.of(find_version(view.session.store, view.address, instruction.base or seen))
    base.shown.row(item)
    [parent] = base.shown.asked([item])
    answer = base.answer(parent)
    answer = answer and renamed_where_clear(answer, base.schema, explosion.answer_schema)
    ids = base.shown.items()[parent]
    edit = standing.of(parent).edit
    is_replaced = edit and (not instruction.base or edit.record.run == view.session.run)
    if edit and is_replaced and not base.shows(edit, parent):
        answer = view.past.renamed(view.past.value(edit.value), edit, explosion.answer_schema)
        ids = list(CorrectedList(explosion, view.past, standing, parent, edit.digest).items(answer))
        if item not in ids:
            raise UsageError(f"{edit.person}'s edit has taken out row {item}. Run it, and look again.")
    if not (answer and (cells := _cells_in(explosion, instruction.edit))):
        return replace(instruction, row=parent)  # the contract says what is wrong with the text
    changed = Value.json(explosion.with_cells(answer.plain(), ids.index(item), cells))
    return replace(instruction, row=parent, edit=to_text(changed))


def row_in(base: PastVersion, row: str) -> Value:
    """What a person edits of one row: its answer, or an item's cells."""
    if row in base.table.positions:
        return base.layout.answer_in(base.table.row(row)[base.table.outputs])
    return Value.json(_cells_of(base, row))


def _cells_of(base: PastVersion, item: str) -> dict[str, Any]:
    return dict(zip(base.layout.shown.fields, base.shown.row(item)[base.shown.outputs], strict=True))


def _corrected_list(
    view: StepView, base: PastVersion, parent: str, outputs: Mapping[str, list[Any]]
) -> Value:
    """A list is taken whole or not at all, as its contract covers all of it."""
    explosion = base.layout.explosion
    ids = base.shown.items()[parent]
    before = base.answer(parent)
    assert explosion and before
    answer = before.plain()
    typed = {}
    for item, cells in outputs.items():
        pairs = zip(_cells_of(base, item).items(), cells, strict=True)
        typed[item] = {name: new for (name, old), new in pairs if new != old}
        answer = explosion.with_cells(answer, ids.index(item), typed[item])
    for item, changed in typed.items():
        now = explosion.cells(answer, explosion.items(answer)[ids.index(item)])
        for name, cell in changed.items():
            if now[name] != cell:
                raise Rejected(f"`{name}` is one value for all the rows of {parent}, and was given several")

    def check(whole: Value) -> Value:
        return view.step.contract.parse(whole.data.decode(), base.table.input_record(parent))

    return checked_as_typed(Value.json(answer), base.schema, view.layout.schema, check)


def _cells_in(explosion: Explosion, text: str) -> dict[str, Any]:
    """The cells of an item that a typed text names, if any."""
    with suppress(ValueError):
        if isinstance(cells := json.loads(text), dict):
            if unknown := cells.keys() - explosion.fields.keys():
                raise UsageError(
                    f"An item has no field `{min(unknown)}`. It has: {', '.join(explosion.fields)}."
                )
            return cells
    return {explosion.field: text.strip()} if explosion.field in explosion.fields and text.strip() else {}
