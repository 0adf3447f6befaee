"""Every case of a suite from input to score, each as soon as its own calls return."""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from eval_assets.calls.cache import CallCache, Pricings, Recorder, Sample
from eval_assets.core.cases import Case
from eval_assets.core.concurrency import Deadline, together
from eval_assets.core.errors import CallFailed, InputError, RunStopped
from eval_assets.core.secrets import Secrets
from eval_assets.judge.self_judging import ids_of, refuse_self_judging
from eval_assets.runs.answering import Answerer, Generation
from eval_assets.runs.case_results import CaseResult
from eval_assets.runs.clients import Clients
from eval_assets.runs.run import Run
from eval_assets.runs.scoring import Scoring
from eval_assets.runs.suite import Suite, run_id_of
from eval_assets.runs.yardstick import SCORE, Yardstick
from eval_assets.store.calls import Account
from eval_assets.store.store import Store

Result = TypeVar("Result")
LEAST_UNDER_WAY, UNDER_WAY_PER_CALL = 256, 2
MetricResults = Mapping[str, tuple[CaseResult, ...]]
OnCase = Callable[[int, int, CaseResult], None]  # done, total, result


async def score_suite(
    store: Store,
    suite: Suite,
    sample: Sample,
    calls: CallCache,
    clients: Clients,
    on_case: OnCase | None = None,
    deadline: Deadline | None = None,
    on_breakdown: Callable[[str], None] = lambda _: None,
) -> Run:
    """Take every case from its input to its score. `calls` decides which calls may be made.

    `on_breakdown` hears why the subject can answer no case at all, before that fault ends the run.
    """
    opposing = {}
    if other := suite.opponent:
        theirs = Sample(other.sample_number, sample.draw if other.is_redrawn else 0, retries=sample.retries)
        their_run = await derive(store, replace(suite, subject=other.subject, opponent=None), theirs)
        opposing = their_run.by_id
        calls.keys |= their_run.call_keys
    evaluation = _Evaluation(suite, calls, clients, on_case, opposing, on_breakdown)
    await evaluation.complete(deadline or Deadline())
    results = {name: metric.results for name, metric in evaluation.metrics.items()}
    return run_from(suite, sample, calls, results, evaluation.stopped)


def run_from(
    suite: Suite, sample: Sample, calls: CallCache, results: MetricResults, stopped: str | None = None
) -> Run:
    """Build a run from each metric's results, with the bill of the cache that scored them."""
    prices = {purpose: pricing.price for purpose, pricing in calls.pricings.items()}
    run = Run(run_id_of(suite, sample), suite, sample, (), calls.bill(), prices, stopped, calls.keys)
    named = {
        name: replace(
            run,
            suite=suite.under(suite.yardstick.of_metric(name)),
            cases=results[name],
            bill=calls.for_metric(name).bill(),
        )
        for name in suite.yardstick.metrics
        if results.get(name)
    }
    return replace(run, cases=results[SCORE], named_metrics=named)


async def derive(store: Store, suite: Suite, sample: Sample, pricings: Pricings | None = None) -> Run:
    """Score a suite from the ledger alone."""
    return await score_suite(store, suite, sample, recorded_calls(store, suite, sample, pricings), Clients())


def recorded_calls(store: Store, suite: Suite, sample: Sample, pricings: Pricings | None) -> CallCache:
    """Give a cache that reads the ledger, and makes no call."""
    account = Account(run_id_of(suite, sample), suite.name, suite.team)
    return CallCache(Recorder(store.calls), account, sample, pricings or {}, None)


class _Metric:
    """One scoring of the run's answers, with its results so far."""

    def __init__(
        self, yardstick: Yardstick, calls: CallCache, clients: Clients, answerers: list[Answerer]
    ) -> None:
        self.yardstick, self.calls = yardstick, calls
        self.cases = {case.id: case for case in yardstick.golden.cases}
        self.scorings = [
            Scoring(yardstick, calls.for_repeat(n), clients, each) for n, each in enumerate(answerers)
        ]
        self.settled: dict[str, CaseResult] = {}

    @property
    def results(self) -> tuple[CaseResult, ...]:
        return tuple(self.settled[case_id] for case_id in self.cases)


