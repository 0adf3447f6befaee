"""The ledger's tables. Their names have a prefix so that Dagster can share the database.

A table whose rows are all of one record stands beside that record, and `table_of` makes it from the fields.
"""

import json
import re
from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

compact_json = json.JSONEncoder(
    separators=(",", ":"), check_circular=False, default=to_jsonable_python
).encode


class Json(sa.TypeDecorator[Any]):
    """JSON as ASCII text, which both databases hold whatever characters a model wrote."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return compact_json(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class Name(sa.TypeDecorator[str]):
    """Users' text that is searched by. Postgres holds no NUL, and neither database half a surrogate pair."""

    impl = sa.Text
    cache_ok = True
    _UNSTORABLE = re.compile("[\0\1\ud800-\udfff]")
    _ESCAPED = re.compile("\1(.{4})")

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and self._UNSTORABLE.sub(lambda found: f"\1{ord(found[0]):04x}", value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and self._ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)


class Time(sa.TypeDecorator[datetime]):
    """UTC, kept without a zone because SQLite has none."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    """Return the time in UTC."""
    return datetime.now(UTC)


def day_of(column: sa.Column[datetime]) -> sa.ColumnElement[date]:
    """Give the date in UTC of a column of times."""
    return sa.func.date(column, type_=sa.Date)


def on_day(column: sa.Column[datetime], day: date) -> sa.ColumnElement[bool]:
    """Match the times of one day, in a form that an index can serve."""
    start = datetime.combine(day, time(), UTC)
    return (column >= start) & (column < start + timedelta(days=1))


metadata = sa.MetaData()
REGISTERS: dict[sa.Table, bool] = {}  # and whether each is shared
COLUMN_TYPES = {
    str: Name,
    int: sa.BigInteger,
    float: sa.Double,
    bool: sa.Boolean,
    datetime: Time,
    date: sa.Date,
}


def table(
    name: str,
    keys: Collection[str],
    /,
    *,
    index: Collection[str] = (),
    null: Collection[str] = (),
    **types: Any,
) -> sa.Table:
    """Make a table with columns of these types. Only those in `null` may be empty."""
    columns = (
        sa.Column(each, kind, primary_key=each in keys, index=each in index, nullable=each in null)
        for each, kind in types.items()
    )
    return sa.Table(name, metadata, *columns)


def table_of(
    record: type, name: str, keys: Collection[str], index: Collection[str] = (), **more: Any
) -> sa.Table:
    """Make a table with a column for each field of a record. `more` adds columns, or gives a field another type."""
    hints = record.__annotations__
    types = {field: _column_type(hint) for field, hint in hints.items()} | more
    null = [field for field, hint in hints.items() if NoneType in get_args(hint) and types[field] is not Json]
    return table(name, keys, index=index, null=null, **types)


def _column_type(hint: Any) -> Any:
    plain = (kind for python, kind in COLUMN_TYPES.items() if hint in (python, python | None))
    return Name if get_origin(hint) == Literal else next(plain, Json)


def register(name: str, *keys: str, is_shared: bool = True) -> sa.Table:
    """Make the table of a `Register`. A shared one goes to the data branch, where the later value wins."""
    types: dict[str, Any] = dict.fromkeys(keys, Name)
    made = table(name, keys, **types, value=Json, time=Time)
    REGISTERS[made] = is_shared
    return made


calibrations = register("eval_calibrations", "suite", "judge", "rubric", "labels")
bridges = register("eval_bridges", "suite", "old_judge", "old_rubric", "new_judge", "new_rubric")
served_judges = register("eval_served_judges", "model")
mixed_models = register("eval_mixed_models", "mismatch")
replaced_labels = register("eval_replaced_labels", "suite", "label")
comparisons = register("eval_comparisons", "suite", "id")
experiments = register("eval_experiments", "run_id")
run_labels = register("eval_run_labels", "run_id")
commit_subjects = register("eval_commit_subjects", "commit")
pin_requests = register("eval_pin_requests", "suite")
postings = register("eval_postings", "source", "commit")
unvouched = register("eval_unvouched", "source")
closed_sources = register("eval_closed_sources", "source")
abandoned_sources = register("eval_abandoned_sources", "source")
settings = register("eval_settings", "name")
moved_ledgers = register("eval_moved_ledgers", "file_hash", is_shared=False)
case_moves = register("eval_case_moves", "base_run_id", "compared", is_shared=False)
drawn_cases = register("eval_drawn_cases", "suite", "run_id", "base_run_id", "metric", is_shared=False)
clusters = register("eval_clusters", "suite", is_shared=False)
coverage = register("eval_coverage", "suite", is_shared=False)
traffic_files = register("eval_traffic_files", "suite", "file", is_shared=False)

snapshots = table("eval_snapshots", ["version"], version=sa.Text, content=Json)
calls = table("eval_calls", ["key"], key=sa.Text, record=Json)
samples = table(
    "eval_samples", ["id"], index=["suite"], id=Name, suite=Name, subject=sa.Text, number=sa.BigInteger
)
plans = table("eval_plans", ["key"], key=Name, content=Json, time=Time)
# Apart from the runs, so that a list of them never reads what grows with the golden set.
run_notes = table("eval_run_notes", ["run_id"], run_id=Name, notes=Json)
# The rows and packs that the data branch has.
shared = table("eval_shared", ["kind", "key"], null=["time"], kind=sa.Text, key=Name, time=Time)
embeddings = table("eval_embeddings", ["key"], key=sa.Text, vector=sa.LargeBinary)
files = table("eval_files", ["sha256"], sha256=sa.Text, content=sa.LargeBinary)
labels = table(
    "eval_labels", ["suite", "metric"], suite=Name, metric=Name, version=sa.Text, rows=Json, time=Time
)
traffic_pruned = table("eval_traffic_pruned", ["suite", "key"], suite=Name, key=sa.Text)
