"""The stored values that hold a text, for a person who has to erase it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import sqlalchemy as sa

from lineage_dagster.spec.hashing import ordered_json
from lineage_dagster.store import Store, schema
from lineage_dagster.store.content import parsed_row, unpacked
from lineage_dagster.store.database import batches
from lineage_dagster.store.records import Answer, Decision, Record, Version
from lineage_dagster.store.traces import Exchange


class Holder(NamedTuple):
    digest: str
    what: str
    is_current: bool
    """It is a current result in some namespace."""


def values_holding(store: Store, text: str, leave_out: Collection[str]) -> list[Holder]:
    with store.database.snapshot() as connection:
        digests = {*connection.scalars(sa.select(schema.values.c.digest))}.difference(leave_out)
        names = dict.fromkeys(_matching(connection, sorted(digests), text), "a part of a request")
        heads, current = {*connection.scalars(sa.select(schema.heads.c.record))}, set()
        for digest, kind, body in connection.execute(schema.records.select()) if names else ():
            record = parsed_row(digest, kind, body)
            names |= {one: name for one, name in _names_in(record) if one in names and one not in current}
            if isinstance(record, Version) and digest in heads:
                current.add(record.value)
    return [Holder(one, names[one], one in current) for one in sorted(names, key=names.__getitem__)]


def _matching(connection: sa.Connection, digests: list[str], text: str) -> Iterator[str]:
    escaped = ordered_json(text)[1:-1]
    in_a_reply = ordered_json(escaped)[1:-1]  # which is JSON in JSON
    forms = {form.casefold() for form in (text, escaped, in_a_reply)}
    values = schema.values.c
    query = sa.select(values.digest, values.data, values.compressed).where(values.data.is_not(None))
    for batch in batches(digests):
        for row in connection.execute(query.where(values.digest.in_(batch))).all():
            held = unpacked(connection, *row).decode(errors="replace").casefold()
            if any(form in held for form in forms):
                yield row.digest


def _names_in(record: Record) -> list[tuple[str | None, str]]:
    match record:
        case Version():
            name = f"{record.address}@{record.number}"
            own = [(record.value, name), (record.unexploded, name), (record.trail, f"the trail of {name}")]
            return own + [(part, f"the code or prompt of {record.asset}") for part in record.parts.values()]
        case Answer():
            return [
                (record.request, f"a request to {record.model}"),
                (record.reply, f"a reply of {record.model}"),
            ]
        case Decision():
            name = f"{record.written_by}'s {record.action.replace('_', ' ')} of {record.address}"
            return [
                (record.value, name),
                *((row, f"what {name} was made on") for row in record.inputs.values()),
            ]
        case Exchange():
            return [(link, "a trace") for link in record.value_links()]
    return []
