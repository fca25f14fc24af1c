"""Remove the content that nothing needs any more. Every version and decision keeps its record."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from lineage_dagster.errors import StoreError
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digests_in
from lineage_dagster.spec.spend import NOTHING, Spend
from lineage_dagster.store import Store, pieces, schema
from lineage_dagster.store.claims import Batch
from lineage_dagster.store.content import R, parsed_row, put_content, unpacked
from lineage_dagster.store.database import batches, insert_new
from lineage_dagster.store.keyed_records import GraphVersion, PassedOver, Reading, ToolUse
from lineage_dagster.store.lease import live_runs
from lineage_dagster.store.records import Answer, Decision, Record, Version
from lineage_dagster.store.spend import Payment, receipts_for
from lineage_dagster.store.stand_ins import StandIns, covered_rows

_SILENCE_SECONDS = 20  # a run that has missed its heartbeat may only be busy
_REUSED = (Answer, ToolUse, GraphVersion, PassedOver, Batch)


@dataclass(frozen=True)
class Rules:
    keep_versions: int = 1
    keep_since: str | None = None
    """A time. Versions and answers from then on stay."""
    answers: bool = False


@dataclass
class Pruning:
    versions: list[Version] = field(default_factory=list)
    """The versions that lose content."""
    values: list[str] = field(default_factory=list)
    records: list[str] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    payments: list[Payment] = field(default_factory=list)
    """What was paid for the answers that go. Receipts for it stay."""
    size: int = 0
    """The stored bytes that go."""
    spared_answers: bool = False
    """Whether all answers stay because a batch is open, which may rest on any of them."""

    @property
    def answers(self) -> Spend:
        return sum((payment.spend for payment in self.payments), NOTHING)


def what_would_go(store: Store, rules: Rules) -> Pruning:
    with store.database.snapshot() as connection:
        return _Sweep(store, connection, rules).pruning()


@contextmanager
def while_no_run_is_live(store: Store, on_wait: Callable[[int], None]) -> Iterator[sa.Connection]:
    """One transaction, which waits for the runs that are live. Runs that start meanwhile wait for it."""
    for turn in itertools.count():
        asked = time.monotonic()
        with store.database.writing_alone() as connection:
            now = store.database.now(connection)
            waited = time.monotonic() - asked  # for a lock that has held heartbeats up too
            if not (runs := live_runs(connection, now - waited - _SILENCE_SECONDS)):
                yield connection
                connection.execute(schema.claims.delete().where(schema.claims.c.ends < now))
                return
        if not turn:
            on_wait(runs)
        time.sleep(0.5)


def prune(store: Store, rules: Rules, on_wait: Callable[[int], None]) -> Pruning:
    with while_no_run_is_live(store, on_wait) as connection:
        pruning = _Sweep(store, connection, rules).pruning()
        _remove(connection, pruning)
    try:
        store.database.shrink()
    except StoreError as error:
        raise StoreError(
            f"The store is pruned, but could not be rewritten to give the room back. {error} "
            "Then run the same command again."
        ) from None
    return pruning


def _remove(connection: sa.Connection, pruning: Pruning) -> None:
    gone = {*pruning.values}.intersection(
        link for version in pruning.versions for link in version.value_links()
    )
    insert_new(connection, schema.pruned, ({"digest": digest} for digest in gone))
    put_content(connection, [], receipts_for(pruning.payments))
    choices = schema.choices
    records = set(pruning.records)
    if stale := [row._asdict() for row in connection.execute(choices.select()) if row.record in records]:
        matches = (choices.c[name] == sa.bindparam(name) for name in ("key", "namespace"))
        connection.execute(choices.delete().where(*matches), stale)
    for table, names in (
        (schema.values, pruning.values),
        (schema.records, pruning.records),
        (schema.pieces, pruning.pieces),
    ):
        for batch in batches(names):
            connection.execute(table.delete().where(table.c.digest.in_(batch)))


class _Sweep:
    """Finds what is needed. Any digest in what is kept counts as a link, so no new kind can be missed."""

    def __init__(self, store: Store, connection: sa.Connection, rules: Rules) -> None:
        self._content, self._connection = store.content, connection
        self._records = {row.digest: parsed_row(*row) for row in connection.execute(schema.records.select())}
        self._versions = {version.digest: version for version in self._all(Version)}
        is_open = schema.claims.select().where(schema.claims.c.ends.is_(None)).limit(1)
        self._spares_answers = rules.answers and bool(connection.execute(is_open).first())
        self._rules = replace(rules, answers=rules.answers and not self._spares_answers)
        self._needed: set[str] = set()

    def pruning(self) -> Pruning:
        self._follow(self._roots())
        self._follow(self._stand_ins())
        self._follow([reading.digest for reading in self._all(Reading) if reading.content in self._needed])
        self._follow(self._chosen_answers())
        values = {digest: size for digest, size in self._sizes(schema.values) if digest not in self._needed}
        records = [
            record
            for record in self._records.values()
            if isinstance(record, (*_REUSED, Reading)) and record.digest not in self._needed
        ]
        lists = pieces.lists(self._connection)
        in_use = {name for digest, data in lists if digest not in values for name in pieces.listed_in(data)}
        unused = {name: size for name, size in self._sizes(schema.pieces) if name not in in_use}
        return Pruning(
            [version for version in self._versions.values() if values.keys() & version.value_links()],
            list(values),
            [record.digest for record in records],
            list(unused),
            [Payment.of(record) for record in records if isinstance(record, Answer)],
            sum(values.values()) + sum(unused.values()) + sum(len(record.body) for record in records),
            self._spares_answers,
        )

    def _all(self, kind: type[R]) -> list[R]:
        return [record for record in self._records.values() if isinstance(record, kind)]

    def _roots(self) -> Iterator[str]:
        rules = self._rules
        for digest in self._connection.scalars(sa.select(schema.heads.c.record)).all():
            for _ in range(rules.keep_versions):
                if version := self._versions.get(digest):
                    yield digest
                    digest = version.previous
        writing_runs = {getattr(write, "run", "") for write in filter(_is_a_write, self._records.values())}
        for digest, record in self._records.items():
            is_recent = rules.keep_since is not None and record.created >= rules.keep_since
            if isinstance(record, Version):
                # Its prompts say why a later version was made.
                yield from [digest] if is_recent else record.parts.values()
            elif isinstance(record, _REUSED):
                if is_recent or not rules.answers or record.run in writing_runs:
                    yield digest
            elif not isinstance(record, Reading):
                yield digest
        if rules.answers and writing_runs:
            yield from self._answers_behind_writes()

    def _stand_ins(self) -> Iterator[str]:
        """The versions that hold the answers of an accepted or kept version which is gone."""
        lists = defaultdict(list)
        for row in self._connection.execute(schema.decisions.select().order_by(schema.decisions.c.position)):
            if isinstance(decision := self._records.get(row.record), Decision):
                lists[row.namespace, Address(row.asset, row.partition)].append(decision)
        for (_, address), decisions in lists.items():
            stand_ins = StandIns(self._content, address, decisions)
            for decision, rows in covered_rows(self._content, decisions):
                if (base := self._versions.get(decision.base)) and not stand_ins.is_whole(base):
                    versions = (stand_ins.find(decision, row) for row in rows)
                    yield from (version.digest for version in versions if version)

    def _answers_behind_writes(self) -> Iterator[str]:
        """The trails of steps that have written. New answers could lead to a second, different write."""
        writers = {version.address for version in self._versions.values() if self._has_written(version)}
        writers |= {decision.address for decision in self._all(Decision) if _is_a_write(decision)}
        for version in self._versions.values():
            if version.trail and version.address in writers:
                yield version.trail

    def _has_written(self, version: Version) -> bool:
        trails = [version.trail] if version.trail and not version.step_class.has_rows else []
        return any(_is_a_write(self._records.get(link)) for link in self._named_in_values(trails))

    def _chosen_answers(self) -> list[str]:
        """The chosen answer of each call that keeps any answer. A call that keeps none is asked afresh."""
        keys = {answer.key for answer in self._all(Answer) if answer.digest in self._needed}
        chosen = self._connection.execute(sa.select(schema.choices.c.key, schema.choices.c.record))
        return [record for key, record in chosen.all() if key in keys]

    def _follow(self, digests: Iterable[str]) -> None:
        wanted = set(digests) - self._needed
        while wanted:
            self._needed |= wanted
            records = filter(None, map(self._records.get, wanted))
            links = {link for record in records for link in _links_of(record)}
            wanted = links.union(self._named_in_values(wanted - self._records.keys())) - self._needed

    def _named_in_values(self, digests: Collection[str]) -> Iterator[str]:
        values = schema.values.c
        query = sa.select(values.digest, values.data, values.compressed).where(
            values.kind.in_(["json", "table"]), values.data.is_not(None)
        )
        for batch in batches(list(digests)):
            for row in self._connection.execute(query.where(values.digest.in_(batch))).all():
                yield from digests_in(unpacked(self._connection, *row))

    def _sizes(self, table: sa.Table) -> Iterable[tuple[str, int]]:
        """The size of each row that has data. Erased rows stay, to keep an import from refilling them."""
        query = sa.select(table.c.digest, sa.func.length(table.c.data)).where(table.c.data.is_not(None))
        return self._connection.execute(query).all()


def _links_of(record: Record) -> Iterable[str]:
    named = set(digests_in(record.body.encode()))
    # These only say where it stood in history.
    history = {getattr(record, name, None) for name in ("previous", "base", "version")}
    return named - history | set(filter(None, record.record_links()))


def _is_a_write(record: Record | None) -> bool:
    if isinstance(record, Decision):
        return record.action == "request"
    return isinstance(record, ToolUse) and (record.result is None or record.intent is not None)
