"""What the manual says of facts and of decisions on them. It imports nothing of the product."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Passage(NamedTuple):
    document: int
    heading: str
    words: str


@dataclass
class Document:
    name: str
    paragraphs: list[str]
    """A heading starts with `# `."""
    is_there: bool = True
    earlier: list[list[str]] = field(default_factory=list)


class Decision(NamedTuple):
    kind: str
    """corrected, added, accepted or struck."""
    passage: Passage
    fact: str
    quote: str
    kept_from: tuple[Passage, ...] = ()
    """The passages that it rested on before it was kept. It holds for those too, if they return."""


class Fact(NamedTuple):
    passage: Passage
    fact: str
    quote: str


class Oracle:
    def __init__(self, documents):
        self.documents = documents
        self.decisions = {}
        """By id."""
        self.seen = set()
        """The passages that the model need not be asked about."""
        self.facts = {}
        """By id, the model's facts that nobody had decided on when they were last published."""
        self.freed = set()
        """The ids whose decisions were dropped since then. The model's own fact may be under each."""

    def passages(self):
        found = []
        for number, document in enumerate(self.documents):
            heading = ""
            for paragraph in document.paragraphs if document.is_there else ():
                is_heading = paragraph.startswith("# ")
                found.append(Passage(number, "" if is_heading else heading, " ".join(paragraph.split())))
                heading = paragraph.removeprefix("# ") if is_heading else heading
        return found

    def holding(self, number, quote):
        return [
            passage for passage in self.passages() if passage.document == number and quote in passage.words
        ]

    def status_of(self, name):
        """None for a decision that has no row."""
        decision = self.decisions[name]
        if not self.documents[decision.passage.document].is_there:
            return None
        if {decision.passage, *decision.kept_from}.isdisjoint(self.passages()):
            return "conflict"
        return {"struck": None, "added": "corrected"}.get(decision.kind, decision.kind)

    def standing_facts(self):
        standing = self.seen.intersection(self.passages())
        return {
            name: fact
            for name, fact in self.facts.items()
            if fact.passage in standing and name not in self.decisions
        }

    def passages_that_lost_a_twin(self):
        """A fact whose words were in several passages is asked anew when one of those goes."""
        passages = set(self.passages())
        return {
            passage
            for fact in self.facts.values()
            for passage in self.holding(fact.passage.document, fact.quote)
            if any(
                gone.document == passage.document and fact.quote in gone.words
                for gone in self.seen - passages
            )
        }

    def new_passages(self):
        return set(self.passages()) - self.seen
