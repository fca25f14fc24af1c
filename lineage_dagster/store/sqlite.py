"""What is particular to a store in a SQLite file."""

import os
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from lineage_dagster.errors import StoreAway, StoreError

_LOCK_WAIT_SECONDS = 60
_ROWS_IN_A_STATEMENT = 200
_LOG_PAGES = 8000  # 32 MB. Digests fall all over an index, so each commit touches many pages
_SHORT_LOG_PAGES = 100
_AMPLE_BYTES = 256 * 2**20
_NETWORK_FILE_SYSTEMS = (
    "nfs",
    "cifs",
    "smb",
    "afp",
    "9p",
    "ceph",
    "lustre",
    "webdav",
    "fuse.sshfs",
    "fuse.gluster",
)


class StoreFile:
    """Holds the file open, so that all that is in it can still be read if it is deleted."""

    def __init__(self, path: Path) -> None:
        self.path, self._identity = path.absolute(), path.stat()
        self._connection = sqlite3.connect(path, check_same_thread=False, timeout=_LOCK_WAIT_SECONDS)
        self._connection.execute("PRAGMA schema_version").close()  # which opens its log too

    @property
    def is_gone(self) -> bool:
        try:
            return not os.path.samestat(self._identity, os.stat(self.path))
        except OSError:
            return True

    def rescue(self) -> Path:
        copy = self.path.with_name(f"rescued-{uuid.uuid4().hex[:8]}.db")
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            self._connection.execute("VACUUM INTO ?", [str(copy)])
        except (OSError, sqlite3.Error) as error:
            raise StoreAway(f"The store {self.path} is gone, and no copy can be saved: {error}.") from None
        return copy

    def close(self) -> None:
        self._connection.close()


def is_read_only(path: Path) -> bool:
    return path.is_file() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def read_only_engine(path: Path) -> sa.Engine:
    """Without a log beside it nobody is writing, and SQLite need not create one."""
    how = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    return sa.create_engine(
        "sqlite://",
        poolclass=sa.QueuePool,
        creator=lambda: sqlite3.connect(
            f"{path.absolute().as_uri()}?{how}", uri=True, isolation_level=None, check_same_thread=False
        ),
    )


def scratch_copy(connection: sa.Connection) -> sa.Engine:
    """In memory, for a store of an earlier format that cannot be migrated where it lies."""
    copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    original: Any = connection.connection.driver_connection
    original.backup(copy)
    return sa.create_engine("sqlite://", poolclass=sa.StaticPool, creator=lambda: copy)


def sqlite_engine(url: sa.URL) -> sa.Engine:
    folder = Path(str(url.database)).parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot create {folder}: {error.strerror}. Set LINEAGE_STORE.") from None
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        pool_use_lifo=True,  # a connection forgets its cached pages whenever another one writes
        connect_args={"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None},
    )
    sa.event.listen(engine, "connect", _use_write_ahead_log)
    return engine


def insert_new(connection: sa.Connection, table: str, rows: list[dict[str, Any]]) -> None:
    """Many rows to a statement. Row by row, each would hand Python's lock to a busy event loop and back."""
    names = list(rows[0])
    columns, one_row = ", ".join(f'"{name}"' for name in names), f"({', '.join('?' * len(names))})"
    for start in range(0, len(rows), _ROWS_IN_A_STATEMENT):
        some = rows[start : start + _ROWS_IN_A_STATEMENT]
        places = ", ".join([one_row] * len(some))
        connection.exec_driver_sql(
            # An error ends the whole transaction, so SQLite need keep no journal to undo the statement.
            f"INSERT OR FAIL INTO {table} ({columns}) VALUES {places} ON CONFLICT DO NOTHING",
            tuple(row[name] for row in some for name in names),
        )


def is_short_of_room(path: Path) -> bool:
    return shutil.disk_usage(path.parent).free < _AMPLE_BYTES


def keep_log_short(connection: sa.Connection) -> None:
    """A log that takes the last of the disk leaves no room to empty it into the file."""
    connection.exec_driver_sql(f"PRAGMA wal_autocheckpoint = {_SHORT_LOG_PAGES}").close()


def network_warning(path: Path) -> Iterator[str]:
    """Processes share a write-ahead log through memory, which two machines cannot."""
    import psutil

    place = path.resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if place.is_relative_to(mount.mountpoint)]
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    is_remote = mount and (
        mount.fstype.lower().startswith(_NETWORK_FILE_SYSTEMS) or "remote" in mount.opts.split(",")
    )
    if is_remote or place.drive.startswith("\\\\"):
        yield (
            f"The store {path} is on a network file system, where SQLite can be damaged "
            f"if two machines use it. "
            "Set LINEAGE_STORE to a local file, or to Postgres."
        )


def fetch_misplaced(path: Path) -> Iterator[str]:
    """Format 1 read the default path as a URL, so a `?` or `%20` in it put the store somewhere else."""
    misplaced = Path(sa.make_url(f"sqlite:///{path}").database or path)
    if path.exists() or not misplaced.is_file() or not (path.parent.parent / "artifacts").is_dir():
        return
    scratch = path.with_name(f"{uuid.uuid4().hex}.tmp")
    with closing(sqlite3.connect(misplaced)) as old:
        old.execute("VACUUM INTO ?", [str(scratch)])
    scratch.replace(path)
    yield (
        f"The store was at {misplaced}, and has been copied to {path}. Delete the old "
        f"one when no project uses it."
    )


def _use_write_ahead_log(connection: sqlite3.Connection, _: object) -> None:
    # Changing the journal mode ignores the busy timeout, so processes that start together retry.
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
            connection.execute("PRAGMA cache_size = -32000")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
