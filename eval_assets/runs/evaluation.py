"""Every case of a suite from input to score, each as soon as its own calls return."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from eval_assets.config.environment import Secrets
from eval_assets.errors import CallFailed, RunStopped
from eval_assets.golden.cases import Case
from eval_assets.judge.self_judging import ids_of, refuse_self_judging
from eval_assets.runs.answering import Answerer
from eval_assets.runs.case_result import CaseResult
from eval_assets.runs.clients import Clients
from eval_assets.runs.deadline import Deadline
from eval_assets.runs.scoring import Scoring
from eval_assets.runs.suite import Suite
from eval_assets.runs.tab import Tab
from eval_assets.runs.together import together

OnCase = Callable[[int, int, CaseResult], None]  # done, total, result


class Evaluation:
    def __init__(
        self,
        suite: Suite,
        tab: Tab,
        clients: Clients,
        on_case: OnCase | None,
        rivals: Mapping[str, CaseResult],
    ) -> None:
        self._suite, self._cases, self._rivals = suite, suite.yardstick.golden.cases, rivals
        self._cleared: set[tuple[str | None, str | None]] = set()
        self._answerer = Answerer(suite.subject, tab, clients)
        self._scoring = Scoring(suite.yardstick, tab, clients, self._answerer)
        self._tab, self._on_case = tab, on_case
        self._results: dict[str, CaseResult] = {}
        self.stopped: str | None = None

    async def results(self, deadline: Deadline) -> tuple[CaseResult, ...]:
        try:
            async with deadline.enforced():
                await self._settle_open_cases()
        except RunStopped as stop:
            self.stopped = str(stop)
            self._tab.stop_calling(reason := f"The run stopped first: {stop}")
            async with deadline.winding_up():
                await self._settle_open_cases()
            for case in self._cases:
                self._results.setdefault(case.id, CaseResult(case, "error", None, reason, "checks"))
        if any(result.status == "error" for result in self._results.values()):
            self.stopped = self.stopped or self._tab.out_of_money
        return tuple(self._results[case.id] for case in self._cases)

    async def _settle_open_cases(self) -> None:
        await together(self._settle(case) for case in self._cases if case.id not in self._results)

    async def _settle(self, case: Case) -> None:
        try:
            generation = await self._answerer.answer(case)
        except CallFailed as error:
            result = CaseResult(case, "error", None, str(error), "target")
        else:
            result = await self._scoring.score(case, generation, self._rivals.get(case.id))
            if result.judgment and self._tab.may_call:
                rival = self._rivals.get(case.id)
                for answer in filter(None, (result.generation, rival.generation if rival else None)):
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
