"""Built-in retrieval over a folder of documents."""

import asyncio
from dataclasses import replace
from functools import cached_property
from typing import Any

from eval_assets.answers import Passage
from eval_assets.code.workspace import Workspace
from eval_assets.config.schema import RetrievalConfig
from eval_assets.models.local_batching import on_model_thread
from eval_assets.models.local_files import find_model, pinned
from eval_assets.targets.retrieval_documents import read_documents, split_passages


def index_snapshot(config: RetrievalConfig, workspace: Workspace) -> dict[str, Any]:
    """All that shapes what is retrieved. For an outside index, that is only the user's name for it."""
    if config.index is None:
        return {"snapshot": config.snapshot}
    snapshot = {
        "top_k": config.top_k,
        "chunk_size": config.chunk_size,
        "embedding": config.embedding,
        "documents": read_documents(config.index, workspace),
    }
    if config.embedding:
        model = pinned(find_model(config.embedding, workspace=workspace))
        snapshot |= (
            {"embedding_files": model.content} if model.folder else {"embedding_revision": model.revision}
        )
        snapshot["windows"] = True  # a search that read only the start of each passage is not reused
    return snapshot


class Retriever:
    """`workspace` is needed only to find an embedding model that is a folder."""

    def __init__(self, snapshot: dict[str, Any], workspace: Workspace | None = None) -> None:
        self._snapshot, self._workspace = snapshot, workspace
        self._turn = asyncio.Lock()

    async def search(self, query: str) -> tuple[Passage, ...]:
        """The best passages, best first. Ties go to the earlier path, then to the earlier passage."""
        off_the_loop = on_model_thread if self._snapshot["embedding"] else asyncio.to_thread
        async with self._turn:  # so that the index is built once
            places = await off_the_loop(lambda: self._index.best(query, self._snapshot["top_k"]))
        return tuple(self._passages[place] for place in places)

    @cached_property
    def _passages(self) -> list[Passage]:
        return [
            Passage(source, text)
            for source, document in sorted(self._snapshot["documents"].items())
            for text in split_passages(document, self._snapshot["chunk_size"])
        ]

    @cached_property
    def _index(self) -> Any:
        from eval_assets.targets.retrieval_ranking import EmbeddingIndex, KeywordIndex

        texts = [passage.text for passage in self._passages]
        if model := self._snapshot["embedding"]:
            source = find_model(model, self._snapshot.get("embedding_revision"), self._workspace)
            return EmbeddingIndex(texts, replace(source, content=self._snapshot.get("embedding_files")))
        return KeywordIndex(texts)
