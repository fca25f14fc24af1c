"""Which rows have lost so much of their text that their ids may have passed to other rows."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cached_property

from rapidfuzz import fuzz, process

from lineage_dagster.engine.resolve.evidence.ledger import Facts, key_of
from lineage_dagster.engine.resolve.evidence.source import LEAST_LIKENESS, Document, Source
from lineage_dagster.engine.steps.map.own_cells import may_be_a_position
from lineage_dagster.spec.evidence.passages import passages_in
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.table import cell_text


class Rewrites:
    """By itself a new text under an old id is an edit. It takes a second sign to put that in doubt."""

    def __init__(self, source: Source, by_document: Mapping[str, Facts]) -> None:
        self._source, self._by_document = source, by_document
        self._cell_counts: dict[str, Counter[str]] = {}

    def may_have_replaced(self, document: Document, then: Row) -> bool:
        """Whether it may be another row than the one which the ledger has, with these cells."""
        seen = self._by_document[document.name].seen
        if not (lost := seen.keys() - map(key_of, document.row_of)):
            return False
        has_other_cells = may_be_a_position(document.name) and bool(self._changed_columns(document, then))
        is_suspect = has_other_cells or not lost.isdisjoint(self._arrived)
        return is_suspect and self._is_unlike(document, then, seen)

    def may_have_followed(self, document: Document, then: Row) -> bool:
        """Whether it may be another row than the one which left from its id, with these cells."""
        return may_be_a_position(document.name) and self._is_unlike(document, then, ())

    def _is_unlike(self, document: Document, then: Row, seen: Collection[str]) -> bool:
        if self._keeps_a_cell_of_its_own(document, then):
            return False
        # A paragraph that other rows have too, such as a greeting, tells nothing of which row this is.
        common = [
            passage for passage in document.row_of if self._holders[key := key_of(passage)] > (key in seen)
        ]
        own = [
            paragraph
            for paragraph in self._paragraphs(then)
            if not any(passage.endswith(paragraph) for passage in common)
        ]
        now = self._paragraphs(self._source.table.record(document.name))
        lasting = sum(
            process.extractOne(paragraph, now, scorer=fuzz.ratio, score_cutoff=LEAST_LIKENESS) is not None
            for paragraph in own
        )
        return bool(own) and 2 * lasting <= len(own)

    def _changed_columns(self, document: Document, then: Row) -> list[str]:
        now = self._source.table.record(document.name)
        return [name for name in self._filled_in(then) if cell_text(then[name]) != cell_text(now[name])]

    def _keeps_a_cell_of_its_own(self, document: Document, then: Row) -> bool:
        """Such as a subject or a time of opening, which no other row has."""
        changed = self._changed_columns(document, then)
        stayed = (name for name in self._filled_in(then) if name not in changed)
        return any(self._counts_in(name)[cell_text(then[name])] == 1 for name in stayed)

    def _filled_in(self, then: Row) -> list[str]:
        """A column that has come since is empty in it."""
        return [name for name in self._source.unread_columns if cell_text(then[name])]

    def _counts_in(self, column: str) -> Counter[str]:
        if column not in self._cell_counts:
            table = self._source.table.table
            index = table.columns.index(column)
            self._cell_counts[column] = Counter(cell_text(cells[index]) for cells in table.rows)
        return self._cell_counts[column]

    def _paragraphs(self, record: Row) -> list[str]:
        texts = (record[name] for name in self._source.columns if isinstance(record[name], str))
        return [words for text in texts for *_, words in passages_in(text)[0]]

    @cached_property
    def _holders(self) -> Counter[str]:
        """By a passage's key, how many rows had it."""
        return Counter(key for facts in self._by_document.values() for key in facts.seen)

    @cached_property
    def _arrived(self) -> set[str]:
        """The keys of the passages that are new to their rows."""
        arrived = set[str]()
        for name, document in self._source.documents.items():
            facts = self._by_document.get(name)
            if not (facts and facts.digest == document.digest):
                arrived.update(set(map(key_of, document.row_of)).difference(facts.seen if facts else ()))
        return arrived
