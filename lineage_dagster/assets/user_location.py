"""Where the user's code is, since paths never depend on the working directory."""

import inspect
from functools import lru_cache
from pathlib import Path

_NOT_THE_USER = ("lineage_dagster", "dagster", "dagster_shared", "pydantic")
_path = lru_cache(Path)


def caller_place() -> tuple[Path, int] | None:
    """The file and line of the nearest caller outside this package. None in a REPL."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USER:
        frame = frame.f_back
    file = frame and frame.f_globals.get("__file__")
    return (_path(file).absolute(), frame.f_lineno) if frame and file else None


def caller_folder() -> Path:
    place = caller_place()
    return place[0].parent if place else Path.cwd()
