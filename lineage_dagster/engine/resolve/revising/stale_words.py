"""The words that a text may no longer have, after a change of its prompt.

No list says which words are mere grammar, since the text may be in any language. Length and place decide.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from lineage_dagster.engine.resolve.revising.differences import Difference, Differences
from lineage_dagster.engine.resolve.revising.wording import LONG, Word, Wording, letters_of
from lineage_dagster.spec.values.vocabulary import PLAIN_NEGATIONS

_LONGEST_PHRASE = 4
_LONGEST_ENDING = 2
_NEGATIONS = {"-", "\u2212", *PLAIN_NEGATIONS}

Cause = Literal["swapped", "removed", "worked out"]


class Stale(NamedTuple):
    words: list[Word]
    said: str
    cause: Cause


class StaleWords:
    def __init__(self, differences: Differences, draft: Wording, inputs: str | None) -> None:
        """Given the inputs, a word that was swapped has gone even if the template has it too."""
        self._differences, self._draft, self._inputs = differences, draft, inputs
        self._old, self._new = differences.old, differences.new
        self._names = {word.key for word in (*self._old.words, *draft.words) if word.is_name}
        self._more_in_draft = Counter(word.key for word in draft.words)
        self._more_in_draft.subtract(word.key for word in self._old.words)
        self._new_capitals = {word.key for word in self._new.words if word.said[0].isupper()}
        self._new_stems = {stem for key in self._new.keys for stem in _stems(key, LONG - 1)}

    def find(self, text: Wording) -> list[Stale]:
        """The stale words, in the text's order. A phrase is named only where none of its words is."""
        index = _Index(text)
        found = []
        named = set[Word]()
        changes = [difference for difference in self._differences if not difference.is_typo]
        candidates = [
            *(stale for difference in changes for stale in self._words(difference, index)),
            *self._figures_worked_out(text),
            *(stale for difference in changes for stale in self._phrases(difference, index)),
            *(stale for difference in changes for stale in self._characters(difference, text)),
            *(stale for difference in changes for stale in self._said_of_the_same(difference, index)),
            *(stale for difference in changes for stale in self._now_negated(difference, index)),
        ]
        for stale in candidates:
            if stale.words and named.isdisjoint(stale.words):
                found.append(stale)
                named.update(stale.words)
        return _joined(sorted(found, key=lambda stale: stale.words[0].position), text)

    def _words(self, difference: Difference, index: "_Index") -> Iterator[Stale]:
        text = index.text
        for gone in difference.old:
            same = [word for word in index.by_key.get(gone.key, ()) if not text.is_numbering(word)]
            stale = []
            if self._has_gone(gone, difference):
                stale += [word for word in same if self._counts(gone, difference, word, text)]
                stale += self._other_forms(gone, difference, index)
            elif difference.is_swap and gone.is_name and gone.key not in self._new_capitals:
                stale += [word for word in same if word.said[0].isupper()]  # "May", where "may" stays
            yield from (Stale([word], word.said, _cause(difference)) for word in stale)

    def _has_gone(self, word: Word, difference: Difference) -> bool:
        if word.key not in self._new.keys:
            return True
        if self._inputs is None or not (difference.is_swap and word.has_substance):
            return False
        if any(word.key == other.key for other in difference.new):
            return False
        pattern = re.escape(word.said)
        if word.size == 1:
            pattern = rf"(?<!\d){pattern}(?!\d)" if word.is_figure else rf"(?<!\w){pattern}(?!\w)"
        return not re.search(pattern, self._inputs, re.IGNORECASE)

    def _counts(self, gone: Word, difference: Difference, word: Word, text: Wording) -> bool:
        """Whether a word of the text says what the one that has gone said, whatever stands beside it."""
        if gone.is_figure or gone.letters >= LONG:
            return True
        has_a_name_in_its_place = difference.is_swap and difference.new[0].said.istitle()
        if word.said[0].isupper() and (gone.key in self._names or has_a_name_in_its_place):
            return gone.said[0].isupper() and gone.letters > 1
        # Grammar leans on a word that follows it. A verdict, a month or a unit need not.
        stood_out = self._old.ends_a_clause(gone) or self._old.around(gone, 1, 0)[0].is_figure
        stands_out = text.ends_a_clause(word)
        if gone not in difference.main_words:
            is_unsupported = gone.has_substance and not self._has_support(text.sentences[word.sentence])
            return is_unsupported or (gone.letters > 2 and stands_out)
        if gone.has_substance or stood_out or stands_out:
            return True
        return gone.letters > 2 and self._more_in_draft[gone.key] <= 0

    def _has_support(self, sentence: list[Word]) -> bool:
        """Whether a passage says something that the prompt still does, beyond naming someone."""
        said = (word.key for word in sentence if word.has_substance and word.key not in self._names)
        return not self._new.keys.isdisjoint(said)

    def _other_forms(self, gone: Word, difference: Difference, index: "_Index") -> Iterator[Word]:
        """A word's other forms, such as "approval" for "approved", unless the prompt still has one."""
        stems = _stems(gone.key, LONG - 1 if difference.is_swap else LONG)
        if gone.letters >= LONG and not gone.is_figure and self._new_stems.isdisjoint(stems):
            forms = (word for stem in stems for word in index.by_stem.get(stem, ()))
            yield from (word for word in forms if word.key not in self._new.keys)

    def _phrases(self, difference: Difference, index: "_Index") -> Iterator[Stale]:
        """The stale phrases. They give away a word that is short, or that the prompt has elsewhere."""
        for word in difference.old:
            for phrase in self._phrases_around(word, difference):
                keys = tuple(part.key for part in phrase)
                is_like_a_date = len(phrase) == 2 and phrase[0].is_figure != phrase[1].is_figure
                orders = [keys, keys[::-1]] if is_like_a_date else [keys]
                places = [words for order in orders for words in index.by_phrase.get(order, ())]
                if places and not any(map(self._new.has_phrase, orders)):
                    for words in places:
                        yield Stale(words, _as_written(words, index.text), _cause(difference))

    def _phrases_around(self, word: Word, difference: Difference) -> Iterator[list[Word]]:
        has_gone = word.key not in self._new.keys
        is_the_point = difference.is_small and word in difference.main_words
        if is_the_point and len(between := self._old.around(word, 1, 1)) == 3:
            yield between
        if not (has_gone or (word.is_telling and word.size == 1) or (is_the_point and word.has_substance)):
            return
        reach = _LONGEST_PHRASE - 1
        for step, words in ((-1, self._old.around(word, reach, 0)), (1, self._old.around(word, 0, reach))):
            outwards = words[::step]
            for length, last in enumerate(outwards[1:], 2):
                if last.is_telling or (is_the_point and last.has_substance):
                    yield outwards[:length][::step]
                if last.is_telling:
                    break
            else:
                if (is_the_point and len(words) > 1) or (word.is_telling and len(words) > 2):
                    yield words

    def _characters(self, difference: Difference, text: Wording) -> Iterator[Stale]:
        """The stale characters of a script without spaces, where a swapped word may be very short."""
        gone = difference.old_characters
        if difference.is_swap and sum(map(letters_of, gone)) > 2 and gone not in self._new.text:
            for match in re.finditer(re.escape(gone), text.text):
                yield Stale(text.touching(match.start() + 1, match.end() - 1), gone, "swapped")

    def _said_of_the_same(self, difference: Difference, index: "_Index") -> Iterator[Stale]:
        """A value that other rows still have, where the text gives it to the row that lost it."""
        if not difference.is_swap:
            return
        text = index.text
        replacements = {word.key for word in difference.new}
        subject = {word.key for word in self._new.line_of(difference.new[0]) if word.has_substance}
        for gone in difference.main_words:
            still_so = (self._new.line_of(word) for word in self._new.words if word.key == gone.key)
            others = {word.key for line in still_so for word in line if word.has_substance}
            own = subject - others - replacements
            if not (gone.has_substance and others and own):
                continue
            for word in index.by_key.get(gone.key, ()):
                scope = text.clause_of(word)
                if (own | (others - subject - {gone.key})).isdisjoint(_keys(scope)):
                    scope = text.sentences[word.sentence]
                is_updated = not replacements.isdisjoint(_keys(scope)) and not self._is_in_draft(scope)
                if not own.isdisjoint(_keys(scope)) and not is_updated:
                    yield Stale([word], _as_written(scope, text), "swapped")

    def _now_negated(self, difference: Difference, index: "_Index") -> Iterator[Stale]:
        """What has gained a minus or a "not", in a sentence that is as it was."""
        if difference.old or len(difference.new) != 1 or difference.new[0].key not in _NEGATIONS:
            return
        _, *following = self._new.around(difference.new[0], 0, _LONGEST_PHRASE - 1)
        negated = next((word for word in following if word.has_substance), None)
        if negated is None or sum(word.key == negated.key for word in self._new.words) > 1:
            return
        for word in index.by_key.get(negated.key, ()):
            if self._is_in_draft(index.text.sentences[word.sentence]):
                phrase = index.text.around(word, _LONGEST_PHRASE - 1, 0)
                yield Stale([word], _as_written(phrase, index.text), "swapped")

    def _is_in_draft(self, words: list[Word]) -> bool:
        return self._draft.has_phrase(_keys(words))

    def _figures_worked_out(self, text: Wording) -> Iterator[Stale]:
        """A figure that no input gives may rest on any that has changed."""
        draft = self._draft
        kept = {word.key for word in draft.words if word.is_figure and not draft.is_numbering(word)}
        kept -= self._new.keys
        for word in text.words:
            if word.key in kept and not text.is_numbering(word) and self._differences.changes_a_figure:
                yield Stale([word], word.said, "worked out")


