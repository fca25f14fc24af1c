"""A person's word that results are right: from `accept`, or from a saved table's review columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from lineage_dagster.engine.decisions import States
from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.makers.keeps import keep_table
from lineage_dagster.store.records import Version
from lineage_dagster.wording import listed


def accept(
    recorder: Recorder, version: Version, rows: Sequence[str] | None, states: States, **fields: Any
) -> None:
    """One decision for all these rows, or for each of their signers.

    With None, for all that the version has.
    """
    maker = recorder.maker
    maker.content.check_whole(version)
    answered, conflicts = maker.answered_in(version), maker.conflicts(states)
    edited = maker.edited_in(version)
    skipped, by_author = defaultdict(list), defaultdict(list)
    for row in maker.rows_in(version) if rows is None else rows:
        edit = states[row].edit if row in states else None
        if row not in answered:
            skipped["has no answer"].append(row)
        elif row in conflicts:
            skipped["is in conflict"].append(row)
        elif edit and version.took_in != edit.digest:
            is_news = rows is not None or not row or maker.value_of(edit) != maker.answer_in(version, row)
            skipped["is corrected, and stays so"] += [row] * is_news
        elif row in edited:
            skipped["showed a correction that has been dropped"].append(row)
        else:
            by_author[recorder.author_of(row)].append((row, maker.basis_in(version, row)))
    for why, named in skipped.items():
        if named:
            what = f"row {listed(named)} of {maker.address}" if maker.step.has_rows else maker.address
            maker.warnings.append(f"Not accepted, as it {why}: {what}.")
    for author, bases in by_author.items():
        record(
            recorder,
            version,
            bases,
            author=author,
            reads=maker.reads(version),
            parts=maker.parts_of(version),
            **fields,
        )


def record(
    recorder: Recorder, version: Version, bases: Sequence[tuple[str, str | None]], **fields: Any
) -> None:
    recorder.add("accept", value=recorder.hold(keep_table(bases)), base=version.digest, **fields)


def record_marks(recorder: Recorder, shown: Version | None, states: States, **fields: Any) -> None:
    """What the review columns of the table that was last read say."""
    maker, marks = recorder.maker, recorder.maker.marks
    if unsigned := [row for row, name in marks.signatures.items() if not name and row not in marks.withdrawn]:
        maker.warnings.append(
            f"No name was typed under `reviewer` in row {listed(unsigned)}, so {recorder.author} is credited."
        )
    if shown is None:
        maker.not_taken += [
            f"the status of row {row}" for row in (*marks.accepted, *marks.confirmed, *marks.withdrawn)
        ]
        return
    if marks.accepted:
        accept(recorder, shown, marks.accepted, states, **fields)
    for row in (*marks.confirmed, *marks.withdrawn):
        edit = states[row].edit
        if row in marks.withdrawn and not edit:
            recorder.add("drop", row=row, **fields)
        elif row in marks.confirmed and edit and maker.is_shown(edit, shown):
            values: dict[str, Any] = {"value": edit.value, "before": edit.before, "base": shown.digest}
            recorder.add("edit", **maker.rests_on(row, shown), **values, **fields)
        else:
            maker.not_taken.append(f"the status of row {row}, which was decided on since")
