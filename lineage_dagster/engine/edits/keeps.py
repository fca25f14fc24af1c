"""Letting results stand that the step would not give now: the current ones, or an earlier version's."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from lineage_dagster.engine.changes import extra_part_changes
from lineage_dagster.engine.edits.facts import keep_facts
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.renumbering import Renumbering, renumbering_of
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.errors import Stop
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.renamed_fields import (
    is_part_of,
    renamed_where_clear,
    under_todays_names,
    with_removed,
)
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Edit, act_of
from lineage_dagster.store.lookup import find_version
from lineage_dagster.store.records import Decision, EntryKind
from lineage_dagster.store.standing import Standing
from lineage_dagster.wording import listed


def keep(recorder: Recorder, resolver: Resolver, rows: Collection[str] | None) -> None:
    """Keep these rows, or with None all, in one decision. Edits and acceptances are carried over too."""
    view = recorder.view
    note = f"kept by {recorder.author}"
    head = view.past.head
    questions = view.questions
    kept = []
    corrected_lists: list[tuple[str, str | None]] = []
    assert head
    version = head.version
    extra_parts = view.session.store.keyed_records.extra_parts(version, view.step.extra_parts)
    # A new fallback, say, changes the result and moves no request.
    has_other_extras = version.code_version == view.step.code_version and bool(
        extra_part_changes(extra_parts, view.step.extra_parts)
    )
    renumbering = renumbering_of(view, head)
    for row in dict.fromkeys([*head.rows, *resolver.standing.edits]):  # with the items that are struck out
        if not (head.has_answer(row) and view.rows.is_asked(row) and (rows is None or row in rows)):
            continue
        if renumbering and renumbering.holds_another_row(row):
            continue
        now = questions.now(row)
        edit = resolver.standing.of(row).edit
        if not edit and head.authorship(row).edit:
            continue  # it shows a correction that has been dropped since
        has_moved = questions.then(row, head) != now
        text = head.authorship(row)
        if edit and (resolver.open_edit(row) or text.spans):
            is_outdated = resolver.is_outdated(row) and (has_moved or not text.took_in)
            has_cells_to_hold = has_moved and view.past.showing_completed(edit)
            if (is_outdated or has_cells_to_hold) and not resolver.misfit_of(edit):
                recorder.carry(edit, resolver.words_as_shown(edit), note)
                if version.unexploded:
                    corrected_lists.append((row, now.digest))
        elif has_moved or (has_other_extras and not edit):
            if edit:  # revisions have left none of its words
                recorder.drop(row, note)
            kept.append((row, now.digest))
    if view.step.has_rows and view.layout.evidence:
        keep_facts(recorder, head, rows)
    else:
        elsewhere = _under_new_ids(view, renumbering, head, rows) if renumbering else []
        recorder.keep(
            [*kept, *elsewhere, *_already_asking_the_same(view, head, [*kept, *elsewhere])], version
        )
    _carry_acceptances(recorder, resolver, head, [*kept, *corrected_lists], note)
    _carry_edits_that_came(recorder, resolver, head, rows, note)


def _carry_edits_that_came(
    recorder: Recorder, resolver: Resolver, head: PastVersion, rows: Collection[str] | None, note: str
) -> None:
    """Those that have followed their input to another id since the head."""
    view = recorder.view
    carried = {decision.row for decision in recorder.decisions}
    for row, edit in resolver.standing.edits.items():
        has_just_come = edit.came_from and not head.shows(edit, row) and view.rows.is_asked(row)
        is_named = rows is None or edit.came_from in rows
        is_to_carry = has_just_come and is_named and row not in carried and resolver.is_outdated(row)
        if is_to_carry and not resolver.misfit_of(edit):
            recorder.carry(edit, resolver.words_of(edit), note)


def _under_new_ids(
    view: StepView, renumbering: Renumbering, head: PastVersion, rows: Collection[str] | None
) -> list[tuple[str, str | None]]:
    """Each answer whose input has gone to another id, with what that input asks there."""
    return [
        (row, now.digest)
        for row in head.rows
        if (rows is None or row in rows) and head.has_answer(row) and not head.authorship(row).edit
        for new_id in renumbering.new_ids(row)[:1]  # the others ask the same, and a keep serves them all
        if view.rows.is_asked(new_id)
        and (now := view.questions.now(new_id)) != view.questions.then(row, head)
    ]


def _already_asking_the_same(
    view: StepView, head: PastVersion, kept: Sequence[tuple[str, str | None]]
) -> list[tuple[str, str | None]]:
    """A kept answer serves every row that asks its request, so one that already did keeps its own."""
    requests = {request for _, request in kept}
    if not (requests and view.step.has_rows):
        return []
    return [
        (row, request)
        for row in head.rows
        if (request := head.request(row)) in requests and head.has_answer(row)
        if not head.authorship(row).edit and view.rows.is_asked(row)
        if view.questions.now(row).digest == request
    ]


def roll_back(recorder: Recorder, resolver: Resolver, name: str) -> None:
    view = recorder.view
    note = f"rolled back to {name}"
    earlier = view.past.of(find_version(view.session.store, view.address, name))
    view.past.content.check_whole(earlier.version)
    rows = view.rows.unchanged_since(earlier)
    answered = {row for row in earlier.rows if earlier.has_answer(row) and view.rows.is_asked(row)}
    if moved := answered.difference(rows):
        view.warnings.append(f"Not rolled back, as its input has changed: row {listed(sorted(moved))}.")
    kept: list[tuple[str, str | None]] = []
    replaced = view.past.fields_replaced(earlier.schema, view.rows.schema)
    for row in rows:
        try:
            if row in earlier.rows:
                if replaced and (answer := earlier.answer(row)):
                    under_todays_names(answer, with_removed(earlier.schema, replaced), view.rows.schema)
                resolver.passing(row, earlier, row)
        except Rejected as problem:
            where = f"in row {row}, " if row else ""
            raise Stop(
                f"{view.address}@{earlier.version.number} cannot be published again: {where}{problem}. "
                "Roll back to another version, or relax the schema or validator that refuses it."
            ) from None
        if earlier.flags(row) and (in_conflict := _edit_in(view, earlier, row)):
            recorder.restore(in_conflict, note)  # going back to it does not say that it holds
            continue
        if written := _written_in(view, earlier, row):
            _restore(recorder, resolver, earlier, row, written, note)
            continue
        accepted = resolver.acceptances.latest(row)
        answer = earlier.answer_under(view.rows.schema, row)
        is_accepted_so = accepted and is_part_of(resolver.acceptances.answer(row, accepted), answer)
        if resolver.standing.of(row).edit or (accepted and not is_accepted_so):
            recorder.drop(row, note)
        requests = (view.questions.then(row, earlier).digest, view.questions.now(row).digest)
        kept += [(row, request) for request in requests if request]
    if view.step.has_rows and view.layout.evidence:
        keep_facts(recorder, earlier, None, note)
    else:
        recorder.keep(kept, earlier.version, note)


def _edit_in(view: StepView, earlier: PastVersion, row: str) -> Edit | None:
    entry = earlier.entry(row, EntryKind.EDIT)
    record = view.past.content.record(Decision, entry.record if entry else None)
    return act if record and isinstance(act := act_of(record), Edit) else None


class _Written(NamedTuple):
    value: Value
    before: str
    writer: str


def _written_in(view: StepView, earlier: PastVersion, row: str) -> _Written | None:
    text = earlier.authorship(row)
    if text.revises and text.spans:  # a revision that holds people's words is theirs
        words = earlier.answer(row) or view.past.value(earlier.version.value)
        return _Written(words, "", ", ".join(sorted({span.writer for span in text.spans})))
    if edit := _edit_in(view, earlier, row):
        return _Written(view.past.value(edit.value), edit.before, edit.person)
    return None


def _restore(
    recorder: Recorder, resolver: Resolver, earlier: PastVersion, row: str, written: _Written, note: str
) -> None:
    """Restore a person's words, on the question that they answered then and on today's."""
    view = recorder.view
    edit = resolver.standing.of(row).edit
    value, before, writer = written
    if edit and edit.value == value.digest:
        applies = not resolver.is_outdated(row)
    else:
        recorder.edit(row, value, view.questions.then(row, earlier), before=before, writer=writer, note=note)
        applies = view.questions.applies(row, Standing(recorder.decisions[-1:]).of(row).edits)
    if not applies:
        today = renamed_where_clear(value, earlier.schema, view.rows.schema)
        recorder.edit(row, today, view.questions.now(row), before=before, writer=writer, note=note)


def _carry_acceptances(
    recorder: Recorder,
    resolver: Resolver,
    head: PastVersion,
    kept: Sequence[tuple[str, str | None]],
    note: str,
) -> None:
    questions = recorder.view.questions
    acceptances = resolver.acceptances
    by_reviewer = defaultdict(list)
    for row, request in kept:
        shown = acceptances.behind(row, head)
        if shown is None or acceptances.applies(row, shown):
            continue
        # One whose answer only came out the same was not made on the question that is kept.
        if questions.of(shown.basis) == questions.of(questions.then(row, head)):
            by_reviewer[shown.act.person].append((row, request))
            recorder.values += recorder.view.rows.basis(row)  # which no version may come to show
    for reviewer, requests in by_reviewer.items():
        recorder.accept(requests, head.version, questions.now(requests[0][0]), writer=reviewer, note=note)
