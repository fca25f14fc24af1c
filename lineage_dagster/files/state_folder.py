"""A project's `.lineage` folder, which is private to its user and which git ignores."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from lineage_dagster.files.access import has_usual_access

STATE_FOLDER = ".lineage"


def prepare_state_folder(root: Path) -> list[str]:
    """Returns a warning if that closes a store which others could read.

    The `.gitignore` shows that this was done, so whatever a person sets afterwards stands.
    """
    folder = root / STATE_FOLDER
    warnings = []
    with suppress(OSError):  # a folder that is read-only, or another user's
        if (folder / ".gitignore").exists():
            return []
        root.mkdir(parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        with suppress(OSError):  # some file systems have no modes
            warnings = _close_unless_shared(folder)
        (folder / ".gitignore").write_text("*\n")
    return warnings


def is_read_only(root: Path) -> bool:
    """Whether nothing can be written in the state folder, as in a container with a read-only root."""
    folder = root / STATE_FOLDER
    return not os.access(folder if folder.exists() else root, os.W_OK)


def _close_unless_shared(folder: Path) -> list[str]:
    """For older stores: make private a folder that an earlier release, or another program, left open."""
    store = folder / "store.db"
    if not has_usual_access(folder) or (store.exists() and _is_shared(store)):
        return []
    was_readable = store.exists() and store.stat().st_mode & stat.S_IROTH
    folder.chmod(0o700)
    for path in folder.glob("store.db*"):
        path.chmod(0o600)
    if not was_readable or folder.stat().st_mode & stat.S_IROTH:
        return []
    return [
        f"Every user of this machine could read {folder}, so it is now private to you. "
        "To share it, see `Who can read the store` in docs/deploying.md."
    ]


def _is_shared(store: Path) -> bool:
    """SQLite never lets a group write by itself, whatever the umask."""
    mode = stat.S_IMODE(store.stat().st_mode)
    return mode != 0o600 and not (mode == 0o644 and has_usual_access(store))
