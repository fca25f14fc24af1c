"""Dagster's SQLite instances and the store, without the set-up that they repeat for every event and run.

They run the same statements and write the same files, which other processes read, but do not wait for the
disk. Programs that are started with `processes.installed` have none of this.
"""

import functools
import re

import dagster as dg
import sqlalchemy as sa
from alembic.script import ScriptDirectory
from dagster._core.instance import config
from dagster._core.storage import sql
from dagster._core.storage.event_log import in_memory as events_in_memory
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs import in_memory as runs_in_memory
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from dagster._core.storage.schedules.sqlite import sqlite_schedule_storage
from dagster._core.storage.sqlite import create_in_memory_conn_string

_create_engine = sa.create_engine
_compiled = sa.util.LRUCache(5000)
_kept_open = {}
_read_migrations = ScriptDirectory.from_config
_migrations = {}


@functools.cache
def _dialect():
    engine = _create_engine("sqlite://")
    engine.connect().close()
    return engine.dialect


def _engine_that_shares_statements(*arguments, **options):
    """SQLAlchemy compiles a statement once for each dialect object, and every engine has its own."""
    engine = _create_engine(*arguments, **options)
    if engine.name == "sqlite":
        engine.dialect = _dialect()
        engine.update_execution_options(compiled_cache=_compiled)
        sa.event.listen(engine, "connect", lambda opened, _: opened.execute("PRAGMA synchronous = OFF"))
    return engine


def _pooled_engine(url, **_):
    options = {"timeout": 30, "check_same_thread": False}
    return _engine_that_shares_statements(url, poolclass=sa.QueuePool, max_overflow=-1, connect_args=options)


def _kept_engine(url, **_):
    """Dagster would open the file for each statement. It stays open until an instance is closed."""
    if not (engine := _kept_open.get(url)):
        engine = _kept_open[url] = _pooled_engine(url)
        engine.dispose = lambda: None
    return engine


def close_files():
    for url in list(_kept_open):
        if engine := _kept_open.pop(url, None):
            engine.pool.dispose()


class _Schema:
    """Stands for Dagster's tables, and creates them from the statements that it took the first time."""

    def __init__(self, metadata):
        self._metadata = metadata

    @functools.cached_property
    def _script(self):
        with _create_engine(
            create_in_memory_conn_string(f"schema-{id(self)}"), poolclass=sa.NullPool
        ).connect() as connection:
            self._metadata.create_all(connection)
            sql.stamp_alembic_rev(sql.get_alembic_config(sqlite_event_log.__file__), connection)
            dump = "".join(connection.connection.iterdump())
        dump = re.sub("CREATE (TABLE|INDEX|UNIQUE INDEX)", r"\g<0> IF NOT EXISTS", dump)  # processes may race
        return dump.replace("INSERT", "INSERT OR IGNORE").replace("BEGIN", "BEGIN IMMEDIATE")

    def create_all(self, bind):
        with bind.engine.connect() as connection:
            connection.connection.executescript(self._script)


def _migrations_of(settings):
    place = settings.get_main_option("script_location")
    if place not in _migrations:
        _migrations[place] = _read_migrations(settings)
    return _migrations[place]


def install(replace):
    replace(sa, "create_engine", _engine_that_shares_statements)
    replace(ScriptDirectory, "from_config", _migrations_of)
    replace(config, "dagster_instance_config_schema", functools.cache(config.dagster_instance_config_schema))
    for storage in (sqlite_event_log, sqlite_run_storage, sqlite_schedule_storage):
        replace(storage, "create_engine", _kept_engine)
    for storage in (events_in_memory, runs_in_memory):
        replace(storage, "create_engine", _pooled_engine)
    for storage, name in [
        (sqlite_event_log, "SqlEventLogStorageMetadata"),
        (events_in_memory, "SqlEventLogStorageMetadata"),
        (runs_in_memory, "RunStorageSqlMetadata"),
    ]:
        replace(storage, name, _Schema(getattr(storage, name)))
        replace(storage, "stamp_alembic_rev", lambda *_, **__: None)
    dispose = dg.DagsterInstance.dispose
    replace(dg.DagsterInstance, "dispose", lambda instance: (dispose(instance), close_files())[0])
