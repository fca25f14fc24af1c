"""Which differences between a quotation and its source change what is said. All text here is folded."""

# ruff: noqa: SIM905
import unicodedata
from collections import Counter
from collections.abc import Iterable

import regex
from rapidfuzz.distance import OSA, Levenshtein

from lineage_dagster.files.numbers_and_dates import MONTH_NAMES
from lineage_dagster.spec.values.vocabulary import AS_DIGITS, PLAIN_NEGATIONS, UNSPACED

_SCALES = "hundred thousand million billion trillion dozen lakh crore percent bn".split()
_NUMBER_WORDS = [*AS_DIGITS, "zero", "one"]
_UNSPACED_NUMERALS = "〇零一二两兩三四五六七八九十百千万萬亿億兆"
_THAI_NUMERALS = "ศูนย์ หนึ่ง เอ็ด สอง ยี่ สาม สี่ ห้า หก เจ็ด แปด เก้า สิบ ร้อย พัน หมื่น แสน ล้าน".split()
_FIGURE_WORDS = {
    *_NUMBER_WORDS,
    *_SCALES,
    *(f"{scale}s" for scale in _SCALES),
    *MONTH_NAMES,
    *"half twice minus first second third fourth fifth sixth seventh eighth ninth tenth".split(),
    *f"{_UNSPACED_NUMERALS}半负負%‰",
    *_THAI_NUMERALS,
}
_UNSPACED_NEGATIONS = [*"不没沒无無非未否勿莫ず안않못없", *"ない なかっ ません 아니 ไม่ มิ".split()]
_NEGATIONS = {
    *PLAIN_NEGATIONS,
    *"non none nor neither nobody nothing nowhere cannot without unless except hardly".split(),
    *"nicht nichts nie kein keine keinen keiner ohne ne pas jamais sans aucun aucune".split(),
    *"ni nunca sin não nem sem mai senza niet geen не нет ни без".split(),
    *_UNSPACED_NEGATIONS,
}
# A word may be dropped if it is in one of these sets, and changed for another of the same set.
_SMALL_WORDS = [
    set(words.split())
    for words in (
        "a an the this that these those its their which who it",
        "is are was were be been has have had",
        "of in on at for to",
        "and also then so",
        "der die das den dem des ein eine einen einem einer",
        "le la les el los las il un une una de du del het een",
        "的 地 得 之 了 着",
        "は が を",
    )
]
# Chinese characters that are often written for each other, and those that turn the word after them.
_CONFUSED = [set(group) for group in "在再 做作 帐账 象像 需须 即既 已己 份分 其期 和与及".split()]
_TURNING = set("反副前准假禁免")
_LONGEST_WORD = 40
_VOWELS = set("aeiouy")
_SOUND_ALIKE = [_VOWELS, set("csz"), set("ck")]


def _any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(words, key=len, reverse=True))})"


_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_SIGN = rf"(?<!{_LETTER}|[\d%)年月日+-])[-+±](?=\p{{Sc}}?\.?\d)"
_POINT = rf"(?<!{_LETTER}|[\d.)\]'%{UNSPACED}])\.(?=\d)"
_FIGURE = rf"(?:{_SIGN}\p{{Sc}}?)?(?:{_POINT})?\d++(?:\.\d++|,\d++)*+"
_WORD = regex.compile(
    rf"{_FIGURE}|{_any_of([*_THAI_NUMERALS, *_UNSPACED_NEGATIONS])}|{_LETTER}++(?:'t\b)?"
    r"|[[\p{L}\p{M}\p{S}%‰]--\|]|(?<=\d ?)[*/:](?= ?\d)",
    regex.VERSION1,
)
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_NUMBER_WORD, _SCALE, _THAI_NUMERAL = map(_any_of, (_NUMBER_WORDS, _SCALES, _THAI_NUMERALS))
# What must not be parted, as the text before a cut and the text after it.
_JOINED = [
    (rf"{_LETTER}|\d", rf"{_LETTER}|\d"),
    (r".", r"\p{M}"),
    (r"n", r"'t\b"),
    (r"n'", r"t\b"),
    (r"\b(?:non|un|anti)-", _LETTER),
    (r"[不没沒无無未]|ไม่", rf"[{UNSPACED}]"),
    (r"\d", r"[.,/:^]\d| ?[%‰]| per cent\b"),
    (r"\d[.,/:^]", r"\d"),
    (r"(?<![\d.,])\d{1,3}", r" \d{3}(?!\d)"),
    (r"(?<![\d.,])\d{1,3} ", r"\d{3}(?!\d)"),
    (rf"{_SIGN}\p{{Sc}}?|{_POINT}|\bminus |[负負]|百分之", rf"\p{{Sc}}?\.?[\d{_UNSPACED_NUMERALS}]"),
    (rf"\d|\b{_NUMBER_WORD}|\b{_SCALE}", rf"[ -]{_SCALE}\b"),
    (rf"\b{_NUMBER_WORD}(?<=ty)", rf"[ -]{_NUMBER_WORD}\b"),
    (rf"\b(?:{_NUMBER_WORD}(?<=ty)|{_SCALE})[ -]", rf"{_NUMBER_WORD}\b"),
    (rf"[{_UNSPACED_NUMERALS}]", rf"[{_UNSPACED_NUMERALS}]"),
    (r"\d", r" ?(?:[十百万萬亿億]|千(?![米克瓦])|ล้าน)"),
    (_THAI_NUMERAL, _THAI_NUMERAL),
]
_CUT = regex.compile("|".join(f"(?<={before})(?={after})" for before, after in _JOINED), regex.VERSION1)


