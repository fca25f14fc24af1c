"""The rows of a step with `evidence=`: its facts, which people decide on one by one."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

from lineage_dagster.engine.past import PastVersion
from lineage_dagster.engine.resolve.acceptances import AcceptancesByRow
from lineage_dagster.engine.resolve.evidence.asking import Replies, ask
from lineage_dagster.engine.resolve.evidence.bases import Ground, succeeds
from lineage_dagster.engine.resolve.evidence.decided import decided_facts, ground_today, is_intact
from lineage_dagster.engine.resolve.evidence.facts import ModelFacts
from lineage_dagster.engine.resolve.evidence.ids import new_id
from lineage_dagster.engine.resolve.evidence.ledger import DecidedFact, Fact, Ledger
from lineage_dagster.engine.resolve.evidence.shared import Shared
from lineage_dagster.engine.resolve.evidence.source import Document, Place
from lineage_dagster.engine.results import Answered, Failed, Missing, Trail, Unquoted
from lineage_dagster.engine.steps.rows import Estimate, RowAnswers, Rows
from lineage_dagster.errors import DataError, UsageError
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.renamed_fields import renamed_where_clear
from lineage_dagster.spec.request import Request
from lineage_dagster.spec.steps.evidence import Cells
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Basis
from lineage_dagster.store.records import Entry, EntryKind
from lineage_dagster.store.standing import Standing
from lineage_dagster.wording import did_you_mean

STRUCK = Value.json(None)
"""The edit by which a person strikes an item out."""


class EvidenceRows(Rows):
    """A view over the rows that are asked. Until `after_asking`, a new passage has no facts."""

    shares_calls = True

    def __init__(self, shared: Shared, standing: Standing, replies: Replies | None = None) -> None:
        super().__init__(shared.asked.session, shared.asked.step_run, shared.asked.past)
        self._shared = shared
        self._standing = standing
        self.replies = replies or {}
        self.source, self.bases, self.evidence = shared.source, shared.bases, shared.source.evidence
        self._grounds: dict[str, tuple[Document, Ground] | None] = {}
        self._seen: dict[PastVersion, EvidenceRows | None] = {}

    def after_asking(self, only: Collection[str] | None = None) -> Self:
        rows = [row for row in self.to_ask if only is None or row in only]
        asked = type(self)(self._shared, self._standing, ask(self.source, rows, self._standing))
        asked._model, asked._decided = self._model, self._decided
        return asked

    def as_seen_in(self, version: PastVersion) -> "EvidenceRows | None":
        """The facts in the source that this version read. None if that is today's, or cannot be read."""
        if version not in self._seen:
            self._seen[version] = None
            with suppress(DataError, UsageError):  # it may lack a column that the step reads by now
                shared = self._shared.as_seen_in(version)
                rows = EvidenceRows(shared, self._standing) if shared else None
                self._seen[version] = rows if rows and rows.ledger else None
        return self._seen[version]

    def holding(self, row: str, version: PastVersion) -> "EvidenceRows":
        """These rows, or those that a person saw in that version if the fact's document has left since."""
        ground = self.bases.ground_in(version.request(row))
        if self.can_ask(self.id_now(row, version)) and not (ground and self.has_left(ground.document)):
            return self
        seen = self.as_seen_in(version)
        return seen if seen and seen.can_ask(row) else self

    def has_left(self, origin: str) -> bool:
        return self._shared.earlier.origins.holder_of(origin) is None

    @property
    def to_ask(self) -> list[str]:
        """The input's rows that hold a passage which the model has not been asked about."""
        return self._model.rows_to_ask()

    @cached_property
    def ledger(self) -> Ledger:
        return self._model.settled(self.replies)

    def facts_of_unchanged_documents(self) -> Iterator[Fact]:
        """The model's facts in the documents for which the head's ledger stands as it is."""
        of_head = self._shared.earlier.ledger_of_head
        return (fact for name, own in self.ledger.items() if own is of_head.get(name) for fact in own.facts)

    @property
    def unanswered(self) -> dict[str, Missing | Failed]:
        """The input's rows that had to be asked, and have no answer."""
        return {row: reply for row, reply in self.replies.items() if isinstance(reply, Missing | Failed)}

    def ids(self) -> Collection[str]:
        return self._ids

    def is_asked(self, row: str) -> bool:
        return self.can_ask(row) and not self.why_left_out(row)

    def can_ask(self, row: str) -> bool:
        return self._ground(row) is not None

    def why_left_out(self, row: str) -> str:
        return self._shared.asked.why_left_out(self.source_row(row)) if self.can_ask(row) else ""

    def inputs_left_out(self) -> list[str]:
        return self._shared.asked.inputs_left_out()

    def estimate(self) -> Estimate:
        calls, most_calls, rows = self._shared.asked.estimate()
        return Estimate(calls, most_calls and calls and most_calls + calls, rows)

    def request(self, row: str) -> Request:
        return self.bases.of(self._found(row)[1])

    def basis(self, row: str) -> Sequence[Value]:
        return self.request(row).values

    def prompt(self, row: str) -> Request:
        return self._shared.asked.request(self.source_row(row) if self.can_ask(row) else row)

    def next_sample(self, row: str, standing: Standing) -> tuple[Basis, int]:
        request = self.prompt(row).digest
        samples = (decided.samples.get(request, 0) for decided in standing.rows.values())
        return Basis(request), max(samples, default=0) + 1

    def answer(self, rows: Sequence[str], standing: Standing) -> RowAnswers:
        """A fact that only a person has stated has no answer of the model's."""
        return {row: self._answer(*self._facts[row]) for row in rows if row in self._facts}

    def stored_answers(self, rows: Sequence[str], standing: Standing) -> RowAnswers:
        return self.answer(rows, standing)

    def check(self, row: str, value: Value) -> Value:
        if value == STRUCK and self.source.has_items:
            return value
        document, ground = self._found(row)
        others = [fact for fact in self.ledger[document.name].facts if fact.id != row]
        cells = value.plain()
        if (own := self._facts.get(row)) and self._quotes_as(own[1], cells, ground):
            return self._shared.checks.under_the_contract(cells, own[1].place.row, others)
        return self._shared.checks.checked(cells, document, ground, others)

    def parse(self, row: str, text: str, shown: Value | None) -> Value:
        value = self._shared.checks.typed(text)
        try:
            return self.check(row, value)
        except Rejected:
            if self._was_quoted_so(row, value):  # it is taken, as a conflict
                return self._shared.checks.under_the_contract(value.plain(), self.source_row(row), [])
            raise

    def normalised(self, answer: Value) -> Value:
        return answer if answer == STRUCK else self._shared.asked.normalised(answer)

    def are_alike(self, first: Value, second: Value) -> bool:
        return self._shared.checks.are_alike(self.normalised(first), self.normalised(second))

    def has_lost_its_ground(self, row: str, basis: Basis) -> bool:
        then = self.bases.ground_in(basis.digest)
        head = self.past.head
        was_in_force = self.bases.has_todays_prompt(basis.digest) or (
            head and head.entry(row, EntryKind.ACCEPT)
        )
        now = self._found(row)[1]
        if not (then and was_in_force):
            return False
        return succeeds(now.document, then.document) or (then.document == now.document and then != now)

    def id_now(self, row: str, version: PastVersion | None) -> str:
        return self._shared.earlier.name_now(row, version) if version else row

    def row_decided_on(self, basis: Basis) -> str | None:
        ground = self.bases.ground_in(basis.digest)
        if ground is None or self.source.holds_documents:
            return None
        return self._shared.earlier.origins.holder_of(ground.document)

    def basis_of_edit(self, row: str, value: Value, basis: Basis, base: str) -> Basis:
        """An edit that quotes another passage rests on that one."""
        if (seen := self._typed_into(row, basis.digest, base)) is not self:
            return seen.basis_of_edit(row, value, basis, base)
        row_now = row if self.source.has_items else self.id_now(row, self._showing(row, basis.digest, base))
        if not self.can_ask(row_now):
            return basis
        document, today = self._found(row_now)
        if basis.digest == (now := self.basis(row_now))[0].digest:
            self.past.new_bases.update(now)
        if value == STRUCK:
            return basis
        ground = self.bases.ground_in(basis.digest) or (today if basis.digest is None else None)
        if ground is None:
            return basis
        typed_under = self._earlier_schema_of(value, base)
        value = renamed_where_clear(value, typed_under, self.schema)
        quotation = self.evidence.quotation_in(value.plain())
        if quotation is None:
            is_same = not ground.is_quoted
            passages = document.passages[self.source_row(row_now)]
        else:
            is_same = ground.is_quoted and self._shared.checks.holds(ground.passages[:1], quotation)
            is_same |= ground.is_quoted and quotation == self._quotation_shown(row)
            found = self._shared.checks.find(value.plain(), document, today)
            if found and found.is_an_id:  # which may also be a word of the match that it replaces
                is_same = found.passages == ground.passages or quotation == self._quotation_shown(row)
            is_same = is_same or not found
            passages = found.passages if found else ()
        if is_same and basis.digest:
            return basis
        ground = ground._replace(passages=passages, is_quoted=quotation is not None)
        request = self.bases.of(ground, typed_under)
        self.past.new_bases.update(request.values)
        return Basis(request.digest, reads=basis.reads)

    def inputs_behind(self, row: str, basis: str | None, base: str) -> dict[str, Value]:
        if (seen := self._showing(row, basis, base)) and row in seen.table_with(row).positions:
            return {"row": Value.of(seen.table_with(row).input_row(row))}
        if (rows := self._typed_into(row, basis, base)) is not self:
            return rows.inputs_behind(row, basis, base)
        if not (row and self.can_ask(row)):
            return {}
        return {
            "row": Value.of(Table(self.input_columns, [self.input_cells(row, self.place(row))], self.types))
        }

    def unchanged_since(self, earlier: PastVersion) -> list[str]:
        """With the items that people have struck or added since, which a rollback takes back too."""

        def is_there(row: str) -> bool:
            then = self.bases.ground_in(earlier.request(row))
            document = self.document_of(row)
            if not (then and is_intact(then, document, self.source)):
                return False
            cells = earlier.table.input_record(row) if row in earlier.rows else None
            return not self._shared.earlier.origins.is_another_row(document, then, lambda: cells)

        known = [row for row in earlier.entries if row in earlier.rows or earlier.entry(row, EntryKind.EDIT)]
        added = [row for row in self._standing.edits if row not in earlier.entries and self.is_asked(row)]
        return [
            *(row for row in known if earlier.has_answer(row) and self.is_asked(row) and is_there(row)),
            *added,
        ]

    def add(self, cells: Cells, documents: Sequence[Document], rows: Collection[str] = ()) -> str:
        """Name an item that a person adds, which quotes one of these documents. Raises `Rejected`."""
        document, found = self._shared.checks.only_place(cells, documents, rows)
        ground = Ground(self._shared.earlier.origins.of(document), found.passages, is_quoted=True)
        name = new_id(ground.document, found.passages, cells)
        self._shared.added[name] = DecidedFact(cells, ground, document)
        self._grounds.pop(name, None)
        return name

    def source_row(self, row: str) -> str:
        """The input's row that a fact lies in."""
        if row in self._facts and row not in self._decided:
            return self._facts[row][1].place.row
        document, ground = self._found(row)
        rows = (document.row_of[passage] for passage in ground.passages if passage in document.row_of)
        return next(rows, document.rows[0])

    def whereabouts(self, row: str, value: Value) -> Cells:
        """The cells that say where a fact is in the source, which may have changed since it was reviewed."""
        table = self.source.table
        if self.source.holds_documents:
            place = self.place(row, value)
            return {"path": table.record(place.row)["path"], "page": place.page, "heading": place.heading}
        if self.source_column is None:
            return {}
        cells = table.row(self.source_row(row))
        names = [*(table.table.columns[index] for index in table.id_indexes[:-1]), self.source_column]
        return {name: cells[index] for name, index in zip(names, table.id_indexes, strict=True)}

    def document_of(self, row: str) -> Document:
        return self._found(row)[0]

    def origin(self, document: Document) -> str:
        """The name by which decisions know it."""
        return self._shared.earlier.origins.of(document)

    def origin_of(self, row: str) -> str:
        return self.origin(self.document_of(row))

    def origins_in(self, version: PastVersion, rows: Collection[str] | None = None) -> list[str]:
        """Those of the documents of these rows of the version, or with None of all."""
        if rows is not None and self.source.has_items:
            return list(dict.fromkeys(self.origin_of(row) for row in rows if self.can_ask(row)))
        ledger = self._shared.earlier.ledger_in(version)
        return [facts.origin for name, facts in ledger.items() if rows is None or name in rows]

    def as_decided(self, row: str) -> Cells:
        return self._decided[row].cells if row in self._decided else {}

    def place(self, row: str, value: Value | None = None) -> Place:
        """Where the quotation in the fact's value lies, or else where the fact belongs."""
        if row in self._facts and row not in self._decided:
            return self._facts[row][1].place
        document, ground = self._found(row)
        cells = value.plain() if value and value != STRUCK else self.as_decided(row)
        if (own := self._facts.get(row)) and self._quotes_as(own[1], cells, ground):
            return own[1].place
        if found := document.find_in(self.evidence.quotation_in(cells) or "", ground.passages):
            return found.place
        return Place(self.source_row(row)) if ground.is_quoted else document.start_of(self.source_row(row))

    def input_cells(self, row: str, place: Place) -> list[object]:
        table = self.source.table
        cells = list(table.row(place.row))
        if self.source.has_items:
            cells[table.id_index] = row
        if self.source.holds_documents:
            cells[table.table.columns.index("page")] = place.page
            cells[table.table.columns.index("heading")] = place.heading
        return [*cells, table.row(place.row)[table.id_index]] if self.source_column else cells

    @property
    def input_columns(self) -> list[str]:
        return [*self.source.table.table.columns, *filter(None, [self.source_column])]

    @cached_property
    def source_column(self) -> str | None:
        """An item has an id of its own, so its row's id gets a column. A document is known by `path`."""
        table, layout = self.source.table, self.step_run.step.layout
        if not self.source.has_items or self.source.holds_documents:
            return None
        name = f"{layout.prefix}source_id"
        if table.column(name) is not None or name in layout.outputs:
            raise DataError(
                f"{self.address} adds a column `{name}`, which it has. Rename that, or pass column_prefix=."
            )
        return name

    @property
    def types(self) -> dict[str, str]:
        """The types of the input's columns. An item's id is text."""
        table = self.source.table
        own = table.id_index if self.source.has_items else None
        return {name: kind for name, kind in table.table.types.items() if table.column(name) != own}

    def tried(self, rows: Sequence[str]) -> RowAnswers:
        """What today's prompt and model say of each fact's quotation, as if nobody had decided anything."""
        asked = list(dict.fromkeys(map(self.source_row, rows)))
        replies = ask(self.source, asked, Standing())
        model = ModelFacts(self._shared.earlier, Standing(), self._decided, self._shared.checks, anew=asked)
        ledger = model.settled(replies)
        facts = {fact.id: (name, fact) for name, own in ledger.items() for fact in own.facts}
        results: dict[str, Answered | Unquoted | Failed | Missing] = {}
        for row in rows:
            if isinstance(reply := replies.get(self.source_row(row)), Failed | Missing):
                results[row] = reply
            elif row in facts:
                results[row] = Answered(self.normalised(Value.json(facts[row][1].cells)), Trail())
        return results

    @cached_property
    def _decided(self) -> dict[str, DecidedFact]:
        return decided_facts(self._shared.earlier, self._standing)

    @cached_property
    def _accepted(self) -> Collection[str]:
        return set(AcceptancesByRow(self._standing, self.past).not_ended)

    @cached_property
    def _model(self) -> ModelFacts:
        return ModelFacts(self._shared.earlier, self._standing, self._decided, self._shared.checks)

    @cached_property
    def _facts(self) -> dict[str, tuple[str, Fact]]:
        """By id, each of the model's facts with its document."""
        return {fact.id: (name, fact) for name, facts in self.ledger.items() for fact in facts.facts}

    @cached_property
    def _ids(self) -> Collection[str]:
        if self.source.has_items:
            return dict.fromkeys([*self._facts, *self._decided])
        return self.source.table.positions

    def _answer(self, document: str, fact: Fact) -> Answered | Unquoted:
        basis = self.request(fact.id)
        call = self.ledger[document].calls[fact.call]
        entries = [Entry(fact.id, EntryKind.PASSAGE, basis.digest, "")]
        entries += [entry._replace(scope=fact.id) for entry in call.entries]
        answer = Answered(self.normalised(Value.json(fact.cells)), Trail(entries, values=basis.values))
        if not fact.problem:
            return answer
        answer.trail.entries.append(Entry(fact.id, EntryKind.FAILED, basis.digest, "", fact.problem))
        return Unquoted(answer, fact.problem)

    def _quotes_as(self, fact: Fact, cells: Cells, ground: Ground) -> bool:
        """Whether it quotes just what the model's fact does, whose place is known and need not be sought."""
        is_in_its_passages = fact.is_quoted and fact.passages == ground.passages
        return is_in_its_passages and self.evidence.quotation_in(cells) == fact.cells[self.evidence.field]

    def _found(self, row: str) -> tuple[Document, Ground]:
        if not row:
            raise UsageError(f"{self.address} is asked and decided row by row. Name one with --row.")
        if (found := self._ground(row)) is None:
            nearest = did_you_mean(row, list(self.ids())[:5000])
            raise UsageError(f"{self.address} has no row {row!r}.{nearest} `lineage show` lists its rows.")
        return found

    def _ground(self, row: str) -> tuple[Document, Ground] | None:
        """What any fact that has ever been shown rests on today. None once its document has gone."""
        if row not in self._grounds:
            self._grounds[row] = self._ground_now(row) if row else None
        return self._grounds[row]

    def _ground_now(self, row: str) -> tuple[Document, Ground] | None:
        earlier, documents = self._shared.earlier, self.source.documents
        name, fact = self._facts.get(row, (row, None))
        known = self._decided.get(row)
        if fact and not known:
            origin = earlier.origins.of(documents[name])
            return documents[name], Ground(origin, fact.passages, fact.is_quoted, fact.newcomer)
        known = known or self._shared.added.get(row)
        if not (known or self._standing.of(row).edit or row in self._accepted):
            known = earlier.as_last_shown(row)
        if known:
            ground = ground_today(known, fact, self.source)
            origin = earlier.origins.of(known.document) if known.is_of_another_row else ground.document
            return known.document, ground._replace(document=origin)
        if not self.source.has_items and row in documents:
            return documents[row], Ground(
                earlier.origins.of(documents[row]), documents[row].passages[row], False
            )
        return None

    def _earlier_schema_of(self, typed: Value, base: str) -> Any:
        """That of the version `base`, if what was typed into it lacks today's fields."""
        if typed.plain().keys() == self.schema["properties"].keys():
            return None
        version = self.past.find(base)
        return version.schema if version else None

    def _typed_into(self, row: str, basis: str | None, base: str) -> "EvidenceRows":
        """The rows `holding` a fact as the version `base` has it. An item that is added has no basis yet."""
        version = self.past.find(base) if row else None
        is_as_shown = version and not version.is_lost and version.request(row) == basis
        return self.holding(row, version) if version and is_as_shown else self

    def _showing(self, row: str, basis: str | None, base: str) -> PastVersion | None:
        """The version `base`, if the fact rests on this basis there."""
        version = self.past.find(base) if row and basis else None
        return version if version and not version.is_lost and version.request(row) == basis else None

    def _quotation_shown(self, row: str) -> str | None:
        head = self.past.head
        shown = head.answer(row) if head and head.has_answer(row) else None
        return self.evidence.quotation_in(shown.plain()) if shown else None

    def _was_quoted_so(self, row: str, value: Value) -> bool:
        """Whether the head shows the fact with this quotation, from a passage that has changed since."""
        head = self.past.head
        then = self.bases.ground_in(head.request(row)) if head else None
        if not then or is_intact(then, self._found(row)[0], self.source):
            return False
        return self._quotation_shown(row) == self.evidence.quotation_in(value.plain())
