"""The model's facts in every document, from those of an earlier version and people's keeps and rerolls."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from lineage_dagster.engine.resolve.evidence.asking import Replies
from lineage_dagster.engine.resolve.evidence.checks import Checks
from lineage_dagster.engine.resolve.evidence.earlier import EarlierFacts
from lineage_dagster.engine.resolve.evidence.ids import new_id
from lineage_dagster.engine.resolve.evidence.kept import Held
from lineage_dagster.engine.resolve.evidence.ledger import DecidedFact, Facts, Ledger
from lineage_dagster.engine.resolve.evidence.settling import Settling
from lineage_dagster.engine.resolve.evidence.source import Document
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
        keeps = earlier.kept.last_keeps([act for act in self._new_acts if isinstance(act, Keep)])
        rerolled = {*self._anew, *(act.row for act in self._new_acts if isinstance(act, Reroll))}
        decided: defaultdict[str, dict[str, DecidedFact]] = defaultdict(dict)
        for name, fact in self._decided.items():
            decided[fact.document.name][name] = fact
        settlings = []
        for name, document in earlier.source.documents.items():
            origin = earlier.origins.of(document)
            kept = earlier.kept.of(keeps[origin], origin, document) if origin in keeps else None
            before = kept or earlier.by_document.get(name)
            rerolled_before_it_left: set[str] = set()
            if not kept and (held := self._held_for(document, origin, before)):
                before = kept = held.facts
                rerolled_before_it_left = self._rerolled_since(held, document)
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
                    is_kept=kept is not None,
                    rerolled=rerolled.intersection(own) | rerolled_before_it_left,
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

    def _held_for(self, document: Document, origin: str, before: Facts | None) -> Held | None:
        """What an earlier keep holds for a document that has been away, or left out, since."""
        earlier = self._earlier
        if not self._standing.keeps or (
            before and before.seen and before.asked == earlier.bases.asked.digest
        ):
            return None
        is_left_out = all(map(earlier.source.rows.why_left_out, document.rows))
        return None if is_left_out else earlier.kept.waiting_for(origin, document)

    def _rerolled_since(self, held: Held, document: Document) -> set[str]:
        """Its items by their ids, and its rows by their requests, as they may have had other ids."""
        source = self._earlier.source
        rerolls = [act for act in self._rerolls if act.record.created > held.since]
        items = {fact.id for fact in held.facts.facts if source.has_items}
        requests = {act.request for act in rerolls if act.row not in items}
        rows = filter(source.rows.is_asked, document.rows if requests else ())
        return {
            *items.intersection(act.row for act in rerolls),
            *(row for row in rows if source.rows.request(row).digest in requests),
        }

    @cached_property
    def _rerolls(self) -> list[Reroll]:
        return [act for act in self._standing.acts if isinstance(act, Reroll)]

    @cached_property
    def _new_acts(self) -> list[AnyAct]:
        acts, head = self._standing.acts, self._past.head
        if head is None:
            return acts
        if (count := count_incorporated((act.record for act in acts), head.version)) is not None:
            return acts[count:]
        return [act for act in acts if act.record.created > head.version.created]
