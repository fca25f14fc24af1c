"""A planned step in English."""

from collections.abc import Iterator

from lineage_dagster.engine.explain import explain
from lineage_dagster.engine.plan.planned_step import LastRead, Plan, PlannedStep
from lineage_dagster.engine.status import Status
from lineage_dagster.wording import abridged, counted, listed


def reasons(planned: PlannedStep) -> list[str]:
    """What has changed, and what follows from that."""
    said = explain(planned.changes)
    problem = planned.error or planned.unreachable.removesuffix(".")
    said += [problem] if problem else _outlook(planned)
    said += abridged([f"waits for {address}" for address in planned.waits_for])
    said += abridged([f"{address} is not known until it runs" for address in planned.unverified_inputs])
    said += abridged([_of_a_stored_value(read) for read in planned.last_read])
    if planned.conflicts:
        rows = listed(edit.row for edit in planned.conflicts)
        what = f"{planned.conflicts[0].person}'s edit" + (f" of row {rows}" if rows else "")
        said.append(f"settle {what} with `lineage resolve {planned.address.arguments} --keep|--drop`")
    if planned.flagged:
        rows = listed(planned.flagged)
        said.append(f"in conflict: row {rows}" if rows else "its edit is in conflict, and stands")
    if planned.stale_ancestors:
        said.append(f"it rests on what is out of date: {listed(planned.stale_ancestors)}")
    return said


def nothing_to_do(plan: Plan) -> str:
    """What can be said of a plan in which nothing is out of date."""
    if any(planned.stale_ancestors for planned in plan.values()):
        return "The selection rests on steps that are out of date. Select them too."
    if conflicts := sum(len(planned.flagged) for planned in plan.values()):
        return (
            f"Nothing is known to be out of date, but `lineage resolve` has "
            f"{counted(conflicts, 'conflict')} to settle."
        )
    if all(planned.is_current for planned in plan.values()):
        return "All is current."
    for planned in plan.values():
        if planned.unreachable:
            return f"Nothing is known to be out of date. {planned.unreachable}"
    unknown = listed(address for address, planned in plan.items() if planned.only_python_can_tell)
    return f"Nothing is known to be out of date. Only a run can tell for {unknown}."


def _of_a_stored_value(read: LastRead) -> str:
    if read.rows is None:
        return f"the plan goes by {read.address} as it was on {read.when}"
    return f"the plan goes by the {counted(read.rows, 'row')} that {read.address} had on {read.when}"


def _outlook(planned: PlannedStep) -> list[str]:
    state = planned.state
    rows = counted(planned.rows or 0, "row")
    if state is Status.FROZEN:
        under_it = ", ".join(explain(planned.changed_under_it))
        return [
            f"its period is closed, and it stands although {under_it}" if under_it else "its period is closed"
        ]
    if planned.unanswered and planned.texts_to_embed:
        return [f"{counted(planned.texts_to_embed, 'text')} without an embedding"]
    if planned.unanswered:
        return list(_of_missing_answers(planned))
    if planned.changes:
        if state is Status.EDITED and planned.content is None:
            return ["its edit will conflict if the request changes"]
        if state is Status.REUSED and planned.has_matches:
            return ["it makes no call"]
        if state is Status.REUSED and planned.rows is not None:
            return [f"{rows}, all stored or edited"]
        if state is Status.REUSED:
            return ["its answer is stored" if planned.saved.calls else "it makes no call"]
        if state is Status.UNKNOWN and planned.has_matches:
            return ["its texts to embed cannot be counted yet"]
        unknown = (
            "its rows cannot be counted yet"
            if planned.awaits_rows
            else "its calls are not known until its code runs"
        )
        is_uncounted = planned.most_calls is None and state is Status.UNKNOWN and planned.likely_rows is None
        return [unknown] if is_uncounted else []
    if state in (Status.SOURCE, Status.SINK):
        return [f"{planned.author} is unchanged"]
    if state is Status.EDITED:
        return [f"edited by {planned.author}"]
    if planned.only_python_can_tell:
        return ["only a run can tell, as a plan does not run its code"]
    return ["nothing changed"] if state is Status.REUSED else []


def _of_missing_answers(planned: PlannedStep) -> Iterator[str]:
    if planned.rows:
        yield f"{planned.unanswered:,} of {counted(planned.rows, 'row')} without an answer"
    if planned.would_revise:
        yield "it will be revised"
    if planned.rows and planned.unanswered * 2 > planned.rows and planned.author and not planned.in_batches:
        yield f"`lineage keep --select {planned.address.asset}` would let its rows stand, changed ones too"
    for name, size in planned.in_batches.items():
        yield f"{size:,} waiting in the batch {name}".strip()
    if not (planned.in_batches or (planned.certain + planned.possible).calls):
        yield "another step makes the same request"
