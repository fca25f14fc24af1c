"""Where a quotation is in the raw text of a printed page, whose order and breaks are not the reading's."""

import re
from collections.abc import Iterator

from rapidfuzz import fuzz

from lineage_dagster.spec.evidence.quotations import Found, find_quotation

_CHARACTERS_OF_CONTEXT = 60
_FEWEST_CHARACTERS_OF_A_PART = 12
_MOST_PARTS = 40
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")


def stretches_on_a_page(quotation: str, before: str, page: str) -> Iterator[tuple[int, int]]:
    """The whole quotation, or else its parts, as where it runs over to the next page.

    Args:
        before: The words before it, which tell two places apart.
    """
    if places := find_quotation(quotation, page):
        yield _after(before, places, page)[:2]
        return
    words = [word.span() for word in _WORD.finditer(quotation)]
    first = 0
    for _ in range(_MOST_PARTS):
        if first >= len(words):
            return
        start, last, found = words[first][0], first, None
        while last < len(words) and (places := _exact(quotation[start : words[last][1]], page)):
            found = _after(before + quotation[:start], places, page)
            last = last + 1
        is_an_end = first == 0 or last == len(words)
        if found and (
            found.end - found.start >= _FEWEST_CHARACTERS_OF_A_PART or (is_an_end and len(places) == 1)
        ):
            yield found[:2]
        first = max(last, first + 1)


def _exact(words: str, page: str) -> list[Found]:
    return [found for found in find_quotation(words, page) if found.is_exact]


def _after(before: str, places: list[Found], page: str) -> Found:
    ours = " ".join(before[-_CHARACTERS_OF_CONTEXT:].split())

    def likeness(found: Found) -> float:
        theirs = " ".join(page[max(found.start - 2 * _CHARACTERS_OF_CONTEXT, 0) : found.start].split())
        return fuzz.ratio(ours, theirs[-len(ours) :])

    return max(places, key=likeness)
