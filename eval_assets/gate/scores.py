"""Samples as arrays with one place for each case of the yardstick. NaN is a case with no score."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eval_assets.stats.comparison import Comparison, Scores, Units, paired, units_of

EXTRA_SAMPLES = 3


@dataclass(frozen=True, eq=False)
class ScoredSample:
    """The scores of one sample, with what tells it from another."""

    scores: Scores
    calls: NDArray[np.int64]  # two readings agree here where one recorded call is behind both
    outcome: object  # equal for two samples only if every answer and score is
    stopped: bool = False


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


class Side:
    """One subject's samples. With no `draw` it is a recording, and cannot be sampled again."""

    def __init__(
        self, readings: Sequence[ScoredSample], draw: Callable[[int], Awaitable[ScoredSample]] | None = None
    ) -> None:
        self.readings, self._draw = list(readings), draw
        self.repeats_exactly = False

    @property
    def scores(self) -> Scores:
        return pool(self.readings)

    async def sample_more(self) -> None:
        """Take the extra samples, once."""
        draw, self._draw = self._draw, None
        if draw is None or self.readings[0].stopped:
            return
        self.readings.append(second := await draw(1))
        self.repeats_exactly = second.outcome == self.readings[0].outcome
        if not (self.repeats_exactly or second.stopped):
            self.readings += await asyncio.gather(*map(draw, range(2, EXTRA_SAMPLES + 1)))


@dataclass(frozen=True, eq=False)
class Scale:
    """What turns two arrays of scores into a comparison."""

    units: Units
    buckets: dict[str, NDArray[np.bool_]]
    threshold: float
    pass_fail: bool

    @classmethod
    def of(
        cls, groups: Sequence[Hashable], buckets: Sequence[str], threshold: float, pass_fail: bool
    ) -> Self:
        members = {name: np.array(buckets) == name for name in dict.fromkeys(buckets)}
        return cls(units_of(groups), members, threshold, pass_fail)

    def compare(
        self, candidate: Scores, baseline: Scores, bucket: str | None = None, confidence: float = 0.95
    ) -> Comparison | None:
        """Compare the cases that both sides scored. None if there are none."""
        differences = candidate - baseline
        kept = ~np.isnan(differences)
        if bucket:
            kept &= self.buckets[bucket]
        if not kept.any():
            return None
        return paired(
            differences[kept],
            self.units[kept],
            self.threshold,
            pass_fail=self.pass_fail,
            confidence=confidence,
        )
