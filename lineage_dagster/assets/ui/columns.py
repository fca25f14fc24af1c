"""A table's columns as Dagster shows them: their types, and the columns that each was made from."""

from collections.abc import Iterable, Mapping
from typing import Any

import dagster as dg

from lineage_dagster.engine.inputs import Input, StepRun
from lineage_dagster.files.names import column_name
from lineage_dagster.spec.json_schema import JSON_TYPES, json_types
from lineage_dagster.spec.steps.base import Step
from lineage_dagster.spec.steps.map import ROW
from lineage_dagster.spec.values.stored_rows import unread
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value

Lineage = dict[str, list[dg.TableColumnDep]]


def of_value(value: Value, step_run: StepRun[Step]) -> dict[str, Any]:
    if step_run.step.is_sink:
        deps = [dep for given in step_run.inputs.values() for dep in _columns_of(given)]
        return {"dagster/column_lineage": dg.TableColumnLineage({dep.column_name: [dep] for dep in deps})}
    if value.kind != "table":
        return {}
    top = value.top()
    step = step_run.reviewed.view.step if step_run.reviewed else step_run.step
    metadata: dict[str, Any] = {"dagster/column_schema": _schema(top, step)}
    lineage = (
        _of_reviewed_rows(top.columns, step_run) if step_run.reviewed else _of_rows(top.columns, step_run)
    )
    if lineage := {column: deps for column, deps in lineage.items() if deps}:
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(lineage)
    return metadata


def _schema(table: Table, step: Step) -> dg.TableSchema:
    """An output is described by its field of the schema, as its first cells may all be empty."""
    layout = step.table_layout and step.table_layout.shown
    fields = dict(zip(layout.outputs, layout.output_schemas, strict=True)) if layout else {}
    columns = []
    for index, name in enumerate(table.columns):
        field = fields[name] if isinstance(fields.get(name), Mapping) else {}
        first = next((row[index] for row in table.rows if row[index] is not None), "")
        declared = json_types(field) - {"null"}
        kind = declared.pop() if len(declared) == 1 else JSON_TYPES[type(first)]
        columns.append(
            dg.TableColumn(
                name, table.types.get(name, "").partition(";")[0] or kind, field.get("description")
            )
        )
    return dg.TableSchema(columns)


def _of_rows(columns: list[str], step_run: StepRun[Step]) -> Lineage:
    """A column is passed on from the row, or made from all that the step reads. Python may do anything."""
    step = step_run.step
    if ROW not in step_run.inputs or step.always_runs:
        return {}
    passed = {column_name(dep.column_name): dep for dep in _columns_of(step_run.inputs[ROW])}
    read = [dep for name, dep in passed.items() if step.columns_behind is None or name in step.columns_behind]
    read += [dep for name, given in step_run.inputs.items() if name != ROW for dep in _columns_of(given)]
    by_people = step.table_layout.review if step.table_layout else []
    return {
        column: [passed[column_name(column)]] if column_name(column) in passed else read
        for column in columns
        if column not in by_people
    }


def _of_reviewed_rows(columns: list[str], step_run: StepRun[Step]) -> Lineage:
    """Under `explode`, the reviewed rows hold a list where the step has a column for each of its fields."""
    view = step_run.reviewed.view
    layout = view.layout
    key = dg.AssetKey.from_user_string(view.address.asset)
    added = ["current"] if layout.review else ["current", "status", "reviewer"]
    own = {layout.prefix + name for name in added}
    made_from = {column: [column] for column in columns if column not in own}
    if explosion := layout.explosion:
        made_from[layout.prefix + explosion.field] = [layout.prefix + name for name in explosion.own_fields]
    return {column: _deps(key, names) for column, names in made_from.items()}


def _columns_of(given: Input) -> list[dg.TableColumnDep]:
    names = (name for value in given.values for name in _column_names(value))
    return _deps(dg.AssetKey.from_user_string(given.links[0].asset), names) if given.links else []


def _column_names(value: Value) -> list[str]:
    if value.kind == "table":
        return unread(value).columns
    records = value.plain() if value.kind == "json" and value.data.startswith(b"[{") else []
    return [name for record in records if isinstance(record, dict) for name in record]


def _deps(key: dg.AssetKey, names: Iterable[str]) -> list[dg.TableColumnDep]:
    return [dg.TableColumnDep(key, name) for name in dict.fromkeys(names)]
