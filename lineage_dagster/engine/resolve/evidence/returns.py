"""A ledger forgets a row that leaves. If it returns, the decisions on it say which origin it had."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache

from lineage_dagster.engine.past import Past
from lineage_dagster.engine.resolve.acceptances import AcceptancesByRow
from lineage_dagster.engine.resolve.evidence.bases import Bases
from lineage_dagster.engine.resolve.evidence.source import Document, Source
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.store.acts import Accept, Correction
from lineage_dagster.store.standing import Standing


def returned_rows(
    new: Sequence[Document], present: Container[str], source: Source, bases: Bases, past: Past
) -> dict[str, str]:
    """By name, the origin of each new row that alone has all the cells of one that has left."""
    passages = {passage for document in new for passage in document.row_of}

    @cache
    def by_cells_at(places: tuple[int, ...]) -> Mapping[tuple[str, ...], list[str]]:
        by_cells = defaultdict(list)
        for document in new:
            cells = source.own_cells.of_row(document.name)
            by_cells[tuple(cells[place] for place in places)].append(document.name)
        return by_cells

    origins: dict[str, str] = {}
    taken = set[str]()
    for row, act, basis in _decisions(past):
        ground = bases.ground_in(basis)
        if ground is None or ground.document in present or ground.document in taken:
            continue
        if passages.issuperset(ground.passages) and (shown := cells_decided_on(past, row, act)):
            # A column that has come since is empty in it, and an earlier id column holds the fact's id.
            cells = source.own_cells.of(source.as_an_input(shown))
            known = {place: cell for place, cell in enumerate(cells) if cell not in ("", row)}
            names = by_cells_at(tuple(known)).get(tuple(known.values()), []) if known else []
            # Of two that had the same cells, the one that had this id comes first.
            if len(names) == 1 and (names[0] not in origins or names[0] == ground.document):
                origins[names[0]] = ground.document
                taken.add(ground.document)
    return origins


def cells_decided_on(past: Past, row: str, act: Correction | Accept) -> Row | None:
    if not isinstance(act, Accept):
        return past.input_of(act)
    version = past.behind(act, row)
    table = version.table_with(row) if version else None
    return table.input_record(row) if table and row in table.positions else None


def _decisions(past: Past) -> Iterator[tuple[str, Correction | Accept, str | None]]:
    standing = Standing(past.store.decisions.on(past.address))
    for row, edit in standing.edits.items():
        yield row, edit, edit.basis.digest
    for row, acceptances in AcceptancesByRow(standing, past).items():
        yield from ((row, held.act, held.basis.digest) for held in acceptances if not held.is_ended)
