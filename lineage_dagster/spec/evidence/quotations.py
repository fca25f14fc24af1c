"""Where a quotation is in its source."""

import bisect
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel

from lineage_dagster.spec.evidence import meaning
from lineage_dagster.spec.evidence.folding import Folded
from lineage_dagster.spec.evidence.passages import passages_in

_ELLIPSIS = regex.compile(r"[\[(]?(?:\.(?: ?\.){2,}+|[…⋯]++)[\])]?")
_LIST_NUMBER = regex.compile(r"^ *+(?P<number>[0-9]{1,3})[.)] ", regex.MULTILINE)
_LETTERS = regex.compile(r"\p{L}+")
_SENTENCE_END = regex.compile(r"[.!?](?!\d)")
_CLAUSE_END = regex.compile(r"[.,:](?!\d)|[;!?()]")
_MOST_WRONG = 0.25
"""The share of a quotation's characters that may be missing or too many."""
_MOST_WRONG_CHARACTERS = 200
_MOST_DRIFT = 24
_MOST_STRETCHES = 8
_SAMPLES = 32
_MOST_HITS = 500
_PLACES_TRIED = 6

_Span = tuple[int, int]
"""In a folded text."""


class Found(NamedTuple):
    start: int
    end: int
    is_exact: bool
    """False of a near miss that was put right."""


class _Source(Folded):
    @functools.cached_property
    def vocabulary(self) -> Counter[str]:
        return Counter(meaning.words_in(self.text))


class _Quotation:
    """A folded quotation, without the punctuation at its ends, which a model adds and drops freely."""

    def __init__(self, written: str) -> None:
        folded = Folded(written)
        words = meaning.word_spans(folded.text, 0, len(folded.text))
        has_words = any(character.isalnum() for character in folded.text)
        start, end = (words[0][0], words[-1][1]) if has_words and words else (0, 0)
        self.text = folded.text[start:end]
        self.solid = folded.solid[slice(*(bisect.bisect_left(folded.places, at) for at in (start, end)))]
        self.before, self.after = folded.text[:start].strip(), folded.text[end:].strip()
        self.words = meaning.words_in(self.text)


def find_quotation(quotation: str, text: str) -> list[Found]:
    """Every place that has its words, or else the one place that it nearly quotes, or else none."""
    wanted = _Quotation(quotation)
    if not wanted.solid:
        return []
    for source in map(_source, _readings(text)):
        if spans := list(_exact_places(wanted, source)):
            return [_found(span, wanted, source, is_exact=True) for span in spans]
    source = _source(text)
    span = (
        _unfinished_place(wanted, source)
        or _near_place(wanted, source)
        or _place_with_gaps(quotation, source)
    )
    return [_found(span, wanted, source, is_exact=False)] if span else []


def is_quoted_exactly(quotation: str, text: str) -> bool:
    """Whether the text has its very words. An ellipsis may stand for others, unless it hides something."""
    found = find_quotation(quotation, text)
    if not found or found[0].is_exact:
        return bool(found)
    stretches = [stretch for stretch in _ELLIPSIS.split(quotation) if _Quotation(stretch).solid]
    return stretches != [quotation] and all(is_quoted_exactly(stretch, text) for stretch in stretches)


def _readings(text: str) -> Iterator[str]:
    """The text, and then the text with its lists' numbers blanked out, which a quotation may leave out."""
    yield text
    numbers = {int(item["number"]) for item in _LIST_NUMBER.finditer(text)}
    counting = {number for number in numbers if {number - 1, number + 1} & numbers}
    if counting:
        yield _LIST_NUMBER.sub(
            lambda item: " " * len(item[0]) if int(item["number"]) in counting else item[0], text
        )


@functools.lru_cache(maxsize=4)  # an answer has many quotations of one text
def _source(text: str) -> _Source:
    return _Source(text)


def _found(span: _Span, wanted: _Quotation, source: Folded, is_exact: bool) -> Found:
    """The punctuation at the quotation's ends is taken in, as far as the source has it too."""
    start, end = span
    for mark in reversed(wanted.before):
        if not source.text.endswith(mark, 0, start):
            break
        start -= 1
    for mark in wanted.after:
        if not source.text.startswith(mark, end):
            break
        end += 1
    return Found(*source.in_source(start, end), is_exact)


def _exact_places(wanted: _Quotation, source: Folded) -> Iterator[_Span]:
    last_end = 0
    for start, end in _same_characters(wanted, source):
        if start >= last_end and _is_whole(source, end):
            last_end = end
            yield start, end


def _unfinished_place(wanted: _Quotation, source: _Source) -> _Span | None:
    """The first where the quotation breaks off in a word, up to the end of that word."""
    for start, end in _same_characters(wanted, source):
        if rest := _LETTERS.match(source.text, end, end + _MOST_DRIFT):
            is_a_fragment = meaning.is_a_fragment(wanted.words, rest[0], source.vocabulary)
            if is_a_fragment and _is_whole(source, rest.end()):
                return start, rest.end()
    return None


