"""Applying rules away from the event loop, so that a slow one holds up neither calls nor a deadline."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

Result = TypeVar("Result")
HAND_OVER_SECONDS = 0.02  # results go back in batches, since waking the loop costs more than most rules


class RuleThread:
    """Runs functions one at a time. A cancelled one is skipped or, once begun, left behind.

    An executor would not do: Python waits for its threads before it exits.
    """

    def __init__(self) -> None:
        self._waiting: deque[tuple[Callable[[], Any], asyncio.Future[Any]]] = deque()
        self._is_running = False

    def run(self, rule: Callable[[], Result]) -> asyncio.Future[Result]:
        """Queue a function, and return the future of its result."""
        loop = asyncio.get_running_loop()
        self._waiting.append((rule, future := loop.create_future()))
        if not self._is_running:
            self._is_running = True
            loop.call_soon(self._start, loop)
        return future

    def _start(self, loop: asyncio.AbstractEventLoop) -> None:
        self._is_running = bool(self._waiting)
        if self._is_running:
            threading.Thread(target=self._work, args=[loop], name="eval-assets-rules", daemon=True).start()

    def _work(self, loop: asyncio.AbstractEventLoop) -> None:
        outcomes: list[tuple[asyncio.Future[Any], Callable[[Any], None], Any]] = []
        until = time.monotonic() + HAND_OVER_SECONDS
        while self._waiting and time.monotonic() < until:
            rule, future = self._waiting.popleft()
            if not future.cancelled():
                try:
                    outcomes.append((future, future.set_result, rule()))
                except Exception as error:
                    outcomes.append((future, future.set_exception, error))

        def hand_over() -> None:
            for future, settle, outcome in outcomes:
                if not future.cancelled():
                    settle(outcome)
            self._start(loop)

        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(hand_over)
