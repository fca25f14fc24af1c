"""Whether the quotes of a TSV file enclose cells. Many programs quote nothing between tabs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import dropwhile

from lineage_dagster.errors import DataError

_EMPTY_ROW = re.compile(r'\s*+(?:"[^\S\t]*+"(?:\s++|$))*+')
_STARTS_WITH_A_QUOTATION = re.compile(r' *"(?:[^"]|"")*+"[^\n]')


class TabbedLines:
    """The lines that are not empty, up to `most`, with the number of tabs in each."""

    def __init__(self, lines: Iterable[str], first_line: int, most: int) -> None:
        self.first_line = first_line
        """It is below a title such as `"Q1" tickets`, which says nothing of how the cells are written."""
        self.numbers: list[int] = []
        self._tabs: list[int] = []
        self._shows_quoting = False
        """Whether a quote is doubled, or the header's cells are in quotes."""
        is_title = True
        for number, line in enumerate(lines, first_line):
            if is_title and "\t" in line and not line.isspace():
                is_title = False
                self._shows_quoting |= '"\t"' in line
            if is_title and _STARTS_WITH_A_QUOTATION.match(line):
                self.first_line, self.numbers, self._tabs = number + 1, [], []
            elif not _EMPTY_ROW.fullmatch(line):
                self.numbers.append(number)
                self._tabs.append(line.count("\t"))
                self._shows_quoting |= '""' in line
                if len(self.numbers) == most:
                    break
        self.has_tabs = not is_title

    @cached_property
    def are_rows(self) -> bool:
        """Whether below any title all have as many tabs."""
        return len(set(dropwhile(lambda tabs: not tabs, self._tabs))) == 1

    def are_quoted(self, row_starts: Iterable[int]) -> bool:
        """`row_starts` gives each row's first line if cells are quoted, and raises at an unclosed quote.

        Quotes that would join only lines which are whole rows as they stand are taken for stray ones.
        """
        of_a_row = max(next(filter(None, self._tabs), 0), Counter(self._tabs).most_common(1)[0][0])
        most = max(self._tabs)
        joins_whole_rows = False
        try:
            for joined in self._joined(iter(row_starts)):
                whole = sum(tabs >= of_a_row for tabs in joined)
                # A title or a header may be wrapped, even where all the other lines are rows.
                if whole < (2 if self.are_rows else len(joined)) or sum(joined) == most:
                    return True
                joins_whole_rows = True
        except DataError:
            return not self.are_rows
        return self._shows_quoting or not joins_whole_rows

    def _joined(self, row_starts: Iterator[int]) -> Iterator[list[int]]:
        """For each row that takes several lines, the tabs of these."""
        start = next(row_starts, None)
        row: list[int] = []
        for number, tabs in zip(self.numbers, self._tabs, strict=True):
            while start is not None and start <= number:
                if len(row) > 1:
                    yield row
                row, start = [], next(row_starts, None)
            row.append(tabs)
        if len(row) > 1:
            yield row
