"""The model's facts that stand, with the passages that it has been asked about. A version stores them."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from lineage_dagster.engine.calls.recovery import Writer
from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.evidence.bases import Ground
from lineage_dagster.engine.resolve.evidence.source import Document, Passages, Place
from lineage_dagster.engine.results import Trail
from lineage_dagster.spec.hashing import digest, ordered_json, short
from lineage_dagster.spec.renamed_fields import renamed_where_clear
from lineage_dagster.spec.spend import Spend
from lineage_dagster.spec.steps.evidence import Cells
from lineage_dagster.spec.values.table import from_lines, header_line, lines_of
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Entry, EntryKind

_COLUMNS = ["document", "origin", "digest", "asked", "contract", "seen", "calls", "facts"]


class Fact(NamedTuple):
    id: str
    cells: Cells
    passages: Passages
    """The passages that it quotes. A fact with no quotation rests on all those of its row."""
    place: Place
    call: str
    problem: str = ""
    """Why its quotation is refused."""
    newcomer: Passages = ()
    """For a row's one answer, the last passages that the model has chosen when they were new."""

    @property
    def is_quoted(self) -> bool:
        return bool(self.place.column)


class DecidedFact(NamedTuple):
    """A fact as a person has seen or written it, in the document that it belongs to today."""

    cells: Cells
    """For a struck fact, the cells that were struck."""
    ground: Ground
    document: Document
    is_new_here: bool = False
    """Whether it is a fact of the model's that the head does not know by this id."""
    is_of_another_row: bool = False
    """Whether `document` is a row that has only taken the id of the one that was corrected."""
    first_cells: Callable[[], Cells] = dict
    """Reads the fact's cells as the model wrote them, before any correction. Few runs need them."""


@dataclass
class Facts:
    """The facts of one document."""

    document: str
    origin: str
    """The name under which the document was first seen."""
    digest: str
    """The digest of the document in which their places hold. It is empty while a row has no answer."""
    asked: str
    """The digest of the prompt, schema and model that gave them."""
    contract: str
    """The digest of the validators that they have passed."""
    seen: dict[str, str] = field(default_factory=dict)
    """By the key of each passage that the model has been asked about, the name of that call."""
    calls: dict[str, Trail] = field(default_factory=dict)
    facts: list[Fact] = field(default_factory=list)
    line: bytes = field(default=b"", init=False, compare=False)
    """The line of the stored ledger that it was read from. A changed copy has none."""

    @classmethod
    def from_line(cls, line: bytes) -> Self:
        document, origin, digest, asked, contract, seen, calls, facts = json.loads(line)
        trails = {
            name: Trail(
                [Entry(*entry) for entry in entries],
                Spend.from_record(cost),
                [Writer(*writer) for writer in writers],
            )
            for name, (entries, cost, writers) in calls.items()
        }
        restored = [
            Fact(id_, cells, tuple(passages), Place(*place), call, problem, tuple(newcomer))
            for id_, cells, passages, place, call, problem, newcomer in facts
        ]
        read = cls(document, origin, digest, asked, contract, seen, trails, restored)
        read.line = line
        return read

    def to_row(self) -> list[Any]:
        calls = {
            name: [trail.entries, trail.cost.to_record(), sorted(trail.writers, key=str)]
            for name, trail in self.calls.items()
        }
        return [
            self.document,
            self.origin,
            self.digest,
            self.asked,
            self.contract,
            self.seen,
            calls,
            self.facts,
        ]


Ledger = dict[str, Facts]
"""By document."""


def key_of(passage: str) -> str:
    return short(digest("passage", passage))


def row_keys(document: Document) -> dict[str, str]:
    """A key for all of each row, where items share fields that are about all of it."""
    if not document.has_shared_fields:
        return {}
    return {row: key_of("\n\n".join(["", *passages])) for row, passages in document.passages.items()}


def ledger_value(documents: Iterable[Facts]) -> Value:
    lines = (facts.line or ordered_json(facts.to_row()).encode() for facts in documents)
    return Value.table([header_line(_COLUMNS, {}), from_lines(lines)])


def ledger_of(content: Content, version: PastVersion | None) -> Ledger:
    """Empty for a version that was made without evidence, or was pruned or erased."""
    entry = version.entry("", EntryKind.FACTS) if version else None
    value = content.find_value(entry.basis) if entry else None
    if value is None:
        return {}
    lines = (line for block in value.row_blocks() for line in lines_of(block))
    return {facts.document: facts for facts in map(Facts.from_line, lines)}


def renamed_ledger(ledger: Ledger, version: PastVersion | None, schema: Any) -> Ledger:
    """That version's, with the fields of its facts named as this schema has them."""
    if not (ledger and version) or version.schema == schema:
        return ledger

    def renamed(fact: Fact) -> Fact:
        cells = renamed_where_clear(Value.json(fact.cells), version.schema, schema)
        return fact._replace(cells=cells.plain())

    return {name: replace(own, facts=list(map(renamed, own.facts))) for name, own in ledger.items()}
