"""The rows of a table, each with the rows of another that are most like it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

from lineage_dagster.engine.calls.recovery import Question
from lineage_dagster.engine.makers.base import Maker, Recalled
from lineage_dagster.engine.nearest.meanings import Meanings
from lineage_dagster.engine.nearest.search import NONE
from lineage_dagster.engine.nearest.shortlists import Earlier, shortlists
from lineage_dagster.engine.nearest.sides import Side
from lineage_dagster.engine.nearest.standing import StandingLists, standing_lists
from lineage_dagster.engine.outcome import StepResult
from lineage_dagster.engine.results import Missing, Trail
from lineage_dagster.engine.session import SECONDS_BETWEEN_REPORTS
from lineage_dagster.engine.status import Status
from lineage_dagster.engine.steps.rows import Estimate
from lineage_dagster.engine.tables.groups import in_order
from lineage_dagster.engine.tables.keyed_table import KeyedTable
from lineage_dagster.engine.tables.matches import as_one_table, match_of, published_matches, searched_in
from lineage_dagster.engine.unattended import MOST_ROWS_BOUGHT_AGAIN
from lineage_dagster.errors import DataError, Stop
from lineage_dagster.files.text import MEGABYTE
from lineage_dagster.spec.hashing import ordered_json
from lineage_dagster.spec.recovery import NO_RECOVERY
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.steps.nearest import AMONG, NearestStep
from lineage_dagster.spec.values.table import table_bytes
from lineage_dagster.spec.values.value import MAX_VALUE_BYTES, Value
from lineage_dagster.store.records import Decision, Link
from lineage_dagster.wording import counted, listed


class NearestMaker(Maker[NearestStep]):
    _reported = 0.0

    @property
    def is_slow_to_recall(self) -> bool:
        return True

    def make(self, decisions: Sequence[Decision]) -> StepResult:
        over = self._over
        self.warnings += self._notes()
        self._reported = time.monotonic()
        if meanings := self._meanings:
            self._refuse_to_buy_all_again(len(meanings.embeddings.missing))
        found = shortlists(
            over.texts,
            self._candidates,
            self.step.k,
            are_the_same_rows=AMONG not in self.step.inputs,
            meanings=meanings.vectors() if meanings else None,
            earlier=None if self._standing else self._earlier(),
            report=self._report,
        )
        self.session.searched[self.address] = self._values
        result = self._result(dict(zip(over.texts, found.shortlists.tolist(), strict=True)))
        return StepResult(
            self._standing.table_with(result) if self._standing else result,
            meanings.embeddings.trail() if meanings else Trail(),
            Status.REUSED if meanings else Status.RAN,
            author="the letters",
            details={"rows_searched": found.searched},
        )

    def recall(self, decisions: Sequence[Decision]) -> Recalled:
        rows = len(self._every_row.positions)
        if not (self._meanings and (texts := len(self._meanings.embeddings.missing))):
            return Recalled(self.make(decisions), rows=rows, notes=self._notes())
        requests = self._meanings.embeddings.requests_to_send()
        questions = [
            Question(request, lambda stored: stored.reply.value, NO_RECOVERY) for request in requests
        ]
        return Recalled(None, [Missing(questions, texts=texts)], rows=rows, notes=self._notes())

    def estimate(self) -> Estimate:
        given = self.step_run.inputs[ROW]
        table = given.table() if given.is_settled and not given.fan_in else None
        calls = None if self.step.model else 0
        return Estimate(calls, calls, len(table.rows) if table else given.expected_rows)

    @cached_property
    def _values(self) -> dict[str, Value]:
        read = (value for given in self.step_run.inputs.values() for value in given.values)
        return {value.digest: value for value in (*read, *self.step.parts.values())}

    @cached_property
    def _every_row(self) -> KeyedTable:
        given = self.step_run.inputs[ROW]
        return KeyedTable.of_input(given, self.step.id_columns, [self.step.column], holds_rows=False)

    @cached_property
    def _standing(self) -> StandingLists | None:
        return standing_lists(self.content, self.step_run, self.head)

    @cached_property
    def _over(self) -> Side:
        """The rows whose shortlists are not known to stand."""
        given, table = self.step_run.inputs[ROW], self._every_row
        name, value = given.links[0].asset, given.values[0]
        if self._standing:
            value = self._standing.other_rows
            table = KeyedTable(value.plain(), self.step.id_columns, name)
        if value.kind != "table":
            value = Value.from_bytes("table", table.table.to_bytes())
        return Side(name, table, value, self.step.templates[0], given.added_by)

    @cached_property
    def _among(self) -> Side:
        given = self.step_run.inputs.get(AMONG) or self.step_run.inputs[ROW]
        name = given.links[0].asset if given.links else "The input"
        if not given.values:
            given.for_template()  # raises if it is an object that cannot be stored
        if (value := as_one_table(given.values)) is None:
            raise DataError(f"{name} is not a table. among= takes a table, a DataFrame or a list of objects.")
        try:
            table = KeyedTable(value.plain(), self.step.among_id_columns, name)
        except DataError as error:
            raise DataError(str(error).replace(" id_column", " among_id_column")) from None
        return Side(name, table, value, self.step.templates[1], given.added_by)

    @cached_property
    def _candidates(self) -> dict[str, str]:
        texts = self._among.texts
        return {row: texts[row] for row in sorted(texts, key=in_order)}

    @cached_property
    def _meanings(self) -> Meanings | None:
        model = self.step.model
        return Meanings(self.session, self.step_run, model, (self._over, self._among)) if model else None

    def _notes(self) -> list[str]:
        notes = [
            f"{option} gives no letter or digit for {counted(len(side.empty_rows), 'row')} of {side.name}: "
            f"{listed(side.empty_rows)}. In {self.address}, such a row {outcome}."
            for side, option, outcome in (
                (self._over, "query=", "has no matches"),
                (self._among, "text=", "is no row's match"),
            )
            if side.empty_rows
        ]
        if self._over.rows and not self._among.rows:
            notes.append(f"{self._among.name} has no rows, so no row of {self.address} has matches.")
        return notes

    def _refuse_to_buy_all_again(self, missing: int) -> None:
        head = self.head
        if not (self.session.rebuying and head and head.code_version != self.step.code_version):
            return
        if (again := min(missing, len(self.content.trail(head)))) > MOST_ROWS_BOUGHT_AGAIN:
            raise Stop(
                f"{self.address} must wait for a person, as it has changed and {counted(again, 'text')} "
                "would be embedded again. Run it by hand, or set a cap with LINEAGE_BUDGET_USD or "
                "LINEAGE_MAX_CALLS."
            )

    def _earlier(self) -> Earlier | None:
        """None unless the head was made in the same way, and the store still has it with its inputs."""
        head = self.head
        if head is None or head.code_version != self.step.code_version:
            return None
        sources = [
            {(link.name, link.asset) for link in links} for links in (head.inputs, self.step_run.links)
        ]
        over = self._table_of([link for link in head.inputs if link.name == ROW])
        among = self._table_of(searched_in(head.inputs))
        if sources[0] != sources[1] or not (over and among) or self.content.lost_from(head):
            return None
        used = {entry.record for entry in self.content.trail(head)}
        embedded_anew = self._meanings.texts_beyond(used) if self._meanings else set()
        queries = self._over.since(over, self.step.id_columns, embedded_anew)
        candidates = self._among.since(among, self.step.among_id_columns, embedded_anew)
        lists = {row: list(matches) for row, matches in published_matches(self.content, head)}
        return Earlier(lists, queries.new, candidates.new, list(candidates.gone.values()))

    def _table_of(self, links: Sequence[Link]) -> Value | None:
        values = [self._values.get(link.value or "") or self.content.find_value(link.value) for link in links]
        return as_one_table(list(filter(None, values))) if all(values) else None

    def _result(self, found: Mapping[str, Sequence[int]]) -> Value:
        """It is joined from the inputs' lines, so that a row is encoded once however often it matches."""
        over, among = self._over, self._among.table
        matches = [ordered_json(match_of(among, among.row(row))).encode() for row in self._candidates]
        columns = over.table.table.columns or self.step.id_columns
        header = table_bytes([*columns, self.step.column], [], over.table.table.types)
        own_lines = over.rows.lines(0, len(over.rows))

        def lines() -> Iterator[bytes]:
            for row, line in zip(over.table.positions, own_lines, strict=True):
                own = b",".join([matches[position] for position in found.get(row, ()) if position != NONE])
                yield b"%s,[%s]]\n" % (line.removesuffix(b"]\n"), own)

        # The lines are measured first and then made again, so that none is held for a table that is refused.
        if any(size > MAX_VALUE_BYTES for size in accumulate(map(len, lines()))):
            raise DataError(
                f"{self.address} would be over {MAX_VALUE_BYTES // MEGABYTE} MB, as each match holds a "
                f"whole row of {self._among.name}. Lower k=, give that table fewer or shorter columns, "
                f"or split {over.name} into partitions."
            )
        return Value.table([header, *lines()])

    def _report(self, done: int, total: int) -> None:
        if time.monotonic() - self._reported >= SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            self.step_run.report(f"{done:,} of {counted(total, 'row')} searched")
