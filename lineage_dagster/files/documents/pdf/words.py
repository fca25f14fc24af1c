"""A page's characters as runs of words, each with its size and place."""

import ctypes
import math
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from lineage_dagster.files.documents.pdf.characters import BROKEN, NOTHING

_LINE = re.compile(f"[^\r\n{BROKEN}]+{BROKEN}?")
_WORD = re.compile(r"[^\s\0](?:\S*[^\s\0])?")
_PRINTED = re.compile(r"[^\s\0]")
_UPRIGHT_IN_COLUMNS = re.compile("[\u3000-\ud7ff]")
_LINE_END = re.compile(r"\r\n ?(?=\S)")
_ORDINAL = re.compile(r"\d(st|nd|rd|th|er|re|e|ème|o|a)", re.IGNORECASE)
_EMS_RAISED, _EMS_LOWERED, _SMALLER = 0.2, 0.08, 0.9
_EMS_FOR_A_WIDE_LETTER = 1.1
_EMS_TO_ANOTHER_LINE = 0.95


@dataclass(slots=True)
class Word:
    text: str
    left: float
    last: float
    """Where its last character begins."""
    right: float


class Run(NamedTuple):
    """Words that follow each other on one baseline. Places are measured along it and across it."""

    words: list[Word]
    size: float
    baseline: float
    angle: float


class _Ruler:
    """Asks PDFium where characters are, as seen by someone who reads at an angle."""

    def __init__(self, text: pdfium.PdfTextPage) -> None:
        self.handle = text.raw
        self._x = ctypes.c_double()
        self._y = ctypes.c_double()
        self._matrix = raw.FS_MATRIX()
        self.angle, self._cos, self._sin = 0.0, 1.0, 0.0

    def size(self, index: int) -> float:
        raw.FPDFText_GetMatrix(self.handle, index, self._matrix)
        return float(
            raw.FPDFText_GetFontSize(self.handle, index) * math.hypot(self._matrix.c, self._matrix.d)
        )

    def turn_to(self, index: int) -> None:
        raw.FPDFText_GetMatrix(self.handle, index, self._matrix)
        self.angle = math.atan2(self._matrix.b, self._matrix.a)
        self._cos, self._sin = math.cos(self.angle), math.sin(self.angle)

    def place(self, index: int) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self.handle, index, self._x, self._y)
        x, y = self._x.value, self._y.value
        return (x * self._cos + y * self._sin, y * self._cos - x * self._sin) if self.angle else (x, y)

    def is_one_piece(self, start: int, end: int) -> bool:
        """Whether the file draws these characters at one go, and so on one baseline."""
        return bool(raw.FPDFText_CountRects(self.handle, start, end - start) < 2)

    def end(self, index: int) -> float:
        raw.FPDFText_GetLooseCharBox(self.handle, index, box := raw.FS_RECTF())
        return float(
            max(x * self._cos + y * self._sin for x in (box.left, box.right) for y in (box.bottom, box.top))
        )


