"""How much a bundle needs of the earlier tables in which people accepted or kept rows.

Such a table, with its inputs and requests, also holds rows that have been deleted since. So it is left
out where the current version shows the same, and can stand in for it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from lineage_dagster.files.names import column_name
from lineage_dagster.spec.steps.layout import REVIEW_COLUMNS
from lineage_dagster.spec.values.row_ids import row_id
from lineage_dagster.store.content import Content
from lineage_dagster.store.lookup import id_columns_of
from lineage_dagster.store.records import Decision, Version
from lineage_dagster.store.stand_ins import StandIns, covered_rows, has_incorporated, shown_in
from lineage_dagster.store.standing import standing_edits


@dataclass
class SpareBases:
    by_decision: dict[str, Version] = field(default_factory=dict)
    """The base version of each decision that can do without it. Only its record goes into the bundle."""
    requests: set[str] = field(default_factory=set)
    """The requests that answers were accepted for. After a keep, no version need hold them."""
    stand_ins: set[str] = field(default_factory=set)
    """The earlier versions that stand in for a base which this store lacks."""

    def add(self, content: Content, head: Version, decisions: Sequence[Decision]) -> None:
        if not (head.step_class.has_rows and (covered := covered_rows(content, decisions))):
            return
        stand_ins = StandIns(content, head.address, decisions)
        shown = shown_in(content, head)
        is_up_to_date = has_incorporated(head, decisions)
        corrected = standing_edits(decisions)
        current_rows = cache(lambda: _rows_of(content, head))
        for decision, bases in covered:
            if (base := content.record(Version, decision.base)) is None:
                continue
            # A keep that has lapsed is like an answer that is no longer used, which no bundle holds.
            has_lapsed = decision.action == "keep" and is_up_to_date
            not_shown = [] if has_lapsed else [row for row in bases if (decision.digest, row) not in shown]
            accepted = bases if decision.action == "accept" else {}
            self.requests.update(content.values(accepted.values()))
            as_seen = accepted.keys() - corrected.keys()
            if not stand_ins.is_whole(base):
                versions = (stand_ins.find(decision, row) for row in not_shown)
                self.stand_ins.update(version.digest for version in versions if version)
            elif not_shown or not stand_ins.is_whole(head):
                continue
            elif as_seen and not _are_equal(as_seen, _rows_of(content, base), current_rows()):
                continue  # a reviewed table shows the cells that the person saw
            self.by_decision[decision.digest] = base


def _are_equal(rows: Iterable[str], then: dict[str, Any], now: dict[str, Any]) -> bool:
    return all(row in then and then[row] == now.get(row) for row in rows)


def _rows_of(content: Content, version: Version) -> dict[str, Any]:
    """By id, each row's columns, types and cells, without its status and its reviewer."""
    table = content.value(version.unexploded or version.value).plain()
    id_columns = id_columns_of(content, version)
    names = list(map(column_name, table.columns))
    if not id_columns or not set(id_columns) <= set(names):
        return {}
    indexes = list(map(names.index, id_columns))
    end = -len(REVIEW_COLUMNS) if "review" in version.parts else None
    columns = table.columns[:end]
    # As text, because to Python 1, 1.0 and True are equal.
    return {row_id([row[n] for n in indexes]): (columns, table.types, repr(row[:end])) for row in table.rows}
