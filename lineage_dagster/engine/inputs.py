"""What a step is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import pydantic

from lineage_dagster.engine.calls.meter import Meter
from lineage_dagster.engine.graph import InputEdge
from lineage_dagster.engine.instruction import Instruction, Launch
from lineage_dagster.errors import DataError
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.steps.base import CITED, Step
from lineage_dagster.spec.steps.layout import Layout
from lineage_dagster.spec.steps.map import MapStep
from lineage_dagster.spec.steps.output_types import with_output_types
from lineage_dagster.spec.templates.sandbox import for_template
from lineage_dagster.spec.values import instances
from lineage_dagster.spec.values.frame_classes import as_frame, frame_class
from lineage_dagster.spec.values.table import Table
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.content import Content
from lineage_dagster.store.records import Link, Version

S = TypeVar("S", bound=Step, covariant=True)


@dataclass(frozen=True)
class Input:
    """One variable of a step: a value, or for a fan-in one value for each partition."""

    links: Sequence[Link]
    fetch: Callable[[str], Value]
    """By digest. A plan fetches only what it has to render."""
    fan_in: bool = False
    model: type[pydantic.BaseModel] | None = None
    """The Pydantic model that its producer promised."""
    is_settled: bool = True
    """False in a plan, where its value is still to come or Python may change it."""
    expected_rows: int | None = None
    added_by: Sequence[MapStep] = ()
    """For a table, the steps whose outputs are among its columns."""

    @cached_property
    def values(self) -> list[Value]:
        return [self.fetch(link.value) for link in self.links if link.value]

    def for_template(self) -> Any:
        return self._shaped(lambda value: for_template(value.plain()))

    def table(self) -> Table | None:
        return table_in(self.values[0].plain() if self.values else self.for_template())

    def for_python(self, annotation: Any) -> Any:
        """The kind of frame or the Pydantic model that the reader names, else the producer's model."""
        model = self.model
        layouts = [step.layout for step in self.added_by]
        element = (getattr(annotation, "__args__", None) or [None])[-1] if self.fan_in else annotation
        if wanted := frame_class(element):
            return self._shaped(lambda value: _as_frame(value, wanted, layouts))
        origin = getattr(element, "__origin__", element)
        if isinstance(origin, type) and issubclass(origin, pydantic.BaseModel):
            model = origin
        elif origin in (dict, list):
            model = None
        read = instances.restored if model is self.model else instances.validated
        return self._shaped(
            lambda value: (
                read(model, value.data) if model and value.kind == "json" else as_native(value, layouts)
            )
        )

    def _shaped(self, convert: Callable[[Value], Any]) -> Any:
        if not self.fan_in:
            return convert(self.values[0])
        return {link.partition: convert(value) for link, value in zip(self.links, self.values, strict=True)}


@dataclass(frozen=True)
class ForeignInput(Input):
    """An object from an ordinary asset. Python gets it untouched, unless it asks for another frame."""

    original: Any = None
    problem: str = ""

    def for_template(self) -> Any:
        if self.problem:
            raise DataError(self.problem)
        return super().for_template()

    def for_python(self, annotation: Any) -> Any:
        wanted = frame_class(annotation)
        is_a_table = bool(self.values) and self.values[0].kind == "table"
        if wanted and is_a_table and not isinstance(self.original, wanted):
            return _as_frame(self.values[0], wanted)
        return self.original


def table_in(plain: Any) -> Table | None:
    if isinstance(plain, list) and all(isinstance(record, dict) for record in plain):
        return Table.from_records(plain)
    return plain if isinstance(plain, Table) else None


def _as_frame(value: Value, wanted: type, layouts: Sequence[Layout] = ()) -> Any:
    plain = value.plain()
    if (table := table_in(plain)) is None:
        return plain
    is_pandas = wanted.__module__.startswith("pandas")
    return as_frame(with_output_types(table, layouts, only_empty=is_pandas), wanted)


