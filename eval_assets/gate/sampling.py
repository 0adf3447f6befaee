"""The samples of one side of a gate, as runs and as the arrays that a decision reads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from eval_assets.calls.cache import Sample
from eval_assets.core.cases import Case
from eval_assets.core.hashing import digest
from eval_assets.gate.scores import Cases, Scale, ScoredSample, Side
from eval_assets.judge.calibration import Calibration
from eval_assets.judge.grading import TIE
from eval_assets.runs.evaluator import Evaluator
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Opponent, Suite
from eval_assets.runs.yardstick import SCORE, Yardstick


@dataclass(eq=False)
class Sampler:
    """Takes samples of one subject under the yardstick of a gate."""

    evaluator: Evaluator
    suite: Suite
    sample: Sample
    activity: str  # what its first sample is billed as
    commit: str | None = None
    is_live: bool = True  # or else only its recorded answers are scored
    is_saved: bool = True  # as a run of its own, in the history
    opponent: "Sampler | None" = None  # whose answers a pairwise judge sees beside these
    runs: dict[int, Run] = field(default_factory=dict)  # by draw
    partial_runs: list[Run] = field(default_factory=list)  # samples of some cases
    spot_checks: list[Run] = field(default_factory=list)  # fresh answers that test the first sample
    metric: str = SCORE
    source: str = SCORE  # the scoring that gives the metric
    criterion: str | None = None

    @property
    def run(self) -> Run:
        """The first sample."""
        return self.runs[0]

    @property
    def all_runs(self) -> list[Run]:
        """The whole samples and those of some cases, in the order of their draws and not of their ends."""
        return sorted([*self.runs.values(), *self.partial_runs], key=lambda run: run.sample.draw)

    @property
    def stopped(self) -> str | None:
        """Why a sample ended early, if one did."""
        return next((run.stopped for run in self.all_runs if run.stopped), None)

    def sample_of(self, occasion: object) -> Sample:
        """Name a further sample that shares its calls only with work on the same occasion."""
        return Sample(self.sample.number, int(digest(occasion, 12), 16))

    async def start(self) -> None:
        """Take the first sample, and try its cases in error once more."""
        self.runs, self.partial_runs, self.spot_checks = {}, [], []
        if (await self._take(0)).tally.errors and not self.stopped:
            await self._take(0)
        await self._save(0)

    def on_metric(self, name: str) -> "Sampler":
        """Go on from the first sample for one metric. Its further samples ask no other metric's judge."""
        if name == SCORE:
            return self
        yardstick = self.suite.yardstick
        source, criterion = yardstick.metric_sources[name]
        return replace(
            self, suite=self.suite.under(yardstick.of_metric(name)), is_saved=False, opponent=None, metric=name,
            source=source, criterion=criterion, runs={0: self.run.metrics[name]}, partial_runs=[],
        )  # fmt: skip

    def side(self) -> Side:
        """Give the first sample's scores, with the means to draw more."""
        cases = self.suite.yardstick.golden.cases

        async def draw(number: int, chosen: Cases | None) -> ScoredSample:
            if chosen is not None:
                return scores_of(await self.sample_some(compress(cases, chosen), number), cases)
            if number not in self.runs:
                await self._take(number)
            return scores_of(await self._save(number), cases)

        return Side([scores_of(self.run, cases)], draw if self.is_live else None)

    async def sample_some(self, cases: Iterable[Case], draw: int) -> Run:
        """Take a further sample of some cases. A whole sample with the same `draw` shares its calls."""
        suite = self.suite.under(self.suite.yardstick.of_metric(SCORE)).on_cases(cases)
        sample = Sample(self.sample.number, draw)
        run = await self.evaluator.evaluate(suite, sample, "confirming sample", run_id=self.run.run_id)
        self.partial_runs.append(run.on_criterion(self.criterion))
        return self.partial_runs[-1]

    async def _take(self, draw: int) -> Run:
        suite, other = self.suite, self.opponent
        if other:
            if other.is_live and draw not in other.runs:
                await other._take(draw)
            suite = replace(suite, opponent=Opponent(other.suite.subject, other.sample.number, other.is_live))
        sample, activity = Sample(self.sample.number, draw), "extra sample" if draw else self.activity
        billed_to = self.run.run_id if draw and self.metric != SCORE else None
        run = await self.evaluator.evaluate(suite, sample, activity, self.is_live, billed_to)
        self.runs[draw] = run.on_criterion(self.criterion)
        return self.runs[draw]

    async def _save(self, draw: int) -> Run:
        if self.is_saved:
            self.runs[draw] = await self.evaluator.save(self.runs[draw], self.commit)
        return self.runs[draw]


def scores_of(run: Run, cases: Sequence[Case | None]) -> ScoredSample:
    """Line up a run's scores with the given cases. A case that the run lacks, or had otherwise, has none."""
    scores = np.full(len(cases), np.nan)
    calls, outcomes = np.full((2, len(cases)), hash(()), dtype=np.int64)
    by_id, sample = run.by_id, hash(run.sample)
    for at, case in enumerate(cases):
        if case and (result := by_id.get(case.id)) and result.case == case:
            scores[at] = result.score
            # One reply can come with other retrieved passages, which checks and the judge read too.
            made = [(g.key, g.answer.context, sample) for r in result.each if (g := r.generation)]
            calls[at] = hash(tuple(made))
            outcomes[at] = hash(tuple([(r.output, r.score) for r in result.each]))
    return ScoredSample(scores, calls, outcomes, stopped=run.stopped is not None)


def all_ties(cases: int) -> ScoredSample:
    """Give the baseline of win rates: against itself, every answer ties."""
    return ScoredSample(np.full(cases, TIE), *np.full((2, cases), -1, dtype=np.int64))


def scale_of(yardstick: Yardstick, runs: Sequence[Run], calibration: Calibration | None = None) -> Scale:
    """Gather the groups, buckets and threshold by which these runs are compared."""
    cases = yardstick.golden.cases
    pass_fail = all(result.score in (None, 0, 1) for run in runs for result in run.cases)
    scale = Scale.of([c.group for c in cases], [c.bucket for c in cases], yardstick.threshold, pass_fail)
    if calibration is None or calibration.is_chance or calibration.attenuation is None:
        return scale
    specificity = calibration.specificity.value if calibration.specificity else 1
    return scale.judged(decided_by_judge(runs, cases), calibration.attenuation.value, specificity)


def decided_by_judge(runs: Sequence[Run], cases: Sequence[Case]) -> Cases:
    """Tell for each case whether the judge alone made the difference between all its samples."""
    results = ([r for run in runs if case.id in run.by_id for r in run.by_id[case.id].each] for case in cases)
    return np.array(
        [{(r.decided_by, r.ceiling) for r in each} == {("judge", each[0].ceiling)} for each in results]
    )
