"""The decisions that a person's instruction asks for."""

from collections.abc import Sequence
from typing import cast

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.edits.acceptance import accept
from lineage_dagster.engine.edits.facts import as_an_edit, on_its_item
from lineage_dagster.engine.edits.items import on_its_list, whole_lists
from lineage_dagster.engine.edits.keeps import keep, roll_back
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.renumbering import renumbering_of
from lineage_dagster.engine.edits.set_aside import name_edits_that_end, set_aside
from lineage_dagster.engine.edits.target import is_taken, target_of, what_has_moved
from lineage_dagster.engine.edits.typed import read_typed, record_typed
from lineage_dagster.engine.instruction import Instruction, Launch
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.conflicts import in_a_list
from lineage_dagster.engine.resolve.evidence.rows import STRUCK
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.settings import current_author
from lineage_dagster.engine.tools.approvals import request_to_settle
from lineage_dagster.engine.tools.begun import check_it_can_be_refused
from lineage_dagster.errors import Stop, UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import AcceptedAnswer, Correction, Overlap
from lineage_dagster.store.keyed_records import InstructionTarget
from lineage_dagster.store.lookup import decision_with_text, find_version
from lineage_dagster.store.records import Action, Decision, now
from lineage_dagster.wording import listed


def instructed(view: StepView, instruction: Instruction, past: Sequence[Decision]) -> Recorder:
    """A repeat asks for none, unless it was left unfinished."""
    run = view.session.run
    what = f"The {instruction.action} of {view.address}"
    # On the review page, whose view is dry, each try has a run of its own.
    launch = view.step_run.launch or Launch([run], now(), is_just_now=view.step_run.is_dry)
    recorder = Recorder(view, instruction.author or current_author(), instruction.message)
    recorder.signed_in = instruction.signed_in
    if is_taken(launch, past):
        view.warnings.append(f"{what} has been carried out already, and is not repeated.")
        return recorder
    target = target_of(view, launch, past)
    if instruction.strike:
        instruction = as_an_edit(view, instruction)
    instruction = on_its_item(view, instruction, target.version, view.standing(past))
    instruction = on_its_list(view, instruction, target.version, view.standing(past))
    is_fresh = bool(launch.runs[0] == run and launch.time)
    is_merged = is_fresh and (instruction.edit is not None or instruction.accept)
    if is_merged or not (moved := what_has_moved(view, instruction, launch, target, past)):
        _record(recorder, instruction, past, target)
        # Whoever gave it may not have seen what this run found in the working copy.
        if not instruction.keep:  # which ends none, though it may rename an edit's fields
            is_rollback = bool(instruction.rollback)
            name_edits_that_end(recorder, past, lambda edit: edit.record.run == run or is_rollback)
        return recorder
    said = f"{what} was not carried out, because {moved}."
    if instruction.edit:
        kept = set_aside(
            view.session, view.address, instruction.edit.encode(), f"an edit that came late: {moved}"
        )
        said += f" Its text is kept: {kept}"
    if is_fresh:
        raise Stop(f"{said} Look at it again, and then decide.")
    view.warnings.append(said)
    return recorder


def _record(
    recorder: Recorder, instruction: Instruction, past: Sequence[Decision], target: InstructionTarget
) -> None:
    view = recorder.view
    resolver = recorder.view.resolver(past)
    on_its_row = (decision for decision in past if instruction.row in ("", decision.row))
    if instruction.approval:
        request = request_to_settle(view.address, past, target.decisions, instruction)
        if instruction.approval == "deny":
            check_it_can_be_refused(view.session.store, view.address, past, request)
        recorder.note_down(cast(Action, instruction.approval), request.row, request.basis)
    elif instruction.resolve == "revise":
        _ask_for_a_revision(recorder, past)
    elif instruction.keep:
        if view.past.head is None:
            raise UsageError(f"{view.address} has no result to keep yet. Run it first.")
        picked = _picked(view, instruction, view.past.head)
        keep(recorder, resolver, None if picked is None else set(picked))
    elif instruction.accept:
        seen = _version_seen(view, instruction, target)
        accept(
            recorder, resolver, seen, _picked(view, instruction, seen), row_by_row=instruction.names_each_row
        )
    elif instruction.resolve:
        _resolve(recorder, resolver, instruction)
    elif instruction.reroll:
        _reroll(recorder, resolver, instruction, target)
    elif instruction.rollback and (unpublished := decision_with_text(on_its_row, instruction.rollback)):
        _restore_text(recorder, unpublished, f"rolled back to {instruction.rollback}")
    elif instruction.rollback:
        roll_back(recorder, resolver, instruction.rollback)
    else:
        record_typed(recorder, instruction, past, target)


