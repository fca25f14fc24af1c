"""The rows of a CSV file, kept so that they need not all be in memory."""

import itertools
import marshal
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from lineage_dagster.files.spool import Spool
from lineage_dagster.files.tables.header import Grid, find_header, repeat_of


@dataclass(frozen=True)
class LongColumn:
    """Cells of text, which are read again each time that they are gone through."""

    batches: Callable[[], Iterable[list[str]]]

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self.batches())


class SpooledRows:
    def __init__(self, batches: Iterable[Grid], has_header_first: bool) -> None:
        """There has to be a batch, and the first has to reach well past the header."""
        self.numbers = array("q")
        """Each row's line."""
        self._cells = Spool()
        self._places: list[range] = []
        waiting = iter(batches)
        first = next(waiting)
        self.sample = replace(first, numbers=first.numbers.copy(), rows=first.rows.copy())
        """The first rows, the last two, and the first of each kind. Its checks hold for the whole file."""
        self.numbers.extend(first.numbers)
        self._first = first.rows
        header = first.rows[find_header(first)] if first.rows and not has_header_first else None
        kinds = set[object]()
        last = list[tuple[int, list[str]]]()
        for batch in (batch for batch in waiting if batch.rows):
            columns = list(zip(*batch.rows, strict=False))  # rows of other lengths are refused later
            self._places.append(range(len(self._cells.pieces), len(self._cells.pieces) + len(columns)))
            for cells in columns:
                self._cells.append(marshal.dumps(cells))
            self.numbers.extend(batch.numbers)
            own = {
                *(("cells", count) for count in set(map(len, batch.rows))),
                *(("filled", n) for n, cells in enumerate(columns) if any(map(str.strip, cells))),
                ("repeats the header", bool(header and repeat_of(header, batch.rows))),
            }
            if own <= kinds:
                last = [*last, *zip(batch.numbers[-2:], batch.rows[-2:], strict=True)][-2:]
            else:
                kinds |= own
                self._add([*last, *zip(batch.numbers, batch.rows, strict=True)])
                last = []
        self._add(last)

    def column(self, index: int, start: int, tidied: Callable[[Sequence[str]], list[str]]) -> Iterable[str]:
        """Its cells from that row on. In a short file it is a list."""
        first = tidied([row[index] for row in self._first[start:]])

        def batches() -> Iterator[list[str]]:
            yield first
            for places in self._places:
                yield tidied(marshal.loads(self._cells.pieces[places[index]].read()))

        return LongColumn(batches) if self._places else first

    def _add(self, rows: Iterable[tuple[int, list[str]]]) -> None:
        for number, row in rows:
            self.sample.numbers.append(number)
            self.sample.rows.append(row)
