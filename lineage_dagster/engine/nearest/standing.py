"""The shortlists that stand, as their rows are the same and so is all that is searched."""

from lineage_dagster.engine.changes import input_changes
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.tables.same_rows import SameRows
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.steps.nearest import AMONG, NearestStep
from lineage_dagster.spec.values.stored_rows import StoredRows, spliced
from lineage_dagster.spec.values.table import lines_of
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Version

_LEAST_SHARE_STANDING = 0.9  # below it, comparing the rows' texts spares more searches
_NO_MATCHES = b",[]]"


class StandingLists:
    def __init__(self, same: SameRows, head: Value) -> None:
        self._head = StoredRows(head)
        # A row with no matches is looked at again, as a warning names it.
        lines = (line for block in head.row_blocks() for line in lines_of(block))
        empty = {position for position, line in enumerate(lines) if line.endswith(_NO_MATCHES)}
        self._positions = [None if position in empty else position for position in same.positions]
        others = (range(new, new + 1) for new, old in enumerate(self._positions) if old is None)
        self.other_rows = spliced(same.after, others)
        """The rest of the input."""

    def table_with(self, others: Value) -> Value:
        """The whole result, given that of the other rows."""
        lines = (line for block in others.row_blocks() for line in block.splitlines(keepends=True))
        parts = (next(lines) if old is None else range(old, old + 1) for old in self._positions)
        return spliced(self._head, parts)


def standing_lists(
    content: Content, step_run: StepRun[NearestStep], head: Version | None
) -> StandingLists | None:
    """None for a search by meaning, whose trail names the embedding of every row."""
    step = step_run.step
    if not (head and head.code_version == step.code_version and AMONG in step.inputs) or step.model:
        return None
    if input_changes(
        *([link for link in side if link.name != ROW] for side in (head.inputs, step_run.links))
    ):
        return None
    same = SameRows.since(content, head, step_run.inputs[ROW])
    result = content.value_of(head)
    if not (same and result) or len(same.new) >= (1 - _LEAST_SHARE_STANDING) * len(same.positions):
        return None
    return StandingLists(same, result)
