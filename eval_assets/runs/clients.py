"""The live connections of one command. Each opens at its first call, so a reused run opens none."""

import asyncio
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from eval_assets.answers import Completion
from eval_assets.golden.cases import Case, Message
from eval_assets.models.throttle import Throttle
from eval_assets.runs.suite import Access, Subject, Yardstick

if TYPE_CHECKING:
    from eval_assets.models.local import LocalEntailment
    from eval_assets.targets.retrieval import Retriever

Client = TypeVar("Client")
CHECK_CONCURRENCY = 8
CHECK_TIMEOUT = 120


class Chat(Protocol):
    async def complete(
        self, messages: list[Message], tools: list[dict[str, Any]] | None = None
    ) -> Completion: ...


class Target(Protocol):
    async def complete(self, case: Case) -> Completion: ...


class Functions(Protocol):
    async def load(self, function: str) -> None: ...

    async def call(self, function: str, /, *args: Any, **offered: Any) -> Any: ...


class Clients:
    def __init__(self) -> None:
        self._open: dict[Hashable, Any] = {}

    def chat(self, access: Access) -> Chat:
        return self._shared(("chat", access.model_key), lambda: _open_chat(access, self._throttle(access)))

    def entailment(self, access: Access) -> "LocalEntailment":
        from eval_assets.models.local import LocalEntailment

        model, workspace = access.model, access.workspace
        assert model and workspace
        return self._shared(("entailment", access.model_key), lambda: LocalEntailment(model, workspace))

    def target(self, access: Access) -> Target:
        return self._shared(("target", access), lambda: _open_target(access))

    def functions(self, access: Access) -> Functions:
        """Where a yardstick's Python checks and scorer run."""
        return self._shared(("functions", access), lambda: _open_functions(access))

    def retriever(self, subject: Subject) -> "Retriever":
        from eval_assets.targets.retrieval import Retriever

        snapshot = subject.retrieval
        assert snapshot
        key = ("retriever", subject.versions["retrieval"])
        return self._shared(key, lambda: Retriever(snapshot, subject.access.workspace))

    async def prepare(self, yardstick: Yardstick) -> None:
        """Raises InputError for a judge with no key, or a check that cannot be imported."""
        from eval_assets.models.hosted import HostedChat

        access = yardstick.access
        if access.model and not access.model.local:
            cast(HostedChat, self.chat(access)).require_key()
        for function in yardstick.rules.code:
            await self.functions(access).load(function)

    async def aclose(self) -> None:
        clients, self._open = self._open.values(), {}
        await asyncio.gather(*(client.aclose() for client in clients if hasattr(client, "aclose")))

    def _throttle(self, access: Access) -> Throttle:
        """One for both sides of a gate, even where the change edits the model's `params`."""
        model = access.model
        assert model
        key = ("throttle", access.model_name, model.base_url, model.model, model.concurrency)
        return self._shared(key, lambda: Throttle(model.concurrency))

    def _shared(self, key: Hashable, open_client: Callable[[], Client]) -> Client:
        if key not in self._open:
            self._open[key] = open_client()
        return cast(Client, self._open[key])


def _open_chat(access: Access, throttle: Throttle) -> Chat:
    assert access.model
    if access.model.local:
        from eval_assets.models.local import LocalChat

        assert access.workspace
        return LocalChat(access.model, access.workspace)
    from eval_assets.models.hosted import HostedChat

    return HostedChat(access.model_name, access.model, throttle)


def _open_target(access: Access) -> Target:
    assert access.target
    if access.function:
        from eval_assets.targets.callables import CallableTarget

        return CallableTarget(access.function, access.target.concurrency)
    assert access.workspace
    if access.target.http:
        from eval_assets.targets.http import HttpTarget

        return HttpTarget(access.target)
    from eval_assets.targets.user_code import CodeTarget

    return CodeTarget(access.target, access.workspace, access.secrets, access.code)


def _open_functions(access: Access) -> Functions:
    if access.function:
        from eval_assets.targets.callables import InProcess

        return InProcess(access.function, concurrency=1)
    from eval_assets.code.worker import PythonWorker

    assert access.workspace
    return PythonWorker(
        access.workspace, concurrency=CHECK_CONCURRENCY, timeout=CHECK_TIMEOUT, secrets=access.secrets
    )
