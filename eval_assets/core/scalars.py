"""Scalars that remember how they were typed.

A reader cannot know whether `1.10` is a version or a number. It keeps both, and the code that knows
the field takes `as_text` or `plain`.
"""

import json
import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

MEGABYTE = 2**20
MAX_CASE_BYTES = 2 * MEGABYTE
MAX_NESTING = 64

_LISTS, _OBJECTS = (list, tuple), (dict, Mapping)  # `dict` spares the slow test for a Mapping
TOO_DEEP = f"lists and objects are nested more than {MAX_NESTING} deep. Flatten them."


class TypedFloat(float):
    """A decimal number that remembers its spelling, such as `1.10`."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


class TypedBool(int):
    """`True` or `FALSE` as typed in YAML. It is an int because bool allows no subclass."""

    text: str

    @classmethod
    def of(cls, text: str) -> Self:
        """Make the flag that `text` spells."""
        flag = cls(text.lower() == "true")
        flag.text = text
        return flag


class Cell(str):
    """The text of a CSV cell, which may stand for a list or an object."""


def typed_float(text: str) -> TypedFloat | str:
    """Parse a decimal number. One that overflows, such as the commit hash `12e4567`, stays text."""
    number = TypedFloat(text)
    return number if math.isfinite(number) else text


def as_text(value: object) -> str:
    """Return the text that was typed for a scalar. Raises ValueError for null, a list or an object."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, TypedFloat | TypedBool):
        return value.text
    if isinstance(value, bool | Real):
        return json.dumps(plain(value))
    raise ValueError(f"expected text, but found {kind_of(value)}. Put it in quotes.")


def json_as_text(value: Any) -> Any:
    """Write an object, or a list that holds objects or lists, as JSON. Any other value comes back as it is."""
    items = () if isinstance(value, str) else value if isinstance(value, _LISTS) else [value]
    if any(isinstance(item, (*_LISTS, *_OBJECTS)) for item in items):
        return json.dumps(plain(value), ensure_ascii=False)
    return value


def text_or_json(value: Any) -> str:
    """Return text as it is, None as empty text, and any other value as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def plain(value: Any) -> Any:
    """Copy a value into ordinary JSON types. Raises ValueError for one that JSON cannot hold."""
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, _OBJECTS):
        return {as_text(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, TypedBool):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    raise ValueError(f"{kind_of(value)} is not a JSON value. Give text, a number, a list or an object.")


def is_blank(value: object) -> bool:
    """Tell whether a field holds nothing. NaN is how pandas writes a missing value."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def kind_of(value: object) -> str:
    """Name the type of a value, in the words of a message."""
    kinds = (
        (type(None), "null"),
        (str, "text"),
        (bool | TypedBool, "true or false"),
        (Real, "a number"),
        (Mapping, "an object"),
        (list | tuple, "a list"),
    )
    return next((word for kind, word in kinds if isinstance(value, kind)), f"a {type(value).__name__}")


def require_storable(value: object) -> None:
    """Raise ValueError for a record that is too large, too deep, or holds what a database rejects."""
    size = 0
    level = [value]
    for _ in range(MAX_NESTING + 1):
        inner: list[object] = []
        for item in level:
            if isinstance(item, str):
                size += len(item) if item.isascii() and "\0" not in item else _stored_size(item)
            elif isinstance(item, _LISTS):
                inner += item
            elif isinstance(item, _OBJECTS):
                inner += item.keys()
                inner += item.values()
            if size + len(inner) > MAX_CASE_BYTES:
                raise ValueError(f"the row is larger than {MAX_CASE_BYTES // MEGABYTE} MB. Shorten it.")
        if not inner:
            return
        size += len(inner)
        level = inner
    raise ValueError(TOO_DEEP)


def _stored_size(text: str) -> int:
    if "\0" in text:
        raise ValueError("the text holds a NUL character (\\u0000), which cannot be stored. Remove it.")
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        half = ascii(text[error.start]).strip("'")
        raise ValueError(f"the text holds {half}, which is half of a character. Remove it.") from None
