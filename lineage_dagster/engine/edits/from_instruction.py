"""The decisions that a person's instruction asks for."""

from collections.abc import Sequence
from typing import cast

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.decisions import Instruction, Launch, States, decision_states
from lineage_dagster.engine.edits.acceptance import accept, record_marks
from lineage_dagster.engine.edits.keeps import keep, roll_back
from lineage_dagster.engine.edits.rebase import likeliest_base, record_edits, warn_of_an_older_base
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.set_aside import (
    how_to_print,
    keep_what_was_not_taken,
    name_edits_that_end,
    set_aside,
)
from lineage_dagster.engine.edits.target import is_taken, standing_name, target_of, what_has_moved
from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.engine.makers.marks import Marks
from lineage_dagster.engine.settings import current_author
from lineage_dagster.engine.tools.approvals import request_to_settle
from lineage_dagster.errors import Stop, UsageError
from lineage_dagster.files.text import has_conflict_markers, with_lf
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.keyed_records import Target
from lineage_dagster.store.lookup import decision_with_text, find_version
from lineage_dagster.store.records import Action, Decision, Version, now
from lineage_dagster.wording import listed


def instructed(
    maker: EditableMaker[ModelStep], instruction: Instruction, past: Sequence[Decision]
) -> Recorder:
    """A repeat asks for none, unless it was left unfinished."""
    run, what = maker.session.run, f"The {instruction.action} of {maker.address}"
    launch, recorder = (
        maker.step_run.launch or Launch([run], now()),
        Recorder(maker, instruction.author or current_author(), instruction.message),
    )
    if is_taken(launch, past):
        maker.warnings.append(f"{what} has been carried out already, and is not repeated.")
        return recorder
    target = target_of(maker, launch, past)
    instruction = maker.on_asked_rows(instruction, target.version, decision_states(past))
    is_fresh = bool(launch.runs[0] == run and launch.time)
    is_merged = is_fresh and (instruction.edit is not None or instruction.accept)
    if is_merged or not (moved := what_has_moved(maker, instruction, launch, target, past)):
        _record(recorder, instruction, past, target)
        # Whoever gave it may not have seen what this run found in the working copy.
        name_edits_that_end(
            maker, past, recorder.decisions, lambda edit: edit.run == run or bool(instruction.rollback)
        )
        return recorder
    said = f"{what} was not carried out, because {moved}."
    if instruction.edit:
        kept = set_aside(
            maker.session, maker.address, instruction.edit.encode(), f"an edit that came late: {moved}"
        )
        said += f" Its text is kept: {kept}"
    if is_fresh:
        raise Stop(f"{said} Look at it again, and then decide.")
    maker.warnings.append(said)
    return recorder


def _record(recorder: Recorder, instruction: Instruction, past: Sequence[Decision], target: Target) -> None:
    maker, states = recorder.maker, decision_states(past)
    if instruction.approval:
        request = request_to_settle(maker.address, past, target.decisions, instruction)
        recorder.add(cast(Action, instruction.approval), row=request.row, basis=request.basis)
    elif instruction.resolve == "revise":
        _ask_for_a_revision(recorder, states)
    elif instruction.keep:
        keep(recorder, instruction, states)
    elif instruction.accept:
        version = _version_seen(maker, instruction, target)
        accept(recorder, version, maker.rows_named(instruction, version), states)
    elif instruction.resolve:
        _resolve(recorder, instruction, states)
    elif instruction.reroll:
        _reroll(recorder, instruction, states, target)
    elif instruction.rollback and not (unpublished := decision_with_text(past, instruction.rollback)):
        roll_back(recorder, instruction.rollback, states)
    elif instruction.rollback and unpublished:
        text = to_text(maker.value_of(unpublished))
        for edited_row, value in _edits_in(maker, text, maker.head, unpublished.row).items():
            fields = {"value": recorder.hold(value), "writer": unpublished.written_by}
            recorder.add_on_what_is_asked(
                "edit", edited_row, f"rolled back to {instruction.rollback}", **fields
            )
    else:
        _edit(recorder, instruction, past, target)


def _version_seen(maker: EditableMaker[ModelStep], instruction: Instruction, target: Target) -> Version:
    return find_version(maker.session.store, maker.address, instruction.base or target.version)


def _reroll(recorder: Recorder, instruction: Instruction, states: States, target: Target) -> None:
    maker, rows = recorder.maker, [instruction.row]
    if instruction.where or instruction.rows:
        picked = list(
            filter(
                maker.has_row, maker.rows_named(instruction, _version_seen(maker, instruction, target)) or ()
            )
        )
        corrected = [row for row in picked if states[row].edit and instruction.where]
        rows = [row for row in picked if row not in corrected]
        if corrected:
            maker.warnings.append(
                f"Not rerolled, as it is corrected: row {listed(corrected)}. Name it with --row."
            )
        if accepted := sorted(maker.acceptances(states).keys() & rows):
            maker.warnings.append(f"This ends the acceptance of row {listed(accepted)}.")
    elif maker.can_ask(instruction.row) and not maker.has_row(instruction.row):
        raise UsageError(
            f"Row {instruction.row} of {maker.address} does not match where=, so it is not asked."
        )
    maker.ask_anew(rows)
    for row in rows:
        recorder.add_on_what_is_asked(
            "reroll", row, sample=states[row].sample(maker.basis(row)[0].digest) + 1
        )


