"""Finds the row that a correction belongs to, once its own id holds another input or none."""

from collections.abc import Sequence
from typing import NamedTuple

from lineage_dagster.engine.edits.newcomers import Newcomers
from lineage_dagster.engine.edits.renumbering import Renumbering, renumbering_of
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.unchanged_rows import decided_since_the_head, unchanged_rows
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.tables.no_answer import NO_ANSWER_ABOVE
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.store.acts import Correction, Edit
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
        with_the_row = []
        if renumbering:
            with_the_row = _by_origin(view, standing, renumbering, row)
            with_the_row = with_the_row or _with_the_row(view, standing, renumbering, row)
        moves += with_the_row
        if row not in unchanged:
            leaving = [move.correction for move in with_the_row]
            orphans += [made for made in _orphaned(view, resolver, row) if made not in leaving]
    if renumbering:
        leaving_rows = {made.row for made in (*orphans, *(move.correction for move in moves))}
        in_place = (edit for row, edit in standing.edits.items() if row not in leaving_rows)
        moves += filter(None, (_way_back(view, standing, renumbering, edit) for edit in in_place))
    if not (orphans or replaced):
        return moves
    return [*moves, *_Search(view, resolver, head, renumbering, orphans).moves(replaced)]


def _by_origin(view: StepView, standing: Standing, renumbering: Renumbering, row: str) -> list[Move]:
    """Under `evidence=`, a correction names the row that it was made on."""
    decided = standing.of(row)
    homes = (
        (made, view.rows.row_decided_on(made.basis)) for made in (*decided.edits[-1:], *decided.overlaps)
    )
    return [
        _move(view, standing, made, home)
        for made, home in homes
        if home and home != row and (made_on := _input_of(view, renumbering, made))
        if not renumbering.has_the_cells_of(row, made_on)
    ]


def _with_the_row(view: StepView, standing: Standing, renumbering: Renumbering, row: str) -> list[Move]:
    """The surest case: every cell that the head has in this row is under one other id."""
    if len(found := renumbering.with_its_cells(row)) != 1:
        return []
    decided = standing.of(row)
    if decided.edit and not (renumbering.asks_alike(row) or view.questions.is_stray(decided.edit)):
        return []  # under `evidence=` it has outlasted a change of its row, of which the other is a copy
    return [
        _move(view, standing, made, found[0])
        for made in (*decided.edits[-1:], *decided.overlaps)
        # The head may also show it in conflict with another input, which has taken its id.
        if (made_on := _input_of(view, renumbering, made)) and renumbering.had(row, made_on)
    ]


def _way_back(view: StepView, standing: Standing, renumbering: Renumbering, edit: Edit) -> Move | None:
    """An edit that went to a row which was only like its own goes back when its own returns."""
    origin = standing.of(edit.row).origins.get(edit.digest)
    if origin is None or not renumbering.may_have_changed(origin.row):
        return None
    made_on = _input_of(view, renumbering, origin)
    is_back = made_on and origin.row in renumbering.back_with_its_cells(origin.row, made_on)
    return _move(view, standing, edit, origin.row) if is_back else None


def _move(view: StepView, standing: Standing, correction: Correction, row: str) -> Move:
    return Move(correction, row, is_outdated=not view.questions.applies(row, _acts_of(standing, correction)))


def _acts_of(standing: Standing, correction: Correction) -> Sequence[Correction]:
    decided = standing.of(correction.row)
    return decided.edits if correction is decided.edit else [correction]


def _input_of(view: StepView, renumbering: Renumbering, correction: Correction) -> Row | None:
    cells = view.past.input_of(correction)
    return None if cells is None else renumbering.cells.in_todays_columns(cells)


class _Search:
    """For the corrections whose rows no longer ask what they answered."""

    def __init__(
        self,
        view: StepView,
        resolver: Resolver,
        head: PastVersion,
        renumbering: Renumbering | None,
        orphans: Sequence[Correction],
    ) -> None:
        self._view, self._standing, self._head = view, resolver.standing, head
        self._renumbering, self._orphans = renumbering, orphans
        self._since: dict[str, Renumbering | None] = {}
        self._news = decided_since_the_head(view, resolver)
        is_any_new = self._news is None or any(map(self._is_decided_since, orphans))
        self._newcomers = Newcomers(view, resolver, head, are_all=is_any_new)

    def moves(self, replaced: Sequence[Edit]) -> list[Move]:
        if not self._newcomers.rows:
            return []
        past = self._view.past
        acts = [act for orphan in self._orphans for act in _acts_of(self._standing, orphan)]
        past.read_ahead(filter(None, (act.input_row for act in [*acts, *replaced])))
        past.read_ahead(filter(None, (act.basis.digest for act in acts if self._is_decided_since(act))))
        return list(filter(None, [*map(self._move_of, self._orphans), *map(self._return_of, replaced)]))

    def _move_of(self, orphan: Correction) -> Move | None:
        """An overlap may find its question in its own row, where it then meets whatever edit is left."""
        if len(found := self._rows_for(orphan)) != 1:
            return None
        move = _move(self._view, self._standing, orphan, found[0])
        return None if move.row == orphan.row and move.is_outdated else move

    def _return_of(self, replaced: Edit) -> Move | None:
        """Its own row may only have changed, so it goes to no row that differs from that in any cell."""
        view, renumbering, row = self._view, self._renumbering, replaced.row
        if not (renumbering and (made_on := _input_of(view, renumbering, replaced))):
            return None
        if len(found := renumbering.back_with_its_cells(row, made_on)) != 1:
            return None
        if renumbering.has_most_words_of(row, made_on):
            return None  # its input is under its own id, where the later correction has the last word
        is_erased = not view.past.find_value(replaced.value)
        return None if is_erased else _move(view, self._standing, replaced, found[0])

    def _rows_for(self, orphan: Correction) -> list[str]:
        """Those that have come to ask its question, or else to hold its input, whatever they ask of it."""
        view, renumbering, row = self._view, self._renumbering, orphan.row
        acts = _acts_of(self._standing, orphan)
        if not (renumbering and (made_on := _input_of(view, renumbering, orphan))):
            return self._newcomers.asking(acts)
        if self._head.entries_of(row) or self._is_decided_since(orphan):
            if found := renumbering.likeliest(self._newcomers.asking(acts), row, made_on):
                return found
            if renumbering.had(row, made_on):
                return renumbering.new_ids(row)
            is_new = orphan.record.created > self._head.version.created
            since = self._renumbering_since(orphan.record.base) if is_new else None
            if since and since.had(row, made_on) and (found := since.new_ids(row)):
                return found
        for act in reversed(acts):
            cells = made_on if act is orphan else _input_of(view, renumbering, act)
            if cells and (found := renumbering.ids_on_return(row, cells)):
                return found
        # One that is in conflict with a change of its text goes where that text goes.
        is_edited = renumbering.had_most_words_of(row, made_on) and not self._standing.of(row).overlaps
        return renumbering.with_its_cells(row) if is_edited else []

    def _renumbering_since(self, base: str) -> Renumbering | None:
        """Since the version that a correction was typed on."""
        if base not in self._since:
            self._since[base] = renumbering_of(self._view, self._view.past.find(base))
        return self._since[base]

    def _is_decided_since(self, orphan: Correction) -> bool:
        return self._news is None or orphan.row in self._news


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
