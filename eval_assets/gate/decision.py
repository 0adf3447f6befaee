"""From samples to a verdict on each metric. It knows nothing of git, the store or models."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eval_assets.core.concurrency import together
from eval_assets.gate.confirming import confirm
from eval_assets.gate.report import GateVerdict
from eval_assets.gate.scores import Scale, ScoredSample, Side, pool
from eval_assets.stats.comparison import CONFIDENCE, ROUNDING, Comparison, Scores

BORDERLINE_SHARE = 0.75
EXTRA_SAMPLES = 3
MOST_EXTRA_SAMPLES = 6
LOOKS = 4  # that may block: at the first sample, the confirming ones, and the extra ones twice
FAMILY_ERROR = 0.05  # the most often that any of a suite's metrics may show a real drop where there is none
WINDOW = 5  # runs, the base's included
# From the baseline's scores to those that it would have at the candidate's length.
AtLength = Callable[[Scores], Awaitable[Scores]]


@dataclass(frozen=True)
class Anchor:
    """The scores of the run that slow drift is measured against."""

    baseline: Scores
    candidate: Side | None = None  # as measured against this anchor, where that is not as against the base


@dataclass(frozen=True)
class Evidence:
    """All that a decision on one metric is made from."""

    scale: Scale
    candidate: Side
    base: Side
    earlier: Sequence[ScoredSample] = ()  # of the default branch, newest first
    anchor: Anchor | None = None
    length_control: AtLength | None = None

    @property
    def can_confirm(self) -> bool:
        return bool(self.candidate.draw and self.base.draw)

    @property
    def anchored(self) -> Scores:
        """The candidate's scores as they are held against the anchor."""
        return ((self.anchor and self.anchor.candidate) or self.candidate).scores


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
    is_confirmed: bool = False  # the figures are those of confirming samples
    fresh: Comparison | None = None  # of whole extra samples alone, with a wider interval
    mde: float = 1.0  # in true points

    @property
    def on_total(self) -> GateVerdict:
        if self.excused or self.was_bad_luck:
            return "pass"
        is_unproven = self.base_may_have_it or (self.fresh and not self.fresh.is_real_drop)
        return "review" if self.total.verdict == "block" and is_unproven else self.total.verdict

    @property
    def was_bad_luck(self) -> bool:
        """Whether only the first sample, which called for the others by being low, makes the drop matter."""
        return self.fresh is not None and self.fresh.verdict == "pass"

    @property
    def base_may_have_it(self) -> bool:
        """Whether the drop is mostly one from earlier runs to the base."""
        return not self.own.reaches(BORDERLINE_SHARE)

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
    def is_clear_block(self) -> bool:
        """Whether even an interval half as wide again lies beyond the threshold."""
        best = self.total.delta + 1.5 * (self.total.high - self.total.delta)
        return not self.errors and best <= -self.total.threshold and self.on_total == "block"

    @property
    def is_borderline(self) -> bool:
        if self.errors or self.is_clear_block:
            return bool(self.errors)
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


async def decide_all(metrics: Mapping[str, Evidence]) -> dict[str, Decision]:
    """Decide each metric alone, with intervals widened for their number by Holm's method."""
    decisions: dict[str, Decision] = {}
    open_names, last_confidence = list(metrics), None
    while open_names:
        confidence = max(CONFIDENCE, 1 - 2 * FAMILY_ERROR / len(open_names))
        if confidence == last_confidence:
            break
        chosen = (metrics[name] for name in open_names)
        made = await together(
            decide(replace(e, scale=replace(e.scale, confidence=confidence))) for e in chosen
        )
        decisions |= zip(open_names, made, strict=True)
        open_names = [name for name in open_names if decisions[name].verdict != "block"]
        last_confidence = confidence
    return decisions


