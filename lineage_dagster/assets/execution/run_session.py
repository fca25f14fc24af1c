"""The engine's session, with what a Dagster run adds to it."""

import threading

import dagster as dg

from lineage_dagster.assets.execution.across_runs import of_its_command
from lineage_dagster.assets.execution.run_scope import RunScope
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.outcome import Outcome
from lineage_dagster.engine.run.look_ahead import LookAhead
from lineage_dagster.engine.session import SECONDS_FOR_LAST_ANSWERS, Session
from lineage_dagster.engine.settings import Settings
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.steps.base import Step


class RunSession(Session):
    def __init__(self, settings: Settings, run: str | None) -> None:
        super().__init__(settings, run)
        self.staged: dict[Address, Outcome] = {}
        """Outcomes on their way from a step to the IO manager."""
        self._scope: RunScope | None = None
        self._ahead: LookAhead | None = None
        self.is_interrupted = threading.Event()

    def __exit__(self, *raised: object) -> None:
        if self._ahead:
            self._ahead.stop()
        # A failure anywhere can strand calls that were started ahead. Ctrl-C must not wait for them.
        self.shutdown_grace_seconds = 0 if self.is_interrupted.is_set() else SECONDS_FOR_LAST_ANSWERS
        super().__exit__(*raised)

    def scope(self, context: dg.AssetExecutionContext) -> RunScope:
        self._scope = self._scope or RunScope(self, context)
        return self._scope

    def produce(self, context: dg.AssetExecutionContext, step_run: StepRun[Step]) -> Outcome:
        scope = self.scope(context)
        if not (ahead := self._ahead or of_its_command(context.run)):
            ahead = self._ahead = scope.look_ahead()
        try:
            return ahead.produce(
                self, scope.assets.node(context.asset_key, step_run.address.partition), step_run
            )
        except BaseException as error:
            if not isinstance(error, Exception):
                self.is_interrupted.set()
            raise
