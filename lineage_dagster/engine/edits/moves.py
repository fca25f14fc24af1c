"""A correction follows its input to another id."""

from collections.abc import Collection, Sequence

from lineage_dagster.engine.edits.destinations import Move, find_moves
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.spec.values.merge import merge
from lineage_dagster.store.acts import FOLLOWED_FROM, WENT_TO, Correction, Edit
from lineage_dagster.store.records import AUTOMATIC, Decision
from lineage_dagster.store.standing import Standing


def follow_rows(view: StepView, decisions: Sequence[Decision]) -> Recorder:
    """All corrections leave their old rows before any arrives, as rows may have swapped ids."""
    recorder = Recorder(view, AUTOMATIC)
    resolver = view.resolver(decisions)
    may_move = view.step.has_rows and not view.layout.has_items  # an item follows its passage
    moves = find_moves(view, resolver, view.past.head) if may_move and view.past.head else []
    emptied = [move.correction.row for move in moves if _leave(recorder, resolver, move)]
    leaving = {move.correction.digest for move in moves}
    for row in emptied:
        _fill_again(recorder, resolver, row, leaving)
    standing = Standing([*decisions, *recorder.decisions] if moves else [])
    edits = standing.edits
    for move in moves:
        if move.row not in edits:
            _bring_its_other_questions(recorder, resolver, move)
        _arrive(recorder, move, edits.get(move.row), standing)
        edits |= Standing(recorder.decisions[-1:]).edits
    return recorder


def _leave(recorder: Recorder, resolver: Resolver, move: Move) -> bool:
    """Returns whether it was the row's edit."""
    correction = move.correction
    note = WENT_TO + move.row
    if correction is resolver.standing.of(correction.row).edit:
        recorder.withdraw(correction.row, note, correction.value)
        return True
    if isinstance(correction, Edit):
        recorder.release(correction, note)
    else:
        recorder.dismiss(correction, note)
    return False


def _bring_its_other_questions(recorder: Recorder, resolver: Resolver, move: Move) -> None:
    """A correction that was kept for another question holds for its first too, if that returns."""
    view = recorder.view
    decided = resolver.standing.of(move.correction.row)
    if move.correction is not decided.edit:
        return
    for edit in decided.edits[:-1] if move.is_outdated else decided.edits:
        if view.past.find_value(edit.input_row) and not view.questions.applies(move.row, [edit]):
            recorder.move(edit, move.row, FOLLOWED_FROM + edit.row, overlaps=False)


def _arrive(recorder: Recorder, move: Move, other: Edit | None, standing: Standing) -> None:
    """`other` is the edit that it meets there."""
    view, (correction, row, is_outdated) = recorder.view, move
    note = FOLLOWED_FROM + correction.row
    if is_outdated:
        recorder.move(correction, row, note, overlaps=bool(other and other.value != correction.value))
        return
    value = view.past.value(correction.value)
    writer = correction.person
    overlaps = False
    if other:
        theirs = view.past.value(other.value)
        before = view.past.find_value(correction.before)
        if before and view.questions.applies(row, [other]):
            value, overlaps = merge(before, theirs, value, is_one_cell=True)
        else:
            overlaps = value != theirs
        if not overlaps:
            writer = ", ".join(standing.people_in(other.person, writer))
    now = view.questions.now(row)
    recorder.edit(row, value, now, before=correction.before, writer=writer, note=note, overlaps=overlaps)


def _fill_again(recorder: Recorder, resolver: Resolver, row: str, leaving: Collection[str]) -> None:
    """A correction has left this row, so one that it replaced or held up takes its place."""
    view = recorder.view
    decided = resolver.standing.of(row)

    def applies(correction: Correction) -> bool:
        """Whether the row has its input, even if the prompt has changed."""
        if not view.rows.is_asked(row):
            return False
        has_its_input = view.table_rows.reads_as(row, view.past.input_of(correction))
        return has_its_input or not view.questions.is_stray(correction)

    not_erased = (edit for edit in reversed(decided.replaced) if view.past.find_value(edit.value))
    if edit := next(filter(applies, not_erased), None):
        recorder.restore(edit, "came back to its row")
        return
    held_up = [other for other in decided.overlaps if other.came_from and other.digest not in leaving]
    if held_up:
        waiting = next(filter(applies, held_up), held_up[0])
        recorder.dismiss(waiting, "the edit in its way has left")
        recorder.restore(waiting, waiting.record.message)
