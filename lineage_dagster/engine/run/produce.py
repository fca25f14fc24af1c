"""The way from a step and its inputs to a draft version."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lineage_dagster.engine.calls.recovery import ATTEMPTS
from lineage_dagster.engine.changes import ChangedOutside, Decided, RowsFailed
from lineage_dagster.engine.decisions import decision_states
from lineage_dagster.engine.edits.intake import Intake
from lineage_dagster.engine.edits.set_aside import set_aside
from lineage_dagster.engine.explain import explain
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.makers.base import Maker
from lineage_dagster.engine.makers.registry import editable_maker_for, maker_for
from lineage_dagster.engine.outcome import Outcome
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.tools.approvals import Waiting
from lineage_dagster.errors import LineageError, NoAnswer, Outrun, ReplayMiss, Stop
from lineage_dagster.spec.steps.base import ModelStep, Step
from lineage_dagster.store.records import Decision, trail_value
from lineage_dagster.store.versions import Seen

_MOST_TRIES = 100


def produce(session: Session, step_run: StepRun[Any]) -> Outcome:
    """Work out a step's result. Answers and instructions are stored on the way; the result is not yet."""
    for label in step_run.step.changed_files():
        raise Stop(
            f"{label} changed after this process loaded it. Reload the definitions, or restart "
            f"the worker, and run again."
        )
    if not step_run.step.is_editable:
        return _outcome(maker_for(session, step_run, session.store.versions.head(step_run.address)), [])
    intake = _take_in(session, step_run)
    try:
        outcome = _outcome(intake.maker, intake.decisions)
        _check_reroll(outcome, intake.pending)
    except Waiting:
        intake.store_pending()  # after a reroll, the approval is for a write of the new sample
        raise
    except LineageError:
        if (copy := intake.copy) and any(decision.working_copy for decision in intake.pending):
            set_aside(session, step_run.address, copy.data, f"saved in {copy.label}, and not published yet")
        raise
    head, is_unfinished = (
        intake.maker.head,
        any(decision.action in ("reroll", "revise") for decision in intake.pending),
    )
    outcome.values += intake.values
    outcome.seen = Seen(head.digest if head else None, intake.stored, intake.pending)
    outcome.copy_seen, outcome.has_taken_copy = (
        intake.copy.digest if intake.copy else None,
        intake.has_taken_copy,
    )
    outcome.typed = [(bad.shown, bad.typed) for bad in intake.marks.bad.values() if bad.typed]
    outcome.step_run = step_run if is_unfinished else replace(step_run, instruction=None)
    return outcome


def up_to_date(session: Session, outcome: Outcome) -> Outcome:
    """Made again, from the store, if a person or another run has been quicker."""
    for _ in range(_MOST_TRIES):
        if not (
            outcome.seen
            and outcome.step_run
            and session.store.versions.is_outrun(outcome.draft, outcome.seen)
        ):
            break
        saved = outcome.meter.saved
        outcome = produce(session, outcome.step_run)
        outcome.meter.saved = saved
    return outcome


def _take_in(session: Session, step_run: StepRun[ModelStep]) -> Intake:
    store, address = session.store, step_run.address
    for left in range(_MOST_TRIES, -1, -1):
        with session.copies.locked():
            copy, maker = (
                session.copies.read(address),
                editable_maker_for(session, step_run, store.versions.head(address)),
            )
            intake = Intake(maker, store.decisions.on(address), copy)
        try:
            intake.take(step_run.instruction)
        except Outrun:
            if not left:
                raise
        else:
            break
    return intake


def _outcome(maker: Maker[Step], decisions: Sequence[Decision]) -> Outcome:
    step_run, changes, extra_changes = maker.step_run, maker.changes(decisions), maker.extra_changes()
    try:
        result = maker.make(decision_states(decisions))
    except ReplayMiss as miss:
        why = ", ".join(explain(changes + extra_changes)) or "its code asks for something that is not stored"
        raise ReplayMiss(
            f"{miss} for {maker.address}: {why if maker.head else 'it has no stored version'}. "
            "Run it with LINEAGE_MODE=auto, or import a newer bundle."
        ) from None
    trail = [result.trail or trail_value(result.entries)] if result.entries or result.trail else []
    draft = maker.draft(result, decisions, *trail)
    if result.edit:
        changes = [Decided(result.edit)]
    elif maker.head and not draft.repeats(maker.head):
        unexplained = RowsFailed(were_retried=True) if maker.head.failed_rows else ChangedOutside()
        changes = changes + extra_changes or [unexplained]
    read = [value for given in step_run.inputs.values() for value in given.values]
    failures = [entry for entry in result.entries if entry.kind == "failed"]
    return Outcome(
        draft,
        replace(
            result, entries=failures, values=[], unchanged_answers=()
        ),  # a table's are large, and it may wait long for its turn
        [result.value, *trail, *result.values, *maker.step.parts.values(), *read],
        step_run.meter,
        changes,
        maker.warnings,
        sum(bool(entry.kind in ATTEMPTS and entry.record and entry.problem) for entry in result.entries),
    )


def _check_reroll(outcome: Outcome, pending: Sequence[Decision]) -> None:
    rows = {decision.row for decision in pending if decision.action == "reroll"}
    for entry in outcome.result.entries:
        if entry.scope in rows:
            raise NoAnswer(f"Row {entry.scope} got no new answer, and stays as it was: {entry.problem}")
