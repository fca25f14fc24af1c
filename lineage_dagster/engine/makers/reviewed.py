"""The table of the rows that people have accepted or corrected."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from lineage_dagster.engine.changes import Change, FileChanged
from lineage_dagster.engine.makers.base import Maker
from lineage_dagster.engine.outcome import StepResult
from lineage_dagster.engine.resolve.evidence.rows import STRUCK, EvidenceRows
from lineage_dagster.engine.resolve.items import CorrectedList
from lineage_dagster.engine.resolve.resolver import Resolver
from lineage_dagster.engine.resolve.view import StepView
from lineage_dagster.engine.results import Accepted, Corrected, RowResult, RowReview
from lineage_dagster.engine.status import Status
from lineage_dagster.errors import DataError
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.steps.layout import REVIEW_COLUMNS
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.steps.output_types import with_output_types
from lineage_dagster.spec.steps.reviewed import ReviewedStep
from lineage_dagster.spec.values.row_ids import id_cells
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.acts import Edit
from lineage_dagster.store.records import Decision


class _Reviewed(NamedTuple):
    row: str
    inputs: Table | None
    """The row's input cells, as its person saw them."""
    answer: Value
    review: RowReview
    is_current: bool


class ReviewedMaker(Maker[ReviewedStep]):
    def make(self, decisions: Sequence[Decision]) -> StepResult:
        return StepResult(self._value, status=Status.READ, author=self._label)

    def changes(self, decisions: Sequence[Decision] | None = None) -> list[Change]:
        if self.head and self._knows_the_rows and self.head.value != self._value.digest:
            return [FileChanged(self._label, "changed")]
        return super().changes(decisions)

    @property
    def _label(self) -> str:
        return f"the review of {self.step.reviews}"

    @property
    def _view(self) -> StepView:
        view: StepView = self.step_run.reviewed.view
        return view

    @property
    def _knows_the_rows(self) -> bool:
        return ROW in self._view.step_run.inputs

    @cached_property
    def _value(self) -> Value:
        view = self._view
        layout = view.layout
        given = view.table_rows.input_table if self._knows_the_rows else None
        with self.session.watching_users_code(view.step_run):
            reviewed = [row for row in self._reviewed() if row.is_current or self.step.history]
        order = given.positions if given else {}
        reviewed.sort(key=lambda row: (order.get(row.row, len(order)), row.row))
        tables = [*([given.table] if given else []), *(row.inputs for row in reviewed if row.inputs)]
        inputs = list(dict.fromkeys(name for table in tables for name in table.columns))
        spelled = {column_name(name): name for name in reversed(inputs)}
        id_columns = [spelled.get(column_name(name), name) for name in layout.id_columns]
        inputs[:0] = [name for name in id_columns if name not in inputs]
        added = [*layout.outputs, *(layout.prefix + name for name in (*REVIEW_COLUMNS, "current"))]
        if taken := set(map(column_name, inputs)) & set(map(column_name, added)):
            raise DataError(
                f"The rows of {view.address} have a column `{min(taken)}`, which {self.address} adds. "
                f"Rename it, or give {view.address} a column_prefix=."
            )
        lines = []
        for row, seen, answer, review, is_current in reviewed:
            cells = dict(zip(id_columns, id_cells(row, len(id_columns)), strict=False))
            cells |= next(seen.records()) if seen else {}
            if is_current and isinstance(view.rows, EvidenceRows):
                cells |= view.rows.whereabouts(row, answer)
            lines.append(
                [*map(cells.get, inputs), *layout.cells_of(answer), review.mark, review.person, is_current]
            )
        table = Table([*inputs, *added], lines, _agreed_types(tables))
        if lines:
            return Value.of(table)
        # So that a sink's table, and the views on it, have their types before the first review.
        table.types.update(_types_when_empty(given.table) if given else {})
        table.types.update(_types_when_empty(Table(added[-1:], [[True]])))
        return Value.of(with_output_types(table, [layout], only_empty=True))

    def _reviewed(self) -> Iterator[_Reviewed]:
        """Each row's last correction or acceptance. It is current if it is what stands in the table."""
        view = self._view
        resolver = view.resolver(self.step_run.reviewed.decisions)
        edits, accepted = resolver.standing.edits, resolver.acceptances.rows
        decided = dict.fromkeys([*edits, *accepted]) if self._knows_the_rows else {}
        results = resolver.resolve(row for row in decided if row in view.rows.ids())
        for row, edit in edits.items():
            if view.layout.has_items and edit.value == STRUCK.digest:
                continue
            result = results.get(row)
            answer = self._reviewed_items(resolver, edit, result)
            review = RowReview("corrected", edit.person)
            is_current = isinstance(result, Corrected)
            inputs = self._inputs_of(self._made_on_todays_question(resolver, edit) if is_current else edit)
            yield _Reviewed(row, inputs, answer, review, is_current)
        for row in accepted:
            if row in edits:
                continue
            result = results.get(row)
            act = result.acceptance if isinstance(result, Accepted) else resolver.acceptances.of(row)[0].act
            if (seen := view.past.behind(act, row)) and (then := seen.answer_under(view.layout.schema, row)):
                review = RowReview("accepted", act.person)
                is_current = isinstance(result, Accepted) and self._is_sure_to_stand(resolver, row)
                inputs = seen.table_with(row).input_row(row)
                if is_current and seen.version.digest != act.version:
                    # The version that was read is gone. The next to stand in for it will have today's cells.
                    inputs = view.rows.inputs_behind(row, view.questions.now(row).digest, "")["row"].plain()
                yield _Reviewed(row, inputs, then, review, is_current)

    def _is_sure_to_stand(self, resolver: Resolver, row: str) -> bool:
        """A changed row is asked with today's inputs under `keep_across`, which this step has not read."""
        return not self._view.rows.kept_inputs or resolver.acceptances.version(row) is not None

    def _reviewed_items(self, resolver: Resolver, edit: Edit, result: RowResult | None) -> Value:
        """A corrected answer. Under `explode`, it lacks the items that nobody has looked at."""
        view = self._view
        current = result if isinstance(result, Corrected) else None
        answer = current.value if current else resolver.words_of(edit)
        if (explosion := view.layout.explosion) is None or answer.kind != "json":
            return answer
        corrected = CorrectedList(explosion, view.past, resolver.standing, edit.row, edit.digest)
        reviews = corrected.reviews(answer, resolver.acceptances, None if current else edit)
        pairs = zip(explosion.items(answer.plain()), reviews.values(), strict=True)
        items = [item for item, review in pairs if review.mark != "unreviewed"]
        return Value.json(answer.plain() | {explosion.field: items})

    def _made_on_todays_question(self, resolver: Resolver, edit: Edit) -> Edit:
        """A correction that was kept for another input holds for its first too, if that returns."""
        edits = resolver.standing.of(edit.row).edits
        applies = self._view.questions.applies
        if len(edits) < 2:
            return edit
        return next((made for made in reversed(edits) if applies(edit.row, [made])), edit)

    def _inputs_of(self, edit: Edit) -> Table | None:
        view, row = self._view, edit.row
        value = view.past.find_value(edit.input_row)
        if (
            value is None and self._knows_the_rows
        ):  # For older stores: an edit of format 1 does not name them.
            value = view.rows.inputs_behind(row, edit.basis.digest, "").get("row")
            if value is None and view.rows.is_asked(row) and view.questions.applies(row, [edit]):
                return view.table_rows.input_table.input_row(row)
        return value.plain() if value else None


def _types_when_empty(table: Table) -> dict[str, str]:
    """The types of its columns, in the form that holds without any row."""
    firsts = [
        next((row[index] for row in table.rows if row[index] not in (None, [])), None)
        for index in range(len(table.columns))
    ]
    no_rows = Table(table.columns, [firsts], table.types).to_arrow().slice(0, 0)
    typed: Table = Value.of(no_rows).plain()
    return typed.types


def _agreed_types(tables: Sequence[Table]) -> dict[str, str]:
    typed = {name: kind for table in tables for name, kind in table.types.items()}
    for table in tables:
        for n, name in enumerate(table.columns):
            if (
                name in typed
                and table.types.get(name) != typed[name]
                and any(row[n] is not None for row in table.rows)
            ):
                del typed[name]
    return typed
