"""Decisions know a document by its origin, which is the name under which it was first seen.

A row that may be another one than before gets a new origin with the same root. It is the successor of
the first, whose decisions are in conflict there until a person settles them or the first returns.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from lineage_dagster.engine.resolve.evidence.bases import Ground, root_of, succeeds, successor_of
from lineage_dagster.engine.resolve.evidence.earlier_rows import EarlierRows
from lineage_dagster.engine.resolve.evidence.ledger import Facts
from lineage_dagster.engine.resolve.evidence.returns import DecidedRows
from lineage_dagster.engine.resolve.evidence.source import Document, Source
from lineage_dagster.spec.templates.sandbox import Row

_NEW = " (new)"


class Origins:
    def __init__(
        self,
        source: Source,
        decided: DecidedRows,
        by_document: Mapping[str, Facts],
        rows: EarlierRows,
        earlier_origins: Callable[[Sequence[Document]], Mapping[str, str]],
    ) -> None:
        """`by_document` holds the earlier facts by today's names.

        `earlier_origins` gives, by name, the origins of kept documents and decided files that return.
        """
        self._earlier_origins = earlier_origins
        self._source, self._decided, self._by_document, self._rows = source, decided, by_document, rows

    def of(self, document: Document) -> str:
        return self._by_name[document.name]

    def holder_of(self, origin: str) -> str | None:
        return self._names.get(origin)

    def name_of(self, origin: str) -> str | None:
        """Today's name of the document that has this origin, or else of its successor."""
        return self.holder_of(origin) or self._successors.get(root_of(origin))

    def document_from(self, origin: str) -> Document | None:
        """The same document, or else the one that now has the name under which it was first seen."""
        name = self.name_of(origin) or root_of(origin)
        while name not in self._source.documents and name.endswith(_NEW):
            name = name.removesuffix(_NEW)
        return self._source.documents.get(name)

    def is_another_row(self, document: Document, ground: Ground, cells: Callable[[], Row | None]) -> bool:
        """Whether it may be another row than the one that this ground was in, whose cells may be needed."""
        if not self.differ(document, ground):
            return False
        source = self._source
        then = cells()
        if not (then and source.rows.reads_as(document.name, then)):
            return True
        # Another row with the same text has items of its own.
        is_the_same = source.own_cells.of(source.as_an_input(then)) == source.own_cells.of_row(document.name)
        return source.has_items and not (is_the_same or self.is_successor(document, ground))

    def differ(self, document: Document, ground: Ground) -> bool:
        return not document.is_a_file and ground.document != self.of(document)

    def is_successor(self, document: Document, ground: Ground) -> bool:
        return succeeds(self.of(document), ground.document)

    @cached_property
    def _by_name(self) -> dict[str, str]:
        documents = self._source.documents
        origins = {name: facts.origin for name, facts in self._by_document.items()}
        rewritten = [documents[name] for name in self._rows.in_doubt if name in origins]
        origins |= {row.name: successor_of(origins[row.name], row.digest) for row in rewritten}
        new = [document for name, document in documents.items() if name not in origins]
        origins |= self._decided.returned([*new, *rewritten], set(origins.values()))
        roots = set(map(root_of, origins.values()))
        unknown = [document for document in new if document.name not in origins]
        for name, origin in self._earlier_origins(unknown).items():
            # Where people have decided on either row, it takes more than its text to say which it is.
            is_free = root_of(origin) not in roots and not self._decided.has(root_of(origin))
            if is_free and (name in roots or not self._decided.has(name)):
                origins[name] = origin
                roots.add(root_of(origin))
        for document in new:
            if document.name not in origins:
                origins[document.name] = self._first_origin(document, roots)
        return origins

    def _first_origin(self, document: Document, roots: set[str]) -> str:
        root = document.name
        while root in roots:
            root += _NEW
        origin = self._decided.last_of(root)
        then = self._decided.last_cells_of(origin)
        is_in_doubt = then is not None and self._rows.may_have_replaced(document.name, then)
        return successor_of(origin, document.digest) if is_in_doubt else origin

    @cached_property
    def _names(self) -> dict[str, str]:
        return {origin: name for name, origin in self._by_name.items()}

    @cached_property
    def _successors(self) -> dict[str, str]:
        """By root."""
        return {root_of(origin): name for origin, name in self._names.items() if origin != root_of(origin)}
