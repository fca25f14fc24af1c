"""Where the store is and how a run may behave."""

import getpass
import os
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path

from lineage_dagster.errors import UsageError

_PROJECT_MARKERS = ("pyproject.toml", "workspace.yaml")


@dataclass(frozen=True)
class Settings:
    root: Path
    store: str
    namespace: str = "default"
    mode: str = "auto"
    budget_usd: Decimal | None = None
    max_calls: int | None = None
    shares_caps_with: str | None = None
    """Runs that name the same thing here count against their caps together."""

    @classmethod
    def resolve(cls, given: Mapping[str, object], default_root: Path | None) -> "Settings":
        """Each setting as given, else from its `LINEAGE_*` variable, else its default."""

        def setting(name: str) -> str:
            value = given.get(name)
            return (os.environ.get(f"LINEAGE_{name.upper()}", "") if value is None else str(value)).strip()

        if setting("root"):
            root = Path(setting("root")).expanduser().resolve()
        elif default_root:
            root = default_root
        else:
            raise UsageError(
                "The definitions are installed in site-packages, which is no place for a store. "
                "Set LINEAGE_ROOT to the folder that should hold it."
            )
        mode = setting("mode").lower() or "auto"
        if mode not in ("auto", "replay"):
            raise UsageError(f"LINEAGE_MODE must be `auto` or `replay`, not {mode!r}.")
        max_calls = _cap("LINEAGE_MAX_CALLS", setting("max_calls"))
        return cls(
            root=root,
            store=setting("store") or f"sqlite:///{root / '.lineage' / 'store.db'}",
            namespace=setting("namespace") or "default",
            mode=mode,
            budget_usd=_cap("LINEAGE_BUDGET_USD", setting("budget_usd")),
            max_calls=None if max_calls is None else int(max_calls),
            shares_caps_with=str(given.get("shares_caps_with") or "") or None,
        )


def find_root(folder: Path) -> Path | None:
    """The nearest project folder at or above this one, else itself. None inside site-packages."""
    if {"site-packages", "dist-packages"} & set(folder.parts):
        return None
    for candidate in (folder, *folder.parents):
        if any((candidate / marker).is_file() for marker in _PROJECT_MARKERS):
            return candidate
    return folder


def current_author() -> str:
    try:
        return os.environ.get("LINEAGE_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def _cap(variable: str, text: str) -> Decimal | None:
    if not text:
        return None
    try:
        number = Decimal(text.removeprefix("$"))
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or number < 0:
        raise UsageError(f"{variable} must be a number, 0 or more, not {text!r}.")
    return number
