"""Calls to one server: throttled, retried, and all ended together once none can succeed."""

import asyncio
import copy
import random
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import replace

from eval_assets.answers import Completion
from eval_assets.errors import CallFailed, EvalAssetsError, InputError, RunStopped
from eval_assets.models.faults import PassingFault, RateLimited, Unreachable
from eval_assets.models.outage import OutageWatch
from eval_assets.models.throttle import Throttle

Send = Callable[[], Awaitable[Completion]]

FIRST_WAIT = 0.25
LONGEST_WAIT = 2.0
LONGEST_RATE_LIMIT_WAIT = 20.0
LONGEST_RETRY_AFTER = 60.0
QUEUED_PER_RETRY = 5
PROBES = 3

# Set by whoever pays for the call under way, since a probe's reply is paid for too.
on_probe: ContextVar[Callable[[Completion], Awaitable[None]] | None] = ContextVar("on_probe", default=None)

_jitter = random.Random()  # its own generator: user code may seed the shared one


class Caller:
    def __init__(self, who: str, *, throttle: Throttle, timeout: float, retries: int) -> None:
        self._who, self._timeout, self._retries = who, timeout, retries
        self._throttle = throttle
        self._watch = OutageWatch()
        self._open_calls: set[asyncio.Timeout] = set()
        self._stopped: EvalAssetsError | None = None
        self._last_answered: Send | None = None
        self._probing = False

    async def call(self, send: Send) -> Completion:
        """`send` makes one attempt, and raises `PassingFault` if another is worth making."""
        if self._stopped:
            raise copy.copy(self._stopped)
        try:
            # A timeout with no deadline, so that `_stop` can end the call wherever it waits.
            async with asyncio.timeout(None) as handle:
                self._open_calls.add(handle)
                try:
                    return await self._retry(send)
                finally:
                    self._open_calls.remove(handle)
        except (RunStopped, InputError) as error:
            self._stop(error)
            raise
        except TimeoutError:
            if self._stopped is None:
                raise
            raise copy.copy(self._stopped) from None

    async def _retry(self, send: Send) -> Completion:
        retries = queued = 0
        answers_before = self._watch.answers
        while True:
            async with self._throttle.slot() as ticket:
                if self._stopped:
                    raise copy.copy(self._stopped)
                try:
                    return await self._attempt(send)
                except PassingFault as caught:
                    fault = caught
                limited = isinstance(fault, RateLimited)
                if limited:
                    self._throttle.rate_limited(ticket)
                others_answered = self._watch.answers > answers_before
                answers_before = self._watch.answers
                spent = retries == self._retries
                hopeless = spent and isinstance(fault, Unreachable) and not others_answered
                if hopeless or await self._is_down(fault):
                    raise RunStopped(f"{self._who} gives no answers: {fault}. Check it, then run again.")
                wait = _wait(fault, retries)
                # A rate limit that lets other calls through is a queue, and uses up no retry.
                if limited and others_answered and queued < QUEUED_PER_RETRY * self._retries:
                    queued += 1
                elif spent:
                    attempts = retries + queued + 1
                    raise CallFailed(f"{self._who} gave no answer by attempt {attempts}: {fault}")
                else:
                    retries += 1
                if limited:
                    await asyncio.sleep(wait)  # in the slot, or the next call would hit the same limit
                    continue
            await asyncio.sleep(wait)

    async def _attempt(self, send: Send) -> Completion:
        started = time.perf_counter()
        with self._watch.attempt(send):
            try:
                async with asyncio.timeout(self._timeout):
                    completion = await send()
            except TimeoutError:
                raise PassingFault(f"no reply within the `timeout` of {self._timeout:g} s") from None
        self._throttle.answered()
        self._last_answered = send
        return replace(completion, latency=time.perf_counter() - started)

    async def _is_down(self, fault: PassingFault) -> bool:
        if self._probing or not self._watch.looks_down(fault):
            return False
        # The cases that are left may be the ones that upset the server. One that it took before tells.
        self._probing = True
        answers_before = self._watch.answers
        try:
            for _ in range(PROBES):
                if self._last_answered is None or self._watch.answers > answers_before:
                    break
                try:
                    completion = await self._attempt(self._last_answered)
                except (PassingFault, CallFailed):
                    continue
                if charge := on_probe.get():
                    await charge(completion)
        finally:
            self._probing = False
        return self._watch.answers == answers_before

    def _stop(self, error: EvalAssetsError) -> None:
        if self._stopped is None:
            self._stopped = error
            for handle in self._open_calls:
                handle.reschedule(0)


def _wait(fault: PassingFault, retries: int) -> float:
    longest = LONGEST_RATE_LIMIT_WAIT if isinstance(fault, RateLimited) else LONGEST_WAIT
    backoff = min(longest, FIRST_WAIT * 2.0**retries) * _jitter.uniform(0.75, 1.25)
    return max(backoff, min(LONGEST_RETRY_AFTER, fault.retry_after * _jitter.uniform(1, 1.1)))
