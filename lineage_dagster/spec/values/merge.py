"""Two changes to one value, made into one: prose by word, JSON by field, a table by cell."""

from dataclasses import replace
from typing import Any, NamedTuple

from lineage_dagster.files.text import with_lf
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.words import hunks

_ABSENT = object()


class Merged(NamedTuple):
    value: Value
    """The merged value, which has `mine` where the changes overlap."""
    overlaps: bool


def merge(base: Value, theirs: Value, mine: Value, is_one_cell: bool = False) -> Merged:
    if theirs in (base, mine):
        return Merged(mine, False)
    if mine == base:
        return Merged(theirs, False)
    if len({base.kind, theirs.kind, mine.kind}) > 1 or (is_one_cell and mine.kind == "text"):
        return Merged(mine, True)
    overlaps: list[object] = []
    how: Any = {"text": _prose, "json": _fields, "table": _cells}[mine.kind]
    plain = how(base.plain(), theirs.plain(), mine.plain(), overlaps)
    return Merged(Value.json(plain) if mine.kind == "json" else Value.of(plain), bool(overlaps))


def _fields(base: Any, theirs: Any, mine: Any, overlaps: list[object]) -> Any:
    if theirs in (base, mine):
        return mine
    if mine == base:
        return theirs
    if _are_aligned(base, theirs, mine):
        return [_fields(*items, overlaps) for items in zip(base, theirs, mine, strict=True)]
    if not all(isinstance(side, dict) for side in (base, theirs, mine)):
        overlaps.append(mine)
        return mine
    merged = {
        name: _fields(base.get(name, _ABSENT), theirs.get(name, _ABSENT), mine.get(name, _ABSENT), overlaps)
        for name in {**mine, **theirs}
    }
    return {name: field for name, field in merged.items() if field is not _ABSENT}


def _are_aligned(base: Any, theirs: Any, mine: Any) -> bool:
    """Whether they are lists in which items were changed, and none was added, removed or moved."""
    if not all(isinstance(side, list) and len(side) == len(base) for side in (base, theirs, mine)):
        return False
    own, others = (
        [new for old, new in zip(base, side, strict=True) if new != old] for side in (mine, theirs)
    )
    return not any(item in base for item in (*own, *others))


def _cells(base: Table, theirs: Table, mine: Table, overlaps: list[object]) -> Table:
    """A merged table. Rows have no ids, so all three must have the same shape and first column."""
    shapes = [(side.columns, [row[:1] for row in side.rows]) for side in (base, theirs, mine)]
    if not shapes[0] == shapes[1] == shapes[2]:
        overlaps.append(mine)
        return mine
    rows = zip(base.rows, theirs.rows, mine.rows, strict=True)
    return replace(
        mine, rows=[[_fields(a, b, c, overlaps) for a, b, c in zip(*row, strict=True)] for row in rows]
    )


def _prose(base: str, theirs: str, mine: str, overlaps: list[object]) -> str:
    ending = mine[len(mine.rstrip("\n")) :]
    base, theirs, mine = (with_lf(side).rstrip("\n") for side in (base, theirs, mine))
    own = list(hunks(base, mine))
    others = set(hunks(base, theirs))
    overlapping = {
        other
        for other in others.difference(own)
        for hunk in own
        if other.start <= hunk.end and hunk.start <= other.end
    }
    overlaps += overlapping
    # Half of a rewritten paragraph would make no sense, so it all goes.
    lines = [
        (base.rfind("\n", 0, hunk.start) + 1, base.find("\n", hunk.end) % (len(base) + 1))
        for hunk in overlapping
    ]
    kept = {
        other
        for other in others
        if not any(other.start <= end and start <= other.end for start, end in lines)
    }
    pieces = []
    position = 0
    for hunk in sorted(kept.union(own)):
        pieces += [base[position : hunk.start], hunk.text]
        position = hunk.end
    return "".join([*pieces, base[position:], ending])
