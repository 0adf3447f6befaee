"""How large a drop must be before a comparison blocks it."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import sqrt

import numpy as np

from eval_assets.stats.intervals import Z95

POWER = 0.8
MOST_UNITS = 100_000
# Of the variance within cases. The benchmarks test what follows from these.
LEFT_AFTER_CONFIRMING, LEFT_AFTER_EXTRA_SAMPLES = 1 / 12, 1 / 4


@dataclass(frozen=True)
class Noise:
    """What a comparison must see through. A unit is a case, or a group of cases."""

    units: float
    variance: float  # of one unit's difference, when nothing has changed
    step: float = 1.0  # how far a regression moves each unit that it touches
    confidence: float = 0.95
    reach: float = 1  # the share of drops that are not passed before all of these units are drawn

    def repeated(self, lasting: float = 0, is_broad: bool = False) -> "Noise":
        """Give the noise that is left after repeats. `lasting` is the share of it that lies between cases."""
        left = lasting + (1 - lasting) * (LEFT_AFTER_EXTRA_SAMPLES if is_broad else LEFT_AFTER_CONFIRMING)
        # Over whole samples, a broken case loses only the chance that it had of passing.
        return replace(self, variance=self.variance * left, step=self.step * (left if is_broad else 1))

    def in_true_points(self, attenuation: float) -> "Noise":
        """Give the noise beside a true drop, of which a judge shows only this share."""
        return replace(self, variance=self.variance / attenuation**2)

    @property
    def band(self) -> float:
        """Where 95% of differences fall when nothing has changed."""
        return Z95 * sqrt(self.variance / self.units)

    def chance_to_block(self, drop: float, threshold: float) -> float:
        """Return the chance of blocking a true drop that touches units at random."""
        from scipy.special import bdtr, ndtr

        units, step = max(1, round(self.units)), max(self.step, drop)
        mean = units * drop / step
        spread = 6 * sqrt(mean) + 6  # no other count has a chance worth adding
        counts = np.arange(max(0, int(mean - spread)), min(units, int(mean + spread)) + 1)
        chances = np.diff(bdtr(counts, units, drop / step), prepend=0)
        lost, noise, t = counts * step, self.variance * units, critical_t(self.units, self.confidence)
        # The loss at which the interval of `paired` clears zero.
        real = t * np.sqrt((lost * step + noise + step**2) / (1 + t**2 / (units + 2)))
        margin = lost - np.maximum(real, threshold * units - 1e-9)
        return self.reach * float(chances @ (ndtr(margin / sqrt(noise)) if noise else margin >= 0))

    def detectable_drop(self, threshold: float) -> float:
        """Find the smallest true drop that is blocked four times in five. 1 if there is none."""
        missed, caught = 0.0, 1.0
        while caught - missed > 1e-4:
            drop = (missed + caught) / 2
            missed, caught = (
                (missed, drop) if self.chance_to_block(drop, threshold) >= POWER else (drop, caught)
            )
        return round(caught, 4)

    def units_to_detect(self, drop: float, threshold: float) -> int | None:
        """Find how many units it takes to block a drop. None if no set of a sane size will do."""

        def is_enough(units: int) -> bool:
            return replace(self, units=units).chance_to_block(drop, threshold) >= POWER

        too_few, enough = 0, MOST_UNITS
        if not is_enough(enough):
            return None
        while enough - too_few > 1:
            units = (too_few + enough) // 2
            too_few, enough = (too_few, units) if is_enough(units) else (units, enough)
        return enough


@lru_cache(maxsize=256)
def critical_t(units: float, confidence: float = 0.95) -> float:
    """Return the two-sided critical value of Student's t for this many units."""
    from scipy.special import stdtrit  # slow to load, and only a comparison needs it

    return float(stdtrit(units + 1, (1 + confidence) / 2))


def unpaired_band(variance: float, units: float) -> float:
    """Return the band that holds 95% of differences between two independent scores."""
    return Z95 * sqrt(2 * variance / units)
