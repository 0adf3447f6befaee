"""Results as Parquet, one folder per run, and the DuckDB views over them."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from eval_assets.errors import InputError
from eval_assets.hashing import digest
from eval_assets.store.result_tables import LEDGER_TABLES, RESULT_TABLES

if TYPE_CHECKING:
    import duckdb

Tables = Mapping[str, Sequence[Mapping[str, Any]]]
EMPTY_RUN = "none"  # a view fails on a glob that matches nothing
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}


class Results:
    def __init__(self, folder: Path) -> None:
        self.views_file = folder / "results.duckdb"
        # Other columns get another folder, which is then filled from the ledger.
        self._folder = folder / "results" / digest([RESULT_TABLES, LEDGER_TABLES], 8)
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

    def write_ledger_tables(self, fingerprint: str, tables: Callable[[], Tables]) -> None:
        stamp = self._folder / "fingerprint"
        with self._lock:
            if stamp.exists() and stamp.read_text() == fingerprint:
                return
            with tempfile.TemporaryDirectory(dir=self._folder, prefix="writing-") as scratch:
                for name, rows in tables().items():
                    _write_parquet(staged := Path(scratch) / f"{name}.parquet", LEDGER_TABLES[name], rows)
                    staged.replace(self._folder / staged.name)
            stamp.write_text(fingerprint)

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
                raise InputError(f"{error}\nThe views are {', '.join(self._views())}.") from None

    def _connect(self, database: str) -> "duckdb.DuckDBPyConnection":
        import duckdb

        if not self._run_folder(EMPTY_RUN).exists():
            self.write(EMPTY_RUN, "", {})
        if not (self._folder / "fingerprint").exists():
            self.write_ledger_tables("", lambda: dict.fromkeys(LEDGER_TABLES, ()))
        connection = duckdb.connect(database, config=OFFLINE)
        for statement in self._view_statements():
            connection.execute(statement)
        return connection

    def _view_statements(self) -> list[str]:
        return [f"CREATE VIEW {name} AS {query}" for name, query in self._views().items()]

    def _views(self) -> dict[str, str]:
        folder = "".join(f"[{c}]" if c in "[*?" else c for c in self._folder.as_posix()).replace("'", "''")
        views = {name: f"FROM read_parquet('{folder}/{name}.parquet')" for name in LEDGER_TABLES}
        for name, columns in RESULT_TABLES.items():
            views[name] = (
                f"SELECT run_id, {', '.join(map(_quoted, columns))} "
                f"FROM read_parquet('{folder}/run_id=*/{name}.parquet', "
                "hive_partitioning = true, hive_types_autocast = false)"
            )
        views["runs"] = f"SELECT r.*, costs.spent FROM ({views['runs']}) r LEFT JOIN costs USING (run_id)"
        # A plain sum would read an unknown price as 0.
        sums = ", ".join(
            f"CASE WHEN count({name}) = count(*) THEN round(sum({name}), 10) END::{kind} AS {name}"
            for name, kind in LEDGER_TABLES["costs"].items()
            if kind in ("double", "int64")
        )
        return views | {
            f"{key}_costs": f"SELECT {key}, {sums} FROM costs GROUP BY {key}" for key in ("team", "suite")
        }

    def _run_folder(self, run_id: str) -> Path:
        return self._folder / f"run_id={run_id}"


def _quoted(column: str) -> str:
    return f'"{column}"'


def _write_parquet(path: Path, columns: Mapping[str, str], rows: Sequence[Mapping[str, Any]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {n: pa.list_(pa.string()) if t == "list" else pa.type_for_alias(t) for n, t in columns.items()}
    pq.write_table(pa.Table.from_pylist(rows, pa.schema(types)), path, compression="zstd")
