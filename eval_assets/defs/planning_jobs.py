"""The jobs that plan the working tree, and the sensor that launches the asset jobs on what any job has planned."""

from collections.abc import Sequence

import dagster as dg

from eval_assets.defs.jobs import asset_jobs, job_for
from eval_assets.defs.monitor_assets import monitor_job
from eval_assets.defs.resources import explained
from eval_assets.defs.series import STAGE, UNDER_WAY, Launch, Series, hand_over, runs_with
from eval_assets.pipeline.partitions import unfinish
from eval_assets.pipeline.planning import plan_runs
from eval_assets.project.opening import open_project, open_store
from eval_assets.project.suites import read_suites
from eval_assets.runs.plans import Plan
from eval_assets.store.store import Store


def launch_later(context: dg.OpExecutionContext, store: Store, plans: Sequence[Plan]) -> None:
    """Add the partitions of stored plans, and have the sensor launch each one's job."""
    for plan in plans:
        unfinish(store, plan)
        context.log.info("Planned the partition %s.", plan.key)
    context.instance.add_dynamic_partitions("tuples", [plan.key for plan in plans])
    hand_over(context, store, [Launch(job=job_for(p), partition=p.key, tags=p.tags) for p in plans])


@dg.sensor(
    jobs=[*asset_jobs.values(), monitor_job],
    minimum_interval_seconds=5,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def planned_partitions(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Launch the asset jobs on the partitions that other runs have planned."""
    instance = context.instance
    if not (firsts := runs_with(instance, {STAGE: UNDER_WAY})):
        return dg.SensorResult(skip_reason="Nothing is planned.")
    with open_store() as store:
        requests = [request for first in firsts for request in Series(instance, store, first).advance()]
    # One that somebody has deleted meanwhile would fail every look.
    keys = [str(each.partition_key) for each in requests if each.job_name in asset_jobs]
    instance.add_dynamic_partitions("tuples", keys)
    return dg.SensorResult(run_requests=requests)


class WorkingTreeConfig(dg.Config):
    """Which suite to score, by default all, and whether to take a new sample."""

    suite: str | None = None
    fresh: bool = False


@dg.op
def plan_and_score(
    context: dg.OpExecutionContext, config: WorkingTreeConfig, store: dg.ResourceParam[Store]
) -> None:
    """Plan the suites as their files are now."""
    with explained():
        project = open_project(store_folder=store.path)
        planned = plan_runs(store, project, read_suites(project, config.suite), config.fresh)
        launch_later(context, store, [each.plan for each in planned])


@dg.job
def run_working_tree() -> None:
    """Add a partition for each suite as its files are now, and have `evaluate` launched on it."""
    plan_and_score()
