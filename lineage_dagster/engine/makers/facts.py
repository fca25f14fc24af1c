"""The result of a step with `evidence=`: a table with a row for each fact."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from lineage_dagster.engine.makers import row_notes
from lineage_dagster.engine.makers.base import Recalled
from lineage_dagster.engine.makers.model import ModelMaker
from lineage_dagster.engine.makers.row_trails import trail_of_rows
from lineage_dagster.engine.makers.unchanged_facts import UnchangedFacts, unchanged_facts
from lineage_dagster.engine.outcome import StepResult
from lineage_dagster.engine.resolve.evidence.asking import Reply
from lineage_dagster.engine.resolve.evidence.ledger import ledger_value
from lineage_dagster.engine.resolve.evidence.pages import Pages
from lineage_dagster.engine.resolve.evidence.rows import STRUCK, EvidenceRows
from lineage_dagster.engine.resolve.evidence.searched import searched_tables
from lineage_dagster.engine.resolve.evidence.source import Place
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.results import (
    Corrected,
    Failed,
    InConflict,
    LeftOut,
    Missing,
    RowResult,
    Trail,
    Unquoted,
    review_of,
    value_of,
    without_conflict,
)
from lineage_dagster.engine.tables.lines import line_of
from lineage_dagster.spec.spend import NOTHING, Spend
from lineage_dagster.spec.steps.map import MapStep
from lineage_dagster.spec.values.table import header_line
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision, Entry, EntryKind
from lineage_dagster.store.standing import decisions_digest
from lineage_dagster.wording import counted, listed

_PLACES = ["id", "row", "column", "start", "end"]


class FactsMaker(ModelMaker):
    step: MapStep
    _asked: tuple[str | None, Resolver] | None = None

    def preview(self, decisions: Sequence[Decision], limit: int) -> StepResult:
        """The facts of the input's first rows, which are not to be published."""
        asked = self.view.table_rows.asked()
        resolver = self.view.resolver_after_asking(decisions, only=asked[:limit])
        none = UnchangedFacts()
        made = self._assembled(resolver, self._resolved(resolver, none), none, among=asked[:limit])
        return replace(made, details=made.details | {"rows": len(asked)})

    @property
    def may_differ_unseen(self) -> bool:
        """A page may turn elsewhere in a document whose chunks are as they were."""
        if super().may_differ_unseen or self.head is None:
            return True
        if self.head.decided and self._rows.source.searched:  # a decision may rest on a row that is no match
            searched = (self._rows.source.searched, searched_tables(self.session, self.head.inputs))
            now, then = ([table.digests for table in tables] for tables in searched)
            if now != then:
                return True
        return self._rows.source.pages.contents != Pages(self.session, self.head.inputs).contents

    def _resolver(self, decisions: Sequence[Decision]) -> Resolver:
        """Which facts there are, and so which are in conflict, is known only once the rows are answered."""
        if self._asked is None or self._asked[0] != decisions_digest(decisions):
            self._asked = decisions_digest(decisions), self.view.resolver_after_asking(decisions)
        return self._asked[1]

    @property
    def _rows(self) -> EvidenceRows:
        assert isinstance(self.view.rows, EvidenceRows)
        return self.view.rows

    def _make(self, resolver: Resolver) -> StepResult:
        rows = self._rows
        failures = {row: reply for row, reply in rows.unanswered.items() if isinstance(reply, Failed)}
        answered = len(self.view.table_rows.asked()) - len(rows.to_ask) + len(rows.replies) - len(failures)
        self.warnings += row_notes.of_failures(self.view, failures, answered)
        unchanged = unchanged_facts(self.view, rows, resolver)
        results = self._resolved(resolver, unchanged)
        for result in results.values():
            self._refuse_if_broken(result)
        self.warnings += self._notes(resolver, results) + self.view.table_rows.input_warnings()
        return self._assembled(resolver, results, unchanged)

    def _recall(self, resolver: Resolver) -> Recalled:
        missing = [reply for reply in self._rows.unanswered.values() if isinstance(reply, Missing)]
        rows = len(self.view.table_rows.ids())
        if missing:
            self.step_run.meter.save(self._cost_of_what_stands())
            return Recalled(
                None, missing, rows=rows, notes=row_notes.of_corrections_that_leave(self.view, resolver)
            )
        unchanged = unchanged_facts(self.view, self._rows, resolver)
        results = self._resolved(resolver, unchanged)
        for result in results.values():
            self._refuse_if_broken(result)
        made = self._assembled(resolver, results, unchanged)
        return Recalled(made, rows=rows, notes=self._notes(resolver, results))

    def _resolved(self, resolver: Resolver, unchanged: UnchangedFacts) -> dict[str, RowResult]:
        """Each other fact, and each of the input's rows that failed or is left out."""
        rows, asked = self._rows, self.view.table_rows
        results = resolver.resolve(row for row in rows.ids() if row not in unchanged.places)
        if rows.source.has_items:
            results = {row: result for row, result in results.items() if not isinstance(result, LeftOut)}
            results |= {row: LeftOut(reason) for row in asked.ids() if (reason := asked.why_left_out(row))}
        # A decision stands although its row could not be asked again. The next run tries once more.
        decided = {row for row, result in results.items() if review_of(result).mark != "unreviewed"}
        return results | {row: failure for row, failure in rows.unanswered.items() if row not in decided}

    def _notes(self, resolver: Resolver, results: Mapping[str, RowResult]) -> list[str]:
        notes = row_notes.of_corrections_that_leave(self.view, resolver)
        notes += self._lapsed_acceptances(resolver, results)
        notes += row_notes.of_new_fields(self.view, resolver, results)
        if unquoted := [row for row, result in results.items() if isinstance(result, Unquoted)]:
            notes.append(
                f"{counted(len(unquoted), 'row')} of {self.address} quote words that are not in the source: "
                f"{listed(unquoted)}. Other steps get them empty. Correct or reroll them."
            )
        return notes

    def _assembled(
        self,
        resolver: Resolver,
        results: Mapping[str, RowResult],
        unchanged: UnchangedFacts,
        among: Collection[str] | None = None,
    ) -> StepResult:
        rows, layout, table = self._rows, self.step.layout, self._rows.source.table
        places = unchanged.places | {row: self._place(row, result) for row, result in results.items()}
        in_order = sorted(
            (row for row in places if among is None or places[row].row in among),
            key=lambda row: (table.positions[places[row].row], not places[row].column, places[row][1:4], row),
        )
        worked = [row for row in in_order if row in results]
        shown = {row: result for row in worked if (result := self._as_shown(row, results[row]))}
        published = [row for row in in_order if row in shown or row not in results]
        cells = (
            [*rows.input_cells(row, places[row]), *line_of(self.step, row, result).added_cells(layout)]
            for row, result in shown.items()
        )
        value = unchanged.table_with(
            header_line([*rows.input_columns, *layout.added], rows.types), published, cells
        )
        located = ([row, *places[row][:4]] for row in shown)
        where = unchanged.places_with(header_line(_PLACES, {}), published, located)
        trail = trail_of_rows(self.view, results, worked)
        of_facts = len(trail.entries)
        self._complete(trail, results, where)
        made = row_notes.table_result(self.view, resolver, results, value, trail)
        made.whole_trail = unchanged.trail_with(in_order, trail.entries[:of_facts], trail.entries[of_facts:])
        made.unchanged_answers = unchanged.records
        made.fields["failed_rows"] = made.details["failed_rows"] = len(rows.unanswered)
        if unquoted := sum(isinstance(result, Unquoted) for result in results.values()):
            made.details["quotations_refused"] = unquoted
        self.step_run.meter.save(self._cost_of_what_stands())
        return made

    def _place(self, row: str, result: RowResult) -> Place:
        if isinstance(result, Failed | LeftOut):
            source = self._rows.source
            return source.documents[source.name_of(row)].start_of(row)
        return self._rows.place(row, value_of(result))

    def _as_shown(self, row: str, result: RowResult) -> RowResult | None:
        """A struck item is shown, as it was, only while it is in conflict."""
        edit = without_conflict(result)
        if not (isinstance(edit, Corrected) and edit.value == STRUCK):
            return result
        if isinstance(result, InConflict) and self.step.on_conflict == "flag":
            return replace(result, shown=replace(edit, value=Value.json(self._rows.as_decided(row))))
        return None

    def _complete(self, trail: Trail, results: Mapping[str, RowResult], where: Value) -> None:
        """After the facts' own entries come the calls behind each of the input's rows, and the ledger."""
        ledger = self._rows.ledger
        calls = {name: call for facts in ledger.values() for name, call in facts.calls.items()}
        if self._rows.source.has_items:
            trail.entries += [
                entry for call in calls.values() for entry in call.entries if entry.scope not in results
            ]
        failures = (result.trail.cost for result in results.values() if isinstance(result, Failed))
        trail.cost = sum([*(call.cost for call in calls.values()), *failures], NOTHING)
        trail.writers = {*trail.writers, *(writer for call in calls.values() for writer in call.writers)}
        asked = self._rows.bases.asked
        facts = ledger_value(ledger.values())
        trail.entries += [
            Entry("", EntryKind.PASSAGE, asked.digest, ""),
            Entry("", EntryKind.FACTS, facts.digest, ""),
            Entry("", EntryKind.PLACES, where.digest, ""),
        ]
        trail.values = [*trail.values, *asked.values, facts, where]

    def _cost_of_what_stands(self) -> Spend:
        """The cost of the calls that were neither made nor looked up."""
        replies = (reply for reply in self._rows.replies.values() if isinstance(reply, Reply))
        looked_up = {reply.name for reply in replies}
        calls = {name: call for facts in self._rows.ledger.values() for name, call in facts.calls.items()}
        return sum((call.cost for name, call in calls.items() if name not in looked_up), NOTHING)
