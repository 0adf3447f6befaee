"""The daily scores of production traffic, and the recorded calls behind them.

Scores hold no text of traffic, and outlive it. A judge's reason or an error may quote a row, so those are
filed under their day's `scope`, which ends when the day's first row is pruned.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from eval_assets.core.hashing import digest
from eval_assets.store.calls import Call, Calls, Charge
from eval_assets.store.database import Database, Repository
from eval_assets.store.tables import calls, day_of, table_of
from eval_assets.store.traffic import traffic

SCOPES = "traffic/"  # how each scope starts. No other call's key has a slash.
SCOPE_LENGTH = len(SCOPES) + 16


@dataclass(frozen=True)
class MetricScore:
    """One metric on one day. Rows that it does not apply to are in neither count."""

    yardstick: str  # the version of what scored it
    scored: int
    errors: int
    score: float | None = None  # None if it applies to no row
    low: float | None = None
    high: float | None = None
    variance: float = 0.0
    failed: list[str] = field(default_factory=list)  # ids of rows


@dataclass(frozen=True)
class DayScore:
    """One day of a suite's traffic. Scoring it again adds a revision; revision 0 has no score yet."""

    suite: str
    day: date
    revision: int
    rows: int  # that the day had then
    sampled: int
    metrics: dict[str, MetricScore]
    time: datetime
    # The rest may change within a revision.
    findings: dict[str, dict[str, Any]] = field(default_factory=dict)  # by metric, the fields of a `Finding`
    problem: str | None = None  # why the latest attempt left work to do
    error: str | None = None  # the first error of that attempt
    scope: str = ""

    @property
    def alerts(self) -> list[str]:
        """The metrics that have dropped."""
        return [name for name in self.metrics if self.findings.get(name, {}).get("alert")]

    @property
    def failed(self) -> list[str]:
        """The ids of the rows that fail any metric."""
        return sorted({id for metric in self.metrics.values() for id in metric.failed})

    def of_metric(self, name: str) -> dict[str, Any]:
        """Give one metric's figures with its finding."""
        figures = {key: value for key, value in vars(self.metrics[name]).items() if key != "variance"}
        return {
            **figures,
            "baseline": None,
            "alert": False,
            "unrecovered": False,
            **self.findings.get(name, {}),
        }


production_scores = table_of(
    DayScore, "eval_production_scores", ["suite", "day", "revision"], revision=sa.Integer
)


class ProductionScores(Repository):
    """Each suite's daily scores."""

    def of(self, suite: str) -> list[DayScore]:
        """List the latest revision of each of a suite's days, oldest first."""
        return list({each.day: each for each in self._select(production_scores.c.suite == suite)}.values())

    def rows(self) -> list[dict[str, Any]]:
        """List every suite's scores as flat rows, one for each day, revision and metric."""
        found = self._select(sa.true())
        latest = {(each.suite, each.day): each.revision for each in found}
        return [
            {name: getattr(each, name) for name in ("suite", "day", "revision", "rows", "sampled", "time")}
            | {"is_latest": each.revision == latest[each.suite, each.day], "metric": metric}
            | each.of_metric(metric)
            for each in found
            for metric in each.metrics
        ]

    def keep(self, score: DayScore) -> None:
        """Add a revision. Of one that is there already, only the fields that may change are written."""
        row, database = asdict(score), self._database
        changing = {name: row[name] for name in ("findings", "problem", "error", "scope")}
        insert = database.insert(production_scores).values(row)
        database.execute(
            insert.on_conflict_do_update(index_elements=production_scores.primary_key, set_=changing)
        )

    def scopes(self) -> dict[tuple[str, date], str]:
        """Name the scope of each suite's day that has traffic. Pruning takes the earliest arrivals first."""
        day = day_of(traffic.c.time)
        query = sa.select(traffic.c.suite, day, sa.func.min(traffic.c.arrived)).group_by(traffic.c.suite, day)
        return {
            (suite, day): SCOPES + digest([suite, str(day), str(first)], SCOPE_LENGTH - len(SCOPES))
            for suite, day, first in self._database.rows(query)
        }

    def calls_in(self, scope: str) -> Calls:
        """Give the recorded calls of one scope."""
        return _ScopedCalls(self._database, scope)

    def forget_pruned(self) -> None:
        """Delete the calls and the errors that may quote pruned traffic."""
        live, scores = list(self.scopes().values()), production_scores
        is_stale = sa.func.substr(calls.c.key, 1, SCOPE_LENGTH).not_in(live)
        with self._database.transaction() as connection:
            connection.execute(calls.delete().where(calls.c.key.startswith(SCOPES), is_stale))
            has_text = scores.c.error.is_not(None) & scores.c.scope.not_in(live)
            connection.execute(scores.update().where(has_text).values(error=None))

    def _select(self, condition: sa.ColumnElement[bool]) -> list[DayScore]:
        query = sa.select(production_scores).where(condition).order_by(*production_scores.primary_key)
        return [
            DayScore(
                **{**row._mapping, "metrics": {name: MetricScore(**m) for name, m in row.metrics.items()}}
            )
            for row in self._database.rows(query)
        ]


class _ScopedCalls(Calls):
    """No run can use these calls, so neither `prune` nor the data branch ever meets one."""

    def __init__(self, database: Database, scope: str) -> None:
        self._plain, self._scope = Calls(database), scope

    def find(self, keys: Collection[str]) -> dict[str, Call]:
        return self._unscoped(self._plain.find([self._scope + key for key in keys]))

    def record(self, answers: Mapping[str, Call], paid: Sequence[Charge]) -> dict[str, Call]:
        return self._unscoped(
            self._plain.record({self._scope + k: call for k, call in answers.items()}, paid)
        )

    def _unscoped(self, found: Mapping[str, Call]) -> dict[str, Call]:
        return {key.removeprefix(self._scope): call for key, call in found.items()}
