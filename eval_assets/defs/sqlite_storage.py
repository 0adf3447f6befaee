"""Dagster's SQLite storages, with their files kept open for as long as the instance is.

Dagster's own classes build an engine, open the file, compile the SQL and sync the disk for each statement, and read
every migration script for each file. These keep the same files and tables, so Dagster's UI and daemon share them.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self

import dagster as dg
import sqlalchemy as sa
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from dagster._core.storage.event_log import SqlEventLogStorageMetadata, SqliteEventLogStorage
from dagster._core.storage.runs import RunStorageSqlMetadata, SqliteRunStorage
from dagster._core.storage.schedules import ScheduleStorageSqlMetadata, SqliteScheduleStorage
from dagster._core.storage.sql import ALEMBIC_SCRIPTS_LOCATION
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage

from eval_assets.store.database import sqlite_engine


class _File:
    """One database. A new one gets its tables and Dagster's revision in one transaction."""

    def __init__(self, path: Path, tables: sa.MetaData) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.engine = sqlite_engine(path)
        sa.event.listen(self.engine, "connect", _keep_log_short)
        sa.event.listen(self.engine, "before_cursor_execute", _note_cursor)
        with self.transaction() as connection:
            self.is_new = not sa.inspect(connection).get_table_names()
            if self.is_new:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                tables.create_all(connection)
                MigrationContext.configure(connection).stamp(_migrations(), "head")

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            cursors: list[sqlite3.Cursor] = []
            connection.info["cursors"] = cursors
            try:
                yield connection
            finally:
                # A half-read result would hide other processes' writes from the connection's next user.
                for cursor in cursors:
                    cursor.close()


def _keep_log_short(connection: sqlite3.Connection, _: object) -> None:
    """By default each file's write-ahead log grows to 4 MB, which a nearly full disk needs for the calls."""
    connection.execute("PRAGMA wal_autocheckpoint = 80")


def _note_cursor(connection: sa.Connection, cursor: sqlite3.Cursor, *_: object) -> None:
    connection.info["cursors"].append(cursor)


@cache
def _migrations() -> ScriptDirectory:
    config = Config()
    config.set_main_option("script_location", ALEMBIC_SCRIPTS_LOCATION)
    return ScriptDirectory.from_config(config)


class _Runs(SqliteRunStorage):
    def __init__(self, path: Path) -> None:
        self._file = _File(path, RunStorageSqlMetadata)
        super().__init__(str(self._file.engine.url))
        if self._file.is_new:
            self.migrate()
            self.optimize()

    def connect(self) -> Any:
        return self._file.transaction()

    def dispose(self) -> None:
        self._file.engine.dispose()


class _Schedules(SqliteScheduleStorage):
    def __init__(self, path: Path) -> None:
        self._file = _File(path, ScheduleStorageSqlMetadata)
        super().__init__(str(self._file.engine.url))
        if self._file.is_new:
            self.migrate()
            self.optimize()

    def connect(self) -> Any:
        return self._file.transaction()

    def dispose(self) -> None:
        self._file.engine.dispose()


class _Events(SqliteEventLogStorage):
    """Each run has a file of its own, and `index` has what is looked up across runs."""

    def __init__(self, folder: Path) -> None:
        self._files = {"index": _File(folder / "index.db", SqlEventLogStorageMetadata)}
        super().__init__(str(folder))
        if self._files["index"].is_new:
            self.reindex_events()
            self.reindex_assets()

    def _connect(self, shard: str) -> Any:
        with self._db_lock:
            if shard not in self._files:
                self._files[shard] = _File(Path(self.path_for_shard(shard)), SqlEventLogStorageMetadata)
        return self._files[shard].transaction()

    def has_table(self, table_name: str) -> bool:
        with self.index_connection() as connection:
            return sa.inspect(connection).has_table(table_name)

    def store_event(self, event: dg.EventLogEntry) -> None:
        super().store_event(event)
        # The UI follows a run by watching this file, while SQLite writes to the log beside it.
        os.utime(self.path_for_shard(event.run_id))

    def dispose(self) -> None:
        super().dispose()
        for file in self._files.values():
            file.engine.dispose()


class SqliteStorage(DagsterSqliteStorage):
    """Stands in for Dagster's default storage, in the same folder."""

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self.base_dir, self._inst_data = base_dir, inst_data
        self._run_storage = _Runs(Path(base_dir, "history", "runs.db"))
        self._event_log_storage = _Events(Path(base_dir, "history", "runs"))
        self._schedule_storage = _Schedules(Path(base_dir, "schedules", "schedules.db"))
        super(DagsterSqliteStorage, self).__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(config_value["base_dir"], inst_data)
