"""A decision in words and figures."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from eval_assets.core.formatting import counted, points, signed_points, snippet, with_interval
from eval_assets.gate.decision import Decision
from eval_assets.gate.report import BucketChange, Finding, Measurement, MovedCase
from eval_assets.gate.scores import Scale
from eval_assets.judge.calibration import Calibration
from eval_assets.runs.run import CaseResult, Run
from eval_assets.stats.comparison import ROUNDING, Scores

MOST_MOVED = 50
LONGEST_TEXT = 4000
MOST_JUDGE_TOKENS = 2  # times the base's


def describe(
    decision: Decision,
    scale: Scale,
    ours: Sequence[Run],
    theirs: Sequence[Run],
    calibration: Calibration | None,
) -> Measurement:
    """Put a decision on the samples of two sides into findings and figures."""
    total = decision.total
    sampled = Measurement(
        samples=len(ours),
        baseline_runs=decision.baseline_runs,
        base_run_id=theirs[0].run_id,
        base_gained=decision.base_gained,
    )
    stopped = next((run.stopped for run in (*ours, *theirs) if run.stopped), None)
    if decision.undecided or (stopped and total.high > -total.threshold):
        return sampled.with_findings(
            Finding.undecided("errors", stopped or _errors(decision, ours[0], theirs[0]))
        )
    moves = decision.candidate - decision.baseline
    by_judge = _decided_by_judge([*ours, *theirs])
    findings = list(_findings(decision))
    if calibration and calibration.is_chance and not _blocks(scale, np.where(by_judge, 0, moves)):
        doubt = " But the judge is no better than chance, so it cannot block."
        findings = [Finding.review(f.kind, f.text + doubt) if f.verdict == "block" else f for f in findings]
    true_delta, true_mde = _in_true_points(decision, by_judge, calibration)
    worse = [int(place) for place in np.argsort(moves, kind="stable") if moves[place] < -ROUNDING]
    better = [int(place) for place in np.argsort(-moves, kind="stable") if moves[place] > ROUNDING]
    return sampled.but(
        findings=findings,
        notes=list(_notes(decision)),
        mean_score=float(decision.candidate.mean()),
        baseline_score=float(decision.baseline.mean()),
        delta=total.delta,
        low=total.low,
        high=total.high,
        mde=total.mde,
        raw_delta=decision.raw.delta,
        true_delta=true_delta,
        true_mde=true_mde,
        bucket_changes=[
            BucketChange(
                bucket=name,
                cases=found.cases,
                baseline_score=float(decision.baseline[scale.buckets[name]].mean()),
                delta=found.delta,
                low=found.low,
                high=found.high,
            )
            for name, found in decision.buckets.items()
        ],
        worse_count=len(worse),
        better_count=len(better),
        worse=[_moved(decision, place, ours, theirs) for place in worse[:MOST_MOVED]],
        better=[_moved(decision, place, ours, theirs) for place in better[:MOST_MOVED]],
    )


def first_error(run: Run) -> str:
    """Count a run's errors, and quote the first."""
    result = run.worst()[0]
    return f"{counted(run.tally.errors, 'case')} in error, such as {result.id}: {snippet(result.reason, 400)}"


def judge_token_rise(run: Run, base: Run) -> Iterator[Finding]:
    """Hold a change that makes every later run dearer to judge. Reused verdicts count too."""
    (judged, read, written), (judged_before, read_before, written_before) = map(_judge_use, (run, base))
    per_case, before = (read + written) / len(run.cases), (read_before + written_before) / len(base.cases)
    if not before or base.tally.errors or per_case < MOST_JUDGE_TOKENS * before:
        return
    share, share_before = judged / len(run.cases), judged_before / len(base.cases)
    new_rubric = run.suite.versions["rubric"] != base.suite.versions["rubric"]
    longer = "its rubric is longer" if new_rubric else "answers, cases or their context are longer"
    causes = {
        f"{judged:,} cases reach the judge, up from {judged_before:,}": before * (share / share_before - 1),
        f"the judge reads more: {longer}": share * (read / judged - read_before / judged_before),
        "the judge writes or reasons more": share * (written / judged - written_before / judged_before),
    }
    rise = f"Judge tokens per case rose from {before:,.0f} to {per_case:,.0f}"
    yield Finding.review("cost", f"{rise}, mostly because {max(causes, key=causes.__getitem__)}.")


def _judge_use(run: Run) -> tuple[int, int, int]:
    """The cases that reached the judge, and the tokens that it read and wrote."""
    judged = [result.judgment.calls for result in run.cases if result.judgment and result.judgment.calls]
    usages = [call.usage for calls in judged for call in calls if call.usage]
    return len(judged), sum(usage.input for usage in usages), sum(usage.output for usage in usages)


