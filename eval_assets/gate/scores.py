"""Samples as arrays with one place for each case of the yardstick. NaN is a case with no score."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eval_assets.stats.comparison import CONFIDENCE, Comparison, Scores, Units, paired, units_of

Cases = NDArray[np.bool_]  # True for each case that is meant


@dataclass(frozen=True, eq=False)
class ScoredSample:
    """The scores of one sample, with what tells it from another."""

    scores: Scores
    calls: NDArray[np.int64]  # two readings agree here where one recorded call is behind both
    outcomes: NDArray[np.int64]  # and here where the answer and the score are the same
    stopped: bool = False


# Given a draw's number, a sample of some cases or, for None, of all.
Draw = Callable[[int, Cases | None], Awaitable[ScoredSample]]


def pool(readings: Sequence[ScoredSample]) -> Scores:
    """Average each case over samples. A reused call counts once."""
    scores = np.array([reading.scores for reading in readings])
    for later, reading in enumerate(readings):
        for earlier in range(later):
            scores[later, (reading.calls == readings[earlier].calls) & ~np.isnan(scores[earlier])] = np.nan
    return mean_of(scores)


def mean_of(samples: Scores) -> Scores:
    """Average each column over the rows that have a score."""
    counts = (~np.isnan(samples)).sum(axis=0)
    return np.where(counts > 0, np.nansum(samples, axis=0) / np.maximum(counts, 1), np.nan)


@dataclass(frozen=True, eq=False)
class Side:
    """One subject's whole samples. With no `draw` it is a recording, and cannot be sampled again."""

    readings: Sequence[ScoredSample]
    draw: Draw | None = None

    @property
    def scores(self) -> Scores:
        return pool(self.readings)

    @property
    def repeats_exactly(self) -> bool:
        return len(self.readings) > 1 and np.array_equal(self.readings[0].outcomes, self.readings[1].outcomes)

    async def with_extra_samples(self, count: int) -> Self:
        """Give this side with that many samples after its first, or with one if that repeats the first."""
        if not self.draw or self.repeats_exactly or any(reading.stopped for reading in self.readings):
            return self
        if len(self.readings) == 1:
            side = replace(self, readings=[*self.readings, await self.draw(1, None)])
            return await side.with_extra_samples(count)
        draws = (self.draw(number, None) for number in range(len(self.readings), count + 1))
        return replace(self, readings=[*self.readings, *await asyncio.gather(*draws)])


@dataclass(frozen=True, eq=False)
class Scale:
    """What turns two arrays of scores into a comparison."""

    units: Units
    buckets: dict[str, Cases]
    threshold: float  # in true points
    pass_fail: bool
    shown: Scores  # for each case, the share of a true drop that its score shows; below 1 if a judge errs
    recall: Scores  # and the chance that one sample shows it broken when it is
    weights: Scores  # a case with none is left out
    confidence: float = CONFIDENCE

    @classmethod
    def of(
        cls, groups: Sequence[Hashable], buckets: Sequence[str], threshold: float, pass_fail: bool
    ) -> Self:
        """Make a scale on which scores are taken as true."""
        members = {name: np.array(buckets) == name for name in dict.fromkeys(buckets)}
        return cls(units_of(groups), members, threshold, pass_fail, *np.ones((3, len(groups))))

    def judged(self, cases: Cases, attenuation: float, specificity: float) -> Self:
        """Allow for a judge's errors on the cases that it alone decides."""
        return replace(self, shown=np.where(cases, attenuation, 1), recall=np.where(cases, specificity, 1))

    @property
    def size(self) -> float:
        """The number of equal, independent cases that would give as exact a mean."""
        sizes = np.bincount(self.units, self.weights)
        return float(sizes.sum() ** 2 / (sizes @ sizes))

    def compare(self, candidate: Scores, baseline: Scores, bucket: str | None = None) -> Comparison | None:
        """Compare the cases that both sides scored. None if there are none.

        The comparison's threshold is what a true drop of the scale's would read as, on the cases that fell.
        """
        differences = candidate - baseline
        kept = ~np.isnan(differences) & (self.weights > 0) & (self.buckets[bucket] if bucket else True)
        if not kept.any():
            return None
        fall, shown = np.maximum(-differences[kept], 0), self.shown[kept]
        reads_as = float(fall.sum() / (fall / shown).sum() if fall.any() else shown.mean())
        return paired(
            differences[kept] * self.weights[kept] / self.weights[kept].mean(),
            self.units[kept],
            self.threshold * reads_as,
            pass_fail=self.pass_fail,
            confidence=1 - (1 - self.confidence) / (len(self.buckets) if bucket else 1),
        )
