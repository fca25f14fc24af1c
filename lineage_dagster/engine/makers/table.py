"""A table's result, put together from what stands for each row."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lineage_dagster.engine.makers import row_notes
from lineage_dagster.engine.makers.base import Recalled
from lineage_dagster.engine.makers.model import ModelMaker
from lineage_dagster.engine.makers.row_trails import add_authorship, trail_of_rows
from lineage_dagster.engine.makers.unchanged_groups import unchanged_groups
from lineage_dagster.engine.outcome import StepResult
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.unchanged_rows import unchanged_rows
from lineage_dagster.engine.results import (
    Failed,
    Missing,
    RowResult,
    RowReview,
    value_of,
    without_conflict,
)
from lineage_dagster.engine.steps.reduce.grouped import GroupRows
from lineage_dagster.engine.tables.copied_rows import CopiedRows
from lineage_dagster.engine.tables.lines import Line, item_lines, line_of
from lineage_dagster.engine.tables.no_answer import NOT_MATCHED, left_out_error
from lineage_dagster.spec.steps.map import TABLE_RULES, MapStep
from lineage_dagster.spec.values.stored_rows import StoredRows
from lineage_dagster.spec.values.table import header_line, table_blocks
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.records import Decision


class TableMaker(ModelMaker):
    step: MapStep

    def preview(self, decisions: Sequence[Decision], limit: int) -> StepResult:
        """The table's first rows, which are not to be published."""
        asked = self.view.table_rows.asked()
        resolver = self._resolver(decisions)
        results = resolver.resolve(asked[:limit])
        made = self._assembled(
            resolver, results, CopiedRows(), [row for row in asked[:limit] if row in results]
        )
        return replace(made, details=made.details | {"rows": len(asked)})

    def _resolver(self, decisions: Sequence[Decision]) -> Resolver:
        if isinstance(rows := self.view.rows, GroupRows):
            rows.unchanged = unchanged_groups(self.view, rows)
        resolver = super()._resolver(decisions)
        if resolver.standing.acts and (head := self.view.past.head):
            unchanged = unchanged_rows(self.view, resolver)  # before any conflict is looked for
            due = [row for row in resolver.decided_rows if row not in unchanged]
            head.expect(due)
            self.view.past.read_ahead(resolver.values_behind(filter(self.view.rows.ids().__contains__, due)))
        return resolver

    def _make(self, resolver: Resolver) -> StepResult:
        rows = self.view.table_rows
        self.warnings += row_notes.of_corrections_that_leave(self.view, resolver) + rows.input_warnings()
        unchanged, results = self._resolved(resolver)
        corrected = resolver.standing.edits.keys() & results.keys()
        if self.view.revises_groups or any(map(resolver.new_fields.of, corrected)):
            self._heed(resolver)  # again, as a revision may have failed, or a new field may break an edit
        failures = {
            row: shown
            for row, result in results.items()
            if isinstance(shown := without_conflict(result), Failed)
        }
        answered = sum(value_of(result) is not None for result in results.values()) + unchanged.answered
        self.warnings += row_notes.of_failures(self.view, failures, answered)
        self.warnings += self._lapsed_acceptances(resolver, results)
        self.warnings += row_notes.of_new_fields(self.view, resolver, results)
        made = self._assembled(resolver, results, unchanged, rows.ids())
        # These are the largest things in memory, and the trail is still to be written.
        del rows.input_table
        self.view.unchanged = None
        return made

    def _recall(self, resolver: Resolver) -> Recalled:
        ids = self.view.rows.ids()
        unchanged, results = self._resolved(resolver)
        missing = [shown for shown in map(without_conflict, results.values()) if isinstance(shown, Missing)]
        notes = [
            *row_notes.of_corrections_that_leave(self.view, resolver),
            *self._lapsed_acceptances(resolver, results),
            *row_notes.of_new_fields(self.view, resolver, results),
        ]
        made = None if missing else self._assembled(resolver, results, unchanged, ids)
        return Recalled(made, missing, rows=len(ids), notes=notes)

    def _resolved(self, resolver: Resolver) -> tuple[CopiedRows, dict[str, RowResult]]:
        unchanged = unchanged_rows(self.view, resolver)
        for row in (row for row in resolver.standing.edits if row not in unchanged):  # before any call
            if (
                self.step.on_conflict != "flag"
                and self.view.rows.is_asked(row)
                and not resolver.new_fields.of(row)
                and not (self.view.revises_groups and resolver.is_outdated(row))
            ):
                self._refuse_if_broken(resolver.resolve([row])[row])
        self.step_run.meter.save(unchanged.cost)
        results = resolver.resolve(unchanged.others(self.view.rows.ids()))
        for row in resolver.standing.edits.keys() & results.keys():  # again, with any new fields
            self._refuse_if_broken(results[row])
        return unchanged, results

    def _assembled(
        self,
        resolver: Resolver,
        results: Mapping[str, RowResult],
        unchanged: CopiedRows,
        ids: Collection[str],
    ) -> StepResult:
        worked = unchanged.others(ids)
        trail = trail_of_rows(self.view, results, worked)
        trail.cost += unchanged.cost
        trail.writers = {*trail.writers, *unchanged.writers}
        if self.view.revises_groups:
            add_authorship(trail, self.view, resolver.standing, {row: results[row] for row in worked})
        lines = {row: line_of(self.step, row, results[row]) for row in worked}
        asked, shown = self._tables(lines, results, unchanged, ids)
        if self.head and self._only_gains_reasons(resolver, lines, results, shown):
            asked, shown = map(self.content.value, (self.head.unexploded or self.head.value, self.head.value))
        made = row_notes.table_result(self.view, resolver, results, shown, trail)
        if self.step.layout.explosion:
            made.fields["unexploded"] = asked.digest
            trail.values = [*trail.values, asked]
        made.whole_trail = unchanged.trail_with(trail.entries, worked)
        made.unchanged_answers = unchanged.records
        return made

    def _tables(
        self,
        lines: Mapping[str, Line],
        results: Mapping[str, RowResult],
        unchanged: CopiedRows,
        ids: Collection[str],
    ) -> tuple[Value, Value]:
        """The table with a row for each request, and the published one. They differ under `explode`."""
        given, layout = self.view.table_rows.input_table, self.step.layout
        cells = ([*given.row(row), *line.added_cells(layout)] for row, line in lines.items())
        asked = unchanged.table_with(
            header_line([*given.table.columns, *layout.added], given.table.types), cells
        )
        if layout.explosion is None:
            return asked, asked
        first = len(given.table.columns)
        error = first + len(layout.outputs)
        unreviewed = RowReview()

        def item_cells() -> Iterator[list[Any]]:
            for row, whole in zip(ids, StoredRows(asked), strict=True):
                review = unchanged.acceptances.get(row, unreviewed)
                line = lines.get(row) or Line(row, whole[first:error], whole[error], review)
                for item in item_lines(layout, line, results.get(row)):
                    yield [*given.with_id(whole[:first], item.id), *item.added_cells(layout)]

        types = {
            name: kind for name, kind in given.table.types.items() if given.column(name) != given.id_index
        }
        shown = table_blocks([*given.table.columns, *layout.shown.added], item_cells(), types)
        return asked, Value.table(shown)

    def _only_gains_reasons(
        self, resolver: Resolver, lines: Mapping[str, Line], results: Mapping[str, RowResult], shown: Value
    ) -> bool:
        """For older stores: a head that gives no reason for what `where` left out stands until it changes."""
        head = self.head
        ids = self.view.rows.ids()
        if not (head and self.step.where and TABLE_RULES.keys().isdisjoint(head.extra_parts)):
            return False
        if (
            shown.digest == head.value
            or len(lines) < len(ids)
            or self.changes([act.record for act in resolver.standing.acts])
        ):
            return False
        reason = left_out_error(NOT_MATCHED)
        older = {
            row: line._replace(error=None) if line.error == reason else line for row, line in lines.items()
        }
        return self._tables(older, results, CopiedRows(), ids)[1].digest == head.value
