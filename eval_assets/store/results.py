"""Results as Parquet, and the DuckDB views over them.

A part is a folder of tables that are written together: one run's, or a copy of a piece of the ledger.
"""

import hashlib
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from eval_assets.core.errors import InputError
from eval_assets.core.hashing import digest
from eval_assets.core.temporary import temporary_folder
from eval_assets.store.parquet import FRUGAL, OFFLINE, Rows, Tables, literal, write_tables
from eval_assets.store.tables import now
from eval_assets.store.view_columns import LEDGER_TABLES, RESULT_TABLES, Columns

if TYPE_CHECKING:
    import duckdb


EMPTY = "none"  # a part with no rows, since a view fails on a glob that matches nothing
HASHES = "hashes"  # of a part's files, as they were written
CHECKED = "checked"  # holds the state in which files were last found whole, so that they are read once


class Results:
    """The Parquet files and DuckDB views in a store's folder."""

    def __init__(self, folder: Path) -> None:
        self.views_file = folder / "results.duckdb"
        # Other columns get another folder, which is then filled from the ledger.
        self._folder = folder / "results" / digest([RESULT_TABLES, LEDGER_TABLES], 8)
        self._copies = self._folder / "ledger"
        self._copies.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / "results.lock")
        self._views_stamp = folder / "results" / "views"
        self._views_checked = folder / "results" / CHECKED

    def holds(self, run_id: str, fingerprint: str) -> bool:
        """Tell whether the run's files are whole, and were written with this fingerprint."""
        return self._holds(self._run_folder(run_id), RESULT_TABLES, fingerprint)

    def ids(self) -> set[str]:
        """List the runs whose files are whole. A damaged file is removed, so that it is written again."""
        folders = self._run_folders()
        return {run_id for run_id in folders if self._is_whole(folders[run_id], RESULT_TABLES)} - {EMPTY}

    def write(self, run_id: str, fingerprint: str, tables: Tables) -> None:
        """Write a run's tables."""
        self._write_part(self._run_folder(run_id), RESULT_TABLES, fingerprint, tables)

    def copy_view(self, name: str, fingerprints: Mapping[Any, str], read: Callable[[Any], Rows]) -> None:
        """Bring one of LEDGER_TABLES up to date. Only a part whose fingerprint has changed is `read` again."""
        columns = {name: LEDGER_TABLES[name]}
        folders = {self._copies / f"{name}={digest([str(part)])}": part for part in fingerprints}
        with self._lock:
            for folder, part in folders.items():
                if not self._holds(folder, columns, fingerprints[part]):
                    self._write_part(folder, columns, fingerprints[part], {name: read(part)})
            for gone in set(self._copies.glob(f"{name}=*")) - folders.keys():
                shutil.rmtree(gone)

    def keep_only(self, run_ids: Collection[str]) -> None:
        """Remove the files of every other run, whole or not."""
        for run_id in self._run_folders().keys() - {*run_ids, EMPTY}:
            shutil.rmtree(self._run_folder(run_id), ignore_errors=True)

    def build_views_file(self) -> None:
        """Build results.duckdb if it is missing, damaged or points elsewhere. A client keeps the old file."""
        wanted = str(self._views())
        with self._lock:
            if _says(self._views_stamp, wanted) and self._views_open():
                return
            with temporary_folder(parent=self._folder.parent) as scratch:
                staged = scratch / self.views_file.name
                # An analyst's own tables stay in the copy. One that we cannot open may still hold them.
                if self._names_in_copy(staged) is None and staged.exists():
                    staged.replace(self.views_file.with_suffix(f".unreadable-{now():%Y%m%d-%H%M%S}.duckdb"))
                self._connect(str(staged), FRUGAL).close()
                staged.replace(self.views_file)
            # Copies under other columns would keep traffic after it is pruned.
            for copies in set(self._folder.parent.glob(f"*/{self._copies.name}")) - {self._copies}:
                shutil.rmtree(copies, ignore_errors=True)
            self._views_stamp.write_text(wanted, encoding="utf-8")
            self._views_checked.write_text(_state_of([self.views_file]))

    def query(self, statement: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Run SQL, and return column names and rows. Its views are in memory, so no analyst's lock matters."""
        import duckdb

        with self._connect(":memory:", OFFLINE) as connection:
            try:
                cursor = connection.execute(statement)
                return [column[0] for column in cursor.description], cursor.fetchall()
            except duckdb.Error as error:
                raise InputError(f"{error}\nThe views are {', '.join(self._views())}.") from None

    def _connect(self, database: str, config: dict[str, Any]) -> "duckdb.DuckDBPyConnection":
        import duckdb

        self.ids()  # one damaged file would fail every view
        for folder, columns in (
            (self._run_folder(EMPTY), RESULT_TABLES),
            (self._copies / EMPTY, LEDGER_TABLES),
        ):
            if not self._holds(folder, columns, ""):
                self._write_part(folder, columns, "", {})
        for folder in self._copies.glob("*=*"):
            self._is_whole(folder, [path.stem for path in folder.glob("*.parquet")])
        connection = duckdb.connect(database, config=config)
        own_tables = {
            name for (name,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()
        }
        for name, query in self._views().items():
            if name not in own_tables:
                connection.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        return connection

    def _holds(self, folder: Path, tables: Iterable[str], fingerprint: str) -> bool:
        return _says(folder / "fingerprint", fingerprint) and self._is_whole(folder, tables)

    def _write_part(
        self, folder: Path, columns: Mapping[str, Columns], fingerprint: str, tables: Tables
    ) -> None:
        """No reader sees half a file or misses the folder, and the fingerprint goes in last."""
        with temporary_folder(parent=self._folder.parent) as scratch:
            (staged := scratch / "part").mkdir()
            write_tables(staged, columns, tables)
            (staged / HASHES).write_text("\n".join(map(_line_of, _files_of(staged, columns))))
            (staged / "fingerprint").write_text(fingerprint)
            with self._lock:
                if folder.exists():
                    for path in [*_files_of(staged, columns), staged / HASHES, staged / "fingerprint"]:
                        path.replace(folder / path.name)
                else:
                    staged.rename(folder)
                (folder / CHECKED).write_text(_state_of(_files_of(folder, columns)))

    def _is_whole(self, folder: Path, tables: Iterable[str]) -> bool:
        """Whether each table's file is as it was written. One that is not is removed."""
        paths = _files_of(folder, tables)
        if _says(folder / CHECKED, _state_of(paths)):
            return True
        with self._lock:
            written = (folder / HASHES).read_bytes().splitlines() if (folder / HASHES).exists() else []
            damaged = [path for path in paths if _line_of(path).encode() not in written]
            for path in damaged:
                path.unlink(missing_ok=True)
            if not damaged:
                with suppress(OSError):  # it only saves time
                    (folder / CHECKED).write_text(_state_of(paths))
        return not damaged

    def _views_open(self) -> bool:
        """A file that has changed may be whole, and hold an analyst's own tables."""
        if _says(self._views_checked, state := _state_of([self.views_file])):
            return True
        with temporary_folder(parent=self._folder.parent) as scratch:
            names = self._names_in_copy(scratch / "copy.duckdb")
        if is_whole := self._views().keys() <= (names or set()):
            self._views_checked.write_text(state)
        return is_whole

    def _names_in_copy(self, copy: Path) -> set[str] | None:
        """The views and tables of results.duckdb, or None if it is damaged. A client may hold the original's lock."""
        if not self.views_file.exists():
            return None
        import duckdb

        try:
            with duckdb.connect(
                shutil.copyfile(self.views_file, copy), read_only=True, config=OFFLINE
            ) as connection:
                return {name for (name,) in connection.execute("SHOW TABLES").fetchall()}
        except duckdb.Error:
            return None

    def _views(self) -> dict[str, str]:
        views = {
            name: f"FROM read_parquet({literal(self._copies, f'/*/{name}.parquet')}, hive_partitioning = false)"
            for name in LEDGER_TABLES
        }
        for name, columns in RESULT_TABLES.items():
            quoted = ", ".join(f'"{column}"' for column in columns)
            views[name] = (
                f"SELECT run_id, {quoted} "
                f"FROM read_parquet({literal(self._folder, f'/run_id=*/{name}.parquet')}, "
                "hive_partitioning = true, hive_types_autocast = false)"
            )
        # A plain sum would read an unknown price as 0.
        sums = ", ".join(
            f"CASE WHEN count({name}) = count(*) THEN round(sum({name}), 10) END::{kind} AS {name}"
            for name, kind in LEDGER_TABLES["costs"].items()
            if kind in ("double", "int64")
        )
        by = {key: f"SELECT {key}, {sums} FROM costs GROUP BY {key}" for key in ("team", "suite", "run_id")}
        annotations = views.pop("annotations")
        views["runs"] = (
            f"SELECT r.*, c.spent, a.* EXCLUDE (run_id) FROM ({views['runs']}) r "
            f"LEFT JOIN ({by['run_id']}) c USING (run_id) LEFT JOIN ({annotations}) a USING (run_id)"
        )
        return views | {"team_costs": by["team"], "suite_costs": by["suite"]}

    def _run_folder(self, run_id: str) -> Path:
        return self._folder / f"run_id={run_id}"

    def _run_folders(self) -> dict[str, Path]:
        return {path.name.removeprefix("run_id="): path for path in self._folder.glob("run_id=*")}


def _files_of(part: Path, tables: Iterable[str]) -> list[Path]:
    return [part / f"{name}.parquet" for name in sorted(tables)]


def _says(stamp: Path, text: str) -> bool:
    try:
        return stamp.read_bytes() == text.encode()
    except FileNotFoundError:
        return False


def _state_of(paths: Iterable[Path]) -> str:
    """A text that changes when any of the files does."""
    try:
        return str([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, paths)])
    except FileNotFoundError:
        return "missing"


def _line_of(path: Path) -> str:
    """A file's line in HASHES."""
    try:
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {path.name}"
    except FileNotFoundError:
        return "missing"
