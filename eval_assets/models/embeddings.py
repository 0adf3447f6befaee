"""Texts as unit vectors, by a sentence-transformers model."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval_assets.models.local_files import ModelSource, find_model
from eval_assets.models.local_loading import FROM_DISK, opening

_lock = threading.Lock()  # tokenizers are not thread-safe


def embed(model_name: str | ModelSource, texts: Sequence[str]) -> NDArray[np.float32]:
    """One row for each text. Equal texts get equal rows, so that they tie exactly."""
    source = find_model(model_name) if isinstance(model_name, str) else model_name
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    with _lock:
        vectors = _load(source).encode(
            list(places) or [""], normalize_embeddings=True, show_progress_bar=False
        )
    return np.asarray(vectors, dtype=np.float32)[[places[text] for text in texts]]


@cache
def _load(source: ModelSource) -> Any:
    with opening(source, "modules.json") as folder:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(str(folder), device="cpu", **FROM_DISK)
