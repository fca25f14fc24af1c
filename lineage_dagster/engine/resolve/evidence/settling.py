"""Which of the model's facts stand in one document.

A fact stands while the passages that it quotes are there. A row is asked only if it has a passage that the
model has not been asked about, and from its answer only what quotes such a passage is taken.
"""

import itertools
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from lineage_dagster.engine.resolve.evidence.asking import Replies, Reply, Statement
from lineage_dagster.engine.resolve.evidence.bases import Bases, Ground
from lineage_dagster.engine.resolve.evidence.checks import Checks
from lineage_dagster.engine.resolve.evidence.decided import is_intact
from lineage_dagster.engine.resolve.evidence.ids import Predecessor, inherited_ids, new_id
from lineage_dagster.engine.resolve.evidence.ledger import DecidedFact, Fact, Facts, key_of, row_keys
from lineage_dagster.engine.resolve.evidence.source import Document, likeliest
from lineage_dagster.engine.tables.no_answer import NOT_IN_THE_SOURCE


@dataclass
class Settling:
    checks: Checks
    bases: Bases
    document: Document
    origin: str
    before: Facts | None
    is_kept: bool
    """Whether a person has let `before` stand under today's prompt, schema and model."""
    rerolled: Collection[str]
    """The ids of the facts and rows that a person has asked anew."""
    decided: Mapping[str, DecidedFact]

    def __post_init__(self) -> None:
        self.source = self.checks.source
        self.evidence = self.source.evidence

    @cached_property
    def rows_to_ask(self) -> list[str]:
        if self._is_unchanged:
            return []
        unseen = {self.document.row_of[passage] for passage in self._unseen}
        unquoted = {self._row_now(fact) for fact in self._retired if not fact.is_quoted}
        lacking = {fact.place.row for fact in self._standing if self._lacks(fact)}
        stranded = {self.document.row_of.get(passage) for fact in self._stranded for passage in fact.passages}
        changed = {row for row, key in self._row_keys.items() if key not in self._seen}
        unanswered = set() if self.source.has_items or self._standing else set(self.document.rows)
        needed = unseen | unquoted | lacking | stranded | changed | unanswered
        return [row for row in self.document.rows if row in needed and not self.source.rows.why_left_out(row)]

    def facts(self, replies: Replies, taken: Container[str]) -> Facts:
        """`taken` holds the ids that no new fact may have."""
        if self.before and self._is_unchanged:
            return self._with_decided_ids(self.before)
        answered = {row: reply for row in self.rows_to_ask if isinstance(reply := replies.get(row), Reply)}
        calls = {reply.name: reply.trail for reply in answered.values()}
        seen = dict(self._seen)
        new: list[Fact] = []
        for row, reply in answered.items():
            unseen = [passage for passage in self.document.passages[row] if key_of(passage) not in seen]
            new += self._new_facts(row, reply, unseen)
            seen |= dict.fromkeys(map(key_of, unseen), reply.name)
            if row in self._row_keys:
                seen[self._row_keys[row]] = reply.name
        if self.source.has_items:
            # A fact with no quotation is part of its row's last answer.
            facts = [fact for fact in self._standing if fact.is_quoted or fact.place.row not in answered]
            facts = [*(self._completed(fact, answered) for fact in facts), *self._named(new, taken)]
        else:
            facts = self._one_answer(new, answered)
        positions = self.source.table.positions
        facts.sort(key=lambda fact: (positions[fact.place.row], not fact.is_quoted, fact.place[1:4]))
        calls |= self.before.calls if self.before else {}
        used = {*seen.values(), *(fact.call for fact in facts)}
        settled = Facts(
            self.document.name,
            self.origin,
            self.document.digest if len(answered) == len(self.rows_to_ask) else "",
            self.bases.asked.digest,
            self.bases.contract,
            seen,
            {name: calls[name] for name in sorted(used)},
            facts,
        )
        return self._with_decided_ids(settled)

    @property
    def _is_unchanged(self) -> bool:
        before, bases = self.before, self.bases
        today = (self.document.name, self.document.digest, bases.asked.digest, bases.contract)
        is_alike = before and (before.document, before.digest, before.asked, before.contract) == today
        return bool(is_alike) and not self.rerolled

    @cached_property
    def _intact(self) -> list[Fact]:
        """The earlier facts whose passages are there, at their places now."""
        if not (self.before and (self.is_kept or self.before.asked == self.bases.asked.digest)):
            return []
        facts = filter(None, map(self._placed, self.before.facts))
        return [fact for fact in facts if not self.source.rows.why_left_out(fact.place.row)]

    @cached_property
    def _seen(self) -> dict[str, str]:
        """The passages that need not be asked about again."""
        before, document = self.before, self.document
        if not (before and (self.is_kept or before.asked == self.bases.asked.digest)):
            return {}
        anew = {passage for row in self.rerolled for passage in self._passages_of(row)}
        if before.contract != self.bases.contract:
            checked = [fact for fact in self._intact if not self._lacks(fact)]
            anew.update(
                passage
                for fact in checked
                if not self.checks.passes(fact, checked)
                for passage in fact.passages
            )
        asked = (
            passage for passage, row in document.row_of.items() if not self.source.rows.why_left_out(row)
        )
        keys = [*(key_of(passage) for passage in asked if passage not in anew), *self._row_keys.values()]
        return {key: before.seen[key] for key in keys if key in before.seen}

    @cached_property
    def _row_keys(self) -> dict[str, str]:
        return row_keys(self.document)

    @cached_property
    def _unseen(self) -> list[str]:
        return [passage for passage in self.document.row_of if key_of(passage) not in self._seen]

    @cached_property
    def _standing(self) -> list[Fact]:
        def stands(fact: Fact) -> bool:
            are_seen = (key_of(passage) in self._seen for passage in fact.passages)
            return all(are_seen) if fact.is_quoted or fact.problem or self.source.has_items else any(are_seen)

        return list(filter(stands, self._intact))

    @cached_property
    def _retired(self) -> list[Fact]:
        standing = {fact.id for fact in self._standing}
        return [fact for fact in self.before.facts if fact.id not in standing] if self.before else []

    def _placed(self, fact: Fact) -> Fact | None:
        document, field = self.document, self.evidence.field
        if fact.is_quoted:
            found = document.find_in(fact.cells.get(field) or "", fact.passages)
            return found and fact._replace(cells=fact.cells | {field: found.words}, place=found.place)
        if self.source.has_items or fact.problem:
            rows = [row for row, passages in document.passages.items() if passages == fact.passages]
        else:
            ground = Ground(document.name, fact.passages, is_quoted=False)
            rows = document.rows if is_intact(ground, document, self.source) else []
        return fact._replace(place=document.start_of(rows[0])) if rows else None

    def _row_now(self, fact: Fact) -> str | None:
        if fact.place.row in self.document.passages:
            return fact.place.row
        return next(filter(None, map(self.document.row_of.get, fact.passages)), None)

    def _passages_of(self, name: str) -> Collection[str]:
        """The passages of a row, or those that the fact with this id quotes."""
        if name in self.document.passages:
            return self.document.passages[name]
        facts = self.before.facts if self.before else []
        return [passage for fact in facts if fact.id == name for passage in fact.passages]

    def _lacks(self, fact: Fact) -> list[str]:
        """The fields that the schema has gained since a kept fact was written."""
        return [name for name in self.evidence.schema["properties"] if name not in fact.cells]

    def _new_facts(self, row: str, reply: Reply, unseen: Collection[str]) -> Iterator[Fact]:
        known = [fact.cells for fact in self._standing if fact.is_quoted]
        for statement in reply.statements:
            fact = self._fact(row, reply, statement, unseen)
            is_new = not fact.is_quoted or fact.passages[0] in unseen or self._reaches_a_change(fact, unseen)
            if not self.source.has_items or (is_new and fact.cells not in known):
                known.append(fact.cells)
                yield fact

    def _reaches_a_change(self, fact: Fact, unseen: Collection[str]) -> bool:
        """Whether a fact that starts in an unchanged passage is to be taken all the same."""
        replaces_one = inherited_ids(
            [self._as_predecessor(old) for old in self._stranded], [fact], self.evidence
        )
        quotation = fact.cells[self.evidence.field]
        is_known = any(old.cells[self.evidence.field] == quotation for old in self._standing)
        return not is_known and (bool(replaces_one) or any(passage in unseen for passage in fact.passages))

    @cached_property
    def _stranded(self) -> list[Fact]:
        """The facts that rested on several passages, of which only some are left."""
        return [
            fact
            for fact in self._retired
            if fact.is_quoted and any(key_of(passage) in self._seen for passage in fact.passages)
        ]

    def _fact(self, row: str, reply: Reply, statement: Statement, unseen: Collection[str] = ()) -> Fact:
        cells = dict.fromkeys(self.evidence.schema["properties"]) | statement.cells | reply.shared
        call = reply.name
        if not statement.places:
            problem = NOT_IN_THE_SOURCE if statement.is_refused else ""
            return Fact("", cells, self.document.passages[row], self.document.start_of(row), call, problem)
        found = likeliest(statement.places, cells, unseen)
        return Fact("", cells | {self.evidence.field: found.words}, found.passages, found.place, call)

    def _one_answer(self, new: list[Fact], answered: Mapping[str, Reply]) -> list[Fact]:
        standing = [self._completed(fact, answered) for fact in self._standing]
        earlier = self.before.facts[0].newcomer if self.before and self.before.facts else ()
        newcomer = earlier if self.document.has(earlier) else ()
        for fact in new:
            # An answer that misquotes may be about any of the new passages, unless it says what stands.
            is_in_doubt = bool(fact.problem) and not any(self._say_the_same(fact, old) for old in standing)
            unseen = tuple(passage for passage in fact.passages if passage in self._unseen)
            if not (fact.is_quoted or is_in_doubt):
                unseen = ()
            if self.before and any(key_of(passage) not in self.before.seen for passage in unseen):
                newcomer = tuple(passage for passage in unseen if key_of(passage) not in self.before.seen)
            if unseen or not standing:
                standing = [fact]
        return [fact._replace(id=self.document.name, newcomer=newcomer) for fact in standing]

    def _say_the_same(self, first: Fact, second: Fact) -> bool:
        return all(
            first.cells[name] == cell for name, cell in second.cells.items() if name != self.evidence.field
        )

    def _completed(self, fact: Fact, answered: Mapping[str, Reply]) -> Fact:
        """A standing fact takes the answer's shared fields, and new ones from the statement most like it."""
        row = fact.place.row
        if row not in answered:
            return fact
        fact = fact._replace(cells=fact.cells | answered[row].shared)
        if not (fields := self._lacks(fact)):
            return fact
        offers = [self._fact(row, answered[row], statement) for statement in answered[row].statements]
        if self.source.has_items:
            offers = [
                offers[index] for index in inherited_ids([self._as_predecessor(fact)], offers, self.evidence)
            ]
        return fact._replace(
            cells=fact.cells | {name: offers[0].cells[name] if offers else None for name in fields}
        )

    def _named(self, new: list[Fact], taken: Container[str]) -> Iterator[Fact]:
        """A new fact takes the id of the one that it replaces, and with that any decision on it."""
        standing = {fact.id for fact in self._standing}
        earlier = {fact.id: [self._as_predecessor(fact)] for fact in self._retired}
        earlier |= {name: self._decided(name) for name in self.decided if name not in standing}
        inherited = inherited_ids(list(itertools.chain(*earlier.values())), new, self.evidence)
        used = {*standing, *inherited.values()}
        for index, fact in enumerate(new):
            name = inherited.get(index) or new_id(self.origin, fact.passages, fact.cells, used, taken)
            used.add(name)
            yield fact._replace(id=name)

    def _with_decided_ids(self, facts: Facts) -> Facts:
        """A decision that was made in another checkout may know the same fact by another id."""
        ids = {fact.id for fact in facts.facts}
        strangers = [
            predecessor
            for name, fact in self.decided.items()
            if name not in ids and fact.is_new_here and is_intact(fact.ground, self.document, self.source)
            for predecessor in self._decided(name)
        ]
        if not (strangers and self.source.has_items):
            return facts
        undecided = [fact for fact in facts.facts if fact.id not in self.decided]
        names = {
            undecided[n].id: name for n, name in inherited_ids(strangers, undecided, self.evidence).items()
        }
        return replace(facts, facts=[fact._replace(id=names.get(fact.id, fact.id)) for fact in facts.facts])

    def _as_predecessor(self, fact: Fact) -> Predecessor:
        return Predecessor(fact.id, fact.cells, fact.passages, self.document.has(fact.passages))

    def _decided(self, name: str) -> list[Predecessor]:
        """As it is now and, if a person has given it another quotation, as the model first stated it."""
        fact, document = self.decided[name], self.document
        now = Predecessor(name, fact.cells, fact.ground.passages, document.has(fact.ground.passages))
        first = fact.first_cells()
        quotation = self.evidence.quotation_in(first)
        if not quotation or quotation == self.evidence.quotation_in(fact.cells):
            return [now]
        places = document.find(quotation, document.rows)
        return [now, *(Predecessor(name, first, found.passages, is_intact=True) for found in places)]
