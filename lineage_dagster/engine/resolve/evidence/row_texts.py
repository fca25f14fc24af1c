"""Tells rows apart by their text. A line that many rows have, such as a greeting, says nothing of which."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from rapidfuzz import fuzz, process

from lineage_dagster.engine.resolve.evidence.source import LEAST_LIKENESS
from lineage_dagster.engine.steps.map.own_cells import MOST_COMPARED
from lineage_dagster.spec.templates.sandbox import Row

_LEAST_KEPT_BY_AN_EDIT = 1 / 3

RowsByLine = Mapping[str, Sequence[str]]


class OwnText(NamedTuple):
    """The lines of a row that the fewest other rows have."""

    lines: Sequence[str]
    is_unique: bool

    def holders(self, index: RowsByLine) -> list[str]:
        """The rows that hold most of it."""
        held = Counter[str]()
        for line in self.lines:
            if len(rows := index.get(line, ())) <= MOST_COMPARED:
                held.update(dict.fromkeys(rows, len(line)))
        return [name for name, length in held.items() if 2 * length > _length(self.lines)]

    def is_gone_from(self, lines: Collection[str]) -> bool:
        """Whether little of it is left among these. A line with a small change counts as left."""

        def is_left(line: str) -> bool:
            return line in lines or bool(
                process.extractOne(line, lines, scorer=fuzz.ratio, score_cutoff=LEAST_LIKENESS)
            )

        return _length(filter(is_left, self.lines)) < _LEAST_KEPT_BY_AN_EDIT * _length(self.lines)


class RowTexts:
    def __init__(self, columns: Sequence[str], earlier: Collection[Row]) -> None:
        """How common a line is goes by the `earlier` rows."""
        self._columns, self._earlier = columns, earlier

    def lines(self, record: Row) -> set[str]:
        texts = (cell for name in self._columns if isinstance(cell := record[name], str))
        return {" ".join(line.split()) for text in texts for line in text.splitlines()} - {""}

    def own(self, record: Row, *, is_among_the_earlier: bool) -> OwnText:
        others = {line: self._counts[line] - is_among_the_earlier for line in self.lines(record)}
        fewest = min(others.values(), default=0)
        return OwnText([line for line, count in others.items() if count == fewest], is_unique=not fewest)

    def index(self, rows: Iterable[tuple[str, Row]]) -> RowsByLine:
        by_line = defaultdict(list)
        for name, record in rows:
            for line in self.lines(record):
                by_line[line].append(name)
        return by_line

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(line for record in self._earlier for line in self.lines(record))


def _length(lines: Iterable[str]) -> int:
    return sum(map(len, lines))
