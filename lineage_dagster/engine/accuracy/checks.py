"""The answer that a person has found right for a row.

An acceptance or a correction stops standing when the prompt changes. As a check it lasts for as long as
the row's own input does, because it says what the right answer to that input is.
"""

from contextlib import suppress
from typing import NamedTuple

from lineage_dagster.engine.resolve.acceptances import RowAcceptance
from lineage_dagster.engine.resolve.evidence.decided import is_intact
from lineage_dagster.engine.resolve.evidence.rows import EvidenceRows
from lineage_dagster.engine.resolve.items import CorrectedList
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.renamed_fields import new_fields
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Accept, Basis, Edit


class Check(NamedTuple):
    act: Accept | Edit
    """The acceptance, or the first of the edits that led to the right answer."""
    right: Value
    seen: Value | None
    """The model's answer as the person saw it, where that is known."""


def check_of(view: StepView, resolver: Resolver, row: str) -> Check | None:
    """None where the row needs a person: nobody has looked at all of it, or people disagree."""
    decided = resolver.standing.of(row)
    if decided.overlaps:
        return None
    if decided.edit:
        check = _corrected(view, resolver, decided.edit)
    else:
        accepted = (_accepted(view, resolver, row, given) for given in resolver.acceptances.of(row))
        check = next(filter(None, accepted), None)
    with suppress(Rejected):
        return check and check._replace(right=view.rows.check(row, view.rows.normalised(check.right)))
    return None


def saw_todays_input(view: StepView, edit: Edit) -> bool:
    if isinstance(view.rows, EvidenceRows):
        return _has_its_passage(view.rows, edit.row, edit.basis)
    seen = view.past.input_of(edit)
    return seen is None or view.table_rows.reads_as(edit.row, seen)


def _corrected(view: StepView, resolver: Resolver, edit: Edit) -> Check | None:
    row = edit.row
    decided = resolver.standing.of(row)
    if resolver.is_outdated(row) and not any(saw_todays_input(view, made) for made in decided.edits):
        return None
    right = resolver.words_of(edit)
    if resolver.new_fields.of(row) or not _has_no_unseen_item(view, resolver, edit, right):
        return None
    first = decided.edits_up_to(edit.digest)[0]
    return Check(first, right, view.past.find_value(first.before))


def _has_no_unseen_item(view: StepView, resolver: Resolver, edit: Edit, answer: Value) -> bool:
    """Whoever corrects one item of a list has said nothing of the others."""
    if (explosion := view.layout.explosion) is None:
        return True
    row = edit.row
    corrected = CorrectedList(explosion, view.past, resolver.standing, row, edit.digest)
    checks = (_accepted(view, resolver, row, given) for given in resolver.acceptances.with_ended.get(row, ()))
    seen = [cells for check in checks if check for cells in corrected.items(check.right).values()]
    return all(
        item in corrected.corrected or cells in seen for item, cells in corrected.items(answer).items()
    )


def _accepted(view: StepView, resolver: Resolver, row: str, acceptance: RowAcceptance) -> Check | None:
    act = acceptance.act
    version = view.past.behind(act, row) if act.is_row_by_row else None
    if version is None or new_fields(version.schema, view.rows.schema):
        return None
    if isinstance(view.rows, EvidenceRows):
        is_on_todays_input = _has_its_passage(view.rows, row, acceptance.basis)
    else:
        rows = view.table_rows
        seen = version.table_with(row).input_record(row)
        is_on_todays_input = rows.asks_alike(seen, rows.input_table.record(row))
    if not (is_on_todays_input or resolver.acceptances.applies(row, acceptance)):
        return None
    answer = resolver.acceptances.answer(row, act)
    return Check(act, answer, answer) if answer else None


def _has_its_passage(rows: EvidenceRows, row: str, basis: Basis) -> bool:
    """Whether a decision that was made under another prompt still has the passage that it was about."""
    if rows.bases.has_todays_prompt(basis.digest) or not (ground := rows.bases.ground_in(basis.digest)):
        return False
    return is_intact(ground, rows.document_of(row), rows.source)
