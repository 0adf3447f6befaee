"""The connection to the ledger, which is SQLite in the store's folder or Postgres, and its locks."""

import fcntl
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from filelock import FileLock

from eval_assets.core.errors import EvalAssetsError, InputError

WORK_LOCK = 0x6576616D  # any number that other users of the database are unlikely to lock
DECISION_LOCK = 0x65766164

FORMAT = "0003"  # the newest migration
FORMAT_TABLE = "eval_format"
MIGRATIONS = Path(__file__).parent / "migrations"
MIGRATION_LOCK = 0x6576616C  # any number that other users of the database are unlikely to lock
LEDGER_FILE, OPENING_LOCK_FILE = "ledger.sqlite", "ledger.lock"
MOVED_FILE = "ledger.moved"  # names the Postgres that has taken over from the SQLite file
KEYS_PER_QUERY = 500
Values = Mapping[str, Any]
Record = TypeVar("Record")


class StoreError(EvalAssetsError):
    """The ledger cannot be read or written."""


class Database:
    """The ledger's connection. Opening it migrates the tables."""

    def __init__(self, folder: Path, url: str | None) -> None:
        self._engine = _postgres(url) if url else _sqlite(folder / LEDGER_FILE)
        self.is_local = not url
        self._work_file, self._until_closed, self._is_at_work = folder / "work.lock", ExitStack(), False
        self.name = self._engine.url.set(query={}).render_as_string(hide_password=True)
        with FileLock(folder / OPENING_LOCK_FILE):
            if self.is_local:
                _refuse_if_moved(folder / MOVED_FILE)
            with self.transaction() as connection:
                _bring_up_to_date(connection)
        self._written: set[str] = set()
        sa.event.listen(self._engine, "after_execute", self._note_writing)

    def take_written(self) -> set[str]:
        """Name the tables that this connection has written to since it was last asked."""
        written, self._written = self._written, set()
        return written

    def _note_writing(self, _: sa.Connection, statement: Any, *rest: Any) -> None:
        if getattr(statement, "is_dml", False):
            self._written.add(statement.table.name)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Open a transaction, in which a driver's failure becomes a StoreError."""
        with self._explained(), self._engine.begin() as connection:
            yield connection

    @contextmanager
    def work_lock(self, alone: bool = False) -> Iterator[bool]:
        """Take the lock that pruning needs alone, and tell whether it is held. Only sharing it waits."""
        lock = _file_lock(self._work_file, alone) if self.is_local else _postgres_lock(self._engine, alone)
        with self._explained(), lock as is_held:
            yield is_held

    @contextmanager
    def decision_lock(self) -> Iterator[None]:
        """Let one person at a time read a state and decide on it, across processes and machines."""
        # The file comes first on Postgres too, or those who wait would use up the connections.
        with FileLock(self._work_file.with_name("decision.lock")), ExitStack() as held:
            if not self.is_local:
                lock = sa.func.pg_advisory_xact_lock(DECISION_LOCK)
                held.enter_context(self.transaction()).execute(sa.select(lock))
            yield

    def begin_work(self) -> None:
        """Hold off pruning until this is closed."""
        if not self._is_at_work:
            self._until_closed.enter_context(self.work_lock())
            self._is_at_work = True

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            # Only the driver's words: SQLAlchemy's message would quote the rows.
            raise StoreError(f"The ledger at {self.name} failed: {str(error.orig).strip()}") from None

    def rows(self, query: sa.Executable) -> Sequence[Any]:
        """Run a query, and return all its rows."""
        with self.transaction() as connection:
            return connection.execute(query).all()

    def values(self, query: sa.Executable) -> list[Any]:
        """Run a query, and return its first column."""
        return [row[0] for row in self.rows(query)]

    def records(self, kind: type[Record], query: sa.Select[Any]) -> list[Record]:
        """Run a query on the table that `table_of` made of a record, and return the records."""
        columns = (query.selected_columns[name] for name in kind.__annotations__)
        return [kind(*row) for row in self.rows(query.with_only_columns(*columns))]

    def stream(self, query: sa.Executable) -> Iterator[Any]:
        """Run a query, and give its rows as they come."""
        with self.transaction() as connection:
            yield from connection.execute(query, execution_options={"yield_per": KEYS_PER_QUERY})

    def execute(self, statement: sa.Executable, rows: Sequence[Values] | None = None) -> None:
        """Run one statement in a transaction of its own."""
        with self.transaction() as connection:
            connection.execute(statement, rows)

    def add(self, table: sa.Table, rows: Sequence[Values]) -> set[str]:
        """Insert the rows whose keys are new, and return the last part of those keys. The first record wins."""
        insert = self.insert(table).on_conflict_do_nothing().returning(list(table.primary_key)[-1])
        with self.transaction() as connection:
            return set(connection.scalars(insert, rows)) if rows else set()

    def remove(self, keys: Mapping[sa.Column[Any], Iterable[str]]) -> None:
        """Delete the rows that have one of the given values in a column, all of them or none."""
        with self.transaction() as connection:
            for column, values in keys.items():
                for batch in in_batches(sorted(values)):
                    connection.execute(column.table.delete().where(column.in_(batch)))

    def put(self, table: sa.Table, row: Values) -> None:
        """Insert the row, or replace the one with its key."""
        self.execute(
            self.insert(table).values(row).on_conflict_do_update(index_elements=table.primary_key, set_=row)
        )

    def insert(self, table: sa.Table) -> Any:
        """Start an INSERT that takes ON CONFLICT, which both databases spell alike."""
        return import_module(f"sqlalchemy.dialects.{self._engine.dialect.name}").insert(table)

    def close(self) -> None:
        """Release the work lock and the connections."""
        self._until_closed.close()
        self._is_at_work = False
        self._engine.dispose()


