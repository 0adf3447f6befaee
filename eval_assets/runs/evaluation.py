"""Every case of a suite from input to score, each as soon as its own calls return."""

import asyncio
from collections.abc import Callable

from eval_assets.errors import CallFailed, RunStopped
from eval_assets.golden.cases import Case
from eval_assets.runs.answering import Answerer
from eval_assets.runs.case_result import CaseResult
from eval_assets.runs.clients import Clients
from eval_assets.runs.deadline import Deadline
from eval_assets.runs.scoring import Scoring
from eval_assets.runs.suite import Suite
from eval_assets.runs.tab import Tab

OnCase = Callable[[int, int, CaseResult], None]  # done, total, result


class Evaluation:
    def __init__(self, suite: Suite, tab: Tab, clients: Clients, on_case: OnCase | None) -> None:
        self._cases = suite.yardstick.golden.cases
        self._answerer = Answerer(suite.subject, tab, clients)
        self._scoring = Scoring(suite.yardstick, tab, clients)
        self._tab, self._on_case = tab, on_case
        self._results: dict[str, CaseResult] = {}
        self.stopped: str | None = None

    async def results(self, deadline: Deadline) -> tuple[CaseResult, ...]:
        try:
            async with deadline.enforced():
                await self._settle_open_cases()
        except RunStopped as stop:
            self.stopped = str(stop)
            self._tab.stop_calling(f"The run stopped first: {stop}")
            await self._settle_open_cases()
        return tuple(self._results[case.id] for case in self._cases)

    async def _settle_open_cases(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for case in self._cases:
                    if case.id not in self._results:
                        tasks.create_task(self._settle(case))
        except ExceptionGroup as failures:
            raise min(failures.exceptions, key=lambda error: isinstance(error, RunStopped)) from None

    async def _settle(self, case: Case) -> None:
        try:
            generation = await self._answerer.answer(case)
        except CallFailed as error:
            result = CaseResult(case, "error", None, str(error), "target")
        else:
            result = await self._scoring.score(case, generation)
        self._results[case.id] = result
        if self._on_case:
            self._on_case(len(self._results), len(self._cases), result)
