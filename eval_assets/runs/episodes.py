"""An agent's episode: its steps, its tools and its customer's turns, each a recorded call.

Messages hold a seal in place of each secret, as records do, so that a replay finds the same keys.
"""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Any

from eval_assets.calls.cache import CallCache
from eval_assets.conversations.parts import ToolUse
from eval_assets.conversations.reading import read_messages
from eval_assets.core.answers import Answer, Completion, Passage, ToolCall, Usage, total
from eval_assets.core.case_files import in_key, with_parts
from eval_assets.core.cases import STOP, Case, Message
from eval_assets.core.errors import CallFailed
from eval_assets.core.hashing import digest
from eval_assets.core.secrets import Secrets, seals_in, unsealed
from eval_assets.runs.connections import CUSTOMER, Connections
from eval_assets.runs.subject import ModelSubject
from eval_assets.store.calls import Call
from eval_assets.targets.customer import Customer
from eval_assets.targets.tools import World, is_failure, misuse, mocked

DIVERGED = Call({})  # recorded in place of a tool's result, where the episode had to start anew
CodeTurn = Callable[[list[Message]], Awaitable[tuple[str, Call]]]  # from the conversation so far to a reply


class ToolsDiverged(Exception):
    """Run again to resume an episode, a tool has given another result than the recorded one."""


class Episode:
    """Plays one case to its end. Each `salt` gives calls of its own."""

    def __init__(
        self,
        customer: Customer | None,
        case: Case,
        calls: CallCache,
        connections: Connections,
        salt: list[int],
        hears_last_words: bool,
    ) -> None:
        self._customer, self._case, self._salt = customer, case, salt
        self._hears_last_words = hears_last_words  # those that the customer writes beside STOP
        self._calls, self._connections = calls, connections

    async def of_model(self, subject: ModelSubject, opening: list[Message]) -> tuple[str, Call]:
        """Play a model, which starts from its rendered prompt. Gives the episode as one call, with its key."""
        attempts = count()  # one of which nothing is recorded cannot diverge
        while True:
            with suppress(ToolsDiverged):
                async with AsyncExitStack() as cleanup:
                    salt, log = [*self._salt, next(attempts)], _Log(opening)
                    tools = _RecordedTools(subject, self._case, self._calls, self._connections, cleanup, salt)
                    await self._converse(log, partial(self._model_turn, subject, log, tools))
                    log.state = await tools.state()
                    return log.as_one_call()

    async def of_code(self, turn: CodeTurn) -> tuple[str, Call]:
        """Play code or a URL, which gets the conversation so far at each turn."""
        log = _Log(self._case.messages)

        async def code_turn() -> None:
            key, call = await turn(log.sent)
            answer = log.add_step(key, call)
            # The reply may hold the whole conversation, or only this turn.
            added = [*takewhile(lambda message: message["role"] != "user", reversed(answer.messages))][::-1]
            if not added or added[-1]["role"] != "assistant":
                added.append({"role": "assistant", "content": answer.text})
            log.add(*added)
            is_whole = sum(message["role"] == "user" for message in answer.messages) > 1
            # Even beside the whole conversation, the calls may be only this turn's.
            earlier, now = ([(c.name, c.arguments) for c in each.tool_calls] for each in (log, answer))
            shows_calls = any(message.get("tool_calls") for message in added)
            lists_all = is_whole and not shows_calls and now[: len(earlier)] == earlier
            log.tool_calls = [*([] if lists_all else log.tool_calls), *answer.tool_calls]
            log.state = log.state if answer.state is None else answer.state

        await self._converse(log, code_turn)
        return log.as_one_call()

    async def _converse(self, log: "_Log", agent_turn: Callable[[], Awaitable[None]]) -> None:
        customer = self._customer
        await agent_turn()
        if not (self._case.goal and customer):
            return
        for turns in range(1, customer.max_turns + 1):
            if log.unfinished:
                return
            said = await self._customers_turn([*self._case.messages, *log.shown[log.opening :]])
            if STOP not in said and turns == customer.max_turns:
                log.unfinished = f"The customer was not done after `max_turns` of {turns}."
                return
            words = said.replace(STOP, "").strip() if STOP in said else said
            log.add({"role": "user", "content": words}, shown_as={"role": "user", "content": said})
            if STOP not in said or (self._hears_last_words and any(map(str.isalnum, words))):
                await agent_turn()
            if STOP in said:
                return

    async def _customers_turn(self, conversation: list[Message]) -> str:
        customer = self._customer
        assert customer
        messages = customer.messages(self._case, unsealed(conversation, {}))  # its server sees no secret

        async def speak() -> Call:
            completion = await self._connections.model(CUSTOMER, customer.model).complete(messages)
            answer = completion.answer.separated()
            if answer.refused or answer.cut_off or not answer.text.strip():
                await self._calls.charge("generation", completion, CUSTOMER)
                raise CallFailed("Its reply was empty, cut off or a refusal.")
            return self._calls.priced("generation", answer.text, completion, CUSTOMER)

        try:
            request = ["customer", customer.model, messages, *self._salt]
            _, call = await self._calls.once("generation", request, speak, priced_as=CUSTOMER)
        except CallFailed as error:
            raise CallFailed(f"The simulated customer failed. {error}") from None
        return str(call.result)

    async def _model_turn(self, subject: ModelSubject, log: "_Log", tools: "_RecordedTools") -> None:
        """Return the tools' results to the model until it answers."""
        most_steps = subject.max_steps
        for _ in range(most_steps):
            key, call = await self._model_step(subject, list(log.sent), log.opening, tools)
            answer, message = log.add_step(key, call), call.result["message"]
            asked = {"tool_calls": message["tool_calls"]} if answer.tool_calls else {}
            log.tool_calls += [ToolCall(**each) for each in call.result.get("hosted", ())]
            log.add(message, shown_as={"role": "assistant", "content": answer.text or None, **asked})
            if not answer.tool_calls:
                return
            for written, tool_call in zip(asked["tool_calls"], answer.tool_calls, strict=True):
                result = misuse(tool_call, subject.tools) or await tools.use(tool_call)
                content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
                reply = {"role": "tool", "tool_call_id": written["id"], "content": content}
                log.add(reply, shown_as={**reply, "name": tool_call.name})
                log.tool_calls.append(replace(tool_call, result=result))
        log.unfinished = f"The model was still calling tools after `max_steps` of {most_steps}."

    async def _model_step(
        self, subject: ModelSubject, messages: list[Message], opening: int, tools: "_RecordedTools"
    ) -> tuple[str, Call]:
        async def complete() -> Call:
            await tools.ready()
            chat = self._connections.chat(subject)
            sent = with_secrets(messages)
            async with self._connections.files.parts(self._case.files) as parts:
                completion = await chat.complete(
                    [*with_parts(sent[:opening], parts), *sent[opening:]], subject.tools or None
                )
            answer, hosted = _without_hosted_calls(completion)
            result = {**answer.to_json(), "message": _to_send_back(completion.message, answer, len(messages))}
            result |= {"hosted": [vars(each) for each in hosted]} if hosted else {}
            return self._calls.priced("generation", result, completion)

        # Not by the tools' code: an edit of it that changes no result costs no call.
        request = [
            "step",
            subject.chat_model,
            messages,
            subject.tools,
            *self._salt,
            *in_key(self._case.files),
        ]
        return await self._calls.once("generation", request, complete, subject.is_greedy)


