"""A function of this process, as the target or the scorer of `run_suite`."""

import asyncio
import inspect
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from eval_assets.answers import Completion
from eval_assets.code.child.serve import accepted, plain
from eval_assets.code.texts import map_texts, storable
from eval_assets.config.environment import Secrets
from eval_assets.errors import CallFailed
from eval_assets.golden.cases import Case
from eval_assets.targets.replies import parse_reply


class InProcess:
    def __init__(self, function: Callable[..., Any], concurrency: int) -> None:
        self._function, self._secrets = function, Secrets(folders=[Path.cwd()])
        self._slots, self._threads = asyncio.Semaphore(concurrency), ThreadPoolExecutor(concurrency)

    async def load(self, function: str) -> None:
        """It is loaded already."""

    async def call(self, function: str, /, *args: Any, **offered: Any) -> Any:
        value, _ = await self.timed_call(function, *args, **offered)
        return value

    async def timed_call(self, name: str, /, *args: Any, **offered: Any) -> tuple[Any, float]:
        args, offered = json.loads(json.dumps([args, offered]))  # a copy, which the function may change
        work = partial(self._function, *args, **accepted(self._function, len(args), offered))
        async with self._slots:
            started = time.perf_counter()
            try:
                value = await asyncio.get_running_loop().run_in_executor(self._threads, work)
                value = json.loads(
                    json.dumps(await value if inspect.isawaitable(value) else value, default=plain)
                )
            except (Exception, SystemExit) as error:
                raise CallFailed(
                    self._secrets.scrub(f"{name} failed: {type(error).__name__}: {error}")
                ) from None
            return map_texts(value, storable), time.perf_counter() - started

    async def aclose(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class CallableTarget(InProcess):
    async def complete(self, case: Case) -> Completion:
        reply, seconds = await self.timed_call("The agent", case.input, vars=case.vars, id=case.id)
        try:
            return replace(parse_reply(reply), latency=seconds)
        except ValueError as error:
            raise CallFailed(f"The agent: {error}") from error
