"""Give each kind of fact a table, and bring earlier runs, plans and clusters into today's form.

A new table holds the files of cases. A recorded call may now also hold fields that 0.2.0 cannot read.
"""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

from eval_assets.store.migrations.earlier_rows import FACTS, LATER_NOTES, Row, note_savings, place_of_fact
from eval_assets.store.tables import compact_json

revision = "0003"
down_revision = "0002"

BECOME_REGISTERS = {"eval_clusters": "ranked", "eval_coverage": "record", "eval_traffic_files": "bookmark"}
LONG_AGO = "2000-01-01 00:00:00.000000"


def upgrade() -> None:
    _split_facts()
    op.create_table(
        "eval_files",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    _create_register("eval_drawn_cases", ["suite", "run_id", "base_run_id", "metric"])
    for table, column in BECOME_REGISTERS.items():
        op.alter_column(table, column, new_column_name="value")
        op.add_column(table, sa.Column("time", sa.DateTime, nullable=False, server_default=LONG_AGO))
    _rewrite("eval_run_notes", "run_id", "notes", lambda notes: LATER_NOTES | notes)
    _rewrite("eval_plans", "key", "content", _plan)
    _rewrite("eval_clusters", "suite", "value", lambda ranked: list(map(_cluster, ranked)))
    note_savings(op.get_bind())


def _create_register(name: str, key: list[str]) -> sa.Table:
    return op.create_table(
        name,
        *(sa.Column(part, sa.Text, primary_key=True) for part in key),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
    )


def _split_facts() -> None:
    connection = op.get_bind()
    tables = {name: _create_register(name, key) for name, key in FACTS.values()}
    facts = sa.table("eval_facts", sa.column("key"), sa.column("value"), sa.column("time", sa.DateTime))
    shared = sa.table("eval_shared", sa.column("kind"), sa.column("key"))
    for old_key, value, time in connection.execute(facts.select()).all():
        name, parts = place_of_fact(old_key)
        connection.execute(tables[name].insert(), {**parts, "value": value, "time": time})
        mark = shared.update().filter_by(kind=facts.name, key=old_key)
        connection.execute(mark.values(kind=name, key="/".join(parts.values())))
    op.drop_table(facts.name)


def _rewrite(name: str, key: str, column: str, change: Callable[[Any], Any]) -> None:
    """Change the JSON in a column, one row at a time, since all of it may not fit in memory."""
    connection, table = op.get_bind(), sa.table(name, sa.column(key), sa.column(column))
    for each in connection.scalars(sa.select(table.c[key])).all():
        old = json.loads(connection.scalars(sa.select(table.c[column]).where(table.c[key] == each)).one())
        if (new := change(old)) != old:
            connection.execute(table.update().where(table.c[key] == each).values({column: compact_json(new)}))


def _plan(content: Row) -> Row:
    """Format 0001 had one form for every plan. Of a gate it kept too little to make it again."""
    if "only_calibrates" not in content or content["base"]:
        return content
    suite = {**content, "name": content["suite"]}
    plan = {"key": content["key"], "suite": suite, "sample_number": content["sample_number"]}
    return {**content, "kind": "calibration" if content["only_calibrates"] else "run", "plan": plan}


def _cluster(cluster: Row) -> Row:
    """An earlier cluster has one similarity for all of its members."""
    of_all = cluster["nearest_case"]["similarity"] if cluster["nearest_case"] else 0
    return cluster | {"similarities": cluster.get("similarities") or [of_all] * len(cluster["members"])}
