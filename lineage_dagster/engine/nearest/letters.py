"""A text as its short runs of letters, of which the rare ones weigh most.

Shortlists reach prompts, so this must not move with a library's release. Any change here needs a new
`_SCORING` in `spec/steps/nearest.py`.
"""

import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

_BITS = 20
_COLUMNS = 2**_BITS
"""Runs are hashed into this many columns, so that no vocabulary has to be held."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_LENGTH = 2**14
_CHARACTERS_AT_ONCE = 200_000
_LETTER = regex.compile(r"[\p{L}\p{N}\p{M}\p{So}]")
_IDEOGRAPH = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー]")
_WITHIN_A_WORD = regex.compile(r"[\p{Pd}\p{Cf}.'\u2019]")
_OPTIONAL_MARK = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
_ACCENTED = regex.compile(r"[\u00c0-\u017f\p{Greek}ё]")
_END = 1
"""The code that follows each text."""
_RARITIES = {
    letter: bits
    for bits, letters in {3: "et", 4: "ainors", 6: "bfgpwy", 7: "kv", 8: "jqxz"}.items()
    for letter in letters
}
_IDEOGRAPH_RARITY = 10
_RARITY_BITS = 6
_LARGEST_SAMPLE = 256


class _Character(NamedTuple):
    code: int
    """That of the character which it counts as."""
    rarity: int
    """Roughly how many bits it tells about a text. A run's rarity is the sum of its characters'."""


_DROPPED, _SPACE = _Character(0, 0), _Character(ord(" "), 2)


def has_letters(text: str) -> bool:
    return bool(_LETTER.search(text))


def weights_from(texts: Iterable[str]) -> NDArray[np.float64]:
    """The square of each run's weight, which falls to an eighth as the last quarter of the texts have it too.

    That keeps a footer, or the words of a template, from drowning the rest. An inverse document frequency
    would tell rare runs apart too, but each new row changes those, and with them many shortlists.
    `_Character.rarity` does that instead, which no row can change.
    """
    sample = _sample_of(texts)
    holders = np.zeros(_COLUMNS)
    for counts in map(_counts, _in_batches(list(sample))):
        np.add.at(holders, counts.indices, 1)
    commonness = np.maximum(4 * holders / max(len(sample), 1) - 3, 0)
    return np.asarray(np.square(np.rint(1024 - 896 * commonness)))


def vectors_of(texts: Sequence[str], weights: NDArray[np.float64]) -> csr_array:
    """A row for each text, in whole numbers and of one length. A run counts by the root of its repeats."""
    parts = []
    for counts in map(_counts, _in_batches(texts)):
        squares = counts.data * weights[counts.indices]
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        counts.data = np.rint(np.sqrt(squares / np.bincount(rows, squares)[rows]) * _LENGTH).astype(np.int32)
        parts.append(counts)
    return csr_array(vstack(parts, format="csr"))


def _sample_of(texts: Iterable[str]) -> set[str]:
    """The texts from which common runs are learned. In a large table, few new rows are among them."""
    distinct = set(texts)
    one_in = 2 ** (len(distinct) // _LARGEST_SAMPLE).bit_length()
    return {text for text in distinct if zlib.crc32(text.encode()) * int(_MIXER) % 2**64 * one_in < 2**64}


def _in_batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = size = 0
    for stop, text in enumerate(texts, 1):
        size += len(text)
        if size >= _CHARACTERS_AT_ONCE or stop == len(texts):
            yield texts[start:stop]
            start, size = stop, 0


def _counts(texts: Sequence[str]) -> csr_array:
    """How often each text has each run, times the square of that run's rarity.

    A run has three to five characters, and in a script of ideographs or syllables, one or two.
    """
    codes, rarities = _characters(texts)
    is_ideograph = rarities == _IDEOGRAPH_RARITY
    is_plain = (codes != _END) & ~is_ideograph
    is_in_word = codes != _SPACE.code
    are_plain = is_plain[:-1] & is_plain[1:]
    wanted = {
        1: is_ideograph,
        2: is_ideograph[:-1] & is_ideograph[1:],
        3: are_plain[:-1] & is_in_word[1:-1] & is_plain[2:],
        4: are_plain[:-2] & are_plain[2:],
        5: are_plain[:-3] & are_plain[2:-1] & is_plain[4:],
    }
    rows = np.cumsum(codes == _END) * _COLUMNS
    hashes, sums = np.zeros(len(codes) + 1, np.uint64), np.zeros(len(codes) + 1, np.int64)
    found = []
    for length, is_wanted in wanted.items():
        hashes = (hashes[:-1] ^ codes[length - 1 :]) * _MIXER
        sums = sums[:-1] + rarities[length - 1 :]
        columns = (hashes[is_wanted] >> np.uint64(64 - _BITS)).astype(np.int64)
        found.append((rows[: len(sums)][is_wanted] + columns) << _RARITY_BITS | sums[is_wanted])
    runs = np.sort(np.concatenate(found))  # by row, and then by column
    cells, rarity = runs >> _RARITY_BITS, runs & (2**_RARITY_BITS - 1)
    firsts = np.diff(cells, prepend=-1).nonzero()[0]
    ends = np.searchsorted(cells[firsts], np.arange(len(texts) + 1) * _COLUMNS)
    parts = (np.add.reduceat(rarity**2, firsts), cells[firsts] & (_COLUMNS - 1), ends)
    return csr_array(tuple(part.astype(np.int32) for part in parts), (len(texts), _COLUMNS))


def _characters(texts: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The code and rarity of each character of the texts, with one space around each word."""
    folded = [f" {unicodedata.normalize('NFKC', text).casefold()} \0" for text in texts]
    written = np.frombuffer("".join(folded).encode("utf-32-le"), "<u4")
    present = np.bincount(written).nonzero()[0]
    known = np.zeros((2, present[-1] + 1), np.uint32)
    known[:, present] = np.transpose([_character(code) for code in present.tolist()])
    read = known.take(written, axis=1)
    read[0, np.cumsum([len(text) for text in folded]) - 1] = _END
    read = read.compress(read[0] != _DROPPED.code, axis=1)
    # A word of an alphabet ends where ideographs begin, with or without a space.
    edges = np.diff(read[1] == _IDEOGRAPH_RARITY).nonzero()[0] + 1
    read = np.insert(read, edges, np.transpose([_SPACE]), axis=1)
    is_letter = read[0] != _SPACE.code
    codes, rarities = read.compress(np.concatenate([[True], is_letter[1:] | is_letter[:-1]]), axis=1)
    return codes, rarities


@cache
def _character(code: int) -> _Character:
    """Hyphens and stops are dropped, so that `PS-LX350` is `PSLX350`. So are the usual accents."""
    written = chr(code)
    if _OPTIONAL_MARK.match(written) or _WITHIN_A_WORD.match(written):
        return _DROPPED
    if not _LETTER.match(written):
        return _SPACE
    if _IDEOGRAPH.match(written):
        return _Character(code, _IDEOGRAPH_RARITY)
    if _ACCENTED.match(written):
        written = unicodedata.normalize("NFD", written)[0].replace("\u0131", "i")
    return _Character(ord(written), 7 if written.isdigit() else _RARITIES.get(written, 5))
