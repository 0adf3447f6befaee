"""A loopback server that speaks OpenAI's chat completions, and fails when told to."""

import asyncio
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

UNSET = object()


@dataclass
class Request:
    path: str
    query: dict
    headers: object  # a mapping that ignores case
    body: dict

    @property
    def model(self):
        return self.body.get("model")

    @property
    def messages(self):
        return self.body.get("messages", [])

    @property
    def text(self):
        return "\n".join(_text(message) for message in self.messages)

    @property
    def last(self):
        return _text(self.messages[-1])


@dataclass
class Reply:
    content: object = ""
    tool_calls: list | None = None  # each {"name", "arguments"}; text arguments are sent as they are
    refusal: str | None = None
    thinking: str | None = None  # only Anthropic's and Gemini's servers send it, with a signature
    finish_reason: str | None = None
    usage: dict | None = field(default_factory=lambda: {"prompt_tokens": 100, "completion_tokens": 10})
    model: str | None = None  # defaults to the requested one
    fingerprint: str | None = None
    status: int = 200
    error: dict | str | None = None  # OpenAI's error object, or only its message
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drop: bool = False  # close the connection with no reply
    json: object = UNSET  # the whole body, in place of a completion
    raw: str | bytes | None = None  # the same, sent as text/plain unless `headers` say otherwise


class ModelServer:
    """Answers each POST, on any path, with `reply(request)`: a text or a `Reply`.

    `reply` runs on the server's event loop: to stall, return a `delay` and do not sleep.
    """

    request_type = Request
    root = "/v1"  # where `url` ends

    def __init__(self, reply: Callable[[Request], str | Reply]):
        self.reply = reply
        self.requests = []
        self.most_in_flight = 0
        self._in_flight = 0
        self._crash = None

    def calls(self, model=None):
        return sum(model is None or request.model == model for request in self.requests)

    def written(self, reply, request):
        """The body of a reply, and its media type."""
        return json.dumps(_body(reply, request)), "application/json"

    def reset(self):
        self.requests = []
        self.most_in_flight = 0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *exception):
        self.stop()
        if self._crash:
            raise self._crash

    def stop(self):
        """Die at once: calls in flight are dropped, and the port refuses new ones."""
        if self._loop.is_closed():
            return
        asyncio.run_coroutine_threadsafe(self._die(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self):
        self._server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._listener = await self._loop.create_server(self._server, "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}{self.root}"

    async def _die(self):
        self._listener.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for connection in self._server.connections:
                connection.force_close()
            await asyncio.wait(others, timeout=0.05)

    async def _handle(self, incoming):
        body = json.loads(await incoming.content.read() or b"{}")
        request = self.request_type(incoming.path, dict(incoming.query), incoming.headers, body)
        self.requests.append(request)
        try:
            reply = self.reply(request)
        except Exception as crash:
            self._crash = self._crash or crash  # a client would retry it and hide it from the test
            reply = Reply(status=500, error=repr(crash))
        if not isinstance(reply, Reply):
            reply = Reply(reply)
        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            await asyncio.sleep(reply.delay)
        finally:
            self._in_flight -= 1
        if reply.drop:
            incoming.transport.abort()
        payload, kind = self.written(reply, request)
        if reply.raw is not None:
            payload, kind = reply.raw, "text/plain; charset=utf-8"
        return web.Response(
            body=payload.encode() if isinstance(payload, str) else payload,
            status=reply.status,
            headers={"Content-Type": kind, **reply.headers},
        )


def _body(reply, request):
    if reply.json is not UNSET:
        return reply.json
    if reply.error is not None or reply.status != 200:
        error = reply.error if isinstance(reply.error, dict) else {"message": reply.error or "It failed."}
        return {"error": {"message": "", "type": None, "param": None, "code": None, **error}}
    message = {"role": "assistant", "content": reply.content, "refusal": reply.refusal}
    if reply.tool_calls:
        message["tool_calls"] = [_tool_call(number, call) for number, call in enumerate(reply.tool_calls)]
    finish_reason = reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop")
    return {
        "id": "chatcmpl-test",
        "object": "chat.completion",
        "created": 0,
        "model": reply.model or request.model,
        "system_fingerprint": reply.fingerprint,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": reply.usage and {"total_tokens": _total(reply.usage), **reply.usage},
    }


def _total(usage):
    return (usage.get("prompt_tokens") or 0) + (usage.get("completion_tokens") or 0)


def _tool_call(number, call):
    arguments = call.get("arguments", {})
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": f"call_{number}", "type": "function", "function": {"name": call["name"], "arguments": text}}


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
