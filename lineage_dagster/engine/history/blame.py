"""For each sentence or row, the version, author and cause that last changed it."""

import itertools
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.changes import Change, Decided, NoEarlierVersion
from lineage_dagster.engine.history.diff import causes
from lineage_dagster.engine.makers.map.keyed_table import KeyedTable
from lineage_dagster.spec.hashing import ordered_json
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.words import sentences
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Decision, Record, Version


class Blame(NamedTuple):
    text: str
    """The sentence, or the row's id."""
    version: Version
    author: str
    causes: list[Change]
    writers: Sequence[str] = ()
    """People whose words it still holds, where a model changed it last."""


def blame(content: Content, history: Iterable[Version], decisions: Sequence[Decision] = ()) -> list[Blame]:
    """`history` starts at the version to explain, and is read only as far as need be."""
    versions = iter(history)
    head = version = next(versions)
    now = _units(content, head)
    blamed: dict[Hashable, Blame] = {}
    for earlier in itertools.chain(versions, [None]):
        before = _units(content, earlier) if earlier else {}
        changed = [unit for unit in now if unit not in blamed and unit not in before]
        if changed:
            is_cut_off = earlier and not before and content.lost_from(earlier)
            why: list[Change] = (
                [NoEarlierVersion("pruned")] if is_cut_off else causes(content, earlier, version, decisions)
            )
            blamed |= _blamed_on(content, version, why, {unit: now[unit] for unit in changed})
        if earlier is None or len(blamed) == len(now):
            break
        version = earlier
    if head.step_class.has_rows:
        return [blamed[unit] for unit in now]
    text = to_text(content.value(head.value))
    lines = []
    for start, end in _places(text, content.value(head.value)):
        line = blamed[" ".join(text[start:end].split())]
        writers = {span.writer for span in head.spans if span.start < end and start < span.end} - {
            line.author
        }
        lines.append(line._replace(writers=sorted(writers)))
    return lines


def _blamed_on(
    content: Content, version: Version, why: list[Change], units: Mapping[Hashable, str]
) -> dict[Hashable, Blame]:
    if not version.step_class.has_rows:
        # A revision may be the first version to show the edit that it took in.
        edit = content.record(Decision, version.took_in) if version.revises else None
        draft = content.find_value(version.revises) if edit and edit.value == version.revises else None
        theirs = _sentences(draft) if draft else {}
        of_inputs = [change for change in why if not isinstance(change, Decided)] or why if theirs else why
        return {
            unit: Blame(text, version, edit.written_by, [Decided(edit)])
            if edit and unit in theirs
            else Blame(text, version, version.author, of_inputs)
            for unit, text in units.items()
        }
    parents = KeyedTable.of_version(content, version).parents if version.unexploded else {}
    rows, made = {parents.get(row, row) for row in units.values()}, dict[str, str]()
    for entry in content.trail(version):
        if (
            entry.scope in rows
            and entry.record
            and (entry.kind == "edit" or not entry.problem)
            and entry.kind != "accept"
        ):
            made.setdefault(entry.scope, entry.record)
    records, blamed = content.records(Record, made.values()), {}
    of_step = [change for change in why if not isinstance(change, Decided)] or why
    for unit, row in units.items():
        match records.get(made.get(parents.get(row, row), "")):
            case Decision() as decision:
                blamed[unit] = Blame(row, version, decision.written_by, [Decided(decision)])
            case record:
                blamed[unit] = Blame(row, version, getattr(record, "model", version.author), of_step)
    return blamed


def _units(content: Content, version: Version) -> dict[Hashable, str]:
    """What is compared between versions, with what to show for each."""
    if (value := content.value_of(version)) is None:
        return {}
    if not version.step_class.has_rows:
        return _sentences(value)
    table = KeyedTable.of_version(content, version)
    return {(row, ordered_json(table.row(row)[table.outputs])): row for row in table.positions}


def _sentences(value: Value) -> dict[Hashable, str]:
    text = to_text(value)
    return {
        sentence: sentence
        for sentence in (" ".join(text[start:end].split()) for start, end in _places(text, value))
    }


def _places(text: str, value: Value) -> list[tuple[int, int]]:
    return (
        sentences(text)
        if value.kind == "text"
        else [line.span() for line in re.finditer(r"\S.*?(?=,?$)", text, re.MULTILINE)]
    )
