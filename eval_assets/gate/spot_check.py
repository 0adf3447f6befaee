"""Whether a side still answers as it was recorded, by a few fresh answers. It sees only arrays of scores.

Each array has a row for each metric and a column for each case. NaN is a case with no score on that metric.
A false alarm costs one more sample and never a verdict, so the rules lean towards an alarm.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import numpy as np

from eval_assets.gate.looks import BORDERLINE_SHARE
from eval_assets.gate.scores import Cases
from eval_assets.stats.comparison import ROUNDING, Scores

MOST_ANSWERS = 50  # of one check
LARGE_MOVE = 0.085  # so few answers of a flaky suite seldom show one by chance
LOST_SHARE = 2 / 3  # of a lead

# Given a draw's number, from 0, fresh scores of some cases.
DrawFresh = Callable[[int, Cases], Awaitable[Scores]]


@dataclass(frozen=True, eq=False)
class Recording:
    """One side's recorded scores, with the means to have it answer again."""

    scores: Scores
    thresholds: Scores  # of each metric
    draw: DrawFresh
    most: int = MOST_ANSWERS  # cases that a check may ask for


async def has_worsened(recording: Recording, ours: Scores, theirs: Scores) -> bool:
    """Tell whether a side has lost its lead over the other. `ours` and `theirs` are as the verdict counts them."""
    lead = np.nan_to_num(ours - theirs).clip(0)
    leading = _on_any_metric(lead >= np.maximum(lead.max(axis=1, keepdims=True) / 2, ROUNDING))
    survey = _Survey(recording, direction=-1)
    await survey.ask(leading, recording.most // 3)
    seen = np.where(np.isnan(survey.fresh), 0, lead)
    lost = np.nansum((ours - survey.fresh) * (seen > 0), axis=1) / np.maximum(seen.sum(axis=1), ROUNDING)
    matters = lost * lead.sum(axis=1) >= BORDERLINE_SHARE * recording.thresholds * survey.sizes
    if ((lost >= LOST_SHARE) & matters).any():
        return True
    if not survey.moved.any():
        return False
    # A move that lowers every case a little takes little from the leading ones, and shows only in the whole.
    await survey.ask_the_rest(recording.most)
    return bool(survey.reaches(LARGE_MOVE).any())


async def has_improved(recording: Recording) -> bool:
    """Tell whether a side now does better than it did. The cases do not depend on the other side."""
    survey, redraws = _Survey(recording, direction=1), recording.most // 5
    await survey.ask(survey.lagging, (recording.most - redraws) // 2)
    if not survey.reaches().any():
        return False
    # A flaky case that was chosen for failing often passes next time, but as many others then fail.
    await survey.ask_the_rest(recording.most - redraws)
    if survey.reaches(LARGE_MOVE).any():
        return True
    # A smaller move counts if the cases that rose do better every time.
    rose = survey.moved & survey.reaches()[:, None]
    if not (cases := survey.some_of(_on_any_metric(rose), redraws // 2)).any():
        return False
    halfway = np.where(rose & cases, (survey.fresh + recording.scores) / 2, -1)
    for number in range(1, redraws // cases.sum() + 1):
        if (await recording.draw(number, cases) <= halfway).any():
            return False
    return True


class _Survey:
    """A stratified sample of fresh answers, from which the move of the whole set is estimated."""

    def __init__(self, recording: Recording, direction: int) -> None:
        self._recording, self._direction, scores = recording, direction, recording.scores
        self._unasked = _on_any_metric(~np.isnan(scores))  # in no stratum yet
        self._strata: list[Cases] = []
        # Fixed, so that every gate on one recording asks for the same cases.
        self._order = np.random.default_rng(0).permutation(scores.shape[1])
        self.fresh = np.full(scores.shape, np.nan)
        self.sizes = np.maximum((~np.isnan(scores)).sum(axis=1), 1)
        means = np.nansum(scores, axis=1, keepdims=True) / self.sizes[:, None]
        self.lagging = _on_any_metric((scores <= means + ROUNDING) & (scores < 1))

    @property
    def moved(self) -> Cases:
        """Where a fresh score differs from the recorded one in the direction that is looked for."""
        return np.asarray(self._direction * (self.fresh - self._recording.scores) > ROUNDING)

    def some_of(self, cases: Cases, most: int) -> Cases:
        return np.isin(np.arange(len(cases)), self._order[cases[self._order]][: max(most, 1)])

    async def ask(self, cases: Cases, most: int) -> None:
        """Make a stratum of those of the cases that are in none yet, and draw some of it."""
        if (stratum := cases & self._unasked).any():
            self._strata.append(stratum)
            self._unasked = self._unasked & ~stratum
            chosen = self.some_of(stratum, most)
            self.fresh[:, chosen] = (await self._recording.draw(0, chosen))[:, chosen]

    async def ask_the_rest(self, most: int) -> None:
        """Share what is left of `most` answers between the other cases that lag and those that do not."""
        left = most - int((~np.isnan(self.fresh)).any(axis=0).sum())
        lagging = int((self.lagging & self._unasked).sum())
        share = min(lagging, -(-left * lagging // max(int(self._unasked.sum()), 1)))
        await self.ask(self.lagging, share)
        await self.ask(self._unasked, left - share)

    def reaches(self, least: float = 0) -> Cases:
        """Tell for each metric whether its estimated move reaches both its threshold and this size."""
        recorded, total = self._recording.scores, np.zeros(len(self.sizes))
        for stratum in self._strata:
            moves = self._direction * (self.fresh - recorded)[:, stratum]
            mean = np.nansum(moves, axis=1) / np.maximum((~np.isnan(moves)).sum(axis=1), 1)
            total += mean * (~np.isnan(recorded[:, stratum])).sum(axis=1)
        wanted = np.maximum(self._recording.thresholds, max(least, 2 * ROUNDING))
        return np.asarray(total / self.sizes >= wanted - ROUNDING)


def _on_any_metric(found: Cases) -> Cases:
    return np.asarray(found.any(axis=0))
