"""The facts that a keep or a rollback holds. They wait there for a document that has left."""

import itertools
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cached_property
from typing import NamedTuple

from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.resolve.evidence.bases import Bases
from lineage_dagster.engine.resolve.evidence.ledger import Facts, Ledger, key_of
from lineage_dagster.engine.resolve.evidence.renames import renamed_documents
from lineage_dagster.engine.resolve.evidence.shown import ShownFacts
from lineage_dagster.engine.resolve.evidence.source import Document, Source
from lineage_dagster.store.acts import Keep, act_of
from lineage_dagster.store.records import EntryKind


class Held(NamedTuple):
    facts: Facts
    since: str
    """The time after which they know of no decision."""


class KeptFacts:
    def __init__(self, source: Source, bases: Bases, past: Past) -> None:
        self._source, self._bases, self._past = source, bases, past
        self._shown: dict[str, ShownFacts | None] = {}

    def last_keeps(self, keeps: Sequence[Keep]) -> dict[str, Keep]:
        """By origin, the last of these that covers it under today's prompt, schema and model."""
        self._past.read_ahead(keep.rows for keep in keeps)
        return {
            origin: keep
            for keep in keeps
            for origin, basis in self._past.covered_by(keep)
            if basis == self._bases.asked.digest
        }

    def of(self, keep: Keep, origin: str, document: Document) -> Facts | None:
        shown = self._shown_by(keep)
        return shown.of(origin, document) if shown else None

    def waiting_for(self, origin: str, document: Document) -> Held | None:
        """What a stored keep holds for a document that has any of the passages which it had then."""
        keep = self._stored.get(origin)
        if not (keep and (shown := self._shown_by(keep)) and (facts := shown.of(origin, document))):
            return None
        if facts.seen.keys().isdisjoint(map(key_of, document.row_of)):
            return None
        return Held(facts, max(keep.record.created, shown.version.version.created))

    def returned(self, new: Sequence[Document], present: Container[str]) -> dict[str, str]:
        """By name, the origin of each new document that alone has the passages of a kept one that left."""
        away = defaultdict(list)
        for origin, keep in self._stored.items() if new else ():
            if origin not in present:
                away[keep.digest].append(origin)
        waiting: Ledger = {}
        for origins in away.values():
            if shown := self._shown_by(self._stored[origins[0]]):
                waiting |= {facts.document: facts for facts in filter(None, map(shown.ledger.get, origins))}
        found = renamed_documents(waiting, {document.name: document for document in new})
        return {name: facts.origin for name, facts in found.items()}

    @cached_property
    def _stored(self) -> dict[str, Keep]:
        decisions = self._past.store.decisions.on(self._past.address)
        acts = (act_of(decision) for decision in decisions if decision.action == "keep")
        return self.last_keeps([act for act in acts if isinstance(act, Keep)])

    def _shown_by(self, keep: Keep) -> ShownFacts | None:
        if keep.digest not in self._shown:
            version = self._past.find(keep.version)
            if version is None or version.is_lost:
                version = self._stand_in(keep)
            shown = ShownFacts(self._source, self._bases, self._past, version) if version else None
            self._shown[keep.digest] = shown
        return self._shown[keep.digest]

    def _stand_in(self, keep: Keep) -> PastVersion | None:
        """A bundle leaves the kept version out. The first whole one after the keep has the most of it."""
        later = itertools.takewhile(
            lambda past: past.version.created > keep.record.created, self._past.history()
        )
        for version in reversed(list(later)):
            entry = None if version.is_lost else version.entry("", EntryKind.PASSAGE)
            if entry and entry.basis == self._bases.asked.digest:
                return version
        return None
