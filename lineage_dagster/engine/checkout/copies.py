"""Working copies that git has brought, and that show work which a run would replace."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lineage_dagster.engine.artifacts.origins import Origin
from lineage_dagster.engine.artifacts.working_copies import WorkingCopy, writers_in
from lineage_dagster.engine.checkout.obstacle import START_OVER, Obstacle
from lineage_dagster.engine.checkout.state import Checkout
from lineage_dagster.engine.graph import Node
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digest_bytes, short
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Decision, Version
from lineage_dagster.store.standing import standing_edits
from lineage_dagster.wording import listed


class ShownVersions:
    """The provenance of these steps' working copies, set against the store."""

    def __init__(self, checkout: Checkout, nodes: Iterable[Node], heads: Mapping[Address, Version]) -> None:
        self._checkout, self._heads = checkout, heads
        self._steps = {node.address: node.step for node in nodes if node.step and node.step.is_editable}
        self._current: list[Address] = []
        self._others: dict[Address, dict[str, Any]] = {}
        self._without_provenance: list[Address] = []
        for address in self._steps:
            if (provenance := checkout.copies.provenance(address)) is None:
                self._without_provenance.append(address)
            elif address in heads and heads[address].digest == provenance["version"]:
                self._current.append(address)
            else:
                self._others[address] = provenance

    def obstacles(self) -> Iterator[Obstacle]:
        for address in self._others:
            if edits := self._edits_not_in_force(address):
                yield self._of_edits(address, edits)
        for address in self._without_provenance:
            copy = self._checkout.copies.read(address)
            if copy and not (self._is_kept(address, copy) or self._shows_the_head(address, copy)):
                yield Obstacle(
                    f"{copy.label} has no provenance file, so it may hold a correction that this store "
                    f"lacks. To publish it, run `lineage edit {address.arguments} --file "
                    f"{shlex.quote(copy.label)}`. To replace it, use {START_OVER}.",
                    copies=[address],
                    removed_by=["edit"],
                )
        if unknown := self._unknown():
            named = [self._in_words(address) for address in unknown]
            yield Obstacle(
                f"This store lacks the work that is shown in {listed(named)}. If the store was moved or "
                "lost, restore it or set LINEAGE_STORE. If the files came by git, `lineage import` a bundle "
                f"that was exported with them. To do without that work and buy it again, use {START_OVER}.",
                [self._others[address]["version"] for address in unknown],
                unknown,
            )

    def adopt(self) -> None:
        """A copy that shows our head belongs to our namespace from now on, unless it holds another's edit."""
        copies = self._checkout.copies
        for address in self._current:
            origin = Origin(self._heads[address].digest, self._checkout.store.namespace)
            copy = None if copies.origins.of(address) == origin else copies.read(address)
            if copy and (copy.is_untouched or not copies.other_namespace(copy)):
                copies.origins.record(address, origin)

    def _unknown(self) -> list[Address]:
        checkout = self._checkout
        lacking = checkout.store.content.lacks(provenance["version"] for provenance in self._others.values())
        if lacking:  # a bundle names the versions before its own, and does not hold them
            entries = (entry for heads in checkout.bundles.values() for entry in heads)
            lacking -= {digest for entry in entries for digest in entry["ancestors"]}
        return [
            address
            for address, provenance in self._others.items()
            if (provenance["version"] in lacking or self._is_edited_blind(address))
            and not (address in self._heads and self._heads[address].value == provenance["content"])
            and (self._steps[address].calls_a_model or writers_in(provenance))
            and checkout.copies.read(address)
        ]

    def _is_edited_blind(self, address: Address) -> bool:
        """Whether a table was edited on a version that is not here, so that old cells would pass as edits."""
        content = self._checkout.store.content
        provenance = self._others[address]
        if not self._steps[address].has_rows or content.record(Version, provenance["version"]):
            return False
        copy = self._checkout.copies.read(address)
        if copy is None or copy.is_untouched or self._is_kept(address, copy):
            return False
        return not self._shows_the_head(address, copy)  # as after a kill between the copy and its provenance

    def _shows_the_head(self, address: Address, copy: WorkingCopy) -> bool:
        """The head is read afresh, as another run may be writing this copy for the first time."""
        store = self._checkout.store
        return copy.shows(store.content.value_of(store.versions.head(address)))

    def _is_kept(self, address: Address, copy: WorkingCopy) -> bool:
        """Whether the store has kept this file, as it has after a start over."""
        digest = digest_bytes("bytes", copy.data)
        return any(decision.value == digest for decision in self._checkout.decisions.get(address, []))

    def _edits_not_in_force(self, address: Address) -> list[Decision]:
        """The corrections in a copy that this checkout did not write, which no later one has replaced."""
        checkout = self._checkout
        provenance = self._others[address]
        origin = checkout.copies.origins.of(address)
        if origin is None or origin.version == provenance["version"] or not writers_in(provenance):
            return []
        if (version := checkout.store.content.record(Version, provenance["version"])) is None:
            return []
        made = checkout.decisions.get(address, [])
        standing = standing_edits(made)
        known = {decision.digest for decision in made}
        values = {edit.value for edit in standing.values()}
        # On a server, a colleague may have dropped it since that file was committed.
        is_up_to_date = checkout.store.database.is_on_a_server
        return [
            edit
            for edit in edits_shown_by(checkout.store.content, version)
            if edit.value not in values
            and not (edit.digest in known and (is_up_to_date or edit.row in standing))
        ]

    def _of_edits(self, address: Address, edits: list[Decision]) -> Obstacle:
        version = self._others[address]["version"]
        is_in_history = any(
            earlier.digest == version for earlier in self._checkout.store.versions.history(address)
        )
        fix = (
            f"Run `lineage rollback {address.arguments} {short(version)}` to restore it."
            if is_in_history
            else "`lineage import` a bundle that was exported with it."
        )
        if (copy := self._checkout.copies.read(address)) and not copy.is_untouched:
            fix = f"It has been edited since, so first put that edit aside, as with `git stash`. {fix}"
        return Obstacle(
            f"{self._label(address)} shows a correction by {edits[0].written_by} that does not stand in "
            f"this store. {fix} To replace it, use {START_OVER}.",
            copies=[address],
            removed_by=["rollback"],
        )

    def _in_words(self, address: Address) -> str:
        writers = writers_in(self._others[address])
        return self._label(address) + (f" (corrected by {', '.join(writers)})" if writers else "")

    def _label(self, address: Address) -> str:
        copy = self._checkout.copies.read(address)
        return copy.label if copy else str(address)


def edits_shown_by(content: Content, version: Version) -> list[Decision]:
    digests = [entry.record for entry in content.trail(version) if entry.kind == "edit"]
    return list(content.records(Decision, [*digests, version.took_in]).values())
