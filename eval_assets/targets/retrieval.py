"""Built-in retrieval over a folder of documents."""

import asyncio
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from eval_assets.core.answers import Passage
from eval_assets.core.errors import InputError
from eval_assets.core.settings import RetrievalConfig
from eval_assets.core.workspace import Workspace
from eval_assets.files.document_files import HTML, read_document
from eval_assets.providers.local import on_model_thread
from eval_assets.providers.model_files import find_model, pinned

MOST_BYTES = 100_000_000  # the store keeps every version of the documents
IMAGE = re.compile(r"\.(png|jpe?g|gif|svg|webp|avif|bmp|ico|tiff?|heic)$", re.I)
CLUTTER = re.compile(r"^\.|^~\$|~$|^(thumbs\.db|desktop\.ini|__pycache__|__MACOSX)$", re.I)
HEADING = re.compile(r"#{1,6} [^\n]*")
# Where to cut a long paragraph, best first: after a sentence, a line, a word.
BREAKS = [re.compile(pattern) for pattern in (r"[.!?]\s|[。！？]", r"\n", r"\s")]


def read_documents(folder: str, workspace: Workspace) -> dict[str, str]:
    """Read each document's text, by its path inside the folder."""
    top = PurePosixPath(folder)
    if not workspace.path(folder).is_dir():
        raise InputError("this is not a folder. Set `retrieval.index` to a folder of documents.", file=folder)
    files = dict(_files(top, workspace, ()))
    if sum(path.stat().st_size for path in files.values()) > MOST_BYTES:
        cure = "Search them in your own target, and name their state with `retrieval.snapshot`."
        raise InputError(f"the documents exceed {MOST_BYTES // 10**6} MB. {cure}", file=folder)
    documents = {
        unicodedata.normalize("NFC", str(name.relative_to(top))): read_document(path, str(name))
        for name, path in files.items()
    }
    if not any(documents.values()):
        raise InputError(
            "this folder has no text to retrieve. Add text, Markdown, HTML or PDF files.", file=folder
        )
    return documents


def split_passages(document: str, size: int) -> list[str]:
    """Split a text into passages of whole paragraphs. A heading starts one, and stays with its text."""
    blocks: list[str] = []
    after_heading = False
    for paragraph in filter(None, map(str.strip, re.split(r"\n\s*\n", document))):
        if after_heading:
            blocks[-1] += f"\n\n{paragraph}"
        else:
            blocks.append(paragraph)
        after_heading = bool(HEADING.fullmatch(paragraph))
    passages: list[str] = []
    for block in blocks:
        if passages and not HEADING.match(block) and len(passages[-1]) + 2 + len(block) <= size:
            passages[-1] += f"\n\n{block}"
        else:
            passages += filter(None, _pieces(block, size))
    return passages


def _pieces(text: str, size: int) -> Iterator[str]:
    start = 0
    while len(text) - start > size:
        limit = start + size
        ends = ([match.end() for match in kind.finditer(text, start + size // 3, limit)] for kind in BREAKS)
        end = next((found[-1] for found in ends if found), limit)
        yield text[start:end].strip()
        start = end
    yield text[start:].strip()


def _files(
    folder: PurePosixPath, workspace: Workspace, above: tuple[Path, ...]
) -> Iterator[tuple[PurePosixPath, Path]]:
    here = workspace.path(str(folder))
    if here in above:
        raise InputError("this link leads back to a folder that holds it. Remove it.", file=str(folder))
    for entry in sorted(here.iterdir()):
        if CLUTTER.search(entry.name) or IMAGE.search(entry.name):
            continue
        page = entry.name.removesuffix("_files")
        if page != entry.name and any((here / (page + suffix)).exists() for suffix in HTML):
            continue  # the styles and scripts that a browser saves beside a page
        name = folder / entry.name
        if not entry.exists():
            raise InputError("this link leads to no file. Fix it or remove it.", file=str(name))
        path = workspace.path(str(name))
        if path.is_dir():
            yield from _files(name, workspace, (*above, here))
        else:
            yield name, path


def index_snapshot(config: RetrievalConfig, workspace: Workspace) -> dict[str, Any]:
    """Describe all that shapes what is retrieved. For an outside index, that is the user's name for it."""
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
    """Searches a snapshot's documents. `workspace` only finds an embedding model that is a folder."""

    def __init__(self, snapshot: dict[str, Any], workspace: Workspace | None = None) -> None:
        self._snapshot, self._workspace = snapshot, workspace
        self._turn = asyncio.Lock()

    async def search(self, query: str) -> tuple[Passage, ...]:
        """Find the best passages, best first. Ties go to the earlier path, then to the earlier passage."""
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
        from eval_assets.targets.indexes import EmbeddingIndex, KeywordIndex

        texts = [passage.text for passage in self._passages]
        if model := self._snapshot["embedding"]:
            source = find_model(model, self._snapshot.get("embedding_revision"), self._workspace)
            return EmbeddingIndex(texts, replace(source, content=self._snapshot.get("embedding_files")))
        return KeywordIndex(texts)
