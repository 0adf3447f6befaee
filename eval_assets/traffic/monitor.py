"""Scoring each day of a suite's traffic: which days are due, their samples, their alerts and their failures."""

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from statistics import fmean, pvariance

from eval_assets.core.concurrency import run_async
from eval_assets.core.errors import RunStopped
from eval_assets.core.formatting import counted, snippet
from eval_assets.core.hashing import digest
from eval_assets.core.secrets import Secrets
from eval_assets.datasets.inspection import text_key
from eval_assets.feedback.event_rows import LONGEST_ID
from eval_assets.feedback.redaction import redact
from eval_assets.judge.self_judging import ids_of, refuse_self_judging
from eval_assets.project.config import Project
from eval_assets.project.yardsticks import measuring_connections, model_identity, read_yardstick
from eval_assets.runs.case_results import CaseResult
from eval_assets.runs.evaluator import Evaluator
from eval_assets.runs.served_judges import JudgeSwapped, again_if_swapped, with_served_judge
from eval_assets.stats.alerts import DailySample, find_alerts
from eval_assets.stats.intervals import mean_interval
from eval_assets.store.calls import Account
from eval_assets.store.feedback import Event
from eval_assets.store.production import DayScore, MetricScore
from eval_assets.store.store import Store
from eval_assets.store.tables import now
from eval_assets.store.traffic import TrafficRow
from eval_assets.traffic.metrics import TrafficMetric, traffic_metrics
from eval_assets.traffic.row_scoring import Results, reasons_by_row, score_rows

ACTIVITY = "monitor"
MOST_ERRORS = 0.05  # the share of a metric's rows; with more, the day has no score
# New rows displace some of a full sample, which costs calls. So a day must have grown by this factor.
GROWTH_TODAY, GROWTH_LATER = 2.0, 1.1


@dataclass(frozen=True)
class Monitoring:
    """What one `monitor` is asked to do."""

    project: Project
    suites: Sequence[str]
    budget: float | None = None  # in place of each suite's own
    rescore: bool = False  # also the days that another yardstick scored


def score_days(
    work: Monitoring, store: Store, suite: str, only: Collection[date] | None = None
) -> list[date]:
    """Score the days that are due, latest first, and bring the alerts up to date. Returns those days."""
    store.production.forget_pruned()
    monitor = _Monitor(work, store, suite)
    due = [day for day in monitor.due_days() if only is None or day in only]
    try:
        for day in due:
            monitor.score(day)
    finally:
        run_async(monitor.evaluator.connections.aclose())
        _update_findings(store, suite)
    return due


def event_id(row_id: str) -> str:
    """Name the feedback event of a failing row. A user's complaint about the row may have the row's own id."""
    name = f"traffic-{row_id}"
    return name if len(name) <= LONGEST_ID else f"traffic-{digest(row_id)}"


def event_of(row: TrafficRow, comment: str) -> Event:
    """Make the feedback event that puts a row before a curator."""
    return Event(
        suite=row.suite,
        id=event_id(row.id),
        source="traffic",
        text_key=text_key(row.input),
        input=row.input,
        output=row.output,
        comment=comment,
        metadata={},
        time=row.time,
        added=now(),
    )


