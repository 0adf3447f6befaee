"""The model calls that user code makes for one case: each is reused, or else made, recorded and billed."""

import asyncio
import itertools
import json
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from eval_assets.calls.cache import CallCache
from eval_assets.core.answers import Completion, Usage, total
from eval_assets.core.case_files import without_bytes
from eval_assets.core.errors import CallFailed, InputError, RunStopped
from eval_assets.core.secrets import Secrets, map_texts, seals_in, unsealed
from eval_assets.providers.faults import as_object
from eval_assets.providers.forwarding import APIS, EMBEDDINGS, Api, Forwarder, Rejected
from eval_assets.store.calls import Call, oldest_time
from eval_assets.targets.routes import Route, route_for
from eval_assets.targets.seen_calls import with_seen_calls

HELD_IN_FULL, HELD_SHARE = 0.5, 0.1  # seconds of a call's time, and the share of the rest


@dataclass(frozen=True)
class RecordedModels:
    """The models that the code may ask for, as one run reaches them."""

    routes: Sequence[Route]
    calls: CallCache
    connect: Callable[[Route], Forwarder]


@dataclass
class _Exchange:
    api: Api
    began: float
    ended: float = 0  # when the code got the reply, or stopped waiting
    is_abandoned: bool = False
    key: str = ""
    route: Route | None = None
    call: Call | None = None
    rejection: Rejected | None = None


