"""From a case to its recorded answer, for every kind of target."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self, cast

from eval_assets.calls.cache import CallCache
from eval_assets.core.answers import Answer, Passage
from eval_assets.core.cases import Case, Message
from eval_assets.core.compact import Compact
from eval_assets.core.errors import CallFailed, InputError
from eval_assets.core.hashing import digest
from eval_assets.core.secrets import Secrets, seals_in, unsealed
from eval_assets.judge.self_judging import ids_of
from eval_assets.providers.local_models import read_decoding
from eval_assets.runs.clients import Clients
from eval_assets.runs.episodes import Episode, with_secrets
from eval_assets.runs.subject import Subject
from eval_assets.runs.suite import Suite
from eval_assets.store.calls import Call
from eval_assets.targets.code import CodeTarget
from eval_assets.targets.model_calls import CaseCalls, RecordedModel
from eval_assets.targets.prompt import Prompt

NO_SEALS: tuple[str, ...] = ()


class Generation(Compact, frozen=True):
    """One recorded answer, with the call behind it."""

    key: str  # the same key in two runs means one reused call
    call: Call  # its result is kept only for the sake of seals
    answer: Answer  # as it may be shown
    seals: tuple[str, ...]  # what stands for each secret that it held, outside its thinking; sorted
    passages: tuple[Passage, ...] | None  # that were retrieved for a model
    model_calls: tuple[Call, ...]  # that code made through the recorder
    customer_calls: tuple[Call, ...] = ()  # the simulated customer's turns, without their results

    @classmethod
    def of(
        cls,
        key: str,
        call: Call,
        passages: tuple[Passage, ...] | None = None,
        model_calls: tuple[Call, ...] = (),
    ) -> Self:
        """Read the answer out of its call."""
        answer, seals = Answer.from_json(call.result).separated(), NO_SEALS
        if seals_in(call.result):
            seals = tuple(sorted(seals_in(answer.but(thinking="").to_json())))
            answer = Answer.from_json(unsealed(call.result, {})).separated().but(is_masked=bool(seals))
        return cls(key, call, _with_passages(answer, passages), seals, passages, model_calls)

    def answer_with(self, secrets: Mapping[str, str]) -> Answer:
        """Put back the given secrets, by their seals, and mask the others."""
        if not self.seals:
            return self.answer
        answer = Answer.from_json(unsealed(self.call.result, secrets)).separated()
        return _with_passages(answer, self.passages).but(is_masked=not secrets.keys() >= {*self.seals})


def _with_passages(answer: Answer, passages: tuple[Passage, ...] | None) -> Answer:
    return answer if passages in (None, answer.context) else answer.but(context=passages)


class Answerer:
    """Gets each case's answer from the ledger, or else from the subject."""

    def __init__(self, suite: Suite, calls: CallCache, clients: Clients, repeat: int = 0) -> None:
        subject = self._subject = suite.subject
        self._episodes, self._repeat = suite.yardstick.episodes, repeat
        self._calls, self._clients = calls.for_repeat(repeat), clients
        self._prompt = Prompt.from_json(subject.prompt or {})
        is_local = subject.model["kind"] == "local"
        self._is_greedy = is_local and not read_decoding(subject.model["params"]).sampling["do_sample"]

    @property
    def subject(self) -> Subject:
        return self._subject

    async def answer(self, case: Case, again: int = 0) -> Generation:
        """Give the case's recorded answer, or with `again` the one from asking that many more times."""
        found = await self._from_subject(case, again)
        return found if found.seals else found.but(call=found.call.but(result=None))

    async def _from_subject(self, case: Case, again: int) -> Generation:
        match self._subject.model["kind"]:
            case "hosted" | "local":
                return await self._from_model(case, again)
            case "outputs" if again:
                raise CallFailed("The recorded output held a secret that is not known here.")
            case "outputs":
                return self._from_file(case)
            case _ if case.goal:
                return await self._in_conversation(case, again)
            case _:
                return await self._from_code(case, again)

    async def real_answer(self, case: Case) -> tuple[int, Generation, dict[str, str]]:
        """Find an answer whose secrets are all known here, asking again if need be.

        Gives its `again`, the answer and the secrets by their seals.
        """
        again = 0
        while (secrets := Secrets().behind((found := await self.answer(case, again)).seals)) is None:
            again += 1
        return again, found, secrets

    async def _from_model(self, case: Case, again: int) -> Generation:
        passages = await self._retrieve(case) if self._subject.retrieval else None
        try:
            messages = self._prompt.messages(case, passages)
        except InputError as error:  # only on another version's cases: its own were tried when it was read
            raise CallFailed(str(error)) from None
        if case.goal or "run_tools" in self._subject.model:
            episode = self._episode(case, again)
            key, call = await episode.of_model(messages, self._is_greedy)
            return Generation.of(key, call, passages or ()).but(customer_calls=episode.customer_calls)
        tools = (self._subject.prompt or {}).get("tools")

        async def complete() -> Call:
            completion = await self._clients.chat(self._subject.runtime).complete(messages, tools)
            return self._calls.priced("generation", completion.answer.to_json(), completion)

        request = [self._subject.model, messages, tools, *([again] if again else [])]
        key, call = await self._calls.once("generation", request, complete, self._is_greedy)
        return Generation.of(key, call, passages or ())

    async def _in_conversation(self, case: Case, again: int) -> Generation:
        model_calls: list[Call] = []

        async def turn(messages: list[Message]) -> tuple[str, Call]:
            reply = await self._from_code(case.but(input=messages), again)
            model_calls.extend(reply.model_calls)
            return reply.key, reply.call

        episode = self._episode(case, again)
        key, call = await episode.of_code(turn)
        return Generation.of(key, call, model_calls=tuple(model_calls)).but(
            customer_calls=episode.customer_calls
        )

    def _episode(self, case: Case, again: int) -> Episode:
        return Episode(
            self._subject, self._episodes, case, self._calls, self._clients, [again] if again else []
        )

    async def _retrieve(self, case: Case) -> tuple[Passage, ...]:
        async def search() -> Call:
            passages = await self._clients.retriever(self._subject).search(case.question)
            return Call([vars(passage) for passage in passages])

        _, call = await self._calls.once(
            "retrieval", [self._subject.versions["retrieval"], case.question], search
        )
        return tuple(Passage(**passage) for passage in call.result)

    async def _from_code(self, case: Case, again: int) -> Generation:
        request = [self._subject.versions, case.id, case.input, case.vars, *([again] if again else [])]
        if "record_calls" in self._subject.model:
            return await self._from_recorded_code(case, again, request)

        async def complete() -> Call:
            completion = await self._clients.target(self._subject.runtime).complete(_as_sent(case))
            return self._calls.priced("generation", completion.answer.to_json(), completion)

        key, call = await self._calls.once("generation", request, complete)
        return Generation.of(key, call)

    async def _from_recorded_code(self, case: Case, again: int, request: list[Any]) -> Generation:
        """The answer is filed under the code's version, and each model call behind it under its request."""
        model, runtime = self._subject.model, self._subject.runtime

        async def complete() -> Call:
            connect = partial(self._clients.forwarder, runtime)
            recorded = RecordedModel(model["record_calls"], ids_of(model), self._calls, connect)
            turn = 1 if isinstance(case.input, str) else len(case.input)
            calls = CaseCalls(recorded, [turn, again])
            target = cast(CodeTarget, self._clients.target(runtime))
            return calls.record(await target.complete(_as_sent(case), calls))

        key, call = await self._calls.once("generation", request, complete, is_free=True)
        for entry in call.result["startup_calls"]:
            await self._calls.reuse("generation", *entry)
        listed = call.result["model_calls"]
        made = tuple([await self._calls.reuse("generation", *entry) for entry in listed])
        if listed:  # two versions that give one answer from the same calls are one sample
            key = digest([sorted(listed), Answer.from_json(call.result).to_json()], 32)
        elif call.time is None:  # an earlier release took an answer with no recorded call to be free
            call = call.but(usage=None, cost=None)
        return Generation.of(key, call, model_calls=made)

    def _from_file(self, case: Case) -> Generation:
        content, repeat = self._subject.model, self._repeat
        rows = content.get("later_rows", {}).get(str(repeat), {}) if repeat else content["rows"]
        if (row := rows.get(case.id)) is None:
            which = f" and `sample` {repeat}" if repeat else ""
            raise CallFailed(f'The outputs file has no row with the id "{case.id}"{which}.')
        call = Call.from_json(row)
        return Generation.of(
            digest([self._subject.version, case.id, *([repeat] if repeat else [])], 32), call
        )


def _as_sent(case: Case) -> Case:
    """A conversation's earlier turns are recorded with seals, and the code gets its own secrets back."""
    return case.but(input=with_secrets(case.input)) if case.goal else case
