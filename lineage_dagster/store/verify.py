"""Re-hash everything in the store, and follow every link."""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from lineage_dagster.spec.hashing import digest, digest_bytes, short
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store import Store, pieces, schema
from lineage_dagster.store.reachability import Checked, Reach
from lineage_dagster.store.records import Answer, Decision, Record
from lineage_dagster.store.traces import Exchange, TraceEnd

_POINTERS = (schema.outputs, schema.heads, schema.decisions, schema.choices)


@dataclass(frozen=True)
class Audit:
    head: str
    """One digest over the namespace's heads, decisions and traces, and so over all their history."""
    problems: list[str]
    blanked: list[str]
    values: int
    records: int
    pruned: int
    """How many values of earlier versions a person has removed."""


def verify(store: Store) -> Audit:
    with store.database.snapshot() as connection:  # so that a run or a prune cannot look like damage
        pointers = {table: list(connection.execute(table.select()).mappings()) for table in _POINTERS}
        parts = list(connection.execute(schema.trace_parts.select()))
        traces = list(connection.execute(schema.traces.select()))
        left_out = set(connection.scalars(schema.left_out.select()))
        sound, altered = _rehash(connection)
        pruned = set(connection.scalars(schema.pruned.select()))
        chosen_keys = set(connection.scalars(sa.select(schema.choices.c.key)))
        indexed_parts = set(connection.scalars(sa.select(schema.trace_parts.c.record)))

    own_heads, own_decisions = (
        sorted((dict(row) for row in pointers[table] if row["namespace"] == store.namespace), key=_order)
        for table in (schema.heads, schema.decisions)
    )
    reach = Reach(sound, history=True)
    for row in own_heads + own_decisions:
        reach.follow([row["record"]], f"the history of {row['asset']}")
    gaps = sorted(left_out & reach.absent.keys())
    parts_of = defaultdict(list)
    for trace, part in sorted(map(tuple, parts)):
        parts_of[trace].append(part)
    for named in traces:
        reach.follow([named.record, *parts_of[named.record]], f"the trace {named.name}@{named.number}")
    for rows in pointers.values():
        reach.follow([row["record"] for row in rows], "the store's index")
    reach.follow(sound.all_records, "the store")

    def described(item: str) -> str:
        owner = reach.wanted_by.get(item)
        return f"{short(item)}, which {owner} rests on," if owner else short(item)

    problems = [f"the {what} {described(item)} was altered" for item, what in altered.items()]
    pruned &= reach.absent.keys()
    if pruned:  # what was pruned once may have been stored again, and be needed now
        current = Reach(sound, history=False)
        current.follow([row["record"] for row in pointers[schema.heads]], "the store")
        pruned -= current.absent.keys()
    accounted_for = left_out | pruned | altered.keys() | sound.blanked.keys()
    problems += [f"{described(item)} was removed" for item in reach.absent if item not in accounted_for]
    problems += _pointer_problems(pointers, sound)
    problems += [
        f"the index entry for the answer {described(item)} was removed"
        for item, record in sound.all_records.items()
        if isinstance(record, Answer) and record.key not in chosen_keys
    ]
    problems += _trace_problems(traces, parts, indexed_parts, sound)
    state = [[*_order(row), row["record"]] for row in own_heads + own_decisions]
    state += sorted(
        [named.name, named.number, named.record, parts_of[named.record]]
        for named in traces
        if named.namespace == store.namespace
    )
    return Audit(
        head=digest("head", {"pointers": state, "left_out": gaps}),
        problems=problems,
        blanked=[f"the value {described(item)} was erased" for item in sound.blanked],
        values=len(sound.all_values),
        records=len(sound.all_records),
        pruned=len(pruned),
    )


def _rehash(connection: sa.Connection) -> tuple[Checked, dict[str, str]]:
    sound = Checked()
    altered = {}
    for name, kind, body in connection.execute(schema.records.select()):
        if isinstance(body, str) and kind in Record.KINDS and digest_bytes(kind, body.encode()) == name:
            sound.all_records[name] = Record.KINDS[kind].from_body(body)
        else:
            altered[name] = "record"
    values = schema.values.c
    query = sa.select(values.digest, values.kind, values.compressed, sa.cast(values.data, sa.LargeBinary))
    for name, kind, compressed, data in connection.execute(query):
        if data is None:
            sound.blanked[name] = kind
            continue
        try:
            data = pieces.unpacked(connection, data, compressed)
            is_intact = digest_bytes(kind, data) == name
        except zlib.error:
            is_intact = False
        if not is_intact:
            altered[name] = "value"
        else:
            # Only requests and trails hold links, so the rest need not stay in memory.
            has_links = kind == "json" or data.startswith(b'{"columns":["scope","kind","basis"')
            sound.all_values[name] = Value(kind, data if has_links else b"", name)
    return sound, altered


def _pointer_problems(pointers: dict[sa.Table, list[Any]], sound: Checked) -> list[str]:
    problems = []
    listed = ((row, sound.all_records.get(row["record"])) for row in pointers[schema.decisions])
    renamed = {
        (decision.base, row["asset"])
        for row, decision in listed
        if isinstance(decision, Decision) and decision.action == "rename"
    }
    for table, rows in pointers.items():
        for row in rows:
            record = sound.all_records.get(row["record"])
            columns = [
                name for name in ("key", "asset", "partition") if name in row and hasattr(record, name)
            ]
            has_moved = (
                table is schema.decisions and (getattr(record, "asset", None), row["asset"]) in renamed
            )
            if not has_moved and any(getattr(record, name) != row[name] for name in columns):
                problems.append(
                    f"the entry for {row.get('asset') or short(row['key'])} in {table.name} was altered"
                )
    positions = {(row["namespace"], *_order(row)) for row in pointers[schema.decisions]}
    problems += [
        f"decision {position - 1} on {asset} was removed"
        for namespace, asset, partition, position in sorted(positions)
        if position > 1 and (namespace, asset, partition, position - 1) not in positions
    ]
    with_head = {(row["namespace"], *_order(row)) for row in pointers[schema.heads]}
    published = {
        (row["namespace"], *_order(row))
        for row in pointers[schema.outputs]
        if row["asset"] not in dict(renamed)
    }
    return problems + [f"the head of {place[1]} was removed" for place in sorted(published - with_head)]


def _trace_problems(traces: list[Any], parts: list[Any], indexed: set[str], sound: Checked) -> list[str]:
    records = sound.all_records
    labels = {named.record: f"{named.name}@{named.number}" for named in traces}
    numbers = {(named.namespace, named.name, named.number) for named in traces}
    problems = [
        f"the entry for {labels[named.record]} in {schema.traces.name} was altered"
        for named in traces
        if named.record in records and getattr(records[named.record], "name", None) != named.name
    ]
    problems += [
        f"the entry for {short(part)} in {schema.trace_parts.name} was altered"
        for trace, part in parts
        if part in records and getattr(records[part], "trace", None) != trace
    ]
    problems += [
        f"the trace {name}@{number - 1} was removed"
        for namespace, name, number in sorted(numbers)
        if number > 1 and (namespace, name, number - 1) not in numbers
    ]
    unnamed = {named.trace for named in parts} - labels.keys()
    problems += [f"the name of the trace {short(trace)} was removed" for trace in sorted(unnamed)]
    return problems + [
        f"the index entry for {short(item)}, a part of the trace {labels[part.trace]}, was removed"
        for item, part in records.items()
        if isinstance(part, Exchange | TraceEnd) and part.trace in labels and item not in indexed
    ]


def _order(row: Any) -> tuple[str, str, int]:
    return row["asset"], row["partition"], row.get("position", 0)
