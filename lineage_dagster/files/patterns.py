"""The files that a pattern such as `docs/**/*.md` matches."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from lineage_dagster.errors import DataError

MAX_DOCUMENTS = 100_000

_CHOICE = re.compile(r"\{(?!\])([^{}]*,[^{}]*)\}")
_WILDCARD = re.compile(rf"[*?]|\[.+\]|{_CHOICE.pattern}")
# Hidden files, editors' locks and backups, and what file managers leave behind.
_HIDDEN_OR_BACKUP = re.compile(
    r"\..*|~\$.*|#.*#|.*(~|\.(bak|orig|swp|tmp))|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE
)


def is_pattern(name: str) -> bool:
    return bool(_WILDCARD.search(name))


def is_hidden_or_backup(name: str) -> bool:
    return bool(_HIDDEN_OR_BACKUP.fullmatch(name))


def alternatives(pattern: str) -> list[str]:
    """The patterns that it stands for, where `{a,b}` is either."""
    if not (choice := _CHOICE.search(pattern)):
        return [pattern]
    before, after = pattern[: choice.start()], pattern[choice.end() :]
    return [
        whole for option in choice[1].split(",") for whole in alternatives(before + option.strip() + after)
    ]


def is_glob(path: Path) -> bool:
    return bool(_split(path)[1])


def named_files(pattern: Path) -> list[tuple[str, Path]]:
    """Sorted, each after its path from the folder before the first wildcard."""
    folder = _split(pattern)[0]
    files = list(itertools.islice(matching_files(pattern), MAX_DOCUMENTS + 1))
    if len(files) > MAX_DOCUMENTS:
        raise DataError(f"{pattern} is over the limit of {MAX_DOCUMENTS:,} files. Narrow the pattern.")
    if not files:
        raise DataError(
            f"{pattern} matches no file, hidden and backup files aside. Correct it or add a document."
        )
    depth = len(folder.parts)
    return sorted({str(file): (_portable(file.parts[depth:], pattern), file) for file in files}.values())


def matching_files(pattern: Path) -> Iterator[Path]:
    root, parts = _split(pattern)
    if any("**" in part and part != "**" for part in parts):
        raise DataError(f"{pattern}: `**` must stand alone between slashes, as in docs/**/*.md.")

    def is_wanted(path: Path, is_folder: bool) -> bool:
        return path.name in parts or not (is_hidden_or_backup(path.name) or _is_our_output(path, is_folder))

    def walk(folder: Path, rest: tuple[str, ...], entered: tuple[Path, ...]) -> Iterator[Path]:
        if rest[0] == "**":
            yield from walk(folder, rest[1:] or ("*",), entered)
        for path in _glob(folder, "*/" if rest[0] == "**" else rest[0]):
            if not is_wanted(path, is_folder := os.path.isdir(path)):
                continue
            if not is_folder:
                yield from [path] if len(rest) == 1 and rest[0] != "**" else []
            elif rest[0] != "**":
                yield from walk(path, rest[1:], entered) if rest[1:] else ()
            elif not path.is_symlink():
                yield from walk(path, rest, entered)
            # A link into, or above, what is being read would only repeat it.
            elif not any(
                path.resolve().is_relative_to(top) or top.is_relative_to(path.resolve()) for top in entered
            ):
                yield from walk(path, rest, (*entered, path.resolve()))

    return walk(root, parts, (root.resolve(),))


def with_suffixes(pattern: str, suffixes: Iterable[str]) -> str:
    """The pattern, narrowed to the files that end in one of these: `docs/*` becomes `docs/*.{md,pdf}`."""
    endings = sorted({suffix.removeprefix(".") for suffix in suffixes})
    stem = f"{pattern}/*" if pattern.endswith("**") else re.sub(r"\.[^./\\]*$", "", pattern)
    return f"{stem}.{{{','.join(endings)}}}" if len(endings) > 1 else f"{stem}.{endings[0]}"


def _glob(folder: Path, name: str) -> Iterable[Path]:
    """As `Path.glob`, where `{a,b}` matches either."""
    options = filter(None, alternatives(name))
    return {path.name: path for option in options for path in folder.glob(option)}.values()


def _is_our_output(path: Path, is_folder: bool) -> bool:
    """Working copies, a bundle or a report. A step that read them would never settle."""
    if path.name == "artifacts" and is_folder:
        return path.with_name(".lineage").is_dir() or any(path.rglob("*.provenance.json"))
    is_bundle = is_folder and (path / "heads.jsonl").is_file() and (path / "manifest.json").is_file()
    return is_bundle or path.name == "lineage-report.html"


def _split(path: Path) -> tuple[Path, tuple[str, ...]]:
    """The folder before the first wildcard, and the rest. A name that exists is never a pattern."""
    for index, part in enumerate(path.parts):
        if is_pattern(part) and not os.path.exists(Path(*path.parts[: index + 1])):
            return Path(*path.parts[:index]), path.parts[index:]
    return path, ()


def _portable(parts: tuple[str, ...], pattern: Path) -> str:
    """The same text on every system: macOS composes accents differently, and locales differ."""
    relative = "/".join(parts)
    try:
        return unicodedata.normalize("NFC", os.fsencode(relative).decode())
    except UnicodeDecodeError:
        raise DataError(f"{pattern} matches {relative!r}, whose name is not UTF-8. Rename it.") from None
