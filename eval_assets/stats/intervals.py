"""The interval of one score, and how far a judge agrees with labels."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import fsum, hypot, sqrt
from statistics import NormalDist

Z95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def mean_interval(scores: Sequence[float], groups: Sequence[Hashable] | None = None) -> tuple[float, float]:
    """Return the 95% interval of a mean of scores from 0 to 1. Cases of one group count as one unit.

    It is Agresti and Coull's interval, extended to groups and graded scores: about two imaginary
    units at each end keep thin or constant data from looking certain.
    """
    alone: list[float] = []
    members: dict[Hashable, list[float]] = defaultdict(list)
    for score, group in zip(scores, groups or [None] * len(scores), strict=True):
        (alone if group is None else members[group]).append(score)
    sizes = [*[1] * len(alone), *map(len, members.values())]
    return _interval(sizes, [*alone, *map(fsum, members.values())], fsum(scores))


def _interval(sizes: Sequence[float], totals: Sequence[float], scored: float) -> tuple[float, float]:
    """From each unit's size and total, and the sum of all scores."""
    count = fsum(sizes)
    typical_size = fsum(size * size for size in sizes) / count
    imaginary = Z95**2 / 2
    weight = count + 2 * imaginary * typical_size
    centre = (scored + imaginary * typical_size) / weight
    spread = fsum((total - size * centre) ** 2 for size, total in zip(sizes, totals, strict=True))
    spread += imaginary * typical_size**2 * (centre**2 + (1 - centre) ** 2)
    half_width = Z95 * sqrt(spread) / weight
    mean = scored / count
    return max(0.0, min(mean, centre - half_width)), min(1.0, max(mean, centre + half_width))


def rate(hits: Sequence[float]) -> Estimate | None:
    """Estimate the share of hits. None if there are no trials."""
    return Estimate(sum(hits) / len(hits), *mean_interval(hits)) if hits else None


def weighted_rate(hits: Sequence[float], weights: Sequence[float]) -> Estimate | None:
    """Estimate the share of hits, where a trial may count in part. None if none counts."""
    totals = [weight * hit for hit, weight in zip(hits, weights, strict=True)]
    scored = fsum(totals)
    return Estimate(scored / fsum(weights), *_interval(weights, totals, scored)) if any(weights) else None


def kappa(verdicts: Sequence[Hashable], labels: Sequence[Sequence[Hashable]]) -> Estimate | None:
    """Estimate Cohen's kappa, with the agreement's interval carried over. None where chance explains it all.

    Each verdict has one or more labels, which share its weight.
    """
    shares = (
        count * sum(each.count(name) / len(each) for each in labels)
        for name, count in Counter(verdicts).items()
    )
    chance = sum(shares) / len(labels) ** 2
    agreement = rate(
        [each.count(verdict) / len(each) for verdict, each in zip(verdicts, labels, strict=True)]
    )
    if agreement is None or chance == 1:
        return None
    return Estimate(*(max(-1.0, (share - chance) / (1 - chance)) for share in vars(agreement).values()))


def attenuation(sensitivity: Estimate | None, specificity: Estimate | None) -> Estimate | None:
    """Return the share of a true difference that shows in the judge's scores, with Newcombe's interval."""
    if sensitivity is None or specificity is None:
        return None
    value = round(sensitivity.value + specificity.value - 1, 12)
    below = hypot(sensitivity.value - sensitivity.low, specificity.value - specificity.low)
    above = hypot(sensitivity.high - sensitivity.value, specificity.high - specificity.value)
    return Estimate(value, value - below, value + above)
