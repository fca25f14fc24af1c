"""The results that a person has let stand for requests that they did not answer."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.resolve.questions import Questions
from lineage_dagster.engine.steps.rows import Rows
from lineage_dagster.store.acts import Keep
from lineage_dagster.store.records import EntryKind
from lineage_dagster.store.standing import Standing


class KeptRow(NamedTuple):
    keep: Keep
    version: PastVersion
    row: str
    """The row's id in that version."""


class Keeps:
    def __init__(self, standing: Standing, past: Past, questions: Questions, rows: Rows) -> None:
        self._standing, self._past, self._questions, self._rows = standing, past, questions, rows
        self._unchanged_since: dict[PastVersion, set[str]] = {}

    def find(self, row: str) -> KeptRow | None:
        keeps = self._standing.keeps
        ended = self._standing.of(row).keeps_ended
        if not keeps:
            return None
        first = 0
        for request in self._questions.served_by(row, reversed(keeps)):
            # A reroll of today's request also ends the keeps of those that only serve for it.
            first = max(first, ended.get(request, 0))
            if not (rows := self._by_request.get(request)):
                continue
            old_row = row if row in rows else next(reversed(rows))  # one that asks the same may have a new id
            keep = keeps[rows[old_row]]
            if rows[old_row] >= first and (kept := self._holding(keep, request, row, old_row)):
                return kept
        return None

    def _holding(self, keep: Keep, request: str, row: str, old_row: str) -> KeptRow | None:
        """Where the answer is that was kept for this request.

        A kept answer follows its request from row to row. So in a version that stands in for the kept one,
        a row holds it only if it asked the same there.
        """
        version = self._past.behind(keep, row)
        if version and version.version.digest == keep.version:
            return KeptRow(keep, version, old_row)
        if version and (version.request(row) == request or self._is_unchanged(row, version)):
            return KeptRow(keep, version, row)
        head = self._past.head
        other = self._kept_in_the_head.get((keep.digest, request))
        return KeptRow(keep, head, other) if head and other else None

    def _is_unchanged(self, row: str, version: PastVersion) -> bool:
        if version not in self._unchanged_since:
            self._unchanged_since[version] = set(self._rows.unchanged_since(version))
        return row in self._unchanged_since[version]

    @cached_property
    def _kept_in_the_head(self) -> Mapping[tuple[str, str | None], str]:
        """By keep and request, a row in which the head shows the kept answer."""
        head = self._past.head
        entries = itertools.chain.from_iterable(head.entries.values()) if head and not head.is_lost else ()
        return {(entry.record, entry.basis): entry.scope for entry in entries if entry.kind == EntryKind.KEEP}

    @cached_property
    def _by_request(self) -> Mapping[str, dict[str, int]]:
        """The position of the last keep that covers each request and row."""
        by_request: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._past.read_ahead(keep.rows for keep in self._standing.keeps)
        for position, keep in enumerate(self._standing.keeps):
            if keep.reads == self._questions.reads:
                for row, request in self._past.covered_by(keep):
                    by_request[request][row] = position
        return by_request