class CaseCalls:
    """Answers the requests of one case, and keeps every fault, which the code may swallow."""

    def __init__(self, models: RecordedModels, occasion: Sequence[Any] = ()) -> None:
        """`occasion` tells this case's requests from equal ones that must not share their replies."""
        self._models, self._occasion = models, occasion
        self._exchanges: list[_Exchange] = []
        self._startups: list[CaseCalls] = []
        self._seen: Counter[str] = Counter()
        self._tasks: list[asyncio.Task[Any]] = []
        self._fault: Exception | None = None

    def for_startup(self) -> "CaseCalls":
        """Give a place for the calls of `setup` or an import. They are the run's, and no case's."""
        self._startups.append(CaseCalls(self._models))
        return self._startups[-1]

    def fail(self, fault: Exception) -> None:
        """Keep a fault, unless there was an earlier one."""
        self._fault = self._fault or fault

    async def reply_to(self, api: Api, request: dict[str, Any]) -> dict[str, Any] | Exception:
        """Give the reply to an unstreamed request, or the reason that there is none."""
        self._exchanges.append(exchange := _Exchange(api, time.perf_counter()))
        self._tasks.append(task := asyncio.create_task(self._settle(exchange, request)))
        try:
            return await asyncio.shield(task)  # a reply that is paid for is kept
        finally:
            exchange.ended, exchange.is_abandoned = time.perf_counter(), not task.done()

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Wait for the calls that the block began, and raise their fault in place of its own outcome."""
        try:
            try:
                yield
            except (CallFailed, InputError, RunStopped):
                await self._raise_any_fault()
                raise
            await self._raise_any_fault()
        finally:
            for task in self._tasks:
                task.cancel()

    def record(self, completion: Completion) -> Call:
        """Build the case's own record, which lists its calls and has their cost, tokens and time."""
        made = [(each.api, each.call) for each in self._exchanges if each.call]
        steps = [call for api, call in made if api.gives == "answer"]
        exchanges = [(step.result["request"], step.result["reply"]) for step in steps]
        result = {
            **with_seen_calls(completion.answer, exchanges).to_json(),
            "model_calls": self._listed(),
            "startup_calls": [entry for startup in self._startups for entry in startup._listed()],
        }
        usage, cost = Usage.over([call.usage for _, call in made]), total(call.cost for _, call in made)
        embedders = [each.route for each in self._exchanges if each.call and each.api.gives == "vectors"]
        if not steps and not any(route and route.is_named for route in embedders):
            usage, cost = completion.usage, completion.cost  # the code may have gone around the recorder
        rested_on = [each.call for part in (self, *self._startups) for each in part._exchanges if each.call]
        return Call(
            result,
            steps[-1].model if steps else Secrets().mask(completion.model),
            usage,
            cost,
            self._latency(completion.latency or 0),
            time=oldest_time(rested_on) if rested_on else self._models.calls.began,
            fingerprint=steps[-1].fingerprint if steps else None,
        )

    def _listed(self) -> list[list[str]]:
        return [[each.key, each.route.pricing] for each in self._exchanges if each.call and each.route]

    async def _settle(self, exchange: _Exchange, request: dict[str, Any]) -> dict[str, Any] | Exception:
        try:
            return self._fault or await self._reply(exchange, request)
        except Rejected as rejection:
            exchange.rejection = rejection
            return rejection
        except Exception as fault:
            self.fail(fault)
            return fault

    async def _reply(self, exchange: _Exchange, request: dict[str, Any]) -> dict[str, Any]:
        api, calls = exchange.api, self._models.calls
        if not isinstance(model := request.get("model"), str):
            raise CallFailed(f"The code's request for {api.name} is not a JSON object with a `model`.")
        if request.get("background"):
            raise CallFailed("The code asked for a `background` response, which cannot be recorded.")
        route = exchange.route = route_for(self._models.routes, api, model)

        async def send() -> Call:
            completion = await self._models.connect(route).send(api, request)
            completion = completion.but(cost=None) if route.price else completion  # the user's price wins
            result = {
                "api": api.name,
                "request": map_texts(request, without_bytes),
                "reply": completion.message,
            }
            return calls.priced("generation", result, completion, route.pricing)

        # As text, since the order of a schema's properties shapes the answer.
        text = json.dumps([api.name, sorted(request.items())])
        self._seen[text] += 1
        asked = ["recorded", list(route.server), text, self._seen[text], self._occasion]
        # Code must never get a masked reply, so one whose secret is unknown here is asked for again.
        for again in itertools.count():
            key, call = await calls.once("generation", [*asked, again], send, priced_as=route.pricing)
            reply: dict[str, Any] = call.result["reply"]
            if (secrets := Secrets().behind(seals_in(reply))) is not None:
                break
        exchange.key, exchange.call = key, call
        await asyncio.sleep(exchange.began + _hold(call.latency or 0) - time.perf_counter())
        return unsealed(reply, secrets) if secrets else reply

    async def _raise_any_fault(self) -> None:
        await asyncio.gather(*self._tasks)
        if self._fault:
            raise self._fault
        for each in self._exchanges:
            # Code may recover from a rejection, as by cutting a text that is too long.
            later = (o for o in self._exchanges if o.call and o.api == each.api and o.began > each.ended)
            if each.rejection and not each.rejection.is_filtered and not any(later):
                raise each.rejection
            if each.is_abandoned and each.call and each.ended - each.began > (each.call.latency or 0):
                raise CallFailed(
                    "The code stopped waiting for a call that was queued or retried. Run again to use its reply."
                )

    def _latency(self, measured: float) -> float:
        """Put each call's recorded time in place of the wait for it. It follows those that had ended before it."""
        ends: list[tuple[float, float]] = []  # of each call: when it was, and when it would have been

        def shift(moment: float) -> float:
            before = [pair for pair in ends if pair[0] <= moment]
            return max(would for _, would in before) - max(was for was, _ in before) if before else 0

        for each in self._exchanges:
            if each.call and not each.is_abandoned:
                ends.append((each.ended, each.began + shift(each.began) + (each.call.latency or 0)))
        return max(measured + shift(math.inf), 0)


def _hold(latency: float) -> float:
    """The seconds for which a reused reply is held back. Without that, calls side by side would not overlap."""
    return min(latency, HELD_IN_FULL + HELD_SHARE * (latency - HELD_IN_FULL))


def shown(call: Call) -> dict[str, Any]:
    """Give a recorded call as JSON for people to read, with secrets masked and no vectors."""
    result, usage = call.result, call.usage
    if (api := APIS[result["api"]]) is EMBEDDINGS:
        rows = [{**as_object(row), "embedding": None} for row in result["reply"].get("data", ())]
        result = {**result, "reply": {**result["reply"], "data": rows}}
    elif api.gives == "vectors":
        result = {**result, "reply": {**result["reply"], api.field: None}}
    return {
        **unsealed(result, {}),
        "model": call.model,
        "input_tokens": usage and usage.input,
        "output_tokens": usage and usage.output,
        "cost": call.cost,
        "latency": call.latency,
    }
