"""A page's words as lines, with the values of a form's fields in their places."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from lineage_dagster.files.documents.pdf.cells import Cell, cells_of
from lineage_dagster.files.documents.pdf.drawing import Box
from lineage_dagster.files.documents.pdf.words import Run, Word

CELL_BREAK = " | "
BULLET = re.compile("[•▪◦‣●■\uf0a7\uf0b7]")
EMS_ON_A_BASELINE, EMS_TO_THE_NEXT_LINE = 0.35, 1.55
_TALLEST_ONE_LINE_FIELD = 26


class Line(NamedTuple):
    text: str
    cells: Sequence[Cell]
    page: int
    size: float
    width: float
    height: float
    """From 0 at the foot of the page to 1 at its head."""
    baseline: float
    """The same in points."""
    degrees: int

    def with_cells(self, cells: Sequence[Cell]) -> "Line":
        width = max(
            self.width, max([cell.right for cell in cells]) - min([cell.left for cell in cells if cell.text])
        )
        return Line(
            _text_of(cells), cells, self.page, self.size, width, self.height, self.baseline, self.degrees
        )


def _text_of(cells: Sequence[Cell]) -> str:
    return "|".join([f" {cell.text} " if cell.text else " " for cell in cells]).strip()


def lines_of(
    runs: list[Run], values: Iterable[tuple[str, Box]], rules: list[Box], box: Box, page: int, angle: float
) -> list[Line]:
    """`values` are those of a form's fields, and `angle` is that of most of the page's text."""
    rules = [_turned(rule, angle) for rule in rules]
    walls = [rule for rule in rules if rule[3] - rule[1] > rule[2] - rule[0]]
    strokes = [rule for rule in rules if rule[3] - rule[1] < rule[2] - rule[0]]
    if strokes:
        runs = [run._replace(words=_struck_out(run, strokes)) if _is_at(run, angle) else run for run in runs]
    fields = [(value, _turned(place, angle)) for value, place in values]
    for value, place in sorted(fields, key=lambda field: (-field[1][3], field[1][0])):
        _fill_in(runs, value, place, angle)
    crossings = [_crossings(run, walls) if walls and _is_at(run, angle) else [] for run in runs]
    return [_line(run, cells, box, page) for run, cells in zip(runs, cells_of(runs, crossings), strict=True)]


def _line(run: Run, cells: list[Cell], box: Box, page: int) -> Line:
    width = max([word.last for word in run.words]) - min([word.left for word in run.words])
    _, foot, _, head = _turned(box, run.angle)
    baseline = run.baseline - foot
    height, degrees = baseline / (head - foot or 1), round(math.degrees(run.angle)) % 360
    return Line(_text_of(cells), cells, page, round(run.size, 1), width, height, baseline, degrees)


def _crossings(run: Run, walls: list[Box]) -> list[float]:
    middle = run.baseline + run.size / 3
    return sorted({(left + right) / 2 for left, bottom, right, top in walls if bottom < middle < top})


def _is_at(run: Run, angle: float) -> bool:
    return abs(math.remainder(run.angle - angle, math.tau)) < 0.01


def _turned(box: Box, angle: float) -> Box:
    if not angle:
        return box
    cos, sin = math.cos(angle), math.sin(angle)
    along = [x * cos + y * sin for x in box[::2] for y in box[1::2]]
    across = [y * cos - x * sin for x in box[::2] for y in box[1::2]]
    return min(along), min(across), max(along), max(across)


def _struck_out(run: Run, strokes: list[Box]) -> list[Word]:
    """Its words, with `~~` around those that a stroke of their own length goes through."""
    words, size = run.words, run.size
    low, high = run.baseline + 0.15 * size, run.baseline + 0.45 * size
    for left, _, right, _ in {stroke for stroke in strokes if low < (stroke[1] + stroke[3]) / 2 < high}:
        under = [
            at
            for at, word in enumerate(words)
            if left - size / 4 < word.left and word.right - size * 0.7 < right
        ]
        if (
            under
            and words[under[0]].left - left < size / 2
            and abs(right - words[under[-1]].right) < size * 0.7
        ):
            words = list(words)
            first = under[0]
            last = under[-1]
            words[first] = replace(words[first], text=f"~~{words[first].text.removeprefix('~~')}")
            words[last] = replace(words[last], text=f"{words[last].text.removesuffix('~~')}~~")
    return words


def _fill_in(runs: list[Run], value: str, box: Box, angle: float) -> None:
    """Put a field's value into the line that it stands on, or else below the nearest line above it."""
    left, bottom, right, top = box
    bottom = max(bottom, top - _TALLEST_ONE_LINE_FIELD)
    word = Word(value, left, max(left, right - 5), right)

    def distance(run: Run) -> float:
        return max(
            min(run.words[0].left, run.words[-1].left) - right,
            left - max(run.words[0].right, run.words[-1].right),
            0,
        )

    upright = [(at, run) for at, run in enumerate(runs) if _is_at(run, angle)]
    if beside := [run for _, run in upright if bottom < run.baseline + run.size / 3 < top]:
        run = min(beside, key=distance)
        run.words.insert(sum(other.left < left for other in run.words), word)
        return
    above = [(run.baseline - top + distance(run), at) for at, run in upright if run.baseline > bottom]
    at = min(above)[1] if above else -1
    size = runs[at].size if runs else 10
    runs.insert(at + 1, Run([word], size, (bottom + top) / 2 - size / 3, angle))
