"""The files under `artifacts/`: each result as people read it, with its provenance beside it."""

import json
import os
import re
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from lineage_dagster.engine.artifacts.copied_records import working_blocks_after
from lineage_dagster.engine.artifacts.origins import Origin, Origins
from lineage_dagster.engine.artifacts.replaced import Replaced
from lineage_dagster.engine.artifacts.writing import (
    SUFFIXES,
    as_a_file,
    text_digest,
    with_typed_cells,
    working_blocks,
)
from lineage_dagster.errors import DataError, ReadOnlyDisk
from lineage_dagster.files.names import file_name
from lineage_dagster.files.private_sources import withheld_by_sources
from lineage_dagster.files.spool import Block, Spool
from lineage_dagster.files.state_folder import is_read_only
from lineage_dagster.files.text import (
    decoded,
    read_blocks,
    replace_unless_saved,
    without_trailing_spaces,
    write_atomically,
)
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digest, digest_bytes, short
from lineage_dagster.spec.values.value import MAX_TABLE_BYTES, Value
from lineage_dagster.store import Store
from lineage_dagster.store.records import Version

PROVENANCE_FORMAT = 1
_MOST_BYTES = 2 * MAX_TABLE_BYTES  # CSV doubles every quote of a cell that holds JSON
_TRAILING_SPACE = re.compile(rb"[ \t]\r?\n")
_PROVENANCE = ".provenance.json"


@dataclass(frozen=True)
class WorkingCopy:
    """A working copy as it lies on disk."""

    path: Path
    label: str
    body: Spool
    digest: str
    provenance: dict[str, Any] | None
    is_as_written: bool = False
    """Whether it is untouched even in its line ends and its spaces."""

    @property
    def data(self) -> bytes:
        return self.body.read()

    @property
    def text(self) -> str:
        # A table shows its input cells, whatever they hold.
        return decoded(self.data, self.label, may_hold_nul=self.path.suffix == ".csv")

    @property
    def is_untouched(self) -> bool:
        return self.provenance is not None and self.digest == self.provenance["file_digest"]

    def shows(self, value: Value | None) -> bool:
        return value is not None and self.digest == text_digest(working_blocks(value))

    def is_of(self, version: Version) -> bool:
        return self.is_untouched and (self.provenance or {}).get("version") == version.digest


