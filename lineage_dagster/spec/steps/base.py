"""What every kind of step has: the parts that make up its code version."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, Self

import pydantic

from lineage_dagster.errors import DefinitionError, LineageError, UsageError
from lineage_dagster.spec.contract import Contract
from lineage_dagster.spec.hashing import digest, short
from lineage_dagster.spec.model import Model, model_parts
from lineage_dagster.spec.recovery import NO_RECOVERY, Recovery
from lineage_dagster.spec.request import RequestSettings
from lineage_dagster.spec.steps.layout import Layout
from lineage_dagster.spec.templates.numbers import reads_numbers
from lineage_dagster.spec.templates.template import Template
from lineage_dagster.spec.templates.variables import reads_by_partition
from lineage_dagster.spec.tool import Tool
from lineage_dagster.spec.values.value import Value
from lineage_dagster.wording import verbatim

OnConflict = Literal["fail", "keep", "flag"]

RESERVED_NAMES = frozenset({"row", "partition_key", "llm", "context"})
CITED = "cites"
"""The input that holds the cited table, where no template reads that."""
CHECKS = "checks:"
"""Starts the names of the extra parts that belong to the contract."""

READS = "reads:"
"""Starts the names of those that a function or a tool reads."""
_DESCRIBED_CHARACTERS = 2000


class Step:
    """What makes an asset's value. It does not know its key, which Dagster may still change."""

    kind: ClassVar[str]
    dagster_kinds: ClassVar[set[str]] = set()
    is_source: ClassVar[bool] = False
    is_outside = False
    """Whether it reads a database or a bucket, for which the store stands in during a replay."""
    is_sink: ClassVar[bool] = False
    """Whether it writes its input to a database, as far as that has been made."""
    carries_ids: ClassVar[bool] = False
    """Whether its rows' ids come from its last version, and not from its sources alone."""
    is_editable: ClassVar[bool] = False
    provided: ClassVar[set[str]] = set()
    """The variables that it gives its templates, beside its inputs."""
    revise = False
    """Whether a change of inputs updates its text in place."""
    cites = ""
    """The input whose rows its text cites."""
    has_rows: ClassVar[bool] = False
    """Whether it is answered, and decided on, row by row."""
    has_matches: ClassVar[bool] = False
    """Whether it gives each row of a table its nearest rows."""
    takes_spot_checks: ClassVar[bool] = False
    min_accuracy: float | None = None
    """The share of right rows that its spot checks have to show. It is no part of the code version."""
    on_conflict: OnConflict = "fail"
    keep_across: Sequence[str] = ()
    """The inputs whose changes reach only rows that are bought anyway."""
    reviews = ""
    """The asset whose reviewed rows it holds."""
    has_time_partitions = False
    closes_at: Callable[[str], datetime] | None = None
    """Under `freeze_after=`, the time from which a partition's result is frozen."""

    def __init__(self) -> None:
        self.parts: dict[str, Value] = {}
        self.labels: dict[str, str] = {}
        """What users call a part, such as `prompts/risks.md` for `prompt`."""
        self.variables: set[str] = set()
        self.inputs: list[str] = []
        self.templates: list[Template] = []
        self.contract = Contract()
        self.declared_at = ""
        """The file and line of the user's that declares it."""

    def changed_files(self) -> list[str]:
        """The files of its templates that no longer hold what was loaded."""
        return [label for template in self.templates for label in template.changed_files()]

    def documents(self, partition: str) -> list[tuple[str, Path]]:
        """The documents that it reads, each after its name."""
        return []

    def takes_as_one_value(self, name: str, partitions: Collection[str]) -> bool:
        """Whether it uses this input as one value, and not as a mapping from partition to value."""
        trees = (tree for template in self.templates for tree in template.trees)
        if name == CITED:
            return False
        return name in RESERVED_NAMES or not any(reads_by_partition(tree, name, partitions) for tree in trees)

    def answered_by(self, name: str) -> Self:
        raise UsageError("Only a prompt can be tried on another model. For a function, use a namespace.")

    def reloaded(self) -> Self:
        """This step with its templates as they are on disk now, if they still read the same inputs."""
        try:
            if not self.changed_files():
                return self
            templates = [template.reloaded() for template in self.templates]
        except LineageError:
            return self
        if [template.variables for template in templates] != [
            template.variables for template in self.templates
        ]:
            return self
        fresh = copy.copy(self)
        for cached in ("part_digests", "code_version", "columns_read"):
            vars(fresh).pop(cached, None)
        replaced = {name for template in self.templates for name in template.parts}
        fresh.parts = {name: part for name, part in self.parts.items() if name not in replaced}
        fresh.parts |= {name: part for template in templates for name, part in template.parts.items()}
        fresh.templates = templates
        return fresh

    @property
    def result_model(self) -> type[pydantic.BaseModel] | None:
        """The Pydantic model that its whole value is an instance of."""
        return self.contract.model

    @cached_property
    def part_digests(self) -> dict[str, str]:
        return {name: value.digest for name, value in self.parts.items()}

    @cached_property
    def code_version(self) -> str:
        return digest("code", {"kind": self.kind, "parts": self.part_digests})

    @cached_property
    def extra_parts(self) -> dict[str, str]:
        """What else can change its result. None of it is in the code version, whose digest must not move."""
        return {}

    @property
    def table_layout(self) -> Layout | None:
        """The columns that a step with rows adds to its input."""
        return None

    @property
    def keeps_its_rows(self) -> bool:
        """Whether its result has as many rows as it asks."""
        return True

    @property
    def own_columns(self) -> list[str] | None:
        """The columns of a step with rows that are not just passed on: the id, and what it adds."""
        return None

    @property
    def columns_behind(self) -> set[str] | None:
        """The columns of its table that the added ones are made from. None if that may be any."""
        return None

    @property
    def may_wait(self) -> bool:
        """Whether a run may leave it out, for one that has its ancestors up to date."""
        return self.is_editable or self.is_sink or self.has_matches

    @property
    def calls_a_model(self) -> bool:
        return "model" in self.parts

    @property
    def always_runs(self) -> bool:
        """Whether Python decides what it asks, so that only running it can tell."""
        return False

    @property
    def description(self) -> str | None:
        return None

    @property
    def files(self) -> dict[str, Path]:
        """The files that it is read from, by label."""
        return {label: path for template in self.templates for label, path in template.files.items()}


