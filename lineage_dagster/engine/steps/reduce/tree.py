"""The calls that sum up one group. Its shape follows from the ids alone. Keys rest on it, so it is frozen."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lineage_dagster.engine.calls.recovery import Attempts
from lineage_dagster.engine.tables.groups import Group
from lineage_dagster.errors import DataError
from lineage_dagster.spec.cutting import runs
from lineage_dagster.spec.hashing import digest, digest_bytes
from lineage_dagster.spec.request import Request, characters_in
from lineage_dagster.spec.steps.reduce import GROUP, PARTS, ROWS, GroupedReduceStep, ReduceStep
from lineage_dagster.spec.templates.limits import TOO_LONG
from lineage_dagster.spec.templates.sandbox import RowList
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value


@dataclass(eq=False)
class Branch:
    """One call: over some rows, or over its children's answers."""

    start: int
    end: int
    children: list["Branch"] = field(default_factory=list)
    request: Request | None = None
    attempts: Attempts | None = None

    @property
    def value(self) -> Value | None:
        return self.attempts.value if self.attempts else None


class Tree:
    def __init__(
        self, step: ReduceStep | GroupedReduceStep, group: Group, variables: Mapping[str, Any]
    ) -> None:
        self._step = step
        self._group = group
        self._variables = {**variables, GROUP: group.cell}
        level = [Branch(run.start, run.stop) for run in self._runs(range(len(group.ids)), 0)] or [
            Branch(0, 0)
        ]
        for height in itertools.count(1):
            if len(level) == 1:
                break
            level = [_over(level[run]) for run in self._runs([branch.start for branch in level], height)]
        [self.root] = level
        self.sample = 0
        """That of its root. A reroll leaves the other calls as they are."""
        self.first_calls = self.due()

    def due(self) -> list[Branch]:
        """Those that have no answer, and all that it takes to ask for one."""
        return list(self._due(self.root))

    def branches(self, top: Branch | None = None) -> Iterator[Branch]:
        """Each after its children."""
        for child in (top or self.root).children:
            yield from self.branches(child)
        yield top or self.root

    def rows_under(self, branch: Branch) -> RowList:
        return RowList(self.table_under(branch))

    def table_under(self, branch: Branch) -> Table:
        return replace(self._group.table, rows=self._group.table.rows[branch.start : branch.end])

    def span(self, branch: Branch) -> str:
        ids = self._group.ids[branch.start : branch.end]
        return f"rows {ids[0]} to {ids[-1]}" if len(ids) > 1 else f"row {ids[0]}" if ids else "no rows"

    def _runs(self, starts: Sequence[int], height: int) -> Iterator[slice]:
        most, ids = self._step.reduction.max_rows, self._group.ids
        ranks = [digest_bytes("branch", f"{height} {ids[start]}".encode()) for start in starts]
        return runs([1] * len(starts), ranks.__getitem__, max(most // 4, 2), most)

    def _due(self, branch: Branch) -> Iterator[Branch]:
        if branch.value is not None:
            return
        if branch.request is None and all(child.value is not None for child in branch.children):
            branch.request = self._request_if_it_fits(branch)
            if branch.request is None:
                branch.children = list(self._divided(branch))
        if branch.request:
            yield branch
        else:
            for child in branch.children:
                yield from self._due(child)

    def _request_if_it_fits(self, branch: Branch) -> Request | None:
        prompt, combine = self._step.templates[:2]
        parts = [child.value.plain() for child in branch.children if child.value]
        own = {PARTS: parts} if parts else {ROWS: self.rows_under(branch)}
        try:
            request = self._step.request(self._variables | own, combine if parts else prompt)
        except DataError as error:
            if str(error) == TOO_LONG:
                return None
            raise DataError(f"For {self.span(branch)}: {error}") from None
        fits = characters_in(request.messages) <= self._step.reduction.max_chars
        return request if fits else None

    def _divided(self, branch: Branch) -> Iterator[Branch]:
        """One that is too long is divided within itself, so that no other call changes."""
        items = branch.children or [Branch(n, n + 1) for n in range(branch.start, branch.end)]
        if len(items) <= (2 if branch.children else 1):
            what = "the two answers for " if branch.children else ""
            raise DataError(
                f"A prompt with only {what}{self.span(branch)} is longer than "
                f"max_chars={self._step.reduction.max_chars:,}. "
                f"Raise that, or {'ask for shorter answers' if branch.children else 'make the rows shorter'}."
            )
        places = range(max(len(items) // 4, 1), min(len(items) * 3 // 4 + 1, len(items)))
        cut = min(places, key=lambda n: digest("divide", self._group.ids[items[n].start]))
        for half in (items[:cut], items[cut:]):
            part = _over(half) if branch.children else Branch(half[0].start, half[-1].end)
            part.request = part.request or self._request_if_it_fits(part)
            yield from [part] if part.request else self._divided(part)


def _over(children: list[Branch]) -> Branch:
    """One answer alone needs no combining."""
    return Branch(children[0].start, children[-1].end, children) if len(children) > 1 else children[0]
