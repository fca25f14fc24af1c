"""A correction stays on the git branch where it was made, although the store does not follow git."""

import shlex
from collections.abc import Iterable, Mapping

from lineage_dagster.engine.artifacts.origins import Origin
from lineage_dagster.engine.checkout.obstacle import START_OVER, Obstacle
from lineage_dagster.engine.checkout.state import Checkout, Heads, decisions_in
from lineage_dagster.engine.decisions import binding
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import short
from lineage_dagster.store.bundle.unite import standing_edits, unite
from lineage_dagster.store.content import Content, put_content
from lineage_dagster.store.records import Decision, Version
from lineage_dagster.wording import listed

Strays = dict[Address, list[Decision]]


def made_on_another_branch(checkout: Checkout, bundles: Mapping[str, Heads]) -> Strays:
    """The decisions in the store that the branch which is now checked out does not have."""
    last, branch = checkout.last_branch, checkout.branch
    # On a server, a correction is the whole namespace's from the moment that it is made.
    if not (last and branch) or last.name == branch.name or checkout.store.database.is_on_a_server:
        return {}
    exported = decisions_in(entry for heads in bundles.values() for entry in heads)
    for name, then in checkout.last_bundles.items():
        exported -= then - decisions_in(bundles.get(name, ()))
    once_exported = set[str]().union(*checkout.last_bundles.values())
    assets = {entry["asset"] for heads in bundles.values() for entry in heads}
    strays = {}
    for address, made in checkout.decisions.items():
        absent = [decision for decision in binding(made) if decision.digest not in exported]
        if not absent:
            continue
        # Work that is in no commit yet comes along to a new branch, as a changed file does.
        has_come_along = _is_as_written(checkout, address) and not (
            bundles and once_exported.intersection(decision.digest for decision in absent)
        )
        if has_come_along and (branch.name not in last.others or address.asset not in assets):
            continue
        if not bundles:
            absent = _not_in_the_copy(checkout, address, standing_edits(made).values())
        if absent:
            strays[address] = absent
    return strays


def of_a_switch(checkout: Checkout) -> Obstacle | None:
    strays = made_on_another_branch(checkout, checkout.bundles)
    name = min(checkout.bundles, key=lambda name: name not in checkout.last_bundles, default=None)
    if not strays and name and (parked := checkout.parked):
        return Obstacle(
            f"Decisions on {listed(sorted(parked))} were made on this git branch, and set aside when you "
            f"left it. Run `lineage import {shlex.quote(checkout.to_type(name))}` to have them back."
        )
    if not strays:
        return None
    found = strays_in_words(checkout, strays)
    if name:
        return Obstacle(f"{found} {ways_to_import(checkout, name)}")
    shown = version_in_the_copy(checkout, address := min(strays))
    if shown:
        command = f"lineage rollback {address.arguments} {short(shown.digest)}"
    else:
        row = strays[address][0].row
        command = f"lineage resolve {address.arguments} --drop" + (
            f" --row {shlex.quote(row)}" if row else ""
        )
    return Obstacle(
        f"{found} Run `{command}` to go back to what this branch has, or {START_OVER} to bring them along.",
        removed_by=["rollback", "resolve"],
    )


def park(checkout: Checkout, strays: Strays) -> None:
    """Keep what the last branch never exported for its return, now that it has been set aside."""
    assert checkout.last_branch
    exported = set[str]().union(*checkout.last_bundles.values())
    unexported = [
        address
        for address, made in strays.items()
        if not exported.issuperset(decision.digest for decision in made)
    ]
    checkout.park(checkout.last_branch.name, {address: checkout.decisions[address] for address in unexported})
    for address in strays:
        if not _is_as_written(checkout, address):  # so that it is noticed if git brings that copy back
            checkout.copies.origins.record(address, Origin("", checkout.store.namespace))


def bring_back(checkout: Checkout) -> list[Address]:
    """Let the decisions that were parked for this branch stand again."""
    store, parked = checkout.store, checkout.parked
    for address, made in parked.items():
        with store.database.writing(lock=store.decisions.lock) as connection:
            united = unite(store.decisions.on(address), made, store.content.find_value, contest=True)
            put_content(connection, united.values, united.decisions)
            store.decisions.replace(connection, address, [decision.digest for decision in united.decisions])
    if checkout.branch:
        checkout.park(checkout.branch.name, {})
    return sorted(parked)


def strays_in_words(checkout: Checkout, strays: Strays) -> str:
    assert checkout.branch and checkout.last_branch
    named = [f"{address} ({made[-1].written_by})" for address, made in sorted(strays.items())]
    return (
        f"The store holds decisions on {listed(named)} from the git branch `{checkout.last_branch.name}`, "
        f"which `{checkout.branch.name}` does not have."
    )


def ways_to_import(checkout: Checkout, name: str) -> str:
    command = f"lineage import {shlex.quote(checkout.to_type(name))}"
    return f"Run `{command} --theirs` to set them aside, or `{command} --ours` to bring them along."


def version_in_the_copy(checkout: Checkout, address: Address) -> Version | None:
    provenance = checkout.copies.provenance(address)
    return checkout.store.content.record(Version, provenance["version"]) if provenance else None


def edits_shown_by(content: Content, version: Version) -> list[Decision]:
    digests = [entry.record for entry in content.trail(version) if entry.kind == "edit"]
    return list(content.records(Decision, [*digests, version.took_in]).values())


def _is_as_written(checkout: Checkout, address: Address) -> bool:
    """Whether git has left the working copy alone since this checkout wrote it."""
    origin, provenance = checkout.copies.origins.of(address), checkout.copies.provenance(address)
    return bool(origin and provenance and origin.version == provenance["version"])


def _not_in_the_copy(checkout: Checkout, address: Address, edits: Iterable[Decision]) -> list[Decision]:
    version = version_in_the_copy(checkout, address)
    shown = {edit.value for edit in edits_shown_by(checkout.store.content, version)} if version else set()
    return [edit for edit in edits if edit.value not in shown]