class WorkingCopies:
    def __init__(self, root: Path, store: Store) -> None:
        self._root, self._store = root, store
        self.origins = Origins(root)
        self.replaced = Replaced(root)
        self._threads = threading.Lock()
        self._processes = FileLock(root / ".lineage" / "artifacts.lock")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held while a copy and its head are read or moved together, or a race would look like an edit."""
        processes = nullcontext() if is_read_only(self._root) else self._processes
        with self._threads, processes:  # a file lock polls, so this process's threads queue first
            yield

    def path(self, address: Address, suffix: str) -> Path:
        folder, stem, _ = self._place(address)
        return folder / f"{stem}{suffix}"

    def _place(self, address: Address) -> tuple[Path, str, dict[str, Any]]:
        """The folder, the stem and what its provenance file holds.

        Where a file system takes two names for one, the second to come gets a mark.
        """
        names = _names(address)
        *folders, stem = map(file_name, names)
        folder = self._root.joinpath("artifacts", *folders)
        marked = f"{stem}~{short(digest('copy', address))}"
        stored = _json_object_in(folder / f"{stem}{_PROVENANCE}")
        first = _address_in(stored) or address
        is_taken = first != address and _loosely(_names(first)) == _loosely(names)
        if is_taken or (folder / f"{marked}{_PROVENANCE}").exists():
            return folder, marked, _json_object_in(folder / f"{marked}{_PROVENANCE}")
        return folder, stem, stored

    def provenance(self, address: Address) -> dict[str, Any] | None:
        """The provenance file's content. The working copy itself, which may be large, is not read."""
        *_, stored = self._place(address)
        return stored if _is_provenance_of(address, stored) else None

    def other_namespace(self, copy: WorkingCopy) -> str | None:
        """The namespace that this copy was written for, if that is not ours."""
        address = _address_in(copy.provenance or {})
        origin = self.origins.of(address) if address else None
        is_as_written = origin and copy.provenance and origin.version == copy.provenance["version"]
        return (
            origin.namespace
            if origin and is_as_written and origin.namespace != self._store.namespace
            else None
        )

    def read(self, address: Address) -> WorkingCopy | None:
        folder, stem, stored = self._place(address)
        provenance = stored if _is_provenance_of(address, stored) else None
        for suffix in [provenance["suffix"]] if provenance else SUFFIXES.values():
            if (path := folder / f"{stem}{suffix}").is_file():
                return self._copy_at(path, provenance)
        return None

    def write(
        self,
        version: Version,
        value: Value,
        old: WorkingCopy | None,
        set_aside: Callable[[WorkingCopy], None],
        typed: Sequence[tuple[list[Any], dict[int, str]]] = (),
    ) -> bool:
        """Show this version, unless the file is saved meanwhile. One in the way goes to `set_aside` first."""
        origin = Origin(version.digest, self._store.namespace)
        if old and old.is_of(version):
            self.origins.record(version.address, origin)
            return True
        path = self.path(version.address, SUFFIXES[value.kind])
        seen = old
        if path.is_file() and (old is None or old.path != path):
            set_aside(seen := self._copy_at(path, None))
        text = Spool(self._blocks_of(version, value, old))
        data = as_a_file(
            Spool(working_blocks(with_typed_cells(value, typed))) if typed else text, path.suffix
        )
        provenance = _provenance_of(version, path.suffix, text_digest(text))
        if not (seen and (seen.path, seen.body) == (path, data)) and not replace_unless_saved(
            path, data, seen.body if seen else None, withheld=withheld_by_sources(self._root)
        ):
            return False
        self._write_provenance(version.address, provenance)
        self.origins.record(version.address, origin)
        if old and old.path != path and old.path.is_file() and old.path.read_bytes() == old.data:
            old.path.unlink()
        return True

    def move(self, old: Address, new: Address) -> None:
        """Move a working copy to another address, with any edit that it holds."""
        if (copy := self.read(old)) and copy.provenance:
            target = self.path(new, copy.path.suffix)
            write_atomically(target, copy.data, like=copy.path)
            self._write_provenance(new, {**copy.provenance, "asset": new.asset})
            if origin := self.origins.of(old):
                self.origins.record(new, origin)
            if not target.samefile(copy.path):
                self.path(old, _PROVENANCE).unlink()
                copy.path.unlink()

    def mark_taken(self, address: Address, copy: WorkingCopy, run: str) -> None:
        """Note which run stores this edit, so that dropping it there does not bring it back."""
        provenance = {**(copy.provenance or {}), "taken": copy.digest, "taken_by": run}
        with suppress(ReadOnlyDisk):  # the store's decisions tell that too
            self._write_provenance(address, provenance)

    def among(self, files: Mapping[Path, bytes], provenance_file: Path) -> WorkingCopy | None:
        """The copy that belongs to this provenance file, in a commit's files."""
        try:
            provenance = json.loads(files[provenance_file])
            path = provenance_file.with_name(
                provenance_file.name.removesuffix(_PROVENANCE) + provenance["suffix"]
            )
            return self._copy_at(path, provenance, files[path])
        except (ValueError, LookupError, TypeError):
            return None

    def _blocks_of(self, version: Version, value: Value, old: WorkingCopy | None) -> Iterator[Block]:
        """The old copy of a large table saves most of the work, if the same release made its version."""
        content = self._store.content
        if old and old.is_as_written and old.provenance and isinstance(value.body, Spool):
            shown = content.record(Version, old.provenance["version"])
            is_alike = shown and shown.made_under and shown.made_under == version.made_under
            if is_alike and (earlier := content.value_of(shown)):
                return working_blocks_after(value, earlier, old.body)
        return working_blocks(value)

    def _copy_at(
        self, path: Path, provenance: dict[str, Any] | None, data: bytes | None = None
    ) -> WorkingCopy:
        body = Spool(read_blocks(path, _MOST_BYTES) if data is None else [data])
        label = Path(os.path.relpath(path, self._root)).as_posix()
        digest = text_digest(body)
        if provenance and digest == provenance["file_digest"]:
            has_our_line_ends = body.read(max(body.size - 1, 0)) == b"\n" and not any(
                b"\r" in lines for lines in body
            )
            return WorkingCopy(path, label, body, digest, provenance, has_our_line_ends)
        data = body.read()
        if not (is_utf_8 := _is_utf_8(body)) or b"\0" in data:
            try:
                digest = text_digest([decoded(data, label).encode()])
            except DataError:
                digest = digest if is_utf_8 else digest_bytes("bytes", data)
        if provenance and self._is_only_trimmed(digest, data, provenance):
            digest = provenance["file_digest"]
        return WorkingCopy(path, label, body, digest, provenance)

    def _is_only_trimmed(self, digest: str, data: bytes, provenance: dict[str, Any]) -> bool:
        """Whether a file differs only by the trailing spaces that an editor or a commit hook has trimmed."""
        value = (
            None if _TRAILING_SPACE.search(data) else self._store.content.find_value(provenance["content"])
        )
        return value is not None and digest == text_digest(
            without_trailing_spaces(block.decode()).encode() for block in working_blocks(value)
        )

    def _write_provenance(self, address: Address, provenance: dict[str, Any]) -> None:
        text = json.dumps(provenance, indent=2, ensure_ascii=False) + "\n"
        write_atomically(self.path(address, _PROVENANCE), text.encode())


