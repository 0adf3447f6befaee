"""From an answer to a score: checks first, then the scorer, then the judge."""

from dataclasses import replace
from numbers import Real
from typing import Any

from eval_assets.answers import Answer
from eval_assets.checks import Check, CheckResult, PythonCheck
from eval_assets.errors import CallFailed
from eval_assets.golden.cases import Case
from eval_assets.judge.pairwise import TIE, PairJudge
from eval_assets.runs.answering import Generation
from eval_assets.runs.applicable import checks_for, is_judged, scorer_for
from eval_assets.runs.case_result import CaseResult, CheckOutcome, Status
from eval_assets.runs.clients import Clients
from eval_assets.runs.rule_thread import RuleThread
from eval_assets.runs.suite import Yardstick
from eval_assets.runs.tab import Tab
from eval_assets.scorers import BUILT_IN
from eval_assets.store.calls import Call

ROUNDING = 1e-9  # so that 0.6 reached by division passes at 0.6


class Scoring:
    def __init__(self, yardstick: Yardstick, tab: Tab, clients: Clients) -> None:
        self._yardstick, self._rules = yardstick, yardstick.rules
        self._tab, self._clients = tab, clients
        self._judge = PairJudge(yardstick, tab, clients) if yardstick.judge else None
        self._thread = RuleThread()

    async def score(self, case: Case, generation: Generation, rival: CaseResult | None = None) -> CaseResult:
        result = CaseResult(case, "error", None, "", "checks", generation)
        try:
            result = await self._by_checks(result, generation.answer)
            is_open = result.score is None
            if is_open and (scorer := scorer_for(case, self._rules)):
                result = replace(result, decided_by="scorer")
                score = await self._scorer(scorer, case, generation.answer)
                result = self._graded(replace(result, ceiling=score), score, f"{scorer} gives {score:.2f}.")
                is_open = result.passed
            if self._yardstick.is_pairwise:
                ruled, result = result, replace(result, decided_by="judge")
                return await self._against(ruled, rival)
            if is_open and self._judge and is_judged(case, self._yardstick):
                result = replace(result, decided_by="judge")
                judgment = await self._judge.grade(case, generation.answer)
                score = min(result.ceiling, judgment.score)
                result = self._graded(replace(result, judgment=judgment), score, judgment.reason)
            return result
        except CallFailed as error:
            return replace(result, status="error", score=None, reason=str(error))

    async def _against(self, ours: CaseResult, theirs: CaseResult | None) -> CaseResult:
        """A win rate. The rules decide a pair where they can; with no rival, an answer ties with itself."""
        assert self._judge and ours.generation
        if theirs and theirs.status == "error":
            raise CallFailed(f"The baseline has no answer to compare with. {theirs.reason}")
        theirs_failed = bool(theirs and theirs.status == "fail")
        if ours.status == "fail":
            return replace(ours, score=TIE if theirs_failed else 0.0)
        if theirs_failed:
            return replace(ours, status="pass", score=1.0, reason="The baseline's answer fails a rule.")
        is_settled = ours.decided_by == "checks" and ours.passed
        if is_settled and (theirs is None or theirs.decided_by == "checks"):
            return replace(ours, score=TIE)
        rival = theirs.generation.answer if theirs and theirs.generation else None
        judgment = await self._judge.compare(
            ours.case, ours.generation.answer, rival or ours.generation.answer
        )
        status: Status = "pass" if judgment.score >= TIE else "fail"
        return replace(
            ours, status=status, score=judgment.score, reason=judgment.reason,
            decided_by="judge", judgment=judgment, rival=rival,
        )  # fmt: skip

    async def _by_checks(self, result: CaseResult, answer: Answer) -> CaseResult:
        """The result, which has no score yet if the checks leave the case open."""
        case = result.case
        outcomes = [await self._check(check, case, answer) for check in checks_for(case, self._rules)]
        result = replace(result, checks=tuple(outcomes))
        failed = [outcome for outcome in outcomes if not outcome.passed and not outcome.settles]
        settling = [outcome for outcome in outcomes if outcome.settles]
        settled = next((outcome for outcome in settling if outcome.passed), None)
        if not failed and settled:
            return replace(result, status="pass", score=1.0, reason=f"Settled by {settled.name}.")
        if not failed and (scorer_for(case, self._rules) or is_judged(case, self._yardstick)):
            return result
        if failed := failed or settling:  # with no one to leave the case to, a miss is a failure
            reason = " ".join(f"{outcome.name}: {outcome.reason}" for outcome in failed)
            return replace(result, status="fail", score=0.0, reason=reason)
        return replace(result, status="pass", score=1.0, reason="Every check passed.")

    def _graded(self, result: CaseResult, score: float, reason: str) -> CaseResult:
        passed = score >= self._rules.passing_score - ROUNDING
        return replace(result, status="pass" if passed else "fail", score=score, reason=reason)

    async def _check(self, check: Check, case: Case, answer: Answer) -> CheckOutcome:
        if not isinstance(check, PythonCheck):
            found = await self._thread.run(lambda: check.evaluate(case, answer))
        elif isinstance(text := await self._thread.run(lambda: check.seen_text(answer)), CheckResult):
            found = text
        else:
            found = await self._python_check(check, case, replace(answer, text=text))
        return CheckOutcome(check.label, found.passed, found.reason, check.settles)

    async def _python_check(self, check: PythonCheck, case: Case, answer: Answer) -> CheckResult:
        async def decide() -> Call:
            return Call(vars(check.interpret(await self._call(check.function, case, answer))))

        _, call = await self._tab.once(
            "check", ["check", *self._request(check.function, case, answer)], decide
        )
        return CheckResult(**call.result)

    async def _scorer(self, scorer: str, case: Case, answer: Answer) -> float:
        if scorer in BUILT_IN:
            return await self._thread.run(
                lambda: BUILT_IN[scorer](case.question, list(case.expected), answer.text)
            )

        async def grade() -> Call:
            score = await self._call(scorer, case, answer)
            if not isinstance(score, Real) or not -ROUNDING <= float(score) <= 1 + ROUNDING:
                raise CallFailed(f"The scorer {scorer} returned {score!r:.80}. Return a number from 0 to 1.")
            return Call(min(1.0, max(0.0, float(score))))

        _, call = await self._tab.once("check", ["scorer", *self._request(scorer, case, answer)], grade)
        return float(call.result)

    def _request(self, function: str, case: Case, answer: Answer) -> list[Any]:
        return [function, self._rules.code[function], case.input, case.expected, case.vars, answer.to_json()]

    async def _call(self, function: str, case: Case, answer: Answer) -> Any:
        expected = list(case.expected) if len(case.expected) > 1 else next(iter(case.expected), None)
        details = answer.to_json()
        offered = {"vars": case.vars, "context": details["context"], "tool_calls": details["tool_calls"]}
        functions = self._clients.functions(self._yardstick.access)
        return await functions.call(function, case.input, expected, answer.text, **offered)
