"""A step as it is now defined, tried against its current results and people's corrections."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from lineage_dagster.engine.accuracy.checks import saw_todays_input
from lineage_dagster.engine.accuracy.figure import Accuracy
from lineage_dagster.engine.accuracy.share import Share
from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.history.diff import CellChange
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.evidence.rows import EvidenceRows
from lineage_dagster.engine.resolve.items import CorrectedList
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.results import Answered, Failed, value_of
from lineage_dagster.engine.steps.rows import RowAnswers
from lineage_dagster.errors import UsageError
from lineage_dagster.spec.hashing import digest
from lineage_dagster.spec.spend import NOTHING, Spend
from lineage_dagster.spec.steps.explode import Explosion
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.values.word_diff import MarkedWords, word_diff
from lineage_dagster.store.records import Decision
from lineage_dagster.store.standing import Standing


@dataclass
class Comparison:
    model: str
    spent: Spend
    whole: Spend | None
    """An estimate for every row, from those that were tried. None if only the spot checks were."""
    words: list[MarkedWords] | None = None
    """A text's differences. A text has none of the fields below."""
    agreement: dict[str, Share] = field(default_factory=dict)
    """The sample's agreement with the current results: by field, and under "" for the whole answer."""
    accuracy: dict[str, Share] = field(default_factory=dict)
    """The agreement with the rows that people have corrected."""
    on_accepted: dict[str, Share] = field(default_factory=dict)
    """The agreement with a sample of the rows that people have accepted."""
    differences: list[CellChange] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)
    spot_checks: Accuracy | None = None
    """The accuracy on the rows that people have checked in the random order, if there are any."""


def compare(view: StepView, decisions: Sequence[Decision], sample_size: int) -> Comparison:
    """The view's run is a trial. It asks as if nobody had decided anything."""
    head, model, meter = view.past.head, view.step.model, view.step_run.meter
    assert head and model
    if not view.rows.asks_by_request:
        raise UsageError(
            f"{view.address} runs Python, which may do anything. Try it in a namespace, then `diff "
            "--namespace`."
        )
    if not view.step.has_rows:
        result = view.rows.answer([""], Standing())[""]
        assert isinstance(result, Answered)
        words = word_diff(to_text(view.past.value(head.version.value)), to_text(result.value))
        return Comparison(model.name, meter.spent, result.trail.cost, words)

    resolver = view.resolver(decisions)
    edits = resolver.standing.edits
    rows = _comparable(view, resolver, head)
    shuffled = sorted(rows, key=lambda row: digest("sample", row))
    sample = shuffled[:sample_size]
    corrected = [row for row in rows if row in edits]
    accepted = [row for row in shuffled if _is_accepted(view, resolver, head, row)][:sample_size]
    tried = list(dict.fromkeys([*sample, *corrected, *accepted]))
    old = {row: _fields(_current(view, resolver, head, row)) for row in tried}
    results = _tried(view, tried, [*corrected, *accepted])
    new = {row: _fields(value_of(results[row]) if row in results else None) for row in tried}
    names = list({name: None for fields in (*old.values(), *new.values()) for name in fields})

    def shares(matches: Iterable[Mapping[str, bool]]) -> dict[str, Share]:
        by_row = list(matches)
        whole = Share(sum(all(row.values()) for row in by_row), len(by_row))
        by_field = {
            name: Share(sum(row.get(name, False) for row in by_row), sum(name in row for row in by_row))
            for name in dict.fromkeys(name for row in by_row for name in row)
        }
        return {"": whole, **by_field} if len(by_field) > 1 else {"": whole}

    def agreement(row: str) -> dict[str, bool]:
        return {name: old[row].get(name) == new[row].get(name) for name in names}

    def accuracy(row: str) -> dict[str, bool]:
        if not (explosion := view.layout.explosion):
            unseen = resolver.new_fields.of(row)
            return {name: agrees for name, agrees in agreement(row).items() if name not in unseen}
        items = CorrectedList(explosion, view.past, resolver.standing, row, edits[row].digest)
        return _has_the_cells(items.changed_cells(resolver.words_of(edits[row])), explosion, new[row])

    if isinstance(view.rows, EvidenceRows):  # several facts share one call
        asked = set(map(view.rows.source_row, tried))
        cost = meter.spent + meter.saved
    else:
        trails = (result.trail for result in results.values() if isinstance(result, Answered | Failed))
        asked = set(tried)
        cost = sum((trail.cost for trail in trails), NOTHING)
    return Comparison(
        model.name,
        meter.spent,
        cost.scaled(Fraction(len(view.table_rows.asked()), len(asked) or 1)),
        agreement=shares(map(agreement, sample)),
        accuracy=shares(filter(None, map(accuracy, corrected))),
        on_accepted=shares(map(agreement, accepted)),
        differences=[
            CellChange(row, "changed", name, old[row].get(name), new[row].get(name))
            for row in rows
            if isinstance(results.get(row), Answered)
            for name in names
            if old[row].get(name) != new[row].get(name)
        ],
        errors={row: result.problem for row, result in results.items() if isinstance(result, Failed)},
    )


def _comparable(view: StepView, resolver: Resolver, head: PastVersion) -> list[str]:
    """The rows whose answer or correction is about the input that they have now."""
    unchanged = dict.fromkeys(view.rows.unchanged_since(head))
    if view.layout.evidence:
        return [row for row in unchanged if row in head.rows]
    for row in filter(view.rows.is_asked, resolver.standing.edits):
        if not resolver.is_outdated(row):
            unchanged[row] = None
        elif not any(saw_todays_input(view, edit) for edit in resolver.standing.of(row).edits):
            unchanged.pop(row, None)
    return list(unchanged)


def _is_accepted(view: StepView, resolver: Resolver, head: PastVersion, row: str) -> bool:
    if resolver.standing.of(row).edit or not resolver.acceptances.of(row):
        return False
    answer = head.answer_under(view.layout.schema, row)
    return bool(answer and resolver.acceptances.of_answer(row, answer))


def _current(view: StepView, resolver: Resolver, head: PastVersion, row: str) -> Value | None:
    if edit := resolver.open_edit(row):
        return resolver.words_as_shown(edit)
    return head.answer_under(view.layout.schema, row)


def _tried(view: StepView, rows: Sequence[str], scored: Sequence[str]) -> RowAnswers:
    if isinstance(view.rows, EvidenceRows):
        return view.rows.tried(rows)
    if kept_inputs := view.rows.kept_inputs:
        kept_inputs.ask_anew(rows)
        for row in scored:
            kept_inputs.leave_out_of_examples(row, view.table_rows.input_table.record(row))
    return view.rows.answer(rows, Standing())


def _has_the_cells(
    corrected: Sequence[Mapping[str, Any]], explosion: Explosion, answer: Mapping[str, Any]
) -> dict[str, bool]:
    """Whether a new list has what people typed into its items, by field. Nobody looked at other cells."""
    items = [explosion.cells(answer, item) for item in explosion.items(answer)]
    right: dict[str, bool] = {}
    for cells in corrected:
        is_there = any(all(item[name] == cell for name, cell in cells.items()) for item in items)
        right |= {name: right.get(name, True) and is_there for name in cells}
    return right


def _fields(answer: Value | None) -> dict[str, Any]:
    plain = answer.plain() if answer else {}
    return (
        {name: field for name, field in plain.items() if field is not None}
        if isinstance(plain, dict)
        else {"output": plain.strip() if isinstance(plain, str) else plain}
    )
