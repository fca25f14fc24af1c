"""What is particular to a store in a SQLite file."""

import os
import shutil
import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from lineage_dagster.errors import StoreError
from lineage_dagster.files import access, git_ignore
from lineage_dagster.files.state_folder import STATE_FOLDER, prepare_state_folder

_LOCK_WAIT_SECONDS = 60
_ROWS_IN_A_STATEMENT = 200
_LOG_PAGES = 8000  # 32 MB. Digests fall all over an index, so each commit touches many pages
_SHORT_LOG_PAGES = 100
_AMPLE_BYTES = 256 * 2**20
# Closing any handle of a file drops this process's locks on it, so none may open a store that is being made.
_creating = threading.Lock()


def is_same_file(path: Path, opened: os.stat_result) -> bool:
    try:
        return os.path.samestat(opened, path.stat())
    except OSError:
        return False


def is_read_only(path: Path) -> bool:
    return path.is_file() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def read_only_engine(path: Path) -> sa.Engine:
    """An engine that changes nothing, and leaves no file behind."""
    if Path(f"{path}-wal").exists():
        how = "mode=ro"
    elif is_read_only(path):
        how = "immutable=1"  # with no log beside it, nobody is writing to it
    else:
        how = "mode=rw"  # a run may start meanwhile, and `mode=ro` could not remove the log that it makes

    def connect() -> sqlite3.Connection:
        uri = f"{path.absolute().as_uri()}?{how}"
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA query_only = ON")
        return connection

    return sa.create_engine("sqlite://", poolclass=sa.QueuePool, creator=connect)


def scratch_copy(connection: sa.Connection) -> sa.Engine:
    """For older stores: a copy in memory of one that is read-only, and so cannot be migrated in place."""
    copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    original: Any = connection.connection.driver_connection
    original.backup(copy)
    return sa.create_engine("sqlite://", poolclass=sa.StaticPool, creator=lambda: copy)


def check_readable(path: Path) -> None:
    try:
        path.stat()
        is_readable = os.access(path, os.R_OK)
    except OSError as error:
        is_readable = not isinstance(error, PermissionError)
    if not is_readable:
        raise StoreError(
            f"The store {path} is private to another user. Set LINEAGE_STORE to one of your own, "
            "or ask them to share it as `Who can read the store` in docs/deploying.md says."
        )


def prepare_folder(folder: Path) -> list[str]:
    """Create the folder of a store, if need be. Returns the warnings."""
    warnings = prepare_state_folder(folder.parent) if folder.name == STATE_FOLDER else []
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot create {folder}: {error.strerror}. Set LINEAGE_STORE.") from None
    return warnings


def create_private(path: Path) -> None:
    """Create the store's file, unless it exists. SQLite gives the files beside it the same mode."""
    with _creating, suppress(OSError):  # connecting says what is wrong
        access.create(path.resolve(), access.ALL_BUT_OWNER)


def hide_from_git(path: Path, is_in_project: bool) -> None:
    """Have git ignore the store and the files beside it. The state folder ignores itself."""
    folder = path.parent
    name = git_ignore.literal(path.name)
    patterns = [name, f"{name}-*"]
    if folder.name == STATE_FOLDER:
        return
    with suppress(OSError):  # a repository that is not ours to write
        if not git_ignore.exclude_from_repository(folder, patterns) and is_in_project:
            git_ignore.ignore_in(folder, patterns)


def sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        pool_use_lifo=True,  # a connection forgets its cached pages whenever another one writes
        connect_args={"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None},
    )
    sa.event.listen(engine, "connect", _use_write_ahead_log)
    return engine


def insert_new(connection: sa.Connection, table: str, rows: list[dict[str, Any]]) -> None:
    """Insert many rows in each statement, as every statement waits for Python's lock behind the calls."""
    names = list(rows[0])
    columns = ", ".join(f'"{name}"' for name in names)
    one_row = f"({', '.join('?' * len(names))})"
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
