"""The way from a step and its inputs to a draft version."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lineage_dagster.engine.calls.unfinished import UnfinishedRuns
from lineage_dagster.engine.changes import Decided
from lineage_dagster.engine.edits.intake import Intake
from lineage_dagster.engine.edits.set_aside import set_aside
from lineage_dagster.engine.explain import explain
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.makers.base import Maker
from lineage_dagster.engine.makers.registry import maker_for, maker_of
from lineage_dagster.engine.outcome import Outcome
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.results import Trail
from lineage_dagster.engine.run.held import held_outcome
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.tools.approvals import Waiting
from lineage_dagster.errors import LineageError, NoAnswer, ReplayMiss, Stop, WriteConflict
from lineage_dagster.spec.steps.base import ModelStep, Step
from lineage_dagster.store.acts import Reroll
from lineage_dagster.store.records import ATTEMPTS, Decision, EntryKind, trail_value
from lineage_dagster.store.standing import Standing
from lineage_dagster.store.versions import Seen

_MOST_TRIES = 100
_TRIES_TO_CATCH_UP = 3


def produce(session: Session, step_run: StepRun[Any]) -> Outcome:
    """Work out a step's result. Answers and instructions are stored on the way; the result is not yet."""
    if changed := step_run.step.changed_files():
        raise Stop(
            f"{changed[0]} changed after this process loaded it. Reload the definitions, or restart "
            "the worker, and run again."
        )
    if held := held_outcome(session, step_run):
        return held
    if not step_run.step.is_editable:
        return _outcome(maker_for(session, step_run, session.store.versions.head(step_run.address)), [])
    intake = _gather_edits(session, step_run)
    view = intake.view
    unfinished = UnfinishedRuns(session.store, view.address, view.head)
    kept_inputs = view.asked_rows.kept_inputs
    step_run.meter.before_paying = lambda: unfinished.add(
        session.run, kept_inputs.now if kept_inputs else None
    )
    try:
        outcome = _outcome(maker_of(view), intake.decisions, unfinished)
        _check_reroll(outcome, intake.pending)
    except Waiting:
        intake.store_pending()  # after a reroll, the approval is for a write of the new sample
        raise
    except LineageError:
        if (copy := intake.copy) and any(decision.working_copy for decision in intake.pending):
            set_aside(session, step_run.address, copy.data, f"saved in {copy.label}, and not published yet")
        raise
    finally:
        step_run.meter.before_paying = None
    outcome.values += intake.values
    outcome.keeps_its_inputs = view.is_frozen
    outcome.seen = Seen(view.head.digest if view.head else None, intake.stored, intake.pending)
    outcome.copy_seen = intake.copy.digest if intake.copy else None
    if intake.saved:
        outcome.has_taken_copy = True
        outcome.typed = [(bad.shown, bad.typed) for bad in intake.saved.bad.values() if bad.typed]
    needs_its_call = any(decision.action in ("reroll", "revise") for decision in intake.pending)
    outcome.step_run = step_run if needs_its_call else replace(step_run, instruction=None)
    return outcome


def up_to_date(session: Session, outcome: Outcome) -> Outcome:
    """Made again, from the store, if a person or another run has been quicker."""
    for tries in range(1, _MOST_TRIES + 1):
        if not (
            outcome.seen
            and outcome.step_run
            and session.store.versions.has_moved_on(outcome.draft, outcome.seen)
        ):
            break
        saved = outcome.meter.saved
        outcome = produce(session, outcome.step_run)
        outcome.meter.saved = saved
        # A team can decide on rows faster than a large table is made, and would hold it up for hours.
        seen = outcome.seen
        if (
            tries >= _TRIES_TO_CATCH_UP
            and outcome.draft.step_class.has_rows
            and seen
            and not seen.new_decisions
        ):
            outcome.seen = seen._replace(leaves_later_ones=True)
    return outcome


def _gather_edits(session: Session, step_run: StepRun[ModelStep]) -> Intake:
    store, address = session.store, step_run.address
    for left in range(_MOST_TRIES, -1, -1):
        with session.copies.locked():
            view = StepView(session, step_run, store.versions.head(address))
            intake = Intake(view, store.decisions.on(address), session.copies.read(address))
        try:
            intake.take(step_run.instruction)
        except WriteConflict:
            if not left:
                raise
        else:
            break
    return intake


def _outcome(
    maker: Maker[Step], decisions: Sequence[Decision], unfinished: UnfinishedRuns | None = None
) -> Outcome:
    step_run = maker.step_run
    changes = maker.changes(decisions)
    extra_changes = maker.extra_changes()
    try:
        result = maker.make(decisions)
    except ReplayMiss as miss:
        why = ", ".join(explain(changes + extra_changes)) or "its code asks for something that is not stored"
        raise ReplayMiss(
            f"{miss} for {maker.address}: {why if maker.head else 'it has no stored version'}. "
            "Run it with LINEAGE_MODE=auto, or import a newer bundle."
        ) from None
    entries, meter = result.trail.entries, step_run.meter
    trail = [result.whole_trail or trail_value(entries)] if entries or result.whole_trail else []
    draft = maker.draft(result, decisions, *trail)
    is_new = not (maker.head and draft.repeats(maker.head))
    if draft.edit:
        changes = [Decided(Standing(decisions).of("").edit)]
    elif maker.head and is_new:
        changes = changes + extra_changes or [maker.unexplained_change()]
    if unfinished and is_new and meter.saved.calls:
        meter.count_as_paid_earlier(unfinished.paid_for(entries, meter, maker.session.run))
    read = [value for given in step_run.inputs.values() for value in given.values]
    values = [result.value, *trail, *result.trail.values, *maker.step.parts.values(), *read]
    rejected = sum(bool(entry.kind in ATTEMPTS and entry.record and entry.problem) for entry in entries)
    # A table's trail is large, and the outcome may wait long for its turn.
    failures = Trail(
        [entry for entry in entries if entry.kind == EntryKind.FAILED], writers=result.trail.writers
    )
    slim = replace(result, trail=failures, whole_trail=None, unchanged_answers=())
    return Outcome(draft, slim, values, meter, changes, maker.warnings, rejected)


def _check_reroll(outcome: Outcome, pending: Sequence[Decision]) -> None:
    rows = {act.row for act in Standing(pending).acts if isinstance(act, Reroll)}
    for entry in outcome.result.trail.entries:
        if entry.scope in rows:
            raise NoAnswer(
                f"Row {entry.scope} of {outcome.draft.address} got no new answer, and stays as it was: "
                f"{entry.problem}"
            )
