"""Emphasis and wrapping, which Markdown and plain text both lose, so that changing them changes no row."""

import unicodedata
from collections.abc import Iterable

import regex

# A star or an underscore in one of these is part of the text.
_LITERAL = regex.compile(
    r"""
    \\[*_]
    | ``[^`]*+(?:`[^`]++)*+`` | `[^`]++`
    | \$\$[^$]++\$\$ | \$[^\s$][^$]*+(?<!\s)\$(?!\d)
    | \]\([^\s()]++ | ://[^\s<>]*[^\s<>*_.,;:)]
    """,
    regex.VERBOSE,
)
_MASK = str.maketrans("*_", "\ufdd0\ufdd1")  # Unicode keeps these two for a program's own use
_UNMASK = str.maketrans("\ufdd0\ufdd1", "*_")
# Stricter than Markdown, which would turn 2*3*4 into 234.
_EMPHASIS = regex.compile(
    r"""
    (?<![A-Za-z0-9/)]\*{0,2}) (?P<mark>\*\*?) (?![\s.,/)]) (?P<words>[^*]++) (?<![\s/(]) (?P=mark)
        (?!\*{0,2}[A-Za-z0-9])
    | \*\* (?P<words>\p{L}{2,}+) \*\*
    | (?<![^\W_]_{0,2}|/) (?P<mark>__?) (?!\s) (?P<words>(?:[^_]++|(?<=[^\W_])_(?=[^\W_]))++) (?<!\s)
        (?P=mark) (?!_{0,2}(?:\.?[^\W_]|\())
    """,
    regex.VERBOSE,
)
_PYTHON_NAME = regex.compile(r"\b__(?:init|main|name|all|future|file|version|pycache)__\b")
_SPACES = regex.compile(r"[ \t]{2,}|\t")
_MOST_NESTED = 3
AFTER_A_HYPHEN = r"(?<=[^\W\d_]-)\n(?!(?:and|or|to|und|oder)\s)(?=[^\W\d_])"
"""A pattern for a line break inside a word such as "well-known", and not in "pre- and post-war"."""


def without_emphasis(text: str) -> str:
    if "*" not in text and "_" not in text:
        return text
    for literal in (_LITERAL, _PYTHON_NAME):
        text = literal.sub(lambda found: found[0].translate(_MASK), text)
    for _ in range(_MOST_NESTED):
        text = _EMPHASIS.sub(r"\g<words>", text)
    return text.translate(_UNMASK)


def unwrapped(lines: Iterable[str]) -> str:
    """The lines as one, with single spaces. A break after a hyphen, or in Chinese or Japanese, takes none."""
    pieces: list[str] = []
    for line in lines:
        if line := _SPACES.sub(" ", line.strip()):
            if pieces and not _runs_on(pieces[-1], line):
                pieces.append(" ")
            pieces.append(line)
    return "".join(pieces)


def _runs_on(line: str, following: str) -> bool:
    if line.endswith("-"):
        return bool(regex.search(AFTER_A_HYPHEN, f"{line[-2:]}\n{following[:5]}"))
    return _needs_no_space(line[-1]) and _needs_no_space(following[0])


def _needs_no_space(character: str) -> bool:
    is_korean = "\uac00" <= character <= "\ud7a3"
    return unicodedata.east_asian_width(character) in ("W", "F") and not is_korean
