"""One prompt."""

from functools import cached_property

from lineage_dagster.engine.calls.recovery import NotStored, Question
from lineage_dagster.engine.citations.checks import Citable
from lineage_dagster.engine.inputs import Input, StepRun
from lineage_dagster.engine.results import Answered, Missing
from lineage_dagster.engine.steps.rows import Estimate, trail_of
from lineage_dagster.engine.steps.whole import WholeRows
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.engine.tables.no_answer import EmptyOutputs
from lineage_dagster.errors import DataError
from lineage_dagster.spec.request import Request, text_of
from lineage_dagster.spec.steps.base import CITED
from lineage_dagster.spec.steps.prompt import PromptStep
from lineage_dagster.spec.templates.sandbox import Row, RowList
from lineage_dagster.store.standing import RowStanding
from lineage_dagster.wording import counted, listed


class PromptRows(WholeRows):
    is_slow_to_recall = False
    step_run: StepRun[PromptStep]

    def request(self, row: str) -> Request:
        self._refuse_row(row)
        return self._request

    def generate(self, standing: RowStanding) -> Answered | Missing:
        step = self.step_run.step
        question = Question(
            self._request,
            lambda stored: self.with_true_citations("", step.contract.value_of(stored.reply)),
            step.recovery,
            self._sample(standing),
            rerolls=standing.samples,
        )
        try:
            attempts = self.session.ask(question, self.step_run)
        except NotStored:
            return Missing([question])
        if attempts.value is None:
            raise attempts.failure
        self.step_run.meter.save(attempts.saved)
        return Answered(attempts.value, trail_of([attempts]))

    def citable(self, row: str) -> Citable | None:
        return self._citable

    def estimate(self) -> Estimate:
        step = self.step_run.step
        most = step.recovery.most_calls
        return Estimate(1, 2 * most + 1 if step.revise else most)

    def input_warnings(self) -> list[str]:
        return [
            f"{self.address} reads the empty outputs of {counted(len(rows), 'row')} for which {name} has no "
            f"answer: {listed(rows)}. To pass over them, loop with "
            f"`for row in {name} if not row.{given.added_by[-1].layout.error}`."
            for name, given in self.step_run.inputs.items()
            if (rows := self._rows_read_empty(name, given))
        ]

    def _rows_read_empty(self, name: str, given: Input) -> list[str]:
        """The input's rows with no answer, if the prompt would take their outputs for one."""
        if name == CITED or given.fan_in or not given.added_by or (table := given.table()) is None:
            return []
        keyed = KeyedTable(table, given.added_by[-1].layout.id_columns, name)
        empty = EmptyOutputs(keyed, given.added_by)
        if not (rows := [row for row in empty.rows_in_doubt() if empty.in_row(row)]):
            return []
        guarded = RowList(table)
        for row in rows:
            guarded[keyed.positions[row]] = Row(zip(table.columns, empty.unreadable(row) or (), strict=True))
        try:
            self.step_run.step.request({**self.step_run.variables(), name: guarded})
        except DataError:
            return rows
        return []

    @cached_property
    def _request(self) -> Request:
        return self.step_run.step.request(self.step_run.variables())

    @cached_property
    def _citable(self) -> Citable | None:
        if self.cited is None:
            return None
        prompts = list(map(text_of, self._request.messages))
        read = (given for name, given in self.step_run.inputs.items() if name != CITED)
        return Citable(self.cited, prompts, [value.plain() for given in read for value in given.values])
