"""One step as one Dagster asset."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dagster as dg

from lineage_dagster.assets import private_api
from lineage_dagster.assets.asset_graph import IO_MANAGER_KEY, STEP_METADATA
from lineage_dagster.assets.execution.compute import compute
from lineage_dagster.assets.execution.run_config import CONFIG_SCHEMA
from lineage_dagster.assets.io_manager import STEP_TAG
from lineage_dagster.assets.periods import closing_times, time_in
from lineage_dagster.assets.resource import RESOURCE_KEY
from lineage_dagster.assets.run_tags import VERSIONED_BY_CONTENT
from lineage_dagster.assets.ui import accuracy_check, contract_check
from lineage_dagster.assets.ui.definition import with_presentation
from lineage_dagster.assets.user_location import caller_place
from lineage_dagster.errors import DefinitionError
from lineage_dagster.spec.steps.base import Step
from lineage_dagster.wording import did_you_mean

Key = str | Sequence[str] | dg.AssetKey
Upstream = Key | dg.AssetsDefinition | dg.AssetSpec | dg.AssetIn
Ins = Mapping[str, Upstream]

_DAGSTER_OPTIONS = set(inspect.signature(dg.asset).parameters)
# Dagster asks for a function's signature again and again, which is a tenth of the time to load an asset.
_SIGNATURE = inspect.signature(lambda context, **loaded: None)
_OUR_OPTIONS = (
    "system",
    "schema",
    "validators",
    "recovery",
    "on_conflict",
    "concurrency",
    "tools",
    "types",
    "where",
    "review",
    "min_accuracy",
    "keep_across",
    "revise",
    "cites",
    "explode",
    "chunk_size",
    "pictures",
    "order_by",
    "freeze_after",
)
_OPTIONS_THAT_WE_SET = (
    "name",
    "code_version",
    "io_manager_key",
    "io_manager_def",
    "config_schema",
    "output_required",
    "check_specs",
)


def step_asset(key: Key, step: Step, ins: Ins | None, options: dict[str, Any]) -> dg.AssetsDefinition:
    for name in _OPTIONS_THAT_WE_SET:
        if name in options:
            raise DefinitionError(f"{name}= is set by lineage_dagster. Leave it out.")
    step.has_time_partitions = time_in(options.get("partitions_def")) is not None
    if (freeze_after := options.pop("freeze_after", None)) is not None:
        step.closes_at = closing_times(
            asset_key(key).to_user_string(), freeze_after, options.get("partitions_def")
        )
    if unknown := options.keys() - _DAGSTER_OPTIONS:
        name = min(unknown)
        suggestion = (
            " That is an option of another kind of step. Leave it out."
            if name in _OUR_OPTIONS
            else did_you_mean(name, [*_DAGSTER_OPTIONS, *_OUR_OPTIONS])
        )
        raise DefinitionError(f"{asset_key(key).to_user_string()} takes no {name}=.{suggestion}")
    prefix = options.pop("key_prefix", None)
    full_key = asset_key(key).with_prefix(prefix) if prefix else asset_key(key)
    if "partition_key" in step.variables and "partitions_def" not in options:
        raise DefinitionError(f"{full_key.to_user_string()} uses `partition_key`. Give it a partitions_def.")

    def run_step(context: dg.AssetExecutionContext, **loaded: Any) -> Iterator[Any]:
        yield from compute(context, step, loaded)

    run_step.__annotations__ = {}  # Dagster would take them for the asset's types
    run_step.__signature__ = _SIGNATURE  # type: ignore[attr-defined]
    place = caller_place()
    step.declared_at = f"{place[0].name}, line {place[1]}" if place else ""
    options = with_presentation(step, place, options)
    options["metadata"][STEP_METADATA] = private_api.carry(step)
    options["tags"] = {**(options.get("tags") or {}), **VERSIONED_BY_CONTENT}
    options["op_tags"] = {**(options.get("op_tags") or {}), STEP_TAG: step.kind}
    options["required_resource_keys"] = {*(options.get("required_resource_keys") or ()), RESOURCE_KEY}
    make = dg.asset(
        key=full_key,
        ins=_asset_ins(full_key, step, ins or {}),
        code_version=step.code_version,
        io_manager_key=IO_MANAGER_KEY,
        output_required=not step.may_wait,
        check_specs=contract_check.check_specs(full_key, step) + accuracy_check.check_specs(full_key, step),
        config_schema=CONFIG_SCHEMA if step.is_editable else None,
        **options,
    )
    asset: dg.AssetsDefinition = make(run_step)
    return asset


def asset_key(key: Key | dg.AssetsDefinition | dg.AssetSpec) -> dg.AssetKey:
    if isinstance(key, dg.AssetsDefinition | dg.AssetSpec):
        return key.key
    return dg.AssetKey.from_user_string(key) if isinstance(key, str) else dg.AssetKey.from_coercible(key)


def _asset_ins(key: dg.AssetKey, step: Step, ins: Ins) -> dict[str, dg.AssetIn]:
    for name in ins:
        if name not in step.inputs:
            raise DefinitionError(
                f"{key.to_user_string()} has `{name}` in ins= but never reads it. Use it or move it to deps=."
                + did_you_mean(name, step.inputs)
            )
    asset_ins = {}
    for name in step.inputs:
        given = ins.get(name)
        input_name = private_api.input_name(name)
        if isinstance(given, dg.AssetIn):
            asset_ins[input_name] = given
        elif given is None and input_name == name:
            asset_ins[name] = dg.AssetIn()  # Dagster also looks for the name within the group
        else:
            asset_ins[input_name] = dg.AssetIn(asset_key(given or name))
    read = [given.key or dg.AssetKey([*(given.key_prefix or ()), name]) for name, given in asset_ins.items()]
    if len(set(read)) < len(read):
        raise DefinitionError(f"{key.to_user_string()} reads one asset under two names. Use one of them.")
    return asset_ins
