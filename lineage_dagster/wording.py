"""Small pieces of English that messages share."""

import difflib
import re
from collections.abc import Iterable


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or nothing when none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean `{nearest[0]}`?" if nearest else ""


_MOST_NAMED = 4
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def abridged(items: list[str]) -> list[str]:
    extra = len(items) - _MOST_NAMED
    return [*items[:_MOST_NAMED], f"and {extra:,} more"] if extra > 1 else items


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object]) -> str:
    return ", ".join(abridged(list(map(str, items))))


def printable(text: str) -> str:
    """With each character that a terminal would obey spelled out, as JSON spells it."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def verbatim(text: str, most_characters: int, whole: str, language: str = "text") -> str:
    """Markdown that shows the text as it is written, and says where the rest is if it is cut."""
    shown = text[:most_characters].removesuffix("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    rest = f"\n\nThese are the first {most_characters:,} of {len(text):,} characters. The rest is in {whole}."
    return f"{fence}{language}\n{shown}\n{fence}" + rest * (len(text) > most_characters)
