"""What a run would do: the makers' own answer, from the store alone, with no call and no write."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from lineage_dagster.engine.artifacts.working_copies import WorkingCopy
from lineage_dagster.engine.changes import Change, ChangedOutside, FileChanged, InputChanged, RowsFailed
from lineage_dagster.engine.decisions import States, decision_states
from lineage_dagster.engine.edits.from_file import (
    from_another_store,
    is_new_edit,
    refuse_conflict_markers,
)
from lineage_dagster.engine.edits.intake import Intake
from lineage_dagster.engine.edits.review import review_of
from lineage_dagster.engine.graph import Graph, Node
from lineage_dagster.engine.inputs import Input, StepRun
from lineage_dagster.engine.makers.base import Estimate, Maker, Recalled
from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.engine.makers.registry import maker_for
from lineage_dagster.engine.plan.cost import cost_of, typical_call
from lineage_dagster.engine.plan.planned_inputs import PlannedInputs
from lineage_dagster.engine.plan.planned_step import Plan, PlannedStep, State
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import LineageError
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.spend import NOTHING, Spend
from lineage_dagster.spec.steps.base import Step
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.store.records import Decision, Version


def plan(
    session: Session,
    graph: Graph,
    selected: Collection[Address],
    changed_outside: Mapping[Address, Change] | None = None,
    priced: bool = True,
) -> Plan:
    """Each selected node, in order. The others stay as they are stored.

    Args:
        changed_outside: What makes a node out of date that only the orchestrator knows.
        priced: Without it, a table or function that is known to have changed is not looked into.
    """
    planner = _Planner(session, changed_outside or {}, priced)
    for address, node in graph.items():
        if address in selected:
            planner.add(node)
    return planner.plan


def planned_inputs(
    session: Session, graph: Graph, address: Address
) -> tuple[dict[str, Input], list[Address]]:
    """What a step will be given once its ancestors have run, and the inputs that the store cannot tell."""
    planner = _Planner(session, {}, priced=True)
    for ancestor in filter(graph.ancestors([address]).__contains__, graph):
        planner.add(graph[ancestor])
    return planner.inputs.of(graph[address])[:2]


class _Planner:
    def __init__(self, session: Session, changed_outside: Mapping[Address, Change], priced: bool) -> None:
        self._session, self._changed_outside, self._priced = session, changed_outside, priced
        self._heads, self._decisions = session.store.versions.heads(), session.store.decisions.all()
        self._planned_calls: set[str] = set()
        self.plan: Plan = {}
        self.inputs = PlannedInputs(session.store.content, self._heads, self.plan)

    def add(self, node: Node) -> None:
        parents = [self.plan[parent] for parent in node.parents if parent in self.plan]
        planned = PlannedStep(node.address, waits_for=[parent.address for parent in parents if parent.fails])
        if planned.waits_for:
            planned.state = State.BLOCKED
        elif node.step is None:
            planned.state, planned.only_python_can_tell = State.UNKNOWN, True
            planned.changes = [InputChanged(one.address, "out of date") for one in parents if one.out_of_date]
            planned.changes += filter(None, [self._changed_outside.get(node.address)])
        else:
            try:
                self._plan_step(planned, node, node.step)
            except LineageError as error:
                planned.state, planned.error = State.ERROR, str(error)
        planned.runs_user_code |= any(parent.runs_user_code for parent in parents)
        self.plan[node.address] = planned

    def _plan_step(self, planned: PlannedStep, node: Node, step: Step) -> None:
        head, decisions = self._heads.get(node.address), self._decisions.get(node.address, [])
        node.check_inputs()
        inputs, pending, planned.unverified_inputs = self.inputs.of(node)
        review = None
        if node.reviews:
            theirs, pending, planned.unverified_inputs = self.inputs.as_far_as_made(node.reviews)
            review = review_of(self._session, node.reviews, {} if pending else theirs, is_dry=True)
        maker = maker_for(
            self._session, StepRun(node.address, step, inputs, review=review, is_dry=True), head
        )
        planned.unseen, planned.runs_user_code = step.contract.reads.unseen, step.contract.runs_user_code

        # Until these are settled, its requests cannot be rendered.
        unsettled: list[Change] = [InputChanged(address, "pending") for address in pending]
        unsettled += [FileChanged(label, "changed since load") for label in step.changed_files()]
        unsettled += filter(None, [self._changed_outside.get(node.address)] if head else [])
        planned.changes = [
            change
            for change in maker.changes(decisions)
            if not (isinstance(change, InputChanged) and change.address in pending)
        ]
        planned.changes += unsettled + ([RowsFailed()] if head and head.failed_rows else [])
        saved = self._saved_copy(planned, head, decisions) if step.is_editable else None
        is_edited = not step.has_rows and bool(saved or decision_states(decisions)[""].edit)

        is_as_recorded = head and not planned.changes and maker.extra_parts_of(head) == step.extra_parts
        is_edited &= not (head and head.took_in and not saved) and not (
            step.revise and any(isinstance(change, InputChanged) for change in planned.changes)
        )
        if head and is_as_recorded and (head.edit or not step.always_runs):
            planned.content, planned.saved = head.value, Spend.from_record(head.worth)
            self._flag(planned, maker, decision_states(decisions))
        elif unsettled or (planned.changes and maker.is_slow_to_recall and not self._priced):
            self._estimate(planned, maker)
        else:
            self._recall(planned, maker, decisions, saved)

        if not (planned.is_verified or planned.fails):
            self._weaken(planned, maker)
        if step.is_source or (is_edited and not planned.fails):
            planned.state = State.SOURCE if step.is_source else State.EDITED
            planned.possible, planned.most_calls = NOTHING, 0
        planned.author, planned.keeps_its_rows = head.author if head else "", step.keeps_its_rows
        planned.awaits_rows = ROW in node.inputs and node.inputs[ROW].address in pending

    def _saved_copy(
        self, planned: PlannedStep, head: Version | None, decisions: Sequence[Decision]
    ) -> WorkingCopy | None:
        """The working copy, if it holds an edit that no run has taken."""
        session, copy = self._session, self._session.copies.read(planned.address)
        planned.copy_is_current = bool(head and copy and copy.is_of(head))
        if copy is None or planned.copy_is_current:
            return None
        refuse_conflict_markers(session, copy, head)
        if is_new_edit(session, copy, head, decisions):
            planned.changes.append(FileChanged(copy.label, "edited"))
            return copy
        if (foreign := from_another_store(session, copy)) and not copy.shows(
            session.store.content.value_of(head)
        ):
            planned.changes.append(foreign)
        return None

    def _recall(
        self,
        planned: PlannedStep,
        maker: Maker[Step],
        decisions: Sequence[Decision],
        saved: WorkingCopy | None,
    ) -> None:
        head = maker.head
        if isinstance(maker, EditableMaker):
            (intake := Intake(maker, list(decisions), saved)).find()
            decisions = intake.decisions
            planned.notes += [f"Not taken: {problem}." for problem in intake.marks.problems]
        self._flag(planned, maker, states := decision_states(decisions))
        recalled = maker.recall(states)
        if recalled and recalled.conflicts and isinstance(maker, EditableMaker):
            planned.notes += maker.conflicts_in_words(maker.conflicts(states), states).values()
        result = recalled.result if recalled else None

        if recalled is None or not recalled.is_verified or (recalled.unjudged and not recalled.missing):
            planned.changes += maker.extra_changes()
            planned.only_python_can_tell = bool(result) or not planned.changes
            planned.content = head.value if head and not planned.changes else None
        elif head and result and not recalled.conflicts and maker.draft(result, decisions).repeats(head):
            planned.needs_recheck = maker.extra_parts_of(head) != maker.step.extra_parts
        else:
            planned.changes = planned.changes + maker.extra_changes() or [ChangedOutside()]

        if recalled:
            planned.saved, planned.rows, planned.conflicts = recalled.saved, recalled.rows, recalled.conflicts
            planned.notes += recalled.notes
        if result:
            planned.content = self.inputs.add(result.value)
        elif recalled and (recalled.missing or recalled.unjudged):
            self._price(planned, recalled, head, isinstance(maker, EditableMaker) and maker.step.batch)
            if recalled.later_calls and isinstance(maker, EditableMaker):
                planned.possible += typical_call(maker.step, head) * recalled.later_calls
        else:
            self._estimate(planned, maker)
        if planned.conflicts:
            planned.state = State.CONFLICT

    def _flag(self, planned: PlannedStep, maker: Maker[Step], states: States) -> None:
        planned.flagged = maker.flagged(states)
        planned.is_flagged = bool(planned.flagged) and maker.step.on_conflict == "flag"
        planned.notes += planned.flagged.values()

    def _price(self, planned: PlannedStep, recalled: Recalled, head: Version | None, is_batch: bool) -> None:
        planned.would_revise = recalled.would_revise
        planned.unanswered, planned.unjudged = (
            len({question.scope for question in recalled.missing}),
            len(recalled.unjudged),
        )
        new = {question.first_call.key: question for question in recalled.missing}
        held = self._session.store.claims.batches_holding(list(new))
        planned.in_batches = Counter(batch.remote_id for batch in held.values())
        planned.rows_to_buy = {question.scope for key, question in new.items() if key not in held}
        missing = [
            question for key, question in new.items() if key not in self._planned_calls and key not in held
        ]
        planned.most_calls = (
            sum(one.recovery.most_calls for one in (*recalled.missing, *recalled.unjudged))
            + recalled.more_calls
        )
        if recalled.conflicts or not planned.is_verified:  # it calls only once they are settled
            planned.state, planned.possible = (
                State.MAY_CALL,
                cost_of([*missing, *recalled.unjudged], head, is_batch),
            )
        elif missing and self._session.settings.mode == "replay":
            planned.state, planned.error = State.ERROR, "replay has no stored answer"
        else:
            self._planned_calls.update(new)
            planned.state = State.WILL_CALL if missing else State.MAY_CALL
            planned.certain, planned.possible = (
                cost_of(missing, head, is_batch),
                cost_of(recalled.unjudged, head, is_batch),
            )

    def _estimate(self, planned: PlannedStep, maker: Maker[Any]) -> None:
        calls, planned.most_calls, planned.rows = maker.estimate() if self._priced else Estimate(None, None)
        planned.state = State.UNKNOWN if calls is None else State.MAY_CALL
        planned.possible = typical_call(maker.step, maker.head) * calls if calls else NOTHING

    def _weaken(self, planned: PlannedStep, maker: Maker[Step]) -> None:
        """Say no more than holds whatever Python does."""
        is_in_doubt = not planned.changes and (planned.only_python_can_tell or planned.unseen)
        if planned.unverified_inputs or is_in_doubt:
            planned.unanswered = planned.unjudged = 0
            self._estimate(planned, maker)
        if is_in_doubt:
            planned.state = State.UNKNOWN
