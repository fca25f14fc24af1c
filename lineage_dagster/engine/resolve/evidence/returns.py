"""A ledger forgets a row or file that leaves. If it returns, the decisions on it say which origin it had."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from lineage_dagster.engine.past import Past
from lineage_dagster.engine.resolve.acceptances import AcceptancesByRow
from lineage_dagster.engine.resolve.evidence.bases import Bases, Ground, root_of
from lineage_dagster.engine.resolve.evidence.earlier_rows import EarlierRows
from lineage_dagster.engine.resolve.evidence.ledger import ledger_of
from lineage_dagster.engine.resolve.evidence.renames import renamed_documents
from lineage_dagster.engine.resolve.evidence.source import Document, Source
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.store.acts import Accept, Correction
from lineage_dagster.store.standing import Standing


class _Decision(NamedTuple):
    row: str
    act: Correction | Accept
    ground: Ground


class DecidedRows:
    """The input rows that people have decided on. There are none where the input holds files."""

    def __init__(self, source: Source, bases: Bases, past: Past, rows: EarlierRows) -> None:
        self._source, self._bases, self._past, self._rows = source, bases, past, rows

    def returned(self, new: Sequence[Document], present: Container[str]) -> dict[str, str]:
        """By name, the origin of each new row that alone has the cells, or the text, of one that has left."""
        if not (new and self._by_origin):
            return {}
        own_cells = self._source.own_cells
        index = self._rows.marks.index(document.name for document in new)
        passages = {passage for document in new for passage in document.row_of}

        @cache
        def by_cells_at(places: tuple[int, ...]) -> Mapping[tuple[str, ...], list[str]]:
            by_cells = defaultdict(list)
            for document in new:
                cells = own_cells.of_row(document.name)
                by_cells[tuple(cells[place] for place in places)].append(document.name)
            return by_cells

        def holder_of(decision: _Decision) -> str | None:
            if not (passages.issuperset(decision.ground.passages) and (shown := self._cells_of(decision))):
                return None
            # A column that has come since is empty in it, and an earlier id column holds the fact's id.
            cells = enumerate(own_cells.of(shown))
            known = {place: cell for place, cell in cells if cell not in ("", decision.row)}
            names = by_cells_at(tuple(known)).get(tuple(known.values()), []) if known else []
            names = names or self._rows.back_as_edited(shown, index)
            return names[0] if len(names) == 1 else None

        origins: dict[str, str] = {}
        for origin, decisions in self._by_origin.items():
            name = None if origin in present else next(filter(None, map(holder_of, decisions)), None)
            # Of two that had the same cells, the one that had this id comes first.
            if name and (name not in origins or name == origin):
                origins[name] = origin
        return origins

    def last_cells_of(self, origin: str) -> Row | None:
        """As the newest decision on that row saw them."""
        return next(filter(None, map(self._cells_of, self._by_origin.get(origin, ()))), None)

    def has(self, root: str) -> bool:
        return root in self._last_by_root

    def last_of(self, root: str) -> str:
        """Of the origins with this root, the one that has the newest decision."""
        return self._last_by_root.get(root, root)

    @cached_property
    def _last_by_root(self) -> dict[str, str]:
        return {root_of(origin): origin for origin in reversed(self._by_origin)}

    def _cells_of(self, decision: _Decision) -> Row | None:
        shown = cells_decided_on(self._past, decision.row, decision.act)
        return shown and self._source.as_an_input(shown)

    @cached_property
    def _by_origin(self) -> dict[str, list[_Decision]]:
        """The newest first."""
        return {} if self._source.holds_documents else _decisions_by_origin(self._bases, self._past)


def returned_files(
    bases: Bases, past: Past, new: Sequence[Document], present: Container[str]
) -> dict[str, str]:
    """By name, the origin of each new file that alone has the passages of a decided one that has left."""
    passages = {passage for document in new if document.is_a_file for passage in document.row_of}
    origins_in = defaultdict(set)
    for origin, decisions in _decisions_by_origin(bases, past).items() if passages else ():
        # An old ledger is costly to read, so it takes a decision whose passages are here again.
        here = (made.act for made in decisions if passages.issuperset(made.ground.passages))
        if origin not in present and (base := next(filter(None, (act.record.base for act in here)), None)):
            origins_in[base].add(origin)
    waiting = {
        facts.origin: replace(facts, document=facts.origin)
        for base, origins in origins_in.items()
        for facts in ledger_of(past.content, past.find(base)).values()
        if facts.origin in origins
    }
    found = renamed_documents(waiting, {document.name: document for document in new})
    return {name: facts.origin for name, facts in found.items()}


def _decisions_by_origin(bases: Bases, past: Past) -> dict[str, list[_Decision]]:
    if not past.head:
        return {}
    standing = Standing(past.store.decisions.on(past.address))
    decisions = list(decisions_in(standing, AcceptancesByRow(standing, past)))
    past.read_ahead(filter(None, (basis for *_, basis in decisions)))
    by_origin = defaultdict(list)
    for row, act, basis in sorted(decisions, key=lambda made: made[1].record.created, reverse=True):
        if ground := bases.ground_in(basis):
            by_origin[ground.document].append(_Decision(row, act, ground))
    return by_origin


def cells_decided_on(past: Past, row: str, act: Correction | Accept) -> Row | None:
    if not isinstance(act, Accept):
        return past.input_of(act)
    version = past.behind(act, row)
    table = version.table_with(row) if version else None
    return table.input_record(row) if table and row in table.positions else None


def decisions_in(
    standing: Standing, accepted: AcceptancesByRow
) -> Iterator[tuple[str, Correction | Accept, str | None]]:
    """Each with its fact's id and its basis."""
    for row, decided in standing.rows.items():
        corrections = [*decided.edits, *decided.overlaps, *decided.replaced]
        yield from ((row, made, made.basis.digest) for made in corrections)
    for row, acceptances in accepted.items():
        yield from ((row, held.act, held.basis.digest) for held in acceptances if not held.is_ended)
