"""Confirming samples: fresh answers from both sides, to only those cases that moved in the first sample.

The fresh differences took no part in choosing the cases, so the choice cannot bias them. Each case's sum is
divided by the same number of draws, however early it left, and so averages 0 when nothing has changed.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eval_assets.gate.scores import Cases, Side, mean_of
from eval_assets.stats.comparison import ROUNDING, Scores

LEAST_MOVE = 0.25
LEAST_DRAWS = 2
EXACT_REPEATS = 3
MOST_DRAWS = 6
KEEPS_MOVING = 1 / 5  # of its first move


@dataclass(frozen=True, eq=False)
class Confirmed:
    """Both sides' scores by the confirming samples. A case that was not sampled again did not fall."""

    candidate: Scores
    baseline: Scores


async def confirm(
    candidate: Side, base: Side, baseline: Scores, would_hold: Callable[[Scores], bool]
) -> Confirmed | None:
    """Sample the cases that moved against `baseline`, which must come from first samples alone.

    `would_hold` tells whether some differences would hold the change. As soon as none can, this gives None.
    """
    moves = candidate.readings[0].scores - baseline
    moves = np.where(np.abs(moves) >= LEAST_MOVE - ROUNDING, moves, 0)
    fell = await _follow(candidate, base, np.minimum(moves, 0), would_hold)
    if fell is None:
        return None
    # Gains can only excuse a drop, so they are paid for only when there is one.
    rose = await _follow(candidate, base, np.maximum(moves, 0), lambda _: True)
    assert rose
    ours, theirs = candidate.readings[0].scores, base.readings[0].scores
    slight = (moves == 0) & (np.abs(ours - theirs) < LEAST_MOVE - ROUNDING) & (ours != theirs)
    slight &= (ours - theirs)[slight].sum() > 0  # many slight gains can outweigh a few broken cases
    before = np.where(slight, theirs, mean_of(np.array([fell.baseline, rose.baseline])))
    before = np.where(np.isnan(before), baseline, before)
    return Confirmed(np.where(slight, ours, before + fell.differences + rose.differences), before)


@dataclass(frozen=True, eq=False)
class _Followed:
    differences: Scores
    baseline: Scores  # NaN for a case that was not sampled


async def _follow(
    candidate: Side, base: Side, moves: Scores, is_worth_it: Callable[[Scores], bool]
) -> _Followed | None:
    """Draw the cases with a move until each stops moving that way. None once the rest is not worth it."""
    assert candidate.draw and base.draw
    moving: Cases = moves != 0
    sums, theirs, repeats = np.zeros(len(moves)), [np.full(len(moves), np.nan)], True
    for number in range(1, MOST_DRAWS + 1):
        if not is_worth_it((sums + moving * moves * (MOST_DRAWS + 1 - number)) / MOST_DRAWS):
            return None
        if not moving.any():
            break
        new, old = await asyncio.gather(candidate.draw(number, moving), base.draw(number, moving))
        drawn = moving & ~np.isnan(new.scores + old.scores)
        sums += np.where(drawn, new.scores - old.scores, 0)
        theirs.append(np.where(drawn, old.scores, np.nan))
        if new.stopped or old.stopped:
            break
        repeats &= all(
            np.array_equal(fresh.outcomes[moving], side.readings[0].outcomes[moving])
            for fresh, side in ((new, candidate), (old, base))
        )
        if repeats and number == EXACT_REPEATS:  # more draws would say the same
            sums *= MOST_DRAWS / number
            break
        if number >= LEAST_DRAWS:
            moving = moving & (sums * np.sign(moves) >= KEEPS_MOVING * number * np.abs(moves) - ROUNDING)
    found = _Followed(sums / MOST_DRAWS, mean_of(np.array(theirs)))
    return found if is_worth_it(found.differences) else None
