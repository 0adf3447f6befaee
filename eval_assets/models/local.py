"""Hugging Face models run in this process. Nothing heavy is imported before the first call."""

from pathlib import Path
from typing import Any

from eval_assets.answers import Completion
from eval_assets.code.workspace import Workspace
from eval_assets.config.schema import ModelConfig
from eval_assets.golden.cases import Message
from eval_assets.models.local_batching import Batcher
from eval_assets.models.local_entailment import Classifier
from eval_assets.models.local_files import ModelSource, find_model, model_error, pinned
from eval_assets.models.local_generation import Generator, read_decoding

# The weights that were last put in a tuple are the ones to load, even if the cache has moved on since.
_versioned: dict[tuple[str, str | None, Path], ModelSource] = {}


def local_identity(config: ModelConfig, workspace: Workspace) -> dict[str, Any]:
    """All that shapes the model's answers."""
    read_decoding(config.params)  # refused here, a bad setting has its line and no call is yet made
    assert config.local is not None
    source = pinned(find_model(config.local, config.revision, workspace))
    _versioned[config.local, config.revision, workspace.root] = source
    version = {"files": source.content} if source.folder else {"revision": source.revision}
    return {"local": source.name, **version, "params": config.params}


class LocalChat:
    """Calls made together run in batches of up to `config.concurrency`."""

    def __init__(self, config: ModelConfig, workspace: Workspace) -> None:
        source, decoding = _source(config, workspace), read_decoding(config.params)
        self._name = source.name
        self._batcher = Batcher(lambda: Generator(source, decoding), config.concurrency)

    async def complete(
        self, messages: list[Message], tools: list[dict[str, Any]] | None = None
    ) -> Completion:
        if tools:
            cure = "Serve it, with vLLM or Ollama for example, and give its `base_url`."
            raise model_error(self._name, f"runs in process, where it cannot call `tools`. {cure}")
        return await self._batcher.submit(messages)

    async def aclose(self) -> None:
        await self._batcher.aclose()


class LocalEntailment:
    """Its answer is JSON with the chances of "entailment", "neutral" and "contradiction"."""

    def __init__(self, config: ModelConfig, workspace: Workspace) -> None:
        source = _source(config, workspace)
        self._batcher = Batcher(lambda: Classifier(source), config.concurrency)

    async def complete(self, premise: str, hypothesis: str) -> Completion:
        return await self._batcher.submit((premise, hypothesis))

    async def aclose(self) -> None:
        await self._batcher.aclose()


def _source(config: ModelConfig, workspace: Workspace) -> ModelSource:
    assert config.local is not None
    known = _versioned.get((config.local, config.revision, workspace.root))
    return known or pinned(find_model(config.local, config.revision, workspace))
