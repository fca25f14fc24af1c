"""The model's facts in every document, from those of an earlier version and people's keeps and rerolls."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from lineage_dagster.engine.resolve.evidence.asking import Replies
from lineage_dagster.engine.resolve.evidence.checks import Checks
from lineage_dagster.engine.resolve.evidence.earlier import EarlierFacts
from lineage_dagster.engine.resolve.evidence.ids import new_id
from lineage_dagster.engine.resolve.evidence.ledger import (
    DecidedFact,
    Facts,
    Ledger,
    ledger_of,
    renamed_ledger,
)
from lineage_dagster.engine.resolve.evidence.settling import Settling
from lineage_dagster.store.acts import AnyAct, Keep, Reroll
from lineage_dagster.store.standing import Standing, count_incorporated


class ModelFacts:
    def __init__(
        self,
        earlier: EarlierFacts,
        standing: Standing,
        decided: Mapping[str, DecidedFact],
        checks: Checks,
        anew: Collection[str] = (),
    ) -> None:
        """`anew` names rows whose passages are all to be asked about, as if they were rerolled."""
        self._earlier, self._past, self._standing = earlier, earlier.past, standing
        self._decided, self._checks, self._anew = decided, checks, anew

    def rows_to_ask(self) -> list[str]:
        return [row for settling in self._settlings for row in settling.rows_to_ask]

    def settled(self, replies: Replies) -> Ledger:
        taken = {fact.id for facts in self._earlier.ledger.values() for fact in facts.facts}
        taken.update(self._decided)
        ledger = {}
        for settling in self._settlings:
            ledger[settling.document.name] = facts = settling.facts(replies, taken)
            taken.update(fact.id for fact in facts.facts)
        return ledger

    @cached_property
    def _settlings(self) -> list[Settling]:
        earlier = self._earlier
        kept = self._kept()
        rerolled = {*self._anew, *(act.row for act in self._new_acts if isinstance(act, Reroll))}
        decided: defaultdict[str, dict[str, DecidedFact]] = defaultdict(dict)
        for name, fact in self._decided.items():
            decided[fact.document.name][name] = fact
        settlings = []
        for name, document in earlier.source.documents.items():
            origin = earlier.origins.of(document)
            before = kept.get(origin) or earlier.by_document.get(name)
            if before and self._decided and earlier.source.has_items:
                before = self._without_ids_of_others(before, name, origin)
            own = (
                [*document.rows, *decided[name], *(fact.id for fact in before.facts)]
                if before and rerolled
                else []
            )
            settlings.append(
                Settling(
                    self._checks,
                    earlier.bases,
                    document,
                    origin,
                    before,
                    is_kept=origin in kept,
                    rerolled=rerolled.intersection(own),
                    decided=decided[name],
                )
            )
        return settlings

    def _without_ids_of_others(self, before: Facts, name: str, origin: str) -> Facts:
        """A successor gives up the ids of the decided facts whose own row has returned."""
        decided = self._decided
        theirs = {
            fact.id for fact in before.facts if fact.id in decided and decided[fact.id].document.name != name
        }
        if not theirs:
            return before
        taken = {fact.id for fact in before.facts}
        facts = [
            fact._replace(id=new_id(origin, fact.passages, fact.cells, taken, decided))
            if fact.id in theirs
            else fact
            for fact in before.facts
        ]
        return replace(before, facts=facts)

    def _kept(self) -> Ledger:
        """By origin, the facts that people have let stand since the head, by a keep or a rollback."""
        kept: Ledger = {}
        for keep in self._new_acts:
            if isinstance(keep, Keep):
                version = self._past.find(keep.version)
                schema = self._earlier.source.evidence.schema
                ledger = renamed_ledger(ledger_of(self._past.content, version), version, schema)
                asked = self._earlier.bases.asked.digest
                covered = {origin for origin, basis in self._past.covered_by(keep) if basis == asked}
                kept |= {facts.origin: facts for facts in ledger.values() if facts.origin in covered}
        return kept

    @cached_property
    def _new_acts(self) -> list[AnyAct]:
        acts, head = self._standing.acts, self._past.head
        if head is None:
            return acts
        if (count := count_incorporated((act.record for act in acts), head.version)) is not None:
            return acts[count:]
        return [act for act in acts if act.record.created > head.version.created]
