"""What a step's stored versions show, row by row. Each is read once."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from lineage_dagster.engine.calls.recovery import Writer
from lineage_dagster.engine.results import Trail
from lineage_dagster.engine.tables.excerpts import entries_in, rows_in
from lineage_dagster.engine.tables.keyed_table import KeyedTable, layout_of
from lineage_dagster.engine.tables.no_answer import is_marked_in_conflict
from lineage_dagster.errors import StoreError, UsageError
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import short
from lineage_dagster.spec.renamed_fields import (
    last_name_of,
    new_fields,
    renamed_fields,
    renamed_if_it_fits,
    renamed_where_clear,
    with_removed,
)
from lineage_dagster.spec.spend import NOTHING
from lineage_dagster.spec.steps.layout import Layout
from lineage_dagster.spec.templates.sandbox import Row
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import Store
from lineage_dagster.store.acts import Accept, Act, Correction, OnManyRows
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import ATTEMPTS, Answer, Entry, EntryKind, Span, Version
from lineage_dagster.store.requests import stored_request
from lineage_dagster.store.stand_ins import StandIns

_NOT_OF_THE_ANSWER = (
    EntryKind.KEEP,
    EntryKind.ACCEPT,
    EntryKind.KEPT_ACROSS,
    EntryKind.NEW_FIELDS,
    EntryKind.CITATIONS,
    EntryKind.REVISION,
)
_MOST_TABLES_LOOKED_BACK = 20


class Authorship(NamedTuple):
    """How a row's text came to be. A version has these as fields, and a table in its trail."""

    edit: str = ""
    """The decision whose value it is."""
    revises: str = ""
    took_in: str = ""
    spans: Sequence[Span] = ()
    decided: str = ""
    """In a table, one digest over the decisions on this row."""


class PastVersion:
    """One version. A text is its one row "" .

    Many versions may each be named by a few acceptances or keeps. The rows that those cover are read
    together, and the rest only if one of them is asked for.
    """

    def __init__(self, content: Content, version: Version, covered: set[str] | None = None) -> None:
        self.version, self._content = version, content
        self._has_rows = version.step_class.has_rows
        self._covered = set() if covered is None else covered
        self._covered_entries: dict[str, list[Entry]] = {}
        self._covered_tables: dict[str, KeyedTable] = {}
        self._answers: dict[str, Answer] = {}
        self._providers: dict[str, str] = {}

    @cached_property
    def is_lost(self) -> bool:
        return bool(self._content.lost_from(self.version))

    @cached_property
    def schema(self) -> Any:
        """The schema of one row's answer."""
        if "evidence" in self.version.parts:
            return self.layout.schema
        part = self._content.find_value(self.version.parts.get("schema"))
        return part.plain() if part else None

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self._content, self.version)

    @cached_property
    def table(self) -> KeyedTable:
        """The version's table with a row for each request, even under `explode`."""
        return KeyedTable.as_asked(self._content, self.version)

    @cached_property
    def shown(self) -> KeyedTable:
        """The version's table as people see it."""
        return KeyedTable.of_version(self._content, self.version) if self.version.unexploded else self.table

    @property
    def rows(self) -> Collection[str]:
        return self.table.positions if self._has_rows else [""]

    @cached_property
    def entries(self) -> Mapping[str, list[Entry]]:
        """The trail's entries by row. Those of a task's nodes all belong to its one row."""
        by_row = defaultdict(list)
        for entry in self._content.trail(self.version):
            by_row[entry.scope if self._has_rows else ""].append(entry)
        return dict(by_row)

    def expect(self, rows: Iterable[str]) -> None:
        """These rows are about to be asked for, and can be read without the rest."""
        self._covered.update(rows)

    def entries_of(self, row: str) -> Sequence[Entry]:
        if not self._is_read_alone(row, "entries"):
            return self.entries.get(row, ())
        if row not in self._covered_entries:
            trail = self._content.find_value(self.version.trail)
            self._covered_entries = entries_in(trail, self._covered)
        return self._covered_entries[row]

    def table_with(self, row: str) -> KeyedTable:
        """The version's table, or a part of it that holds this row."""
        if not self._is_read_alone(row, "table"):
            return self.table
        if row not in self._covered_tables:
            version = self.version
            result = self._content.value(version.unexploded or version.value)
            part = rows_in(result, self.layout, str(version.address), self._covered)
            self._covered_tables = dict.fromkeys(self._covered, part)
        part = self._covered_tables[row]
        return part if row in part.positions else self.table

    def entry(self, row: str, kind: EntryKind) -> Entry | None:
        return next((entry for entry in self.entries_of(row) if entry.kind == kind), None)

    def shows(self, act: Act, row: str) -> bool:
        return any(entry.record == act.digest for entry in self.entries_of(row))

    def flags(self, row: str) -> bool:
        """Whether its table marks the decision on this row as in conflict."""
        is_decided = self._has_rows and (self.entry(row, EntryKind.EDIT) or self.entry(row, EntryKind.ACCEPT))
        return bool(
            is_decided and row in self.rows and is_marked_in_conflict(self.layout, self.table.row(row))
        )

    def request(self, row: str) -> str | None:
        """What the row rested on. Its own request comes before its repairs."""
        if not self._has_rows:
            return self.version.basis
        return next((entry.basis for entry in self.entries_of(row) if entry.basis), None)

    def has_answer(self, row: str) -> bool:
        return not self._has_rows or bool(self.request(row) and not self.entry(row, EntryKind.FAILED))

    def answer(self, row: str) -> Value | None:
        """The part of its value that a row's answer, or an edit of it, stands for."""
        with suppress(UsageError, StoreError):
            if not self._has_rows:
                return self._content.value(self.version.value)
            table = self.table_with(row)
            return self.layout.answer_in(table.row(row)[table.outputs])
        return None

    def answer_under(self, schema: Any, row: str) -> Value | None:
        """A row's answer, with its fields renamed as far as that schema has renamed them."""
        answer = self.answer(row)
        return answer and renamed_if_it_fits(answer, self.schema, schema)

    def authorship(self, row: str) -> Authorship:
        version = self.version
        if not self._has_rows:
            return Authorship(version.edit or "", version.revises, version.took_in, version.spans)
        edit, revision = self.entry(row, EntryKind.EDIT), self.entry(row, EntryKind.REVISION)
        stored = self._content.find_value(revision.basis) if revision else None
        fields = stored.plain() if stored else {}
        spans = [Span(*span) for span in fields.pop("spans", ())]
        return Authorship(edit.record if edit else "", spans=spans, **fields)

    def trail(self, row: str) -> Trail:
        """What that row's answer was first made from."""
        return self.trail_of(
            [entry for entry in self.entries_of(row) if entry.kind not in _NOT_OF_THE_ANSWER]
        )

    def trail_of(self, entries: list[Entry]) -> Trail:
        """Some of its entries, with what they cost and who wrote them."""
        if not self._answers:
            self._read_answers(entry for covered in self._covered for entry in self.entries_of(covered))
        self._read_answers(entries)
        bought = [(entry, self._answers[entry.record]) for entry in entries if entry.record in self._answers]
        cost = sum((answer.spend for _, answer in bought), NOTHING)
        return Trail(entries, cost, {self.writer(answer) for entry, answer in bought if not entry.problem})

    def writer(self, answer: Answer) -> Writer:
        if answer.model not in self._providers:
            request = stored_request(self._content, answer.request)
            self._providers[answer.model] = request.settings["provider"] if request else "unknown"
        return Writer(answer.model, self._providers[answer.model], answer.seed)

    def _is_read_alone(self, row: str, whole: str) -> bool:
        """`whole` names the cached property that has every row, once it has been read."""
        return self._has_rows and row in self._covered and whole not in vars(self)

    def _read_answers(self, entries: Iterable[Entry]) -> None:
        calls = {entry.record for entry in entries if entry.kind in ATTEMPTS and entry.record}
        if unread := [record for record in calls if record not in self._answers]:
            self._answers |= self._content.records(Answer, unread)


