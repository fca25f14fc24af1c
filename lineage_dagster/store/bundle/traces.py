"""Traces as they go into a bundle.

For older stores: a trace that an earlier release recorded may hold keys in its bodies.
"""

import os
from collections.abc import Iterable

from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import Store
from lineage_dagster.store.reachability import Checked
from lineage_dagster.store.records import Record
from lineage_dagster.store.trace_copies import copies_without_keys, has_key_in_command
from lineage_dagster.store.trace_keys import Keys
from lineage_dagster.store.traces import Trace


class CleanedContent:
    """The store's content, and copies of the parts of traces that hold keys. The store is not changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._copies = Checked()
        self.withheld: dict[str, str] = {}
        """The kind of each command that holds a key. A trace is named by it, so it can have no copy."""

    def parts_of(self, trace: str) -> list[str]:
        content = self._store.content
        keys = Keys(os.environ)
        parts = self._store.traces.parts(trace)
        copies = copies_without_keys(content, content.records(Record, parts).values(), keys)
        self._copies.all_records |= {part.digest: part for part in copies.parts.values()}
        self._copies.all_values |= {value.digest: value for value in copies.values}
        if (record := content.record(Trace, trace)) and has_key_in_command(content, record, keys):
            self.withheld[record.command] = "text"
        return [copies.parts[part].digest if part in copies.parts else part for part in parts]

    def records(self, kind: type[Record], digests: Iterable[str]) -> dict[str, Record]:
        wanted = list(digests)
        return self._store.content.records(kind, wanted) | self._copies.records(kind, wanted)

    def values(self, digests: Iterable[str]) -> dict[str, Value]:
        wanted = [digest for digest in digests if digest not in self.withheld]
        return self._store.content.values(wanted) | self._copies.values(wanted)
