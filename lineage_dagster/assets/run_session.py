"""The engine's session, with what a Dagster run adds to it."""

import dagster as dg

from lineage_dagster.assets import private_api
from lineage_dagster.assets.graph import Assets
from lineage_dagster.assets.look_ahead import look_ahead
from lineage_dagster.engine.ahead import LookAhead
from lineage_dagster.engine.graph import Graph, Node
from lineage_dagster.engine.plan import plan
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.settings import Settings
from lineage_dagster.engine.work import Outcome, Work
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.steps import Step

_SECONDS_FOR_LAST_ANSWERS = 30


class RunSession(Session):
    def __init__(self, settings: Settings, run: str | None) -> None:
        super().__init__(settings, run)
        self.staged: dict[Address, Outcome] = {}
        """Outcomes on their way from a step to the IO manager."""
        self._assets: Assets | None = None
        self._ahead: LookAhead | None = None
        self._selected: set[dg.AssetKey] = set()
        self._graph: Graph | None = None
        self._out_of_date: dict[Address, bool] = {}

    def __exit__(self, *raised: object) -> None:
        if self._ahead:
            self._ahead.stop()
        super().__exit__(*raised)

    def produce(self, context: dg.AssetExecutionContext, node: Node, work: Work[Step]) -> Outcome:
        self._ahead = self._ahead or look_ahead(self, self.assets(context), context)
        try:
            return self._ahead.produce(node, work)
        except BaseException as error:
            # A failure can strand calls that were started ahead. Ctrl-C must not wait for them.
            self.patience = _SECONDS_FOR_LAST_ANSWERS if isinstance(error, Exception) else 0
            raise

    def assets(self, context: dg.AssetExecutionContext) -> Assets:
        if self._assets is None:
            self._assets = Assets(private_api.graph_of_job(context.job_def), context.instance)
            self._selected = private_api.keys_in_job(context.job_def)
        return self._assets

    def stale_ancestors(self, context: dg.AssetExecutionContext, address: Address) -> list[Address]:
        """The ancestors that are out of date and that this run leaves so."""
        assets = self.assets(context)
        if self._graph is None:
            left_out = assets.ancestors(self._selected) - self._selected
            self._graph = assets.plain_graph(self._selected) if left_out else Graph()
        if address not in self._graph:
            return []
        ancestors = {
            one for one in self._graph.ancestors([address]) if assets.keys[one.asset] not in self._selected
        }
        if unknown := ancestors - self._out_of_date.keys():
            forecasts = plan(self, self._graph, unknown)
            self._out_of_date |= {one: forecast.out_of_date for one, forecast in forecasts.items()}
        return sorted(one for one in ancestors if self._out_of_date[one])