class OrdinaryStep(Step):
    """An ordinary asset that keeps its value in the store."""

    kind = "python"


class ModelStep(Step):
    """A step that may call a model, and whose result a person may edit."""

    is_editable = True
    model: Model | None = None
    batch = False
    """Whether its calls go through the provider's batch API, which is no part of any key."""

    def __init__(self, recovery: Recovery | None, on_conflict: OnConflict) -> None:
        super().__init__()
        if on_conflict not in ("fail", "keep") and not (on_conflict == "flag" and self.has_rows):
            raise DefinitionError(
                f'on_conflict= takes "fail", "keep" or, for a table, "flag", not {on_conflict!r}.'
            )
        if not isinstance(recovery, Recovery | None):
            raise DefinitionError(f"recovery= takes a Recovery, not {recovery!r}.")
        self.recovery = recovery or NO_RECOVERY
        self.on_conflict = on_conflict

    @cached_property
    def extra_parts(self) -> dict[str, str]:
        # For older stores: never empty, so that a version without any is known to be of format 1.
        parts = {"on_conflict": self.on_conflict, "repairs": str(self.recovery.repairs)}
        if self.recovery.fallback:
            parts["fallback"] = short(RequestSettings(self.recovery.fallback).value.digest)
        if any(reads_numbers(tree) for template in self.templates for tree in template.trees):
            # For older stores: a prompt that was rendered with a wrong 0 must not count as current.
            parts["the reading of numbers"] = "2"
        return parts | {CHECKS + name: seen for name, seen in self.contract.reads.digests.items()}

    def _use_model(self, model: Model) -> None:
        self.parts |= model_parts(model)
        self.model = model

    def _quoting_its_template(self, does: str) -> str:
        [(part, label), *_] = self.templates[0].labels.items()
        quoted = verbatim(self.parts[part].plain(), _DESCRIBED_CHARACTERS, label)
        return f"`{self.parts['model'].plain()}` {does} {label}.\n\n{quoted}"

    def _use_tools(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            self.parts[f"tool:{tool.name}"] = tool.source
            self.labels[f"tool:{tool.name}"] = f"the tool {tool.name}"

    def _use(self, templates: list[Template], contract: Contract, provided: set[str]) -> None:
        """Take the inputs from the templates' variables, but for those that the step provides."""
        self.templates = templates
        self.contract = contract
        self.parts |= contract.parts
        for template in templates:
            self.parts |= template.parts
            self.labels |= template.labels
        self.variables = {name for template in templates for name in template.variables}
        if reserved := self.variables & RESERVED_NAMES - provided:
            raise DefinitionError(
                f"`{min(reserved)}` is a reserved name that this step does not provide. "
                "Rename the variable, and point it at an asset with ins=."
            )
        self.inputs = sorted(self.variables - RESERVED_NAMES)


def data_version(content: str, code_version: str | None) -> str:
    """Dagster's data version. A file or an edit has no code version: its content alone counts."""
    return digest("data", {"code": code_version, "content": content})


def reads_in(extra_parts: Mapping[str, str]) -> str:
    """One digest over the constants and helpers that a step's code reads. It is part of a basis."""
    reads = {name: part for name, part in extra_parts.items() if name.startswith(READS)}
    return short(digest("reads", reads)) if reads else ""
