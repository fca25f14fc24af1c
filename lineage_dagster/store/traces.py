"""Recordings of a program's HTTP: their records, and the names that one namespace gives them.

Match keys are not stored. They are worked out from the requests, so matching can change and old
recordings still replay.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from lineage_dagster.errors import StoreError, UsageError
from lineage_dagster.spec.hashing import digest as digest_of
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import schema
from lineage_dagster.store.content import Content, put_new_content
from lineage_dagster.store.database import Database, insert_new
from lineage_dagster.store.keyed_records import Imported, KeyedRecords
from lineage_dagster.store.records import Record
from lineage_dagster.wording import did_you_mean


@dataclass(frozen=True, kw_only=True)
class Trace(Record):
    """The start of one recording."""

    KIND = "trace"

    name: str
    run: str
    command: str
    """A text value: the arguments as a JSON array, without credentials."""
    ignored_parameters: list[str]
    author: str

    def value_links(self) -> Iterable[str | None]:
        return (self.command,)


@dataclass(frozen=True, kw_only=True)
class Exchange(Record):
    """One request and what came of it. Heads are JSON values; bodies are the bytes that were sent."""

    KIND = "exchange"

    trace: str
    position: int
    """The request's number, from 1, in the order of arrival."""
    request_head: str
    request_body: str
    response_head: str
    response_body: str
    start_us: int
    """Microseconds after the trace's `created`."""
    wait_us: int
    duration_us: int
    usage: dict[str, Any] | None
    """For a model call, the model and its tokens, so that a listing reads no body."""

    def value_links(self) -> Iterable[str | None]:
        return (self.request_head, self.request_body, self.response_head, self.response_body)

    def record_links(self) -> Iterable[str | None]:
        return (self.trace,)


@dataclass(frozen=True, kw_only=True)
class TraceEnd(Record):
    """The seal of a recording. One whose recorder was killed has none."""

    KIND = "trace_end"

    trace: str
    exchanges: list[str]
    exit_status: int
    key_variables: list[str]
    """The names of the environment variables whose values were sent as credentials."""

    def record_links(self) -> Iterable[str | None]:
        return (self.trace, *self.exchanges)


@dataclass(frozen=True)
class Recording:
    number: int
    trace: Trace
    exchanges: list[Exchange]
    end: TraceEnd | None

    @property
    def label(self) -> str:
        return f"{self.trace.name}@{self.number}"


def body_value(data: bytes) -> Value:
    """A body as a value. It is a text value where it can be, which reads well in a bundle."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return Value.from_bytes("bytes", data)
    return Value.from_bytes("bytes" if b"\0" in data else "text", data)


class Traces:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database, self._namespace = database, namespace
        self._content = Content(database)

    def begin(self, trace: Trace, command: Value) -> int:
        """Store a trace as the latest of its name, and return its number."""
        # The lock that an import holds, as that gives out numbers too.
        with self._database.writing(lock=f"{self._namespace} decisions") as connection:
            put_new_content(connection, [command], [trace])
            return self._name(connection, trace.name, trace.digest)

    def add(self, parts: Sequence[Exchange | TraceEnd], values: Iterable[Value] = ()) -> None:
        with self._database.writing() as connection:
            put_new_content(connection, values, parts)
            rows = ({"trace": part.trace, "record": part.digest} for part in parts)
            insert_new(connection, schema.trace_parts, rows)

    def replace(self, parts: Mapping[str, Exchange | TraceEnd], values: Iterable[Value]) -> None:
        """Put these in place of the parts with those digests, and delete what only they pointed to."""
        self.add(list(parts.values()), values)
        old = self._content.records(Exchange, parts).values()
        links = {link for part in old for link in part.value_links() if link}
        links.difference_update(link for part in parts.values() for link in part.value_links())
        with self._database.writing() as connection:
            for digest in parts:
                connection.execute(schema.trace_parts.delete().filter_by(record=digest))
                connection.execute(schema.records.delete().filter_by(digest=digest))
            for link in links:
                is_used = sa.exists().where(schema.records.c.body.contains(link))
                connection.execute(schema.values.delete().where(schema.values.c.digest == link, ~is_used))

    def append(self, connection: sa.Connection, name: str, digest: str) -> None:
        """Name a trace from a bundle. Unless the store has it already, it is marked as imported."""
        if not connection.execute(schema.traces.select().filter_by(record=digest).limit(1)).first():
            mark = Imported(key=_key_of_mark(digest), run="")
            put_new_content(connection, [], [mark])
            choice = {"key": mark.key, "namespace": schema.SHARED, "record": mark.digest}
            insert_new(connection, schema.choices, [choice])
        self._name(connection, name, digest)

    def is_imported(self, trace: Trace) -> bool:
        marks = KeyedRecords(self._database, self._namespace)
        return marks.find(Imported, _key_of_mark(trace.digest)) is not None

    def _name(self, connection: sa.Connection, name: str, digest: str) -> int:
        place = {"namespace": self._namespace, "name": name}
        last = connection.scalar(sa.select(sa.func.max(schema.traces.c.number)).filter_by(**place))
        number: int = (last or 0) + 1
        connection.execute(schema.traces.insert().values(**place, number=number, record=digest))
        return number

    def names(self) -> dict[str, dict[int, str]]:
        """For each name, the digests of its traces by number, oldest first."""
        query = schema.traces.select().filter_by(namespace=self._namespace).order_by(schema.traces.c.number)
        names: dict[str, dict[int, str]] = defaultdict(dict)
        with self._database.reading() as connection:
            for _, name, number, digest in connection.execute(query):
                names[name][number] = digest
        return dict(sorted(names.items()))

    def parts(self, digest: str) -> list[str]:
        """The digests of a trace's exchanges and of its end."""
        with self._database.reading() as connection:
            return sorted(connection.scalars(sa.select(schema.trace_parts.c.record).filter_by(trace=digest)))

    def all(self) -> list[Recording]:
        named = self.names().values()
        return [self._read(number, digest) for numbered in named for number, digest in numbered.items()]

    def find(self, label: str) -> Recording:
        """The recording that `NAME@NUMBER` names, or the latest for a bare name."""
        name, at, number = label.partition("@")
        known = self.names()
        if name not in known:
            raise UsageError(
                f"There is no trace `{name}` in {self._database.name}.{did_you_mean(name, known)} "
                "`lineage trace list` shows what there is."
            )
        latest = max(known[name])
        if at and number not in map(str, known[name]):
            raise UsageError(f"There is no {label}: the latest recording is {name}@{latest}.")
        chosen = int(number) if at else latest
        return self._read(chosen, known[name][chosen])

    def _read(self, number: int, digest: str) -> Recording:
        parts = self.parts(digest)
        trace = self._content.record(Trace, digest)
        records = self._content.records(Record, parts)
        end = next((part for part in map(records.get, parts) if isinstance(part, TraceEnd)), None)
        if trace is None or not records.keys() >= {*parts, *(end.exchanges if end else ())}:
            raise StoreError("Part of a trace is missing from the store. Run `lineage verify`.")
        # A bundle may have brought back a copy of an exchange, without a key that the first one holds.
        listed = map(records.get, end.exchanges if end else parts)
        exchanges = {exchange.position: exchange for exchange in listed if isinstance(exchange, Exchange)}
        return Recording(number, trace, [exchanges[position] for position in sorted(exchanges)], end)


def _key_of_mark(trace: str) -> str:
    return digest_of("imported", trace)
