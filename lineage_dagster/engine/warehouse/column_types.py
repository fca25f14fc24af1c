"""The SQL type that holds a column's cells whole, and those cells as a driver takes them."""

import datetime as dt
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from lineage_dagster.spec.hashing import ordered_json
from lineage_dagster.spec.values.table import cell_text

_RICH_DIALECTS = ("postgresql", "duckdb")
MOST_DIGITS = 38
_INTEGER_DIGITS = 19
_NUMBERS = ("integer", "decimal", "float")  # each holds those before it

# A datetime is also a date, and a bool an int, so they come first.
_KINDS: dict[type, str] = {
    str: "text",
    bool: "boolean",
    int: "integer",
    float: "float",
    Decimal: "decimal",
    dt.datetime: "datetime",
    dt.date: "date",
    dt.time: "time",
    dt.timedelta: "timedelta",
    bytes: "bytes",
    uuid.UUID: "uuid",
}
_OF_SCHEMAS = {"string": "text", "boolean": "boolean", "integer": "integer", "number": "float"}
_OF_ARROW = {
    "bool": "boolean",
    "int": "integer",
    "uint": "integer",
    "float": "float",
    "double": "float",
    "date": "date",
    "time": "time",
    "duration": "timedelta",
    "binary": "bytes",
    "uuid": "uuid",
}
_EVERYWHERE: dict[str, sa.types.TypeEngine[Any]] = {
    "boolean": sa.Boolean(),
    "integer": sa.BigInteger(),
    "float": sa.Double(),
    "bytes": sa.LargeBinary(),
}
_BUT_IN_SQLITE: dict[str, sa.types.TypeEngine[Any]] = {
    "date": sa.Date(),
    "time": sa.Time(),
    "datetime": sa.DateTime(),
    "zoned datetime": sa.DateTime(timezone=True),
}
_IN_RICH_DIALECTS: dict[str, sa.types.TypeEngine[Any]] = {"timedelta": sa.Interval(), "uuid": sa.Uuid()}


class ColumnType(NamedTuple):
    kind: str = ""
    """It is empty while no cell has told, `mixed` for cells of several kinds, and `json` for objects."""
    is_list: bool = False
    scale: int = 0
    """A decimal's digits after the point."""
    whole_digits: int = 0
    """Those before it."""

    @property
    def is_too_wide(self) -> bool:
        """Whether it is a decimal that only Postgres has a type for."""
        return self.whole_digits + self.scale > MOST_DIGITS

    def holding(self, other: "ColumnType") -> "ColumnType":
        """The type that holds the cells of both."""
        if UNKNOWN in (self, other):
            return other if self == UNKNOWN else self
        kinds = {self.kind, other.kind} - {""}
        if self.is_list != other.is_list or "json" in kinds:
            return JSON
        if len(kinds) > 1 and not kinds.issubset(_NUMBERS):
            return JSON if self.is_list else ColumnType("mixed")
        kind = max(kinds, key=_NUMBERS.index) if len(kinds) > 1 else "".join(kinds)
        if kind != "decimal":
            return ColumnType(kind, self.is_list)
        whole_digits = (
            _INTEGER_DIGITS if side.kind == "integer" else side.whole_digits for side in (self, other)
        )
        return ColumnType(kind, self.is_list, max(self.scale, other.scale), max(whole_digits))

    def as_created(self) -> "ColumnType":
        """A column of which nothing is known is text, and a decimal has room for all the digits that fit."""
        whole_digits = MOST_DIGITS + 1 if self.is_too_wide else 0
        return self._replace(kind=self.kind or "text", whole_digits=whole_digits)

    def in_sql(self, dialect: str) -> sa.types.TypeEngine[Any]:
        """Text stands in for a type that the dialect lacks."""
        if self.is_list and dialect in _RICH_DIALECTS:
            return postgresql.ARRAY(self._replace(is_list=False).in_sql(dialect))
        if self.kind == "json" and dialect in _RICH_DIALECTS:
            return postgresql.JSONB(none_as_null=True) if dialect == "postgresql" else sa.JSON()
        if self.is_list:
            return sa.Text()
        if self.kind == "decimal" and dialect == "postgresql":
            return sa.Numeric()
        if self.kind == "decimal" and dialect != "sqlite" and not self.is_too_wide:
            return sa.Numeric(MOST_DIGITS, self.scale)
        known = _EVERYWHERE | ({} if dialect == "sqlite" else _BUT_IN_SQLITE)
        known |= _IN_RICH_DIALECTS if dialect in _RICH_DIALECTS else {}
        return known.get(self.kind, sa.Text())

    def parameters(self, dialect: str, cells: Sequence[Any], values: Sequence[Any]) -> Sequence[Any]:
        """What the driver is given for a column's plain cells, which stand for these values."""
        sql_type = self.in_sql(dialect)
        if isinstance(sql_type, postgresql.JSONB) or self.as_created() == ColumnType("text"):
            return cells
        if isinstance(sql_type, sa.Text | sa.JSON):
            return _each(ordered_json if self.kind == "json" else cell_text, cells)
        if dialect == "duckdb" and self.kind in ("decimal", "uuid"):  # which casts them from Arrow's text
            return _each(str, cells, self.is_list)
        return _each(float, values, self.is_list) if self.kind == "float" else values