def _version_seen(view: StepView, instruction: Instruction, target: InstructionTarget) -> PastVersion:
    return view.past.of(find_version(view.session.store, view.address, instruction.base or target.version))


def _picked(view: StepView, instruction: Instruction, seen: PastVersion) -> list[str] | None:
    """The rows of that version that an instruction names. None if it names none."""
    rows = [*filter(None, [instruction.row]), *instruction.rows]
    if not (rows or instruction.where):
        return None
    if not view.step.has_rows:
        raise UsageError(f"{view.address} has no rows of its own. Leave out --row and --where.")
    if instruction.accept and not instruction.where and all(row in seen.rows for row in rows):
        return list(dict.fromkeys(rows))  # under `explode` these are whole lists, which may have no items
    if not (picked := seen.shown.pick(rows, instruction.where)):
        view.warnings.append(f"No row of {view.address}@{seen.version.number} matches `{instruction.where}`.")
    if instruction.accept and seen.version.unexploded:
        return whole_lists(view, seen, picked)
    return seen.shown.asked(picked)


def _restore_text(recorder: Recorder, unpublished: Decision, note: str) -> None:
    view = recorder.view
    text = to_text(view.past.value(str(unpublished.value)))
    for row, value in read_typed(view, text, view.past.head, unpublished.row).edits.items():
        recorder.edit(row, value, view.questions.now(row), writer=unpublished.written_by, note=note)


def _reroll(
    recorder: Recorder, resolver: Resolver, instruction: Instruction, target: InstructionTarget
) -> None:
    view = recorder.view
    standing = resolver.standing
    rows = [instruction.row]
    if instruction.where or instruction.rows:
        picked = _picked(view, instruction, _version_seen(view, instruction, target)) or []
        rows = list(filter(view.rows.is_asked, picked))
        if instruction.where and (corrected := [row for row in rows if standing.of(row).edit]):
            rows = [row for row in rows if not standing.of(row).edit]
            view.warnings.append(
                f"Not rerolled, as it is corrected: row {listed(corrected)}. Name it with --row."
            )
        if accepted := sorted(filter(resolver.acceptances.of, rows)):
            view.warnings.append(f"This ends the acceptance of row {listed(accepted)}.")
    elif instruction.row in view.rows.ids() and (reason := view.rows.why_left_out(instruction.row)):
        raise UsageError(f"Row {instruction.row} of {view.address} is not asked, as {reason}.")
    _refuse(view, _renumbered(view, instruction, rows))
    if view.rows.kept_inputs:
        view.rows.kept_inputs.ask_anew(rows)
    for row in rows:
        recorder.reroll(row, standing)


def _ask_for_a_revision(recorder: Recorder, past: Sequence[Decision]) -> None:
    view = recorder.view
    resolver = recorder.view.resolver(past, revise_once=True)
    if view.step.has_rows or resolver.standing.of("").overlaps:
        raise UsageError(
            "--revise updates a text whose request has changed. Settle this with --keep or --drop."
        )
    if not resolver.is_outdated(""):
        raise UsageError(f"{view.address} has no edit in conflict. `lineage plan` lists conflicts.")
    if resolver.conflict(""):
        raise UsageError(
            f"{view.address} has no change of words that a model could follow. Use --keep or --drop."
        )
    recorder.note_down("revise")


