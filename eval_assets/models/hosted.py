"""A model behind any OpenAI-compatible server."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from eval_assets.answers import Completion
from eval_assets.config.schema import ModelConfig
from eval_assets.errors import InputError
from eval_assets.golden.cases import Message
from eval_assets.models.chat_replies import read_chat_reply
from eval_assets.models.endpoints import Destination, api_key, hosted_destination
from eval_assets.models.retries import Caller
from eval_assets.models.throttle import Throttle

if TYPE_CHECKING:
    from eval_assets.models.openai_client import ChatClient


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
            from eval_assets.models.openai_client import ChatClient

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
