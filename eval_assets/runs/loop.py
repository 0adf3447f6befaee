"""An event loop on a thread of its own, so that callers with or without a loop can wait on it."""

import asyncio
import threading
from collections.abc import Collection, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

Result = TypeVar("Result")


class Loop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="eval-assets", daemon=True)
        self._thread.start()
        self._awaited: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(self._tracked(work), self._loop)

    def wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        return self.start(work).result()

    def close(self, last: Coroutine[Any, Any, None]) -> None:
        """Cancel what an interrupted caller left running, then run `last`."""
        asyncio.run_coroutine_threadsafe(self._shut_down(last), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _tracked(self, work: Coroutine[Any, Any, Result]) -> Result:
        task = asyncio.create_task(work)
        self._awaited.add(task)
        task.add_done_callback(self._awaited.discard)
        return await task

    async def _shut_down(self, last: Coroutine[Any, Any, None]) -> None:
        await _cancel(set(self._awaited))
        await last  # it still needs the tasks that watch each client's process
        await _cancel(asyncio.all_tasks() - {asyncio.current_task()})


async def _cancel(tasks: Collection[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
