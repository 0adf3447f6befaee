"""Scoring suites with live models and code, paying only for the calls that the ledger lacks."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Self

from eval_assets.calls.cache import NOTHING, Bill, CallCache, Recorder, Sample
from eval_assets.calls.pricing import Budget
from eval_assets.core.concurrency import Deadline, run_async
from eval_assets.judge.grading import Judge
from eval_assets.runs.clients import Clients
from eval_assets.runs.evaluation import OnCase, score_suite
from eval_assets.runs.recall import recall, remember
from eval_assets.runs.run import Run
from eval_assets.runs.served_judges import observe_judge
from eval_assets.runs.sites import first_sample, series_of
from eval_assets.runs.stored import replay, save_run
from eval_assets.runs.suite import Suite, run_id_of
from eval_assets.runs.yardstick import SCORE
from eval_assets.store.calls import Account, Purpose
from eval_assets.store.runs import Experiment
from eval_assets.store.store import Store

Progress = Callable[[str, int], OnCase | None]  # given a label and a number of cases, what to tell of each

SPOT_CHECK = "spot check"  # the activity of testing a recording
LEAST_REFUSALS = 3  # cases of a further sample; if all fail, the fault is not theirs


class Evaluator:
    """Makes the calls of one plan, which share its connections, its budget, its deadline and its bill."""

    def __init__(
        self,
        store: Store,
        *,
        budget: float | Budget | None = None,
        time_budget: float | None = None,
        progress: Progress | None = None,
        began: datetime | None = None,
    ) -> None:
        """Every call is dated `began`, so that equal dates mean one sitting."""
        self._store, self._progress = store, progress
        self._clients, self._recorder = Clients(), Recorder(store.calls, began and began.timestamp())
        self._budget = budget if isinstance(budget, Budget) else Budget(budget) if budget else None
        self._deadline = Deadline(time_budget)
        self._caches: list[CallCache] = []
        self._saved: dict[str, Run] = {}
        self.uncallable: dict[str, str] = {}  # why a subject gave no answers, by its version

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        run_async(self.aclose())
        if self._caches:
            self._store.ledger_views.follow_writes()
            self._store.results.refresh_views()

    async def aclose(self) -> None:
        """Close the connections, and end the processes of user code."""
        await self._clients.aclose()

    @property
    def bill(self) -> Bill:
        """All that this evaluator has used and paid for."""
        return CallCache.bill(*self._caches) if self._caches else NOTHING

    async def evaluate(
        self,
        suite: Suite,
        sample: Sample,
        activity: str = "run",
        generate: bool = True,
        run_id: str | None = None,
    ) -> Run:
        """Score a suite. Without `generate`, only recorded answers are scored.

        The calls go on the bill of `run_id`, which defaults to the run of the first sample.
        """
        label = suite.name if activity == "run" else f"{suite.name}: {activity}"
        on_case = self._progress(label, len(suite.yardstick.golden.cases)) if self._progress else None
        calls = self._calls_for(suite, sample, activity, generate, run_id)
        is_first_sample = activity in ("run", "base")
        code = suite.subject.runtime.code if is_first_sample and suite.subject.is_versioned else None
        miss = code and code.history.why_not_reused(suite.name, code.inputs)
        if run := recall(self._store, suite, sample, calls):
            if on_case:
                for done, result in enumerate(run.cases, 1):
                    on_case(done, len(run.cases), result)
        else:
            broke_down = partial(self.uncallable.__setitem__, suite.subject.version)
            run = await score_suite(
                self._store, suite, sample, calls, self._clients, on_case, self._deadline, broke_down
            )
            if generate and suite.subject.runtime.is_live and sample.draw and _refused_every_case(run):
                broke_down(run.cases[0].reason)
            if is_first_sample:
                remember(self._store, run, calls)
        for name, scoring in suite.yardstick.scorings.items():
            heard = (calls if name == SCORE else calls.for_metric(name)).judges_heard
            observe_judge(self._store.facts, scoring.judge, heard)
        if code:
            code.history.remember(suite.name, code.inputs, suite.subject.model["code"])
        return replace(run, remarks=(miss,)) if miss and run.bill.calls["generation"].made else run

    @asynccontextmanager
    async def judging(
        self, suite: Suite, sample: Sample | None, activity: str, run_id: str | None = None
    ) -> AsyncIterator[Judge]:
        """Lend the suite's judge for answers that are no part of a run, such as labelled ones."""
        sample = sample or first_sample(self._store, suite)
        calls = self._calls_for(suite, sample, activity, generate=False, run_id=run_id)
        async with self._deadline.enforced():
            yield self._clients.judge(suite.yardstick, calls)
        observe_judge(self._store.facts, suite.yardstick.judge, calls.judges_heard)

    async def save(self, run: Run, commit: str | None, experiment: Experiment | None = None) -> Run:
        """Record a run in the ledger, and give it back under the id that it has there."""
        await asyncio.to_thread(self._store.run_records.classify, run.run_id, experiment)
        saved = await asyncio.to_thread(save_run, self._store, run, commit)
        self._saved[saved.run_id] = saved
        return saved

    async def load(self, run_id: str) -> Run:
        """Read a run from the ledger. One that this evaluator saved need not be scored again."""
        if run_id not in self._saved:
            self._saved[run_id] = await replay(self._store, self._store.run_records.named(run_id))
        return self._saved[run_id]

    def _calls_for(
        self, suite: Suite, sample: Sample, activity: str, generate: bool, run_id: str | None
    ) -> CallCache:
        account = Account(run_id or run_id_of(suite, Sample(sample.number)), suite.name, suite.team, activity)
        withheld: list[Purpose] = (
            [] if generate and suite.subject.runtime.is_live else ["generation", "retrieval", "tool"]
        )
        withheld += [] if suite.yardstick.runtime.is_live else ["judge", "check"]
        lock, ready = asyncio.Lock(), asyncio.Event()

        async def prepare() -> None:
            """Before the first call is paid for, find what would stop a later stage."""
            if not ready.is_set():
                async with lock:
                    if not ready.is_set():
                        for scoring in suite.yardstick.scorings.values():
                            await self._clients.prepare(scoring)
                        ready.set()

        self._caches.append(
            CallCache(self._recorder, account, sample, suite.pricings, prepare, withheld, self._budget)
        )
        return self._caches[-1]


def _refused_every_case(run: Run) -> bool:
    refused = all((result.status, result.decided_by) == ("error", "target") for result in run.cases)
    return refused and len(run.cases) >= LEAST_REFUSALS and not run.stopped


def sample_for(
    store: Store, suite: Suite, fresh: bool = False, beside: Sample | None = None, series: str | None = None
) -> Sample:
    """Choose the suite's latest sample, or a new one if its answers cannot or should not be reused."""
    series = series or series_of(store, suite)
    if fresh or not suite.subject.is_versioned:
        return Sample(store.samples.fresh(series, suite.subject.version))
    return Sample(store.samples.latest(series, suite.subject.version, beside.number if beside else None))
