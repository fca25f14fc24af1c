"""One tick of our schedule or sensor."""

from dataclasses import replace

import dagster as dg

from lineage_dagster.assets import private_api
from lineage_dagster.assets.asset_graph import AssetGraphView
from lineage_dagster.assets.dynamic_partitions import adopt_partitions
from lineage_dagster.assets.resource import RESOURCE_KEY, tags_of
from lineage_dagster.assets.run_tags import (
    AUTOMATION_TAG,
    LAUNCHER_TAG,
    RUNS_OF_UPDATE_TAG,
    SHARED_CAPS_TAG,
    SPLIT_UPDATE_TAG,
)
from lineage_dagster.assets.scheduling.due import RunPlan, plan_run
from lineage_dagster.assets.scheduling.run_groups import RunGroup, independent_groups
from lineage_dagster.engine import unattended
from lineage_dagster.engine.plan.explainer import nothing_to_do, reasons
from lineage_dagster.engine.session import Session
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digest
from lineage_dagster.store.standing import decisions_digest
from lineage_dagster.wording import abridged, listed

_UNFINISHED = [
    getattr(dg.DagsterRunStatus, name) for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")
]
_NO_NEWS = "Nothing has changed since the last run, which left these out of date."

_NEEDS_A_CALL = (
    "What is out of date needs a call to a model, or a person, and Dagster may still show it as synced. "
    "Materialise it, or give this sensor call_models=True."
)

TickResult = list[dg.RunRequest] | dg.SkipReason


