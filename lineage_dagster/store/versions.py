"""Each asset's chain of versions, and its head in one namespace."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa

from lineage_dagster.errors import WriteConflict
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.spend import Spend
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import schema
from lineage_dagster.store.content import Content, parsed, put_content, refill_blanked
from lineage_dagster.store.database import Database, upsert
from lineage_dagster.store.decisions import Decisions
from lineage_dagster.store.records import Decision, Version


class Seen(NamedTuple):
    """What a run read before it made its result, and the decisions that it has added since."""

    head: str | None
    decisions: Sequence[Decision]
    new_decisions: Sequence[Decision] = ()
    leaves_later_ones: bool = False
    """Whether decisions that have come since are left to the next run, as those after it would be."""


class Versions:
    def __init__(self, database: Database, namespace: str, decisions: Decisions) -> None:
        self._database, self._namespace, self._decisions = database, namespace, decisions
        self._last_heads: dict[str, Version] = {}  # by digest: one command asks for them several times

    def head(self, address: Address) -> Version | None:
        with self._database.reading() as connection:
            return self._head(connection, address)

    def heads(self) -> dict[Address, Version]:
        with self._database.reading() as connection:
            heads = self._pointed_at(connection, schema.heads)
        self._last_heads = {head.digest: head for head in heads}
        return {head.address: head for head in heads}

    def as_of_run(self, run: str, address: Address) -> Version | None:
        """The version that this run put out, else the head."""
        with self._database.reading() as connection:
            own = self._pointed_at(connection, schema.outputs, run=run, **address._asdict())
            return own[0] if own else self._head(connection, address)

    def history(self, address: Address) -> Iterator[Version]:
        """The versions from the head back, as far as the store holds them."""
        version = self.head(address)
        while version:
            yield version
            version = Content(self._database).record(Version, version.previous)

    def in_any_namespace(self, address: Address) -> list[Version]:
        """Every version of this address that any namespace's history holds."""
        with self._database.reading() as connection:
            wanted = set(connection.scalars(sa.select(schema.heads.c.record).filter_by(**address._asdict())))
        found: dict[str, Version] = {}
        while wanted:
            versions = Content(self._database).records(Version, wanted)
            found |= versions
            wanted = {version.previous for version in versions.values() if version.previous} - found.keys()
        return list(found.values())

    def publish(
        self, draft: Version, values: Sequence[Value], spent: Spend, saved: Spend, seen: Seen | None = None
    ) -> Version:
        """Make the draft the head, unless it repeats the head. Returns whichever is the head then."""
        with self._database.writing(lock=self._decisions.lock) as connection:
            head = self._head(connection, draft.address)
            if seen:
                self._check(connection, draft, seen, head)
                self._decisions.put(connection, seen.new_decisions, values if seen.new_decisions else ())
            place = {"namespace": self._namespace, **draft.address._asdict()}
            refill_blanked(connection, values)
            if head is None or not draft.repeats(head):
                head = replace(draft, number=head.number + 1, previous=head.digest) if head else draft
                put_content(connection, values, [head])
                self.move_head(connection, head)
            ledger = {"spent": json.dumps(spent.to_record()), "saved": json.dumps(saved.to_record())}
            upsert(connection, schema.outputs, {**place, "run": draft.run, "record": head.digest, **ledger})
        return head

    def has_moved_on(self, draft: Version, seen: Seen) -> bool:
        try:
            with self._database.reading() as connection:
                self._check(connection, draft, seen, self._head(connection, draft.address))
        except WriteConflict:
            return True
        return False

    def move_head(self, connection: sa.Connection, head: Version) -> None:
        upsert(
            connection,
            schema.heads,
            {"namespace": self._namespace, **head.address._asdict(), "record": head.digest},
        )

    def _check(self, connection: sa.Connection, draft: Version, seen: Seen, head: Version | None) -> None:
        self._decisions.check(connection, draft.address, seen.decisions, seen.leaves_later_ones)
        if head and head.digest != seen.head and not draft.repeats(head):
            raise WriteConflict(f"{draft.address} was published by another run meanwhile. Run again.")

    def _head(self, connection: sa.Connection, address: Address) -> Version | None:
        heads = self._pointed_at(connection, schema.heads, **address._asdict())
        return heads[0] if heads else None

    def _pointed_at(self, connection: sa.Connection, pointers: sa.Table, **columns: str) -> list[Version]:
        rows = connection.execute(_query(pointers, *columns), {"namespace": self._namespace, **columns})
        return [self._last_heads.get(digest) or parsed(Version, digest, body) for digest, body in rows]


@cache
def _query(pointers: sa.Table, *columns: str) -> sa.Executable:
    """For the records that a table points at. Building it takes longer than running it."""
    records = schema.records.c
    return (
        sa.select(records.digest, records.body)
        .join(pointers, pointers.c.record == records.digest)
        .where(*(pointers.c[name] == sa.bindparam(name) for name in ("namespace", *columns)))
    )
