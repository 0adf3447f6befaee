"""The interval of one score."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from math import fsum, sqrt
from statistics import NormalDist

Z95 = NormalDist().inv_cdf(0.975)


def mean_interval(scores: Sequence[float], groups: Sequence[Hashable] | None = None) -> tuple[float, float]:
    """The 95% interval of a mean of scores from 0 to 1. Cases of one group count as one unit.

    It is Agresti and Coull's interval, extended to groups and graded scores: about two imaginary
    units at each end keep thin or constant data from looking certain.
    """
    members: dict[Hashable, list[float]] = defaultdict(list)
    for index, score in enumerate(scores):
        group = None if groups is None else groups[index]
        members[(index,) if group is None else group].append(score)
    units = [(len(unit), fsum(unit)) for unit in members.values()]
    typical_size = fsum(size * size for size, _ in units) / len(scores)
    imaginary = Z95**2 / 2
    weight = len(scores) + 2 * imaginary * typical_size
    centre = (fsum(scores) + imaginary * typical_size) / weight
    spread = fsum((total - size * centre) ** 2 for size, total in units)
    spread += imaginary * typical_size**2 * (centre**2 + (1 - centre) ** 2)
    half_width = Z95 * sqrt(spread) / weight
    mean = fsum(scores) / len(scores)
    return max(0.0, min(mean, centre - half_width)), min(1.0, max(mean, centre + half_width))
