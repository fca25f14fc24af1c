"""Lines as paragraphs.

The space between two lines is never consulted. A page break hides it, so a paragraph would be read one way in
the middle of a page and another way at its foot.
"""

import bisect
import itertools
import re
from collections.abc import Iterator

from lineage_dagster.files.documents.content import Paragraph
from lineage_dagster.files.documents.pdf.lines import BULLET, CELL_BREAK, Line

_UNSPACED = re.compile("[\u3000-\u9fff\uff00-\uffef]")
_COMPOUND = re.compile(r"(?<!\w)(?=(\w+-\w+))")
_BROKEN_WORD = re.compile(r"(?<!\w)(\w+)[-\xad]$")
_EMS_FOR_A_LETTER, _EMS_OF_SLACK = 0.7, 3
_LONGEST_HEADING = 200


def paragraphs_of(lines: list[Line], body_size: float) -> Iterator[Paragraph]:
    if not lines:
        return
    full = _full_width(lines)
    compounds = {word.lower() for line in lines if "-" in line.text for word in _COMPOUND.findall(line.text)}
    ends = [n for n, pair in enumerate(itertools.pairwise(lines), 1) if _ends_a_paragraph(*pair, full)]
    for start, end in itertools.pairwise([0, *ends, len(lines)]):
        pieces, length, turns = [], 0, []
        for line, following in itertools.zip_longest(lines[start:end], lines[start + 1 : end]):
            wrapped = [*line.text.split("\n"), following.text if following else ""]  # as in a table's cells
            pieces.append("".join([_leading_to(*pair, compounds) for pair in itertools.pairwise(wrapped)]))
            length += len(pieces[-1])
            if following and following.page != line.page:
                turns.append((length, following.page))
        is_heading = lines[start].size > body_size * 1.12 and length <= _LONGEST_HEADING
        yield Paragraph("".join(pieces), is_heading, lines[start].page, turns)


def _full_width(lines: list[Line]) -> float:
    """The greatest that many lines come near. A title may span two columns."""
    widths = sorted(line.width for line in lines)
    for position in reversed(range(len(widths))):
        if position + 1 - bisect.bisect_left(widths, widths[position] * 0.85) >= len(widths) / 5:
            return widths[position] if widths[position] > widths[-1] / 3 else widths[-1]
    return max(widths, default=0)


def _ends_a_paragraph(line: Line, following: Line, full: float) -> bool:
    if following.page > line.page + 1 or abs(line.size - following.size) > line.size * 0.08:
        return True
    if BULLET.match(following.text) or _is_a_row(line) or _is_a_row(following):
        return True
    if following.text[0].islower() or _broken_word(line.text):
        return False
    letters = 1 if _UNSPACED.match(following.text) else len(following.text.partition(" ")[0])
    return line.width + (letters * _EMS_FOR_A_LETTER + _EMS_OF_SLACK) * line.size < full


def _broken_word(text: str) -> re.Match[str] | None:
    return _BROKEN_WORD.search(text) if text.endswith(("-", "\xad")) else None


def _is_a_row(line: Line) -> bool:
    return len(line.cells) > 1 or CELL_BREAK in line.text


def _leading_to(text: str, following: str, compounds: set[str]) -> str:
    """A broken word keeps its hyphen if the document has it so elsewhere, or if it goes on in capitals."""
    if following and (start := _broken_word(text)):
        whole = f"{start[1]}-{re.split(r'[^0-9A-Za-zÀ-ɏ]', following)[0]}".lower()
        is_compound = whole in compounds or not (following[0].islower() and start[1][-1].isalpha())
        text = text if is_compound else text[:-1]
    elif following and not (_UNSPACED.match(text[-1]) and _UNSPACED.match(following)):
        text += " "
    return text.replace("\xad", "")