class Past:
    """The versions of one asset and partition, and the values that decisions on it point to."""

    def __init__(self, store: Store, address: Address, head: Version | None) -> None:
        self.store, self.content, self.address = store, store.content, address
        self._versions: dict[str, PastVersion | None] = {}
        self._values: dict[str, Value | None] = {}
        self._covered: dict[str, list[list[str]]] = {}
        self._covered_in: defaultdict[str, set[str]] = defaultdict(set)
        """By version, the rows that the acceptances and keeps read so far cover in it."""
        self._acceptances: list[Accept] = []
        self._accepted: dict[str, list[tuple[int, str]]] = {}
        self.unstored: dict[str, Value] = {}
        """People's words that reach the store only with the version that shows them."""
        self.new_bases: set[Value] = set()
        """What such words rest on, where no version has stored it."""
        self.head = self.of(head) if head else None

    def of(self, version: Version) -> PastVersion:
        if not (past := self._versions.get(version.digest)):
            past = PastVersion(self.content, version, self._covered_in[version.digest])
            self._versions[version.digest] = past
        return past

    def find(self, digest: str | None) -> PastVersion | None:
        if digest and digest not in self._versions:
            version = self.content.record(Version, digest)
            self._versions[digest] = self.of(version) if version else None
        return self._versions.get(digest or "")

    def history(self) -> Iterator[PastVersion]:
        """The versions, from the head back."""
        return map(self.of, self.store.versions.history(self.address))

    def history_of(self, row: str) -> Iterator[PastVersion]:
        """The versions to look through for a row's earlier texts. Each table has to be read, so few are."""
        return itertools.islice(self.history(), _MOST_TABLES_LOOKED_BACK if row else None)

    def find_value(self, digest: str | None) -> Value | None:
        if not digest or digest in self.unstored:
            return self.unstored.get(digest or "")
        if digest not in self._values:
            self._values[digest] = self.content.find_value(digest)
        return self._values[digest]

    def read_ahead(self, digests: Iterable[str]) -> None:
        """Fetch these values together, which costs far less than a query for each."""
        if unread := {digest for digest in digests if digest not in self._values}:
            self._values |= self.content.values(unread)

    def value(self, digest: str) -> Value:
        return self.find_value(digest) or self.content.value(digest)  # which says why it is absent

    def input_of(self, correction: Correction) -> Row | None:
        """The cells that it was made on. For older stores: an edit of format 1 does not name them."""
        cells = self.find_value(correction.input_row)
        return Row(next(cells.plain().records())) if cells else None

    def covered_by(self, act: OnManyRows) -> list[list[str]]:
        """The rows of a keep or an acceptance, each with the request on which it is to stand."""
        if act.digest not in self._covered:
            self._covered[act.digest] = rows = self.value(act.rows).plain().rows
            self._covered_in[act.version].update(row for row, _ in rows)
        return self._covered[act.digest]

    def accepted_by(self, acceptances: list[Accept]) -> Mapping[str, list[tuple[int, str]]]:
        """For each row, the position and request of each acceptance of it, oldest first.

        A list that grows is indexed only once, so this may hold positions past the end of a shorter one.
        """
        shared = min(len(acceptances), len(self._acceptances))
        if acceptances[:shared] != self._acceptances[:shared]:
            self._acceptances = []
            self._accepted = {}
        new = acceptances[len(self._acceptances) :]
        self.read_ahead(act.rows for act in new)
        for act in new:
            for row, request in self.covered_by(act):
                self._accepted.setdefault(row, []).append((len(self._acceptances), request))
            self._acceptances.append(act)
        return self._accepted

    def schema_asked_in(self, basis: str | None) -> Any:
        """None where that is no request, or has no schema."""
        request = stored_request(self, basis, self.new_bases)
        return request.settings["schema"] if request else None

    def schema_of(self, correction: Correction, today: Any, carried: Correction | None = None) -> Any:
        """The schema that it was made under. `carried` is the same correction as it was last kept."""
        then = self.schema_asked_in(correction.basis.digest)
        if not (correction.row and (pairs := renamed_fields(then, today))):
            return then
        latest = carried or correction
        unrelated = [old for old, new in pairs.items() if self._may_be_two_fields(latest, then, old, new)]
        return with_removed(then, {*unrelated, *self.fields_replaced(then, today)})

    def fields_replaced(self, then: Any, today: Any) -> list[str]:
        """The fields that look renamed between these schemas, but were not in the versions between."""
        if not (pairs := renamed_fields(then, today)):
            return []
        since = itertools.takewhile(lambda schema: schema != then, self._schemas)
        schemas = [then, *reversed(list(since)), today]
        return [old for old, new in pairs.items() if last_name_of(old, schemas) != new]

    def showing_completed(self, correction: Correction) -> PastVersion | None:
        """The head, if it shows the correction with cells for new fields."""
        row, head = correction.row, self.head
        is_completed = head and head.shows(correction, row) and head.entry(row, EntryKind.NEW_FIELDS)
        return head if is_completed else None

    def renamed(self, value: Value, correction: Correction, schema: Any) -> Value:
        """A value of that correction, with its fields named as this schema has them."""
        if value.kind != "json":
            return value
        return renamed_where_clear(value, self.schema_of(correction, schema), schema)

    def behind(self, act: OnManyRows, row: str) -> PastVersion | None:
        """The version that was accepted or kept. If its content is gone, another that shows the row so."""
        if (base := self.find(act.version)) is None:
            raise StoreError(f"The version {short(act.version)} is missing. Run `lineage verify`.")
        if not base.is_lost:
            return base
        if self.head and self.head.shows(act, row):
            return None if self.head.is_lost else self.head
        stand_in = self._stand_ins.find(act.record, row)
        return self.of(stand_in) if stand_in else None

    def _may_be_two_fields(self, correction: Correction, then: Any, old: str, new: str) -> bool:
        """Whether `new` may be no new name for `old`, by the correction's cells. A bundle has no history."""
        cells, row, head = self.value(correction.value).plain(), correction.row, self.head
        if not (isinstance(cells, dict) and old in cells):
            return False
        if new in cells:
            return True
        if not (head and head.shows(correction, row)):
            return then not in self._schemas
        completed = head.answer(row) if self.showing_completed(correction) else None
        if completed and new in (shown := completed.plain()):  # the model may have filled it
            return bool(shown[new] != cells[old] or not new_fields(then, head.schema))
        return False

    @cached_property
    def _schemas(self) -> list[Any]:
        """The step's schemas from the head back, as far as the store holds them."""
        schemas = []
        with suppress(StoreError):
            for _, alike in itertools.groupby(self.history(), lambda past: past.version.parts.get("schema")):
                schemas.append(next(alike).schema)
        return list(filter(None, schemas))

    @cached_property
    def _stand_ins(self) -> StandIns:
        return StandIns(self.content, self.address, self.store.decisions.on(self.address))
