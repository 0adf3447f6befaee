"""The runs that stand for a suite's default branch."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from eval_assets.hashing import digest
from eval_assets.store.database import Database
from eval_assets.store.tables import trend

# Every kind but "run" makes its run the anchor.
Kind = Literal["run", "pin", "approved", "gain"]


@dataclass(frozen=True)
class TrendPoint:
    suite: str
    run_id: str
    kind: Kind
    note: str  # for an approved drop, its change
    commit: str | None
    committed: datetime
    depth: int  # the commit's number of ancestors, which orders commits of one second
    time: datetime


class Trend:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, point: TrendPoint) -> None:
        again = point.time.isoformat() if point.kind == "pin" else None  # a run may be pinned twice
        name = digest([point.run_id, point.kind, point.note, point.commit, again], 32)
        self._database.add(trend, [{"id": name, **vars(point)}])

    def hand_over(self, run_id: str, successor: str | None) -> None:
        """Give a run's points to another run, or with none, remove them."""
        change = trend.update().values(run_id=successor) if successor else trend.delete()
        with self._database.transaction() as connection:
            connection.execute(change.where(trend.c.run_id == run_id))

    def of(self, suite: str) -> list[TrendPoint]:
        """Oldest first."""
        return self._select(trend.c.suite == suite)

    def latest_pin(self, suite: str) -> TrendPoint | None:
        pins = self._select(trend.c.suite == suite, trend.c.kind == "pin")
        return max(pins, key=lambda pin: pin.time, default=None)

    def _select(self, *conditions: sa.ColumnElement[bool]) -> list[TrendPoint]:
        query = sa.select(*(column for column in trend.c if column.name != "id")).where(*conditions)
        rows = self._database.rows(query.order_by(trend.c.committed, trend.c.depth, trend.c.time))
        return [TrendPoint(*row) for row in rows]
