"""Nodes grouped into Dagster runs, each of which can hold one partition."""

from collections.abc import Sequence
from dataclasses import dataclass

from lineage_dagster.assets.graph import Assets
from lineage_dagster.engine.graph import Graph
from lineage_dagster.spec.address import Address


@dataclass(frozen=True)
class Wave:
    addresses: list[Address]
    partition: str | None


def next_wave(assets: Assets, graph: Graph, pending: Sequence[Address]) -> Wave:
    """As many of the pending nodes as one run can hold, given that the others have yet to run."""
    left_behind: set[Address] = set()
    addresses, first = [], None
    for address in pending:
        fits = (
            not address.partition
            or first is None
            or (address.partition, assets.partitions_def(address.asset))
            == (first.partition, assets.partitions_def(first.asset))
        )
        if fits and left_behind.isdisjoint(graph[address].parents):
            addresses.append(address)
            first = first or (address if address.partition else None)
        else:
            left_behind.add(address)
    return Wave(addresses, first.partition if first else None)
