"""Asking a judge about one answer, or about a pair in both orders."""

import json
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any

from eval_assets.calls.cache import CallCache
from eval_assets.calls.case_files import FileLender
from eval_assets.core.answers import Answer
from eval_assets.core.case_files import in_key, inline_files, with_parts
from eval_assets.core.cases import Case, Message
from eval_assets.core.compact import Compact
from eval_assets.core.concurrency import together
from eval_assets.core.errors import CallFailed
from eval_assets.core.secrets import Secrets
from eval_assets.judge.prompts import (
    JudgeSpec,
    has_context,
    pairwise_messages,
    pointwise_messages,
    with_earlier_results,
    with_reminder,
)
from eval_assets.judge.rubric import Rubric
from eval_assets.judge.verdicts import (
    Grade,
    Unreadable,
    grades_schema,
    read_grades,
    read_winner,
    winner_schema,
)
from eval_assets.store.calls import Call

ATTEMPTS = 3
NO_CONTEXT = "Nothing was retrieved, so nothing supports the answer."

TIE = 0.5
FIRSTS_SCORE = {"A": 1.0, "tie": TIE, "B": 0.0}

NOTICEABLE_SHARE = 0.15
NOTICEABLE_CHARACTERS = 15
FILLER = (
    " Thank you for your question. I have given it careful thought, and I hope that the above is helpful."
    " Do read it over at your own pace. If there is anything more that you would like to know, feel free to ask."
)


class CriterionGrade(Compact, frozen=True):
    """The judge's score on one criterion, or on the whole answer if the rubric has none."""

    criterion: str | None
    weight: float  # 0 for the case's own rubric, which caps the mean of the others
    score: float
    reason: str


class Judgment(Compact, frozen=True):
    """The grades of one answer, and the calls that gave them."""

    grades: tuple[CriterionGrade, ...]
    calls: tuple[Call, ...] = ()  # without their results
    orders_agree: bool | None = None  # of a pair that was asked in both orders

    @property
    def score(self) -> float:
        mean = sum(g.weight * g.score for g in self.grades) / sum(g.weight for g in self.grades)
        return min([mean, *(g.score for g in self.grades if not g.weight)])

    @property
    def reason(self) -> str:
        lacking = [grade for grade in self.grades if grade.score < 1] or self.grades
        return " ".join(f"{g.criterion}: {g.reason}" if g.criterion else g.reason for g in lacking)

    @property
    def model(self) -> str | None:
        return self.calls[0].model if self.calls else None

    def on(self, criterion: str | None) -> "Judgment":
        """Keep one criterion's grade. A judgment that was not made by criteria stands for each."""
        grades = tuple(grade for grade in self.grades if criterion and grade.criterion == criterion)
        return self.but(grades=grades or self.grades)


