"""What user code gives back for one case: a bare answer, or an object that says more about it."""

import json
import math
from collections.abc import Collection
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from eval_assets.core.answers import Answer, Completion, Passage, ToolCall, Usage
from eval_assets.core.secrets import map_texts, storable
from eval_assets.files.names import fold

OUTPUT_KEYS = ("output", "text", "answer")
REPLY_KEYS = frozenset({*OUTPUT_KEYS, "context", "tool_calls", "usage", "model", "cost", "refused"})
# Folded names: our keys, and what other tools call them.
_SPELLINGS = {
    **{fold(key): key for key in sorted(REPLY_KEYS - {*OUTPUT_KEYS})},
    "retrievedcontext": "context",
    "retrievalcontext": "context",
    "toolscalled": "tool_calls",
}
_OTHER_WORDS = {"content", "contest", "mode", "reused"}


def parse_reply(value: object) -> Completion:
    """Read a JSON value as a reply. A malformed one is a ValueError that says what to change."""
    reply = map_texts(value, storable)
    if reply is None:
        raise ValueError("the reply is None. Return a text, or an object with `output`.")
    if not isinstance(reply, dict) or not _is_reply_object(reply):
        return Completion(Answer(_as_text(reply)))

    refuse_near_misses(reply)
    tool_calls = tuple(_tool_call(call) for call in _items(reply, "tool_calls"))
    context = tuple(_passage(item, rank) for rank, item in enumerate(_items(reply, "context"), 1))
    refused = reply.get("refused") or False
    if not isinstance(refused, bool):
        raise ValueError("`refused` must be true or false.")
    output = _first(reply, *OUTPUT_KEYS)
    if output is None and not tool_calls and not refused:
        raise ValueError("the reply has no `output`. Put the answer under that key.")
    model = reply.get("model")
    return Completion(
        Answer("" if output is None else _as_text(output), context, tool_calls, refused),
        usage=_usage(reply.get("usage")),
        model=None if model is None else _as_text(model),
        cost=_amount(reply, "cost"),
    )


@lru_cache(maxsize=4096)
def meant_key(name: str) -> str | None:
    """Find the key of a reply that a name is, or nearly is."""
    if name in REPLY_KEYS:
        return name
    if (typed := fold(name)) in _OTHER_WORDS:
        return None
    shuffled = [known for known in _SPELLINGS if sorted(known) == sorted(typed)]
    close = shuffled or get_close_matches(typed, _SPELLINGS, 1, 0.85)
    return _SPELLINGS[close[0]] if close else None


def refuse_near_misses(names: Collection[str]) -> None:
    """Raise ValueError for a name such as `contexts`, whose value would be dropped without a word."""
    for name in names:
        if (meant := meant_key(name)) and meant not in names:
            raise ValueError(f"`{name}` is not a key of a reply. Rename it to `{meant}`, or leave it out.")


def _is_reply_object(value: dict[str, Any]) -> bool:
    # A key such as `model` or `cost` alone proves nothing: a structured answer about cars has both.
    return (
        any(key in value for key in OUTPUT_KEYS)
        or any(isinstance(value.get(key), list) for key in ("context", "tool_calls"))
        or (value.get("refused") is True and value.keys() <= REPLY_KEYS)
    )


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False)
    except TypeError as error:
        raise ValueError(f"the reply is neither text nor JSON: {error}.") from error


def _first(data: dict[str, Any], *keys: str) -> Any:
    return next((data[key] for key in keys if data.get(key) is not None), None)


def _items(reply: dict[str, Any], key: str) -> list[Any]:
    value = reply.get(key)
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _passage(item: object, rank: int) -> Passage:
    if isinstance(item, str):
        return Passage(str(rank), item)
    if not isinstance(item, dict) or not isinstance(item.get("text"), str):
        raise ValueError(f"item {rank} of `context` must be a text, or an object with `source` and `text`.")
    source = _first(item, "source", "id")
    return Passage(_as_text(rank if source is None else source), item["text"])


def _tool_call(item: Any) -> ToolCall:
    call = (item.get("function") or item) if isinstance(item, dict) else None
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise ValueError("each of `tool_calls` must be an object with `name` and `arguments`.")
    # Anthropic calls them `input`, and LangChain `args`.
    arguments = _first(call, "arguments", "input", "args")
    if arguments is None or arguments == "":
        arguments = {}
    elif isinstance(arguments, str):
        with suppress(ValueError):
            arguments = map_texts(json.loads(arguments), storable)
    return ToolCall(call["name"], arguments, item.get("result"))


def _usage(usage: object) -> Usage | None:
    if usage is None or usage == {}:
        return None
    inputs, outputs = ("prompt_tokens", "input_tokens"), ("completion_tokens", "output_tokens")
    if not isinstance(usage, dict) or not usage.keys() & {*inputs, *outputs, "total_tokens"}:
        raise ValueError("`usage` must be an object with `input_tokens` and `output_tokens`.")
    if _first(usage, *inputs, *outputs) is None:
        return None  # a total alone cannot be priced
    cache_reads = _tokens(usage, "cache_read_input_tokens")
    input_tokens = _tokens(usage, *inputs)
    if usage.get("prompt_tokens") is None:
        # Anthropic counts cache reads and writes beside `input_tokens`; OpenAI counts them inside.
        input_tokens += cache_reads + _tokens(usage, "cache_creation_input_tokens")
    input_details = _first(usage, "prompt_tokens_details", "input_tokens_details")
    output_details = _first(usage, "completion_tokens_details", "output_tokens_details")
    return Usage(
        input=input_tokens,
        output=_tokens(usage, *outputs),
        cached=min(input_tokens, cache_reads or _tokens(input_details, "cached_tokens")),
        reasoning=_tokens(output_details, "reasoning_tokens"),
    )


def _tokens(data: object, *keys: str) -> int:
    return int(_amount(data, *keys) or 0) if isinstance(data, dict) else 0


def _amount(data: dict[str, Any], *keys: str) -> float | None:
    value = _first(data, *keys)
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(f"`{'` or `'.join(keys)}` must be a number, zero or more.")
    return float(value)
