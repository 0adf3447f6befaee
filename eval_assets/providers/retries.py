"""Calling a server that can fail: retries, slowing down for rate limits, and noticing an outage."""

import asyncio
import copy
import random
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from eval_assets.core.answers import Completion
from eval_assets.core.errors import CallFailed, EvalAssetsError, InputError, RunStopped
from eval_assets.core.settings import ModelConfig, TargetConfig
from eval_assets.providers.faults import PassingFault, RateLimited, Unfinished, Unreachable, UnreadableReply

# The limit follows the share of attempts that are refused, not single refusals: a server that
# refuses one call in five whatever the load gains nothing from a slower client.
SMALLEST_WINDOW = 32
FALL_SHARE = 0.4
RISE_SHARE = 0.25

DOWN_SECONDS = 5.0
DOWN_CALLS = 8
RATE_LIMITED_SECONDS = 120.0  # limits are mostly per minute

FIRST_WAIT = 0.25
LONGEST_WAIT = 2.0
LONGEST_RATE_LIMIT_WAIT = 20.0
LONGEST_RETRY_AFTER = 60.0
QUEUED_PER_RETRY = 5
PROBES = 3

Send = Callable[[], Awaitable[Completion]]

# Set by whoever pays for the call under way, since a reply that is no answer is paid for too.
on_waste: ContextVar[Callable[[Completion], Awaitable[None]] | None] = ContextVar("on_waste", default=None)
# Set by a budget, since a server may bill an attempt that nobody waited for.
on_timeout: ContextVar[Callable[[], None]] = ContextVar("on_timeout", default=lambda: None)

_jitter = random.Random()  # its own generator: user code may seed the shared one


class Retrier:
    """Makes the calls to one server, and ends them all once it is found to be down."""

    def __init__(
        self, who: str, config: ModelConfig | TargetConfig, throttle: "Throttle | None" = None
    ) -> None:
        self._who, self._timeout, self._retries = who, config.timeout, config.retries
        self._throttle = throttle or Throttle(config.concurrency)
        self._watch = _OutageWatch()
        self._open_calls: set[asyncio.Timeout] = set()
        self._stopped: EvalAssetsError | None = None
        self._last_answered: Send | None = None
        self._probing = False

    async def call(self, send: Send) -> Completion:
        """Call `send` until it answers. It raises `PassingFault` if another attempt is worth making."""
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
            ticket = await self._throttle.enter()
            try:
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
            finally:
                self._throttle.leave()
            await asyncio.sleep(wait)

    async def _attempt(self, send: Send) -> Completion:
        started = time.perf_counter()
        with self._watch.attempt(send):
            try:
                async with asyncio.timeout(self._timeout):
                    completion = await send()
            except TimeoutError:
                on_timeout.get()()
                raise PassingFault(f"no reply within the `timeout` of {self._timeout:g} s") from None
            except (Unfinished, UnreadableReply) as fault:
                await _pay_for(fault.completion)
                raise
        self._throttle.answered()
        self._last_answered = send
        return completion.but(latency=time.perf_counter() - started)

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
                await _pay_for(completion)
        finally:
            self._probing = False
        return self._watch.answers == answers_before

    def _stop(self, error: EvalAssetsError) -> None:
        if self._stopped is None:
            self._stopped = error
            for handle in self._open_calls:
                handle.reschedule(0)


class Throttle:
    """Limits the calls in flight, and lowers the limit while the server refuses many."""

    def __init__(self, most: int) -> None:
        self.limit = self._most = most
        self._taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._falls = 0
        self._open_window()

    async def enter(self) -> int:
        """Wait for a turn, which must end with `leave`. Gives the ticket that `rate_limited` takes."""
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # the turn had just come
                self.leave()
            raise
        self._count_start()
        return self._falls

    def leave(self) -> None:
        """End a turn."""
        self._taken -= 1
        self._admit()

    def answered(self) -> None:
        """Count an answer, which may raise the limit."""
        self._answered += 1
        if not self._refused and self._answered >= self.limit:
            self._rise()

    def rate_limited(self, ticket: int) -> None:
        """Count a refusal, which may halve the limit."""
        if ticket != self._falls:
            return  # sent under an earlier, higher limit
        self._refused += 1
        if self._refused >= FALL_SHARE * self._window:
            self.limit = max(1, self.limit // 2)
            self._falls += 1
            self._open_window()

    def _count_start(self) -> None:
        # Counted at the start, as refusals come back long before answers do.
        if self._started >= self._window:
            if self._refused < RISE_SHARE * self._window:
                self._rise()
            self._open_window()
        self._started += 1

    def _rise(self) -> None:
        self.limit = min(self._most, self.limit + max(1, self.limit // 4))
        self._open_window()
        self._admit()

    def _open_window(self) -> None:
        self._window = max(SMALLEST_WINDOW, self.limit)
        self._started = self._answered = self._refused = 0

    def _admit(self) -> None:
        while self._waiting and self._taken < self.limit:
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._taken += 1
                turn.set_result(None)


class _OutageWatch:
    """Follows the attempts that began after the server's last answer."""

    def __init__(self) -> None:
        self.answers = 0
        self._attempts = 0
        self._in_flight: dict[int, None] = {}  # oldest first
        self._reset()

    def _reset(self) -> None:
        self._attempts_at_answer = self._attempts
        self._failing_since: float | None = None
        self._rate_limited: bool = False
        self._failed_calls: dict[object, int] = {}  # the number of each call's first failed attempt

    @contextmanager
    def attempt(self, call: object) -> Iterator[None]:
        self._attempts += 1
        number = self._attempts
        self._in_flight[number] = None
        try:
            yield
        except PassingFault as fault:
            if number > self._attempts_at_answer:
                self._failing_since = self._failing_since or time.monotonic()
                self._rate_limited |= isinstance(fault, RateLimited)
                self._failed_calls.setdefault(call, number)
            raise
        else:
            self.answers += 1
            self._reset()
        finally:
            del self._in_flight[number]

    def looks_down(self, fault: PassingFault) -> bool:
        # A server that limits the rate is there, so it gets longer whatever else it says.
        limited = self._rate_limited and not isinstance(fault, Unreachable)
        patience = RATE_LIMITED_SECONDS if limited else DOWN_SECONDS
        if self._failing_since is None or time.monotonic() - self._failing_since < patience:
            return False
        # Faults come back sooner than answers: they count only once every earlier attempt has ended.
        oldest = next(iter(self._in_flight), self._attempts + 1)
        failed = sum(number < oldest for number in self._failed_calls.values())
        return failed >= (1 if isinstance(fault, Unreachable) else DOWN_CALLS)


async def _pay_for(completion: Completion) -> None:
    if charge := on_waste.get():
        await charge(completion)


def _wait(fault: PassingFault, retries: int) -> float:
    longest = LONGEST_RATE_LIMIT_WAIT if isinstance(fault, RateLimited) else LONGEST_WAIT
    backoff = min(longest, FIRST_WAIT * 2.0**retries) * _jitter.uniform(0.75, 1.25)
    return max(backoff, min(LONGEST_RETRY_AFTER, fault.retry_after * _jitter.uniform(1, 1.1)))
