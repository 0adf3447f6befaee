"""A limit on what one command spends on a suite. Calls in flight finish, and are kept."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from eval_assets.errors import CallFailed
from eval_assets.reports.figures import money


class Budget:
    def __init__(self, dollars: float) -> None:
        self._dollars, self._spent = dollars, 0.0
        self._dearest: dict[str, float] = {}  # by purpose; what a call in flight is taken to cost
        self._in_flight: Counter[str] = Counter()
        self._slots: dict[str, asyncio.Semaphore] = {}
        self._changed = asyncio.Condition()
        self.refusal: str | None = None

    def pay(self, purpose: str, dollars: float | None) -> None:
        if dollars is None:
            self.refusal = (
                f"A budget cannot be kept, since a {purpose} call has no known price. Set a `price`."
            )
            return
        self._spent += dollars
        self._dearest[purpose] = max(dollars, self._dearest.get(purpose, 0))

    @asynccontextmanager
    async def admit(self, purpose: str, concurrency: int) -> AsyncIterator[None]:
        # Only as many as will be sent at once, so that each is weighed against what is known by then.
        async with self._slots.setdefault(purpose, asyncio.Semaphore(concurrency)):
            async with self._changed:
                await self._changed.wait_for(lambda: self._fits(purpose) or not self._in_flight.total())
                if not self._fits(purpose):
                    self.refusal = self.refusal or (
                        f"The budget of {money(self._dollars)} is used up, at {money(self._spent)}. "
                        "Run again to go on from the calls that were kept."
                    )
                    raise CallFailed(self.refusal)
                self._in_flight[purpose] += 1
            try:
                yield
            finally:
                self._in_flight[purpose] -= 1
                async with self._changed:
                    self._changed.notify_all()

    def _fits(self, purpose: str) -> bool:
        if self.refusal:
            return False
        if any(count and name not in self._dearest for name, count in self._in_flight.items()):
            return False  # the first call of a kind goes alone, to learn its cost
        promised = sum(count * self._dearest[name] for name, count in self._in_flight.items() if count)
        return (
            self._spent < self._dollars
            and self._spent + promised + self._dearest.get(purpose, 0) <= self._dollars + 1e-12
        )
