"""Asking a judge which of two answers is better. Both orders are always asked, and a win needs both."""

from eval_assets.answers import Answer
from eval_assets.golden.cases import Case
from eval_assets.judge.grading import CriterionGrade, Judge, Judgment
from eval_assets.judge.prompts import has_context, pairwise_messages
from eval_assets.judge.replies import read_winner
from eval_assets.runs.together import together
from eval_assets.store.calls import Call

TIE = 0.5
FIRSTS_SCORE = {"A": 1.0, "tie": TIE, "B": 0.0}


class PairJudge(Judge):
    async def compare(self, case: Case, ours: Answer, theirs: Answer) -> Judgment:
        """Its score is 1 if ours wins, 0.5 for a tie, and 0 if theirs wins."""
        assert self._rubric
        if self._rubric.needs_context and not (has_context(ours) and has_context(theirs)):
            score = TIE + (has_context(ours) - has_context(theirs)) / 2
            return _judgment(score, "An answer with nothing retrieved has no support.")
        reads_context = self._rubric.needs_context or any(c.needs_context for c in self._rubric.criteria)
        is_same = (ours.text, ours.tool_calls, ours.refused) == (
            theirs.text,
            theirs.tool_calls,
            theirs.refused,
        )
        if is_same and not (reads_context and ours.context != theirs.context):
            return _judgment(TIE, "The answers are identical.")
        first, second = await together(
            [self._in_order(case, ours, theirs), self._in_order(case, theirs, ours)]
        )
        score = FIRSTS_SCORE[first.result["winner"]]
        if score == 1 - FIRSTS_SCORE[second.result["winner"]]:
            return _judgment(
                score, f"With this answer as A: {first.result['reason']}", first, second, agree=True
            )
        return _judgment(
            TIE, "The verdict changed with the order, so it is a tie.", first, second, agree=False
        )

    async def _in_order(self, case: Case, first: Answer, second: Answer) -> Call:
        assert self._rubric
        messages = pairwise_messages(self._spec.instructions, self._rubric, case, first, second)
        return await self._ask(messages, read_winner)


def _judgment(score: float, reason: str, *calls: Call, agree: bool | None = None) -> Judgment:
    return Judgment((CriterionGrade(None, 1, score, reason),), calls, agree)
