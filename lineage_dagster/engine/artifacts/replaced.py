"""Fingerprints of what each working copy has shown and no longer does.

An editor that stayed open saves an old version beside new provenance. They tell so even after a prune.
"""

import json
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lineage_dagster.errors import DataError
from lineage_dagster.files.state_folder import STATE_FOLDER
from lineage_dagster.files.text import write_atomically
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digest, ordered_json, short
from lineage_dagster.spec.values.words import sentences

_VERSIONS_REMEMBERED = 100
_PRINTS_PER_VERSION = 200


class Replaced:
    def __init__(self, root: Path) -> None:
        self._folder = root / STATE_FOLDER / "replaced"

    def record(self, address: Address, version: str, prints: Collection[int]) -> None:
        """`prints` are of those of its rows or sentences that the next version lacks."""
        if prints:
            known = [*self._read(address), [version, sorted(prints)[:_PRINTS_PER_VERSION]]]
            with suppress(DataError):  # a folder that is read-only
                write_atomically(self._file(address), json.dumps(known[-_VERSIONS_REMEMBERED:]).encode())

    def versions_shown_by(self, address: Address, typed: set[int]) -> list[str]:
        """The earlier versions of which a saved file holds most of the rows or sentences since replaced."""
        return [
            version
            for version, prints in self._read(address)
            if 2 * len(typed.intersection(prints)) > len(prints)
        ]

    def _read(self, address: Address) -> list[Any]:
        try:
            return list(json.loads(self._file(address).read_bytes()))
        except (OSError, ValueError):
            return []

    def _file(self, address: Address) -> Path:
        return self._folder / short(digest("copy", address))


def row_prints(outputs: Iterable[tuple[str, list[Any]]]) -> set[int]:
    return {zlib.crc32(ordered_json(row).encode()) for row in outputs}


def sentence_prints(text: str) -> set[int]:
    return {
        zlib.crc32(" ".join(text[start:end].split()).encode(errors="replace"))
        for start, end in sentences(text)
    }
