"""Writing rows as Parquet. DuckDB does it, since pyarrow would also load pandas, and the two take 100 MB."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eval_assets.core.temporary import temporary_folder
from eval_assets.store.view_columns import Columns

if TYPE_CHECKING:
    import duckdb

Rows = Iterable[Mapping[str, Any]]
Tables = Mapping[str, Rows]
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}
# For our own small writes: no threads, and memory that DuckDB frees goes back to the system.
FRUGAL = {**OFFLINE, "threads": 1, "allocator_bulk_deallocation_flush_threshold": "1KB"}
ROWS_PER_GROUP = 4096  # which a writer holds in memory
ROWS_PER_LINE = 64
LINES_PER_FILE = 16  # DuckDB holds all of a file that it reads in memory, several times over
SMALLEST_BUFFER = 2**20  # bytes


def write_tables(folder: Path, columns: Mapping[str, Columns], tables: Tables) -> None:
    """Write NAME.parquet for each table of `columns`. One that `tables` lacks has no rows."""
    for name in columns:
        path, rows = folder / f"{name}.parquet", iter(tables.get(name, ()))
        if (first := next(rows, None)) is None:
            path.write_bytes(_empty_file(tuple(columns[name].items())))
        else:
            _write(path, columns[name], chain([first], rows))


def read_rows(path: Path) -> list[dict[str, Any]] | None:
    """Read a file's rows, or give None if it is missing or damaged."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return list(file.read(use_threads=False).to_pylist())
    except (pa.ArrowException, OSError, ValueError):
        return None


def literal(path: Path, pattern: str = "") -> str:
    """Quote a path for DuckDB to read, followed by a glob pattern. No character of the path is special."""
    return _quoted("".join(f"[{c}]" if c in "[*?" else c for c in path.as_posix()) + pattern)


@cache
def _database(process: int) -> "duckdb.DuckDBPyConnection":
    """Starting one takes longer than writing most tables. By process, since a fork must not share it."""
    import duckdb

    return duckdb.connect(config=FRUGAL)


@cache
def _empty_file(columns: tuple[tuple[str, str], ...]) -> bytes:
    with temporary_folder() as folder:
        _write(path := folder / "empty.parquet", dict(columns), ())
        return path.read_bytes()


def _write(path: Path, columns: Columns, rows: Rows) -> None:
    encode, longest, remaining = json.JSONEncoder(default=_time_text).encode, SMALLEST_BUFFER, iter(rows)
    # By column, which is a third of the text.
    lines = (
        encode({name: [row.get(name) for row in some] for name in columns}) + "\n"
        for some in iter(lambda: list(islice(remaining, ROWS_PER_LINE)), [])
    )
    files: list[Path] = []
    for first in chain([next(lines, "")], lines):
        files.append(path.with_suffix(f".{len(files)}.jsonl"))
        with files[-1].open("w", encoding="ascii") as file:
            longest = max(longest, *map(file.write, chain([first], islice(lines, LINES_PER_FILE - 1))))
    types = {name: f"{kind}[]" for name, kind in columns.items()}
    unnested = ", ".join(f'unnest("{name}") AS "{name}"' for name in columns)
    sources = ", ".join(map(literal, files))
    with _database(os.getpid()).cursor() as cursor:
        cursor.execute(
            f"COPY (SELECT {unnested} FROM read_json([{sources}], format = 'newline_delimited', "
            f"columns = {types}, maximum_object_size = {longest + 1}, hive_partitioning = false)) "
            f"TO {_quoted(path.as_posix())} (COMPRESSION zstd, ROW_GROUP_SIZE {ROWS_PER_GROUP})"
        )
    for each in files:
        each.unlink()


def _time_text(time: date) -> str:
    return (time.replace(tzinfo=None) if isinstance(time, datetime) else time).isoformat()


def _quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))
