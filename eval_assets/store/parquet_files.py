"""A user's Parquet file, as rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import MEGABYTE, Cell
from eval_assets.files.names import Columns
from eval_assets.files.text import MAX_FILE_BYTES


def parquet_rows(path: Path, name: str, columns: Columns) -> Iterator[dict[str, Any]]:
    """Only the known columns are read. The others are there by name, and empty."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not path.is_file():
        raise InputError("there is no such file. Create it, or correct the path.", file=name)
    try:
        with pq.ParquetFile(path) as file:
            names, size = file.schema_arrow.names, 0
            for batch in file.iter_batches(1024, columns=list(filter(columns.match, names))):
                if (size := size + batch.nbytes) > MAX_FILE_BYTES:
                    problem = f"the file holds more than {MAX_FILE_BYTES // MEGABYTE} MB. Split it."
                    raise InputError(problem, file=name)
                for row in batch.to_pylist():
                    yield {column: _cell(row.get(column)) for column in names}
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        raise InputError("this is not a whole Parquet file. Export it again.", file=name) from None


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return _without_nulls(value)
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of ids when one is missing
        return int(value)
    if value is None or isinstance(value, int | float):
        return value
    return Cell(value.decode() if isinstance(value, bytes) else value)


def _without_nulls(value: Any) -> Any:
    """Parquet gives every message the fields that any of them has."""
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
