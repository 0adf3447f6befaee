"""From samples to a verdict on the scores. It knows nothing of git, the store or models."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eval_assets.gate.report import GateVerdict
from eval_assets.gate.scores import Scale, ScoredSample, Side, pool
from eval_assets.stats.comparison import ROUNDING, Comparison, Scores

BORDERLINE_SHARE = 0.75

# From the baseline's scores to those that it would have at the candidate's length.
AtLength = Callable[[Scores], Awaitable[Scores]]

WINDOW = 5  # runs, the base's included


@dataclass(frozen=True)
class Anchor:
    """The scores of the run that slow drift is measured against."""

    baseline: Scores
    candidate: Side  # as measured against this anchor


@dataclass(frozen=True)
class Evidence:
    """All that a decision is made from."""

    scale: Scale
    candidate: Side
    base: Side
    earlier: Sequence[ScoredSample] = ()  # of the default branch, newest first
    anchor: Anchor | None = None
    length_control: AtLength | None = None


@dataclass(frozen=True, eq=False)
class Decision:
    """Where cases are in error, the figures are those of the worst way for them to fall."""

    total: Comparison
    raw: Comparison  # before length control
    own: Comparison  # against the base's samples alone
    buckets: dict[str, Comparison]  # with intervals widened for their number
    drift: Comparison | None  # against the anchor
    candidate: Scores
    baseline: Scores  # before length control
    baseline_runs: int
    excused: bool  # a drop inside the noise, of less than one case
    only_fell: bool  # against the base's own samples, no case rose
    errors: int = 0
    undecided: bool = False
    base_gained: bool = False

    @property
    def on_total(self) -> GateVerdict:
        if self.total.verdict == "block" and not self.own.reaches(BORDERLINE_SHARE):
            return "review"  # the base may have had this drop already
        return "pass" if self.excused else self.total.verdict

    @property
    def fallen_buckets(self) -> dict[str, Comparison]:
        several = len(self.buckets) > 1
        return {name: found for name, found in self.buckets.items() if several and found.verdict == "block"}

    @property
    def has_drifted(self) -> bool:
        return self.drift is not None and self.drift.verdict == "block"

    @property
    def verdict(self) -> GateVerdict:
        if self.undecided:
            return "undecided"
        if self.on_total == "pass" and (self.fallen_buckets or self.has_drifted):
            return "review"
        return self.on_total

    @property
    def is_borderline(self) -> bool:
        if self.errors:
            return True
        if self.total.high <= -self.total.threshold and self.on_total == "block":
            return False
        doubtful = self.total.verdict != "pass" or self.total.reaches(BORDERLINE_SHARE)
        return doubtful or self.hides_a_drop or bool(self.fallen_buckets)

    @property
    def hides_a_drop(self) -> bool:
        """Whether earlier, lower runs may mask a drop from the base that does not look like noise."""
        return (
            self.own.is_real_drop
            or self.own.reaches(2)
            or (self.only_fell and self.own.reaches(BORDERLINE_SHARE))
        )


async def decide(evidence: Evidence) -> Decision:
    """Compare the sides, and take extra samples where the result is borderline."""
    base_gained = await confirm_gain(evidence.base, evidence.earlier, evidence.scale)
    if base_gained:
        evidence = _from_the_base_on(evidence)
    decision = await _look(evidence, resampled=False)
    sides = {evidence.candidate, evidence.base} if decision.is_borderline else set()
    if evidence.anchor and decision.has_drifted and decision.on_total != "block":
        sides.add(evidence.anchor.candidate)
    if sides:
        await asyncio.gather(*(side.sample_more() for side in sides))
        decision = await _look(evidence, resampled=evidence.base in sides)
    return replace(decision, base_gained=base_gained and evidence.anchor is None)


def _from_the_base_on(evidence: Evidence) -> Evidence:
    """A gain restarts the window. It replaces the anchor too, unless it only wins back part of a loss."""
    anchor = evidence.anchor
    since = anchor and evidence.scale.compare(evidence.base.scores, anchor.baseline)
    return replace(evidence, earlier=(), anchor=anchor if since and since.delta < 0 else None)


async def _look(evidence: Evidence, resampled: bool) -> Decision:
    base, candidate = evidence.base, evidence.candidate
    # Earlier runs only average noise away, and a base that repeats exactly has none.
    readings = window(base.readings, () if base.repeats_exactly else evidence.earlier, evidence.scale)
    scores, own = candidate.scores, base.scores
    ours, theirs = candidate.readings[0], base.readings[0]
    untouched = (ours.calls == theirs.calls) & (ours.scores == theirs.scores)
    own, baseline = np.where(untouched, scores, own), np.where(untouched, scores, pool(readings))
    controlled = await evidence.length_control(baseline) if evidence.length_control else baseline
    runs = len(readings) - len(base.readings) + 1

    def falling(candidates_errors: float) -> Decision:
        filled = [np.nan_to_num(each, nan=1 - candidates_errors) for each in (controlled, baseline, own)]
        return _assess(
            evidence, np.nan_to_num(scores, nan=candidates_errors), filled, runs, resampled, candidates_errors
        )

    worst = falling(0.0)
    unscored, anchor = np.isnan(scores + baseline), evidence.anchor
    if anchor:
        unscored |= np.isnan(anchor.candidate.scores) & ~np.isnan(anchor.baseline)
    if not (errors := int(unscored.sum())):
        return worst
    undecided = worst.verdict != falling(1.0).verdict or np.isnan(scores).all() or np.isnan(own).all()
    return replace(worst, errors=errors, undecided=bool(undecided))


def _assess(
    evidence: Evidence,
    scores: Scores,
    baselines: Sequence[Scores],
    runs: int,
    resampled: bool,
    candidates_errors: float,
) -> Decision:
    scale, anchor = evidence.scale, evidence.anchor
    controlled, baseline, own = baselines

    def against(theirs: Scores, bucket: str | None = None, confidence: float = 0.95) -> Comparison:
        found = scale.compare(scores, theirs, bucket, confidence)
        assert found is not None
        return found

    if controlled.sum() <= baseline.sum():
        controlled = baseline  # control never adds points
    total = against(controlled)
    raw = total if controlled is baseline else against(baseline)
    buckets = {name: against(controlled, name, 1 - 0.05 / len(scale.buckets)) for name in scale.buckets}
    drift = None
    if anchor:
        drift = scale.compare(np.nan_to_num(anchor.candidate.scores, nan=candidates_errors), anchor.baseline)
    under_one_case = -total.delta * total.cases < 1 - ROUNDING
    excused = resampled and scale.pass_fail and under_one_case and not total.is_real_drop
    against_own = against(np.where(controlled == baseline, own, controlled))
    return Decision(
        total, raw, against_own, buckets, drift, scores, baseline, runs, excused, bool((scores <= own).all())
    )


def window(own: Sequence[ScoredSample], earlier: Sequence[ScoredSample], scale: Scale) -> list[ScoredSample]:
    """Gather the base's samples, and the runs before it back to the last real step."""
    kept = list(own)
    for reading in earlier[: WINDOW - 1]:
        step = scale.compare(pool(kept), reading.scores)
        if step is None or step.is_real_drop or step.is_real_gain:
            break
        kept.append(reading)
    return kept


async def confirm_gain(base: Side, earlier: Sequence[ScoredSample], scale: Scale) -> bool:
    """Test whether the base is really above the runs before it. Its first sample may be luck, and has no say."""
    if not earlier:
        return False
    before = pool(window(earlier[:1], earlier[1:], scale))
    seen = scale.compare(base.readings[0].scores, before)
    if seen is None or not seen.is_real_gain:
        return False
    await base.sample_more()
    confirmed = scale.compare(pool(base.readings[1:]), before) if base.readings[1:] else None
    return confirmed is not None and confirmed.is_real_gain
