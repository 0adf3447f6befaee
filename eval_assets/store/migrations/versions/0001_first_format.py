"""The first format of the ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "eval_snapshots",
        sa.Column("version", sa.Text, primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.create_table(
        "eval_calls",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("record", sa.Text, nullable=False),
    )
    op.create_table(
        "eval_charges",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Text, nullable=False, index=True),
        sa.Column("suite", sa.Text, nullable=False),
        sa.Column("team", sa.Text),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("activity", sa.Text, nullable=False),
        sa.Column("model", sa.Text),
        sa.Column("calls", sa.BigInteger, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("cached_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("reasoning_tokens", sa.BigInteger, nullable=False),
        sa.Column("cost", sa.Double, nullable=False),
        sa.Column("unpriced_calls", sa.BigInteger, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
    )
    op.create_table(
        "eval_samples",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "eval_plans",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
    )
    op.create_table(
        "eval_runs",
        sa.Column("run_id", sa.Text, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("team", sa.Text),
        sa.Column("versions", sa.Text, nullable=False),
        sa.Column("sample", sa.BigInteger, nullable=False),
        sa.Column("draw", sa.Integer, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("commit", sa.Text),
        sa.Column("time", sa.DateTime, nullable=False),
    )
    op.create_table(
        "eval_run_notes",
        sa.Column("run_id", sa.Text, primary_key=True),
        sa.Column("notes", sa.Text, nullable=False),
    )
    op.create_table(
        "eval_trend",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("commit", sa.Text),
        sa.Column("committed", sa.DateTime, nullable=False),
        sa.Column("depth", sa.Integer, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
    )
    op.create_table(
        "eval_gates",
        sa.Column("gate_id", sa.Text, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("run_id", sa.Text, nullable=False, index=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("change", sa.Text, nullable=False),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
        sa.Column("reasons", sa.Text, nullable=False),
        sa.Column("terms", sa.Text, nullable=False),
        sa.Column("report", sa.Text, nullable=False),
    )
    op.create_table(
        "eval_reviews",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("gate_id", sa.Text, nullable=False),
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("change", sa.Text, nullable=False),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("by", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("by_author", sa.Boolean, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
        sa.Column("terms", sa.Text, nullable=False),
    )
    op.create_table(
        "eval_facts",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
    )
    op.create_table(
        "eval_shared",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("time", sa.DateTime),
    )
    op.create_table(
        "eval_feedback",
        sa.Column("suite", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("text_key", sa.Text, nullable=False),
        sa.Column("input", sa.Text, nullable=False),
        sa.Column("output", sa.Text, nullable=False),
        sa.Column("comment", sa.Text, nullable=False),
        sa.Column("metadata", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime),
        sa.Column("added", sa.DateTime, nullable=False),
    )
    op.create_table(
        "eval_set_aside",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False),
        sa.Column("place", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
    )
    op.create_table(
        "eval_curations",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("feedback_id", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("by", sa.Text, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("until", sa.DateTime),
        sa.Column("time", sa.DateTime, nullable=False),
    )
    op.create_table(
        "eval_embeddings",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "eval_clusters",
        sa.Column("suite", sa.Text, primary_key=True),
        sa.Column("ranked", sa.Text, nullable=False),
    )