class Judge:
    """One judge with its rubric. `connect` opens its model, which only a call that is not recorded needs."""

    def __init__(
        self,
        spec: JudgeSpec,
        rubric: Rubric | None,
        calls: CallCache,
        connect: Callable[[], Any],
        files: FileLender,
    ) -> None:
        self._spec, self._rubric, self._calls, self._connect = spec, rubric, calls, connect
        self._files = files

    async def grade(self, case: Case, answer: Answer) -> Judgment:
        """Grade an answer by the rubric, or by entailment if there is none."""
        if self._rubric is None:
            return await self._by_entailment(case, answer)
        return await self._by_rubric(self._rubric.for_case(case), case, answer)

    async def compare(self, case: Case, ours: Answer, theirs: Answer) -> Judgment:
        """Judge a pair in both orders. The score is 1 if ours wins, 0.5 for a tie, and 0 if theirs wins."""
        assert self._rubric
        ours, theirs = (with_earlier_results(case, each, self._rubric) for each in (ours, theirs))
        if self._rubric.needs_context and not (has_context(ours) and has_context(theirs)):
            score = TIE + (has_context(ours) - has_context(theirs)) / 2
            return _judgment(score, "An answer with nothing retrieved has no support.")
        shown = attrgetter("text", "tool_calls", "refused", "dialogue")
        if shown(ours) == shown(theirs) and not (
            self._rubric.reads_context and ours.context != theirs.context
        ):
            return _judgment(TIE, "The answers are identical.")
        orders = [(ours, theirs), (theirs, ours)]
        first, second = await together(self._in_order(case, *order) for order in orders)
        score = FIRSTS_SCORE[first.result["winner"]]
        if score == 1 - FIRSTS_SCORE[second.result["winner"]]:
            reason = f"With this answer as A: {first.result['reason']}"
            return _judgment(score, reason, first, second, agree=True)
        reason = "The verdict changed with the order, so it is a tie."
        return _judgment(TIE, reason, first, second, agree=False)

    async def _in_order(self, case: Case, first: Answer, second: Answer) -> Call:
        assert self._rubric
        messages = pairwise_messages(
            self._spec.instructions, self._rubric.for_case(case), case, first, second
        )
        return await self._ask(case, messages, winner_schema(), read_winner)

    async def _by_rubric(self, rubric: Rubric, case: Case, answer: Answer) -> Judgment:
        answer = with_earlier_results(case, answer, rubric)
        grounded = has_context(answer)
        if rubric.needs_context and not grounded:
            return _judgment(0, NO_CONTEXT)
        scale = self._spec.scale
        messages = pointwise_messages(self._spec.instructions, rubric, scale, case, answer)
        call = await self._ask(
            case,
            messages,
            grades_schema(rubric, scale),
            lambda reply, shown: read_grades(reply, shown, rubric, scale),
        )
        criteria = {criterion.name: criterion for criterion in rubric.criteria}

        def weighted(grade: Grade) -> CriterionGrade:
            criterion = criteria.get(grade["criterion"])
            if criterion and criterion.needs_context and not grounded:
                return CriterionGrade(criterion.name, criterion.weight, 0, NO_CONTEXT)
            if criterion and case.rubric and criterion is rubric.criteria[-1]:
                return CriterionGrade(weight=0, **grade)
            return CriterionGrade(weight=criterion.weight if criterion else 1, **grade)

        return Judgment(tuple(map(weighted, call.result)), (call.but(result=None),))

    async def _ask(
        self,
        case: Case,
        messages: list[Message],
        schema: dict[str, Any],
        read: Callable[[str, list[str]], Any],
    ) -> Call:
        """The verdict is read from the recorded reply each time, so that a mended reader reaches old ones."""
        shown = [messages[-1]["content"]]
        messages = with_parts(messages, inline_files(case.messages))

        async def until_readable() -> Call:
            for attempt in range(ATTEMPTS):
                asked = with_reminder(messages) if attempt else messages
                async with self._files.parts(case.files) as parts:
                    # Only the first attempt has the schema, which may be what spoiled the reply.
                    completion = await self._connect().complete(
                        with_parts(asked, parts), schema=None if attempt else schema
                    )
                reply = Secrets().mask(completion.answer.text)  # as it will be recorded
                try:
                    if completion.answer.cut_off:
                        raise Unreadable("was cut off; raise the judge's token limit")
                    reading = read(reply, shown)
                except Unreadable as error:
                    problem = f'{error}. It began "{Secrets().scrub(reply)[:80]}"'
                    await self._calls.charge("judge", completion)
                else:
                    return self._calls.priced("judge", {"reply": reply, "reading": reading}, completion)
            raise CallFailed(f"The judge was asked {ATTEMPTS} times, and its reply {problem}.")

        request: list[Any] = [self._spec.model, self._spec.served, messages, *in_key(case.files)]
        _, call = await self._calls.once("judge", request, until_readable)
        while "reply" in (record := call.result):  # an earlier release kept only the reading
            with suppress(Unreadable):
                reading = read(record["reply"], shown)
                return call.but(result=reading if reading == record["reading"] else Secrets().mask(reading))
            request = [*request, "again"]
            try:
                _, call = await self._calls.once("judge", request, until_readable)
            except CallFailed:
                if not self._calls.only_reads:
                    raise
                return call.but(result=record["reading"])  # a stored run keeps its verdict
        return call

    async def _by_entailment(self, case: Case, answer: Answer) -> Judgment:
        if case.files or inline_files(case.messages):
            raise CallFailed(
                "A local judge reads only text, and this case has a file. Use a judge on a server."
            )
        if not answer.text.strip():
            # The question alone can entail a reference that it mentions.
            return _judgment(0, "The answer is empty.")
        # As a sentence: to these models a bare "$99" after a question entails nothing.
        premise = f"{case.question} {self._stated(answer.text)}"
        calls = [await self._entails(premise, text) for text in case.expected]
        reference, odds = max(
            zip(case.expected, (call.result for call in calls), strict=True),
            key=lambda pair: (_is_entailed(pair[1]), pair[1]["entailment"]),
        )
        verb = "entails" if _is_entailed(odds) else "does not entail"
        reason = f'The answer {verb} "{reference}" (entailment {odds["entailment"]:.2f}).'
        return _judgment(float(_is_entailed(odds)), reason, *calls)

    def _stated(self, text: str) -> str:
        return self._spec.instructions.replace("{reference}", text.strip().rstrip("."))

    async def _entails(self, premise: str, reference: str) -> Call:
        hypothesis = self._stated(reference)

        async def classify() -> Call:
            completion = await self._connect().complete(premise, hypothesis)
            return self._calls.priced("judge", json.loads(completion.answer.text), completion)

        request = [self._spec.model, premise, hypothesis]
        return (await self._calls.once("judge", request, classify, repeats=True))[1]


def has_grown(old: Answer, new: Answer) -> bool:
    """Tell whether the new answer is noticeably longer than the old one."""
    return len(new.text) - len(old.text) >= max(NOTICEABLE_CHARACTERS, NOTICEABLE_SHARE * len(old.text))


def padded(answer: Answer, length: int) -> Answer:
    """Pad an answer to exactly that length, so that a judge which only counts characters sees no difference."""
    room = length - len(answer.text)
    filler = (FILLER * (room // len(FILLER) + 1))[:room]
    whole_words = filler[: filler.rfind(" ")].rstrip(",.")
    return answer.but(text=answer.text + whole_words.ljust(room, "."))


def _is_entailed(odds: dict[str, float]) -> bool:
    return odds["entailment"] == max(odds.values())


def _judgment(score: float, reason: str, *calls: Call, agree: bool | None = None) -> Judgment:
    return Judgment(
        (CriterionGrade(None, 1, score, reason),), tuple(call.but(result=None) for call in calls), agree
    )
