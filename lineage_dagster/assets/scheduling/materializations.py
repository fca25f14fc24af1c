"""What the Dagster instance has recorded, set against the store."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import dagster as dg

from lineage_dagster.assets import private_api
from lineage_dagster.assets.asset_graph import AssetGraphView
from lineage_dagster.engine.changes import Change, InputChanged
from lineage_dagster.engine.graph import Graph, Node
from lineage_dagster.spec.address import Address
from lineage_dagster.store.database import batches
from lineage_dagster.store.records import Version

_PAGE = 500


class _Event(NamedTuple):
    position: int
    """Its position in the event log. Clocks differ between machines, and may be set back."""
    run: str
    tags: Mapping[str, str]
    our_data_version: object

    def tag(self, name: str, ending: str = "") -> str | None:
        return self.tags.get(private_api.version_tag(name) + ending)

    @classmethod
    def of(cls, record: dg.EventLogRecord) -> "_Event":
        assert record.asset_materialization
        ours = record.asset_materialization.metadata.get("data_version")
        return cls(
            record.storage_id, record.run_id, record.asset_materialization.tags or {}, ours and ours.value
        )


class LatestMaterializations:
    """The latest materialisation of each node. They are read when one is first needed."""

    def __init__(self, assets: AssetGraphView, graph: Graph) -> None:
        self._assets = assets
        self._graph = graph
        self._shown_as_failed: set[Address] = set()

    @cached_property
    def _events(self) -> dict[Address, _Event]:
        assets = self._assets
        graph = self._graph
        instance = self._assets.open_instance()
        whole = [assets.keys[address.asset] for address in graph if not address.partition]
        events: dict[Address, _Event] = {}
        has_failed = cache(lambda run_id: bool((run := instance.get_run_by_id(run_id)) and run.is_failure))
        for page in batches(whole, _PAGE):
            for key, record, last_run in private_api.latest_records(instance, page):
                if record:
                    events[address := Address(key.to_user_string())] = _Event.of(record)
                    if last_run not in (None, record.run_id) and has_failed(last_run):
                        self._shown_as_failed.add(address)
        for key in whole:
            if not assets.asset(key).can_run:
                self._add_observation(events, instance, key)
        for asset in {address.asset for address in graph if address.partition}:
            events.update(self._latest_by_partition(instance, assets.keys[asset]))
            failed = private_api.failed_partitions(
                instance,
                assets.keys[asset],
                assets.partitions_def(asset),
                list(assets.partitions(assets.keys[asset])),
            )
            self._shown_as_failed.update(Address(asset, partition) for partition in failed)
        return events

    def run_of(self, address: Address) -> str | None:
        return self._events[address].run if address in self._events else None

    def shows(self, head: Version) -> bool:
        """Whether Dagster's last word on it is this version."""
        event = self._events.get(head.address)
        is_shown = event is not None and event.our_data_version == head.data_version
        return is_shown and head.address not in self._shown_as_failed

    def lags(self, node: Node, head: Version | None) -> bool:
        """Whether Dagster would show this node as missing, failed or unsynced, given this head."""
        event = self._events.get(node.address)
        if event is None or node.address in self._shown_as_failed:
            return True
        code_version = (node.step or self._assets.asset(self._assets.keys[node.address.asset])).code_version
        if code_version and event.tag("CODE_VERSION_TAG") != code_version:
            return True
        if node.step and not (head and self.shows(head)):
            return True
        return any(self._has_new_data(node, parent) for parent in self._newer_parents(node))

    def changed_outside(self, addresses: Iterable[Address]) -> dict[Address, Change]:
        """What the store cannot see: a newer parent, where it or its reader is an ordinary asset."""
        changes: dict[Address, Change] = {}
        for node in map(self._graph.__getitem__, addresses):
            if not (watched := self._read_outside_the_store(node)):
                continue
            for parent in filter(watched.__contains__, self._newer_parents(node)):
                # With a code version, as a dbt model has, an asset keeps its data version whatever it holds.
                is_by_content = self._events[parent].tag("DATA_VERSION_IS_USER_PROVIDED_TAG") == "true"
                if not is_by_content or self._has_new_data(node, parent):
                    changes[node.address] = InputChanged(parent, "materialised")
        return changes

    def last_news_for(self, node: Node) -> int:
        return max(self._events[parent].position for parent in self._newer_parents(node))

    def _read_outside_the_store(self, node: Node) -> set[Address]:
        """Python may read any of its `deps` by itself."""
        if node.step is None:
            return set(node.parents)
        edges = node.inputs.values()
        if node.step.always_runs:
            return set(node.parents).difference(*(edge.addresses for edge in edges if edge.is_stored))
        return {parent for edge in edges if not edge.is_stored for parent in edge.addresses}

    def _newer_parents(self, node: Node) -> list[Address]:
        own = self._events.get(node.address)
        events = self._events
        return [
            parent
            for parent in node.parents
            if own and parent in events and events[parent].position > own.position
        ]

    def _has_new_data(self, node: Node, parent: Address) -> bool:
        read = self._events[node.address].tag("INPUT_DATA_VERSION_TAG_PREFIX", f"/{parent.asset}")
        return read != self._events[parent].tag("DATA_VERSION_TAG")

    def _add_observation(
        self, events: dict[Address, _Event], instance: dg.DagsterInstance, key: dg.AssetKey
    ) -> None:
        """A table outside Dagster is often only observed. The version that was seen counts as its content."""
        address = Address(key.to_user_string())
        for record in instance.fetch_observations(key, limit=1).records:
            tags = record.asset_observation.tags if record.asset_observation else {}
            is_latest = address not in events or events[address].position < record.storage_id
            if is_latest and private_api.version_tag("DATA_VERSION_TAG") in tags:
                by_content = {private_api.version_tag("DATA_VERSION_IS_USER_PROVIDED_TAG"): "true"}
                events[address] = _Event(record.storage_id, record.run_id, {**tags, **by_content}, None)

    def _latest_by_partition(
        self, instance: dg.DagsterInstance, key: dg.AssetKey
    ) -> Iterator[tuple[Address, _Event]]:
        missing = private_api.materialized_partitions(instance, key) & self._assets.partitions(key).keys()
        while missing:
            wanted = dg.AssetRecordsFilter(key, asset_partitions=sorted(missing)[:_PAGE])
            records = instance.fetch_materializations(wanted, limit=min(len(missing), _PAGE)).records
            if not records:
                return
            for record in records:  # newest first
                if record.partition_key in missing:
                    missing.remove(record.partition_key)
                    yield (Address(key.to_user_string(), record.partition_key), _Event.of(record))
