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

    @property
    def is_a_return(self) -> bool:
        """Whether it is a replaced edit whose input is back under its own id."""
        return isinstance(self.correction, Edit) and self.row == self.correction.row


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
    search = _Search(view, resolver, head, renumbering, orphans)
    if not search.newcomers:
        return moves
    acts = [*(act for orphan in orphans for act in _acts_of(standing, orphan)), *replaced]
    view.past.read_ahead(filter(None, (act.input_row for act in acts)))
    return [*moves, *filter(None, [*map(search.move_of, orphans), *map(search.return_of, replaced)])]


def _with_the_row(view: StepView, standing: Standing, renumbering: Renumbering, row: str) -> list[Move]:
    """The surest case: every cell that the head has in this row is under one other id."""
    if len(found := renumbering.with_its_cells(row)) != 1:
        return []
    decided = standing.of(row)
    return [
        _move(view, standing, made, found[0])
        for made in (*decided.edits[-1:], *decided.overlaps)
        # The head may also show it in conflict with another input, which has taken its id.
        if (made_on := _input_of(view, renumbering, made)) and renumbering.had(row, made_on)
    ]


def _move(view: StepView, standing: Standing, correction: Correction, row: str) -> Move:
    return Move(correction, row, is_outdated=not view.questions.applies(row, _acts_of(standing, correction)))


def _acts_of(standing: Standing, correction: Correction) -> Sequence[Correction]:
    decided = standing.of(correction.row)
    return decided.edits if correction is decided.edit else [correction]


def _input_of(view: StepView, renumbering: Renumbering, correction: Correction) -> Row | None:
    cells = view.past.input_of(correction)
    return None if cells is None else renumbering.in_todays_columns(cells)


class _Search:
    """Among the rows that may be new to what they ask."""

    def __init__(
        self,
        view: StepView,
        resolver: Resolver,
        head: PastVersion,
        renumbering: Renumbering | None,
        orphans: Sequence[Correction],
    ) -> None:
        self._view, self._standing, self._head = view, resolver.standing, head
        self._renumbering = renumbering
        self._news = decided_since_the_head(view, resolver)
        self._searches_all = self._news is None or any(map(self._is_decided_since, orphans))
        rows = view.rows
        if self._searches_all:  # a decision on an earlier version may be of any row
            self.newcomers = rows.asked()
        else:
            changed = list(filter(rows.is_asked, unchanged_rows(view, resolver).others(rows.ids())))
            head.expect(changed)
            self.newcomers = [row for row in changed if rows.request(row).digest != head.request(row)]
        self._by_words: dict[str | None, Mapping[str, list[str]]] = {}
        """By the inputs that were kept across, and then by the last message of the request."""
        self._by_question: dict[tuple[str | None, str], Mapping[str | None, list[str]]] = {}
        """Each of those lists, known by its first row, divided by the whole question."""

    def move_of(self, orphan: Correction) -> Move | None:
        """An overlap may find its question in its own row, where it then meets whatever edit is left."""
        if len(found := self._rows_for(orphan)) != 1:
            return None
        move = _move(self._view, self._standing, orphan, found[0])
        return None if move.row == orphan.row and move.is_outdated else move

    def return_of(self, replaced: Edit) -> Move | None:
        """Its own row may only have changed, so it goes to no row that differs from that in any cell."""
        view, renumbering, row = self._view, self._renumbering, replaced.row
        if not (renumbering and (made_on := _input_of(view, renumbering, replaced))):
            return None
        if len(found := renumbering.back_with_its_cells(row, made_on)) != 1:
            return None
        stayed = renumbering.had_most_words_of if found == [row] else renumbering.has_most_words_of
        if stayed(row, made_on):
            return None  # its input was edited and corrected again, and has never left
        is_erased = not view.past.find_value(replaced.value)
        return None if is_erased else _move(view, self._standing, replaced, found[0])

    def _rows_for(self, orphan: Correction) -> list[str]:
        """Those that have come to ask its question, or else to hold its input, whatever they ask of it."""
        view, renumbering, row = self._view, self._renumbering, orphan.row
        if not (renumbering and (made_on := _input_of(view, renumbering, orphan))):
            return self._rows_with_its_question(orphan)
        if self._head.entries_of(row) or self._is_decided_since(orphan):
            if found := renumbering.likeliest(self._rows_with_its_question(orphan), row, made_on):
                return found
            if renumbering.had(row, made_on):
                return renumbering.new_ids(row)
        for act in reversed(_acts_of(self._standing, orphan)):
            cells = made_on if act is orphan else _input_of(view, renumbering, act)
            if cells and (found := renumbering.ids_on_return(row, cells)):
                return found
        # One that is in conflict with a change of its text goes where that text goes.
        return renumbering.with_its_cells(row) if renumbering.had_most_words_of(row, made_on) else []

    def _is_decided_since(self, orphan: Correction) -> bool:
        return self._news is None or orphan.row in self._news

    def _rows_with_its_question(self, orphan: Correction) -> list[str]:
        acts = _acts_of(self._standing, orphan)
        if not any(map(self._rows_with_its_words, acts)):
            return []
        made_on = {self._view.questions.of(act.basis): act for act in acts}
        # Where the head had the edit in its place, a row that asked the same even then is another row.
        was_in_place = not self._searches_all or self._asked_in_the_head(orphan.row) in made_on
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
        """This rules out most rows at far less cost than their whole questions."""
        past = self._view.past
        if (kept := made.record.inputs.get("kept")) not in self._by_words:
            self._by_words[kept] = by_words = defaultdict(list)
            for row in self.newcomers:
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
    if decided.edit and (not (is_there and view.rows.can_ask(row)) or resolver.is_outdated(row)):
        return [decided.edit, *decided.overlaps]
    return list(filter(view.questions.is_stray, decided.overlaps))
