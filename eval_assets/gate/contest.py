"""Measuring a change and its base with one yardstick, and gathering what the trend adds."""

import asyncio
from dataclasses import replace
from itertools import takewhile

import numpy as np

from eval_assets.errors import EvalAssetsError, InputError, MissingKey, RunStopped, SelfJudging
from eval_assets.gate.branches import Place
from eval_assets.gate.changes import Change
from eval_assets.gate.contenders import Contender, even_reading, reading_of, recorded_reading, scale_of
from eval_assets.gate.decision import Anchor, Decision, Evidence, decide
from eval_assets.gate.length_control import LengthControl
from eval_assets.gate.readings import Reading, Scale, Side, pool
from eval_assets.gate.trend import Trend, are_other_models
from eval_assets.gate.window import WINDOW
from eval_assets.hashing import digest
from eval_assets.judge.pairwise import TIE
from eval_assets.reports.figures import some_of
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.runs.suite import SUBJECT_PARTS, Sample, Suite, Yardstick
from eval_assets.store.run_records import RunRecord

SCORING_PARTS = ("judge", "rubric", "checks")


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
        if self.base.is_live and self._swap() and not self._engine.store.facts.read(self._swap() or ""):
            await self._sample_again()

    @property
    def scale(self) -> Scale:
        return scale_of(self.yardstick, [self.base.run, self.candidate.run])

    async def decide(self, base_is_default: bool) -> Decision:
        on_trend = base_is_default and self.base.is_live and self._is_the_bases_own()
        if on_trend:
            await self._trend.join(self.base.run, self._place)
        scale, base = self.scale, self.base.side()
        if self.candidate is self.base:
            return await decide(Evidence(scale, base, base))
        records = self._trend.lineage(self._change.name, self._place).since_anchor()
        if records and self._is_other_model_than(records[-1]):
            records = []
        candidate, judge = self.candidate.side(), self.yardstick.judge
        evidence = Evidence(
            scale,
            candidate,
            Side([even_reading(len(scale.units))]) if self.yardstick.is_pairwise else base,
            earlier=[] if self.yardstick.is_pairwise else await self._earlier(records),
            anchor=await self._anchor(records, candidate),
            length_control=LengthControl(self.candidate, self.base, scale) if judge else None,
        )
        decision = await decide(evidence)
        if decision.base_gained and on_trend:
            self._trend.mark(self.base.run, "gain", self._place)
        return decision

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

    def _swap(self) -> str | None:
        """A name for the mismatch, if one configured model has answered under different ids."""
        sides = (self.base, self.candidate)
        old, new = (side.suite.subject.model for side in sides)
        same_name = all(old.get(part) == new.get(part) for part in ("endpoint", "model", "local", "models"))
        ids = [side.run.reported_models["generation"] for side in sides]
        if not same_name or old["kind"] == "outputs" or not all(ids) or ids[0] == ids[1]:
            return None
        return f"swap/{digest([[side.suite.subject.version for side in sides], ids])}"

    async def _sample_again(self) -> None:
        sides = (self.base, self.candidate)
        before = self.base.run
        # Answers that were all made just now are the new model's already.
        stale = [side for side in sides if side.run.bill.calls["generation"].reused]
        sample = self._engine.sample_for(self.base.suite, fresh=True) if self.base in stale else None
        for side in stale:
            if side is self.base and sample:
                side.sample = sample
            else:
                side.sample = sample or self._engine.sample_for(side.suite, fresh=True)
                self._engine.store.samples.add(
                    side.suite.name, side.suite.subject.version, side.sample.number
                )
        await self._start()
        if lasting := self._swap():  # a gateway that mixes models, or code that picks another
            self._engine.store.facts.keep(lasting, True)
        if are_other_models(before.summary(), self.base.run.summary()):
            old, new = (some_of(run.reported_models["generation"]) for run in (before, self.base.run))
            self.notes.append(
                f"The server now reports {new} in place of {old}, so the base was sampled again."
            )

    def _is_the_bases_own(self) -> bool:
        return bool(self._change.base and self._change.base.yardstick.versions == self.yardstick.versions)

    def _is_other_model_than(self, record: RunRecord) -> bool:
        same_name = record.versions["model"] == self.base.suite.versions["model"]
        return same_name and are_other_models(record.summary, self.base.run.summary())

    async def _earlier(self, records: list[RunRecord]) -> list[Reading]:
        def is_comparable(record: RunRecord) -> bool:
            return all(record.versions[part] == self.yardstick.versions[part] for part in SCORING_PARTS)

        others = {r.run_id: r for r in takewhile(is_comparable, reversed(records))}
        others.pop(self.base.run.run_id, None)
        runs = [await self._engine.replay(record) for record in list(others.values())[: WINDOW - 1]]
        return [recorded_reading(run, self.yardstick.golden.cases) for run in runs]

    async def _anchor(self, records: list[RunRecord], candidate: Side) -> Anchor | None:
        """The anchor's recorded answers under today's yardstick, so that drift shows across its edits."""
        if not records or self.candidate.stopped or self.base.stopped:
            return None
        record = records[0]
        suite = replace(self.base.suite, subject=self._engine.restore(record).subject)
        if (suite.subject.version, record.sample) == (
            self.base.suite.subject.version,
            self.base.sample.number,
        ):
            return None
        cases = self.yardstick.golden.cases
        anchor = Contender(
            self._engine, suite, Sample(record.sample), "anchor", None, is_live=False, is_kept=False
        )
        try:
            await anchor.start()
        except SelfJudging:
            return None
        if self.yardstick.is_pairwise:
            against = replace(self.candidate, rival=anchor, activity="anchor", is_kept=False)
            await against.start()
            return Anchor(
                np.where(np.isnan(reading_of(anchor.run, cases).scores), np.nan, TIE), against.side()
            )
        draws = [
            Sample(record.sample, other.draw) for other in self._engine.store.run_records.draws_of(record)
        ]
        runs = [
            anchor.run,
            *[await self._engine.evaluate(suite, draw, "anchor", generate=False) for draw in draws],
        ]
        if stopped := next((run.stopped for run in runs if run.stopped), None):
            raise RunStopped(stopped)
        return Anchor(pool([reading_of(run, cases) for run in runs]), candidate)
