"""What tells a row from the others. A greeting or a status that many rows have does not."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from rapidfuzz import fuzz, process

from lineage_dagster.engine.resolve.evidence.source import LEAST_LIKENESS, Source
from lineage_dagster.engine.steps.map.own_cells import MOST_COMPARED
from lineage_dagster.spec.evidence.passages import passages_in
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.table import cell_text

_LEAST_LEFT_BY_AN_EDIT = 1 / 3
_LEAST_LEFT_IN_A_MOVE = 0.8
_FEWEST_TELLING_CELLS = 2

_Cell = tuple[str, str]
RowsByMark = Mapping[str | _Cell, Sequence[str]]


class Marks(NamedTuple):
    passages: frozenset[str]
    """The words of those that the prompt reads."""
    cells: frozenset[_Cell]
    """Those that it does not read, each after its column."""

    def cells_in(self, other: "Marks") -> int:
        return len(self.cells & other.cells)


class OwnMarks(NamedTuple):
    """The passages of a row that the fewest others have, and the cells that no other has."""

    marks: Marks
    has_unique_passages: bool

    def are_cells_of(self, row: Marks) -> bool:
        kept = self.marks.cells_in(row)
        return kept >= _FEWEST_TELLING_CELLS and 2 * kept > len(self.marks.cells)

    def are_other_cells(self, row: Marks) -> bool:
        changed = len(self.marks.cells - row.cells)
        return changed >= _FEWEST_TELLING_CELLS and 2 * changed > len(self.marks.cells)

    def has_no_cell_in(self, row: Marks) -> bool:
        return len(self.marks.cells) >= _FEWEST_TELLING_CELLS and not self.marks.cells_in(row)

    def is_mostly_in(self, row: Marks) -> bool:
        """Whether more than half of the text is there, word for word."""
        return 2 * _length(self.marks.passages & row.passages) > _length(self.marks.passages)

    def has_moved_to(self, row: Marks) -> bool:
        """Whether the text is there but for small changes. Two rows of one writer share a signature."""
        passages = self.marks.passages
        if not self.has_unique_passages or passages.isdisjoint(row.passages) or self.are_other_cells(row):
            return False
        return len(self._left_in(row)) >= _LEAST_LEFT_IN_A_MOVE * len(passages)

    def is_gone_from(self, row: Marks) -> bool:
        """Whether so little is left that it may be another row."""
        if self.are_cells_of(row):
            return False
        least = 1 if self.are_other_cells(row) else _LEAST_LEFT_BY_AN_EDIT
        return _length(self._left_in(row)) < least * _length(self.marks.passages)

    def rows_with_any(self, index: RowsByMark) -> set[str]:
        holders = (index.get(mark, ()) for mark in _each(self.marks))
        return {row for rows in holders if len(rows) <= MOST_COMPARED for row in rows}

    def _left_in(self, row: Marks) -> list[str]:
        """A passage with a small change counts."""
        return [
            passage
            for passage in self.marks.passages
            if passage in row.passages
            or process.extractOne(passage, row.passages, scorer=fuzz.ratio, score_cutoff=LEAST_LIKENESS)
        ]


class RowMarks:
    def __init__(self, source: Source, earlier: Collection[Row]) -> None:
        """How common a mark is goes by the `earlier` rows."""
        self._source, self._earlier = source, earlier
        self._today: dict[str, Marks] = {}

    def of(self, record: Row) -> Marks:
        texts = (cell for name in self._source.columns if isinstance(cell := record[name], str))
        cells = ((name, cell_text(record[name])) for name in self._source.unread_columns)
        return Marks(
            frozenset(passage.words for text in texts for passage in passages_in(text)[0]),
            frozenset(cell for cell in cells if cell[1]),  # a column that has come since is empty
        )

    def of_row(self, row: str) -> Marks:
        if row not in self._today:
            self._today[row] = self.of(self._source.table.record(row))
        return self._today[row]

    def own(self, marks: Marks, *, is_among_the_earlier: bool) -> OwnMarks:
        others = {passage: self._counts[passage] - is_among_the_earlier for passage in marks.passages}
        fewest = min(others.values(), default=0)
        passages = frozenset(passage for passage, count in others.items() if count == fewest)
        cells = frozenset(cell for cell in marks.cells if self._counts[cell] == is_among_the_earlier)
        return OwnMarks(Marks(passages, cells), has_unique_passages=not fewest)

    def index(self, rows: Iterable[str]) -> RowsByMark:
        by_mark = defaultdict[str | _Cell, list[str]](list)
        for row in rows:
            for mark in _each(self.of_row(row)):
                by_mark[mark].append(row)
        return by_mark

    @cached_property
    def _counts(self) -> Counter[str | _Cell]:
        return Counter(mark for record in self._earlier for mark in _each(self.of(record)))


def _each(marks: Marks) -> list[str | _Cell]:
    return [*marks.passages, *marks.cells]


def _length(passages: Iterable[str]) -> int:
    return sum(map(len, passages))
