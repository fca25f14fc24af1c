"""The inputs named by `keep_across`, frozen into one value, so that a row can go on being asked with them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from lineage_dagster.engine.calls.unfinished import UnfinishedRuns
from lineage_dagster.engine.inputs import Input, StepRun
from lineage_dagster.engine.past import Past, PastVersion
from lineage_dagster.engine.session import Session
from lineage_dagster.errors import DataError
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.steps.map import MapStep
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.table import Table, cell_text
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Accept, Act
from lineage_dagster.store.records import EntryKind, Link
from lineage_dagster.store.requests import question_of


class KeptInputs:
    def __init__(
        self,
        session: Session,
        step_run: StepRun[MapStep],
        past: Past,
        render: Callable[[str, Mapping[str, Any]], Request],
        is_answered: Callable[[str, Request], bool],
    ) -> None:
        self._store, self._step_run, self._past, self._render = session.store, step_run, past, render
        self._is_answered = is_answered
        self._given = {name: step_run.inputs[name] for name in step_run.step.keep_across}
        self._by_row: dict[str, Value] = {}
        self._by_version: dict[str, Value | None] = {}
        self._variables: dict[str, dict[str, Any]] = {}

    @cached_property
    def now(self) -> Value:
        return _frozen(self._links, self._values)

    def of_row(self, row: str) -> Value:
        """The inputs that a row was last answered with, or today's if it has to be bought anyway."""
        if row not in self._by_row:
            self._by_row[row] = self._as_published(row) or self._as_paid_for(row) or self.now
        return self._by_row[row]

    def variables_for(self, row: str) -> dict[str, Any]:
        return self._variables_of(self.of_row(row))

    def in_version(self, earlier: PastVersion, row: str) -> Value | None:
        if entry := earlier.entry(row, EntryKind.KEPT_ACROSS):
            return self._past.find_value(entry.basis)
        version = earlier.version
        if version.digest not in self._by_version:
            links = [link for link in version.inputs if link.name in self._given]
            values = self._store.content.values(str(link.value) for link in links)
            is_whole = links and all(link.value in values for link in links)
            self._by_version[version.digest] = _frozen(links, values) if is_whole else None
        return self._by_version[version.digest]

    def requests_at(self, row: str, act: Act) -> Iterator[Request]:
        earlier = [self._past.find_value(act.record.inputs.get("kept"))]
        if isinstance(act, Accept) and (base := self._past.find(act.version)):
            earlier.append(self.in_version(base, row))
        return filter(None, (self._request_with(row, kept) for kept in earlier if kept))

    def ask_anew(self, rows: Iterable[str]) -> None:
        self._by_row.update(dict.fromkeys(rows, self.now))

    def leave_out_of_examples(self, row: str, record: Row) -> None:
        """Ask the row with the inputs that it has, but for the examples that are this row."""
        given = {name: _thawed(name, parts) for name, parts in self.of_row(row).plain().items()}.values()
        values = {value.digest: self._without(value, record) for kept in given for value in kept.values}
        self._by_row[row] = _frozen([link for kept in given for link in kept.links], values)

    def _as_published(self, row: str) -> Value | None:
        head = self._past.head
        if head is None or not head.has_answer(row) or (kept := self.in_version(head, row)) is None:
            return None
        if kept == self.now and not self._of_unfinished_runs:
            return kept
        basis = head.request(row)
        request = self._request_with(row, kept)
        if request is None:
            return None
        if any(
            served.digest == basis for served in (request, *self._store.answers.under_lower_limits(request))
        ):
            return kept
        content = self._store.content
        is_decided = head.entry(row, EntryKind.EDIT) or head.entry(row, EntryKind.ACCEPT)
        is_alike = is_decided and question_of(content, request.digest, request.values) == question_of(
            content, basis
        )
        return kept if is_alike else None

    def _as_paid_for(self, row: str) -> Value | None:
        """The inputs with which an unfinished run has had the row answered."""
        for kept in self._of_unfinished_runs:
            if (request := self._request_with(row, kept)) and self._is_answered(row, request):
                return kept
        return None

    @cached_property
    def _of_unfinished_runs(self) -> list[Value]:
        head = self._past.head.version if self._past.head else None
        digests = dict.fromkeys(UnfinishedRuns(self._store, self._past.address, head).runs.values())
        return [kept for kept in map(self._past.find_value, digests) if kept and kept != self.now]

    def _request_with(self, row: str, kept: Value) -> Request | None:
        with suppress(DataError):  # earlier inputs may lack what the prompt reads now
            return self._render(row, self._variables_of(kept))
        return None

    def _variables_of(self, kept: Value) -> dict[str, Any]:
        if kept.digest not in self._variables:
            self._variables[kept.digest] = {
                name: _thawed(name, parts, self._given[name].fan_in).for_template()
                for name, parts in kept.plain().items()
                if name in self._given
            }
        return self._variables[kept.digest]

    def _without(self, value: Value, row: Row) -> Value:
        plain = value.plain()
        is_records = isinstance(plain, list) and all(isinstance(record, dict) for record in plain)
        table = Table.from_records(plain) if is_records else plain
        if not isinstance(table, Table):
            return self._left_whole(value)
        cells = {column_name(name): cell_text(cell).strip() for name, cell in row.items()}
        shared = {n: name for n, name in enumerate(map(column_name, table.columns)) if name in cells}
        ids = set(map(column_name, self._step_run.step.id_columns))
        by_id = {n: name for n, name in shared.items() if name in ids} if ids <= {*shared.values()} else {}
        if not shared:
            return self._left_whole(value)
        others = [
            position
            for position, example in enumerate(table.rows)
            if any(cell_text(example[n]).strip() != cells[name] for n, name in (by_id or shared).items())
        ]
        return Value.of(
            [plain[n] for n in others] if is_records else replace(table, rows=[table.rows[n] for n in others])
        )

    def _left_whole(self, value: Value) -> Value:
        said = (
            f"An input under keep_across= ({', '.join(self._given)}) shares no column with the rows, so a "
            "scored row may be among its own examples. Make it a table with the rows' id column."
        )
        if said not in self._step_run.warnings:
            self._step_run.warnings.append(said)
        return value

    @property
    def _links(self) -> list[Link]:
        return [link for given in self._given.values() for link in given.links if link.value]

    @property
    def _values(self) -> dict[str, Value]:
        return {value.digest: value for given in self._given.values() for value in given.values}


def _frozen(links: Iterable[Link], values: Mapping[str, Value]) -> Value:
    parts: dict[str, list[list[str]]] = {}
    for link in links:
        value = values[str(link.value)]
        parts.setdefault(link.name, []).append([link.partition, value.kind, value.data.decode()])
    return Value.json(parts)


def _thawed(name: str, parts: Sequence[Any], fan_in: bool = False) -> Input:
    values = {partition: Value.from_bytes(kind, text.encode()) for partition, kind, text in parts}
    links = [Link(name, "", partition, None, value.digest) for partition, value in values.items()]
    return Input(links, {value.digest: value for value in values.values()}.__getitem__, fan_in)
