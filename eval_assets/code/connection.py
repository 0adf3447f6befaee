"""Our end of one worker process."""

import asyncio
import itertools
import json
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from eval_assets.code.launch import child_script
from eval_assets.code.processes import LARGEST_REPLY, Process, happens
from eval_assets.code.workspace import Workspace

EXIT_TIME = 2.0  # seconds for the user's exit handlers, which may be sending traces


@dataclass
class Request:
    id: int
    shared: bool  # whether another was in the process at any time while it ran
    reply: dict[str, Any] | None = None
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # by a reply, or by the process's end


class Connection:
    def __init__(self, process: Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.process = process
        self.loaded: set[str] = set()
        self.spent = False  # it has ended, or still runs a call that nobody waits for
        self.ended = False
        self.idle = asyncio.Event()
        self.idle.set()
        self._writer = writer
        self._ids = itertools.count()
        self._requests: dict[int, Request] = {}
        self._tasks = [asyncio.create_task(self._read(reader)), asyncio.create_task(self._watch())]

    @classmethod
    async def open(cls, workspace: Workspace, concurrency: int) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_connection(sock=ours, limit=LARGEST_REPLY)
            settings = map(str, (theirs.fileno(), concurrency, LARGEST_REPLY))
            command = child_script(workspace, "serve.py", *settings)
            try:
                process = await Process.start(workspace, command, pass_fds=[theirs.fileno()])
            except BaseException:
                writer.close()
                raise
        return cls(process, reader, writer)

    def send(self, message: dict[str, Any]) -> Request:
        request = Request(next(self._ids), shared=bool(self._requests) or self.spent)
        line = json.dumps({"id": request.id, **message}).encode() + b"\n"
        for other in self._requests.values():
            other.shared = True
        self._requests[request.id] = request
        self.idle.clear()
        if self.ended:
            request.settled.set()
        else:
            self._writer.write(line)
        return request

    def forget(self, request: Request) -> None:
        del self._requests[request.id]
        self.spent |= request.reply is None
        if not self._requests:
            self.idle.set()
            if self.spent:
                self.process.kill()

    async def ask(self, message: dict[str, Any], timeout: float) -> dict[str, Any] | None:
        request = self.send(message)
        try:
            await happens(request.settled, timeout)
            return request.reply
        finally:
            self.forget(request)

    async def aclose(self) -> None:
        self._writer.close()
        try:
            if not self.spent and not self._requests:
                await happens(self.process.exited, EXIT_TIME)
        finally:
            self.process.kill()
        await asyncio.gather(*self._tasks)

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with suppress(ConnectionError, ValueError):  # it died, perhaps in the middle of a line
                async for line in reader:
                    reply = json.loads(line)
                    if request := self._requests.get(reply["id"]):
                        request.reply = reply
                        request.settled.set()
            self.spent = True
            await self.process.finish(EXIT_TIME)
        finally:
            self.spent = self.ended = True
            for request in self._requests.values():
                request.settled.set()

    async def _watch(self) -> None:
        """A fork of the worker would keep the socket open after the worker's own end."""
        await self.process.exited.wait()
        self.spent = True
        self.process.kill()
