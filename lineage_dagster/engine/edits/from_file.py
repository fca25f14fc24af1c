"""The decisions that a saved working copy holds."""

import os
from collections.abc import Sequence

from lineage_dagster.engine.artifacts.replaced import row_prints, sentence_prints
from lineage_dagster.engine.artifacts.working_copies import WorkingCopy, writers_in
from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.changes import ForeignCopy
from lineage_dagster.engine.edits.acceptance import record_marks
from lineage_dagster.engine.edits.earlier_schema import with_earlier_fields
from lineage_dagster.engine.edits.reading import changes_in, likeliest_base, warn_of_an_older_base
from lineage_dagster.engine.edits.rebase import record_edit
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.saved import Saved
from lineage_dagster.engine.edits.set_aside import name_edits_that_end
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.settings import current_author
from lineage_dagster.errors import Stop
from lineage_dagster.files.text import has_conflict_markers
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.store.acts import Edit, is_binding
from lineage_dagster.store.records import Decision, Version


def is_new_edit(
    session: Session, copy: WorkingCopy | None, head: Version | None, past: Sequence[Decision]
) -> bool:
    """A copy is an edit when it differs from both its provenance and the head, and is not yet stored."""
    if copy is None or copy.provenance is None or copy.is_untouched or session.copies.other_namespace(copy):
        return False
    return not (was_taken(session, copy, head, past) or copy.shows(session.store.content.value_of(head)))


def was_taken(session: Session, copy: WorkingCopy, head: Version | None, past: Sequence[Decision]) -> bool:
    """Whether this very edit has been stored, from this file or from a copy of it, as in an image."""
    provenance = copy.provenance or {}
    taken = [decision for decision in past if decision.working_copy == copy.digest]
    if provenance.get("taken") == copy.digest and any(
        provenance.get("taken_by") in (None, decision.run) for decision in taken
    ):
        return True
    is_behind = head is not None and head.digest != provenance.get("version")
    return is_behind and any(
        is_binding(decision) and decision.created > provenance.get("created", "") for decision in taken
    )


def from_another_store(session: Session, copy: WorkingCopy) -> ForeignCopy | None:
    provenance = copy.provenance or {}
    if not copy.is_untouched or session.store.content.record(Version, provenance["version"]):
        return None
    return ForeignCopy(copy.label, ", ".join(writers_in(provenance)))


def refuse_conflict_markers(session: Session, copy: WorkingCopy | None, head: Version | None) -> None:
    if copy and not copy.is_untouched and has_conflict_markers(copy.data.decode(errors="replace")):
        shown = session.store.content.value_of(head)
        if not (shown and has_conflict_markers(to_text(shown))):  # as in a text about git
            raise Stop(
                f"{copy.label} holds git's conflict markers. Run `lineage merge DIR`, or settle them by hand."
            )


def saved_edits(view: StepView, copy: WorkingCopy, past: Sequence[Decision]) -> tuple[Recorder, Saved]:
    """The edits in a saved working copy. Each rests on what the person was looking at."""
    provenance = copy.provenance or {}
    has_rows = view.step.has_rows
    stated = view.past.find(provenance["version"])
    if stated and stated.is_lost:
        raise _made_on_a_pruned_version(copy, stated)
    base, distance = likeliest_base(view, copy.text, stated)
    try:
        if base and not has_rows and (whole := with_earlier_fields(copy.text, base.schema, view.rows.schema)):
            saved = Saved({"": whole})
        else:
            saved = changes_in(view, copy.text, base, view.past.find_value(provenance["content"]))
    except Rejected as problem:
        raise Stop(
            f"{copy.label} was edited, but cannot be published: {problem}. "
            "Correct the file, or move it away to get the current version back."
        ) from None
    _refuse_a_copy_of_a_pruned_version(view, copy, saved, base, distance)

    is_put_back = not (distance or has_rows)
    if stated and base and base.version.number < stated.version.number and not is_put_back:
        warn_of_an_older_base(view, copy.label, base, "make it again in the new file")
    if has_rows and not stated and base and base.version.value != provenance["content"]:
        view.warnings.append(
            f"{copy.label} was edited on a version that this store lacks, so every output "
            f"that differs from version {base.version.number} is taken as a correction."
        )

    def has_seen(edit: Edit | None) -> bool:
        return is_put_back or bool(edit and edit.record.run == provenance.get("taken_by"))

    recorder = Recorder(view, _owner(copy), f"saved in {copy.label}", copy.digest)
    resolver = view.resolver(past)
    recorder.signatures = saved.signatures
    # With no such version, the file came by way of git, or the store is older than the file.
    request = None if stated or has_rows else provenance["basis"]
    for row, value in saved.edits.items():
        record_edit(recorder, resolver, row, value, base, has_seen, request)
    record_marks(recorder, past, saved, base)
    if is_put_back:
        name_edits_that_end(recorder, past, lambda edit: True)
    return recorder, saved


def _refuse_a_copy_of_a_pruned_version(
    view: StepView, copy: WorkingCopy, saved: Saved, base: PastVersion | None, distance: float
) -> None:
    if view.step.has_rows:
        typed = row_prints(saved.typed_outputs.items())
        changes = distance
    else:
        shown = base.answer("") if base else None
        typed = sentence_prints(copy.text)
        changes = len(typed - sentence_prints(to_text(shown) if shown else ""))
    if changes <= 1:  # that is a correction, even if it puts an earlier value back
        return
    for digest in view.session.copies.replaced.versions_shown_by(view.address, typed):
        if (earlier := view.past.find(digest)) and earlier.is_lost:
            raise _made_on_a_pruned_version(copy, earlier)


def _made_on_a_pruned_version(copy: WorkingCopy, base: PastVersion) -> Stop:
    """Set against any other version, the model's old words would pass for the person's."""
    return Stop(
        f"{copy.label} was edited on version {base.version.number}, which has been pruned, so there is "
        "no telling what was changed. The file is intact. Move it away, run, and correct the new one. "
        "If you meant to put an earlier value back, save that change by itself."
    )


def _owner(copy: WorkingCopy) -> str:
    """Who saved the file, who need not be the one running the step."""
    try:
        return os.environ.get("LINEAGE_AUTHOR") or copy.path.owner()
    except (KeyError, OSError, NotImplementedError):
        return current_author()
