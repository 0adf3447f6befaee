"""A limit on the time that a gate spends calling and scoring."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from eval_assets.errors import RunStopped

GRACE = 1.0  # seconds


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        self._seconds, self._started = seconds, time.monotonic()

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        left = self._left()
        try:
            if left is not None and left <= 0:
                raise TimeoutError
            async with asyncio.timeout(left):
                yield
        except TimeoutError:
            if self._seconds is None:
                raise
            raise RunStopped(
                f"The gate used up its `time_budget` of {self._seconds:g} s. "
                "Run it again to go on from the calls that it kept."
            ) from None

    @asynccontextmanager
    async def winding_up(self) -> AsyncIterator[None]:
        """Allow a moment past the limit for scoring what is recorded, and then end the block quietly."""
        left = self._left()
        with suppress(TimeoutError):
            async with asyncio.timeout(None if left is None else max(left, 0) + GRACE):
                yield

    def _left(self) -> float | None:
        return self._seconds and self._seconds - (time.monotonic() - self._started)
