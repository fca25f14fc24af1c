"""A table's rows as the plan sees them, without running the user's validators."""

from collections.abc import Mapping

from lineage_dagster.engine.rows.maker import Filled, RowsMaker
from lineage_dagster.engine.standing import Standing


def foresee(maker: RowsMaker, standings: Mapping[str, Standing]) -> tuple[Filled, list[str]]:
    """The rows that are known, and those whose stored answer has yet to face the user's checks."""
    filled = maker.recall(list(maker.sheet.positions), standings)
    if not maker.step.contract.runs_user_code:
        return filled, []
    content, head = maker.session.store.content, maker.head
    stored = {entry.scope: entry.record for entry in reversed(filled.entries) if entry.kind != "edit"}
    stored |= {row: ladder.entries[0].record for row, ladder in filled.missing.items() if ladder}
    vouched: set[tuple[str, str]] = set()
    if head and head.kind == "map" and head.has_checks_of(maker.step):
        trail = content.trail(head)
        failed = {entry.scope for entry in trail if entry.kind in ("failed", "edit")}
        vouched = {(entry.scope, entry.record) for entry in trail if entry.scope not in failed}
        before = maker.result_sheet(content.value(head.value))
    unsure = []
    for row, first_answer in stored.items():
        filled.missing.pop(row, None)
        if (row, first_answer) in vouched:
            filled.answers[row] = maker.step.answer_in(before.cells(row, maker.step.output_columns)).data
        else:
            unsure.append(row)
    return filled, unsure
