"""Chat messages in one form, from the many forms in which instrumentation records them.

A message has `role` and `content`. An assistant's may have `calls`, each with `id`, `name` and `arguments`,
and a tool's has the `id` of the call that it answers.
"""

import json
import re
from typing import Any

from eval_assets.core.cases import Message
from eval_assets.core.hashing import digest
from eval_assets.core.scalars import text_or_json

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_CALL_PARTS = ("tool_call", "tool_use", "function_call")
_RESULT_PARTS = ("tool_call_response", "tool_result", "function_call_output")
_STATED = {
    "user": ("messages", "input", "inputs", "question", "query", "user_input", "message", "prompt", "text"),
    "assistant": (
        "answer",
        "output",
        "outputs",
        "response",
        "result",
        "reply",
        "messages",
        "content",
        "text",
    ),
}
_NO_TEXT = re.compile(r"(null|None|<.* at 0x\w+>)?")  # a function that streams returns a generator
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def parsed(value: Any) -> Any:
    """Return the value that JSON text holds, and anything else as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            return json.loads(value, parse_constant=str)
        except ValueError:
            pass
    return value


def is_cut_off(value: Any) -> bool:
    """Say whether a value is the start of a JSON object or of a list of them, as a length limit leaves it."""
    return isinstance(value, str) and bool(_JSON_START.match(value)) and parsed(value) is value


def first(values: dict[str, Any], *names: str) -> Any:
    """Return the first of these members that is set."""
    for name in names:
        if (value := values.get(name)) is not None and value != "":
            return value
    return None


def nested(attributes: dict[str, Any], prefix: str) -> list[Any]:
    """Rebuild the list that was flattened into attributes such as `PREFIX.0.message.role`."""
    tree: dict[str, Any] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix):
            *branches, leaf = key[len(prefix) :].split(".")
            node = tree
            for branch in branches:
                if not isinstance(node.get(branch), dict):
                    node[branch] = {}
                node = node[branch]
            node.setdefault(leaf, value)
    return _listed({key: value for key, value in tree.items() if key.isdecimal()}) or []


def tool_call(identifier: Any, name: Any, arguments: Any) -> dict[str, Any]:
    """Make a tool call. Arguments that are not valid JSON stay text."""
    return {"id": _call_id(identifier), "name": text_or_json(name), "arguments": parsed(arguments or {})}


def messages_of(value: Any, role: str) -> list[Message]:
    """Read a list of messages and leave out the system's. `role` is that of a message which names none."""
    items = parsed(value)
    if value is None or is_cut_off(items):
        return []
    if not isinstance(items, list):
        items = [items]
    if any(map(_role, items)):  # beside messages with a role, one without may be the system's
        items = [item for item in items if _role(item) or _is_tool_item(item)]
    return [message for item in items for message in _messages(item, role) if message["role"] != "system"]


def stated_messages(value: Any, role: str) -> list[Message]:
    """Find the user's input or the assistant's output in what a function took or returned."""
    if isinstance(value, str):
        return [] if _NO_TEXT.fullmatch(value.strip()) else [{"role": role, "content": value}]
    if isinstance(value, list):
        if value and any(map(_role, value)):
            return messages_of(value, role)
        return stated_messages(value[0], role) if len(value) == 1 else []
    if not isinstance(value, dict):
        return []
    if _role(value):
        return messages_of([value], role)
    for name in (*_STATED[role], "kwargs", "args"):
        if found := stated_messages(value.get(name), role):
            return found
    return []


def _listed(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_listed(node[key]) for key in sorted(node, key=int)]
    return {key: _listed(value) for key, value in node.items()}


def _unwrapped(item: dict[str, Any], *wrappers: str) -> dict[str, Any]:
    for name in wrappers:
        if isinstance(item.get(name), dict):
            item = item | item[name]
    return item


def _role(item: Any) -> str | None:
    if not isinstance(item, dict):
        return None
    item = _unwrapped(item, "message", "kwargs", "data")  # OpenInference's wrapper, and LangChain's two
    return _ROLES.get(str(first(item, "role", "type")).lower())


def _is_tool_item(item: Any) -> bool:
    """Say whether this is a tool's call or result that stands alone, as in OpenAI's Responses API."""
    return isinstance(item, dict) and item.get("type") in (*_CALL_PARTS, *_RESULT_PARTS)


def _messages(item: Any, role: str) -> list[Message]:
    """Read one message. The results of tools become messages of their own, whoever's turn holds them."""
    if not isinstance(item, dict):
        item = {"content": item}
    role = _role(item) or role
    item = _unwrapped(item, "message", "kwargs", "data")
    texts, calls, results = [], [], []
    for part in _parts(item):
        part = _unwrapped(part, "message_content") if isinstance(part, dict) else {"text": part}
        kind = part.get("type", "text")
        if kind in _TEXT_PARTS:
            texts.append(text_or_json(first(part, "content", "text", "refusal")))
        elif kind in _CALL_PARTS:
            calls.append(part)
        elif kind in _RESULT_PARTS:
            result = first(part, "response", "result", "content", "output")
            results.append(_result(first(part, "call_id", "tool_use_id", "id"), result))
    text = "\n".join(filter(None, texts))
    if role == "tool":
        return results or [_result(first(item, "tool_call_id", "id"), text or item.get("content"))]
    message: Message = {"role": role, "content": text}
    if calls := calls or parsed(item.get("tool_calls")) or []:
        message |= {"role": "assistant", "calls": [_call(call) for call in calls]}
    # A user's turn that holds only a picture stays, or the turn before it would be taken for the question.
    return [*results, message] if text or calls or (role == "user" and not results) else results


def _parts(item: dict[str, Any]) -> list[Any]:
    if _is_tool_item(item):
        return [item]
    if isinstance(parts := first(item, "parts", "contents"), list):
        return parts
    content = first(item, "content", "refusal")
    parts = parsed(content)
    known = (*_TEXT_PARTS, *_CALL_PARTS, *_RESULT_PARTS, "image_url", "image")
    if isinstance(parts, list) and any(
        isinstance(part, dict) and part.get("type") in known for part in parts
    ):
        return parts
    return [content]


def _call(call: dict[str, Any]) -> dict[str, Any]:
    call = _unwrapped(call, "tool_call", "function")
    return tool_call(
        first(call, "call_id", "id"), call.get("name"), first(call, "arguments", "args", "input")
    )


def _result(identifier: Any, result: Any) -> Message:
    return {"role": "tool", "content": text_or_json(result), "id": _call_id(identifier)}


def _call_id(identifier: Any) -> str:
    # Ids only pair a call with its result. Spelled in letters, none is redacted as a phone or card number.
    return digest(str(identifier), 10).translate(_LETTERS) if identifier else ""
