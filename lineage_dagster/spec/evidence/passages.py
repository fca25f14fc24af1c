"""A text as its paragraphs, list items, table rows, code blocks and headings.

The text may be Markdown, reStructuredText, plain or from a PDF, and may start in the middle of a list or
of a code block, so it is read line by line and not as a Markdown document.
"""

import itertools
import re
import unicodedata
from typing import Literal, NamedTuple

import regex

from lineage_dagster.files.documents.formatting import without_emphasis
from lineage_dagster.spec.chunks import FIGURE_CELL
from lineage_dagster.spec.values.vocabulary import UNSPACED

_LINE_END = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")
_QUOTE_MARKS = re.compile(r"(?:[ \t]*+>(?![=\d]))*+")
_ITEM = re.compile(r"(?:[-*\u2013]\s|\+\s++(?!\d)|[•▪◦‣●■○\uf0a7\uf0b7]|(?P<number>\d{1,3}|#)[.)]\s)\s*+")
_HEADING = re.compile(r"(#{1,6})[ \t]+(.+)")
_FENCE = re.compile(r"`{3,}+(?=[^`]*$)|~{3,}+")
_RULE = re.compile(r"([-=~^*#_+`\"'])(?: ?\1){2,}+")
_TABLE_RULE = re.compile(r"(?=.*[|+])(?=.*[-=])[ \t|:+=-]{3,}+")
_BETWEEN_CELLS = re.compile(r"(?<!\\)\|")
_INLINE_MARKUP = re.compile(r"\\([!-/:-@\[-`{}~])|\\$|`+|[\xad\u200b\ufeff]", re.MULTILINE)
_NO_SPACE_NEEDED = rf"[[{UNSPACED}\u3000-\u303f\uff00-\uffef]--\p{{Hangul}}]"
_SPACE_FROM_WRAPPING = regex.compile(
    rf" (?:(?<={_NO_SPACE_NEEDED} )|(?={_NO_SPACE_NEEDED}|%))", regex.VERSION1
)
_SPACE_AFTER_A_HYPHEN = re.compile(r"-(?<=\w-) (?=\w)")


class Passage(NamedTuple):
    start: int
    end: int
    headings: tuple[str, ...]
    """The words of those above it, outermost first."""
    words: str
    """Without markup, and the same however it is wrapped. A table's row has its header's cells first."""


class Open(NamedTuple):
    """A heading whose section has not ended, or a code block or a table that may go on in the next chunk."""

    kind: Literal["heading", "code", "table"]
    words: str = ""
    level: int = 0
    mark: str = ""
    """A heading's underline, or a code block's fence."""


Headings = tuple[Open, ...]


def passages_in(text: str, above: Headings = ()) -> tuple[list[Passage], Headings]:
    """The passages, and what is open at the text's end, which is `above` for the next chunk."""
    reader = _Reader(text, above)
    reader.read()
    return reader.passages, (*reader.headings, *filter(None, [reader.block]))


class _Line(NamedTuple):
    start: int
    end: int
    text: str
    """Without its indentation and quote marks."""
    depth: int = 0
    """Of quoting."""
    is_at_the_margin: bool = False


_BLANK = _Line(0, 0, "")


