"""The verdict on a change."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from eval_assets.defs.findings import table
from eval_assets.defs.resources import GROUP, explained, tuples
from eval_assets.errors import InputError
from eval_assets.hashing import digest
from eval_assets.session import Session

FIGURES = {"run_id", "base_run_id", "base_commit", "baseline_score", "delta", "low", "high", "mde", "samples"}


@dg.asset(
    partitions_def=tuples,
    group_name=GROUP,
    deps=["run_results", "judge_calibration"],
    check_specs=[dg.AssetCheckSpec("gate_passes", asset="gate_verdict")],
)
def gate_verdict(
    context: dg.AssetExecutionContext, session: dg.ResourceParam[Session]
) -> Iterator[dg.MaterializeResult[Any]]:
    """Pass, review, block or undecided, for a partition that compares a change with its base."""
    with explained():
        plan = session.plan(context.partition_key)
        if plan.base is None:
            raise InputError(
                f"{plan.key} is a run with no base. `eval-assets gate` adds a partition that has one."
            )
        report = session.outcome(plan).report
    severity = dg.AssetCheckSeverity.WARN if report.verdict == "review" else dg.AssetCheckSeverity.ERROR
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(digest([report.gate_id, report.verdict, report.delta])),
        metadata={
            "verdict": report.verdict,
            "reasons": " ".join(report.reasons),
            **report.model_dump(include=FIGURES),
            "buckets": table(row.model_dump() for row in report.bucket_changes),
            "worse cases": table(case.model_dump() for case in report.worse),
        },
        check_results=[
            dg.AssetCheckResult(
                check_name="gate_passes",
                passed=report.verdict == "pass",
                severity=severity,
                metadata={"offenders": dg.MetadataValue.json([case.id for case in report.worse])},
            )
        ],
    )
