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
# For each kind of block in a message of Anthropic's: the field that holds its text.
BLOCK_TEXTS = {"text": "text", "thinking": "thinking"}
TOOL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")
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


def message_stream(reply: Json) -> str:
    """Write a message of Anthropic's as a stream of events."""
    ending = {name: reply.get(name) for name in STOP_FIELDS}
    events = [
        ("message_start", {"message": {**reply, **dict.fromkeys(ending), "content": []}}),
        *(
            (name, {"index": index, **fields})
            for index, block in enumerate(reply["content"])
            for name, fields in _block_events(block)
        ),
        ("message_delta", {"delta": ending, "usage": reply.get("usage")}),
        ("message_stop", {}),
    ]
    return "".join(
        f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n" for name, fields in events
    )


def content_stream(reply: Json) -> str:
    """Write a reply of Gemini's as a stream of chunks. Calls that were made together stay in one."""
    head = {name: value for name, value in reply.items() if name not in ("candidates", "usageMetadata")}
    chunks, endings = [], []
    for index, candidate in enumerate(reply.get("candidates") or ()):
        content = candidate.get("content") or {}
        pieces = [piece for part in content.get("parts") or () for piece in _part_pieces(part)]
        while len(pieces) > 1 and "text" in pieces[0]:
            step = {"index": candidate.get("index", index), "content": {**content, "parts": [pieces.pop(0)]}}
            chunks.append({**head, "candidates": [step]})
        endings.append({**candidate, "content": {**content, "parts": pieces}} if pieces else candidate)
    chunks.append({**reply, "candidates": endings} if endings else reply)
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)


def _block_events(block: Json) -> Iterator[tuple[str, Json]]:
    empty: Json = {}
    deltas: list[Json] = []
    if field := BLOCK_TEXTS.get(block.get("type", "")):
        empty = {field: ""}
        deltas = [{"type": f"{field}_delta", field: word} for word in _words(block.get(field) or "")]
    elif block.get("type") in TOOL_BLOCKS:
        empty, written = {"input": {}}, json.dumps(block.get("input"))
        deltas = [{"type": "input_json_delta", "partial_json": word} for word in _words(written)]
    if citations := block.get("citations"):
        empty["citations"] = []
        deltas += [{"type": "citations_delta", "citation": citation} for citation in citations]
    if block.get("type") == "thinking":
        empty["signature"] = ""
        deltas.append({"type": "signature_delta", "signature": block.get("signature")})
    yield "content_block_start", {"content_block": {**block, **empty}}
    yield from (("content_block_delta", {"delta": delta}) for delta in deltas)
    yield "content_block_stop", {}


def _part_pieces(part: Json) -> list[Json]:
    """A signature comes once, with the last word."""
    if not (words := _words(part.get("text") or "")):
        return [part]
    mark = {"thought": True} if part.get("thought") else {}
    return [*({"text": word, **mark} for word in words[:-1]), {**part, "text": words[-1]}]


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
