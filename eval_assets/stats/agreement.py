"""How far a judge agrees with labels."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import hypot

from eval_assets.stats.intervals import mean_interval


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def rate(hits: Sequence[float]) -> Estimate | None:
    return Estimate(sum(hits) / len(hits), *mean_interval(hits)) if hits else None


def kappa(verdicts: Sequence[Hashable], labels: Sequence[Hashable]) -> Estimate | None:
    """Cohen's kappa, with the interval of the agreement carried over. None where chance explains it all."""
    ours, theirs = Counter(verdicts), Counter(labels)
    chance = sum(ours[name] * theirs[name] for name in ours) / len(labels) ** 2
    agreement = rate([verdict == label for verdict, label in zip(verdicts, labels, strict=True)])
    if agreement is None or chance == 1:
        return None
    return Estimate(*(max(-1.0, (share - chance) / (1 - chance)) for share in vars(agreement).values()))


def attenuation(sensitivity: Estimate | None, specificity: Estimate | None) -> Estimate | None:
    """The share of a true difference that shows in the judge's scores, with Newcombe's interval."""
    if sensitivity is None or specificity is None:
        return None
    value = round(sensitivity.value + specificity.value - 1, 12)
    below = hypot(sensitivity.value - sensitivity.low, specificity.value - specificity.low)
    above = hypot(sensitivity.high - sensitivity.value, specificity.high - specificity.value)
    return Estimate(value, value - below, value + above)
