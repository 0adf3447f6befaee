"""Taking back the points that a change earns by length alone."""

from contextlib import AbstractAsyncContextManager

import numpy as np

from eval_assets.core.concurrency import together
from eval_assets.core.errors import CallFailed
from eval_assets.gate.sampling import Series
from eval_assets.gate.scores import Scale, mean_of
from eval_assets.judge.grading import TIE, Judge, has_grown, padded
from eval_assets.runs.case_results import CaseResult
from eval_assets.stats.comparison import Scores

NOT_GROWN = (np.nan, np.nan)


class LengthControl:
    """Where an answer grew, the baseline's is padded to its length and judged.

    If that raises those verdicts overall, the padded answers are the baseline. Single gains are never
    voided: with a noisy judge that would block half of all harmless changes.
    """

    def __init__(self, candidate: Series, base: Series, scale: Scale) -> None:
        self._candidate, self._base, self._scale = candidate, base, scale
        self._is_pairwise = candidate.metric.is_pairwise

    async def __call__(self, baseline: Scores) -> Scores:
        draws = list(self._candidate.whole)
        probes = np.array(await together(self._probe(draw) for draw in draws))
        raised = self._scale.compare(mean_of(probes[..., 0]), mean_of(probes[..., 1]))
        if raised is None or not raised.is_real_gain:
            return baseline
        at_length = probes[..., 0]
        if self._is_pairwise:
            at_length = np.array(await together(self._head_to_head(draw) for draw in draws))
        return mean_of(np.where(np.isnan(at_length), baseline, at_length))

    async def _probe(self, draw: int) -> list[tuple[float, float]]:
        """For each case, the baseline's score with padding and without."""
        theirs = self._base.whole.get(draw, self._base.first)

        async def probe(ours: CaseResult) -> tuple[float, float]:
            old = theirs.by_id[ours.id]
            if not (ours.judgment and ours.generation and old.judgment and old.generation):
                return NOT_GROWN
            answer = ours.rival or old.generation.answer
            if not has_grown(answer, ours.generation.answer):
                return NOT_GROWN
            assert ours.score is not None and old.score is not None
            longer = padded(answer, len(ours.generation.answer.text))
            try:
                if self._is_pairwise:
                    return (await judge.compare(ours.case, longer, answer)).score, TIE
                judgment = (await judge.grade(ours.case, longer)).on(self._candidate.metric.criterion)
                return min(judgment.score, old.ceiling), old.score
            except CallFailed:  # a gain that cannot be checked does not count
                return max(ours.score, old.score), old.score

        async with self._judging(draw) as judge:
            return await together(map(probe, self._candidate.whole[draw].cases))

    async def _head_to_head(self, draw: int) -> list[float]:
        """Baselines that leave each case the margin that it has over the padded answer."""

        async def baseline(ours: CaseResult) -> float:
            if not (
                ours.judgment
                and ours.generation
                and ours.rival
                and has_grown(ours.rival, ours.generation.answer)
            ):
                return np.nan
            answer, raw = ours.generation.answer, ours.judgment.score
            try:
                score = (await judge.compare(ours.case, answer, padded(ours.rival, len(answer.text)))).score
            except CallFailed:
                score = min(raw, TIE)
            return TIE + raw - score

        async with self._judging(draw) as judge:
            return await together(map(baseline, self._candidate.whole[draw].cases))

    def _judging(self, draw: int) -> AbstractAsyncContextManager[Judge]:
        side, scoring = self._candidate.sampler, self._candidate.metric.source
        return side.evaluator.judging(side.further(draw, "length control").but(scorings=(scoring,)))
