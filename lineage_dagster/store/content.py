"""Values and records, put and fetched by digest."""

import itertools
import zlib
from collections import deque
from collections.abc import Collection, Iterable
from typing import TypeVar

import sqlalchemy as sa

from lineage_dagster.errors import StoreError
from lineage_dagster.files.spool import Spool
from lineage_dagster.spec.hashing import canonical_json, short
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import limits, pieces, schema
from lineage_dagster.store.database import Database, batches, insert_new
from lineage_dagster.store.records import Entry, Record, Version, trail_entries

R = TypeVar("R", bound=Record)

_TABLES_AT_HAND = 6
_DIGESTS = sa.bindparam("digests", type_=sa.String, expanding=True)
_VALUES = schema.values.select().where(schema.values.c.digest.in_(_DIGESTS))
_RECORDS = schema.records.select().where(schema.records.c.digest.in_(_DIGESTS))
_BLANKED = _VALUES.with_only_columns(schema.values.c.digest).where(schema.values.c.data.is_(None))


class Content:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._at_hand = deque[Value](maxlen=_TABLES_AT_HAND)

    def put(self, values: Iterable[Value] = (), records: Iterable[Record] = ()) -> None:
        with self._database.writing() as connection:
            put_new_content(connection, values, records)

    def value(self, digest: str) -> Value:
        value = self.find_value(digest)
        if value is None:
            raise StoreError(f"The value {short(digest)} {self._why_absent(digest)}")
        return value

    def _why_absent(self, digest: str) -> str:
        with self._database.reading() as connection:
            if blanked_among(connection, [digest]):
                return "was erased, so only its digest is left."
            if connection.scalar(schema.pruned.select().filter_by(digest=digest)):
                return "was pruned, so only the record of its version is left."
            if connection.scalar(schema.left_out.select().filter_by(digest=digest)):
                return "was left out of the bundle that was imported. One from `export --all` has it."
        return "is missing. Run `lineage verify`."

    def erased_among(self, versions: Iterable[Version]) -> set[str]:
        """The digests of those versions whose value or trail was erased."""
        values = {version.digest: (version.value, version.unexploded, version.trail) for version in versions}
        with self._database.reading() as connection:
            blanked = set(blanked_among(connection, itertools.chain.from_iterable(values.values())))
        return {version for version, own in values.items() if not blanked.isdisjoint(own)}

    def find_value(self, digest: str | None) -> Value | None:
        return self.values([digest]).get(digest) if digest else None

    def values(self, digests: Iterable[str]) -> dict[str, Value]:
        """The values with these digests, but for any that are absent or erased."""
        values = {}
        with self._database.reading() as connection:
            for batch in batches(list(digests)):
                for digest, kind, compressed, data in connection.execute(_VALUES, {"digests": batch}).all():
                    if data is None:
                        continue
                    if kind == "table" and compressed and pieces.is_list(data):
                        values[digest] = self._large_table(connection, digest, data)
                    else:
                        values[digest] = Value(kind, unpacked(connection, digest, data, compressed), digest)
        return values

    def keep_at_hand(self, values: Iterable[Value]) -> None:
        """One run asks for the same large tables several times, so the last few stay unpacked."""
        self._at_hand.extend(value for value in values if isinstance(value.body, Spool))

    def _large_table(self, connection: sa.Connection, digest: str, listed: bytes) -> Value:
        at_hand = self._at_hand.copy()
        if held := next((value for value in at_hand if value.digest == digest), None):
            return held
        try:
            value = Value("table", pieces.spooled(connection, listed, at_hand), digest)
        except zlib.error:
            raise _damaged("value", digest) from None
        self.keep_at_hand([value])
        return value

    def record(self, kind: type[R], digest: str | None) -> R | None:
        return self.records(kind, [digest]).get(digest) if digest else None

    def records(self, kind: type[R], digests: Iterable[str]) -> dict[str, R]:
        """The stored records of this kind that have these digests. `Record` stands for any kind."""
        records = {}
        with self._database.reading() as connection:
            for batch in batches(list(digests)):
                for digest, stored_kind, body in connection.execute(_RECORDS, {"digests": batch}):
                    record = parsed_row(digest, stored_kind, body)
                    if isinstance(record, kind):
                        records[digest] = record
        return records

    def lacks(self, digests: Iterable[str]) -> set[str]:
        """Which of these records and values were never here, although nobody chose to do without them."""
        unknown = set(digests)
        with self._database.reading() as connection:
            for table in (schema.records, schema.values, schema.left_out, schema.pruned):
                for batch in batches(list(unknown)):
                    unknown -= set(
                        connection.scalars(sa.select(table.c.digest).where(table.c.digest.in_(batch)))
                    )
        return unknown

    def do_without(self, digests: Iterable[str]) -> None:
        with self._database.writing() as connection:
            insert_new(connection, schema.left_out, ({"digest": digest} for digest in digests))

    def versions_of(self, assets: Collection[str], partition: str) -> list[Version]:
        """These assets' versions from every namespace and imported bundle. It reads through all records."""
        records = schema.records.c
        names = (records.body.contains(f'"asset":{canonical_json(name)}', autoescape=True) for name in assets)
        query = sa.select(records.digest, records.body).where(records.kind == Version.KIND, sa.or_(*names))
        with self._database.reading() as connection:
            versions = [parsed(Version, *row) for row in connection.execute(query)]
        return [version for version in versions if version.partition == partition]

    def value_of(self, version: Version | None) -> Value | None:
        return self.find_value(version.value) if version else None

    def lost_from(self, version: Version) -> list[str]:
        """Which of a version's value and trail are pruned or erased. No decision can rest on it then."""
        is_held = sa.select(schema.values.c.data.is_not(None))
        with self._database.reading() as connection:
            return [
                digest
                for digest in filter(None, (version.value, version.unexploded, version.trail))
                if not connection.scalar(is_held.filter_by(digest=digest))
            ]

    def check_whole(self, version: Version) -> None:
        for digest in self.lost_from(version):
            self.value(digest)  # raises, with the cause

    def trail(self, version: Version) -> list[Entry]:
        return trail_entries(self.find_value(version.trail))


