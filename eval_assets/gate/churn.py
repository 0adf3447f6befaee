"""Whether a change really moves cases both ways, or the cases only vary from one answer to the next.

Repeats remove the second kind of noise. Only more cases remove the first.
"""

import asyncio
from dataclasses import dataclass
from math import sqrt

import numpy as np

from eval_assets.gate.confirming import MOST_DRAWS
from eval_assets.gate.evidence import DrawSome, Evidence
from eval_assets.gate.looks import Look
from eval_assets.stats.comparison import ROUNDING, Scores

REAL = 2.4  # standard errors, by which fresh answers must repeat a move
WORTH_A_DRAW = 0.45  # standard errors for each draw so far
BROAD = 1 / 4  # of the net drop, which the rises of a broad change exceed
MOST_PROBED = 400  # cases of the reserve


@dataclass(frozen=True)
class Churn:
    """What the cases that moved against a drop say about a change."""

    lasting: float  # the share of their moves that fresh answers repeat
    is_broad: bool


async def churn_of(evidence: Evidence, first: Look) -> Churn:
    """Ask both sides again on the cases that rose, or after a real gain on those that fell."""
    moves = first_moves(evidence) * (-1 if first.own.is_real_gain else 1)
    if moves.min() > -ROUNDING:
        return Churn(0, is_broad=False)
    lasting = await _lasting_share(
        evidence.candidate.draw, evidence.base.draw, first_moves(evidence) * (moves > 0)
    )
    return Churn(lasting, is_broad=bool(lasting) and not is_one_way(moves, lasting))


async def really_moves(evidence: Evidence) -> float:
    """Give the share of the falls, or else of all moves, that fresh answers repeat. 0 if the cases only vary."""
    moves, sides = first_moves(evidence), (evidence.candidate.draw, evidence.base.draw)
    return await _lasting_share(*sides, np.minimum(moves, 0)) or await _lasting_share(*sides, moves)


async def reserve_moves_too(evidence: Evidence, wider: Look, drop: float) -> bool:
    """Tell whether the change really moves enough of the reserve's cases to explain a drop on the golden set."""
    reserve, golden = evidence.reserve, len(evidence.scale.units)
    assert reserve
    probed = wider.scale.weights > 0
    probed[:golden] = probed[golden + MOST_PROBED :] = False
    moves = (wider.candidate - wider.baseline) * probed
    ours, theirs = (  # the waves may have used the first repeat
        _shifted(draw) if evidence.can_repeat else None for draw in (reserve.candidate, reserve.base)
    )
    each_way = await _lasting_share(ours, theirs, moves) * np.abs(moves).sum() / 2
    return bool(each_way > BROAD * drop * probed.sum())


def first_moves(evidence: Evidence) -> Scores:
    """Give each case's move between the first samples. A case in error has none."""
    return np.nan_to_num(evidence.candidate.readings[0].scores - evidence.base.readings[0].scores)


def is_one_way(moves: Scores, lasting: float = 1) -> bool:
    """Tell whether cases fell and almost none rose, counting this share of the rises."""
    return bool(lasting * moves.clip(0).sum() <= BROAD * -moves.sum())


def _shifted(draw: DrawSome) -> DrawSome:
    return lambda number, cases: draw(number + 1, cases)


async def _lasting_share(ours: DrawSome | None, theirs: DrawSome | None, moves: Scores) -> float:
    """The share of the larger moves that fresh answers repeat, or 0 where that may be chance."""
    sizes = np.abs(moves)
    if sizes.max() < ROUNDING:
        return 0
    if not (ours and theirs):
        return 1
    chosen, total, squares = sizes >= sizes.max() / 2, 0.0, 0.0
    for number in range(1, MOST_DRAWS + 1):
        new, old = await asyncio.gather(ours(number, chosen), theirs(number, chosen))
        again = np.nan_to_num((new.scores - old.scores) * np.sign(moves))[chosen]
        total, squares = total + float(again.sum()), squares + float((again**2).sum())
        if total > REAL * sqrt(squares):
            return min(1.0, total / number / float(sizes[chosen].sum()))
        if total <= WORTH_A_DRAW * number * sqrt(squares) or new.stopped or old.stopped:
            break
    return 0
