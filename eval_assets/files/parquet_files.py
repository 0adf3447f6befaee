"""Parquet files, with their values as JSON would hold them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import MEGABYTE, Cell
from eval_assets.files.names import Columns, Record, quoted
from eval_assets.files.text_files import MAX_FILE_BYTES, require_file


def parquet_records(path: Path, name: str, only: Columns | None) -> Iterator[Record]:
    """Read each row, numbered from 1, or its fault. With `only`, other columns are there by name, and empty."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    require_file(path, name)
    try:
        with pq.ParquetFile(path) as file:
            names = [column for column in file.schema_arrow.names if not column.startswith("__index_level_")]
            size = number = 0
            for batch in file.iter_batches(1024, columns=list(filter(only.match, names)) if only else names):
                if (size := size + batch.nbytes) > MAX_FILE_BYTES:
                    problem = f"the file holds more than {MAX_FILE_BYTES // MEGABYTE} MB. Split it."
                    raise InputError(problem, file=name)
                for place, column in enumerate(batch.schema):
                    if column.type == pa.float32():  # or 0.1 would read as 0.10000000149
                        wide = batch[place].cast(pa.string()).cast(pa.float64())
                        batch = batch.set_column(place, column.name, wide)
                for row in batch.to_pylist():
                    number += 1
                    yield _record(row, names, name, number)
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        raise InputError("this is not a whole Parquet file. Export it again.", file=name) from None


def _record(row: dict[str, Any], columns: list[str], name: str, number: int) -> Record:
    fields = {}
    for column in columns:
        try:
            value = _json_value(row.get(column))
        except UnicodeDecodeError:
            problem = (
                f"the column {quoted(column)} holds bytes that are not text. Export the file without it."
            )
            return InputError(problem, file=name, line=number)
        fields[column] = Cell(value) if isinstance(value, str) else value
    return number, fields


def _json_value(value: Any) -> Any:
    if isinstance(value, dict):  # Parquet gives every object the members that any of them has
        return {name: _json_value(item) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_json_value, value))
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of ids when one is missing
        return int(value)
    if value is None or isinstance(value, int | float):
        return value
    return value.decode() if isinstance(value, bytes) else str(value)
