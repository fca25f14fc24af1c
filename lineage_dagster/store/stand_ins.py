"""The rows that people have accepted or kept, and the versions that hold their answers.

A decision names a whole version as its base. If that was erased, or left out of a bundle, any version
that shows a row under the decision has the same answer for it, and stands in for the base.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from operator import attrgetter

from lineage_dagster.spec.address import Address
from lineage_dagster.spec.values.table import lines_of
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Decision, Entry, Version
from lineage_dagster.store.standing import RowStanding, Standing, decisions_digest


class StandIns:
    """The stand-ins of one asset and partition. Nothing is read until one is asked for."""

    def __init__(
        self, content: Content, address: Address, decisions: Sequence[Decision], going: Collection[str] = ()
    ) -> None:
        """`going` names values that are about to be erased."""
        self._content, self._going = content, going
        self._partition = address.partition
        self._assets = {address.asset, *(decision.asset for decision in decisions)}  # with its old keys

    def find(self, decision: Decision, row: str) -> Version | None:
        """The newest whole version that shows the row under this decision."""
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
    """Each acceptance and keep, with the rows that it still covers and their requests."""
    standing = Standing(decisions)
    covered = []
    for keep in standing.keeps:
        if table := content.find_value(keep.rows):
            covered.append((keep.record, dict(table.plain().rows)))
    for position, acceptance in enumerate(standing.acceptances):
        if table := content.find_value(acceptance.rows):
            base = content.record(Version, acceptance.version)
            has_lists = bool(base and base.unexploded)
            rows = table.plain().rows
            bases = {row: basis for row, basis in rows if _may_count(position, standing.of(row), has_lists)}
            covered.append((acceptance.record, bases))
    return covered


def _may_count(position: int, row: RowStanding, has_lists: bool) -> bool:
    """Whether that acceptance is in force or can come back. In a list it outlasts the edit of an item."""
    if has_lists:
        return position >= row.acceptances_withdrawn
    return not row.has_ended(position) or row.has_displaced(position)


def has_incorporated(head: Version | None, decisions: Sequence[Decision]) -> bool:
    """Whether the head was made under all of these decisions."""
    return head is not None and head.decided == decisions_digest(decisions)


def _decided_lines(content: Content, version: Version) -> set[bytes]:
    trail = content.find_value(version.trail)
    lines = (line for block in trail.row_blocks() for line in lines_of(block)) if trail else ()
    return {line for line in lines if b',"accept",' in line or b',"keep",' in line}


def _decided_rows(lines: Collection[bytes]) -> Iterator[tuple[str, str]]:
    entries = (Entry(*json.loads(line)) for line in lines)
    return ((entry.record, entry.scope) for entry in entries if entry.kind in ("accept", "keep"))
