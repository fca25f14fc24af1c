"""A step as it is now defined, tried against its current results and people's corrections."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.decisions import States
from lineage_dagster.engine.history.diff import CellChange
from lineage_dagster.engine.history.word_diff import Span, word_diff
from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.spec.hashing import digest
from lineage_dagster.spec.spend import Spend
from lineage_dagster.spec.steps.base import ModelStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Version

_Z = 1.96  # for 95%


class Share(NamedTuple):
    matches: int
    rows: int

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, which stays sensible for a few rows and near 0 or 1."""
        if not self.rows:
            return 0, 1
        middle = self.matches + _Z**2 / 2
        spread = _Z * math.sqrt(self.matches * (self.rows - self.matches) / self.rows + _Z**2 / 4)
        return max((middle - spread) / (self.rows + _Z**2), 0), min(
            (middle + spread) / (self.rows + _Z**2), 1
        )


@dataclass
class Comparison:
    model: str
    spent: Spend
    whole: Spend
    """An estimate for every row, from those that were tried."""
    words: list[Span] | None = None
    """For a text, in place of the rest."""
    agreement: dict[str, Share] = field(default_factory=dict)
    """With the current results, on the sample. By field, and under "" for the whole answer."""
    accuracy: dict[str, Share] = field(default_factory=dict)
    """The same on the rows that people have corrected."""
    on_accepted: dict[str, Share] = field(default_factory=dict)
    """And on a sample of those that they have accepted."""
    differences: list[CellChange] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)


def compare(maker: EditableMaker[ModelStep], head: Version, states: States, sample_size: int) -> Comparison:
    rows = maker.rows_unchanged_since(head)
    shuffled = sorted(rows, key=lambda row: digest("sample", row))
    shown, acceptances = maker.accepted_in(head), maker.acceptances(states)
    sample, accepted = (
        shuffled[:sample_size],
        [row for row in shuffled if row in shown and row in acceptances][:sample_size],
    )
    corrected = [row for row in rows if row and row in states and states[row].edit]
    trial = maker.trial(
        tried := list(dict.fromkeys([*sample, *corrected, *accepted])), [*corrected, *accepted]
    )
    assert maker.step.model
    whole = trial.worth.scaled(Fraction(trial.all_rows, len(tried) or 1))
    comparison = Comparison(maker.step.model.name, maker.step_run.meter.spent, whole, errors=trial.errors)
    if not maker.step.has_rows:
        comparison.words = word_diff(to_text(maker.content.value(head.value)), to_text(trial.answers[""]))
        return comparison
    old = {
        row: _fields(maker.value_of(edit) if (edit := states[row].edit) else maker.answer_in(head, row))
        for row in tried
    }
    new = {row: _fields(trial.answers.get(row)) for row in tried}
    names = list({name: None for fields in (*old.values(), *new.values()) for name in fields})

    def shares(some: list[str]) -> dict[str, Share]:
        by_field = {
            name: Share(sum(old[row].get(name) == new[row].get(name) for row in some), len(some))
            for name in names
        }
        return {
            "": Share(sum(old[row] == new[row] for row in some), len(some)),
            **(by_field if len(names) > 1 else {}),
        }

    comparison.agreement, comparison.accuracy = shares(sample), shares(corrected)
    comparison.on_accepted = shares(accepted)
    comparison.differences = [
        CellChange(row, "changed", name, old[row].get(name), new[row].get(name))
        for row in rows
        for name in (names if row in trial.answers else ())
        if old[row].get(name) != new[row].get(name)
    ]
    return comparison


def _fields(answer: Value | None) -> dict[str, Any]:
    plain = answer.plain() if answer else {}
    return (
        {name: one for name, one in plain.items() if one is not None}
        if isinstance(plain, dict)
        else {"output": plain.strip() if isinstance(plain, str) else plain}
    )
