"""What the trend adds to a base: the runs before it, and the anchor."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from eval_assets.errors import RunStopped, SelfJudging
from eval_assets.gate.contenders import Contender, reading_of, recorded_reading
from eval_assets.gate.decision import Anchor
from eval_assets.gate.readings import Reading, Side, pool
from eval_assets.gate.trend import Lineage, is_swap
from eval_assets.gate.window import WINDOW
from eval_assets.judge.pairwise import TIE
from eval_assets.runs.suite import SCORING_PARTS, Sample
from eval_assets.store.run_records import RunRecord


class EarlierRuns:
    def __init__(self, lineage: Lineage, base: Contender) -> None:
        self._base, self._engine, self._yardstick = base, base.engine, base.suite.yardstick
        records = lineage.since_anchor()
        self._records = [] if records and is_swap(records[-1], base.run) else records

    async def window(self) -> list[Reading]:
        """Newest first. Win rates have no level, so a pairwise suite has none."""
        if self._yardstick.is_pairwise:
            return []
        others = {record.run_id: record for record in takewhile(self._is_comparable, reversed(self._records))}
        others.pop(self._base.run.run_id, None)
        runs = [await self._engine.rederive(record) for record in list(others.values())[: WINDOW - 1]]
        return [recorded_reading(run, self._yardstick.golden.cases) for run in runs]

    async def anchor(self, candidate: Contender, side: Side) -> Anchor | None:
        """The anchor's recorded answers under today's yardstick, so that drift shows across its edits."""
        if not self._records or candidate.stopped or self._base.stopped:
            return None
        record, base, cases = self._records[0], self._base, self._yardstick.golden.cases
        suite, sample = (
            replace(base.suite, subject=self._engine.restore(record).subject),
            Sample(record.sample),
        )
        if (suite.subject.version, sample) == (base.suite.subject.version, base.sample):
            return None
        anchor = Contender(self._engine, suite, sample, "anchor", None, is_live=False, is_kept=False)
        try:
            await anchor.start()
        except SelfJudging:
            return None
        if self._yardstick.is_pairwise:
            against = replace(candidate, rival=anchor, activity="anchor", is_kept=False)
            await against.start()
            has_answer = ~np.isnan(reading_of(anchor.run, cases).scores)
            return Anchor(np.where(has_answer, TIE, np.nan), against.side())
        runs = [anchor.run]
        for extra in self._engine.store.run_records.draws_of(record):
            runs.append(
                await self._engine.evaluate(suite, replace(sample, draw=extra.draw), "anchor", generate=False)
            )
        if stopped := next((run.stopped for run in runs if run.stopped), None):
            raise RunStopped(stopped)
        return Anchor(pool([reading_of(run, cases) for run in runs]), side)

    def _is_comparable(self, record: RunRecord) -> bool:
        return all(record.versions[part] == self._yardstick.versions[part] for part in SCORING_PARTS)