def _errors(decision: Decision, ours: Run, theirs: Run) -> str:
    named = (("The change", ours), ("The base", theirs))
    sides = [f"{name} has {first_error(run)}" for name, run in named if run.tally.errors]
    return " ".join([f"The verdict hangs on {counted(decision.errors, 'case')} with no score.", *sides])


def _findings(decision: Decision) -> Iterator[Finding]:
    total, verdict = decision.total, decision.on_total
    fell, threshold = (
        f"The score fell {points(-total.delta)} points",
        f"the threshold of {points(total.threshold)}",
    )
    if verdict == "block":
        text = f"{fell}, which reaches {threshold} and is beyond the noise."
    elif total.verdict == "block":
        text = f"{fell} below the trend, but the base may have had that drop already."
    elif verdict == "review" and total.reaches():
        text = f"{fell}, which reaches {threshold} but could be noise."
    elif verdict == "review":
        text = f"{fell}. The drop is real, and may be as large as {threshold}."
    elif total.reaches():
        text = f"{fell}, which is less than one case and within the noise."
    elif total.is_real_gain:
        text = f"The score rose {points(total.delta)} points."
    else:
        text = f"No drop reaches {threshold} points."
    if decision.raw.delta != total.delta:
        text += " That is after length control: this judge rewards padding."
    yield Finding(kind="drop", verdict=verdict, text=text)
    if verdict == "block":
        return
    for name, fallen in decision.fallen_buckets.items():
        yield Finding.review(
            "bucket", f"The {name} bucket fell {points(-fallen.delta)} points, beyond the noise."
        )
    if decision.has_drifted and (drift := decision.drift):
        since = with_interval(drift.delta, drift.low, drift.high)
        yield Finding.review(
            "drift", f"Small drops have added up: against the anchor run, the score is at {since}."
        )


def _notes(decision: Decision) -> Iterator[str]:
    drift = decision.drift
    if drift and drift.delta < -ROUNDING and not decision.has_drifted and decision.on_total != "block":
        yield f"Against the anchor run, the score is at {signed_points(drift.delta)} points."
    if decision.errors:
        yield (
            f"With {counted(decision.errors, 'case')} in error, the figures are those of the worst outcome. "
            "The verdict is the same for the best."
        )


def _decided_by_judge(runs: Sequence[Run]) -> NDArray[np.bool_]:
    """For each case, whether the judge alone made the difference between all these samples."""
    results = ([run.by_id[first.id] for run in runs] for first in runs[0].cases)
    return np.array(
        [{(r.decided_by, r.ceiling) for r in each} == {("judge", each[0].ceiling)} for each in results]
    )


def _blocks(scale: Scale, moves: Scores) -> bool:
    found = scale.compare(moves, np.zeros(len(moves)))
    return found is not None and found.verdict == "block"


def _in_true_points(
    decision: Decision, by_judge: NDArray[np.bool_], calibration: Calibration | None
) -> tuple[float | None, float | None]:
    """The difference and the detectable drop, with the judge's attenuation undone where it alone decided."""
    if calibration is None or calibration.is_chance or calibration.attenuation is None:
        return None, None
    shown, moves = calibration.attenuation.value, decision.candidate - decision.baseline
    by_rules = float(moves[~by_judge].sum()) / len(moves)
    # A regression can only touch the cases that the rules have not failed already.
    share_judged = float(by_judge.sum() / max(1, (by_judge | (decision.baseline > 0)).sum()))
    return (
        max(-1.0, min(1.0, by_rules + (decision.total.delta - by_rules) / shown)),
        min(1.0, decision.total.mde / (1 - share_judged * (1 - shown))),
    )


def _moved(decision: Decision, place: int, ours: Sequence[Run], theirs: Sequence[Run]) -> MovedCase:
    case, fell = ours[0].cases[place].case, decision.candidate[place] < decision.baseline[place]
    new, old = _telling(ours, case.id, lowest=fell), _telling(theirs, case.id, lowest=not fell)
    return MovedCase(
        id=case.id,
        bucket=case.bucket,
        input=case.question[:LONGEST_TEXT],
        baseline_score=decision.baseline[place],
        score=decision.candidate[place],
        baseline_output=old.output and old.output[:LONGEST_TEXT],
        output=new.output and new.output[:LONGEST_TEXT],
        reason=new.reason[:LONGEST_TEXT],
    )


def _telling(runs: Sequence[Run], case_id: str, lowest: bool) -> CaseResult:
    """Of a case's samples, the one that shows the move."""
    results = [run.by_id[case_id] for run in runs]
    return min(results, key=lambda r: (r.score is None, (r.score or 0) * (1 if lowest else -1)))
