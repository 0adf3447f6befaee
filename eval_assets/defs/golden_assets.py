"""The golden set, where the chain of a run begins."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import dagster as dg

from eval_assets.defs.resources import GROUP, explained, tuples
from eval_assets.golden.differences import lineage
from eval_assets.golden.flaws import flaws_of
from eval_assets.session import Session


@dg.asset(
    partitions_def=tuples,
    group_name=GROUP,
    check_specs=[dg.AssetCheckSpec("well_formed", asset="golden_set")],
)
def golden_set(
    context: dg.AssetExecutionContext, session: dg.ResourceParam[Session]
) -> Iterator[dg.MaterializeResult[Any]]:
    """The cases that this tuple is scored on, versioned by their content."""
    with explained():
        suite = session.suite(session.plan(context.partition_key))
    golden = suite.yardstick.golden
    sizes: Counter[str] = Counter(case.bucket for case in golden.cases)
    flaws = flaws_of(golden, (suite.subject.prompt or {}).get("template"))
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(golden.version),
        metadata={
            "version": golden.version,
            "dagster/row_count": len(golden.cases),
            **sizes,
            "from feedback": dg.MetadataValue.json(lineage(golden.cases)),
        },
        # One check for the three lists, since each check adds to the time of every run.
        check_results=[
            dg.AssetCheckResult(
                check_name="well_formed",
                passed=not flaws,
                severity=dg.AssetCheckSeverity.WARN,
                metadata={name: dg.MetadataValue.json(found) for name, found in vars(flaws).items()},
            )
        ],
    )
