"""The live connections of one command. Each opens at its first call, so a reused run opens none."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from eval_assets.calls.cache import CallCache
from eval_assets.checks.refusal_model import RefusalModel
from eval_assets.core.errors import CallFailed
from eval_assets.judge.grading import Judge
from eval_assets.providers.forwarding import Forwarder
from eval_assets.providers.hosted import HostedChat
from eval_assets.providers.local import LocalChat, LocalEntailment, embed, on_model_thread
from eval_assets.providers.local_classifier import LocalClassifier
from eval_assets.providers.model_files import require_extra
from eval_assets.providers.retries import Throttle
from eval_assets.runs.subject import Runtime, Subject
from eval_assets.runs.yardstick import Yardstick
from eval_assets.targets.code import CodeTarget, FunctionTarget, InProcessWorker
from eval_assets.targets.http import HttpTarget
from eval_assets.targets.retrieval import Retriever
from eval_assets.targets.tools import Worlds
from eval_assets.usercode.worker import PythonWorker

Client = TypeVar("Client")
CHECK_CONCURRENCY = 8
CHECK_TIMEOUT = 120


class Clients:
    """Opens each model, target and process once, at its first call."""

    def __init__(self) -> None:
        self._open: dict[Hashable, Any] = {}

    def chat(self, runtime: Runtime) -> HostedChat | LocalChat:
        """Connect to a hosted model, or load a local one."""
        return self._shared(("chat", runtime.model_key), lambda: _open_chat(runtime, self._throttle(runtime)))

    def forwarder(self, runtime: Runtime) -> Forwarder:
        """Connect to the model that a code target's recorded calls go to."""
        name, model = runtime.model_name, runtime.model
        assert model
        key = ("forwarder", runtime.model_key)
        return self._shared(key, lambda: Forwarder(name, model, self._throttle(runtime)))

    def judge(self, yardstick: Yardstick, calls: CallCache) -> Judge:
        """Give the yardstick's judge, whose verdicts go through `calls`."""
        spec, runtime = yardstick.judge, yardstick.runtime
        assert spec

        def entailment() -> LocalEntailment:
            model, workspace = runtime.model, runtime.workspace
            assert model and workspace
            return self._shared(("entailment", runtime.model_key), lambda: LocalEntailment(model, workspace))

        return Judge(
            spec, yardstick.rubric, calls, entailment if spec.is_entailment else lambda: self.chat(runtime)
        )

    def refusal_model(self, name: str, yardstick: Yardstick, calls: CallCache) -> RefusalModel:
        """Give a model that the yardstick's refusal checks ask, whose verdicts go through `calls`."""

        def connect(kind: str) -> Any:
            if (model := yardstick.runtime.check_models.get(name)) is None:
                raise CallFailed(f"The store has no verdict of model `{name}` on this answer.")
            runtime = Runtime(workspace := yardstick.runtime.workspace, name, model)
            if kind == "chat":
                return self.chat(runtime)
            assert workspace
            local = LocalEntailment if kind == "entailment" else LocalClassifier
            return self._shared((kind, runtime.model_key), lambda: local(model, workspace))

        if name not in yardstick.rules.models:
            raise CallFailed(f"A check asks model `{name}`, which needs a suite and `models` in evals.yaml.")
        return RefusalModel(name, yardstick.rules.models[name], calls, connect)

    def target(self, runtime: Runtime) -> FunctionTarget | HttpTarget | CodeTarget:
        """Start a code target, or connect to a URL."""
        return self._shared(("target", runtime), lambda: _open_target(runtime))

    def worlds(self, subject: Subject) -> Worlds:
        """Import the class that runs a model's tools."""
        runtime = subject.runtime
        target, workspace, tools = runtime.target, runtime.workspace, (subject.prompt or {})["tools"]
        assert target and workspace and runtime.model
        # With more episodes than calls in flight, the model stays busy while tools run.
        most = (
            target.concurrency if "concurrency" in target.model_fields_set else 4 * runtime.model.concurrency
        )
        return self._shared(("worlds", runtime), lambda: Worlds(target, tools, workspace, runtime.code, most))

    def functions(self, runtime: Runtime) -> InProcessWorker | PythonWorker:
        """Start the process in which a yardstick's Python checks and scorer run."""
        return self._shared(("functions", runtime), lambda: _open_functions(runtime))

    def retriever(self, subject: Subject) -> Retriever:
        """Index a subject's documents."""
        snapshot = subject.retrieval
        assert snapshot
        key = ("retriever", subject.versions["retrieval"])
        return self._shared(key, lambda: Retriever(snapshot, subject.runtime.workspace))

    async def prepare(self, yardstick: Yardstick) -> None:
        """Raise InputError for a model with no key, or a check or a scorer that cannot be loaded."""
        runtime = yardstick.runtime
        for each in (runtime, yardstick.episodes.runtime):
            if each.model and not each.model.local:
                cast(HostedChat, self.chat(each)).require_key()
        for name, model in runtime.check_models.items():
            if not model.local:
                cast(HostedChat, self.chat(Runtime(runtime.workspace, name, model))).require_key()
        for function in yardstick.rules.functions:
            await self.functions(runtime).load(function)
        if runtime.embedding:
            require_extra(runtime.embedding)
            await on_model_thread(embed, runtime.embedding, [])

    async def aclose(self) -> None:
        """Close everything that was opened."""
        clients, self._open = self._open.values(), {}
        await asyncio.gather(*(client.aclose() for client in clients if hasattr(client, "aclose")))

    def _throttle(self, runtime: Runtime) -> Throttle:
        """One for both sides of a gate, even where the change edits the model's `params`."""
        model = runtime.model
        assert model
        key = ("throttle", runtime.model_name, model.base_url, model.model, model.concurrency)
        return self._shared(key, lambda: Throttle(model.concurrency))

    def _shared(self, key: Hashable, open_client: Callable[[], Client]) -> Client:
        if key not in self._open:
            self._open[key] = open_client()
        return cast(Client, self._open[key])


def _open_chat(runtime: Runtime, throttle: Throttle) -> HostedChat | LocalChat:
    assert runtime.model
    if runtime.model.local:
        assert runtime.workspace
        return LocalChat(runtime.model, runtime.workspace)
    return HostedChat(runtime.model_name, runtime.model, throttle)


def _open_target(runtime: Runtime) -> FunctionTarget | HttpTarget | CodeTarget:
    assert runtime.target
    if runtime.function:
        return FunctionTarget(InProcessWorker(runtime.function, runtime.target.concurrency), "The agent")
    assert runtime.workspace
    if runtime.target.http:
        return HttpTarget(runtime.target)
    return CodeTarget(runtime.target, runtime.workspace, runtime.code, runtime.model)


def _open_functions(runtime: Runtime) -> InProcessWorker | PythonWorker:
    if runtime.function:
        return InProcessWorker(runtime.function, concurrency=1)
    assert runtime.workspace
    return PythonWorker(runtime.workspace, concurrency=CHECK_CONCURRENCY, timeout=CHECK_TIMEOUT)
