"""Running coroutines side by side."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

from eval_assets.errors import CallFailed, RunStopped

Result = TypeVar("Result")


async def together(work: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    """Their results, in order. The first fault cancels the rest, and the most telling one is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
    except ExceptionGroup as faults:
        raise min(
            faults.exceptions, key=lambda e: (isinstance(e, CallFailed), isinstance(e, RunStopped))
        ) from None
    return [task.result() for task in tasks]
