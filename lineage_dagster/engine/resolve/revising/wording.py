"""A text as the words that the checks of a revision compare, in any script."""

import bisect
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import regex

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.files.numbers_and_dates import numbers_in
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.vocabulary import AS_DIGITS, UNSPACED, UNSPACED_SCRIPTS
from lineage_dagster.spec.values.words import sentences

LONG = 5
"""The letters from which a word is taken to mean something by itself."""

_LETTERS_PER_CHARACTER = [
    (regex.compile(f"[{scripts}]"), letters) for scripts, letters in UNSPACED_SCRIPTS.items()
]
_TOKEN = regex.compile(
    r"(?:[#/]|\[(?=\d*[a-f]))[0-9a-f]{8}\b"  # the hash in the id of a chunk or an item, which is no figure
    r"|(?P<figure>\d+(?:[.,]\d+)*)"
    rf"|(?P<unspaced>[[\p{{L}}\p{{M}}]&&[{UNSPACED}]]+)"
    rf"|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+"
    r"|[\p{Sc}%]|(?<![\w-])[-+\u2212](?=\d)",
    regex.VERSION1,
)
_ESCAPE = re.compile(r"\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|\\[nrt]")
_CLAUSE_END = regex.compile(r" ?(?:[\p{Terminal_Punctuation}\"|)\r\n]|\Z)")
_NUMBERED_LINE = regex.compile(r"^[^\w\n]*(?:(\p{L}+) (\d\d?)(?=[.):]\s|\**$)|(\d\d?)[.)] )", regex.MULTILINE)
_NEXT_CELL = re.compile(r",\w")


@dataclass(slots=True, eq=False)
class Word:
    """One word in its place. In a script without spaces, each stretch that is as long as a word is one."""

    key: str
    """One spelling for all the ways to write it."""
    said: str
    start: int
    letters: float
    size: float
    """How much of a word it adds to the text, which is less than 1 where stretches overlap."""
    position: int
    sentence: int
    is_figure: bool
    is_name: bool

    @property
    def end(self) -> int:
        return self.start + len(self.said)

    @property
    def is_telling(self) -> bool:
        return self.is_figure or self.is_name or self.letters >= LONG

    @property
    def has_substance(self) -> bool:
        """Whether the word is telling, or only a letter short of that."""
        return self.is_telling or self.letters >= LONG - 1


class Wording:
    def __init__(self, text: str, spans: Sequence[tuple[int, int]] | None = None) -> None:
        """The spans are those of its sentences, where punctuation does not give them."""
        self.text = text
        self.words: list[Word] = []
        self.sentences: list[list[Word]] = []
        for start, end in sentences(text) if spans is None else spans:
            if sentence := list(self._words_between(start, end)):
                self.words += sentence
                self.sentences.append(sentence)
        self.keys = {word.key for word in self.words}

    @classmethod
    def of_text(cls, text: str) -> "Wording":
        return cls(_readable(text))

    @classmethod
    def of_value(cls, value: Value, schema: object) -> "Wording":
        """A value's wording. In JSON, the schema's field names are no part of what is said."""
        if value.kind != "json":
            return cls.of_text(to_text(value))
        lines = []
        spans = []
        offset = 0
        for line, is_record in _json_lines(value.plain(), json.dumps(schema, ensure_ascii=False)):
            lines.append(_readable(line))
            within = [(0, len(lines[-1]))] if is_record else sentences(lines[-1])
            spans += [(offset + start, offset + end) for start, end in within]
            offset += len(lines[-1]) + 1
        return cls("\n".join(lines), spans)

    def touching(self, start: int, end: int) -> list[Word]:
        first = bisect.bisect_left(self.words, start, key=lambda word: word.end)
        return self.words[first : bisect.bisect_right(self.words, end, key=lambda word: word.start)]

    def around(self, word: Word, before: int, after: int) -> list[Word]:
        """The word with that many neighbours, as far as its sentence has them."""
        near = self.words[max(word.position - before, 0) : word.position + after + 1]
        return [other for other in near if other.sentence == word.sentence]

    def has_phrase(self, keys: Iterable[str]) -> bool:
        return f" {' '.join(keys)} " in self._joined_keys

    def ends_a_clause(self, word: Word) -> bool:
        return bool(_CLAUSE_END.match(self.text, word.end))

    def line_of(self, word: Word) -> list[Word]:
        """The words of its sentence that are on its line, which in a table is its row."""
        start = self.text.rfind("\n", 0, word.start)
        end = self.text.find("\n", word.start)
        line = self.touching(start + 1, end if end >= 0 else len(self.text))
        return [other for other in line if other.sentence == word.sentence]

    def clause_of(self, word: Word) -> list[Word]:
        clause = []
        for other in self.sentences[word.sentence]:
            clause.append(other)
            if self.ends_a_clause(other):
                if other.position >= word.position:
                    break
                clause = []
        return clause

    def is_numbering(self, word: Word) -> bool:
        """Whether a word only counts the items of a list, or the sections."""
        return word.start in self._numbering

    @cached_property
    def _joined_keys(self) -> str:
        return f" {' '.join(word.key for word in self.words)} "

    @cached_property
    def _numbering(self) -> set[int]:
        lines = [
            (match[1], int(match[2] or match[3]), max(match.start(2), match.start(3)))
            for match in _NUMBERED_LINE.finditer(self.text)
        ]
        seen = {(title, number) for title, number, _ in lines}
        return {
            start
            for title, number, start in lines
            if all((title, lower) in seen for lower in range(1, max(number, 2 if title else 1) + 1))
        }

    def _words_between(self, start: int, end: int) -> Iterator[Word]:
        first, sentence = len(self.words), len(self.sentences)
        for position, (said, offset, letters, size) in enumerate(_tokens_in(self.text, start, end), first):
            key = _spelling(said)
            is_name = position > first and len(said) > 1 and said[0].isupper()
            yield Word(key, said, offset, letters, size, position, sentence, key[0].isdigit(), is_name)