class Tick:
    def __init__(
        self, context: dg.ScheduleEvaluationContext | dg.SensorEvaluationContext, name: str, selection: object
    ) -> None:
        assert context.repository_def
        self._context = context
        self._instance = context.instance
        self._session: Session = getattr(context.resources, RESOURCE_KEY)
        self._assets = AssetGraphView(
            private_api.graph_of(context.repository_def), lambda: self._instance, True
        )
        self._keys = self._assets.select(selection)
        self._own_tag = {LAUNCHER_TAG: f"{name} of {self._session.settings.root.name}"}
        adopt_partitions(self._session.store, self._instance, self._assets)

    def of_schedule(self) -> TickResult:
        if busy := self._busy():
            return busy
        run_plan = self._plan(priced=False)
        due, why_held = self._unless_too_large(run_plan)
        # A skipped tick alerts nobody, so a warehouse that cannot be reached gets a run that fails.
        launched = {*due, *(address for address, planned in run_plan.plan.items() if planned.unreachable)}
        due = [address for address in run_plan.plan if address in launched]
        return self._requests(run_plan, due) or self._skip(why_held or nothing_to_do(run_plan.plan))

    def of_sensor(self, call_models: bool) -> TickResult:
        """The sensor's tick. Its cursor holds the state that it last saw, and what to say about it."""
        assert isinstance(self._context, dg.SensorEvaluationContext)
        if busy := self._busy():
            return busy
        run_plan = self._plan(priced=False)
        state = self._state(run_plan)
        last_state, _, last_reason = (self._context.cursor or "").partition(" ")
        if not run_plan.due or state == last_state:
            self._context.update_cursor(f"{state} {last_reason}")
            return self._skip(
                _naming_steps(last_reason, run_plan) if run_plan.due else nothing_to_do(run_plan.plan)
            )
        why_held = ""
        if call_models:
            due, why_held = self._unless_too_large(run_plan)
            requests = self._requests(run_plan, due)
        else:
            priced = self._plan(priced=True)
            requests = self._requests(priced, priced.free, max_calls=0)
        reason = why_held or (_NO_NEWS if requests else _NEEDS_A_CALL)
        self._context.update_cursor(f"{state} {reason}")
        return requests or self._skip(_naming_steps(reason, run_plan))

    def _plan(self, priced: bool) -> RunPlan:
        return plan_run(self._session, self._assets, self._keys, priced=priced)

    def _unless_too_large(self, run_plan: RunPlan) -> tuple[list[Address], str]:
        """What is due, without large tables that would be bought again with no cap, and why those wait."""
        store = self._session.store
        graph = run_plan.graph
        heads = store.versions.heads()
        tables = [
            address for address in run_plan.due if address in heads and heads[address].step_class.has_rows
        ]
        answers = sum(heads[address].worth["calls"] for address in tables)
        if self._session.settings.is_capped or answers <= unattended.MOST_ROWS_BOUGHT_AGAIN:
            return run_plan.due, ""
        priced = self._plan(priced=True).plan
        again = {
            address: unattended.answered_before(store.content, heads[address], step, rows)
            for address in tables
            if (step := graph[address].step) and (rows := priced[address].rows_to_buy)
        }
        if sum(again.values()) <= unattended.MOST_ROWS_BOUGHT_AGAIN:
            return run_plan.due, ""
        held = {address for address, rows in again.items() if rows}
        self._context.log.warning(why := unattended.too_many_rows(held, sum(again.values())))
        for address in graph:
            if not held.isdisjoint(graph[address].parents):
                held.add(address)
        return [address for address in run_plan.due if address not in held], why

    def _busy(self) -> dg.SkipReason | None:
        unfinished = dg.RunsFilter(statuses=_UNFINISHED, tags=self._own_tag)
        if records := self._instance.get_run_records(unfinished, limit=1):
            run_id = records[0].dagster_run.run_id
            return self._skip(f"Its run {run_id} is still going. Terminate that if it is stuck.")
        return None

    def _skip(self, reason: str) -> dg.SkipReason:
        return dg.SkipReason(f"{reason} {self._reload_advice()}".strip())

    def _reload_advice(self) -> str:
        files = self._assets.unloaded_files()
        return (
            f"Reload the definitions: {listed(files)} changed, so Dagster's badges are wrong."
            if files
            else ""
        )

    def _state(self, run_plan: RunPlan) -> str:
        """A digest that changes whenever running the same nodes again could end differently."""
        state: list[object] = [sorted(planned.content or "" for planned in run_plan.plan.values())]
        state += [tags_of(self._session.settings), run_plan.news_from_outside]
        for address in run_plan.due:
            step = run_plan.graph[address].step
            copy = self._session.copies.read(address)
            decided = decisions_digest(self._session.store.decisions.on(address))
            code = step and [step.code_version, step.extra_parts]
            state.append([address, reasons(run_plan.plan[address]), code, copy and copy.digest, decided])
        return digest("sensor", state)

    def _requests(
        self, run_plan: RunPlan, due: list[Address], max_calls: int | None = None
    ) -> list[dg.RunRequest]:
        failing = {address.partition for address in due if run_plan.plan[address].fails}
        settings = self._session.settings
        groups = independent_groups(self._assets, run_plan.graph, due, failing)
        tags = tags_of(settings if max_calls is None else replace(settings, max_calls=max_calls))
        tags |= {AUTOMATION_TAG: "true", **self._own_tag}
        if len(groups) > 1:
            updated = {address.asset for group in groups for address in group.addresses}
            tags |= {SPLIT_UPDATE_TAG: ",".join(sorted(updated)), SHARED_CAPS_TAG: self._session.run}
            tags[RUNS_OF_UPDATE_TAG] = str(len(groups))
        if groups and (advice := self._reload_advice()):
            self._context.log.warning(advice)
        return [self._request(group, tags, f"{self._session.run} {n}") for n, group in enumerate(groups)]

    def _request(self, group: RunGroup, tags: dict[str, str], run_key: str) -> dg.RunRequest:
        keys = list(dict.fromkeys(self._assets.keys[address.asset] for address in group.addresses))
        partition = group.partition
        if group.partition and group.last_partition:
            partition = None
            tags = tags | private_api.range_tags(group.partition, group.last_partition)
        checks = [check for key in keys for check in self._assets.asset(key).checks]
        return dg.RunRequest(
            run_key, asset_selection=keys, asset_check_keys=checks, partition_key=partition, tags=tags
        )


def _naming_steps(reason: str, run_plan: RunPlan) -> str:
    """The reason, and why each asset is out of date. Dagster's graph does not show that for every fan-in."""
    stale = [planned for planned in run_plan.plan.values() if planned.out_of_date]
    by_asset: dict[str, str] = {}
    for planned in sorted(stale, key=lambda planned: not (planned.error or planned.conflicts)):
        why = ", ".join(reasons(planned)).removesuffix(".")
        by_asset.setdefault(planned.address.asset, f"{planned.address}: {why}.")
    return " ".join([reason, *abridged(list(by_asset.values()))])
