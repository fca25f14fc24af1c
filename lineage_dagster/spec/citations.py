"""A text's sentences, each with its citations, such as `[id]` and `[id, id]`, and its quotations."""

import bisect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import regex

from lineage_dagster.spec.values.words import sentences

_CODE = regex.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]+`", regex.MULTILINE | regex.DOTALL)
_FENCED_PROSE = regex.compile(
    r"[^\[`]*+(?P<fence>```(?:markdown|md|text)?)\s(?:[^`]++|```\w.*?```|`(?!``))*+(?P<fence>```)[^\[`]*+",
    regex.DOTALL,
)
_WITHIN = r"(?P<words>(?:[^\n]|\n(?! *(?:\n|[-*+|#]|\d+[.)] ))){1,2000}?)"
_WITHIN_STRAIGHT_MARKS = _WITHIN.replace("[^", '[^"')
_WITHIN_ANY_MARKS = _WITHIN.replace("[^", r'[^"\u201c\u201d')
_QUOTATION = regex.compile(
    # A blanked bracket, such as [sic], may come first or last.
    rf'(?<![\w"])"(?=\S|   ){_WITHIN_STRAIGHT_MARKS}(?<=\S|   )"(?!\w)'
    rf"|(?<![\w'])['\u2018](?=[^\s\d])(?P<words>[^\n]{{1,2000}}?)(?<=\S)['\u2019](?!\w)"
    rf"|\u201c{_WITHIN}\u201d|\u201e{_WITHIN}[\u201c\u201d]|\u00ab{_WITHIN}\u00bb|\u00bb(?=\w){_WITHIN}\u00ab"
    rf"|\u300c{_WITHIN}\u300d|\u300e{_WITHIN}\u300f"
    # Marks that do not match, as after an edit in a word processor.
    rf'|(?<![\w"])["\u201c\u201d\u201e](?=\w){_WITHIN_ANY_MARKS}(?<=\S)["\u201d](?!\w)'
)
_ADDRESS = r"(?:(?i:https?://|mailto:)|[#/]|\.+/)\S*|\S+\.[A-Za-z]{2,4}(?:#\S*)?"
_BRACKET = regex.compile(
    r"(?<!\\)\[(?P<label>(?:[^\[\]\n]|\[[^\[\]\n]{0,200}\]){1,1000}+)\]"
    rf'(?P<link>\((?:{_ADDRESS})(?: "[^"\n]*")?\))?'
)
_AROUND_AN_ID = regex.compile(r"^(?:and |(?i:id):? )?[*`^\[]*|[*`\]]+$")
_BEFORE_A_PARAGRAPH = regex.compile(r"(?<=\S)[^\S\n]*+\n[^\S\n]*+\n\s*+(?![>\u2014])")
_TICK_BOX = regex.compile(r"^\s*(?:[-*+]|\d+[.)]) +\[[ xX]\]", regex.MULTILINE)
_HEADING = regex.compile(r" *(?:#{1,6} .*|\*\*[^*]+\*\*:? *)")
_TABLE_RULE = regex.compile(r"\n *\|? *:?-{3,}")
_ABBREVIATION = regex.compile(
    r"(?:\.\p{L}|\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|No|Nr|Art|Fig|Inc|Ltd|Co|Sec|Vol|vs|cf|al|pp?|approx))\.$"
)
_ENDS_WITH_A_BRACKET = regex.compile(r"[^\n]*+(?<=\] *)")
_SEPARATOR = regex.compile(r"\s*[,;]\s*")
_WORD = regex.compile(r"[\p{L}\p{N}]")
_LETTER = regex.compile(r"\p{L}")


class Bracket(NamedTuple):
    start: int
    end: int
    label: str

    def ids(self, is_id: Callable[[str], bool]) -> list[str]:
        """What it names. An id may hold a comma, so the longest one that is known counts."""
        ids = []
        rest = self.label.strip()
        while rest:
            ends = [(found.start(), found.end()) for found in _SEPARATOR.finditer(rest)]
            ends.append((len(rest), len(rest)))
            end, after = next((pair for pair in reversed(ends) if is_id(rest[: pair[0]])), ends[0])
            bare = _AROUND_AN_ID.sub("", rest[:end])
            ids.append(bare if is_id(bare) and not is_id(rest[:end]) else rest[:end])
            rest = rest[after:]
        return list(filter(None, ids))


class Quotation(NamedTuple):
    start: int
    end: int
    words: str


@dataclass
class Sentence:
    """A sentence, a heading or a table's row, from its first word to its last citation."""

    start: int
    end: int
    is_heading: bool = False
    brackets: list[Bracket] = field(default_factory=list)
    quotations: list[Quotation] = field(default_factory=list)

    def within(self, text: str) -> str:
        return " ".join(text[self.start : self.end].split())

    def ids(self, is_id: Callable[[str], bool]) -> list[str]:
        return [name for bracket in self.brackets for name in bracket.ids(is_id)]


def texts_in(plain: Any) -> Iterator[str]:
    """A text itself, or each text in JSON data."""
    if isinstance(plain, str):
        yield plain
    elif isinstance(plain, dict | list):
        for part in plain.values() if isinstance(plain, dict) else plain:
            yield from texts_in(part)


def as_one_text(plain: Any) -> str:
    return "\n\n".join(texts_in(plain))


def unfenced(text: str) -> str:
    """The text without a fence that a model has put around all that it cites, which is no code for that."""
    found = _FENCED_PROSE.fullmatch(text)
    return blanked(text, found.spans("fence")) if found else text


def brackets_in(text: str) -> list[Bracket]:
    """All that may be citations. Code, a link, a box to tick and an ellipsis are none."""
    text = unfenced(text)
    prose = blanked(text, [*_spans(_CODE, text), *_spans(_TICK_BOX, text)])
    brackets = (
        Bracket(*found.span(), text[slice(*found.span("label"))])
        for found in _BRACKET.finditer(prose)
        if not found["link"]
    )
    return [bracket for bracket in brackets if _WORD.search(bracket.label)]


def bracket_at(text: str, position: int) -> Bracket | None:
    found = _BRACKET.match(text, position)
    return Bracket(*found.span(), found["label"]) if found and not found["link"] else None


def blanked(text: str, spans: Iterable[tuple[int, int]], filler: str = " ") -> str:
    """The text with these spans filled in, so that all else stays at its place."""
    pieces = []
    position = 0
    for start, end in sorted(spans):
        start = max(start, position)
        pieces += [text[position:start], filler * max(end - start, 0)]
        position = max(end, position)
    return "".join(pieces) + text[position:]


def sentences_of(text: str, *, is_prompt: bool = False) -> list[Sentence]:
    """Each citation goes to the sentence that it stands in or follows. In a prompt, an id often leads."""
    brackets = brackets_in(text)
    text = unfenced(text)
    prose = blanked(text, [*(bracket[:2] for bracket in brackets), *_spans(_CODE, text)])
    quotations = [
        Quotation(*found.span(), found["words"])
        for found in _QUOTATION.finditer(prose)
        if _WORD.search(found["words"])
    ]
    # A full stop within a quotation ends no sentence, unless it is the last thing quoted.
    found = list(_spans_of_sentences(blanked(prose, ((q.start + 1, q.end - 2) for q in quotations), "x")))
    if not found:
        return [Sentence(0, len(text), brackets=list(brackets))] if brackets else []
    starts = [sentence.start for sentence in found]
    for quotation in quotations:
        found[max(bisect.bisect_right(starts, quotation.start) - 1, 0)].quotations.append(quotation)
    for bracket in brackets:
        sentence = _owner(text, found, bisect.bisect_right(starts, bracket.start), bracket, is_prompt)
        sentence.brackets.append(bracket)
        sentence.start, sentence.end = min(sentence.start, bracket.start), max(sentence.end, bracket.end)
    return found


def paragraphs_of(text: str) -> list[list[Sentence]]:
    """Its sentences, by paragraph. A block quotation and its attribution go with what introduces them."""
    starts = [end for _, end in _spans(_BEFORE_A_PARAGRAPH, text)]
    numbered = groupby(sentences_of(text), lambda sentence: bisect.bisect_right(starts, sentence.start))
    return [list(paragraph) for _, paragraph in numbered]


def share_uncited(texts: Iterable[str], is_id: Callable[[str], bool]) -> float:
    """The share of sentences that cite nothing. Headings do not count."""
    said = [sentence for text in texts for sentence in sentences_of(text) if not sentence.is_heading]
    return sum(not any(map(is_id, sentence.ids(is_id))) for sentence in said) / len(said) if said else 0.0


def _spans(pattern: regex.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    return (found.span() for found in pattern.finditer(text))


def _spans_of_sentences(prose: str) -> Iterator[Sentence]:
    open_start = None
    spans = sentences(prose)
    for number, (start, end) in enumerate(spans):
        start = start if open_start is None else open_start
        line_start = prose.rfind("\n", 0, start) + 1
        line_end = prose.find("\n", start) % (len(prose) + 1)
        line = prose[line_start:line_end] if line_end - line_start < 5000 else ""
        is_row = line.lstrip().startswith("|")
        is_heading = bool(_HEADING.fullmatch(line) or (is_row and _TABLE_RULE.match(prose, line_end)))
        if is_heading and end > line_end:  # a line in lower case follows it
            yield Sentence(start, line_end, is_heading)
            start = line_end + 1
            is_heading = False
        said = prose[start:end]
        has_more_on_its_line = number + 1 < len(spans) and "\n" not in prose[end : spans[number + 1][0]]
        goes_on = is_row or is_heading or _ABBREVIATION.search(said[-8:]) or not _LETTER.search(said)
        # A blanked citation after the full stop shows that the sentence has ended.
        is_closed = not (is_row or is_heading) and prose.startswith("   ", end) and _LETTER.search(said)
        if has_more_on_its_line and goes_on and not is_closed:
            open_start = start
            continue
        open_start = None
        if _WORD.search(said):
            yield Sentence(start, start + len(said.rstrip()), is_heading)


def _owner(text: str, found: list[Sentence], following: int, bracket: Bracket, is_prompt: bool) -> Sentence:
    """`following` is the index of the first sentence that starts after the bracket."""
    if following == 0:
        return found[0]
    before = found[following - 1]
    after = found[following] if following < len(found) else None
    if bracket.start < before.end or after is None or "\n" in text[bracket.end : after.start]:
        return before
    if is_prompt and not _ENDS_WITH_A_BRACKET.match(text, bracket.start):
        return after
    gap = text[before.end : bracket.start]
    is_next_to_the_last = before.brackets and before.brackets[-1].end == before.end and not gap.strip(" ,;")
    is_trailing = "\n" not in gap and (is_next_to_the_last or not before.brackets)
    return before if is_trailing else after