async def decide(evidence: Evidence) -> Decision:
    """Compare the sides. Confirm the cases that moved, and take whole samples for a total still in doubt."""
    base, base_gained = await confirm_gain(evidence.base, evidence.earlier, evidence.scale)
    if base_gained:
        evidence = _from_the_base_on(evidence, base)
    first = await _look(evidence, resampled=False)
    confirmed = await _confirm(evidence, first, only_real=True)
    if confirmed and confirmed.verdict == "block":
        decision = confirmed
    else:
        decision = await _with_whole_samples(replace(evidence, base=base), first)
        if decision.verdict == "pass":  # too few cases to prove a drop may yet break in every sample
            decision = confirmed or await _confirm(evidence, first, only_real=False) or decision
    noise = first.total.noise.confirmed() if evidence.can_confirm else first.total.noise
    shown = float(evidence.scale.shown.mean())
    return replace(
        decision,
        base_gained=base_gained and evidence.anchor is None,
        mde=noise.in_true_points(shown).detectable_drop(evidence.scale.threshold),
    )


def _from_the_base_on(evidence: Evidence, base: Side) -> Evidence:
    """A gain restarts the window. It replaces the anchor too, unless it only wins back part of a loss."""
    anchor = evidence.anchor
    since = anchor and evidence.scale.compare(base.scores, anchor.baseline)
    return replace(evidence, earlier=(), anchor=anchor if since and since.delta < 0 else None)


async def _confirm(evidence: Evidence, first: Decision, only_real: bool) -> Decision | None:
    """The decision of confirming samples, if they hold the change. They never lift a hold."""
    if first.errors or first.is_clear_block or not evidence.can_confirm:
        return None
    scale = replace(evidence.scale, shown=evidence.scale.shown * evidence.scale.recall)
    # Where the first sample rules out a drop that matters, the cases that fell are not the whole story.
    in_doubt = [name for name, found in _parts(first) if found.low <= -found.threshold]

    def holds(name: str | None, found: Comparison | None) -> bool:
        if name not in in_doubt or found is None or (only_real and not found.is_real_drop):
            return False
        return found.verdict == "block" if name else found.verdict != "pass" and not _is_excused(scale, found)

    def would_hold(moves: Scores) -> bool:
        return any(holds(name, scale.compare(moves, 0 * moves, name)) for name in in_doubt)

    fresh = await confirm(evidence.candidate, evidence.base, first.baseline, would_hold)
    if fresh is None:
        return None
    found = _assess(scale, fresh.candidate, [fresh.baseline] * 3, runs=1, resampled=True)
    held = [name for name, part in _parts(found) if holds(name, part)]
    if not held or (found.on_total != "pass" and None not in held):
        return None
    return replace(
        found, drift=first.drift if first.drift and not first.has_drifted else None, is_confirmed=True
    )


def _parts(decision: Decision) -> Iterator[tuple[str | None, Comparison]]:
    """The total under None, and each bucket that is not the whole set."""
    yield None, decision.total
    yield from decision.buckets.items() if len(decision.buckets) > 1 else ()


async def _with_whole_samples(evidence: Evidence, first: Decision) -> Decision:
    """A drop that lowers every case a little shows only in samples of the whole set."""
    if first.has_drifted and first.on_total != "block" and (anchor := evidence.anchor):
        side = await (anchor.candidate or evidence.candidate).with_extra_samples(EXTRA_SAMPLES)
        if anchor.candidate:
            evidence = replace(evidence, anchor=replace(anchor, candidate=side))
        else:
            evidence = replace(evidence, candidate=side)
    if not first.is_borderline:
        return await _look(evidence, resampled=False)
    for count in (EXTRA_SAMPLES, MOST_EXTRA_SAMPLES):
        sides = (side.with_extra_samples(count) for side in (evidence.candidate, evidence.base))
        candidate, base = await asyncio.gather(*sides)
        evidence = replace(evidence, candidate=candidate, base=base)
        decision = await _look(evidence, resampled=True)
        decision = replace(decision, fresh=_of_extra_samples(evidence, decision))
        if decision.on_total != "review" or decision.fresh is None:
            break
    return decision


