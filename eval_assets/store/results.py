"""Results as Parquet, one folder per run, and the DuckDB views over them."""

import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from eval_assets.core.errors import InputError
from eval_assets.core.hashing import digest
from eval_assets.core.temporary import temporary_folder
from eval_assets.store.calls import TOKENS

if TYPE_CHECKING:
    import duckdb


# Types are spelled as pyarrow's aliases.
RESULT_TABLES: dict[str, dict[str, str]] = {
    "runs": {
        "suite": "string",
        "team": "string",
        "time": "timestamp[us]",
        "commit": "string",
        "score": "double",
        "low": "double",
        "high": "double",
        "total": "int64",
        "passed": "int64",
        "failed": "int64",
        "errors": "int64",
        "prompt": "string",
        "model": "string",
        "retrieval": "string",
        "golden": "string",
        "judge": "string",
        "rubric": "string",
        "checks": "string",
        "sample": "int64",
        "full_cost": "double",
    },
    "cases": {
        "suite": "string",
        "case_id": "string",
        "bucket": "string",
        "case_group": "string",
        "tags": "list",
        "feedback_id": "string",
        "status": "string",
        "score": "double",
        "decided_by": "string",
        "reason": "string",
        "input": "string",
        "expected": "list",
        "case_rubric": "string",
        "output": "string",
        "thinking": "string",
        "sources": "list",
        "tool_calls": "string",
        "reported_model": "string",
        "input_tokens": "int64",
        "output_tokens": "int64",
        "latency": "double",
        "cost": "double",
        "expected_sources": "list",
    },
    "repeats": {
        "case_id": "string",
        "repeat": "int64",
        "status": "string",
        "score": "double",
        **dict.fromkeys(["reason", "output", "state"], "string"),
    },
    "messages": {
        "case_id": "string",
        **dict.fromkeys(["repeat", "position"], "int64"),
        **dict.fromkeys(["role", "content", "tool_calls", "tool_name"], "string"),
    },
    "metrics": {"case_id": "string", "metric": "string", "score": "double"},
    "checks": {"case_id": "string", "name": "string", "passed": "bool", "reason": "string"},
    "model_calls": {
        "case_id": "string",
        "step": "int64",
        **dict.fromkeys(["api", "request", "reply", "reported_model"], "string"),
        **dict.fromkeys(["input_tokens", "output_tokens"], "int64"),
        **dict.fromkeys(["cost", "latency"], "double"),
    },
    "judgments": {
        "case_id": "string",
        "criterion": "string",
        "weight": "double",
        "score": "double",
        "reason": "string",
        "reported_model": "string",
    },
}

# These are one file each, since work that leaves no run is paid for too.
_RUN = {"run_id": "string", "suite": "string", "team": "string", "time": "timestamp[us]"}
LEDGER_TABLES: dict[str, dict[str, str]] = {
    "costs": {
        **_RUN,
        "runs": "int64",
        **dict.fromkeys(["spent", "generation_spent", "judge_spent", "known_spent", "saved"], "double"),
        **dict.fromkeys(["generation_tokens", "judge_tokens", "cached_tokens", "reasoning_tokens"], "int64"),
        **dict.fromkeys(["unpriced_calls", "judgeable_cases", "kept_from_judge"], "int64"),
    },
    "spending": {
        **_RUN,
        **dict.fromkeys(["purpose", "activity", "model"], "string"),
        **dict.fromkeys(["calls", *TOKENS], "int64"),
        "cost": "double",
        "unpriced_calls": "int64",
    },
    "annotations": {  # these can change after a run's own files are written
        **dict.fromkeys(["run_id", "label", "commit_subject", "experiment"], "string"),
        "partial": "bool",
    },
    "variants": {
        **dict.fromkeys(
            ["comparison_id", "suite", "kind", "metric", "run_id", "settings", "judge"], "string"
        ),
        "time": "timestamp[us]",
        "rank": "int64",
        **dict.fromkeys(["score", "delta", "low", "high", "held_out_agreement", "cost", "latency"], "double"),
        **dict.fromkeys(["tied_with_best", "on_frontier"], "bool"),
        "problem": "string",
    },
}

Tables = Mapping[str, Sequence[Mapping[str, Any]]]
EMPTY_RUN = "none"  # a view fails on a glob that matches nothing
CHECKED = "checked"  # holds the state in which files were last found whole, so that they are read once
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}


