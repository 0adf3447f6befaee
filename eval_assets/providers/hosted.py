"""A model behind any OpenAI-compatible server."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import aiohttp
import httpx2
import openai

from eval_assets.core.answers import Completion
from eval_assets.core.cases import Message
from eval_assets.core.errors import InputError
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.chat_replies import read_chat_reply
from eval_assets.providers.endpoints import Destination, api_key, hosted_destination
from eval_assets.providers.faults import CONNECT_TIMEOUT, Response, connection_fault
from eval_assets.providers.retries import Caller, Throttle


class HostedChat:
    """Share one per model: it keeps the limit on calls in flight. It needs no key until it is called."""

    def __init__(self, name: str, config: ModelConfig, throttle: Throttle | None = None) -> None:
        self.name, self.config = name, config
        self._throttle = throttle
        self._client: ChatClient | None = None

    def require_key(self) -> None:
        """Raise `MissingKey` now, before another model's calls are paid for."""
        api_key(self.name, self.config)

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[dict[str, Any]] | None = None
    ) -> Completion:
        ours = {"model": self.config.model, "messages": messages, **({"tools": tools} if tools else {})}
        self._refuse_clashing_params(ours)
        body = json.dumps({**ours, **self.config.params}).encode()
        settings = [*self.config.params, *(["tools"] if tools else [])]
        client = self._connect()

        async def send() -> Completion:
            return read_chat_reply(await client.send(body), settings, self._who, self._destination.secrets)

        return await self._caller.call(send)

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            vars(self).pop("_caller", None)
            await client.close()

    def _refuse_clashing_params(self, ours: dict[str, Any]) -> None:
        for setting, value in self.config.params.items():
            if setting in ours or (setting == "stream" and value):
                raise InputError(
                    f"`{setting}` cannot be among the `params` of model `{self.name}`. Remove it.",
                    file="evals.yaml",
                )

    def _connect(self) -> "ChatClient":
        if self._client is None:
            destination = self._destination

            self._client = ChatClient(destination, self.config.concurrency)
        return self._client

    @cached_property
    def _destination(self) -> Destination:
        return hosted_destination(self.name, self.config)

    @cached_property
    def _who(self) -> str:
        return f"Model `{self.name}` ({self.config.model} at {self._destination.shown})"

    @cached_property
    def _caller(self) -> Caller:
        config = self.config
        return Caller(
            self._who,
            throttle=self._throttle or Throttle(config.concurrency),
            timeout=config.timeout,
            retries=config.retries,
        )


class ChatClient(openai.AsyncOpenAI):
    def __init__(self, destination: Destination, concurrency: int) -> None:
        super().__init__(
            api_key="unused",  # given, so that the environment's is not read
            base_url=destination.shown,
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_TIMEOUT),
            http_client=openai.DefaultAioHttpClient(
                follow_redirects=False, limits=httpx2.Limits(max_connections=concurrency)
            ),
        )
        self._destination = destination
        self._options: openai.RequestOptions = {
            "headers": {"authorization": openai.omit, **destination.headers}
        }

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # The usual ones describe this machine, and carry OPENAI_ORG_ID and its kin to any server.
        return {"Accept": "application/json", "User-Agent": self.user_agent}

    async def send(self, body: bytes) -> Response:
        """One raw request. The typed call costs a third more CPU, and checks nothing that we need."""
        try:
            reply = await self.post(
                self._destination.url, cast_to=httpx2.Response, content=body, options=self._options
            )
        except openai.APIStatusError as error:
            reply = error.response
        except (openai.APIConnectionError, aiohttp.ClientError) as error:
            raise connection_fault(_first_cause(error), self._destination.secrets) from None
        return Response(reply.status_code, reply.headers, reply.text)


def _first_cause(error: BaseException) -> BaseException:
    """The client's own exceptions call every broken connection a timeout."""
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    return error
