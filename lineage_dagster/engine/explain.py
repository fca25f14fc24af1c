"""Changes in English. Nothing reads these words back."""

import difflib
import itertools
from collections.abc import Iterable

from lineage_dagster.engine.changes import (
    Change,
    Decided,
    ExtraPartChanged,
    FileChanged,
    ForeignCopy,
    InputChanged,
    NoEarlierVersion,
    PartChanged,
    Renamed,
    RowsFailed,
    SettingChanged,
)
from lineage_dagster.spec.request import text_of
from lineage_dagster.store.records import Decision
from lineage_dagster.store.requests import StoredRequest
from lineage_dagster.wording import abridged

_OF_BEGINNINGS = {
    "not imported": "earlier versions are not in this store",
    "pruned": "or an earlier version, which is pruned",
}
_OPTIONS = ("review", "where", "explode", "by", "of")
_OF_PARTS = {"added": "was added", "changed": "changed", "removed": "was removed"}
_OF_EXTRA_PARTS = {
    "fallback": "the fallback",
    "function": "what the function was given",
    "schema": "the schema's settings or code",
    "validators": "what the validators were given",
}
_OF_INPUTS = {
    "added": "{} is a new input",
    "changed": "{} changed",
    "removed": "{} is no longer an input",
    "reordered": "the partitions of {} are in another order",
    "pending": "{} is still to come",
    "materialised": "{} was materialised again",
    "out of date": "{} is out of date",
}
_OF_FILES = {
    "new": "is new",
    "changed": "changed",
    "edited": "was edited",
    "changed since load": "changed since it was loaded",
}
_OF_DECISIONS = {
    "edit": "edited by",
    "drop": "an edit or acceptance was dropped by",
    "reroll": "a new sample was asked for by",
    "keep": "kept by",
    "accept": "accepted by",
    "overlap": "an overlapping edit was made by",
    "dismiss": "an overlap was settled by",
}
_MOST_DIFF_LINES = 30


def explain(changes: Iterable[Change]) -> list[str]:
    """A phrase for each change. Of many of one kind, only the first few are named."""
    groups = (list(dict.fromkeys(map(in_words, group))) for _, group in itertools.groupby(changes, type))
    return [phrase for group in groups for phrase in abridged(group)]


def in_words(change: Change) -> str:
    match change:
        case NoEarlierVersion(why):
            return _OF_BEGINNINGS.get(why, why)
        case PartChanged(name, how, label):
            return f"{label or _part_in_words(name)} {_OF_PARTS[how]}"
        case SettingChanged(name, before, after):
            return f"{name} {'unset' if before is None else before} → {'unset' if after is None else after}"
        case ExtraPartChanged(name):
            return f"{_OF_EXTRA_PARTS.get(name, name)} changed"
        case InputChanged(address, how):
            return _OF_INPUTS[how].format(address)
        case FileChanged(label, how):
            return f"{label} {_OF_FILES[how]}"
        case ForeignCopy(label, editor):
            what = f"{editor}'s edit" if editor else "a version"
            return f"{label} holds {what} that this store lacks"
        case Renamed(old):
            return f"renamed from {old}"
        case Decided(Decision(row=row, action="edit", written_by=author)) if row:
            return f"row {row} edited by {author}"
        case Decided(Decision(action=action, written_by=author, message=said)):
            return f"{_OF_DECISIONS[action]} {author}" + (f" ({said})" if said else "")
        case Decided():
            return "a person's decision"
        case RowsFailed(were_retried):
            return f"failed rows {'were' if were_retried else 'will be'} tried again"
    return "code or data outside the step changed"


def _part_in_words(name: str) -> str:
    role, _, included = name.partition(":")
    return f"{name}=" if name in _OPTIONS else f"the {role}'s {included}" if included else f"the {name}"


def request_diff(old: StoredRequest | None, new: StoredRequest | None) -> str:
    """The lines in which two requests differ."""
    if old is None or new is None:
        return ""
    return line_diff(*("\n".join(map(text_of, side.messages)) for side in (old, new)))


def line_diff(old: str, new: str) -> str:
    before, after = old.splitlines(), new.splitlines()
    lines = [line[:200] for line in list(difflib.unified_diff(before, after, n=0))[2:] if line[0] != "@"]
    return "".join(
        f"\n  {line}" for line in lines[:_MOST_DIFF_LINES] + ["..."] * (len(lines) > _MOST_DIFF_LINES)
    )
