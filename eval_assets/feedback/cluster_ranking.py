"""Which cluster deserves a curator's time first."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from eval_assets.store.feedback import Source

# With the logarithm below, one uncovered incident outweighs a thousand of each other source together.
SEVERITY: dict[Source, float] = {"incident": 35, "escalation": 2, "thumbs_down": 1, "traffic": 0.25}
COVERED, UNCOVERED = 0.9, 0.4  # cosine to the nearest golden case
LEAST_GAP = 0.05  # a covered request that still draws complaints is worth a late look


def gap(similarity: float) -> float:
    """How little the golden set covers a text, up to 1."""
    return min(1, max(LEAST_GAP, (COVERED - similarity) / (COVERED - UNCOVERED)))


def priority_of(open_events: Iterable[tuple[Source, float]]) -> float:
    """Each event is its source and its cosine to the nearest golden case."""
    gaps: defaultdict[Source, list[float]] = defaultdict(list)
    for source, similarity in open_events:
        gaps[source].append(gap(similarity))
    return round(sum(SEVERITY[source] * math.log2(1 + len(g)) * fmean(g) for source, g in gaps.items()), 3)
