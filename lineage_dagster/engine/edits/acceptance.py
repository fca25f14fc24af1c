"""A person's word that results are right: from `accept`, or from a saved table's review columns."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.renumbering import Renumbering, renumbering_of
from lineage_dagster.engine.edits.saved import Saved
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.store.acts import Edit
from lineage_dagster.store.records import Decision, EntryKind
from lineage_dagster.wording import listed

_CORRECTED = "is corrected, and stays so"


def accept(
    recorder: Recorder, resolver: Resolver, seen: PastVersion, rows: Sequence[str] | None, *, row_by_row: bool
) -> None:
    """Accept these rows, or with None all of the version's, in one decision for each signer."""
    view = recorder.view
    view.past.content.check_whole(seen.version)
    skipped, by_author = defaultdict(list), defaultdict(list)
    renumbering = renumbering_of(view, seen)
    for row in seen.rows if rows is None else rows:
        edit = _completed_edit(resolver, seen, row)
        if edit and not _passes(view, seen, row):
            skipped["lacks a cell that the schema needs"].append(row)
        elif edit:
            basis = view.questions.then(row, seen)
            base = seen.version.digest
            recorder.edit(
                row,
                seen.answer(row) or view.past.value(edit.value),
                basis,
                before=edit.before,
                base=base,
                writer=resolver.standing.joined_by(edit.person, recorder.author_of(row)),
            )
        elif renumbering and _is_renumbered(view, renumbering, seen, row):
            skipped["has another id by now, or its id holds another input"].append(row)
        elif not (why := _why_not(view, resolver, seen, row)):
            by_author[recorder.author_of(row)].append((row, seen.request(row)))
        elif (
            why != _CORRECTED or rows is not None or not row or not _shows_the_edit(view, resolver, seen, row)
        ):
            skipped[why].append(row)
    for why, named in skipped.items():
        view.warnings.append(f"Not accepted, as it {why}: {view.named(listed(named))}.")
    for author, requests in by_author.items():
        basis = view.questions.then(requests[0][0], seen)
        recorder.accept(requests, seen.version, basis, author=author, row_by_row=row_by_row)


def record_marks(
    recorder: Recorder, past: Sequence[Decision], saved: Saved, shown: PastVersion | None
) -> None:
    """What the review columns of a saved table say."""
    view = recorder.view
    if unsigned := [row for row, name in saved.signatures.items() if not name and row not in saved.withdrawn]:
        view.warnings.append(
            f"No name was typed under `reviewer` in row {listed(unsigned)}, so {recorder.author} is credited."
        )
    if shown is None:
        marked = (*saved.accepted, *saved.confirmed, *saved.withdrawn)
        saved.not_taken += [f"the status of row {row}" for row in marked]
        return
    resolver = view.resolver([*past, *recorder.decisions])
    if saved.accepted:
        accept(recorder, resolver, shown, saved.accepted, row_by_row=True)
    for row in (*saved.confirmed, *saved.withdrawn):
        edit = resolver.standing.of(row).edit
        if row in saved.withdrawn and not (edit or _is_accepted_since(resolver, shown, row)):
            recorder.withdraw(row)
        elif row in saved.confirmed and edit and shown.shows(edit, row):
            value = shown.answer(row) or view.past.value(edit.value)
            basis = view.questions.then(row, shown)
            recorder.edit(row, value, basis, before=edit.before, base=shown.version.digest)
        else:
            saved.decided_since.append(row)


def _is_renumbered(view: StepView, renumbering: Renumbering, seen: PastVersion, row: str) -> bool:
    """A row that has only left is not. The request is the quicker to compare, and so comes first."""
    if row not in view.rows.ids():
        return len(renumbering.new_ids(row)) == 1
    asks_the_same = view.rows.can_ask(row) and view.questions.now(row).digest == seen.request(row)
    return not asks_the_same and renumbering.holds_another_row(row)


def _is_accepted_since(resolver: Resolver, shown: PastVersion, row: str) -> bool:
    """Whether the row's id has an acceptance that its person could not see, which may be of another input."""
    acts = (acceptance.act for acceptance in resolver.acceptances.of(row))
    return any(act.record.created > shown.version.created and not shown.shows(act, row) for act in acts)


def _completed_edit(resolver: Resolver, seen: PastVersion, row: str) -> Edit | None:
    """The row's correction, if that version shows it with new fields, which accepting makes its own."""
    edit = resolver.standing.of(row).edit
    is_shown = edit and seen.shows(edit, row) and seen.entry(row, EntryKind.NEW_FIELDS)
    return edit if is_shown and not resolver.conflict(row) else None


def _passes(view: StepView, seen: PastVersion, row: str) -> bool:
    """The model fills no new field of an item that only a person has stated."""
    if not (view.layout.has_items and view.rows.is_asked(row) and seen.schema == view.rows.schema):
        return True
    with suppress(Rejected):
        if answer := seen.answer(row):
            view.rows.check(row, answer)
        return True
    return False


def _why_not(view: StepView, resolver: Resolver, seen: PastVersion, row: str) -> str:
    edit = resolver.standing.of(row).edit
    if not seen.has_answer(row):
        return "has no answer"
    if resolver.conflict(row):
        return "is in conflict"
    if edit and seen.authorship(row).took_in != edit.digest:
        # The other items of a corrected list can still be accepted.
        return "" if seen.version.unexploded else _CORRECTED
    if seen.entry(row, EntryKind.EDIT):
        return "showed a correction that has been dropped"
    return ""


def _shows_the_edit(view: StepView, resolver: Resolver, seen: PastVersion, row: str) -> bool:
    edit = resolver.standing.of(row).edit
    return bool(edit and view.past.value(edit.value) == seen.answer(row))