class Results:
    """The Parquet files and DuckDB views in a store's folder."""

    def __init__(self, folder: Path) -> None:
        self.views_file = folder / "results.duckdb"
        # Other columns get another folder, which is then filled from the ledger.
        self._folder = folder / "results" / digest([RESULT_TABLES, LEDGER_TABLES], 8)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / "results.lock")
        self._views_stamp = folder / "results" / "views"
        self._views_checked = folder / "results" / CHECKED

    def holds(self, run_id: str, fingerprint: str) -> bool:
        """Tell whether the run's files are whole, and were written with this fingerprint."""
        folder = self._run_folder(run_id)
        return _says(folder / "fingerprint", fingerprint) and self._is_whole(folder, RESULT_TABLES)

    def ids(self) -> set[str]:
        """List the runs whose files are whole. A damaged file is removed, so that it is written again."""
        folders = self._run_folders()
        return {run_id for run_id in folders if self._is_whole(folders[run_id], RESULT_TABLES)} - {EMPTY_RUN}

    def recorded_cases(self, run_id: str) -> list[dict[str, Any]]:
        """Read a run's `cases` rows, under today's columns or earlier ones. Empty if no file is readable."""
        for folder in (self._folder, *sorted(set(self._folder.parent.iterdir()) - {self._folder})):
            if (table := _read_parquet(folder / f"run_id={run_id}" / "cases.parquet")) is not None:
                return list(table.to_pylist())
        return []

    def write(self, run_id: str, fingerprint: str, tables: Tables) -> None:
        """Write a run's tables, so that no reader sees half a file."""
        with temporary_folder(parent=self._folder.parent) as scratch:
            staged, final = scratch / "run", self._run_folder(run_id)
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
        """Write the cost tables, unless they are whole and have this fingerprint."""
        stamp = self._folder / "fingerprint"
        with self._lock:
            if _says(stamp, fingerprint) and self._is_whole(self._folder, LEDGER_TABLES):
                return
            stamp.unlink(missing_ok=True)
            with temporary_folder(parent=self._folder.parent) as scratch:
                for name, rows in tables().items():
                    _write_parquet(staged := scratch / f"{name}.parquet", LEDGER_TABLES[name], rows)
                    staged.replace(self._folder / staged.name)
            stamp.write_text(fingerprint)

    def remove(self, run_id: str) -> None:
        """Remove a run's files."""
        shutil.rmtree(self._run_folder(run_id), ignore_errors=True)

    def keep_only(self, run_ids: Collection[str]) -> None:
        """Remove the files of every other run, whole or not."""
        for run_id in self._run_folders().keys() - {*run_ids, EMPTY_RUN}:
            self.remove(run_id)

    def refresh_views(self) -> None:
        """Build results.duckdb if it is missing, damaged or points elsewhere. A client keeps the old file."""
        wanted = "\n".join(self._view_statements())
        with self._lock:
            if _says(self._views_stamp, wanted) and self._views_open():
                return
            with temporary_folder(parent=self._folder.parent) as scratch:
                staged = scratch / self.views_file.name
                self._connect(str(staged)).close()
                staged.replace(self.views_file)
            self._views_stamp.write_text(wanted, encoding="utf-8")
            self._views_checked.write_text(_state_of([self.views_file]))

    def query(self, statement: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Run SQL, and return column names and rows. Its views are in memory, so no analyst's lock matters."""
        import duckdb

        with self._connect(":memory:") as connection:
            try:
                cursor = connection.execute(statement)
                return [column[0] for column in cursor.description], cursor.fetchall()
            except duckdb.Error as error:
                raise InputError(f"{error}\nThe views are {', '.join(self._views())}.") from None

    def _connect(self, database: str) -> "duckdb.DuckDBPyConnection":
        import duckdb

        self.ids()  # one damaged file would fail every view
        if not self.holds(EMPTY_RUN, ""):
            self.write(EMPTY_RUN, "", {})
        if not self._is_whole(self._folder, LEDGER_TABLES):
            self.write_ledger_tables("", lambda: dict.fromkeys(LEDGER_TABLES, ()))
        connection = duckdb.connect(database, config=OFFLINE)
        for statement in self._view_statements():
            connection.execute(statement)
        return connection

    def _is_whole(self, folder: Path, tables: Iterable[str]) -> bool:
        """Whether each table's file can be read. One that cannot is removed."""
        paths = [folder / f"{name}.parquet" for name in tables]
        if _says(folder / CHECKED, _state_of(paths)):
            return True
        with self._lock:
            damaged = [path for path in paths if _read_parquet(path) is None]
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
        if not self.views_file.exists():
            return False
        import duckdb

        with temporary_folder(parent=self._folder.parent) as scratch:
            copy = shutil.copyfile(self.views_file, scratch / "copy.duckdb")  # a client may hold the lock
            try:
                with duckdb.connect(copy, read_only=True, config=OFFLINE) as connection:
                    found = connection.execute("SELECT view_name FROM duckdb_views()").fetchall()
            except duckdb.Error:
                return False
        if is_whole := self._views().keys() <= {name for (name,) in found}:
            self._views_checked.write_text(state)
        return is_whole

    def _view_statements(self) -> list[str]:
        return [f"CREATE VIEW {name} AS {query}" for name, query in self._views().items()]

    def _views(self) -> dict[str, str]:
        folder = "".join(f"[{c}]" if c in "[*?" else c for c in self._folder.as_posix()).replace("'", "''")
        views = {name: f"FROM read_parquet('{folder}/{name}.parquet')" for name in LEDGER_TABLES}
        for name, columns in RESULT_TABLES.items():
            quoted = ", ".join(f'"{column}"' for column in columns)
            views[name] = (
                f"SELECT run_id, {quoted} "
                f"FROM read_parquet('{folder}/run_id=*/{name}.parquet', "
                "hive_partitioning = true, hive_types_autocast = false)"
            )
        annotations = views.pop("annotations")
        views["runs"] = (
            f"SELECT r.*, costs.spent, a.* EXCLUDE (run_id) FROM ({views['runs']}) r "
            f"LEFT JOIN costs USING (run_id) LEFT JOIN ({annotations}) a USING (run_id)"
        )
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

    def _run_folders(self) -> dict[str, Path]:
        return {path.name.removeprefix("run_id="): path for path in self._folder.glob("run_id=*")}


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


def _read_parquet(path: Path) -> Any:
    """The file's table, or None if it is missing or damaged."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read(use_threads=False)
    except (pa.ArrowException, OSError, ValueError):
        return None


def _write_parquet(path: Path, columns: Mapping[str, str], rows: Sequence[Mapping[str, Any]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {n: pa.list_(pa.string()) if t == "list" else pa.type_for_alias(t) for n, t in columns.items()}
    table = pa.Table.from_pylist(rows, pa.schema(types))
    pq.write_table(table, path, compression="zstd", write_page_checksum=True)
