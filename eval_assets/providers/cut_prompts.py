"""Noticing that a server has read only part of a prompt, which some do without a word."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from eval_assets.core.answers import Usage

SMALLEST_CONTEXT = 500  # tokens
USUAL_CHARACTERS = 5  # in a token, at most
# In any script, a word takes a token or more for each 12 characters. Rows of spaces or dashes may take next to none.
PIECE = re.compile(r"[^\W_]\S{0,11}")
MARGIN = 1.5


def looks_cut(request: Mapping[str, Any], usage: Usage | None) -> bool:
    """Tell whether a server counted fewer tokens than the text of a request can have."""
    if usage is None or usage.cached or usage.input < SMALLEST_CONTEXT:
        return False  # servers differ in whether they count cached tokens
    text = " ".join(_texts([request.get(field) for field in ("instructions", "system", "messages", "input")]))
    return len(text) > USUAL_CHARACTERS * usage.input and len(PIECE.findall(text)) > MARGIN * usage.input


def _texts(value: object) -> Iterator[str]:
    """Without files, and without the model's own messages, whose thinking a chat template may drop."""
    match value:
        case str():
            yield value
        case list() | tuple():
            for each in value:
                yield from _texts(each)
        case dict() if value.get("role") != "assistant" and value.get("type") != "reasoning":
            yield from _texts([value.get(field) for field in ("content", "text", "output")])
