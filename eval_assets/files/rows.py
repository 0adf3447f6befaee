"""The one reader for every file of records."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import kind_of, require_storable
from eval_assets.files.csv_files import csv_records
from eval_assets.files.json_files import json_lines_records, json_records
from eval_assets.files.names import Columns, Record
from eval_assets.files.text_files import read_text, refuse_fence
from eval_assets.files.yaml_files import yaml_records

READERS: dict[str, Callable[[str, str, Columns], Iterator[Record]]] = {
    ".jsonl": json_lines_records,
    ".ndjson": json_lines_records,
    ".json": json_records,
    ".yaml": yaml_records,
    ".yml": yaml_records,
    ".csv": csv_records,
    ".tsv": csv_records,
}


@dataclass(frozen=True)
class Row:
    """One record of a file, with the line where it starts."""

    line: int
    fields: dict[str, Any]  # for `as_text` or `plain`; from a table, each is a `Cell`, even if empty


def read_rows(
    path: Path, name: str, *, columns: Collection[str], on_bad_row: Callable[[InputError], None] | None = None
) -> list[Row]:
    """Read a JSON Lines, JSON, YAML or CSV file, with fields that match `columns` under those names.

    With `on_bad_row`, a bad row is reported to it and the rest are read. A fault that hides where
    the rows are, such as broken syntax in a JSON or YAML document, is always raised.
    """
    if (reader := READERS.get(path.suffix.lower())) is None:
        problem = f"the name does not end in {', '.join(READERS)}. Save the file in one of these formats."
        raise InputError(problem, file=name)
    text = read_text(path, name)
    refuse_fence(text, name)
    known = Columns(columns)
    rows = []
    for record in reader(text, name, known):
        row = record if isinstance(record, InputError) else _row(*record, name, known)
        if isinstance(row, InputError):
            if on_bad_row is None:
                raise row
            on_bad_row(row)
        elif row:
            rows.append(row)
    return rows


def _row(line: int, value: Any, name: str, columns: Columns) -> Row | InputError | None:
    if value is None or value == {}:
        return None
    try:
        if not isinstance(value, dict):
            raise ValueError(f"the row is {kind_of(value)}. Make it an object with named fields.")
        require_storable(value)
        return Row(line, columns.rename(value))
    except ValueError as error:
        return InputError(str(error), file=name, line=line)
