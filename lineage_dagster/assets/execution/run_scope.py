"""What a Dagster run selects, and what follows from that: who may start early, and who must wait."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import dagster as dg

from lineage_dagster.assets import private_api
from lineage_dagster.assets.asset_graph import AssetGraphView
from lineage_dagster.assets.dynamic_partitions import record_partitions
from lineage_dagster.assets.execution.across_runs import gated, may_start_early
from lineage_dagster.assets.execution.missing_work import check_of
from lineage_dagster.assets.run_tags import (
    RUNS_OF_UPDATE_TAG,
    SHARED_CAPS_TAG,
    SPLIT_UPDATE_TAG,
    START_OVER_TAG,
    is_from_command,
)
from lineage_dagster.assets.scheduling.due import plan_run
from lineage_dagster.assets.scheduling.materializations import LatestMaterializations
from lineage_dagster.engine.changes import ChangedOutside
from lineage_dagster.engine.graph import Graph
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.plan.left_out import awaited, may_wait, stale_ancestors
from lineage_dagster.engine.run.look_ahead import LookAhead
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import Stop
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.steps.base import Step
from lineage_dagster.wording import printable


class RunScope:
    def __init__(self, session: Session, context: dg.AssetExecutionContext) -> None:
        self._session = session
        self._job = context.job_def
        self._run = context.run
        self._instance = context.instance
        self.assets = assets = AssetGraphView(private_api.graph_of(self._job), lambda: self._instance)
        record_partitions(session.store, self._instance, assets, session.run)
        self._keys = private_api.keys_in_job(self._job)
        left_out = assets.ancestors(self._keys) - self._keys
        self._changes_what_it_leaves_out = bool(assets.ancestors(left_out) & self._keys)
        self._graph = (
            assets.plain_graph(self._keys) if left_out or SPLIT_UPDATE_TAG in self._run.tags else Graph()
        )
        self._selected = {
            address for key in self._keys for address in self._addresses(key)
        } & self._graph.keys()
        # Dagster skips the children of a step that waits, and a person's instruction with them.
        self._instructed = {
            address for address in self._selected if self._is_instructed(assets.keys[address.asset])
        }
        self._may_wait = (
            may_wait(self._graph, self._selected) - self._instructed - self._graph.ancestors(self._instructed)
        )
        updated = set(self._run.tags.get(SPLIT_UPDATE_TAG, "").split(","))
        self._in_other_runs = {
            address for address in self._graph if address.asset in updated
        } - self._selected
        self._follows_other_runs = {
            address
            for address in self._selected - self._instructed
            if not address.partition and self._in_other_runs & self._graph.ancestors([address])
        }
        for step in filter(None, map(assets.step, self._keys)):
            _ = step.extra_parts  # taken before any function runs, which may change what another reads

        if not is_from_command(self._run):  # which has checked before all its runs
            self._check_for_missing_work(context)

    def _check_for_missing_work(self, context: dg.AssetExecutionContext) -> None:
        assets = self.assets
        nodes = list(self._graph.leading_to(self._selected).values()) or [
            assets.node(key, address.partition) for key in self._keys for address in self._addresses(key)
        ]
        check = check_of(self._session, assets, nodes)
        if self._run.tags.get(START_OVER_TAG, "false").lower() not in ("false", "no", "0"):
            for note in check.start_over():
                context.log.warning(printable(note))
            return
        try:
            check.enforce([action for key in self._keys for action in self._config_of(key)])
        except Stop as error:
            raise Stop(f"{error} In the launchpad, the tag `{START_OVER_TAG}` starts over.") from None

    def awaited(self, step_runs: Sequence[StepRun[Step]]) -> list[Address]:
        """The ancestors that these steps wait for, as things stand now."""
        addresses = [step_run.address for step_run in step_runs]
        if self._follows_other_runs.intersection(addresses) and (
            behind := self._left_to_other_runs(step_runs[0])
        ):
            return behind
        if self._may_wait.isdisjoint(addresses):
            return []
        graph = self._graph.leading_to(addresses)
        latest = LatestMaterializations(self.assets, graph)
        selected = self._selected & graph.keys()
        changes = latest.changed_outside(graph)
        for address in selected:
            is_beyond_the_plan = graph[address].step is None or address in self._instructed
            if is_beyond_the_plan and latest.run_of(address) != self._run.run_id:
                changes[address] = ChangedOutside()
        waits = awaited(self._session, graph, selected, changes)
        return sorted({ancestor for address in addresses for ancestor in waits.get(address, ())})

    def stale_ancestors(self, address: Address) -> list[Address]:
        """The ancestors that are out of date, and that this run leaves so."""
        if self._changes_what_it_leaves_out:
            graph = self._graph.leading_to([address])
            return stale_ancestors(self._session, graph, self._selected & graph.keys()).get(address, [])
        return self._stale_ancestors.get(address, [])

    def look_ahead(self) -> LookAhead:
        assets = self.assets
        session = self._session
        # Where each step has a process of its own, every one of them would make the same calls.
        if not private_api.runs_in_one_process(self._job, self._run) or session.settings.mode == "replay":
            return LookAhead(session, (), [], ())
        keys = private_api.keys_to_execute(self._job, self._run)
        addresses = {key: self._addresses(key) for key in assets.keys.values() if key in keys}
        candidates = [
            assets.node(key, address.partition)
            for key, own in addresses.items()
            if self._may_start_early(key) and (self._may_wait | self._follows_other_runs).isdisjoint(own)
            for address in own
        ]
        return LookAhead(
            session,
            [address for own in addresses.values() for address in own],
            candidates,
            gated(assets, candidates),
        )

    @cached_property
    def _stale_ancestors(self) -> dict[Address, list[Address]]:
        return stale_ancestors(self._session, self._graph, self._selected)

    def _left_to_other_runs(self, step_run: StepRun[Step]) -> list[Address]:
        """The ancestors that other runs of a split update have yet to make. The last run goes on."""
        others = self._in_other_runs & self._graph.ancestors([step_run.address])
        keys = {self.assets.keys[address.asset] for address in others}
        unread = self._still_to_be_read(others)  # first, so that the plan sees one that is read meanwhile
        due = plan_run(self._session, self.assets, keys, priced=False, afresh=False).due
        heads = self._session.store.versions.heads()
        replaced_since = {
            link.address
            for link in step_run.links
            if link.version and link.value != heads[link.address].value
        }
        return sorted(others & {*due, *replaced_since, *unread})

    def _still_to_be_read(self, others: set[Address]) -> set[Address]:
        """The queries and buckets that the update's other runs will read. The store cannot tell of those."""
        outside = {address for address in others if (step := self._graph[address].step) and step.is_outside}
        tags = self._run.tags
        if not outside or RUNS_OF_UPDATE_TAG not in tags:
            return set()
        runs = self._instance.get_runs(dg.RunsFilter(tags={SHARED_CAPS_TAG: tags[SHARED_CAPS_TAG]}))
        if len(runs) < int(tags[RUNS_OF_UPDATE_TAG]):  # some are not launched yet
            return outside
        latest = LatestMaterializations(self.assets, self._graph.leading_to(outside))
        return {
            address
            for run in runs
            if not run.is_finished
            for key in run.asset_selection or ()
            for address in outside.intersection(self.assets.addresses_in(run, key))
            if latest.run_of(address) != run.run_id
        }

    def _addresses(self, key: dg.AssetKey) -> list[Address]:
        return self.assets.addresses_in(self._run, key)

    def _may_start_early(self, key: dg.AssetKey) -> bool:
        return may_start_early(self.assets, key) and not self._is_instructed(key)

    def _is_instructed(self, key: dg.AssetKey) -> bool:
        return bool(self._config_of(key))

    def _config_of(self, key: dg.AssetKey) -> Mapping[str, Any]:
        if not self.assets.step(key):
            return {}
        return private_api.run_config_at(self._run, "ops", self.assets.op_name(key), "config")
