"""A table that shows each decision at once, in a time that does not depend on how many rows it has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, assert_never

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.edits.frozen import only_keeps_it_frozen
from lineage_dagster.engine.inputs import StepRun
from lineage_dagster.engine.instruction import Instruction
from lineage_dagster.engine.resolve.evidence.rows import STRUCK, EvidenceRows
from lineage_dagster.engine.resolve.evidence.source import Place
from lineage_dagster.engine.resolve.unchanged_rows import decided_since_the_head, unchanged_rows
from lineage_dagster.engine.results import Missing, RowResult, value_of, without_conflict
from lineage_dagster.engine.review.answer_form import AnswerForm
from lineage_dagster.engine.review.controls import Control
from lineage_dagster.engine.review.limits import broken_limits
from lineage_dagster.engine.review.open_result import OpenResult
from lineage_dagster.engine.review.published_table import STRUCK_OUT, PublishedTable
from lineage_dagster.engine.review.row_as_shown import RowAsShown, changed_since_seen, has_other_columns
from lineage_dagster.engine.session import Session
from lineage_dagster.engine.tables.lines import Line, item_lines, line_of
from lineage_dagster.errors import Stop
from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.steps.layout import Layout
from lineage_dagster.spec.steps.map import MapStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Accept, AnyAct, Dismiss, Drop, Edit, Keep, Overlap, Reroll
from lineage_dagster.store.records import EntryKind
from lineage_dagster.store.standing import count_incorporated
from lineage_dagster.wording import counted

_NO_ANSWER_YET = "it has no answer yet"


@contextmanager
def _refused_as(outcome: str) -> Iterator[None]:
    try:
        yield
    except Rejected as problem:
        raise Stop(f"{outcome}: {str(problem).rstrip('.')}.") from None


class OpenTable(OpenResult):
    def __init__(self, session: Session, step_run: StepRun[Any]) -> None:
        super().__init__(session, step_run)
        head = self._view.past.head
        assert head
        self._step: MapStep = step_run.step
        self._head = head
        self._layout: Layout = self._step.layout
        is_a_table = head.version.step_class.has_rows
        if not is_a_table or (head.layout.shown.outputs, head.layout.outputs) != (
            self._layout.shown.outputs,
            self._layout.outputs,
        ):
            raise Stop(self._until_the_next_run())
        self.table = PublishedTable(self._view.past, head.version, with_empty_lists=True)
        self.form = AnswerForm(self._layout, self.table.grid.outputs)
        self._answers: dict[str, Value | None] = {}
        self._unpublished: set[str] = set()
        acts = self._resolver.standing.acts
        self._shown = acts[: count_incorporated((act.record for act in acts), head.version) or 0]
        if acts:
            unchanged_rows(self._view, self._resolver)  # in which no conflict need be looked for
        flagged = filter(head.flags, [*self._resolver.standing.edits, *self._resolver.acceptances.rows])
        struck = (row for row in self._resolver.standing.edits if self.has_items and row not in head.rows)
        self._without_items = self._add_documents_without_items() if self.has_items else {}
        self._show_decisions(*self._resolver.conflicts(), *flagged, *struck)
        self._mark_lapsed(self._resolver.acceptances.rows)
        if first := next(filter(head.has_answer, head.rows), None):
            self.seen(first)  # which reads all that the first decision would otherwise wait for

    @property
    def controls(self) -> dict[int, Control]:
        """The control of each output, by column."""
        return self.form.controls

    @property
    def has_items(self) -> bool:
        """Whether its rows are items with evidence, which people add and strike out one by one."""
        return self._layout.has_items

    @property
    def has_lists(self) -> bool:
        """Whether its rows are the items of lists, each of which is decided on as a whole."""
        return self._layout.explosion is not None

    @property
    def quotation_column(self) -> int | None:
        """The output in which a row quotes its source, under `evidence=`."""
        if (evidence := self._layout.evidence) is None:
            return None
        return self.table.grid.outputs[list(self._layout.fields).index(evidence.field)]

    def refresh(self) -> None:
        super().refresh()
        self._show_decisions()

    def answer(self, row: str = "") -> Value | None:
        return self._answers[row] if row in self._answers else super().answer(row)

    def corrector_before_new_fields(self, asked: str) -> str | None:
        """Such a row is shown as unreviewed, and so with no name."""
        edit = self.edit(asked)
        return edit.person if edit and self._resolver.new_fields.of(asked) else None

    def why_closed(self, row: str) -> str:
        """Why nothing can be decided on this row, if that is so."""
        asked = self.table.asked(row)
        rows = self._view.rows
        if row in self._without_items.values():
            return "The model found no item in this."
        if asked not in rows.ids() and not rows.can_ask(asked):
            return f"Row {row} has left its source."
        reason = rows.why_left_out(asked)
        return f"Row {row} is left out, as {reason}." if reason else ""

    def decide_row(self, row: str, instruction: Instruction) -> list[str]:
        """Store a decision on a row. Under `explode`, it is on the whole list that the row is an item of."""
        asked = self.table.asked(row)
        self._check_seen(row, instruction)
        if instruction.strike and self.has_lists:
            with _refused_as("The item was not removed"):
                text = self._as_an_edit(
                    asked, self.form.without_item(self.answer(asked), self._index_of(row))
                )
            return self.decide(replace(instruction, strike=False, row=asked, edit=text))
        if instruction.accept:
            return self.accept([asked], instruction)
        return self.decide(replace(instruction, row=asked))

    def acceptable(self, positions: Iterable[int]) -> dict[str, list[int]]:
        """Those of these rows that wait to be accepted, by the row that is asked. A list must be whole."""
        grid = self.table.grid
        unreviewed = set(grid.having("unreviewed").tolist())
        picked: defaultdict[str, list[int]] = defaultdict(list)
        for position in filter(unreviewed.__contains__, positions):
            picked[self.table.asked(grid.id_at(position))].append(position)
        return {
            asked: own
            for asked, own in picked.items()
            if set(own) == unreviewed.intersection(self.table.positions([asked]))
            and not self.why_closed(asked)
        }

    def accept(self, rows: Iterable[str], instruction: Instruction) -> list[str]:
        """Accept these rows that are asked, as the table shows them now."""
        by_version = defaultdict(list)
        for asked in rows:
            by_version[self._version_showing(asked)].append(asked)
        warnings = []
        for version, own in by_version.items():
            warnings += self.decide(replace(instruction, accept=True, rows=own, base=version))
        return warnings

    def correct(self, row: str, cells: Mapping[int, str], shown: str, instruction: Instruction) -> list[str]:
        """Store cells, by column, that were typed into the answer that was `shown`."""
        asked = self.table.asked(row)
        if self.has_lists:
            self.table.position_of(row)  # an item may have another id, although its row is still there
        if problem := self.why_closed(row):
            raise Stop(problem)
        self._check_columns(row, instruction)
        as_shown = RowAsShown(self._view, self._resolver, self.form, asked, instruction.base, shown)
        answer = self.answer(asked)
        if as_shown.was_only_published(answer):  # which leaves nothing to merge
            instruction = replace(instruction, request=self.seen(asked), base=self._head.version.digest)
        is_as_seen = instruction.request == self.seen(asked)
        with _refused_as(f"Row {row} was not changed"):
            new = self.form.read(cells)
            answer = answer if is_as_seen else as_shown.typed_on(row, new, answer)
            text = self._as_an_edit(asked, self.form.with_cells(answer, new, self._index_of(row)))
        warnings = self.decide(replace(instruction, row=asked, edit=text))
        now = self.table.grid.cells(self.table.position_of(self.table.in_place_of(row)))
        is_lost = not is_as_seen and any(now[column] != new[column] for column in new)
        if is_lost and not self.conflict(asked):
            raise changed_since_seen(row)
        return warnings

    def add(self, near: str, cells: Mapping[int, str], instruction: Instruction) -> str:
        """Add an item to the list or the document of the row `near`. Returns its id.

        With no such row, an item with evidence goes to whichever document holds its quotation.
        """
        self._check_columns(near, instruction)
        with _refused_as("The item was not added"):
            new = self.form.read(cells)
            if self.has_lists:
                self._check_seen(near, instruction)
                asked = self.table.asked(near)
                answer = self.form.with_new_item(self.answer(asked), new)
            else:
                answer = self.form.with_cells(None, new)
                asked = self._name_new_item(near, answer)
                instruction = replace(instruction, base="", request="")  # those are of another item
            text = self._as_an_edit(asked, answer)
        self.decide(replace(instruction, row=asked, edit=text))
        return self.table.grid.id_at(self.table.positions([asked])[-1])

    def _name_new_item(self, near: str, item: Value) -> str:
        facts = self._view.rows
        assert isinstance(facts, EvidenceRows)
        documents = list(facts.source.documents.values())
        if near in self._without_items.values():
            documents = [document for document in documents if near in document.rows]
        elif facts.can_ask(near):
            documents = [facts.document_of(near)]
        return facts.add(item.plain(), documents)

    def _index_of(self, row: str) -> int:
        """An item's place in its list."""
        return self.table.positions([self.table.asked(row)]).index(self.table.position_of(row))

    def _until_the_next_run(self) -> str:
        said = f"{self.address} has other columns now. Its rows can be corrected after the next run."
        rows = decided_since_the_head(self._view, self._resolver)
        return f"{said} That run also shows the decisions on {counted(len(rows), 'row')}." if rows else said

    def _check_columns(self, row: str, instruction: Instruction) -> None:
        if has_other_columns(self._view, instruction.base, self.table.grid.columns):
            raise changed_since_seen(row)

    def _check_seen(self, row: str, instruction: Instruction) -> None:
        self.table.position_of(row)
        if instruction.request != self.seen(self.table.asked(row)):
            raise changed_since_seen(row)

    def _as_an_edit(self, asked: str, answer: Value) -> str:
        """An answer's text. Raises `Rejected` if it breaks the contract, with any limit in words."""
        text = to_text(answer) + ("\n" if answer.kind == "text" else "")
        try:
            self._view.rows.parse(asked, text, None)
        except Rejected:
            if limits := self._layout.schema and broken_limits(self._layout.schema, answer.plain()):
                raise Rejected(limits) from None
            raise
        return text

    def _add_documents_without_items(self) -> dict[str, str]:
        """Give each document in which the model found nothing a row. Returns those rows, by document."""
        facts = self._view.rows
        assert isinstance(facts, EvidenceRows)
        empty = {
            name: document.rows[0]
            for name, document in facts.source.documents.items()
            if name in facts.ledger
            and facts.ledger[name].calls
            and not facts.ledger[name].facts
            and not self.table.positions(document.rows)
        }
        for row in filter(facts.can_ask, self._resolver.standing.edits):
            empty.pop(facts.document_of(row).name, None)
        self.table.append([facts.input_cells(row, Place(row)) for row in empty.values()])
        for position in self.table.positions(empty.values()):
            self.table.grid.mark(position, {"empty": True})
        return empty

    def _mark_lapsed(self, rows: Iterable[str]) -> None:
        grid = self.table.grid
        for asked in rows:
            was_accepted = bool(self._resolver.acceptances.of(asked))
            for position in self.table.positions([asked]):
                grid.mark(position, {"lapsed": was_accepted and grid.has(position, "unreviewed")})

    def _version_showing(self, row: str) -> str:
        """An acceptance names a version. After a correction is undone, that is no longer the head."""
        answer = self.answer(row)
        if self.edit(row) or not self._head.entry(row, EntryKind.EDIT):
            return self._head.version.digest
        for earlier in self._view.past.history():
            if (
                earlier.answer(row) == answer
                and earlier.has_answer(row)
                and not earlier.entry(row, EntryKind.EDIT)
            ):
                return earlier.version.digest
        raise Stop(
            f"Row {row} has no answer that a run has published. It can be accepted after the next run."
        )

    def _show_decisions(self, *rows: str) -> None:
        """Bring those rows up to date that a decision has touched since they were last shown."""
        acts = self._resolver.standing.acts
        if acts[: len(self._shown)] == self._shown:
            news = acts[len(self._shown) :]
        else:
            differing = {act.digest for act in acts} ^ {act.digest for act in self._shown}
            news = [act for act in (*acts, *self._shown) if act.digest in differing]
        touched = {row for act in news if not only_keeps_it_frozen(act) for row in self._rows_of(act)}
        self._shown = acts
        self._unpublished |= touched
        if due := [row for row in sorted(touched.union(rows)) if self._view.rows.is_asked(row)]:
            results = self._resolver.resolve(due)
            if isinstance(facts := self._view.rows, EvidenceRows):
                results = {row: results.get(row, Missing()) for row in due}
                new = [row for row in due if not self.table.positions([row])]
                for row in new:
                    if stand_in := self._without_items.pop(facts.document_of(row).name, None):
                        self.table.remove(stand_in)
                self.table.append([facts.input_cells(row, facts.place(row)) for row in new])
            lines = {row: self._lines(row, result) for row, result in results.items()}
            self.table.show(lines, self._unpublished)
            self._mark_lapsed(due)

    def _rows_of(self, act: AnyAct) -> list[str]:
        match act:
            case Accept() | Keep():
                return [row for row, _ in self._view.past.covered_by(act)]
            case Edit() | Overlap() | Dismiss() | Drop() | Reroll():
                return [act.row]
            case _:
                assert_never(act)

    def _lines(self, row: str, result: RowResult) -> list[Line]:
        line = line_of(self._step, row, result)
        answer = value_of(result)
        if isinstance(facts := self._view.rows, EvidenceRows) and answer == STRUCK:
            answer = Value.json(facts.as_decided(row))
            line = line._replace(outputs=self._layout.cells_of(answer), error=STRUCK_OUT)
        elif isinstance(without_conflict(result), Missing):
            # Until a run, it shows what the model last said of it.
            head = self._head
            if head.has_answer(row) and not head.entry(row, EntryKind.EDIT):
                answer = head.answer(row)
                line = line._replace(outputs=self._layout.cells_of(answer))
            else:
                failure = head.entry(row, EntryKind.FAILED)
                line = line._replace(error=failure.problem if failure else _NO_ANSWER_YET)
        self._answers[row] = answer and self._view.rows.normalised(answer)
        if self._layout.explosion is None:
            return [line]
        # A list with no items keeps a line, so that it can be decided on again.
        items = item_lines(self._layout, line, result)
        return items or [line._replace(outputs=self._layout.shown.cells_of(None))]
