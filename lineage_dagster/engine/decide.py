"""Turn what a person did, in a working copy or by an instruction, into stored decisions."""

import os
from collections.abc import Sequence
from itertools import islice
from typing import Any

from lineage_dagster.engine import explain
from lineage_dagster.engine.history import find_value
from lineage_dagster.engine.maker import Maker
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.settings import current_author
from lineage_dagster.engine.standing import standings
from lineage_dagster.engine.tools.approvals import request_to_settle
from lineage_dagster.engine.work import Instruction
from lineage_dagster.engine.working_copies import Copy
from lineage_dagster.errors import Stop, UsageError
from lineage_dagster.files.text import with_lf
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.hashing import short
from lineage_dagster.spec.steps import ModelStep
from lineage_dagster.spec.values import Value
from lineage_dagster.store.records import Decision, Version

Taken = tuple[list[Decision], list[Value]]


def is_new_edit(session: Session, copy: Copy | None, head: Version | None, past: Sequence[Decision]) -> bool:
    """A copy is an edit when it differs from both its provenance and the head, and is not yet stored."""
    if copy is None or copy.provenance is None or copy.is_untouched:
        return False
    if copy.provenance.get("taken") == copy.digest and any(one.working_copy == copy.digest for one in past):
        return False
    return not copy.shows(session.store.content.value_of(head))


def from_another_store(session: Session, copy: Copy) -> str | None:
    """Says so if the copy is a colleague's version, which came by way of git without its bundle."""
    provenance = copy.provenance or {}
    if not copy.is_untouched or session.store.content.record(Version, provenance["version"]):
        return None
    what = f"{provenance.get('author')}'s edit" if provenance.get("edited") else "a version"
    return f"{copy.label} holds {what} that this store lacks"


def saved_edits(maker: Maker[ModelStep], copy: Copy, past: Sequence[Decision]) -> Taken:
    """The edits in a saved working copy. Each rests on what the person was looking at."""
    content, provenance = maker.session.store.content, copy.provenance or {}
    shown = content.find_value(provenance["content"])
    if shown is None and maker.step.kind != "map":  # another table would make every difference an edit
        shown = content.value_of(maker.head)
    try:
        edits = maker.edits_in(copy.text, shown)
    except Rejected as problem:
        raise Stop(
            f"{copy.label} was edited, but cannot be published: {problem}. "
            "Correct the file, or delete it to get the current version back."
        ) from None
    earlier = _earlier_version_in(maker, copy) if edits else None
    bases = maker.bases_of_copy(
        {"basis": earlier.basis, "version": earlier.digest} if earlier else provenance
    )
    standing = standings(past)
    decisions, values = [], list(edits.values())
    for row, value in edits.items():
        if (current := standing[row].edit) and current.value == value.digest:
            continue
        if maker.has_row(row) and (now := maker.basis(row))[0].digest == bases.get(row):
            values += now
        fields = {"row": row, "basis": bases.get(row), "value": value.digest, "working_copy": copy.digest}
        decisions.append(_decision(maker, "edit", _owner(copy), f"saved in {copy.label}", **fields))
    return decisions, values


def instructed(maker: Maker[ModelStep], instruction: Instruction, past: Sequence[Decision]) -> Taken:
    """The decisions that an instruction asks for."""
    if any(one.run == maker.session.run and not one.working_copy for one in past):
        return [], []  # Dagster is retrying the step
    decisions: list[Decision] = []
    values: list[Value] = []
    author, standing, row = instruction.author or current_author(), standings(past), instruction.row

    def add(action: str, row: str, message: str, **fields: Any) -> None:
        values.extend(now := maker.basis(row))
        fields = {"row": row, "basis": now[0].digest, **fields}
        decisions.append(_decision(maker, action, author, instruction.message or message, **fields))

    if instruction.approval:
        request = request_to_settle(maker.work.address, past, row)
        about = {"row": request.row, "basis": request.basis}
        decisions.append(_decision(maker, instruction.approval, author, instruction.message, **about))
    elif instruction.resolve:
        for edited_row, edit in _edits_to_resolve(maker, instruction, past).items():
            if instruction.resolve == "keep":
                add("edit", edited_row, f"kept the edit by {edit.author}", value=edit.value)
            else:
                add("drop", edited_row, "")
    elif instruction.reroll:
        add("reroll", row, "", sample=standing[row].sample(maker.basis(row)[0].digest) + 1)
    else:
        message = f"rolled back to {instruction.rollback}" if instruction.rollback else ""
        head = None if instruction.rollback else maker.head
        seen = maker.bases_of_copy({"basis": head.basis, "version": head.digest}) if head else {}
        for edited_row, value in _written_edits(maker, instruction).items():
            values.append(value)
            # A first edit rests on the text that it changes, which may be out of date already.
            is_first = seen.get(edited_row) and standing[edited_row].edit is None
            add(
                "edit",
                edited_row,
                message,
                value=value.digest,
                **({"basis": seen[edited_row]} if is_first else {}),
            )
    return decisions, values


