"""A decision in words and figures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from eval_assets.core.cases import Case
from eval_assets.core.cutting import cut
from eval_assets.core.formatting import counted, points, signed_points, snippet, with_interval
from eval_assets.gate.decision import Decision
from eval_assets.gate.report import (
    GRAVEST_FIRST,
    BucketChange,
    Difference,
    Finding,
    Measurement,
    MetricChange,
    MovedCase,
    gravest,
)
from eval_assets.gate.sampling import Series, decided_by_judge
from eval_assets.gate.scores import Scale
from eval_assets.judge.calibration import Calibration
from eval_assets.runs.case_results import CaseResult
from eval_assets.runs.run import Run, Scored
from eval_assets.runs.transcripts import Transcripts
from eval_assets.runs.yardstick import SCORE
from eval_assets.stats.comparison import ROUNDING, Comparison, Scores

MOST_MOVED = 50
LONGEST_TEXT = 4000
MOST_JUDGE_TOKENS = 2  # times the base's


def describe(
    decision: Decision, scale: Scale, change: Series, base: Series, calibration: Calibration | None
) -> Measurement:
    """Put the decision on one metric into findings and figures."""
    total, name, metric = decision.total, change.metric.name, change.metric
    row = MetricChange(threshold=scale.threshold, floor=metric.floor, calibration=calibration)
    row = row.but(has_own_judge=metric.judge is not None and metric.source != SCORE)
    sampled = Measurement(
        metrics={name: row},
        samples=len(change.whole),
        confirmed_cases=len({result.id for run in change.partial for result in run.cases}),
        baseline_runs=decision.baseline_runs,
        base_run_id=base.sampler.run.run_id,
        base_gained=decision.base_gained,
    )
    stopped = change.sampler.stopped or base.sampler.stopped
    if decision.undecided or (stopped and total.high > -total.threshold):
        why = stopped or _errors(decision, change.first, base.first)
        return sampled.with_findings(Finding.undecided("errors", why).but(metric=name))

    cases, moves = change.cases, decision.candidate - decision.baseline
    worse, better = (np.argsort(each, kind="stable")[: (each < -ROUNDING).sum()] for each in (moves, -moves))

    def shown(places: Iterable[int]) -> list[MovedCase]:
        before, after = decision.baseline, decision.candidate
        return [
            moved_case(cases[at], change, base, before[at], after[at]) for at in islice(places, MOST_MOVED)
        ]

    repeated = sum(
        _repeats(results_of(cases[at], change), results_of(cases[at], base), moves[at]) for at in worse
    )
    findings = [f.but(metric=name) for f in _findings(decision, name, scale.threshold, repeated)]
    if calibration and calibration.is_chance:
        by_judge = decided_by_judge([*change.samples, *base.samples], cases)
        if not _blocks(scale, np.where(by_judge, 0, moves)):
            findings = list(map(as_doubtful, findings))
    is_calibrated = calibration and calibration.attenuation and not calibration.is_chance
    row = row.but(
        **dict(Difference.of(total, decision.candidate, decision.baseline)),
        mde=decision.mde if decision.mde == 1 else round(decision.mde * float(scale.shown.mean()), 4),
        true_delta=_in_true_points(decision, scale) if is_calibrated else None,
    )
    return sampled.with_findings(*findings).but(
        metrics={name: row.but(verdict=gravest([f.verdict for f in findings]))},
        notes=list(_notes(decision, name)),
        mean_pass_k=_pass_k(change),
        baseline_pass_k=_pass_k(base),
        raw_delta=decision.raw.delta,
        true_mde=decision.mde if is_calibrated else None,
        bucket_changes=bucket_changes(scale, decision.candidate, decision.baseline, decision.buckets),
        worse_count=len(worse),
        better_count=len(better),
        worse=shown(worse),
        better=shown(better),
    )


def bucket_changes(
    scale: Scale, ours: Scores, theirs: Scores, compared: Mapping[str, Comparison | None]
) -> list[BucketChange]:
    """Give the figures of each bucket that could be compared."""
    return [
        BucketChange.of(found, ours[members], theirs[members], bucket=bucket, cases=found.cases)
        for bucket, members in scale.buckets.items()
        if (found := compared.get(bucket))
    ]


def combined(parts: Sequence[Measurement]) -> Measurement:
    """Join measurements of other metrics to the first. Only those that hold the change add reasons and cases."""
    first, *others = parts
    held = [part for part in others if part.findings and part.measured_verdict != "pass"]
    findings = [*first.findings, *(f for part in held for f in part.findings if f.verdict != "pass")]
    gravest_first = sorted([first, *held], key=lambda part: GRAVEST_FIRST.index(part.measured_verdict))
    listed = [case for part in gravest_first for case in part.worse]
    listed.sort(key=lambda case: not case.must_pass)
    worse = list({case.id: case for case in reversed(listed)}.values())
    worse.sort(key=listed.index)
    metrics: dict[str, MetricChange] = {}
    for part in parts:
        metrics |= part.metrics
    joined = first.but(
        findings=[],
        metrics=metrics,
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        confirmed_cases=max(part.confirmed_cases for part in parts),
        worse=worse[:MOST_MOVED],
        worse_count=max(len(worse), *(part.worse_count for part in (first, *held))),
    )
    return joined.with_findings(*findings).but(
        findings=list({f.text: f for f in reversed(findings)}.values())[::-1]
    )


def as_doubtful(finding: Finding) -> Finding:
    """Turn a block that rests on a judge who is no better than chance into a review."""
    doubt = " But the judge is no better than chance, so it cannot block."
    return finding.but(verdict="review", text=finding.text + doubt) if finding.verdict == "block" else finding


def title_of(metric: str) -> str:
    """Name a metric at the start of a sentence."""
    return "The score" if metric == SCORE else f"The metric {metric}"


def first_error(run: Scored) -> str:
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


def _errors(decision: Decision, ours: Scored, theirs: Scored) -> str:
    named = (("The change", ours), ("The base", theirs))
    sides = [f"{name} has {first_error(run)}" for name, run in named if run.tally.errors]
    return " ".join([f"The verdict hangs on {counted(decision.errors, 'case')} with no score.", *sides])


def _findings(decision: Decision, name: str, true_threshold: float, repeated: int) -> Iterator[Finding]:
    """`repeated` counts the cases that did worse in every sample."""
    total, verdict, subject = decision.total, decision.on_total, title_of(name)
    fell, threshold = (
        f"{subject} fell {points(-total.delta)} points",
        f"the threshold of {points(true_threshold)}",
    )
    if points(total.threshold) != points(true_threshold):
        threshold += f" (a true drop of that size reads as {points(total.threshold)} here)"
    if verdict == "block":
        text = f"{fell}, which reaches {threshold} and is beyond the noise."
    elif verdict == "review" and total.verdict == "block" and decision.base_may_have_it:
        text = f"{fell} below the trend, but the base may have had that drop already."
    elif verdict == "review" and total.reaches() and repeated:
        text = (
            f"{fell}, which reaches {threshold}. {counted(repeated, 'case')} did worse in every sample, "
            "but this set cannot tell how many others are like that."
        )
    elif verdict == "review" and total.reaches():
        text = f"{fell}, which reaches {threshold} but could be noise."
    elif verdict == "review":
        text = f"{fell}. The drop is real, and may be as large as {threshold}."
    elif total.reaches() and decision.excused:
        text = f"{fell}, which is less than one case and {'too little to hold it' if repeated else 'within the noise'}."
    elif total.verdict != "pass":
        text = f"{fell}, mostly in the first sample. The later ones show no drop that reaches {threshold}."
    elif total.is_real_gain:
        text = f"{subject} rose {points(total.delta)} points."
    else:
        text = f"No drop reaches {threshold} points." if name == SCORE else f"{subject} held."
    if decision.raw.delta != total.delta:
        text += " That is after length control: this judge rewards padding."
    yield Finding(kind="drop", verdict=verdict, text=text)

    if verdict == "block":
        return
    where = "" if name == SCORE else f" in {name}"
    for bucket, fallen in decision.fallen_buckets.items():
        yield Finding.review(
            "bucket", f"The {bucket} bucket fell {points(-fallen.delta)} points{where}, beyond the noise."
        )
    if decision.has_drifted and (drift := decision.drift):
        since = with_interval(drift.delta, drift.low, drift.high)
        yield Finding.review(
            "drift", f"Small drops have added up{where}: against the anchor run, the score is at {since}."
        )


def _notes(decision: Decision, name: str) -> Iterator[str]:
    drift = decision.drift
    is_lower = drift and drift.delta < -ROUNDING and not decision.has_drifted and decision.on_total != "block"
    if drift and is_lower and name == SCORE:
        yield f"Against the anchor run, the score is at {signed_points(drift.delta)} points."
    if decision.errors and name == SCORE:
        yield (
            f"With {counted(decision.errors, 'case')} in error, the figures are those of the worst outcome. "
            "The verdict is the same for the best."
        )


def _pass_k(side: Series) -> dict[str, float] | None:
    samples = [run.pass_k for run in side.whole.values() if run.pass_k and len(run.pass_k) > 1]
    return {k: float(np.mean([each[k] for each in samples])) for k in samples[0]} if samples else None


def _blocks(scale: Scale, moves: Scores) -> bool:
    found = scale.compare(moves, np.zeros(len(moves)))
    return found is not None and found.verdict == "block"


def _in_true_points(decision: Decision, scale: Scale) -> float:
    """The difference, with the judge's attenuation undone where it alone decided."""
    shown = scale.shown * (scale.recall if decision.is_confirmed else 1)
    by_length = (decision.total.delta - decision.raw.delta) / scale.shown.min()
    return float(np.clip(((decision.candidate - decision.baseline) / shown).mean() + by_length, -1, 1))


