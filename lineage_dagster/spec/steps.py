"""The kinds of step, each with the parts that make up its code version."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import pydantic

from lineage_dagster.errors import DataError, DefinitionError, LineageError
from lineage_dagster.files.tables import TableOptions, read_table
from lineage_dagster.files.text import read_text
from lineage_dagster.spec.contract import Contract
from lineage_dagster.spec.hashing import digest
from lineage_dagster.spec.model import Model, model_parts
from lineage_dagster.spec.recovery import NO_RECOVERY, Recovery
from lineage_dagster.spec.request import Frame, Request, message
from lineage_dagster.spec.source_code import source_of
from lineage_dagster.spec.table import Table
from lineage_dagster.spec.template import Template, relative_label
from lineage_dagster.spec.tool import Tool, tools_named_in
from lineage_dagster.spec.values import Value

OnConflict = Literal["fail", "keep"]

RESERVED_NAMES = frozenset({"row", "partition_key", "llm", "context"})


class Step:
    """What makes an asset's value. It does not know its key, which Dagster may still change."""

    kind: ClassVar[str]

    def __init__(self) -> None:
        self.parts: dict[str, Value] = {}
        self.labels: dict[str, str] = {}
        """What users call a part, such as `prompts/risks.md` for `prompt`."""
        self.inputs: list[str] = []
        self.templates: list[Template] = []
        self.contract = Contract()

    def reloaded(self) -> Self:
        """This step with its templates as they are on disk now, if they still read the same inputs."""
        try:
            if not any(template.changed_files() for template in self.templates):
                return self
            templates = [template.reloaded() for template in self.templates]
        except LineageError:
            return self
        if [one.variables for one in templates] != [one.variables for one in self.templates]:
            return self
        fresh = copy.copy(self)
        for cached in ("part_digests", "code_version"):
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


class OrdinaryStep(Step):
    """An ordinary asset that keeps its value in the store."""

    kind = "python"


class FileStep(Step):
    kind = "source"

    def __init__(self, path: str | Path, base_dir: Path) -> None:
        super().__init__()
        self._path, self._base_dir = str(path), base_dir
        self.by_partition = "{partition_key}" in self._path

    def path(self, partition: str) -> Path:
        if self.by_partition and (partition == ".." or "/" in partition or "\\" in partition):
            raise DataError(f"The partition {partition!r} cannot be part of a file name. Rename it.")
        return self._base_dir / self._path.replace("{partition_key}", partition)

    def label(self, partition: str) -> str:
        return relative_label(self.path(partition), self._base_dir)

    def read(self, partition: str) -> Value:
        return Value.of(read_text(self.path(partition)))


class TableStep(FileStep):
    def __init__(self, path: str | Path, base_dir: Path, options: TableOptions) -> None:
        super().__init__(path, base_dir)
        self._options = options
        self.parts["options"] = Value.json(options.to_record())

    def read(self, partition: str) -> Value:
        return Value.of(Table.from_columns(*read_table(self.path(partition), self._options)))


class ModelStep(Step):
    """A step that may call a model, and whose result a person may edit."""

    def __init__(self, model: Model, recovery: Recovery | None, on_conflict: OnConflict) -> None:
        super().__init__()
        if on_conflict not in ("fail", "keep"):
            raise DefinitionError(f'on_conflict= takes "fail" or "keep", not {on_conflict!r}.')
        if not isinstance(recovery, Recovery | None):
            raise DefinitionError(f"recovery= takes a Recovery, not {recovery!r}.")
        self.parts |= model_parts(model)
        self.model, self.recovery, self.on_conflict = model, recovery or NO_RECOVERY, on_conflict

    @property
    def most_calls(self) -> int | None:
        """The most answers that one run can buy, if that is known without running the step."""
        return None

    @property
    def always_runs(self) -> bool:
        """Whether Python decides what it asks, so that only running it can tell."""
        return False

    @property
    def runs_user_code(self) -> bool:
        """Whether its result could differ although no part or input does."""
        return self.contract.runs_user_code

    def _use_tools(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            self.parts[f"tool:{tool.name}"] = tool.source
            self.labels[f"tool:{tool.name}"] = f"the tool {tool.name}"

    def _use(self, templates: list[Template], contract: Contract, provided: set[str]) -> None:
        """Take the inputs from the templates' variables, but for those that the step provides."""
        self.templates, self.contract = templates, contract
        self.parts |= contract.parts
        for template in templates:
            self.parts |= template.parts
            self.labels |= template.labels
        self.variables = {name for template in templates for name in template.variables}
        for name in sorted(self.variables & RESERVED_NAMES - provided):
            raise DefinitionError(
                f"`{name}` is a reserved name that this step does not provide. "
                "Rename the variable, and point it at an asset with ins=."
            )
        self.inputs = sorted(self.variables - RESERVED_NAMES)


class PromptStep(ModelStep):
    kind = "llm"
    provided: ClassVar[set[str]] = {"partition_key"}

    def __init__(
        self,
        prompt: Template,
        system: Template | None,
        contract: Contract,
        model: Model,
        recovery: Recovery | None,
        on_conflict: OnConflict,
    ) -> None:
        super().__init__(model, recovery, on_conflict)
        self._use([prompt, system] if system else [prompt], contract, self.provided)

    @property
    def most_calls(self) -> int | None:
        return self.recovery.most_calls

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.model, self.contract.schema)

    def request(self, variables: Mapping[str, Any]) -> Request:
        prompt, *system = self.templates
        messages = [message("system", template.render(variables)) for template in system]
        return Request(self.frame, [*messages, message("user", prompt.render(variables))])


class FunctionStep(ModelStep):
    kind = "function"

    def __init__(
        self, function: Callable[..., Any], model: Model, recovery: Recovery | None, on_conflict: OnConflict
    ) -> None:
        super().__init__(model, recovery, on_conflict)
        parameters = inspect.signature(function).parameters
        by_name = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise DefinitionError("A function asset must be a plain function that returns its value.")
        if "row" in parameters or any(one.kind not in by_name for one in parameters.values()):
            raise DefinitionError("A function asset takes its inputs by name: no *args, **kwargs or `row`.")
        self.function = function
        self.variables = set(parameters)
        self.inputs = [name for name in parameters if name not in RESERVED_NAMES]
        self.parts["function"] = Value.of(source_of(function))
        self.labels["function"] = f"the function {getattr(function, '__name__', '')}".strip()
        self._use_tools(tools_named_in(function))
        result = self.annotation("return")
        if isinstance(result, type) and issubclass(result, pydantic.BaseModel):
            self.contract = Contract(result)

    @property
    def always_runs(self) -> bool:
        return True

    def annotation(self, name: str) -> Any:
        """A parameter's annotation, or the result's for `return`. None if it cannot be resolved."""
        found = getattr(self.function, "__annotations__", {}).get(name)
        try:
            return eval(found, inspect.unwrap(self.function).__globals__) if isinstance(found, str) else found
        except (NameError, AttributeError):
            return None


def data_version(content: str, code_version: str | None) -> str:
    """Dagster's data version. A file or an edit has no code version: its content alone counts."""
    return digest("data", {"code": code_version, "content": content})