def as_native(value: Value, layouts: Sequence[Layout]) -> Any:
    """What a reader gets that names no kind of frame. The layouts are those of the table's outputs."""
    if value.kind != "table":
        return value.plain()
    return with_output_types(value.plain(), layouts, only_empty=True).to_frame()


class Stored(dict[str, tuple[str | None, Value]]):
    """What was loaded from the store for one input: by partition, the version's digest and its value."""


@dataclass(frozen=True)
class NotLoaded:
    """In place of an ordinary asset's value, which its IO manager could not give."""

    may_use_last_read: bool


def resolve_input(name: str, edge: InputEdge, loaded: Any) -> Input:
    """A variable from what was loaded for it: `Stored`, or whatever an ordinary asset's IO manager gave."""
    partitions = [address.partition for address in edge.addresses]
    if isinstance(loaded, Stored):
        made = (key for key in partitions if key in loaded)  # a sink does without the others
        links = [Link(name, edge.asset, key, loaded[key][0], loaded[key][1].digest) for key in made]
        values = {value.digest: value for _, value in loaded.values()}
        return Input(links, values.__getitem__, edge.fan_in, edge.model, added_by=edge.added_by)
    if edge.fan_in and isinstance(loaded, dict) and loaded.keys() == set(partitions):
        loaded = {partition: loaded[partition] for partition in partitions}  # Dagster's order varies
    elif edge.is_wrapped:
        loaded = dict.fromkeys(partitions, loaded)
    link = Link(name, *edge.address, None, None)
    try:
        value = Value.of(loaded)
    except DataError as error:
        problem = f"The input `{name}` cannot go into a prompt. {error}"
        return ForeignInput([link], dict[str, Value]().__getitem__, original=loaded, problem=problem)
    return ForeignInput([link._replace(value=value.digest)], lambda _: value, original=loaded)


def as_read(content: Content, version: Version, name: str, today: Input | InputEdge) -> Input | None:
    """An input as that version read it. None if it had none of that name, or the store lacks it."""
    links = [link for link in version.inputs if link.name == name]
    values = content.values(filter(None, (link.value for link in links)))
    if not links or any(link.value not in values for link in links):
        return None
    fan_in = today.fan_in and all(link.partition for link in links)
    return Input(links, values.__getitem__, fan_in, today.model, added_by=today.added_by)


@dataclass(frozen=True)
class StepRun(Generic[S]):
    address: Address
    step: S
    inputs: dict[str, Input] = field(default_factory=dict)
    instruction: Instruction | None = None
    context: Any = None
    """Passed to a function that asks for it."""
    report: Callable[[str], None] = lambda progress: None
    meter: Meter = field(default_factory=Meter)
    warnings: list[str] = field(default_factory=list)
    """They are logged even if the step fails."""
    launch: Launch | None = None
    """That of the instruction."""
    reviewed: Any = None
    """For a table of reviewed rows, the `Intake` of the step that they are taken from."""
    is_dry: bool = False
    """For a plan or a reader: nothing is called or written."""
    is_offline: bool = False
    """No database or bucket is asked. What the store has of them stands."""
    is_trial: bool = False
    """Its result is only to be looked at, by someone who is waiting."""
    is_for_late_data: bool = False
    """`when_changed()` asked for it in an earlier window of time, where new code alone is no reason to."""

    def __post_init__(self) -> None:
        self.meter.asset = self.address.asset

    @property
    def links(self) -> list[Link]:
        return [link for name in sorted(self.inputs) for link in self.inputs[name].links]

    def on_the_inputs_of(self, version: Version, content: Content) -> Self:
        """With today's in the place of any that the store lacks."""
        then = {name: as_read(content, version, name, today) or today for name, today in self.inputs.items()}
        return replace(self, inputs=then)

    def variables(self, leave_out: str | None = None) -> dict[str, Any]:
        names = (name for name in self.inputs if name not in (leave_out, CITED))
        given = {name: self.inputs[name].for_template() for name in names}
        return {**given, "partition_key": self.address.partition} if self.address.partition else given
