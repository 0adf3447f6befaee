"""The loopback server that stands in for a model's, so that user code keeps its own client."""

import asyncio
import json
import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from eval_assets.core.errors import CallFailed, RunStopped
from eval_assets.core.secrets import VARIABLE, Secrets, secrets_in
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.faults import as_object
from eval_assets.providers.forwarding import CHAT, EMBEDDINGS, Rejected, read_object
from eval_assets.targets.model_calls import CaseCalls
from eval_assets.targets.streams import chat_stream, response_stream

if TYPE_CHECKING:
    from aiohttp import web

HOST = "127.0.0.1"
STAND_IN_KEY = "placeholder"
SHORTEST_KEY = 8  # a shorter value, such as "none", may be another variable's by chance


@dataclass
class Address:
    """One secret address of the recorder. It serves one case at a time, which tells whose a call is."""

    variables: dict[str, str]  # that lead a process's client here
    calls: CaseCalls | None = None

    @asynccontextmanager
    async def serving(self, calls: CaseCalls) -> AsyncIterator[None]:
        """Hand the requests that come during the block to `calls`."""
        async with calls.watching():
            self.calls = calls
            try:
                yield
            finally:
                self.calls = None

    @asynccontextmanager
    async def starting(self, calls: CaseCalls) -> AsyncIterator[None]:
        """Serve `setup` or an import. Every case builds on those, so a fault stops the run."""
        try:
            async with self.serving(calls.for_startup()):
                yield
        except CallFailed as error:
            raise RunStopped(f"A model call failed while the code was starting. {error}") from None


class CallRecorder:
    """Takes OpenAI requests from the processes of one code target."""

    def __init__(self, model: ModelConfig) -> None:
        self._stand_ins = dict.fromkeys(_key_variables(model), STAND_IN_KEY)
        self._addresses: dict[str, Address] = {}
        self._opening = asyncio.Lock()
        self._listening: tuple[web.Server, asyncio.Server] | None = None

    async def new_address(self) -> Address:
        """Open another address."""
        from aiohttp import web

        async with self._opening:
            if self._listening is None:
                server = web.Server(self._handle, access_log=None, handler_cancellation=True)
                loop = asyncio.get_running_loop()
                self._listening = server, await loop.create_server(server, HOST, 0, backlog=socket.SOMAXCONN)
        token = secrets.token_hex(16)
        url = f"http://{HOST}:{self._listening[1].sockets[0].getsockname()[1]}/{token}/v1"
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        direct = "*" if direct == "*" else ",".join(filter(None, [direct, HOST]))
        variables = {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url, "NO_PROXY": direct, "no_proxy": direct}
        self._addresses[token] = Address(self._stand_ins | variables)
        return self._addresses[token]

    async def aclose(self) -> None:
        """Stop listening."""
        if self._listening:
            server, listener = self._listening
            listener.close()
            server.pre_shutdown()
            await server.shutdown(timeout=1)

    async def _handle(self, incoming: "web.BaseRequest") -> "web.Response":
        token, _, path = incoming.path.removeprefix("/").partition("/")
        if (calls := self._addresses[token].calls if token in self._addresses else None) is None:
            return _error(404, "No case is running at this address.")
        api, request = path.removeprefix("v1/").strip("/"), read_object(await incoming.content.read())
        # The server is asked for a whole reply, which has its token counts and no secret cut in two.
        is_streamed, options = request.pop("stream", None), as_object(request.pop("stream_options", None))
        reply = await calls.reply_to(
            api if incoming.method == "POST" else f"{incoming.method} {api}", request
        )
        if isinstance(reply, Rejected):
            return _response(reply.text, reply.status if reply.status >= 400 else 400)
        if isinstance(reply, Exception):
            return _error(400, Secrets().scrub(str(reply)))  # a status that no client tries again after
        if not is_streamed or api == EMBEDDINGS:
            return _response(json.dumps(reply))
        with_usage = bool(options.get("include_usage"))
        events = chat_stream(reply, with_usage) if api == CHAT else response_stream(reply)
        return _response(events, kind="text/event-stream")


def _response(text: str, status: int = 200, kind: str = "application/json") -> "web.Response":
    from aiohttp import web

    return web.Response(text=text, status=status, content_type=kind)


def _error(status: int, message: str) -> "web.Response":
    return _response(json.dumps({"error": {"message": message, "type": "eval_assets_recorder"}}), status)


def _key_variables(model: ModelConfig) -> set[str]:
    """The variables that hold the model's credentials, and every other that holds a copy."""
    settings = [("base_url", model.base_url or ""), *model.headers.items(), *model.query.items()]
    names = {"OPENAI_API_KEY", model.api_key_env or "OPENAI_API_KEY"} | {
        name
        for setting, written in settings
        for name in VARIABLE.findall(written)
        if any(secrets_in(label, os.environ.get(name, "")) for label in (name, setting))
    }
    keys = [key for name in names if len(key := os.environ.get(name, "").strip()) >= SHORTEST_KEY]
    return names | {name for name, value in os.environ.items() if value.strip() in keys}
