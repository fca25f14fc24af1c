"""Under `evidence=`, a person may correct one item, add one that the model missed, or strike one out."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.edits.earlier_schema import checked_as_typed
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.saved import BadRow, Saved
from lineage_dagster.engine.edits.saved_table import SavedTable
from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.evidence.rows import STRUCK, EvidenceRows
from lineage_dagster.engine.resolve.evidence.source import Document
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.errors import Stop, UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.renamed_fields import renamed_where_clear
from lineage_dagster.spec.steps.evidence import Cells
from lineage_dagster.spec.values.table import cell_text
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.lookup import find_version
from lineage_dagster.store.standing import Standing

_FEWEST_DELETIONS_DOUBTED = 3


def on_its_item(
    view: StepView, instruction: Instruction, seen: str | None, standing: Standing
) -> Instruction:
    """An edit may give only some of a fact's cells. An edit of a file or an input's row adds an item."""
    rows, name = view.rows, instruction.row
    if not (isinstance(rows, EvidenceRows) and name and instruction.edit):
        return instruction
    cells = None
    with suppress(ValueError, RecursionError):
        cells = json.loads(instruction.edit)
    if not isinstance(cells, dict):
        return instruction  # it is struck out, or else the contract says what is wrong with the text
    if rows.source.has_items and (documents := _documents_named(rows, name)):
        try:
            return replace(instruction, row=rows.add(cells, documents, [name]))
        except Rejected as problem:
            raise Stop(f"The item cannot be added to {view.address}: {problem}.") from None
    if not (instruction.base or seen):
        return instruction
    base = view.past.of(find_version(view.session.store, view.address, instruction.base or seen))
    edit = standing.of(name).edit
    shown = base.answer_under(rows.schema, name) if base.has_answer(name) or rows.source.has_items else None
    if edit and not (base.shows(edit, name) and shown) and not (instruction.base and shown):
        shown = view.past.renamed(view.past.value(edit.value), edit, rows.schema)
    whole = rows.as_decided(name) if shown in (None, STRUCK) else shown.plain()
    whole = {name: cell for name, cell in whole.items() if name in rows.schema["properties"]}
    return replace(instruction, edit=to_text(Value.json(whole | cells)))


def read_facts(view: StepView, table: SavedTable, base: PastVersion) -> Saved:
    """In a table of items, a line with no id is added, and one that is deleted is struck out."""
    rows = view.rows
    assert isinstance(rows, EvidenceRows)

    def checked(row: str, typed: Value) -> Value:
        holder = rows.holding(row, base)
        if not holder.can_ask(row_now := holder.id_now(row, base)):
            raise Rejected("its document has left the source" if base.has_answer(row) else "it holds no item")
        return checked_as_typed(
            typed, base.schema, rows.schema, lambda answer: holder.parse(row_now, to_text(answer), None)
        )

    def is_an_item(row: str) -> bool:
        """A line may also stand for an input's row that failed or is left out."""
        return rows.can_ask(row) or rows.bases.ground_in(base.request(row)) is not None

    saved = table.read(view.table_rows.asks_alike, checked)
    for label, (inputs, typed) in table.new_lines().items():
        try:
            answer = table.answer_in(typed)
            row = _added(rows, renamed_where_clear(answer, base.schema, rows.schema).plain(), inputs, base)
            saved.edits[row] = checked(row, answer)
            if signature := table.signature_in(typed):
                saved.signatures[row] = signature
        except Rejected as problem:
            saved.bad[label] = BadRow(str(problem).rstrip("."), [], {})
    deleted = list(filter(is_an_item, table.deleted))
    if len(deleted) >= _FEWEST_DELETIONS_DOUBTED and 2 * len(deleted) > len(base.rows):
        saved.not_taken.append("the deletion of most rows, as the file may have been filtered or cut short")
    else:
        saved.edits |= dict.fromkeys(deleted, STRUCK)
    return saved


def keep_facts(
    recorder: Recorder, version: PastVersion, rows: Collection[str] | None, note: str = ""
) -> None:
    """Let the model's facts stand as that version has them: in the documents of these rows, or in all."""
    facts = recorder.view.rows
    assert isinstance(facts, EvidenceRows)
    origins = facts.origins_in(version, rows)
    asked = facts.bases.asked
    recorder.values += asked.values
    recorder.keep([(origin, asked.digest) for origin in origins], version.version, note)


def as_an_edit(view: StepView, strike: Instruction) -> Instruction:
    if not (view.step.has_rows and view.layout.has_items):
        raise UsageError(f"{view.address} has no items to strike out. That takes explode= and evidence=.")
    if not strike.row:
        raise UsageError(f"Name the item of {view.address} to strike out, with --row.")
    return replace(strike, strike=False, edit=to_text(STRUCK))


def _added(rows: EvidenceRows, cells: Cells, inputs: Cells, base: PastVersion) -> str:
    """An item goes into today's source, or else into the one that its person saw."""
    seen = rows.as_seen_in(base)
    meant_then = _documents_meant(seen, inputs, base) if seen else []
    if seen and meant_then and all(rows.has_left(seen.origin(document)) for document in meant_then):
        return seen.add(cells, meant_then)
    try:
        return rows.add(cells, _documents_meant(rows, inputs, base) or list(rows.source.documents.values()))
    except Rejected:
        if seen and meant_then:
            with suppress(Rejected):
                return seen.add(cells, meant_then)
        raise


def _documents_meant(rows: EvidenceRows, inputs: Cells, base: PastVersion) -> list[Document]:
    """The input cells that were typed or copied into its line say which document is meant."""
    table = rows.source.table
    names = ["path"] if rows.source.holds_documents else list(inputs)
    wanted = {name: inputs[name].strip() for name in names if inputs.get(name, "").strip()}

    if source_row := wanted.pop(rows.source_column or "", ""):
        *first, last = (table.table.columns[n] for n in table.id_indexes)
        wanted = {name: wanted[name] for name in first if name in wanted} | {last: source_row}

    def is_meant(document: Document) -> bool:
        return [cell_text(cell).strip() for cell in table.cells(document.rows[0], list(wanted))] == [
            *wanted.values()
        ]

    documents = rows.source.documents
    meant = list(filter(is_meant, documents.values()))
    return [documents[rows.id_now(document.name, base)] for document in meant] if source_row else meant


def _documents_named(rows: EvidenceRows, name: str) -> list[Document]:
    """A path comes first, as a file that has been renamed keeps its old one as its id."""
    documents = rows.source.documents.values()
    by_path = [document for document in documents if name == document.label]
    return by_path or [document for document in documents if name in document.rows]
