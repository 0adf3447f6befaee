"""Measuring a change and its base with one yardstick."""

import asyncio
from dataclasses import replace

from eval_assets.errors import EvalAssetsError, InputError, MissingKey, SelfJudging
from eval_assets.gate.branches import Place
from eval_assets.gate.changes import Change
from eval_assets.gate.contenders import Contender, even_reading, scale_of
from eval_assets.gate.decision import Decision, Evidence, decide
from eval_assets.gate.earlier_runs import EarlierRuns
from eval_assets.gate.findings import why_nothing_counts
from eval_assets.gate.length_control import LengthControl
from eval_assets.gate.missing_files import cases_that_need
from eval_assets.gate.readings import Scale, Side
from eval_assets.gate.swaps import sample_again_if_swapped
from eval_assets.gate.trend import Trend
from eval_assets.reports.figures import some_of
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.runs.suite import SUBJECT_PARTS, Sample, Suite, Yardstick


class BaseUnusable(EvalAssetsError):
    """The base cannot be evaluated."""


class Contest:
    def __init__(
        self,
        engine: Engine,
        trend: Trend,
        change: Change,
        yardstick: Yardstick,
        place: Place,
        head: str | None,
    ) -> None:
        self._engine, self._trend, self._change, self._place = engine, trend, change, place
        self.yardstick, self.notes = yardstick, list[str]()
        self._limping: list[str] = []
        suite = replace(change.measured, yardstick=yardstick)
        self.base = self._base_contender(suite)
        if change.keeps_the_subject:
            self.candidate = self.base
        else:
            sample = engine.sample_for(suite, beside=self.base.sample if self.base.is_live else None)
            self.candidate = Contender(engine, suite, sample, "run", head)
            self.candidate.rival = self.base if yardstick.is_pairwise else None

    async def start(self) -> None:
        """Take the first sample of each side."""
        await self._start()
        self.notes += await sample_again_if_swapped(self.base, self.candidate, self._start)

    @property
    def scale(self) -> Scale:
        return scale_of(self.yardstick, [self.base.run, self.candidate.run])

    async def decide(self, base_is_default: bool) -> Decision:
        is_its_own = self._change.measured.yardstick.versions == self.yardstick.versions
        lent = self._change.base_with_them
        if lent and self.candidate is not self.base:
            self._limping = await cases_that_need(lent, self.base)
        is_sound = not self._limping and not (lent and self.candidate is self.base and self.base.run.worst())
        on_trend = base_is_default and self.base.is_live and is_its_own and is_sound
        if on_trend:
            await self._trend.join(self.base.run, self._place)
        scale, base = self.scale, self.base.side()
        if self.candidate is self.base:
            return await decide(Evidence(scale, base, base))
        earlier = EarlierRuns(self._trend.lineage(self._change.name, self._place), self.base)
        candidate, judge = self.candidate.side(), self.yardstick.judge
        evidence = Evidence(
            scale,
            candidate,
            Side([even_reading(len(scale.units))]) if self.yardstick.is_pairwise else base,
            earlier=await earlier.window(),
            anchor=await earlier.anchor(self.candidate, candidate),
            length_control=LengthControl(self.candidate, self.base, scale) if judge else None,
        )
        decision = await decide(evidence)
        if decision.base_gained and on_trend:
            self._trend.mark(self.base.run, "gain", self._place)
        return decision

    def why_unmeasured(self) -> str | None:
        """Say why the comparison could not have shown a loss."""
        if self._limping:
            return (
                f"The base fails {some_of(self._limping)} only for lack of files that git ignores "
                f"({some_of(self._change.left_out)}), which could hide a loss. "
                "List those that the target needs under `target.share`."
            )
        if self.candidate is self.base:
            return None
        return why_nothing_counts([self.candidate.run, self.base.run]) or (
            # An empty answer passes a check that forbids something.
            why_nothing_counts([self.candidate.run]) if self.candidate.run.score else None
        )

    async def under(self, yardstick: Yardstick, activity: str, is_own: bool) -> tuple[Run, Run | None]:
        """The change under another yardstick, and the base too where it is needed."""
        base, candidate = (
            replace(
                side,
                suite=replace(side.suite, yardstick=yardstick),
                activity=activity,
                is_kept=False,
                rival=None,
            )
            for side in (self.base, self.candidate)
        )
        # A recording has no answers to new cases, so they have nothing to be paired with.
        has_rival = yardstick.is_pairwise and self.candidate is not self.base and (base.is_live or not is_own)
        needs_base = has_rival or not is_own
        if needs_base:
            await base.start()
        candidate.is_kept = is_own
        candidate.rival = base if has_rival else None
        await candidate.start()
        return candidate.run, base.run if needs_base else None

    def _base_contender(self, suite: Suite) -> Contender:
        commit = self._change.base_commit
        try:
            subject = self._change.live_base()
        except InputError as error:
            raise BaseUnusable(str(error)) from None
        if subject:
            suite = replace(suite, subject=subject)
            return Contender(self._engine, suite, self._engine.sample_for(suite), "base", commit)
        assert self._change.base
        lineage, wanted = self._trend.lineage(suite.name, self._place), self._change.base.subject
        for record in (lineage.records[point.run_id] for point in reversed(lineage.points)):
            if {part: record.versions[part] for part in SUBJECT_PARTS} == wanted.versions:
                self.notes.append(f"The baseline is the recorded run {record.run_id} of the `http` target.")
                recorded = replace(suite, subject=wanted)
                return Contender(self._engine, recorded, Sample(record.sample), "base", commit, is_live=False)
        raise BaseUnusable(
            "An `http` target is one live service, and no run of the default branch is recorded. "
            "Run `eval-assets run` there while the service is on that version, or set `gate.baseline_url`."
        )

    async def _start(self) -> None:
        async def start_base() -> None:
            try:
                await self.base.start()
            except InputError as error:
                if not isinstance(error, MissingKey | SelfJudging):
                    raise BaseUnusable(str(error)) from None
                raise

        if self.candidate is self.base:
            await start_base()
        elif self.candidate.rival:
            await start_base()
            await self.candidate.start()
        else:
            theirs, ours = await asyncio.gather(start_base(), self.candidate.start(), return_exceptions=True)
            if isinstance(theirs, MissingKey) and ours is None:  # a key that only the base's model needs
                raise BaseUnusable(str(theirs))
            if fault := theirs or ours:
                raise fault
