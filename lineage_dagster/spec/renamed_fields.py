"""An answer that was written under an earlier schema, set against the schema as it is now."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from lineage_dagster.spec.contract import Rejected
from lineage_dagster.spec.json_schema import resolved
from lineage_dagster.spec.values.value import Value

_ONLY_DESCRIBE = ("title", "description", "default", "examples")


def under_todays_names(value: Value, then: Any, now: Any) -> Value:
    """A field that has another name, at the same place and of the same type, was renamed.

    Raises `Rejected` if a field has gone and another has come in any other way, as the answer would
    then pass with its content lost. So it does if an object within a field has gained one, as that would
    pass with a default that nobody chose.
    """
    renaming = _Renaming(then, now, [], keeps_gone_cells=False)
    renamed = renaming.of_answer(value)
    if renaming.misfits:
        raise Rejected(renaming.misfits[0])
    return renamed


def renamed_if_it_fits(value: Value, then: Any, now: Any) -> Value:
    """The same, but an answer that does not fit stays as it is."""
    try:
        return under_todays_names(value, then, now)
    except Rejected:
        return value


def renamed_where_clear(value: Value, then: Any, now: Any) -> Value:
    """The same for a person to look at, whatever else has changed."""
    return _Renaming(then, now, [], keeps_gone_cells=True).of_answer(value)


def new_fields(then: Any, now: Any) -> list[str]:
    """The fields that the schema has gained, other than by a renaming."""
    if not (then and now) or then == now:
        return []
    before = then.get("properties", {})
    known = {*before, *renamed_fields(then, now).values()}
    return [name for name in now.get("properties", {}) if name not in known] if before else []


def renamed_fields(then: Any, now: Any) -> dict[str, str]:
    """By its old name, the new name of each field that looks renamed."""
    return _renamed(then.get("properties", {}), now.get("properties", {})) if then and now else {}


def last_name_of(field: str, schemas: Sequence[Any]) -> str:
    """A field of the first schema, followed through the renamings from each schema to the next."""
    for earlier, later in pairwise(schemas):
        field = renamed_fields(earlier, later).get(field, field)
    return field


def with_removed(schema: Any, fields: Collection[str]) -> Any:
    """An earlier schema in which these fields are like no other, so that none is taken for their new name."""
    marked = {name: schema["properties"][name] | {"removed": True} for name in fields}
    return schema | {"properties": schema["properties"] | marked} if marked else schema


def only_gains_fields(then: Any, now: Any) -> bool:
    """Whether the schema asks all that it did, in the same words, and more."""
    if not (gained := new_fields(then, now)):
        return False
    without = {
        "properties": {name: part for name, part in now["properties"].items() if name not in gained},
        "required": [name for name in now.get("required", ()) if name not in gained],
    }
    return bool(now | without == {"required": []} | then)


def is_part_of(earlier: Value | None, whole: Value | None) -> bool:
    """Whether the second answer is the first, apart from the fields that it has gained."""
    if not (earlier and whole and earlier.kind == whole.kind == "json"):
        return earlier == whole
    first, second = earlier.plain(), whole.plain()
    are_objects = isinstance(first, dict) and isinstance(second, dict)
    return bool(first.items() <= second.items() if are_objects else earlier == whole)


class _Renaming(NamedTuple):
    old_root: Any
    new_root: Any
    misfits: list[str]
    keeps_gone_cells: bool
    """Within a field. A table leaves out a whole field that has gone by itself."""

    def of_answer(self, value: Value) -> Value:
        if value.kind != "json" or not (self.old_root and self.new_root) or self.old_root == self.new_root:
            return value
        return Value.json(self.of(value.plain(), self.old_root, self.new_root))

    def of(self, plain: Any, old: Any, new: Any) -> Any:
        is_nested = new is not self.new_root
        old, new = resolved(old, self.old_root), resolved(new, self.new_root)
        if isinstance(plain, list):
            return [self.of(item, old.get("items"), new.get("items")) for item in plain]
        before, after = old.get("properties", {}), new.get("properties", {})
        if not (isinstance(plain, dict) and before and after):
            return plain
        names = _renamed(before, after)
        gone = [name for name in before if name not in (*after, *names)]
        lost = [name for name in gone if plain.get(name) is not None]
        lacking = [name for name in after if name not in (*before, *names.values())]
        if lost and lacking:
            self.misfits.append(f"it has `{lost[0]}`, and the schema now has `{lacking[0]}`")
        elif is_nested and (absent := [name for name in lacking if name not in plain]):
            self.misfits.append(f"it lacks `{absent[0]}`, which the schema now has")
        return {
            names.get(name, name): self.of(field, before.get(name), after.get(names.get(name, name)))
            for name, field in plain.items()
            if self.keeps_gone_cells or not is_nested or name not in gone
        }


def _renamed(before: dict[str, Any], after: dict[str, Any]) -> dict[str, str]:
    """Where another field of the same type has come as well, there is no telling which is the old one."""
    paired = {
        gone: come
        for gone, come in zip(before, after, strict=False)
        if gone not in after and come not in before and _type_of(before[gone]) == _type_of(after[come])
    }
    rivals = [_type_of(part) for name, part in after.items() if name not in (*before, *paired.values())]
    return {gone: come for gone, come in paired.items() if _type_of(after[come]) not in rivals}


def _type_of(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {name: part for name, part in schema.items() if name not in _ONLY_DESCRIBE}
