"""Results as Parquet, one folder per run, and the DuckDB views over them."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from eval_assets.errors import InputError
from eval_assets.hashing import digest
from eval_assets.store.result_tables import RESULT_TABLES

if TYPE_CHECKING:
    import duckdb

Tables = Mapping[str, Sequence[Mapping[str, Any]]]
EMPTY_RUN = "none"  # a view fails on a glob that matches nothing
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}


class Results:
    def __init__(self, folder: Path) -> None:
        self.views_file = folder / "results.duckdb"
        # Other columns get another folder, which is then filled from the ledger.
        self._folder = folder / "results" / digest(RESULT_TABLES, 8)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / "results.lock")
        self._views_stamp = folder / "results" / "views"

    def holds(self, run_id: str, fingerprint: str) -> bool:
        stamp = self._run_folder(run_id) / "fingerprint"
        return stamp.exists() and stamp.read_text() == fingerprint

    def ids(self) -> set[str]:
        return {path.name.removeprefix("run_id=") for path in self._folder.glob("run_id=*")} - {EMPTY_RUN}

    def write(self, run_id: str, fingerprint: str, tables: Tables) -> None:
        with tempfile.TemporaryDirectory(dir=self._folder, prefix="writing-") as scratch:
            staged, final = Path(scratch) / "run", self._run_folder(run_id)
            staged.mkdir()
            for name in RESULT_TABLES:
                _write_parquet(staged / f"{name}.parquet", RESULT_TABLES[name], tables.get(name, []))
            (staged / "fingerprint").write_text(fingerprint)
            with self._lock:
                if not final.exists():
                    staged.rename(final)
                    return
                # File by file, so that a reader never misses the folder. The stamp goes last.
                for path in [*staged.glob("*.parquet"), staged / "fingerprint"]:
                    path.replace(final / path.name)

    def remove(self, run_id: str) -> None:
        shutil.rmtree(self._run_folder(run_id), ignore_errors=True)

    def refresh_views(self) -> None:
        """Build results.duckdb if it is missing or points elsewhere. An open client keeps the old file."""
        wanted = "\n".join(self._view_statements())
        with self._lock:
            built = self.views_file.exists() and self._views_stamp.exists()
            if built and self._views_stamp.read_text(encoding="utf-8") == wanted:
                return
            with tempfile.TemporaryDirectory(dir=self._folder, prefix="writing-") as scratch:
                staged = Path(scratch) / self.views_file.name
                self._connect(str(staged)).close()
                staged.replace(self.views_file)
            self._views_stamp.write_text(wanted, encoding="utf-8")

    def query(self, statement: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Column names and rows, from views in memory, so that an analyst's lock does not matter."""
        import duckdb

        with self._connect(":memory:") as connection:
            try:
                cursor = connection.execute(statement)
                return [column[0] for column in cursor.description], cursor.fetchall()
            except duckdb.Error as error:
                raise InputError(f"{error}\nThe views are {', '.join(RESULT_TABLES)}.") from None

    def _connect(self, database: str) -> "duckdb.DuckDBPyConnection":
        import duckdb

        if not self._run_folder(EMPTY_RUN).exists():
            self.write(EMPTY_RUN, "", {})
        connection = duckdb.connect(database, config=OFFLINE)
        for statement in self._view_statements():
            connection.execute(statement)
        return connection

    def _view_statements(self) -> list[str]:
        folder = "".join(f"[{c}]" if c in "[*?" else c for c in self._folder.as_posix()).replace("'", "''")
        return [
            f"CREATE VIEW {name} AS SELECT run_id, {', '.join(map(_quoted, columns))} "
            f"FROM read_parquet('{folder}/run_id=*/{name}.parquet', "
            "hive_partitioning = true, hive_types_autocast = false)"
            for name, columns in RESULT_TABLES.items()
        ]

    def _run_folder(self, run_id: str) -> Path:
        return self._folder / f"run_id={run_id}"


def _quoted(column: str) -> str:
    return f'"{column}"'


def _write_parquet(path: Path, columns: Mapping[str, str], rows: Sequence[Mapping[str, Any]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {n: pa.list_(pa.string()) if t == "list" else pa.type_for_alias(t) for n, t in columns.items()}
    pq.write_table(pa.Table.from_pylist(rows, pa.schema(types)), path, compression="zstd")