def words_in(text: str, start: int = 0, end: int | None = None) -> list[str]:
    """Its figures, words and symbols. In a script without spaces, nearly every character is a word."""
    return _WORD.findall(text, start, end)


def word_spans(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """The places of the words that reach into this part of the text."""
    words = _WORD.finditer(text, max(start - _LONGEST_WORD, 0), max(end, 0) + _LONGEST_WORD)
    return [word.span() for word in words if word.end() >= start and word.start() <= end]


def changes_by_cutting(text: str, at: int) -> bool:
    """Whether a quotation that starts or ends here has only part of a word or of a figure."""
    return bool(_CUT.match(text, at))


def is_figure(word: str) -> bool:
    """Signs and symbols count, since they say what a figure is."""
    return word in _FIGURE_WORDS or not regex.match(r"[\p{L}\p{M}]", word)


def is_negation(word: str) -> bool:
    return word in _NEGATIONS or word.endswith("n't")


def is_decisive(word: str) -> bool:
    return is_figure(word) or is_negation(word)


def have_the_same_figures(quoted: list[str], source: list[str]) -> bool:
    """For texts with the same characters, where a space or a dash may yet make 1 5 of 15, or -8 of 8."""
    ours, theirs = (
        [word for word in words if word[-1].isdigit() or word == "nowhere"] for words in (quoted, source)
    )
    return ours == theirs


def may_be_dropped(word: str) -> bool:
    return _is_small(word) or bool(_UNSPACED.match(word))


def is_a_fragment(quoted: list[str], rest: str, vocabulary: Counter[str]) -> bool:
    """Whether the last word only lacks these letters, and is no other word, as car is beside carpet."""
    last = quoted[-1]
    whole = quoted[-1] + rest
    if is_figure(last) or is_figure(whole) or is_negation(last) != is_negation(whole):
        return False
    if len(rest) == 1 and (len(last) >= 6 or (rest == "s" and len(last) > 3) or is_negation(last)):
        return True
    return len(quoted) > 2 and len(last) <= 2 and not _is_small(last) and vocabulary[last] == 0


def say_the_same(quoted: list[str], source: list[str], vocabulary: Counter[str]) -> bool:
    """Whether they differ only in spelling and small words. The vocabulary is that of the whole text."""
    for ours, theirs, before in _differences(quoted, source):
        if any(map(is_decisive, ours + theirs)):
            return False
        if any(_UNSPACED.match(word) for word in ours + theirs):
            is_a_unit = any(map(is_figure, before))
            if not _differ_in_small_words(ours, theirs) and (is_a_unit or not _is_a_typo(ours, theirs)):
                return False
        elif "".join(ours) != "".join(theirs) and not _are_respelled(ours, theirs, vocabulary):
            return False
    return True


def _differences(quoted: list[str], source: list[str]) -> list[tuple[list[str], list[str], list[str]]]:
    """Each stretch that differs, as the quotation and the source have it, and the two words before it."""
    differences, ours, theirs = [], 0, 0
    for block in Levenshtein.opcodes(quoted, source).as_matching_blocks():
        if (ours, theirs) != (block.a, block.b):
            before = source[max(theirs - 2, 0) : theirs]
            differences.append((quoted[ours : block.a], source[theirs : block.b], before))
        ours, theirs = block.a + block.size, block.b + block.size
    return differences


def _is_small(word: str) -> bool:
    return any(word in kind for kind in _SMALL_WORDS)


def _differ_in_small_words(ours: list[str], theirs: list[str]) -> bool:
    if ours and theirs:
        return any(kind.issuperset(ours + theirs) for kind in _SMALL_WORDS)
    return all(map(_is_small, ours + theirs))


def _is_a_typo(ours: list[str], theirs: list[str]) -> bool:
    """In a script without spaces one character for another may be buying for selling, so few pass."""
    both = ours + theirs
    if len(both) == 1:
        return both[0] not in _TURNING
    are_marks = bool(regex.fullmatch(r"\p{M}{2}", "".join(both)))
    is_transposed = len(ours) == 2 and ours == theirs[::-1]
    return are_marks or is_transposed or any(group.issuperset(both) for group in _CONFUSED)


def _are_respelled(ours: list[str], theirs: list[str], vocabulary: Counter[str]) -> bool:
    if _differ_in_small_words(ours, theirs):
        return True
    if len(ours) != len(theirs):
        ours, theirs = ([word for word in words if not _is_small(word)] for words in (ours, theirs))
    return len(ours) == len(theirs) > 0 and all(
        _differ_in_small_words([our], [their]) or _is_respelled(our, their, vocabulary)
        for our, their in zip(ours, theirs, strict=True)
    )


def _is_respelled(our: str, their: str, vocabulary: Counter[str]) -> bool:
    """One typo inside a word. Its ends tell hired from fired, and employer from employee."""
    short, long = sorted((our, their), key=len)
    if _without_accents(our) == _without_accents(their) or (long == f"{short}s" and len(short) > 3):
        return True
    is_a_word_of_its_own = vocabulary[our] > 0 and vocabulary[their] > 1
    if OSA.distance(our, their) > 1 or our[0] != their[0] or is_a_word_of_its_own:
        return False
    if sorted(our) == sorted(their):
        return True
    if len(short) < len(long):
        return len(short) >= 4 and (short[-1] == long[-1] or short[-1] * 2 == long[-2:])
    at = next(at for at in range(len(our)) if our[at] != their[at])
    letters = {our[at], their[at]}
    if any(letters <= alike for alike in _SOUND_ALIKE):
        return len(our) >= 6 and at < len(our) - 1
    return len(our) >= 7 and at < len(our) - 2 and bool(letters & _VOWELS)


def _without_accents(word: str) -> str:
    return regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFD", word))
