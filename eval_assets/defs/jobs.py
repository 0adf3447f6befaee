"""The jobs that evaluate, and the two ways to materialize a plan: as a run, or within a run that made the plan."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, cast

import dagster as dg

from eval_assets.defs.evaluation_assets import (
    Results,
    gate_verdict,
    golden_set,
    judge_calibration,
    labels,
    run_results,
    score_cases,
    subject,
)
from eval_assets.defs.instance import run_in_process
from eval_assets.defs.resources import alone, in_our_words, partition_work, suites
from eval_assets.gate.plan import GatePlan
from eval_assets.pipeline.partitions import NoResult
from eval_assets.pipeline.planning import CalibrationPlan
from eval_assets.pipeline.steps import Work
from eval_assets.runs.plans import Plan

RUN_ASSETS = [golden_set, subject, labels, judge_calibration, score_cases, run_results]
JOBS = {  # each job's assets, in the order in which they run
    "evaluate": ("Score one version tuple.", RUN_ASSETS),
    "gate": ("Compare a change with its base.", [*RUN_ASSETS, gate_verdict]),
    "verdict": ("A gate with nothing to measure.", [gate_verdict]),
    "calibrate": ("Measure a judge.", [labels, judge_calibration]),
}
asset_jobs = {
    name: dg.define_asset_job(name, assets, description=about) for name, (about, assets) in JOBS.items()
}


def materialize(work: Work) -> None:
    """Materialize a plan's partition here, with no daemon."""
    plan = work.plan
    with suppress(NoResult):  # Dagster's run has failed, and the command's report will say why
        run_in_process(_job(job_for(plan)), plan.key, plan.tags, work.store, work=lambda: work)


def materializer_in(context: dg.OpExecutionContext) -> Callable[[Work], None]:
    """Materialize plans within a run that has only just made them.

    A run's partition is fixed before it starts, and no run may start inside another. So this calls the
    assets themselves, and reports their results under each plan's partition.
    """

    def materialize_here(work: Work) -> None:
        key = work.plan.key
        context.instance.add_dynamic_partitions("tuples", [key])
        known = context.instance.get_run_by_id(context.run.run_id)
        context.instance.add_run_tags(context.run.run_id, work.plan.tags | dict(known.tags if known else {}))
        with in_our_words():
            for asset in JOBS[job_for(work.plan)][1]:
                body: Callable[..., Results] = cast(Any, asset.op.compute_fn).decorated_fn
                for made in body(
                    work=lambda: work, **({"context": context} if "context" in body.__annotations__ else {})
                ):
                    assert made.asset_key and made.data_version
                    code = asset.code_versions_by_key[made.asset_key] or ""
                    tags = {"dagster/data_version": made.data_version.value, "dagster/code_version": code}
                    context.log_event(
                        dg.AssetMaterialization(
                            made.asset_key, metadata=made.metadata, partition=key, tags=tags
                        )
                    )
                    for found in made.check_results:
                        context.instance.report_runless_asset_event(
                            dg.AssetCheckEvaluation(
                                made.asset_key,
                                found.check_name or "",
                                found.passed,
                                found.metadata,
                                severity=found.severity,
                            )
                        )

    return materialize_here


def job_for(plan: Plan) -> str:
    """Name the job that materializes a plan's partition."""
    if isinstance(plan, GatePlan):
        return "gate" if plan.measures else "verdict"
    return "calibrate" if isinstance(plan, CalibrationPlan) else "evaluate"


@cache
def _job(name: str) -> dg.JobDefinition:
    clusters = dg.AssetSpec("candidate_clusters", partitions_def=suites)  # upstream, and slow to import
    return alone(asset_jobs[name], [clusters, *RUN_ASSETS, gate_verdict], work=partition_work)
