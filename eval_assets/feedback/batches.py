"""The rows of one file or call, on their way into the queue."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import kind_of, require_storable
from eval_assets.feedback.redaction import redact, redact_message
from eval_assets.files.csv_files import NoHeader
from eval_assets.files.mapping import ABSENT, outer_names, reach
from eval_assets.files.names import Columns, fold
from eval_assets.files.rows import Row, format_of, read_rows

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
        self.columns = list(dict.fromkeys([*outer_names(self._names.values()), *TIME_NAMES]))

    def apply(self, batch: Batch, *, strict: Collection[str] = ()) -> Batch:
        """Put the rows' fields under an event's names. The input and the `strict` fields must have columns."""
        present = {fold(column): column for column in batch.columns}
        names = dict(self._names)
        if "time" not in self._given and "time" not in present:
            names["time"] = next((name for name in TIME_NAMES if fold(name) in present), "time")
        used = {
            name: column
            for name, column in names.items()
            if any(fold(outer) in present for outer in outer_names([column]))
            and any(reach(row.fields, column) is not ABSENT for row in batch.rows)
        }
        for name in ("input", *(name.strip().lower() for name in strict)):
            if batch.rows and name not in used:
                column = names.get(name, name)
                cure = (
                    "--by NAME" if name == "extra" else f"--column {name}=NAME, or under `feedback.columns`"
                )
                found = ", ".join(list(present.values())[:40])
                problem = f'there is no column "{column}". The columns are: {found}. Name the right one with {cure}.'
                raise InputError(redact(problem), file=redact(batch.name))
        read = set(map(fold, outer_names(used.values())))
        batch.ignored = [redact(column) for folded, column in present.items() if folded not in read]
        for place, row in enumerate(batch.rows):
            values = {name: reach(row.fields, column) for name, column in used.items()}
            batch.rows[place] = Row(row.line, {k: None if v is ABSENT else v for k, v in values.items()})
        return batch


def read_batch(path: Path, name: str, columns: Collection[str]) -> Batch:
    """Read a file of feedback, setting bad rows aside."""
    try:
        batch = Batch(name, "row" if format_of(path) == ".parquet" else "line")
        batch.rows = read_rows(
            path,
            name,
            columns=columns,
            on_bad_row=lambda error: batch.reject(error.line, error.problem),
            only_known=True,
        )
        return batch
    except InputError as error:
        problem = redact_message(error.problem)
        if isinstance(error, NoHeader):
            first = redact(",".join(error.top_rows[0]))[:300]
            problem += f" The first line is: {first}. To keep your own names, give --column input=NAME."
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
