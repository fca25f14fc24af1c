"""Which words a change took out of a prompt, and which it put in."""

import itertools
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from lineage_dagster.engine.resolve.revising.wording import LONG, Word, Wording, size_of
from lineage_dagster.spec.values.words import hunks

_MOST_WORDS_OF_A_SMALL_CHANGE = 3


@dataclass(frozen=True)
class Difference:
    """One place where the prompts differ."""

    old: list[Word]
    new: list[Word]
    old_characters: str
    """Just those that differ, which may be fewer than a word."""
    beside: list[Word]
    """The words between which something was only put in."""

    @cached_property
    def is_small(self) -> bool:
        return size_of(self.old) <= _MOST_WORDS_OF_A_SMALL_CHANGE

    @property
    def is_swap(self) -> bool:
        """Whether a few words took the place of a few others."""
        return bool(self.old and self.new) and self.is_small

    @property
    def is_small_insertion(self) -> bool:
        return not self.old and size_of(self.new) <= _MOST_WORDS_OF_A_SMALL_CHANGE

    @cached_property
    def main_words(self) -> set[Word]:
        """The longest that it took from each sentence."""
        main = set()
        for _, group in itertools.groupby(self.old, key=lambda word: word.sentence):
            words = list(group)
            most = max(word.letters for word in words)
            main |= {word for word in words if word.letters == most}
        return main

    @property
    def is_typo(self) -> bool:
        """Whether a long word only gained or lost an inner letter, or had two of them change places.

        One letter for another is no typo, since that is all that parts "sesenta" from "setenta".
        """
        if len(self.old) != 1 or len(self.new) != 1:
            return False
        old = self.old[0]
        new = self.new[0]
        if old.is_figure or old.said[0].isupper() or min(len(old.key), len(new.key)) <= LONG:
            return False
        left, right = _differing_parts(old.key, new.key)
        has_same_ends = old.key[:2] == new.key[:2] and old.key[-1] == new.key[-1]
        return has_same_ends and (len(left + right) == 1 or (len(left) == 2 and left == right[::-1]))


class Differences:
    def __init__(self, old: str, new: str) -> None:
        self.old, self.new = Wording.of_text(old), Wording.of_text(new)
        self._all = list(self._find())

    def __iter__(self) -> Iterator[Difference]:
        return iter(self._all)

    @cached_property
    def changes_a_figure(self) -> bool:
        """Whether one went, or one came that is set like another, as a new part of a total would be."""
        old, new = (
            [word for word in side.words if word.is_figure and not side.is_numbering(word)]
            for side in (self.old, self.new)
        )
        before, after = Counter(word.key for word in old), Counter(word.key for word in new)
        if before - after:
            return True
        settings = {setting for word in old for setting in _setting(self.old, word)}
        added = (word for difference in self for word in difference.new if after[word.key] > before[word.key])
        return any(not settings.isdisjoint(_setting(self.new, word)) for word in added)

    def _find(self) -> Iterator[Difference]:
        shift = 0
        for hunk in hunks(self.old.text, self.new.text):
            start = hunk.start + shift
            shift += len(hunk.text) - (hunk.end - hunk.start)
            old = self.old.touching(hunk.start, hunk.end)
            new = self.new.touching(start, start + len(hunk.text))
            head, tail = _shared_ends([word.key for word in old], [word.key for word in new])
            old = old[head : len(old) - tail]
            new = new[head : len(new) - tail]
            characters, _ = _differing_parts(self.old.text[hunk.start : hunk.end], hunk.text)
            beside = [] if old else self.old.touching(hunk.start - 2, hunk.end + 2)
            yield Difference(old, new, characters, beside)


def _shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items they have in common at the start, and how many more at the end."""

    def shared(first: Sequence[str], second: Sequence[str]) -> int:
        return sum(itertools.takewhile(bool, map(operator.eq, first, second)))

    head = shared(old, new)
    return head, shared(old[head:][::-1], new[head:][::-1])


def _differing_parts(old: str, new: str) -> tuple[str, str]:
    head, tail = _shared_ends(old, new)
    return old[head : len(old) - tail], new[head : len(new) - tail]


def _setting(wording: Wording, figure: Word) -> set[tuple[str, str]]:
    """The word or sign on each side of a figure. The end of a line or sentence counts as one."""
    before = wording.text[max(figure.start - 20, 0) : figure.start].split()[-1:]
    after = wording.text[figure.end : figure.end + 20].split("\n")[0].split()[:1]
    return {("before", "".join(before)), ("after", "".join(after).rstrip(".,;"))}