def put_new_content(connection: sa.Connection, values: Iterable[Value], records: Iterable[Record]) -> None:
    """Store what has just been read, typed or bought, even if the same value was erased before."""
    values = list(values)
    refill_blanked(connection, values)
    put_content(connection, values, records)


def refill_blanked(connection: sa.Connection, values: Iterable[Value]) -> None:
    by_digest = {value.digest: value for value in values}
    for batch in batches(blanked_among(connection, by_digest)):
        connection.execute(schema.values.delete().where(schema.values.c.digest.in_(batch)))
        put_content(connection, [by_digest[digest] for digest in batch])


def blanked_among(connection: sa.Connection, digests: Iterable[str | None]) -> list[str]:
    wanted = sorted(filter(None, digests))
    return [
        digest for batch in batches(wanted) for digest in connection.scalars(_BLANKED, {"digests": batch})
    ]


def put_content(connection: sa.Connection, values: Iterable[Value], records: Iterable[Record] = ()) -> None:
    """Store values and records. A value that was erased stays so, which is what an import needs."""
    unique = {value.digest: value for value in values}
    insert_new(connection, schema.limits, limits.rows_for(unique.values()))
    large = [digest for digest, value in unique.items() if value.size >= pieces.COMPRESS_FROM_BYTES]
    for batch in batches(large):  # a query costs less than compressing and sending them again
        for held in connection.scalars(
            sa.select(schema.values.c.digest).where(schema.values.c.digest.in_(batch))
        ):
            del unique[held]
    value_rows = (pieces.packed(connection, unique[digest]) for digest in sorted(unique))
    insert_new(connection, schema.values, value_rows)
    record_rows = ({"digest": record.digest, "kind": record.KIND, "body": record.body} for record in records)
    insert_new(connection, schema.records, record_rows)


def parsed(kind: type[R], digest: str, body: str) -> R:
    try:
        record = kind.from_body(body)
    except (ValueError, TypeError):
        raise _damaged("record", digest) from None
    record.__dict__["digest"] = digest
    return record


def parsed_row(digest: str, kind: str, body: str) -> Record:
    """A row of the table of records, whatever its kind."""
    return parsed(Record.KINDS.get(kind, Record), digest, body)


def unpacked(connection: sa.Connection, digest: str, data: bytes, compressed: bool) -> bytes:
    try:
        return pieces.unpacked(connection, data, compressed)
    except zlib.error:
        raise _damaged("value", digest) from None


def _damaged(what: str, digest: str) -> StoreError:
    return StoreError(f"The {what} {short(digest)} in the store is damaged. Run `lineage verify`.")
