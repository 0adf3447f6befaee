"""Processes of user code: bounded in time and output, and never outliving us."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Self, cast

import psutil

from eval_assets.core.errors import RunStopped
from eval_assets.core.secrets import Secrets
from eval_assets.core.temporary import owned_processes
from eval_assets.core.workspace import Workspace
from eval_assets.usercode.launch import command_for, environment_for

LARGEST_REPLY = 16 * 2**20  # bytes
KEPT_LOG = 64 * 2**10  # bytes; far more than is shown, so that no secret is cut before it is scrubbed
SHOWN_LOG = 1500  # characters
SETUP_TIMEOUT = 30 * 60
GRACE = 1.0  # seconds for the last output of a process that has ended

_owners: dict[asyncio.AbstractEventLoop, tuple[dict[str, str], asyncio.Task[object]]] = {}


class Process(asyncio.SubprocessProtocol):
    """A program and all that it starts, as one process group.

    The group's leader is a shell that waits on a pipe from us and then kills the group. So the
    processes end even if we are killed with no chance to clean up. One that leaves the group ends with
    the event loop or, if we are killed, at the start of the next command.
    """

    _transport: asyncio.SubprocessTransport

    def __init__(self, *, keep_stdout: bool) -> None:
        self.stdout = bytearray()
        self.overflowed = False
        self.exited = asyncio.Event()
        self._keep_stdout = keep_stdout
        self._log = bytearray()
        self._drained = asyncio.Event()
        self._leader = subprocess.Popen(
            ["/bin/sh", "-c", "read line; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    @classmethod
    async def start(
        cls,
        workspace: Workspace,
        command: Sequence[str],
        *,
        stdin: bytes = b"",
        variables: Mapping[str, str] | None = None,
        keep_stdout: bool = False,
        pass_fds: Sequence[int] = (),
    ) -> Self:
        """Start a program. Without `keep_stdout`, standard output joins standard error in the log."""
        process = cls(keep_stdout=keep_stdout)
        try:
            process._transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: process,
                *command,
                cwd=workspace.root,
                env={**environment_for(workspace), **(variables or {}), **_owner_variables()},
                stderr=subprocess.PIPE if keep_stdout else subprocess.STDOUT,
                process_group=process._leader.pid,
                pass_fds=pass_fds,
            )
        except BaseException:
            process.kill()
            raise
        pipe = cast(asyncio.WriteTransport, process._transport.get_pipe_transport(0))
        pipe.write(stdin)
        pipe.close()
        return process

    @property
    def exit_code(self) -> int | None:
        return self._transport.get_returncode()

    async def finish(self, timeout: float) -> bool:
        """Wait for the program, then end whatever is left of it. False if the time ran out."""
        try:
            in_time = await happens(self.exited, timeout)
            if in_time:
                await happens(self._drained, GRACE)
            return in_time
        finally:
            await self.stop()

    async def stop(self) -> None:
        """Kill the processes, and read the last of their output."""
        self.kill()
        try:
            await happens(self._drained, GRACE)
        finally:
            self._transport.close()

    def kill(self) -> None:
        """Kill the program and all that it started."""
        if self._leader.returncode is None:  # once it is reaped, its id may be another's
            self._kill_descendants()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader.pid, signal.SIGKILL)
            self._leader.communicate()

    def _kill_descendants(self) -> None:
        """Those in other groups too, which can be traced while the program still runs."""
        if hasattr(self, "_transport") and self.exit_code is None:
            with suppress(psutil.Error):
                for descendant in psutil.Process(self._transport.get_pid()).children(recursive=True):
                    with suppress(psutil.Error):
                        descendant.kill()

    def ending(self) -> str:
        """Say how the program ended: its exit code, or the signal."""
        code = self.exit_code or 0
        return f"exit code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"

    def last_words(self) -> str:
        """Quote the log's tail, ready to follow a sentence."""
        tail = Secrets().scrub(self._log.decode(errors="replace")).strip()[-SHOWN_LOG:]
        return f" Its output ends:\n{tail}" if tail else ""

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd != 1 or not self._keep_stdout:
            self._log += data
            del self._log[:-KEPT_LOG]
        elif len(self.stdout) + len(data) <= LARGEST_REPLY:
            self.stdout += data
        else:
            self.overflowed = True
            self.kill()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()


async def happens(event: asyncio.Event, timeout: float) -> bool:
    """Wait for an event, and tell whether it came in time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await event.wait()
    return event.is_set()


async def run_setup(workspace: Workspace, setup: list[str] | str | None) -> None:
    """Run a target's `setup`, and stop the run if it fails."""
    if not setup:
        return
    command = command_for(workspace, ["/bin/sh", "-e", "-c", setup] if isinstance(setup, str) else setup)
    try:
        process = await Process.start(workspace, command)
    except OSError as error:
        raise RunStopped(f"`setup` could not start {command[0]!r}: {error.strerror}.") from error
    in_time = await process.finish(SETUP_TIMEOUT)
    if not in_time or process.exit_code:
        fault = f"ended with {process.ending()}" if in_time else f"took over {SETUP_TIMEOUT // 60} minutes"
        raise RunStopped(f"`setup` {fault}.{process.last_words()}")


def _owner_variables() -> dict[str, str]:
    """They tie a process to the running loop, which cancels its tasks when it closes."""
    loop = asyncio.get_running_loop()
    if loop not in _owners:
        cleanup = ExitStack()
        variables = cleanup.enter_context(owned_processes())
        cleanup.callback(_owners.pop, loop)
        until_closed = loop.create_task(asyncio.Event().wait())
        until_closed.add_done_callback(lambda _: cleanup.close())
        _owners[loop] = variables, until_closed
    return _owners[loop][0]
