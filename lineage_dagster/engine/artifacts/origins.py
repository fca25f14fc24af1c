"""Which version this checkout last wrote into each working copy, and for which namespace.

That is not in the provenance file, as it does not hold for a copy that git has brought.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lineage_dagster.errors import DataError
from lineage_dagster.files.state_folder import STATE_FOLDER
from lineage_dagster.files.text import write_atomically
from lineage_dagster.spec.address import Address
from lineage_dagster.spec.hashing import digest, short


class Origin(NamedTuple):
    version: str
    namespace: str


class Origins:
    def __init__(self, root: Path) -> None:
        self._folder = root / STATE_FOLDER / "copies"

    def of(self, address: Address) -> Origin | None:
        try:
            return Origin(*json.loads(self._file(address).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def record(self, address: Address, origin: Origin) -> None:
        with suppress(DataError):  # a folder that is read-only
            if self.of(address) != origin:
                write_atomically(self._file(address), json.dumps(origin).encode())

    def _file(self, address: Address) -> Path:
        return self._folder / short(digest("copy", address))
