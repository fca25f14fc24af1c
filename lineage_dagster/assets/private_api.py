"""Every use of something that Dagster does not document. Each has a test of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import dagster as dg
from dagster._core.definitions.assets.graph.asset_graph import AssetGraph
from dagster._core.definitions.metadata.metadata_value import ObjectMetadataValue
from dagster._core.definitions.partitions.context import partition_loading_context
from dagster._core.definitions.utils import DISALLOWED_NAMES
from dagster.components.definitions import LazyDefinitions

__all__ = ["AssetGraph", "partition_loading_context"]

ASSET_JOB = "__ASSET_JOB"
"""The job that holds every asset, however each is partitioned."""


def range_tags(first: str, last: str) -> dict[str, str]:
    """The tags that make one run cover a range of partitions."""
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}


def carry(anything: object) -> Any:
    """A metadata value that holds an object in this process, and only its class's name outside."""
    return ObjectMetadataValue(anything)


def carried(metadata_value: object) -> object:
    return metadata_value.instance if isinstance(metadata_value, ObjectMetadataValue) else None


def input_name(variable: str) -> str:
    """Dagster refuses inputs with some everyday names, such as `input` and `type`."""
    return f"{variable}_" if variable in DISALLOWED_NAMES else variable


def graph_of_job(job: dg.JobDefinition) -> AssetGraph:
    """The whole graph that the job was cut from."""
    graph = job.asset_layer.asset_graph
    while graph.source_asset_graph is not graph:
        graph = graph.source_asset_graph
    return graph


def keys_in_job(job: dg.JobDefinition) -> set[dg.AssetKey]:
    return set(job.asset_layer.selected_asset_keys)


def parent_partitions(
    graph: AssetGraph, child: dg.AssetKey, partition: str, parent: dg.AssetKey
) -> Sequence[str]:
    mapped = graph.get_parent_partition_keys_for_child(partition or None, parent, child)
    return list(mapped.partitions_subset.get_partition_keys())


def listen(instance: dg.DagsterInstance, run_id: str, listener: Callable[[dg.EventLogEntry], None]) -> None:
    """Hear an in-process run's events as they happen."""
    instance.add_event_listener(run_id, listener)


def is_lazy_definitions(found: object) -> bool:
    """Whether this is a function under `@dg.definitions`."""
    return isinstance(found, LazyDefinitions)
