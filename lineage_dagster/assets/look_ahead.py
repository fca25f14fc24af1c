"""Which of a run's steps may be produced before Dagster reaches them."""

import dagster as dg

from lineage_dagster.assets import private_api
from lineage_dagster.assets.graph import Assets
from lineage_dagster.engine.ahead import LookAhead
from lineage_dagster.engine.session import Session
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.steps import ModelStep


def look_ahead(session: Session, assets: Assets, context: dg.AssetExecutionContext) -> LookAhead:
    keys = private_api.keys_to_execute(context.job_def, context.run)
    # Where each step has a process of its own, every one of them would make the same calls.
    if not private_api.runs_in_one_process(context.job_def, context.run) or session.settings.mode == "replay":
        return LookAhead(session, (), [], ())
    addresses = {
        key: [Address(key.to_user_string(), name) for name in _partitions(assets, key, context.run)]
        for key in assets.graph.toposorted_asset_keys
        if key in keys
    }
    candidates = [
        assets.node(key, address.partition)
        for key, own in addresses.items()
        if _may_start_early(assets, key, context.run)
        for address in own
    ]
    parents = {parent for node in candidates for parent in node.parents}
    gated = {parent for parent in parents if _has_blocking_check(assets, assets.keys[parent.asset])}
    return LookAhead(session, [one for own in addresses.values() for one in own], candidates, gated)


def _partitions(assets: Assets, key: dg.AssetKey, run: dg.DagsterRun) -> list[str]:
    positions = assets.partitions(key)
    first, last = private_api.partition_range(run)
    if first not in positions or last not in positions:
        return [""] if "" in positions else []
    return list(positions)[positions[first] : positions[last] + 1]


def _may_start_early(assets: Assets, key: dg.AssetKey, run: dg.DagsterRun) -> bool:
    step = assets.step(key)
    if step is None or (isinstance(step, ModelStep) and step.always_runs):
        return False
    op = assets.graph.get(key).assets_def.op
    is_instructed = private_api.run_config_at(run, "ops", op.name)
    return not (op.pool or is_instructed)


def _has_blocking_check(assets: Assets, key: dg.AssetKey) -> bool:
    return any(assets.graph.get(check).blocking for check in assets.graph.get(key).check_keys)
