"""The daily scores of production traffic, and their schedule."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import Any

import dagster as dg
from pydantic import Field

from eval_assets.core.errors import EvalAssetsError, InputError
from eval_assets.core.hashing import digest
from eval_assets.defs.instance import run_in_process
from eval_assets.defs.resources import alone, check, check_specs, explained, shown_upstream, table
from eval_assets.defs.series import Launch, hand_over
from eval_assets.defs.traffic_assets import traffic
from eval_assets.project.config import Project
from eval_assets.project.opening import open_project, open_store
from eval_assets.store.production import DayScore
from eval_assets.store.store import Store
from eval_assets.store.tables import now
from eval_assets.traffic.coverage import measure_coverage
from eval_assets.traffic.daily_report import MonitorReport
from eval_assets.traffic.intake import take_in
from eval_assets.traffic.monitor import Monitoring, score_days

NAME = "production_scores"
FIRST_DAY = date(2020, 1, 1)  # an earlier day is scored too, but has no partition
days = dg.DailyPartitionsDefinition(start_date=FIRST_DAY.isoformat(), timezone="UTC", end_offset=1)


class DaysConfig(dg.Config):
    """Which days to score. By default they are the run's partitions."""

    catch_up: bool = Field(False, description="Score every day that is due.")
    as_stored: bool = Field(False, description="Score nothing, and show what an earlier run scored.")


@dg.resource(
    required_resource_keys={"store"}, description="The suites with traffic, with their drop folders read."
)
def monitored_suites(context: dg.InitResourceContext) -> Callable[[], Monitoring]:
    """Open the project at its first use, so that a fault in it fails a step, with a message."""

    def open_work() -> Monitoring:
        store = context.resources.store
        project = open_project(store_folder=store.path)
        names = _watched(project, store)
        for suite in names:
            take_in(project, store, suite)
        return Monitoring(project, names)

    return open_work


@dg.asset(
    partitions_def=days,
    group_name="production",
    code_version="1",
    deps=[shown_upstream("traffic")],
    check_specs=check_specs(NAME, "no_drop", "scored", "has_traffic", partitions=days),
)
def production_scores(
    context: dg.AssetExecutionContext,
    config: DaysConfig,
    store: dg.ResourceParam[Store],
    monitoring: dg.ResourceParam[Callable[[], Monitoring]],
) -> Iterator[dg.MaterializeResult[Any]]:
    """The score of a sample of each day's traffic, on the metrics that need no reference."""
    own = set(map(date.fromisoformat, context.partition_keys))
    with explained():
        work = monitoring()
        tried = own if config.as_stored else _score(work, store, None if config.catch_up else own)
    reports = [MonitorReport.of(store, suite) for suite in work.suites]
    scores = [each for report in reports for each in report.scores]
    # A range of partitions would also claim the days between, which may be years with no traffic.
    others = {each.day for each in scores if each.revision and each.day >= FIRST_DAY} & tried - own
    hand_over(
        context,
        store,
        [Launch(job="monitor", partition=str(day), config=AS_STORED) for day in sorted(others)],
    )
    ours = [each for each in scores if each.day in own]
    checked = [each for each in scores if each.day >= min(own)] if config.catch_up else ours
    alerts = [(name, each) for each in checked for name in each.alerts]
    if config.catch_up:
        alerts += [drop for report in reports for drop in report.drops.items() if drop not in alerts]
    drops = [f"{each.suite} {each.day} {name}" for name, each in alerts]
    ids = [id for name, each in alerts for id in each.metrics[name].failed]
    silent = [f"{each.suite} since {each.silent_since}" for each in reports if each.silent_since]
    unfinished = [f"{e.suite} {e.day}: {e.problem}" for e in scores if e.problem and e.day in tried]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(digest([[e.suite, str(e.day), e.revision] for e in ours])),
        metadata=_metadata(ours),
        check_results=[
            check(NAME, "no_drop", not drops, drops=drops, ids=list(dict.fromkeys(ids))),
            check(NAME, "scored", not unfinished, unfinished=unfinished),
            check(NAME, "has_traffic", not silent, silent=silent),
        ],
    )


monitor_job = dg.define_asset_job("monitor", [production_scores], description="Score days of traffic.")
CATCH_UP = {"ops": {NAME: {"config": {"catch_up": True}}}}
AS_STORED = {"ops": {NAME: {"config": {"as_stored": True}}}}


def materialize_days(
    project: Project, store: Store, suite: str, budget: float | None = None, rescore: bool = False
) -> MonitorReport:
    """Read a suite's drop folder, and score every day that is due, in one run on the latest day's partition."""
    take_in(project, store, suite)
    work, today = Monitoring(project, [suite], budget, rescore), now().date()
    latest = max((day for day in store.traffic.days(suite) if day <= today), default=today)
    job = alone(monitor_job, [traffic, production_scores], monitoring=monitored_suites)
    key = max(latest, FIRST_DAY).isoformat()
    run_in_process(job, key, {"suite": suite}, store, CATCH_UP, monitoring=lambda: work)
    return MonitorReport.of(store, suite)


@dg.schedule(
    job=monitor_job,
    cron_schedule="47 0 * * *",
    execution_timezone="UTC",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def daily_monitor(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Score yesterday's traffic, and any other day that is due."""
    try:
        with open_store() as store:
            if not _watched(open_project(), store):
                return dg.SkipReason("No suite has traffic or a `monitor.folder`.")
    except InputError as error:
        return dg.SkipReason(str(error))
    yesterday = (context.scheduled_execution_time or now()).date() - timedelta(days=1)
    return dg.RunRequest(run_config=CATCH_UP, partition_key=yesterday.isoformat())


def _score(work: Monitoring, store: Store, only: set[date] | None) -> set[date]:
    """Give the days that were due."""
    tried, faults = set[date](), []
    for suite in work.suites:
        try:
            tried.update(score_days(work, store, suite, only))
        except EvalAssetsError as fault:  # one suite's fault must not leave the others unwatched
            faults.append(fault)
        measure_coverage(work.project, store, suite)
    if faults:
        raise faults[0]
    return tried


def _watched(project: Project, store: Store) -> list[str]:
    names = project.suite_names(None)
    return [name for name in names if project.settings(name).monitor.folder or store.traffic.days(name)]


def _metadata(scores: Sequence[DayScore]) -> dict[str, Any]:
    """Figures alone, since Dagster's records outlive the traffic."""
    rows = [
        {"suite": each.suite, "day": each.day, "metric": name, "revision": each.revision}
        | each.of_metric(name)
        | {"failed": len(metric.failed)}
        for each in scores
        for name, metric in each.metrics.items()
    ]
    plotted = {f"{row['suite']} {row['metric']}": row["score"] for row in rows if row["score"] is not None}
    return {"sampled": sum(each.sampled for each in scores), "scores": table(rows), **plotted}
