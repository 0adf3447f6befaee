"""The chain from a golden set to a run's results, with one partition per version tuple."""

from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Any

import dagster as dg

from eval_assets.defs.findings import cases_table, no_offenders, table
from eval_assets.defs.resources import GROUP, explained, tuples
from eval_assets.errors import InputError
from eval_assets.hashing import digest
from eval_assets.runs.case_result import Stage
from eval_assets.runs.run import Run
from eval_assets.runs.suite import SUBJECT_PARTS
from eval_assets.session import Session

Result = dg.MaterializeResult[Any]

GENERATION_INPUTS = (*SUBJECT_PARTS, "golden")
CHECK_INPUTS = (*GENERATION_INPUTS, "checks")
JUDGMENT_INPUTS = (*CHECK_INPUTS, "judge", "rubric")


@dg.multi_asset(
    partitions_def=tuples,
    group_name=GROUP,
    specs=[
        dg.AssetSpec("generations", deps=["golden_set"], description="The target's answer to each case."),
        dg.AssetSpec(
            "check_results", deps=["generations"], description="What the free rules say of each answer."
        ),
        dg.AssetSpec(
            "judgments", deps=["check_results"], description="Verdicts on what the rules left open."
        ),
    ],
    check_specs=[
        dg.AssetCheckSpec("every_case_answered", asset="generations"),
        dg.AssetCheckSpec("no_answer_cut_off", asset="generations"),
        dg.AssetCheckSpec("every_rule_decided", asset="check_results"),
        dg.AssetCheckSpec("every_verdict_read", asset="judgments"),
    ],
)
def score_cases(context: dg.AssetExecutionContext, session: dg.ResourceParam[Session]) -> Iterator[Result]:
    """One streaming step, so that a case is judged as soon as its own checks pass."""
    with explained():
        run = _measured(session.measure(session.plan(context.partition_key)))
    yield _generations(run)
    yield _check_results(run)
    yield _judgments(run)


@dg.asset(
    partitions_def=tuples,
    group_name=GROUP,
    deps=["judgments"],
    kinds={"duckdb"},
    check_specs=[dg.AssetCheckSpec("no_case_in_error", asset="run_results")],
)
def run_results(context: dg.AssetExecutionContext, session: dg.ResourceParam[Session]) -> Iterator[Result]:
    """Per-case scores and their aggregate, written for DuckDB."""
    with explained():
        run = _measured(session.finish(session.plan(context.partition_key)))
    in_error = [result.id for result in run.cases if result.status == "error"]
    yield dg.MaterializeResult(
        data_version=_version(run, JUDGMENT_INPUTS),
        metadata={
            "run_id": run.run_id,
            "score": run.score,
            "interval": run.interval and "{:.3f} to {:.3f}".format(*run.interval),
            **run.tally.counts,
            "spent": run.bill.spent,
            "buckets": table({"bucket": name, **t.counts} for name, t in run.buckets.items()),
            "worst cases": cases_table(run.worst()),
            "tuple": run.suite.versions,
            "re-derive with": f"eval-assets replay {run.run_id}",
        },
        check_results=[no_offenders("run_results", "no_case_in_error", in_error)],
    )


def _measured(run: Run | None) -> Run:
    if run is None:
        raise InputError("This gate had nothing to measure. Launch the job `verdict`.")
    return run


def _generations(run: Run) -> Result:
    answered = {result.id: result.generation for result in run.cases if result.generation}
    latencies = [made.call.latency for made in answered.values() if made.call.latency is not None]
    cut_off = [case_id for case_id, made in answered.items() if made.answer.cut_off]
    return dg.MaterializeResult(
        asset_key="generations",
        data_version=_version(run, GENERATION_INPUTS, "target"),
        metadata={
            **_calls(run, "generation"),
            "median latency (s)": median(latencies) if latencies else None,
        },
        check_results=[
            no_offenders("generations", "every_case_answered", _errors(run, "target")),
            no_offenders("generations", "no_answer_cut_off", cut_off, warn=True),
        ],
    )


def _check_results(run: Run) -> Result:
    misses = Counter(check.name for result in run.cases for check in result.checks if not check.passed)
    decided = [r for r in run.cases if r.decided_by in ("checks", "scorer") and r.status != "error"]
    return dg.MaterializeResult(
        asset_key="check_results",
        data_version=_version(run, CHECK_INPUTS, "target", "checks", "scorer"),
        metadata={
            "passed by rules alone": sum(result.passed for result in decided),
            "failed by rules alone": sum(not result.passed for result in decided),
            "misses": table({"check": name, "cases": count} for name, count in misses.most_common()),
        },
        check_results=[no_offenders("check_results", "every_rule_decided", _errors(run, "checks", "scorer"))],
    )


def _judgments(run: Run) -> Result:
    judged = [result for result in run.cases if result.judgment]
    failed = [result for result in judged if not result.passed]
    return dg.MaterializeResult(
        asset_key="judgments",
        data_version=_version(run, JUDGMENT_INPUTS),
        metadata={"cases judged": len(judged), **_calls(run, "judge"), "failed": cases_table(failed)},
        check_results=[no_offenders("judgments", "every_verdict_read", _errors(run, "judge"))],
    )


def _calls(run: Run, purpose: str) -> dict[str, Any]:
    count = run.bill.calls[purpose]
    models = ", ".join(run.reported_models[purpose])
    return {"calls made": count.made, "calls reused": count.reused, "tokens": count.tokens, "model": models}


def _errors(run: Run, *stages: Stage) -> list[str]:
    """The cases in error at these stages, or at any."""
    return sorted(r.id for r in run.cases if r.status == "error" and (not stages or r.decided_by in stages))


def _version(run: Run, parts: tuple[str, ...], *stages: Stage) -> dg.DataVersion:
    versions = run.suite.versions
    return dg.DataVersion(
        digest([[versions[part] for part in parts], run.sample.number, _errors(run, *stages)])
    )
