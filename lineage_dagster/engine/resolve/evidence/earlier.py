"""The facts that a step's stored versions hold."""

import itertools
from collections.abc import Sequence
from functools import cached_property

from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.resolve.evidence.bases import Bases, Ground
from lineage_dagster.engine.resolve.evidence.earlier_rows import EarlierRows, input_rows_of
from lineage_dagster.engine.resolve.evidence.kept import KeptFacts
from lineage_dagster.engine.resolve.evidence.ledger import (
    DecidedFact,
    Facts,
    Ledger,
    ledger_of,
    renamed_ledger,
)
from lineage_dagster.engine.resolve.evidence.origins import Origins
from lineage_dagster.engine.resolve.evidence.renames import renamed_documents
from lineage_dagster.engine.resolve.evidence.returns import DecidedRows, returned_files
from lineage_dagster.engine.resolve.evidence.source import Document, Source
from lineage_dagster.store.records import EntryKind

_VERSIONS_SEARCHED = 20


class EarlierFacts:
    def __init__(self, source: Source, bases: Bases, past: Past) -> None:
        self.source, self.bases, self.past = source, bases, past
        self.kept = KeptFacts(source, bases, past)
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
        if past.head is None:
            return None, {}
        # The head is an earlier version where a saved file is set against what its person saw.
        for version in itertools.chain([past.head], itertools.islice(past.history(), _VERSIONS_SEARCHED)):
            entry = version.entry("", EntryKind.PASSAGE)
            if entry and entry.basis == self.bases.asked.digest and (ledger := self.ledger_in(version)):
                return version, ledger
        return past.head, renamed_ledger(self.ledger_of_head, past.head, self.source.evidence.schema)

    @cached_property
    def ledger_of_head(self) -> Ledger:
        return ledger_of(self.past.content, self.past.head)

    def ledger_in(self, version: PastVersion) -> Ledger:
        return self.ledger_of_head if version is self.past.head else ledger_of(self.past.content, version)

    @cached_property
    def by_document(self) -> dict[str, Facts]:
        """By today's names."""
        documents, ledger = self.source.documents, self.ledger
        if self._rows:
            renamed = {new: ledger[old] for new, old in self._rows.old_ids.items() if old in ledger}
        else:
            renamed = renamed_documents(ledger, documents)
        given_up = {facts.document for facts in renamed.values()}
        stayed = {name: facts for name, facts in ledger.items() if name in documents}
        return {name: facts for name, facts in stayed.items() if name not in given_up} | renamed

    @cached_property
    def origins(self) -> Origins:
        rows = self._rows or EarlierRows(self.source, {})
        decided = DecidedRows(self.source, self.bases, self.past, rows)

        def returned(new: Sequence[Document]) -> dict[str, str]:
            present = {facts.origin for facts in self.ledger.values()}
            return self.kept.returned(new, present) | returned_files(self.bases, self.past, new, present)

        return Origins(self.source, decided, self.by_document, rows, returned)

    def name_now(self, name: str, version: PastVersion) -> str:
        """Today's name of the document that had this one in that version, or the same if it has gone."""
        if version not in self._origins_in:
            ledger = self.ledger_in(version)
            self._origins_in[version] = {facts.document: facts.origin for facts in ledger.values()}
        return self.origins.name_of(self._origins_in[version].get(name, "")) or name

    def as_last_shown(self, row: str) -> DecidedFact | None:
        """A fact that no longer stands, as the last version that had it showed it."""
        if self.past.head is None:
            return None
        for version in self.past.history():
            if ground := self.bases.ground_in(version.request(row)):
                if (document := self.document_of(row, ground)) is None:
                    return None
                is_successor = self.origins.is_successor(document, ground)
                if self.source.has_items and self.origins.differ(document, ground) and not is_successor:
                    return None
                answer = version.answer_under(self.source.evidence.schema, row)
                cells = answer.plain() if answer else {}
                return DecidedFact(cells, ground, document, is_of_another_row=is_successor)
        return None

    def document_of(self, row: str, ground: Ground) -> Document | None:
        """Where a fact is today. A row's one answer stays with its row."""
        if self.source.has_items:
            document = self.origins.document_from(ground.document)
        else:
            document = self.source.documents.get(row)
        return document.with_unlisted(ground.passages) if document and ground.is_quoted else document

    @cached_property
    def _rows(self) -> EarlierRows | None:
        """None where only the ledger's passages can tell which document is which."""
        version, ledger = self._asked_as_today
        records = input_rows_of(version, self.source) if version and ledger else None
        return None if records is None else EarlierRows(self.source, records)
