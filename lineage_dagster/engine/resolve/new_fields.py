"""The fields that a schema has gained since a row was corrected, accepted or kept."""

from collections.abc import Iterable

from lineage_dagster.engine.past import Past
from lineage_dagster.engine.resolve.acceptances import Acceptances
from lineage_dagster.engine.resolve.keeps import Keeps, KeptRow
from lineage_dagster.engine.steps.rows import Rows
from lineage_dagster.spec.renamed_fields import is_part_of, new_fields
from lineage_dagster.store.acts import Edit
from lineage_dagster.store.standing import Standing


class NewFields:
    def __init__(
        self, rows: Rows, past: Past, standing: Standing, acceptances: Acceptances, keeps: Keeps
    ) -> None:
        self._rows, self._past, self._standing = rows, past, standing
        self._acceptances, self._keeps = acceptances, keeps
        self._by_row: dict[str, list[str]] = {}
        self._kept_whole: set[str] = set()

    def of(self, row: str) -> list[str]:
        """Those that nobody has seen in this row."""
        if not (row and self._standing.acts and self._rows.schema):
            return []
        if row not in self._by_row:
            gained = self._gained(row)
            if gained and (kept := self._keep_of_the_accepted_cells(row)):
                self._kept_whole.add(row)
                gained = new_fields(kept.version.schema, self._rows.schema)
            self._by_row[row] = self._not_in(self._written(row), gained) if gained else []
        return self._by_row[row]

    def is_kept_whole(self, row: str) -> bool:
        """Whether a keep holds the row's accepted cells together with those that it has gained since."""
        self.of(row)
        return row in self._kept_whole

    def to_ask(self, row: str) -> list[str]:
        """Those that the model is to fill. A kept correction holds the cells that it was shown with."""
        return self._not_in(self._standing.of(row).edit, self.of(row))

    def _keep_of_the_accepted_cells(self, row: str) -> KeptRow | None:
        act = None if self._standing.of(row).edit else self._acceptances.in_force(row)
        if not (act and (kept := self._keeps.find(row))):
            return None
        accepted = self._acceptances.answer(row, act)
        whole = kept.version.answer_under(self._rows.schema, kept.row)
        return kept if accepted != whole and is_part_of(accepted, whole) else None

    def _not_in(self, edit: Edit | None, fields: list[str]) -> list[str]:
        """A null that was there when the row was written is only the field's default."""
        if not (edit and fields and (written := self._written(edit.row))):
            return fields
        cells, first_cells = (self._past.value(made.value).plain() for made in (edit, written))
        return [name for name in fields if name not in cells or (cells[name] is None and name in first_cells)]

    def _written(self, row: str) -> Edit | None:
        """An edit that was only carried over names no version, and has not been looked at again."""
        if not (edits := self._standing.of(row).edits):
            return None
        if edits[-1].record.base:
            return edits[-1]
        chain = self._standing.edits_behind(row, edits[-1].digest)
        return next((edit for edit in reversed(chain) if edit.record.base), edits[0])

    def _gained(self, row: str) -> list[str]:
        """The fields that have come since the row's decided answer was written and seen."""
        if not self._rows.is_asked(row):
            return []
        now = self._rows.schema
        if written := self._written(row):
            if not isinstance(self._past.value(written.value).plain(), dict):
                return []
            kept = self._standing.of(row).edits[-1]
            edits = [written] if written is kept else [written, kept]
            earlier = (edit for edit in edits if not self._is_todays(row, edit.basis.digest))
            return self._in_order(new_fields(self._past.schema_of(edit, now, kept), now) for edit in earlier)
        for acceptance in self._acceptances.of(row):
            if self._acceptances.applies(row, acceptance):
                if not (version := self._past.behind(acceptance.act, row)):
                    return []
                # A keep may have carried the acceptance to another schema than its version's.
                basis = acceptance.basis.digest
                asked = now if self._is_todays(row, basis) else self._past.schema_asked_in(basis) or now
                return self._in_order([new_fields(version.schema, asked), new_fields(asked, now)])
        kept_row = self._keeps.find(row)
        return new_fields(kept_row.version.schema, now) if kept_row else []

    def _is_todays(self, row: str, basis: str | None) -> bool:
        return basis == self._rows.basis(row)[0].digest

    def _in_order(self, lists: Iterable[list[str]]) -> list[str]:
        fields = {name for names in lists for name in names}
        return [name for name in self._rows.schema.get("properties", {}) if name in fields]
