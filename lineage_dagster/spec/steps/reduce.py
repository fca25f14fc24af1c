"""Many rows to one result, or to one for each group."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from lineage_dagster.errors import DefinitionError
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.steps.map import ROW, TABLE_RULES, MapStep, checked_concurrency
from lineage_dagster.spec.steps.prompt import PromptStep
from lineage_dagster.spec.templates.columns_read import columns_read_in_loops
from lineage_dagster.spec.values.row_ids import IdColumn, id_columns, id_part
from lineage_dagster.spec.values.value import Value

ROWS = "rows"
PARTS = "parts"
GROUP = "group"


class Reduction:
    """How the rows are grouped, ordered and divided among calls."""

    def __init__(
        self,
        id_column: IdColumn,
        by: str | None,
        order_by: str | Sequence[str] | None,
        max_rows: int,
        max_chars: int,
    ) -> None:
        self.order_by = [order_by] if isinstance(order_by, str) else list(order_by or ())
        columns = self.order_by if by is None else [*self.order_by, by]
        for name in columns:
            if not isinstance(name, str) or not name.strip():
                raise DefinitionError(f"by= and order_by= take names of columns, not {name!r}.")
        if not isinstance(max_rows, int) or max_rows < 2:
            raise DefinitionError("max_rows= takes a whole number, 2 or more.")
        if not isinstance(max_chars, int) or max_chars < 1:
            raise DefinitionError("max_chars= takes a whole number, 1 or more.")
        self.id_columns = id_columns(id_column)
        self.by = by
        self.max_rows = max_rows
        self.max_chars = max_chars

    def shape(self, step: PromptStep) -> None:
        """Give the step its parts, and the table as an input."""
        prompt, combine, *system = step.templates
        for role, template, own in [("prompt", prompt, ROWS), ("combine", combine, PARTS)]:
            if own not in template.variables:
                raise DefinitionError(
                    f"{role}= never reads `{own}`. Print it, as in {{{{ {own} }}}}, or loop over it."
                )
        if (
            PARTS in prompt.variables
            or ROWS in combine.variables
            or any({ROWS, PARTS} & template.variables for template in system)
        ):
            raise DefinitionError("Only prompt= may read `rows`, and only combine= may read `parts`.")
        step.inputs = sorted({*step.inputs, ROW} - {ROWS, PARTS, GROUP})
        settings = {
            "row_id": id_part(self.id_columns).plain(),
            "order_by": list(map(column_name, self.order_by)),
            "max_rows": self.max_rows,
            "max_chars": self.max_chars,
        }
        step.parts |= {name: Value.of(setting) for name, setting in settings.items()}
        step.labels |= {name: f"{name}=" for name in settings} | {"row_id": "id_column=", "id_column": "by="}


class ReduceStep(PromptStep):
    kind = "reduce"
    max_failed_rows = 0

    def __init__(self, *prompt_step: Any, reduction: Reduction, concurrency: int) -> None:
        super().__init__(*prompt_step)
        self.reduction = reduction
        self.concurrency = checked_concurrency(concurrency)
        reduction.shape(self)

    @cached_property
    def extra_parts(self) -> dict[str, str]:
        return super().extra_parts | TABLE_RULES


class GroupedReduceStep(MapStep):
    """A table whose rows are the groups."""

    kind = "grouped reduce"
    provided: ClassVar[set[str]] = {*PromptStep.provided, GROUP}

    def __init__(
        self, *prompt_step: Any, reduction: Reduction, concurrency: int, max_failed_rows: int
    ) -> None:
        by = str(reduction.by)
        super().__init__(*prompt_step, id_column=by, concurrency=concurrency, max_failed_rows=max_failed_rows)
        if column_name(by) in map(column_name, self.layout.added):
            raise DefinitionError(
                f"`{by}` is both the column of groups and one that this step adds. Rename one."
            )
        self.reduction = reduction
        reduction.shape(self)

    @property
    def columns_behind(self) -> set[str] | None:
        read = [columns_read_in_loops(tree, ROWS) for tree in self.templates[0].trees]
        arranged_by = {column_name(name) for name in (str(self.reduction.by), *self.reduction.order_by)}
        return None if None in read else arranged_by.union(*filter(None, read))

    @property
    def description(self) -> str:
        return self._quoting_its_template("answers, for each group,")