def quarter_turns(text: pdfium.PdfTextPage) -> int | None:
    """How often a page has to be turned clockwise for most of its text to stand upright."""
    ruler = _Ruler(text)
    turns = []
    for index in range(0, text.count_chars(), text.count_chars() // 15 + 1):
        if raw.FPDFText_IsGenerated(text.raw, index) == 0:
            ruler.turn_to(index)
            turns.append(round(ruler.angle / (math.pi / 2)) % 4)
    return statistics.mode(turns) if turns else None


def runs_of(text: pdfium.PdfTextPage, characters: str) -> Iterator[Run]:
    ruler = _Ruler(text)
    characters = _LINE_END.sub(lambda end: _unless_false(ruler, end), characters)
    for line in _LINE.finditer(characters):
        if words := list(_WORD.finditer(characters, *line.span())):
            run, rise = _run(ruler, words)
            if rise < _EMS_TO_ANOTHER_LINE * run.size or _UPRIGHT_IN_COLUMNS.search(line[0]):
                yield run
            else:
                for start, end in _on_one_baseline(ruler, line, run.size):
                    yield _run(ruler, list(_WORD.finditer(characters, start, end)))[0]


def _on_one_baseline(ruler: _Ruler, line: re.Match[str], size: float) -> list[tuple[int, int]]:
    """PDFium takes a column of single digits for a word that is written downwards."""
    indexes = [found.start() for found in _PRINTED.finditer(line.string, *line.span())]
    heights = [ruler.place(index)[1] for index in indexes]
    steps = zip(indexes[1:], pairwise(heights), strict=True)
    starts = [index for index, (above, below) in steps if abs(above - below) > _EMS_TO_ANOTHER_LINE * size]
    return list(pairwise([line.start(), *starts, line.end()]))


def _unless_false(ruler: _Ruler, end: re.Match[str]) -> str:
    """PDFium also ends a line at a character that is raised or lowered."""
    after = end.end()
    is_spaced = end.string[end.start() - 1] == " "
    before = end.start() - 1 - is_spaced
    if before < 0 or end.string[before].isspace():
        return end[0]
    ruler.turn_to(before)
    (x, y), (next_x, next_y) = ruler.place(before), ruler.place(after)
    if not 0 < next_x - x < 100:
        return end[0]
    size = max(ruler.size(before), ruler.size(after))
    gap = next_x - ruler.end(before)
    if abs(next_y - y) > 0.6 * size or not -0.3 * size < gap < 0.6 * size:
        return end[0]
    return (" " if is_spaced or " " in end[0] or gap > 0.15 * size else NOTHING) * len(end[0])


def _run(ruler: _Ruler, found: list[re.Match[str]]) -> tuple[Run, float]:
    """The run, and how far its highest baseline is above its lowest."""
    sample = found[:: len(found) // 5 + 1]
    size = statistics.median_high([ruler.size(word.start()) for word in sample]) or 1
    ruler.turn_to(sample[-1].start())
    words: list[Word] = []
    heights: list[float] = []
    level = math.inf
    previous: re.Match[str] | None = None
    tolerance, widest = _EMS_LOWERED * size, _EMS_FOR_A_WIDE_LETTER * size
    for word in found:
        text = word[0]
        start, end = word.span()
        steps = end - start - 1
        left, height = ruler.place(start)
        last, last_height = ruler.place(end - 1) if steps else (left, height)
        is_level = -tolerance < height - last_height < tolerance and height - level < tolerance
        if is_level and (steps < 2 or text.isalpha() or ruler.is_one_piece(start, end)):
            level = height
        elif previous and abs(left - words[-1].right) < 1.2 * size:
            text = _with_raised_marked(ruler, word, previous.start())
        else:
            text = _with_raised_marked(ruler, word, None)
            level = math.inf
        if previous and 0.5 * size < left - words[-1].right < 2.5 * size:  # a wide letter, or a narrow gap?
            words[-1].right = ruler.end(previous.end() - 1)
        if last < left:
            left, last = last, left
        advance = (last - left) / steps if steps else size * 0.6
        if advance > widest and text == word[0]:
            words += _apart(ruler, word, size)
        else:
            words.append(Word(text, left, last, last + advance))
        heights += (height, last_height)
        previous = word
    heights.sort()
    return Run(words, size, heights[len(found) - 1], ruler.angle), heights[-1] - heights[0]


def _apart(ruler: _Ruler, word: re.Match[str], size: float) -> Iterator[Word]:
    """Some files step from one cell to the next by spacing their letters, with no space between them."""
    places = {index: ruler.place(index)[0] for index in range(*word.span())}
    starts = [
        index
        for index in range(word.start() + 1, word.end())
        if places[index] - places[index - 1] > 1.8 * size and NOTHING not in word[0]
    ]
    for start, end in pairwise([word.start(), *starts, word.end()]):
        left, last = sorted((places[start], places[end - 1]))
        yield Word(word.string[start:end], left, last, last + size * 0.6)


def _with_raised_marked(ruler: _Ruler, word: re.Match[str], previous: int | None) -> str:
    """`10^6^` for a power or a footnote's mark, so that it does not run into the figure before it."""
    indexes = [index for index in range(*word.span()) if word.string[index] != NOTHING]
    sizes = {index: ruler.size(index) for index in [*indexes, previous] if index is not None}
    largest = max(sizes, key=lambda index: round(sizes[index], 1))
    size, baseline = sizes[largest], ruler.place(largest)[1]

    def shift(index: int) -> str:
        rise = (ruler.place(index)[1] - baseline) / (size or 1)
        is_smaller = sizes[index] < size * _SMALLER
        if _EMS_RAISED < rise < 1 and (is_smaller or (word.string[index].isdigit() and largest != previous)):
            return "^"
        return "~" if rise < -_EMS_LOWERED and is_smaller else ""

    pieces = [
        (mark, "".join(word.string[index] for index in group)) for mark, group in groupby(indexes, shift)
    ]
    text = ""
    for position, (mark, piece) in enumerate(pieces):
        following = pieces[position + 1][1][0] if position + 1 < len(pieces) else ""
        is_ordinal = _ORDINAL.fullmatch(text[-1:] + piece)
        joins_figures = text[-1:].isdigit() and piece[0].isdigit()
        if mark == "^" and following == "\N{FRACTION SLASH}":
            text += f" {piece}" if joins_figures else piece
        elif mark == "^" and previous is None and not text:  # a footnote's own number
            text = f"{piece} " if following else piece
        elif (text[-1:], piece, following) == ("L", "A", "T"):  # the logo of LaTeX
            text += piece
        elif (mark == "^" and any(map(str.isalnum, piece)) and not is_ordinal) or (mark and joins_figures):
            text += f"{mark}{piece}{mark}"
        else:
            text += piece
    return text
