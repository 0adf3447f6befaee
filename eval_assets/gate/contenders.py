"""Runs of the engine, as the samples that a decision reads."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from eval_assets.gate.readings import Reading, Scale, Side
from eval_assets.golden.cases import Case
from eval_assets.hashing import digest
from eval_assets.judge.pairwise import TIE
from eval_assets.runs.engine import Engine
from eval_assets.runs.publishing import publish
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Rival, Sample, Suite, Yardstick


@dataclass(eq=False)
class Contender:
    """One subject under the yardstick of a gate."""

    engine: Engine
    suite: Suite
    sample: Sample
    activity: str
    commit: str | None
    is_live: bool = True  # or else only its recorded answers are scored
    is_kept: bool = True  # as a run of its own, in the history
    rival: "Contender | None" = None  # whose answers a pairwise judge sees beside these
    heard_judge: bool = False  # whether any verdict was not a recorded one
    runs: dict[int, Run] = field(default_factory=dict)  # by draw

    @property
    def run(self) -> Run:
        return self.runs[0]

    @property
    def stopped(self) -> str | None:
        return next((run.stopped for run in self.runs.values() if run.stopped), None)

    async def start(self) -> None:
        self.runs = {}
        if (await self._take(0)).tally.errors and not self.stopped:
            await self._take(0)
        await self._publish(0)

    def side(self) -> Side:
        cases = self.suite.yardstick.golden.cases

        async def draw(number: int) -> Reading:
            run = await self._take(number)
            await self._publish(number)
            return reading_of(run, cases)

        return Side([reading_of(self.run, cases)], draw if self.is_live else None)

    async def _take(self, draw: int) -> Run:
        suite, rival = self.suite, self.rival
        if rival:
            if rival.is_live and draw not in rival.runs:
                await rival._take(draw)
            suite = replace(suite, rival=Rival(rival.suite.subject, rival.sample.number, rival.is_live))
        sample, activity = Sample(self.sample.number, draw), "extra sample" if draw else self.activity
        self.runs[draw] = await self.engine.evaluate(suite, sample, activity, self.is_live)
        self.heard_judge |= self.runs[draw].bill.calls["judge"].made > 0
        return self.runs[draw]

    async def _publish(self, draw: int) -> None:
        if self.is_kept:
            self.runs[draw] = await asyncio.to_thread(
                publish, self.engine.store, self.runs[draw], self.commit
            )


def reading_of(run: Run, cases: Sequence[Case], only: Collection[str] | None = None) -> Reading:
    """The run's scores, in the order of the given cases."""
    results = [run.by_id.get(case.id) if only is None or case.id in only else None for case in cases]
    # One reply can come with other retrieved passages, which checks and the judge read too.
    made = [r and r.generation for r in results]
    calls = [hash((each.key, each.answer.context, run.sample)) if each else 0 for each in made]
    return Reading(
        np.array([r and r.score for r in results], dtype=float),
        np.array(calls, dtype=np.int64),
        digest([r and [r.output, r.score] for r in results]),
        stopped=run.stopped is not None,
    )


def even_reading(cases: int) -> Reading:
    """The baseline of win rates: against itself, every answer ties."""
    return Reading(np.full(cases, TIE), np.full(cases, -1, dtype=np.int64), None)


def recorded_reading(run: Run, cases: Sequence[Case]) -> Reading:
    """Of a run on another golden version, on the cases in common."""
    same = {case.id for case in cases if case.id in run.by_id and run.by_id[case.id].case == case}
    return reading_of(run, cases, same)


def scale_of(yardstick: Yardstick, runs: Sequence[Run]) -> Scale:
    cases = yardstick.golden.cases
    pass_fail = all(result.score in (None, 0, 1) for run in runs for result in run.cases)
    return Scale.of([c.group for c in cases], [c.bucket for c in cases], yardstick.threshold, pass_fail)