def moved_case(case: Case, change: Series, base: Series, before: float, after: float) -> MovedCase:
    """Show a case by the sample of each side that tells its move best."""
    ours, theirs = (results_of(case, side) for side in (change, base))
    new, old = (ours[-1], theirs[0]) if after > before else (ours[0], theirs[-1])
    transcripts = Transcripts.of(old, new)
    return MovedCase(
        id=case.id,
        bucket=case.bucket,
        input=cut(case.question, LONGEST_TEXT),
        baseline_score=before,
        score=after,
        baseline_output=old.output and cut(old.output, LONGEST_TEXT),
        output=new.output and cut(new.output, LONGEST_TEXT),
        reason=cut(new.reason, LONGEST_TEXT),
        metric=change.metric.name,
        samples=len(ours),
        repeats=_repeats(ours, theirs, after - before),
        transcripts=transcripts and transcripts.bounded(),
    )


def _repeats(ours: Sequence[CaseResult], theirs: Sequence[CaseResult], move: float) -> bool:
    """Of what `results_of` gives: whether there are several of ours, and all lie on the move's side of theirs."""
    nearest, their_nearest = (ours[0], theirs[-1]) if move > 0 else (ours[-1], theirs[0])
    return len(ours) > 1 and bool(((nearest.score or 0) - (their_nearest.score or 0)) * move > 0)


def results_of(case: Case, side: Series) -> list[CaseResult]:
    """List a case's results over all draws and repeats, lowest first. Errors count only if there is nothing else."""
    results = {run.sample.draw: run.by_id[case.id] for run in side.samples if case.id in run.by_id}.values()
    played = [each for result in results for each in result.each]
    return sorted((r for r in played if r.score is not None), key=lambda r: r.score or 0) or played
