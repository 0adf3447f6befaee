"""A model behind any OpenAI-compatible server."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from eval_assets.core.answers import Completion
from eval_assets.core.cases import Message
from eval_assets.core.errors import InputError
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.chat_replies import may_reject_format, names_format, read_chat_reply
from eval_assets.providers.connection import Reply
from eval_assets.providers.cut_prompts import looks_cut
from eval_assets.providers.endpoints import CHAT_PATH, RESPONSES_PATH, api_key
from eval_assets.providers.faults import as_object
from eval_assets.providers.responses_api import (
    ENCRYPTED_REASONING,
    as_chat_reply,
    flat_tool,
    input_items,
    rejects_encrypted_reasoning,
)
from eval_assets.providers.retries import Retrier, Throttle
from eval_assets.providers.sdks import connect

REJECTION_SECONDS = 1.0  # a server that rejects a schema says so at once


class HostedChat:
    """Calls one model, within its limit on calls in flight. It needs no key until it is called."""

    def __init__(self, name: str, config: ModelConfig, throttle: Throttle | None = None) -> None:
        self.name, self.config = name, config
        self._throttle = throttle
        self._connection: _ModelConnection | None = None

    def require_key(self) -> None:
        """Raise `MissingKey` now, before another model's calls are paid for."""
        api_key(self.name, self.config)

    async def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[dict[str, Any]] | None = None,
        schema: dict[str, Any] | None = None,
    ) -> Completion:
        """Ask the model, and try again after each fault that may pass.

        Messages and tools are in the form of chat completions, whichever API the model is called by.
        The reply follows the JSON `schema` if the server has structured output and `params` set no other format.
        """
        request, params = self._request(messages, tools), self.config.params
        if self.config.api == "chat":
            has_format, unawaited = "response_format" in params, ["stream"]
        else:
            has_format, unawaited = "format" in as_object(params.get("text")), ["stream", "background"]
        for setting, value in params.items():
            if setting in request or (setting in unawaited and value):
                raise InputError(
                    f"`{setting}` cannot be among the `params` of model `{self.name}`. Remove it.",
                    file="evals.yaml",
                )
        connection = self._connection or _ModelConnection(self.name, self.config, self._throttle)
        self._connection = connection
        if schema and not has_format:
            return await connection.call_with_schema(request, schema)
        return await connection.retrier.call(lambda: connection.send(request))

    async def aclose(self) -> None:
        """Close the connections to the server."""
        connection, self._connection = self._connection, None
        if connection:
            await connection.aclose()

    def _request(self, messages: Sequence[Message], tools: Sequence[dict[str, Any]] | None) -> dict[str, Any]:
        if self.config.api == "chat":
            request: dict[str, Any] = {"messages": messages}
        else:
            request, tools = {"input": input_items(messages)}, [flat_tool(tool) for tool in tools or ()]
        return {"model": self.config.model, **request, **({"tools": tools} if tools else {})}


class _ModelConnection:
    def __init__(self, name: str, config: ModelConfig, throttle: Throttle | None) -> None:
        server, self._params = connect(name, config), config.params
        self._who, self.post, self.aclose = server.who, server.post, server.aclose
        self._has_price = config.price is not None
        self.retrier = Retrier(self._who, config, throttle)
        self._url = CHAT_PATH if config.api == "chat" else RESPONSES_PATH
        self._is_chat = config.api == "chat"
        self._finish_reasons = config.finish_reasons
        self._takes_schema = self._encrypts_reasoning = True
        self._schema_tried: asyncio.Event | None = None

    async def call_with_schema(self, request: dict[str, Any], schema: dict[str, Any]) -> Completion:
        """The first call goes ahead of the others, so that a server rejects a schema only once."""
        if self._schema_tried is None:
            self._schema_tried = asyncio.Event()
        elif not self._schema_tried.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._schema_tried.wait(), REJECTION_SECONDS)
            self._schema_tried.set()
        try:
            return await self.retrier.call(lambda: self._send_with_schema(request, schema))
        finally:
            self._schema_tried.set()

    async def send(self, request: dict[str, Any]) -> Completion:
        return self._read(request, await self._post(request))

    async def _send_with_schema(self, request: dict[str, Any], schema: dict[str, Any]) -> Completion:
        if self._takes_schema:
            reply = await self._post({**request, **self._format(schema)})
            is_answer = reply.status == 200 and '"error"' not in reply.text
            if is_answer or not may_reject_format(error := reply.error):
                return self._read(request, reply)
            if names_format(error):
                self._takes_schema = False
        completion = await self.send(request)
        self._takes_schema = False  # it answers without one, so the schema was the cause
        return completion

    def _format(self, schema: dict[str, Any]) -> dict[str, Any]:
        wanted = {"name": "reply", "strict": True, "schema": schema}
        if self._is_chat:
            return {"response_format": {"type": "json_schema", "json_schema": wanted}}
        return {"text": {**as_object(self._params.get("text")), "format": {"type": "json_schema", **wanted}}}

    def _read(self, request: dict[str, Any], reply: Reply) -> Completion:
        settings = {*self._params, *request} - {"model", "messages", "input"}
        status, text = reply.status, reply.text
        if not self._is_chat:
            status, text = as_chat_reply(status, text)
        completion = read_chat_reply(status, reply.headers, text, settings, self._who, self._finish_reasons)
        return completion.but(
            looks_cut=looks_cut(request, completion.usage), cost=None if self._has_price else completion.cost
        )

    async def _post(self, request: dict[str, Any]) -> Reply:
        if self._is_chat:
            return await self.post(self._url, {**request, **self._params})
        # Nothing is left on the server, so reasoning must travel with the calls that it led to.
        body = {"store": False, **self._params, **request}
        if self._encrypts_reasoning and "tools" in body and "include" not in body:
            asking = {**body, "include": [ENCRYPTED_REASONING]}
            reply = await self.post(self._url, asking)
            if reply.status == 200 or not rejects_encrypted_reasoning(reply.error):
                return reply
            reply = await self.post(self._url, body)
            if reply.status == 200:
                self._encrypts_reasoning = False
            return reply
        return await self.post(self._url, body)
