"""Reading JSON in an answer, and comparing JSON values."""

import json
import math
from contextlib import suppress
from typing import Any

import regex

from eval_assets.checks.base import shorten
from eval_assets.checks.markdown import readings
from eval_assets.checks.normalize import normalize

FENCE = regex.compile(r"(`{3,}+|~{3,}+)(?:[\w-]*+[ \t\r]*+\n|json)?(.*)\1", regex.DOTALL)


def load_json(text: str) -> Any:
    """Parse JSON, without the NaN and Infinity that Python allows. Raises ValueError or RecursionError."""
    return json.loads(text, parse_constant=_finite, parse_float=_finite)


def json_document(text: str, *, case_sensitive: bool = False) -> dict[str, Any] | list[Any] | None:
    """Read the object or list that is the whole text, bare or marked as code, and normalize its texts."""
    text = text.strip()
    if "{" not in text and "[" not in text:
        return None
    fence = FENCE.fullmatch(text)
    for reading in [fence[2]] if fence else readings(text):
        with suppress(ValueError, RecursionError):
            document = _normalized(load_json(reading), case_sensitive)
            return document if isinstance(document, dict | list) else None
    return None


def difference(wanted: Any, got: Any, path: str = "", exact: bool = True) -> str | None:
    """Describe the first place where two JSON values differ. Unless `exact`, `got` may have more keys."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        prefix = f"{path}." if path else ""
        if absent := [key for key in wanted if key not in got]:
            return f"`{prefix}{absent[0]}` is missing"
        if exact and (extra := [key for key in got if key not in wanted]):
            return f"`{prefix}{extra[0]}` is not expected"
        pairs = [(wanted[key], got[key], f"{prefix}{key}") for key in wanted]
    elif isinstance(wanted, list | tuple) and isinstance(got, list | tuple) and len(wanted) == len(got):
        pairs = [(item, got[index], f"{path}[{index}]") for index, item in enumerate(wanted)]
    elif wanted == got and isinstance(wanted, bool) == isinstance(got, bool):
        return None
    else:
        shown = [shorten(json.dumps(value, ensure_ascii=False, default=str)) for value in (got, wanted)]
        return f"{f'`{path}`' if path else 'it'} is {shown[0]}, not {shown[1]}"
    return next(filter(None, (difference(*pair, exact) for pair in pairs)), None)


def _normalized(value: Any, case_sensitive: bool) -> Any:
    if isinstance(value, dict):
        return {key: _normalized(item, case_sensitive) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalized(item, case_sensitive) for item in value]
    return normalize(value, case_sensitive=case_sensitive) if isinstance(value, str) else value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON can hold")
    return number