class _Monitor:
    def __init__(self, work: Monitoring, store: Store, suite: str) -> None:
        self._work, self._store, self._suite = work, store, suite
        self._settings = work.project.settings(suite)
        self._metrics = self._read_metrics()
        if target := self._settings.target.model:
            work.project.model(target, "suites", suite, "target", "model")
            for judge in filter(None, (metric.scoring.judge for metric in self._metrics.values())):
                refuse_self_judging(ids_of(judge.model), ids_of(model_identity(work.project, target)))
        self._counts, self._scopes = store.traffic.days(suite), store.production.scopes()
        self._stored = {each.day: each for each in store.production.of(suite)}
        connections = measuring_connections(
            work.project, suite, read_yardstick(work.project, suite).yardstick
        )
        self.evaluator = Evaluator(store, connections, budget=work.budget or self._settings.budget)
        self._stopped: str | None = None

    def due_days(self) -> list[date]:
        """A day in the future waits, or one wrong clock would hide every later alert."""
        days = (day for day in reversed(self._counts) if (self._suite, day) in self._scopes)
        return [day for day in days if day <= now().date() and self._is_due(day)]

    def score(self, day: date) -> None:
        """Score one day, or note why it could not be."""
        ids = self._store.traffic.ids_on(self._suite, day)
        # By a hash of the id, so that neither the order of rows nor a few late ones change the sample much.
        chosen = heapq.nsmallest(self._settings.monitor.sample, ids, key=lambda id: digest([str(day), id]))
        scope = self._scopes[self._suite, day]
        stored = self._stored.get(day) or DayScore(self._suite, day, 0, len(ids), 0, {}, now())
        kept = replace(stored, problem=None, error=None, scope=scope)
        if not self._stopped:
            rows = self._store.traffic.find(self._suite, chosen)
            try:
                results = run_async(again_if_swapped(partial(self._results, day, rows, scope)))
            except RunStopped as stop:
                self._stopped = str(stop)
            else:
                self._queue(rows, reasons_by_row(results, self._metrics))
                self._store.production.keep(self._concluded(kept, len(ids), len(rows), results))
                return
        self._store.production.keep(replace(kept, problem="Scoring stopped.", error=_shown(self._stopped)))

    def _read_metrics(self) -> dict[str, TrafficMetric]:
        yardstick = read_yardstick(self._work.project, self._suite).yardstick
        return traffic_metrics(self._work.project, self._suite, with_served_judge(self._store, yardstick))

    def _is_due(self, day: date) -> bool:
        stored, rows = self._stored.get(day), self._counts[day]
        if stored is None or not stored.revision:
            return True
        versions = {name: metric.version for name, metric in self._metrics.items()}
        if versions != {name: metric.yardstick for name, metric in stored.metrics.items()}:
            if self._work.rescore or not any(metric.scored for metric in stored.metrics.values()):
                return True
        elif stored.problem and rows >= stored.rows:
            return True
        if rows > stored.rows and stored.sampled < self._settings.monitor.sample:
            return True
        return rows >= stored.rows * (GROWTH_TODAY if day == now().date() else GROWTH_LATER)

    async def _results(self, day: date, rows: Sequence[TrafficRow], scope: str) -> Results:
        account = Account(f"monitor-{self._suite}-{day}", self._suite, self._settings.team, ACTIVITY)
        try:
            return await score_rows(self.evaluator, rows, self._metrics, scope, account)
        except JudgeSwapped:
            self._metrics = self._read_metrics()
            raise

    def _concluded(self, stored: DayScore, rows: int, sampled: int, results: Results) -> DayScore:
        metrics = {name: _summary(results[name], metric.version) for name, metric in self._metrics.items()}
        errors = {each.id: each.reason for found in results.values() for each in found if each.score is None}
        if errors:
            self._stopped = self.evaluator.budget.refusal if self.evaluator.budget else None
            problem = f"{len(errors):,} of {counted(sampled, 'row')} ended in error."
            stored = replace(stored, problem=problem, error=_shown(self._stopped or errors[min(errors)]))
            if self._stopped or any(m.errors > MOST_ERRORS * (m.errors + m.scored) for m in metrics.values()):
                return stored
        if (stored.rows, stored.metrics) == (rows, metrics):
            return stored
        revised = replace(stored, revision=stored.revision + 1, time=now(), findings={})
        return replace(revised, rows=rows, sampled=sampled, metrics=metrics)

    def _queue(self, rows: Sequence[TrafficRow], reasons: Mapping[str, str]) -> None:
        """Queue the failing rows, but for those that a user has complained of already."""
        known = {event.id: event.text_key for event in self._store.feedback.find(reasons, self._suite)}
        failing = (row for row in rows if row.id in reasons and known.get(row.id) != text_key(row.input))
        self._store.feedback.add([event_of(row, redact(reasons[row.id])) for row in failing])


def _summary(results: Sequence[CaseResult], yardstick: str) -> MetricScore:
    scores = [each.score for each in results if each.score is not None]
    errors = len(results) - len(scores)
    if not scores:
        return MetricScore(yardstick, 0, errors)
    # The interval allows for any score that the rows in error might have had.
    low, high = mean_interval(scores + [0.0] * errors)[0], mean_interval(scores + [1.0] * errors)[1]
    failed = [each.id for each in results if each.status == "fail"]
    return MetricScore(yardstick, len(scores), errors, fmean(scores), low, high, pvariance(scores), failed)


def _update_findings(store: Store, suite: str) -> None:
    """Days are scored latest first, and may arrive late, so a day's baseline can come after its score."""
    days = store.production.of(suite)
    samples = [
        {
            name: DailySample(metric.scored, metric.score, metric.variance, metric.yardstick)
            for name, metric in day.metrics.items()
            if metric.score is not None
        }
        for day in days
    ]
    for day, found in zip(days, find_alerts(samples), strict=True):
        findings = {name: vars(finding) for name, finding in found.items()}
        if findings != day.findings:
            store.production.keep(replace(day, findings=findings))


def _shown(error: str) -> str:
    return snippet(Secrets().scrub(error), 500)
