"""The decisions that a saved working copy holds."""

import os
from collections.abc import Sequence

from lineage_dagster.engine.artifacts.working_copies import WorkingCopy, writers_in
from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.changes import ForeignCopy
from lineage_dagster.engine.decisions import decision_states
from lineage_dagster.engine.edits.acceptance import record_marks
from lineage_dagster.engine.edits.rebase import likeliest_base, record_edits, warn_of_an_older_base
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.edits.set_aside import name_edits_that_end
from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.settings import current_author
from lineage_dagster.errors import Stop
from lineage_dagster.files.text import has_conflict_markers
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.steps.base import ModelStep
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
        decision.is_binding and decision.created > provenance.get("created", "") for decision in taken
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


def saved_edits(maker: EditableMaker[ModelStep], copy: WorkingCopy, past: Sequence[Decision]) -> Recorder:
    """The edits in a saved working copy. Each rests on what the person was looking at."""
    provenance, recorder = copy.provenance or {}, Recorder(maker, _owner(copy))
    stated = maker.content.record(Version, provenance["version"])
    if stated and maker.content.lost_from(stated):
        # Set against any other version, the model's old words would pass for the person's.
        raise Stop(
            f"{copy.label} was edited on version {stated.number}, which has been pruned, so there is "
            "no telling what was changed. The file is intact. Move it away, run, and correct the new one."
        )
    base, distance = likeliest_base(maker, copy.text, stated)
    try:
        edits = maker.edits_in(
            copy.text, maker.content.value_of(base) or maker.content.find_value(provenance["content"])
        )
    except Rejected as problem:
        raise Stop(
            f"{copy.label} was edited, but cannot be published: {problem}. "
            "Correct the file, or move it away to get the current version back."
        ) from None
    is_put_back = not (distance or maker.step.has_rows)
    if stated and base and base.number < stated.number and not is_put_back:
        warn_of_an_older_base(maker, copy.label, base, "make it again in the new file")
    if maker.step.has_rows and not stated and base and base.value != provenance["content"]:
        maker.warnings.append(
            f"{copy.label} was edited on a version that this store lacks, so every output "
            f"that differs from version {base.number} is taken as a correction."
        )
    fields = {"message": f"saved in {copy.label}", "working_copy": copy.digest}
    if not (stated or maker.step.has_rows):  # it came by way of git, or the store is older than the file
        fields["basis"] = provenance["basis"]

    def seen(edit: Decision | None) -> bool:
        return is_put_back or bool(edit and edit.run == provenance.get("taken_by"))

    recorder.signatures = maker.marks.signatures
    record_edits(recorder, edits, base, decision_states(past), seen, **fields)
    if maker.step.has_rows:
        record_marks(recorder, base, decision_states([*past, *recorder.decisions]), **fields)
    if is_put_back:
        name_edits_that_end(maker, past, recorder.decisions, lambda edit: True)
    return recorder


def _owner(copy: WorkingCopy) -> str:
    """Who saved the file, who need not be the one running the step."""
    try:
        return os.environ.get("LINEAGE_AUTHOR") or copy.path.owner()
    except (KeyError, OSError, NotImplementedError):
        return current_author()
