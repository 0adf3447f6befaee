"""Jobs, and running one in this process."""

from collections.abc import Mapping, Sequence
from functools import cache

import dagster as dg

from eval_assets.defs.gate_assets import gate_verdict
from eval_assets.defs.golden_assets import golden_set
from eval_assets.defs.judge_assets import judge_calibration
from eval_assets.defs.resources import explained, in_our_words, project_session, tuples
from eval_assets.defs.run_assets import run_results, score_cases
from eval_assets.runs.plans import Plan
from eval_assets.session import Session

ASSETS = [golden_set, judge_calibration, score_cases, run_results]
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}

evaluate = dg.define_asset_job("evaluate", ASSETS, description="Score one version tuple.")
gate = dg.define_asset_job("gate", [*ASSETS, gate_verdict], description="Compare a change with its base.")
verdict = dg.define_asset_job("verdict", [gate_verdict], description="A gate with nothing to measure.")
calibrate = dg.define_asset_job("calibrate", [judge_calibration], description="Measure a judge.")

asset_definitions = dg.Definitions(
    assets=[*ASSETS, gate_verdict],
    jobs=[evaluate, gate, verdict, calibrate],
    resources={"session": project_session},
    executor=dg.in_process_executor,
)


def add_partitions(instance: dg.DagsterInstance, plans: Sequence[Plan]) -> None:
    assert tuples.name
    instance.add_dynamic_partitions(tuples.name, [plan.key for plan in plans])


def materialize(
    instance: dg.DagsterInstance, session: Session, plan: Plan, tags: Mapping[str, str] | None = None
) -> None:
    """Run the plan's job here, with no daemon. Its results are then in the session."""
    add_partitions(instance, [plan])
    job = calibrate if plan.only_calibrates else evaluate
    if plan.base:
        job = gate if session.gate(plan).measures else verdict
    with in_our_words():
        _job(job.name).execute_in_process(
            run_config=QUIET,
            instance=instance,
            partition_key=plan.key,
            resources={"session": session},
            tags={"suite": plan.suite, **(tags or {})},
        )


@cache
def _job(name: str) -> dg.JobDefinition:
    return asset_definitions.resolve_job_def(name)


class WorkingTreeConfig(dg.Config):
    suite: str | None = None
    fresh: bool = False


@dg.op
def plan_and_score(
    context: dg.OpExecutionContext, config: WorkingTreeConfig, session: dg.ResourceParam[Session]
) -> None:
    with explained():
        for plan in session.plan_runs(config.suite, config.fresh):
            materialize(context.instance, session, plan, {"launched_by": context.run.run_id})
            context.log.info("%s scored %s", plan.key, session.recorded(plan).score)


@dg.job(executor_def=dg.in_process_executor)
def run_working_tree() -> None:
    """Add a partition for each suite as its files are now, and materialize it."""
    plan_and_score()
