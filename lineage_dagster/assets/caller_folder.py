"""Where the user's code is, since paths never depend on the working directory."""

import inspect
from pathlib import Path

_NOT_THE_USER = ("lineage_dagster", "dagster", "dagster_shared", "pydantic")


def caller_folder() -> Path:
    """The folder of the nearest calling file outside this package. In a REPL, the working directory."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USER:
        frame = frame.f_back
    file = frame and frame.f_globals.get("__file__")
    return Path(file).absolute().parent if file else Path.cwd()
