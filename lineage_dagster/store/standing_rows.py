"""The rows that people have accepted or kept, and the versions that hold their answers.

A decision names a whole version as its base. If that was erased, or left out of a bundle, any version
that shows a row under the decision has the same answer for it, and stands in for the base.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from operator import attrgetter

from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digest
from lineage_dagster.spec.values.table import lines_of
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Decision, Entry, Version


class StandIns:
    """The stand-ins of one asset and partition. Nothing is read until one is asked for."""

    def __init__(
        self, content: Content, address: Address, decisions: Sequence[Decision], going: Collection[str] = ()
    ) -> None:
        """`going` names values that are about to be erased."""
        self._content, self._partition, self._going = content, address.partition, going
        self._assets = {address.asset, *(decision.asset for decision in decisions)}  # with its old keys

    def find(self, decision: Decision, row: str) -> Version | None:
        """The newest that is whole."""
        return self._by_decision.get((decision.digest, row))

    def is_whole(self, version: Version) -> bool:
        parts = (version.value, version.unexploded, version.trail)
        return not (any(part in self._going for part in parts) or self._content.lost_from(version))

    @cached_property
    def _by_decision(self) -> dict[tuple[str, str], Version]:
        versions = self._content.versions_of(self._assets, self._partition)
        found: dict[tuple[str, str], Version] = {}
        seen: set[bytes] = set()  # most lines of a trail are in the next one too
        for version in sorted(filter(self.is_whole, versions), key=attrgetter("created"), reverse=True):
            lines = _decided_lines(self._content, version) - seen
            seen |= lines
            for pair in _decided_rows(lines):
                found.setdefault(pair, version)
        return found


def shown_in(content: Content, version: Version) -> set[tuple[str, str]]:
    """Each acceptance or keep that the version shows, with a row that it shows it for."""
    return set(_decided_rows(_decided_lines(content, version)))


def covered_rows(content: Content, decisions: Sequence[Decision]) -> list[tuple[Decision, dict[str, str]]]:
    """Each acceptance and keep, with its rows and their bases. A later decision on a row ends the former."""
    covered = []
    ended: set[str] = set()
    for decision in reversed(decisions):
        if decision.action in ("edit", "drop", "reroll"):
            ended.add(decision.row)
        elif decision.action in ("accept", "keep") and (table := content.find_value(decision.value)):
            rows = table.plain().rows
            is_keep = decision.action == "keep"
            covered.append((decision, {row: basis for row, basis in rows if is_keep or row not in ended}))
    return covered


def has_taken_in(head: Version | None, decisions: Sequence[Decision]) -> bool:
    """Whether the head was made under all of these decisions."""
    binding = [decision.digest for decision in decisions if decision.is_binding]
    return head is not None and head.decided == (digest("decisions", binding) if binding else None)


def _decided_lines(content: Content, version: Version) -> set[bytes]:
    trail = content.find_value(version.trail)
    lines = lines_of(trail.data)[1:] if trail else []
    return {line for line in lines if b',"accept",' in line or b',"keep",' in line}


def _decided_rows(lines: Collection[bytes]) -> Iterator[tuple[str, str]]:
    entries = (Entry(*json.loads(line)) for line in lines)
    return ((entry.record, entry.scope) for entry in entries if entry.kind in ("accept", "keep"))
