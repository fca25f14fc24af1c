"""The facts that a step's stored versions hold."""

import itertools
from functools import cached_property

from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.resolve.evidence.bases import Bases, Ground
from lineage_dagster.engine.resolve.evidence.ledger import DecidedFact, Facts, Ledger, ledger_of
from lineage_dagster.engine.resolve.evidence.renames import renamed_documents
from lineage_dagster.engine.resolve.evidence.returns import returned_rows
from lineage_dagster.engine.resolve.evidence.source import Document, Source
from lineage_dagster.store.records import EntryKind

_VERSIONS_SEARCHED = 20
_NEW = " (new)"


class EarlierFacts:
    def __init__(self, source: Source, bases: Bases, past: Past) -> None:
        self.source, self.bases, self.past = source, bases, past
        self._origins_in: dict[PastVersion, dict[str, str]] = {}
        if past.head:
            past.head.expect([""])  # the entries of the step as a whole

    @property
    def ledger(self) -> Ledger:
        return self._asked_as_today[1]

    @cached_property
    def _asked_as_today(self) -> tuple[PastVersion | None, Ledger]:
        """The last ledger that was asked for as today, so that a prompt which comes back is free."""
        past = self.past
        for version in itertools.islice(past.history() if past.head else (), _VERSIONS_SEARCHED):
            entry = version.entry("", EntryKind.PASSAGE)
            if entry and entry.basis == self.bases.asked.digest and (ledger := self.ledger_in(version)):
                return version, ledger
        return past.head, self.ledger_of_head

    @cached_property
    def ledger_of_head(self) -> Ledger:
        return ledger_of(self.past.content, self.past.head)

    def ledger_in(self, version: PastVersion) -> Ledger:
        return self.ledger_of_head if version is self.past.head else ledger_of(self.past.content, version)

    @cached_property
    def by_document(self) -> dict[str, Facts]:
        """By today's names."""
        documents, (version, ledger) = self.source.documents, self._asked_as_today
        renamed = renamed_documents(ledger, version, self.source) if version else {}
        given_up = {facts.document for facts in renamed.values()}
        stayed = {name: facts for name, facts in ledger.items() if name in documents}
        return {name: facts for name, facts in stayed.items() if name not in given_up} | renamed

    def origin_of(self, document: Document) -> str:
        """The name under which a document was first seen, by which decisions know it."""
        if facts := self.by_document.get(document.name):
            return facts.origin
        if document.name in self._returned:
            return self._returned[document.name]
        origin = document.name
        while origin in self._by_origin:
            origin += _NEW
        return origin

    def document_from(self, origin: str) -> Document | None:
        """The one that was first seen so, or else the one that has that name now."""
        name = self._by_origin.get(origin, origin)
        while name not in self.source.documents and name.endswith(_NEW):
            name = name.removesuffix(_NEW)
        return self.source.documents.get(name)

    def name_now(self, name: str, version: PastVersion) -> str:
        """Today's name of the document that had this one in that version, or the same if it has gone."""
        if version not in self._origins_in:
            ledger = self.ledger_in(version)
            self._origins_in[version] = {facts.document: facts.origin for facts in ledger.values()}
        return self._by_origin.get(self._origins_in[version].get(name, ""), name)

    def has_another_origin(self, document: Document, ground: Ground) -> bool:
        """Whether it is a row that may only have taken the id of the one that this ground was in."""
        return not document.is_a_file and ground.document != self.origin_of(document)

    def as_last_shown(self, row: str) -> DecidedFact | None:
        """A fact that no longer stands, as the last version that had it showed it."""
        for version in self.past.history() if self.past.head else ():
            if ground := self.bases.ground_in(version.request(row)):
                document = self.document_of(row, ground)
                answer = version.answer(row)
                cells = answer.plain() if answer else {}
                if document is None or (self.source.has_items and self.has_another_origin(document, ground)):
                    return None
                return DecidedFact(cells, ground, document)
        return None

    def document_of(self, row: str, ground: Ground) -> Document | None:
        """Where a fact is today. A row's one answer stays with its row."""
        document = (
            self.document_from(ground.document) if self.source.has_items else self.source.documents.get(row)
        )
        return document.with_unlisted(ground.passages) if document and ground.is_quoted else document

    @cached_property
    def _by_origin(self) -> dict[str, str]:
        known = {facts.origin: name for name, facts in self.by_document.items()}
        return known | {origin: name for name, origin in self._returned.items()}

    @cached_property
    def _returned(self) -> dict[str, str]:
        """The origins of the rows that people had decided on, and that are back."""
        new = [document for name, document in self.source.documents.items() if name not in self.by_document]
        if self.source.holds_documents or not (new and self.past.head):
            return {}
        present = {facts.origin for facts in self.by_document.values()}
        return returned_rows(new, present, self.source, self.bases, self.past)
