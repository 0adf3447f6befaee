"""promptfoo's assertions on tool calls. To promptfoo a call is the output; here it stands beside the text."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from eval_assets.core.scalars import as_text, plain

Check = dict[str, Any]
NO_EQUAL = "no check has the same meaning"
OF_CALLS = re.compile(r"tool-call-f1|trajectory:tool-.*|is-valid-(openai-)?(tools|function)-call")
# Code that reads a call from the output.
READS_CALL = re.compile(r"""output\b.{0,40}?(\.|\[["'])(function|arguments|tool_calls|functionCall)\b""")
_CALL = r"output(?:\[0\])?(?:\??\.function)?\??"
NAME_OF_CALL = re.compile(rf"{_CALL}\.name")
ARGUMENTS_OF_CALL = re.compile(rf"JSON\.parse\({_CALL}\.arguments\)(?:\.(\w+))?")


def call_check(kind: str, negated: bool, value: Any, threshold: Any) -> Check:
    """Translate an assertion whose type is about tool calls. Raises ValueError if no check means the same."""
    settings = value if isinstance(value, dict) else {}
    is_exact = settings.get("mode") == "exact"
    if kind == "trajectory:tool-used" and set(settings) <= {"name"}:
        return used(_names(value), negated)
    if negated:
        raise ValueError(NO_EQUAL)
    if kind == "tool-call-f1" and threshold in (None, 1):
        names = _names(value.split(",") if isinstance(value, str) else value)
        return used(names, negated=False) | {"allow_other_calls": False}
    if kind == "trajectory:tool-sequence":
        steps = _names(settings.get("steps") if settings else value)
        return {"type": "tool_call", "value": steps, "allow_other_calls": not is_exact}
    if kind == "trajectory:tool-args-match" and set(settings) <= {"name", "args", "arguments", "mode"}:
        [name], arguments = _names(settings.get("name")), settings.get("args", settings.get("arguments"))
        if isinstance(arguments, dict):
            return {"type": "tool_call", "value": name, "arguments": arguments, "exact_arguments": is_exact}
    raise ValueError(NO_EQUAL)


def used(names: list[str], negated: bool) -> Check:
    """Require a call to each tool, in any order, or forbid a call to any."""
    names = list(dict.fromkeys(names))
    return {"type": "tool_call", **({"forbidden": names} if negated else {"value": names, "ordered": False})}


def same_calls(value: Any, tools: Collection[str]) -> Check | None:
    """Require exactly the calls that a value spells in the form of a provider's reply. None if it spells none."""
    calls = []
    for item in value if isinstance(value := _decoded(value), list) else [value]:
        call = item.get("function") or item.get("functionCall") or item if isinstance(item, dict) else None
        if not isinstance(call, dict) or not isinstance(call.get("name"), str):
            return None
        arguments = _decoded(next((call[key] for key in ("arguments", "args", "input") if key in call), None))
        is_call = call is not item or item.get("type") == "tool_use" or call["name"] in tools
        if not isinstance(arguments, dict) or not (is_call or set(call) == {"name", "arguments"}):
            return None
        calls.append({"name": call["name"], "arguments": plain(arguments)})
    exactly = {"exact_arguments": True, "allow_other_calls": False}
    return {"type": "tool_call", "value": calls, **exactly} if calls else None


def part_of_call(code: str, value: Any, tools: Collection[str]) -> Check | None:
    """Require that a call's name or arguments, which JavaScript picks from the output, equal a value."""
    if NAME_OF_CALL.fullmatch(code) and isinstance(value, str) and (tools or "function" in code):
        return used([value], negated=False)
    if (found := ARGUMENTS_OF_CALL.fullmatch(code)) and len(tools) == 1:
        arguments = {found[1]: value} if found[1] else _decoded(value)
        exact = {"exact_arguments": not found[1]}
        return {"type": "tool_call", "value": min(tools), "arguments": arguments, **exact}
    return None


def _decoded(value: Any) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) else value
    return value


def _names(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    items = [item["name"] if isinstance(item, dict) and set(item) == {"name"} else item for item in items]
    if not items or not all(isinstance(item, str) for item in items):
        raise ValueError("it does not give its tools by name alone")
    return [as_text(item).strip() for item in items if item.strip()]