def _ask_for_a_revision(recorder: Recorder, states: States) -> None:
    maker, state = recorder.maker, states[""]
    if maker.step.has_rows or state.rivals:
        raise UsageError(
            "--revise updates a text whose request has changed. Settle this with --keep or --drop."
        )
    if not state.edit or maker.fits("", state.fits):
        raise UsageError(f"{maker.address} has no edit in conflict. `lineage plan` lists conflicts.")
    maker.is_asked_to_revise = True
    if maker.conflicts(states):
        raise UsageError(
            f"{maker.address} has no change of words that a model could follow. Use --keep or --drop."
        )
    recorder.add("revise")


def _resolve(recorder: Recorder, instruction: Instruction, states: States) -> None:
    """The named row, or the step itself. For a table with no row named, those in conflict."""
    maker, row = recorder.maker, instruction.row
    named = next(iter(states[row].rivals), states[row].edit)
    edits = {row: named} if named else {} if row else maker.conflicts(states)
    if not edits and instruction.resolve == "drop" and row in maker.acceptances(states):
        recorder.add("drop", row=row)
    elif not edits:
        where = f"Row {row!r} of {maker.address}" if row else maker.address
        raise UsageError(f"{where} has no edit to resolve. `lineage plan` lists conflicts.")
    for edited_row, edit in edits.items():
        if edit.action == "overlap":
            recorder.add("dismiss", row=edited_row, value=edit.value)
        if instruction.resolve == "keep":
            recorder.carry(edit, edited_row, f"kept by {recorder.author}")
        elif edit.action != "overlap" and maker.has_row(edited_row):
            recorder.add_on_what_is_asked("drop", edited_row)
        elif edit.action != "overlap":
            recorder.add("drop", row=edited_row)


def _edit(recorder: Recorder, instruction: Instruction, past: Sequence[Decision], target: Target) -> None:
    maker, text, row = recorder.maker, with_lf(instruction.edit or ""), instruction.row
    shown_edit = decision_with_text(past, instruction.base)
    is_named = bool(instruction.base and not shown_edit)
    base = (
        find_version(maker.session.store, maker.address, instruction.base)
        if is_named
        else maker.content.record(Version, target.version)
    )
    if base and is_named:
        maker.content.check_whole(base)
    if not (row or instruction.base):
        nearest, distance = likeliest_base(maker, text, base)
        # An earlier text, whole, is meant as it is. So is any text that undoes only its writer's own words.
        is_own = (
            base and base.edit and base.author == recorder.author and nearest and nearest.basis == base.basis
        )
        if base and nearest and nearest != base and (maker.step.has_rows or (distance and not is_own)):
            warn_of_an_older_base(maker, "The text", nearest, f"edit again with --base {base.number}")
            base = nearest
    at_launch = decision_states(past[: target.decisions])
    edits, states = _edits_in(maker, text, base, row), decision_states(past)
    recorder.signatures = maker.marks.signatures

    shown = instruction.request
    is_as_shown = bool(shown) and shown == standing_name(maker, states, row)

    def seen(edit: Decision | None) -> bool:
        if shown:
            return is_as_shown
        if edit is None or edit.run == maker.session.run:
            return edit is not None
        if shown_edit:
            return edit.value == shown_edit.value
        return not is_named and edit == at_launch[edit.row].edit and (base and base.digest) == target.version

    for edited_row, value in edits.items():
        edit = maker.unless_taken_in(states[edited_row].edit)
        is_known = is_as_shown or (
            not shown
            and (not edit or seen(edit) or maker.value_of(edit) == maker.answer_in(base, edited_row))
        )
        for rival in states[edited_row].rivals if is_known else ():
            recorder.add("dismiss", row=edited_row, value=rival.value)
            maker.warnings.append(
                f"This settles {rival.written_by}'s overlapping edit. {how_to_print(maker.address, rival)}"
            )
        if edit and maker.has_row(edited_row) and is_known and not maker.step.revise:
            # A second edit is a way out of a conflict, so it rests on what is asked now.
            fields = {
                "value": recorder.hold(value),
                "before": str(edit.value),
                "base": base.digest if base else "",
            }
            recorder.add_on_what_is_asked("edit", edited_row, **fields)
        else:
            record_edits(recorder, {edited_row: value}, base, states, seen)
    record_marks(recorder, base, decision_states([*past, *recorder.decisions]))
    keep_what_was_not_taken(maker, text.encode(), "the edit")


def _edits_in(maker: EditableMaker[ModelStep], text: str, base: Version | None, row: str) -> dict[str, Value]:
    try:
        if has_conflict_markers(text):
            raise Rejected("it holds git's conflict markers")
        maker.marks = Marks()
        edits = maker.edits_in(text, None if row else maker.content.value_of(base), row)
        if maker.marks.bad and not (edits or maker.marks.signatures):
            raise Rejected(f"in {'; in '.join(maker.marks.problems)}")
    except Rejected as problem:
        kept = set_aside(maker.session, maker.address, text.encode(), f"an edit that was refused: {problem}")
        raise Stop(
            f"The edit of {maker.address} cannot be published: {problem}. Your text is kept: {kept}"
        ) from None
    return edits
