"""A team's own rules, which stand outside the statistics: floors, and cases that must pass.

Neither blocks on one sample. A failure must repeat in fresh ones.
"""

from collections.abc import Sequence

import numpy as np

from eval_assets.core.concurrency import together
from eval_assets.core.formatting import counted, points, some_of
from eval_assets.gate.decision import EXTRA_SAMPLES
from eval_assets.gate.findings import as_doubtful, moved_case, results_of, title_of
from eval_assets.gate.report import Finding, Measurement
from eval_assets.gate.sampling import Sampler
from eval_assets.gate.scores import pool
from eval_assets.judge.calibration import Calibration
from eval_assets.runs.run import CaseResult
from eval_assets.runs.suite import SCORE
from eval_assets.stats.comparison import ROUNDING

REPEATS = 4  # fresh samples of a must-pass case that failed


async def under_floor(change: Sampler, base: Sampler | None, calibration: Calibration | None) -> Measurement:
    """Hold a metric that is below its floor in the first sample, and again over fresh ones."""
    floor, side = change.suite.yardstick.gate.min_score, change.side()
    if floor is None or np.nan_to_num(side.scores).mean() >= floor - ROUNDING:
        return Measurement()
    readings = (await side.with_extra_samples(EXTRA_SAMPLES)).readings
    fresh = pool(readings[1:] or readings)
    worst, best = (float(np.nan_to_num(fresh, nan=errors).mean()) for errors in (0, 1))
    subject, limit = title_of(change.metric), f"its floor of {points(floor)}"
    if worst >= floor - ROUNDING:
        return Measurement(notes=[f"{subject} was under {limit} in the first sample, but not in fresh ones."])
    if best >= floor - ROUNDING:
        why = change.stopped or f"{subject} may be under {limit}: that hangs on cases with no score."
        return Measurement(findings=[Finding.undecided("errors", why).but(metric=change.metric)])
    text = f"{subject} is {points(best)} in fresh samples, which is under {limit}."
    if base and base.run.score is not None and base.run.score < floor - ROUNDING:
        text += f" The base is under it too, at {points(base.run.score)}."
    finding = Finding(kind="floor", verdict="block", text=text, metric=change.metric)
    return Measurement(findings=[_unless_by_chance(finding, change.run.worst(), calibration)])


async def must_pass(change: Sampler, base: Sampler | None, calibration: Calibration | None) -> Measurement:
    """Sample the must-pass cases that failed again, and hold the change for those that go on failing."""
    rule, where = (
        change.suite.yardstick.gate.must_pass,
        "" if change.metric == SCORE else f" in {change.metric}",
    )
    cases = [result.case for result in change.run.cases if rule.covers(result.case) and not _is_sound(result)]
    if not cases:
        return Measurement()
    sides = [side for side in dict.fromkeys([change, base]) if side and side.is_live]
    await together(side.sample_some(cases, draw) for side in sides for draw in range(1, REPEATS + 1))
    outcomes: dict[str, list[str]] = {}
    for case in cases:
        ours, theirs = _failing_share(change, case.id), _failing_share(base, case.id) if base else 0
        outcome = (
            "unscored" if ours is None
            else "once" if ours < 0.5
            else "base" if theirs and theirs > 0.5
            else "flaky" if ours == 0.5
            else "broken"
        )  # fmt: skip
        outcomes.setdefault(outcome, []).append(case.id)

    def named(outcome: str) -> str:
        return f"{counted(len(outcomes[outcome]), 'must-pass case')} ({some_of(outcomes[outcome])})"

    held = {
        "broken": (
            "block",
            "must pass",
            f"The change fails {{}}{where}, and does so again in fresh samples.",
        ),
        "flaky": ("review", "must pass", f"The change fails {{}}{where} in half of the fresh samples."),
        "base": ("review", "must pass", f"The change fails {{}}{where}, and so does the base."),
        "unscored": ("undecided", "errors", f"No fresh sample of {{}} could be scored{where}."),
    }
    findings = [
        _unless_by_chance(
            Finding.model_validate(
                {
                    "kind": kind,
                    "verdict": verdict,
                    "text": text.replace("{}", named(outcome), 1),
                    "metric": change.metric,
                }
            ),
            [change.run.by_id[case_id] for case_id in outcomes[outcome]],
            calibration,
        )
        for outcome, (verdict, kind, text) in held.items()
        if outcome in outcomes
    ]
    failing = [case for case in cases if case.id not in outcomes.get("once", ())]
    return Measurement(
        findings=findings,
        notes=[
            f"The change failed {named('once')}{where} in the first sample, but mostly passed in fresh ones."
        ]
        if "once" in outcomes
        else [],
        worse=[
            moved_case(case, change, base, *(_mean(results_of(case, side)) for side in (base, change))).but(
                must_pass=True
            )
            for case in failing
            if base
        ],
    )


def _is_sound(result: CaseResult) -> bool:
    """An answer that only loses to the base's, before a pairwise judge, has not failed."""
    return result.passed or result.rival is not None


def _failing_share(side: Sampler, case_id: str) -> float | None:
    """Of the fresh samples, or of the only one that a recording has. None if none has a score."""
    results = [run.by_id[case_id] for run in side.partial_runs or [side.run] if case_id in run.by_id]
    failures = [
        not _is_sound(result) for played in results for result in played.each if result.status != "error"
    ]
    return sum(failures) / len(failures) if failures else None


def _mean(results: Sequence[CaseResult]) -> float:
    return sum(result.score or 0 for result in results) / len(results)


def _unless_by_chance(
    finding: Finding, failures: Sequence[CaseResult], calibration: Calibration | None
) -> Finding:
    by_judge = all(result.decided_by == "judge" for result in failures)
    return as_doubtful(finding) if calibration and calibration.is_chance and by_judge else finding
