"""Letting results stand that the step would not give now: the current ones, or an earlier version's."""

from collections import defaultdict

from lineage_dagster.engine.decisions import Instruction, States
from lineage_dagster.engine.edits.acceptance import record
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.engine.makers.keeps import keep_table
from lineage_dagster.errors import Stop, UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.store.lookup import find_version
from lineage_dagster.store.records import Decision, Version


def keep(recorder: Recorder, instruction: Instruction, states: States) -> None:
    """One decision for all rows.

    People's edits and acceptances are carried over beside it, so that they stay theirs.
    """
    maker, said = recorder.maker, f"kept by {recorder.author}"
    if maker.head is None:
        raise UsageError(f"{maker.address} has no result to keep yet. Run it first.")
    kept, rows = [], maker.rows_answered_in(maker.head)
    if (named := maker.rows_named(instruction, maker.head)) is not None:
        rows = list(filter(set(named).__contains__, rows))
    recovers_otherwise = bool(maker.extra_changes())  # as with a new fallback, which moves no basis
    for row in rows:
        now, edit = maker.rests_on(row), states[row].edit
        if edit and (maker.head.took_in != edit.digest or maker.head.spans):
            if not maker.fits(row, states[row].fits) and not (
                maker.head.took_in and maker.rests_on(row, maker.head) == now
            ):
                recorder.carry(edit, row, said)
        elif maker.rests_on(row, maker.head) != now or (recovers_otherwise and not edit):
            if edit:  # revisions have left none of its words
                recorder.add_on_what_is_asked("drop", row, said)
            kept.append((row, now["basis"]))
    if kept:
        recorder.add(
            "keep", value=recorder.hold(keep_table(kept)), base=maker.head.digest, reads=maker.reads()
        )
    _carry_acceptances(recorder, maker.head, kept, states)


def _carry_acceptances(
    recorder: Recorder, head: Version, kept: list[tuple[str, str]], states: States
) -> None:
    maker, by_reviewer = recorder.maker, defaultdict(list)
    shown, acceptances = maker.accepted_in(head), maker.acceptances(states)
    for row, basis in kept:
        acceptance = next(
            (one for one in acceptances.get(row, ()) if one.decision.digest == shown.get(row)), None
        )
        if acceptance and not maker.acceptance_in_force(row, [acceptance]):
            then = maker.rests_on(row, head)
            # One whose answer only came out the same was not made on the question that is kept.
            if maker.question(acceptance.basis, acceptance.decision.parts) == maker.question(
                then["basis"], then["parts"]
            ):
                by_reviewer[acceptance.decision.written_by].append((row, basis))
    for reviewer, bases in by_reviewer.items():
        fields = {"writer": reviewer, "reads": maker.reads(), "parts": maker.parts_of(None)}
        record(recorder, head, bases, message=f"kept by {recorder.author}", **fields)


def roll_back(recorder: Recorder, name: str, states: States) -> None:
    maker, said = recorder.maker, f"rolled back to {name}"
    version, kept = find_version(maker.session.store, maker.address, name), []
    maker.content.check_whole(version)
    edits = maker.content.records(
        Decision, [one.record for one in maker.content.trail(version) if one.kind == "edit"]
    )
    written = {
        edit.row: {"value": edit.value, "before": edit.before, "writer": edit.written_by}
        for edit in edits.values()
    }
    if version.revises and version.spans:  # a revision that holds people's words is theirs
        written[""] = {"value": version.value, "writer": ", ".join(version.editors)}
    acceptances = maker.acceptances(states)
    for row in maker.rows_to_roll_back(version):
        _check(maker, version, row)
        then, fits = maker.rests_on(row, version), states[row].fits
        if row not in written:
            accepted = maker.acceptance_in_force(row, acceptances.get(row, ())) or next(
                iter(acceptances.get(row, ())), None
            )
            if fits or (accepted and maker.accepted_answer(row, accepted) != maker.answer_in(version, row)):
                recorder.add_on_what_is_asked("drop", row, said)
            kept += [(row, basis) for basis in (then["basis"], maker.basis(row)[0].digest) if basis]
            continue
        if not (fits and fits[-1].value == written[row]["value"]):
            recorder.add("edit", said, **then, **written[row])
            fits = recorder.decisions[-1:]
        if not maker.fits(row, fits):
            recorder.add_on_what_is_asked("edit", row, said, **written[row])
    if kept:
        recorder.add(
            "keep", said, value=recorder.hold(keep_table(kept)), base=version.digest, reads=maker.reads()
        )


def _check(maker: EditableMaker[ModelStep], version: Version, row: str) -> None:
    value = maker.answer_in(version, row) or maker.content.value(version.value)
    try:
        maker.checked(value, row)
    except Rejected as problem:
        where = f"in row {row}, " if row else ""
        raise Stop(f"{maker.address}@{version.number} cannot be published again: {where}{problem}.") from None