class _Log:
    """An episode so far."""

    def __init__(self, opening: Sequence[Message]) -> None:
        self.sent, self.shown, self.opening = list(opening), list(opening), len(opening)
        self.tool_calls: list[ToolCall] = []
        self.state: Any = None
        self.unfinished = ""
        self._steps: list[tuple[str, Call, Answer]] = []

    def add(self, *messages: Message, shown_as: Message | None = None) -> None:
        self.sent += messages
        self.shown += [shown_as] if shown_as else messages

    def add_step(self, key: str, call: Call) -> Answer:
        self._steps.append((key, call, answer := Answer.from_json(call.result).separated()))
        return answer

    def as_one_call(self) -> tuple[str, Call]:
        """The answer is the agent's last, and the usage, cost and latency are those of all its steps."""
        keys, calls, answers = zip(*self._steps, strict=True)
        passages: dict[Passage, None] = {passage: None for answer in answers for passage in answer.context}
        said = [text for answer in answers for text in (*answer.said_before, answer.text)]
        answer = answers[-1].but(
            context=tuple(passages),
            tool_calls=tuple(self.tool_calls),
            cut_off=any(answer.cut_off for answer in answers),
            messages=tuple(self.shown),
            said_before=tuple(filter(None, said[:-1])),
            unnamed=tuple(dict.fromkeys(number for answer in answers for number in answer.unnamed)),
            state=self.state,
            unfinished=self.unfinished,
            unread_calls=max(answer.unread_calls for answer in answers),
        )
        usage = Usage.over([call.usage for call in calls])
        cost, latency = total(call.cost for call in calls), total(call.latency for call in calls)
        result = answer.to_json()
        return digest([keys, result], 32), Call(result, calls[-1].model, usage, cost, latency)


