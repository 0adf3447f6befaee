"""The loopback server that stands in for a model's, so that user code keeps its own client."""

import asyncio
import json
import os
import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from eval_assets.core.errors import CallFailed, RunStopped
from eval_assets.core.secrets import VARIABLE, Secrets, secrets_in
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.endpoints import MAKERS
from eval_assets.providers.forwarding import APIS, Rejected, read_object
from eval_assets.targets.model_calls import CaseCalls
from eval_assets.targets.routes import Route
from eval_assets.targets.sdk_requests import SDKS, SdkRequest

if TYPE_CHECKING:
    from aiohttp import web

HOST = "127.0.0.1"
STAND_IN_KEY = "placeholder"
SERVED = ", ".join(APIS)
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
    """Takes the requests that the processes of one code target send to their models."""

    def __init__(self, routes: Sequence[Route]) -> None:
        named = [route for route in routes if route.is_named]
        hidden = _with_copies({name for route in named for name in _key_variables(route.config)})
        # Another maker's client keeps its own server, unless it has lost its key.
        self._sdks = [
            sdk
            for maker, sdk in SDKS.items()
            if any(route.maker is maker for route in named) or hidden.intersection(sdk.keys)
        ]
        keys = {name for sdk in self._sdks for name in (*sdk.keys, *os.environ.keys() & sdk.other_keys)}
        self._stand_ins = dict.fromkeys(hidden | _with_copies(keys), STAND_IN_KEY)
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
        url = f"http://{HOST}:{self._listening[1].sockets[0].getsockname()[1]}/{token}"
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        direct = "*" if direct == "*" else ",".join(filter(None, [direct, HOST]))
        variables = {name: url + path for sdk in self._sdks for name, path in sdk.addresses.items()}
        variables |= {"NO_PROXY": direct, "no_proxy": direct}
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
        path, body = path.strip("/"), read_object(await incoming.content.read())
        request = SdkRequest.read(path, incoming.headers, body) if incoming.method == "POST" else None
        if request is None:
            asked = Secrets().scrub(f"{incoming.method} /{path}")
            calls.fail(
                fault := CallFailed(f"The code asked for {asked}, but `record_calls` serves only {SERVED}.")
            )
            return _error(400, str(fault))
        # The server is asked for a whole reply, which has its token counts and no secret cut in two.
        reply = await calls.reply_to(request.api, request.content)
        if isinstance(reply, Rejected):
            return _response(reply.text, reply.status if reply.status >= 400 else 400)
        if isinstance(reply, Exception):
            return _error(400, Secrets().scrub(str(reply)))  # a status that no client tries again after
        if request.is_streamed:
            return _response(request.events(reply), kind="text/event-stream")
        return _response(json.dumps(reply))


def _response(text: str, status: int = 200, kind: str = "application/json") -> "web.Response":
    from aiohttp import web

    return web.Response(text=text, status=status, content_type=kind)


def _error(status: int, message: str) -> "web.Response":
    return _response(json.dumps({"error": {"message": message, "type": "eval_assets_recorder"}}), status)


def _key_variables(model: ModelConfig) -> set[str]:
    """The variables that hold the model's credentials."""
    settings = [("base_url", model.base_url or ""), *model.headers.items(), *model.query.items()]
    return {model.api_key_env or MAKERS[model.api].key_variable} | {
        name
        for setting, written in settings
        for name in VARIABLE.findall(written)
        if any(secrets_in(label, os.environ.get(name, "")) for label in (name, setting))
    }


def _with_copies(names: set[str]) -> set[str]:
    """These variables, and every other that holds the value of one."""
    keys = [key for name in names if len(key := os.environ.get(name, "").strip()) >= SHORTEST_KEY]
    return names | {name for name, value in os.environ.items() if value.strip() in keys}