def writers_in(provenance: Mapping[str, Any]) -> list[str]:
    """The people whose words a copy shows, by its provenance file."""
    names = [provenance.get("author")] if provenance.get("edited") else provenance.get("editors", [])
    return list(map(str, names))


def _is_utf_8(blocks: Spool) -> bool:
    try:
        for block in blocks:
            block.decode()
    except UnicodeDecodeError:
        return False
    return True


def _names(address: Address) -> list[str]:
    return [*address.asset.split("/"), *([address.partition] if address.partition else [])]


def _loosely(names: list[str]) -> str:
    return unicodedata.normalize("NFC", "/".join(names)).casefold()


def _json_object_in(file: Path) -> dict[str, Any]:
    """The JSON object in a file. It is empty if the file is missing or damaged, as by a merge conflict."""
    try:
        stored = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return stored if isinstance(stored, dict) else {}


def _address_in(stored: dict[str, Any]) -> Address | None:
    has_one = {"asset", "partition"} <= stored.keys()
    return Address(str(stored["asset"]), str(stored["partition"])) if has_one else None


def _is_provenance_of(address: Address, stored: dict[str, Any]) -> bool:
    return (
        (stored.get("asset"), stored.get("partition")) == address
        and stored.get("suffix") in SUFFIXES.values()
        and {"file_digest", "version", "content", "basis"} <= stored.keys()
    )


def _provenance_of(version: Version, suffix: str, file_digest: str) -> dict[str, Any]:
    return {
        "format": PROVENANCE_FORMAT,
        "asset": version.asset,
        "partition": version.partition,
        "suffix": suffix,
        "file_digest": file_digest,
        "content": version.value,
        "version": version.digest,
        "number": version.number,
        "created": version.created,
        "author": version.author,
        "edited": version.edit is not None,
        **({"editors": version.editors} if version.editors else {}),
        "code_version": version.code_version,
        "basis": version.basis,
        "inputs": {str(link.address): link.value for link in version.inputs},
    }
