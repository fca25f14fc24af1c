"""Results that a person has let stand for requests that they did not answer."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from lineage_dagster.engine.calls.recovery import ATTEMPTS, Writer
from lineage_dagster.engine.decisions import States
from lineage_dagster.spec.spend import NOTHING, Spend
from lineage_dagster.spec.values.table import table_bytes
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Answer, Decision, Entry, Version
from lineage_dagster.store.requests import stored_request

KEPT_ACROSS = "kept across"
"""The kind of a trail's entry whose basis holds the earlier inputs that a row was asked with."""

_COLUMNS = ["row", "basis"]
_Source = tuple[Callable[[str], Value], Mapping[str, list[Entry]], dict[str, Answer]]
"""A version's answer to each row, its entries by row, and the records of those that were bought."""


class Kept(NamedTuple):
    value: Value
    entries: list[Entry]
    """The keep, and then what the value was first made from."""
    writers: set[Writer]
    worth: Spend


def keep_table(bases: Iterable[tuple[str, str | None]]) -> Value:
    """The value of a keep or an acceptance: each row, with a basis on which its old answer is to stand."""
    return Value.from_bytes("table", table_bytes(_COLUMNS, dict.fromkeys(bases), {}))


class Keeps:
    def __init__(
        self,
        content: Content,
        states: States,
        reads: str,
        answers_of: Callable[[Version], Callable[[str], Value]],
        version_behind: Callable[[Decision, str], Version | None],
    ) -> None:
        self._content, self._states, self._answers_of = content, states, answers_of
        self._keeps, self._version_behind = states[""].keeps, version_behind
        self._rows: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """By basis and row, the position of the last keep that covers them."""
        for position, keep in enumerate(self._keeps):
            for row, basis in content.value(str(keep.value)).plain().rows if keep.reads == reads else ():
                self._rows[basis][row] = position
        self._sources: dict[str, _Source] = {}
        self._providers: dict[str, str] = {}

    def find(self, row: str, basis: str) -> Kept | None:
        if not (rows := self._rows.get(basis)):
            return None
        old_row = row if row in rows else next(reversed(rows))  # a row that asks the same may have a new id
        if row in self._states and rows[old_row] < self._states[row].keeps_ended.get(basis, 0):
            return None
        keep = self._keeps[rows[old_row]]
        if (version := self._version_behind(keep, row)) is None:
            return None
        kept = self.as_published(version, old_row if version.digest == keep.base else row, row)
        return kept._replace(entries=[Entry(row, "keep", basis, keep.digest), *kept.entries])

    def as_published(self, version: Version, old_row: str, row: str) -> Kept:
        if version.digest not in self._sources:
            self._sources[version.digest] = self._load(version)
        answer_to, trails, answers = self._sources[version.digest]
        entries = trails[old_row] if row else list(itertools.chain(*trails.values()))
        bought = [(entry, answers[entry.record]) for entry in entries if entry.record in answers]
        return Kept(
            answer_to(old_row),
            [entry._replace(scope=row) if row else entry for entry in entries],
            {self._writer(answer) for entry, answer in bought if not entry.problem},
            sum((answer.spend for _, answer in bought), NOTHING),
        )

    def _load(self, version: Version) -> _Source:
        trails = defaultdict(list)
        entries = [
            entry
            for entry in self._content.trail(version)
            if entry.kind not in ("keep", "accept", KEPT_ACROSS)
        ]
        for entry in entries:
            trails[entry.scope].append(entry)
        answers = self._content.records(Answer, [entry.record for entry in entries if entry.kind in ATTEMPTS])
        return self._answers_of(version), trails, answers

    def _writer(self, answer: Answer) -> Writer:
        if answer.model not in self._providers:
            request = stored_request(self._content, answer.request)
            self._providers[answer.model] = request.settings["provider"] if request else "unknown"
        return Writer(answer.model, self._providers[answer.model], answer.seed)
