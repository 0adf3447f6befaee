"""A program as the target, started once for each case."""

import asyncio
import errno
import json
import time
from contextlib import suppress
from dataclasses import replace

from eval_assets.answers import Completion
from eval_assets.code.launch import command_for
from eval_assets.code.processes import LARGEST_REPLY, Process
from eval_assets.code.texts import map_texts, storable
from eval_assets.code.workspace import Workspace
from eval_assets.config.environment import Secrets
from eval_assets.config.schema import TargetConfig
from eval_assets.errors import CallFailed, InputError
from eval_assets.golden.cases import Case
from eval_assets.targets.replies import meant_key, parse_reply

CURES = {
    errno.ENOENT: "Correct its name or its #! line, install it, or build it with `setup`.",
    errno.ENOTDIR: "Correct its path.",
    errno.EACCES: "Make it executable with `chmod +x`.",
    errno.ENOEXEC: "Give it a #! line, or put its interpreter first in `command`.",
}


class CommandTarget:
    def __init__(self, target: TargetConfig, workspace: Workspace, secrets: Secrets | None = None) -> None:
        assert target.command is not None
        self._command, self._timeout, self._workspace = target.command, target.timeout, workspace
        self._secrets = secrets or Secrets()
        self._slots = asyncio.Semaphore(target.concurrency)
        self._running: set[Process] = set()

    async def complete(self, case: Case) -> Completion:
        async with self._slots:
            started = time.perf_counter()
            process = await self._start(case)
            self._running.add(process)
            try:
                in_time = await process.finish(self._timeout)
            finally:
                self._running.discard(process)
            latency = time.perf_counter() - started

        if process.overflowed:
            raise CallFailed(f"the command printed over {LARGEST_REPLY // 2**20} MB. Print only the answer.")
        if not in_time or process.exit_code:
            late = f"gave no answer within its `timeout` of {self._timeout:g} s"
            fault = f"ended with {process.ending()}" if in_time else late
            raise CallFailed(f"the command {fault}.{process.last_words(self._secrets)}")
        reply = _reply_in(process.stdout.decode("utf-8-sig", errors="replace"))
        try:
            return replace(parse_reply(reply), latency=latency)
        except ValueError as error:
            raise CallFailed(f"the command's output: {error}") from error

    async def aclose(self) -> None:
        await asyncio.gather(*(process.stop() for process in self._running))

    async def _start(self, case: Case) -> Process:
        text = case.input if isinstance(case.input, str) else json.dumps(case.input, ensure_ascii=False)
        variables = {"EVAL_CASE_ID": case.id, "EVAL_CASE_VARS": json.dumps(case.vars, ensure_ascii=False)}
        try:
            return await Process.start(
                self._workspace,
                command_for(self._workspace, self._command),
                stdin=storable(text).encode(),
                variables=map_texts(variables, storable),
                keep_stdout=True,
            )
        except ValueError as error:
            raise CallFailed(f"the command could not start: {error}.") from error
        except OSError as error:
            if error.errno == errno.E2BIG:
                raise CallFailed("`vars` is too large for EVAL_CASE_VARS. Put the data in a file.") from error
            problem = f"the program {self._command[0]!r} could not start: {error.strerror}."
            if error.errno in CURES:
                raise InputError(f"{problem} {CURES[error.errno]}", file="evals.yaml") from error
            raise CallFailed(problem) from error


def _reply_in(stdout: str) -> object:
    """A reply object, or else the text itself: JSON is a common answer in its own right."""
    with suppress(ValueError, RecursionError):
        value = json.loads(stdout)
        if isinstance(value, dict) and "output" in value and all(map(meant_key, value)):
            return value
    return stdout[:-2] if stdout.endswith("\r\n") else stdout.removesuffix("\n")
