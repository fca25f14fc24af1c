"""The decisions in a text that a person has passed to `edit`."""

from collections.abc import Sequence

from lineage_dagster.engine.edits.acceptance import record_marks
from lineage_dagster.engine.edits.reading import changes_in, likeliest_base, warn_of_an_older_base
from lineage_dagster.engine.edits.rebase import record_edit
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.saved import Saved
from lineage_dagster.engine.edits.set_aside import how_to_print, keep_what_was_not_taken, set_aside
from lineage_dagster.engine.edits.target import edit_shown, name_of_what_is_shown
from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.errors import Stop, UsageError
from lineage_dagster.files.text import has_conflict_markers, with_lf
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.store.acts import Edit
from lineage_dagster.store.keyed_records import InstructionTarget
from lineage_dagster.store.lookup import find_version
from lineage_dagster.store.records import Decision
from lineage_dagster.store.standing import Standing


def record_typed(
    recorder: Recorder, instruction: Instruction, past: Sequence[Decision], target: InstructionTarget
) -> None:
    view = recorder.view
    text = with_lf(instruction.edit or "")
    row = instruction.row
    shown_edit = edit_shown(view, instruction, past)
    is_base_named = bool(instruction.base and not shown_edit)
    base = view.past.find(target.version)
    if is_base_named:
        base = view.past.of(find_version(view.session.store, view.address, instruction.base))
        view.past.content.check_whole(base.version)
    if base and not (row or instruction.base):
        base = _base_of(recorder, text, base)
    saved = read_typed(view, text, base, row, recorder.author)
    resolver = view.resolver(past)
    recorder.signatures = saved.signatures
    at_launch = view.standing(past[: target.decisions])
    is_as_shown = (
        instruction.request == name_of_what_is_shown(view, resolver.standing, row)
        if instruction.request
        else None
    )

    def has_seen(edit: Edit | None) -> bool:
        if is_as_shown is not None:
            return is_as_shown
        if edit and edit.came_from and not (base and base.shows(edit, edit.row)):
            return False  # they saw another input under this id
        if edit is None or edit.record.run == view.session.run:
            return edit is not None
        if shown_edit:
            return edit.value == shown_edit.value
        is_on_the_target = (base.version.digest if base else None) == target.version
        return not is_base_named and edit == at_launch.of(edit.row).edit and is_on_the_target

    def knows_what_stands(row: str, edit: Edit | None) -> bool:
        if is_as_shown is not None:
            return is_as_shown
        if not edit or has_seen(edit):
            return True
        return bool(base and not shown_edit and view.past.value(edit.value) == base.answer(row))

    has_todays_fields = bool(row) or not (base and view.step.has_rows) or base.schema == view.rows.schema
    for edited, value in saved.edits.items():
        edit = resolver.open_edit(edited)
        if is_known := knows_what_stands(edited, edit):
            for overlap in resolver.standing.of(edited).overlaps:
                recorder.dismiss(overlap)
                view.warnings.append(
                    f"This settles {overlap.person}'s overlapping edit. "
                    f"{how_to_print(view.address, overlap.value)}"
                )
        if edit and is_known and has_todays_fields and view.rows.is_asked(edited) and not view.step.revise:
            # A second edit is a way out of a conflict, so it rests on what is asked now.
            made_on = base.version.digest if base else ""
            recorder.edit(edited, value, view.questions.now(edited), before=edit.value, base=made_on)
        else:
            typed_on = _edit_named(resolver.standing, edited, shown_edit)
            record_edit(recorder, resolver, edited, value, base, has_seen, typed_on=typed_on)
    record_marks(recorder, past, saved, base)
    keep_what_was_not_taken(view, saved, text.encode(), "the edit")


def read_typed(view: StepView, text: str, base: PastVersion | None, row: str, author: str = "") -> Saved:
    """A text that is refused is kept."""
    try:
        if has_conflict_markers(text):
            raise Rejected("it holds git's conflict markers")
        if row and not view.step.has_rows:
            raise UsageError(f"{view.address} has no rows of its own. Leave out --row.")
        if row:
            return Saved({row: view.rows.parse(view.rows.id_now(row, base), text, None)})
        saved = changes_in(view, text, base)
        if saved.bad and not (saved.edits or saved.signatures):
            raise Rejected(f"in {'; in '.join(saved.problems)}")
    except Rejected as problem:
        why = f"an edit that was refused: {problem}"
        kept = set_aside(view.session, view.address, text.encode(), why, author)
        raise Stop(
            f"The edit of {view.address} cannot be published: {problem}. Your text is kept: {kept}"
        ) from None
    return saved


def _edit_named(standing: Standing, row: str, named: Decision | None) -> Edit | None:
    """The row's last edit that has that decision's text."""
    edits = (act for act in reversed(standing.of(row).history) if isinstance(act, Edit))
    return next((edit for edit in edits if named and edit.value == named.value), None)


def _base_of(recorder: Recorder, text: str, presumed: PastVersion) -> PastVersion:
    view, head = recorder.view, presumed.version
    nearest, distance = likeliest_base(view, text, presumed)
    if nearest is None or nearest is presumed:
        return presumed
    # An earlier text, whole, is meant as it is. So is any text that undoes only its writer's own words.
    undoes_own_words = head.edit and head.author == recorder.author and nearest.version.basis == head.basis
    if not view.step.has_rows and (not distance or undoes_own_words):
        return presumed
    warn_of_an_older_base(view, "The text", nearest, f"edit again with --base {head.number}")
    return nearest
