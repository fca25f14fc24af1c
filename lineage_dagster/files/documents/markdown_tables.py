"""A rule for the Markdown parser that finds where each table ends, and counts the cells of them all."""

from markdown_it.rules_block import StateBlock, table

from lineage_dagster.files.documents.content import MAX_CELLS, check_limit

_MOST_MISSING_CELLS = 65_536  # past it, the parser's own rule ends a table too


class TableRule:
    """A table becomes one token. The parser's own rule makes three for each cell, at 2 GB for a million."""

    def __init__(self) -> None:
        self._cell_count = 0

    def __call__(self, state: StateBlock, start: int, end: int, only_looks: bool) -> bool:
        is_table = table(state, start, end, silent=True)
        if only_looks or not is_table:
            return is_table
        parent, state.parentType = state.parentType, "table"  # any list ends it, unlike a paragraph
        width = self._count(_text_of(state, start))
        missing = 0
        line = start + 2
        while line < end and (row := _row_at(state, line, end)):
            missing += width - self._count(row)
            if missing > _MOST_MISSING_CELLS:
                break
            line += 1
        state.push("table", "table", 0).map = [start, line]
        state.parentType, state.line = parent, line
        return True

    def _count(self, row: str) -> int:
        bars = row.replace("\\|", "x")
        cells = bars.count("|") + 1 - bars.startswith("|") - bars.endswith("|")
        self._cell_count += cells
        check_limit(self._cell_count, MAX_CELLS, "cells")
        return cells


def _row_at(state: StateBlock, line: int, end: int) -> str:
    """Empty where the line is blank or starts another block."""
    if not 0 <= state.sCount[line] - state.blkIndent < 4:
        return ""
    row = _text_of(state, line)
    if row.startswith("|"):  # as most rows do, and no other block
        return row
    other_blocks = state.md.block.ruler.getRules("blockquote")
    return "" if any(starts(state, line, end, True) for starts in other_blocks) else row


def _text_of(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip()