def _resolve(recorder: Recorder, resolver: Resolver, instruction: Instruction) -> None:
    """The named row, or the step itself. For a table with no row named, those in conflict."""
    view, row = recorder.view, instruction.row
    decided = resolver.standing.of(row)
    corrections: list[Correction] = [*decided.overlaps, *decided.edits[-1:]][:1]
    if not (corrections or row):
        corrections = [conflict.correction for conflict in resolver.conflicts().values()]
    elif not corrections and (conflict := resolver.conflict(row)):
        corrections = [conflict.correction]
    unclear = _renumbered(view, instruction, [row] if row else [made.row for made in corrections])
    if view.step.on_conflict == "fail":  # such a conflict is never published, and its error names today's id
        unclear = [own for own in unclear if not resolver.conflict(own)]
    _refuse(view, unclear)
    if not corrections and instruction.resolve == "drop" and resolver.acceptances.of(row):
        recorder.withdraw(row)
    elif not corrections:
        where = f"Row {row!r} of {view.address}" if row else view.address
        raise UsageError(f"{where} has no edit to resolve. `lineage plan` lists conflicts.")
    if instruction.resolve == "keep":
        corrections = _that_pass(resolver, view, corrections)
    for correction in corrections:
        if isinstance(correction, Overlap):
            recorder.dismiss(correction)
        if instruction.resolve == "keep":
            _let_stand(recorder, resolver, correction)
        elif not isinstance(correction, Overlap):
            recorder.drop(correction.row)


def _that_pass(resolver: Resolver, view: StepView, corrections: Sequence[Correction]) -> list[Correction]:
    """No keep settles an edit that breaks the contract. Raises `Stop` if that leaves nothing to do."""
    passing = []
    refused = []
    for correction in corrections:
        conflict = resolver.conflict(correction.row)
        if conflict and conflict.cause == "broken":
            refused.append(_cannot_stand(view, correction, conflict.problem))
        else:
            passing.append(correction)
    if refused and not passing:
        raise Stop(in_a_list(refused))
    if refused:
        view.warnings.append(in_a_list(refused))
    return passing


def _cannot_stand(view: StepView, correction: Correction, problem: str) -> str:
    return (
        f"{correction.person}'s decision on {view.named(correction.row)} cannot stand: "
        f"{problem.rstrip('.')}. Correct it, or settle it with --drop."
    )


def _renumbered(view: StepView, instruction: Instruction, rows: Sequence[str]) -> list[str]:
    """The ids that mean one input in the published table and another today. A page says which it showed."""
    renumbering = None if instruction.request else renumbering_of(view, view.past.head)
    return list(filter(renumbering.holds_another_row, rows)) if renumbering else []


def _refuse(view: StepView, renumbered: Sequence[str]) -> None:
    if renumbered:
        raise Stop(
            f"The ids of {view.address} have changed since its last version, so row {listed(renumbered)} no "
            "longer holds the input that it shows. Nothing was decided. Run it, look again, and then decide."
        )


def _let_stand(recorder: Recorder, resolver: Resolver, correction: Correction) -> None:
    """An acceptance stays one where the head shows it beside today's passage. Else it becomes an edit."""
    view = recorder.view
    row = correction.row
    note = f"kept by {recorder.author}"
    words = resolver.words_as_shown(correction)
    head = view.past.head
    # One that still lacks a new field is checked once the model has filled that.
    lacks_a_field = words != STRUCK and any(name not in words.plain() for name in resolver.new_fields.of(row))
    if view.step.has_rows and view.layout.evidence and not lacks_a_field:
        try:
            checked = view.rows.check(row, words)
        except Rejected as problem:
            raise Stop(_cannot_stand(view, correction, str(problem))) from None
        # The cell of a field that has gone stays in it, for the field may come back.
        words = checked if checked == STRUCK else Value.json(words.plain() | checked.plain())
    if row and words != STRUCK and (misfit := resolver.misfit_of(correction)):
        view.warnings.append(
            f"Not all of {correction.person}'s decision on {view.named(row)} fits today's fields: {misfit}. "
            "Look at the row, and correct it if need be."
        )
    now = view.questions.now(row)
    if isinstance(correction, AcceptedAnswer) and head and head.request(row) == now.digest:
        recorder.accept([(row, now.digest)], head.version, now, note=note)
    else:
        recorder.carry(correction, words, note)
