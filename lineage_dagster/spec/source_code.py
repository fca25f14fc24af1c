"""A function's source, as its share of a code version."""

import ast
import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import Any


def source_of(function: Callable[..., Any]) -> str:
    """The source without decorators, whose arguments may hold headers and never change behaviour."""
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    target: Any = function if inspect.isroutine(function) or inspect.isclass(function) else type(function)
    try:
        if target.__name__ == "<lambda>":
            return _lambda_source(target)
        source = textwrap.dedent(inspect.getsource(target))
    except (OSError, TypeError):
        # Typed into a REPL, or built in. It always runs, so only a badge can lag.
        return str(target.__qualname__)
    lines = source.splitlines()
    openings = (
        n for n, line in enumerate(lines) if line.lstrip().startswith(("def ", "async def ", "class "))
    )
    return "\n".join(lines[next(openings, 0) :])


def _lambda_source(function: Any) -> str:
    # `getsource` would give the whole statement, with the arguments around the lambda.
    source = "".join(inspect.findsource(function)[0])
    on_its_line = [node for node in _lambdas(source) if node.lineno == function.__code__.co_firstlineno]
    return "\n".join(ast.get_source_segment(source, node) or "" for node in on_its_line)


@functools.lru_cache(maxsize=8)
def _lambdas(source: str) -> list[ast.Lambda]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Lambda)]
