"""Every case of a suite from input to score, each as soon as its own calls return."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from eval_assets.calls.cache import CallCache, Pricings, Recorder, Sample
from eval_assets.core.cases import Case
from eval_assets.core.concurrency import Deadline, together
from eval_assets.core.errors import CallFailed, RunStopped
from eval_assets.core.secrets import Secrets
from eval_assets.judge.self_judging import ids_of, refuse_self_judging
from eval_assets.runs.answering import Answerer
from eval_assets.runs.clients import Clients
from eval_assets.runs.run import CaseResult, Run
from eval_assets.runs.scoring import Scoring
from eval_assets.runs.suite import Suite, run_id_of
from eval_assets.store.calls import Account
from eval_assets.store.store import Store

OnCase = Callable[[int, int, CaseResult], None]  # done, total, result


async def score_suite(
    store: Store,
    suite: Suite,
    sample: Sample,
    calls: CallCache,
    clients: Clients,
    on_case: OnCase | None = None,
    deadline: Deadline | None = None,
) -> Run:
    """Take every case from its input to its score. `calls` decides which calls may be made."""
    opposing = {}
    if other := suite.opponent:
        theirs = Sample(other.sample_number, sample.draw if other.is_redrawn else 0)
        their_run = await derive(store, replace(suite, subject=other.subject, opponent=None), theirs)
        opposing = their_run.by_id
        calls.keys |= their_run.call_keys
    evaluation = _Evaluation(suite, calls, clients, on_case, opposing)
    cases = await evaluation.results(deadline or Deadline())
    prices = {purpose: pricing.price for purpose, pricing in calls.pricings.items()}
    return Run(
        run_id_of(suite, sample), suite, sample, cases, calls.bill(), prices, evaluation.stopped, calls.keys
    )


async def derive(store: Store, suite: Suite, sample: Sample, pricings: Pricings | None = None) -> Run:
    """Score a suite from the ledger alone."""
    account = Account(run_id_of(suite, sample), suite.name, suite.team)
    calls = CallCache(Recorder(store.calls), account, sample, pricings or {}, None)
    return await score_suite(store, suite, sample, calls, Clients())


class _Evaluation:
    def __init__(
        self,
        suite: Suite,
        calls: CallCache,
        clients: Clients,
        on_case: OnCase | None,
        opposing: Mapping[str, CaseResult],
    ) -> None:
        self._suite, self._cases, self._opposing = suite, suite.yardstick.golden.cases, opposing
        self._cleared: set[tuple[str | None, str | None]] = set()
        self._answerer = Answerer(suite.subject, calls, clients)
        self._scoring = Scoring(suite.yardstick, calls, clients, self._answerer)
        self._calls, self._on_case = calls, on_case
        self._results: dict[str, CaseResult] = {}
        self.stopped: str | None = None

    async def results(self, deadline: Deadline) -> tuple[CaseResult, ...]:
        try:
            async with deadline.enforced():
                await self._settle_open_cases()
        except RunStopped as stop:
            self.stopped = str(stop)
            self._calls.stop_calling(reason := f"The run stopped first: {stop}")
            async with deadline.winding_up():
                await self._settle_open_cases()
            for case in self._cases:
                self._results.setdefault(case.id, CaseResult(case, "error", None, reason, "checks"))
        if any(result.status == "error" for result in self._results.values()):
            self.stopped = self.stopped or self._calls.out_of_money
        return tuple(self._results[case.id] for case in self._cases)

    async def _settle_open_cases(self) -> None:
        await together(self._settle(case) for case in self._cases if case.id not in self._results)

    async def _settle(self, case: Case) -> None:
        try:
            generation = await self._answerer.answer(case)
        except CallFailed as error:
            result = CaseResult(case, "error", None, str(error), "target")
        else:
            result = await self._scoring.score(case, generation, self._opposing.get(case.id))
            if result.judgment and self._calls.may_call:
                theirs = self._opposing.get(case.id)
                for answer in filter(None, (result.generation, theirs.generation if theirs else None)):
                    self._refuse_self_judging(result.judgment.model, answer.call.model)
        if result.status == "error":
            result = replace(result, reason=Secrets().scrub(result.reason))
        self._results[case.id] = result
        if self._on_case:
            self._on_case(len(self._results), len(self._cases), result)

    def _refuse_self_judging(self, judge: str | None, target: str | None) -> None:
        """By the ids that the servers report, which see through an alias."""
        if (judge, target) not in self._cleared and (spec := self._suite.yardstick.judge):
            refuse_self_judging([judge, *ids_of(spec.model)], [target, *ids_of(self._suite.subject.model)])
            self._cleared.add((judge, target))
