"""A decision in words and figures."""

from collections.abc import Sequence

import numpy as np

from eval_assets.gate.decision import Decision
from eval_assets.gate.report import BucketChange, GateReport, MovedCase
from eval_assets.reports.figures import counted, points, signed_points, snippet, with_interval
from eval_assets.runs.case_result import CaseResult
from eval_assets.runs.run import Run
from eval_assets.stats.comparison import ROUNDING

MOST_MOVED = 50
LONGEST_TEXT = 4000


def explain(report: GateReport, decision: Decision, ours: Sequence[Run], theirs: Sequence[Run]) -> None:
    """Fill in the report from the samples of each side."""
    report.samples, report.baseline_runs = len(ours), decision.baseline_runs
    report.base_run_id = theirs[0].run_id
    stopped = next((run.stopped for run in (*ours, *theirs) if run.stopped), None)
    if decision.undecided or (stopped and decision.total.high > -decision.total.threshold):
        report.find("errors", "undecided", stopped or _errors(decision, ours[0], theirs[0]))
        return
    _find(report, decision)
    _figures(report, decision, ours[0])
    _moved_cases(report, decision, ours, theirs)
    if decision.errors:
        report.notes.append(
            f"With {counted(decision.errors, 'case')} in error, the figures are those of the worst outcome. "
            "The verdict is the same for the best."
        )


def why_nothing_counts(sides: Sequence[Run]) -> str | None:
    """Say why no change could have lowered these scores: every case fails, or no answer got out."""
    results = [result for run in sides for result in run.cases]
    answers = [result.generation.answer for result in results if result.generation]
    is_pairwise = sides[0].suite.yardstick.is_pairwise
    scores_nothing = all(r.status == "fail" and (is_pairwise or not r.score) for r in results)
    where = " on either side" if len(sides) > 1 else ""
    is_silent = not any(answer.text.strip() or answer.tool_calls for answer in answers)
    if answers and all(answer.cut_off for answer in answers) and (scores_nothing or is_silent):
        params = sides[0].suite.subject.model.get("params", {})
        limits = [f"`{name}` of {value}" for name, value in params.items() if "token" in name]
        limit = limits[0] if limits else "`max_tokens` or `max_completion_tokens`"
        return f"Every answer was cut off at the model's length limit, so nothing was measured. Raise its {limit}."
    if scores_nothing:
        return (
            f"No case scores{where}, so nothing was measured: {snippet(results[0].reason, 200)} "
            "If the target needs a file that git ignores, list it under `target.share`."
        )
    return None


def first_error(run: Run) -> str:
    result = run.worst()[0]
    return f"{counted(run.tally.errors, 'case')} in error, such as {result.id}: {snippet(result.reason, 400)}"


def _errors(decision: Decision, ours: Run, theirs: Run) -> str:
    sides = [
        f"{name} has {first_error(run)}"
        for name, run in (("The change", ours), ("The base", theirs))
        if run.tally.errors
    ]
    return " ".join([f"The verdict hangs on {counted(decision.errors, 'case')} with no score.", *sides])


def _find(report: GateReport, decision: Decision) -> None:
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
    report.find("drop", verdict, text)
    if verdict == "block":
        return
    for name, fallen in decision.fallen_buckets.items():
        report.find(
            "bucket", "review", f"The {name} bucket fell {points(-fallen.delta)} points, beyond the noise."
        )
    if decision.has_drifted and (drift := decision.drift):
        since = with_interval(drift.delta, drift.low, drift.high)
        report.find(
            "drift", "review", f"Small drops have added up: against the anchor run, the score is at {since}."
        )
    elif decision.drift and decision.drift.delta < -ROUNDING:
        report.notes.append(
            f"Against the anchor run, the score is at {signed_points(decision.drift.delta)} points."
        )


def _figures(report: GateReport, decision: Decision, run: Run) -> None:
    total = decision.total
    report.delta, report.low, report.high, report.mde = total.delta, total.low, total.high, total.mde
    report.mean_score, report.baseline_score = (
        float(decision.candidate.mean()),
        float(decision.baseline.mean()),
    )
    report.raw_delta = decision.raw.delta
    buckets = np.array([result.case.bucket for result in run.cases])
    report.bucket_changes = [
        BucketChange(
            bucket=name,
            cases=found.cases,
            baseline_score=float(decision.baseline[buckets == name].mean()),
            delta=found.delta,
            low=found.low,
            high=found.high,
        )
        for name, found in decision.buckets.items()
    ]


def _moved_cases(report: GateReport, decision: Decision, ours: Sequence[Run], theirs: Sequence[Run]) -> None:
    moves = decision.candidate - decision.baseline

    def moved(place: int) -> MovedCase:
        case, fell = ours[0].cases[place].case, moves[place] < 0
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

    worse = [int(place) for place in np.argsort(moves, kind="stable") if moves[place] < -ROUNDING]
    better = [int(place) for place in np.argsort(-moves, kind="stable") if moves[place] > ROUNDING]
    report.worse_count, report.worse = len(worse), [moved(place) for place in worse[:MOST_MOVED]]
    report.better_count, report.better = len(better), [moved(place) for place in better[:MOST_MOVED]]


def _telling(runs: Sequence[Run], case_id: str, lowest: bool) -> CaseResult:
    """Of a case's samples, the one that shows the move."""
    results = [run.by_id[case_id] for run in runs]
    return min(results, key=lambda r: (r.score is None, (r.score or 0) * (1 if lowest else -1)))
