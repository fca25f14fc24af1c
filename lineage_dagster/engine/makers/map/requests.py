"""What each row of a table asks: whether it is picked, and with which of the inputs that are kept across."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from lineage_dagster.engine.makers.editable import EditableMaker
from lineage_dagster.engine.makers.keeps import KEPT_ACROSS
from lineage_dagster.engine.makers.map.kept_inputs import KeptInputs
from lineage_dagster.engine.makers.map.keyed_table import KeyedTable
from lineage_dagster.engine.makers.moving_columns import moving_columns
from lineage_dagster.errors import DataError, UsageError
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.steps.map import ROW, MapStep
from lineage_dagster.spec.template_sandbox import Row
from lineage_dagster.spec.validators import Checked
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision, Version


class RowRequests(EditableMaker[MapStep]):
    @cached_property
    def input_table(self) -> KeyedTable:
        added = [*self.step.added_columns, *self.step.as_shown().output_columns]
        return KeyedTable.of_input(self.step_run.inputs[ROW], self.step.id_column, added)

    @cached_property
    def input_bytes(self) -> bytes:
        stored = self.step_run.inputs[ROW].values
        return stored[0].data if stored and stored[0].kind == "table" else self.input_table.table.to_bytes()

    @cached_property
    def first_input_row(self) -> Table:
        """The others are not parsed for it."""
        return next(Table.in_pieces(self.input_bytes, piece_bytes=1))

    @cached_property
    def asked_rows(self) -> Mapping[str, int]:
        """Those that match `where`, with their positions."""
        positions = self.input_table.positions
        return {row: n for row, n in positions.items() if self.has_row(row)} if self.step.where else positions

    def has_row(self, row: str) -> bool:
        table, where = self.input_table, self.step.where
        if where is None or row not in table.positions:
            return row in table.positions
        if row not in self._matches:
            self._matches[row] = where.matches(row, table.record(row))
        return self._matches[row]

    @cached_property
    def _matches(self) -> dict[str, bool]:
        return {}

    def basis(self, row: str) -> Sequence[Value]:
        return self.request(row).values

    def request(self, row: str) -> Request:
        if not row:
            raise UsageError(f"{self.address} is asked and decided row by row. Name one with --row.")
        return self._request(row)

    def bases_in(self, version: Version) -> Mapping[str, str | None]:
        # Last to first, so that a row's own request wins over its repairs.
        return {entry.scope: entry.basis for entry in reversed(self.trail_of(version)) if entry.basis}

    def inputs_behind(self, row: str, basis: str | None, base: str = "") -> dict[str, Value]:
        if not row:
            return {"kept": self._kept_inputs.now} if self.step.keep_across else {}
        seen = filter(None, [self.version(base)])
        for version in itertools.chain(seen, [None], self.session.store.versions.history(self.address)):
            if version and basis and self.basis_in(version, row) == basis:
                if self.content.lost_from(version):
                    continue
                table, kept = self.table_of(version), self._kept_in(version, row)
            elif version is None and self.can_ask(row) and self._request(row).digest == basis:
                table, kept = self.input_table, self._kept_for(row)
            else:
                continue
            return {"row": Value.of(table.input_row(row)), **({"kept": kept} if kept else {})}
        return {}

    def ask_anew(self, rows: Iterable[str]) -> None:
        if self.step.keep_across:
            self._kept_by_row.update(dict.fromkeys(rows, self._kept_inputs.now))

    def _request(self, row: str) -> Request:
        return self._rendered(row, self._kept_for(row))

    def can_ask(self, row: str) -> bool:
        """One that `where` leaves out may lack what the prompt reads."""
        with suppress(DataError):
            return row in self.input_table.positions and bool(self._request(row))
        return False

    def _rendered(self, row: str, kept: Value | None) -> Request:
        variables = {**self._shared_variables, ROW: self.input_table.record(row)}
        try:
            return self.step.request(variables | self._kept_inputs.variables(kept) if kept else variables)
        except DataError as error:
            raise DataError(f"Row {row}: {error}") from None

    def _with_earlier_inputs(self, row: str, earlier: Iterable[Value | None]) -> Iterator[Request]:
        for kept in filter(None, earlier) if self.step.keep_across else ():
            with suppress(DataError):  # they may lack what the prompt reads now
                yield self._rendered(row, kept)

    def _bases_for(self, row: str, decision: Decision) -> Iterator[Sequence[Value]]:
        yield self.basis(row)
        if self.step.keep_across:
            base = self.version(decision.base) if decision.action == "accept" else None
            earlier = (self._kept_by(decision), self._kept_in(base, row) if base else None)
            yield from (request.values for request in self._with_earlier_inputs(row, earlier))

    def _kept_for(self, row: str) -> Value | None:
        """Those that it had in the head, unless it has to be bought anyway."""
        if self.step.keep_across and row not in self._kept_by_row:
            then, now = self.head and self._kept_in(self.head, row), self._kept_inputs.now
            self._kept_by_row[row] = then if then and then != now and self._stands_with(row, then) else now
        return self._kept_by_row.get(row)

    def _stands_with(self, row: str, kept: Value) -> bool:
        assert self.head
        basis, kinds = (
            self.basis_in(self.head, row),
            self._once(self._entry_kinds, self.head).get(row, {}),
        )
        request = next(self._with_earlier_inputs(row, [kept]), None)
        if request is None or basis is None or "failed" in kinds:
            return False
        if request.digest == basis or any(
            one.digest == basis for one in self.session.store.answers.with_less_room(request)
        ):
            return True
        is_decided = "edit" in kinds or "accept" in kinds
        return is_decided and self.question(request.digest, at_hand=request.values) == self.question(basis)

    def _kept_in(self, version: Version, row: str) -> Value | None:
        if not self.step.keep_across:
            return None
        digest = self._once(self._entry_kinds, version).get(row, {}).get(KEPT_ACROSS)
        return self.stored_value(digest) if digest else self._once(self._kept_inputs.read_by, version)

    def _kept_by(self, decision: Decision) -> Value | None:
        return self.stored_value(digest) if (digest := decision.inputs.get("kept")) else None

    def stored_value(self, digest: str) -> Value | None:
        if (key := ("value", digest)) not in self._read_once:
            self._read_once[key] = self.unstored.get(digest) or self.content.find_value(digest)
        value: Value | None = self._read_once[key]
        return value

    def _entry_kinds(self, version: Version) -> dict[str, dict[str, str]]:
        """By row, the kinds of its entries, each with a basis."""
        kinds: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for entry in self.trail_of(version):
            kinds[entry.scope][entry.kind] = entry.basis
        return dict(kinds)

    def table_of(self, version: Version) -> KeyedTable:
        return self._once(self._table_of, version)

    def _table_of(self, version: Version) -> KeyedTable:
        return KeyedTable.as_asked(self.content, version)

    def _row_to_check(self, row: str, version: Version | None = None) -> Checked:
        if not self.step.contract.reads_row:
            return None
        return (self.table_of(version) if version else self.input_table).input_record(row)

    def _slips(self) -> list[str]:
        def asked(table: Table) -> Request:
            return self.step.request({**self._shared_variables, ROW: Row(next(table.records()))})

        return moving_columns(self.address, self.first_input_row, asked)

    def _asks_alike(self, *rows: Row) -> bool:
        """Whether the rows differ only in what the prompt does not read."""
        try:
            return (
                rows[0] == rows[1]
                or len({self.step.request({**self._shared_variables, ROW: row}).digest for row in rows}) == 1
            )
        except DataError:
            return False

    @cached_property
    def _shared_variables(self) -> dict[str, Any]:
        return self.step_run.variables(leave_out=ROW)

    @cached_property
    def _kept_inputs(self) -> KeptInputs:
        return KeptInputs(self.content, self.step_run)

    @cached_property
    def _kept_by_row(self) -> dict[str, Value]:
        return {}