class _RecordedTools:
    """One episode's tools. The user's class is made only when a result is not recorded, or is a failure."""

    def __init__(
        self,
        subject: ModelSubject,
        case: Case,
        calls: CallCache,
        connections: Connections,
        cleanup: AsyncExitStack,
        salt: list[int],
    ) -> None:
        self._subject, self._case, self._calls, self._cleanup = subject, case, calls, cleanup
        self._worlds, self._is_code = partial(connections.worlds, subject), subject.has_tool_class
        self._last_key = digest([subject.versions, case.id, case.vars, salt])
        self._world: World | None = None
        self._not_yet_run: list[tuple[ToolCall | None, Any]] = []  # recorded, but unknown to the world
        self._has_diverged = False

    async def ready(self) -> None:
        """Find a class that cannot serve before the model is paid."""
        if self._is_code:
            await self._worlds().ready()

    async def state(self) -> Any:
        return await self._recorded(None) if self._is_code else None

    async def use(self, call: ToolCall) -> Any:
        if self._is_code:
            return await self._recorded(call)
        return mocked(call, self._subject.tools, self._case)

    async def _recorded(self, call: ToolCall | None) -> Any:
        was_run = False

        async def run() -> Call:
            nonlocal was_run
            world, was_run = await self._caught_up(), True
            return DIVERGED if self._has_diverged else Call({"value": await world.use(_real(call))})

        async def retry() -> Call | None:
            nonlocal was_run
            if was_run:
                return None
            world, was_run = await self._caught_up(), True
            value = await world.use(_real(call))
            if Secrets().seal(value) == found.result["value"]:
                return None
            return DIVERGED if self._has_diverged else Call({"value": value})

        key, found = await self._calls.once("tool", [self._last_key, call and vars(call)], run)
        while call and is_failure(found.result.get("value")):
            if (later := await self._calls.after_failure(key, retry)) is None:
                break
            key, found = later
        if not found.result:
            raise ToolsDiverged
        if not was_run:
            self._not_yet_run.append((call, found.result["value"]))
        self._last_key = key
        return found.result["value"]

    async def _caught_up(self) -> World:
        """The world, once it has had the calls whose results came from the record."""
        if self._world is None:
            opening = self._worlds().open(self._case.vars)
            self._world = await self._cleanup.enter_async_context(opening)
        while self._not_yet_run:
            earlier, result = self._not_yet_run.pop(0)
            self._has_diverged |= Secrets().seal(await self._world.use(_real(earlier))) != result
        return self._world


def with_secrets(value: Any) -> Any:
    """Put back the secrets that are known here, for the target that gave them."""
    secrets = Secrets()
    return unsealed(value, {seal: s[seal] for seal in seals_in(value) if (s := secrets.behind([seal]))})


def _real(call: ToolCall | None) -> ToolCall | None:
    return call and replace(call, arguments=with_secrets(call.arguments))


def _without_hosted_calls(completion: Completion) -> tuple[Answer, list[ToolCall]]:
    """Set apart the calls that the server has run itself. They count in checks, and are not run again."""
    answer, turns = completion.answer, read_messages([completion.message] if completion.message else [])
    kinds = [use.kind for turn in turns for use in turn.all(ToolUse)]
    if "hosted" not in kinds:
        return answer, []
    calls = list(zip(answer.tool_calls, kinds, strict=True))
    own = tuple(call for call, kind in calls if kind != "hosted")
    return answer.but(tool_calls=own), [call for call, kind in calls if kind == "hosted"]


def _to_send_back(given: Message | None, answer: Answer, place: int) -> Message:
    """The server's own message, with an id for each tool call that lacks one."""
    message = given or {"role": "assistant", "content": answer.text}
    if not answer.tool_calls:
        return {**message, "content": message["content"] or answer.text}
    written = message.get("tool_calls") or [
        {"type": "function", "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
        for call in answer.tool_calls
    ]
    calls = [{**call, "id": call.get("id") or f"call_{place}_{n}"} for n, call in enumerate(written)]
    return {**message, "tool_calls": calls}
