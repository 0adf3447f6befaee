"""Messages as they are stored and hashed: OpenAI's chat form, with one more key for what it cannot hold."""

from collections.abc import Sequence
from typing import Any

import msgspec

from eval_assets.conversations import openai_chat, responses
from eval_assets.conversations.parts import Turn
from eval_assets.conversations.reading import EXACT_PARTS, OUTPUT_ITEMS, read_messages
from eval_assets.core.cases import Message
from eval_assets.core.thinking import THINKING_PARTS

_CHAT_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_CHAT_PARTS = ("text", "refusal", "image_url", "video_url", "audio_url", "input_audio", *THINKING_PARTS)


def stored_message(turn: Turn) -> Message:
    """Write a turn so that `read_messages` gives it back. A person's files are never written twice."""
    message = openai_chat.write_message(turn)
    if turn.parts and all(part.echo and part.echo.form == responses.FORM for part in turn.parts):
        return message | {OUTPUT_ITEMS: responses.write([turn])}
    if turn.role not in ("assistant", "tool") or read_messages([message]) == [turn]:
        return message
    return message | {EXACT_PARTS: msgspec.json.decode(msgspec.json.encode(turn.parts))}


def as_stored(messages: Any) -> list[Message]:
    """Bring messages of any form into the stored one. Those that have it already stay exactly as they are."""
    turns = read_messages(messages)
    return list(messages) if all(map(_is_chat, messages)) else [stored_message(turn) for turn in turns]


def without_extras(messages: Sequence[Message]) -> list[Message]:
    """Take our own keys out of stored messages, for a chat completions server."""
    return [{k: v for k, v in each.items() if k not in (EXACT_PARTS, OUTPUT_ITEMS)} for each in messages]


def _is_chat(message: Message) -> bool:
    content = message.get("content")
    if message.get("role") not in _CHAT_ROLES or message.keys() & {"parts", "toolInvocations"}:
        return False
    if not isinstance(content, list):
        return isinstance(content, str | None)
    return all(isinstance(p, dict) and (p.get("type") in _CHAT_PARTS or "file" in p) for p in content)
