"""A bundle on disk: sorted text files under a manifest that holds the digest of each."""

import base64
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lineage_dagster.errors import StoreError, UsageError
from lineage_dagster.files.text import has_conflict_markers, write_atomically
from lineage_dagster.spec.hashing import canonical_json, digest, ordered_json, short
from lineage_dagster.spec.values.value import Value
from lineage_dagster.store.reachability import Checked
from lineage_dagster.store.records import Record, Version

BUNDLE_FORMAT = 3

_MANIFEST = "manifest.json"
_HEADS = "heads.jsonl"
_TRACES = "traces.jsonl"
_STAGED = ".next"
_ATTRIBUTES = (
    b"# A lineage bundle is checked byte for byte, so git must leave its line ends alone.\n* -text\n"
)
_SUFFIXES = {"text": ".md", "json": ".json", "table": ".jsonl", "bytes": ".bin"}


@dataclass
class Bundle:
    content: Checked = field(default_factory=Checked)
    heads: list[dict[str, Any]] = field(default_factory=list)
    """For each asset and partition: its `version`, that one's `ancestors`, and its `decisions`."""
    choices: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    traces: list[dict[str, Any]] = field(default_factory=list)
    """For each `name`: all its `recordings`, oldest first. The bundle may hold only the last."""


def write_bundle(bundle: Bundle, folder: Path, withheld: int = 0) -> None:
    """Stage the bundle beside the old one. Readers take it from the moment that its manifest is there."""
    marker, staged = folder / ".gitattributes", folder / _STAGED
    is_ours = staged.is_dir() or (marker.is_file() and marker.read_bytes() == _ATTRIBUTES)
    if folder.exists() and not is_ours and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty and is not a bundle. Name a new folder.")
    _finish_writing(folder)
    files = _files_of(bundle)
    listed = {name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())}
    manifest = {"format": BUNDLE_FORMAT, "files": listed, "digest": _digest_of(BUNDLE_FORMAT, listed)}
    for name, data in {marker.name: _ATTRIBUTES, **files}.items():
        if not ((folder / name).is_file() and (folder / name).read_bytes() == data):
            write_atomically(staged / name, data, withheld=withheld, like=folder / name)
    write_atomically(
        staged / _MANIFEST, _manifest_bytes(manifest), withheld=withheld, like=folder / _MANIFEST
    )
    _finish_writing(folder)


def _finish_writing(folder: Path) -> None:
    staged = folder / _STAGED
    if (staged / _MANIFEST).is_file():
        listed = json.loads((staged / _MANIFEST).read_bytes())["files"]
        for path in [*folder.glob("results/*"), *folder.glob("records/*"), *folder.glob(_TRACES)]:
            if path.relative_to(folder).as_posix() not in listed:
                path.unlink()
        for path in sorted(
            filter(Path.is_file, staged.rglob("*")), key=lambda path: path == staged / _MANIFEST
        ):
            (target := folder / path.relative_to(staged)).parent.mkdir(exist_ok=True)
            os.replace(path, target)
    shutil.rmtree(staged, ignore_errors=True)


def read_bundle(folder: Path) -> Bundle:
    """Read a bundle. Raises `StoreError`, naming the file, unless every byte is as it was written."""
    places = [folder / _STAGED, folder] if (folder / _STAGED / _MANIFEST).is_file() else [folder]

    def read(name: str) -> bytes | None:
        for path in (place / name for place in places):
            if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
                return path.read_bytes()
        return None

    return bundle_from(read, folder)


def is_bundle(folder: Path) -> bool:
    return (folder / _MANIFEST).is_file() and (folder / _HEADS).is_file()


def heads_in(folder: Path) -> list[dict[str, Any]]:
    """A bundle's `heads` alone, unchecked. There are none if it is damaged, which an import will say."""
    staged = folder / _STAGED
    is_staged = (staged / _MANIFEST).is_file() and (staged / _HEADS).is_file()
    try:
        _refuse_conflict_markers((folder / _MANIFEST).read_bytes(), folder)
        lines = ((staged if is_staged else folder) / _HEADS).read_bytes().splitlines()
        return [_head_in(json.loads(line)) for line in lines]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _head_in(line: dict[str, Any]) -> dict[str, Any]:
    return {key: line[key] for key in ("asset", "partition", "version", "ancestors", "decisions")}


def _refuse_conflict_markers(manifest: bytes, folder: Path) -> None:
    if has_conflict_markers(manifest.decode(errors="replace")):
        raise StoreError(f"{folder / _MANIFEST} holds git's conflict markers. Run `lineage merge {folder}`.")


def bundle_from(read: Callable[[str], bytes | None], folder: Path) -> Bundle:
    files = _checked_files(read, folder)
    bundle = Bundle()
    name = _MANIFEST
    try:
        for name, data in files.items():
            _read_file(bundle, name, data, files)
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(folder, f"{name} is not as it was written ({error})") from None
    return bundle


def damaged(folder: Path, how: str) -> StoreError:
    return StoreError(
        f"The bundle {folder} is damaged: {how}. Nothing was imported. Restore it or export it again."
    )