def _of_extra_samples(evidence: Evidence, decision: Decision) -> Comparison | None:
    """None where they cannot stand alone, or have no noise to see through."""
    sides = (evidence.candidate, evidence.base)
    if decision.errors or any(len(side.readings) < 2 for side in sides):
        return None
    if all(np.array_equal(r.scores, side.readings[0].scores) for side in sides for r in side.readings):
        return None
    ours, theirs = (pool(side.readings[1:]) for side in sides)
    scale = replace(evidence.scale, confidence=1 - (1 - evidence.scale.confidence) / LOOKS)
    earned_by_length = decision.raw.delta - decision.total.delta
    return scale.compare(ours - earned_by_length, theirs)


async def _look(evidence: Evidence, resampled: bool) -> Decision:
    base, candidate, scale, anchor = evidence.base, evidence.candidate, evidence.scale, evidence.anchor
    # Earlier runs only average noise away, and a base that repeats exactly has none.
    readings = window(base.readings, () if base.repeats_exactly else evidence.earlier, scale)
    scores, own = candidate.scores, base.scores
    ours, theirs = candidate.readings[0], base.readings[0]
    untouched = (ours.calls == theirs.calls) & (ours.scores == theirs.scores)
    own, baseline = np.where(untouched, scores, own), np.where(untouched, scores, pool(readings))
    controlled = await evidence.length_control(baseline) if evidence.length_control else baseline
    runs = len(readings) - len(base.readings) + 1

    def falling(candidates_errors: float) -> Decision:
        filled = [np.nan_to_num(each, nan=1 - candidates_errors) for each in (controlled, baseline, own)]
        found = _assess(scale, np.nan_to_num(scores, nan=candidates_errors), filled, runs, resampled)
        if anchor is None:
            return found
        anchored = np.nan_to_num(evidence.anchored, nan=candidates_errors)
        return replace(found, drift=scale.compare(anchored, anchor.baseline))

    worst = falling(0.0)
    unscored = np.isnan(scores + baseline)
    if anchor:
        unscored |= np.isnan(evidence.anchored) & ~np.isnan(anchor.baseline)
    if not (errors := int(unscored.sum())):
        return worst
    undecided = worst.verdict != falling(1.0).verdict or np.isnan(scores).all() or np.isnan(own).all()
    return replace(worst, errors=errors, undecided=bool(undecided))


def _assess(
    scale: Scale, scores: Scores, baselines: Sequence[Scores], runs: int, resampled: bool
) -> Decision:
    controlled, baseline, own = baselines

    def against(theirs: Scores, bucket: str | None = None) -> Comparison:
        found = scale.compare(scores, theirs, bucket)
        assert found is not None
        return found

    if controlled.sum() <= baseline.sum():
        controlled = baseline  # control never adds points
    total = against(controlled)
    raw = total if controlled is baseline else against(baseline)
    buckets = {name: against(controlled, name) for name in scale.buckets}
    excused = resampled and _is_excused(scale, total)
    against_own = against(np.where(controlled == baseline, own, controlled))
    return Decision(
        total, raw, against_own, buckets, None, scores, baseline, runs, excused, bool((scores <= own).all())
    )


def _is_excused(scale: Scale, found: Comparison) -> bool:
    return scale.pass_fail and -found.delta * found.cases < 1 - ROUNDING and not found.is_real_drop


def window(own: Sequence[ScoredSample], earlier: Sequence[ScoredSample], scale: Scale) -> list[ScoredSample]:
    """Gather the base's samples, and the runs before it back to the last real step."""
    kept = list(own)
    for reading in earlier[: WINDOW - 1]:
        step = scale.compare(pool(kept), reading.scores)
        if step is None or step.is_real_drop or step.is_real_gain:
            break
        kept.append(reading)
    return kept


async def confirm_gain(base: Side, earlier: Sequence[ScoredSample], scale: Scale) -> tuple[Side, bool]:
    """Test whether the base is really above the runs before it. Its first sample may be luck, and has no say."""
    if not earlier:
        return base, False
    before = pool(window(earlier[:1], earlier[1:], scale))
    seen = scale.compare(base.readings[0].scores, before)
    if seen is None or not seen.is_real_gain:
        return base, False
    base = await base.with_extra_samples(EXTRA_SAMPLES)
    confirmed = scale.compare(pool(base.readings[1:]), before) if base.readings[1:] else None
    return base, confirmed is not None and confirmed.is_real_gain