class _Index:
    """The places at which a text has each word, stem and short phrase."""

    def __init__(self, text: Wording) -> None:
        self.text = text
        self.by_key: defaultdict[str, list[Word]] = defaultdict(list)
        self.by_stem: defaultdict[str, list[Word]] = defaultdict(list)
        self.by_phrase: defaultdict[tuple[str, ...], list[list[Word]]] = defaultdict(list)
        for word in text.words:
            self.by_key[word.key].append(word)
            for stem in _stems(word.key, LONG - 1):
                self.by_stem[stem].append(word)
            following = text.around(word, 0, _LONGEST_PHRASE - 1)
            for length in range(2, len(following) + 1):
                self.by_phrase[tuple(part.key for part in following[:length])].append(following[:length])


def _keys(words: list[Word]) -> list[str]:
    return [word.key for word in words]


def _cause(difference: Difference) -> Cause:
    return "swapped" if difference.is_swap else "removed"


def _stems(key: str, shortest: int) -> list[str]:
    if letters_of(key[0]):  # a stretch has no ending
        return []
    return [key[:length] for length in range(max(len(key) - _LONGEST_ENDING, shortest), len(key) + 1)]


def _as_written(words: list[Word], text: Wording) -> str:
    return " ".join(text.text[words[0].start : words[-1].end].split())


def _joined(found: list[Stale], text: Wording) -> list[Stale]:
    """Stretches that overlap are one passage."""
    joined: list[Stale] = []
    for stale in found:
        if joined and stale.words[0].start < joined[-1].words[-1].end:
            words = joined[-1].words + stale.words
            joined[-1] = Stale(words, _as_written(words, text), joined[-1].cause)
        else:
            joined.append(stale)
    return joined
