"""Rows are asked as usual. Then each quotation is found in its row, or repaired once."""

from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from lineage_dagster.engine.resolve.evidence.source import Document, Quotation, Source
from lineage_dagster.engine.results import Answered, Failed, Missing, Trail
from lineage_dagster.spec import frozen_texts as texts
from lineage_dagster.spec.hashing import digest, ordered_json, short
from lineage_dagster.spec.request import Request, message
from lineage_dagster.spec.steps.evidence import Cells
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.standing import RowStanding, Standing

_LEAST_LIKENESS = 60


class Statement(NamedTuple):
    """A fact as the model gave it."""

    cells: Cells
    quotation: str | None
    places: list[Quotation]

    @property
    def is_refused(self) -> bool:
        return self.quotation is not None and not self.places


class Reply(NamedTuple):
    statements: list[Statement]
    trail: Trail
    shared: Cells

    @property
    def name(self) -> str:
        return name_of_call(self.trail)


Replies = dict[str, Reply | Missing | Failed]


def name_of_call(trail: Trail) -> str:
    return short(digest("call", [[entry.scope, entry.record] for entry in trail.entries]))


def ask(source: Source, rows: Sequence[str], standing: Standing) -> Replies:
    """A row that a failing run did not come to has no reply."""
    replies: Replies = {}
    repairs: dict[str, Request] = {}
    for row, result in source.rows.answer(rows, _with_samples(rows, standing)).items():
        if isinstance(result, Missing):
            result.more_calls += 1
        if isinstance(result, Missing | Failed):
            replies[row] = result
            continue
        assert isinstance(result, Answered)
        statements = _statements(source, row, result.value)
        answer = result.value.plain()
        replies[row] = Reply(
            statements, result.trail, {name: answer.get(name) for name in source.evidence.shared_fields}
        )
        if refused := [statement.quotation for statement in statements if statement.is_refused]:
            problem = texts.NOT_QUOTED.format(field=source.evidence.field, quotations=ordered_json(refused))
            repairs[row] = source.rows.request(row).followed_by(
                message("assistant", result.value.data.decode()),
                message("user", texts.REPAIR.format(problem=problem)),
            )
    repaired = source.rows.repaired(repairs) if repairs else {}
    for row in repairs:
        first = replies.pop(row)
        second = repaired.get(row)
        assert isinstance(first, Reply)
        if isinstance(second, Answered):
            again = _statements(source, row, second.value) if second.value.plain() else []
            entries = [
                *first.trail.entries,
                *(entry._replace(kind="repair") for entry in second.trail.entries),
            ]
            trail = Trail(entries, first.trail.cost + second.trail.cost, first.trail.writers)
            replies[row] = Reply(_mended(first.statements, again, source.has_items), trail, first.shared)
        elif isinstance(second, Missing | Failed):
            replies[row] = second
    return replies


def _with_samples(rows: Sequence[str], standing: Standing) -> Standing:
    """A reroll of an item asks for another sample of its row's request."""
    samples: dict[str | None, int] = {}
    for decided in standing.rows.values():
        samples |= {
            request: max(sample, samples.get(request, 0)) for request, sample in decided.samples.items()
        }
    rerolled = Standing()
    rerolled.rows = dict.fromkeys(rows, RowStanding(samples=samples))
    return rerolled


def _statements(source: Source, row: str, answer: Value) -> list[Statement]:
    document: Document = source.documents[source.name_of(row)]
    statements = []
    for cells in source.evidence.facts_in(answer.plain()):
        quotation = source.evidence.quotation_in(cells)
        statements.append(Statement(cells, quotation, document.find(quotation, [row]) if quotation else []))
    return statements


def _mended(first: list[Statement], again: list[Statement], are_items: bool) -> list[Statement]:
    """Only the refused ones are replaced, as a model that answers again drops and rewords the others."""
    offers = [statement for statement in again if not statement.is_refused]
    if not are_items:
        return offers or first
    mended = list(first)
    pairs = [
        (fuzz.ratio(_words(old), _words(new)), not old.is_refused, index, offer)
        for index, old in enumerate(first)
        for offer, new in enumerate(offers)
    ]
    paired, taken = set(), set()
    for likeness, is_sound, index, offer in sorted(pairs, reverse=True):
        if likeness >= _LEAST_LIKENESS and index not in paired and offer not in taken:
            paired.add(index)
            taken.add(offer)
            mended[index] = first[index] if is_sound else offers[offer]
    if len(again) == len(first):  # then what is left at the same place is the same item
        for index, (old, new) in enumerate(zip(mended, again, strict=True)):
            if old.is_refused and not new.is_refused and offers.index(new) not in taken:
                mended[index] = new
    return mended


def _words(statement: Statement) -> str:
    return ordered_json(list(statement.cells.values()))
