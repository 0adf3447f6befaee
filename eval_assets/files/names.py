"""Field names as people type them: `Expected Output`, `expectedOutput` and `expected_output` are one."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    # Leading underscores count: promptfoo's `__expected` is not `expected`.
    return re.sub(r"(?<=[^\s_-])[\s_-]+", "", name.strip()).casefold()


class Columns:
    """The field names that a caller knows."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = tuple(names)
        self._by_fold = {fold(name): name for name in names}

    def match(self, typed: str) -> str | None:
        return self._by_fold.get(fold(typed))

    def rename(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The fields under their known names. Raises ValueError where two become one."""
        renamed: dict[str, Any] = {}
        for typed, value in fields.items():
            name = self._by_fold.get(fold(typed), typed)
            if name in renamed:
                first = next(other for other in fields if self.match(other) == name)
                raise ValueError(f"`{first}` and `{typed}` are the same field. Keep one.")
            renamed[name] = value
        return renamed


def quoted(text: str, limit: int = 60) -> str:
    """A user's text, cut to fit one line of a message."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:limit])
    return f'"{shown}…"' if len(text) > limit else f'"{shown}"'
