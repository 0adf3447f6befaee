"""The one path from a suite to a run, for every front door."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Self

from eval_assets.config.schema import Price
from eval_assets.costs.budget import Budget
from eval_assets.costs.prices import Tariff
from eval_assets.costs.totals import export_costs
from eval_assets.golden.versions import GoldenSet
from eval_assets.judge.served import ServedJudges
from eval_assets.runs.case_result import CaseResult
from eval_assets.runs.clients import Clients
from eval_assets.runs.deadline import Deadline
from eval_assets.runs.evaluation import Evaluation, OnCase
from eval_assets.runs.loop import Loop
from eval_assets.runs.recorder import Recorder
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Rival, Rules, Sample, Suite, run_id_of
from eval_assets.runs.tab import NOTHING, PAID, Bill, Tab, Tariffs
from eval_assets.store.calls import Account, Purpose
from eval_assets.store.run_records import RunRecord
from eval_assets.store.store import Store

Progress = Callable[[str, int], OnCase | None]  # given a label and a number of cases, what to tell of each


class Engine:
    def __init__(self, store: Store, progress: Progress | None = None, budget: float | None = None) -> None:
        """`budget` is dollars for each suite, in place of the suite's own."""
        self.store = store
        self.clients = Clients()
        self.loop = Loop()
        self._recorder = Recorder(store.calls)
        self._progress = progress
        self._tabs: dict[str, list[Tab]] = defaultdict(list)
        self._budgets: dict[str, Budget] = {}
        self._budget = budget
        self.under_way = threading.Event()  # from the first result on
        self.deadline = Deadline()
        self.judges = ServedJudges(store.facts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.loop.close(last=self.clients.aclose())
        if self._tabs:
            export_costs(self.store)
            self.store.results.refresh_views()

    def sample_for(self, suite: Suite, fresh: bool = False, beside: Sample | None = None) -> Sample:
        samples, subject = self.store.samples, suite.subject
        if fresh or not subject.is_versioned:
            return Sample(samples.fresh(suite.name, subject.version))
        return Sample(samples.latest(suite.name, subject.version, beside.number if beside else None))

    async def evaluate(
        self, suite: Suite, sample: Sample, activity: str = "run", generate: bool = True
    ) -> Run:
        """Score a suite, making only the calls that the ledger lacks. Without `generate`, only to score."""
        suite.snapshot(self.store.snapshots)
        label = suite.name if activity == "run" else f"{suite.name}: {activity}"
        report = self._progress(label, len(suite.yardstick.golden.cases)) if self._progress else None

        def on_case(done: int, total: int, result: CaseResult) -> None:
            if done == 1:
                self.under_way.set()
            if report:
                report(done, total, result)

        tab = self.tab(suite, sample, activity, generate)
        code = (
            suite.subject.access.code if activity in ("run", "base") and suite.subject.is_versioned else None
        )
        miss = code and code.history.why_not_reused(suite.name, code.inputs)
        run = await self._run(suite, sample, tab, on_case, self.deadline)
        self.judges.observe(suite.yardstick.judge, tab.judges_heard)
        if code:
            code.history.remember(suite.name, code.inputs, suite.subject.model["code"])
        return replace(run, remarks=(miss,)) if miss and run.bill.calls["generation"].made else run

    async def derive(self, suite: Suite, sample: Sample, tariffs: Tariffs | None = None) -> Run:
        """Score a suite from the ledger alone."""
        account = Account(run_id_of(suite, sample), suite.name, suite.team)
        tab = Tab(self._recorder, account, sample, tariffs or {}, None)
        return await self._run(suite, sample, tab, None, Deadline())

    async def rehearse(self, suite: Suite, sample: Sample) -> tuple[Run, Tab]:
        """Go as far as free calls lead. The tab lists the paid ones that were wanted."""
        account = Account(run_id_of(suite, sample), suite.name, suite.team)
        tab = Tab(self._recorder, account, sample, _tariffs(suite), lambda: asyncio.sleep(0), PAID)
        return await self._run(suite, sample, tab, None, Deadline()), tab

    def restore(self, record: RunRecord) -> Suite:
        return Suite.restore(self.store.snapshots, record.suite, record.team, record.versions)

    def bill(self, suite: str) -> Bill:
        """All that this engine has done for a suite."""
        return Tab.bill(*self._tabs[suite]) if self._tabs[suite] else NOTHING

    async def replay(self, record: RunRecord) -> Run:
        """A stored run with the scores that it had, even if today's rules give others."""
        run = await self.rederive(record)
        notes = self.store.run_records.notes(record.run_id)
        has_every_answer = all(result.generation for result in run.cases)
        is_same_rules = run.suite.yardstick.rules.revision == Rules().revision
        if record.score is None or not has_every_answer or (run.score is None and is_same_rules):
            return run
        outcomes = dict(zip(notes["order"], notes.get("outcomes", []), strict=False))
        if not outcomes and run.score != record.score:  # the first format kept them only in Parquet
            rows = self.store.results.recorded_cases(record.run_id)
            outcomes = {row["case_id"]: (row["status"], row["score"]) for row in rows}
        return run.as_recorded(record.summary, outcomes)

    async def rederive(self, record: RunRecord) -> Run:
        """Score a stored run's answers again. Its cases come in the order, and with the errors, that it had."""
        notes = self.store.run_records.notes(record.run_id)
        suite = self.restore(record)
        by_id = {case.id: case for case in suite.yardstick.golden.cases}
        golden = GoldenSet.of(by_id[case_id] for case_id in notes["order"])
        tariffs = {purpose: Tariff(price and Price(**price)) for purpose, price in notes["prices"].items()}
        suite = replace(suite, yardstick=replace(suite.yardstick, golden=golden))
        if rival := notes["rival"]:
            subject = self.restore(replace(record, versions=record.versions | rival["subject"])).subject
            suite = replace(suite, rival=Rival(**{**rival, "subject": subject}))
        run = await self.derive(suite, Sample(record.sample, record.draw), tariffs)
        cases = (
            r if r.status != "error" else replace(r, reason=notes["errors"].get(r.id, r.reason))
            for r in run.cases
        )
        return replace(run, run_id=record.run_id, cases=tuple(cases))

    def tab(
        self, suite: Suite, sample: Sample, activity: str, generate: bool = True, run_id: str | None = None
    ) -> Tab:
        # Extra samples go on the bill of the run that needed them.
        account = Account(run_id or run_id_of(suite, Sample(sample.number)), suite.name, suite.team, activity)
        withheld: tuple[Purpose, ...] = () if generate else ("generation", "retrieval")
        budget = None
        if dollars := self._budget or suite.yardstick.budget:
            budget = self._budgets.setdefault(suite.name, Budget(dollars))
        tab = Tab(self._recorder, account, sample, _tariffs(suite), self._readiness(suite), withheld, budget)
        self._tabs[suite.name].append(tab)
        return tab

    async def _run(
        self, suite: Suite, sample: Sample, tab: Tab, on_case: OnCase | None, deadline: Deadline
    ) -> Run:
        rivals = {}
        if rival := suite.rival:
            theirs = Sample(rival.sample_number, sample.draw if rival.is_redrawn else 0)
            other = await self.derive(replace(suite, subject=rival.subject, rival=None), theirs)
            rivals = other.by_id
            tab.keys |= other.call_keys
        evaluation = Evaluation(suite, tab, self.clients, on_case, rivals)
        cases = await evaluation.results(deadline)
        return Run(
            run_id_of(suite, sample),
            suite,
            sample,
            cases,
            tab.bill(),
            {purpose: tariff.price for purpose, tariff in tab.tariffs.items()},
            evaluation.stopped,
            tab.keys,
        )

    def _readiness(self, suite: Suite) -> Callable[[], Awaitable[None]]:
        """Before the first call is paid for, find what would stop a later stage."""
        lock, ready = asyncio.Lock(), asyncio.Event()

        async def ensure() -> None:
            if ready.is_set():
                return
            async with lock:
                if not ready.is_set():
                    await self.clients.prepare(suite.yardstick)
                    ready.set()

        return ensure


def _tariffs(suite: Suite) -> Tariffs:
    judge = suite.yardstick.judge
    return {
        "generation": Tariff.of(suite.subject.access.model, suite.subject.model),
        "judge": Tariff.of(suite.yardstick.access.model, judge.model if judge else {}),
    }
