"""A case on its way in, with what it lost."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from eval_assets.files.names import fold
from eval_assets.files.scalars import as_text, is_blank, plain

INPUT_NAMES = ("input", "question", "query", "message", "userinput", "usermessage", "prompt", "text")


@dataclass
class Draft:
    file: str
    line: int | None
    fields: dict[str, Any] | None = None  # None where no case comes of it
    losses: list[str] = field(default_factory=list)


def is_empty(value: Any) -> bool:
    return is_blank(value) or value in ([], {})


def text_of(value: Any) -> str:
    is_json = value is None or isinstance(value, dict | list)
    return json.dumps(plain(value), ensure_ascii=False) if is_json else as_text(value)


def input_from(variables: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The `input` and `vars` of a case that has only named values. A prompt can still use each by name."""
    merged = {**defaults, **variables}
    own = variables or merged
    named = [name for usual in INPUT_NAMES for name in own if fold(name) == usual]
    if chosen := ["input"] if "input" in merged else named or (list(own) if len(own) == 1 else []):
        value = merged[chosen[0]]
        text = value if is_conversation(value) else text_of(value)
    else:
        text = "\n".join(f"{name}: {text_of(own[name])}" for name in sorted(own))
    return {"input": text, "vars": {name: value for name, value in merged.items() if name != "input"}}


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)
