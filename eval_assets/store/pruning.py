"""Removing runs from the ledger."""

from collections.abc import Collection
from dataclasses import dataclass

from eval_assets.store import tables
from eval_assets.store.database import Database, in_batches


@dataclass(frozen=True)
class Removal:
    runs: Collection[str]
    draws: Collection[str]  # their extra samples
    calls: Collection[str]
    snapshots: Collection[str]
    plans: Collection[str]


def remove(database: Database, removal: Removal) -> None:
    """All of it or none."""
    keyed = (
        (tables.runs.c.run_id, [*removal.runs, *removal.draws]),
        (tables.run_notes.c.run_id, [*removal.runs, *removal.draws]),
        (tables.calls.c.key, removal.calls),
        (tables.snapshots.c.version, removal.snapshots),
        (tables.plans.c.key, removal.plans),
    )
    with database.transaction() as connection:
        for column, keys in keyed:
            for batch in in_batches(sorted(keys)):
                connection.execute(column.table.delete().where(column.in_(batch)))
