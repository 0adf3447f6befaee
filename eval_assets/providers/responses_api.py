"""Translating between OpenAI's Responses API and chat completions, which the rest of the product speaks."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from eval_assets.core.cases import Message
from eval_assets.core.thinking import paragraphs, text_of_parts, thinking_of
from eval_assets.providers.faults import ErrorReply, as_object

Item = dict[str, Any]

OUTPUT_ITEMS = "output_items"  # in an assistant's message: its reply as the server wants it back
ENCRYPTED_REASONING = "reasoning.encrypted_content"
# For each chat type of tool call: its type as an item, and the field that the model writes.
CALLS = {"function": ("function_call", "arguments"), "custom": ("custom_tool_call", "input")}
SERVER_FAULT = re.compile(r"server|internal|timeout|overload|unavailable")


def input_items(messages: Sequence[Message]) -> list[Item]:
    """Turn chat messages into a request's `input`."""
    items: list[Item] = []
    call_types: dict[object, str] = {}
    for message in messages:
        if message["role"] == "assistant":
            said = message.get(OUTPUT_ITEMS) or list(_assistant_items(message))
            call_types |= {item["call_id"]: item["type"] for item in said if "call_id" in item}
            items += said
        elif message["role"] == "tool":
            call = message.get("tool_call_id")
            kind = call_types.get(call, "function_call")
            items.append({"type": f"{kind}_output", "call_id": call, "output": _content(message)})
        else:
            items.append({"role": message["role"], "content": _content(message)})
    return items


def flat_tool(tool: Item) -> Item:
    """Turn a chat tool definition into this API's. One that is in this API's form stays as written."""
    match tool:
        case {"type": "function", "function": dict(function)}:
            # Chat completions are not strict unless told. This API is, and then fills every optional argument.
            return {
                "type": "function",
                "parameters": None,
                **function,
                "strict": bool(function.get("strict")),
            }
        case {"type": "custom", "custom": {"format": {"grammar": dict(grammar)}} as custom}:
            return {"type": "custom", **custom, "format": {"type": "grammar", **grammar}}
        case {"type": "custom", "custom": dict(custom)}:
            return {"type": "custom", **custom}
    return tool


def rejects_encrypted_reasoning(error: ErrorReply) -> bool:
    """Tell whether an error blames the request for encrypted reasoning, as a model that has none does."""
    blamed = re.search(r"^include|[`'\"]include|encrypted.content", f"{error.param} {error.message}", re.I)
    return error.status in (400, 422) and bool(blamed)


def as_chat_reply(status: int, text: str) -> tuple[int, str]:
    """Give the status and the body that chat completions would have sent. What is no response stays as it is."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if status != 200:
            return status, text
        body = json.loads(text)
        if body.get("error") or body.get("status") == "failed":
            error = body.get("error") or "The model failed to respond."
            return _status_of(str(as_object(error).get("code") or "")), json.dumps({"error": error})
        choice = {"message": _message(body["output"]), "finish_reason": finish_reason(body)}
        about = {key: body.get(key) for key in ("model", "usage", "service_tier", "system_fingerprint")}
        return 200, json.dumps({"choices": [choice], **about})
    return status, text


def finish_reason(response: Item) -> object:
    """Give a response's status, or if that is `incomplete`, the reason for it."""
    status, details = response.get("status"), as_object(response.get("incomplete_details"))
    return details.get("reason") or status if status == "incomplete" else status


def _assistant_items(message: Message) -> Iterator[Item]:
    content = message.get("content") or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    text = text_of_parts(parts) or "".join(part.get("refusal") or "" for part in [message, *parts])
    if text or not message.get("tool_calls"):
        yield {"role": "assistant", "content": text}
    for call in message.get("tool_calls") or ():
        kind = "custom" if "custom" in call else "function"
        (item_type, field), called = CALLS[kind], as_object(call.get(kind))
        written = called.get(field, {})
        yield {
            "type": item_type,
            "call_id": call.get("id"),
            "name": called.get("name"),
            field: written if isinstance(written, str) else json.dumps(written),
        }


def _content(message: Message) -> Any:
    content = message.get("content") or ""
    return [_part(part) for part in content] if isinstance(content, list) else content


def _part(part: Any) -> Any:
    match part:
        case {"type": "text"}:
            return {**part, "type": "input_text"}
        case {"type": "image_url", "image_url": str(url)}:
            return {"type": "input_image", "image_url": url, "detail": "auto"}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail") or "auto"}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
        case {"type": "input_audio", "input_audio": {"data": data, "format": kind}}:
            media = "mpeg" if kind == "mp3" else kind
            return {"type": "input_audio", "audio_url": f"data:audio/{media};base64,{data}"}
    return part


def _status_of(code: str) -> int:
    """A response that failed comes as a 200, and only its code says whose fault it was."""
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    if "rate_limit" in code:
        return 429
    return 500 if not code or SERVER_FAULT.search(code) else 400


def _message(output: list[Item]) -> Message:
    said = [item for item in output if item["type"] == "message"]
    # Commentary is what a model says on its way. Beside a final answer, it is no part of that answer.
    answers = [item for item in said if item.get("phase") != "commentary"] or said
    thoughts = [thinking_of({}, [item]) for item in output if item["type"] == "reasoning"]
    asides = [text_of_parts(item["content"]) for item in said if item not in answers]
    return {
        "content": "\n\n".join(filter(None, (text_of_parts(item["content"]) for item in answers))),
        "refusal": "".join(part.get("refusal") or "" for item in said for part in item["content"]),
        "reasoning": paragraphs(*thoughts, *asides),
        "tool_calls": [
            {"id": item["call_id"], "type": kind, kind: {"name": item["name"], field: item[field]}}
            for item in output
            for kind, (item_type, field) in CALLS.items()
            if item["type"] == item_type
        ],
        OUTPUT_ITEMS: _to_send_back(output),
    }


def _to_send_back(output: list[Item]) -> list[Item]:
    """The whole output, where it holds more than a chat message can and the server will take it back."""
    if all(
        item["type"] in ("message", "function_call") and not (item.get("phase") or item.get("namespace"))
        for item in output
    ):
        return []
    # A server refuses reasoning that it would have to look up, or that nothing follows.
    reasoning = [item for item in output if item["type"] == "reasoning"]
    is_whole = all(item.get("encrypted_content") or item.get("content") for item in reasoning)
    if not is_whole or output[-1]["type"] == "reasoning":
        return []
    return [{name: value for name, value in item.items() if value is not None} for item in output]