def _same_characters(wanted: _Quotation, source: Folded) -> Iterator[_Span]:
    """The places that start with a whole word and have the quotation's figures, however they end."""
    length = len(wanted.solid)
    # Only a text that repeats itself has matches nearer to each other than this step.
    for at in _occurrences(wanted.solid, source.solid, step=1 + length // 8):
        start, end = source.places[at], source.places[at + length - 1] + 1
        if wanted.text.startswith("-") and source.text.endswith("-", 0, start):
            start -= 1
        if _is_whole(source, start) and meaning.have_the_same_figures(
            wanted.words, meaning.words_in(source.text, start, end)
        ):
            yield start, end


def _is_whole(source: Folded, *ends: int) -> bool:
    return not any(meaning.changes_by_cutting(source.text, at) for at in ends)


def _near_place(wanted: _Quotation, source: _Source) -> _Span | None:
    most = min(int(len(wanted.text) * _MOST_WRONG), _MOST_WRONG_CHARACTERS)
    aligned = {_aligned(wanted.text, source, *span, most) for span in _likely_places(wanted, source)}
    for distance, start, end in sorted(aligned):
        if distance > most or not _is_whole(source, start, end):
            continue
        theirs = meaning.words_in(source.text, start, end)
        if not theirs or _stops_short(wanted.words, theirs, source, start, end):
            continue
        if meaning.say_the_same(wanted.words, theirs, source.vocabulary):
            return start, end
    return None


def _likely_places(wanted: _Quotation, source: Folded) -> Iterator[_Span]:
    """Where most samples of the quotation lie as they do in it. A rare sample counts for more."""
    length = len(wanted.solid)
    size = min(max(length // 5, 2), 12)
    votes = defaultdict[int, float](float)
    for offset in range(0, length - size + 1, 1 + length // _SAMPLES):
        sample = wanted.solid[offset : offset + size]
        hits = list(itertools.islice(_occurrences(sample, source.solid), _MOST_HITS))
        for hit in hits:
            votes[hit - offset] += len(hits) ** -0.5
    last = len(source.solid) - 1
    for at in sorted(votes, key=lambda at: (-votes[at], at))[:_PLACES_TRIED]:
        yield source.places[max(at, 0)], source.places[min(at + length - 1, last)] + 1


def _occurrences(sample: str, text: str, step: int = 1) -> Iterator[int]:
    at = -step
    while (at := text.find(sample, at + step)) >= 0:
        yield at


def _aligned(quoted: str, source: Folded, start: int, end: int, most: int) -> tuple[int, int, int]:
    """The whole words about this place that are nearest to the quotation, after their distance from it."""
    drift = min(most + 2, _MOST_DRIFT)
    starts, ends = (meaning.word_spans(source.text, at - drift, at + drift) for at in (start, end))

    def scored(first: int, last: int) -> tuple[int, int, int]:
        return Indel.distance(quoted, source.text[first:last], score_cutoff=most + 2 * drift), first, last

    nowhere = (most + 1, start, end)
    _, start, _ = min((scored(first, end) for first, _ in starts), default=nowhere)
    longest_first = (scored(start, last) for _, last in reversed(ends))
    return min(longest_first, key=lambda score: score[0], default=nowhere)


def _stops_short(quoted: list[str], theirs: list[str], source: Folded, start: int, end: int) -> bool:
    """Whether the quotation's first or last word takes the place of a figure or a negation just outside."""
    before = meaning.words_in(source.text[max(start - _MOST_DRIFT, 0) : start])[-1:]
    after = meaning.words_in(source.text[end : end + _MOST_DRIFT])[:1]
    ends = ((before, quoted[0], theirs[0]), (after, quoted[-1], theirs[-1]))
    outside = (
        word for words, our, their in ends if our != their and meaning.may_be_dropped(our) for word in words
    )
    return any(map(meaning.is_decisive, outside))


def _place_with_gaps(quotation: str, source: _Source) -> _Span | None:
    """The shortest part of one passage that has the stretches between the ellipses, in order."""
    stretches = [stretch for stretch in map(_Quotation, _ELLIPSIS.split(quotation)) if stretch.solid]
    if not 2 <= len(stretches) <= _MOST_STRETCHES:
        return None
    places = [
        list(_exact_places(stretch, source)) or list(filter(None, [_near_place(stretch, source)]))
        for stretch in stretches
    ]
    chains = [[span] for span in places[0]]
    for spans in places[1:]:
        following = ((chain, bisect.bisect_left(spans, (chain[-1][1], 0))) for chain in chains)
        chains = [[*chain, spans[at]] for chain, at in following if at < len(spans)]
    for chain in sorted(chains, key=lambda chain: chain[-1][1] - chain[0][0])[:_PLACES_TRIED]:
        span = chain[0][0], chain[-1][1]
        gaps = (source.text[left[1] : right[0]] for left, right in itertools.pairwise(chain))
        passages, _ = passages_in(source.source[slice(*source.in_source(*span))])
        if len(passages) == 1 and not any(map(_hides_something, gaps)):
            return span
    return None


def _hides_something(gap: str) -> bool:
    """Whether it has a negation from a sentence that is quoted, or a figure from a clause that is."""
    for ends, matters in ((_SENTENCE_END, meaning.is_negation), (_CLAUSE_END, meaning.is_figure)):
        parts = ends.split(gap)
        if any(map(matters, meaning.words_in(f"{parts[0]} {parts[-1]}"))):
            return True
    return False
