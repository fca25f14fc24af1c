"""What a table step says of its rows: its counts, its warnings, and why it fails."""

from collections.abc import Mapping
from itertools import islice

from lineage_dagster.engine.outcome import StepResult
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.unchanged_rows import made_under
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.results import (
    Completed,
    Failed,
    InConflict,
    Missing,
    RowResult,
    Trail,
    without_conflict,
)
from lineage_dagster.errors import BrokenContract, NoAnswer
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import EntryKind
from lineage_dagster.wording import counted, listed

_FAILURES_NAMED = 5
_MOST_EDITORS_LISTED = 100


def table_result(
    view: StepView, resolver: Resolver, results: Mapping[str, RowResult], table: Value, trail: Trail
) -> StepResult:
    edits = {row: edit for row, edit in resolver.standing.edits.items() if view.rows.is_asked(row)}
    people = sorted(resolver.standing.people_in(*(edit.person for edit in edits.values())))
    failed = sum(isinstance(without_conflict(result), Failed) for result in results.values())
    counts = {
        "rows_in_conflict": sum(isinstance(result, InConflict) for result in results.values()),
        "row_editors": {row: edit.person for row, edit in islice(edits.items(), _MOST_EDITORS_LISTED)},
    }
    details = {"failed_rows": failed, "edited_rows": len(edits)}
    return StepResult(
        table,
        trail,
        author=", ".join(people),
        details=details | {name: count for name, count in counts.items() if count},
        fields={"editors": people, "made_under": made_under(view.session.store), "failed_rows": failed},
    )


def of_corrections_that_leave(view: StepView, resolver: Resolver) -> list[str]:
    """A warning, if there are any. Under `evidence=`, acceptances that leave are named too."""
    past, asked = view.past, view.table_rows.step_run
    gone = {row: edit for row, edit in resolver.standing.edits.items() if not view.rows.is_asked(row)}
    if past.head:
        past.head.expect(gone)
    named = [
        f"row {row} ({edit.person})"
        for row, edit in gone.items()
        if edit.value in past.unstored or (past.head and past.head.request(row))
    ]
    may_leave_out = asked.step.where or asked.inputs[ROW].added_by
    is_left_out = may_leave_out or any(map(view.rows.why_left_out, resolver.standing.edits))
    how = "have left or are left out" if is_left_out else "have left"
    said = f"of {view.address} are no longer in it, as their rows {how}"
    returns = "Each comes back if its row does" + (
        ", here or in another partition." if view.address.partition else "."
    )
    warnings = [f"These corrections {said}: {', '.join(named)}. {returns}"] if named else []
    if view.layout.evidence and (head := past.head):
        leaving = (row for row in resolver.acceptances.rows if not view.rows.is_asked(row))
        accepted = [
            f"row {row} ({act.person})"
            for row, act in ((row, resolver.acceptances.of(row)[0].act) for row in leaving)
            if head.entry(row, EntryKind.ACCEPT) or act.record.created > head.version.created
        ]
        if accepted:
            warnings.append(f"These acceptances {said}: {listed(accepted)}. {returns}")
    return warnings


def of_new_fields(view: StepView, resolver: Resolver, results: Mapping[str, RowResult]) -> list[str]:
    """Warnings about the reviewed rows that gain a cell now, and about those that wait for one."""
    head = view.past.head
    gaining = []
    waiting = []
    for row, result in results.items():
        if not (isinstance(result, Completed | Missing | Failed) and resolver.new_fields.of(row)):
            continue
        edit = resolver.standing.of(row).edit
        if not (edit or resolver.acceptances.in_force(row)):
            continue
        if isinstance(result, Failed):
            waiting.append(f"row {row}")
        elif not (head and head.entry(row, EntryKind.NEW_FIELDS) and (not edit or head.shows(edit, row))):
            gaining.append(f"row {row}")
    said = []
    if gaining:
        said.append(
            f"These rows of {view.address} keep the cells that people decided on, but are unreviewed, as "
            f"nobody has seen their new field: {listed(sorted(gaining))}. Accept or correct them again."
        )
    if waiting:
        said.append(
            f"These rows of {view.address} are empty until the model has filled their new field: "
            f"{listed(sorted(waiting))}. The cells that people decided on come back then."
        )
    return said


def of_failures(view: StepView, failures: Mapping[str, Failed], answered: int) -> list[str]:
    """A warning, if there are any. Raises `NoAnswer` if there are too many."""
    rows = view.table_rows
    limit = rows.step_run.step.max_failed_rows
    if not failures:
        return []
    first = sorted(failures, key=rows.input_table.positions.__getitem__)[:_FAILURES_NAMED]
    causes = "".join(f"\n  row {row}: {failures[row].problem}" for row in first)
    if len(failures) <= limit:
        return [
            f"{counted(len(failures), 'row')} of {view.address} failed. The next run tries again.{causes}"
        ]
    total = len(rows.asked())
    said = f"{len(failures):,} of {counted(total, 'row')} failed, and max_failed_rows is {limit:,}."
    if untried := total - answered - len(failures):
        said += f" The last {untried:,} were not tried, as nothing was getting through."
    said += causes
    was_rejected = any(entry.record for failure in failures.values() for entry in failure.trail.entries)
    if answered or was_rejected:
        said += (
            f"\nThe other answers ({answered:,}) are stored. Run again to retry the rest, "
            "or raise max_failed_rows to publish with an `error` column."
        )
    raise BrokenContract(said) if was_rejected else NoAnswer(said)
