"""Keeping files of ours out of a repository that they lie in."""

import re
from collections.abc import Sequence
from pathlib import Path


def exclude_from_repository(folder: Path, patterns: Sequence[str]) -> bool:
    """Through the clone's own list, so that no tracked file changes. Returns whether there is a clone."""
    folder = folder.resolve()
    top = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)
    if top is None:
        return False
    start = "".join(f"/{literal(name)}" for name in folder.relative_to(top).parts)
    _add_lines(_git_folder(top) / "info" / "exclude", [f"{start}/{pattern}" for pattern in patterns])
    return True


def ignore_in(folder: Path, patterns: Sequence[str]) -> None:
    """For a folder that may yet become part of a repository."""
    _add_lines(folder / ".gitignore", [f"/{pattern}" for pattern in patterns])


def literal(name: str) -> str:
    """The pattern that matches only this name."""
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", name)


def _git_folder(top: Path) -> Path:
    """In a worktree or a submodule, `.git` is a file that says where that is."""
    folder = top / ".git"
    if folder.is_file():
        folder = top / _text_of(folder).removeprefix("gitdir:").strip()
    common = folder / "commondir"
    return folder / _text_of(common).strip() if common.is_file() else folder


def _add_lines(file: Path, lines: Sequence[str]) -> None:
    text = _text_of(file) if file.is_file() else ""
    if missing := [line for line in lines if line not in text.splitlines()]:
        file.parent.mkdir(exist_ok=True)
        with file.open("a", encoding="utf-8", errors="surrogateescape") as opened:
            if text and not text.endswith("\n"):
                opened.write("\n")
            opened.writelines(f"{line}\n" for line in missing)


def _text_of(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="surrogateescape")
