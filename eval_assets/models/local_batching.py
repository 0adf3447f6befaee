"""Gathers concurrent calls to a local model into batches."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Protocol

from eval_assets.answers import Completion
from eval_assets.errors import CallFailed

BATCH_TOKENS = 4096  # padding included; bounds memory, and the work that an interruption loses

# One thread for all models: each already uses every core, and tokenizers are not thread-safe.
_model_thread = ThreadPoolExecutor(1, thread_name_prefix="local-model")


async def on_model_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    return await asyncio.get_running_loop().run_in_executor(_model_thread, function, *arguments)


@dataclass(frozen=True)
class Encoded:
    tokens: Any
    length: int
    room: int = 0  # the most tokens to generate; only calls with equal room share a batch


class Runner(Protocol):
    def encode(self, request: Any) -> Encoded: ...

    def run(self, batch: list[Encoded]) -> list[Completion]: ...


Reply = asyncio.Future[Completion]


class Batcher:
    def __init__(self, load: Callable[[], Runner], batch_size: int) -> None:
        self._load, self._batch_size = load, batch_size
        self._arrived: dict[Reply, Any] = {}
        self._encoded: dict[Reply, Encoded] = {}
        self._worker: asyncio.Task[None] | None = None

    async def submit(self, request: Any) -> Completion:
        reply: Reply = asyncio.get_running_loop().create_future()
        self._arrived[reply] = request
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            return await reply
        finally:
            self._arrived.pop(reply, None)
            self._encoded.pop(reply, None)

    async def aclose(self) -> None:
        for reply in [*self._arrived, *self._encoded]:
            reply.cancel()
        if self._worker and not self._worker.done():
            self._worker.cancel()
            await asyncio.wait([self._worker])

    async def _work(self) -> None:
        try:
            runner = await on_model_thread(self._load)
            while self._arrived or self._encoded:
                await self._encode_arrivals(runner)
                if batch := self._next_batch():
                    outcomes = await on_model_thread(_run, runner, list(batch.values()))
                    for reply, outcome in zip(batch, outcomes, strict=True):
                        self._deliver(reply, outcome)
        except Exception as error:  # no caller may be left waiting
            for reply in [*self._arrived, *self._encoded]:
                self._deliver(reply, error)

    async def _encode_arrivals(self, runner: Runner) -> None:
        arrivals = dict(self._arrived)
        outcomes = await on_model_thread(lambda: [_encode(runner, request) for request in arrivals.values()])
        for reply, outcome in zip(arrivals, outcomes, strict=True):
            self._arrived.pop(reply, None)
            if isinstance(outcome, CallFailed):
                self._deliver(reply, outcome)
            elif not reply.done():
                self._encoded[reply] = outcome

    def _next_batch(self) -> dict[Reply, Encoded]:
        """The shortest waiting calls: alike in length, they need little padding."""
        waiting = sorted(self._encoded.items(), key=lambda entry: entry[1].length)
        batch = dict(waiting[:1])
        for reply, call in waiting[1 : self._batch_size]:
            if call.room != waiting[0][1].room or call.length * (len(batch) + 1) > BATCH_TOKENS:
                break
            batch[reply] = call
        return batch

    def _deliver(self, reply: Reply, outcome: Completion | Exception) -> None:
        self._arrived.pop(reply, None)
        self._encoded.pop(reply, None)
        if reply.done():
            return
        if isinstance(outcome, Exception):
            reply.set_exception(outcome)
        else:
            reply.set_result(outcome)


def _encode(runner: Runner, request: Any) -> Encoded | CallFailed:
    try:
        return runner.encode(request)
    except CallFailed as failure:
        return failure
    except Exception as error:  # a chat template may raise anything, and only this call is at fault
        return CallFailed(f"the model cannot read this input: {error}")


def _run(runner: Runner, batch: list[Encoded]) -> list[Completion | CallFailed]:
    started = time.perf_counter()
    try:
        completions = runner.run(batch)
    except (RuntimeError, ValueError, IndexError, MemoryError) as error:
        if len(batch) == 1:
            return [CallFailed(f"the model failed on this input: {error}")]
        return [outcome for call in batch for outcome in _run(runner, [call])]
    latency = time.perf_counter() - started
    return [replace(completion, latency=latency) for completion in completions]
