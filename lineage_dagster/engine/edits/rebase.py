"""An edit knows the version that it was made on. Where the result has moved on since, the two are merged."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from lineage_dagster.engine.decisions import States
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.files.text import MEGABYTE
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.values.merge import merge
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Action, Decision, Version, both_writers

_MOST_BYTES_SEARCHED = 64 * MEGABYTE


def likeliest_base(
    maker: EditableMaker[ModelStep], text: str, presumed: Version | None
) -> tuple[Version | None, float]:
    """With its distance from the text. An editor that stayed open saves an old copy beside new provenance."""
    shown = maker.content.value_of(presumed)
    best, least = presumed, maker.distance(text, shown) if shown else math.inf
    tried, searched = {presumed and presumed.value}, 0
    for version in maker.session.store.versions.history(maker.address):
        if (least <= 1 and maker.step.has_rows) or searched > _MOST_BYTES_SEARCHED:
            break  # one changed cell is a correction, even if it puts an earlier value back
        if version.value not in tried and (value := maker.content.value_of(version)):
            tried.add(version.value)
            searched += len(value.data)
            if (away := maker.distance(text, value)) < least:
                best, least = version, away
    return best, least


def record_edits(
    recorder: Recorder,
    edits: Mapping[str, Value],
    base: Version | None,
    states: States,
    seen: Callable[[Decision | None], bool],
    **fields: Any,
) -> None:
    """`seen` tells if the person knew of an edit, or with None of the head, though their base lacks it."""
    maker = recorder.maker
    for row, mine in edits.items():
        edit, before = maker.unless_taken_in(states[row].edit), maker.answer_in(base, row)
        standing = maker.value_of(edit) if edit else maker.answer_in(maker.head, row)
        rests_on: dict[str, Any] = (
            maker.rests_on(row, base) if base or maker.has_row(row) else {"row": row, "basis": None}
        )
        action: Action = "edit"
        writer = ""
        theirs = (
            {name: getattr(edit, name) for name in rests_on}
            if edit
            else maker.rests_on(row, maker.head)
            if maker.head
            else rests_on
        )
        is_same = (
            theirs["basis"] == rests_on["basis"]
            or len({maker.question(one["basis"], one.get("parts")) for one in (rests_on, theirs)}) == 1
        )
        if row and not is_same:
            # It answers another question than this row's, so it may belong to another row by now.
            action = "overlap" if edit and maker.value_of(edit) != before else "edit"
        elif before and standing and before != standing and not seen(edit):
            value, overlaps = merge(before, standing, mine, is_one_cell=bool(row))
            if value == standing:
                continue
            # Words that the model has since rewritten stay on the version that they were for.
            if edit or not overlaps:
                action, mine, rests_on, before = "overlap" if overlaps else "edit", value, theirs, standing
                writer = (
                    both_writers(edit, replace(edit, writer=recorder.author_of(row)))
                    if edit and not overlaps
                    else ""
                )
        elif edit and edit.value == mine.digest and "working_copy" in fields:
            continue
        if maker.can_ask(row) and (now := maker.basis(row))[0].digest == rests_on.get("basis"):
            recorder.values += now
        values = {
            "value": recorder.hold(mine),
            "before": recorder.hold(before) if before else "",
            "writer": writer,
        }
        recorder.add(action, **{**rests_on, **values, "base": base.digest if base else "", **fields})


def warn_of_an_older_base(maker: EditableMaker[ModelStep], label: str, base: Version, fix: str) -> None:
    maker.warnings.append(
        f"{label} looks like a copy of version {base.number}, so only its changes to that are taken. "
        f"To undo a later change too, {fix}."
    )
