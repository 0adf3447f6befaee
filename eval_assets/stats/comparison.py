"""The paired comparison of two sets of scores."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import hypot, sqrt
from numbers import Real
from statistics import fmean
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eval_assets.stats.sensitivity import Noise, critical_t

Verdict = Literal["pass", "review", "block"]
Scores = NDArray[np.float64]
Units = NDArray[np.intp]  # for each case, the number of its group

CONFIDENCE = 0.95
ROUNDING = 1e-9  # so that 6 cases of 200 reach a threshold of 0.03
SMALLEST_IMAGINARY_MOVE = 0.25


@dataclass(frozen=True)
class Comparison:
    """The mean difference between paired scores, with its interval and its verdict."""

    delta: float  # candidate minus baseline
    low: float
    high: float
    threshold: float
    cases: int
    noise: Noise = field(repr=False)

    @property
    def is_real_drop(self) -> bool:
        return self.high < 0

    @property
    def is_real_gain(self) -> bool:
        return self.low > 0

    @property
    def standard_error(self) -> float:
        return (self.high - self.low) / 2 / critical_t(self.noise.units, self.noise.confidence)

    def after(self, other: "Comparison") -> "Comparison":
        """Add an earlier, independent step to this one."""
        delta, half_width = self.delta + other.delta, hypot(self.high - self.low, other.high - other.low) / 2
        return replace(self, delta=delta, low=delta - half_width, high=delta + half_width)

    def reaches(self, share: float = 1) -> bool:
        """Tell whether there is a drop of this share of the threshold."""
        return self.delta < -ROUNDING and -self.delta >= share * self.threshold - ROUNDING

    @property
    def verdict(self) -> Verdict:
        if self.reaches():
            return "block" if self.is_real_drop else "review"
        return "review" if self.is_real_drop and -self.low >= self.threshold else "pass"

    @cached_property
    def mde(self) -> float:
        """The smallest true drop that would be blocked four times in five. 1 if there is none."""
        return self.noise.detectable_drop(self.threshold)


def compare(
    candidate: Iterable[float | Iterable[float]],
    baseline: Iterable[float | Iterable[float]],
    threshold: float = 0.03,
    groups: Sequence[Hashable] | None = None,
) -> Comparison:
    """Compare scores from 0 to 1, case by case. A case may have a list of scores, one for each sample.

    Cases of one group count as one unit; None is no group.
    """
    new, old = _samples(candidate, "candidate"), _samples(baseline, "baseline")
    if len(new) != len(old) or (groups is not None and len(groups) != len(new)):
        raise ValueError("candidate, baseline and groups must each have one entry for every case.")
    if not 0 <= threshold <= 1:
        raise ValueError("threshold is a fraction from 0 to 1: 0.03 is 3 points.")
    differences = np.array([fmean(ours) - fmean(theirs) for ours, theirs in zip(new, old, strict=True)])
    units = units_of([None] * len(new) if groups is None else groups)
    pass_fail = all(score in (0, 1) for case in (*new, *old) for score in case)
    return paired(differences, units, threshold, pass_fail=pass_fail)


def paired(
    differences: Scores, units: Units, threshold: float, *, pass_fail: bool, confidence: float = CONFIDENCE
) -> Comparison:
    """Compare by paired differences. For pass and fail, this is Agresti and Min's interval, with Student's t.

    It adds two imaginary units: half a unit that rose, half a unit that fell, and one that held. They
    keep thin or constant data from looking certain. On graded scores they move as far as real ones do.
    """
    differences = np.where(np.abs(differences) < ROUNDING, 0, differences)
    cases, sizes, moves = len(differences), np.bincount(units), np.bincount(units, differences)
    size = float(sizes @ sizes) / cases
    squares = float(moves @ moves)
    typical_move = squares / float(np.abs(moves).sum()) if squares else size
    imaginary_move = max(typical_move, SMALLEST_IMAGINARY_MOVE * sqrt(size))
    weight = cases + 2 * size
    centre = float(moves.sum()) / weight
    spread = float(((moves - sizes * centre) ** 2).sum()) + imaginary_move**2 + 2 * (size * centre) ** 2
    half_width = critical_t(cases / size, confidence) * sqrt(spread) / weight
    delta = round(float(differences.mean()), 12) + 0.0
    low, high = max(-1.0, min(delta, centre) - half_width), min(1.0, max(delta, centre) + half_width)
    if high < 0 or low > 0:
        # Chance moves cases both ways alike, so only those that went against the change show it.
        squares = 2 * float((moves[moves * delta < 0] ** 2).sum())
    noise = Noise(cases / size, squares / size / cases, 1.0 if pass_fail else typical_move / size, confidence)
    return Comparison(delta, low, high, threshold, cases, noise)


def units_of(groups: Sequence[Hashable]) -> Units:
    """Number each case's group. A case with no group gets a number of its own."""
    numbers: dict[Hashable, int] = {}
    named = (object() if group is None else group for group in groups)
    return np.array([numbers.setdefault(name, len(numbers)) for name in named], dtype=np.intp)


def _samples(scores: Iterable[Any], name: str) -> list[list[Any]]:
    cases = [list(case) if isinstance(case, Iterable) else [case] for case in scores]
    if not cases:
        raise ValueError(f"{name} has no cases.")
    for number, case in enumerate(cases):
        if not (
            case and all(isinstance(score, Real | np.bool_) and 0 <= float(score) <= 1 for score in case)
        ):
            raise ValueError(f"{name}[{number}] is no score from 0 to 1. A case in error cannot be compared.")
    return cases
