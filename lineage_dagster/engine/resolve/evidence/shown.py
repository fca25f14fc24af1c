"""The facts of a version as its table shows them.

Its ledger has what the model said last. Where a person had accepted other words, the table has those.
"""

import itertools
from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.resolve.evidence.asking import name_of_call
from lineage_dagster.engine.resolve.evidence.bases import Bases, Ground
from lineage_dagster.engine.resolve.evidence.ledger import Fact, Facts, ledger_of, renamed_ledger
from lineage_dagster.engine.resolve.evidence.source import Document, Place, Source
from lineage_dagster.engine.results import Trail
from lineage_dagster.spec.renamed_fields import renamed_where_clear
from lineage_dagster.spec.steps.evidence import Cells
from lineage_dagster.store.records import EntryKind

_OF_ACCEPTED_CELLS = {EntryKind.ACCEPT, EntryKind.NEW_FIELDS}
"""A fact that has gained a field shows its accepted cells without the acceptance."""


class ShownFacts:
    def __init__(self, source: Source, bases: Bases, past: Past, version: PastVersion) -> None:
        self.version, self._bases, self._past, self._evidence = version, bases, past, source.evidence

    @cached_property
    def ledger(self) -> dict[str, Facts]:
        """By origin, with the fields named as they are today."""
        ledger = ledger_of(self._past.content, self.version)
        renamed = renamed_ledger(ledger, self.version, self._evidence.schema)
        return {facts.origin: facts for facts in renamed.values()}

    def of(self, origin: str, document: Document) -> Facts | None:
        """`document` is the one that has this origin today."""
        own = self.ledger.get(origin)
        if own is None or origin not in self._accepted_otherwise:
            return own
        facts, calls = {fact.id: fact for fact in own.facts}, dict(own.calls)
        for row, cells, ground in self._accepted_otherwise[origin]:
            if place := self._place(cells, ground, document):
                call = self._call_behind(row, place)
                name = name_of_call(call)
                calls.setdefault(name, call)
                facts[row] = Fact(row, cells, ground.passages, place, name, newcomer=ground.newcomer)
        return replace(own, digest="", calls=calls, facts=list(facts.values()))

    @cached_property
    def _accepted_otherwise(self) -> dict[str, list[tuple[str, Cells, Ground]]]:
        """By origin, each fact that shows accepted cells, where the model has said otherwise."""
        version = self.version
        said = {fact.id: fact.cells for facts in self.ledger.values() for fact in facts.facts}
        by_origin = defaultdict(list)
        for row, entries in version.entries.items():
            kinds = {entry.kind for entry in entries}
            is_accepted = (
                kinds & _OF_ACCEPTED_CELLS and EntryKind.EDIT not in kinds and not version.flags(row)
            )
            if is_accepted and (answer := version.answer(row)):
                cells = renamed_where_clear(answer, version.schema, self._evidence.schema).plain()
                differs = not cells.items() <= said.get(row, {}).items()
                if differs and (ground := self._bases.ground_in(version.request(row))):
                    by_origin[ground.document].append((row, cells, ground))
        return by_origin

    def _place(self, cells: Cells, ground: Ground, document: Document) -> Place | None:
        """None once its passages have gone."""
        if ground.is_quoted:
            found = document.find_in(self._evidence.quotation_in(cells) or "", ground.passages)
            return found.place if found else None
        row = next(filter(None, map(document.row_of.get, ground.passages)), None)
        return document.start_of(row) if row else None

    def _call_behind(self, row: str, place: Place) -> Trail:
        """The one that gave the accepted words."""
        entries = self.version.trail(row).entries
        # A second passage starts the entries of the call that gave its new fields.
        first = itertools.takewhile(lambda entry: entry.kind != EntryKind.PASSAGE, entries[1:])
        return self.version.trail_of([entry._replace(scope=place.row) for entry in first])