class Repository:
    """The queries on one kind of record in the ledger."""

    def __init__(self, database: Database) -> None:
        self._database = database


def in_batches(keys: Iterable[str]) -> Iterator[list[str]]:
    """Split keys into lists that are short enough for one statement."""
    listed = list(keys)
    return (listed[start : start + KEYS_PER_QUERY] for start in range(0, len(listed), KEYS_PER_QUERY))


def among(query: sa.Select[Any], column: sa.Column[str], keys: Iterable[str]) -> Iterator[sa.Select[Any]]:
    """Narrow a query to the rows with any of the keys, in as many statements as that takes."""
    return (query.where(column.in_(batch)) for batch in in_batches(keys))


def postgres_address(url: str) -> sa.URL:
    """Parse the URL of a Postgres ledger, or raise InputError with the cure."""
    cure = "Write EVAL_ASSETS_DATABASE_URL as postgresql://USER:PASSWORD@HOST/DATABASE."
    try:
        address = sa.make_url(url.strip())
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"The ledger's address is no URL. {cure}") from None
    if "@" in f"{address.host}{address.database}":  # the rest of a password, which messages would show
        raise InputError("The ledger's address has a second @. Write @ in a password as %40.")
    if address.drivername in ("postgres", "postgresql"):
        # SQLAlchemy would pick psycopg 3, but dagster-postgres brings psycopg2.
        address = address.set(drivername="postgresql+psycopg2")
    if address.get_backend_name() != "postgresql":
        raise InputError(f"The ledger cannot run on {address.get_backend_name()}. {cure}")
    return address


def _refuse_if_moved(note: Path) -> None:
    if note.exists():
        raise InputError(
            f"This store has moved to {note.read_text(encoding='utf-8')}. Set EVAL_ASSETS_DATABASE_URL to that "
            f"database. To go back to the SQLite file as it was before the move, delete {note}."
        )


def _sqlite(path: Path) -> sa.Engine:
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": 60})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")

    return engine


def _postgres(url: str) -> sa.Engine:
    return sa.create_engine(postgres_address(url), pool_pre_ping=True, connect_args={"connect_timeout": 10})


def _stored_format(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(FORMAT_TABLE):
        return None
    return connection.scalar(sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(FORMAT_TABLE)))


def _bring_up_to_date(connection: sa.Connection) -> None:
    stored = _stored_format(connection)
    if stored == FORMAT:
        return
    if stored and stored > FORMAT:
        raise InputError(
            f"This store has format {stored}, and this release reads up to {FORMAT}. Upgrade eval-assets."
        )
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "sqlite":
        # The driver would commit each CREATE alone, and a kill would leave half a schema.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, FORMAT)


@contextmanager
def _file_lock(path: Path, alone: bool) -> Iterator[bool]:
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            is_held = False
        else:
            is_held = True
        yield is_held


@contextmanager
def _postgres_lock(engine: sa.Engine, alone: bool) -> Iterator[bool]:
    take = sa.func.pg_try_advisory_lock if alone else sa.func.pg_advisory_lock_shared
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            yield connection.scalar(sa.select(take(WORK_LOCK))) is not False
        finally:
            connection.invalidate()  # back in the pool, it would keep the lock
