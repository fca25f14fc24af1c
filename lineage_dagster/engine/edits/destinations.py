"""Finds the row that a correction belongs to, once its own id holds another input or none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lineage_dagster.engine.edits.renumbering import MOST_COMPARED, Renumbering, renumbering_of
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.unchanged_rows import decided_since_the_head, unchanged_rows
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.tables.no_answer import NO_ANSWER_ABOVE
from lineage_dagster.spec.hashing import canonical_json
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Basis, Correction, Edit
from lineage_dagster.store.standing import Standing


class Move(NamedTuple):
    correction: Correction
    row: str
    is_outdated: bool = False
    """Whether that row has its input but asks something else of it, as under a new prompt."""


def find_moves(view: StepView, resolver: Resolver, head: PastVersion) -> list[Move]:
    rows, standing = view.rows, resolver.standing
    corrected = [row for row, decided in standing.rows.items() if decided.edits or decided.overlaps]
    replaced = [edit for decided in standing.rows.values() for edit in decided.replaced]
    if not (corrected or replaced):
        return []
    unchanged = unchanged_rows(view, resolver)
    corrected = [row for row in corrected if not unchanged.has_the_same_cells(row)]
    head.expect(corrected)
    renumbering = renumbering_of(view, head, unchanged.with_any_change(rows.ids()))
    moves, orphans = [], []
    for row in corrected:
        moves += (with_the_row := _with_the_row(view, standing, renumbering, row) if renumbering else [])
        if row not in unchanged:
            leaving = [move.correction for move in with_the_row]
            orphans += [made for made in _orphaned(view, resolver, row) if made not in leaving]
    if not (orphans or replaced):
        return moves
    news = decided_since_the_head(view, resolver)
    is_decided_since = news is None or any(correction.row in news for correction in orphans)
    if is_decided_since:
        newcomers = rows.asked()
    else:
        changed = list(filter(rows.is_asked, unchanged.others(rows.ids())))
        head.expect(changed)
        newcomers = [row for row in changed if rows.request(row).digest != head.request(row)]
    if not newcomers:
        return moves
    search = _Search(view, standing, head, renumbering, newcomers, is_decided_since)
    acts = [*(act for orphan in orphans for act in _acts_of(standing, orphan)), *replaced]
    view.past.read_ahead(filter(None, (act.basis.digest for act in acts)))
    return [*moves, *filter(None, [*map(search.move_of, orphans), *map(search.return_of, replaced)])]


def _with_the_row(view: StepView, standing: Standing, renumbering: Renumbering, row: str) -> list[Move]:
    """The surest case: every cell that the head has in this row is under one other id."""
    if len(found := renumbering.with_its_cells(row)) != 1:
        return []
    decided = standing.of(row)
    return [
        Move(made, found[0], is_outdated=not view.questions.applies(found[0], _acts_of(standing, made)))
        for made in (*decided.edits[-1:], *decided.overlaps)
        # The head may also show it in conflict with another input, which has taken its id.
        if (made_on := _input_of(view, renumbering, made)) and renumbering.had(row, made_on)
    ]


def _acts_of(standing: Standing, correction: Correction) -> Sequence[Correction]:
    return standing.of(correction.row).edits if isinstance(correction, Edit) else [correction]


def _input_of(view: StepView, renumbering: Renumbering, correction: Correction) -> Row | None:
    cells = view.past.find_value(correction.input_row)
    return renumbering.in_todays_columns(Row(next(cells.plain().records()))) if cells else None


class _Search:
    """Among the rows that may be new to what they ask."""

    def __init__(
        self,
        view: StepView,
        standing: Standing,
        head: PastVersion,
        renumbering: Renumbering | None,
        newcomers: Sequence[str],
        is_decided_since: bool,
    ) -> None:
        self._view, self._standing, self._head = view, standing, head
        self._newcomers, self._is_decided_since = newcomers, is_decided_since
        self._by_words: dict[str | None, Mapping[str, list[str]]] = {}
        """By the inputs that were kept across, and then by the last message of the request."""
        self._by_question: dict[tuple[str | None, str], Mapping[str | None, list[str]]] = {}
        """Each of those lists, known by its first row, divided by the whole question."""
        self._renumbering = renumbering

    def move_of(self, orphan: Correction) -> Move | None:
        """To the one row that has come to ask its question, or else to hold what the prompt reads of it."""
        renumbering, row = self._renumbering, orphan.row
        found = self._rows_with_its_question(orphan)
        is_outdated = not found
        is_in_the_head = self._head.request(row) is not None
        if (
            renumbering
            and (found or is_in_the_head)
            and (made_on := _input_of(self._view, renumbering, orphan))
        ):
            if found:
                found = renumbering.likeliest(found, row, made_on)
            elif renumbering.had(row, made_on):
                found = renumbering.new_ids(row)
        return Move(orphan, found[0], is_outdated) if len(found) == 1 else None

    def return_of(self, replaced: Edit) -> Move | None:
        """Its own row may only have changed, so it goes to no row that differs from that in any cell."""
        view, renumbering = self._view, self._renumbering
        if not (renumbering and self._rows_with_its_words(replaced)):
            return None
        if not (made_on := _input_of(view, renumbering, replaced)) or not view.past.find_value(
            replaced.value
        ):
            return None  # it has been erased
        if renumbering.has_most_words_of(replaced.row, made_on):
            return None  # its input was edited and corrected again, and has never left
        question = view.questions.of(replaced.basis)
        found = [
            row
            for row in self._rows_that_ask(question, replaced)
            if self._asked_in_the_head(row) != question and renumbering.has_the_cells_of(row, made_on)
        ]
        return Move(replaced, found[0]) if len(found) == 1 else None

    def _rows_with_its_question(self, orphan: Correction) -> list[str]:
        acts = _acts_of(self._standing, orphan)
        if not any(map(self._rows_with_its_words, acts)):
            return []
        made_on = {self._view.questions.of(act.basis): act for act in acts}
        # Where the head had the edit in its place, a row that asked the same even then is another row.
        was_in_place = not self._is_decided_since or self._asked_in_the_head(orphan.row) in made_on
        return [
            row
            for question, act in made_on.items()
            for row in self._rows_that_ask(question, act)
            if not (was_in_place and self._asked_in_the_head(row) == question)
        ]

    def _rows_that_ask(self, question: str | None, made: Correction) -> list[str]:
        if not (rows := self._rows_with_its_words(made)):
            return []
        if (group := (made.record.inputs.get("kept"), rows[0])) not in self._by_question:
            self._by_question[group] = by_question = defaultdict(list)
            for row in rows:
                request = self._request_of(row, made)
                by_question[self._view.questions.of(Basis(request.digest), request.values)].append(row)
        askers = self._by_question[group].get(question, [])
        return askers if len(askers) <= MOST_COMPARED else []

    def _rows_with_its_words(self, made: Correction) -> list[str]:
        """A table's corrections pile up as its rows leave, and this rules out most of them at little cost."""
        past = self._view.past
        if (kept := made.record.inputs.get("kept")) not in self._by_words:
            self._by_words[kept] = by_words = defaultdict(list)
            for row in self._newcomers:
                by_words[_last_words(self._request_of(row, made).values[0])].append(row)
        digest = made.basis.digest
        then = past.find_value(digest) or next(
            (held for held in past.new_bases if held.digest == digest), None
        )
        return self._by_words[kept].get(_last_words(then), []) if then else []

    def _request_of(self, row: str, made: Correction) -> Request:
        rows = self._view.rows
        return next(rows.earlier_requests(row, made), None) or rows.request(row)

    def _asked_in_the_head(self, row: str) -> str | None:
        return self._view.questions.of(Basis(self._head.request(row)))


def _last_words(request: Value) -> str:
    return canonical_json(request.plain().get("messages", [])[-1:])


def _orphaned(view: StepView, resolver: Resolver, row: str) -> list[Correction]:
    """The row's corrections that were made on another question, or whose row has left."""
    decided = resolver.standing.of(row)
    if not (decided.edit or decided.overlaps):
        return []
    is_there = row in view.rows.ids()
    if is_there and view.rows.why_left_out(row) == NO_ANSWER_ABOVE:
        return []  # what it asks shows only once the earlier step has answered
    asks = is_there and view.rows.can_ask(row)
    if decided.edit and (not asks or resolver.is_outdated(row)):
        return [decided.edit, *decided.overlaps]
    return [overlap for overlap in decided.overlaps if not (asks and view.questions.applies(row, [overlap]))]
