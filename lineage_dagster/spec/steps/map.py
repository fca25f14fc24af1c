"""One prompt for each row of a table."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from lineage_dagster.errors import DefinitionError
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.steps.layout import REVIEW_COLUMNS, Layout
from lineage_dagster.spec.steps.prompt import PromptStep
from lineage_dagster.spec.templates.columns_read import columns_read
from lineage_dagster.spec.templates.row_filter import RowFilter
from lineage_dagster.spec.values.row_ids import IdColumn, id_columns, id_part
from lineage_dagster.spec.values.value import Value
from lineage_dagster.wording import did_you_mean

ROW = "row"
"""The variable that holds one row, and the name of the input that holds them all."""
TABLE_RULES = {"table rules": "2"}
"""For older stores: an extra part of each table step, so that what earlier rules made is looked at again."""


class MapStep(PromptStep):
    kind = "map"
    dagster_kinds: ClassVar[set[str]] = {"llm", "table"}
    has_rows = True
    takes_spot_checks = True
    provided: ClassVar[set[str]] = {"partition_key", ROW}

    def __init__(
        self,
        *prompt_step: Any,
        id_column: IdColumn,
        concurrency: int,
        max_failed_rows: int,
        column_prefix: str = "",
        batch: bool = False,
        where: str | None = None,
        review: bool = False,
        keep_across: Sequence[str] = (),
        explode: str | None = None,
        evidence: str | None = None,
        min_accuracy: float | None = None,
    ) -> None:
        super().__init__(*prompt_step)
        if ROW in self.provided - self.variables:
            raise DefinitionError("The prompt never reads `row`. Put a column in it, as in {{ row.text }}.")
        if not isinstance(max_failed_rows, int) or max_failed_rows < 0:
            raise DefinitionError("max_failed_rows= takes a whole number, 0 or more.")
        self.id_columns = id_columns(id_column)
        self.max_failed_rows = max_failed_rows
        if min_accuracy is not None and not (isinstance(min_accuracy, float) and 0 < min_accuracy < 1):
            raise DefinitionError(
                f"min_accuracy= takes a share between 0 and 1, such as 0.9, not {min_accuracy!r}."
            )
        self.min_accuracy = min_accuracy
        self.concurrency = checked_concurrency(concurrency)
        if batch and not self.model.has_batches:
            raise DefinitionError(
                "batch=True needs OpenAI's or Anthropic's API. Remove it, or use such a model."
            )
        self.batch = bool(batch)
        self.inputs = sorted([*self.inputs, ROW])
        self.layout = Layout(id_column, self.contract.schema, column_prefix, review, explode, evidence)
        self.contract.fills = "rows" if explode is None else "items"
        if explode is not None:
            self.parts["explode"] = Value.of(explode)
            self.labels["explode"] = "explode="
        if evidence is not None:
            self.parts["evidence"] = Value.of(evidence)
            self.labels["evidence"] = "evidence="
        added = ["error", *REVIEW_COLUMNS] if review else ["error"]
        for name in added:
            if column_name(column_prefix + name) in map(column_name, self.layout.shown.outputs):
                raise DefinitionError(
                    f"The schema has a field `{name}`, which this step adds itself. Rename the field."
                )
        self.where = None if where is None else RowFilter(where)
        self.keep_across = sorted({keep_across} if isinstance(keep_across, str) else set(keep_across))
        for name in self.keep_across:
            if name == ROW or name not in self.inputs:
                others = [other for other in self.inputs if other != ROW]
                raise DefinitionError(
                    f"keep_across= names `{name}`. It takes variables of the prompt other than `row`."
                    + did_you_mean(name, others)
                )
        if self.where:
            self.parts["where"] = Value.of(self.where.expression)
            self.labels["where"] = "where="
        if review:
            self.parts["review"] = Value.json(True)
            self.labels["review"] = "review=True"
        self.parts["id_column"] = id_part(self.id_columns)
        if column_prefix:
            self.parts["column_prefix"] = Value.of(column_prefix)

    @property
    def result_model(self) -> None:
        return None

    @property
    def table_layout(self) -> Layout:
        return self.layout

    @property
    def keeps_its_rows(self) -> bool:
        return "explode" not in self.parts

    @property
    def own_columns(self) -> list[str]:
        return [*self.id_columns, *self.layout.shown.added]

    @cached_property
    def extra_parts(self) -> dict[str, str]:
        kept = {"keep_across": ", ".join(self.keep_across)} if self.keep_across else {}
        return super().extra_parts | TABLE_RULES | kept

    @cached_property
    def columns_read(self) -> set[str] | None:
        """By its templates and by `where`. None if that may be any."""
        trees = [tree for template in self.templates for tree in template.trees]
        return columns_read([*trees, self.where.tree] if self.where else trees, ROW)

    @property
    def columns_behind(self) -> set[str] | None:
        return self.columns_read

    @cached_property
    def columns_in_prompt(self) -> set[str] | None:
        return columns_read([tree for template in self.templates for tree in template.trees], ROW)


def checked_concurrency(concurrency: int) -> int:
    if not isinstance(concurrency, int) or concurrency < 1:
        raise DefinitionError("concurrency= takes a whole number, 1 or more.")
    return concurrency
