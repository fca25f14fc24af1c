"""The facts that people have decided on, each found again in today's source."""

from collections.abc import Iterable, Sequence
from functools import partial

from lineage_dagster.engine.resolve.acceptances import AcceptancesByRow, RowAcceptance
from lineage_dagster.engine.resolve.evidence.bases import Ground
from lineage_dagster.engine.resolve.evidence.earlier import EarlierFacts
from lineage_dagster.engine.resolve.evidence.ledger import DecidedFact, Fact
from lineage_dagster.engine.resolve.evidence.returns import cells_decided_on, decisions_in
from lineage_dagster.engine.resolve.evidence.source import Document, Source, likeliest
from lineage_dagster.spec.steps.evidence import Cells
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Accept, Correction, Edit
from lineage_dagster.store.standing import RowStanding, Standing


def decided_facts(earlier: EarlierFacts, standing: Standing) -> dict[str, DecidedFact]:
    """By id, without those whose document has gone."""
    accepted = AcceptancesByRow(standing, earlier.past)
    earlier.past.read_ahead(filter(None, (basis for *_, basis in decisions_in(standing, accepted))))
    facts = (
        (row, _found(earlier, row, standing.of(row), accepted.get(row, ())))
        for row in dict.fromkeys([*standing.rows, *accepted])
    )
    return {row: fact for row, fact in facts if fact}


def _found(
    earlier: EarlierFacts, row: str, decided: RowStanding, acceptances: Sequence[RowAcceptance]
) -> DecidedFact | None:
    """A fact by the newest decision on it whose passages are there, or else by the newest of all."""
    acts: list[tuple[Correction | Accept, str | None]] = [
        *((correction, correction.basis.digest) for correction in [*decided.edits[::-1], *decided.overlaps]),
        *((accepted.act, accepted.basis.digest) for accepted in acceptances if not accepted.is_ended),
    ]
    past, origins, has_items = earlier.past, earlier.origins, earlier.source.has_items
    own, of_other_rows = [], []
    for act, basis in acts:
        if (ground := earlier.bases.ground_in(basis)) and (document := earlier.document_of(row, ground)):
            if not origins.is_another_row(document, ground, partial(cells_decided_on, past, row, act)):
                own.append((act, ground, document))
            # With no successor an item has left with its row, and an acceptance of a whole row lapses.
            elif origins.is_successor(document, ground) or not (has_items or isinstance(act, Accept)):
                of_other_rows.append((act, ground, document))
    if not (own or of_other_rows):
        return None
    intact = (
        (act, ground, document)
        for act, ground, document in own
        if is_intact(ground, document, earlier.source)
    )
    act, ground, document = next(intact, (own or of_other_rows)[0])
    first = next((act for act in decided.history if isinstance(act, Edit)), None)
    head = past.head
    is_added = first and not first.before
    is_known = head and row in head.entries and ground.document == origins.of(document)
    return DecidedFact(
        _cells(earlier, row, act),
        ground,
        document,
        is_new_here=not (is_added or is_known),
        is_of_another_row=not own,
        first_cells=partial(_corrected_cells, earlier, first, first.before) if first else dict,
    )


def _cells(earlier: EarlierFacts, row: str, act: Correction | Accept) -> Cells:
    if not isinstance(act, Accept):
        return _corrected_cells(earlier, act, act.value, act.before)
    version = earlier.past.behind(act, row)
    return _first_with_cells([version.answer_under(earlier.source.evidence.schema, row) if version else None])


def _corrected_cells(earlier: EarlierFacts, correction: Correction, *digests: str) -> Cells:
    """The cells in the first of these values of a correction that has any, under today's field names."""
    past, schema = earlier.past, earlier.source.evidence.schema
    stored = filter(None, map(past.find_value, digests))
    return _first_with_cells(past.renamed(value, correction, schema) for value in stored)


def _first_with_cells(values: Iterable[Value | None]) -> Cells:
    return next((plain for value in values if value and isinstance(plain := value.plain(), dict)), {})


def is_intact(ground: Ground, document: Document, source: Source) -> bool:
    """Whether the source still says what a fact rested on."""
    if ground.is_quoted:
        return bool(ground.passages) and document.has(ground.passages)
    if source.has_items:
        return ground.passages in document.passages.values()
    # That a document says nothing on a question lasts until a new passage is quoted, or none is left.
    return any(passage in document.row_of for passage in ground.passages)


def ground_today(fact: DecidedFact, model_fact: Fact | None, source: Source) -> Ground:
    """The same ground while it is intact, and otherwise what has become of it."""
    ground, document = fact.ground, fact.document
    if model_fact and not set(model_fact.newcomer) <= {*ground.passages, *ground.newcomer}:
        ground = ground._replace(newcomer=model_fact.newcomer)
    if is_intact(ground, document, source):
        return ground
    likest = document.likest(ground.passages)
    if not ground.is_quoted:
        row = document.row_of[likest[0]] if likest else document.rows[0]
        return ground._replace(passages=document.passages[row])
    quotation = source.evidence.quotation_in(fact.cells) or ""
    if named := document.match_named(quotation):
        return ground._replace(passages=named.passages)
    if document.find_in(quotation, likest) or not (places := document.find(quotation, document.rows)):
        return ground._replace(passages=likest)
    return ground._replace(passages=likeliest(places, fact.cells).passages)
