"""Texts as unit vectors, by a sentence-transformers model."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval_assets.models.local_files import ModelSource, find_model, pinned
from eval_assets.models.local_loading import FROM_DISK, opening

_lock = threading.Lock()  # tokenizers are not thread-safe


def embed(model_name: str | ModelSource, texts: Sequence[str]) -> NDArray[np.float32]:
    """One row for each text. Equal texts get equal rows, so that they tie exactly."""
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


@cache
def _load(source: ModelSource) -> Any:
    with opening(source, "modules.json") as folder:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(str(folder), device="cpu", **FROM_DISK)