UNKNOWN = ColumnType()
JSON = ColumnType("json")


def type_of(values: Iterable[Any]) -> ColumnType:
    types = {ColumnType("text") if type(value) is str else _type_of_one(value) for value in values}
    return reduce(ColumnType.holding, sorted(types), UNKNOWN)


def type_in_schema(schema: Any) -> ColumnType:
    """The type that a JSON Schema promises, so that an output has it even while it is empty."""
    if not isinstance(schema, Mapping):
        return UNKNOWN
    if "anyOf" in schema:
        return reduce(ColumnType.holding, map(type_in_schema, schema["anyOf"]), UNKNOWN)
    match schema.get("type"):
        case list(names):
            return type_in_schema({"anyOf": [{**schema, "type": name} for name in names]})
        case "array":
            return _list_of(type_in_schema(schema.get("items")))
        case "object":
            return JSON
        case name:
            return ColumnType(_OF_SCHEMAS.get(str(name), ""))


def type_in_arrow(description: Any) -> ColumnType:
    """The type that a source declared, so that its column has it even while it is empty."""
    match description:
        case ["list", item, _]:
            return _list_of(type_in_arrow(item))
        case ["struct" | "map", *_]:
            return JSON
        case ["decimal", _, scale]:
            return ColumnType("decimal", scale=max(scale, 0))
        case ["timestamp", _, zone]:
            return ColumnType("zoned datetime" if zone else "datetime")
    return ColumnType(
        next((kind for start, kind in _OF_ARROW.items() if str(description).startswith(start)), "")
    )


def _type_of_one(value: Any) -> ColumnType:
    match value:
        case None:
            return UNKNOWN
        case list():
            return _list_of(type_of(value))
        case int() if abs(value) >= 2**63:
            return _type_of_one(Decimal(value))
        case Decimal() if value.is_finite():
            scale = -int(value.as_tuple().exponent)
            whole_digits = value.adjusted() + 1
            return ColumnType("decimal", scale=max(scale, 0), whole_digits=max(whole_digits, 0))
        case Decimal():
            return ColumnType("decimal", whole_digits=MOST_DIGITS + 1)
        case dt.datetime() if value.tzinfo:
            return ColumnType("zoned datetime")
        case dt.time() if value.tzinfo:
            return ColumnType("mixed")
    return ColumnType(next((kind for python, kind in _KINDS.items() if isinstance(value, python)), "json"))


def _list_of(item: ColumnType) -> ColumnType:
    return JSON if item.is_list or item.kind in ("json", "mixed") else item._replace(is_list=True)


def _each(convert: Callable[[Any], Any], cells: Sequence[Any], are_lists: bool = False) -> list[Any]:
    if are_lists:
        return [None if cell is None else _each(convert, cell) for cell in cells]
    return [None if cell is None else convert(cell) for cell in cells]
