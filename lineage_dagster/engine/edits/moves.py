"""A correction follows its input to another id, if exactly one row now asks what it was made on."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from lineage_dagster.engine.edits.recorder import Recorder
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.unchanged_rows import decided_since_the_head, unchanged_rows
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.tables.no_answer import NO_ANSWER_ABOVE
from lineage_dagster.spec.hashing import canonical_json
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.values.merge import merge
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import FOLLOWED_FROM, WENT_TO, Basis, Correction, Edit
from lineage_dagster.store.records import AUTOMATIC, Decision
from lineage_dagster.store.standing import Standing


def follow_rows(view: StepView, decisions: Sequence[Decision]) -> Recorder:
    """All corrections leave their old rows before any arrives, as rows may have swapped ids."""
    recorder = Recorder(view, AUTOMATIC)
    resolver = view.resolver(decisions)
    may_move = view.step.has_rows and not view.layout.has_items  # an item follows its passage
    moves = _moves(view, resolver, view.past.head) if may_move and view.past.head else []
    for correction, row in moves:
        note = WENT_TO + row
        if isinstance(correction, Edit):
            recorder.withdraw(correction.row, note, correction.value)
        else:
            recorder.dismiss(correction, note)
    leaving = {correction.digest for correction, _ in moves}
    for correction, _ in moves:
        if isinstance(correction, Edit):
            _fill_again(recorder, resolver, correction.row, leaving)
    standing = Standing([*decisions, *recorder.decisions] if moves else [])
    edits = standing.edits
    for correction, row in moves:
        value = view.past.value(correction.value)
        writer = correction.person
        overlaps = False
        if other := edits.get(row):
            theirs = view.past.value(other.value)
            before = view.past.find_value(correction.before)
            if before and view.questions.applies(row, [other]):
                value, overlaps = merge(before, theirs, value, is_one_cell=True)
            else:
                overlaps = value != theirs
            if not overlaps:
                writer = ", ".join(standing.people_in(other.person, writer))
        note = FOLLOWED_FROM + correction.row
        now = view.questions.now(row)
        recorder.edit(row, value, now, before=correction.before, writer=writer, note=note, overlaps=overlaps)
        edits |= Standing(recorder.decisions[-1:]).edits
    return recorder


def _fill_again(recorder: Recorder, resolver: Resolver, row: str, leaving: Collection[str]) -> None:
    """A correction has left this row, so one that it displaced or held up takes its place."""
    view, decided = recorder.view, resolver.standing.of(row)

    def applies(correction: Correction) -> bool:
        return view.rows.is_asked(row) and view.questions.applies(row, [correction])

    if decided.displaced and (edit := decided.displaced.edit) and applies(edit):
        recorder.restore(edit, "came back to its row")
        return
    held_up = [other for other in decided.overlaps if other.came_from and other.digest not in leaving]
    if held_up:
        waiting = next(filter(applies, held_up), held_up[0])
        recorder.dismiss(waiting, "the edit in its way has left")
        recorder.restore(waiting, waiting.record.message)


def _moves(view: StepView, resolver: Resolver, head: PastVersion) -> list[tuple[Correction, str]]:
    """Each orphaned correction with its row, which has to be new to that question."""
    rows, questions, standing = view.rows, view.questions, resolver.standing
    corrected = [row for row, decided in standing.rows.items() if decided.edits or decided.overlaps]
    if not corrected:
        return []
    unchanged = unchanged_rows(view, resolver)
    orphans = [made for row in corrected if row not in unchanged for made in _orphaned(view, resolver, row)]
    if not orphans:
        return []
    news = decided_since_the_head(view, resolver)
    is_decided_since = news is None or any(correction.row in news for correction in orphans)
    if is_decided_since:
        newcomers = rows.asked()
    else:
        changed = list(filter(rows.is_asked, unchanged.others(rows.ids())))
        head.expect(changed)
        newcomers = [row for row in changed if rows.request(row).digest != head.request(row)]
    if not newcomers:
        return []
    askers: dict[str | None, Mapping[str, list[str]]] = {}

    def request_of(row: str, made: Correction) -> Request:
        return next(rows.earlier_requests(row, made), None) or rows.request(row)

    def rows_with_its_words(made: Correction) -> list[str]:
        """A table's corrections pile up as its rows leave, and this rules out most of them at little cost."""
        if (kept := made.record.inputs.get("kept")) not in askers:
            askers[kept] = by_words = defaultdict(list)
            for row in newcomers:
                by_words[_last_words(request_of(row, made).values[0])].append(row)
        digest = made.basis.digest
        then = view.past.find_value(digest) or next(
            (held for held in view.past.new_bases if held.digest == digest), None
        )
        return askers[kept].get(_last_words(then), []) if then else []

    def rows_that_ask(question: str | None, made: Correction) -> Iterator[str]:
        for row in rows_with_its_words(made):
            request = request_of(row, made)
            if questions.of(Basis(request.digest), request.values) == question:
                yield row

    def acts_of(orphan: Correction) -> Sequence[Correction]:
        return standing.of(orphan.row).edits if isinstance(orphan, Edit) else [orphan]

    def asked_in_the_head(row: str) -> str | None:
        return questions.of(Basis(head.request(row)))

    view.past.read_ahead(filter(None, (act.basis.digest for orphan in orphans for act in acts_of(orphan))))
    moves = []
    for orphan in orphans:
        if not any(map(rows_with_its_words, acts_of(orphan))):
            continue
        made_on = {questions.of(act.basis): act for act in acts_of(orphan)}
        # Where the head had the edit in its place, a row that asked the same even then is another row.
        was_in_place = not is_decided_since or asked_in_the_head(orphan.row) in made_on
        found = [
            row
            for question, act in made_on.items()
            for row in rows_that_ask(question, act)
            if not (was_in_place and asked_in_the_head(row) == question)
        ]
        if len(found) == 1:
            moves.append((orphan, found[0]))
    return moves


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
