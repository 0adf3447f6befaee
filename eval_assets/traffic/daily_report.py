"""A suite's daily scores and its coverage, as the store holds them. Rendering comes last, in `reports`."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise
from statistics import median_low
from typing import Any, Self

from eval_assets.core.errors import ExitCode
from eval_assets.stats.alerts import BASELINE_DAYS
from eval_assets.store.production import DayScore
from eval_assets.store.store import Store
from eval_assets.store.tables import now
from eval_assets.traffic.coverage import Coverage, stored_coverage

LONGEST_SILENCE = 3  # days after the last traffic, which allows for a weekend
NOT_APPLICABLE = (
    "No metric applies, since no sampled row has context. Log it, or add a metric that needs none."
)


@dataclass(frozen=True)
class MonitorReport:
    """What `monitor` found."""

    suite: str
    scores: list[DayScore]  # oldest first
    coverage: Coverage | None
    waiting: list[DayScore]  # the days that a further `monitor` would try again
    future_rows: int
    silent_since: date | None  # the last day with traffic, if the feed has stopped

    @classmethod
    def of(cls, store: Store, suite: str) -> Self:
        """Read a suite's report from the store."""
        scores, counts = store.production.of(suite), store.traffic.days(suite)
        waiting = [
            each
            for each in scores
            if each.problem and counts.get(each.day, 0) >= (each.rows if each.revision else 1)
        ]
        future_rows = sum(rows for day, rows in counts.items() if day > now().date())
        silent_since = _silent_since(sorted({*counts, *(each.day for each in scores)}))
        return cls(suite, scores, stored_coverage(store, suite), waiting, future_rows, silent_since)

    @cached_property
    def metrics(self) -> list[str]:
        """The metrics that have a score on any day, in the order of the latest."""
        listed = dict.fromkeys(name for day in reversed(self.scores) for name in day.metrics)
        scored = {name for day in self.scores for name, metric in day.metrics.items() if metric.scored}
        return [name for name in listed if name in scored]

    @cached_property
    def days(self) -> list[dict[str, Any]]:
        """Each day as `monitor --json` prints it."""
        return list(map(self._day, self.scores))

    @cached_property
    def drops(self) -> dict[str, DayScore]:
        """For each metric that has dropped and not yet recovered, the latest day on which it alerted."""
        drops: dict[str, DayScore] = {}
        for day in self.scores:
            if day.metrics:  # a metric that is no longer monitored could never recover
                drops = {name: drop for name, drop in drops.items() if name in day.metrics}
            for name, metric in day.metrics.items():
                if name in day.alerts:
                    drops[name] = day
                elif metric.scored and not day.of_metric(name)["unrecovered"]:
                    drops.pop(name, None)
        return drops

    @property
    def uncompared(self) -> list[str]:
        """The metrics of the latest day whose earlier days were all scored by another yardstick."""
        if not self.scores:
            return []
        *earlier, latest = self.scores
        known = {name for day in earlier for name, metric in day.metrics.items() if metric.scored}
        scored = [name for name, metric in latest.metrics.items() if metric.scored]
        return [name for name in scored if name in known and name not in latest.findings]

    @property
    def alert(self) -> bool:
        """Whether a metric has dropped and not yet recovered, or the feed has stopped."""
        return bool(self.drops or self.silent_since)

    @property
    def exit_code(self) -> ExitCode:
        if self.alert:
            return ExitCode.BLOCKED
        # A few rows that no judge will ever grade must not fail the command for weeks.
        is_open = any(not day.revision for day in self.waiting)
        is_measured = self.days and not (self.days[-1]["problem"] or self.uncompared)
        return ExitCode.DONE if is_measured and not is_open else ExitCode.NO_ANSWER

    def to_json(self) -> dict[str, Any]:
        """Describe the report as `monitor --json` prints it."""
        return {
            "suite": self.suite,
            "alert": self.alert,
            "silent_since": self.silent_since and self.silent_since.isoformat(),
            "days": self.days,
            "coverage": self.coverage and self.coverage.to_json(),
        }

    def _day(self, day: DayScore) -> dict[str, Any]:
        metrics = {name: day.of_metric(name) for name in day.metrics}
        first = next((name for name in metrics if metrics[name]["scored"]), None)
        problem = " ".join(filter(None, [day.problem, day.error]))
        return {
            "day": day.day.isoformat(),
            "rows": day.rows,
            "sampled": day.sampled,
            **{key: metrics[first][key] if first else None for key in ("score", "low", "high")},
            "alert": bool(day.alerts),
            "metric": first,
            "metrics": metrics,
            "revision": day.revision,
            "problem": problem or (None if first else NOT_APPLICABLE),
        }


def _silent_since(days: list[date]) -> date | None:
    """Give the last of these days with traffic, if it is longer ago than the feed's usual pauses explain."""
    today = now().date()
    if not (recent := [day for day in days if day <= today][-BASELINE_DAYS:]):
        return None
    usual_pause = median_low([(later - earlier).days for earlier, later in pairwise(recent)] or [1])
    return recent[-1] if (today - recent[-1]).days > max(LONGEST_SILENCE, 2 * usual_pause) else None
