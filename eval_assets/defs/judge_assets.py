"""How far a tuple's judge can be trusted."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from eval_assets.defs.findings import table
from eval_assets.defs.resources import GROUP, explained, tuples
from eval_assets.hashing import digest
from eval_assets.judge.bridging import judging
from eval_assets.reports.judge_text import calibration_rows, standing_lines
from eval_assets.session import Session


@dg.asset(
    partitions_def=tuples,
    group_name=GROUP,
    check_specs=[dg.AssetCheckSpec("better_than_chance", asset="judge_calibration")],
)
def judge_calibration(
    context: dg.AssetExecutionContext, session: dg.ResourceParam[Session]
) -> Iterator[dg.MaterializeResult[Any]]:
    """The agreement of one judge and rubric with one label set."""
    with explained():
        plan = session.plan(context.partition_key)
        found = session.calibration(plan)
    has_judge = plan.versions["judge"] != "none"
    metadata: dict[str, Any] = {"standing": " ".join(standing_lines(found)) if has_judge else "No judge."}
    if found:
        figures = (
            dict(zip(("figure", "value", "interval"), row, strict=True)) for row in calibration_rows(found)
        )
        metadata |= {
            "figures": table(figures),
            "disagreements": table(d.model_dump() for d in found.disagreements),
        }
    passed = not has_judge or bool(found and found.attenuation and not found.is_chance)
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(digest(found.versions if found else judging(plan.versions))),
        metadata=metadata,
        check_results=[
            dg.AssetCheckResult(
                check_name="better_than_chance", passed=passed, severity=dg.AssetCheckSeverity.WARN
            )
        ],
    )
