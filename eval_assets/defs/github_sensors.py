"""Following GitHub. Without a repository to follow, each of these skips."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

import dagster as dg

from eval_assets.config.locations import find_store
from eval_assets.defs.github_jobs import HEARTBEAT, NOT_SET, REPOSITORY, extend_trend, gate_pull_request
from eval_assets.store.store import Store

if TYPE_CHECKING:
    from eval_assets.github.watching import Job, Watch

RUN_KEY = "dagster/run_key"
INTERVAL = 30
LONGEST_SILENCE = 90  # seconds without a heartbeat
ENDINGS = {
    dg.DagsterRunStatus.SUCCESS: None,
    dg.DagsterRunStatus.FAILURE: "The run failed with no verdict. The comment or Dagster's log says why.",
    dg.DagsterRunStatus.CANCELED: "The run was cancelled, or a newer push superseded it.",
}


@dg.sensor(
    job=gate_pull_request, minimum_interval_seconds=INTERVAL, default_status=dg.DefaultSensorStatus.RUNNING
)
def pull_requests(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Gate each new head commit, and a passed one again when its base moves. Take reviews from comments."""
    return _look(context, lambda watch: watch.follow_pulls())


@dg.sensor(job=extend_trend, minimum_interval_seconds=INTERVAL, default_status=dg.DefaultSensorStatus.RUNNING)
def default_branch(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Extend the trend with each new head of the default branch."""
    return _look(context, lambda watch: watch.follow_default_branch())


@dg.schedule(job=extend_trend, cron_schedule="17 3 * * *", default_status=dg.DefaultScheduleStatus.RUNNING)
def nightly_sample() -> dg.RunRequest | dg.SkipReason:
    """A fresh sample of the default branch, to catch a provider's drift."""
    return dg.RunRequest() if os.environ.get(REPOSITORY) else dg.SkipReason(NOT_SET)


def _look(context: dg.SensorEvaluationContext, follow: Callable[["Watch"], None]) -> dg.SensorResult:
    if not (repository := os.environ.get(REPOSITORY)):
        return dg.SensorResult(skip_reason=NOT_SET)
    from eval_assets.github.posting import connect
    from eval_assets.github.watching import Watch, WatchState

    with closing(Store(find_store())) as store:
        watch = Watch(
            connect(repository, patience=0), store, WatchState.model_validate_json(context.cursor or "{}")
        )
        follow(watch)
        _follow_runs(context.instance, watch)
    for fault in watch.faults:
        context.log.warning(fault)
    return dg.SensorResult(
        run_requests=[_request(key, job) for key, job in watch.requested.items()],
        skip_reason=None if watch.requested else next(iter(watch.faults), "Nothing new."),
        cursor=watch.state.model_dump_json(),
    )


def _request(key: str, job: "Job") -> dg.RunRequest:
    if job.pull is None:
        config = {"run_head": {"config": {"commit": job.commit}}}
        return dg.RunRequest(key, {"ops": config}, {"commit": job.commit})
    tags = {"pull_request": str(job.pull), "commit": job.commit}
    return dg.RunRequest(
        key, {"ops": {"gate_head": {"config": {"pull": job.pull, "commit": job.commit}}}}, tags
    )


def _fail_lost_runs(instance: dg.DagsterInstance, keys: list[str]) -> None:
    """Fail the runs whose process is gone, as after a restart of the host, and those that they launched."""
    running = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    for record in instance.get_run_records(dg.RunsFilter(statuses=running, tags={RUN_KEY: keys})):
        run = record.dagster_run
        last = float(run.tags.get(HEARTBEAT) or record.start_time or record.update_timestamp.timestamp())
        if time.time() - last > LONGEST_SILENCE:
            launched = instance.get_runs(dg.RunsFilter(statuses=running, tags={"launched_by": run.run_id}))
            for lost in [*launched, run]:
                instance.report_run_failed(lost, "The run's process is gone. Its host may have restarted.")


def _follow_runs(instance: dg.DagsterInstance, watch: "Watch") -> None:
    """Here, and not in a run status sensor, which would lose an ending while GitHub is down."""
    keys = list(watch.state.open_jobs)
    if keys:
        _fail_lost_runs(instance, keys)
    found = instance.get_runs(dg.RunsFilter(tags={RUN_KEY: keys})) if keys else []
    runs = {run.tags[RUN_KEY]: run for run in reversed(found)}
    endings = {key: ENDINGS[run.status] for key, run in runs.items() if run.is_finished}
    for key in watch.superseded():
        if key not in runs:
            endings[key] = None
        elif runs[key].status in (dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTED):
            instance.run_coordinator.cancel_run(runs[key].run_id)
    watch.settle(endings)
