"""Asking a judge about one answer."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from eval_assets.answers import Answer
from eval_assets.config.environment import Secrets
from eval_assets.errors import CallFailed
from eval_assets.golden.cases import Case, Message
from eval_assets.judge.prompts import has_context, pointwise_messages, with_reminder
from eval_assets.judge.replies import Grade, Unreadable, read_grades
from eval_assets.judge.rubric import Rubric
from eval_assets.runs.clients import Clients
from eval_assets.runs.suite import Yardstick
from eval_assets.runs.tab import Tab
from eval_assets.store.calls import Call

ATTEMPTS = 3
NO_CONTEXT = "Nothing was retrieved, so nothing supports the answer."


@dataclass(frozen=True)
class CriterionGrade:
    criterion: str | None
    weight: float
    score: float
    reason: str


@dataclass(frozen=True)
class Judgment:
    grades: tuple[CriterionGrade, ...]
    calls: tuple[Call, ...] = ()
    orders_agree: bool | None = None  # of a pair that was asked in both orders

    @property
    def score(self) -> float:
        return sum(g.weight * g.score for g in self.grades) / sum(g.weight for g in self.grades)

    @property
    def reason(self) -> str:
        lacking = [grade for grade in self.grades if grade.score < 1] or self.grades
        return " ".join(f"{g.criterion}: {g.reason}" if g.criterion else g.reason for g in lacking)

    @property
    def model(self) -> str | None:
        return self.calls[0].model if self.calls else None


class Judge:
    def __init__(self, yardstick: Yardstick, tab: Tab, clients: Clients) -> None:
        assert yardstick.judge is not None
        self._spec, self._rubric, self._access = yardstick.judge, yardstick.rubric, yardstick.access
        self._tab, self._clients = tab, clients

    @property
    def heard(self) -> set[str]:
        return self._tab.judges_heard

    async def grade(self, case: Case, answer: Answer) -> Judgment:
        if self._rubric is None:
            return await self._by_entailment(case, answer)
        return await self._by_rubric(self._rubric, case, answer)

    async def _by_rubric(self, rubric: Rubric, case: Case, answer: Answer) -> Judgment:
        grounded = has_context(answer)
        if rubric.needs_context and not grounded:
            return Judgment((CriterionGrade(None, 1, 0, NO_CONTEXT),))
        scale = self._spec.scale
        messages = pointwise_messages(self._spec.instructions, rubric, scale, case, answer)
        call = await self._ask(messages, lambda reply, shown: read_grades(reply, shown, rubric, scale))
        criteria = {criterion.name: criterion for criterion in rubric.criteria}

        def weighted(grade: Grade) -> CriterionGrade:
            criterion = criteria.get(grade["criterion"])
            if criterion and criterion.needs_context and not grounded:
                return CriterionGrade(criterion.name, criterion.weight, 0, NO_CONTEXT)
            return CriterionGrade(weight=criterion.weight if criterion else 1, **grade)

        return Judgment(tuple(map(weighted, call.result)), (call,))

    async def _ask(self, messages: list[Message], read: Callable[[str, list[str]], Any]) -> Call:
        async def until_readable() -> Call:
            for attempt in range(ATTEMPTS):
                asked = with_reminder(messages) if attempt else messages
                completion = await self._clients.chat(self._access).complete(asked)
                try:
                    if completion.answer.cut_off:
                        raise Unreadable("was cut off; raise the judge's token limit")
                    reading = read(completion.answer.text, [messages[-1]["content"]])
                except Unreadable as error:
                    problem = f'{error}. It began "{Secrets().scrub(completion.answer.text)[:80]}"'
                    await self._tab.charge("judge", completion)
                else:
                    return self._tab.priced("judge", reading, completion)
            raise CallFailed(f"The judge was asked {ATTEMPTS} times, and its reply {problem}.")

        _, call = await self._tab.once(
            "judge", [self._spec.model, self._spec.served, messages], until_readable
        )
        return call

    async def _by_entailment(self, case: Case, answer: Answer) -> Judgment:
        if not answer.text.strip():
            # The question alone can entail a reference that it mentions.
            return Judgment((CriterionGrade(None, 1, 0, "The answer is empty."),))
        # As a sentence: to these models a bare "$99" after a question entails nothing.
        premise = f"{case.question} {self._stated(answer.text)}"
        calls = [await self._entails(premise, text) for text in case.expected]
        reference, odds = max(
            zip(case.expected, (call.result for call in calls), strict=True),
            key=lambda pair: (_is_entailed(pair[1]), pair[1]["entailment"]),
        )
        verb = "entails" if _is_entailed(odds) else "does not entail"
        reason = f'The answer {verb} "{reference}" (entailment {odds["entailment"]:.2f}).'
        return Judgment((CriterionGrade(None, 1, float(_is_entailed(odds)), reason),), tuple(calls))

    def _stated(self, text: str) -> str:
        return self._spec.instructions.replace("{reference}", text.strip().rstrip("."))

    async def _entails(self, premise: str, reference: str) -> Call:
        hypothesis = self._stated(reference)

        async def classify() -> Call:
            completion = await self._clients.entailment(self._access).complete(premise, hypothesis)
            return self._tab.priced("judge", json.loads(completion.answer.text), completion)

        _, call = await self._tab.once(
            "judge", [self._spec.model, premise, hypothesis], classify, repeats=True
        )
        return call


def _is_entailed(odds: dict[str, float]) -> bool:
    return odds["entailment"] == max(odds.values())
