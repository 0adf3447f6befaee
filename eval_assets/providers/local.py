"""Hugging Face models run in this process. Nothing heavy is imported before the first call."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval_assets.core.answers import Completion
from eval_assets.core.cases import Message
from eval_assets.core.errors import CallFailed
from eval_assets.core.settings import ModelConfig
from eval_assets.core.workspace import Workspace
from eval_assets.providers.local_models import (
    BATCH_TOKENS,
    FROM_DISK,
    EncodedCall,
    EntailmentClassifier,
    TextGenerator,
    opening,
    read_decoding,
)
from eval_assets.providers.model_files import ModelSource, find_model, model_error, pinned

# The weights that were last put in a tuple are the ones to load, even if the cache has moved on since.
_versioned: dict[tuple[str, str | None, Path], ModelSource] = {}

# One thread for all models: each already uses every core, and tokenizers are not thread-safe.
_model_thread = ThreadPoolExecutor(1, thread_name_prefix="local-model")
_lock = threading.Lock()  # for embedding models, which other threads use too

_Pending = asyncio.Future[Completion]
_BatchModel = TextGenerator | EntailmentClassifier


def local_identity(config: ModelConfig, workspace: Workspace) -> dict[str, Any]:
    """Describe all that shapes the model's answers."""
    read_decoding(config.params)  # refused here, a bad setting has its line and no call is yet made
    assert config.local is not None
    source = pinned(find_model(config.local, config.revision, workspace))
    _versioned[config.local, config.revision, workspace.root] = source
    version = {"files": source.content} if source.folder else {"revision": source.revision}
    return {"local": source.name, **version, "params": config.params}


class _Batcher:
    def __init__(self, load: Callable[[], _BatchModel], batch_size: int) -> None:
        self._load, self._batch_size = load, batch_size
        self._arrived: dict[_Pending, Any] = {}
        self._encoded: dict[_Pending, EncodedCall] = {}
        self._worker: asyncio.Task[None] | None = None

    async def _submit(self, request: Any) -> Completion:
        reply: _Pending = asyncio.get_running_loop().create_future()
        self._arrived[reply] = request
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            return await reply
        finally:
            self._arrived.pop(reply, None)
            self._encoded.pop(reply, None)

    async def aclose(self) -> None:
        """Cancel the calls that still wait."""
        for reply in [*self._arrived, *self._encoded]:
            reply.cancel()
        if self._worker and not self._worker.done():
            self._worker.cancel()
            await asyncio.wait([self._worker])

    async def _work(self) -> None:
        try:
            model = await on_model_thread(self._load)
            while self._arrived or self._encoded:
                await self._encode_arrivals(model)
                if batch := self._next_batch():
                    outcomes = await on_model_thread(_run, model, list(batch.values()))
                    for reply, outcome in zip(batch, outcomes, strict=True):
                        self._deliver(reply, outcome)
        except Exception as error:  # no caller may be left waiting
            for reply in [*self._arrived, *self._encoded]:
                self._deliver(reply, error)

    async def _encode_arrivals(self, model: _BatchModel) -> None:
        arrivals = dict(self._arrived)
        outcomes = await on_model_thread(lambda: [_encode(model, request) for request in arrivals.values()])
        for reply, outcome in zip(arrivals, outcomes, strict=True):
            self._arrived.pop(reply, None)
            if isinstance(outcome, CallFailed):
                self._deliver(reply, outcome)
            elif not reply.done():
                self._encoded[reply] = outcome

    def _next_batch(self) -> dict[_Pending, EncodedCall]:
        """The shortest waiting calls: alike in length, they need little padding."""
        waiting = sorted(self._encoded.items(), key=lambda entry: entry[1].length)
        batch = dict(waiting[:1])
        for reply, call in waiting[1 : self._batch_size]:
            if call.room != waiting[0][1].room or call.length * (len(batch) + 1) > BATCH_TOKENS:
                break
            batch[reply] = call
        return batch

    def _deliver(self, reply: _Pending, outcome: Completion | Exception) -> None:
        self._arrived.pop(reply, None)
        self._encoded.pop(reply, None)
        if reply.done():
            return
        if isinstance(outcome, Exception):
            reply.set_exception(outcome)
        else:
            reply.set_result(outcome)


