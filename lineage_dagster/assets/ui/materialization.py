"""What a materialisation shows in Dagster's UI."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

import dagster as dg

from lineage_dagster.engine.artifacts.writing import to_text
from lineage_dagster.engine.calls.meter import Meter
from lineage_dagster.engine.explain import explain
from lineage_dagster.engine.outcome import Outcome
from lineage_dagster.spec.json_schema import JSON_TYPES
from lineage_dagster.spec.values.table import Table, cell_text
from lineage_dagster.spec.values.value import Value
from lineage_dagster.wording import verbatim

_PREVIEW_CHARACTERS = 4000
_PREVIEW_ROWS = 10
_CELL_CHARACTERS = 120
_MOST_LISTED = 100


def of_outcome(outcome: Outcome) -> dict[str, Any]:
    draft, result = outcome.draft, outcome.result
    unchanged = f"{draft.author} is unchanged" if draft.step_class.is_source else "nothing changed"
    metadata: dict[str, Any] = {
        "status": outcome.status,
        "reason": ", ".join(explain(outcome.changes)) or unchanged,
        **_preview(
            outcome.value,
            f"`{draft.author}`" if draft.step_class.is_source else "its file under `artifacts/`",
        ),
        **result.details,
    }
    if outcome.warnings:
        metadata["warning"] = "\n".join(dict.fromkeys(outcome.warnings))
    if result.writers:
        models, providers, seeds = (
            sorted(set(column), key=str) for column in zip(*result.writers, strict=True)
        )
        metadata |= {"model": ", ".join(models), "provider": ", ".join(providers)}
        metadata["seed"] = seeds[0] if len(seeds) == 1 else seeds
    if draft.step_class.is_editable:
        metadata |= of_meters([outcome.meter])
    if draft.edit:
        metadata["edited_by"] = draft.author
    if result.editors:
        rows = itertools.islice(result.editors.items(), _MOST_LISTED)
        metadata["edited_by"] = ", ".join(sorted(set(result.editors.values())))
        metadata["row_editors"] = dg.MetadataValue.json(dict(rows))
    if result.drawing:
        metadata["graph"] = dg.MetadataValue.md(verbatim(result.drawing, len(result.drawing), ""))
    if draft.inputs:
        read = {str(link.address): link.version or link.value for link in draft.inputs[:_MOST_LISTED]}
        metadata["input_versions"] = dg.MetadataValue.json(read)
    return metadata | {
        "content_hash": draft.value,
        "code_version": draft.code_version,
        "data_version": draft.data_version,
    }


def of_meters(meters: Iterable[Meter]) -> dict[str, Any]:
    total = Meter()
    for meter in meters:
        total.take_over(meter)
    spent, saved = total.spent, total.saved
    metadata: dict[str, Any] = {
        "calls": spent.calls,
        "answers_reused": saved.calls,
        "tokens": spent.tokens,
        "spent_usd": spent.cost if spent.unpriced_calls else float(spent.usd),
        "saved_usd": saved.cost if saved.unpriced_calls else float(saved.usd),
        "spend": dg.MetadataValue.json({"spent": spent.to_record(), "saved": saved.to_record()}),
    }
    for model, spend in total.paid.items():  # dagster-openai's names, so that dashboards carry over
        metadata[f"openai.{model}.calls"] = spend.calls
        metadata[f"openai.{model}.prompt_tokens"] = spend.prompt_tokens
        metadata[f"openai.{model}.completion_tokens"] = spend.completion_tokens
        metadata[f"openai.{model}.total_tokens"] = spend.tokens
    return metadata


def _preview(value: Value, whole: str) -> dict[str, Any]:
    if value.kind == "table":
        return _table_preview(value)
    return {"preview": dg.MetadataValue.md(verbatim(to_text(value), _PREVIEW_CHARACTERS, whole, value.kind))}


def _cell(cell: object) -> str:
    text = " ".join(cell_text(cell).split())
    shown = text[:_CELL_CHARACTERS] + "…" * (len(text) > _CELL_CHARACTERS)
    return re.sub(r"[\\`*_~<>\[\]|&!$]", r"\\\g<0>", shown)


def _table_preview(value: Value) -> dict[str, Any]:
    top = next(Table.in_pieces(value.data))
    columns = []
    for index, name in enumerate(top.columns):
        first = next((row[index] for row in top.rows if row[index] is not None), "")
        columns.append(
            dg.TableColumn(name, top.types.get(name, "").partition(";")[0] or JSON_TYPES[type(first)])
        )
    lines = [top.columns, *top.rows[:_PREVIEW_ROWS]]
    cells = [list(map(_cell, line)) for line in lines]
    cells.insert(1, ["---"] * len(top.columns))
    return {
        "preview": dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in cells)),
        "dagster/row_count": value.data.count(b"\n") - 1,
        "dagster/column_schema": dg.TableSchema(columns),
    }
