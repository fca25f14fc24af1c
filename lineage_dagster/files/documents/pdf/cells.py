"""Runs of words divided into a table's cells, at wide gaps, at rules, and at narrow gaps that are in line."""

import bisect
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from lineage_dagster.files.documents.pdf.characters import tidied
from lineage_dagster.files.documents.pdf.words import Run, Word

FIGURE = re.compile(r"\W{0,3}\d[\d\W]*[kKmM]?")
_EMS_BETWEEN_CELLS, _EMS_BETWEEN_ALIGNED_CELLS, _EMS_OUT_OF_LINE = 2.5, 0.75, 0.12
_LIST_MARK = re.compile(r"\S|\(?(\d{1,3}|[a-zA-Z]|[ivx]{1,5})[.)]|\d+(\.\d+)+\.?|\[\d+\]")
_EMS_IN_A_NARROW_CELL = 16


class Cell(NamedTuple):
    text: str
    left: float
    right: float

    def overlaps(self, other: "Cell") -> bool:
        return self.left < other.right and other.left < self.right


def cells_of(runs: list[Run], walls: list[list[float]]) -> Iterator[list[Cell]]:
    """The cells of each run. `walls` has, for each, where upright rules cross it."""
    gaps = [_gaps(run) for run in runs]
    gaps = [_unless_justified(runs, gaps, index) if gaps[index] else [] for index in range(len(runs))]
    for index, (run, crossing) in enumerate(zip(runs, walls, strict=True)):
        breaks = _cell_breaks(runs, gaps, index, crossing) if gaps[index] or crossing else []
        cells = [_cell(run.words[start:end]) for start, end in pairwise([0, *breaks, len(run.words)])]
        yield _widened(cells, crossing) if breaks and crossing else cells


def _gaps(run: Run) -> list[int]:
    """The words that have more than a space before them."""
    least = _EMS_BETWEEN_ALIGNED_CELLS * run.size
    return [
        index
        for index, (before, word) in enumerate(pairwise(run.words), 1)
        if word.left - before.right > least or before.left - word.right > least
    ]


def _unless_justified(runs: list[Run], gaps: list[list[int]], index: int) -> list[int]:
    """A line of justified prose has all its spaces stretched, and ends where the lines near it end."""
    run = runs[index]
    words, size = run.words, run.size
    spaces = [word.left - before.right for before, word in pairwise(words)]
    is_stretched = min(spaces) > max(spaces) - 0.8 * size and min(spaces) > 0.2 * size
    if is_stretched and not FIGURE.fullmatch(words[-1].text):
        for other in _near(index, runs):
            its_words = runs[other].words
            is_prose = len(its_words) > 3 and (not gaps[other] or its_words[0].text.islower())
            if is_prose and abs(its_words[-1].right - words[-1].right) < size * 0.7:
                # Two words alone may be a label and its value, at the two ends of a line.
                goes_on = abs(its_words[0].left - words[0].left) < size / 4 and _is_in_a_sentence(runs, index)
                return (
                    [] if goes_on else [at for at in gaps[index] if _is_wide(words[at - 1], words[at], size)]
                )
    return gaps[index]


def _is_in_a_sentence(runs: list[Run], index: int) -> bool:
    following = runs[index + 1].words[:1] if index + 1 < len(runs) else []
    return any(word.text[0].islower() for word in [runs[index].words[0], *following])


def _near(index: int, runs: list[Run]) -> list[int]:
    return [other for other in range(max(index - 3, 0), min(index + 4, len(runs))) if other != index]


def _is_wide(before: Word, word: Word, size: float) -> bool:
    return max(word.left - before.last, before.left - word.last) > _EMS_BETWEEN_CELLS * size


def _cell_breaks(runs: list[Run], gaps: list[list[int]], index: int, walls: list[float]) -> list[int]:
    """The words that begin a cell: after a wide gap, a rule, or a narrow gap that nearby lines have too."""
    run = runs[index]
    breaks = set()
    words = run.words
    if walls:
        for at, (before, word) in enumerate(pairwise(words), 1):
            if bisect.bisect(walls, before.last + run.size / 5) < bisect.bisect(walls, word.left + 1):
                breaks.add(at)
    for at in set(gaps[index]) - breaks:
        before, word = words[at - 1], words[at]
        if _is_in_a_narrow_cell(word, walls, run.size) and not FIGURE.fullmatch(word.text):
            continue
        alike = (other for other in _near(index, runs) if _has_gap(runs[other], gaps[other], before, word))
        if _is_wide(before, word, run.size) or len(list(alike)) > 1:
            breaks.add(at)
    if breaks == {1} and _LIST_MARK.fullmatch(words[0].text) and not _are_figures(words):
        return [1] if _is_a_cell_and_no_bullet(runs, gaps, index) else []
    return sorted(breaks)


def _is_a_cell_and_no_bullet(runs: list[Run], gaps: list[list[int]], index: int) -> bool:
    """Of a line's first word, where that could be the mark of a list's item or the number of a heading."""
    first, second, *others = runs[index].words
    if not _is_wide(first, second, runs[index].size):
        return False
    has_rows_near = any(_has_gap(runs[other], gaps[other], first, second) for other in _near(index, runs))
    return len(first.text) > 1 or (first.text.isalnum() and len(others) < 4 and has_rows_near)


def _is_in_a_narrow_cell(word: Word, walls: list[float], size: float) -> bool:
    slot = bisect.bisect(walls, word.left)
    return 0 < slot < len(walls) and walls[slot] - walls[slot - 1] < _EMS_IN_A_NARROW_CELL * size


def _are_figures(words: list[Word]) -> bool:
    return all(FIGURE.fullmatch(word.text) for word in words)


def _has_gap(run: Run, gaps: list[int], before: Word, after: Word) -> bool:
    """Whether a run has a gap in the same place, with one of its sides in line."""
    slack = _EMS_OUT_OF_LINE * run.size
    if gaps and abs(run.words[0].left - after.left) < slack:  # its first cells are empty
        return True
    for at in gaps:
        its_before, its_after = run.words[at - 1], run.words[at]
        if its_after.left < before.right or after.left < its_before.right:
            continue
        shared = min(after.left, its_after.left) - max(before.right, its_before.right)
        is_in_line = (
            abs(after.left - its_after.left) < slack
            or abs(after.last - its_after.last) < slack
            or abs(before.last - its_before.last) < slack
            or abs(after.left + after.right - its_after.left - its_after.right) < 4 * slack
        )
        if is_in_line and shared > run.size / 2:
            return True
    return False


def _cell(words: list[Word]) -> Cell:
    if len(words) == 1:
        return Cell(tidied(words[0].text), words[0].left, words[0].right)
    text = tidied(" ".join([word.text for word in words]))
    return Cell(text, min([word.left for word in words]), max([word.right for word in words]))


def _widened(cells: list[Cell], walls: list[float]) -> list[Cell]:
    """A cell that is alone between two rules reaches to them, wherever its words are set."""
    slots = [bisect.bisect(walls, cell.left + 1) for cell in cells]
    return [
        Cell(cell.text, walls[slot - 1] + 1, walls[slot] - 1)
        if 0 < slot < len(walls) and slots.count(slot) == 1
        else cell
        for cell, slot in zip(cells, slots, strict=True)
    ]