def _files_of(bundle: Bundle) -> dict[str, bytes]:
    content = bundle.content
    # Results get files of their own, so that a reviewer can read them.
    results = {record.value for record in content.all_records.values() if isinstance(record, Version)}
    files: dict[str, bytes] = {}
    values = [{"digest": name, "kind": kind, "blanked": True} for name, kind in content.blanked.items()]
    for name, value in content.all_values.items():
        line: dict[str, Any] = {"digest": name, "kind": value.kind}
        if name in results or value.kind == "table":
            line |= _in_files(value, files)
        elif value.kind == "bytes":
            line["base64"] = base64.b64encode(value.data).decode()
        else:
            line["content"] = value.plain()
        values.append(line)
    for kind in {record.KIND for record in content.all_records.values()}:
        of_kind = ((name, item) for name, item in content.all_records.items() if kind == item.KIND)
        files[f"records/{kind}.jsonl"] = _lines(
            {"digest": name, "record": json.loads(item.body)} for name, item in of_kind
        )
    if bundle.traces:
        files[_TRACES] = _lines(bundle.traces)
    return files | {
        "values.jsonl": _lines(values),
        _HEADS: _lines(bundle.heads),
        "choices.jsonl": _lines({"key": key, "record": record} for key, record in bundle.choices.items()),
        "left_out.jsonl": _lines(bundle.left_out),
    }


def _in_files(value: Value, files: dict[str, bytes]) -> dict[str, Any]:
    """Add a value to the files. A large one goes in pieces, so that a small change makes a small diff."""
    cut = value.pieces()
    suffix = _SUFFIXES[value.kind]
    names = [f"results/{piece.name if len(cut) > 1 else value.digest[:24]}{suffix}" for piece in cut]
    files.update(zip(names, (piece.read() for piece in cut), strict=True))
    return {"files": names} if len(cut) > 1 else {"file": names[0]}


def _read_file(bundle: Bundle, name: str, data: bytes, files: dict[str, bytes]) -> None:
    lines = [] if name.startswith("results/") else [json.loads(line) for line in data.splitlines()]
    if name.startswith("records/"):
        kind = Record.KINDS[Path(name).stem]
        for line in lines:
            record = kind.from_body(canonical_json(line["record"]))
            bundle.content.all_records[_matching(record.digest, line)] = record
    elif name == "values.jsonl":
        for line in lines:
            if line.get("blanked"):
                bundle.content.blanked[line["digest"]] = line["kind"]
            else:
                value = Value.from_bytes(line["kind"], _data_of(line, files))
                bundle.content.all_values[_matching(value.digest, line)] = value
    elif name == _HEADS:
        bundle.heads = list(map(_head_in, lines))
    elif name == "choices.jsonl":
        bundle.choices = {line["key"]: line["record"] for line in lines}
    elif name == "left_out.jsonl":
        bundle.left_out = lines
    elif name == _TRACES:
        bundle.traces = [{"name": line["name"], "recordings": list(line["recordings"])} for line in lines]


def _data_of(line: dict[str, Any], files: dict[str, bytes]) -> bytes:
    if "file" in line:
        return files[line["file"]]
    if "files" in line:
        return b"".join(files[name] for name in line["files"])
    if "base64" in line:
        return base64.b64decode(line["base64"])
    return str(line["content"] if line["kind"] == "text" else ordered_json(line["content"])).encode()


def _digest_of(number: int, listed: dict[str, str]) -> str:
    # For older stores: before format 3, a manifest's digest did not cover its number.
    return digest("bundle", listed if number < 3 else [number, listed])


def _matching(computed: str, line: dict[str, Any]) -> str:
    if computed != line["digest"]:
        raise ValueError(f"{short(line['digest'])} was altered")
    return computed


def _checked_files(read: Callable[[str], bytes | None], folder: Path) -> dict[str, bytes]:
    if (written := read(_MANIFEST)) is None:
        raise StoreError(
            f"{folder} has no {_MANIFEST}, so it is not a whole bundle. Make one with `lineage export`."
        )
    _refuse_conflict_markers(written, folder)
    try:
        manifest = json.loads(written)
        if manifest["format"] > BUNDLE_FORMAT:
            raise StoreError(
                f"{folder / _MANIFEST} has format {manifest['format']}, from a newer release. "
                "Upgrade lineage_dagster."
            )
        listed = dict(manifest["files"])
        expected = _digest_of(manifest["format"], listed)
        is_whole = manifest["digest"] == expected and written == _manifest_bytes(manifest)
    except (ValueError, LookupError, TypeError):
        is_whole = False
    if not is_whole or manifest["format"] < 1:
        raise damaged(folder, f"{_MANIFEST} was altered")
    files = {}
    for name, expected in listed.items():
        if (data := read(name)) is None:
            raise damaged(folder, f"{name} is missing")
        if hashlib.sha256(data).hexdigest() != expected:
            raise damaged(folder, f"{name} was altered")
        files[name] = data
    return files


def _manifest_bytes(manifest: dict[str, Any]) -> bytes:
    return json.dumps(manifest, indent=2).encode() + b"\n"


def _lines(items: Iterable[Any]) -> bytes:
    return "".join(sorted(f"{ordered_json(item)}\n" for item in items)).encode()
