"""Gather a namespace's work into a bundle."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from lineage_dagster.errors import StoreError
from lineage_dagster.spec.hashing import digest_bytes, digests_in, short
from lineage_dagster.store import Store, schema
from lineage_dagster.store.acts import is_binding
from lineage_dagster.store.bundle.bases import SpareBases
from lineage_dagster.store.bundle.format import Bundle
from lineage_dagster.store.bundle.traces import CleanedContent
from lineage_dagster.store.content import parsed
from lineage_dagster.store.keyed_records import DynamicPartitions, Reading, Recheck, ToolUse
from lineage_dagster.store.reachability import Checked, Reach
from lineage_dagster.store.records import Decision, EntryKind, Record, Version, trail_entries
from lineage_dagster.store.standing import standing_edits

_OWNED_BY_A_NAMESPACE = (
    "version",
    "decision",
    "trace",
    "exchange",
    "trace_end",
    "target",
    "partitions",
    "batch",
    "imported",
)


def gather(store: Store, assets: Collection[str] | None, *, history: bool) -> Bundle:
    """The current versions of these assets, or of all and the traces, with all that they rest on."""
    heads = store.versions.heads()
    decisions = store.decisions.all()
    spare = SpareBases()
    for address, made_on_it in decisions.items():
        if not history and address in heads and (assets is None or address.asset in assets):
            spare.add(store.content, heads[address], made_on_it)
    bundle = Bundle()
    content = CleanedContent(store)
    reach = Reach(content, history=history, without_base=spare.by_decision)
    reach.follow(spare.stand_ins, "an acceptance")
    reach.follow_requests(spare.requests, "an acceptance")
    for address in sorted(heads.keys() | decisions.keys()):
        is_wanted = assets is None or address.asset in assets
        if is_wanted and not _shows_what_was_set_aside(heads.get(address), decisions.get(address, [])):
            chain = list(store.versions.history(address))
            # A stray file is not part of the work, and may hold anything.
            made = [
                item.digest for item in decisions.get(address, []) if history or item.action != "set_aside"
            ]
            head = chain[0].digest if chain else None
            ancestors = [version.previous for version in chain if version.previous]
            bundle.heads.append(
                {**address._asdict(), "version": head, "ancestors": ancestors, "decisions": made}
            )
            recheck = store.keyed_records.find(Recheck, Recheck.key_of(chain[0])) if chain else None
            # For older stores: an edit of format 1 lacks its function's parts, which its first version has.
            first_shown = {
                version.edit: version.digest
                for version in chain
                if "function" in version.parts or "goal" in version.parts
            }
            standing = standing_edits(decisions.get(address, [])).values()
            reach.follow(
                filter(None, (first_shown.get(edit.digest) for edit in standing if not edit.parts)),
                str(address),
            )
            reach.follow(filter(None, [head, recheck.digest if recheck else None, *made]), str(address))

    _follow_lists_of_facts(reach, store)
    reach.follow(_logged_writes(store, assets), "a write")
    if partitions := store.keyed_records.find(DynamicPartitions, DynamicPartitions.KEY):
        partitioned = {asset for entry in partitions.by_name.values() for asset in entry["assets"]}
        if assets is None or partitioned & set(assets):
            reach.follow([partitions.digest], "the store")
    traces = store.traces.names() if assets is None else {}
    for name, numbered in traces.items():
        recordings = list(numbered.values())
        bundle.traces.append({"name": name, "recordings": recordings})
        for trace in recordings if history else recordings[-1:]:
            reach.follow([trace, *content.parts_of(trace)], f"the trace {name}")

    with store.database.reading() as connection:
        if history and assets is None:  # also what was paid for and never published
            shared = sa.select(schema.records.c.digest).where(
                schema.records.c.kind.not_in(_OWNED_BY_A_NAMESPACE)
            )
            reach.follow(list(connection.scalars(shared)), "the store")
        # A file that was saved again with the same words made no new version, and has a reading of its own.
        readings = schema.records.select().where(schema.records.c.kind == Reading.KIND)
        stored = (parsed(Reading, name, body) for name, _, body in connection.execute(readings).all())
        reach.follow([reading.digest for reading in stored if reading.content in reach.values], "the store")
        choices = schema.choices.select().where(
            schema.choices.c.namespace.in_([schema.SHARED, store.namespace])
        )
        for key, _, record in connection.execute(choices.order_by(schema.choices.c.namespace)):
            if record in reach.records:
                bundle.choices[key] = record
        blank = sa.select(schema.values.c.digest, schema.values.c.kind).where(schema.values.c.data.is_(None))
        blanked = {name: kind for name, kind in connection.execute(blank) if name in reach.wanted_by}
        blanked |= content.withheld
        excused = {*connection.scalars(sa.union(schema.left_out.select(), schema.pruned.select())), *blanked}

    damaged = [name for name in reach.absent if name not in excused]
    damaged += [name for name, item in reach.values.items() if digest_bytes(item.kind, item.data) != name]
    damaged += [
        name for name, item in reach.records.items() if digest_bytes(item.KIND, item.body.encode()) != name
    ]
    if damaged:
        raise StoreError(
            f"Nothing was exported: {short(damaged[0])} is damaged or gone. Run `lineage verify`."
        )
    bases = {base.digest: base for base in spare.by_decision.values()}
    records = {**bases, **reach.records}
    linked = {item.previous for item in records.values() if isinstance(item, Version)}
    linked.update(link for base in bases.values() for link in (*base.value_links(), *base.record_links()))
    held = records.keys() | reach.values.keys() | blanked.keys()
    bundle.left_out = sorted({*filter(None, linked), *reach.absent} - held)
    bundle.content = Checked(records, reach.values, blanked)
    return bundle


def _follow_lists_of_facts(reach: Reach, store: Store) -> None:
    """They name the answers beneath corrections, which no trail does until a correction is dropped."""
    for version in list(reach.records.values()):
        if not (isinstance(version, Version) and "evidence" in version.parts):
            continue
        entries = trail_entries(reach.values.get(version.trail or ""))
        lists = (reach.values.get(entry.basis) for entry in entries if entry.kind == EntryKind.FACTS)
        named = {name for facts in filter(None, lists) for name in digests_in(facts.data)}
        new = named - reach.wanted_by.keys()
        reach.follow(store.content.records(Record, new), str(version.address))
        reach.follow_requests(store.content.values(new), str(version.address))


def _logged_writes(store: Store, assets: Collection[str] | None) -> list[str]:
    """The writes that tools have begun, even in runs that never published, so that none is made again."""
    records = schema.records.c
    query = sa.select(records.digest, records.body).where(
        records.kind == ToolUse.KIND, records.body.contains('"result":null')
    )
    with store.database.reading() as connection:
        begun = [parsed(ToolUse, *row) for row in connection.execute(query)]
    calls = store.content.values(use.call for use in begun)
    writers = {digest: call.plain().get("asset") for digest, call in calls.items()}
    return [
        use.digest
        for use in begun
        if (asset := writers.get(use.call)) and (assets is None or asset in assets)
    ]


def _shows_what_was_set_aside(head: Version | None, decisions: Sequence[Decision]) -> bool:
    """Whether the head shows corrections that were set aside, as when only another branch has its step."""
    has_corrections = head is not None and bool(head.edit or head.editors)
    return has_corrections and not any(is_binding(decision) for decision in decisions)
