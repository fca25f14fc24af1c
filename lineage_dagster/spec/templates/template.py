"""A prompt template, read with all that it includes when definitions load."""

import re
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import meta, nodes

from lineage_dagster.errors import DataError, DefinitionError
from lineage_dagster.files.text import Decoder, read_text, with_lf
from lineage_dagster.spec.templates import limits
from lineage_dagster.spec.templates.limits import MAX_PROMPT_CHARACTERS, TOO_LONG
from lineage_dagster.spec.templates.mistakes import Mistake, mistakes_in
from lineage_dagster.spec.templates.sandbox import TemplateSandbox
from lineage_dagster.spec.templates.variables import defined_names, needed_variables, printed_variables
from lineage_dagster.spec.values.value import Value

_FILE_NAME = re.compile(r"[\w./\\:~-]+\.(md|txt|j2|jinja2?|prompt|tmpl)", re.IGNORECASE)
_sandbox = TemplateSandbox()


class Template:
    """A Jinja template. Its free variables are the inputs of its step.

    Args:
        role: The template's part in the step, such as `prompt` or `system`.
        given: The template's text, or the `Path` of its file.
        base_dir: The folder that a relative path starts from.
    """

    def __init__(self, role: str, given: str | Path, base_dir: Path) -> None:
        self._role = role
        self._given = given
        self._base_dir = base_dir
        self.path = base_dir / given if isinstance(given, Path) else None
        self._decoder = Decoder()
        self._sources: dict[str, str] = {}
        self._trees: dict[str, nodes.Template] = {}
        self._files: dict[str, Path] = {}
        if self.path:
            self._files[role] = self.path
            source = read_text(self.path, self._decoder)
        elif not isinstance(given, str):
            raise DefinitionError(f"{role}= takes a template's text or a Path, not {given!r}.")
        elif _FILE_NAME.fullmatch(given.strip()):
            raise DefinitionError(f'{role}="{given}" looks like a file name. Pass Path("{given}").')
        else:
            source = with_lf(given)
        if not source.strip():
            raise DefinitionError(f"{self._label(role)} is empty. Write the {role} in it.")
        self.variables = self._load(role, source, ())

    @property
    def parts(self) -> dict[str, Value]:
        """The template's share of a code version. A final line end is never rendered."""
        return {self._part(name): Value.of(text.removesuffix("\n")) for name, text in self._sources.items()}

    @property
    def labels(self) -> dict[str, str]:
        return {self._part(name): self._label(name) for name in self._sources}

    @property
    def files(self) -> dict[str, Path]:
        return {self._label(name): path for name, path in self._files.items()}

    def changed_files(self) -> list[str]:
        """The files that no longer hold what was loaded."""
        return [
            self._label(name)
            for name, path in self._files.items()
            if not path.is_file() or read_text(path, Decoder()) != self._sources[name]
        ]

    def mistakes(self, is_input: Callable[[str], bool]) -> Iterator[Mistake]:
        """Where it would send something other than what its author meant."""
        for warning in self._decoder.warnings:
            yield Mistake(self._label(self._role), warning, is_error=False)

        def is_variable(name: str) -> bool:
            return is_input(name) or any(name in defined_names(tree) for tree in self.trees)

        for name, source in self._sources.items():
            yield from mistakes_in(_sandbox, self._label(name), source, is_variable)

    @property
    def trees(self) -> Collection[nodes.Template]:
        return self._trees.values()

    def reloaded(self) -> "Template":
        return Template(self._role, self._given, self._base_dir)

    def render(self, variables: Mapping[str, Any]) -> str:
        pieces = []
        length = 0
        limits.begin()
        try:
            for piece in self._compiled.generate(variables):
                pieces.append(piece)
                length += len(piece)
                if length > MAX_PROMPT_CHARACTERS:
                    break
        except Exception as error:
            raise DataError(f"{self._place_of(error)}: {error}") from None
        if length > MAX_PROMPT_CHARACTERS:
            raise DataError(TOO_LONG)
        return "".join(pieces)

    def _load(self, name: str, source: str, including: tuple[str, ...]) -> set[str]:
        """Check one file and what it includes, and return the variables that they need."""
        self._sources[name] = source
        try:
            tree = self._trees[name] = _sandbox.parse(source)
            if (printed := printed_variables(tree, _sandbox.globals)) is not None:
                return printed
            variables = needed_variables(tree)
        except jinja2.TemplateSyntaxError as error:
            raise DefinitionError(f"{self._label(name)}, line {error.lineno}: {error.message}") from None
        for joined in tree.find_all(nodes.Concat):  # `~` would otherwise use Python's own str()
            joined.nodes = [nodes.Filter(part, "string", [], [], None, None) for part in joined.nodes]
        for loop in tree.find_all(nodes.For):
            if loop.find(nodes.Include):  # Jinja defines `loop` only where the loop's own body reads it
                loop.body.insert(0, nodes.ExprStmt(nodes.Name("loop", "load"), lineno=loop.lineno))
        limits.count_loops(tree)
        tree.set_environment(_sandbox)

        for included in meta.find_referenced_templates(tree):
            if included is None or included in (*including, name, self._role):
                raise DefinitionError(
                    f"{self._label(name)}: an include must name another file in quotes, "
                    "and cannot lead back to itself."
                )
            self._files[included] = self._find(included, name)
            text = read_text(self._files[included], self._decoder)
            variables |= self._load(included, text, (*including, name)) - defined_names(tree)
        return variables

    def _find(self, included: str, name: str) -> Path:
        folders = [self.path.parent, self._base_dir] if self.path else [self._base_dir]
        for folder in folders:
            path = (folder / included).resolve()
            if path.is_file() and any(path.is_relative_to(allowed.resolve()) for allowed in folders):
                return path
        raise DefinitionError(
            f"{self._label(name)} includes {included!r}, which is not a file under {folders[0]}. "
            "Create it there or correct the name."
        )

    @cached_property
    def _compiled(self) -> jinja2.Template:
        environment = _sandbox.overlay(loader=_Parsed(self._trees), auto_reload=False)
        return environment.get_template(self._role)

    def _place_of(self, error: Exception) -> str:
        # Jinja rewrites tracebacks to show the template's name and line.
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in self._sources
        ]
        if not frames:
            return self._label(self._role)
        return f"{self._label(frames[-1].filename)}, line {frames[-1].lineno}"

    def _part(self, name: str) -> str:
        return name if name == self._role else f"{self._role}:{name}"

    def _label(self, name: str) -> str:
        return relative_label(self._files[name], self._base_dir) if name in self._files else f"the {name}"


class _Parsed(jinja2.BaseLoader):
    """Serves the trees of what was loaded, so that rendering never reads the disk."""

    def __init__(self, trees: Mapping[str, nodes.Template]) -> None:
        self._trees = trees

    def load(self, environment: jinja2.Environment, name: str, globals: Any = None) -> jinja2.Template:
        code = environment.compile(self._trees[name], name, name)
        flat_globals = dict(globals or {})  # a ChainMap is slow
        return environment.template_class.from_code(environment, code, flat_globals)


def relative_label(path: Path, base_dir: Path) -> str:
    """A file's name as its user wrote it, free of this machine's folders."""
    return path.relative_to(base_dir).as_posix() if path.is_relative_to(base_dir) else path.name
