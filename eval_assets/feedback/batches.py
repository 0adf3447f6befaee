"""The rows of one file or call, on their way into the queue."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import MEGABYTE, Cell, kind_of, require_storable
from eval_assets.feedback.redaction import redact, redact_message
from eval_assets.files.names import Columns, fold
from eval_assets.files.rows import READERS, Row, read_rows
from eval_assets.files.text_files import MAX_FILE_BYTES

SUFFIXES = (*READERS, ".parquet")
FIELDS = ("id", "input", "output", "source", "comment", "time")
TIME_NAMES = ("timestamp", "created_at", "date")


@dataclass(frozen=True)
class Rejection:
    """Where a row that was set aside stood, and what is wrong with it."""

    place: str
    reason: str


@dataclass
class Batch:
    """The readable rows of one file or call, and the rejected ones."""

    name: str
    unit: str = "line"
    rows: list[Row] = field(default_factory=list)
    rejected: list[tuple[int, Rejection]] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # columns that are not stored

    def reject(self, line: int | None, reason: str) -> None:
        """Set a row aside, with its place and reason redacted."""
        place = redact(f"{self.name}, {self.unit} {line}")
        self.rejected.append((line or 0, Rejection(place, redact_message(reason))))

    @property
    def rejections(self) -> list[Rejection]:
        return [rejection for _, rejection in sorted(self.rejected, key=lambda pair: pair[0])]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.fields))


class Layout:
    """Which column holds each field of an event."""

    def __init__(self, columns: Mapping[str, str], extra: str | None = None) -> None:
        """`extra` is one more column to keep, under the name `extra`."""
        self._given = {name.strip().lower(): column for name, column in columns.items()}
        if unknown := [name for name in self._given if name not in FIELDS]:
            raise InputError(f'An event has no field "{unknown[0]}". Map one of: {", ".join(FIELDS)}.')
        self._given |= {"extra": extra} if extra else {}
        taken = {fold(column) for column in columns.values()}
        self._names = {name: name for name in FIELDS if name not in taken} | self._given
        self.columns = list(dict.fromkeys([*self._names.values(), *TIME_NAMES]))

    def apply(self, batch: Batch, *, strict: Collection[str] = ()) -> Batch:
        """Put the rows' fields under an event's names. The input and the `strict` fields must have columns."""
        present = {fold(column): column for column in batch.columns}
        names = dict(self._names)
        if "time" not in self._given and "time" not in present:
            names["time"] = next((name for name in TIME_NAMES if fold(name) in present), "time")
        for name in ("input", *(name.strip().lower() for name in strict)):
            if batch.rows and fold(column := names.get(name, name)) not in present:
                cure = (
                    "--by NAME" if name == "extra" else f"--column {name}=NAME, or under `feedback.columns`"
                )
                found = ", ".join(list(present.values())[:40])
                problem = f'there is no column "{column}". The columns are: {found}. Name the right one with {cure}.'
                raise InputError(redact(problem), file=redact(batch.name))
        used = {name: present[fold(column)] for name, column in names.items() if fold(column) in present}
        batch.ignored = [redact(column) for column in present.values() if column not in used.values()]
        batch.rows = [
            Row(row.line, {name: row.fields.get(column) for name, column in used.items()})
            for row in batch.rows
        ]
        return batch


def read_batch(path: Path, name: str, columns: Collection[str]) -> Batch:
    """Read a file of feedback, setting bad rows aside."""
    try:
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"the name does not end in {', '.join(SUFFIXES)}. Save it in such a format.")
        if path.suffix.lower() == ".parquet":
            return batch_of(_parquet_rows(path, name, Columns(columns)), name, columns)
        batch = Batch(name)
        batch.rows = read_rows(
            path, name, columns=columns, on_bad_row=lambda error: batch.reject(error.line, error.problem)
        )
        return batch
    except InputError as error:
        problem = redact_message(error.problem)
        if problem.startswith("no row names any"):
            problem += f" {_first_line(path)} To keep your own names, give --column input=NAME."
        raise InputError(problem, file=redact(name), line=error.line) from None


def batch_of(records: Iterable[Any], name: str, columns: Collection[str]) -> Batch:
    """Make a batch from dicts, numbered from 1, setting bad ones aside."""
    batch, known = Batch(name, "row"), Columns(columns)
    for number, record in enumerate(records, start=1):
        try:
            if not isinstance(record, Mapping):
                raise ValueError(f"the row is {kind_of(record)}. Make it an object with named fields.")
            require_storable(record)
            batch.rows.append(Row(number, known.rename({str(key): item for key, item in record.items()})))
        except ValueError as error:
            batch.reject(number, str(error))
    return batch


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8-sig") as file:
        return f"The first line is: {redact(file.readline().strip())[:300]}."


def _parquet_rows(path: Path, name: str, columns: Columns) -> Iterator[dict[str, Any]]:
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