def set_aside(session: Session, address: Address, data: bytes, why: str) -> str:
    """Keep bytes that will not be published, and say how to get them back."""
    value = Value.from_bytes("bytes", data)
    kept = Decision(
        **address._asdict(),
        action="set_aside",
        value=value.digest,
        author=current_author(),
        message=why,
        run=session.run,
    )
    if all(one.value != value.digest for one in session.store.decisions.on(address)):
        session.store.decisions.add([kept], [value])
    name = Address(f"{address.asset}@{short(value.digest)}", address.partition)
    return f"`lineage show {name.arguments}` prints it."


def keep_what_was_not_taken(maker: Maker[ModelStep], data: bytes, label: str) -> None:
    if maker.not_taken:
        what = ", ".join(explain.abridged(maker.not_taken))
        kept = set_aside(maker.session, maker.work.address, data, f"not taken from {label}: {what}")
        maker.warnings.append(f"Only output cells can be edited. Not taken from {label}: {what}. {kept}")
        maker.not_taken = []


def _earlier_version_in(maker: Maker[ModelStep], copy: Copy) -> Version | None:
    """An old file may be saved, or checked out, beside a newer provenance file."""
    store = maker.session.store
    recent = islice(store.versions.history(maker.work.address), 4 if copy.path.suffix == ".csv" else 20)
    return next((version for version in recent if copy.shows(store.content.value_of(version))), None)


def _written_edits(maker: Maker[ModelStep], instruction: Instruction) -> dict[str, Value]:
    session, address = maker.session, maker.work.address
    if instruction.rollback:
        try:
            edits = maker.edits_back_to(find_value(session.store, address, instruction.rollback))
        except Rejected as problem:
            raise Stop(f"{address}@{instruction.rollback} cannot be published again: {problem}.") from None
        return {row: value for row, value in edits.items() if maker.has_row(row)}
    text = with_lf(instruction.edit or "")
    try:
        edits = maker.edits_in(text, session.store.content.value_of(maker.head), instruction.row)
        keep_what_was_not_taken(maker, text.encode(), "the edit")
        return edits
    except Rejected as problem:
        kept = set_aside(session, address, text.encode(), f"an edit that was refused: {problem}")
        raise Stop(
            f"The edit of {address} cannot be published: {problem}. Your text is kept: {kept}"
        ) from None


def _edits_to_resolve(
    maker: Maker[ModelStep], instruction: Instruction, past: Sequence[Decision]
) -> dict[str, Decision]:
    """The named row's edit, or the step's own. For a table with no row named, those in conflict."""
    standing, row = standings(past), instruction.row
    if named := standing[row].edit:
        return {row: named}
    edits = {} if row else maker.conflicts(standing)
    if not edits:
        where = f"Row {row!r} of {maker.work.address}" if row else maker.work.address
        raise UsageError(f"{where} has no edit to resolve. `lineage plan` lists conflicts.")
    return edits


def _decision(maker: Maker[ModelStep], action: Any, author: str, message: str, **fields: Any) -> Decision:
    address, run = maker.work.address, maker.session.run
    return Decision(**address._asdict(), action=action, author=author, message=message, run=run, **fields)


def _owner(copy: Copy) -> str:
    """Who saved the file, who need not be the one running the step."""
    try:
        return os.environ.get("LINEAGE_AUTHOR") or copy.path.owner()
    except (KeyError, OSError, NotImplementedError):
        return current_author()
