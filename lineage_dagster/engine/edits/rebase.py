"""An edit knows the version that it was made on. Where the result has moved on since, the two are merged."""

from collections.abc import Callable

from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.spec.values.merge import merge
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Basis, Edit


def record_edit(
    recorder: Recorder,
    resolver: Resolver,
    row: str,
    typed: Value,
    base: PastVersion | None,
    has_seen: Callable[[Edit | None], bool],
    request: str | None = None,
    typed_on: Edit | None = None,
) -> None:
    """Record what a person typed for one row.

    Args:
        has_seen: Tells if they knew of an edit, or with None of the head, though their base lacks it.
        request: What it was made on, where the store lacks the base.
        typed_on: The edit that they were shown in the base's place, as no run had published it.
    """
    view, questions, head = recorder.view, recorder.view.questions, recorder.view.past.head
    edit = resolver.open_edit(row)
    before = base.answer(row) if base else None
    if base:
        own = questions.then(row, base)
    else:
        own = questions.now(row) if view.rows.is_asked(row) else Basis(None)
    stands: Value | None
    if edit:
        # A row may show an edit with more fields, or with its quotation in the source's spacing.
        is_shown = row and base and before and base.shows(edit, row)
        stands = before if is_shown else view.past.value(edit.value)
        theirs = edit.basis
    else:
        stands, theirs = (head.answer(row), questions.then(row, head)) if head else (None, own)
    if typed_on and not has_seen(edit):
        before = view.past.value(typed_on.value)
        own = typed_on.basis

    def record(
        value: Value, basis: Basis, before: Value | None, writer: str = "", overlaps: bool = False
    ) -> None:
        recorder.edit(
            row,
            value,
            basis._replace(digest=request) if request else basis,
            before=recorder.hold(before) if before else "",
            base=base.version.digest if base else "",
            writer=writer,
            overlaps=overlaps,
        )

    if row and not (questions.are_alike(own, theirs) or questions.only_gains_fields(own, theirs.digest)):
        # It answers another question than this row's, so it may belong to another row by now.
        record(typed, own, before, overlaps=bool(edit and stands != before))
    elif before and stands and before != stands and not has_seen(edit):
        merged, overlaps = merge(before, stands, typed, is_one_cell=bool(row))
        if merged == stands:
            return
        if row and not edit and base and base.authorship(row).edit and not overlaps:
            record(typed, theirs, stands, overlaps=True)  # it would bring back a correction that was dropped
        elif not edit and (overlaps or row):
            # The model has written anew since. A row is vouched for whole, so it gains no cell unseen.
            record(typed, own, before)
        elif overlaps or not edit:
            record(merged, theirs, stands, overlaps=overlaps)
        else:
            record(merged, theirs, stands, resolver.standing.joined_by(edit.person, recorder.author_of(row)))
    elif not (edit and edit.value == typed.digest and recorder.working_copy):
        record(typed, own, before)
