"""The documents that a step's stored versions hold."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from lineage_dagster.spec.address import Address
from lineage_dagster.spec.chunks import Chunk
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import Store
from lineage_dagster.store.records import Entry, Version, trail_entries

_VERSIONS_REMEMBERED = 20
_MOST_CONTENTS_SEARCHED_FOR = 20


class Known(NamedTuple):
    """One document, as a version has it."""

    name: str
    """What its rows' ids start with: the path at which it was first seen."""
    content: str
    """The value that holds its paragraphs and images."""
    rows: list[Chunk]
    chunk_size: int | None

    @property
    def text(self) -> str:
        return "\n\n".join(row.text for row in self.rows)


class Earlier:
    def __init__(self, store: Store, address: Address, kind: str, head: Version | None) -> None:
        self._content, self._kind = store.content, kind
        # A new namespace goes on from the others, so that it asks what they have paid for.
        self._last = head or max(
            store.versions.in_any_namespace(address), key=lambda version: version.created, default=None
        )

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """By path, the content and the reading of each file in the last version."""
        return {
            entry.scope: entry for version in self._versions[:1] for entry in self._content.trail(version)
        }

    @cached_property
    def documents(self) -> dict[str, Known]:
        """By path, those of the last version that have rows."""
        return self._documents_in(self._versions[0], self.entries) if self._versions else {}

    def come_back(self, contents: Mapping[str, str]) -> dict[str, Known]:
        """By path, each file that a recent version had with this very content, as after a revert."""
        if not contents:
            return {}
        found: dict[str, Known] = {}
        for version in self._versions[1:]:
            trail = self._content.find_value(version.trail)
            # For a few contents, a search of the bytes is far quicker than parsing them.
            are_few = len(contents) <= _MOST_CONTENTS_SEARCHED_FOR
            if trail and are_few and not any(content.encode() in trail.data for content in contents.values()):
                continue
            entries = {
                entry.scope: entry
                for entry in trail_entries(trail)
                if contents.get(entry.scope) == entry.basis
            }
            if entries.keys() - found.keys():
                found = self._documents_in(version, entries) | found
        return found

    @cached_property
    def _versions(self) -> list[Version]:
        """Newest first, without those that were pruned or erased."""
        recent = itertools.islice(self._history(), _VERSIONS_REMEMBERED)
        return [
            version
            for version in recent
            if version.kind == self._kind and not self._content.lost_from(version)
        ]

    def _history(self) -> Iterator[Version]:
        version = self._last
        while version:
            yield version
            version = self._content.record(Version, version.previous)

    def _documents_in(self, version: Version, entries: Mapping[str, Entry]) -> dict[str, Known]:
        chunk_size = (self._content.find_value(version.parts["chunk_size"]) or Value.json(None)).plain()
        by_path = defaultdict(list)
        for row in map(Chunk._make, self._content.value(version.value).plain().rows):
            if row.path in entries:
                by_path[row.path].append(row)
        return {
            path: Known(
                rows[0].id.rpartition("#")[0] if chunk_size else rows[0].id,
                entries[path].basis,
                rows,
                chunk_size,
            )
            for path, rows in by_path.items()
        }
