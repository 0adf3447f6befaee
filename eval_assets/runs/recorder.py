"""The event loop's door to the ledger. Reads and writes that arrive together share one statement."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from eval_assets.store.calls import Call, Calls, Charge

Item = TypeVar("Item")
Result = TypeVar("Result")
Entry = tuple[str | None, Call, Charge | None]  # with no key, a reply that is paid for but is no answer


class _Batch(Generic[Item, Result]):
    def __init__(self, handle: Callable[[list[Item]], list[Result]]) -> None:
        self._handle = handle
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []

    def submit(self, item: Item) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        self._waiting.append((item, future := loop.create_future()))
        return future

    def _flush(self) -> None:
        # Items of cancelled callers are handled too: a reply that was paid for must be kept.
        waiting, self._waiting = self._waiting, []
        try:
            results = self._handle([item for item, _ in waiting])
        except Exception as error:
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)
        else:
            for (_, future), result in zip(waiting, results, strict=True):
                if not future.done():
                    future.set_result(result)


class Recorder:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._reads = _Batch(self._read)
        self._writes = _Batch(self._write)
        self._in_flight: dict[str, asyncio.Event] = {}

    async def find(self, key: str) -> Call | None:
        return await self._reads.submit(key)

    async def once(self, key: str, make: Callable[[], Awaitable[tuple[Call, Charge | None]]]) -> Call:
        """The call recorded under the key. If there is none, one caller makes it while the others wait."""
        while key in self._in_flight:
            await self._in_flight[key].wait()
        self._in_flight[key] = asyncio.Event()
        try:
            return await self.find(key) or await self._writes.submit((key, *await make()))
        finally:
            self._in_flight.pop(key).set()

    async def charge(self, charge: Charge) -> None:
        await self._writes.submit((None, charge.call, charge))

    def _read(self, keys: list[str]) -> list[Call | None]:
        found = self._calls.find(set(keys))
        return [found.get(key) for key in keys]

    def _write(self, entries: list[Entry]) -> list[Call]:
        answers = {key: call for key, call, _ in entries if key}
        standing = self._calls.record(answers, [charge for _, _, charge in entries if charge])
        return [standing[key] if key else call for key, call, _ in entries]
