"""The one comparison of two JSON objects: of suites, of their parts, of cases and of fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from eval_assets.core.hashing import canonical_json


@dataclass(frozen=True)
class KeyedDiff:
    """Which members of an object were added, removed and edited."""

    old: Mapping[str, Any]
    new: Mapping[str, Any]
    _members: dict[str, "KeyedDiff"] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def added(self) -> list[str]:
        return [name for name in self.new if name not in self.old]

    @property
    def removed(self) -> list[str]:
        return [name for name in self.old if name not in self.new]

    @cached_property
    def edited(self) -> list[str]:
        """Members are compared as they are hashed, since to Python `true` equals 1."""
        both = ((name, self.old[name], new) for name, new in self.new.items() if name in self.old)
        return [
            name for name, old, new in both if old is not new and canonical_json(old) != canonical_json(new)
        ]

    @property
    def differing(self) -> list[str]:
        return [*self.removed, *self.edited, *self.added]

    @property
    def by_kind(self) -> dict[str, list[str]]:
        return {"added": self.added, "removed": self.removed, "edited": self.edited}

    def within(self, name: str) -> "KeyedDiff":
        """Compare a member that is an object itself. Where it is missing or null, it has no members."""
        return self._members.setdefault(name, KeyedDiff(self.old.get(name) or {}, self.new.get(name) or {}))
