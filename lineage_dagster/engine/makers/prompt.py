"""One prompt's result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from lineage_dagster.engine.calls.recovery import Question
from lineage_dagster.engine.decisions import States
from lineage_dagster.engine.makers.base import Estimate, Recalled, Trial
from lineage_dagster.engine.makers.judging import Unjudged
from lineage_dagster.engine.makers.whole import WholeMaker
from lineage_dagster.engine.outcome import MakerResult
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.steps.prompt import PromptStep
from lineage_dagster.spec.values.value import Value


class PromptMaker(WholeMaker[PromptStep]):
    asks_by_request = True
    _rerolls: Mapping[str | None, int] | None = None

    @cached_property
    def _request(self) -> Request:
        return self.step.request(self.step_run.variables())

    def request(self, row: str) -> Request:
        self._refuse_row(row)
        return self._request

    def basis(self, row: str) -> Sequence[Value]:
        return self.request(row).values

    def generate(self, sample: int) -> MakerResult:
        attempts = self.session.ask(self._question(sample), self.step_run)
        if attempts.value is None or attempts.writer is None:
            raise attempts.failure
        self.step_run.meter.save(attempts.saved)
        return MakerResult(
            attempts.value, entries=attempts.entries, worth=attempts.worth, writers={attempts.writer}
        )

    def trial(self, rows: Sequence[str], scored: Sequence[str] = ()) -> Trial:
        result = self.generate(0)
        return Trial({"": result.value}, {}, result.worth)

    def estimate(self) -> Estimate:
        most = self.step.recovery.most_calls
        return Estimate(1, most + (most + 1) * self.step.revise)

    def _make(self, states: States) -> MakerResult:
        self._rerolls = states[""].samples
        return replace(super()._make(states), details={"request_hash": self._request.digest})

    def _recall(self, states: States) -> Recalled | None:
        try:
            recalled = super()._recall(states)
        except Unjudged:
            return Recalled(unjudged=[self.last_question or self._question(self.sample(states[""]))])
        if recalled and recalled.result:
            return recalled
        if self.last_question:
            return Recalled(
                missing=[self.last_question], more_calls=self.step.recovery.most_calls, would_revise=True
            )
        return Recalled(missing=[self._question(self.sample(states[""]))])

    def _question(self, sample: int) -> Question:
        return Question(self._request, self._accept, self.step.recovery, sample, rerolls=self._rerolls)
