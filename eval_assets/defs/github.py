"""The sensors that follow GitHub, and the runs that they ask for. Without a repository to follow, they skip."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import dagster as dg

from eval_assets.core.errors import EvalAssetsError, InputError
from eval_assets.defs.jobs import materializer_in
from eval_assets.defs.resources import explained
from eval_assets.github.gating import gate_pull, run_default_branch
from eval_assets.github.posting import connect
from eval_assets.github.watching import Request, Watch, WatchState
from eval_assets.pipeline.steps import Launcher
from eval_assets.project.opening import open_store
from eval_assets.store.store import Store

# Not GITHUB_REPOSITORY, which is set in places where nobody meant to start gating.
REPOSITORY = "EVAL_ASSETS_GITHUB_REPOSITORY"
NOT_SET = f"{REPOSITORY} is not set. Set it to OWNER/NAME to follow a repository."
# Dagster's default launcher cannot tell that a run's process is gone, so each run keeps this tag fresh.
HEARTBEAT = "eval-assets/heartbeat"
HEARTBEAT_SECONDS = 15

RUN_KEY = "dagster/run_key"
INTERVAL = 30
LONGEST_SILENCE = 90  # seconds without a heartbeat
ENDINGS = {
    dg.DagsterRunStatus.SUCCESS: None,
    dg.DagsterRunStatus.FAILURE: "The run failed with no verdict. The comment or Dagster's log says why.",
    dg.DagsterRunStatus.CANCELED: "The run was cancelled, or a newer push superseded it.",
}


def followed_repository() -> str:
    """Name the repository that the sensors follow."""
    if not (name := os.environ.get(REPOSITORY)):
        raise InputError(NOT_SET)
    return name


class PullConfig(dg.Config):
    pull: int
    commit: str


class BranchConfig(dg.Config):
    commit: str | None = None  # without one, a fresh sample of the head


@dg.op
def gate_head(context: dg.OpExecutionContext, config: PullConfig, store: dg.ResourceParam[Store]) -> None:
    """Gate a pull request's head, merged with today's base."""
    with explained(), _heartbeat(context):
        github = connect(followed_repository())
        for outcome in gate_pull(
            github, Launcher(store, materializer_in(context)), config.pull, config.commit
        ):
            context.log.info("%s: %s", outcome.report.suite, outcome.report.verdict)


@dg.op
def run_head(context: dg.OpExecutionContext, config: BranchConfig, store: dg.ResourceParam[Store]) -> None:
    """Run a commit of the default branch."""
    with explained(), _heartbeat(context):
        outcomes = run_default_branch(
            connect(followed_repository()), Launcher(store, materializer_in(context)), config.commit
        )
        if failed := [outcome.report for outcome in outcomes if outcome.report.verdict != "pass"]:
            raise EvalAssetsError(" ".join(f"{report.suite}: {report.reasons[0]}" for report in failed))


@dg.job(executor_def=dg.in_process_executor)
def gate_pull_request() -> None:
    """Gate one head commit of a pull request, and tell GitHub."""
    gate_head()


@dg.job(executor_def=dg.in_process_executor)
def extend_trend() -> None:
    """Run the default branch."""
    run_head()


@contextmanager
def _heartbeat(context: dg.OpExecutionContext) -> Iterator[None]:
    instance, run_id, ended = context.instance, context.run.run_id, threading.Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            try:
                instance.add_run_tags(run_id, {HEARTBEAT: str(int(time.time()))})
            except Exception as error:  # whatever its storage raises, the next beat may get through
                context.log.warning("The heartbeat was not recorded: %s", error)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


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
    """Ask for a fresh sample of the default branch, to catch a provider's drift."""
    return dg.RunRequest() if os.environ.get(REPOSITORY) else dg.SkipReason(NOT_SET)


def _look(context: dg.SensorEvaluationContext, follow: Callable[[Watch], None]) -> dg.SensorResult:
    if not (repository := os.environ.get(REPOSITORY)):
        return dg.SensorResult(skip_reason=NOT_SET)

    with open_store() as store:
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


def _request(key: str, job: Request) -> dg.RunRequest:
    if job.pull is None:
        config = {"run_head": {"config": {"commit": job.commit}}}
        return dg.RunRequest(key, {"ops": config}, {"commit": job.commit})
    tags = {"pull_request": str(job.pull), "commit": job.commit}
    return dg.RunRequest(
        key, {"ops": {"gate_head": {"config": {"pull": job.pull, "commit": job.commit}}}}, tags
    )


def _fail_lost_runs(instance: dg.DagsterInstance, keys: list[str]) -> None:
    """Fail the runs whose process is gone, as after a restart of the host."""
    running = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    for record in instance.get_run_records(dg.RunsFilter(statuses=running, tags={RUN_KEY: keys})):
        run = record.dagster_run
        last = float(run.tags.get(HEARTBEAT) or record.start_time or record.update_timestamp.timestamp())
        if time.time() - last > LONGEST_SILENCE:
            instance.report_run_failed(run, "The run's process is gone. Its host may have restarted.")


def _follow_runs(instance: dg.DagsterInstance, watch: Watch) -> None:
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
