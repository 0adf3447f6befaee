"""Sending a request that user code wrote to a configured model's server, and reading the reply."""

import json
from contextlib import suppress
from typing import Any

from eval_assets.core.answers import Answer, Completion
from eval_assets.core.errors import CallFailed
from eval_assets.core.secrets import Secrets
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.chat_replies import read_chat_reply, reported, require_finished
from eval_assets.providers.connection import Connection, Reply
from eval_assets.providers.cut_prompts import looks_cut
from eval_assets.providers.endpoints import hosted_endpoint
from eval_assets.providers.faults import as_object
from eval_assets.providers.responses_api import finish_reason
from eval_assets.providers.retries import Retrier, Throttle
from eval_assets.providers.usage import read_usage

CHAT, RESPONSES, EMBEDDINGS = APIS = ("chat/completions", "responses", "embeddings")


class Rejected(CallFailed):
    """The server will not take this request, as it would not in production. The code gets its words."""

    def __init__(self, reason: str, reply: Reply, is_filtered: bool = False) -> None:
        super().__init__(reason)
        self.status, self.text, self.is_filtered = reply.status, Secrets().mask(reply.text), is_filtered


def read_object(text: str | bytes) -> dict[str, Any]:
    """Read a JSON object, or give an empty one. NaN and its kin, which no store takes, become null."""
    with suppress(ValueError, RecursionError):
        return as_object(json.loads(text, parse_constant=lambda _: None))
    return {}


class Forwarder:
    """Posts to one model's server with its key and headers, under its concurrency and retries."""

    def __init__(self, name: str, config: ModelConfig, throttle: Throttle) -> None:
        self._endpoint = hosted_endpoint(name, config)
        self._who = f"Model `{name}` ({config.model} at {self._endpoint.shown})"
        self._finish_reasons = config.finish_reasons
        self._retrier = Retrier(self._who, config, throttle)
        self._connection = Connection(self._endpoint, config.concurrency)

    async def send(self, api: str, request: dict[str, Any]) -> Completion:
        """Get the reply to a request. The completion's `message` is the whole of it."""
        return await self._retrier.call(lambda: self._attempt(api, request))

    async def aclose(self) -> None:
        """Close the connections to the server."""
        await self._connection.aclose()

    async def _attempt(self, api: str, request: dict[str, Any]) -> Completion:
        reply = await self._connection.post(self._endpoint.url_of(f"/{api}"), request)
        body = read_object(reply.text)
        if reply.status != 200 or not _is_whole(api, body):
            try:
                read_chat_reply(reply.status, reply.headers, reply.text, (), self._who, self._finish_reasons)
            except CallFailed as error:
                raise Rejected(str(error), reply) from None
            if reply.status != 200 or not body.get("choices") or body.get("error"):
                raise Rejected(f"{self._who} filtered the request.", reply, is_filtered=True)
        counts, usage = as_object(body.get("usage")), None
        with suppress(ValueError):  # the reply is paid for, so it stands, at an unknown cost
            usage = read_usage({"completion_tokens": 0, **counts} if api == EMBEDDINGS else counts)
        model = body.get("model") or request["model"]
        fingerprint = reported(body, "system_fingerprint")
        completion = Completion(Answer(""), usage, str(model), message=body, fingerprint=fingerprint)
        if api == RESPONSES:
            require_finished(finish_reason(body), self._finish_reasons, completion)
        return completion.but(looks_cut=api != EMBEDDINGS and looks_cut(request, usage))


def _is_whole(api: str, body: dict[str, Any]) -> bool:
    """Whether a reply is an answer. That of a chat completion is left to `read_chat_reply`."""
    if api == CHAT or body.get("error"):
        return False
    return isinstance(body.get("data" if api == EMBEDDINGS else "output"), list)