def size_of(words: Iterable[Word]) -> float:
    return round(sum(word.size for word in words), 2)


def letters_of(character: str) -> float:
    """What a character of a script without spaces is worth, and 0 for any other."""
    return next((letters for script, letters in _LETTERS_PER_CHARACTER if script.match(character)), 0)


def _readable(text: str) -> str:
    """A prompt may print its input as JSON, whose escapes would hide words."""
    return unicodedata.normalize("NFC", _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text))


def _tokens_in(text: str, start: int, end: int) -> Iterator[tuple[str, int, float, float]]:
    """A span's tokens as they are written, each with its start, its letters and its size."""
    for match in _TOKEN.finditer(text, start, end):
        said = match.group()
        if match.lastgroup == "unspaced":
            yield from _stretches(said, match.start())
        elif match.lastgroup == "figure" and not said.isdecimal():
            yield from _figures_in(match)
        else:
            is_currency = len(said) == 1 and unicodedata.category(said) == "Sc"
            yield said, match.start(), LONG if is_currency else len(said), 1


def _figures_in(match: regex.Match[str]) -> Iterator[tuple[str, int, float, float]]:
    """Digits with commas or points between them are one figure, or several cells of a CSV line."""
    said = match.group()
    start = match.start()
    is_in_csv = match.string[start - 1 : start] == "," or _NEXT_CELL.match(match.string, match.end())
    figure = r"\d+(?:\.\d+)?" if is_in_csv or not numbers_in(said) else r".+"
    for part in re.finditer(figure, said):
        yield part[0], start + part.start(), len(part[0]), 1


def _stretches(run: str, start: int) -> Iterator[tuple[str, int, float, float]]:
    weights = [letters_of(character) for character in run]
    for first in range(len(run)):
        last = first + 1
        while last < len(run) and sum(weights[first:last]) < LONG:
            last += 1
        letters = sum(weights[first:last])
        if letters >= LONG or first == 0:
            yield run[first:last], start + first, letters, weights[first] / LONG


@lru_cache(maxsize=50_000)
def _spelling(said: str) -> str:
    if said[0].isdigit():
        readings = numbers_in(said)
        return f"{next(iter(readings.values())).normalize():f}" if readings else said
    folded = unicodedata.normalize("NFKC", said).casefold()
    return AS_DIGITS.get(folded, folded)


def _json_lines(plain: Any, schema: str) -> Iterator[tuple[str, bool]]:
    """Each JSON value, and whether it is a flat object in a list, which stays or goes as a whole."""
    if isinstance(plain, dict):
        for name, field in plain.items():
            if json.dumps(name, ensure_ascii=False) not in schema:
                yield name, False
            yield from _json_lines(field, schema)
    elif isinstance(plain, list):
        for item in plain:
            lines = list(_json_lines(item, schema))
            if isinstance(item, dict) and not any(is_record for _, is_record in lines):
                yield "\n".join(line for line, _ in lines), True
            else:
                yield from lines
    elif plain is not None:
        yield plain if isinstance(plain, str) else json.dumps(plain), False
