"""A whole reply as the server-sent events that a streaming client expects.

Texts come word by word, so that code which joins the pieces wrongly fails here as it does in production.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
STREAMED_FIELDS = ("reasoning_content", "reasoning", "content", "refusal")
# For each kind of part in a response: the name of its events, and the field that holds its text.
PART_EVENTS = {
    "output_text": ("output_text", "text"),
    "refusal": ("refusal", "refusal"),
    "reasoning_text": ("reasoning_text", "text"),
    "summary_text": ("reasoning_summary_text", "text"),
}
ITEM_EVENTS = {
    "function_call": ("function_call_arguments", "arguments"),
    "custom_tool_call": ("custom_tool_call_input", "input"),
}
PART_LISTS = {"summary": "reasoning_summary_part", "content": "content_part"}


def chat_stream(reply: Json, with_usage: bool) -> str:
    """Write a chat completion as a stream of chunks."""
    head = {**reply, "object": "chat.completion.chunk", "usage": None}
    chunks = [
        {**head, "choices": [{"index": index, "finish_reason": None, **step}]}
        for index, choice in enumerate(reply["choices"])
        for step in _choice_steps(choice)
    ]
    if with_usage:
        chunks.append({**head, "choices": [], "usage": reply.get("usage")})
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def response_stream(reply: Json) -> str:
    """Write a reply of the Responses API as a stream of events."""
    begun: Json = {"response": {**reply, "status": "in_progress", "output": [], "usage": None}}
    events = [
        ("created", begun),
        ("in_progress", begun),
        *(event for index, item in enumerate(reply["output"]) for event in _item_events(index, item)),
        (reply.get("status") or "completed", {"response": reply}),
    ]
    return "".join(
        f"event: response.{name}\n"
        f"data: {json.dumps({'type': f'response.{name}', 'sequence_number': number, **fields})}\n\n"
        for number, (name, fields) in enumerate(events)
    )


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def _choice_steps(choice: Json) -> Iterator[Json]:
    message = dict(choice.get("message") or {})
    texts = {name: message[name] for name in STREAMED_FIELDS if isinstance(message.get(name), str)}
    calls = message.pop("tool_calls", None) or []
    yield {"delta": {"role": "assistant", **message, **dict.fromkeys(texts, "")}}
    for name, text in texts.items():
        yield from ({"delta": {name: word}} for word in _words(text))
    for index, call in enumerate(calls):
        arguments = (call.get("function") or {}).get("arguments")
        words = _words(arguments) if isinstance(arguments, str) else []
        opening = {"function": {**call["function"], "arguments": ""}} if words else {}
        for piece in ({**call, **opening}, *({"function": {"arguments": word}} for word in words)):
            yield {"delta": {"tool_calls": [{**piece, "index": index}]}}
    yield {**{name: value for name, value in choice.items() if name != "message"}, "delta": {}}


def _item_events(index: int, item: Json) -> Iterator[tuple[str, Json]]:
    place = {"output_index": index, "item_id": item.get("id")}
    lists = {name: item[name] for name in PART_LISTS if isinstance(item.get(name), list)}
    own = ITEM_EVENTS.get(item.get("type", ""))
    empty = {**item, **{name: [] for name in lists}, **({own[1]: ""} if own else {})}
    yield "output_item.added", {"output_index": index, "item": empty}
    for name, parts in lists.items():
        for number, part in enumerate(parts):
            at, kind = {**place, f"{name}_index": number}, PART_EVENTS.get(part.get("type"))
            yield f"{PART_LISTS[name]}.added", {**at, "part": {**part, kind[1]: ""} if kind else part}
            yield from _text_events(*kind, part, at) if kind else ()
            yield f"{PART_LISTS[name]}.done", {**at, "part": part}
    yield from _text_events(*own, item, place) if own else ()
    yield "output_item.done", {"output_index": index, "item": item}


def _text_events(event: str, field: str, holder: Json, place: Json) -> Iterator[tuple[str, Json]]:
    text = holder.get(field) or ""
    fields = {**place, "logprobs": []} if event == "output_text" else place
    yield from ((f"{event}.delta", {**fields, "delta": word}) for word in _words(text))
    yield f"{event}.done", {**fields, field: text}
