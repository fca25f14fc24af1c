"""One prompt for each row of a table."""

import copy
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from lineage_dagster.errors import DefinitionError
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.columns_read import columns_read
from lineage_dagster.spec.row_filter import RowFilter
from lineage_dagster.spec.steps.explode import Explosion
from lineage_dagster.spec.steps.prompt import PromptStep
from lineage_dagster.spec.values.value import Value
from lineage_dagster.wording import did_you_mean

ROW = "row"
"""The variable that holds one row, and the name of the input that holds them all."""


REVIEW_COLUMNS = ("status", "reviewer")

Status = Literal["unreviewed", "accepted", "corrected", "conflict"]


class MapStep(PromptStep):
    kind = "map"
    dagster_kinds: ClassVar[set[str]] = {"llm", "table"}
    has_rows = True
    provided: ClassVar[set[str]] = {"partition_key", ROW}

    def __init__(
        self,
        *prompt_step: Any,
        id_column: str,
        concurrency: int,
        max_failed_rows: int,
        column_prefix: str = "",
        batch: bool = False,
        where: str | None = None,
        review: bool = False,
        keep_across: Sequence[str] = (),
        explode: str | None = None,
    ) -> None:
        super().__init__(*prompt_step)
        if ROW in self.provided - self.variables:
            raise DefinitionError("The prompt never reads `row`. Put a column in it, as in {{ row.text }}.")
        if not isinstance(max_failed_rows, int) or max_failed_rows < 0:
            raise DefinitionError("max_failed_rows= takes a whole number, 0 or more.")
        if not isinstance(id_column, str) or not id_column.strip():
            raise DefinitionError("id_column= takes the name of the column that tells the rows apart.")
        self.id_column, self.concurrency, self.max_failed_rows = (
            id_column,
            checked_concurrency(concurrency),
            max_failed_rows,
        )
        if batch and not self.model.has_batches:
            raise DefinitionError(
                "batch=True needs OpenAI's or Anthropic's API. Remove it, or use such a model."
            )
        self.batch = bool(batch)
        self.inputs = sorted([*self.inputs, ROW])
        self.fields: dict[str, Any] = (self.contract.schema or {}).get("properties", {})
        """The schema of each field that gets a column. Without any, the whole answer gets one."""
        self.output_columns = [column_prefix + name for name in self.fields or ["output"]]
        self.column_prefix = column_prefix
        self.error_column = f"{column_prefix}error"
        self.review_columns = [column_prefix + name for name in REVIEW_COLUMNS] if review else []
        self.contract.fills = "rows" if explode is None else "items"
        self.explosion = None if explode is None else Explosion(self.contract.schema, explode)
        if explode is not None:
            self.parts["explode"] = Value.of(explode)
            self.labels["explode"] = "explode="
        for name in ("error", *(REVIEW_COLUMNS if review else ())):
            if column_name(column_prefix + name) in map(column_name, self.as_shown().output_columns):
                raise DefinitionError(
                    f"The schema has a field `{name}`, which this step adds itself. Rename the field."
                )
        self.where = None if where is None else RowFilter(where)
        self.keep_across = sorted({keep_across} if isinstance(keep_across, str) else set(keep_across))
        for name in self.keep_across:
            if name == ROW or name not in self.inputs:
                others = [one for one in self.inputs if one != ROW]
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
        self.parts["id_column"] = Value.of(column_name(id_column))
        if column_prefix:
            self.parts["column_prefix"] = Value.of(column_prefix)

    @property
    def result_model(self) -> None:
        return None

    @property
    def keeps_its_rows(self) -> bool:
        return self.explosion is None

    def as_shown(self) -> Self:
        """With the columns that are published, which under `explode` are an item's."""
        if self.explosion is None:
            return self
        shown = copy.copy(self)
        shown.fields = self.explosion.fields
        shown.output_columns = [self.column_prefix + name for name in shown.fields]
        return shown

    @property
    def added_columns(self) -> list[str]:
        return [*self.output_columns, self.error_column, *self.review_columns]

    @property
    def own_columns(self) -> list[str]:
        return [self.id_column, *self.as_shown().added_columns]

    @cached_property
    def extra_parts(self) -> dict[str, str]:
        return super().extra_parts | (
            {"keep_across": ", ".join(self.keep_across)} if self.keep_across else {}
        )

    @cached_property
    def columns_read(self) -> set[str] | None:
        """By its templates and by `where`. None if that may be any."""
        trees = [tree for template in self.templates for tree in template.trees]
        return columns_read([*trees, self.where.tree] if self.where else trees, ROW)

    @property
    def output_schemas(self) -> list[Any]:
        """One for each output column."""
        return list(self.fields.values()) or [self.contract.schema or {"type": "string"}]

    def cells_of(self, answer: bytes | None) -> list[Any]:
        """Empty for no answer, or for a correction that was written under another schema."""
        with suppress(ValueError, AttributeError):
            if answer is not None:
                plain: Any = answer.decode() if self.contract.schema is None else json.loads(answer.decode())
                return [plain.get(name) for name in self.fields] if self.fields else [plain]
        return [None] * len(self.output_columns)

    def answer_in(self, cells: list[Any]) -> Value:
        """The reverse of `cells_of`."""
        if not self.fields:
            return Value.of(cells[0] or "") if self.contract.schema is None else Value.json(cells[0])
        required = (self.contract.schema or {}).get("required", ())
        pairs = zip(self.fields, cells, strict=True)
        return Value.json({name: cell for name, cell in pairs if cell is not None or name in required})


def checked_concurrency(concurrency: int) -> int:
    if not isinstance(concurrency, int) or concurrency < 1:
        raise DefinitionError("concurrency= takes a whole number, 1 or more.")
    return concurrency
