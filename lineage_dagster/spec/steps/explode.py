"""A list in each answer, shown as one row for each item."""

import difflib
from collections import Counter
from collections.abc import Mapping
from typing import Any

from lineage_dagster.errors import DefinitionError
from lineage_dagster.spec.chunks import numbered
from lineage_dagster.spec.hashing import digest
from lineage_dagster.spec.json_schema import json_types, resolved


class Explosion:
    def __init__(self, schema: Mapping[str, Any] | None, field: str) -> None:
        self.answer_schema = schema or {}
        self.field = field
        properties = self.answer_schema.get("properties", {})
        lists = {name: part for name, part in properties.items() if json_types(part) - {"null"} == {"array"}}
        if field not in lists:
            fix = f"Name one of: {', '.join(lists)}." if lists else "Give it a schema with a list in it."
            raise DefinitionError(f"explode= names {field!r}, which is no list in the schema. {fix}")
        item = resolved(resolved(lists[field], self.answer_schema).get("items"), self.answer_schema)
        self._item_schema = item if item.get("properties") else None
        self._shared = {name: part for name, part in properties.items() if name != field}
        own = item["properties"] if self._item_schema else {field: item or True}
        if in_both := own.keys() & self._shared.keys():
            raise DefinitionError(
                f"`{min(in_both)}` is a field of both the answer and its items. Rename one."
            )
        self.fields: dict[str, Any] = {**own, **self._shared}
        """The schema of each field that gets a column."""
        self.own_fields = own

    @property
    def schema(self) -> dict[str, Any]:
        """The schema of one item with the fields that it shares."""
        own = self._item_schema.get("required", ()) if self._item_schema else [self.field]
        required = [name for name in (*own, *self.answer_schema.get("required", ())) if name in self.fields]
        definitions = {
            name: self.answer_schema[name] for name in ("$defs", "definitions") if name in self.answer_schema
        }
        return {"type": "object", "properties": self.fields, "required": required, **definitions}

    def items(self, answer: Any) -> list[Any]:
        items = answer.get(self.field) if isinstance(answer, dict) else None
        return items if isinstance(items, list) else []

    def cells(self, answer: Mapping[str, Any], item: Any) -> dict[str, Any]:
        own = item if self._item_schema and isinstance(item, dict) else {self.field: item}
        return {name: (answer if name in self._shared else own).get(name) for name in self.fields}

    def with_cells(self, answer: Mapping[str, Any], index: int, cells: Mapping[str, Any]) -> dict[str, Any]:
        """The reverse of `cells`. An answer with no items gets its first."""
        items = list(self.items(answer)) or [{} if self._item_schema else None]
        own = {name: cell for name, cell in cells.items() if name not in self._shared}
        if self._item_schema:
            items[index] = _updated(items[index], own, self._item_schema)
        else:
            items[index] = own.get(self.field, items[index])
        shared = {name: cell for name, cell in cells.items() if name in self._shared}
        return {**_updated(answer, shared, self.answer_schema), self.field: items}

    def ids(self, parent: str, items: list[Any], before: list[Any] | None = None) -> list[str]:
        """An item that a person has corrected keeps the id that it had `before`."""
        names = [digest("item", item)[:8] for item in items]
        if before:
            old = [digest("item", item)[:8] for item in before]
            for _, start, end, first, last in difflib.SequenceMatcher(
                None, old, list(names), False
            ).get_opcodes():
                if end - start == last - first and set(old).isdisjoint(names[first:last]):
                    names[first:last] = old[start:end]
        seen = Counter[str]()
        return [numbered(f"{parent}/{name}", seen) for name in names]


def _updated(old: Any, cells: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    new = {**(old if isinstance(old, Mapping) else {}), **cells}
    emptied = {name for name, cell in cells.items() if cell is None} - set(schema.get("required", ()))
    return {name: cell for name, cell in new.items() if name not in emptied}
