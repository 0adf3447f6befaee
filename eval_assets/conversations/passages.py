"""A piece of retrieved context, in the forms that frameworks and vector stores give it."""

import json
from contextlib import suppress
from typing import Any

from eval_assets.conversations.parts import Json, Unreadable, as_text
from eval_assets.core.answers import Passage

TEXT_KEYS = ("text", "content", "page_content", "pageContent")
# In order of preference. A chunk's `id` says less than the document that its metadata names.
SOURCE_KEYS = ("source", "metadata.source", "id", "url", "metadata.url", "title", "metadata.title")
_WRAPPERS = ("document", "kwargs", "node")  # of OpenInference, LangChain and LlamaIndex


def read_passage(item: object) -> Passage:
    """Read a text, or an object that holds one. The source is empty where none is named."""
    if isinstance(item, str):
        return Passage("", item)
    if isinstance(item, dict):
        fields = _flat(item)
        if isinstance(text := _first(fields, TEXT_KEYS), str):
            return Passage(source_of(item), text)
    raise Unreadable.of("a passage", item)


def source_of(item: Json) -> str:
    """Find the name of the document that an object comes from, or give an empty text."""
    source = _first({key: value for key, value in _flat(item).items() if value != ""}, SOURCE_KEYS)
    return "" if source is None else as_text(source)


def _flat(item: Json) -> Json:
    item = next((item[key] for key in _WRAPPERS if isinstance(item.get(key), dict)), item)
    metadata = item.get("metadata")
    if isinstance(metadata, str):  # a span's attributes hold it as JSON text
        with suppress(ValueError):
            metadata = json.loads(metadata)
    inner = metadata if isinstance(metadata, dict) else {}
    return item | {f"metadata.{key}": value for key, value in inner.items()}


def _first(fields: Json, keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
