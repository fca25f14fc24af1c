"""Changes in English. Nothing reads these words back."""

import difflib
import itertools
from collections.abc import Iterable, Iterator
from typing import assert_never

from lineage_dagster.engine.changes import (
    Change,
    Decided,
    ExtraPartChanged,
    FileChanged,
    ForeignCopy,
    Held,
    InputChanged,
    NoEarlierVersion,
    PartChanged,
    Renamed,
    RowsFailed,
    SettingChanged,
    Upgraded,
)
from lineage_dagster.spec.request import text_of
from lineage_dagster.spec.values.words import hunks
from lineage_dagster.store.acts import Accept, AnyAct, Dismiss, Drop, Edit, Keep, Overlap, Reroll
from lineage_dagster.store.records import AUTOMATIC
from lineage_dagster.store.requests import StoredRequest
from lineage_dagster.wording import abridged

_OF_BEGINNINGS = {
    "not imported": "earlier versions are not in this store",
    "pruned": "or an earlier version, which is pruned",
}
_OPTIONS = ("review", "where", "explode", "evidence", "by", "of")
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
    "missing": "is missing",
    "behind": "holds another version",
}
_OF_HOLDS = {
    "frozen": "its period is closed",
    "earlier window": "its inputs are the same, and when_changed() takes new code only to the latest window",
}
_MOST_DIFF_LINES = 30
_LONGEST_LINE = 200
_CHARACTERS_OF_CONTEXT = 40


def explain(changes: Iterable[Change]) -> list[str]:
    """A phrase for each change. Of many of one kind, only the first few are named."""
    groups = (list(dict.fromkeys(map(in_words, group))) for _, group in itertools.groupby(changes, type))
    return [phrase for group in groups for phrase in abridged(group)]


def in_words(change: Change) -> str:
    match change:
        case NoEarlierVersion(why):
            return _OF_BEGINNINGS.get(why, why)
        case PartChanged("validators", how):
            return f"the validators {_OF_PARTS[how].replace('was', 'were')}"
        case PartChanged(name, how, label):
            return f"{label or _part_in_words(name)} {_OF_PARTS[how]}"
        case SettingChanged(name, before, after):
            return f"{name} {'unset' if before is None else before} → {'unset' if after is None else after}"
        case Held(reason):
            return _OF_HOLDS[reason]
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
        case Decided(act):
            return _act_in_words(act) if act else "a person's decision"
        case Upgraded():
            return "this release leaves out rows that have no answer, and says why"
        case RowsFailed(were_retried):
            return f"failed rows {'were' if were_retried else 'will be'} tried again"
    return "code or data outside the step changed"


def _act_in_words(act: AnyAct) -> str:
    """A reason stands beside the person who gave it, who may only have restored another's decision."""
    author = act.record.author
    reason = "" if act.record.message == f"kept by {author}" and act.record.writer else act.record.message
    is_by_another = act.record.writer and author != AUTOMATIC
    match act:
        case Edit():
            edited = f"row {act.row} edited" if act.row else "edited"
            if is_by_another and act.record.writer.endswith(f", {author}"):
                said = f"{edited} by {author}, on top of {act.person.removesuffix(f', {author}')}'s edit"
            elif is_by_another:
                said = f"{edited} by {act.person}, and let stand by {author}"
            elif act.row and reason == f"kept by {author}":
                return f"the edit of row {act.row} was {reason}"
            elif act.row:
                return f"{edited} by {act.person}"
            else:
                said = f"{edited} by {act.person}"
        case Accept():
            said = f"accepted by {act.person}" + (f", and let stand by {author}" if is_by_another else "")
        case Keep():
            said = f"kept by {author}"
        case Drop():
            said = f"an edit or acceptance was dropped by {author}"
        case Reroll():
            said = f"a new sample was asked for by {author}"
        case Overlap():
            said = f"an overlapping edit was made by {act.person}"
        case Dismiss():
            said = act.record.message if act.request else f"an overlap was settled by {author}"
        case _:
            assert_never(act)
    return f"{said} ({reason})" if reason else said


def _part_in_words(name: str) -> str:
    role, _, included = name.partition(":")
    return f"{name}=" if name in _OPTIONS else f"the {role}'s {included}" if included else f"the {name}"


def request_diff(old: StoredRequest | None, new: StoredRequest | None) -> str:
    """The lines in which two requests differ."""
    if old is None or new is None:
        return ""
    return line_diff(*("\n".join(map(text_of, side.messages)) for side in (old, new)))


def line_diff(old: str, new: str) -> str:
    """The lines that differ. Of long ones, only the changed words with what stands around them."""
    before = old.splitlines()
    after = new.splitlines()
    lines: list[str] = []
    for tag, first, last, start, end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        went = before[first:last]
        came = after[start:end]
        if tag == "replace" and max(map(len, went + came)) > _LONGEST_LINE:
            lines += _changed_words("\n".join(went), "\n".join(came))
        elif tag != "equal":
            lines += [f"-{_cut(line)}" for line in went] + [f"+{_cut(line)}" for line in came]
    shown = [*lines[:_MOST_DIFF_LINES], "..."] if len(lines) > _MOST_DIFF_LINES else lines
    return "".join(f"\n  {line}" for line in shown)


def _changed_words(old: str, new: str) -> Iterator[str]:
    for hunk in hunks(old, new):
        start = max(hunk.start - _CHARACTERS_OF_CONTEXT, 0)
        end = hunk.end + _CHARACTERS_OF_CONTEXT
        lead = ("…" if start else "") + old[start : hunk.start]
        tail = old[hunk.end : end] + ("…" if end < len(old) else "")
        for sign, words in (("-", old[hunk.start : hunk.end]), ("+", hunk.text)):
            yield f"{sign}{lead}{_cut(words)}{tail}".replace("\n", " ")


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"
