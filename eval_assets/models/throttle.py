"""A limit on calls in flight that falls under a rate limit and rises again after it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

# The limit follows the share of attempts that are refused, not single refusals: a server that
# refuses one call in five whatever the load gains nothing from a slower client.
SMALLEST_WINDOW = 32
FALL_SHARE = 0.4
RISE_SHARE = 0.25


class Throttle:
    def __init__(self, most: int) -> None:
        self.limit = self._most = most
        self._taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._falls = 0
        self._open_window()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[int]:
        """Wait for a turn. Gives the ticket that `rate_limited` takes."""
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
            self._count_start()
            yield self._falls
        finally:
            if turn.done() and not turn.cancelled():
                self._taken -= 1
                self._admit()

    def answered(self) -> None:
        self._answered += 1
        if not self._refused and self._answered >= self.limit:
            self._rise()

    def rate_limited(self, ticket: int) -> None:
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
