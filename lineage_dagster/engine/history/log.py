"""A result's versions, each with its causes, and the decisions on it."""

import itertools
from typing import NamedTuple

from lineage_dagster.engine.changes import Change
from lineage_dagster.engine.history.diff import causes
from lineage_dagster.spec.address import Address
from lineage_dagster.store import Store
from lineage_dagster.store.lookup import find_version
from lineage_dagster.store.records import Decision, Version


class Log(NamedTuple):
    versions: list[tuple[Version, list[Change]]]
    """Newest first."""
    decisions: list[Decision]


def log(store: Store, address: Address) -> Log:
    decisions = store.decisions.on(address)
    if not decisions:
        find_version(store, address)  # says why there is nothing
    pairs = itertools.pairwise([*store.versions.history(address), None])
    return Log(
        [
            (version, causes(store.content, earlier, version, decisions))
            for version, earlier in pairs
            if version
        ],
        decisions,
    )
