"""An instruction takes effect once, on what its person saw, however often the orchestrator repeats it."""

from collections.abc import Sequence

from lineage_dagster.engine.changes import Decided
from lineage_dagster.engine.decisions import Instruction, Launch, States, binding, decision_states
from lineage_dagster.engine.explain import in_words
from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.engine.tools.approvals import open_requests, request_to_settle
from lineage_dagster.spec.hashing import digest, short
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.store.keyed_records import Target
from lineage_dagster.store.lookup import decision_with_text, find_version
from lineage_dagster.store.records import AUTOMATIC, Decision, Record, Version, now

_NOT_INSTRUCTED = ("request", "set_aside")


def is_taken(launch: Launch, past: Sequence[Decision]) -> bool:
    return any(
        decision.run in launch.runs
        and not decision.working_copy
        and decision.action not in _NOT_INSTRUCTED
        and decision.author != AUTOMATIC
        for decision in past
    )


def target_of(maker: EditableMaker[ModelStep], launch: Launch, past: Sequence[Decision]) -> Target:
    """What stood at the launch. The first run to get here settles that for the others."""
    store = maker.session.store
    earlier = (one for one in store.versions.history(maker.address) if not _is_since(launch, one))
    target = Target(
        key=digest("target", [launch.runs[0], *maker.address]),
        version=next((version.digest for version in earlier), None),
        decisions=next((n for n, decision in enumerate(past) if _is_since(launch, decision)), len(past)),
        run=maker.session.run,
    )
    return store.keyed_records.claim(target)


def standing_name(maker: EditableMaker[ModelStep], states: States, row: str) -> str:
    """Names what a person is shown of a row, or of the whole: its answer, its edits and what it asks now."""
    edits = [
        [name, state.edit and state.edit.value, [rival.value for rival in state.rivals]]
        for name, state in sorted(states.items())
        if row in ("", name) and (state.edit or state.rivals)
    ]
    answer = maker.answer_in(maker.head, row) if row else None
    shown = answer.digest if answer else maker.head and maker.head.value
    asked = maker.basis(row)[0].digest if maker.can_ask(row) else None
    return short(digest("standing", [shown, edits, asked, maker.reads()]))


def what_has_moved(
    maker: EditableMaker[ModelStep],
    instruction: Instruction,
    launch: Launch,
    target: Target,
    past: Sequence[Decision],
) -> str | None:
    """Why the instruction no longer meets what it was given for, if it does not."""
    if launch.time is None:
        return "its first run was deleted, so what it was meant for is not known"
    if instruction.approval:
        request = request_to_settle(maker.address, past, target.decisions, instruction)
        is_withdrawn = (
            instruction.approval == "deny" and instruction.request and launch.runs[0] == maker.session.run
        )
        return (
            None
            if is_withdrawn or request in open_requests(past)
            else "the write that it names no longer waits"
        )
    for decision in reversed(binding(past[target.decisions :])):
        was_saved_before = (
            decision.working_copy or decision.author == AUTOMATIC
        ) and decision.run == launch.runs[0]
        if (instruction.row in ("", decision.row) or decision.action == "accept") and not was_saved_before:
            return f"a later decision stands: {in_words(Decided(decision))}"
    store, head = maker.session.store, maker.head
    seen = store.content.record(Version, target.version)
    if instruction.base and not decision_with_text(past, instruction.base):
        seen = find_version(store, maker.address, instruction.base)
    if head and not _shows_alike(maker, seen, head, instruction.row):
        return f"version {head.number} has been published since"
    states, shown = decision_states(past), instruction.request
    if shown and shown != standing_name(maker, states, instruction.row):
        if instruction.rollback or (instruction.resolve and not maker.conflicts(states)):
            return "it has changed since it was shown"
        if instruction.resolve and shown != maker.conflict_name(states):
            return "the conflict is no longer the one that was shown"
    if instruction.resolve == "keep":
        read = store.content.records(Version, filter(None, (link.version for link in maker.step_run.links)))
        for version in read.values():
            if version.run not in launch.runs and _is_since(launch, version):
                return f"{version.address} has changed since"
    return None


def _shows_alike(maker: EditableMaker[ModelStep], old: Version | None, new: Version, row: str) -> bool:
    if old is None or old.value == new.value or not row:
        return old is not None and old.value == new.value
    return maker.answer_in(old, row) == maker.answer_in(new, row)


def _is_since(launch: Launch, record: Record) -> bool:
    """A time that is still to come is from a clock that ran fast, and says nothing."""
    return launch.time is not None and launch.time < record.created <= now()
