"""Keep what a person wrote that will not be published."""

from collections.abc import Callable, Sequence

from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.saved import Saved
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.settings import current_author
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import short
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Edit
from lineage_dagster.store.records import Decision
from lineage_dagster.wording import listed


def set_aside(session: Session, address: Address, data: bytes, why: str, author: str = "") -> str:
    """Keep bytes that will not be published, and say how to get them back."""
    value = Value.from_bytes("bytes", data)
    kept = Decision(
        **address._asdict(),
        action="set_aside",
        value=value.digest,
        author=author or current_author(),
        message=why,
        run=session.run,
    )
    if all(earlier.value != value.digest for earlier in session.store.decisions.on(address)):
        session.store.decisions.add([kept], [value])
    return how_to_print(address, value.digest)


def how_to_print(address: Address, value: str) -> str:
    name = Address(f"{address.asset}@{short(value)}", address.partition)
    return f"`lineage show {name.arguments}` prints it."


def name_edits_that_end(
    recorder: Recorder, past: Sequence[Decision], is_unseen: Callable[[Edit], bool]
) -> None:
    view = recorder.view
    before, after = view.standing(past), view.standing([*past, *recorder.decisions])
    for row in dict.fromkeys(decision.row for decision in recorder.decisions):
        edit, now = before.of(row).edit, after.of(row).edit
        if edit and is_unseen(edit) and (now is None or now.value != edit.value):
            where = f" of row {row}" if row else ""
            view.warnings.append(
                f"This replaces {edit.person}'s edit{where}. {how_to_print(view.address, edit.value)}"
            )


def keep_what_was_not_taken(view: StepView, saved: Saved, data: bytes, label: str) -> None:
    def kept(what: str) -> str:
        return set_aside(view.session, view.address, data, f"not taken from {label}: {what}")

    if saved.bad:
        lines = "".join(f"\n  {problem}" for problem in saved.problems)
        view.warnings.append(
            f"Not taken from {label}:{lines}\nAll else is taken. What was typed is kept: "
            f"{kept(f'row {listed(saved.bad)}')}"
        )
    if saved.unclear:
        view.warnings.append(
            f"Did you change {listed(saved.unclear)}? A spreadsheet does the same unasked, so it is not "
            f"taken. If you did, use `lineage edit {view.address.arguments} --row ID`. "
            f"Your file is kept: {kept('a cell that looks resaved')}"
        )
    if saved.decided_since:
        what = f"row {listed(saved.decided_since)}"
        view.warnings.append(
            f"Not taken from {label}, as it would undo a later decision: {what}. To withdraw that, run "
            f"`lineage resolve {view.address.arguments} --row ID --drop`. Your file is kept: {kept(what)}"
        )
    if saved.not_taken:
        what = listed(saved.not_taken)
        view.warnings.append(f"Only output cells can be edited. Not taken from {label}: {what}. {kept(what)}")
