"""What a run asks of any chat model, and which provider serves a model's settings."""

from collections.abc import Callable
from typing import Any, Protocol

from eval_assets.core.answers import Completion
from eval_assets.core.cases import Message
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.apis import APIS
from eval_assets.providers.hosted import HostedChat
from eval_assets.providers.retries import Throttle


class ChatModel(Protocol):
    """A model that continues a conversation. It connects at its first call."""

    def require_key(self) -> None:
        """Raise MissingKey now, before another model's calls are paid for."""

    async def complete(
        self,
        messages: list[Message],
        tools: list[dict[str, Any]] | None = None,
        schema: dict[str, Any] | None = None,
    ) -> Completion:
        """Answer, if possible by the JSON `schema`. CallFailed puts one case in error, and RunStopped ends the run."""

    async def aclose(self) -> None:
        """Close the connections."""


# By a model's `api`. Each gets the model's name in evals.yaml, its settings, and its limit on calls in flight.
PROVIDERS: dict[str, Callable[[str, ModelConfig, Throttle], ChatModel]] = dict.fromkeys(APIS, HostedChat)