class LocalChat(_Batcher):
    """Generates answers. Calls made together run in batches of up to `config.concurrency`."""

    def __init__(self, config: ModelConfig, workspace: Workspace) -> None:
        source, decoding = versioned_source(config, workspace), read_decoding(config.params)
        self._name = source.name
        super().__init__(lambda: TextGenerator(source, decoding), config.concurrency)

    def require_key(self) -> None:
        """Do nothing, since it needs none."""

    async def complete(
        self,
        messages: list[Message],
        tools: list[dict[str, Any]] | None = None,
        schema: dict[str, Any] | None = None,
    ) -> Completion:
        """Answer a conversation."""
        if tools:
            cure = "Serve it, with vLLM or Ollama for example, and give its `base_url`."
            raise model_error(self._name, f"runs in process, where it cannot call `tools`. {cure}")
        return await self._submit(messages)


class LocalEntailment(_Batcher):
    """Judges with an inference model, in batches."""

    def __init__(self, config: ModelConfig, workspace: Workspace) -> None:
        source = versioned_source(config, workspace)
        super().__init__(lambda: EntailmentClassifier(source), config.concurrency)

    async def complete(self, premise: str, hypothesis: str) -> Completion:
        """Give the chances of "entailment", "neutral" and "contradiction", as JSON."""
        return await self._submit((premise, hypothesis))


def embed(model_name: str | ModelSource, texts: Sequence[str]) -> NDArray[np.float32]:
    """Embed texts, one row for each. Equal texts get equal rows, so that they tie exactly."""
    source = pinned(find_model(model_name) if isinstance(model_name, str) else model_name)
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    with _lock:
        vectors = _load(source).encode(
            list(places) or [""], normalize_embeddings=True, show_progress_bar=False
        )
    return np.asarray(vectors, dtype=np.float32)[[places[text] for text in texts]]


def windows(source: ModelSource, texts: Sequence[str]) -> list[list[str]]:
    """Cut each text into overlapping pieces that the model reads whole. Most texts are one piece."""
    with _lock:
        model = _load(pinned(source))
        if not getattr(model.tokenizer, "is_fast", False):  # only those tell where a token stands
            return [[text] for text in texts]
        size = model.max_seq_length - model.tokenizer.num_special_tokens_to_add()
        tokens = model.tokenizer(list(texts), add_special_tokens=False, return_offsets_mapping=True)

    def cut(text: str, spans: list[tuple[int, int]]) -> list[str]:
        if len(spans) <= size:
            return [text]
        starts = [*range(0, len(spans) - size, max(1, size // 2)), len(spans) - size]
        return [text[spans[start][0] : spans[start + size - 1][1]] for start in starts]

    return list(map(cut, texts, tokens["offset_mapping"]))


def similarity(source: ModelSource, text: str, references: Sequence[str]) -> float:
    """Give a text's highest cosine with a reference, from 0 to 1. A long text is the mean of its windows."""
    if not text.strip():
        return 0.0
    means = np.array([embed(source, pieces).mean(axis=0) for pieces in windows(source, [text, *references])])
    vectors = means / np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-12)
    return round(float(np.clip((vectors[1:] @ vectors[0]).max(), 0, 1)), 5)  # so that equal texts score 1


async def on_model_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run a function on the one thread that local models share."""
    return await asyncio.get_running_loop().run_in_executor(_model_thread, function, *arguments)


def versioned_source(config: ModelConfig, workspace: Workspace) -> ModelSource:
    """Give the weights that were last put in a tuple, or else those that the settings name now."""
    assert config.local is not None
    known = _versioned.get((config.local, config.revision, workspace.root))
    return known or pinned(find_model(config.local, config.revision, workspace))


def _encode(model: _BatchModel, request: Any) -> EncodedCall | CallFailed:
    try:
        return model.encode(request)
    except CallFailed as failure:
        return failure
    except Exception as error:  # a chat template may raise anything, and only this call is at fault
        return CallFailed(f"the model cannot read this input: {error}")


def _run(model: _BatchModel, batch: list[EncodedCall]) -> list[Completion | CallFailed]:
    started = time.perf_counter()
    try:
        completions = model.run(batch)
    except (RuntimeError, ValueError, IndexError, MemoryError) as error:
        if len(batch) == 1:
            return [CallFailed(f"the model failed on this input: {error}")]
        return [outcome for call in batch for outcome in _run(model, [call])]
    latency = time.perf_counter() - started
    return [completion.but(latency=latency) for completion in completions]


@cache
def _load(source: ModelSource) -> Any:
    with opening(source, "modules.json") as folder:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(str(folder), device="cpu", **FROM_DISK)