class _Evaluation:
    def __init__(
        self,
        suite: Suite,
        calls: CallCache,
        clients: Clients,
        on_case: OnCase | None,
        opposing: Mapping[str, CaseResult],
        on_breakdown: Callable[[str], None],
    ) -> None:
        self._suite, self._cases, self._opposing = suite, suite.yardstick.golden.cases, opposing
        self._cleared: set[tuple[str, str | None, str | None]] = set()
        self._answerers = [
            Answerer(suite, calls, clients, n) for n in range(suite.yardstick.episodes.repeats)
        ]
        self._calls, self._on_case, self._on_breakdown = calls, on_case, on_breakdown
        self.metrics = {
            name: _Metric(
                suite.yardstick.of_metric(name),
                calls if name == SCORE else calls.for_metric(name),
                clients,
                self._answerers,
            )
            for name in suite.yardstick.scorings
        }
        self._results = self.metrics[SCORE].settled
        self.stopped: str | None = None

    async def complete(self, deadline: Deadline) -> None:
        try:
            async with deadline.enforced():
                await self._settle_open_cases()
        except RunStopped as stop:
            self.stopped = str(stop)
            self._calls.stop_calling(reason := f"The run stopped first: {stop}")
            async with deadline.winding_up():
                await self._settle_open_cases()
            for metric in self.metrics.values():
                for case in metric.cases.values():
                    metric.settled.setdefault(case.id, CaseResult(case, "error", None, reason, "checks"))
        if any(result.status == "error" for result in self._results.values()):
            self.stopped = self.stopped or self._calls.out_of_money

    async def _settle_open_cases(self) -> None:
        waiting = (case for case in self._cases if case.id not in self._results)

        async def settle_in_turn() -> None:
            for case in waiting:
                await self._settle(case)

        # A case under way holds much more memory than one that waits or has ended.
        under_way = max(
            LEAST_UNDER_WAY, UNDER_WAY_PER_CALL * sum(each.concurrency for each in self._suite.callers)
        )
        await together(settle_in_turn() for _ in range(min(under_way, len(self._cases))))

    async def _settle(self, case: Case) -> None:
        names = [name for name, metric in self.metrics.items() if case.id in metric.cases]
        played = await _all(*map(partial(self._play, case, names), range(len(self._answerers))))
        for name, repeats in zip(names, zip(*played, strict=True), strict=True):
            result = self.metrics[name].settled[case.id] = CaseResult.over([*map(_scrubbed, repeats)])
            # A run is complete only with all its metrics, so that the next one asks again.
            if result.status == "error" != self._results[case.id].status:
                self._results[case.id] = result.but(case=case, reason=f"{name}: {result.reason}")
        if self._on_case:
            self._on_case(len(self._results), len(self._cases), self._results[case.id])

    async def _play(self, case: Case, names: list[str], repeat: int) -> list[CaseResult]:
        """Get one answer, and give its result on each of these metrics."""
        try:
            generation = await self._answerers[repeat].answer(case)
        except CallFailed as error:
            cases = (self.metrics[name].cases[case.id] for name in names)
            return [CaseResult(each, "error", None, str(error), "target") for each in cases]
        except (InputError, RunStopped) as error:
            self._on_breakdown(str(error))
            raise
        return await _all(*map(partial(self._score, case.id, generation, repeat), names))

    async def _score(self, case_id: str, generation: Generation, repeat: int, name: str) -> CaseResult:
        metric = self.metrics[name]
        theirs = self._opposing.get(case_id) if name == SCORE else None
        theirs = theirs and theirs.each[repeat % len(theirs.each)]
        result = await metric.scorings[repeat].score(metric.cases[case_id], generation, theirs)
        if result.judgment and self._calls.may_call:
            for answer in filter(None, (result.generation, theirs.generation if theirs else None)):
                self._refuse_self_judging(name, result.judgment.model, answer.call.model)
        return result

    def _refuse_self_judging(self, name: str, judge: str | None, target: str | None) -> None:
        """By the ids that the servers report, which see through an alias."""
        if (name, judge, target) not in self._cleared and (spec := self.metrics[name].yardstick.judge):
            refuse_self_judging([judge, *ids_of(spec.model)], [target, *ids_of(self._suite.subject.model)])
            self._cleared.add((name, judge, target))


def _scrubbed(result: CaseResult) -> CaseResult:
    """An error is not recorded, so no record has masked the secrets that it quotes."""
    return result.but(reason=Secrets().scrub(result.reason)) if result.status == "error" else result


async def _all(*work: Coroutine[Any, Any, Result]) -> list[Result]:
    """Most often there is one piece of work, which needs no task of its own."""
    return await together(work) if len(work) > 1 else [await work[0]]
