"""What user code gives back for one case: a bare answer, or an object that says more about it."""

import json
import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, cast

from eval_assets.core.answers import Answer, Completion, Passage, ToolCall
from eval_assets.core.cases import Message
from eval_assets.core.secrets import map_texts, storable
from eval_assets.core.thinking import THINKING_FIELDS, is_thinking_part, text_of_parts, thinking_of
from eval_assets.files.names import fold
from eval_assets.providers.usage import read_usage

OUTPUT_KEYS = ("output", "text", "answer")
EPISODE_KEYS = ("messages", "state")
REPLY_KEYS = frozenset(
    {
        *OUTPUT_KEYS,
        *THINKING_FIELDS,
        "context",
        "tool_calls",
        "usage",
        "model",
        "cost",
        "refused",
        *EPISODE_KEYS,
    }
)
# Folded names: our keys, and what other tools call them.
_SPELLINGS = {
    **{fold(key): key for key in sorted(REPLY_KEYS - {*OUTPUT_KEYS, *THINKING_FIELDS, *EPISODE_KEYS})},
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
    if _is_message_with_thinking(reply):
        reply = {**reply, "output": reply.get("content") or ""}
    elif not isinstance(reply, dict) or not _is_reply_object(reply):
        reply = {"output": reply}

    refuse_near_misses(reply)
    messages = _chat_messages(reply.get("messages"))
    tool_calls = tuple(_tool_call(call) for call in _items(reply, "tool_calls")) or _calls_in(messages)
    context = tuple(_passage(item, rank) for rank, item in enumerate(_items(reply, "context"), 1))
    refused = reply.get("refused") or False
    if not isinstance(refused, bool):
        raise ValueError("`refused` must be true or false.")
    output = _first(reply, *OUTPUT_KEYS)
    if output is None and not tool_calls and not refused:
        raise ValueError("the reply has no `output`. Put the answer under that key.")
    model = reply.get("model")
    parts = _parts_with_thinking(output)
    text = text_of_parts(parts) if parts else "" if output is None else _as_text(output)
    return Completion(
        Answer(
            text,
            context,
            tool_calls,
            refused,
            thinking=thinking_of(reply, parts),
            messages=messages,
            state=reply.get("state"),
        ),
        usage=read_usage(reply.get("usage")),
        model=None if model is None else _as_text(model),
        cost=_cost(reply.get("cost")),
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


def _is_message_with_thinking(value: object) -> bool:
    if not isinstance(value, dict) or value.get("role") != "assistant" or "content" not in value:
        return False
    return bool(thinking_of(value, []) or _parts_with_thinking(value["content"]))


def _parts_with_thinking(output: object) -> list[dict[str, Any]]:
    """A model's content parts, as its client library gives them. Any other list is a structured answer."""
    if not isinstance(output, list) or not any(map(is_thinking_part, output)):
        return []
    is_parts = all(isinstance(part, dict) and isinstance(part.get("text") or "", str) for part in output)
    return output if is_parts else []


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


def _chat_messages(value: object) -> tuple[Message, ...]:
    """A framework's messages in another form are left out."""
    is_chat = isinstance(value, list) and all(
        isinstance(each, dict) and isinstance(each.get("role"), str) and _is_content(each.get("content"))
        for each in value
    )
    return tuple(cast(list[Message], value)) if is_chat else ()


def _is_content(value: object) -> bool:
    return isinstance(value, str | None) or (
        isinstance(value, list) and all(isinstance(part, dict) for part in value)
    )


def _calls_in(messages: Sequence[Message]) -> tuple[ToolCall, ...]:
    """The tool calls in a conversation, each with the first later result under its id."""
    calls: list[ToolCall] = []
    for place, message in enumerate(messages):
        for written in _items(message, "tool_calls"):
            call = _tool_call(written)
            results = (
                m
                for m in messages[place:]
                if m["role"] == "tool" and m.get("tool_call_id") == written.get("id")
            )
            calls.append(replace(call, result=next((m.get("content") for m in results), call.result)))
    return tuple(calls)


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


def _cost(value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError("`cost` must be a number, zero or more.")
    return float(value)
