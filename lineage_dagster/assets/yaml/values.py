"""How a value of each Python type is written in YAML, as a Pydantic type.

Dagster validates the file with these types before it fills in `{{ expressions }}`. They are validated again
afterwards, with a `ModelNamed` as the context, and only then become the Python values.
"""

import inspect
import operator
import pkgutil
import re
from collections import abc
from collections.abc import Callable
from datetime import timedelta
from enum import Enum
from functools import reduce
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import dagster as dg
import pydantic

from lineage_dagster.errors import DefinitionError
from lineage_dagster.spec.model import Model
from lineage_dagster.spec.recovery import Recovery
from lineage_dagster.spec.tool import Tool

ModelNamed = Callable[[str], Model]

_EXPRESSION = r"\{[{%]"
Expression = Annotated[str, pydantic.Field(pattern=_EXPRESSION)]


def is_expression(value: object) -> bool:
    return isinstance(value, str) and bool(re.search(_EXPRESSION, value))


def written_as(annotation: Any) -> Any:
    """The YAML type for a Python type, or None where only an expression can give such a value."""
    origin = get_origin(annotation) or annotation
    arguments = get_args(annotation)
    if origin in (Union, UnionType):
        forms = [form for member in arguments if member is not NoneType and (form := written_as(member))]
        if str in forms:  # which could not be told from the name of something to import
            forms = [form for form in forms if form is not _IMPORTED]
        return reduce(operator.or_, forms) if forms else None
    if origin in (str, int, float, bool, Any, Literal, tuple):
        return annotation
    if origin in (list, abc.Sequence, abc.Iterable, abc.Collection):
        return (item := written_as(arguments[0])) and list[item]  # type: ignore[valid-type]
    if origin in (dict, abc.Mapping):
        return (item := written_as(arguments[1])) and dict[str, item]  # type: ignore[valid-type]
    if origin in (abc.Callable, Tool) or annotation == type[pydantic.BaseModel]:
        return _IMPORTED
    if origin is set:
        return _becoming(list[str], set)
    if origin is Recovery:
        fields = inspect.signature(Recovery).parameters.values()
        return _arguments_of(
            Recovery, **{field.name: (written_as(field.annotation), field.default) for field in fields}
        )
    if inspect.isclass(origin) and issubclass(origin, Enum):
        return _choice_of(origin)
    return _FORMS.get(origin)


def _becoming(written: Any, convert: Callable[[Any], Any]) -> Any:
    return Annotated[
        written, pydantic.AfterValidator(lambda value, info: convert(value) if info.context else value)
    ]


def _arguments_of(make: Callable[..., Any], /, **fields: Any) -> Any:
    """A mapping that holds the arguments of `make`."""
    model = pydantic.create_model(make.__name__.strip("_"), __base__=dg.Model, **fields)
    return _becoming(
        model, lambda given: make(**{name: getattr(given, name) for name in given.model_fields_set})
    )


def _choice_of(choices: type[Enum]) -> Any:
    names = tuple(choice.name.lower() for choice in choices)
    return _becoming(Literal[names], lambda name: choices[name.upper()])


def _imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise DefinitionError(f"Cannot import {name}: {error}. Name it as package.module.name.") from None


def _variable(env: str) -> dg.EnvVar:
    return dg.EnvVar(env)


def _backfill(type: str, max_partitions_per_run: int = 1) -> dg.BackfillPolicy:
    if type == "single_run":
        return dg.BackfillPolicy.single_run()
    return dg.BackfillPolicy.multi_run(max_partitions_per_run)


def _partitions() -> Any:
    """Partitions as Dagster's own components take them, told apart by `type` for the sake of errors."""
    forms = get_args(dg.AssetAttributesModel.model_fields["partitions_def"].annotation)
    models = [form for form in forms if issubclass(form, pydantic.BaseModel)]
    return _becoming(
        Annotated[reduce(operator.or_, models), pydantic.Discriminator("type")],
        lambda given: _PARTITIONS[given.type](**given.model_dump(exclude={"type"})),
    )


def _time_windows(start_date: str, end_date: str | None, **options: Any) -> Any:
    return dg.TimeWindowPartitionsDefinition(start=start_date, end=end_date, **options)


_PARTITIONS: dict[str, Callable[..., Any]] = {
    "hourly": dg.HourlyPartitionsDefinition,
    "daily": dg.DailyPartitionsDefinition,
    "weekly": dg.WeeklyPartitionsDefinition,
    "time_window": _time_windows,
    "static": dg.StaticPartitionsDefinition,
}
_IMPORTED = _becoming(str, _imported)
_FORMS: dict[Any, Any] = {
    Model: Annotated[
        str, pydantic.AfterValidator(lambda name, info: info.context(name) if info.context else name)
    ],
    timedelta: _arguments_of(timedelta, **dict.fromkeys(("weeks", "days", "hours", "minutes"), (float, 0))),
    dg.EnvVar: _arguments_of(_variable, env=(str, ...)),
    dg.AssetDep: _becoming(str, dg.AssetKey.from_user_string),
    dg.PartitionsDefinition: _partitions(),
    dg.BackfillPolicy: _arguments_of(
        _backfill, type=(Literal["single_run", "multi_run"], ...), max_partitions_per_run=(int, 1)
    ),
    dg.RetryPolicy: _arguments_of(
        dg.RetryPolicy,
        max_retries=(int, 1),
        delay=(float, None),
        backoff=(_choice_of(dg.Backoff), None),
        jitter=(_choice_of(dg.Jitter), None),
    ),
}
