"""The ledger's tables. Their names have a prefix so that Dagster can share the database."""

import json
import re
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

compact_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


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


metadata = sa.MetaData()

snapshots = sa.Table(
    "eval_snapshots",
    metadata,
    sa.Column("version", sa.Text, primary_key=True),
    sa.Column("content", Json, nullable=False),
)

calls = sa.Table(
    "eval_calls",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("record", Json, nullable=False),
)

# Running sums, one row for each piece of work, model and day, raised in the transaction that records a call.
charges = sa.Table(
    "eval_charges",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("run_id", Name, nullable=False, index=True),
    sa.Column("suite", Name, nullable=False),
    sa.Column("team", Name),
    sa.Column("purpose", sa.Text, nullable=False),
    sa.Column("activity", sa.Text, nullable=False),
    sa.Column("model", Name),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("cached_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("reasoning_tokens", sa.BigInteger, nullable=False),
    sa.Column("cost", sa.Double, nullable=False),
    sa.Column("unpriced_calls", sa.BigInteger, nullable=False),
    sa.Column("time", Time, nullable=False),
)

samples = sa.Table(
    "eval_samples",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("suite", Name, nullable=False, index=True),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("number", sa.BigInteger, nullable=False),
)

plans = sa.Table(
    "eval_plans",
    metadata,
    sa.Column("key", Name, primary_key=True),
    sa.Column("content", Json, nullable=False),
    sa.Column("time", Time, nullable=False),
)

runs = sa.Table(
    "eval_runs",
    metadata,
    sa.Column("run_id", Name, primary_key=True),
    sa.Column("suite", Name, nullable=False, index=True),
    sa.Column("team", Name),
    sa.Column("versions", Json, nullable=False),
    sa.Column("sample", sa.BigInteger, nullable=False),
    sa.Column("draw", sa.Integer, nullable=False),
    sa.Column("score", sa.Double),
    sa.Column("summary", Json, nullable=False),
    sa.Column("commit", Name),
    sa.Column("time", Time, nullable=False),
)

# Apart from `runs`, so that a list of runs never reads what grows with the golden set.
run_notes = sa.Table(
    "eval_run_notes",
    metadata,
    sa.Column("run_id", Name, primary_key=True),
    sa.Column("notes", Json, nullable=False),
)

trend = sa.Table(
    "eval_trend",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("suite", Name, nullable=False, index=True),
    sa.Column("run_id", Name, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("note", Name, nullable=False),
    sa.Column("commit", Name),
    sa.Column("committed", Time, nullable=False),
    sa.Column("depth", sa.Integer, nullable=False),
    sa.Column("time", Time, nullable=False),
)

gates = sa.Table(
    "eval_gates",
    metadata,
    sa.Column("gate_id", Name, primary_key=True),
    sa.Column("suite", Name, nullable=False, index=True),
    sa.Column("run_id", Name, nullable=False, index=True),
    sa.Column("source", Name, nullable=False),
    sa.Column("change", Name, nullable=False),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("time", Time, nullable=False),
    sa.Column("reasons", Json, nullable=False),
    sa.Column("terms", Json, nullable=False),
    sa.Column("report", Json, nullable=False),
)

reviews = sa.Table(
    "eval_reviews",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("gate_id", Name, nullable=False),
    sa.Column("run_id", Name, nullable=False),
    sa.Column("suite", Name, nullable=False, index=True),
    sa.Column("change", Name, nullable=False),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("by", Name, nullable=False),
    sa.Column("reason", Json, nullable=False),
    sa.Column("by_author", sa.Boolean, nullable=False),
    sa.Column("time", Time, nullable=False),
    sa.Column("terms", Json, nullable=False),
)

facts = sa.Table(
    "eval_facts",
    metadata,
    sa.Column("key", Name, primary_key=True),
    sa.Column("value", Json, nullable=False),
    sa.Column("time", Time, nullable=False),
)

# The rows and packs that the data branch has.
shared = sa.Table(
    "eval_shared",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("key", Name, primary_key=True),
    sa.Column("time", Time),
)

feedback = sa.Table(
    "eval_feedback",
    metadata,
    sa.Column("suite", Name, primary_key=True),
    sa.Column("id", Name, primary_key=True),
    sa.Column("source", Name, nullable=False),
    sa.Column("text_key", sa.Text, nullable=False),
    sa.Column("input", Json, nullable=False),
    sa.Column("output", Json, nullable=False),
    sa.Column("comment", Json, nullable=False),
    sa.Column("metadata", Json, nullable=False),
    sa.Column("time", Time),
    sa.Column("added", Time, nullable=False),
)

set_aside = sa.Table(
    "eval_set_aside",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("suite", Name, nullable=False),
    sa.Column("place", Json, nullable=False),
    sa.Column("reason", Json, nullable=False),
    sa.Column("time", Time, nullable=False),
)

curations = sa.Table(
    "eval_curations",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("suite", Name, nullable=False, index=True),
    sa.Column("feedback_id", Name, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("by", Json, nullable=False),
    sa.Column("note", Json, nullable=False),
    sa.Column("until", Time),
    sa.Column("time", Time, nullable=False),
)

embeddings = sa.Table(
    "eval_embeddings",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)

clusters = sa.Table(
    "eval_clusters",
    metadata,
    sa.Column("suite", Name, primary_key=True),
    sa.Column("ranked", Json, nullable=False),
)

traffic = sa.Table(
    "eval_traffic",
    metadata,
    sa.Column("suite", Name, primary_key=True),
    sa.Column("id", Name, primary_key=True),
    sa.Column("input", Json, nullable=False),
    sa.Column("output", Json, nullable=False),
    sa.Column("context", Json, nullable=False),
    sa.Column("tool_calls", Json, nullable=False),
    sa.Column("model", Name),
    sa.Column("time", Time, nullable=False),
    sa.Column("arrived", Time, nullable=False, index=True),
    sa.Column(
        "changed", Time, nullable=False, index=True, default=now
    ),  # a trace's later spans change its row
    sa.Index("ix_eval_traffic_time", "suite", "time"),
)

labels = sa.Table(
    "eval_labels",
    metadata,
    sa.Column("suite", Name, primary_key=True),
    sa.Column("metric", Name, primary_key=True),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("rows", Json, nullable=False),
    sa.Column("time", Time, nullable=False),
)

coverage = sa.Table(
    "eval_coverage",
    metadata,
    sa.Column("suite", Name, primary_key=True),
    sa.Column("record", Json, nullable=False),
)

traffic_steps = sa.Table(
    "eval_traffic_steps",
    metadata,
    sa.Column("suite", Name, primary_key=True),
    sa.Column("trace_id", Name, primary_key=True),
    sa.Column("key", Name, primary_key=True),
    sa.Column("content", Json, nullable=False),
    sa.Column("arrived", Time, nullable=False),
    sa.Column("response_id", Name),
    sa.Index("ix_eval_traffic_steps_arrived", "suite", "arrived"),
    sa.Index("ix_eval_traffic_steps_response", "suite", "response_id"),
)

traffic_pruned = sa.Table(
    "eval_traffic_pruned",
    metadata,
    sa.Column("suite", Name, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
)

traffic_files = sa.Table(
    "eval_traffic_files",
    metadata,
    sa.Column("suite", Name, primary_key=True),
    sa.Column("file", sa.Text, primary_key=True),
    sa.Column("bookmark", Json, nullable=False),
)

production_scores = sa.Table(
    "eval_production_scores",
    metadata,
    sa.Column("suite", Name, primary_key=True),
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("revision", sa.Integer, primary_key=True),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("sampled", sa.BigInteger, nullable=False),
    sa.Column("metrics", Json, nullable=False),
    sa.Column("time", Time, nullable=False),
    sa.Column("findings", Json, nullable=False),
    sa.Column("problem", sa.Text),
    sa.Column("error", Name),
    sa.Column("scope", sa.Text, nullable=False),
)
