"""Conflicts in words: each with its own diff, and the ways out."""

import shlex
from collections.abc import Sequence
from typing import assert_never

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.explain import line_diff, request_diff
from lineage_dagster.engine.resolve.evidence.bases import origin_in, succeeds, without_newcomer
from lineage_dagster.engine.resolve.evidence.rows import STRUCK
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.results import Conflict, Corrected
from lineage_dagster.errors import Undecided
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digest, short
from lineage_dagster.store.acts import AcceptedAnswer
from lineage_dagster.store.requests import StoredRequest, stored_request

_MOST_LISTED = 20


def conflict_in_words(view: StepView, resolver: Resolver, conflict: Conflict, reasons: Sequence[str]) -> str:
    """`reasons` say what has changed since the head."""
    correction, past = conflict.correction, view.past
    row = correction.row
    what = "acceptance" if isinstance(correction, AcceptedAnswer) else "edit"
    if row and view.layout.has_items and correction.value == STRUCK.digest:
        what = "striking out"
    named = f"{correction.person}'s {what} of {view.named(row)}"
    match conflict.cause:
        case "overlap":
            edit = resolver.standing.of(row).edit
            standing = past.value(edit.value) if edit else past.head and past.head.answer(row)
            whose = f"{edit.person}'s" if edit else "the model's"
            diff = line_diff(to_text(standing) if standing else "", to_text(past.value(correction.value)))
            if correction.came_from is not None:
                return (
                    f"{correction.person}'s edit of {view.named(correction.came_from)} has followed its "
                    f"input to row {row}, where it would replace {whose}.{diff}"
                )
            return f"{named} overlaps a change of {whose}, which it had not seen.{diff}"
        case "outdated":
            *_, now = view.questions.forms(row, correction)
            then = stored_request(past.content, correction.basis.digest, past.new_bases)
            compared = _ground_diff if view.step.has_rows and view.layout.evidence else request_diff
            today = stored_request(past.content, now[0].digest, now)
            diff = compared(then, today) or _fields_diff(then, today)
            if resolver.misfit_of(correction):
                words = line_diff(to_text(past.value(correction.value)), "")
                diff += f"\n  It does not fit today's fields, and reads:{words}"
            is_older_than_the_reasons = past.head and past.head.flags(row)
            why = f": {', '.join(reasons)}" if reasons and not is_older_than_the_reasons else ""
            return f"{named} was made before a change{why}.{diff}"
        case "broken":
            return f"{named} no longer passes the contract: {conflict.problem.rstrip('.')}."
        case _:
            assert_never(conflict.cause)


def _fields_diff(then: StoredRequest | None, now: StoredRequest | None) -> str:
    """The fields that have gone from the schema, and those that have come."""
    if then is None or now is None:
        return ""
    fields = ((request.settings.get("schema") or {}).get("properties", ()) for request in (then, now))
    return line_diff(*("\n".join(f"the field `{name}`" for name in sorted(names)) for names in fields))


def _ground_diff(then: StoredRequest | None, now: StoredRequest | None) -> str:
    """What has changed under a fact, and apart from that, any newcomer that the model has chosen."""
    if then is None or now is None:
        return ""
    if (first := origin_in(then)) and (second := origin_in(now)) and first != second:
        if succeeds(second, first):
            return "\n  Its row has lost most of its own text, so another input may have taken the id."
        return "\n  Another input has taken the id of its row."
    (before, known), (after, newcomer) = without_newcomer(then), without_newcomer(now)
    chosen = line_diff("", newcomer) if newcomer != known else ""
    return request_diff(before, after) + (chosen and f"\n  The model now chooses what is new here:{chosen}")


def in_a_list(said: Sequence[str]) -> str:
    more = len(said) - _MOST_LISTED
    return "\n".join(
        [*said[:_MOST_LISTED], f"`lineage plan` lists these and {more:,} more."] if more > 0 else said
    )


def name_of_conflicts(view: StepView, resolver: Resolver) -> str:
    """Names the edits that are not on today's question together with what they now meet.

    It does not depend on whether a revision could settle them, which only a call can tell.
    """
    met = []
    for row, decided in resolver.standing.rows.items():
        if view.rows.is_asked(row) and (resolver.conflict(row) or resolver.is_outdated(row)):
            correction = decided.overlaps[0] if decided.overlaps else decided.edits[-1]
            met.append([correction.value, view.questions.now(row).digest])
    for row, conflict in resolver.conflicts().items():
        if isinstance(conflict.correction, AcceptedAnswer):
            met.append([conflict.correction.value, view.questions.now(row).digest])
    return short(digest("conflict", [met, view.questions.reads])) if met else ""


def can_be_revised(view: StepView, conflict: Conflict) -> bool:
    return conflict.cause == "outdated" and view.rows.can_revise and view.step.model is not None


def let_stand(address: Address, on_conflict: str) -> str:
    if on_conflict == "keep":
        return 'What stands is kept because on_conflict="keep".'
    return (
        "Each such row shows its person's value, and reaches other steps empty. Correct it again, or run "
        f"`lineage resolve {address.arguments} --row ID` with --keep or --drop."
    )


def refusal(view: StepView, resolver: Resolver, conflicts: Sequence[Conflict], said: str) -> Undecided:
    command = f"lineage resolve {view.address.arguments}"
    seen = {"request": name_of_conflicts(view, resolver)}
    otherwise = "leave what stands" if conflicts[0].cause == "overlap" else "let the step answer"
    choices = {"keep the edit": {"resolve": "keep", **seen}, otherwise: {"resolve": "drop", **seen}}
    fix = f"Run `{command} --keep` to keep it, or `{command} --drop` to {otherwise}."
    if can_be_revised(view, conflicts[0]):
        choices["have it revised"] = {"resolve": "revise", **seen}
        fix += " With --revise, the model updates it."
    if len(conflicts) > 1:
        fix += " Add --row to settle one row at a time."
    return Undecided(f"{said}\nThe edit is intact. {fix}", choices)


def refusal_of_a_broken_edit(view: StepView, corrected: Corrected) -> Undecided:
    row = corrected.edit.row
    option = f" --row {shlex.quote(row)}" if row else ""
    return Undecided(
        f"{corrected.edit.person}'s edit of {view.named(row)} no longer passes the contract: "
        f"{corrected.problem.rstrip('.')}. It is intact. Edit it again, or run "
        f"`lineage resolve {view.address.arguments}{option} --drop`.",
        {"let the step answer": {"resolve": "drop", **({"row": row} if row else {})}},
    )
