"""For each row of one table, the rows of another that are most like it."""

from collections.abc import Collection
from dataclasses import replace
from typing import ClassVar

from lineage_dagster.errors import DefinitionError
from lineage_dagster.spec.model import Model, model_parts
from lineage_dagster.spec.steps.base import Step
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.templates.template import Template
from lineage_dagster.spec.values.row_ids import IdColumn, id_columns, id_part
from lineage_dagster.spec.values.value import Value
from lineage_dagster.spec.weights import DEFAULT_REPOSITORY, SMALL_EMBEDDING_MODEL

AMONG = "among"
"""The input that is searched. A table that is matched with itself has only `row`."""
MATCHES = "matches"
_SCORING = "2"
"""Raise it with any change that could give other matches, as the last version's are otherwise built on."""
_MOST_MATCHES = 1000


class NearestStep(Step):
    kind = "nearest"
    dagster_kinds: ClassVar[set[str]] = {"table"}
    provided: ClassVar[set[str]] = {ROW}
    has_matches = True
    batch = False

    def __init__(
        self,
        query: Template,
        text: Template,
        *,
        id_column: IdColumn,
        among_id_column: IdColumn,
        k: int,
        model: Model | None,
        column_prefix: str,
        is_among_itself: bool,
    ) -> None:
        super().__init__()
        for name, template in (("query", query), ("text", text)):
            if template.variables != {ROW}:
                raise DefinitionError(
                    f"{name}= is a template that reads `row` and nothing else, as in {{{{ row.name }}}}."
                )
            self.parts |= template.parts
            self.labels |= template.labels
        if isinstance(k, bool) or not isinstance(k, int) or not 1 <= k <= _MOST_MATCHES:
            raise DefinitionError(f"k= takes a whole number from 1 to {_MOST_MATCHES:,}, not {k!r}.")
        self.templates, self.variables = [query, text], {ROW}
        self.inputs = [ROW] if is_among_itself else [AMONG, ROW]
        self.id_columns = id_columns(id_column)
        self.among_id_columns = id_columns(among_id_column, "among_id_column")
        self.k = k
        self.column = column_prefix + MATCHES
        self.model = None if model is None else _for_embeddings(model)
        self.parts |= {
            "id_column": id_part(self.id_columns),
            "among_id_column": id_part(self.among_id_columns),
            "k": Value.json(k),
            MATCHES: Value.of(self.column),
            "scoring": Value.of(_SCORING),
        }
        self.labels |= {"among_id_column": "among_id_column=", "k": "k=", MATCHES: "column_prefix="}
        if self.model:
            self.parts |= model_parts(self.model)

    def takes_as_one_value(self, name: str, partitions: Collection[str]) -> bool:
        return name == ROW

    @property
    def own_columns(self) -> list[str]:
        """Without the matches, whose cells only pass through from an input."""
        return self.id_columns

    @property
    def description(self) -> str:
        by = f"by their letters and by `{self.model.name}`" if self.model else "by their letters"
        return f"Each row with its {self.k} nearest rows, {by}."


def _for_embeddings(model: Model) -> Model:
    """The model without its sampling parameters, which an embedding endpoint would refuse."""
    model_parts(model)  # raises if it is no model
    if model.dialect.wire == "anthropic" or model.name == DEFAULT_REPOSITORY:
        raise DefinitionError(
            f"{model.name} makes no embeddings. Leave out model=, or use one such as "
            f'Model("text-embedding-3-small") or Model.local("{SMALL_EMBEDDING_MODEL}").'
        )
    return replace(model, seed=None, temperature=None, max_tokens=None)
