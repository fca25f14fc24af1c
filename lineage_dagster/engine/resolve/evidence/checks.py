"""Whether one fact passes: its quotation is in the source, and it meets the step's contract."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from lineage_dagster.engine.resolve.evidence.bases import Ground
from lineage_dagster.engine.resolve.evidence.ledger import Fact
from lineage_dagster.engine.resolve.evidence.source import Document, Passages, Quotation, Source, likeliest
from lineage_dagster.errors import DataError
from lineage_dagster.spec import frozen_texts as texts
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.evidence.passages import passages_in
from lineage_dagster.spec.evidence.quotations import find_quotation
from lineage_dagster.spec.hashing import ordered_json
from lineage_dagster.spec.steps.evidence import Cells
from lineage_dagster.spec.values.value import Value
from lineage_dagster.wording import listed

_NOT_THERE = "`{field}` is not in {where}. Copy the words from the source"
_NO_SUCH_MATCH = (
    "`{field}` is not in {where}, and no row of {tables} has that id. Give an id, or copy a match's words"
)


class Checks:
    """Each check raises `Rejected`."""

    def __init__(self, source: Source) -> None:
        self.source, self._evidence = source, source.evidence

    def typed(self, text: str) -> Value:
        try:
            value = Value.json(cells := json.loads(text))
        except (ValueError, RecursionError, DataError):
            raise Rejected(texts.NOT_JSON) from None
        if isinstance(cells, dict) and (unknown := cells.keys() - self._without_gone_fields(cells).keys()):
            raise Rejected(f"`{min(unknown)}` {texts.NOT_IN_SCHEMA}")
        return value

    def _without_gone_fields(self, cells: Cells) -> Cells:
        """Of an item. A row's one answer is left to its contract."""
        fields = self._evidence.schema["properties"]
        return {name: cell for name, cell in cells.items() if name in fields or not self.source.has_items}

    def checked(self, cells: Any, document: Document, ground: Ground, others: Sequence[Fact]) -> Value:
        """The fact, with its quotation in the source's own words."""
        rows = (document.row_of[passage] for passage in ground.passages if passage in document.row_of)
        row = next(rows, document.rows[0])
        if self._evidence.quotation_in(cells) is not None:
            if not (found := self.find(cells, document, ground)):
                tables = listed([table.name for table in self.source.searched])
                problem = _NO_SUCH_MATCH if self.source.searched else _NOT_THERE
                raise Rejected(
                    problem.format(field=self._evidence.field, where=document.label, tables=tables)
                )
            cells = cells | {self._evidence.field: found.words}
            row = found.place.row
        return self.under_the_contract(cells, row, others)

    def under_the_contract(self, cells: Any, row: str, others: Sequence[Fact]) -> Value:
        """A contract is written for a whole answer, so an item may pass alone or beside its row's others."""
        if not isinstance(cells, dict):
            raise Rejected(
                f"it is not a JSON object with the fields {listed(self._evidence.schema['properties'])}"
            )
        cells = self._without_gone_fields(cells)
        try:
            return self._parsed([cells], row)
        except Rejected:
            if siblings := [fact.cells for fact in others if fact.place.row == row and self.source.has_items]:
                with suppress(Rejected):
                    return self._parsed([cells, *siblings], row)
            raise

    def passes(self, fact: Fact, others: Sequence[Fact]) -> bool:
        with suppress(Rejected):
            siblings = [other for other in others if other.id != fact.id]
            return bool(self.under_the_contract(fact.cells, fact.place.row, siblings))
        return False

    def find(self, cells: Cells, document: Document, ground: Ground) -> Quotation | None:
        """The place of a fact's quotation: the match that it names, its own passages, or its document."""
        quotation = self._evidence.quotation_in(cells) or ""
        own = document.find_in(quotation, ground.passages) if ground.is_quoted else None
        if not (own and own.is_an_id) and (named := document.match_named(quotation)):
            return named
        if own and own.is_exact:
            return own
        found = document.find(quotation, document.rows)
        return likeliest(found, cells) if found and (found[0].is_exact or not own) else own

    def only_place(
        self, cells: Cells, documents: Sequence[Document], rows: Collection[str]
    ) -> tuple[Document, Quotation]:
        """The one document that holds a new item's quotation. Of its places, one in `rows` comes first."""
        field = self._evidence.field
        if not (quotation := self._evidence.quotation_in(cells)):
            raise Rejected(f"a new item needs its quotation under `{field}`")
        found = [
            (document, place) for document in documents for place in document.find(quotation, document.rows)
        ]
        found = [pair for pair in found if pair[1].is_exact] or found
        if not found:
            where = documents[0].label if len(documents) == 1 else "any row of the source"
            raise Rejected(_NOT_THERE.format(field=field, where=where))
        if len(holders := list(dict.fromkeys(document.label for document, _ in found))) > 1:
            raise Rejected(f"`{field}` is in {listed(holders)}. Say which one is meant, or quote more words")
        places = [place for _, place in found]
        return found[0][0], likeliest([place for place in places if place.place.row in rows] or places, cells)

    def holds(self, passages: Passages, quotation: str) -> bool:
        return any(found.is_exact for found in find_quotation(quotation, "\n\n".join(passages)))

    def are_alike(self, first: Value, second: Value) -> bool:
        """Whether two facts differ at most in their quotation's spacing and markup."""

        def without_markup(value: Value) -> Any:
            cells = value.plain()
            if quotation := self._evidence.quotation_in(cells):
                words = " ".join(passage.words for passage in passages_in(quotation)[0])
                return cells | {self._evidence.field: "".join(filter(str.isalnum, words))}
            return cells

        return first == second or ordered_json(without_markup(first)) == ordered_json(without_markup(second))

    def _parsed(self, facts: Sequence[Cells], row: str) -> Value:
        rows = self.source.rows
        answer = rows.step_run.step.contract.parse(
            ordered_json(self._evidence.answer_of(facts)), rows.given_to_validators(row)
        )
        if not (passed := self._evidence.facts_in(answer.plain())):
            raise Rejected(texts.INVALID)
        return rows.normalised(Value.json(passed[0]))
