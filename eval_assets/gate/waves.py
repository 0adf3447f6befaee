"""Settling a verdict by more cases: the reserve, drawn in waves until the rest of it would hardly change the result."""

import asyncio
from dataclasses import replace
from math import sqrt

import numpy as np

from eval_assets.gate.evidence import Evidence, Reserve
from eval_assets.gate.looks import Look, assess
from eval_assets.gate.scores import Cases, Scale, mean_of
from eval_assets.stats.comparison import Comparison

GROWTH = 1 / 8  # of the cases so far
SMALLEST_WAVE = 32
NOT_PASSED_EARLY = 0.93  # of the drops that the whole reserve would block; the benchmark tests what follows
REPEATED = 2 / 3  # of the reserve; with 2,000 cases at 2 s a call, more would not fit the default time
# How far from the threshold a result must lie, in standard errors of what the cases that are left could add.
PASS_MARGIN, HOLD_MARGIN = 1.8, 2.8


async def in_waves(evidence: Evidence, golden: Look, lasting: float) -> tuple[Look, int]:
    """Add cases to a look at the golden set. Gives the last look, and the number of cases that it drew.

    `lasting` is the share of the noise that a repeat would not remove.
    """
    assert evidence.reserve
    # With no new case left, a repeat pays if most of the noise is within cases.
    by_repeat = REPEATED * (1 - lasting) / 2 if lasting < 1 / 2 else 0
    waves = _Waves(evidence, evidence.reserve, golden, by_repeat)
    size, first = len(evidence.reserve.kinds), len(golden.candidate)
    found, end = waves.look(), first
    while end < size and not waves.settle(found):
        wave = min(size, end + max(SMALLEST_WAVE, round(GROWTH * end)))
        if not await waves.draw(0, end, wave):
            return replace(found, source="unfinished reserve"), end - first
        found, end = waves.look(), wave
    if end == size and not _is_settled(found.total, by_repeat):
        if not await waves.draw(1, first, first + round(REPEATED * (size - first))):
            return replace(found, source="unfinished reserve"), end - first
        found = waves.look()
    return found, end - first


def weighted(reserve: Reserve, golden: Scale, threshold: float, known: Cases) -> Scale:
    """Give the scale of some of the reserve's places, on which each kind of case has its weight in the golden set.

    `threshold` is what the golden set's threshold reads as.
    """
    kinds, places = reserve.kinds, len(reserve.kinds)
    weights = (np.bincount(kinds[: len(golden.units)]) / np.bincount(kinds, known).clip(1))[kinds] * known
    shown = np.full(places, threshold / golden.threshold if golden.threshold else 1)
    return replace(reserve.scale, shown=shown, weights=weights, confidence=golden.confidence)


class _Waves:
    """Both sides' scores on the golden set and on the waves so far."""

    def __init__(self, evidence: Evidence, reserve: Reserve, golden: Look, by_repeat: float) -> None:
        self._by_repeat = by_repeat  # the share of the last wave's variance that a repeat would remove
        self._reserve, self._golden, self._scale = reserve, golden, evidence.scale
        own, places = evidence.base.scores, len(golden.candidate)
        # By draw and place.
        self._ours, self._theirs = np.full((2, 2, len(reserve.kinds)), np.nan)
        self._ours[0, :places] = evidence.candidate.scores
        self._theirs[0, :places] = own if golden.hides_a_drop or golden.errors else golden.baseline
        self._known = np.arange(len(reserve.kinds)) < places

    async def draw(self, number: int, start: int, end: int) -> bool:
        """Have both sides answer the cases in these places. False if they did not finish."""
        places = np.arange(len(self._known))
        chosen = (start <= places) & (places < end)
        new, old = await asyncio.gather(
            self._reserve.candidate(number, chosen), self._reserve.base(number, chosen)
        )
        # A case that the base cannot answer says nothing about the change.
        scored = chosen & ~np.isnan(old.scores)
        if new.stopped or old.stopped or 2 * scored.sum() < chosen.sum():
            return False
        self._ours[number, scored], self._theirs[number, scored] = new.scores[scored], old.scores[scored]
        self._known = self._known | scored
        return True

    def look(self) -> Look:
        golden = self._golden
        scale = weighted(self._reserve, self._scale, golden.total.threshold, self._known)
        ours, theirs = (np.where(self._known, mean_of(each), 0) for each in (self._ours, self._theirs))
        earned_by_length = golden.raw.delta - golden.total.delta
        controlled = theirs + earned_by_length if earned_by_length else theirs
        found = assess("reserve", scale, ours, theirs, controlled, theirs)
        return replace(found, baseline_runs=golden.baseline_runs)

    def settle(self, found: Look) -> bool:
        """Tell whether the total is settled, and with a pass also each bucket that looks fallen."""
        if found.hangs_on_errors or not _is_settled(found.total, self._left(np.ones_like(self._known))):
            return False
        fallen = found.fallen_buckets.items() if found.on_total == "pass" else ()
        return all(_is_settled(each, self._left(found.scale.buckets[name])) for name, each in fallen)

    def _left(self, cases: Cases) -> float:
        """The share of the variance of these cases' mean that the rest of the reserve would remove."""
        kinds, golden = self._reserve.kinds, len(self._scale.units)
        squares = np.bincount(kinds[:golden], cases[:golden]) ** 2
        now, at_the_end = ((squares / np.bincount(kinds, each)).sum() for each in (self._known, None))
        return float(1 - (1 - self._by_repeat) * at_the_end / now)


def _is_settled(found: Comparison, left: float) -> bool:
    """Tell whether removing this share of the variance is unlikely to carry a result across the threshold."""
    reach, margin = found.standard_error * sqrt(max(left, 0)), found.delta + found.threshold
    if not found.reaches():
        return margin >= PASS_MARGIN * reach
    return reach == 0 or (found.is_real_drop and -margin >= HOLD_MARGIN * reach)
