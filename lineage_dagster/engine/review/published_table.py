"""A version of a table, with each row marked as failed, edited, changed and so on."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from lineage_dagster.engine.history.describe import Place
from lineage_dagster.engine.history.diff import Diff
from lineage_dagster.engine.makers.map.keyed_table import KeyedTable
from lineage_dagster.engine.review.rows import Rows, ShownRow
from lineage_dagster.errors import UsageError
from lineage_dagster.spec.request import Message
from lineage_dagster.spec.values.image import Image, is_image
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Decision, Entry, Version
from lineage_dagster.store.requests import stored_request


class RowDetail(NamedTuple):
    row: ShownRow
    reviewer: str
    prompt: list[Message]
    """As it was sent."""
    place: Place | None
    images: list[Image]


class PublishedTable:
    def __init__(
        self,
        content: Content,
        version: Version,
        conflicts: Collection[str] = (),
        trail: list[Entry] | None = None,
    ) -> None:
        self.version, self._content = version, content
        self._reviewers: dict[str, str] = {}
        self._bases: dict[str, str] = {}
        value = content.value(version.value)
        self.keyed = KeyedTable.of_version(content, version) if version.step_class.has_rows else None
        marks = {"changed": _changed_rows(content, version, value)}
        if self.keyed is None:
            self.rows = Rows(value.plain(), marks=marks)
            return
        marks = self._marks(content.trail(version) if trail is None else trail, conflicts) | marks
        self.rows = Rows(
            self.keyed.table, self.keyed.id_index or 0, self.keyed.outputs, marks | {"unpublished": []}
        )

    def asked(self, row: str) -> str:
        """The row whose answer this one shows. They differ only under `explode`."""
        return self.keyed.parents.get(row, row) if self.keyed else row

    def positions(self, asked: Iterable[str]) -> list[int]:
        """Of all that show the answers to these rows."""
        keyed = self.keyed
        if keyed and keyed.parents:
            asked = (item for row in asked for item in self._items.get(row, ()))
        return [keyed.positions[row] for row in asked if keyed and row in keyed.positions]

    def position_of(self, row: str, presumed: int = -1) -> int:
        """A table that is not asked row by row may repeat an id, and so goes by position."""
        if self.keyed:
            self.keyed.row(row)
            return self.keyed.positions[row]
        if not 0 <= presumed < len(self.rows):
            raise UsageError(f"{self.version.address} has no such row now. Load the page again.")
        return presumed

    def detail(self, position: int) -> RowDetail:
        shown, cells = self.rows.row(position), self.rows.cells(position)
        asked, record = self.asked(shown.id), dict(zip(self.rows.columns, cells, strict=True))
        request = stored_request(self._content, self._bases.get(asked))
        place = Place(*map(record.__getitem__, Place._fields)) if record.keys() >= {*Place._fields} else None
        images = [
            one for cell in cells for one in (cell if isinstance(cell, list) else [cell]) if is_image(one)
        ]
        return RowDetail(
            shown, self._reviewers.get(asked, ""), request.messages if request else [], place, images
        )

    @property
    def reviewers(self) -> dict[int, str]:
        return {n: name for row, name in self._reviewers.items() for n in self.positions([row])}

    def show(self, asked: str, marks: dict[str, bool], reviewer: str) -> None:
        """Mark a row as it stands since this version."""
        self._reviewers[asked] = reviewer
        for position in self.positions([asked]):
            self.rows.mark(position, marks)

    def _marks(self, trail: list[Entry], conflicts: Collection[str]) -> dict[str, list[int]]:
        by_kind: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for entry in reversed(trail):  # so that a row's own request wins over its repairs
            by_kind[entry.kind][entry.scope] = entry.record
            if entry.basis:
                self._bases[entry.scope] = entry.basis
        decided, failed = by_kind["accept"] | by_kind["edit"], by_kind["failed"]
        decisions = self._content.records(Decision, set(decided.values()))
        self._reviewers = {row: decisions[one].written_by for row, one in decided.items() if one in decisions}
        rows: dict[str, Iterable[str]] = {
            "conflict": conflicts,
            "failed": failed,
            "unreviewed": (row for row in self._bases if row not in decided and row not in failed),
            "edited": by_kind["edit"],
            "accepted": by_kind["accept"],
        }
        return {mark: self.positions(marked) for mark, marked in rows.items()}

    @cached_property
    def _items(self) -> dict[str, list[str]]:
        return self.keyed.items() if self.keyed else {}


def changed_cells(compared: Diff) -> Rows:
    cells: list[list[Any]] = [
        [cell.row, cell.column or f"the row was {cell.change}", cell.old, cell.new]
        for cell in compared.cells or ()
    ]
    return Rows(Table(["row", "column", "before", "after"], cells))


def _changed_rows(content: Content, version: Version, value: Value) -> list[int]:
    """Those that the last version with another value did not have just so. A stored row is one line."""
    earlier = content.record(Version, version.previous)
    while earlier and earlier.value == version.value:
        earlier = content.record(Version, earlier.previous)
    if not (before := content.value_of(earlier)):
        return []
    known, lines = set(before.data.splitlines()), itertools.islice(value.data.splitlines(), 1, None)
    return [position for position, line in enumerate(lines) if line not in known]
