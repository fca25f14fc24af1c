"""Copies of a stored trace's parts, without the keys that are recognised in them now."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Record
from lineage_dagster.store.trace_keys import Keys
from lineage_dagster.store.traces import Exchange, Trace, TraceEnd, body_value


@dataclass
class Copies:
    parts: dict[str, Exchange | TraceEnd] = field(default_factory=dict)
    """The copies, by the digest of the part that each replaces."""
    values: list[Value] = field(default_factory=list)


def copies_without_keys(content: Content, parts: Iterable[Record], keys: Keys) -> Copies:
    parts = list(parts)
    exchanges = [part for part in parts if isinstance(part, Exchange)]
    known = None
    copies = Copies()
    while known != keys.known:  # one exchange may show that a word in an earlier one is a key
        known = keys.known
        copies = Copies()
        for exchange in exchanges:
            _copy(content, exchange, keys, copies)
    for end in (part for part in parts if isinstance(part, TraceEnd)):
        listed = [copies.parts[name].digest if name in copies.parts else name for name in end.exchanges]
        if listed != end.exchanges:
            variables = sorted({*end.key_variables, *keys.sent_variables})
            copies.parts[end.digest] = replace(end, exchanges=listed, key_variables=variables)
    return copies


def has_key_in_command(content: Content, trace: Trace, keys: Keys) -> bool:
    command = content.find_value(trace.command)
    return bool(command and any(keys.argument(word) != word for word in json.loads(command.data)))


def _copy(content: Content, exchange: Exchange, keys: Keys, copies: Copies) -> None:
    stored = content.values(filter(None, exchange.value_links()))  # without those that were erased
    changed: dict[str, Value] = {}
    for side in ("request", "response"):
        head_value = stored.get(getattr(exchange, f"{side}_head"))
        body = stored.get(getattr(exchange, f"{side}_body"))
        head = head_value.plain() if head_value else {}
        new_head, new_body = keys.message(head, body.data if body else b"")
        if new_head != head:
            changed[f"{side}_head"] = Value.json(new_head)
        if body and new_body != body.data:
            changed[f"{side}_body"] = body_value(new_body)
    if changed:
        digests: dict[str, Any] = {name: value.digest for name, value in changed.items()}
        copies.parts[exchange.digest] = replace(exchange, **digests)
        copies.values += changed.values()