class _Reader:
    """Each method that reads a block takes its first line, and returns the first line after it."""

    def __init__(self, text: str, above: Headings) -> None:
        self.passages: list[Passage] = []
        self.headings = [part for part in above if part.kind == "heading"]
        self.block = next((part for part in above if part.kind != "heading"), None)
        self._text = text
        self._titles = tuple(heading.words for heading in self.headings)
        written = _LINE_END.split(text)
        starts = itertools.accumulate(map(len, written), initial=0)
        # The blank lines let any line look two ahead and one back.
        self._lines = [*map(_line, written, starts), _BLANK, _BLANK]
        self._count = len(written)

    def read(self) -> None:
        at = self._code(0, 0, self.block.mark) if self.block and self.block.kind == "code" else 0
        while at < self._count:
            at = self._next_block(at) if self._lines[at].text else at + 1

    def _next_block(self, at: int) -> int:
        line = self._lines[at]
        table, self.block = self.block, None
        if after := self._heading(at):
            return after
        if fence := _FENCE.match(_without_bullet(line.text)):
            return self._code(at, at + 1, fence[0])
        if _is_a_rule(line.text):
            return at + 1
        if self._starts_a_table(at):
            return self._table(at)
        if " | " in f" {line.text} " and not self._lines[at - 1].text and not self._lines[at + 1].text:
            return self._lone_row(at, table)
        return self._paragraph(at)

    def _heading(self, at: int) -> int | None:
        line, second, third = self._lines[at : at + 3]
        if not line.is_at_the_margin:
            return None
        if marked := _HEADING.fullmatch(line.text):
            unclosed = marked[2].rstrip("#")
            title = unclosed if unclosed.endswith(" ") else marked[2]
            return self._open(at, at, title, len(marked[1]), "")
        if second.text and line.text == third.text and _underlines(line, second.text, is_strict=True):
            return self._open(at, at + 2, second.text, self._level(line.text[:2]), line.text[:2])
        if not self._lines[at - 1].text and _underlines(second, line.text, is_strict=False):
            return self._open(at, at + 1, line.text, self._level(second.text[0]), second.text[0])
        return None

    def _level(self, mark: str) -> int:
        """As in reStructuredText, an underline that no open heading has starts a level further down."""
        levels = {heading.mark: heading.level for heading in self.headings if heading.mark}
        if not levels:
            return 2 if mark == "-" else 1
        return levels.get(mark, self.headings[-1].level + 1)

    def _open(self, first: int, last: int, title: str, level: int, mark: str) -> int:
        outer = [heading for heading in self.headings if heading.level < level]
        words = _without_markup(title)
        self._titles = tuple(heading.words for heading in outer)
        self._add(first, last, words)
        self.headings = [*outer, Open("heading", words, level, mark)]
        self._titles += (words,)
        return last + 1

    def _code(self, first: int, inside: int, fence: str) -> int:
        closing = (n for n in range(inside, self._count) if _closes(self._lines[n].text, fence))
        end = next(closing, self._count)
        self.block = Open("code", mark=fence) if end == self._count else None
        if filled := [n for n in range(first, end + 1) if self._lines[n].text]:
            is_quoted = self._lines[first].depth > 0 and first < inside
            lines = self._lines[inside:end]
            code = " ".join(line.text if is_quoted else self._text[line.start : line.end] for line in lines)
            self._add(filled[0], filled[-1], _single_spaced(code))
        return end + 1

    def _starts_a_table(self, at: int) -> bool:
        text, following = self._lines[at].text, self._lines[at + 1].text
        if "|" not in text:
            return False
        has_edges = text[0] == text[-1] == following[:1] == "|"
        return has_edges or bool(_TABLE_RULE.fullmatch(following))

    def _table(self, at: int) -> int:
        has_a_header = _TABLE_RULE.fullmatch(self._lines[at + 1].text)
        header = _cells(_without_bullet(self._lines[at].text))
        self._add(at, at, header)
        for after in itertools.count(at + 1):
            text = self._lines[after].text
            if _TABLE_RULE.fullmatch(text) and (after == at + 1 or text[0] == "+"):
                continue
            if "|" not in text:
                break
            self._add(after, after, _row(header if has_a_header else "", _cells(text)))
        return after

    def _lone_row(self, at: int, table: Open | None) -> int:
        """In a PDF each row is a paragraph. The first is the header, unless it holds a figure."""
        cells = _cells(_without_bullet(self._lines[at].text))
        has_a_figure = any(map(FIGURE_CELL.fullmatch, cells.split(" | ")))
        self.block = table or Open("table", "" if has_a_figure else cells)
        self._add(at, at, cells if cells == self.block.words else _row(self.block.words, cells))
        return at + 1

    def _paragraph(self, first: int) -> int:
        opening = self._lines[first].text
        lines = [_without_bullet(opening)]
        is_an_item = lines[0] != opening
        after = first + 1
        while self._goes_on(after, is_an_item):
            lines.append(self._lines[after].text)
            after += 1
        if self._lines[first].depth and (quoted_heading := _HEADING.fullmatch(lines[0])):
            lines[0] = quoted_heading[2]
        self._add(first, after - 1, _words("\n".join(lines)))
        return after

    def _goes_on(self, at: int, is_an_item: bool) -> bool:
        before, line = self._lines[at - 1], self._lines[at]
        if not line.text or line.depth != before.depth:
            return False
        if item := _ITEM.match(line.text):  # but a sentence's last figure may be wrapped to the margin
            return not (is_an_item or item["number"] in (None, "1") or before.text[-1] in ".:;!?")
        is_a_heading = line.is_at_the_margin and _HEADING.match(line.text)
        return not (
            is_a_heading or _FENCE.match(line.text) or _is_a_rule(line.text) or self._starts_a_table(at)
        )

    def _add(self, first: int, last: int, words: str) -> None:
        self.passages.append(Passage(self._lines[first].start, self._lines[last].end, self._titles, words))


def _line(written: str, offset: int) -> _Line:
    content = written.strip()
    if not content:
        return _BLANK
    start = offset + written.index(content[0])
    marks = content[0] == ">" and _QUOTE_MARKS.match(content)
    if marks and marks[0]:
        return _Line(start, start + len(content), content[marks.end() :].lstrip(), marks[0].count(">"))
    return _Line(start, start + len(content), content, is_at_the_margin=start == offset)


def _is_a_rule(text: str) -> bool:
    return bool(_RULE.fullmatch(text) or _TABLE_RULE.fullmatch(text))


def _underlines(line: _Line, title: str, is_strict: bool) -> bool:
    """Markdown's two underlines may be shorter than the title. Three backticks or tildes start code."""
    if not line.is_at_the_margin or not _RULE.fullmatch(line.text) or " " in line.text or _is_a_rule(title):
        return False
    if not is_strict and line.text[0] in "=-" and not _ITEM.match(title):
        return True
    return len(line.text) >= len(title) and line.text not in ("```", "~~~") and not _FENCE.match(title)


def _closes(text: str, fence: str) -> bool:
    return text.startswith(fence) and not text.strip(fence[0])


def _without_bullet(text: str) -> str:
    item = _ITEM.match(text)
    return text[item.end() :] if item else text


def _cells(line: str) -> str:
    """A row that has a bar at one end only has an empty cell there."""
    has_edges = line.startswith("|") and line.endswith("|")
    cells = _BETWEEN_CELLS.split(line[1:-1] if has_edges else line)
    return _single_spaced(" | ".join(map(_words, cells)))


def _row(header: str, cells: str) -> str:
    return f"{header} || {cells}" if header else cells


def _words(text: str) -> str:
    words = _SPACE_AFTER_A_HYPHEN.sub("-", _without_markup(text))
    return words if words.isascii() else _SPACE_FROM_WRAPPING.sub("", words)


def _without_markup(text: str) -> str:
    return _single_spaced(_INLINE_MARKUP.sub(r"\1", without_emphasis(text)))


def _single_spaced(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))
